"""Converting a file's columns of text to numeric types, where that loses nothing."""

import re
from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from zshrink.tables.cells import BLANK, NUMBER, CellError, DecimalMark, cast_to_floats, match_cells
from zshrink.tables.column import SAMPLE_SIZE, Column, sample_cells

MAX_EXACT_INTEGER = 10**15  # a float, and so a spreadsheet, holds no more digits exactly

_POINT_NUMBER = r"[+-]?([\d.e+-]+|inf|\d{1,3}(,\d{3})+(\.\d+)?)"
_DIGITS_LOST_IN_FLOAT = r"[.,]\d*0($|[eE])|[eE]-\d{3}|^[1-9]\d*\.\d{3}$"


def infer_dtypes(
    frame: pd.DataFrame, mark: DecimalMark, keep_digits: Collection[Hashable] = ()
) -> pd.DataFrame:
    """`frame` with its columns of numbers as numbers. Codes such as 007 stay text.

    So does a column in `keep_digits` whose text says more than a float would, as 0.050 does of its
    rounding, or a count of 1.200 of its thousands.
    """
    columns = {name: _infer_dtype(frame[name], mark, name in keep_digits) for name in frame}
    return pd.DataFrame(columns, index=frame.index, copy=False)


def downcast_integers(cells: pd.Series) -> pd.Series:
    """Floats as integers if all of them are, so that the year 2011 isn't written as 2011.0."""
    values = cells.to_numpy()
    if (np.floor(values[:SAMPLE_SIZE]) < values[:SAMPLE_SIZE]).any():
        return cells
    is_missing = np.isnan(values)
    is_integer = (np.floor(values) == values) & (np.abs(values) < MAX_EXACT_INTEGER)
    if is_missing.all() or not (is_integer | is_missing).all():
        return cells
    return cells.astype("Int64" if is_missing.any() else "int64")


def _infer_dtype(cells: pd.Series, mark: DecimalMark, keep_digits: bool) -> pd.Series:
    # Without other decimal commas in the table, "1,2" may well be a list.
    pattern = f"^({NUMBER if mark.symbol == ',' else _POINT_NUMBER}|{BLANK})$"
    if cells.dtype != "str" or not match_cells(sample := sample_cells(cells), pattern).all():
        return cells
    text = pa.chunked_array(pa.array(cells))
    if not match_cells(sample, r"\.\d{3}").any() and _has_codes(text):
        return cells
    values = None if mark.symbol == "," else cast_to_floats(text)
    if values is None:
        column = Column(cells, mark)
        numbers = column.read_numbers()
        has_text = not match_cells(column.distinct_text[0], pattern).all()
        if has_text or (numbers.error > CellError.EMPTY).any():
            return cells
        values = numbers.value
    if keep_digits:
        is_candidate = np.asarray(pc.ends_with(text, "0").fill_null(False)) | (values < 0.001)
        candidates = text.filter((is_candidate | (values > 1)) & (values < 1000))
        if match_cells(candidates, _DIGITS_LOST_IN_FLOAT).any():
            return cells
    return downcast_integers(pd.Series(values, index=cells.index, copy=False))


def _has_codes(text: pa.ChunkedArray) -> bool:
    """Whether the cells are identifiers: 007, a long serial number, or section 1.10 beside 1.1."""
    lengths = pc.binary_length(text)
    is_suspect = pc.or_(pc.starts_with(text, "0"), pc.greater(lengths, 15))
    if match_cells(text.filter(pc.and_(is_suspect, pc.ascii_is_decimal(text))), "..").any():
        return True
    if (pc.max(lengths).as_py() or 0) > len("99.10"):
        return False
    distinct = set(pc.unique(text).drop_null().to_pylist())
    is_dotted = all(cell.replace(".", "", 1).isdigit() and "." in cell for cell in distinct)
    sections = [cell for cell in distinct if re.fullmatch(r"[1-9]\d?\.[1-9]", cell)]
    return is_dotted and any(f"{section}0" in distinct for section in sections)
