"""Posteriors with no closed form, represented by a polynomial on each of several panels.

All the panels of a batch are refined together, so NumPy does the work in a few large steps.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import ndtr

from zshrink.inference.batch import ABOVE, ALL, BELOW, Posteriors, ProbabilityAndDensity, Rows, Side

# Takes the panels' study indices and midpoints, and each node's offset from its midpoint, with a
# row for each node. Midpoint and offset are separate so that a huge z loses no precision.
type LogDensity = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_ORDER = 16
_NODES, _WEIGHTS = (values[:, None] for values in legendre.leggauss(_ORDER))
_TO_LEGENDRE = np.linalg.inv(legendre.legvander(_NODES[:, 0], _ORDER - 1))
# From the Legendre series of a panel's density to the power series of its cdf within the panel.
_LEGENDRE_TO_CDF = np.transpose(
    [
        np.pad(legendre.leg2poly(legendre.legint(term, lbnd=-1) / 2), (0, _ORDER - 1 - degree))
        for degree, term in enumerate(np.eye(_ORDER))
    ]
)
_EPSILON = np.finfo(float).eps


class Panels(NamedTuple):
    """Intervals of the SNR. `density` holds the values at a panel's nodes, scaled to average 1."""

    study: np.ndarray
    left: np.ndarray
    right: np.ndarray
    log_mass: np.ndarray
    density: np.ndarray

    def take(self, indices: np.ndarray) -> Panels:
        return Panels(*(field.take(indices, axis=-1) for field in self))


def build_point_masses(location: np.ndarray, log_mass: np.ndarray) -> Panels:
    """Build a panel of zero width for each study."""
    study = np.arange(location.size)
    return Panels(study, location, location, log_mass, np.ones((_ORDER, location.size)))


def integrate_panels(
    log_density: LogDensity,
    edges: np.ndarray,
    tolerance: float,
    atoms: Sequence[Panels] = (),
    prune: bool = False,
) -> PanelPosteriors:
    """Bisect panels, starting from a row of `edges` for each study, until each has converged.

    A panel has converged when the error of its polynomial is tiny relative to its own mass, or is
    less than `tolerance` times the study's. `prune` drops the panels with far less mass than
    that, which saves later work where no moment depends on them.
    """
    edges = np.sort(edges, axis=1)
    study, column = np.nonzero(edges[:, :-1] < edges[:, 1:])
    left = edges[study, column]
    right = edges[study, column + 1]
    converged = list(atoms)
    max_log_mass = np.full(len(edges), -np.inf)
    while study.size:
        panels, log_error = _evaluate_panels(log_density, study, left, right)
        np.maximum.at(max_log_mass, study, panels.log_mass)
        needs_split = log_error > max_log_mass[study] + np.log(tolerance)
        converged.append(panels.take(np.flatnonzero(~needs_split)))
        middle = 0.5 * (left + right)[needs_split]
        study = np.tile(study[needs_split], 2)
        left = np.append(left[needs_split], middle)
        right = np.append(middle, right[needs_split])
    panels = Panels(*(np.concatenate(fields, axis=-1) for fields in zip(*converged, strict=True)))
    if prune:
        min_log_mass = max_log_mass[panels.study] + np.log(tolerance / 10)
        panels = panels.take(np.flatnonzero(panels.log_mass >= min_log_mass))
    return PanelPosteriors(panels, [atom.left for atom in atoms])


def _evaluate_panels(
    log_density: LogDensity, study: np.ndarray, left: np.ndarray, right: np.ndarray
) -> tuple[Panels, np.ndarray]:
    """Return the panels, and the log of each one's error in mass."""
    middle = 0.5 * (left + right)
    half_width = 0.5 * (right - left)
    log_values = np.maximum(log_density(study, middle, half_width * _NODES), -1e300)
    log_max = log_values.max(axis=0)
    density = np.exp(log_values - log_max)
    average = 0.5 * (_WEIGHTS[:, 0] @ density)
    density /= average
    # A mode between nodes can exceed the highest node by twice the drop to its neighbors.
    neighbors = log_values.argmax(axis=0).clip(1, _ORDER - 2) + np.array([[-1], [1]])
    drop = log_max - np.take_along_axis(log_values, neighbors, axis=0).min(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):  # a panel may be exact, or have no width
        log_mass = log_max + np.log(2 * half_width * average)
        # Bisection can't remove the rounding error of the nodes or of the log density.
        node_rounding, log_rounding = 16 * _EPSILON * np.abs([middle / half_width, log_max])
        may_hide_mode = (drop > 4 + log_rounding) & (node_rounding < 1)
        error = np.abs(_TO_LEGENDRE[-2:] @ density).sum(axis=0) / _ORDER
        log_error = log_mass + np.log(error) + np.where(may_hide_mode, 2 * drop, 0)
    log_error[~may_hide_mode & (error < 1e-10 + node_rounding + log_rounding)] = -np.inf
    return Panels(study, left, right, log_mass, density), log_error


def _evaluate_polynomials(coefficients: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's value and slope by Horner's rule, in place: this is the inner loop."""
    value = coefficients[-1]
    slope = np.zeros_like(x)
    for coefficient in coefficients[-2::-1]:
        slope *= x
        slope += value
        value *= x
        value += coefficient
    return value, slope


class PanelPosteriors(Posteriors):
    """Posteriors given by disjoint panels.

    Attributes
    ----------
    log_normalizer
        The log of each study's mass before normalization.
    """

    def __init__(self, panels: Panels, atoms: list[np.ndarray]) -> None:
        self._panels = panels = panels.take(np.lexsort((panels.right, panels.left, panels.study)))
        self.atoms = atoms
        self._first = np.flatnonzero(np.diff(panels.study, prepend=-1))
        self._middle = 0.5 * (panels.left + panels.right)
        self._half_width = 0.5 * (panels.right - panels.left)
        max_log_mass = np.maximum.reduceat(panels.log_mass, self._first)
        self._mass = np.exp(panels.log_mass - max_log_mass[panels.study])
        total = np.add.reduceat(self._mass, self._first)
        self._mass /= total[panels.study]
        self.log_normalizer = max_log_mass + np.log(total)
        self.mean, self.sd = self._compute_moments()
        self._cdf_coefficients = _LEGENDRE_TO_CDF @ (_TO_LEGENDRE @ panels.density)
        self._lefts = self._arrange_by_study(panels.left, np.inf)
        mass = np.pad(self._arrange_by_study(self._mass, 0), ((1, 1), (0, 0)))
        self._mass_beyond = {  # the mass of the panels on that side of each panel
            BELOW: np.cumsum(mass[:-2], axis=0),
            ABOVE: np.cumsum(mass[:1:-1], axis=0)[::-1],
        }

    def get_nodes(self) -> tuple[np.ndarray, np.ndarray]:
        return self._middle + self._half_width * _NODES, self._panels.study

    def compute_expectation(self, values: np.ndarray) -> np.ndarray:
        """The function may have a kink at 0, which is always the edge of a panel."""
        return self._average_panels(_WEIGHTS[:, 0] @ (values * self._panels.density) / 2)

    def compute_prob_significant(self, side: Side, cutoff: float) -> np.ndarray:
        return self.compute_expectation(ndtr(side * self.get_nodes()[0] - cutoff))

    def compute_tail(self, x: np.ndarray, side: Side, rows: Rows = ALL) -> ProbabilityAndDensity:
        lefts = self._lefts[:, rows]
        rank = np.maximum((lefts < x if side == BELOW else lefts <= x).sum(axis=0) - 1, 0)
        panel = self._first[rows] + rank
        with np.errstate(all="ignore"):  # a point mass has no width
            position = (x - self._middle[panel]) / self._half_width[panel]
            cdf, slope = _evaluate_polynomials(self._cdf_coefficients.take(panel, axis=1), position)
            density = self._mass[panel] * slope / self._half_width[panel]
        fraction = np.clip(cdf if side == BELOW else 1 - cdf, 0, 1)
        fraction = np.where(np.abs(position) < 1, fraction, side * (self._middle[panel] - x) > 0)
        beyond = self._mass_beyond[side][rank, np.arange(self._first.size)[rows]]
        return beyond + self._mass[panel] * fraction, np.where(np.abs(position) <= 1, density, 0)

    def bracket_quantile(self, q: np.ndarray | float, side: Side, rows: Rows = ALL) -> np.ndarray:
        is_outer = self._mass_beyond[side][:, rows] < q
        rank = is_outer.sum(axis=0) - 1 if side == BELOW else (~is_outer).sum(axis=0)
        panel = self._first[rows] + rank
        ends = self._panels.left[panel], self._panels.right[panel]
        return np.array(ends)

    def _compute_moments(self) -> tuple[np.ndarray, np.ndarray]:
        first, second = (0.5 * _WEIGHTS * _NODES ** np.array([1, 2])).T @ self._panels.density
        mean = self._average_panels(self._middle + self._half_width * first)
        centered = self._middle - mean[self._panels.study] + self._half_width * first
        rounding = self._average_panels(centered)
        squares = self._average_panels(centered**2 + self._half_width**2 * (second - first**2))
        return mean + rounding, np.sqrt(np.maximum(squares - rounding**2, 0))

    def _average_panels(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(self._mass * values, self._first)

    def _arrange_by_study(self, values: np.ndarray, padding: float) -> np.ndarray:
        """Arrange the panels' `values` with a column for each study."""
        study = self._panels.study
        rank = np.arange(study.size) - self._first[study]
        table = np.full((rank.max() + 1, self._first.size), float(padding))
        table[rank, study] = values
        return table
