"""A threshold on the effect or on the lift, and the scale that it is on."""

import numpy as np

from zshrink.errors import InputError
from zshrink.shrinkage.two_arm import Arms
from zshrink.studies.names import describe_measure
from zshrink.studies.table import Studies
from zshrink.utils.validation import check_finite

# A threshold below this ratio, and this many standard errors below the typical estimate, is a lift.
_MAX_LIFT_LIKE_RATIO = 0.5
_MIN_LIFT_LIKE_Z = 3


def name_measure(studies: Studies) -> str:
    """The usable rows' effect measure in words, such as "hazard ratio"."""
    usable = studies.usable
    if studies.table["se"][usable].isna().all():
        return "signal-to-noise ratio"
    measures = [] if studies.measure is None else studies.measure[usable].dropna().unique()
    if len(measures) == 1:
        return describe_measure(measures[0])
    return "ratio" if studies.is_ratio[usable].all() else "effect"


def transform_threshold(
    threshold: float, studies: Studies, arms: Arms | None
) -> tuple[np.ndarray, str]:
    """The threshold in each row's posterior's units (NaN if it doesn't apply), and its label."""
    value = check_finite("threshold", threshold)
    studies.require_one_measure("a threshold")
    label = f"{name_measure(studies)} {value:.10g}"
    if studies.table["se"].isna().all():
        if studies.is_ratio.any() or studies.table["estimate"].notna().any():
            raise InputError("A threshold needs the estimate's se, which isn't known.")
        return np.full(len(studies), value), label
    if studies.is_ratio[studies.usable].any():
        if arms is not None and _resembles_lift(value, studies):
            raise InputError(
                f"threshold is on the {name_measure(studies)}, where no effect is 1, so {value:g} "
                f"can only be meant as a lift. For a lift of {100 * value:+.10g}%, give "
                f"lift_threshold={value:g} (--lift-threshold {value:g})."
            )
        if value <= 0:
            raise InputError(f"For ratios, threshold is a ratio above 0, not {value:g}.")
        value = np.log(value)
    return np.where(studies.table["se"].isna(), np.nan, value), label


def transform_lift_threshold(
    lift: float, studies: Studies, arms: Arms | None
) -> tuple[np.ndarray, str]:
    """As `transform_threshold`, for the effect at which each row's lift is `lift`."""
    if check_finite("lift_threshold", lift) <= -1:
        raise InputError(f"lift_threshold must be above -1, such as 0.05 for +5%, not {lift:g}.")
    if arms is None or not arms.has_lift.any():
        raise InputError(
            "lift_threshold needs the arms' counts, or their means with a control mean well above "
            "0. For a threshold on the estimate's own scale, give threshold."
        )
    return arms.solve_effect(lift), f"lift {100 * lift:+.10g}%"


def _resembles_lift(value: float, studies: Studies) -> bool:
    """Whether `value` is implausible as a ratio, and closer to the estimates as a lift."""
    if not 0 < value < _MAX_LIFT_LIKE_RATIO:
        return -1 < value <= 0
    estimate, se = studies.table.loc[studies.usable, ["estimate", "se"]].median()
    distance = estimate - np.log(value)
    return bool(distance > max(_MIN_LIFT_LIKE_Z * se, abs(estimate - np.log1p(value))))
