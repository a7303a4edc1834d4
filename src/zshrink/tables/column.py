"""One column of a table, read as numbers whether it stores them or has them as text."""

from decimal import Decimal
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from zshrink.tables.cells import (
    DecimalMark,
    Numbers,
    clean_cells,
    detect_decimal_mark,
    parse_numbers,
)

SAMPLE_SIZE = 200  # cells that are enough to tell what a column holds


class Column:
    """Cells of any type. A text that recurs is parsed once."""

    def __init__(self, cells: pd.Series, mark: DecimalMark) -> None:
        self.cells = cells
        self.mark = mark
        self.is_text = cells.dtype.kind not in "iuf"

    def read_numbers(self, *, are_counts: bool = False, strip: str = "") -> Numbers:
        """One number for each cell, without any of the characters `strip` around it."""
        if self.is_text:
            text, codes = self.distinct_text
            text = pc.ascii_trim(text, strip)
            return parse_numbers(text, self.mark, are_counts=are_counts).take_rows(codes)
        if str(self.cells.dtype).lower().startswith(("float32", "float[")):
            # Stata's default type: its 0.05 must stay 0.05, and not become 0.0500000007.
            shortest = pc.cast(pa.array(self.cells), pa.string())
            return Numbers.from_floats(np.asarray(pc.cast(shortest, pa.float64())))
        return Numbers.from_floats(self.cells.to_numpy(float, na_value=np.nan))

    @cached_property
    def distinct_text(self) -> tuple[pa.Array, np.ndarray]:
        """The distinct cells, cleaned, and each row's index among them."""
        text = convert_to_text(self.cells).fill_null("")
        if len(pc.unique(text[:50_000])) > 25_000:  # too few repeats to be worth finding
            return clean_cells(text), np.arange(len(text))
        encoded = pc.dictionary_encode(text)
        return clean_cells(encoded.dictionary), np.asarray(encoded.indices)


def convert_to_text(cells: pd.Series) -> pa.Array:
    """Cells of any type as one Arrow array of text."""
    if not isinstance(cells.dtype, pd.StringDtype):
        cells = cells.astype(object).map(_format_cell, na_action="ignore").astype("str")
    return pa.chunked_array(pa.array(cells, pa.large_string())).combine_chunks()


def sample_cells(cells: pd.Series) -> pa.Array:
    """The first filled cells, cleaned."""
    head = cells.iloc[:SAMPLE_SIZE]
    return clean_cells(convert_to_text(cells.dropna().iloc[:SAMPLE_SIZE] if head.hasnans else head))


def detect_table_mark(frame: pd.DataFrame) -> DecimalMark:
    """The decimal mark that the text in a table's first rows shows."""
    head = frame.iloc[:SAMPLE_SIZE]
    text = [convert_to_text(cells) for _, cells in head.items() if cells.dtype.kind == "O"]
    return detect_decimal_mark(clean_cells(pa.concat_arrays(text))) if text else DecimalMark()


def _format_cell(cell: object) -> str:
    if not isinstance(cell, Real | Decimal) or isinstance(cell, bool):
        return str(cell)
    text = str(cell).removesuffix(".0")
    # A stored 1.234 is never 1234; the exponent keeps it from being read as grouped thousands.
    return f"{text}e0" if text[-4:-3] == "." else text
