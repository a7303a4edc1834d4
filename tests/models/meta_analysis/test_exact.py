import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import zshrink as zs

ESTIMATE = np.array([2.8, 0.8, -0.3, 0.7, 1.8])
SE = np.array([1.5, 1.0, 0.4, 1.1, 0.6])
PROBABILITIES = np.array([0.025, 0.5, 0.975])


def pool_exactly(estimate, se, **options):
    return zs.pool(pd.DataFrame({"estimate": estimate, "se": se}), method="exact", **options)


def build_nodes(prior, size):
    limits = np.arcsinh(np.array(prior.support) / 0.05).clip(-8, 8)
    return (0.05 * np.sinh(np.linspace(*limits, size))).clip(*prior.support)


@pytest.mark.parametrize(
    ("mu", "tau"),
    [
        ("flat", "half-normal(1)"),
        ("normal(-1, 0.5)", "exponential(2)"),
        ("cauchy(0, 0.05)", "half-cauchy(0.3)"),
        ("half-normal(1)", "inverse-gamma(1.5, 0.4)"),
        ("log-f(1, 5)", "log-normal(-1, 1)"),
        ("uniform(0, 1)", "uniform(0.2, 3)"),
        ("laplace(0, 0.5)", "gamma(2, 30)"),
        (zs.NormalMixture([0.7, 0.3], [-1, 2], [0.1, 0.3]), "half-student-t(3, 1)"),
    ],
    ids=str,
)
def test_posterior_agrees_with_simpsons_rule(mu, tau):
    mu_prior, tau_prior = zs.as_prior(mu), zs.as_prior(tau)
    nodes = {"mu": build_nodes(mu_prior, 2001), "tau": build_nodes(tau_prior, 601)}
    mus, taus = nodes["mu"][:, None], nodes["tau"]
    likelihood = stats.norm.pdf(ESTIMATE, mus[..., None], np.hypot(SE, taus[:, None])).prod(axis=-1)
    joint = likelihood * mu_prior.pdf(mus) * tau_prior.pdf(taus)
    joint /= integrate.simpson(integrate.simpson(joint, taus), nodes["mu"])
    densities = {
        "mu": integrate.simpson(joint, taus),
        "tau": integrate.simpson(joint.T, nodes["mu"]),
    }
    summary = pool_exactly(ESTIMATE, SE, mu=mu, tau=tau).summary()
    for name, density in densities.items():
        x = nodes[name]
        mean, second_moment = (integrate.simpson(density * x**k, x) for k in (1, 2))
        assert summary.loc[name, "mean"] == pytest.approx(mean, abs=2e-5)
        # The reference stops at 75, and so misses a little of a heavy tail's variance.
        assert summary.loc[name, "sd"] == pytest.approx(np.sqrt(second_moment - mean**2), rel=1e-3)
        cdf = integrate.cumulative_simpson(density, x=x, initial=0)
        limits = summary.loc[name, ["lower", "upper"]].to_numpy(float)
        np.testing.assert_allclose(np.interp(limits, x, cdf), [0.025, 0.975], atol=1e-4)
    for column, expected in (("lower", 0.025), ("upper", 0.975)):
        below = stats.norm.cdf(summary.loc["theta_new", column], mus, np.maximum(taus, 1e-9))
        probability = integrate.simpson(integrate.simpson(joint * below, taus), nodes["mu"])
        assert probability == pytest.approx(expected, abs=6e-4)  # a lattice of 4,000 points


def test_multilevel_regression_agrees_with_dense_normal_algebra(nested_table):
    options = {"mu": "normal(0, 2)", "tau": "half-normal(0.5)", "moderators": "dose"}
    fit = zs.pool(nested_table, method="exact", **options)
    y, se, dose = nested_table[["estimate", "se", "dose"]].to_numpy().T
    is_same_study = nested_table["study"].to_numpy()[:, None] == nested_table["study"].to_numpy()
    design = np.c_[np.ones(12), dose - dose.mean()]
    coefficient_covariance = np.diag([2, fit.record.details.slope_sd / dose.std()]) ** 2
    sds = np.arange(0.01, 2.5, 0.02)
    tau, within = (x.reshape(-1, 1, 1) for x in np.meshgrid(sds, sds))
    effects = design @ coefficient_covariance @ design.T + tau**2 * is_same_study
    effects = effects + within**2 * np.eye(12)
    inverse = np.linalg.inv(effects + np.diag(se**2))
    cost = y @ inverse @ y - np.linalg.slogdet(inverse)[1] + (tau**2 + within**2).ravel() / 0.25
    weight = np.exp(-cost / 2) / np.exp(-cost / 2).sum()

    def compute_moments(cross_covariance, prior_variance):
        means = cross_covariance @ inverse @ y
        reduction = np.einsum("...ij,...ij->...i", cross_covariance @ inverse, cross_covariance)
        mean = weight @ means
        return mean, np.sqrt(weight @ (prior_variance - reduction + means**2) - mean**2)

    summary = fit.summary()
    mean, sd = compute_moments(coefficient_covariance @ design.T, np.diag(coefficient_covariance))
    np.testing.assert_allclose(summary.loc[["mu", "beta[dose]"], "mean"], mean, rtol=1e-3)
    np.testing.assert_allclose(summary.loc[["mu", "beta[dose]"], "sd"], sd, rtol=2e-3)
    expected = [weight @ tau.ravel(), weight @ within.ravel()]
    np.testing.assert_allclose(summary.loc[["tau", "tau_within"], "mean"], expected, rtol=2e-3)
    mean, sd = compute_moments(effects, np.einsum("gii->gi", effects))
    theta = fit.get_draws("theta").reshape(-1, 12)
    np.testing.assert_array_less(abs(theta.mean(axis=0) - mean), 4 * sd / np.sqrt(4000))
    np.testing.assert_allclose(theta.std(axis=0), sd, rtol=0.05)  # 4 Monte Carlo errors


def test_one_study_has_no_information_about_tau():
    prior = zs.HalfCauchy(2)
    summary = pool_exactly(ESTIMATE[:1], SE[:1], tau=prior).summary()
    np.testing.assert_allclose(summary.loc["tau", ["lower", "upper"]], prior.interval(), rtol=1e-3)
    assert summary.loc["tau", "mean"] == summary.loc["mu", "sd"] == np.inf


def test_common_effect_is_the_inverse_variance_average():
    summary = pool_exactly(ESTIMATE, SE, tau=0).summary(interval="hdi")
    expected = stats.norm(np.average(ESTIMATE, weights=SE**-2), np.sum(SE**-2) ** -0.5)
    assert summary.index.tolist() == ["mu"]
    values = [expected.mean(), expected.std(), *expected.interval(0.95)]
    np.testing.assert_allclose(summary.iloc[0, :4], values, atol=1e-3)  # the HDI's search step


@settings(max_examples=10)
@given(st.integers(-40, 40), st.floats(-1e4, 1e4))
def test_default_posterior_is_equivariant_in_the_units(exponent, origin):
    unit = 10.0**exponent
    columns = ["mean", "lower", "upper"]
    expected = pool_exactly(ESTIMATE, SE).summary()[columns]
    actual = pool_exactly((ESTIMATE + origin) * unit, SE * unit).summary()[columns] / unit
    np.testing.assert_allclose(actual - np.c_[[origin, 0, origin]], expected, atol=1e-4)


@pytest.mark.parametrize("table_name", ["nested_table", "count_table"])
def test_left_out_density_agrees_with_importance_sampling(request, table_name):
    fit = zs.pool(request.getfixturevalue(table_name), method="exact", draws=5000)
    log_likelihood = fit.log_likelihood_draws().values[..., 0]
    expected = -np.log(np.mean(np.exp(-log_likelihood)))
    assert fit.refit_left_out(0) == pytest.approx(expected, abs=0.02)  # Monte Carlo error
