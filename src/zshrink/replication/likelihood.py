"""The maximum likelihood slope and heterogeneity of replications."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from zshrink.inference.forecast import Forecast
from zshrink.inference.observations import Observations
from zshrink.inference.power import CUTOFF
from zshrink.inference.replication_model import MAX_PARAMETER, Replication
from zshrink.priors.base import Distribution

type Interval = tuple[float, float]

# The optimizer works on log(1 + (heterogeneity / _OFFSET)²). With very precise pairs the likelihood
# is steep near 0, and in the heterogeneity itself its gradient vanishes at 0.
_OFFSET = 0.05

# Heterogeneity² adds to sampling noise of about this relative variance. The log of their sum has a
# nearly constant standard error, so a Wald interval suits it.
_NOISE_VARIANCE = 0.1
_SIDES = np.array([-1, 1])
_DIFFERENCE_STEP = 0.01  # in standard errors


class PairGroup(NamedTuple):
    """Originals that share a prior, with their replications' relative sizes and z-values."""

    prior: Distribution
    originals: Observations
    multiple: np.ndarray
    z: np.ndarray


def estimate_replication(groups: Sequence[PairGroup]) -> tuple[Replication, Interval, Interval]:
    """The estimate, and Wald 95% intervals for the slope and the heterogeneity."""

    def build_replication(point: np.ndarray) -> Replication:
        slope, log_variance = point.tolist()
        return Replication(slope, min(_OFFSET * math.expm1(log_variance) ** 0.5, MAX_PARAMETER))

    def evaluate_pairs(replication: Replication) -> np.ndarray:
        terms = [
            Forecast(prior, originals, replication, multiple).compute_log_density_and_gradient(z)
            for prior, originals, multiple, z in groups
        ]
        return np.hstack(terms)

    def compute_loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, by_slope, by_variance = -evaluate_pairs(build_replication(point)).mean(axis=1)
        return value, np.array([by_slope, by_variance * _OFFSET**2 * np.exp(point[1])])

    start, maximum = np.log1p((np.array([0.4, MAX_PARAMETER]) / _OFFSET) ** 2)
    bounds = [(0, MAX_PARAMETER), (0, maximum)]
    tolerances = {"ftol": 1e-11, "gtol": 1e-7}
    optimum = minimize(compute_loss, [0.9, start], jac=True, bounds=bounds, options=tolerances)
    estimate = build_replication(optimum.x)
    half_widths = CUTOFF * _compute_standard_errors(evaluate_pairs, estimate)
    slopes = np.maximum(estimate.slope + half_widths[0] * _SIDES, 0)
    total = estimate.heterogeneity**2 + _NOISE_VARIANCE
    variances = total * np.exp(np.minimum(half_widths[1] / total * _SIDES, 10)) - _NOISE_VARIANCE
    return (
        estimate,
        tuple(slopes.tolist()),
        tuple(np.sqrt(variances.clip(0, MAX_PARAMETER**2)).tolist()),
    )


def _compute_standard_errors(
    evaluate_pairs: Callable[[Replication], np.ndarray], estimate: Replication
) -> np.ndarray:
    """Those of the slope and heterogeneity²: by the scores' outer product or, if larger, sandwich.

    Outliers enlarge the outer product, so that alone it would make the interval narrower.
    """
    scores = evaluate_pairs(estimate)[1:]
    errors = np.sqrt(np.diag(np.linalg.pinv(scores @ scores.T)))
    point = np.array([estimate.slope, estimate.heterogeneity**2])
    if not point.all():  # on a bound, the curvature says nothing of the precision
        return errors
    steps = np.clip(_DIFFERENCE_STEP * errors, 1e-9, 0.01) * np.where(point > 1, -1, 1)
    gradients = [
        evaluate_pairs(Replication(slope, np.sqrt(variance)))[1:].sum(axis=1)
        for slope, variance in point + np.diag(steps)
    ]
    hessian = (gradients - scores.sum(axis=1)) / steps[:, None]
    return np.maximum(errors, np.linalg.norm(np.linalg.pinv(hessian) @ scores, axis=1))
