"""The power of the two-sided z-test."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from zshrink.numerics.inversion import find_first_true

ALPHA = 0.05  # the default significance level
CUTOFF = 1.959963984540054  # the critical |z| at ALPHA


def compute_cutoff(alpha: float) -> float:
    """Compute the |z| above which a result is significant at the two-sided level `alpha`."""
    return CUTOFF if alpha == ALPHA else -float(ndtri(alpha / 2))


def compute_power(snr: ArrayLike, alpha: float = ALPHA) -> np.ndarray:
    """Compute the probability of a significant result, of either sign, at each `snr`."""
    snr = np.asarray(snr, dtype=float)
    return ndtr(snr - compute_cutoff(alpha)) + ndtr(-snr - compute_cutoff(alpha))


def solve_snr_for_power(target: ArrayLike, alpha: float = ALPHA) -> np.ndarray:
    """Find the smallest |SNR| at which the power is `target`."""
    return find_first_true(lambda snr: compute_power(snr, alpha) >= target, 0.0, np.inf)


def compute_design_errors(magnitude: np.ndarray, alpha: float) -> dict[str, np.ndarray]:
    """Compute the power, and the type S and M errors, at each `magnitude` of the SNR."""
    scores = np.array([magnitude, -magnitude]) - compute_cutoff(alpha)
    right_sign, wrong_sign = ndtr(scores)
    power = right_sign + wrong_sign
    densities = np.exp(-0.5 * scores**2).sum(axis=0) / np.sqrt(2 * np.pi)
    mean_significant_z = (magnitude * (right_sign - wrong_sign) + densities) / power
    with np.errstate(divide="ignore", over="ignore"):  # a null effect is infinitely exaggerated
        exaggeration = mean_significant_z / magnitude
    return {"power": power, "prob_wrong_sign": wrong_sign / power, "exaggeration": exaggeration}
