"""Probabilities of the standard normal distribution."""

import math

import numpy as np
from scipy.special import log_ndtr, ndtr

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def compute_interval_probability(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Compute the probability that a standard normal lies between `low` and `high`."""
    # Mirrored into the lower tail, where normal probabilities keep their precision.
    return ndtr(np.minimum(high, -low)) - ndtr(np.minimum(low, -high))


def compute_log_interval_probability(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Compute the log of `compute_interval_probability`, without underflow."""
    outer = log_ndtr(np.minimum(low, -high))
    inner = log_ndtr(np.minimum(high, -low))
    with np.errstate(divide="ignore"):  # far in the tail, the two bounds may be equal
        return inner + np.log(-np.expm1(outer - inner))
