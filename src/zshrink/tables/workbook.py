"""Tables from workbooks: xlsx, xls and ods."""

import io
import re
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from zshrink.errors import InputError, warn
from zshrink.tables.dtypes import downcast_integers
from zshrink.tables.header import RoleGetter, count_roles, find_header
from zshrink.tables.layout import HEAD_ROWS, MAX_BYTES, Table, build_table, is_numeric
from zshrink.utils.formatting import format_names

MAX_SHEET_CELLS = 50_000_000

_SETTINGS = "xl/workbook.xml"
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</c>)')
_FORMULA_CELL = re.compile(
    rb'<c (r="\w+")(?![^>]*t="(?:str|e)")[^>]*>'
    rb"<f\b[^>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>|<v ?/>)?</c>"
)


def read_workbook(data: bytes, sheet: str | int | None, get_role: RoleGetter) -> Table:
    """The table on `sheet`, or on the first of the sheets that look most like the data."""
    book = CalamineWorkbook.from_filelike(_prepare_archive(data))
    has_merges = b"opendocument" not in data[:200]  # calamine can't read those of an ods file
    names = _list_sheet_names(book, sheet)
    sheets = [book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names]
    scores = [_score_sheet(candidate, get_role) for candidate in sheets]
    best = max(scores)
    chosen, *ties = (one for one, score in zip(sheets, scores, strict=True) if score == best)
    if ties and best:
        warn(
            f"Read only the sheet {chosen.name!r}, though {format_names([t.name for t in ties])} "
            "may hold results too. Choose with sheet= (--sheet)."
        )
    table = _read_sheet(chosen, has_merges, get_role)
    if len(book.sheet_names) == 1:
        return table
    return replace(table, notes=(f"Read the sheet {chosen.name!r}.", *table.notes))


def _prepare_archive(data: bytes) -> io.BytesIO:
    """The workbook, checked for size, with formulas that were never calculated as error cells."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return io.BytesIO(data)
    prepared = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(prepared, "w") as copy:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"it unpacks to over {MAX_BYTES // 10**9} GB. Save it as CSV.")
        names = archive.namelist()
        is_stale = _SETTINGS in names and b"fullCalcOnLoad" in archive.read(_SETTINGS)
        for name in names:
            content = archive.read(name)
            if name.startswith("xl/worksheets/"):
                _check_extent(content)
                content = _mark_uncalculated(content, is_stale)
            copy.writestr(name, content)
    return io.BytesIO(prepared.getvalue())


def _check_extent(sheet: bytes) -> None:
    """A sheet is loaded as one rectangle, out to its furthest cells that hold something."""

    def count_cells(corners: list[tuple[bytes, bytes]]) -> int:
        letters = max((column for column, _ in corners), key=lambda c: (len(c), c), default=b"")
        width = sum(26**power * (letter - 64) for power, letter in enumerate(letters[::-1]))
        return width * max((int(row) for _, row in corners), default=0)

    stated = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet[:2000])
    if (size := count_cells(stated)) > MAX_SHEET_CELLS:  # which counts formatted blank cells too
        size = count_cells(_FILLED_CELL.findall(sheet))
    if size > MAX_SHEET_CELLS:
        raise InputError(
            f"a sheet spans {size:,} cells, and the limit is {MAX_SHEET_CELLS:,}. Delete cells "
            "that lie far from the table, or save it as CSV."
        )


def _mark_uncalculated(sheet: bytes, is_stale: bool) -> bytes:
    """Libraries that write formulas store no value, or 0 for all of them until recalculation."""
    values = {cell[2] or b"" for cell in _FORMULA_CELL.finditer(sheet)} if b"<f" in sheet else set()
    placeholders = {b"", b"0"} if is_stale and values <= {b"", b"0"} else {b""}
    if values.isdisjoint(placeholders):
        return sheet
    marked = rb'<c \1 t="inlineStr"><is><t>#UNCALCULATED!</t></is></c>'
    return _FORMULA_CELL.sub(
        lambda cell: cell.expand(marked) if (cell[2] or b"") in placeholders else cell[0], sheet
    )


def _list_sheet_names(book: CalamineWorkbook, sheet: str | int | None) -> list[str]:
    """The sheet that the user chose, or else the visible worksheets."""
    if sheet is None:
        sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        visible = [one for one in sheets if one.visible == SheetVisibleEnum.Visible]
        return [one.name for one in visible or sheets]
    for index, name in enumerate(book.sheet_names):
        if sheet == index or name.strip().casefold() == str(sheet).strip().casefold():
            return [name]
    raise InputError(f"it has no sheet {sheet!r}. Its sheets are {format_names(book.sheet_names)}.")


def _score_sheet(sheet: CalamineSheet, get_role: RoleGetter) -> int:
    """0 without numbers, and otherwise more for more known column names, up to 3."""
    rows = sheet.to_python(nrows=HEAD_ROWS)
    if not any(is_numeric(cell) for row in rows for cell in row):
        return 0
    return 1 + min(count_roles(find_header(rows, get_role).names, get_role), 2)


def _read_sheet(sheet: CalamineSheet, has_merges: bool, get_role: RoleGetter) -> Table:
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True) if sheet.height else []
    rows = [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows]
    first_row = sheet.start[0] if sheet.start else 0
    header = find_header(rows[first_row:], get_role)
    start = first_row + header.start
    cells = np.array(rows, dtype=object)
    is_filled = (cells != "").any(axis=1)
    for (top, left), (bottom, _) in (has_merges and sheet.merged_cell_ranges) or []:
        if start <= top < len(cells) and left < cells.shape[1]:
            cells[top + np.flatnonzero(is_filled[top : bottom + 1]), left] = cells[top, left]
    return build_table(pd.DataFrame(dict(enumerate(map(_build_column, cells[start:].T)))), header)


def _build_column(cells: np.ndarray) -> pd.Series:
    """One type if the cells have one, and otherwise each cell as it is."""
    values = [(cell.strip() or None) if isinstance(cell, str) else cell for cell in cells]
    column = pd.Series(values)
    if column.dtype == object:
        values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
        return pd.Series(values, dtype=object)
    return downcast_integers(column) if column.dtype.kind == "f" else column
