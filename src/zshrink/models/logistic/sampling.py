"""The data and the settings with which Stan samples a logistic regression."""

from dataclasses import replace
from typing import Any

import numpy as np

from zshrink.fits.record import Record
from zshrink.models.logistic import reparameterization, separation
from zshrink.models.logistic.details import LogisticDetails
from zshrink.models.logistic.likelihood import Counts
from zshrink.models.logistic.mode import find_mode
from zshrink.models.logistic.priors import Priors, get_tail_df
from zshrink.priors.stan_data import build_prior_data

# After whitening, a near-normal posterior needs no metric adaptation, only a step size.
_NEAR_NORMAL_TUNING = {"metric": "unit_e", "iter_warmup": 100}
_SKEWED_TUNING = {"iter_warmup": 500, "adapt_delta": 0.9}
_SINH_TUNING = {"iter_warmup": 1000, "adapt_delta": 0.95, "max_treedepth": 12}
_CONICAL_TUNING = _SINH_TUNING | {"metric": "dense_e"}
# Where gradients dominate the time, 3 long leapfrog steps replace 7 short ones. That halves the
# time and keeps the tail ESS, which governs the intervals, but lowers the bulk ESS.
_LARGE_TUNING = {"metric": "unit_e", "iter_warmup": 60, "max_treedepth": 2, "adapt_delta": 0.6}
_MIN_LARGE_CELLS = 100_000
_MAX_SHORT_TRAJECTORY_SIZE = 100  # with more coefficients, the steps are too short
# Under separation, a t prior with more degrees of freedom gives a finite posterior mean and SD.
_MAX_HEAVY_TAIL_DF = 3


def plan_sampling(
    names: list[str], counts: Counts, priors: Priors | None, record: Record[LogisticDetails]
) -> tuple[reparameterization.Transform, dict[str, Any], Record[LogisticDetails]]:
    """The transform, the sampler's settings, and `record` with any unbounded coefficients noted."""
    priors = priors and priors.smooth_laplace()
    mode = find_mode(counts, priors)
    transform = reparameterization.Transform(mode.beta, mode.axes)
    is_near_normal = reparameterization.is_near_normal(counts, priors, mode)
    # Separation never gives a near-normal posterior, and the test for it is slow on many rows.
    mask = np.full(len(names), not is_near_normal)
    directions = separation.find_unbounded_directions(counts, mask)
    if directions.size:
        unbounded = separation.format_affected(names, directions)
        record = replace(record, details=replace(record.details, unbounded=unbounded))
    if priors is not None:
        marginals = priors.marginals
        rays = separation.find_unbounded_rays(counts, names, marginals, directions)
        transform = reparameterization.build_sinh_transform(counts, priors, mode, rays)
        mask = np.array([get_tail_df(p) <= _MAX_HEAVY_TAIL_DF or not p.proper for p in marginals])
        if directions.size and (heavy := separation.find_unbounded_directions(counts, mask)).size:
            record.warnings.append(
                f"The data set no bound on {separation.format_affected(names, heavy)}, so the "
                "posterior keeps the prior's heavy tail, and may have no mean or SD. Rely on "
                "medians and intervals, or use the default log-f(2, 2)."
            )
    elif directions.shape[1] > 2:
        record.warnings.append(
            "Several predictors separate events from non-events. Jeffreys' prior then gives a "
            "posterior of long, narrow ridges, on which Stan is slow and may fail. The default "
            'log-f(2, 2) and method="mode" do not have this problem.'
        )
    if directions.shape[1] == len(names) > 1:
        transform = reparameterization.build_conical_transform(counts, mode) or transform
    if transform.starts.size:
        return transform, _CONICAL_TUNING if transform.is_conical else _SINH_TUNING, record
    if not is_near_normal:
        return transform, _SKEWED_TUNING, record
    is_large = counts.x.size >= _MIN_LARGE_CELLS and len(names) <= _MAX_SHORT_TRAJECTORY_SIZE
    return transform, _LARGE_TUNING if is_large else _NEAR_NORMAL_TUNING, record


def build_stan_data(
    counts: Counts, priors: Priors | None, transform: reparameterization.Transform
) -> dict[str, Any]:
    row_count, size = counts.x.shape
    combinations, factors = priors.list_combinations() if priors else (np.empty((0, size)), [])
    return {
        "N": row_count,
        "P": size,
        "X": counts.x,
        "offsets": counts.offsets,
        "trials": counts.trials,
        "events": counts.events,
        "jeffreys": int(priors is None),
        "R": len(factors),
        "combinations": combinations,
        **build_prior_data(factors),
        "center": transform.center,
        "axes": transform.axes,
        "sinh_count": len(transform.starts),
        "is_conical": int(transform.is_conical),
    }
