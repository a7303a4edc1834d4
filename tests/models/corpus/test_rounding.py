"""Spreading rounded results over their rounding errors."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zshrink as zs
from zshrink.models.corpus.averaging import approximate_shapes
from zshrink.models.corpus.bins import Bins, count_in_bins
from zshrink.models.corpus.cells import build_group_layout
from zshrink.models.corpus.rounding import undo_rounding
from zshrink.models.corpus.rows import read_rows
from zshrink.models.corpus.selection import TERM_COUNTS

CUTOFF = 1.959964


def read_bounds(source):
    studies = zs.read_studies(source)
    return undo_rounding(studies, read_rows(studies), CUTOFF).bounds


def test_results_at_full_precision_are_unchanged():
    z = np.random.default_rng(1).normal(0, 2, 5000)
    lower, upper, _ = read_bounds({"estimate": z / 10, "se": np.full(z.size, 0.1)})
    np.testing.assert_allclose([lower, upper], [abs(z), abs(z)])


def test_equal_z_values_fill_their_rounding_interval():
    lower, upper, sign = read_bounds({"z": np.repeat([-2.7, 2.0], 1000)})
    assert (sign[:1000] == -1).all()
    counts, _ = np.histogram(lower[:1000], np.linspace(2.65, 2.75, 11))
    np.testing.assert_allclose(counts, 100, atol=3)  # the sequence's discrepancy
    assert (lower[1000:] < 1.95).all() and (upper[1000:] > 2.05).all()


@given(seed=st.integers(0, 2**32), decimals=st.integers(1, 4))
def test_order_of_rows_does_not_matter(seed, decimals):
    rng = np.random.default_rng(seed)
    se = rng.integers(1, 30, 200) / 10**decimals
    table = pd.DataFrame({"estimate": rng.normal(0, 2 * se), "se": se}).round(decimals)
    first, second = (
        np.array(read_bounds(x)) for x in (table, table.sample(frac=1, random_state=1))
    )
    np.testing.assert_array_equal(first[:, np.lexsort(first)], second[:, np.lexsort(second)])


@pytest.mark.parametrize("seed", range(6))
def test_amplitude_matches_the_step_where_rounding_hides_its_position(seed):
    rng = np.random.default_rng(seed)
    se = rng.lognormal(-2.7, 0.6, 6000).clip(0.006)
    z = zs.as_prior("cochrane").rvs(se.size, rng) + rng.standard_normal(se.size)
    table = pd.DataFrame({"estimate": z * se, "se": se}).round(2)
    bounds = read_bounds(table[(abs(z) > 1.645) | (rng.random(z.size) < 0.3)])
    counts = count_in_bins(Bins(0.05, signed=False), bounds, np.ones(bounds.sign.size))
    layout = build_group_layout(1, has_groups=False)
    (fit,) = approximate_shapes(["unimodal"], TERM_COUNTS["graded"], layout, counts).approximations
    # The iteration stops within 10% of the amplitude that the step implies.
    assert fit.scales.amplitude[0] > 0.9 * (1 - np.exp(fit.log_selection_ratio))


def test_bounds_beyond_the_exact_p_values_are_not_stars():
    rows = read_rows(zs.read_studies({"p": ["<0.001", "<0.0001", "0.0123"] * 50}))
    assert np.isinf(rows.bounds.upper[:2]).all()


@pytest.mark.parametrize(("exact_count", "is_capped"), [(0, True), (100, False)])
def test_significance_stars_are_capped_by_the_next_threshold(exact_count, is_capped):
    p = ["<0.05", "<0.01", "ns"] * 50 + ["0.0123"] * exact_count
    upper = read_rows(zs.read_studies({"p": p})).bounds.upper
    assert upper[:3] == pytest.approx([2.575829 if is_capped else np.inf, np.inf, CUTOFF])


def test_fits_of_the_same_rounded_results_can_be_compared(tmp_path):
    z = np.random.default_rng(1).normal(0, 1.6, 2000).round(1)
    zs.fit_corpus(z, seed=1).save(tmp_path / "default.nc")
    default = zs.load(tmp_path / "default.nc")
    comparison = zs.compare({"default": default, "free": zs.fit_corpus(z, components=2, seed=1)})
    power = comparison.posteriors.loc["mean_power", "mean"]
    assert power["default"] == pytest.approx(power["free"], abs=0.05)
    with pytest.raises(zs.InputError, match="same data"):
        zs.compare({"default": default, "other": zs.fit_corpus(z[:1500], seed=1)})
