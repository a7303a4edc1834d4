"""The interface of a batch of posteriors, and the quantiles that follow from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.special import ndtri

type Side = Literal[-1, 1]
BELOW: Side = -1
ABOVE: Side = 1

type Rows = np.ndarray | slice
ALL = slice(None)

type ProbabilityAndDensity = tuple[np.ndarray, np.ndarray]


class Posteriors(ABC):
    """The posteriors of several studies' SNRs. Every array has one entry per study.

    Attributes
    ----------
    atoms
        The locations of the point masses, one array for each.
    """

    mean: np.ndarray
    sd: np.ndarray
    atoms: list[np.ndarray]

    @abstractmethod
    def compute_tail(self, x: np.ndarray, side: Side, rows: Rows = ALL) -> ProbabilityAndDensity:
        """Compute the probability strictly beyond `x` on `side`, and the density at `x`."""

    @abstractmethod
    def get_nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the SNRs at which `compute_expectation` needs values, and each column's study."""

    @abstractmethod
    def compute_expectation(self, values: np.ndarray) -> np.ndarray:
        """Compute the posterior mean of a smooth function, given its `values` at the nodes."""

    @abstractmethod
    def compute_prob_significant(self, side: Side, cutoff: float) -> np.ndarray:
        """Compute the probability that an exact replication has `side * z > cutoff`."""

    @abstractmethod
    def bracket_quantile(self, q: np.ndarray | float, side: Side, rows: Rows = ALL) -> np.ndarray:
        """Return a lower and an upper bound on `compute_quantile`."""

    def compute_quantile(self, q: np.ndarray | float, side: Side, rows: Rows = ALL) -> np.ndarray:
        """Compute the point with probability `q`, at most 0.5, beyond it on `side`."""
        sign = -side  # mirrors the upper tail, so that small probabilities keep their precision

        def compute_cdf(x: np.ndarray, subset: Rows) -> ProbabilityAndDensity:
            return self.compute_tail(
                sign * x, side, subset if isinstance(rows, slice) else rows[subset]
            )

        low, high = (sign * self.bracket_quantile(q, side, rows))[::sign]
        with np.errstate(invalid="ignore"):  # infinite moments give no initial guess
            guess = sign * self.mean[rows] + self.sd[rows] * ndtri(q)
        atoms = [sign * atom[rows] for atom in self.atoms]
        return sign * _invert_cdf(compute_cdf, q, guess, low, high, atoms)

    def compute_median_magnitude(self, median: np.ndarray) -> np.ndarray:
        """Compute the median of |SNR|, given the `median` of the SNR."""

        def compute_cdf(x: np.ndarray, rows: Rows) -> ProbabilityAndDensity:
            below, left_density = self.compute_tail(-x, BELOW, rows)
            above, right_density = self.compute_tail(x, ABOVE, rows)
            return 1 - below - above, left_density + right_density

        lower_quartile = self.bracket_quantile(0.25, BELOW)[0]
        high = np.maximum(-lower_quartile, self.bracket_quantile(0.25, ABOVE)[1])
        atoms = [np.abs(atom) for atom in self.atoms]
        return _invert_cdf(compute_cdf, 0.5, ndtri(0.75) * self.sd, np.abs(median), high, atoms)


def _invert_cdf(
    compute_cdf: Callable[[np.ndarray, Rows], ProbabilityAndDensity],
    q: np.ndarray | float,
    guess: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    atoms: list[np.ndarray],
) -> np.ndarray:
    """Solve `compute_cdf(x) == q` between `low` and `high`.

    Newton's method runs on the probit scale, where a nearly normal cdf is nearly linear, and falls
    back to bisection, as between two modes. SciPy has no safeguarded vectorized Newton solver.
    """
    for atom in atoms:
        before, after = (compute_cdf(np.nextafter(atom, end), ALL)[0] for end in (-np.inf, np.inf))
        low, high = np.where((before <= q) & (q <= after), atom, [low, high])
    root: np.ndarray = np.fmax(guess, low)
    root = np.fmin(root, high)
    rows = np.flatnonzero(low < high)
    target = np.broadcast_to(ndtri(q), root.shape)
    last_step = np.full(rows.size, np.inf)
    while rows.size:
        x = root[rows]
        probability, density = compute_cdf(x, rows if rows.size < root.size else ALL)
        probit = ndtri(np.clip(probability, 0, 1))
        error = probit - target[rows]
        low[rows] = left = np.where(error < 0, x, low[rows])
        high[rows] = right = np.where(error < 0, high[rows], x)
        with np.errstate(all="ignore"):  # a non-finite step falls back to bisection
            step = error * np.exp(-0.5 * probit**2) / (np.sqrt(2 * np.pi) * density)
        has_converged = np.abs(error) < 1e-7
        is_safe = (left <= x - step) & (x - step <= right) & (np.abs(step) < 0.5 * last_step)
        root[rows] = np.where(is_safe, x - step, np.where(has_converged, x, 0.5 * (left + right)))
        last_step = np.abs(root[rows] - x)
        is_active = ~has_converged & (last_step > 0)
        rows = rows[is_active]
        last_step = last_step[is_active]
    return root
