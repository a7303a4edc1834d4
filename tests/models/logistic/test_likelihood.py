import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import zshrink as zs
from zshrink.models.logistic.likelihood import Counts, compute_beta_posterior

BETA = np.array([0.3, -1.2])


def build_counts(x, events, trials):
    return Counts(np.array(x, float), np.array(events), np.array(trials), np.zeros(len(x)))


@st.composite
def generate_counts(draw):
    row = st.tuples(st.integers(-2, 2), st.integers(0, 9), st.integers(1, 9))
    x, events, others = np.array(draw(st.lists(row, min_size=1, max_size=12))).T
    return build_counts(np.c_[np.ones(len(x)), x], events, events + others)


@given(generate_counts())
def test_log_likelihood_is_binomial(counts):
    expected = stats.binom.logpmf(counts.events, counts.trials, special.expit(counts.x @ BETA))
    np.testing.assert_allclose(counts.compute_log_likelihood(BETA), expected)


@given(generate_counts())
def test_aggregation_preserves_the_likelihood(counts):
    grouped = counts.aggregate_rows()
    assert len(grouped.x) == len(np.unique(counts.x, axis=0))
    assert grouped.compute_log_kernel(BETA).sum() == pytest.approx(
        counts.compute_log_kernel(BETA).sum()
    )


def test_extreme_log_odds_keep_full_precision():
    counts = build_counts([[1], [1]], [1, 0], [1, 1])
    assert counts.compute_log_kernel(np.array([1e20])).tolist() == [0, -1e20]


def test_jeffreys_prior_is_the_root_of_the_information():
    counts = build_counts([[1, 0], [1, 1], [1, 3]], [1, 2, 3], [4, 5, 6])
    p = special.expit(counts.x @ BETA)
    information = counts.x.T @ np.diag(counts.trials * p * (1 - p)) @ counts.x
    assert counts.compute_log_jeffreys(BETA) == pytest.approx(
        np.log(np.linalg.det(information)) / 2
    )


def test_no_events_in_ten():
    posterior = compute_beta_posterior(build_counts([[1]], [0], [10]), zs.LogF(2, 2))
    assert (posterior.mean(), posterior.std()) == pytest.approx((-2.928968, 1.319129), abs=1e-6)


def test_jeffreys_prior_adds_half_an_event_and_half_a_non_event():
    posterior = compute_beta_posterior(build_counts([[1]], [3], [10]), None)
    assert posterior.cdf(-1) == pytest.approx(stats.beta(3.5, 7.5).cdf(special.expit(-1)))


@pytest.mark.parametrize("prior", [zs.Flat(), zs.LogF(1, 4, 0, 0.5)], ids=str)
def test_beta_posterior_is_prior_times_likelihood(prior):
    counts = build_counts([[2], [-2], [0]], [1, 5, 3], [4, 6, 9])
    beta = np.linspace(-2, 2, 5)
    product = prior.logpdf(beta) + counts.compute_log_kernel(beta[:, None]).sum(axis=1)
    assert np.ptp(compute_beta_posterior(counts, prior).logpdf(beta) - product) < 1e-12


@pytest.mark.parametrize(
    ("x", "prior"),
    [([[1], [2]], None), ([[1, 0], [1, 1]], None), ([[1], [1]], zs.LogF(2, 2, 1))],
)
def test_other_posteriors_are_not_beta(x, prior):
    assert compute_beta_posterior(build_counts(x, [1, 1], [3, 3]), prior) is None


@pytest.mark.parametrize(
    ("prior", "limit"), [("log-f(1, 1)", 648), ("log-f(2, 2)", 39), ("log-f(5, 5)", 7.1)]
)
def test_published_ranges_of_the_odds_ratio(prior, limit):
    # Greenland & Mansournia (2015) print two or three figures.
    assert np.exp(zs.as_prior(prior).interval()) == pytest.approx([1 / limit, limit], rel=0.007)
