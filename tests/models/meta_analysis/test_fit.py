import numpy as np
import pandas as pd
import pytest

import zshrink as zs

# Rubin (1981)
SCHOOLS = pd.DataFrame(
    {"estimate": [28.0, 8, -3, 7, -1, 1, 18, 12], "se": [15.0, 10, 16, 11, 9, 11, 10, 18]}
)
MIXED = SCHOOLS.assign(measure=["MD", "SMD"] * 4)


def simulate_studies(se, tau):
    return pd.DataFrame(
        {"estimate": np.random.default_rng(1).normal(1, np.hypot(se, tau)), "se": se}
    )


def assert_exact_without_retry(fit):
    assert fit.divergences == 0
    assert "adapt_delta" not in fit.record.sampler
    assert fit.check()["ok"].all()


@pytest.mark.stan
@pytest.mark.parametrize(
    "table",
    [
        SCHOOLS,
        SCHOOLS[:1],
        SCHOOLS * 1e-45,
        SCHOOLS * 1e45,
        SCHOOLS.assign(estimate=SCHOOLS["estimate"] + 1e12),
        SCHOOLS.assign(estimate=3.0),
        pd.DataFrame({"estimate": [0, 50], "se": 0.1}),
        simulate_studies(np.geomspace(1e-6, 1e4, 30), 0.01),
        simulate_studies(np.linspace(0.1, 0.6, 500), 0.2),
    ],
    ids=["schools", "one", "tiny", "huge", "shifted", "equal", "conflicting", "unequal", "many"],
)
def test_defaults_agree_with_quadrature(table):
    assert_exact_without_retry(zs.pool(table, seed=1))


@pytest.mark.stan
@pytest.mark.parametrize(
    ("mu", "tau"),
    [
        ("normal(0, 5)", "half-cauchy(5)"),
        ("cauchy(-10, 0.01)", "exponential(1)"),  # a mode at the prior, and one at the data
        ("student-t(3, 500, 1)", "half-cauchy(1)"),
        ("half-normal(3)", "half-normal(10)"),
        ("log-f(2, 2)", None),
        ("uniform(-5, 6)", "uniform(1, 20)"),
        ("inverse-gamma(1.5, 4)", "log-student-t(5, 1, 1)"),
        ("laplace(0, 3)", "inverse-gamma(1.5, 2)"),
        ("flat", 0),
        (zs.NormalMixture([0.5, 0.5], [0, 15], [0.01, 2]), None),
    ],
    ids=str,
)
def test_priors_agree_with_quadrature(mu, tau):
    fit = zs.pool(SCHOOLS, mu=mu, tau=tau, seed=1)
    assert fit.parameter_priors["mu"] == zs.as_prior(mu)
    assert_exact_without_retry(fit)


@pytest.mark.stan
def test_each_effect_agrees_with_the_joint_normal_posterior():
    estimate, se = SCHOOLS.to_numpy().T
    taus, moments = np.linspace(0, 60, 601)[1:] - 0.05, []
    for tau in taus:  # the last effect is a new study's
        prior = 10**2 + tau**2 * np.eye(9)
        marginal = prior[:8, :8] + np.diag(se**2)
        gain = np.linalg.solve(marginal, prior[:8]).T
        cost = np.linalg.slogdet(marginal)[1] + estimate @ np.linalg.solve(marginal, estimate)
        mean, variance = gain @ estimate, np.diag(prior - gain @ prior[:8])
        weight = np.exp(-(cost + (tau / 15) ** 2) / 2)
        moments.append(weight * np.array([np.ones(9), mean, variance + mean**2]))
    total, first, second = np.sum(moments, axis=0)
    mean, sd = first / total, np.sqrt(second / total - (first / total) ** 2)
    posterior = zs.pool(SCHOOLS, mu="normal(0, 10)", tau="half-normal(15)", seed=1).tree.posterior
    draws = np.dstack([posterior["theta"], posterior["theta_new"]]).reshape(-1, 9)
    np.testing.assert_array_less(abs(draws.mean(axis=0) - mean), 4 * sd / np.sqrt(3000))
    np.testing.assert_allclose(draws.std(axis=0), sd, rtol=0.07)  # 4 Monte Carlo errors


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (MIXED, {}, "mix MD, SMD"),
        (MIXED, {"by": "measure", "mu": "normal(0, 1)"}, "One prior on mu for all"),
        (MIXED.assign(site=list("aaaabbbb")), {"by": "site"}, "In the group 'a'.*mix MD, SMD"),
        (SCHOOLS, {"by": "site"}, "no column 'site'"),
        (SCHOOLS, {"by": []}, "at least one column"),
        (SCHOOLS, {"method": "mode"}, "method must be one of 'nuts', 'exact'"),
        (SCHOOLS, {"likelihood": "exact"}, "needs each arm's events"),
        (SCHOOLS, {"direction": "positive"}, "only with adjust_bias"),
        (SCHOOLS, {"adjust_bias": True, "moderators": "se"}, "takes no moderators"),
        (SCHOOLS, {"adjust_bias": True, "method": "nuts"}, "computed by quadrature"),
        (SCHOOLS, {"cluster": "site"}, "no column 'site'"),
        (SCHOOLS.assign(x=1), {"moderators": "x"}, "'x' is constant"),
        (SCHOOLS, {"moderators": "estimate ~ se"}, "only predictors"),
        (SCHOOLS, {"moderator": "se"}, r"pool\(\). Did you mean 'moderators'"),
        (SCHOOLS * 1e-60, {}, "Change the units"),
        (pd.DataFrame({"z": [1.0, 2.0]}), {}, "standard errors"),
        (pd.concat([SCHOOLS] * 3200), {}, "at most 25,000 rows"),
    ],
)
def test_invalid_input_is_refused(table, options, message):
    with pytest.raises(zs.InputError, match=message):
        zs.pool(table, **options)


@pytest.mark.stan
def test_aspirin_trials(real_data):
    studies = zs.read_studies(real_data / "as-saved/revman5_export.csv")
    with pytest.raises(zs.InputError, match='by="outcome"'):
        zs.pool(studies)
    with pytest.warns(zs.ZshrinkWarning, match="only some are on the log ratio scale"):
        fits = zs.pool(
            studies, mu="flat", tau="half-normal(1e-9)", likelihood="normal", by="outcome", seed=1
        )
    assert fits.overview()[["studies", "is_ratio"]].to_numpy().tolist() == [[7, True], [5, False]]
    check = next(iter(fits.values())).check()
    assert check["ok"].all()
    exact = np.exp(check.loc["mu", "exact"][["50%", "2.5%", "97.5%"]])
    np.testing.assert_allclose(exact, [0.897, 0.841, 0.957], atol=5e-4)


def test_pooling_shrunk_estimates_counts_the_prior_seven_times(real_data):
    studies = zs.read_studies(real_data / "as-saved/revman5_export.csv")
    shrunk = zs.shrink(studies.subset(studies.is_ratio), snr_prior="cochrane")
    table = shrunk[["post_mean", "post_sd"]].set_axis(["estimate", "se"], axis=1)
    pooled = zs.pool(table, tau=0, method="exact").summary().loc["mu", "mean"]
    assert np.exp(pooled) == pytest.approx(0.930, abs=5e-4)


@pytest.mark.stan
def test_some_cochrane_meta_analyses(real_data):
    table = pd.read_csv(real_data / "corpora/cochrane_all_outcomes.csv.gz")
    chosen = np.random.default_rng(1).choice(table["meta_id"].unique(), 8, replace=False)
    rows = table[table["meta_id"].isin(chosen)].drop(columns="study")
    fits = zs.pool(rows, by="meta_id", seed=1)
    assert set(fits) == set(chosen)
    for fit in fits.values():
        assert_exact_without_retry(fit)


def test_labels_that_differ_in_case_or_padding_are_one_group():
    fits = zs.pool(
        SCHOOLS.assign(outcome=["Death", "death ", " DEATH", "Stroke"] * 2),
        by="outcome",
        method="exact",
    )
    assert fits.overview()["studies"].to_dict() == {"Death": 6, "Stroke": 2}


@pytest.mark.stan
@pytest.mark.parametrize("moderators", [None, "dose + design"])
def test_repeated_studies_get_a_multilevel_model(nested_table, moderators):
    fit = zs.pool(nested_table, moderators=moderators, seed=1)
    assert "12 effects from 5 studies pooled" in fit.record.data
    assert fit.overview()[["studies", "effects"]].iloc[0].tolist() == [5, 12]
    assert fit.check().index.unique("quantity").tolist() == ["mu", "tau", "tau_within"]
    assert fit.check()["ok"].all()


def test_cluster_names_the_level_or_removes_it(nested_table):
    by_design = zs.pool(nested_table, cluster="design", method="exact")
    assert "12 effects from 2 clusters ('design')" in by_design.record.data
    assert "tau_within" not in zs.pool(nested_table, cluster=False, method="exact").summary().index
    with pytest.warns(zs.ZshrinkWarning, match="pooled as if independent"):
        zs.pool(nested_table, tau=0, method="exact")


def test_subgroup_means_do_not_depend_on_the_reference_level():
    table = SCHOOLS.assign(site=list("aabbbccc"))
    first = zs.pool(table, moderators="site", method="exact").summary()
    second = zs.pool(table.replace({"a": "z"}), moderators="site", method="exact").summary()
    for name, other in (("subgroup_mean[a]", "subgroup_mean[z]"), ("tau", "tau")):
        np.testing.assert_allclose(first.loc[name][:2], second.loc[other][:2], rtol=1e-6)
    difference = first.loc["subgroup_mean[b]", "mean"] - first.loc["subgroup_mean[a]", "mean"]
    assert first.loc["beta[site[b]]", "mean"] == pytest.approx(difference)


def test_rows_that_cannot_be_pooled_are_reported():
    table = SCHOOLS.assign(se=[*SCHOOLS["se"][:7], -1], dose=[1, 2, None, 4, 5, 6, 7, 8])
    with pytest.warns(zs.ZshrinkWarning) as caught:
        fit = zs.pool(table, moderators="dose", method="exact")
    assert "row 8" in str(caught[0].message)
    assert fit.warnings == ["Not pooled, for lack of a moderator's value: 1 of 7 rows."]
    assert fit.observed.size == 6


@pytest.mark.filterwarnings("ignore:.*neither arm has events")
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("bcg", {"likelihood": "normal"}, {"mu": (-0.7145, 0.1798)}),
        ("bcg", {}, {"mu": (-0.7145, 0.1798)}),
        (
            "bcg",
            {"likelihood": "normal", "moderators": "ablat"},
            {"beta[intercept]": (0.2515, 0.2491), "beta[ablat]": (-0.0291, 0.0072)},
        ),
        ("konstantopoulos2011", {"cluster": "district"}, {"mu": (0.1847, 0.0846)}),
        ("nielweise2007", {}, {"mu": (-1.3532, 0.3511)}),
    ],
)
def test_medians_agree_with_metafor(real_data, name, options, expected):
    path = real_data / "meta-analyses" / f"{name}.csv"
    studies = zs.read_studies(path, measure="RR" if name == "bcg" else None)
    fit = zs.pool(studies, mu="flat", tau="half-normal(2)", method="exact", **options)
    for quantity, (estimate, se) in expected.items():
        assert np.median(fit.quantity_draws[quantity]) == pytest.approx(estimate, abs=se / 4)


@pytest.mark.filterwarnings("ignore::zshrink.ZshrinkWarning")
@pytest.mark.parametrize(("outcome", "expected"), [("infarcts", 1.43), ("deaths", 1.70)])
def test_rosiglitazone_agrees_with_mantel_haenszel(real_data, outcome, expected):
    arms = {arm: (f"{arm}_{outcome}", f"{arm}_n") for arm in ("treatment", "control")}
    studies = zs.read_studies(real_data / "meta-analyses/tian2009.csv", **arms)
    fit = zs.pool(studies, mu="flat", tau=0, method="exact")
    tolerance = fit.summary().loc["mu", "sd"] / 4
    assert np.log(fit.overview()["pooled"].item()) == pytest.approx(np.log(expected), abs=tolerance)
