"""Results from two arms: events and sizes, or means, SDs and sizes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from zshrink.errors import InputError
from zshrink.studies.names import get_arm_role, get_arm_unit, parse_measure
from zshrink.studies.problems import NO_EVENTS, ONLY_EVENTS
from zshrink.studies.reported import Columns, Reported, Results
from zshrink.tables.names import normalize_name
from zshrink.utils.formatting import format_names

ARMS = ("treatment", "control")
FORMS = {2: ("events", "size"), 3: ("mean", "sd", "size")}
RATIOS = ("OR", "RR", "Peto OR", "IRR")
# The measures that each form of arms gives; the first is its default.
MEASURES = {
    ("events", "size"): ("OR", "RR", "RD", "Peto OR"),
    ("events", "time"): ("IRR",),
    ("mean", "sd", "size"): ("MD", "SMD"),
}

_HOMONYMS = ("ni", "nt", "te", "ri")  # also a total size, an estimate or a correlation
# Headings of two numbers in a cell, and the names of those that are read.
_PAIRS = {
    r"\(?(events,? ?)?\(?\b(n|events) ?/ ?(n|total)\b\)?( ?\(%\))?": ("events", "total"),
    r"mean ?[(±] ?sd\)?": ("mean", "sd"),
    r"(events,? )?\bn ?\(%\)": ("events",),
}
_PARTS = ("events", "others", "size", "time", "mean", "sd")

type Arms = dict[str, np.ndarray]


def build_arm_roles(treatment: Any, control: Any) -> dict[str, Any]:
    """Each arm's (events, size) or (mean, SD, size), by role."""
    if treatment is None and control is None:
        return {}
    given = (treatment, control)
    is_ordered = all(
        isinstance(arm, list | tuple | np.ndarray) and np.iterable(arm) for arm in given
    )
    if not is_ordered or len(treatment) != len(control) or len(control) not in FORMS:
        raise InputError(
            "Give both treatment and control, each as (events, size) or each as (mean, sd, size)."
        )
    return dict(zip(list_roles(FORMS[len(control)]), [*treatment, *control], strict=True))


def split_arm_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """With a column for each number of cells such as "48/400", "48 (12%)" or "20.6 (10.1)"."""
    added: dict[str, pd.Series] = {}
    for name, (pattern, parts) in product(frame.select_dtypes(["str", "object"]), _PAIRS.items()):
        arm, count = re.subn(f"(?i){pattern}", "", str(name))
        if count and get_arm_role(f"{arm} mean"):
            numbers = frame[name].astype("str").str.extract(r"^([^/(±]*)[/(±]?([^()]*)")
            added |= {f"{arm.strip(' ,:')} {part}": numbers[i] for i, part in enumerate(parts)}
    return frame.assign(**{name: added[name] for name in added if name not in frame})


def find_arms(frame: pd.DataFrame, *, is_required: bool = False) -> Columns:
    """The columns of every form that both arms have in full."""
    found = defaultdict(list)
    for column in frame.columns:
        found[get_arm_role(column)].append(column)
    forms = [form for form in MEASURES if all(map(found.get, list_roles(form)))]
    if not forms and all(map(found.get, list_roles(("events", "others")))):
        forms = [("events", "others")]
    columns = {}
    for role in (role for form in forms for role in list_roles(form)):
        # An SD is preferred to a variance, and a count to a percentage.
        candidates = [c for c in found[role] if get_arm_unit(c) in (None, "time")] or found[role]
        candidates = [c for c in candidates if normalize_name(c) not in _HOMONYMS] or candidates
        if len(candidates) > 1 and is_required:
            raise InputError(
                f"The columns {format_names(candidates)} could each be {role}. Choose with "
                "treatment= and control= (--treatment-columns, --control-columns)."
            )
        if len(candidates) > 1:
            return {}
        columns[role] = candidates[0]
    return columns


def list_roles(parts: Sequence[str]) -> list[str]:
    return [f"{arm}_{part}" for arm in ARMS for part in parts]


def list_forms(reported: Reported) -> list[tuple[str, ...]]:
    roles = [role for role in reported.columns if role.startswith("control_")]
    parts = {role.removeprefix("control_").replace("others", "size") for role in roles}
    return [form for form in MEASURES if parts >= set(form)]


def get_form(measure: str) -> tuple[str, ...]:
    return next(form for form, names in MEASURES.items() if measure in names)


def list_arm_measures(reported: Reported) -> list[str]:
    return [name for form in list_forms(reported) for name in MEASURES[form]]


def swap_arms(reported: Reported) -> None:
    """Make the treatment arm the control, and the control arm the treatment."""
    for first in [role for role in reported.columns if role.startswith("control_")]:
        second = first.replace("control", "treatment")
        for mapping in (reported.columns, reported.numbers):
            mapping.update({first: mapping[second], second: mapping[first]})  # type: ignore[dict-item]


def get_arms(reported: Reported) -> Arms:
    """The numbers of both arms by role, as counts and SDs whatever units their headings name."""
    arms = {role: reported.get_values(role) for role in list_roles(_PARTS)}
    for arm in ARMS:
        events, others, size, sd = (f"{arm}_{part}" for part in ("events", "others", "size", "sd"))
        if reported.has_role(others):
            arms[size] = arms[events] + arms[others]
        unit = get_arm_unit(reported.columns.get(events))
        is_percent = reported.numbers[events].is_percent
        if reported.has_role(size) and (unit in ("percent", "rate") or np.any(is_percent)):
            divisor = np.where(is_percent, 1, 100 if unit == "percent" else 1)
            counts = np.round(arms[events] / divisor * arms[size])
            arms[events] = np.where(is_percent | bool(unit), counts, arms[events])
        unit = get_arm_unit(reported.columns.get(sd))
        if unit == "se":
            arms[sd] = arms[sd] * np.sqrt(arms[size].clip(0))
        elif unit == "variance":
            arms[sd] = np.copysign(np.sqrt(np.abs(arms[sd])), arms[sd])
    return arms


def convert_arms(reported: Reported, rows: np.ndarray) -> Results:
    """Treatment against control, by each row's measure or else the default for its form."""
    arms = get_arms(reported)
    forms = list_forms(reported)
    is_unnamed = reported.has_measure([""])
    # Beside estimates of an unknown measure, no default would be known to match them.
    if not (is_unnamed & reported.numbers["estimate"].is_given).any():
        reported.set_measure(rows & is_unnamed, parse_measure(MEASURES[forms[0]][0]))
        for form in forms[1:]:  # exports fill the forms that a row doesn't use with zeros
            key = "sd" if "sd" in form else "time"
            is_used = arms[f"control_{key}"] + arms[f"treatment_{key}"] > 0
            is_used &= (key == "sd") | ~(arms["control_size"] > 0)
            reported.set_measure(rows & is_unnamed & is_used, parse_measure(MEASURES[form][0]))
    names = list_arm_measures(reported)
    cause = f"measure is not one of {', '.join(names)}, which the arms can give; see measure="
    reported.problems.flag(rows & ~reported.has_measure(names), cause)
    reported.df[rows] = np.inf
    results = {name: np.full(rows.size, np.nan) for name in ("estimate", "se")}
    for name in names:
        if (picked := rows & reported.has_measure([name])).any():
            _check_arms(reported, picked, arms, get_form(name))
            for key, values in zip(results, compute_effect(name, arms), strict=True):
                np.copyto(results[key], values, where=picked)
            reported.is_ratio[picked] = name in RATIOS
            reported.notes.append(f"Computed the {name} of treatment against control.")
    return results


def compute_effect(measure: str, arms: Arms) -> tuple[np.ndarray, np.ndarray]:
    """Treatment against control, and the standard error; a ratio's on the log scale."""
    size = np.array([arms[f"{arm}_size"] for arm in ARMS])
    if measure in ("MD", "SMD"):
        mean, sd = (np.array([arms[f"{arm}_{part}"] for arm in ARMS]) for part in ("mean", "sd"))
        if measure == "MD":
            return mean[0] - mean[1], np.sqrt((sd**2 / size).sum(axis=0))
        df = size.sum(axis=0) - 2
        unbiased = np.exp(gammaln(df / 2) - gammaln((df - 1) / 2)) / np.sqrt(df / 2)
        g = unbiased * (mean[0] - mean[1]) / np.sqrt(((size - 1) * sd**2).sum(axis=0) / df)
        return g, np.sqrt((1 / size).sum(axis=0) + g**2 / (2 * size.sum(axis=0)))
    events = np.array([arms[f"{arm}_events"] for arm in ARMS])
    if measure == "Peto OR":
        total = size.sum(axis=0)
        cases = events.sum(axis=0)
        information = size.prod(axis=0) * cases * (total - cases) / (total**2 * (total - 1))
        return (events[0] - size[0] * cases / total) / information, information**-0.5
    correction = 0.5 * ((events == 0) | (events == size)).any(axis=0)
    cases = events + correction
    total = size + 2 * correction
    if measure == "OR":
        transformed = np.log(cases / (total - cases))
        variance = 1 / cases + 1 / (total - cases)
    elif measure == "IRR":
        cases = events + 0.5 * (events == 0).any(axis=0)
        transformed = np.log(cases / np.array([arms[f"{arm}_time"] for arm in ARMS]))
        variance = 1 / cases
    elif measure == "RR":
        transformed = np.log(cases / total)
        variance = 1 / cases - 1 / total
    else:
        transformed = events / size
        variance = cases * (total - cases) / total**3
    return transformed[0] - transformed[1], np.sqrt(variance.sum(axis=0))


def _has_only_fractions(reported: Reported) -> bool:
    """Whether no percentage exceeds 1, as where a spreadsheet stores 12% as 0.12."""
    events = [reported.numbers[role] for role in list_roles(["events"])]
    return not any(np.any(part.is_percent | (part.value > 1)) for part in events)


def _check_arms(reported: Reported, rows: np.ndarray, arms: Arms, form: tuple[str, ...]) -> None:
    for role in filter(reported.has_role, list_roles((*form, "others"))):
        reported.require_numbers(rows, role)
        value = arms[role]
        if get_arm_unit(reported.columns[role]) == "percent" and _has_only_fractions(reported):
            cause = 'could be percentages or fractions; add % to the cells, or call it "rate"'
            reported.flag_rows(rows, role, cause)
        if role.endswith(("events", "size", "others")):
            is_count = (value >= 0) & (np.abs(value - np.round(value)) <= 1e-6)
            reported.flag_rows(rows & ~is_count, role, "is not a count")
        elif role.endswith("sd"):
            reported.flag_rows(rows & (value < 0), role, "is below 0")
        elif role.endswith("time"):
            reported.flag_rows(rows & (value <= 0), role, "is not above 0")
    for events, size in zip(list_roles(["events"]), list_roles(["size"]), strict=True):
        if "sd" in form:
            reported.flag_rows(rows & (arms[size] < 2), size, "is below 2")
        elif "size" in form:
            reported.flag_rows(rows & (arms[size] == 0), size, "is 0")
            reported.flag_rows(
                rows & (arms[events] > arms[size]), events, "is above the arm's size"
            )
    totals = {part: arms[f"treatment_{part}"] + arms[f"control_{part}"] for part in form}
    if "sd" in form:
        reported.problems.flag(rows & (totals["sd"] == 0), "both arms' sd is 0")
    # Counts without an estimate are still valid, and an exact likelihood can use them.
    reported.rests_on_arms |= rows & reported.problems.clear
    if "events" in form:
        reported.problems.flag(rows & (totals["events"] == 0), NO_EVENTS)
        reported.problems.flag(rows & (totals["events"] == totals.get("size", -1)), ONLY_EVENTS)
