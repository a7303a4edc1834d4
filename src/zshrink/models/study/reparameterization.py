"""Tuning of the change of variables in `stan/functions/study_transform.stan`.

Stan adds the Jacobian, so the tuning affects the sampler's efficiency, never its target. It does
not use the exact posterior against which the draws are later checked.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, softmax

from zshrink.errors import InputError
from zshrink.inference.observations import Observations
from zshrink.priors.base import Distribution
from zshrink.priors.families import Cauchy, LogF, LogNormal, StudentT

_GRID = np.linspace(0, 1, 257)
_LOG_RANGE = 25.0  # a grid spans the log densities within this distance of the maximum
_MIN_DIP = 0.3  # a deeper local minimum of the log density separates two modes
_SPLIT_SLOPE = 2.0  # of the logistic weights that divide a component between two modes
_UNBOUNDED_WIDTH = 1e6  # in standard errors: the width assumed for a long-tailed likelihood
_NEAR_LIMIT = 8.0  # in standard errors: a risk difference this near ±1 is sampled within bounds
_MIN_LOG_DENSITY = -1e13  # below this, rounding error stops Stan's sampler


class Components(NamedTuple):
    """The mixture components of the studies' priors. In each, SNR = shift + stretch * x."""

    study: np.ndarray
    log_weight: np.ndarray
    shift: np.ndarray
    stretch: np.ndarray


def tune_transforms(
    components: Components, prior: Distribution, observations: Observations
) -> tuple[Components, dict[str, np.ndarray]]:
    """Return the components sorted by study, bimodal ones twice, and their settings for Stan."""
    maps = _SoftplusMaps(components, prior, observations.take(components.study))
    t, log_density = maps.scan_density()
    maximum = log_density.max(axis=1)
    if np.setdiff1d(components.study, components.study[maximum > _MIN_LOG_DENSITY]).size:
        raise InputError(
            "A result lies too far out in the prior's tail for Stan's arithmetic. Check its se, "
            "or use a prior with heavier tails. shrink takes any result."
        )
    log_density -= maximum[:, None]

    left_maximum = np.maximum.accumulate(log_density, axis=1)
    right_maximum = np.maximum.accumulate(np.fliplr(log_density), axis=1)
    lower_mode = np.minimum(left_maximum, np.fliplr(right_maximum))
    dip = np.where(lower_mode > -_LOG_RANGE, lower_mode.clip(-_LOG_RANGE) - log_density, 0)
    is_bimodal = dip.max(axis=1) > _MIN_DIP
    by_study = np.argsort(components.study, kind="stable")
    rows = np.repeat(by_study, 1 + is_bimodal[by_study])
    slope = _SPLIT_SLOPE * is_bimodal[rows] * np.where(np.diff(rows, prepend=-1), -1, 1)
    split = t[rows, dip.argmax(axis=1)[rows]]
    t = t[rows]

    mass = softmax(log_density[rows] + log_expit(slope[:, None] * (t - split[:, None])), axis=1)
    center = np.vecdot(mass, t)
    scale = np.sqrt(np.vecdot(mass, (t - center[:, None]) ** 2)) + (t[:, 1] - t[:, 0]) / 10
    settings = maps.origin[rows], maps.softplus_scale[rows], maps.slope_change[rows]
    tuning = np.column_stack([center, scale, *settings, split, slope])
    data = {"tuning": tuning, "is_bounded": maps.is_bounded[rows].astype(int)}
    return Components(*(column[rows] for column in components)), data


def _find_support(
    components: Components, prior: Distribution, observations: Observations
) -> np.ndarray:
    """Return a row each of the lower and upper bounds on x."""
    limit = observations.snr_limit
    is_near = (limit < np.abs(observations.low) + _NEAR_LIMIT) & (components.stretch != 0)
    support = np.tile([[-np.inf], [np.inf]], limit.size)
    snr = np.array([-limit, limit])[:, is_near]
    support[:, is_near] = (snr - components.shift[is_near]) / components.stretch[is_near]
    return np.clip(np.sort(support, axis=0), *prior.support)


def _locate_mode(prior: Distribution) -> tuple[float, float]:
    """Return the prior's approximate mode, and the distance from it at which heavy tails begin."""
    if isinstance(prior, Cauchy | StudentT):
        return prior.loc, prior.scale * np.sqrt(prior.parameters.get("df", 1))
    if isinstance(prior, LogF):
        return prior.loc + prior.scale * np.log(prior.m / prior.n), 2 * prior.scale
    return prior.median() if prior.proper else 0.0, np.inf


def _apply_bounded_map(t: np.ndarray, slope_change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    log_jacobian = log_expit(t) + log_expit(slope_change - t) + np.log(-np.expm1(-slope_change))
    return log_expit(slope_change - t) - log_expit(-t), log_jacobian


def _apply_unbounded_map(t: np.ndarray, slope_change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    log_jacobian = np.logaddexp(log_expit(t - slope_change), log_expit(-t - slope_change))
    return log_expit(t + slope_change) - log_expit(slope_change - t), log_jacobian


class _SoftplusMaps:
    """A map from t to x for each component, whose study is the same row of `observations`."""

    def __init__(
        self, components: Components, prior: Distribution, observations: Observations
    ) -> None:
        self.components = components
        self.prior = prior
        self.observations = observations
        support = _find_support(components, prior, observations)
        self.is_bounded = np.isfinite(support[0])
        self.mode, mode_width = _locate_mode(prior)
        # Bounds on |stretch| * x plus noise.
        bounds = np.array([observations.low, observations.high]) - components.shift
        low, high = np.where(components.stretch < 0, -bounds[::-1], bounds)
        stretch = np.abs(components.stretch)
        noise = np.divide(1, stretch, out=np.ones_like(stretch), where=stretch > 0)
        self.edge = np.where(np.isinf(low), high, low) * noise * (stretch > 0)
        has_long_tail = np.isinf(high) | (np.isinf(low) & ~self.is_bounded) | observations.has_df

        # The scale is the length of the posterior's tail: the shorter of its two factors' tails.
        rate = stretch.copy()
        # A result outside the support makes the likelihood steep within it.
        lower, upper = support.clip(-1e200, 1e200) * stretch
        distance = np.maximum(lower - high, low - upper)
        rate *= 1 + distance.clip(0)
        rate[has_long_tail] /= _UNBOUNDED_WIDTH
        if np.isinf(prior.tail_index) and not isinstance(prior, LogNormal):
            rate += 1 / prior.std()
        self.softplus_scale = 1 / rate

        # An unbounded map widens the narrowest feature: the prior's mode or the likelihood's.
        noise *= observations.t_scale
        at_edge = has_long_tail & (noise < np.minimum(mode_width, self.softplus_scale))
        feature_width = np.where(at_edge, 4 * noise, mode_width)
        log_widening = np.log(np.maximum(2 * self.softplus_scale / feature_width, 1))
        self.origin = np.select([self.is_bounded, at_edge], [support[0], self.edge], self.mode)
        self.slope_change = np.where(self.is_bounded, np.ptp(support, axis=0) * rate, log_widening)

    def scan_density(self) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each component, a grid of t that spans its mass, and the log density."""
        modes = np.array([self.mode - self.origin, self.edge - self.origin]) / self.softplus_scale
        modes = modes.clip(-1e17, 1e17)
        modes = np.where(self.is_bounded, modes.clip(0, self.slope_change), modes)
        margin = np.where(self.is_bounded, 0, self.slope_change) + 2 * _LOG_RANGE
        low = modes.min(axis=0) - margin
        high = modes.max(axis=0) + margin
        t, log_density = np.empty((2, len(low), len(_GRID)))
        rows = np.arange(len(low))
        while rows.size:
            t[rows] = grid = low[rows, None] + (high - low)[rows, None] * _GRID
            log_density[rows] = values = self._compute_log_density(grid.T, rows).T
            has_mass = values - values.max(axis=1, keepdims=True) > -_LOG_RANGE
            step = (high - low)[rows] * _GRID[1]
            low[rows] = grid.min(axis=1, where=has_mass, initial=np.inf) - step
            high[rows] = grid.max(axis=1, where=has_mass, initial=-np.inf) + step
            is_coarse = (high - low)[rows] < step * len(_GRID) / 3
            rows = rows[is_coarse & (step > 1e-14 * np.abs(low[rows]))]
        return t, log_density

    def _compute_log_density(self, t: np.ndarray, rows: np.ndarray) -> np.ndarray:
        slope_change = self.slope_change[rows]
        x, log_jacobian = np.empty((2, *t.shape))
        for apply_map, columns in (
            (_apply_bounded_map, self.is_bounded[rows]),
            (_apply_unbounded_map, ~self.is_bounded[rows]),
        ):
            x[:, columns], log_jacobian[:, columns] = apply_map(
                t[:, columns], slope_change[columns]
            )
        x = self.origin[rows] + self.softplus_scale[rows] * x
        snr = self.components.shift[rows] + self.components.stretch[rows] * x
        log_likelihood = self.observations.take(rows).compute_log_likelihood(snr)
        return self.prior.logpdf(x) + log_likelihood + log_jacobian
