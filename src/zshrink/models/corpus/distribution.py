"""The distribution of published z-values, under each draw of a mixture and a selection function."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zshrink.models.corpus.bins import Z_LIMIT, Bins, Bounds
from zshrink.models.corpus.components import Components, mix_components, normalize_weights
from zshrink.models.corpus.selection import average_terms

_REFINEMENT = 6  # the selection function counts as constant within bins this much finer
_BLOCK_SIZE = 1 << 20  # draws or components times results, held at once


@dataclass(frozen=True, eq=False)
class PublishedDistribution:
    """`weights` are shaped (draw, component), and selection `coefficients` (draw, term)."""

    weights: np.ndarray
    components: Components
    coefficients: np.ndarray
    alpha: float

    def compute_bin_probabilities(self, bins: Bins) -> np.ndarray:
        """The probabilities of the model's likelihood, shaped (draw, bin)."""
        unselected = mix_components(bins.compute_probabilities(self.components), self.weights)
        return normalize_weights(unselected * self._compute_selection(bins))

    def draw_z(self, bins: Bins, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` values for each draw, uniform within `bins`; |z| unless those are signed."""
        cumulative = self.compute_bin_probabilities(bins).cumsum(axis=1)
        offsets = np.arange(len(cumulative))[:, None]
        targets = offsets + rng.random((len(cumulative), count))
        index = np.searchsorted((cumulative + offsets).ravel(), targets) - offsets * len(bins)
        return bins.locate_z(index.clip(0, len(bins) - 1), rng.random(index.shape))

    def compute_tail(self, x: np.ndarray, sign: int, *, selected: bool = True) -> np.ndarray:
        """The probability that `sign` * z exceeds each `x` >= 0, shaped (draw, value).

        Without `selected` it includes the unpublished results, relative to the published total.
        """
        tail = self._compute_unselected_tail(x, sign)
        if selected:
            edges = self._bins.edges
            index = np.searchsorted(edges[:-1], x, side="right") - 1
            within = tail - self._edge_tails[sign][:, index + 1]
            tail = self._selected_tails[sign][:, index + 1] + self._selection[:, index] * within
        return tail / self._published_total

    def compute_log_predictive(self, bounds: Bounds) -> np.ndarray:
        """The log of the draws' mean density of each z, or probability of each interval.

        A result of unknown sign gets the average over both signs.
        """
        block_size = _BLOCK_SIZE // max(*self.weights.shape, self.components.sds.size) + 1
        blocks = np.split(
            np.arange(bounds.sign.size), range(block_size, bounds.sign.size, block_size)
        )
        return np.log(np.concatenate([self._average_likelihood(bounds.subset(b)) for b in blocks]))

    def _average_likelihood(self, bounds: Bounds) -> np.ndarray:
        is_interval = (bounds.lower < bounds.upper) | (bounds.lower > Z_LIMIT)
        lower = np.minimum(bounds.lower, Z_LIMIT)
        upper = np.where(bounds.lower > Z_LIMIT, np.inf, bounds.upper)[is_interval]
        selection = self._selection[:, np.searchsorted(self._bins.edges, lower, side="right") - 1]
        likelihood = np.zeros(lower.size)
        for sign in (1, -1):
            density = np.exp(self.components.compute_log_density(sign * lower))
            values = selection * mix_components(density, self.weights) / self._published_total
            values[:, is_interval] = self.compute_tail(lower[is_interval], sign)
            values[:, is_interval] -= self.compute_tail(upper, sign)
            likelihood += (1 + sign * bounds.sign) / 2 * values.mean(axis=0)
        return np.maximum(likelihood, np.finfo(float).tiny)

    def _compute_selection(self, bins: Bins) -> np.ndarray:
        return np.exp(self.coefficients @ average_terms(bins, self.coefficients.shape[1]).T)

    def _compute_unselected_tail(self, x: np.ndarray, sign: int) -> np.ndarray:
        components = self.components if sign > 0 else self.components.reflect_means()
        return mix_components(components.compute_tail(x), self.weights)

    @cached_property
    def _bins(self) -> Bins:
        return Bins(self.alpha, signed=False, refinement=_REFINEMENT)

    @cached_property
    def _selection(self) -> np.ndarray:
        return self._compute_selection(self._bins)

    @cached_property
    def _edge_tails(self) -> dict[int, np.ndarray]:
        return {sign: self._compute_unselected_tail(self._bins.edges, sign) for sign in (1, -1)}

    @cached_property
    def _selected_tails(self) -> dict[int, np.ndarray]:
        tails = {}
        for sign, unselected in self._edge_tails.items():
            published = np.pad(-np.diff(unselected) * self._selection, ((0, 0), (0, 1)))
            tails[sign] = published[:, ::-1].cumsum(axis=1)[:, ::-1]
        return tails

    @cached_property
    def _published_total(self) -> np.ndarray:
        return self._selected_tails[1][:, :1] + self._selected_tails[-1][:, :1]
