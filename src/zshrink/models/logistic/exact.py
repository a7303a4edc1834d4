"""Independent draws of the posterior under Jeffreys' prior and complete separation.

That posterior has a long, narrow ridge wherever a hyperplane passes close to P rows, and NUTS
misses most of them. By the Cauchy-Binet formula, det(X'WX) is the sum over sets S of P rows of
a_S^2, where a_S = |det X_S| * prod(sqrt(w_i), i in S). So the posterior is the sum over S of

    (a_S * likelihood of S) * (likelihood of the other rows) * a_S / sqrt(det(X'WX)).

The first factor makes the log odds of S independent logits of beta variables. The other two are at
most 1, so their product is the acceptance probability of a rejection sampler.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from zshrink.models.logistic.likelihood import Counts
from zshrink.utils.progress import track_progress

MAX_ROWS = 100
MAX_PROPOSALS_PER_DRAW = 5000
_BATCH_SIZE = 20_000
_PILOT_BATCHES = 10
_SINGULAR_TOLERANCE = 1e-13  # of a determinant of rows with unit norm


def is_feasible(counts: Counts) -> bool:
    """Whether a pilot run needs at most `MAX_PROPOSALS_PER_DRAW`. The seed does not affect it."""
    if len(counts.x) > MAX_ROWS:
        return False
    rng = np.random.default_rng(0)
    accepted = sum(len(_sample_batch(counts, rng)) for _ in range(_PILOT_BATCHES))
    return accepted * MAX_PROPOSALS_PER_DRAW >= _PILOT_BATCHES * _BATCH_SIZE


def sample_posterior(counts: Counts, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` draws, shaped (draw, coefficient). No row may have both events and non-events."""
    batches = []
    remaining = size
    with track_progress(None, "Sampling", size) as progress:
        while remaining:
            batches.append(_sample_batch(counts, rng)[:remaining])
            remaining -= len(batches[-1])
            progress.update(len(batches[-1]))
    return np.vstack(batches)


def _sample_batch(counts: Counts, rng: np.random.Generator) -> np.ndarray:
    """The accepted ones among a batch of proposals."""
    z, triangle = np.linalg.qr(counts.x)  # orthonormal columns keep the determinants accurate
    trials = counts.trials
    signs = np.where(counts.events > 0, 1, -1)
    mass = np.sqrt(trials) * special.beta(trials + 0.5, 0.5)
    subsets = rng.choice(len(z), (_BATCH_SIZE, z.shape[1]), p=mass / mass.sum())
    determinants = np.linalg.det(z[subsets])
    volumes = np.abs(determinants)
    is_regular = volumes > _SINGULAR_TOLERANCE * np.linalg.norm(z, axis=1)[subsets].prod(axis=1)
    subsets = subsets[is_regular]
    volumes = volumes[is_regular]
    odds = rng.gamma(trials[subsets] + 0.5) / rng.gamma(0.5, size=subsets.shape)
    targets = signs[subsets] * np.log(odds) - counts.offsets[subsets]
    theta = np.linalg.solve(z[subsets], targets[..., None])[..., 0]
    margins = signs * replace(counts, x=z).compute_log_odds(theta)
    is_other = np.full(margins.shape, True)
    np.put_along_axis(is_other, subsets, False, axis=1)
    thresholds = -rng.exponential(size=len(theta))
    # log(expit(m)) <= min(m, 0), which rejects most proposals without a logarithm.
    kept = np.flatnonzero((np.minimum(margins, 0) * is_other) @ trials > thresholds)
    log_p = special.log_expit(margins[kept])
    log_weights = np.log(trials) + 2 * log_p - margins[kept]  # of n * p * (1 - p)
    factor = np.linalg.qr(np.exp(log_weights / 2)[..., None] * z, mode="r")
    log_a = np.log(volumes[kept]) + np.where(is_other[kept], 0, log_weights).sum(axis=1) / 2
    log_acceptance = (log_p * is_other[kept]) @ trials + log_a - np.linalg.slogdet(factor).logabsdet
    is_accepted = log_acceptance > thresholds[kept]
    kept = kept[is_accepted]
    accepted = theta[kept]
    return np.linalg.solve(triangle, accepted.T).T
