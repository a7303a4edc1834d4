"""Writing tables, with every digit kept and every label left as text."""

import datetime
import io
import json
import math
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from zshrink.errors import InputError
from zshrink.tables.dtypes import MAX_EXACT_INTEGER
from zshrink.tables.names import number_repeated_names
from zshrink.utils.atomic_write import PathLike, atomic_write
from zshrink.utils.progress import track_progress

SHEET_ROWS = 1_048_575
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767
_BATCH_ROWS = 5000

# What a spreadsheet would run on opening a CSV file, less the operators and results it wouldn't.
_FORMULA = r"^\s*(=\s*\S|[-+@].*[A-Za-z])"
_NO_FORMULA = (
    r"^(=+\s*[\d.,]*|[-+](inf|\s*[.,]?\d([^A-Za-z|!]|[eE][-+]?\d| to |CI[ :,]|[pP] ?[<=>])*))$"
)


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write `frame`, without its index, in the format that the suffix of `path` names."""
    write = get_table_writer(path, len(frame))
    frame = frame.set_axis(number_repeated_names(map(str, frame.columns)), axis=1)
    with atomic_write(path) as temporary_path:
        write(frame, temporary_path)


def get_table_writer(path: PathLike, row_count: int = 0) -> Callable[[pd.DataFrame, Path], None]:
    """What writes this kind of file. Call it before slow work, to refuse a bad name early."""
    target = Path(path)
    suffix = Path(target.name.lower().removesuffix(".gz")).suffix
    if suffix in (".csv", ".tsv", ".txt", ""):
        separator = "\t" if suffix in (".tsv", ".txt") else ","
        compression = "gzip" if target.suffix.lower() == ".gz" else None
        return partial(_write_text, separator=separator, compression=compression)
    writers = {".xlsx": _write_workbook, ".parquet": _write_parquet, ".json": _write_json}
    if target.suffix.lower() not in writers:
        raise InputError(f"Can't write {path}: end its name in .csv, .tsv, {', '.join(writers)}.")
    if suffix == ".xlsx" and row_count > SHEET_ROWS:
        raise InputError(f"A sheet holds {SHEET_ROWS:,} rows, not {row_count:,}. Write .csv.")
    return writers[suffix]


def _write_text(frame: pd.DataFrame, path: Path, separator: str, compression: str | None) -> None:
    columns = [_escape_formulas(cells) for _, cells in frame.items()]
    names = _escape_formulas(pd.Series(frame.columns, dtype="str"))
    text = [cells for cells in (names, *columns) if pa.types.is_large_string(cells.type)]
    with path.open("wb") as file, pa.output_stream(file, compression=compression) as stream:
        if any(pc.all(pc.string_is_ascii(cells)).as_py() is False for cells in text):
            stream.write("\ufeff".encode())  # without it, Excel garbles accents
        options = pyarrow.csv.WriteOptions(delimiter=separator)
        pyarrow.csv.write_csv(pa.table(columns, names.to_pylist()), stream, options)


def _escape_formulas(cells: pd.Series) -> pa.Array:
    if cells.dtype.kind in "iuf":
        return pa.array(cells)
    text = pa.array(cells.astype("str"), pa.large_string())
    is_formula = pc.match_substring_regex(text, _FORMULA)
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _NO_FORMULA))
    return pc.if_else(is_formula, pc.binary_replace_slice(text, 0, 0, "'"), text)


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    mixed = [name for name in frame if pd.api.types.infer_dtype(frame[name]).startswith("mixed")]
    frame.astype(dict.fromkeys(mixed, "str")).to_parquet(path, index=False)


def _iterate_rows(frame: pd.DataFrame, path: Path) -> Iterator[tuple[object, ...]]:
    """Rows of built-in Python values, with None for an empty cell."""
    with track_progress(None, f"Writing {path.name}", len(frame)) as progress:
        for start in range(0, len(frame), _BATCH_ROWS):
            batch = frame.iloc[start : start + _BATCH_ROWS]
            yield from zip(*(_list_values(cells) for _, cells in batch.items()), strict=True)
            progress.update(len(batch))


def _list_values(cells: pd.Series) -> list[object]:
    values = cells.to_numpy(object, na_value=None).tolist()
    is_builtin = cells.dtype == "str" or (cells.dtype == float and not np.isinf(cells).any())
    return values if is_builtin else list(map(_convert_value, values))


def _convert_value(value: object) -> object:
    if pd.isna(value) is True:
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else json.dumps(float(value))
    return value if isinstance(value, datetime.date) else str(value)


def _write_json(frame: pd.DataFrame, path: Path) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode
    names = list(frame.columns)
    records = (encode(dict(zip(names, row, strict=True))) for row in _iterate_rows(frame, path))
    path.write_text("[\n" + ",\n".join(records) + "\n]\n", encoding="utf-8")


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    if frame.shape[1] > SHEET_COLUMNS:
        raise InputError(f"A sheet holds at most {SHEET_COLUMNS:,} columns. Write .csv.")
    options = {"constant_memory": True, "tmpdir": path.parent, "remove_timezone": True}
    options |= {"default_date_format": "yyyy-mm-dd", "use_zip64": frame.size > 10**7}
    content = io.BytesIO()
    book = xlsxwriter.Workbook(content, options)
    sheet = book.add_worksheet("results")
    sheet.add_write_handler(str, _write_label)
    sheet.add_write_handler(int, _write_integer)
    sheet.freeze_panes(1, 0)
    for position, name in enumerate(frame.columns):
        sheet.set_column(position, position, min(max(len(name) + 2, 11), 40))
    try:
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for row, values in enumerate(_iterate_rows(frame, path), 1):
            for column, value in enumerate(values):
                if type(value) is float:  # most cells, and faster than `write`
                    sheet.write_number(row, column, value)
                elif value is not None:
                    sheet.write(row, column, value)
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        (cause,) = error.args
        traceback.clear_frames(cause.__traceback__)  # closes its ZipFile, before `content` is freed
        raise cause from None
    finally:
        with suppress(OSError):  # on a full disk, closing fails as writing did
            sheet.row_data_fh.close()
    path.write_bytes(content.getbuffer())


def _write_integer(sheet: Any, row: int, column: int, value: int) -> int | None:
    """As text if a sheet would round it; None leaves it to xlsxwriter."""
    return sheet.write_string(row, column, str(value)) if abs(value) >= MAX_EXACT_INTEGER else None


def _write_label(sheet: Any, row: int, column: int, text: str, *style: Any) -> int:
    """Text as text: never as a formula, a link or markup."""
    if len(text) > CELL_CHARACTERS:
        raise InputError(f"Row {row} has text longer than a sheet's cell can hold. Write .csv.")
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would pass it on as XML
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text, *style)
