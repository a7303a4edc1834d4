"""Columns that qualify a p-value: its comparator, its tails and any adjustment."""

import re

import numpy as np
import pandas as pd

from zshrink.studies.names import ADJUSTMENTS
from zshrink.tables.cells import MISSING_NUMBER, match_cells
from zshrink.tables.column import Column, convert_to_text, sample_cells
from zshrink.tables.names import normalize_name, split_words

_ONE_SIDED = r"^\(?(one|1)[-_. ]?(tail|tailed|sided)(\)|$| p\b|.*\btest\b)"
_SIDED = "(tail|tailed|sided)(test)?"
_TAIL_WORDS = {"tail", "tails", "tailed", "sided", "sides", "sidedness"}
_THAN = "([ _-]?(than|or|equal|to))*"
# For each role, the cells that give each value. An empty cell has the last value.
_CELLS: dict[str, dict[float, str]] = {
    "operator": {
        -1: f"^(<=?|=<|lte?|le|less{_THAN})$",
        1: f"^(>=?|gte?|ge|(greater|more){_THAN})$",
        0: "^('?==?|eq|equals?( to)?|exact)$",
    },
    "tails": {
        1: r"^(1|one|less|greater|left|right|lower|upper|smaller|larger)(\D|$)",
        2: r"^(2|two|both)(\D|$)",
    },
    "adjustment": {1: ADJUSTMENTS, 0: ""},
}
# Headings of yes-or-no columns, with the values of yes and of no. An inexact p has no known side.
_FLAGS: dict[str, dict[str, tuple[float, float]]] = {
    "operator": {
        "p?(value)?truncated|p(value)?(is)?(censored|upperbound|lessthan)": (-1, 0),
        "p(value)?(is)?exact|(is)?exactp(value)?": (0, np.nan),
    },
    "tails": {f"(is)?(one|1){_SIDED}": (1, 2), f"(is)?(two|2){_SIDED}": (2, 1)},
    "adjustment": {"(p|pvalue|multiplicity)(is)?(adjust|correct).*": (1, 0)},
}
_YES = "^(1|y|yes|true)$"
_NO = "^(0|n|no|false)$"


def is_qualifier(cells: pd.Series, role: str) -> bool:
    """Whether a column has `role` by its cells, although its heading is not a usual one."""
    heading = normalize_name(cells.name)
    if (role, heading) == ("tails", "side"):  # left and right may be sides of the body
        return bool(match_cells(sample_cells(cells), r"^(1|2|one|two)(\D|$)").all())
    is_flag = _get_flag_values(heading, role) is not None
    is_of_tails = role == "tails" and not _TAIL_WORDS.isdisjoint(split_words(cells.name))
    is_possible = is_flag or is_of_tails or (role in _CELLS and cells.dtype.kind == "O")
    if not is_possible or re.search("^ci|ci$|conf|interval", heading):
        return False
    if is_flag or is_of_tails or role == "operator":
        text = sample_cells(cells)
        pattern = "|".join([_YES, _NO] if is_flag else _CELLS[role].values())
        is_match = match_cells(text, pattern)
        if role == "operator":  # alone, these words give a direction
            is_match &= ~match_cells(text, "^(less|greater|more)$")
        return 2 * is_match.sum() > (~match_cells(text, MISSING_NUMBER)).sum()
    if role == "adjustment" and not re.search("method|correct|adjust|test", heading):
        return False  # Holm is an author's name, too
    pattern = _ONE_SIDED if role == "tails" else ADJUSTMENTS
    return bool(match_cells(convert_to_text(cells), f"(?i){pattern}").any())


def parse_qualifier(column: Column, role: str) -> np.ndarray:
    """Each row's value of `role`, as in `_CELLS`, or NaN if its cell gives none."""
    text, codes = column.distinct_text
    heading = normalize_name(column.cells.name)
    cases = list(_CELLS[role].items())
    default = cases[-1][0]
    if flags := _get_flag_values(heading, role):
        cases = [*zip(flags, (_YES, _NO), strict=True), *cases]
    elif role == "tails" and match_cells(text, _ONE_SIDED).any():
        is_of_notes = _TAIL_WORDS.isdisjoint(split_words(column.cells.name))
        cases = [(1, f"{_ONE_SIDED}|^1$"), (2, "")] if is_of_notes else cases
    values, patterns = zip((default, MISSING_NUMBER), *cases, strict=True)
    return np.select([match_cells(text, pattern) for pattern in patterns], values, np.nan)[codes]


def _get_flag_values(heading: str, role: str) -> tuple[float, float] | None:
    flags = _FLAGS.get(role, {})
    return next((flags[pattern] for pattern in flags if re.fullmatch(pattern, heading)), None)
