"""The replication rate of a field's significant results, under many normal mixtures at once."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr

from zshrink.inference.power import compute_cutoff
from zshrink.inference.replication_model import Replication

# Cells of the SNR for the midpoint rule, which is accurate to about 1e-5 for an SD above 1.
_POSITIONS = np.linspace(-8, 8, 2 * 801 + 1)
_EDGES = np.sinh(_POSITIONS[2:-1:2])
_CENTERS = np.sinh(_POSITIONS[1::2])
_NODES, _NODE_WEIGHTS = hermegauss(20)  # for narrower components


def compute_field_replication(
    weights: np.ndarray, means: np.ndarray, sds: np.ndarray, replication: Replication, alpha: float
) -> np.ndarray:
    """The probability that a significant result replicates, for each row of `weights`.

    Components lie along the last axis of all three arrays, which broadcast against each other.
    """
    cutoff = compute_cutoff(alpha)

    def compute_joint_and_marginal(snr: np.ndarray) -> np.ndarray:
        oriented = np.array([snr, -snr])  # in the direction of a positive and a negative result
        z_mean, z_sd = replication.compute_z_moments(oriented)
        significant = ndtr(oriented - cutoff)
        return np.array([significant * ndtr((z_mean - cutoff) / z_sd), significant]).sum(axis=1)

    means, sds = means[..., None], sds[..., None]
    narrow = compute_joint_and_marginal(means + sds * _NODES) @ _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
    masses = np.diff(ndtr((_EDGES - means) / np.maximum(sds, 1)), prepend=0, append=1)
    wide = np.inner(compute_joint_and_marginal(_CENTERS), masses)
    joint, marginal = np.where(sds[..., 0] < 1, narrow, wide)
    return np.vecdot(weights, joint) / np.vecdot(weights, marginal)
