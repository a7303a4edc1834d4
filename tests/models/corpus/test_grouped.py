import numpy as np
import pandas as pd
import pytest

import zshrink as zs

pytestmark = pytest.mark.stan
SDS = {"weak": 0.7, "strong": 3.0, "tiny": 1.5}


def get_factor_at_2(prior):
    return zs.describe_field(prior)["shrinkage_at_2"]


def simulate_independent_effects(size, seed, unit=1.0):
    """Effects are Normal(0, 0.3), whatever the standard error."""
    rng = np.random.default_rng(seed)
    se = np.exp(rng.uniform(np.log(0.05), 0, size))
    effect = rng.normal(0, 0.3, size)
    return pd.DataFrame({"estimate": rng.normal(effect, se), "se": se}) * unit, effect * unit


@pytest.fixture(scope="module")
def table():
    kind = np.repeat(list(SDS), [2000, 2000, 10])
    sds = np.hypot(1, [SDS[name] for name in kind])
    return pd.DataFrame({"kind": kind, "z": np.random.default_rng(1).normal(0, sds)})


@pytest.fixture(scope="module")
def fit(table):
    return zs.fit_corpus(table, by="kind", seed=1)


@pytest.fixture(scope="module")
def precision_fit():
    return zs.fit_corpus(simulate_independent_effects(10_000, 1)[0], seed=1)


def test_large_groups_get_their_own_priors(fit):
    summary = fit.summary(level=0.99)
    for name in ("weak", "strong"):
        lower, upper = summary.loc[f"group_shrinkage_at_2[{name}]", ["lower", "upper"]]
        assert lower < get_factor_at_2(zs.Normal(0, SDS[name])) < upper < lower + 0.3


def test_a_group_of_ten_is_pooled_with_the_rest():
    rng = np.random.default_rng(1)
    z = np.r_[rng.normal(0, np.hypot(1, 2), 4000), np.linspace(-1.2, 1.2, 10)]
    table = pd.DataFrame({"z": z, "lab": np.arange(z.size) // 500})
    grouped = zs.fit_corpus(table, by="lab", selection=False, seed=1)
    alone = zs.fit_corpus(z[-10:], selection=False, seed=1)
    assert get_factor_at_2(alone.prior) + 0.2 < get_factor_at_2(grouped.prior_for(8)) < 0.82


def test_groups_that_differ_only_in_selection_get_the_same_power():
    rng = np.random.default_rng(1)
    prior = zs.as_prior("cochrane")
    table = pd.DataFrame({"source": np.repeat(["registry", "journal"], [5000, 12_000])})
    table["z"] = prior.rvs(len(table), rng) + rng.standard_normal(len(table))
    is_published = table.eval("source == 'registry' or abs(z) > 1.96") | (
        rng.random(len(table)) < 0.2
    )
    summary = zs.fit_corpus(table[is_published], by="source", seed=1).summary()
    for source, ratio in (("registry", 1), ("journal", 0.2)):
        truths = {
            "median_power": zs.describe_field(prior)["median_power"],
            "selection_ratio": ratio,
        }
        for name, truth in truths.items():
            lower, upper = summary.loc[f"group_{name}[{source}]", ["lower", "upper"]]
            assert lower < truth < upper
    assert summary["upper"]["group_selection_ratio[journal]"] < 0.3


def test_several_columns_make_groups_in_the_order_of_their_values():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"wave": rng.choice([10, 9, 100], 600), "arm": rng.choice(["b", "A"], 600)}
    )
    table["z"] = rng.normal(0, np.where(table["wave"] == 10, 4, 1.5))
    fit = zs.fit_corpus(table, by=["wave", "arm"], seed=1)
    labels = ["9, A", "9, b", "10, A", "10, b", "100, A", "100, b"]
    assert list(fit.groups.index) == labels
    ax = zs.plot.shrinkage_by_group(fit).axes[0]
    assert [text.get_text() for text in ax.get_yticklabels()] == labels
    new = pd.DataFrame({"z": 2.0, "wave": ["10", "9.0"], "arm": ["a", "b"]}).astype({"wave": float})
    expected = [get_factor_at_2(fit.prior_for(group)) for group in ((10, "A"), "9, b")]
    np.testing.assert_allclose(zs.shrink(new, snr_prior=fit)["shrinkage"], expected, atol=1e-4)


def test_shrink_gives_each_row_its_groups_prior_and_a_new_group_the_populations(fit):
    rows = pd.DataFrame({"z": 2.0, "Kind": ["strong", " WEAK", "new"]})
    with pytest.warns(zs.ZshrinkWarning, match="no kind 'new'"):
        actual = zs.shrink(rows, snr_prior=fit)["shrinkage"]
    priors = (fit.prior_for("strong"), fit.prior_for("weak"), fit.prior)
    np.testing.assert_allclose(actual, list(map(get_factor_at_2, priors)), atol=1e-4)
    assert actual[1] < actual[2] < actual[0]
    single = zs.shrink(z=2, snr_prior=fit, group="strong")["shrinkage"].item()
    assert single == pytest.approx(actual[0], abs=1e-4)


def test_a_saved_fit_gives_the_same_results(fit, table, tmp_path):
    opened = zs.load(fit.save(tmp_path / "fit.nc"))
    assert str(opened) == str(fit)
    pd.testing.assert_frame_equal(*(zs.shrink(table[::400], snr_prior=f) for f in (opened, fit)))


def test_the_printout_has_a_row_for_each_group(fit):
    starts = [line.split(" ")[0] for line in str(fit).splitlines()]
    assert {*SDS, "median_power", "selection_ratio"} <= set(starts)


@pytest.mark.filterwarnings("ignore:.*outside the corpus's range")
def test_the_default_is_nearly_optimal_where_effects_are_independent_of_se(precision_fit):
    new, effect = simulate_independent_effects(30_000, 2)
    optimal, overall, default = (
        np.mean((zs.shrink(new, **prior)["post_mean"] - effect) ** 2)
        for prior in (
            {"effect_prior": "normal(0, 0.3)"},
            {"snr_prior": precision_fit.prior},
            {"snr_prior": precision_fit},
        )
    )
    assert default < 1.05 * optimal < 0.6 * overall
    # Central quantiles depend on the proportion of exact zeros, which z-values hardly identify.
    assert precision_fit.to_effect_prior().ppf(0.95) == pytest.approx(1.645 * 0.3, rel=0.1)


def test_a_study_in_other_units_gets_the_overall_prior(precision_fit):
    assert precision_fit.prior_for(se=1.5) == precision_fit.prior_for(se=1) != precision_fit.prior
    for se in (50, 0.001):
        with pytest.warns(zs.ZshrinkWarning, match="outside the corpus's range.*overall prior"):
            actual = zs.shrink(2 * se, se, snr_prior=precision_fit)["shrinkage"].item()
        assert actual == pytest.approx(get_factor_at_2(precision_fit.prior), abs=1e-4)


def test_the_draws_of_each_studys_prior_average_to_it(precision_fit):
    studies = zs.read_studies(pd.DataFrame({"estimate": 0.1, "se": [0.06, 0.2, 0.9, 50]}))
    for weights, means, sds, (row,) in precision_fit.prior_draws_for(studies, max_draws=1000):
        expected = precision_fit.prior_for(se=studies.table["se"][row])
        actual = zs.NormalMixture(weights.mean(axis=0), means, sds)
        # The two average different subsets of the draws.
        assert get_factor_at_2(actual) == pytest.approx(get_factor_at_2(expected), abs=0.02)


def test_standard_errors_are_compared_only_within_a_measure():
    dependent, _ = simulate_independent_effects(3000, 1)
    constant, _ = simulate_independent_effects(3000, 2, unit=100)
    constant["estimate"] = np.random.default_rng(3).normal(0, 2 * constant["se"])
    table = pd.concat([dependent.assign(measure="SMD"), constant.assign(measure="MD")])
    fit = zs.fit_corpus(table.reset_index(drop=True), seed=1)
    factors = {
        measure: [
            get_factor_at_2(fit.prior_for(se=unit * se, measure=measure)) for se in (0.1, 0.6)
        ]
        for measure, unit in (("SMD", 1), ("MD", 100))
    }
    np.testing.assert_allclose(factors["SMD"], [0.9, 0.2], atol=0.08)  # about 2 posterior SDs
    np.testing.assert_allclose(factors["MD"], 0.75, atol=0.08)
    assert fit.prior_for(se=0.1) == fit.prior_for(se=0.1, measure="HR") == fit.prior
    with pytest.raises(zs.InputError, match="Give measure= as one of 'SMD', 'MD'"):
        fit.to_effect_prior()


def test_groups_whose_effects_differ_in_scale_get_nearly_their_true_priors():
    sds = {"small": 0.15, "large": 0.9}
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"kind": list(sds) * 600, "se": rng.lognormal(-1.5, 0.6, 1200)})
    table["estimate"] = rng.normal(0, np.hypot(table["kind"].map(sds), table["se"]))
    fit = zs.fit_corpus(table, by="kind", seed=1)
    cases = [(kind, se) for kind in sds for se in (0.08, 0.2, 0.5)]
    actual = np.array([get_factor_at_2(fit.prior_for(kind, se)) for kind, se in cases])
    expected = [sds[kind] ** 2 / (sds[kind] ** 2 + se**2) for kind, se in cases]
    assert abs(actual - expected).mean() < 0.1  # each has a posterior SD of about 0.05
    assert actual.max() < 1.1


def test_an_snr_that_is_independent_of_se_gets_one_prior():
    table, _ = simulate_independent_effects(3000, 1)
    table["estimate"] = np.random.default_rng(2).normal(0, 2 * table["se"])
    fit = zs.fit_corpus(table, seed=1)
    assert type(fit) is zs.CorpusFit
    assert "no clear dependence on se" in " ".join(str(fit).split())


def test_rows_without_a_standard_error_are_used():
    table, _ = simulate_independent_effects(2000, 1)
    table["z"] = table["estimate"] / table["se"]
    table.loc[::4, ["estimate", "se"]] = np.nan
    fit = zs.fit_corpus(table, seed=1)
    assert fit.by_precision
    assert fit.counts.cell_sizes[-1] == 500 == fit.effective_size / 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "journal"}, "'journal'.*'kind'"),
        ({"by": ["kind", "z"]}, "limit is 500"),
        ({"by_precision": True}, "needs standard errors"),
    ],
)
def test_bad_groupings_are_refused(table, options, message):
    with pytest.raises(zs.InputError, match=message):
        zs.fit_corpus(table, **options)
