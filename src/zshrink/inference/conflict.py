"""Detection of prior-data conflict."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from zshrink.inference.observations import Observations
from zshrink.priors.base import Distribution


def find_prior_conflicts(
    prior: Distribution, observations: Observations, tail_probability: float
) -> np.ndarray:
    """Flag the results that only the prior's tails beyond `tail_probability` can explain.

    The noise is allowed the same tail probability, so the false-positive rate is at most 4 times
    `tail_probability`.
    """
    if not prior.proper:
        return np.zeros(len(observations), dtype=bool)
    noise = -ndtri(tail_probability)
    ends = np.array([observations.low - noise, observations.high + noise]) * observations.scale
    low = np.minimum(*ends)
    high = np.maximum(*ends)

    def is_in_tail(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        above = _find_beyond(prior.sf, low, tail_probability)
        return above | _find_beyond(lambda x: prior.cdf(-x), -high, tail_probability)

    flagged = is_in_tail(low, high)
    return flagged & (observations.signed | is_in_tail(-high, -low)) if flagged.any() else flagged


def _find_beyond(
    compute_tail: Callable[[np.ndarray], np.ndarray], x: np.ndarray, probability: float
) -> np.ndarray:
    """A mask of `compute_tail(x) < probability`, from few evaluations of the decreasing tail."""
    if compute_tail(x.max()) >= probability:
        return np.zeros(x.size, dtype=bool)
    ordered = np.sort(x[x > 0] if compute_tail(np.zeros(())) >= probability else x)
    first = bisect_left(ordered, True, key=lambda value: bool(compute_tail(value) < probability))
    return x >= ordered[first]
