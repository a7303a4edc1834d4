"""The selection function: the relative probability of publication at each |z|.

Its log is a linear combination of fixed terms. The first coefficient is the log selection ratio.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from zshrink.inference.power import compute_cutoff
from zshrink.models.corpus.bins import Bins

type SelectionName = Literal["graded", "step", "none"]

# The prior means of the coefficients, in units of their SD. Further steps favor smaller p-values.
_PRIOR_MEANS = np.r_[0, 0, 0, -0.7, -0.6, np.zeros(8)]
TERM_COUNTS: dict[SelectionName, int] = {"graded": _PRIOR_MEANS.size, "step": 1, "none": 0}
# The prior on the log selection ratio, as in stan/functions/selection.stan
_RATIO_LOCATION = 0.15
_RATIO_SKEW = 12.0
_COSINE_ORDERS = np.arange(1, 5)
_POINTS_PER_BIN = 8


class Step(NamedTuple):
    """The index of a term that adds `height` where p is above `level` times alpha."""

    term: int
    level: float
    height: float


FURTHER_STEPS = (Step(3, 2, 0.5), Step(4, 0.2, 0.25))


def evaluate_terms(z: np.ndarray, alpha: float, term_count: int) -> np.ndarray:
    """The first `term_count` terms at each |z|, on a new last axis.

    Only the first has a jump at the cut-off, and all vanish far above it.
    """
    cutoff = compute_cutoff(alpha)
    z = np.asarray(z, dtype=float)[..., None]
    frequencies = (_COSINE_ORDERS - 0.5) * np.pi
    relative = np.minimum(z / cutoff, 1)
    excess = np.maximum(z - cutoff, 0)
    ramp = 1 - relative**2
    terms = [
        z < cutoff,
        0.7 * ramp,
        # P-hacking moves results from just below the cut-off to just above it. With a negative
        # coefficient, this term is a preference for smaller p-values on both sides.
        0.7 * ramp + 0.55 * np.exp(-excess / 0.6),
        *(step.height * (z < compute_cutoff(step.level * alpha)) for step in FURTHER_STEPS),
        0.6 / _COSINE_ORDERS * np.cos(frequencies * relative),
        0.25 / _COSINE_ORDERS * np.cos(frequencies * np.minimum(excess / 2, 1)),
    ]
    return np.concatenate(terms, axis=-1)[..., :term_count]


def average_terms(bins: Bins, term_count: int) -> np.ndarray:
    """Each term's mean in each bin, shaped (bin, term)."""
    fractions = (np.arange(_POINTS_PER_BIN) + 0.5) / _POINTS_PER_BIN
    z = bins.edges[:-1, None] + np.diff(bins.finite_edges)[:, None] * fractions
    return bins.tile_signs(evaluate_terms(z, bins.alpha, term_count).mean(axis=1))


def get_prior_means(term_count: int) -> np.ndarray:
    return _PRIOR_MEANS[:term_count]


def compute_ratio_log_prior(log_ratio: np.ndarray) -> np.ndarray:
    """The skew-logistic log density of the log selection ratio."""
    x = _RATIO_LOCATION - log_ratio
    logistic = special.log_expit(x) + special.log_expit(-x)
    return np.log(2) + logistic + special.log_expit(_RATIO_SKEW * x)


def compute_selection_log_prior(selection: np.ndarray) -> np.ndarray:
    """The log density of the standardized coefficients on the last axis, up to a constant."""
    graded = (selection - get_prior_means(selection.shape[-1]))[..., 1:]
    return compute_ratio_log_prior(selection[..., :1]).sum(-1) - 0.5 * np.vecdot(graded, graded)


def draw_selection(count: int, term_count: int, rng: np.random.Generator) -> np.ndarray:
    """Standardized coefficients from their prior, shaped (draw, term)."""
    selection = rng.normal(get_prior_means(term_count), 1, (count, term_count))
    x = rng.logistic(size=(count, 1))
    is_reflected = rng.random(x.shape) > special.expit(_RATIO_SKEW * x)
    selection[:, :1] = _RATIO_LOCATION - np.where(is_reflected, -x, x)
    return selection
