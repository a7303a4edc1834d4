import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zshrink as zs
from zshrink.models.sample.compression import estimate_log_marginal_likelihood
from zshrink.models.sample.inputs import build_sample_model

SIX = np.array([-2, -1, 0, 1, 2, 15.0])
REASONABLE = {"mu": zs.Normal(0, 1), "sigma": zs.HalfNormal(2)}
VAGUE = {"mu": zs.Normal(0, 100), "precision": zs.Gamma(1e-4, 1e-4)}


def fit_exact(values, **priors):
    return zs.fit_sample(values, method="exact", **priors)


@pytest.fixture(scope="module")
def six():
    return zs.compare(
        {"reasonable": fit_exact(SIX, **REASONABLE), "vague": fit_exact(SIX, **VAGUE)}
    )


def join_findings(comparison, name):
    return " ".join(
        text for text in comparison.findings() if "The mean" not in text and name in text
    )


def test_posteriors_are_tabulated_by_fit(six):
    means = six.posteriors.loc["mu", "mean"].to_dict()
    assert means == pytest.approx({"reasonable": 0.5512, "vague": 2.497}, abs=5e-4)
    assert '2.50 (-4.09 to 9.08) under "vague"' in six.findings()[0]


def test_the_vague_priors_are_absurd_but_not_in_conflict(six):
    assert "most of its prior mass on absurd values" in join_findings(six, "vague")
    assert "conflict" not in join_findings(six, "vague")
    stated = zs.compare(six.fits, limits={"mu": (-20, 20), "sigma": (0, 100)}).priors
    absurd = stated.xs("vague", level="fit")["absurd"]
    assert absurd.tolist() == pytest.approx([0.841, 0.998], abs=5e-4)


def test_the_reasonable_priors_conflict_with_the_point_15(six):
    rows = six.priors.xs("reasonable", level="fit")
    assert rows["conflict"].tolist() == [False, True]
    assert rows.loc["sigma", "tail"] == pytest.approx(0.017, abs=5e-4)
    assert "conflict with the value 15" in join_findings(six, "reasonable")
    assert "absurd" not in join_findings(six, "reasonable")


def test_a_conflict_that_a_vague_sigma_absorbs_is_still_found():
    fit = fit_exact(SIX + 1000, mu="normal(0, 1)", precision="gamma(1e-4, 1e-4)")
    row = zs.compare([fit]).priors.loc["mu", "fit 1"]
    assert row["tail"] > 0.4
    assert row["conflict"]


def test_a_wide_prior_on_sigma_is_not_a_conflict():
    priors = zs.compare([fit_exact(SIX, mu="flat", sigma="half-normal(10000)")]).priors
    assert priors.loc["sigma", "fit 1"]["tail"] < 0.001
    assert not priors["conflict"].any()


def test_sensitivity_agrees_with_arviz_and_distinguishes_the_priors(six):
    from arviz_stats.base import array_stats

    fit, powers = six.fits["reasonable"], (1 / 1.01, 1.01)
    weights = [np.exp((power - 1) * fit.log_prior_draws().values) for power in powers]
    expected = array_stats.power_scale_sense(fit.parameter_draws["mu"], *weights, *powers)
    rows = six.sensitivity.loc["mu"]
    assert rows.loc["reasonable", "prior"] == pytest.approx(float(expected), rel=1e-4)
    assert rows["diagnosis"].to_dict() == {"reasonable": "prior and data", "vague": "data"}


def compute_conjugate_loo(values, shape, rate):
    """Under a flat mu and a gamma precision, a new value has a Student-t distribution."""
    size = values.size - 1
    mean = (values.sum() - values) / size
    squares = (values**2).sum() - values**2 - size * mean**2
    shape, rate = shape + (size - 1) / 2, rate + squares / 2
    return stats.t.logpdf(values, 2 * shape, mean, np.sqrt(rate / shape * (1 + 1 / size)))


@pytest.mark.parametrize(
    ("size", "refits", "error"), [(5, 6, 1e-6), (40, 1, 0.02), (5000, 1, 0.02)]
)
def test_leave_one_out_meets_the_closed_form_and_refits_only_where_it_must(size, refits, error):
    """Importance sampling from 4,000 points is good to about 0.02; a refit is exact."""
    values = np.sort(np.r_[np.random.default_rng(1).normal(size=size), 60])
    result = fit_exact(values, mu="flat", precision="gamma(2, 1)").compute_leave_one_out()
    assert result.refits == refits
    assert result.log_densities == pytest.approx(compute_conjugate_loo(values, 2, 1), abs=error)


def test_a_robust_refit_agrees_with_grid_quadrature():
    model = build_sample_model("normal(0, 3)", "half-normal(3)", None, "student-t", df=3)
    mu, sigma = np.linspace(-15, 15, 301)[:, None], np.linspace(0.025, 19.975, 400)
    density = stats.t.pdf(SIX[:, None, None], 3, mu, sigma).prod(axis=0)
    density *= stats.norm.pdf(mu, 0, 3) * stats.halfnorm.pdf(sigma, 0, 3)
    assert estimate_log_marginal_likelihood(model, SIX) == pytest.approx(
        np.log(density.sum() * 0.1 * 0.05), abs=0.01
    )


def test_differences_are_from_the_best_fit(six):
    terms, table = six.loo_by_value, six.loo
    gaps = terms["reasonable"] - terms["vague"]
    assert table.loc["vague"].tolist() == pytest.approx([terms["vague"].sum(), 0, 0, 6, 0])
    assert table.loc["reasonable", "difference"] == pytest.approx(gaps.sum())
    assert table.loc["reasonable", "se_difference"] == pytest.approx(gaps.std() * 6**0.5)


@pytest.mark.parametrize("values", [[3], [1, 1, 2]], ids=str)
def test_samples_too_small_to_leave_a_value_out_are_still_compared(values):
    comparison = zs.compare([fit_exact(values, **REASONABLE), fit_exact(values, **VAGUE)])
    assert ("improper" in repr(comparison)) == (len(values) > 1)
    assert comparison.loo.empty == (len(values) == 1)


def test_flat_priors_give_an_empty_prior_table():
    comparison = zs.compare([fit_exact(SIX, mu="flat", sigma="flat")] * 2)
    assert comparison.priors.empty
    assert "The fits agree" in repr(comparison)


def test_names_stay_text_in_html():
    page = zs.compare({"<script>": fit_exact(SIX, **REASONABLE)})._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_the_order_of_the_values_does_not_matter_but_the_values_do(six):
    first = six.fits["vague"]
    assert len(zs.compare([first, fit_exact(SIX[::-1], **VAGUE)]).fits) == 2
    with pytest.raises(zs.InputError, match='same data, but "fit 1" and "fit 2" differ'):
        zs.compare([first, fit_exact(SIX + 1e-9, **VAGUE)])


@pytest.mark.parametrize(
    ("fits", "message"), [({}, "from 1 to 100"), ({"a": 3}, "only fits"), (3, "fits by name")]
)
def test_invalid_fits_argument_raises(fits, message):
    with pytest.raises(zs.InputError, match=message):
        zs.compare(fits)


@pytest.mark.stan
def test_studies_are_judged_each_by_its_own_prior(six):
    estimates = np.r_[6, np.zeros(9)]
    fits = {
        name: zs.fit_study(estimates, np.ones(10), effect_prior=prior, seed=1)
        for name, prior in {"informative": "normal(0, 1)", "wide": "normal(0, 30)"}.items()
    }
    comparison = zs.compare(fits)
    assert comparison.priors.query("conflict").index.tolist() == [("beta[0]", "informative")]
    assert set(comparison.sensitivity.xs("wide", level="fit")["diagnosis"]) == {"data"}
    assert comparison.loo.empty
    with pytest.raises(zs.InputError, match=r"a study fit.*a sample fit"):
        zs.compare([fits["informative"], six.fits["vague"]])


@pytest.mark.stan
def test_pooled_fits_show_a_conflict_in_the_mean():
    table = pd.DataFrame({"estimate": [2.1, 1.8, 2.4, 2.0], "se": 0.3})
    sceptical = zs.pool(table, mu="normal(0, 0.2)", tau="half-normal(0.1)", seed=1)
    comparison = zs.compare({"sceptical": sceptical, "flat": zs.pool(table, seed=1)})
    assert "a prior on mu that conflicts" in join_findings(comparison, "sceptical")
    assert "conflict" not in join_findings(comparison, "flat")


@pytest.mark.stan
def test_a_regression_is_compared_with_its_mode_but_not_with_another_outcome():
    table = pd.DataFrame({"x": [0, 1], "y": [1, 8], "other": [2, 8], "n": [10, 10]})
    common = {"predictors": ["x"], "trials": "n", "prior": "log-f(2, 2)"}
    drawn = zs.fit_logistic(table, outcome="y", seed=1, **common)
    mode, other = (
        zs.fit_logistic(table, outcome=y, method="mode", **common) for y in ("y", "other")
    )
    comparison = zs.compare({"drawn": drawn, "mode": mode})
    assert list(comparison.posteriors.loc["x"].index) == ["drawn", "mode"]
    assert comparison.sensitivity.loc["x", "diagnosis"].to_dict() == {"drawn": "prior and data"}
    assert "Sensitivity" in repr(comparison)
    with pytest.raises(zs.InputError, match="same data"):
        zs.compare([drawn, other])


@pytest.mark.stan
def test_corpus_fits_are_compared_by_their_field_quantities():
    z = np.random.default_rng(1).normal(0, 2, 500)
    fits = [zs.fit_corpus(z, seed=1), zs.fit_corpus(z, selection=False, method="mle", seed=1)]
    comparison = zs.compare(fits)
    assert len(comparison.posteriors.loc["mean_power"]) == 2
    assert "mean_power" in repr(comparison)
    with pytest.raises(zs.InputError, match="same data"):
        zs.compare([fits[0], zs.fit_corpus(z[1:], method="mle", seed=1)])
