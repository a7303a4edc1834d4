"""Bins of z, and a corpus's counts in them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from zshrink.inference.power import compute_cutoff
from zshrink.models.corpus.components import Components

Z_LIMIT = 25.0  # a larger |z| counts only as "above 25", so that a typing error can't dominate
_TAIL_EDGES = np.array([2.6, 2.95, 3.3, 3.7, 4.2, 4.8, 5.5, 6.4, 7.6, 9.3, 12, 16, Z_LIMIT])
_PROBABILITY_FLOOR = 1e-14
_MAX_SPLIT_WIDTH = 0.3  # the density of z is nearly constant over an interval this narrow
_MAX_INTERVALS = 32
_EXACT_INTERVALS = 12  # the most frequent intervals are never merged


class Bounds(NamedTuple):
    """Each result's interval of |z| (equal ends if exact), and its sign (0 if unknown)."""

    lower: np.ndarray
    upper: np.ndarray
    sign: np.ndarray

    def subset(self, rows: np.ndarray) -> Bounds:
        return Bounds(self.lower[rows], self.upper[rows], self.sign[rows])


@dataclass(frozen=True)
class Bins:
    """Bins of |z|; if `signed`, those of positive z followed by those of negative z.

    The significance thresholds 2 `alpha`, `alpha`, `alpha` / 5 and `alpha` / 50 are edges.
    `refinement` divides each finite bin into that many equal ones.
    """

    alpha: float
    signed: bool
    refinement: int = 1

    def __len__(self) -> int:
        return (self.edges.size - 1) * (1 + self.signed)

    @property
    def cutoff(self) -> float:
        return compute_cutoff(self.alpha)

    @cached_property
    def edges(self) -> np.ndarray:
        """The edges of |z|, from 0 to infinity."""
        thresholds = [0, *(compute_cutoff(self.alpha * ratio) for ratio in (2, 1, 1 / 5, 1 / 50))]
        max_widths = (0.33, 0.16, 0.16, 0.25)
        parts = [
            np.linspace(start, stop, int(np.ceil((stop - start) / width)), endpoint=False)
            for (start, stop), width in zip(pairwise(thresholds), max_widths, strict=True)
        ]
        tail = _TAIL_EDGES[thresholds[-1] + 0.2 < _TAIL_EDGES]
        edges = np.concatenate([*parts, thresholds[-1:], tail])
        positions = np.arange((edges.size - 1) * self.refinement + 1) / self.refinement
        return np.append(np.interp(positions, np.arange(edges.size), edges), np.inf)

    @property
    def finite_edges(self) -> np.ndarray:
        """`edges` with a finite end, for interpolation."""
        return np.minimum(self.edges, Z_LIMIT + 1)

    def find_indices(self, z: np.ndarray) -> np.ndarray:
        """The bin of each |z|. With so few edges, counting is faster than a binary search."""
        counts = np.zeros(z.size, np.uint16)
        for edge in self.edges[1:-1]:
            counts += z >= edge
        return counts.astype(np.intp)

    def tile_signs(self, values: np.ndarray) -> np.ndarray:
        """Rows for the bins of |z|, repeated for each sign."""
        return np.concatenate([values, values]) if self.signed else values

    def locate_z(self, index: np.ndarray, fraction: np.ndarray) -> np.ndarray:
        """The z that lies `fraction` of the way through each bin, going away from zero."""
        is_negative, position = np.divmod(index, self.edges.size - 1)
        size = np.interp(position + fraction, np.arange(self.edges.size), self.finite_edges)
        return np.where(is_negative, -size, size)

    def compute_probabilities(self, components: Components) -> np.ndarray:
        """Each component's probability of each bin, shaped (..., bin, component)."""
        positive = components.compute_probability(self.edges[:-1], self.edges[1:])
        negative = components.reflect_means().compute_probability(self.edges[:-1], self.edges[1:])
        if self.signed:
            return np.concatenate([positive, negative], axis=-2) + _PROBABILITY_FLOOR
        return positive + negative + _PROBABILITY_FLOOR


@dataclass(frozen=True)
class BinCounts:
    """The weight of each cell's results in each bin, and in intervals that span several bins.

    `exact` is shaped (cell, bin) and `censored` (cell, interval). `fractions` is the part of each
    bin that each interval covers, shaped (interval, bin).
    """

    bins: Bins
    exact: np.ndarray
    censored: np.ndarray
    fractions: np.ndarray

    @property
    def cell_sizes(self) -> np.ndarray:
        return self.exact.sum(axis=1) + self.censored.sum(axis=1)

    def scale_cells(self, factors: np.ndarray) -> BinCounts:
        """The counts with each cell's multiplied by its factor."""
        column = factors[:, None]
        return replace(self, exact=self.exact * column, censored=self.censored * column)

    def compute_log_likelihood(
        self, probabilities: np.ndarray, cells: int | slice = slice(None)
    ) -> np.ndarray:
        """The log likelihood of `cells`, given their normalized bin probabilities."""
        of_intervals = np.log(probabilities @ self.fractions.T)
        of_bins = np.log(probabilities)
        exact = self.exact[cells]
        censored = self.censored[cells]
        return np.vecdot(exact, of_bins) + np.vecdot(censored, of_intervals)


def count_in_bins(
    bins: Bins, bounds: Bounds, weight: np.ndarray, cell: np.ndarray | None = None
) -> BinCounts:
    """Count results by `cell`. A narrow interval is divided among the bins that it overlaps."""
    cell = np.zeros(weight.size, np.intp) if cell is None else cell
    cell_count = cell.max() + 1
    side_size = bins.edges.size - 1
    offset = np.zeros(weight.size, np.intp)  # the first bin of each result's sign
    if bins.signed:
        offset[bounds.sign < 0] = side_size
        offset[np.flatnonzero(bounds.sign == 0)[::2]] = side_size  # z = 0 has either sign

    def accumulate_weights(
        rows: np.ndarray | slice, index: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        keys = cell[rows] * len(bins) + offset[rows] + np.minimum(index, side_size - 1)
        return np.bincount(keys, values, cell_count * len(bins)).reshape(cell_count, -1)

    rows = np.flatnonzero(bounds.lower < bounds.upper)
    # In units of bins. Rounding moves a bound such as 1.96 or "p < 0.05" onto the edge it means.
    start, stop = (
        np.interp(end[rows], bins.finite_edges, np.arange(side_size + 1)).round(3)
        for end in (bounds.lower, bounds.upper)
    )
    is_wide = np.ceil(stop) - np.floor(start) > 1
    is_wide &= stop > start
    index = bins.find_indices(bounds.lower)
    index[rows] = start
    point_weight = weight.copy()
    point_weight[rows[is_wide]] = 0
    exact = accumulate_weights(slice(None), index, point_weight)

    cutoff_index = np.searchsorted(bins.edges, bins.cutoff - 1e-9)
    is_narrow = is_wide & (bounds.upper[rows] - bounds.lower[rows] <= _MAX_SPLIT_WIDTH)
    is_narrow &= (stop <= cutoff_index) | (start >= cutoff_index)
    narrow = rows[is_narrow]
    lower, upper = bounds.lower[narrow], bounds.upper[narrow]
    for step in range(int(np.max(np.ceil(stop[is_narrow]) - index[narrow], initial=0))):
        overlapped = np.minimum(index[narrow] + step, side_size)
        left, right = bins.edges[overlapped], bins.edges[np.minimum(overlapped + 1, side_size)]
        overlap = np.clip(right, lower, upper) - np.clip(left, lower, upper)
        exact += accumulate_weights(narrow, overlapped, weight[narrow] * overlap / (upper - lower))

    is_censored = is_wide & ~is_narrow
    rows = rows[is_censored]
    ends = np.column_stack([start[is_censored], stop[is_censored]])
    interval = _merge_intervals(ends - cutoff_index, offset[rows], weight[rows])
    interval_count = interval.max(initial=-1) + 1
    censored = np.zeros((cell_count, interval_count))
    np.add.at(censored, (cell[rows], interval), weight[rows])
    start, stop = (
        np.bincount(interval, weight[rows] * (end + offset[rows])) / censored.sum(axis=0)
        for end in ends.T
    )
    positions = np.arange(len(bins))
    fractions = np.clip(stop[:, None] - positions, 0, 1) - np.clip(start[:, None] - positions, 0, 1)
    return BinCounts(bins, exact, censored, fractions)


def _merge_intervals(ends: np.ndarray, offset: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Number the intervals, giving similar ones the same number if there are too many.

    `ends` are in bins from the cut-off, and no end is merged with one across it.
    """

    def number_intervals(keys: np.ndarray) -> np.ndarray:
        digits = keys.astype(np.int64)
        return np.unique(digits @ [1 << 20, 1] + (offset << 40), return_inverse=True)[1]

    exact = number_intervals(np.round(1000 * ends))
    frequent = np.argsort(-np.bincount(exact, weight), kind="stable")[:_EXACT_INTERVALS]
    is_frequent = np.isin(exact, frequent)[:, None]
    numbers = exact
    resolution = 8.0
    while numbers.max(initial=0) >= _MAX_INTERVALS:
        rounded = np.sign(ends) * np.ceil(resolution * np.arcsinh(4 * abs(ends)))
        numbers = number_intervals(np.where(is_frequent, 1000 + exact[:, None], rounded))
        resolution /= 1.3
    return numbers
