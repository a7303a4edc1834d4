"""A corpus's z-values in equal bins, beside what its fit expects there."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zshrink.inference.power import compute_cutoff
from zshrink.models.corpus.bins import Z_LIMIT
from zshrink.models.corpus.components import normalize_weights
from zshrink.models.corpus.result import CorpusFit

_DRAWS = 400
_REPLICATES = 4000
# Bins up to the cut-off, by the minimum effective size. Each count divides the stored histogram's.
_BINS_TO_CUTOFF = {10_000: 20, 1_500: 10, 300: 5, 50: 4, 0: 2}
_SHOWN_PROPORTION = 0.95
_MIN_EXTENT = 5.88
_MAX_EXTENT = 11.76
# Edges of |z| between which the fitted density counts as constant. The last cell is the tail.
_INTERPOLATION_EDGES = np.append(np.arange(0, Z_LIMIT + 1, 0.05), 1e6)


class ObservedCounts(NamedTuple):
    """Each bin's count of results known to within a bin's width, and of wider intervals.

    An interval is divided as the fit expects, so `imputed` says little about whether it is right.
    """

    known: np.ndarray
    imputed: np.ndarray

    @property
    def total(self) -> np.ndarray:
        return self.known + self.imputed


@dataclass(frozen=True)
class CorpusHistogram:
    """Bins of |z|, or of z for a signed fit. The cut-off is an edge, and counts are weights."""

    fit: CorpusFit
    edges: np.ndarray

    @property
    def centers(self) -> np.ndarray:
        return (self.edges[:-1] + self.edges[1:]) / 2

    @cached_property
    def observed(self) -> ObservedCounts:
        get = self.fit.get_observed
        exact, _ = np.histogram(get("z_center"), self.edges, weights=get("z_count"))
        lower, upper, counts = get("z_min"), get("z_max"), get("interval_count")
        if not counts.size:
            return ObservedCounts(exact, np.zeros_like(exact))
        grid = np.union1d(_INTERPOLATION_EDGES, compute_cutoff(self.fit.alpha))
        grid = np.r_[-grid[:0:-1], grid] if self.fit.signed else grid
        # A little mass everywhere lets an interval that the fit rules out still be divided.
        expected = self.compute_expected(grid, draw_count=20).mean(axis=0)
        cumulative = np.r_[0, np.cumsum(expected / self.fit.effective_size + 1e-9)]
        start, stop = np.sort(np.interp([lower, upper] * get("sign"), grid, cumulative), axis=0)
        at_edges = np.interp(self.edges, grid, cumulative)[:, None]
        parts = np.diff(np.clip((at_edges - start) / (stop - start), 0, 1), axis=0)
        is_wide = upper - lower > np.diff(self.edges).min()
        return ObservedCounts(exact + parts @ (counts * ~is_wide), parts @ (counts * is_wide))

    def compute_expected(
        self, edges: np.ndarray, *, selected: bool = True, draw_count: int = _DRAWS
    ) -> np.ndarray:
        """The counts that each draw expects between `edges`, with selection or without.

        The two agree for highly significant results, so their difference is what selection did.
        """
        draws = self.fit.thin_draws(draw_count)
        tails = dict.fromkeys((1, -1), np.zeros(1))
        for cell, size in enumerate(self.fit.counts.cell_sizes):
            distribution = self.fit.build_cell_distribution(draws, cell)
            for sign in tails:
                x = np.maximum(sign * edges, 0) if self.fit.signed else edges
                tails[sign] = tails[sign] + size * distribution.compute_tail(
                    x, sign, selected=selected
                )
        return abs(np.diff(tails[1])) + abs(np.diff(tails[-1]))

    def simulate_counts(self) -> dict[str, np.ndarray]:
        """Each bin's `expected` count, and the `lower` and `upper` 95% limits of replicates."""
        expected = self.compute_expected(self.edges)
        remainder = np.maximum(self.fit.effective_size - expected.sum(axis=1), 0)
        probabilities = normalize_weights(np.column_stack([expected, remainder]))
        repeated = np.resize(probabilities, (_REPLICATES, probabilities.shape[1]))
        size = round(self.fit.effective_size)
        simulated = np.random.default_rng(0).multinomial(size, repeated)[:, :-1]
        lower, upper = np.quantile(simulated, [0.025, 0.975], axis=0)
        return {"expected": expected.mean(axis=0), "lower": lower, "upper": upper}


def build_histogram(fit: CorpusFit) -> CorpusHistogram:
    """Bins as fine as the corpus's size allows, which leave out the far tail."""
    cutoff = compute_cutoff(fit.alpha)
    width = cutoff / next(n for size, n in _BINS_TO_CUTOFF.items() if fit.effective_size >= size)

    def build_up_to(extent: float) -> CorpusHistogram:
        count = round(extent / width)
        return CorpusHistogram(fit, np.arange(-count if fit.signed else 0, count + 1) * width)

    widest = build_up_to(_MAX_EXTENT)
    order = np.argsort(abs(widest.centers))
    proportions = np.cumsum(widest.observed.total[order]) / fit.effective_size
    extent = np.interp(_SHOWN_PROPORTION, proportions, abs(widest.centers)[order])
    return build_up_to(max(extent, _MIN_EXTENT, 1.5 * cutoff))
