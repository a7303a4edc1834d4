"""Results from confidence intervals, and what an interval's shape says about its scale."""

import numpy as np
from scipy.special import ndtri, stdtridf

from zshrink.errors import warn
from zshrink.studies.reported import Reported, Results
from zshrink.tables.cells import get_rounding_error
from zshrink.tables.layout import count_rows

# How far from the midpoint an estimate may lie beyond its rounding, relative to the half-width.
MAX_SYMMETRIC_OFFSET = 0.1
MAX_PLAUSIBLE_OFFSET = 0.3

_ROLES = ("estimate", "lower", "upper")


class Intervals:
    """Estimates and their limits, with logarithms taken on the rows that are `logged`."""

    def __init__(self, reported: Reported, logged: np.ndarray | bool) -> None:
        self.numbers = [reported.numbers[role] for role in _ROLES]
        self.logged = np.broadcast_to(logged, reported.positions.size)
        self.center, self.low, self.high = (reported.get_values(role, logged) for role in _ROLES)
        is_inside = (self.low <= self.center) & (self.center <= self.high)
        self.is_valid = is_inside & (self.low < self.high)
        self.width = self.high - self.low
        self.multiplier = reported.compute_multiplier()
        self.se = self.width / (2 * self.multiplier)
        # The estimate's distance from the midpoint, relative to the half-width.
        self.offset = np.abs(2 * self.center - self.low - self.high) / self.width

    def is_asymmetric(self, min_offset: float) -> np.ndarray:
        """Whether each row's offset is above `min_offset`, however its numbers were rounded."""
        is_above = self.offset > min_offset
        parts = [numbers.take_rows(is_above) for numbers in self.numbers]
        decimals = np.array([part.count_decimals() for part in parts])
        decimals = np.maximum(decimals, decimals.any(axis=0))  # beside 0.5, a stored 2 was 2.0
        is_logged = self.logged[is_above]
        values = np.array([part.value for part in parts])
        scales = np.where(is_logged, values, 1)
        center, low, high = get_rounding_error(decimals) / scales
        slack = (2 * center + low + high) / self.width[is_above]
        is_above[is_above] = self.offset[is_above] - slack > min_offset
        return is_above


def check_limits(reported: Reported, rows: np.ndarray) -> None:
    center, low, high = map(reported.get_values, _ROLES)
    reported.flag_rows(rows & (low > high), "lower", "is above the upper limit")
    is_outside = (center < low) | (center > high)
    reported.flag_rows(rows & is_outside, "estimate", "is outside its interval")


def infer_df_from_limits(reported: Reported) -> None:
    """Beside a t statistic, the width of an interval in standard errors gives its df."""
    if reported.has_role("df") or not all(map(reported.has_role, ("t", "se", "lower"))):
        return
    se, low, high = (reported.numbers[role] for role in ("se", "lower", "upper"))
    se_error, low_error, high_error = (
        get_rounding_error(part.count_decimals()) for part in (se, low, high)
    )
    width = high.value - low.value
    multiplier = width / (2 * se.value)
    excess = multiplier / ndtri(0.5 + reported.level / 2) - 1
    is_clear = excess > 10 * (se_error / se.value + (low_error + high_error) / width)
    df = stdtridf(0.5 + reported.level / 2, np.where(is_clear, multiplier, np.nan))
    if (rows := (df > 0.9) & (se.value > 0) & ~reported.needs_log).any():
        reported.df[rows] = df[rows]
        reported.notes.append("The degrees of freedom were inferred from the intervals.")


def convert_intervals(reported: Reported, rows: np.ndarray) -> Results:
    """Standard errors from the widths of intervals."""
    low, high = (reported.require_numbers(rows, role) for role in ("lower", "upper"))
    check_limits(reported, rows)
    reported.flag_rows(rows & (low == high), "lower", "equals the upper limit")
    is_impossible = reported.needs_log & (low <= 0)
    reported.flag_rows(rows & is_impossible, "lower", "is not above 0, as a ratio's must be")
    is_level = (reported.level > 0) & (reported.level < 1)
    reported.flag_rows(rows & ~is_level, "level", "is not a confidence level")
    intervals = Intervals(reported, reported.needs_log)
    if (
        suspect := rows & reported.problems.clear & intervals.is_asymmetric(MAX_PLAUSIBLE_OFFSET)
    ).any():
        where = f" ({count_rows(suspect)})" if rows.size > 1 else ""
        warn(
            "An estimate lies far from the middle of its interval, which is likely a typing error"
            f"{where}. Its significance was kept."
        )
    results = {"estimate": intervals.center, "se": _compute_se(intervals)}
    # A limit printed as exactly no effect may have been on either side of it.
    if (at_null := (intervals.low == 0) | (intervals.high == 0)).any():
        decimals = np.max(
            [part.take_rows(at_null).count_decimals() for part in intervals.numbers], 0
        )
        error = get_rounding_error(np.maximum(decimals, reported.needs_log[at_null]))
        error = np.minimum(error / intervals.width[at_null], 0.5)
        cutoff = ndtri(0.5 + reported.level[at_null] / 2)
        results["z_min"], results["z_max"] = np.full((2, rows.size), np.nan)
        results["z_min"][at_null] = cutoff * (1 - error) / (1 + error)
        results["z_max"][at_null] = cutoff * (1 + error) / (1 - error)
    return results


def _compute_se(intervals: Intervals) -> np.ndarray:
    """From the width; from the limit nearer to no effect if the interval is not symmetric.

    That limit decides whether a profile, exact or bootstrap interval is significant.
    """
    distance = np.abs(intervals.center)
    inner_limit = np.where(intervals.center < 0, -intervals.high, intervals.low)
    rows = intervals.is_asymmetric(MAX_SYMMETRIC_OFFSET)
    inner_width = distance - inner_limit
    # An estimate that was rounded to its limit still lies some way from it.
    np.copyto(inner_width, np.minimum(distance, intervals.width) / 2, where=inner_width == 0)
    # A mistyped limit next to the estimate must not make a result look far more precise.
    half_width = np.where(rows, np.maximum(inner_width, intervals.width / 3), intervals.width / 2)
    is_contradicted = ((distance - half_width) * inner_limit <= 0) & (inner_width > 0)
    np.copyto(half_width, inner_width, where=is_contradicted & (rows | (inner_limit != 0)))
    return half_width / intervals.multiplier
