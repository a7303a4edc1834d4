"""Detecting steps in selection away from the cut-off, as at p = 0.1 or 0.01."""

import numpy as np

from zshrink.models.corpus.laplace import LaplaceApproximation
from zshrink.models.corpus.selection import FURTHER_STEPS, Step, get_prior_means

_MIN_LOG_BAYES_FACTOR = 2.0
_SMOOTH_AMPLITUDE = 3.0  # wide enough to absorb what the shape misses, so that only a jump counts


def find_free_steps(approximation: LaplaceApproximation) -> tuple[Step, ...]:
    """The further steps that are clearly larger than their prior allows. Needs one group."""
    term_count = approximation.posterior.model.term_count
    if term_count <= 1:
        return ()
    amplitude = approximation.scales.amplitude[0]
    prior_means = get_prior_means(term_count)
    means, variances = _estimate_coefficients(approximation)
    steps = []
    for step in FURTHER_STEPS:
        log_ratio = step.height * means[step.term]
        prior_sds = np.array([step.height * amplitude, 1])  # as it is, and for a free step
        variance = prior_sds**2 + step.height**2 * variances[step.term]
        distance = log_ratio - prior_sds * prior_means[step.term]
        present, free = -(distance**2 / variance + np.log(variance)) / 2
        if log_ratio < 0 and free - present > _MIN_LOG_BAYES_FACTOR:
            steps.append(step)
    return tuple(steps)


def _estimate_coefficients(approximation: LaplaceApproximation) -> tuple[np.ndarray, np.ndarray]:
    """Each selection coefficient's mean and variance, with a vague prior on the graded ones.

    This is one Newton step from the mode, where the likelihood's gradient offsets the prior's.
    """
    size = len(approximation.posterior.model.shape)
    mode = approximation.mode.selection
    amplitude = approximation.scales.amplitude[0]
    precision = (amplitude / _SMOOTH_AMPLITUDE) ** 2
    is_graded = np.arange(mode.size) > 0
    gradient = is_graded * ((1 - precision) * mode - get_prior_means(mode.size))
    change = np.diag(np.pad(is_graded * (precision - 1), (size, 0)))
    covariance = np.linalg.inv(approximation.expansion.marginal_information + change)
    covariance = covariance[size:, size:]
    return amplitude * (mode + covariance @ gradient), amplitude**2 * covariance.diagonal()
