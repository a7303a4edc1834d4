"""The exact posterior of a normal sample.

Given sigma, the sample is equivalent to one estimate of mu: its mean, with standard error
sigma / sqrt(n). So mu's posterior is a mixture, over a grid of sigma, of single-study posteriors.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from zshrink.fits.exact_check import ExactPosterior
from zshrink.inference.batch import ABOVE, BELOW
from zshrink.inference.normal_mean import (
    MuPosterior,
    PooledEstimate,
    TauPosterior,
    compute_conditional_posteriors,
    compute_log_marginal_likelihood,
)
from zshrink.models.sample.implied_priors import SdOfPrecision
from zshrink.models.sample.likelihood import SampleModel
from zshrink.models.sample.reparameterization import clip_smoothly
from zshrink.numerics.normal import LOG_SQRT_2PI
from zshrink.priors.families import Gamma, StudentT

_LOG_DENSITY_RANGE = 30.0  # the grid keeps nodes within this much of the maximum
_MIN_EFFECTIVE_NODES = 25
_MAX_LOG_SIGMA = 330.0  # beyond this, the variance overflows
# A moment this close to the order of the tail depends on values beyond any grid.
_ORDER_MARGIN = 0.25
_GOLDEN_RATIO = (5**0.5 + 1) / 2


@dataclass(frozen=True)
class SigmaPosterior(TauPosterior):
    """A scale's posterior, on evenly spaced `nodes` that `clip_smoothly` maps to its log."""

    nodes: np.ndarray
    bounds: np.ndarray

    def ppf(self, q: np.ndarray) -> np.ndarray:
        unbounded = TauPosterior(self.nodes, self.mass, self.order).ppf(q)
        return np.exp(clip_smoothly(np.log(unbounded), 1, self.bounds))


class NormalPosterior:
    """The posterior of `mu` and `sigma` under the model's priors and the normal likelihood."""

    def __init__(self, model: SampleModel, values: np.ndarray) -> None:
        self.model = model
        self.size = values.size
        self.mean = values.mean() if np.ptp(values) else values[0]
        self.sd = values.std() if np.ptp(values) else 0
        _, self.upper_order = model.compute_tail_orders(values)
        self.bounds = model.coordinates[1].bounds

    @cached_property
    def marginals(self) -> dict[str, ExactPosterior]:
        """Each parameter's posterior, with `mean`, `std` and `ppf`."""
        mu, scale = (coordinate.prior for coordinate in self.model.coordinates)
        if not mu.proper and self.model.on_precision and isinstance(scale, Gamma):  # conjugate
            shape = scale.shape + (self.size - 1) / 2
            rate = scale.rate + self.size * self.sd**2 / 2
            mu_posterior = StudentT(2 * shape, self.mean, np.sqrt(rate / shape / self.size))
            return {"mu": mu_posterior, "sigma": SdOfPrecision(Gamma(shape, rate))}
        nodes, log_mass = self._grid
        log_sigma = clip_smoothly(nodes, 1, self.bounds)
        mass = special.softmax(log_mass)
        order = self.upper_order - _ORDER_MARGIN
        estimate = self._build_estimate(log_sigma)
        conditionals = compute_conditional_posteriors(mu, estimate)
        return {
            "mu": MuPosterior(mass, conditionals, estimate.se, order + 2 * mu.proper),
            "sigma": SigmaPosterior(log_sigma, mass, order, nodes, self.bounds),
        }

    @property
    def log_marginal_likelihood(self) -> float:
        """The log density of the sample, up to a constant that depends only on the priors."""
        return float(special.logsumexp(self._grid[1]))

    def generate_lattice(self, count: int) -> dict[str, np.ndarray]:
        """A Fibonacci lattice mapped to the posterior, which has far less noise than draws."""
        position = np.random.default_rng(0).permutation(count) + 0.5
        sigma = self.marginals["sigma"].ppf(position / count)
        estimate = self._build_estimate(np.log(sigma))
        conditionals = compute_conditional_posteriors(self.model.priors["mu"], estimate)
        probability = position / _GOLDEN_RATIO % 1
        snr = np.empty(count)
        for side, tail in ((BELOW, probability), (ABOVE, 1 - probability)):
            rows = np.flatnonzero(tail <= 0.5)
            snr[rows] = conditionals.compute_quantile(tail[rows], side, rows)
        return {"mu": snr * estimate.se, "sigma": sigma}

    def _build_estimate(self, log_sigma: np.ndarray) -> PooledEstimate:
        # A standard error below the rounding error of the mean would only lose precision.
        se = np.maximum(np.exp(log_sigma) / np.sqrt(self.size), 1e-13 * abs(self.mean))
        log_scatter = -(self.size - 1) * (log_sigma + LOG_SQRT_2PI) - np.log(self.size) / 2
        with np.errstate(over="ignore"):
            log_scatter -= self.size * (self.sd * np.exp(-log_sigma)) ** 2 / 2
        return PooledEstimate(np.full(se.shape, self.mean), se, log_scatter)

    def _evaluate_nodes(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density at each node, and whether it matters to the mass or to a moment."""
        log_sigma = clip_smoothly(nodes, 1, self.bounds)
        log_slope = special.log_expit([nodes - self.bounds[0], self.bounds[1] - nodes]).sum(axis=0)
        estimate = self._build_estimate(log_sigma)
        with np.errstate(all="ignore"):
            total = estimate.log_scatter + self.model.coordinates[1].logpdf(log_sigma) + log_slope
            total += compute_log_marginal_likelihood(self.model.priors["mu"], estimate)
        total[~np.isfinite(total)] = -np.inf
        moment_count = np.clip(np.ceil(self.upper_order - _ORDER_MARGIN) - 1, 0, 2)
        integrands = np.array([total, total + moment_count * log_sigma])
        thresholds = integrands.max(axis=1, keepdims=True) - _LOG_DENSITY_RANGE
        return total, (integrands >= thresholds).any(axis=0)

    @cached_property
    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        """Evenly spaced nodes, with gaps where there is no mass, and each node's log mass."""
        scales = self.model.compute_log_scales(self.mean + self.sd * np.array([-1, 1]))
        limits = np.array([scales.min() - 10, scales.max() + 15])
        step = 0.45
        while True:
            low, high = limits.clip(-_MAX_LOG_SIGMA, _MAX_LOG_SIGMA)
            nodes = np.arange(low, high, step)
            log_density, kept = self._evaluate_nodes(nodes)
            is_truncated = kept[[0, -1]] & (np.abs(limits) < _MAX_LOG_SIGMA)
            if not is_truncated.any():
                break
            limits += np.ptp(limits) * np.array([-1, 1]) * is_truncated
        while True:
            mass = special.softmax(log_density)
            if (step < 0.2 and mass @ mass < 1 / _MIN_EFFECTIVE_NODES) or step < 1e-10:
                return nodes[kept], log_density[kept] + np.log(step)
            # A narrow mode may lie between two nodes, so every local maximum is refined.
            inner = log_density[1:-1]
            kept[1:-1] |= (inner > log_density[:-2]) & (inner >= log_density[2:])
            kept = np.convolve(kept, np.ones(3), "same") > 0
            step /= 3
            nodes = (nodes[kept, None] + step * np.array([-1, 0, 1])).ravel()
            log_density, kept = self._evaluate_nodes(nodes)
