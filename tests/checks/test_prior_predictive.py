import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import zshrink as zs

PRIORS = {"mu": "normal(1, 2)", "sigma": "half-normal(3)"}
TRIALS = pd.DataFrame({"estimate": [0.1, 0.5, 0.2], "se": [1.0, 2.0, 3.0]})
DRAWS = 20_000


def get_replicates(prior):
    (replicates,) = prior["prior_predictive"].data_vars.values()
    return replicates.values[0]


def test_a_sample_needs_no_data_and_its_values_share_mu():
    prior = zs.sample_prior(**PRIORS, size=2, draws=DRAWS, seed=1)
    assert set(prior.children) == {"prior", "prior_predictive"}
    # The variance's Monte Carlo error is 2%, and the covariance's 3%.
    expected = [[4 + 9, 4], [4, 4 + 9]]
    np.testing.assert_allclose(np.cov(get_replicates(prior).T), expected, rtol=0.1)


def test_observed_values_are_kept_and_a_seed_repeats_the_draws():
    first, second = (zs.sample_prior([5, 6, 7], **PRIORS, seed=1) for _ in range(2))
    xr.testing.assert_identical(first, second)
    assert first["observed_data"]["value"].values.tolist() == [5, 6, 7]
    assert get_replicates(first).shape == (1000, 3)


@pytest.mark.parametrize(
    ("model", "priors", "variance"),
    [
        ("pool", {"mu": "normal(0, 1)", "tau": "half-normal(2)"}, 5),
        ("study", {"effect_prior": "normal(0, 3)"}, 9),
    ],
)
def test_predicted_estimates_add_each_studys_sampling_variance(model, priors, variance):
    prior = zs.sample_prior(TRIALS, model=model, **priors, draws=DRAWS, seed=1)
    expected = variance + TRIALS["se"] ** 2
    np.testing.assert_allclose(get_replicates(prior).var(axis=0), expected, rtol=0.07)  # 4 SEs


def test_a_logistic_prior_on_the_log_odds_predicts_uniform_counts():
    table = pd.DataFrame({"y": [2], "n": [9]})
    design = {"outcome": "y", "predictors": [], "trials": "n", "intercept_prior": "log-f(2, 2)"}
    prior = zs.sample_prior(table, model="logistic", **design, draws=DRAWS, seed=1)
    assert stats.chisquare(np.bincount(get_replicates(prior)[:, 0], minlength=10)).pvalue > 0.001


def test_a_corpus_prior_allows_both_low_and_high_power():
    z = np.random.default_rng(1).normal(0, 2, 200)
    prior = zs.sample_prior(z, model="corpus", seed=1)
    assert get_replicates(prior).shape == (1000, 200)
    lower, upper = np.quantile(prior["prior"]["mean_power"], [0.025, 0.975])
    assert 0.05 < lower < 0.3
    assert 0.6 < upper < 1


@pytest.mark.stan
def test_a_stan_program_is_sampled_without_its_likelihood():
    code = """
data { int y; }
parameters { real<lower=0> rate; }
model { rate ~ gamma(2, 1); y ~ poisson(rate); }
"""
    prior = zs.sample_prior({"y": 300}, model="stan", code=code, draws=4000, seed=1)
    # The marginal is negative binomial, with mean 2 and SD 2.
    assert get_replicates(prior).mean() == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mu": "flat", "sigma": "half-normal(1)", "size": 5}, "the prior on mu is flat"),
        ({"data": TRIALS, "model": "pool"}, "the prior on mu is flat"),
        ({"data": [1, 2], "size": 3, **PRIORS}, "size is for a sample without data"),
        ({"model": "regression"}, "model must be one of 'sample'"),
    ],
)
def test_invalid_arguments_are_named(arguments, message):
    with pytest.raises(zs.InputError, match=message):
        zs.sample_prior(**arguments)
