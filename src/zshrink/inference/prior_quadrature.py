"""Nodes and weights for the expectation of a function of the SNR, under any distribution."""

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.special import ndtr

from zshrink.priors.base import Distribution

_NODES, _WEIGHTS = leggauss(10)
_TAILS = ndtr(-np.arange(0.0, 9.5, 0.5))

# Heavy tails, and poles at 0, are smooth on panels whose edges grow by a factor of 4.
_GEOMETRIC_GRID = 4.0 ** np.arange(-35, 27)


class Quadrature:
    """Gauss panels that follow a distribution's quantiles, each scaled to its exact mass."""

    def __init__(self, distribution: Distribution) -> None:
        self._distribution = distribution
        self._median = distribution.median()
        quantiles = np.r_[distribution.ppf(_TAILS), distribution.isf(_TAILS)]
        quantiles = np.clip(quantiles, -_GEOMETRIC_GRID[-1], _GEOMETRIC_GRID[-1])
        edges = np.r_[quantiles, -_GEOMETRIC_GRID, 0, _GEOMETRIC_GRID]
        self._edges = np.clip(edges, quantiles.min(), quantiles.max())

    def build_rule(self, breakpoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return nodes and weights for a function that is smooth between the `breakpoints`."""
        edges = np.union1d(self._edges, np.clip(breakpoints, self._edges.min(), self._edges.max()))
        snr = edges[:-1, None] + np.diff(edges)[:, None] * (1 + _NODES) / 2
        log_density = np.clip(self._distribution.logpdf(snr), -1e300, 1e300)
        weights = _WEIGHTS * np.exp(log_density - log_density.max(axis=1, keepdims=True))
        below = self._distribution.cdf(edges)
        above = self._distribution.sf(edges)
        mass = np.where(edges[1:] <= self._median, np.diff(below), -np.diff(above))
        weights *= (mass / weights.sum(axis=1))[:, None]
        # The mass beyond the outermost edges is assigned to them.
        return np.r_[edges[0], snr.ravel(), edges[-1]], np.r_[below[0], weights.ravel(), above[-1]]
