"""Putting results beside the rows that they came from."""

import numpy as np
import pandas as pd

from zshrink.studies.arms import MEASURES, get_arms, list_forms
from zshrink.studies.convert import NUMERIC_COLUMNS
from zshrink.studies.grouping import factorize_study_ids
from zshrink.studies.names import parse_name
from zshrink.studies.reported import Columns, Reported, Results
from zshrink.studies.table import Studies, compute_study_weights, join_source_columns

_ID = r"\s*((study|exp|experiment|trial|sample|s|e)[ ._-]*)?({})\s*"
# The ids that may start again in each parent. A study recurs in reviews, but seldom in papers.
_LOCAL_IDS = dict.fromkeys(("paper", "author"), _ID.format(r"0*[1-3]([a-z]|\.0)?|a"))
_LOCAL_IDS |= dict.fromkeys(("review", "meta_analysis"), _ID.format(r"0*1([a-z]|\.0)?"))
_FIELDS = {"size": "counts", "time": "person_time", "sd": "means"}


def assemble_studies(
    reported: Reported, results: Results, source: pd.DataFrame, columns: Columns
) -> Studies:
    """`results` as `Studies`. Warns of the rows that can't be used, or raises if none can."""
    reported.problems.report()
    described = {role: source[column] for role, column in columns.items()}
    study = described.get("study")
    parents = [(role, columns[role]) for role in _LOCAL_IDS if role in columns]
    parents += [("author", name) for name in source if parse_name(str(name)).role == "author"]
    for role, parent in parents:
        if study is not None and _is_local(study, source[parent], _LOCAL_IDS[role]):
            study = source[parent].astype("str") + " / " + study.astype("str").replace("NA", None)
            reported.notes.append(f"Studies are numbered within {parent!r}.")
    study_codes = None if study is None else factorize_study_ids(study)
    table = {name: results[name] for name in NUMERIC_COLUMNS}
    table["weight"] = compute_study_weights(study_codes, reported.problems.clear)
    table["problem"] = reported.problems.as_text()
    measure = None
    if not reported.has_measure([""]).all():
        names = pd.array([measure.name or None for measure in reported.measures], dtype="str")
        measure = pd.Series(names.take(reported.measure_codes), source.index)
    return Studies(
        join_source_columns(pd.DataFrame(table, source.index, copy=False), source),
        source=source,
        signed=results["signed"],
        is_ratio=reported.is_ratio,
        df=np.where(reported.problems.clear, reported.df, np.inf),
        _t=results["t"],
        measure=measure,
        labels=described.get("label", study),
        study=study,
        study_codes=study_codes,
        meta_analysis=described.get("meta_analysis"),
        columns=columns,
        notes=tuple(dict.fromkeys(reported.notes)),
        **_collect_arms(reported, source.index),
    )


def _is_local(study: pd.Series, parent: pd.Series, pattern: str) -> bool:
    """Whether ids such as "Study 1" start again in each paper or meta-analysis."""
    pairs = pd.DataFrame({"study": study.array, "parent": parent.array}).dropna().drop_duplicates()
    counts = pairs["study"].astype("str").str.lower().value_counts()
    counts = counts[counts.index.str.fullmatch(pattern)]
    # Any id but "Study 1" may instead be that of a study that recurs, unless most parents have it.
    limits = np.where(counts.index.str.match(r"\s*[a-z]\D*0*1"), 1, pairs["parent"].nunique() / 2)
    return bool((counts > np.maximum(limits, 1)).any())


def _collect_arms(reported: Reported, index: pd.Index) -> dict[str, pd.DataFrame]:
    """The fields of `Studies` that hold arms, with NaN on rows whose result isn't theirs."""
    arms = get_arms(reported)
    fields: dict[str, pd.DataFrame] = {}
    for form in list_forms(reported):
        roles = [f"{arm}_{part}" for arm in ("control", "treatment") for part in form]
        frame = pd.DataFrame({role: arms[role] for role in roles}, index)
        fields.setdefault("reported_arms", frame)
        if (rows := reported.rests_on_arms & reported.has_measure(MEASURES[form])).any():
            fields[_FIELDS[form[1]]] = frame.where(np.tile(rows, (len(roles), 1)).T)
    return fields
