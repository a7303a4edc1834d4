"""Posteriors given the degrees of freedom of the standard error."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import integrate, stats

import zshrink as zs

LIMITS = ["post_lower", "post_upper"]


@pytest.mark.parametrize("df", [1, 2, 4, 30, 1e6])
@pytest.mark.parametrize("t", [0, 2.5, -300])
def test_flat_prior_gives_the_t_interval(t, df):
    row = zs.shrink(3 * t, 3, df=df, effect_prior="flat").iloc[0]
    exact = stats.t(df, 3 * t, 3)
    assert_allclose(row[LIMITS].to_numpy(float), exact.interval(0.95), atol=1e-5)
    assert row["post_sd"] == pytest.approx(exact.std() if df > 2 else np.inf)
    assert row["prob_sign"] == pytest.approx(stats.t.cdf(abs(t), df), abs=1e-7)


def test_estimate_with_df_matches_its_t_statistic():
    columns = ["z", "shrinkage", "prob_sign", "prob_replicate", "power"]
    assert_allclose(zs.shrink(2.5, 1, df=4)[columns], zs.shrink(t=2.5, df=4)[columns])


def test_regression_with_3_df_gives_its_own_intervals_under_a_flat_prior():
    fit = sm.OLS([1.0, 2.4, 2.9, 4.6, 4.7], sm.add_constant(np.arange(5.0))).fit()
    row = zs.shrink(fit, terms="x1", effect_prior="flat")
    assert_allclose(row[LIMITS], fit.conf_int()[1:], atol=1e-6)


@pytest.mark.parametrize("prior", ["cauchy", "cochrane-signed", "half-normal(1)", "uniform(-1, 3)"])
@pytest.mark.parametrize(("t", "df"), [(2.5, 4), (-1, 1), (40, 3)])
def test_snr_prior_is_scaled_by_estimate_over_z(prior, t, df):
    prior = zs.as_prior(prior)
    unit = abs(t) / stats.norm.isf(stats.t.sf(abs(t), df))
    edges = [-np.inf, *sorted([-unit, 0, 3 * unit, t]), np.inf]

    def compute_moment(order):
        def evaluate_integrand(x):
            return x**order * prior.pdf(x / unit) * (1 + (t - x) ** 2 / df) ** (-(df + 1) / 2)

        return sum(integrate.quad(evaluate_integrand, *edges[i : i + 2])[0] for i in range(5))

    expected = compute_moment(1) / compute_moment(0)
    assert zs.posterior(t, 1, df=df, snr_prior=prior).mean() == pytest.approx(expected, abs=1e-5)


def test_interpolated_table_agrees_with_single_studies():
    rng = np.random.default_rng(1)
    t = rng.normal(0, 1, 6000)
    df = rng.choice([20, 25, 40, 100, np.inf], t.size)
    table = zs.shrink(t, np.ones_like(t), df=df)[LIMITS]
    assert_allclose(table[:30], zs.shrink(t[:30], np.ones(30), df=df[:30])[LIMITS], atol=1e-6)
