"""From what each row reports to its result, by the most exact route that the row offers."""

import re
from collections.abc import Iterator

import numpy as np

from zshrink.numerics.student_t import convert_t_to_z
from zshrink.studies.arms import convert_arms, list_arm_measures
from zshrink.studies.intervals import check_limits, convert_intervals, infer_df_from_limits
from zshrink.studies.names import FISHERS_Z, parse_measure
from zshrink.studies.reported import Reported, Results
from zshrink.studies.statistics import convert_statistics, infer_df
from zshrink.tables.names import normalize_name

NUMERIC_COLUMNS = ("estimate", "se", "z", "z_min", "z_max")

_RESULT_ROLES = ("estimate", "se", "variance", "lower", "correlation", "z", "t", "p", "log_p")


@np.errstate(all="ignore")  # rows with a problem go through the arithmetic too
def convert_reported(reported: Reported) -> Results:
    """Each row's result, once `reconcile_columns` has settled how to read it."""
    estimate = reported.require_numbers(reported.numbers["estimate"].is_given, "estimate")
    is_impossible = reported.needs_log & (estimate <= 0)
    reported.flag_rows(is_impossible, "estimate", "is not above 0, as a ratio must be")
    infer_df(reported)
    infer_df_from_limits(reported)
    results = dict.fromkeys((*NUMERIC_COLUMNS, "t"), reported.empty.value)
    results["signed"] = np.ones(estimate.size, bool)
    remaining = reported.problems.clear
    for role, is_offered in _list_routes(reported):
        if (rows := remaining & is_offered).any():
            for name, values in _convert_route(reported, rows, role).items():
                results[name] = values if rows.all() else np.where(rows, values, results[name])
            remaining &= ~rows
    for role in filter(reported.has_role, _RESULT_ROLES):
        reported.flag_rows(remaining & ~reported.numbers[role].is_given, role, "is empty")
    reported.flag_rows(remaining, "estimate", "has no standard error or interval")
    if any(np.any(part.is_percent) for role, part in reported.numbers.items() if role != "level"):
        reported.notes.append("Percentages were read as fractions.")
    is_unusable = np.flatnonzero(~reported.problems.clear)
    for name in NUMERIC_COLUMNS:  # as copies, since some are the user's own arrays
        results[name] = results[name].copy()
        results[name][is_unusable] = np.nan
    return results


def _list_routes(reported: Reported) -> Iterator[tuple[str, np.ndarray]]:
    """Each route, most exact first, with the rows that offer it."""
    numbers = reported.numbers
    has_estimate = numbers["estimate"].is_given
    if "z_operator" in reported.columns:
        has_estimate &= reported.sides.get("z", 0) == 0
    for role in ("se", "variance"):
        yield role, has_estimate & numbers[role].is_given
    has_limits = numbers["lower"].is_given | numbers["upper"].is_given
    for role in reported.sides:  # a one-sided interval lacks a limit, and leaves the row to these
        is_one_sided = np.isfinite(numbers["lower"].value) != np.isfinite(numbers["upper"].value)
        has_limits &= ~(is_one_sided & numbers[role].is_given)
    yield "interval", has_estimate & has_limits
    others = [role for role in _RESULT_ROLES[4:] if reported.has_role(role)]
    if list_arm_measures(reported):
        is_given = [numbers[role].is_given for role in reported.columns if "control_" in role]
        is_last_route = not others and not reported.has_role("estimate")
        yield "arms", np.any(is_given, axis=0) | is_last_route
    for role in others:
        yield role, numbers[role].is_given


def _convert_route(reported: Reported, rows: np.ndarray, role: str) -> Results:
    if reported.has_role("df"):
        reported.require_numbers(rows & np.isnan(reported.df), "df")
    reported.flag_rows(rows & (reported.df <= 0), "df", "is not above 0")
    if role in ("z", "t", "p", "log_p"):
        return convert_statistics(reported, rows, role)
    if role == "arms":
        results = convert_arms(reported, rows)
    elif role == "interval":
        results = convert_intervals(reported, rows)
    elif role == "correlation":
        results = _convert_correlations(reported, rows)
    else:
        results = _convert_se(reported, rows, role)
    t = results["estimate"] / results["se"]
    reported.flag_rows(rows & np.isinf(t), "se", "is too small for its estimate")
    z = convert_t_to_z(t, reported.df) if np.isfinite(reported.df).any() else t
    magnitude = np.abs(z)
    z_min = np.fmin(results["z_min"], magnitude) if "z_min" in results else magnitude
    z_max = np.fmax(results["z_max"], magnitude) if "z_max" in results else magnitude
    return results | {"t": t, "z": z, "z_min": z_min, "z_max": z_max}


def _convert_se(reported: Reported, rows: np.ndarray, role: str) -> Results:
    value = reported.require_numbers(rows, role)
    reported.flag_rows(rows & (value <= 0), role, "is not above 0")
    is_mixed = reported.numbers[role].is_percent != reported.numbers["estimate"].is_percent
    reported.flag_rows(rows & is_mixed, role, "and the estimate are not both percentages")
    if reported.has_role("lower"):
        check_limits(reported, rows)
    se = value if role == "se" else np.sqrt(value)
    if reported.has_ratio_se.any():
        se = np.where(reported.has_ratio_se, se / reported.get_values("estimate"), se)
    return {"estimate": reported.get_values("estimate", reported.needs_log), "se": se}


def _convert_correlations(reported: Reported, rows: np.ndarray) -> Results:
    """Fisher's transformation, whose variance is 1 / (n - 3)."""
    correlation, size = (reported.require_numbers(rows, role) for role in ("correlation", "n"))
    if re.fullmatch(FISHERS_Z, normalize_name(reported.columns["correlation"])):
        correlation = np.tanh(correlation)
    reported.flag_rows(rows & (np.abs(correlation) >= 1), "correlation", "is not between -1 and 1")
    reported.flag_rows(rows & (size <= 3), "n", "is not above 3")
    reported.set_measure(rows, parse_measure("Fisher's z"))
    reported.df[rows] = np.inf
    reported.notes.append("Correlations were put on the scale of Fisher's z.")
    return {"estimate": np.arctanh(correlation), "se": 1 / np.sqrt(size - 3)}
