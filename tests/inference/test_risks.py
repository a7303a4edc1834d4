"""The profile likelihoods of risk ratios and differences, against numerical maximization."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import zshrink as zs
from zshrink.inference.count_measures import COUNT_MEASURES

MEASURES = {measure.name: measure for measure in COUNT_MEASURES}
INTERVAL = ["post_median", "post_lower", "post_upper"]
CELL = st.one_of(st.integers(0, 4), st.integers(0, 60), st.integers(0, 10**7))
TABLES = [(0, 1000, 10, 990), (3, 97, 0, 3000), (40, 60, 22, 78), (9, 0, 0, 9), (50, 0, 47, 3)]


def build_table(measure, a, b, c, d):
    columns = {"treatment_events": a, "treatment_size": np.add(a, b)}
    columns |= {"control_events": c, "control_size": np.add(c, d), "measure": measure}
    return pd.DataFrame(columns, index=range(np.size(a)))


def maximize_over_baseline(measure, effect, a, b, c, d):
    """Ternary search on the logit of the control risk's position in its range."""
    lower = np.maximum(-effect, 0) if measure == "RD" else 0
    upper = np.minimum(1 - effect if measure == "RD" else np.exp(-effect), 1)

    def compute_log_likelihood(logit):
        control = lower + (upper - lower) * special.expit(logit)
        treatment = np.clip(control + effect if measure == "RD" else control * np.exp(effect), 0, 1)
        return stats.binom.logpmf(a, a + b, treatment) + stats.binom.logpmf(c, c + d, control)

    low = np.full(effect.size, -32.0)
    high = -low
    for _ in range(60):
        left, right = low + np.outer([1 / 3, 2 / 3], high - low)
        is_rising = compute_log_likelihood(left) < compute_log_likelihood(right)
        low = np.where(is_rising, left, low)
        high = np.where(is_rising, high, right)
    return compute_log_likelihood(low)


@pytest.mark.parametrize("measure", ["RR", "RD"])
@settings(max_examples=40)
@given(a=CELL, b=CELL, c=CELL, d=CELL)
def test_likelihood_matches_numerical_maximization(measure, a, b, c, d):
    assume(min(a + b, c + d, a + c, b + d) > 0)
    cells = np.array([a, b, c, d], float)
    model = MEASURES[measure]
    effect = model.estimate_effect(cells) + model.compute_se(cells) * np.linspace(-4, 4, 7)
    effect = effect[np.abs(effect) < model.limit * (1 - 1e-9)]
    expected = maximize_over_baseline(measure, effect, a, b, c, d)
    # SciPy's log probability loses about this much in an arm of 10 million.
    assert_allclose(model.compute_log_likelihood(effect, cells), expected, atol=1e-5, rtol=1e-6)


@pytest.mark.parametrize("measure", ["RR", "RD"])
@pytest.mark.parametrize("cells", TABLES)
@pytest.mark.parametrize("option", ["snr_prior", "effect_prior"])
def test_posterior_matches_a_grid(measure, cells, option):
    prior = zs.as_prior("cochrane" if option == "snr_prior" else "normal(0, 0.5)")
    row = zs.shrink(build_table(measure, *cells), **{option: prior}).iloc[0]
    limit = 1 if measure == "RD" else 80
    edges = row["se"] * np.sinh(np.linspace(-1, 1, 4001) * np.arcsinh(limit / row["se"]))
    likelihood = np.exp(maximize_over_baseline(measure, (edges[1:] + edges[:-1]) / 2, *cells))
    mass = np.diff(prior.cdf(edges / (row["se"] if option == "snr_prior" else 1))) * likelihood
    cdf = np.interp(row[INTERVAL].to_numpy(float), edges[1:], mass.cumsum() / mass.sum())
    assert_allclose(cdf, [0.5, 0.025, 0.975], atol=5e-5)  # the error of the grid


def test_risk_ratio_of_rare_events_agrees_with_the_odds_ratio():
    row = zs.shrink(build_table("RR", 0, 15000, 30, 14970), effect_prior="normal(0, 1)")
    assert_allclose(np.exp(row[INTERVAL]), [[0.083, 0.024, 0.226]], atol=1e-3)
    assert row["estimate"].item() == -np.inf


@pytest.mark.parametrize(("measure", "estimate"), [("RR", np.log(50 / 47)), ("RD", 0.06)])
def test_nothing_is_added_to_an_empty_cell(measure, estimate):
    row = zs.shrink(build_table(measure, 50, 0, 47, 3)).iloc[0]
    assert row["estimate"] == pytest.approx(estimate)
    assert row["z"] == pytest.approx(estimate / row["se"])


def test_risk_difference_stays_between_minus_one_and_one():
    table = build_table("RD", 10, 0, 0, 10)
    # The likelihood is ((1 + difference) / 2) ** 20.
    expected = 2 * np.array([0, 0.025, 0.975, 1]) ** (1 / 21) - 1
    actual = zs.posterior(table, effect_prior="flat").ppf([0, 0.025, 0.975, 1])
    assert_allclose(actual, expected, atol=1e-8)
    with pytest.raises(zs.InputError, match="a risk difference lies between -1 and 1"):
        zs.shrink(table, effect_prior="uniform(2, 5)")


@pytest.mark.parametrize("measure", ["RR", "RD"])
def test_posterior_approaches_the_normal_one_without_a_jump(measure):
    events = np.arange(3, 400)
    exact = zs.shrink(build_table(measure, events, 3 * events, 2 * events, 5 * events))
    normal = zs.shrink(exact["estimate"], exact["se"])
    difference = (exact[INTERVAL] - normal[INTERVAL]).div(exact["se"], axis=0)
    assert difference.iloc[-1].abs().max() < 0.04  # the skew of a log ratio of 400 events
    assert difference.diff().diff().iloc[4:].abs().max().max() < 4e-3  # the curvature at 7 events


def test_interpolated_tables_of_mixed_measures_agree_with_single_ones():
    rng = np.random.default_rng(1)
    sizes = rng.integers(2000, 4000, (2, 12_000))
    a, c = rng.binomial(sizes, np.repeat([0.05, 0.0005], [9000, 3000])) + np.array([[0], [1]])
    measures = np.resize(["OR", "RR", "RD"], a.size)
    table = build_table(measures, a, sizes[0] - a, c, sizes[1] - c)

    def shrink_table(table):
        result = zs.shrink(table, snr_prior="cochrane")
        result[INTERVAL] = result[INTERVAL].div(result["se"], axis=0)
        return result[[*INTERVAL, "prob_sign", "prob_replicate", "prob_win"]]

    single = shrink_table(table.iloc[::301])
    assert_allclose(shrink_table(table).iloc[::301], single, atol=1e-3)  # as documented


def test_lift_from_a_risk_difference_is_at_least_minus_one():
    lifts = zs.shrink(build_table("RD", 0, 1000, 30, 970))[["lift_lower", "lift_mean", "lift"]]
    assert_allclose(lifts, -1, atol=1e-3)
