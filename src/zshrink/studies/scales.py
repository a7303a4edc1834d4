"""Which estimates are ratios, and so must be logged. Where the table doesn't say, ask."""

import re

import numpy as np

from zshrink.errors import InputError
from zshrink.studies.agreement import measure_mismatch, select_best
from zshrink.studies.intervals import Intervals
from zshrink.studies.names import Measure, is_coefficient, parse_measure
from zshrink.studies.reported import Reported

_HINT = (
    "Say ratios=True (--ratios) if they are ratios, or ratios=False (--no-ratios) if they are "
    "not, or are logs already."
)
_NOTES = {
    "ratio": "Ratios were put on the log scale.",
    "log": "The estimates of ratios were taken to be logs already.",
}


def resolve_scale(reported: Reported, rows: np.ndarray) -> None:
    """Record whether `rows`, which have one measure, are ratios, and whether they need logging."""
    heading = parse_measure(str(reported.columns.get("estimate", "")))
    if "ratio" in reported.columns:  # beside its log, which is what is read
        heading = Measure(parse_measure(str(reported.columns["ratio"])).name, "log")
    named = reported.measures[reported.measure_codes[rows.argmax()]]
    if heading.scale and not named.scale:
        reported.set_measure(rows, heading)
    if reported.options.ratios is False:
        return
    scale = _infer_scale(reported.sample_rows(rows), named, heading)
    reported.is_ratio[rows] = scale in ("ratio", "log")
    reported.needs_log[rows] = scale == "ratio"
    if scale in _NOTES:
        reported.notes.append(_NOTES[scale])
    if not reported.has_role("lower") or is_coefficient(heading.name):
        return
    if scale is None:
        cause = "looks like a ratio among differences; see ratios="
        reported.flag_rows(rows & _is_symmetric_only(reported, logged=True), "estimate", cause)
    elif named.scale == "log":  # registries have logged and unlogged rows under one such label
        reported.needs_log[rows & _is_symmetric_only(reported, logged=True)] = True
        reported.needs_log[rows & _is_symmetric_only(reported, logged=False)] = False


def _is_symmetric_only(reported: Reported, *, logged: bool) -> np.ndarray:
    """Whether each interval is symmetric on one scale, and clearly not on the other."""
    own = Intervals(reported, logged)
    other = Intervals(reported, not logged)
    return own.is_valid & (own.offset < 0.05) & (other.is_asymmetric(0.1) | ~other.is_valid)


def _infer_scale(sample: Reported, named: Measure, heading: Measure) -> str | None:
    ratios = sample.options.ratios
    scale = named.scale or heading.scale
    if (named.scale, heading.scale) == ("ratio", "log"):
        scale = "log"
    if scale == "difference" and (named.scale or not ratios):
        return scale
    if ratios and scale != "log":
        return "ratio"
    column = sample.columns.get("estimate")
    estimate = sample.get_values("estimate")
    estimate = estimate[np.isfinite(estimate)]
    negative = (estimate < 0).sum() / max(estimate.size, 1)
    best_fit = _detect_symmetry(sample) if negative < 0.2 else "linear"
    if best_fit in (None, "either") and len(sample.routes) > 1:
        best_fit = _compare_scales(sample) or best_fit
    if scale == "log":
        return "ratio" if best_fit == "logs" else "log"
    if scale is None:
        if best_fit == "logs" and re.search(r"(?i)\bratio\b", named.name):
            return "ratio"
        _check_not_ratios(sample, estimate, best_fit)
        return None
    # A column of measures says "OR" of odds ratios and of their logs alike.
    is_doubtful = heading.scale != "ratio" and "measure" in sample.stated
    if best_fit == "logs":
        return "ratio"
    if is_doubtful and (is_coefficient(column) or negative >= 0.2):
        return "log"
    if (negative >= 0.2 and estimate.size > 1) or (
        is_doubtful and (negative or best_fit == "linear")
    ):
        why = "some are below 0" if negative else "the other columns fit them unlogged"
        raise InputError(
            f"The values in {column!r} are called ratios, but {why}, as if logged. {_HINT}"
        )
    return "ratio"


def _detect_symmetry(sample: Reported) -> str | None:
    """The scale on which most intervals are symmetric: "logs", "linear" or "either"."""
    linear = Intervals(sample, False)
    if not (rows := linear.is_valid).any():
        return None
    in_logs = (Intervals(sample, True).offset < linear.offset / 2) & (linear.offset > 0.02)
    if in_logs[rows].mean() > 0.5:
        return "logs"
    # Printed to two decimals, a narrow interval near 1 is as symmetric on both scales.
    in_either = np.abs(linear.center - np.sqrt(linear.low * linear.high)) <= 0.01
    in_either &= (linear.center > 0.5) & (linear.center < 2) & (linear.low > 0)
    return "either" if (in_logs | in_either)[rows].mean() > 0.5 else "linear"


def _compare_scales(sample: Reported) -> str | None:
    """The one scale, if any, on which the routes to z agree."""
    as_logs = [measure_mismatch(sample, {"needs_log": True, "has_ratio_se": x}) for x in (0, 1)]
    mismatches = [measure_mismatch(sample, {}), min(as_logs)]
    best = select_best(["linear", "logs"], mismatches)
    return best[0] if len(best) == 1 and max(mismatches) > 0.1 else None


def _check_not_ratios(sample: Reported, estimate: np.ndarray, best_fit: str | None) -> None:
    column = sample.columns.get("estimate")
    spans_one = estimate.size > 2 and 0 < estimate.min() < 1 < estimate.max()
    is_near_one = (
        spans_one and 0.7 < np.median(estimate) < 1.5 and not sample.has_role(sample.se_role)
    )
    if best_fit == "logs":
        why = "Their intervals or test statistics fit only their logs"
    elif not is_coefficient(column) and (best_fit == "either" or (not best_fit and is_near_one)):
        why = "They are positive and lie near 1"
    else:
        return
    raise InputError(
        f"Are the values in {column!r} ratios? {why}, and nothing names the measure. {_HINT}"
    )
