"""Tables from files, streams and objects. Each format's library is imported when it is needed."""

import gzip
import io
import os
import sys
from collections.abc import Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from zshrink.errors import InputError, warn
from zshrink.tables.binary import read_binary
from zshrink.tables.cells import CAUSES, CellError, DecimalMark
from zshrink.tables.column import Column, detect_table_mark, sample_cells
from zshrink.tables.dtypes import infer_dtypes
from zshrink.tables.header import RoleGetter
from zshrink.tables.layout import MAX_BYTES, Table, check_size, count_rows, is_numeric
from zshrink.tables.names import find_column, is_unnamed, normalize_name, number_repeated_names
from zshrink.tables.totals import find_summary_rows
from zshrink.utils.formatting import format_names

# A path, "-" for standard input, a stream, a DataFrame, a dict of columns or an Arrow table.
type TableSource = str | os.PathLike[str] | IO[Any] | pd.DataFrame | Mapping[Any, Any]

EXTRA_FIELDS = "more cells than the header has, so a separator within a cell may lack quotes"

_ROW_NUMBER_NAMES = ("", "id", "no", "nr", "row", "index", "obs")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def _get_no_role(name: str) -> None:
    """The default vocabulary, which knows no column name."""


def is_table(source: object) -> bool:
    """Whether `source` is a table, or says where one is."""
    if isinstance(source, str | os.PathLike | pd.DataFrame | Mapping | io.IOBase):
        return True
    if isinstance(source, np.ndarray):
        return source.dtype.names is not None
    kind = type(source)
    is_frame = hasattr(kind, "columns") and (hasattr(kind, "to_pandas") or hasattr(kind, "collect"))
    return is_frame or hasattr(kind, "as_csv") or hasattr(source, "sd_eff")


def load_table(
    source: TableSource,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    get_role: RoleGetter = _get_no_role,
) -> Table:
    """The table in `source`, in which a file's numbers may still be text."""
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    if not is_table(source):
        raise InputError(f"Expected a path or a DataFrame, not {type(source).__name__}.")
    if hasattr(type(source), "as_csv"):  # a statsmodels summary
        source = source.as_csv()  # type: ignore[union-attr]
    if isinstance(source, str) and "\n" in source:
        source = io.StringIO(source)
    if isinstance(source, str | os.PathLike | io.IOBase):
        name = getattr(source, "name", "the stream") if isinstance(source, io.IOBase) else source
        try:
            table = _parse_bytes(_read_bytes(source), str(name).lower(), sheet, encoding, get_role)
        except MemoryError, Warning:
            raise
        except Exception as error:  # each library has errors of its own for a damaged file
            cause = str(getattr(error, "strerror", None) or error).rstrip(".")
            name = "standard input" if source == "-" else name
            raise InputError(f"Can't read {name}: {cause}.") from None
    else:
        table = Table(_convert_to_frame(source))
    mark = DecimalMark(decimal, is_stated=True) if decimal else detect_table_mark(table.frame)
    return replace(table, mark=mark)


def read_table(
    source: TableSource, *, sheet: str | int | None = None, get_role: RoleGetter = _get_no_role
) -> pd.DataFrame:
    """The table in a file, or on standard input for "-". A DataFrame is returned as it is."""
    if isinstance(source, pd.DataFrame):
        return source
    table = load_table(source, sheet, get_role=get_role)
    if table.has_extra_fields is not None and table.has_extra_fields.any():
        rows = count_rows(table.has_extra_fields)
        raise InputError(f"Can't read {source}: {rows}: {EXTRA_FIELDS}.")
    if not table.has_text_numbers:
        return table.frame
    frame = infer_dtypes(table.frame, table.mark)
    return frame.replace({name: {"NA": np.nan} for name in frame.select_dtypes("str")})


def read_numeric_column(table: pd.DataFrame, column: Hashable) -> np.ndarray:
    """A column of `table` as floats, NaN where a cell is empty; other text is an InputError."""
    cells = table[find_column(table, column)]
    if cells.ndim > 1:
        raise InputError(f"Several columns are called {column!r}. Rename all but one.")
    if cells.dtype.kind == "b":
        return cells.to_numpy(float, na_value=np.nan)
    numbers = Column(cells, detect_table_mark(table)).read_numbers()
    if (is_invalid := numbers.error > CellError.EMPTY).any():
        cell = str(cells.iloc[is_invalid.argmax()])[:40]
        cause = CAUSES[numbers.error[is_invalid][0]].partition(";")[0]
        raise InputError(f"In the column {column!r}, {cell!r} {cause} ({count_rows(is_invalid)}).")
    return numbers.value.copy()


def read_numbers(
    source: TableSource, column: Hashable = None, *, sheet: str | int | None = None
) -> np.ndarray:
    """The numbers in one column of a table, which needs no name if it is the only numeric one."""
    table = read_table(source, sheet=sheet)
    if column is None and len(table) == 1 and all(map(is_unnamed, table)):
        return np.concatenate([read_numeric_column(table, name) for name in table])
    column = _choose_numeric_column(table) if column is None else find_column(table, column)
    values = Column(table[column], detect_table_mark(table)).read_numbers().value
    is_summary = np.zeros(len(table), bool)
    for name in table.columns.drop(column):
        if table[name].dtype.kind == "O" or _is_row_numbers(table[name]):
            is_summary |= find_summary_rows(table[name], values)
    if is_summary.any() and not is_summary.all():
        warn(f"Left out totals and summary statistics ({count_rows(is_summary)}).")
        table = table[~is_summary]
    return read_numeric_column(table, column)


def _choose_numeric_column(table: pd.DataFrame) -> Hashable:
    numeric = [name for name, cells in table.items() if table.shape[1] == 1 or _has_numbers(cells)]
    if len(numeric) == 1:
        return numeric[0]
    found = f"None of {format_names(table.columns)} holds"
    if numeric:
        found = f"{format_names(numeric)} all hold"
    raise InputError(f"{found} numbers. Name the column to read with column= (--column).")


def _is_row_numbers(cells: pd.Series) -> bool:
    """Whether a column counts the rows, as an id does, or the index that R and pandas write."""
    if not (is_unnamed(cells.name) or normalize_name(cells.name) in _ROW_NUMBER_NAMES):
        return False
    return set(np.diff(pd.to_numeric(cells, errors="coerce").dropna())) == {1}


def _has_numbers(cells: pd.Series) -> bool:
    """Whether most cells are numbers, other than row numbers."""
    sample = sample_cells(cells).to_pylist()
    is_mostly_numeric = 2 * sum(map(is_numeric, sample)) > len(sample)
    return cells.dtype.kind in "iufO" and is_mostly_numeric and not _is_row_numbers(cells)


def _read_bytes(source: Any) -> bytes:
    if source == "-":
        source = getattr(sys.stdin, "buffer", sys.stdin)
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        _check_byte_count(path.stat().st_size)
        with path.open("rb") as file:
            return file.read() if path.is_file() else _read_bytes(file)
    content = io.BytesIO()
    while block := source.read(2**24):
        content.write(block.encode() if isinstance(block, str) else block)
        _check_byte_count(content.tell())
    return content.getvalue()


def _check_byte_count(count: int) -> None:
    if count > MAX_BYTES:
        raise InputError(f"it holds over {MAX_BYTES // 10**9} GB. Keep only the columns needed.")


def _parse_bytes(
    data: bytes, name: str, sheet: str | int | None, encoding: str | None, get_role: RoleGetter
) -> Table:
    if data.startswith(b"\x1f\x8b"):
        data = _read_bytes(gzip.GzipFile(fileobj=io.BytesIO(data)))
    if data.startswith(_WORKBOOK_SIGNATURES):
        from zshrink.tables.workbook import read_workbook

        return read_workbook(data, sheet, get_role)
    if (frame := read_binary(data, name.removesuffix(".gz"), sheet)) is not None:
        return Table(_convert_to_frame(frame))
    if sheet is not None:
        raise InputError(f"it is not a workbook, so it has no sheet {sheet!r}")
    from zshrink.tables.delimited import read_delimited

    return read_delimited(data, encoding, get_role)


def _convert_to_frame(source: Any) -> pd.DataFrame:
    if hasattr(type(source), "collect"):  # a Polars LazyFrame
        source = source.collect()
    elif hasattr(type(source), "summary_frame"):  # the result of statsmodels' combine_effects
        source = source.summary_frame()
    try:
        frame = source.to_pandas() if hasattr(type(source), "to_pandas") else pd.DataFrame(source)
    except ValueError as error:
        raise InputError(f"Can't make a table of these columns: {error}.") from None
    check_size(*frame.shape)
    if frame.columns.nlevels > 1:
        frame = frame.set_axis([" ".join(map(str, name)).strip() for name in frame], axis=1)
    if not frame.columns.is_unique:
        frame = frame.set_axis(number_repeated_names(frame), axis=1)
    return frame
