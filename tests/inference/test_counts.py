"""The conditional likelihood and its posteriors, against SciPy and direct summation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import zshrink as zs
from zshrink.inference import counts

INTERVAL = ["post_median", "post_lower", "post_upper"]
CELL = st.one_of(st.integers(0, 6), st.integers(0, 60), st.integers(0, 3000))


def sum_all_terms(log_odds_ratio, a, b, c, d):
    k = np.arange(max(0, a - d), a + min(b, c) + 1)
    null = stats.hypergeom.logpmf(k, a + b + c + d, a + b, a + c)
    return special.log_softmax(null + k * log_odds_ratio[:, None], axis=1)[:, k == a].ravel()


@given(a=CELL, b=CELL, c=CELL, d=CELL)
def test_likelihood_matches_direct_summation(a, b, c, d):
    assume(min(a + b, c + d, a + c, b + d) > 0)
    cells = np.array([a, b, c, d], float)
    estimate = counts.estimate_log_odds_ratio(cells)
    se = counts.compute_woolf_se(cells)
    points = np.r_[0, estimate + se * np.linspace(-4, 4, 9)]
    expected = sum_all_terms(points, a, b, c, d)
    actual = counts.compute_conditional_log_likelihood(points, cells[None])
    assert_allclose(actual, expected, atol=1e-3)  # the saddlepoint's error, 4 se from the mode
    offset, log_weight = counts.build_conditional_terms(cells)
    from_terms = -special.logsumexp(log_weight + offset * points[:, None], axis=1)
    assert_allclose(from_terms, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("treatment", "control", "prior", "expected"),
    [
        ((0, 1000), (10, 1000), "normal(0, 1)", [0.185, 0.046, 0.613]),
        ((0, 15000), (30, 15000), "normal(0, 1)", [0.083, 0.024, 0.226]),
        ((0, 100), (3, 3000), "log-f(2, 2)", [0.714, 0.021, 9.468]),
    ],
)
def test_empty_cells_give_the_exact_odds_ratio(treatment, control, prior, expected):
    arguments = {"treatment": treatment, "control": control, "effect_prior": prior}
    assert_allclose(np.exp(zs.shrink(**arguments)[INTERVAL]), [expected], atol=5e-4)
    assert_allclose(np.exp(zs.posterior(**arguments).ppf([0.5, 0.025, 0.975])), expected, atol=5e-4)


def test_no_events_in_a_small_arm_does_not_favor_it():
    row = zs.shrink(treatment=(0, 100), control=(3, 3000), effect_prior="log-f(2, 2)")
    assert row["prob_win"].item() == pytest.approx(0.405, abs=5e-4)


@pytest.mark.parametrize("prior", ["cauchy", "cochrane-signed", "half-normal(2)", "laplace(0, 1)"])
@pytest.mark.parametrize(
    "cells", [(0, 20, 4, 16), (1, 999, 9, 991), (40, 60, 22, 78), (9, 0, 0, 9)]
)
def test_snr_prior_is_scaled_by_the_standard_error_with_empty_cells_as_one(prior, cells):
    a, b, c, d = cells
    edges = np.sinh(np.linspace(-16, 16, 40_001))
    snr = (edges[1:] + edges[:-1]) / 2
    se = np.sqrt((1 / np.maximum(cells, 1)).sum())
    mass = np.diff(zs.as_prior(prior).cdf(edges)) * np.exp(sum_all_terms(se * snr, *cells))
    row = zs.shrink(treatment=(a, a + b), control=(c, c + d), snr_prior=prior).iloc[0]
    cdf = np.interp(row[INTERVAL].to_numpy(float) / se, edges[1:], mass.cumsum() / mass.sum())
    assert_allclose(cdf, [0.5, 0.025, 0.975], atol=2e-5)  # the error of the grid


def test_posterior_approaches_the_normal_one_without_a_jump():
    events = np.arange(3, 400)
    exact = zs.shrink(treatment=(events, 4 * events), control=(2 * events, 7 * events))
    normal = zs.shrink(exact["estimate"], exact["se"])
    difference = (exact[INTERVAL] - normal[INTERVAL]).div(exact["se"], axis=0)
    assert difference.iloc[-1].abs().max() < 0.02
    assert difference.diff().diff().iloc[4:].abs().max().max() < 2e-3  # the curvature at 7 events


@pytest.mark.parametrize("option", [{"snr_prior": "cauchy"}, {"effect_prior": "normal(0, 0.3)"}])
def test_interpolated_tables_agree_with_single_ones(option):
    rng = np.random.default_rng(1)
    sizes = rng.integers(2000, 4000, (2, 12_000))
    events = rng.binomial(sizes, np.repeat([0.05, 0.0005], [9000, 3000])) + np.array([[0], [1]])

    def shrink_rows(rows):
        treatment, control = zip(events[:, rows], sizes[:, rows], strict=True)
        result = zs.shrink(treatment=treatment, control=control, threshold=0.9, **option)
        result[INTERVAL] = result[INTERVAL].div(result["se"], axis=0)
        return result[[*INTERVAL, "prob_sign", "prob_replicate", "prob_below"]].to_numpy()

    rows = np.arange(0, 12_000, 300)
    assert_allclose(shrink_rows(slice(None))[rows], shrink_rows(rows), atol=1e-3)  # as documented


def test_swapping_the_arms_mirrors_a_replication_forecast():
    arms = [([0, 2, 30], [50, 50, 90]), ([4, 9, 20], [60, 60, 90])]
    first, second = (
        zs.shrink(treatment=treatment, control=control, replication=zs.Replication(0.7, 0.3))
        for treatment, control in (arms, arms[::-1])
    )
    assert_allclose(first["prob_replicate"], second["prob_replicate"], atol=1e-6)
    assert_allclose(first["post_median"], -second["post_median"], atol=1e-5)


def test_rate_ratio_has_a_conditional_binomial_likelihood():
    table = pd.DataFrame(
        {
            "treatment_events": [2],
            "treatment_time": [50.5],
            "control_events": [9],
            "control_time": [101],
        }
    )
    expected = 2 * stats.betaprime(2, 9).ppf([0.5, 0.025, 0.975])
    assert_allclose(
        np.exp(zs.posterior(table, effect_prior="flat").ppf([0.5, 0.025, 0.975])),
        expected,
        rtol=1e-5,
    )


@pytest.mark.parametrize("prior", ["flat", "inverse-gamma(0.001, 0.001)"])
def test_empty_cell_needs_a_prior_that_bounds_the_effect(prior):
    with pytest.raises(zs.InputError, match="an empty cell bounds the effect on one side only"):
        zs.shrink(treatment=(5, 40), control=(0, 40), effect_prior=prior)
