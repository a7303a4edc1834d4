"""Rows that have numbers but are not the table's studies: totals, and a second table below."""

import numpy as np
import pandas as pd

from zshrink.studies.names import get_header_role, normalize_name, parse_name
from zshrink.studies.reported import Reported
from zshrink.tables.cells import CellError
from zshrink.tables.header import count_roles
from zshrink.tables.totals import TOTAL, find_sums, match_labels

# A longer table comes from a program, which would put any total at its end.
TOTALS_WITHIN = 20_000

_POOLED = (
    rf"({TOTAL}|overall|pooled|summary|combined|[rf]e model|(fixed|random|common)[- ]effects?)"
    r"( (effect|estimate|result|model|wls))?( for .*|, (dl|iv|mh|m-h|reml|peto)\b.*)?|"
    "all (studies|trials)"
)


def flag_second_table(reported: Reported, frame: pd.DataFrame) -> None:
    """Under a header with other names, the same columns hold other things."""
    roles = list(filter(reported.has_role, reported.columns))
    is_text = np.all([reported.numbers[r].error == CellError.TEXT for r in roles[:2]], axis=0)
    names = [reported.columns[role] for role in roles]
    for row in np.flatnonzero(is_text)[:100]:
        cells = frame.iloc[row]
        is_repeat = all(normalize_name(cells[name]) == normalize_name(name) for name in names)
        if not is_repeat and count_roles(cells.tolist(), get_header_role) > 1:
            cause = "the row belongs to a second table, with another header"
            reported.problems.flag(np.arange(len(frame)) >= row, cause)
            return


def flag_pooled_rows(reported: Reported, frame: pd.DataFrame) -> None:
    """A total or a pooled result would count the other rows twice."""
    role = "label" if "label" in reported.columns else "study"
    last = slice(-TOTALS_WITHIN, None)
    tail = frame.iloc[last]
    labels = tail[reported.columns[role]] if role in reported.columns else tail.index.to_series()
    if labels.dtype.kind != "O" or len(frame) < 3:
        return
    names_studies = role == "study" or parse_name(str(labels.name)).role == "author"
    rows = match_labels(labels, _POOLED)
    # Among outcomes or terms, "Total" may be one of them, unless it is the sum of the rest.
    rows &= names_studies or labels[rows].str.contains("(?i)effect|model").all()
    summed = next(filter(reported.has_role, ["control_size", *reported.columns, "lower"]))
    values = reported.get_values(summed)[last]
    rows |= find_sums(labels, values, allow_blank=summed == "control_size")
    if not rows.all():
        cause = "the label names a total or a pooled result, not a study"
        reported.problems.flag(np.pad(rows, (len(frame) - len(tail), 0)), cause)
