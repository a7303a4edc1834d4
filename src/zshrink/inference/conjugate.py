"""The conjugate posterior: a normal mixture prior gives a normal mixture."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr, ndtri, softmax

from zshrink.inference.batch import ALL, Posteriors, ProbabilityAndDensity, Rows, Side

_NODES, _WEIGHTS = hermegauss(12)


class MixturePosteriors(Posteriors):
    """The posteriors of SNRs with the given z-values under a normal mixture prior.

    `weights`, `means` and `sds` have a row for each component, and a column for each study or
    one for all. The attributes of those names are the posterior's.
    """

    def __init__(
        self, weights: np.ndarray, means: np.ndarray, sds: np.ndarray, z: np.ndarray
    ) -> None:
        z_sds = np.hypot(1, sds)
        with np.errstate(divide="ignore"):  # a weight may be 0
            log_weights = np.log(weights / z_sds) - 0.5 * ((z - means) / z_sds) ** 2
        self.weights = softmax(log_weights, axis=0)
        self.sds = np.broadcast_to(sds / z_sds, self.weights.shape)
        self.means = (sds / z_sds) ** 2 * z + means / z_sds / z_sds
        self.mean = self._mix_components(self.means)
        self.sd = np.sqrt(self._mix_components(self.sds**2 + (self.means - self.mean) ** 2))
        self.atoms = list(self.means[(sds == 0).any(axis=1)])

    def compute_tail(self, x: np.ndarray, side: Side, rows: Rows = ALL) -> ProbabilityAndDensity:
        sds = self.sds[:, rows]
        with np.errstate(all="ignore"):  # point masses are corrected below
            scores = side * (self.means[:, rows] - x) / sds
            densities = np.exp(-0.5 * scores**2) / sds
        if self.atoms:
            scores[np.isnan(scores)] = -np.inf
            densities[sds == 0] = 0
        density = self._mix_components(densities, rows) / np.sqrt(2 * np.pi)
        return self._mix_components(ndtr(scores), rows), density

    def get_nodes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.means + self.sds * _NODES[:, None, None], np.arange(self.mean.size)

    def compute_expectation(self, values: np.ndarray) -> np.ndarray:
        return self._mix_components(np.tensordot(_WEIGHTS / _WEIGHTS.sum(), values, axes=1))

    def compute_prob_significant(self, side: Side, cutoff: float) -> np.ndarray:
        return self._mix_components(ndtr((side * self.means - cutoff) / np.sqrt(1 + self.sds**2)))

    def bracket_quantile(self, q: np.ndarray | float, side: Side, rows: Rows = ALL) -> np.ndarray:
        quantiles = self.means[:, rows] - side * ndtri(q) * self.sds[:, rows]
        return np.array([quantiles.min(axis=0), quantiles.max(axis=0)])

    def _mix_components(self, values: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        return np.einsum("kn,kn->n", self.weights[:, rows], values)
