"""Adaptive quadrature of a posterior in up to three dimensions, on a tensor product of panels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from zshrink.errors import InputError
from zshrink.priors.base import Distribution

# Gauss-Lobatto nodes include a panel's ends, so a narrow mode at a breakpoint is never missed.
_NODES = np.r_[-1, legendre.Legendre.basis(8).deriv().roots().real, 1]
_TO_COEFFICIENTS = np.linalg.inv(legendre.legvander(_NODES, 8))
_WEIGHTS = 2 * _TO_COEFFICIENTS[0]
_CDF_POINTS = np.linspace(-1, 1, 129)
_TO_CDF = legendre.legval(_CDF_POINTS, legendre.legint(_TO_COEFFICIENTS, lbnd=-1))
_MAX_ITERATIONS = 40
_MAX_CELLS = 30_000_000
_NEGLIGIBLE_MASS = 1e-28  # small enough to keep the variance of a heavy-tailed posterior
_COARSE_ERROR = 0.03


@dataclass(frozen=True)
class Axis:
    """Panels for one parameter. Their `breakpoints` are coordinates, which `to_value` transforms.

    The coordinate is log(value) if `center` is None, and else asinh((value - center) / scale).
    """

    prior: Distribution
    breakpoints: np.ndarray
    center: float | None = None
    scale: float = 1.0

    def to_value(self, coordinate: np.ndarray) -> np.ndarray:
        if self.center is None:
            return np.clip(np.exp(coordinate), *self.prior.support)
        return np.clip(self.center + self.scale * np.sinh(coordinate), *self.prior.support)

    def to_coordinate(self, value: np.ndarray) -> np.ndarray:
        if self.center is None:
            with np.errstate(divide="ignore"):
                return np.log(value)
        return np.arcsinh((value - self.center) / self.scale)

    def add_breakpoints(self, values: np.ndarray) -> Axis:
        """This axis with breakpoints at `values` too, restricted to the prior's support."""
        coordinates = np.r_[self.breakpoints, self.to_coordinate(values)]
        limits = self.to_coordinate(np.array(self.prior.support))
        inside = np.clip(coordinates[np.isfinite(coordinates)], *limits)
        return replace(self, breakpoints=np.unique(inside))

    def map_to_panels(self, points: np.ndarray) -> np.ndarray:
        """The coordinates of `points` in [-1, 1] within every panel, as one array."""
        half_widths = np.diff(self.breakpoints)[:, None] / 2
        return (self.breakpoints[:-1, None] + half_widths * (points + 1)).ravel()

    @cached_property
    def nodes(self) -> np.ndarray:
        return self.to_value(self.map_to_panels(_NODES))

    def compute_log_weights(self) -> np.ndarray:
        """The log of each node's quadrature weight times its prior density."""
        coordinates = self.map_to_panels(_NODES)
        jacobian = np.exp(coordinates) if self.center is None else self.scale * np.cosh(coordinates)
        log_prior = self.prior.logpdf(self.nodes) if self.prior.proper else 0.0
        weights = np.outer(np.diff(self.breakpoints) / 2, _WEIGHTS).ravel() * jacobian
        # A density may be infinite at the end of its support.
        return np.log(weights) + np.where(log_prior < np.inf, log_prior, -np.inf)


@dataclass(frozen=True)
class Marginal:
    """One parameter's posterior. Its moments exist for orders below `tail_index`."""

    axis: Axis
    mass: np.ndarray
    tail_index: float = np.inf

    def mean(self) -> float:
        if self.tail_index <= 1:
            return np.inf if self.axis.prior.support[0] >= 0 else np.nan
        return float(self.mass @ self.axis.nodes)

    def std(self) -> float:
        if self.tail_index <= 2:
            return np.inf
        return float(np.sqrt(self.mass @ (self.axis.nodes - self.mean()) ** 2))

    def ppf(self, q: np.ndarray) -> np.ndarray:
        return self.axis.to_value(np.interp(q, *self._cdf_table))

    @property
    def panel_density(self) -> np.ndarray:
        """The density at each panel's nodes, with respect to the panel's interval [-1, 1]."""
        return self.mass.reshape(-1, _NODES.size) / _WEIGHTS

    @cached_property
    def _cdf_table(self) -> tuple[np.ndarray, np.ndarray]:
        within = self.panel_density @ _TO_CDF
        starts = within[:, -1].cumsum() - within[:, -1]
        cdf = np.maximum.accumulate((starts[:, None] + within).ravel())
        return cdf, self.axis.map_to_panels(_CDF_POINTS)


@dataclass(frozen=True)
class Grid:
    """A posterior as the probability of each combination of its axes' nodes."""

    axes: Sequence[Axis]
    mass: np.ndarray
    log_marginal_likelihood: float

    @cached_property
    def marginals(self) -> list[Marginal]:
        dimensions = range(self.mass.ndim)
        return [
            Marginal(axis, np.einsum(self.mass, dimensions, [index]))
            for index, axis in enumerate(self.axes)
        ]

    def transform_uniforms(self, uniforms: np.ndarray) -> list[np.ndarray]:
        """Draws of each parameter, from a row of uniform numbers for each.

        Each row selects a node, given the nodes of the earlier axes. The position within the
        node's probability then goes through the marginal quantile function.
        """
        draws = []
        start, width = 0.0, 1.0
        for index, marginal in enumerate(self.marginals):
            joint = self.mass.sum(axis=tuple(range(index + 1, self.mass.ndim))).ravel()
            cumulative = joint.cumsum()
            position = start + uniforms[index] * width
            total: float = cumulative[-1]
            bounded = np.minimum(position, total)
            cell = np.searchsorted(cumulative, bounded)
            width = joint[cell]
            start = cumulative[cell] - width
            node = cell % marginal.mass.size
            remainder = (cumulative[cell] - position) / width * marginal.mass[node]
            draws.append(marginal.ppf(marginal.mass.cumsum()[node] - remainder))
        return draws


def integrate_posterior(
    compute_log_likelihood: Callable[..., np.ndarray], axes: Sequence[Axis], tolerance: float
) -> Grid:
    """Split panels until each marginal density is a polynomial on each, within `tolerance`.

    `compute_log_likelihood` takes each axis's nodes, and returns a value for each combination.
    """
    for _ in range(_MAX_ITERATIONS):
        log_mass = compute_log_likelihood(*(axis.nodes for axis in axes))
        for log_weights in np.ix_(*(axis.compute_log_weights() for axis in axes)):
            log_mass += log_weights
        maximum = log_mass.max()
        log_mass -= maximum
        # exp is slow where its result is subnormal.
        mass = np.exp(np.maximum(log_mass, -200, out=log_mass), out=log_mass)
        total = mass.sum()
        mass /= total
        grid = Grid(axes, mass, float(maximum + np.log(total)))
        errors = [
            np.abs(marginal.panel_density @ _TO_COEFFICIENTS[-2:].T).sum(axis=1)
            for marginal in grid.marginals
        ]
        max_error = max(error.max() for error in errors)
        if max_error < tolerance:
            return grid
        # Until every mode is located, the mass of a panel says little.
        can_trim = max_error < _COARSE_ERROR
        axes = [
            _refine_axis(marginal, error / tolerance, can_trim)
            for marginal, error in zip(grid.marginals, errors, strict=True)
        ]
        if np.prod([axis.nodes.size for axis in axes]) > _MAX_CELLS:
            break
    raise InputError(
        "Quadrature can't resolve this posterior. Check the units of the priors on mu and tau "
        "against those of the estimates."
    )


def _refine_axis(marginal: Marginal, relative_errors: np.ndarray, can_trim: bool) -> Axis:
    breakpoints = marginal.axis.breakpoints
    starts, widths = breakpoints[:-1], np.diff(breakpoints)
    halves = (starts + widths / 2)[relative_errors >= 1]
    quarters = (starts + widths * np.array([[0.25], [0.75]]))[:, relative_errors >= 100]
    refined = np.unique(np.r_[breakpoints, halves, quarters.ravel()])
    if can_trim:
        kept = np.flatnonzero(marginal.panel_density.max(axis=1) > _NEGLIGIBLE_MASS)
        first, last = int(kept[0]), int(kept[-1])
        lower, upper = float(breakpoints[first]), float(breakpoints[last + 1])
        refined = refined[(lower <= refined) & (refined <= upper)]
    return replace(marginal.axis, breakpoints=refined)
