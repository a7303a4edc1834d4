"""Cochrane's RevMan exports, whose headings and pooled results lie among the studies."""

from itertools import chain

import numpy as np
import pandas as pd

from zshrink.studies.arms import MEASURES, RATIOS, compute_effect, find_arms, get_form
from zshrink.studies.names import parse_measure
from zshrink.studies.table import Export, append_columns
from zshrink.tables.cells import DecimalMark
from zshrink.tables.column import Column
from zshrink.tables.names import normalize_name

_LEVELS = ["comparison", "outcome", "subgroup"]
_VERSION_5_ROLES = {"estimate": "effectestimate", "se": "se", "study": "name"}
_WEB_ROLES = {"estimate": "mean", "se": "givse", "study": "study"}
_LIMIT_ROLES = {"lower": "cistart", "upper": "ciend"}


def read_revman(frame: pd.DataFrame, mark: DecimalMark) -> Export | None:
    """The studies, with their comparison, outcome, subgroup and measure; None for other tables."""
    names = {normalize_name(column): column for column in reversed(frame.columns)}
    is_web = names.keys() >= {"analysisnumber", "analysisname", "study"}
    if not (is_web or names.keys() >= {"comparisonnumber", "outcomenumber", "name"}):
        return None
    roles = (_WEB_ROLES if is_web else _VERSION_5_ROLES) | _LIMIT_ROLES
    columns = {role: names[name] for role, name in roles.items() if name in names}
    arms = find_arms(frame)
    cells = {role: Column(frame[name], mark) for role, name in (columns | arms).items()}
    numbers = {role: column.read_numbers().value for role, column in cells.items()}
    numbers = {role: np.full(len(frame), np.nan) for role in roles} | numbers
    text = pd.DataFrame({key: frame[name] for key, name in names.items()}).astype("str")
    text = text.replace({"": None, "NA": None})
    added = _describe_web_rows(text, numbers) if is_web else _describe_version_5_rows(text)
    is_study = ~added.pop("is_heading").to_numpy()
    if is_web and not (numbers["se"] > 0).any():
        columns.pop("se", None)
    se, low, high = (numbers[role] for role in ("se", "lower", "upper"))
    width = np.fmax(se, high - low)[is_study]
    if "estimate" not in columns or np.isnan(width).all():
        columns = {"study": columns["study"]}
    columns |= arms
    if len(columns) == 1:
        return None
    note = "Read a RevMan export."
    if not is_study.all():
        note += f" Left out its {(~is_study).sum():,} rows of headings and pooled results."
    studies = append_columns(frame, added)[is_study]
    return Export(studies, columns | {"measure": "measure"}, (note,), width == 0)


def _select_indexes(text: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Columns of whole numbers as text, with "0" where one is empty or absent."""
    numbers = text.reindex(columns=names).apply(pd.to_numeric, errors="coerce")
    return numbers.fillna(0).clip(0, 1e9).astype(int).astype("str")


def _describe_version_5_rows(text: pd.DataFrame) -> pd.DataFrame:
    """Each comparison, outcome and subgroup starts with a row of its own, which names it."""
    indexes = _select_indexes(text, [f"{level}number" for level in _LEVELS])
    is_first = ~indexes.duplicated()
    # Only a heading has these, so without any the user has already removed the headings.
    details = text.reindex(columns=["datatype", "effectmeasure", "z"])
    is_marked = (indexes["outcomenumber"] == "0") | details.notna().any(axis=1)
    is_heading = is_first & bool(is_marked.any() and not is_marked[~is_first].any())
    added = pd.DataFrame({"is_heading": is_heading})
    for depth, level in enumerate(_LEVELS, 1):
        number = indexes.iloc[:, :depth].agg(".".join, axis=1)
        is_title = is_heading & (indexes.iloc[:, depth:] == "0").all(axis=1)
        title = text["name"].where(is_title).groupby(number.array).transform("first").fillna("")
        added[level] = (number + " " + title).str.strip().where(indexes[f"{level}number"] != "0")
    measure = details["effectmeasure"].groupby(added["outcome"].array).transform("first")
    return added.assign(measure=measure.map(lambda name: parse_measure(name).name, "ignore"))


@np.errstate(all="ignore")
def _describe_web_rows(text: pd.DataFrame, numbers: dict[str, np.ndarray]) -> pd.DataFrame:
    """RevMan Web doesn't export the measure, so it is the one that gives the reported numbers."""
    indexes = _select_indexes(text, ["analysisgroup", "analysisnumber"])
    number = indexes[indexes.columns.intersection(text.columns)].agg(".".join, axis=1)
    outcome = (number + " " + text["analysisname"].fillna("")).str.strip()
    center, low, high = (numbers[role] for role in ("estimate", "lower", "upper"))
    in_logs = np.abs(center - np.sqrt(low * high)) < np.abs(center - (low + high) / 2)
    # A specific measure must reproduce four in five results of its outcome to outscore these.
    scores = {"difference": 0.8 * ~in_logs, "ratio": 0.8 * in_logs}
    for name in chain(*MEASURES.values()):
        if all(f"control_{part}" in numbers for part in get_form(name)):
            value, _ = compute_effect(name, numbers)
            expected = np.exp(value) if name in RATIOS else value
            scores[name] = np.isclose(center, expected, rtol=2e-3, atol=1e-5)
    means = pd.DataFrame(scores)[high > low].groupby(outcome.to_numpy()[high > low]).mean()
    means[means.columns[2:]] *= means[means.columns[2:]] > 0.8
    added = pd.DataFrame({"comparison": indexes["analysisgroup"], "outcome": outcome})
    measure = outcome.map(means.idxmax(axis=1)).astype("str")
    return added.assign(subgroup=text.get("subgroup"), measure=measure, is_heading=False)
