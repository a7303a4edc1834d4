from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import integrate, stats

import zshrink as zs
from zshrink.models.meta_analysis import bias
from zshrink.models.meta_analysis.classical import run_egger_test


def simulate_published(size, omega, gamma=0.0, seed=1):
    """Standardized mean differences about a true mean of 0.1."""
    rng = np.random.default_rng(seed)
    se = rng.uniform(0.05, 0.4, 40 * size)
    estimate = rng.normal(0.1 + gamma * se, np.hypot(se, 0.1))
    is_published = (estimate / se > 1.96) | (rng.random(se.size) < omega)
    table = pd.DataFrame({"estimate": estimate, "se": se, "measure": "SMD"})
    return table[is_published][:size].reset_index(drop=True)


def compute_published_density(z, mean, sd, omega, hacking):
    """The documented model's density of `z`, with a Gauss-Legendre rule for the hacked results."""
    nodes, weights = np.polynomial.legendre.leggauss(60)
    shortfalls = zip(10 * (nodes + 1), 10 * weights, strict=True)
    first = stats.norm(mean, sd)
    hacked = hacking * sum(w * first.pdf(1.959964 - x) * np.exp(-x / 5) for x, w in shortfalls)
    density = first.pdf(z) * omega * (1 - hacking * np.exp((z - 1.959964) / 5))
    if z > 1.959964:
        density = first.pdf(z) + hacked * stats.truncnorm.pdf(z, 1.959964 - mean, np.inf, mean)
    return density / (omega + (1 - omega) * (first.sf(1.959964) + hacked))


def test_model_average_agrees_with_a_grid():
    table = simulate_published(8, omega=0.2).drop(columns="measure")
    fit = zs.pool(table, adjust_bias=True, mu="normal(0, 0.5)", tau="half-normal(0.3)")
    midpoints = (np.arange(30) + 0.5) / 30
    totals = []
    for submodel, probability in bias.SUBMODELS.items():
        mu, tau, gamma, omega, hacking = np.ix_(
            np.linspace(-1.5, 1, 51),
            stats.halfnorm(scale=0.3).ppf(midpoints),
            stats.halfcauchy.ppf(midpoints) if "gamma" in submodel else [0],
            midpoints**2 if "omega" in submodel else [1],
            0.5 + midpoints[1::3] / 2 if "hacking" in submodel else [0],
        )
        joint = probability * stats.norm.pdf(mu, 0, 0.5) * np.sqrt(omega) / np.sqrt(omega).sum()
        joint = joint / gamma.size / hacking.size
        for estimate, se in table.to_numpy():
            mean, sd = mu / se + gamma, np.hypot(1, tau / se)
            joint = joint * compute_published_density(estimate / se, mean, sd, omega, hacking)
        statistics = (1, mu, mu**2, tau, gamma > 0, omega < 1, hacking > 0)
        totals.append([np.sum(joint * x) for x in statistics])
    total, *sums = np.sum(totals, axis=0)
    expected = np.array(sums) / total
    mu, tau, gamma, omega, hacking = map(fit.get_draws, ("mu", "tau", *bias.PRIORS))
    actual = [np.mean(x) for x in (mu, mu**2, tau, gamma > 0, omega < 1, hacking > 0)]
    np.testing.assert_allclose(actual[:3], expected[:3], atol=0.004)  # 2% of a posterior SD
    np.testing.assert_allclose(actual[3:], expected[3:], atol=0.02)  # of 4,000 resampled draws


@pytest.mark.parametrize(("mu", "tau"), [(0.1, 0.2), (-2, 0.01), (0.3, 1e4)])
def test_simulated_estimates_have_the_likelihoods_distribution(mu, tau):
    study = pd.DataFrame({"estimate": [0.1], "se": 0.2})
    model = zs.pool(study, adjust_bias=True, draws=10).model
    values = {"mu": mu, "tau": tau, "gamma": 0.3, "omega": 0.2, "hacking": 0.8}
    grid = 0.392 + 0.01 * np.sinh(np.linspace(-17, 17, 40001))
    dense = replace(model.select_rows(np.zeros(grid.size, int)), estimate=grid)
    parameters = {name: np.array(value) for name, value in values.items()}
    density = np.exp(bias.compute_log_likelihood(dense, parameters))
    cdf = integrate.cumulative_trapezoid(density, grid, initial=0)
    assert cdf[-1] == pytest.approx(1, abs=1e-4)
    draws = {name: np.full(5000, value) for name, value in values.items()}
    estimates = bias.simulate_estimates(model, draws, np.random.default_rng(1))
    assert stats.kstest(np.interp(estimates.ravel(), grid, cdf), "uniform").pvalue > 0.01


def test_an_smds_own_term_in_its_standard_error_is_no_small_study_effect():
    rng = np.random.default_rng(1)
    size = rng.integers(30, 60, 80)
    estimate = rng.normal(1, np.sqrt(0.25 + 4 / size))
    table = pd.DataFrame({"estimate": estimate, "se": np.sqrt((4 + estimate**2 / 2) / size)})
    assert zs.pool(table, method="exact").review.small_study_effects["p"] < 0.01
    table["measure"] = "SMD"
    assert zs.pool(table, method="exact").review.small_study_effects["p"] > 0.05
    lower, upper = zs.pool(table, adjust_bias=True).overview()[["lower", "upper"]].iloc[0]
    assert lower < 1 < upper


def test_fit_saved_without_a_p_hacking_model_keeps_its_own():
    fit = zs.load(Path(__file__).with_name("adjusted_2.nc"))
    assert fit.summary().index.tolist() == ["mu", "tau", "theta_new", "gamma", "omega"]
    actual = [
        fit.summary().loc["mu", "mean"],
        fit.log_likelihood_draws().mean().item(),
        fit.log_prior_draws().mean().item(),
        fit.compute_influence()["pooled"].iloc[0],
    ]
    assert actual == pytest.approx([0.145265436, 0.065746252, -2.410789330, 0.173966829])
    assert fit.stan_data["probability"] == [0.25] * 4


def test_adjustment_removes_most_of_the_bias_in_either_direction():
    table = simulate_published(60, omega=0.05, gamma=0.5)
    plain = zs.pool(table, method="exact")
    adjusted = zs.pool(table, adjust_bias=True).overview().iloc[0]
    assert plain.overview()["lower"].item() > 0.25
    assert adjusted["lower"] < 0.1 < adjusted["upper"]
    effects = plain.to_dict()["small_study_effects"]
    assert effects["adjusted"] == pytest.approx(adjusted[["pooled", "lower", "upper"]].tolist())
    assert "There are small-study effects" in plain.findings()[-1]
    mirrored = table.assign(estimate=-table["estimate"])
    actual = zs.pool(mirrored, adjust_bias=True).overview()["pooled"].item()
    assert actual == pytest.approx(-adjusted["pooled"], abs=0.003)  # integration error
    opposite = zs.pool(table, adjust_bias=True, direction="negative").overview()["pooled"].item()
    assert opposite >= plain.overview()["pooled"].item() - 0.003


def test_small_studies_with_weaker_effects_are_not_called_publication_bias():
    table = simulate_published(40, omega=1, gamma=-2)
    fit = zs.pool(table.assign(estimate=table["estimate"] + 1), method="exact")
    assert "but they weaken the pooled effect" in fit.findings()[-1]


def test_small_study_effects_are_tested_from_ten_studies():
    table = simulate_published(10, omega=1, seed=2)
    assert "no clear sign of small-study" in zs.pool(table, method="exact").findings()[-1]
    assert "small-study" not in repr(zs.pool(table[:9], method="exact"))


def test_eggers_test_agrees_with_weighted_least_squares():
    table = simulate_published(20, omega=0.3).drop(columns="measure")
    estimate, se = table[["estimate", "se"]].to_numpy().T
    design = sm.add_constant(se)
    common = sm.WLS(estimate, design, se**-2).fit()
    weighted = design / se[:, None] ** 2
    trace = np.sum(se**-2) - np.trace(np.linalg.solve(design.T @ weighted, weighted.T @ weighted))
    variance = (common.ssr - 18) / trace
    mixed = sm.WLS(estimate, design, 1 / (se**2 + variance)).fit()
    assert variance > 0
    expected = mixed.tvalues[1] * min(1, mixed.scale**0.5)
    assert run_egger_test(zs.pool(table, adjust_bias=True).model).t == pytest.approx(expected)


def test_effects_of_one_study_count_once(nested_table):
    fit = zs.pool(nested_table, adjust_bias=True)
    assert fit.forest().index.tolist() == [*"abcde", "Pooled", "New study"]
    assert "12 effects from 5 studies" in fit.record.data


def test_bounded_priors_far_from_the_data_are_integrated():
    table = simulate_published(12, omega=0.1)
    fit = zs.pool(table, adjust_bias=True, mu="uniform(2, 2.5)", tau="uniform(3, 5)")
    # Against so large a tau, the studies leave mu near its prior.
    assert fit.summary().loc["mu", "mean"] == pytest.approx(2.25, abs=0.1)
