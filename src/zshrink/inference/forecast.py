"""The predictive distribution of a replication's z, given the original study's result.

`multiple` is the replication's sample size over the original's, which is (se / its se)².
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, logsumexp, ndtr

from zshrink.inference.integrand import integrate_posteriors
from zshrink.inference.mapping import map_observations
from zshrink.inference.observations import Observations
from zshrink.inference.posteriors import as_mixture, compute_conjugate_posteriors, is_conjugate
from zshrink.inference.power import ALPHA, compute_cutoff
from zshrink.inference.quadrature import PanelPosteriors
from zshrink.inference.replication_model import Replication
from zshrink.numerics.normal import LOG_SQRT_2PI
from zshrink.numerics.roots import solve_increasing
from zshrink.priors.base import Distribution
from zshrink.priors.mixture import NormalMixture

# A log density or log probability, from a standard score and the SD that standardized it.
type ScoreFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]

MAX_MULTIPLE = 1e12

_TOLERANCE = 1e-8
_MAX_SMOOTH_GAIN = 1.5  # up to this gain, a probability is smooth on the posterior's own panels
_UNDERFLOW = -650  # below this log, a component whose weight underflowed may be the dominant one
_STUDIES_PER_BATCH = 512
_COMPONENTS_PER_BATCH = 1 << 19

# Standard scores of the replication's z at which panels begin. The distant ones serve
# heterogeneity, under which a score decays only as 1 / SNR.
_BREAKPOINTS = np.array([-64.0, -24, -8, -3, 0, 3, 8, 24, 64])


@dataclass(frozen=True)
class Forecast:
    """The distribution of z in each study's replication, which has its own `multiple`."""

    prior: Distribution
    observations: Observations
    replication: Replication
    multiple: np.ndarray

    def compute_log_density(self, z: np.ndarray) -> np.ndarray:
        return self._compute_log_expectation(_compute_log_normal, z)

    def compute_prob_above(self, z: np.ndarray) -> np.ndarray:
        if not self.replication.heterogeneity or self._gain.max() > _MAX_SMOOTH_GAIN:
            log_probability = self._compute_log_expectation(lambda score, _: log_ndtr(score), z)
            return np.exp(np.minimum(log_probability, 0))
        result = np.empty(z.size)
        for rows in self._split_batches(_STUDIES_PER_BATCH):
            posteriors = self._integrate_rows(rows)
            snr, study = posteriors.get_nodes()
            mean, sd = self.replication.compute_z_moments(snr, self.multiple[rows][study])
            result[rows] = posteriors.compute_expectation(ndtr((mean - z[rows][study]) / sd))
        return np.minimum(result, 1)

    def compute_log_density_and_gradient(self, z: np.ndarray) -> np.ndarray:
        """Return the log density up to a constant, and its gradient in (slope, heterogeneity²)."""
        result = np.empty((3, z.size))
        for rows in self._split_batches(_STUDIES_PER_BATCH):
            posteriors = self._integrate_weighted(_compute_log_normal, z, rows)
            snr, study = posteriors.get_nodes()
            exact_mean = np.sqrt(self.multiple[rows][study]) * snr
            mean, sd = self.replication.compute_z_moments(exact_mean)
            score = (z[rows][study] - mean) / sd
            terms = (score * exact_mean / sd, (score**2 - 1) * (exact_mean / sd) ** 2 / 2)
            result[:, rows] = posteriors.log_normalizer, *map(posteriors.compute_expectation, terms)
        return result

    def _compute_log_expectation(self, function: ScoreFunction, z: np.ndarray) -> np.ndarray:
        """Average `function` of the standardized excess of the replication's mean over `z`."""
        result = np.empty(z.size)
        component_count = self.prior.weights.size if isinstance(self.prior, NormalMixture) else 1
        batch_size = min(max(_COMPONENTS_PER_BATCH // component_count, 1), _STUDIES_PER_BATCH)
        for rows in self._split_batches(batch_size):
            subset = self.observations.take(rows)
            if is_conjugate(self.prior, subset) and not self.replication.heterogeneity:
                mixture = compute_conjugate_posteriors(self.prior, subset)
                sds = np.hypot(1, self._gain[rows] * mixture.sds)
                log_terms = function((self._gain[rows] * mixture.means - z[rows]) / sds, sds)
                result[rows] = logsumexp(log_terms, b=mixture.weights, axis=0)
                rows = rows[(result[rows] < _UNDERFLOW) & (mixture.weights == 0).any(axis=0)]
            if rows.size:
                weighted = self._integrate_weighted(function, z, rows)
                result[rows] = weighted.log_normalizer - self._integrate_rows(rows).log_normalizer
        return result

    @cached_property
    def _gain(self) -> np.ndarray:
        """The approximate change in the replication's z per unit of the original's SNR."""
        factor = np.hypot(self.replication.slope, self.replication.heterogeneity)
        return np.sqrt(self.multiple) * factor

    def _split_batches(self, size: int) -> Iterator[np.ndarray]:
        for rows in self.observations.split_by_kind():
            yield from np.split(rows, range(size, rows.size, size))

    def _integrate_rows(self, rows: np.ndarray) -> PanelPosteriors:
        prior = as_mixture(self.prior)
        return integrate_posteriors(prior, self.observations.take(rows), _TOLERANCE)

    def _integrate_weighted(
        self, function: ScoreFunction, z: np.ndarray, rows: np.ndarray
    ) -> PanelPosteriors:
        """Integrate the posteriors of `rows`, each multiplied by `function` of its score."""

        def log_factor(study: np.ndarray, middle: np.ndarray, offset: np.ndarray) -> np.ndarray:
            multiple = self.multiple[rows[study]]
            mean, sd = self.replication.compute_z_moments(middle + offset, multiple)
            return function((mean - z[rows[study]]) / sd, sd)

        gain = self._gain[rows, None]
        breakpoints = (z[rows, None] + _BREAKPOINTS) / gain.clip(min=1e-3)
        return integrate_posteriors(
            as_mixture(self.prior),
            self.observations.take(rows),
            _TOLERANCE,
            log_factor,
            breakpoints,
        )


def compute_prob_replicate(
    prior: Distribution,
    observations: Observations,
    replication: Replication,
    multiple: ArrayLike = 1.0,
    alpha: float = ALPHA,
) -> np.ndarray:
    """Compute the probability that a replication is significant in the original's direction."""

    def evaluate_nodes(nodes: Observations, se_ratio: np.ndarray) -> np.ndarray:
        return _compute_prob_same_direction(prior, nodes, replication, se_ratio**2, alpha)[None]

    se_ratio = np.sqrt(np.full(len(observations), multiple))
    return np.clip(map_observations(evaluate_nodes, observations, se_ratio)[0], 0, 1)


def solve_sample_multiple(
    prior: Distribution,
    observations: Observations,
    replication: Replication,
    target: float,
    alpha: float = ALPHA,
) -> np.ndarray:
    """Find the multiple at which `compute_prob_replicate` reaches `target`, or infinity."""

    def solve_inverse_root(nodes: Observations) -> np.ndarray:
        """Unlike the multiple, its inverse square root is continuous, so it can be interpolated."""

        def compute_probability(multiple: np.ndarray, rows: np.ndarray) -> np.ndarray:
            subset = nodes.take(rows)
            return _compute_prob_same_direction(prior, subset, replication, multiple, alpha)

        return solve_increasing(compute_probability, np.full(len(nodes), target))[None] ** -0.5

    with np.errstate(divide="ignore"):
        multiples = map_observations(solve_inverse_root, observations)[0] ** -2
    return np.where(multiples > MAX_MULTIPLE, np.inf, multiples)


def _compute_prob_same_direction(
    prior: Distribution,
    observations: Observations,
    replication: Replication,
    multiple: np.ndarray,
    alpha: float,
) -> np.ndarray:
    def compute_prob_significant(rows: np.ndarray, signs: np.ndarray) -> np.ndarray:
        oriented = observations.take(rows).flip_signs(signs)
        forecast = Forecast(prior, oriented, replication, multiple[rows])
        return forecast.compute_prob_above(np.full(rows.size, compute_cutoff(alpha)))

    direction = np.sign(observations.low + observations.high)
    result = compute_prob_significant(np.arange(direction.size), np.where(direction < 0, -1, 1))
    # A z of exactly 0 has no sign, and counts half to each side.
    if (zeros := np.flatnonzero(direction == 0)).size:
        result[zeros] = (result[zeros] + compute_prob_significant(zeros, np.array(-1))) / 2
    return result


def _compute_log_normal(score: np.ndarray, sd: np.ndarray) -> np.ndarray:
    return -0.5 * score**2 - np.log(sd) - LOG_SQRT_2PI
