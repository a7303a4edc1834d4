"""Replacing a corpus of any size by a few dozen weighted nodes with the same likelihood.

With a single selection step, the log likelihood is a weighted sum of one smooth function of z.
Within a narrow panel of asinh(z), the Gauss rule of the values' own distribution gives that sum
almost exactly. Free components use it, so that their maximum likelihood is that of the rows.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from zshrink.models.corpus.bins import Z_LIMIT, Bounds
from zshrink.models.corpus.components import Components, mix_components
from zshrink.numerics.quadrature import compute_gauss_rule

_PANEL_WIDTH = 0.25
_MAX_POINT_WIDTH = 0.004  # an interval of |z| this narrow is as informative as its midpoint
_NARROW_WIDTH = 0.06  # of an interval that sampling treats as a point, in a corpus of 1,000
_CUTOFF_TOLERANCE = 1e-5  # a bound such as "p < .05" or 1.95996 is the cut-off itself
_MERGE_TOLERANCE = 0.01  # intervals whose ends are this close, relatively, become their mean


@dataclass(frozen=True)
class WeightedCorpus:
    """Weighted z-values and weighted intervals, whose signs are 1 unless the model is signed.

    `count_below` is the weight of the exact values below `cutoff`. It is stored separately because
    a node may represent values on both sides.
    """

    nodes: np.ndarray
    node_counts: np.ndarray
    count_below: float
    intervals: Bounds
    interval_counts: np.ndarray
    cutoff: float

    def compress_nodes(self) -> WeightedCorpus:
        nodes, node_counts = compute_gauss_rule(self.nodes, self.node_counts, _PANEL_WIDTH)
        return replace(self, nodes=nodes, node_counts=node_counts)

    def convert_narrow_intervals(self) -> WeightedCorpus:
        """Replace intervals by their midpoints, where the posterior can't tell the difference.

        The bias is of second order in an interval's width, so at this limit it is about 1% of a
        posterior SD at any corpus size. The log likelihood changes by a constant.
        """
        lower, upper, sign = self.intervals
        size = self.node_counts.sum() + self.interval_counts.sum()
        is_narrow = upper - lower < _NARROW_WIDTH * min(1, 1000 / size) ** 0.25
        is_narrow &= (upper <= self.cutoff) | (lower >= self.cutoff)
        counts = self.interval_counts[is_narrow]
        return replace(
            self,
            nodes=np.r_[self.nodes, (sign * (lower + upper) / 2)[is_narrow]],
            node_counts=np.r_[self.node_counts, counts],
            count_below=self.count_below + counts @ (upper[is_narrow] <= self.cutoff),
            intervals=self.intervals.subset(~is_narrow),
            interval_counts=self.interval_counts[~is_narrow],
        )

    def split_intervals(self) -> tuple[np.ndarray, np.ndarray]:
        """The signed ends of each interval's part below the cut-off, and of its part above."""
        ends = np.column_stack([self.intervals.lower, self.intervals.upper])
        sign = self.intervals.sign[:, None]
        below = sign * ends.clip(max=self.cutoff)
        above = sign * ends.clip(min=self.cutoff)
        return np.sort(below), np.sort(above)

    def compute_log_likelihood(
        self, weights: np.ndarray, components: Components, selection_ratio: np.ndarray
    ) -> np.ndarray:
        """The weighted total of the log densities of z and the log probabilities of intervals."""
        density = mix_components(np.exp(components.compute_log_density(self.nodes)), weights)
        below, above, nonsignificant = (
            mix_components(components.compute_probability(*ends.T), weights)
            for ends in (*self.split_intervals(), np.array([[-self.cutoff, self.cutoff]]))
        )
        size = self.node_counts.sum() + self.interval_counts.sum()
        return (
            np.log(density) @ self.node_counts
            + np.log(selection_ratio[..., None] * below + above) @ self.interval_counts
            + special.xlogy(self.count_below, selection_ratio)
            - size * np.log1p((selection_ratio - 1) * nonsignificant[..., 0])
        )


def build_weighted_corpus(
    bounds: Bounds, weight: np.ndarray, cutoff: float, signed: bool
) -> WeightedCorpus:
    """Sort results into exact values and intervals, and merge nearly equal intervals."""
    sign = np.where(bounds.sign < 0, -1.0, 1.0) if signed else np.ones(weight.size)
    rows = np.flatnonzero((bounds.lower < bounds.upper) | (bounds.upper > Z_LIMIT))
    lower, upper = (
        np.where(abs(end[rows] - cutoff) < _CUTOFF_TOLERANCE, cutoff, end[rows])
        for end in (bounds.lower, bounds.upper)
    )
    upper[lower > Z_LIMIT] = np.inf
    lower = np.minimum(lower, Z_LIMIT)
    is_interval = (upper - lower >= _MAX_POINT_WIDTH) | ((lower < cutoff) & (upper > cutoff))
    magnitude = bounds.lower.copy()
    magnitude[rows] = (lower + upper) / 2
    rows = rows[is_interval]
    counts = np.delete(weight, rows)
    nodes = np.delete(sign * magnitude, rows)
    intervals = Bounds(lower[is_interval], upper[is_interval], sign[rows])
    merged, interval_counts = _merge_intervals(intervals, weight[rows], cutoff)
    count_below = float(counts @ (abs(nodes) < cutoff))
    return WeightedCorpus(nodes, counts, count_below, merged, interval_counts, cutoff)


def _merge_intervals(
    bounds: Bounds, counts: np.ndarray, cutoff: float
) -> tuple[Bounds, np.ndarray]:
    """Each end stays on its side of the cut-off."""
    key = (bounds.sign > 0).astype(np.int64)
    for end in (bounds.lower, bounds.upper):
        distance = np.arcsinh(10 * (np.minimum(end, 1e6) - cutoff)) / _MERGE_TOLERANCE
        key = key * 10_000 + (np.sign(distance) * np.ceil(abs(distance))).astype(np.int64)
    _, first, merged = np.unique(key, return_index=True, return_inverse=True)
    totals = np.bincount(merged, counts)

    def average_ends(end: np.ndarray) -> np.ndarray:
        # Averaging differences from the first member keeps equal ends, and infinite ones, exact.
        finite = np.minimum(end, 1e6)
        return end[first] + np.bincount(merged, counts * (finite - finite[first][merged])) / totals

    return Bounds(
        average_ends(bounds.lower), average_ends(bounds.upper), bounds.sign[first]
    ), totals
