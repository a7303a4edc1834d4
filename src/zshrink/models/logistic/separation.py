"""The directions in which the likelihood sets no bound on the coefficients.

Along such a direction no row's likelihood decreases: the predictors are collinear, or they separate
events from non-events. The posterior there has the prior's tail, and may be improper.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linprog

from zshrink.errors import InputError
from zshrink.models.logistic.likelihood import Counts
from zshrink.models.logistic.priors import get_scale, get_tail_df
from zshrink.priors.base import Distribution
from zshrink.tables.design_matrix import INTERCEPT
from zshrink.utils.formatting import format_names

# Columns of unit norm are dependent if a combination of them has a smaller norm than this.
_RANK_TOLERANCE = 1e-12
# A row lies on a separating hyperplane if it is nearer than this, in the predictors' SDs.
_MARGIN = 1e-7
_CONSTRAINTS_PER_ITERATION = 200
# A prior is wide if its scale exceeds this, in log odds across a predictor's range.
_WIDE_SCALE = 2.0


def find_null_space(x: np.ndarray) -> np.ndarray:
    """A basis, as columns, of the changes to the coefficients that change no row's log odds."""
    norms = _compute_column_norms(x)
    _, singular_values, directions = np.linalg.svd(np.linalg.qr(x / norms, mode="r"))
    null_space = directions[(singular_values > _RANK_TOLERANCE).sum() :].T
    return np.where(np.abs(null_space) > _MARGIN, null_space, 0) / norms[:, None]


def find_unbounded_directions(counts: Counts, mask: np.ndarray) -> np.ndarray:
    """A basis of the span of the unbounded directions that change only the coefficients in `mask`.

    That span is the null space of the rows that no hyperplane separates.
    """
    if not mask.any():
        return np.zeros((len(mask), 0))
    remaining = replace(counts, x=counts.x[:, mask], offsets=0 * counts.offsets).aggregate_rows()
    while (is_separated := _find_separated_rows(remaining)).any():
        remaining = remaining.select_rows(~is_separated)
    return np.eye(len(mask))[:, mask] @ find_null_space(remaining.x)


def format_affected(names: Sequence[str], directions: np.ndarray) -> str:
    """The names of the coefficients that change along `directions`."""
    return format_names(np.array(names, dtype=object)[directions.any(axis=1)], 8)


def check_proper(counts: Counts, names: Sequence[str], is_flat: np.ndarray) -> None:
    """Raise if the likelihood sets no bound on the coefficients that have flat priors."""
    directions = find_unbounded_directions(counts, is_flat)
    if directions.size and INTERCEPT in names and counts.events.sum() in (0, counts.trials.sum()):
        raise InputError(
            f"There are no {'non-events' if counts.events.any() else 'events'}, so under a flat "
            "prior the intercept is infinite and the posterior improper. Give the intercept a "
            'prior, such as intercept_prior="log-f(2, 2)", or use prior="jeffreys".'
        )
    if directions.size:
        raise InputError(
            f"The posterior is improper: the data set no bound on "
            f"{format_affected(names, directions)} (separation or collinearity), and nor does a "
            "flat prior. Use a proper prior, such as the default log-f(2, 2)."
        )


def find_unbounded_rays(
    counts: Counts, names: Sequence[str], priors: Sequence[Distribution], unbounded: np.ndarray
) -> dict[int, np.ndarray]:
    """For each coefficient with a wide prior, the ray along which it alone is unbounded, if any.

    `unbounded` holds the unbounded directions of all the coefficients together.

    In a cone of d dimensions, a t prior gives the posterior a tail of df + 1 − d degrees of
    freedom. Under complete separation with a flat intercept d is 2, so a Cauchy gives an improper
    posterior.
    """
    is_flat = np.array([not prior.proper for prior in priors])
    rays = {}
    for j in np.flatnonzero(unbounded.any(axis=1) & ~is_flat).tolist():
        directions = find_unbounded_directions(counts, is_flat | (np.arange(len(names)) == j))
        if get_tail_df(priors[j]) + 1 <= directions.shape[1]:
            raise InputError(
                f"{names[j]!r} separates events from non-events completely. With {priors[j]} on it "
                f"and a flat prior on {format_affected(names, directions * is_flat[:, None])}, the "
                "posterior is improper. Use the default log-f(2, 2), or a proper prior on every "
                'coefficient (as in intercept_prior="normal(0, 10)"), or method="mode".'
            )
        if directions.shape[1] == 1:
            ray = directions[:, 0] / directions[j, 0]
            log_odds_scale = np.abs(counts.x @ ray).max() * get_scale(priors[j])
            # Along a collinear ray this scale is rounding error, and the likelihood is constant.
            if log_odds_scale > (_MARGIN if np.isfinite(get_tail_df(priors[j])) else _WIDE_SCALE):
                rays[j] = ray
    return rays


def _compute_column_norms(x: np.ndarray) -> np.ndarray:
    norms = np.hypot.reduce(x, axis=0, initial=0)
    return np.where(norms > 0, norms, 1)


def _find_separated_rows(counts: Counts) -> np.ndarray:
    """The rows strictly on their outcome's side of a hyperplane that misclassifies no row.

    The linear program adds a row's constraint only once a solution violates it.
    """
    normalized = counts.x / _compute_column_norms(counts.x)
    basis, singular_values, _ = np.linalg.svd(normalized, full_matrices=False)
    z = basis[:, singular_values > _RANK_TOLERANCE] * np.sqrt(len(basis))
    if not z.size:
        return np.zeros(len(z), dtype=bool)
    signed = np.vstack([z[counts.events > 0], -z[counts.events < counts.trials]])
    is_active = np.zeros(len(signed), dtype=bool)
    cost = -signed.sum(axis=0)
    while True:
        normal = linprog(cost, -signed[is_active], np.zeros(is_active.sum()), bounds=(-1, 1)).x
        margins = np.where(is_active, 0, signed @ normal)
        if margins.min() >= -_MARGIN:
            has_one_outcome = (counts.events == 0) | (counts.events == counts.trials)
            return has_one_outcome & (np.abs(z @ normal) > 10 * _MARGIN)
        is_active[np.argsort(margins)[:_CONSTRAINTS_PER_ITERATION]] = True
