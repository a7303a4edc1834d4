"""Extracting a table from a grid of cells that also has titles, footnotes and empty rows."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.tables.cells import MISSING_NUMBER, DecimalMark
from zshrink.tables.names import number_repeated_names
from zshrink.utils.formatting import format_count

HEAD_ROWS = 100  # the header must be among these
MAX_BYTES = 2 * 10**9  # of a file, once unzipped
MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 1_000_000_000

_NUMERIC = re.compile(
    r"(?:[A-Za-z]{1,3}(?=[ <=>(]))?[ (\[<=>≤≥]*[-+−–]?[.,]?(?![\d.]+ ?%? ?CI)"
    r"\d[^A-Za-z]*(?:$|[eE][-+]?\d|to |CI|SE|[pP] ?[<=>])"
)
_FOOTNOTE = re.compile(
    r"(notes?|sources?|abbreviations?|legend)\b|```|[*†‡#].*[a-z]{2}|[a-z][.)] ", re.I
)
# What stands in for a result that is absent or not significant.
_PLACEHOLDER = re.compile(rf"{MISSING_NUMBER}|^n\.?s\.?$", re.I)


@dataclass(frozen=True)
class Table:
    """A table as loaded.

    Attributes
    ----------
    notes
        What was skipped or chosen in finding it.
    has_text_numbers
        Whether its numbers may still be text, as in a CSV file.
    has_extra_fields
        The rows that have more fields than the header, and so may be shifted.
    """

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    has_text_numbers: bool = False
    has_extra_fields: np.ndarray | None = None
    mark: DecimalMark = field(default_factory=DecimalMark)


@dataclass(frozen=True)
class Header:
    """The names of the columns, the row where the data start, and how many titles come first."""

    names: list[str]
    start: int
    title_count: int


def check_size(row_count: int, column_count: int) -> None:
    for unit, size, limit in (
        ("rows", row_count, MAX_ROWS),
        ("columns", column_count, MAX_COLUMNS),
        ("cells", row_count * column_count, MAX_CELLS),
    ):
        if size > limit:
            raise InputError(f"The table has {size:,} {unit}; the limit is {limit:,}. Split it.")


def is_numeric(cell: object) -> bool:
    """Whether a cell looks like data: a number, or a result or date made of numbers."""
    return bool(_NUMERIC.match(cell.strip()[:60])) if isinstance(cell, str) else True


def is_result(cell: object) -> bool:
    """Whether a cell is numeric, or takes the place of a number, as "#DIV/0!" does."""
    return is_numeric(cell) or bool(str(cell).strip() and _PLACEHOLDER.match(str(cell).strip()))


def count_rows(rows: np.ndarray, max_count: int = 5) -> str:
    """How many rows a mask holds, and the first of them, counting from 1 below the header."""
    numbers = np.flatnonzero(rows) + 1
    listed = ", ".join(map(str, numbers[:max_count]))
    if len(numbers) > max_count:
        listed += ", ..."
    return f"row {listed}" if len(numbers) == 1 else f"{len(numbers):,} rows: {listed}"


def build_table(
    frame: pd.DataFrame, header: Header, has_extra_fields: np.ndarray | None = None
) -> Table:
    """The cells below `header`, under its names, without empty rows or closing footnotes."""
    is_filled = np.array([cells.notna() for _, cells in frame.items()], bool, ndmin=2)
    names = np.array([*header.names, *[""] * frame.shape[1]][: frame.shape[1]], object)
    is_used = (names != "") | is_filled.any(axis=1)
    frame = frame.loc[:, is_used].set_axis(number_repeated_names(names[is_used]), axis=1)
    is_kept = is_filled.any(axis=0)
    footnotes = _find_footnotes(frame, np.flatnonzero(is_kept)[-HEAD_ROWS:])
    is_kept[footnotes] = False
    if frame.shape[1] == 1 and frame.dtypes.iloc[0] == "str":
        marked = np.flatnonzero(is_kept & frame.iloc[:, 0].str.startswith("#").to_numpy())
        comments = [row for row in marked.tolist() if _is_comment(frame.iloc[row, 0])]
        is_kept[comments] = False
        footnotes += comments
    skipped = {"above the header": header.title_count, "of notes": len(footnotes)}
    return Table(
        frame if is_kept.all() else frame[is_kept].reset_index(drop=True),
        tuple(f"Skipped {format_count(n, 'row')} {where}." for where, n in skipped.items() if n),
        has_text_numbers=True,
        has_extra_fields=None if has_extra_fields is None else has_extra_fields[is_kept],
    )


def _is_comment(cell: str) -> bool:
    return not (_PLACEHOLDER.match(cell) or cell[1:].isdigit())


def _find_footnotes(frame: pd.DataFrame, last_rows: np.ndarray) -> list[int]:
    """The last rows, from the first that starts like a note. A result is never among them."""
    tail: list[int] = []
    note_count = 0
    for row in last_rows[::-1]:
        first, *others = frame.iloc[row].dropna().iloc[:5]
        # As in "Skew:, 0.1, Prob(JB):, 0.6", below the coefficients of a statsmodels summary.
        is_setting = str(first).endswith(":") and len(others) == 3 and not is_result(others[1])
        if not is_setting and (len(others) > 3 or any(map(is_result, [first, *others]))):
            break
        tail.append(row)
        if is_setting or (_FOOTNOTE.match(first) and (not others or len(first.split()) > 2)):
            note_count = len(tail)
        elif others:
            break
    return tail[:note_count]
