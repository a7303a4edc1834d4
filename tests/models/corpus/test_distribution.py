"""The distribution of published z, its bins and its compression, against quadrature."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from zshrink.inference.power import CUTOFF
from zshrink.models.corpus.bins import Bins, Bounds, count_in_bins
from zshrink.models.corpus.components import Components
from zshrink.models.corpus.compression import build_weighted_corpus
from zshrink.models.corpus.distribution import PublishedDistribution
from zshrink.models.corpus.selection import compute_ratio_log_prior, draw_selection, evaluate_terms
from zshrink.models.corpus.shapes import get_shape

WEIGHTS = np.array([0.7, 0.3])
COMPONENTS = Components(np.array([-0.5, 1]), np.array([0.6, 4]))
STEP = np.log([0.3])
GRADED = np.r_[STEP, np.random.default_rng(1).normal(0, 0.7, 12)]
THRESHOLDS = -special.ndtri([0.05, 0.025, 0.005])


def compute_density(z, coefficients):
    mixture = stats.norm.pdf(z, COMPONENTS.means, np.hypot(1, COMPONENTS.sds)) @ WEIGHTS
    return mixture * np.exp(evaluate_terms(abs(z), 0.05, coefficients.size) @ coefficients)


def integrate_density(low, high, coefficients):
    points = [x for x in np.r_[THRESHOLDS, -THRESHOLDS] if low < x < high] or None
    return integrate.quad(compute_density, low, high, (coefficients,), points=points, limit=200)[0]


def build_exact_bounds(z):
    return Bounds(abs(z), abs(z), np.where(z < 0, -1.0, 1.0))


def build_distribution(coefficients, weights=WEIGHTS, components=COMPONENTS):
    return PublishedDistribution(weights[None], components, coefficients[None], 0.05)


# A graded function counts as constant within fine bins, over which it changes by up to 2%.
@pytest.mark.parametrize(("coefficients", "tolerance"), [(STEP, 1e-5), (GRADED, 0.02)])
def test_each_kind_of_row_agrees_with_quadrature(coefficients, tolerance):
    rows = np.array(
        [[1, 1, 1], [3, 3, -1], [1.9, 2.1, -1], [3.3, np.inf, 1], [1e7, 1e7, 1], [1, 1, 0]]
    )
    expected = [
        compute_density(1, coefficients),
        compute_density(-3, coefficients),
        integrate_density(-2.1, -1.9, coefficients),
        integrate_density(3.3, 60, coefficients),
        integrate_density(25, 60, coefficients),
        (compute_density(1, coefficients) + compute_density(-1, coefficients)) / 2,
    ]
    expected = np.divide(expected, integrate_density(-60, 60, coefficients))
    actual = build_distribution(coefficients).compute_log_predictive(Bounds(*rows.T))
    np.testing.assert_allclose(np.exp(actual), expected, rtol=tolerance)


def test_simulated_values_follow_the_published_density():
    bins = Bins(0.05, signed=True, refinement=16)
    z = build_distribution(GRADED).draw_z(bins, 100_000, np.random.default_rng(1))[0]
    edges = [-60, -4, -CUTOFF, -1, 0, 1, CUTOFF, 3, 6, 60]
    masses = np.array([integrate_density(*ends, GRADED) for ends in pairwise(edges)])
    expected = z.size * masses / masses.sum()
    assert stats.chisquare(np.histogram(z, edges)[0], expected).pvalue > 0.001


def test_only_the_first_selection_term_jumps_at_the_cutoff():
    below, above = evaluate_terms(CUTOFF + np.array([-1e-9, 1e-9]), 0.05, 13)
    np.testing.assert_allclose(below - above, np.eye(13)[0], atol=1e-7)


def test_drawn_selection_ratios_follow_their_normalized_prior():
    grid = np.linspace(-30, 5, 20_001)
    cdf = integrate.cumulative_trapezoid(np.exp(compute_ratio_log_prior(grid)), grid, initial=0)
    assert cdf[-1] == pytest.approx(1)
    draws = draw_selection(5000, 1, np.random.default_rng(1))[:, 0]
    assert stats.kstest(draws, lambda x: np.interp(x, grid, cdf)).pvalue > 0.001


@pytest.mark.parametrize("alpha", [0.25, 0.05, 0.005, 5e-8, 1e-12])
def test_bins_increase_and_have_an_edge_at_the_cutoff(alpha):
    bins = Bins(alpha, signed=True)
    assert (np.diff(bins.edges) > 0).all()
    assert bins.cutoff in bins.edges
    np.testing.assert_allclose(bins.compute_probabilities(COMPONENTS).sum(axis=0), 1)


@given(
    rows=st.lists(
        st.tuples(
            st.floats(0, 40) | st.sampled_from([0.0, CUTOFF, 25.0]),
            st.floats(0, 1) | st.sampled_from([0.0, 5.0, np.inf]),
            st.sampled_from([-1.0, 0.0, 1.0]),
            st.integers(0, 2),
        ),
        min_size=1,
        max_size=150,
    ),
    signed=st.booleans(),
)
def test_binning_preserves_each_cells_weight(rows, signed):
    lower, width, sign, cell = np.transpose(rows)
    cell = cell.astype(int)
    weight = np.linspace(0.1, 1, cell.size)
    counts = count_in_bins(Bins(0.05, signed), Bounds(lower, lower + width, sign), weight, cell)
    np.testing.assert_allclose(counts.cell_sizes, np.bincount(cell, weight))
    assert len(counts.fractions) <= 32
    assert (counts.fractions.sum(axis=1) > 0).all()


def test_an_interval_covers_exactly_its_bins():
    bins = Bins(0.05, signed=False)
    bounds = Bounds(np.array([1.96, 0]), np.array([np.inf, 1.95996]), np.zeros(2))
    fractions = count_in_bins(bins, bounds, np.ones(2)).fractions
    is_significant = bins.edges[:-1] >= CUTOFF
    np.testing.assert_array_equal(fractions, [~is_significant, is_significant])


@pytest.mark.parametrize("name", ["unimodal", "smooth", "sharp"])
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("log_scale", [-1.0, 0.0, 0.6])
def test_the_scaling_matrix_approximates_scaled_components(name, signed, log_scale):
    shape, bins = get_shape(name, signed), Bins(0.05, signed)
    weights = special.softmax(shape.prior_mean)
    weights[[0, -1]] = 0  # the null and outlier components are not scaled
    weights[abs(shape.means) * np.exp(log_scale) > shape.means.max()] = 0  # beyond the grid
    scaled = Components(*np.exp(log_scale) * np.array(shape.components))
    expected = bins.compute_probabilities(scaled) @ weights
    actual = (
        bins.compute_probabilities(shape.components)
        @ shape.build_scaling_matrix(log_scale)
        @ weights
    )
    # Interpolating between neighboring components moves a little probability to adjacent bins.
    assert abs(actual - expected).sum() < 0.03


@pytest.mark.parametrize("name", ["smooth", "sharp"])
@pytest.mark.parametrize("signed", [False, True])
def test_scaling_a_narrow_density_up_leaves_no_gaps(name, signed):
    shape, bins = get_shape(name, signed), Bins(0.05, signed)
    weights = np.zeros(len(shape))
    weights[1] = 1  # the component at zero
    scaled = Components(*np.exp(2.5) * np.array(shape.components))
    expected = bins.compute_probabilities(scaled) @ weights
    actual = (
        bins.compute_probabilities(shape.components) @ shape.build_scaling_matrix(2.5) @ weights
    )
    assert abs(actual - expected).sum() < 0.05  # 40 points represent the component


@given(
    z=st.lists(st.floats(-40, 40) | st.sampled_from([0.0, 2.0, -2.0]), min_size=1, max_size=200),
    seed=st.integers(0, 1000),
)
def test_compression_preserves_the_likelihood(z, seed):
    rng = np.random.default_rng(seed)
    bounds, counts = build_exact_bounds(np.array(z)), rng.uniform(0.01, 1, len(z))
    shape = get_shape("unimodal", False)
    weights = shape.draw_weights(1, rng)[0]
    corpus = build_weighted_corpus(bounds, counts, CUTOFF, signed=True).compress_nodes()
    by_row = build_distribution(STEP, weights, shape.components).compute_log_predictive(bounds)
    actual = corpus.compute_log_likelihood(weights, shape.components, np.exp(STEP[0]))
    assert actual == pytest.approx(counts @ by_row, abs=1e-3)


def test_a_million_values_become_a_few_dozen_nodes():
    bounds = build_exact_bounds(abs(np.random.default_rng(1).normal(0, 3, 1_000_000)))
    corpus = build_weighted_corpus(
        bounds, np.ones(1_000_000), CUTOFF, signed=False
    ).compress_nodes()
    assert corpus.nodes.size <= 64
    expected = build_distribution(STEP).compute_log_predictive(bounds).sum()
    actual = corpus.compute_log_likelihood(WEIGHTS, COMPONENTS, np.exp(STEP[0]))
    assert actual == pytest.approx(expected, abs=1e-3)
