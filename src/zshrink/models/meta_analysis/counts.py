"""Exact likelihoods of event counts, and their integrals over a study's random effect."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from zshrink.inference.count_measures import CountMeasure, OddsRatio, RiskRatio
from zshrink.inference.counts import build_poisson_cells
from zshrink.numerics.normal import LOG_SQRT_2PI

# For person-time, a size is the time at risk.
COUNT_NAMES = ("treatment_events", "treatment_size", "control_events", "control_size")
LIKELIHOODS = {
    "OR": "conditional (noncentral hypergeometric) likelihood",
    "RR": "binomial likelihood, profiled over each study's baseline risk",
    "IRR": "conditional Poisson likelihood",
}

_TABLE_COORDINATES, _TABLE_STEP = np.linspace(-12, 12, 1024, retstep=True)
# The trapezoid rule in standard deviations about the mode, stretched to reach a skewed tail.
_RULE_COORDINATES, _RULE_STEP = np.linspace(-5.6, 5.6, 21, retstep=True)
_RULE_STRETCH = 3.0


def build_cells(measure: str, counts: np.ndarray) -> tuple[CountMeasure, np.ndarray]:
    """One row of `COUNT_NAMES` as a 2x2 table, and the measure whose likelihood it has."""
    events, sizes = counts[::2], counts[1::2]
    if measure == "IRR":
        return OddsRatio(), build_poisson_cells(events, sizes)
    return RiskRatio() if measure == "RR" else OddsRatio(), np.c_[events, sizes - events].ravel()


class StudyLikelihood:
    """One study's log likelihood, which is concave, as a table of quadratic expansions."""

    def __init__(self, center: float, scale: float, log_likelihood: np.ndarray) -> None:
        self.center = center
        self.scale = scale
        self.theta = center + scale * np.sinh(_TABLE_COORDINATES)
        self.value = log_likelihood
        self.slope = np.gradient(log_likelihood, self.theta)
        self.curvature = np.maximum(-np.gradient(self.slope, self.theta), 0)
        # Averaged over one standard error, curvature is a usable scale even at a kink.
        left, right = (
            np.interp(self.theta + x * scale, self.theta, self.slope) for x in (-0.5, 0.5)
        )
        self.precision = np.maximum((left - right) / scale, 0)
        self.curvature[[0, -1]] = 0  # linear extrapolation

    def compute_log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        position = np.arcsinh((theta - self.center) / self.scale) - _TABLE_COORDINATES[0]
        index = (position / _TABLE_STEP + 0.5).astype(np.intp).clip(0, self.theta.size - 1)
        step = theta - self.theta[index]
        return self.value[index] + step * (self.slope[index] - self.curvature[index] * step / 2)

    def find_mode_index(self, mu: np.ndarray, tau: np.ndarray) -> np.ndarray:
        """The table entry at the mode of the likelihood times Normal(mu, tau), by bisection."""
        index = np.zeros(np.broadcast_shapes(np.shape(mu), np.shape(tau)), np.intp)
        for stride in 2 ** np.arange(9, -1, -1):
            trial = index + stride
            index = np.where(self.theta[trial] - mu <= tau**2 * self.slope[trial], trial, index)
        return index

    def build_rule(
        self, mu: np.ndarray, tau: np.ndarray, shift: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and log weights along a first axis, for the likelihood times Normal(mu, tau)."""
        index = self.find_mode_index(mu, tau)
        precision = self.precision[index]
        variance = 1 / (1 + tau**2 * precision)
        mode = tau * variance * (self.slope[index] + precision * (self.theta[index] - mu))
        coordinates = (_RULE_COORDINATES.reshape(-1, *[1] * mode.ndim) + shift) / _RULE_STRETCH
        z = mode + np.sqrt(variance) * (_RULE_STRETCH * np.sinh(coordinates))
        theta = mu + tau * z
        log_weights = self.compute_log_likelihood(theta) - z**2 / 2
        log_weights += np.log(_RULE_STEP * np.cosh(coordinates)) - LOG_SQRT_2PI
        return theta, log_weights + np.log(variance) / 2

    def compute_log_marginal(self, mu: np.ndarray, tau: np.ndarray) -> np.ndarray:
        """The log likelihood with theta ~ Normal(mu, tau) integrated out."""
        _, log_weights = self.build_rule(mu, tau)
        maximum = log_weights.max(axis=0)
        return maximum + np.log(np.exp(np.maximum(log_weights - maximum, -50)).sum(axis=0))

    def draw_effects(self, mu: np.ndarray, tau: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A draw of theta for each `mu` and `tau`: one node of a randomly shifted rule."""
        theta, log_weights = self.build_rule(mu, tau, _RULE_STEP * rng.uniform(-0.5, 0.5, mu.size))
        cumulative = special.softmax(log_weights, axis=0).cumsum(axis=0)[:-1]
        return theta[(cumulative < rng.random(mu.size)).sum(axis=0), np.arange(mu.size)]


_CONSTANT_LIKELIHOOD = StudyLikelihood(0.0, 1.0, np.zeros(_TABLE_COORDINATES.size))


@lru_cache(maxsize=1024)
def _tabulate_counts(measure: str, counts: tuple[float, ...]) -> StudyLikelihood:
    count_measure, cells = build_cells(measure, np.array(counts))
    center = float(count_measure.estimate_effect(cells + 0.5))
    scale = float(count_measure.compute_se(cells + 0.5))
    theta = center + scale * np.sinh(_TABLE_COORDINATES)
    return StudyLikelihood(center, scale, count_measure.compute_log_likelihood(theta, cells))


def _tabulate_estimate(estimate: float, se: float) -> StudyLikelihood:
    log_density = -(np.sinh(_TABLE_COORDINATES) ** 2) / 2 - np.log(se) - LOG_SQRT_2PI
    return StudyLikelihood(estimate, se, log_density)


@dataclass(frozen=True)
class CountLikelihood:
    """The exact likelihood of each row. A row whose `counts` are NaN has a normal likelihood."""

    measure: str
    counts: np.ndarray  # a column for each of COUNT_NAMES
    estimate: np.ndarray
    se: np.ndarray

    @property
    def has_counts(self) -> np.ndarray:
        return ~np.isnan(self.counts[:, 0])

    @cached_property
    def studies(self) -> list[StudyLikelihood]:
        """Each row's likelihood. Equal tables share one object."""
        is_informative = self.bounded_sides.any(axis=1)
        studies = [_CONSTANT_LIKELIHOOD] * is_informative.size
        for row in np.flatnonzero(self.has_counts & is_informative):
            studies[row] = _tabulate_counts(self.measure, tuple(self.counts[row]))
        for row in np.flatnonzero(~self.has_counts):
            studies[row] = _tabulate_estimate(self.estimate[row], self.se[row])
        return studies

    @property
    def bounded_sides(self) -> np.ndarray:
        """For each row, whether its likelihood vanishes as theta goes to -inf, and to +inf."""
        events, size, control_events, control_size = self.counts.T
        sides = np.c_[events != 0, control_events != 0]
        if self.measure == "OR":
            sides &= np.c_[control_events != control_size, events != size]
        return sides | ~self.has_counts[:, None]

    @cached_property
    def common_effect(self) -> float:
        """The mode of a common effect, under a wide normal prior that keeps it finite."""
        theta = np.sinh(np.linspace(-4, 4, 2001)) / 2
        total = np.sum([study.compute_log_likelihood(theta) for study in self.studies], axis=0)
        return float(theta[np.argmax(total - (theta / 3) ** 2 / 2)])

    def compute_working_estimates(self, tau: float) -> tuple[np.ndarray, np.ndarray]:
        """Each row's working estimate and precision, at its mode under Normal(common, `tau`)."""
        theta, slope, precision = np.empty((3, len(self.studies)))
        for row, study in enumerate(self.studies):
            index = study.find_mode_index(np.array(self.common_effect), np.array(tau))
            theta[row] = study.theta[index]
            slope[row] = study.slope[index]
            precision[row] = study.precision[index]
        # At most 10 standard errors, where a log likelihood is linear.
        precision = np.maximum(precision, (slope / 10) ** 2) * self.bounded_sides.any(axis=1)
        step = np.divide(slope, precision, out=np.zeros_like(slope), where=precision > 0)
        return theta + step, precision

    def simulate_events(self, row: int, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The treatment arm's events in a study like this row's, at each `theta`."""
        if not self.bounded_sides[row].any():
            return np.full(theta.shape, self.counts[row, 0])
        count_measure, cells = build_cells(self.measure, self.counts[row])
        return count_measure.sample_tables(theta, cells, rng)[..., 0]

    def select_rows(self, rows: np.ndarray) -> CountLikelihood:
        return replace(
            self, counts=self.counts[rows], estimate=self.estimate[rows], se=self.se[rows]
        )
