"""Tables from text with any separator: CSV, TSV and their relatives."""

import re
from collections import Counter
from dataclasses import replace
from itertools import islice

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from zshrink.errors import InputError
from zshrink.tables.cells import nullify_cells
from zshrink.tables.console import convert_console_table
from zshrink.tables.header import RoleGetter, find_header
from zshrink.tables.layout import HEAD_ROWS, MAX_BYTES, Table, build_table, check_size, is_numeric

_SEPARATORS = "\t;|, "  # on a tie the comma loses, since it also marks decimals
# A table has too few accents to tell Windows-1252 from the other Latin encodings, such as cp1250.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030", "big5"),
)
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")


def read_delimited(data: bytes, encoding: str | None, get_role: RoleGetter) -> Table:
    """The table in the bytes of a text file, with every cell as text."""
    data, notes = _convert_to_utf8(data, encoding)
    data = convert_console_table(data)
    if stated := re.match(rb'"?sep=(.)"?[ \t,;]*[\r\n]+', data):
        data = data[stated.end() :]
    head = b"".join(line[0] for line in islice(_LINE.finditer(data), HEAD_ROWS))
    scores = {separator: _score_separator(head, separator) for separator in _SEPARATORS}
    separator = stated[1].decode() if stated else max(scores, key=scores.__getitem__)
    _check_quotes(data, separator)
    fields = _split_fields(data, separator, _split_fields(head, separator).num_columns)
    rows = _list_rows(fields[:HEAD_ROWS])
    header = find_header(rows, get_role)
    rows = [row for row in rows[header.start :] if any(row)]
    names = header.names
    if (separator != "," or re.search(rb'[\r\n]"', head)) and _has_row_names(names, rows):
        names = ["", *names]
    fields = fields[header.start :]
    width = _choose_width(names, rows)
    columns = fields.columns[:width]
    has_extra_fields = None
    if fields.num_columns > width:
        has_extra_fields = np.asarray(fields[width].is_valid())
        # The last column takes the excess, so that none of the row's text is lost.
        excess = [cells.fill_null("") for cells in fields.columns[width - 1 :]]
        joined = pc.binary_join_element_wise(*excess, pa.scalar(separator, pa.large_string()))
        columns[-1] = pc.utf8_rtrim(joined, separator)
    frame = pd.DataFrame(dict(enumerate(map(_convert_to_series, columns))), copy=False)
    table = build_table(frame, replace(header, names=names), has_extra_fields)
    return replace(table, notes=(*notes, *table.notes))


def _convert_to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """The text as UTF-8, and a note if it was not Unicode."""
    if encoding is None:
        detected = chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS)
        encoding = detected["encoding"]
    if encoding is None:
        raise InputError("it is not text, a workbook, Parquet, or a file of Stata or R.")
    if encoding == "ascii":  # UTF-8 already
        return data, []
    try:
        text = data.decode(encoding).removeprefix("\ufeff").replace("\0", "")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{error}. Name its encoding with encoding= (--encoding).") from None
    note = f"Read the text as {encoding}; if labels look wrong, set encoding=."
    return text.encode(), [] if re.search("(?i)utf", encoding) else [note]


def _split_fields(data: bytes, separator: str, width: int = 1) -> pa.Table:
    """All rows as text, padded with nulls to the longest. A run of spaces is one separator."""
    has_quotes = b'"' in data
    if separator == " " or (has_quotes and f'{separator} "'.encode() in data):
        padding = rf"(?<![^{re.escape(separator)}\r\n]) ++|(?<! ) ++(?![^\r\n])"
        data = re.sub(rf'("[^"]*")|{padding}'.encode(), rb"\1", data)
    widths: set[int] = set()

    def record_width(row: pyarrow.csv.InvalidRow) -> str:
        widths.add(row.actual_columns)
        return "skip"

    types = {str(index): pa.large_string() for index in range(width)}
    fields = pyarrow.csv.read_csv(
        pa.py_buffer(data if data.endswith(b"\n") else data + b"\n"),
        pyarrow.csv.ReadOptions(column_names=list(types), block_size=2**22),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=has_quotes,
            pad_short_rows=True,
            invalid_row_handler=record_width,
        ),
        pyarrow.csv.ConvertOptions(column_types=types),
    )
    check_size(fields.num_rows - 1, max(widths, default=width))
    return _split_fields(data, separator, max(widths)) if widths else fields


def _list_rows(fields: pa.Table) -> list[list[str]]:
    rows = zip(*(cells.to_pylist() for cells in fields.columns), strict=True)
    return [[cell.strip() for cell in row if cell is not None] for row in rows]


def _score_separator(head: bytes, separator: str) -> float:
    """How many rows `separator` splits to one width; 0 if the text is a single column."""
    if separator.encode() not in head:
        return 0
    # Quoted text may hold any separator, even where another one lies before the quote.
    unquoted = re.sub(
        rb'"([^"\r\n]*)"', lambda m: b"1" if is_numeric(m[1].decode()) else b"a", head
    )
    rows = [row for row in _list_rows(_split_fields(unquoted, separator)) if any(row)]
    width, count = _find_modal_width(rows)
    if separator == " ":  # the last resort
        full = [row for row in rows if len(row) == width and not _is_one_result(" ".join(row))]
        tabular_count = sum(sum(map(_is_bare_number, row)) > 1 for row in full)
        if tabular_count <= len(rows) / 3:
            return 0
        # R's write.table puts spaces between quoted names, whatever its decimal mark.
        return count + 1 if b'" "' in head else 1.5
    if separator == "," and all(_is_one_result(",".join(row)) for row in rows if len(row) > 1):
        return 0
    lone_number_count = sum(len(row) == 1 and is_numeric(row[0]) for row in rows)
    return count if count > lone_number_count else 0  # otherwise only a title has the separator


def _find_modal_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of fields among rows that have several, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def _is_bare_number(cell: str) -> bool:
    return len(cell) < 40 and bool(re.fullmatch(r"[-−]?\d*[.,]?\d+([eE][-+]?\d+)?", cell))


def _is_one_result(line: str) -> bool:
    """Whether a line is one number or result, as in "1,5" or "2 (1, 3)"."""
    return _is_bare_number(line) or (is_numeric(line) and bool(re.search(r"[(\[<=>]", line)))


def _has_row_names(names: list[str], rows: list[list[str]]) -> bool:
    """R's write.table leaves the first column, of distinct row names, out of the header."""
    return (
        bool(names)
        and all(len(row) == len(names) + 1 for row in rows)
        and any(row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
        and all(row[0].isdigit() or not is_numeric(row[0]) for row in rows)
    )


def _choose_width(names: list[str], rows: list[list[str]]) -> int:
    """That of the header, or the modal width if it only adds empty fields to the header's."""
    modal_width, _ = _find_modal_width(rows)
    is_padded = not any(any(row[len(names) :]) for row in rows if len(row) == modal_width)
    return max(modal_width, len(names)) if is_padded or not names else len(names)


def _check_quotes(data: bytes, separator: str) -> None:
    """Refuse a quotation mark that is never closed, since it swallows the rows after it."""
    boundary = rf"[^{re.escape(separator)}\r\n]"
    # A field that opens with a quote: on one line, or else up to any quote that closes it.
    pattern = rf'"(?<!{boundary}")(?:(?:[^"\r\n]|"")*+"|(?:[^"]|"")*+" *+(?!{boundary})|())'
    for field in re.finditer(pattern.encode(), data) if b'"' in data else ():
        if field[1] is not None:
            line = len(data[: field.end()].splitlines())
            raise InputError(f'a quotation mark (") on line {line:,} is not closed properly.')


def _convert_to_series(cells: pa.ChunkedArray) -> pd.Series:
    cells = pc.utf8_trim_whitespace(cells)
    return pd.Series(nullify_cells(cells, ""), dtype="str")
