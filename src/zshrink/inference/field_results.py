"""The joint distribution of z and the SNR in a subset of a field's results.

Both are measured in the direction of the estimate, so z is never negative. Every summary of a
field then follows from the probability of a linear `Event`, which each class computes differently.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, owens_t

from zshrink.inference.prior_quadrature import Quadrature
from zshrink.numerics.normal import compute_interval_probability
from zshrink.priors.base import Distribution
from zshrink.priors.mixture import NormalMixture

# Standard scores between which the normal cdf is smooth, and beyond which it is constant.
_STEPS = np.arange(-9.0, 10.0)

# With these, a point mass takes the same formulas as any normal, and is excluded from an event
# on whose boundary it lies.
_MIN_NOISE = 1e-60
_MARGIN = 1e-50


class Event(NamedTuple):
    """The event that `snr` × SNR + `z` × z + `noise` × a new standard normal exceeds `bound`.

    One of `z` and `noise` is 0. `snr` and `bound` may be arrays, for many events at once.
    """

    snr: np.ndarray | float
    z: float = 0.0
    noise: float = 0.0
    bound: np.ndarray | float = 0.0

    def mirror_snr(self) -> Event:
        return self._replace(snr=-self.snr)


class FieldSubset(ABC):
    """A set of results, such as a field's significant ones."""

    @abstractmethod
    def compute_probability(self, event: Event) -> np.ndarray:
        """Compute the probability of `event` for one of these results."""

    def compute_two_sided_probability(self, event: Event) -> np.ndarray:
        """Compute the probability of `event` for the SNR, plus that for minus the SNR."""
        return self.compute_probability(event) + self.compute_probability(event.mirror_snr())


class MixtureBand(FieldSubset):
    """The results with |z| from `low` to `high` under normal mixtures, in closed form.

    Components lie along the last axis; earlier axes, such as posterior draws, broadcast against
    an event's. The band has `component_probabilities`, and `probability` overall.
    """

    def __init__(
        self, weights: np.ndarray, means: np.ndarray, sds: np.ndarray, low: float, high: float
    ) -> None:
        self.weights = weights
        self.means = means
        self.sds = sds
        self.bounds = (low, high)
        self._z_sds = np.hypot(1, sds)
        self.component_probabilities = sum(
            compute_interval_probability((low - mean) / self._z_sds, (high - mean) / self._z_sds)
            for mean in (means, -means)
        )
        self.probability = np.vecdot(weights, self.component_probabilities)

    def compute_probability(self, event: Event) -> np.ndarray:
        return np.vecdot(self.weights, self._compute_joint(event)) / self.probability

    def compute_two_sided_probability(self, event: Event) -> np.ndarray:
        return np.vecdot(self.weights, self.compute_two_sided_joint(event)) / self.probability

    def compute_two_sided_joint(self, event: Event) -> np.ndarray:
        """Compute each component's joint probability of the band and `event`, for either sign."""
        events = (event, event.mirror_snr())
        if self.bounds == (0, np.inf) and not event.z:  # independent of z
            return np.add(*(ndtr(_standardize_event(self.means, self.sds, e)[0]) for e in events))
        return np.add(*map(self._compute_joint, events))

    def take(self, draws: np.ndarray) -> MixtureBand:
        """Return the same band under a subset of the posterior draws."""
        weights, means, sds = (
            part[draws] if part.ndim > 1 else part for part in (self.weights, self.means, self.sds)
        )
        return MixtureBand(weights, means, sds, *self.bounds)

    def _compute_joint(self, event: Event) -> np.ndarray:
        positive = self._compute_signed_joint(self.means, event)
        if not self.means.any():
            return 2 * positive
        return positive + self._compute_signed_joint(-self.means, event)

    def _compute_signed_joint(self, means: np.ndarray, event: Event) -> np.ndarray:
        """Compute P(low < z < high, and `event`); z and the event's sum are bivariate normal."""
        score, sd = _standardize_event(means, self.sds, event)
        snr = np.expand_dims(event.snr, -1)
        sd_product = self._z_sds * sd
        cosine = ((snr + event.z) * self.sds**2 + event.z) / sd_product
        sine = np.hypot(snr * self.sds, (event.noise + _MIN_NOISE) * self._z_sds) / sd_product
        above_low, *above_high = (
            _compute_orthant((means - edge - _MARGIN) / self._z_sds, score, cosine, sine)
            for edge in self.bounds
            if edge < np.inf
        )
        return above_low - sum(above_high)


class QuadratureBand(FieldSubset):
    """The results with |z| from `low` to `high` under any prior. The band has `probability`."""

    def __init__(self, prior: Distribution, low: float, high: float) -> None:
        self._quadrature = Quadrature(prior)
        self._bounds = (low, high)
        self._signs = (1,) if prior.symmetric else (1, -1)
        self.probability = self._compute_joint(Event(0.0, bound=-1.0))

    def compute_probability(self, event: Event) -> np.ndarray:
        return _map_events(self._compute_joint, event) / self.probability

    def _compute_joint(self, event: Event) -> float:
        edges = np.array(self._bounds)[np.isfinite(self._bounds)]
        breakpoints = np.r_[np.add.outer(edges, _STEPS).ravel(), _find_breakpoints(event, edges)]
        snr, weights = self._quadrature.build_rule(np.r_[breakpoints, -breakpoints])
        return 2 * np.mean(
            [weights @ self._compute_conditional(event, s * snr) for s in self._signs]
        )

    def _compute_conditional(self, event: Event, snr: np.ndarray) -> np.ndarray:
        low, high = self._bounds
        if not event.z:
            band_probability = compute_interval_probability(low - snr, high - snr)
            return band_probability * _compute_prob_given_snr(event, snr)
        limit = np.clip((event.bound - event.snr * snr) / event.z, low, high)
        if event.z > 0:
            return compute_interval_probability(limit - snr, high - snr)
        return compute_interval_probability(low - snr, limit - snr)


class GivenZ(FieldSubset):
    """The results with one z, whose SNR has this posterior."""

    def __init__(self, posterior: Distribution, z: float) -> None:
        self._posterior = (
            posterior if isinstance(posterior, NormalMixture) else Quadrature(posterior)
        )
        self._z = z

    def compute_probability(self, event: Event) -> np.ndarray:
        event = event._replace(z=0.0, bound=event.bound - event.z * self._z)
        posterior = self._posterior
        if isinstance(posterior, NormalMixture):
            scores, _ = _standardize_event(posterior.means, posterior.sds, event)
            return ndtr(scores) @ posterior.weights

        def integrate_event(event: Event) -> float:
            snr, weights = posterior.build_rule(_find_breakpoints(event, np.zeros(1)))
            return weights @ _compute_prob_given_snr(event, snr)

        return _map_events(integrate_event, event)


def _map_events(function: Callable[[Event], float], event: Event) -> np.ndarray:
    pairs = np.broadcast(event.snr, event.bound)
    values = [function(event._replace(snr=snr, bound=bound)) for snr, bound in pairs]
    return np.reshape(values, pairs.shape)


def _compute_prob_given_snr(event: Event, snr: np.ndarray) -> np.ndarray:
    """Compute the probability, at each SNR, of an event that doesn't involve z."""
    excess = event.snr * snr - event.bound
    return ndtr(excess / event.noise) if event.noise else excess > 0


def _find_breakpoints(event: Event, edges: np.ndarray) -> np.ndarray:
    """Find the SNRs between which the probability of `event` is smooth, in a band with `edges`."""
    kinks = (event.bound - event.z * edges) / event.snr if event.snr else []
    slope = event.snr + event.z
    sd = abs(event.z) + event.noise
    steps: np.ndarray = event.bound + sd * _STEPS
    return np.append(kinks, steps / slope if slope else [])


def _standardize_event(
    means: np.ndarray, sds: np.ndarray, event: Event
) -> tuple[np.ndarray, np.ndarray]:
    """Return by how many SDs the event's sum is expected to exceed its bound, and that SD."""
    slope = np.expand_dims(event.snr + event.z, -1)
    sd = np.hypot(slope * sds, abs(event.z) + event.noise + _MIN_NOISE)
    return (slope * means - np.expand_dims(event.bound, -1) - _MARGIN) / sd, sd


def _compute_orthant(
    h: np.ndarray, k: np.ndarray, cosine: np.ndarray, sine: np.ndarray
) -> np.ndarray:
    """P(X < h, Y < k) for standard normals with correlation `cosine` (Owen 1956); h, k ≠ 0."""
    t_terms = owens_t(h, (k / h - cosine) / sine) + owens_t(k, (h / k - cosine) / sine)
    return 0.5 * (ndtr(h) + ndtr(k) - ((h < 0) != (k < 0))) - t_terms
