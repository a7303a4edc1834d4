"""Normal components of the SNR, and the distribution of z under each."""

from typing import NamedTuple

import numpy as np
from scipy import special

from zshrink.numerics.normal import LOG_SQRT_2PI, compute_log_interval_probability


class Components(NamedTuple):
    """Normal components of the SNR. The last axis runs over them; others, over draws."""

    means: np.ndarray
    sds: np.ndarray

    def reflect_means(self) -> Components:
        """The components of -SNR."""
        return Components(-self.means, self.sds)

    def compute_log_density(self, z: np.ndarray) -> np.ndarray:
        """Each component's log density of z, shaped (..., value, component)."""
        log_sd = 0.5 * np.log1p(self.sds[..., None, :] ** 2)
        return -0.5 * self._standardize_z(z) ** 2 - log_sd - LOG_SQRT_2PI

    def compute_probability(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Each component's probability of each interval of z, shaped (..., interval, component)."""
        return np.exp(
            compute_log_interval_probability(self._standardize_z(lower), self._standardize_z(upper))
        )

    def compute_tail(self, z: np.ndarray) -> np.ndarray:
        """Each component's probability of exceeding each z, shaped (..., value, component)."""
        return special.ndtr(-self._standardize_z(z))

    def _standardize_z(self, z: np.ndarray) -> np.ndarray:
        return (z[:, None] - self.means[..., None, :]) / np.hypot(1, self.sds[..., None, :])


def mix_components(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average `values` shaped (..., value, component) over `weights` shaped (..., component)."""
    if values.ndim == 2:
        return weights @ values.T  # a single product, where the draws share their components
    return np.matvec(values, weights)


def normalize_weights(mass: np.ndarray) -> np.ndarray:
    return mass / mass.sum(axis=-1, keepdims=True)
