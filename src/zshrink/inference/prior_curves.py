"""What a prior on the SNR implies at each z."""

import numpy as np

from zshrink.inference.batch import ABOVE
from zshrink.inference.conjugate import MixturePosteriors
from zshrink.inference.observations import Observations
from zshrink.inference.power import ALPHA, compute_cutoff
from zshrink.inference.prior_quadrature import Quadrature
from zshrink.inference.summaries import summarize_posteriors
from zshrink.priors.base import Distribution
from zshrink.priors.families import Normal


def compute_z_density(prior: Distribution, z: np.ndarray, se: float = 1.0) -> np.ndarray:
    """Compute the marginal density of z; given `se`, that of an effect plus its noise."""
    breakpoints = np.unique(np.round(z / se)[:, None] + np.arange(-8, 9))
    snr, weights = Quadrature(prior).build_rule(se * breakpoints)
    return Normal(0, se).pdf(z[:, None] - snr) @ weights


def summarize_at_z(
    prior: Distribution, z: np.ndarray, alpha: float = ALPHA
) -> dict[str, np.ndarray]:
    """Compute the summaries behind `shrink`, with 95% intervals, at nonzero values of `z`."""
    parts = [(prior, np.arange(z.size))]
    summaries = summarize_posteriors(parts, Observations.from_z(z), 0.95, alpha=alpha)
    return summaries | {"shrinkage": summaries["mean"] / z}


def summarize_draws_at_z(
    weights: np.ndarray, means: np.ndarray, sds: np.ndarray, z: np.ndarray, alpha: float = ALPHA
) -> dict[str, np.ndarray]:
    """Compute `shrinkage`, `prob_sign` and `prob_replicate` at positive `z`, shaped (draw, z)."""
    tiled_z = np.tile(z, len(weights))
    weights, means, sds = np.repeat(np.broadcast_arrays(weights, means, sds), z.size, axis=1).mT
    posteriors = MixturePosteriors(weights, means, sds, tiled_z)
    summaries = {
        "shrinkage": posteriors.mean / tiled_z,
        "prob_sign": posteriors.compute_tail(np.zeros_like(tiled_z), ABOVE)[0],
        "prob_replicate": posteriors.compute_prob_significant(ABOVE, compute_cutoff(alpha)),
    }
    return {name: values.reshape(-1, z.size) for name, values in summaries.items()}
