"""From a corpus's priors on the SNR to one prior on the effect."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zshrink.errors import InputError
from zshrink.models.corpus.classes import warn_outside_range
from zshrink.models.corpus.precision import predict_se_quantiles
from zshrink.priors.mixture import NormalMixture
from zshrink.utils.validation import check_positive

# Components are merged if their root mean squares and their directions in the (mean, SD) plane are
# this close. That moves a probability by about 1e-4 at most.
_LOG_SCALE_STEP = 0.1
_ANGLE_STEP = 0.1


def build_effect_prior(
    get_prior: Callable[[object, float, str], NormalMixture],
    classes: pd.DataFrame,
    quantiles: np.ndarray,
    se: float | None,
    unit_se: float | None,
) -> NormalMixture:
    """Average se x SNR over `classes`, each with a row of `quantiles` of its standard errors.

    `get_prior` takes a group, an se and a measure. `se` replaces the quantiles, and `unit_se`
    narrows them.
    """
    if se is not None and unit_se is not None:
        raise InputError("Give se or unit_se, not both.")
    if se is not None:
        quantiles = np.full((len(classes), 1), check_positive("se", se))
        limits = np.array([[classes["se_min"].min()], [classes["se_max"].max()]])
        warn_outside_range(quantiles[0], limits, "The prior may not apply to it.")
    elif unit_se is not None:
        quantiles = predict_se_quantiles(classes, quantiles, check_positive("unit_se", unit_se))
    priors = [
        get_prior(label, value, measure)
        for label, measure, row in zip(classes["label"], classes["measure"], quantiles, strict=True)
        for value in row
    ]
    weights = np.repeat(classes["size"], quantiles.shape[1])
    return mix_effect_priors(priors, quantiles.ravel(), weights)


def mix_effect_priors(
    priors: Sequence[NormalMixture], se: ArrayLike, weights: ArrayLike | None = None
) -> NormalMixture:
    """The distribution of se x SNR, where `se[i]` has weight `weights[i]` and prior `priors[i]`."""
    se = np.asarray(se, dtype=float)
    se_weights = np.ones(se.size) if weights is None else np.asarray(weights, dtype=float)
    scaled = [
        [weight * prior.weights, scale * prior.means, scale * prior.sds]
        for prior, scale, weight in zip(priors, se, se_weights, strict=True)
    ]
    components = np.hstack(scaled)
    masses, means, sds = components[:, components[0] > 0]
    with np.errstate(divide="ignore"):  # a point mass at 0 has its own cell
        log_scales = np.log(np.hypot(means, sds))
    cells = np.round([log_scales / _LOG_SCALE_STEP, np.arctan2(means, sds) / _ANGLE_STEP])
    _, cell = np.unique(cells + 0.0, axis=1, return_inverse=True)
    totals = np.bincount(cell, masses)
    cell_means = np.bincount(cell, masses * means) / totals
    variances = np.bincount(cell, masses * (sds**2 + (means - cell_means[cell]) ** 2)) / totals
    return NormalMixture(totals / totals.sum(), cell_means, np.sqrt(variances))
