"""The default prior on categorical predictors, which does not depend on their reference levels.

The coefficients are rewritten as the effects of an analysis of variance: each level's deviation
from the mean of the levels, and likewise for each cell of an interaction. The density is a product
of log-F(df, df) factors, one for each effect. For two levels it is log-F(2, 2) on their contrast.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from zshrink.tables.design_matrix import Encoding
from zshrink.utils.progress import track_progress

DEFAULT_DF = 2.0
_LANGEVIN_STEPS = 300


@dataclass(frozen=True)
class ContrastPrior:
    """The product of a log-F(df, df) density for each element of `matrix @ beta`."""

    matrix: np.ndarray
    df: np.ndarray

    @property
    def is_included(self) -> np.ndarray:
        """The mask of the coefficients that this prior is on."""
        return self.matrix.any(axis=0)

    def compute_log_density(self, beta: np.ndarray) -> np.ndarray:
        """The log density, up to a constant, of `beta` shaped (..., coefficient)."""
        distance = np.abs(beta @ self.matrix.T)
        return -(distance / 2 + np.log1p(np.exp(-distance))) @ self.df

    def compute_gradient(self, beta: np.ndarray) -> np.ndarray:
        return -(np.tanh(beta @ self.matrix.T / 2) * self.df / 2) @ self.matrix

    def sample_coefficients(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Independent draws of the included coefficients, shaped (size, included).

        There is no direct method, and a saved fit must open without Stan, so each draw is the last
        state of its own Metropolis-adjusted Langevin chain.
        """
        matrix = self.matrix[:, self.is_included]
        dimension = matrix.shape[1]
        axes = np.linalg.inv(np.linalg.qr(np.sqrt(self.df / 4)[:, None] * matrix, mode="r"))
        whitened = ContrastPrior(matrix @ axes, self.df)  # unit curvature at the mode
        step = 1.6 * dimension ** (-1 / 6)
        u = rng.standard_normal((size, dimension))
        for _ in track_progress(range(_LANGEVIN_STEPS), "Sampling the prior"):
            momentum = rng.standard_normal(u.shape)
            midpoint = momentum + step / 2 * whitened.compute_gradient(u)
            proposal = u + step * midpoint
            final = midpoint + step / 2 * whitened.compute_gradient(proposal)
            log_ratio = whitened.compute_log_density(proposal) - whitened.compute_log_density(u)
            log_ratio += (momentum**2 - final**2).sum(axis=1) / 2
            u = np.where((log_ratio > -rng.exponential(size=size))[:, None], proposal, u)
        return u @ axes.T


def build_contrast_prior(encoding: Encoding, names: Collection[str]) -> ContrastPrior:
    """The default prior on those of the coefficients `names` that have no independent one.

    That excludes a coefficient that is itself an effect and is in no other, such as that of a
    number or of a predictor with two levels.
    """
    size = len(encoding.coefficients)
    effects: dict[tuple[frozenset, tuple[str, ...]], np.ndarray] = defaultdict(lambda: np.zeros(1))
    modeled = set()
    for j, (name, parts) in enumerate(encoding.coefficients.items()):
        if name not in names or not encoding.references:
            continue
        levels = {k: found for k in sorted(parts) if (found := encoding.variables[k].levels)}
        numeric = frozenset((label, key) for label, key in parts.items() if label not in levels)
        for count in range(len(levels) + 1):
            for varying in combinations(levels, count):
                factors = [
                    _compute_deviations(len(each), each.index(str(parts[label])))
                    if label in varying
                    else 1 / len(each)
                    for label, each in levels.items()
                ]
                column = reduce(np.kron, factors, np.ones(1))
                key = (numeric, varying)
                effects[key] = effects[key] + np.outer(column, np.arange(size) == j)
                # The model has this effect if no level is omitted from those it averages over.
                if all(parts[k] == levels[k][0] for k in levels if k not in varying):
                    modeled.add(key)
    keys = [key for key in effects if key in modeled]
    matrix = np.vstack([np.empty((0, size)), *(effects[key] for key in keys)])
    df = np.concatenate(
        [[], *([_compute_df(encoding, key[1])] * len(effects[key]) for key in keys)]
    )
    is_nonzero = matrix != 0
    is_shared = is_nonzero[:, is_nonzero.sum(axis=0) > 1].any(axis=1) | (is_nonzero.sum(axis=1) > 1)
    return ContrastPrior(matrix[is_shared], df[is_shared])


def _compute_deviations(level_count: int, level: int) -> np.ndarray:
    """The effects of one level's indicator: a difference, or twice each deviation from the mean."""
    deviations = 2 * ((np.arange(level_count) == level) - 1 / level_count)
    return deviations[1:] if level_count == 2 else deviations


def _compute_df(encoding: Encoding, labels: tuple[str, ...]) -> float:
    """The df that gives a contrast between two levels the curvature of log-F(2, 2) at zero."""
    return DEFAULT_DF / 2 ** sum(len(encoding.variables[k].levels or ()) > 2 for k in labels)
