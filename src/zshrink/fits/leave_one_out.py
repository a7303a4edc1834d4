"""Leave-one-out predictive densities, from a fit's draws."""

from dataclasses import dataclass

import numpy as np
from scipy import special

MAX_PARETO_K = 0.7
# With this few observations the Pareto diagnostic is itself unreliable, so each one is refitted.
MAX_ALWAYS_REFITTED = 10
# Weights at most e^2 times their geometric mean have no tail to smooth.
_MAX_UNSMOOTHED_LOG_WEIGHT = 2.0


@dataclass(frozen=True)
class LeaveOneOut:
    """The log density of each of the `observed` values, given the others.

    `unreliable` counts the values whose Pareto k is too high, and that were not refitted.
    """

    observed: np.ndarray
    log_densities: np.ndarray
    refits: int
    unreliable: int = 0


def estimate_left_out_density(log_likelihood: np.ndarray) -> tuple[float, float]:
    """One observation's log density by Pareto-smoothed importance sampling, and its Pareto k."""
    from arviz_stats.base import array_stats  # slow to import

    try:
        with np.errstate(all="ignore"):  # weights that overflow give an unreliable k
            log_density, pareto_k, _ = array_stats.loo(log_likelihood)
    except ValueError:  # too few distinct weights to fit their tail
        return np.nan, np.inf
    return float(log_density), float(pareto_k)


def estimate_left_out_densities(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same along the last axis. Smoothing is slow, so it is done only where needed."""
    log_weights = -log_likelihood.reshape(-1, log_likelihood.shape[-1])
    log_densities = np.log(len(log_weights)) - special.logsumexp(log_weights, axis=0)
    pareto_k = np.zeros_like(log_densities)
    excess = log_weights.max(axis=0) - log_weights.mean(axis=0)
    for index in np.flatnonzero(~(excess <= _MAX_UNSMOOTHED_LOG_WEIGHT)):
        smoothed, pareto_k[index] = estimate_left_out_density(log_likelihood[..., index])
        if np.isfinite(smoothed):
            log_densities[index] = smoothed
    return log_densities, pareto_k
