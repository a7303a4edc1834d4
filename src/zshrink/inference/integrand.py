"""Prior times likelihood, and the panel edges from which quadrature starts.

The studies of one call are of one kind (see `Observations.split_by_kind`).
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from zshrink.inference.counts import compute_woolf_se
from zshrink.inference.observations import Observations
from zshrink.inference.quadrature import (
    LogDensity,
    PanelPosteriors,
    build_point_masses,
    integrate_panels,
)
from zshrink.numerics.interpolation import interpolate_function
from zshrink.priors.base import Distribution
from zshrink.priors.families import HalfNormal
from zshrink.priors.mixture import NormalMixture

# Where a prior's density is infinite at 0, its mass below this counts as a point mass.
_NEAR_ZERO = 1e-30

# Heavy tails are smooth on panels whose edges grow by a factor of 4.
_GEOMETRIC_GRID = 4.0 ** np.arange(166)

_MIN_NODES_TO_INTERPOLATE = 20_000


def integrate_posteriors(
    prior: Distribution,
    observations: Observations,
    tolerance: float,
    log_factor: LogDensity | None = None,
    breakpoints: np.ndarray | None = None,
) -> PanelPosteriors:
    """Integrate the posteriors under any prior, with an error in probability of about `tolerance`.

    `log_factor` is a further log likelihood, and `breakpoints` has a row of SNRs for each study
    that follows its shape. It raises `log_normalizer` by the log of its posterior expectation.
    """

    def add_factor(log_density: LogDensity) -> LogDensity:
        if log_factor is None:
            return log_density
        return lambda *nodes: log_density(*nodes) + log_factor(*nodes)

    max_distance = math.sqrt(-2 * math.log(tolerance))  # in SDs; the mass beyond it is negligible
    steps = _mirror_steps(np.arange(4, max_distance + 4, 4.0))
    if _is_truncated_normal(prior, observations):
        mean, sd = _compute_untruncated_moments(prior, observations)
        edges = np.hstack([mean[:, None] + sd[:, None] * steps, sd[:, None] * steps])
    else:
        edges = _build_edges(prior, observations, steps, tolerance)
    if breakpoints is not None:
        edges = np.hstack([edges, breakpoints])
    log_likelihood = add_factor(_build_log_likelihood(prior, observations))
    study = np.arange(len(observations))
    atoms = [
        build_point_masses(snr, np.log(mass) + log_likelihood(study, snr, np.zeros_like(snr)))
        for location, mass in _find_atoms(prior).items()
        for snr in _convert_to_snr(np.array([location]), observations).T
        if mass > 0
    ]
    log_density = add_factor(build_log_joint(prior, observations))
    prune = observations.has_counts[0] and not observations.bounded[0]
    posteriors = integrate_panels(log_density, edges, tolerance, atoms, prune)
    _set_infinite_moments(posteriors, prior, observations)
    return posteriors


def build_log_joint(prior: Distribution, observations: Observations) -> LogDensity:
    """Build the log posterior density of the SNR, up to a constant for each study."""
    scale = observations.scale
    if _is_truncated_normal(prior, observations):
        mean, sd = _compute_untruncated_moments(prior, observations)
        kernel = _build_normal_kernel(mean, sd, np.where(mean * scale > 0, mean, 0))
        return lambda study, middle, offset: np.where(
            middle * scale[study] >= 0, kernel(study, middle, offset), -np.inf
        )
    log_prior = _build_log_prior(prior, observations.signed[0])
    log_likelihood = _build_log_likelihood(prior, observations)
    return lambda study, middle, offset: (
        log_prior((middle + offset) * scale[study]) + log_likelihood(study, middle, offset)
    )


def _mirror_steps(steps: np.ndarray) -> np.ndarray:
    negative = -np.flip(steps)
    return np.r_[negative, 0, steps]


def _is_truncated_normal(prior: Distribution, observations: Observations) -> bool:
    return isinstance(prior, HalfNormal) and observations.signed[0] and observations.is_normal


def _compute_untruncated_moments(
    prior: Distribution, observations: Observations
) -> tuple[np.ndarray, np.ndarray]:
    """A half-normal prior is conjugate: the posterior has this mean and SD before truncation."""
    prior_sd = prior.parameters["sd"] / np.abs(observations.scale)
    sd = prior_sd / np.hypot(1, prior_sd)
    return sd**2 * observations.low, sd


def _build_log_prior(prior: Distribution, signed: bool) -> Callable[[np.ndarray], np.ndarray]:
    # The cost of a mixture's own density grows with its number of components.
    is_expensive = isinstance(prior, NormalMixture) and prior.sds.size > 8 and prior.sds.all()

    def logpdf(x: np.ndarray) -> np.ndarray:
        if is_expensive and x.size >= _MIN_NODES_TO_INTERPOLATE:
            values = interpolate_function(lambda nodes: prior.logpdf(nodes)[None], [x.ravel()])
            return values.reshape(x.shape)
        if _has_pole(prior):
            return np.where(x > _NEAR_ZERO, prior.logpdf(x), -np.inf)
        return prior.logpdf(x)

    return logpdf if signed else lambda x: np.logaddexp(logpdf(x), logpdf(-x))


def _build_log_likelihood(prior: Distribution, observations: Observations) -> LogDensity:
    if not observations.is_normal:
        return lambda study, middle, offset: observations.take(study).compute_log_likelihood(
            middle + offset
        )
    origin = _clip_to_support(prior, observations)[0]
    return _build_normal_kernel(observations.low, np.ones_like(origin), origin)


def _build_normal_kernel(mean: np.ndarray, sd: np.ndarray, origin: np.ndarray) -> LogDensity:
    """Build a normal log density, minus its value at an `origin` near the posterior's mass."""

    def logpdf(study: np.ndarray, middle: np.ndarray, offset: np.ndarray) -> np.ndarray:
        distance = (middle - origin[study] + offset) / sd[study]
        return distance * ((mean[study] - origin[study]) / sd[study] - 0.5 * distance)

    return logpdf


def _clip_to_support(prior: Distribution, observations: Observations) -> np.ndarray:
    """Return, for each bound on z, the nearest SNR in the prior's support."""
    bounds = np.array([observations.low, observations.high])
    if not observations.signed[0]:
        return bounds
    return np.clip(bounds, *np.sort(np.array(prior.support)[:, None] / observations.scale, axis=0))


def _build_edges(
    prior: Distribution, observations: Observations, steps: np.ndarray, tolerance: float
) -> np.ndarray:
    """Build panel edges that follow the shapes of both the likelihood and the prior.

    Every mode of the posterior lies between modes of those two, which bounds the range.
    """
    modes, breakpoints = _find_modes_and_breakpoints(prior)
    bounds = _clip_to_support(prior, observations).T
    if observations.cells is not None and observations.has_counts[0]:
        # The tails are exponential, at a rate of about the square root of the smallest cell.
        lengths = -np.log(tolerance) * compute_woolf_se(observations.cells)[:, None]
        steps = steps + lengths * np.sign(steps) * (np.abs(steps) == steps[-1])
    elif observations.has_df[0]:
        limit = _find_tail_limit(prior, observations, tolerance) + 4
        scale = observations.t_scale[:, None]
        grid = _GEOMETRIC_GRID[(limit / scale).max() * 4 > _GEOMETRIC_GRID]
        steps = np.clip(scale * _mirror_steps(grid), -limit, limit)
    near_bounds = [bound[:, None] + steps for bound in bounds.T[: 1 + observations.bounded[0]]]
    if np.isinf(bounds).any():
        limit = _find_tail_limit(prior, observations, tolerance)
        bounds = np.where(np.isinf(bounds), np.sign(bounds) * limit, bounds)
    ends = np.hstack([bounds, _convert_to_snr(modes, observations)])
    snr_limit = observations.snr_limit[:, None]
    ends = np.clip(ends, -snr_limit, snr_limit)
    low = ends.min(axis=1, keepdims=True) + steps[..., :1]
    high = ends.max(axis=1, keepdims=True) + steps[..., -1:]
    low = np.maximum(low, -snr_limit)
    high = np.minimum(high, snr_limit)
    extent = (np.maximum(-low, high) * np.abs(observations.scale[:, None])).max()
    prior_edges = _convert_to_snr(breakpoints[np.abs(breakpoints) <= extent], observations)
    return np.clip(np.hstack([low, high, *near_bounds, prior_edges]), low, high)


def _find_tail_limit(
    prior: Distribution, observations: Observations, tolerance: float
) -> np.ndarray:
    """Return a column of |SNR| beyond which a long tail adds nothing to any finite moment."""
    distance = 8 + np.minimum(np.abs(observations.low), np.abs(observations.high))
    quantile, extreme = _measure_prior_extent(prior)[:, None] / np.abs(observations.scale)
    tail_index = _compute_tail_index(prior, observations)
    decay = tail_index - np.clip(np.ceil(tail_index) - 1, 0, 2)
    if not observations.has_counts[0]:
        tolerance /= 1000  # a quantile in such a tail is sensitive to the truncation
    with np.errstate(divide="ignore", over="ignore"):
        limit = (distance + quantile) * tolerance ** (-1 / decay)
    if np.isinf(prior.tail_index):
        limit = distance + extreme
    return np.minimum(limit, _GEOMETRIC_GRID[-1])[:, None]


@lru_cache(maxsize=16)
def _measure_prior_extent(prior: Distribution) -> np.ndarray:
    """Return the prior's largest absolute quantiles at a moderate and a negligible probability."""
    if not prior.proper:
        return np.zeros(2)
    tails = np.array([0.1, 1e-100])
    return np.maximum(np.abs(prior.ppf(tails)), np.abs(prior.isf(tails)))


def _compute_tail_index(prior: Distribution, observations: Observations) -> np.ndarray:
    """Compute the order below which moments exist, where the likelihood is one-sided or t."""
    tail_index = np.full(len(observations), float(prior.tail_index))
    if observations.df is not None and observations.has_df[0]:
        tail_index += observations.df + 1
    return tail_index


def _convert_to_snr(values: np.ndarray, observations: Observations) -> np.ndarray:
    """Convert values of the prior's variable to a row of SNRs for each study."""
    values = values if observations.signed[0] else np.r_[values, -values]
    return values / observations.scale[:, None]


@lru_cache(maxsize=16)
def _find_modes_and_breakpoints(prior: Distribution) -> tuple[np.ndarray, np.ndarray]:
    """Return the prior's approximate modes, and points between which it is smooth, 0 included."""
    if not prior.proper:
        return np.zeros(1), np.zeros(1)
    if isinstance(prior, NormalMixture):
        # On a grid of powers of 2, components of similar width have points in common.
        is_atom = prior.sds == 0
        step = 2.0 ** np.ceil(np.log2(2 * prior.sds[~is_atom, None]))
        grid = step * (np.round(prior.means[~is_atom, None] / step) + np.arange(-5, 6))
        modes = np.array([prior.means.min(), prior.means.max()])
        return modes, np.unique(np.r_[0, grid.ravel(), prior.means[is_atom]])
    center = np.clip(
        prior.median(), _NEAR_ZERO if _has_pole(prior) else -np.inf, _GEOMETRIC_GRID[-1]
    )
    with np.errstate(divide="ignore", over="ignore"):  # a vague prior's density may underflow
        offsets = np.minimum(0.5 / prior.pdf(center) * _GEOMETRIC_GRID, _GEOMETRIC_GRID[-1])
    near_pole = _NEAR_ZERO * _GEOMETRIC_GRID
    near_pole = near_pole[(near_pole < center) & _has_pole(prior)]
    breakpoints = np.r_[0, prior.breakpoints, near_pole, center, center - offsets, center + offsets]
    return np.array([center]), np.unique(breakpoints)


@lru_cache(maxsize=16)
def _has_pole(prior: Distribution) -> bool:
    return prior.support[0] == 0 and bool(np.isposinf(prior.logpdf(0)))


def _find_atoms(prior: Distribution) -> dict[float, float]:
    """Return the probability of each of the prior's point masses, by location."""
    if not isinstance(prior, NormalMixture):
        return {_NEAR_ZERO: float(prior.cdf(_NEAR_ZERO))} if _has_pole(prior) else {}
    locations = np.unique(prior.means[prior.sds == 0])
    return {x: prior.weights[(prior.sds == 0) & (prior.means == x)].sum() for x in locations}


def _set_infinite_moments(
    posteriors: PanelPosteriors, prior: Distribution, observations: Observations
) -> None:
    """Where the posterior has a power-law tail, replace the moments that don't exist."""
    direction = np.isinf(observations.high).astype(int) - np.isinf(observations.low)
    if not (direction.any() or observations.has_df[0]):
        return
    end = np.where(direction * observations.scale > 0, prior.support[1], prior.support[0])
    has_tail = observations.has_df | (direction != 0) & (np.isinf(end) | ~observations.signed)
    tail_index = np.where(has_tail, _compute_tail_index(prior, observations), np.inf)
    infinite_mean = np.select([direction > 0, direction < 0], [np.inf, -np.inf], np.nan)
    posteriors.mean = np.where(tail_index > 1, posteriors.mean, infinite_mean)
    posteriors.sd = np.where(tail_index > 2, posteriors.sd, np.inf)
