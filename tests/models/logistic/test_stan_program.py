"""The standalone program, and the ArviZ groups."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import zshrink as zs

RNG = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {
        "arm": list("abc") * 10,
        "x": RNG.normal(size=30),
        "o": RNG.normal(size=30),
        "w": RNG.uniform(0.3, 2, 30),
        "y": RNG.binomial(4, 0.3, 30),
        "n": 4,
    }
)
FULL_MODEL = {"formula": "y ~ arm + x + offset(o)", "trials": "n", "weights": "w"}


@pytest.mark.stan
@pytest.mark.parametrize("prior", [{"x": "laplace(0, 0.2)"}, "jeffreys"], ids=str)
def test_program_gives_the_posterior_in_plain_cmdstanpy(prior):
    fit = zs.fit_logistic(TABLE, **FULL_MODEL, prior=prior, seed=1)
    assert len(fit.stan_code.splitlines()) <= 40
    assert fit.stan_data["events"].tolist() == TABLE["y"].tolist()
    run = zs.compile_stan(fit.stan_code).sample(fit.stan_data, seed=1, show_progress=False)
    draws, expected = run.stan_variable("beta"), fit.summary()
    # Each side has an ESS of about 2,000, so means differ with a standard error of 0.03 SD.
    np.testing.assert_array_less(abs(draws.mean(axis=0) - expected["mean"]), 0.12 * expected["sd"])
    np.testing.assert_allclose(draws.std(axis=0), expected["sd"], rtol=0.08)


def test_program_shows_the_priors_and_the_likelihood():
    priors = {"prior": "normal(0, 2)", "intercept_prior": "cauchy(0, 10)"}
    fit = zs.fit_logistic(TABLE, "y ~ arm + x", trials="n", **priors, method="mode")
    assert fit.stan_code.partition("model {")[2].split("\n  ")[1:] == [
        "beta[1] ~ cauchy(0, 10);",
        "beta[2:4] ~ normal(0, 2);",
        "events ~ binomial_logit(trials, X * beta);\n}\n",
    ]


def test_program_with_many_distinct_priors_has_at_most_40_lines():
    table = TABLE.join(pd.DataFrame(RNG.normal(size=(30, 25))).add_prefix("z"))
    prior = {f"z{j}": zs.Normal(0, j + 1) if j % 2 else zs.LogF(j + 1, 2) for j in range(25)}
    fit = zs.fit_logistic(
        table, "y ~ .", trials="n", offset="o", weights="w", prior=prior, method="mode"
    )
    assert len(fit.stan_code.splitlines()) <= 40
    assert fit.stan_code.count("~") == 25 + 3  # also x, the contrasts and the likelihood


@pytest.mark.stan
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("is_loaded", [False, True])
def test_arviz_functions_work(is_loaded, tmp_path):
    fit = zs.fit_logistic(TABLE, "y ~ arm + x", trials="n", seed=1)
    idata = (zs.load(fit.save(tmp_path / "fit.nc")) if is_loaded else fit).idata
    np.testing.assert_allclose(az.summary(idata, round_to="none")["mean"], fit.summary()["mean"])
    left_out = fit.compute_leave_one_out().log_densities.sum()
    assert az.loo(idata).elpd == pytest.approx(left_out, abs=0.1)
    assert len(az.psense_summary(idata)) == 4
    az.plot_ppc_dist(idata)
    az.plot_prior_posterior(idata)
    plt.close("all")
    assert "prior_predictive" not in idata.children  # the intercept's prior is flat


@pytest.mark.stan
def test_leave_one_out_matches_the_exact_beta_binomial():
    fit = zs.fit_logistic(TABLE, "y ~ 1", trials="n", prior="log-f(2, 2)", seed=1)
    others = TABLE[["y", "n"]].sum() - TABLE[["y", "n"]]
    exact = stats.betabinom.logpmf(TABLE["y"], 4, 1 + others["y"], 1 + others["n"] - others["y"])
    # The Monte Carlo error is about 0.015 for the most extreme row.
    np.testing.assert_allclose(az.loo(fit.idata, pointwise=True).elpd_i, exact, atol=0.05)


@pytest.mark.stan
def test_pointwise_log_likelihood_has_the_weights_and_offsets():
    fit = zs.fit_logistic(TABLE, **FULL_MODEL, seed=1)
    intercept, b, c, slope = fit.get_draws("beta")[0, 0]
    log_odds = intercept + np.tile([0, b, c], 10) + slope * TABLE["x"] + TABLE["o"]
    expected = TABLE["w"] * stats.binom.logpmf(TABLE["y"], 4, special.expit(log_odds))
    np.testing.assert_allclose(fit.idata["log_likelihood"]["events"][0, 0], expected)
