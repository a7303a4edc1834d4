import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zshrink as zs
from zshrink.models.sample.leave_one_out import evaluate_at_values
from zshrink.utils.formatting import build_table_formatter

SIX = np.array([-2, -1, 0, 1, 2, 15.0])


@pytest.fixture(scope="module")
def fit():
    return zs.fit_sample(SIX, mu="normal(0, 5)", precision="gamma(2, 30)", method="exact")


def test_the_exact_highest_density_interval_has_equal_density_at_its_ends():
    fit = zs.fit_sample(SIX, mu="flat", precision="gamma(2, 30)", method="exact")
    marginal = fit.exact_posteriors["sigma"]
    low, high = fit.summary(0.9, "hdi").loc["sigma", ["lower", "upper"]]
    assert marginal.cdf(high) - marginal.cdf(low) == pytest.approx(0.9)
    assert marginal.pdf(low) == pytest.approx(marginal.pdf(high), rel=1e-3)


def test_log_densities_at_the_draws_agree_with_scipy(fit):
    mu, sigma = fit.parameter_draws.values()
    pointwise = fit.log_likelihood_draws()
    assert pointwise.dims == ("chain", "draw", "observation")
    assert np.allclose(pointwise, stats.norm.logpdf(SIX, mu[..., None], sigma[..., None]))
    assert np.allclose(fit.total_log_likelihood_draws(), pointwise.sum("observation"))
    log_precision = stats.loggamma(2, -np.log(30)).logpdf(-2 * np.log(sigma))
    expected = stats.norm.logpdf(mu, 0, 5) + log_precision + np.log(2)  # of log sigma
    assert np.allclose(fit.log_prior_draws(), expected)


def test_predictions_have_the_variance_that_the_parameters_imply(fit):
    mu, sigma = fit.parameter_draws.values()
    expected = mu.var() + np.mean(sigma**2)
    assert fit.posterior_predictive(100_000).var() == pytest.approx(expected, rel=0.03)  # 4 SEs


def test_prior_predictions_are_the_prior_on_mu_plus_student_t_noise(fit):
    rng = np.random.default_rng(1)
    expected = rng.normal(0, 5, 20_000) + np.sqrt(30 / 2) * rng.standard_t(4, 20_000)
    assert stats.ks_2samp(fit.prior_predictive(20_000), expected).pvalue > 0.001


def test_a_saved_exact_fit_round_trips(fit, tmp_path):
    again = zs.load(fit.save(tmp_path / "fit.nc"))
    assert repr(again) == repr(fit)
    assert again.parameter_priors == fit.parameter_priors


@pytest.mark.stan
def test_a_saved_contaminated_fit_round_trips(tmp_path):
    priors = {"mu": "normal(0, 5)", "sigma": "half-normal(5)", "outlier_scale_min": 1}
    fit = zs.fit_sample(SIX, likelihood="contaminated", seed=1, **priors)
    again = zs.load(fit.save(tmp_path / "fit.nc"))
    assert repr(again) == repr(fit)
    assert np.allclose(pd.DataFrame(again.to_dict()["outliers"]), fit.outliers(), 1e-12)
    assert again.total_log_likelihood_draws().equals(fit.total_log_likelihood_draws())
    with pytest.raises(zs.InputError, match="Only the normal likelihood"):
        again.check()


def test_unavailable_results_raise_with_the_remedy(fit):
    with pytest.raises(zs.InputError, match='likelihood="contaminated"'):
        fit.outliers()
    with pytest.raises(zs.InputError, match="This is the exact posterior"):
        fit.check()


def test_the_printout_warns_of_unstable_moments():
    fit = zs.fit_sample([1, 2], mu="flat", sigma="half-cauchy(1)", method="exact")
    assert "Go by the intervals" in repr(fit)


def test_a_function_of_many_values_is_interpolated_closely():
    values = np.random.default_rng(1).standard_cauchy(20_000)
    found = evaluate_at_values(lambda x: np.log1p(x**2), values)
    assert np.abs(found - np.log1p(values**2)).max() < 1e-3  # probabilities print to 3 places


def test_numbers_get_more_digits_only_inside_a_narrow_interval():
    formatted = build_table_formatter(
        pd.DataFrame({"lower": [1e7 - 1, 0], "upper": [1e7 + 1, np.inf]})
    )
    shown = [formatted(x) for x in (1e7 + 0.25, 0.123456, 12345.6, -0.0, np.inf)]
    assert shown == ["10000000.25", "0.1235", "12346", "0", "inf"]


def test_the_sentences_round_the_exact_summary():
    fit = zs.fit_sample(
        SIX / 10, mu="flat", precision="gamma(1e-4, 1e-4)", method="exact", draws=10
    )
    lower, upper = fit.summary().loc["sigma", ["lower", "upper"]]
    assert f"{lower:.2f} to {upper:.2f})" in fit.findings()[1]


def test_arviz_groups_follow_the_model(fit):
    groups = fit.idata
    assert groups["log_likelihood"]["value"].shape == (1, 4000, 6)
    assert stats.kstest(groups["prior"]["mu"].values.ravel(), stats.norm(0, 5).cdf).pvalue > 0.001
    for parameters, name in (("prior", "prior_predictive"), ("posterior", "posterior_predictive")):
        t = (groups[name]["value"] - groups[parameters]["mu"]) / groups[parameters]["sigma"]
        assert stats.kstest(t.values.ravel(), "norm").pvalue > 0.001
