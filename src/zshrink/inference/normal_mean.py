"""The posterior of a normal mean and an unknown scale, by quadrature over the scale."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zshrink.inference.batch import BELOW, Posteriors
from zshrink.inference.integrand import integrate_posteriors
from zshrink.inference.observations import Observations
from zshrink.inference.posteriors import as_mixture, compute_conjugate_posteriors, is_conjugate
from zshrink.numerics.inversion import find_first_true
from zshrink.priors.base import Distribution

_NEGLIGIBLE = 1e-10


class PooledEstimate(NamedTuple):
    """The studies' weighted average, its SE, and the log likelihood of the scatter about it."""

    average: np.ndarray
    se: np.ndarray
    log_scatter: np.ndarray


def pool_estimates(estimate: np.ndarray, se: np.ndarray, tau: np.ndarray) -> PooledEstimate:
    """Pool the estimates by inverse-variance weighting at each `tau`."""
    weight = 1 / (se**2 + tau[:, None] ** 2)
    precision = weight.sum(axis=1)
    average = weight @ estimate / precision
    scatter = (np.log(weight) - weight * (estimate - average[:, None]) ** 2).sum(axis=1)
    return PooledEstimate(average, precision**-0.5, (scatter - np.log(precision)) / 2)


@dataclass(frozen=True)
class TauPosterior:
    """The posterior of tau. It has the moments whose order is below `order`."""

    log_tau: np.ndarray
    mass: np.ndarray
    order: float

    def mean(self) -> float:
        return float(self.mass @ np.exp(self.log_tau)) if self.order > 1 else np.inf

    def std(self) -> float:
        if self.order <= 2:
            return np.inf
        return float(np.sqrt(self.mass @ (np.exp(self.log_tau) - self.mean()) ** 2))

    def ppf(self, q: np.ndarray) -> np.ndarray:
        from scipy.interpolate import CubicSpline  # slow to import

        cdf = CubicSpline(self.log_tau, self.mass).antiderivative()
        low, high = self.log_tau[[0, -1]]
        return np.exp(find_first_true(lambda x: cdf(x) >= q * cdf(high), low, high))


@dataclass(frozen=True)
class MuPosterior:
    """The posterior of mu: a mixture of `given_tau`, in units of `se`, with weights `mass`."""

    mass: np.ndarray
    given_tau: Posteriors
    se: np.ndarray
    order: float

    def mean(self) -> float:
        return float(self.mass @ (self.se * self.given_tau.mean)) if self.order > 1 else np.nan

    def std(self) -> float:
        if self.order <= 2:
            return np.inf
        means = self.se * self.given_tau.mean
        sds = self.se * self.given_tau.sd
        return float(np.sqrt(self.mass @ (sds**2 + (means - self.mean()) ** 2)))

    def cdf(self, x: np.ndarray) -> np.ndarray:
        rows = np.tile(np.arange(self.mass.size), x.size)
        below, _ = self.given_tau.compute_tail(np.ravel(x.reshape(-1, 1) / self.se), BELOW, rows)
        return below.reshape(x.size, -1) @ self.mass

    def ppf(self, q: np.ndarray) -> np.ndarray:
        # By Chebyshev's inequality, this many SDs hold all but a negligible probability.
        half_width = self.given_tau.sd / np.sqrt(_NEGLIGIBLE)
        low, high = (self.se * (self.given_tau.mean + side * half_width) for side in (-1, 1))
        return find_first_true(lambda x: self.cdf(x) >= q, low.min(), high.max())


def compute_conditional_posteriors(prior: Distribution, studies: PooledEstimate) -> Posteriors:
    """Compute the posterior of mu at each tau, in units of the average's standard error."""
    observations = Observations.from_z(studies.average / studies.se, studies.se)
    if is_conjugate(prior, observations):
        return compute_conjugate_posteriors(prior, observations)
    return integrate_posteriors(as_mixture(prior), observations, _NEGLIGIBLE)


def compute_log_marginal_likelihood(prior: Distribution, studies: PooledEstimate) -> np.ndarray:
    """Compute prior times likelihood over posterior: the average's density, up to a constant."""
    if not prior.proper:
        return np.zeros_like(studies.se)
    posteriors = compute_conditional_posteriors(prior, studies)
    # Any point of positive density serves, but a bimodal posterior may have none at its median.
    snr = posteriors.compute_quantile(0.4321, BELOW)
    _, density = posteriors.compute_tail(snr, BELOW)
    residual = snr - studies.average / studies.se
    return prior.logpdf(snr * studies.se) - residual**2 / 2 - np.log(density)
