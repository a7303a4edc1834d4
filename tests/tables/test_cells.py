import math
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zshrink.studies.compound import parse_intervals, parse_results, parse_statistics
from zshrink.tables.cells import MAX_CELL_LENGTH, CellError, DecimalMark, clean_cells, parse_numbers
from zshrink.tables.column import Column


def clean_text(*cells):
    return clean_cells(pa.array(cells, pa.large_string()))


def parse_cells(*cells, mark=None, are_counts=False):
    return parse_numbers(clean_text(*cells), mark or DecimalMark(), are_counts=are_counts)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[(cell, -0.75) for cell in ("-0.75", "−0.75", "–0.75", "- .75", "-0,75", "−0·75")],
        *[(cell, 0.75) for cell in (" +0.75\xa0", "0.75***", "0.75†", "０．７５", "75%", "7.5E-1")],
        *[(cell, 1234.5) for cell in ("1,234.5", "1.234,5", "1 234,5", "1\u202f234.5", "1'234.5")],
        *[(cell, 2e-5) for cell in ("2 × 10⁻⁵", "2x10-5", "2*10^-5", "2,0e-05")],
        ("1.234.567", 1234567),
        ("1.234", 1.234),
        ("-Inf", -math.inf),
    ],
)
def test_spellings_of_a_number(cell, value):
    assert parse_cells(cell).value[0] == value


@pytest.mark.parametrize(
    ("error", "cells"),
    [
        (
            CellError.EMPTY,
            ["", None, "NA", "n/a", ".", "—", "#DIV/0!", "#N/A", "NR", "Not estimable"],
        ),
        (
            CellError.TEXT,
            ["about 2", "0.5²", "0.5a", "1.222.33", "1,2,3", "2-", "0x10", "1_0", "1 2", "٣"],
        ),
        (CellError.DATE, ["2024-03-01", "1/3/2024", "01.Mai", "1-Mar", "Mar-05"]),
        (CellError.BRACKETS, ["(0.5)"]),
        (CellError.AMBIGUOUS, ["1,234"]),
    ],
)
def test_cells_without_a_number(error, cells):
    for cell in cells:
        read = parse_cells(cell)
        assert (read.error[0], np.isnan(read.value[0])) == (error, True), cell


@pytest.mark.parametrize(
    ("cells", "options", "value"),
    [
        (["1,234", "0,5"], {}, 1.234),
        (["1,234", "2,000.5"], {}, 1234),
        (["1.234", "2.000,5"], {}, 1234),
        (["1,234", "850"], {}, 1234),
        (["1,234"], {"are_counts": True}, 1234),
        (["1,234"], {"mark": DecimalMark(",")}, 1.234),
        (["1.234"], {"mark": DecimalMark(",")}, 1234),
        (["1,234", "0.5"], {"mark": DecimalMark(".", is_stated=True)}, 1234),
        (["1,234", "0.5"], {}, np.nan),
        (["1.234", "0,5"], {}, np.nan),
    ],
)
def test_a_mark_before_three_digits_is_read_by_its_neighbors(cells, options, value):
    np.testing.assert_equal(parse_cells(*cells, **options).value[0], value)


@given(
    st.decimals(-(10**7), 10**7, places=4),
    st.sampled_from([".", ",", "·"]),
    st.sampled_from(["", " ", "\xa0", "other"]),
    st.sampled_from("-−–"),
)
def test_any_formatted_number_round_trips(number, mark, grouping, minus):
    grouping = grouping.replace("other", "." if mark == "," else ",")
    cell = f"{number:,}".translate(str.maketrans({",": grouping, ".": mark, "-": minus}))
    read = parse_cells(cell)
    assert (read.value[0], read.decimals[0]) == (float(number), 4)


@given(st.floats(allow_nan=False))
def test_any_printed_float_round_trips(number):
    assert parse_cells(repr(number)).value[0] == number


NUMBER_LIKE = st.text("0123456789.,-+e ()%<=*'", max_size=9)


@given(st.lists(st.text(max_size=12) | NUMBER_LIKE, min_size=1, max_size=30))
def test_any_text_gives_a_number_or_a_error(cells):
    column = Column(pd.Series(cells, name="Estimate (SE)"), DecimalMark())
    parts = [
        column.read_numbers(),
        *parse_statistics(column, "t")[0].values(),
        *parse_results(column)[0].values(),
        *parse_intervals(column).values(),
    ]
    for part in parts:
        assert (np.isnan(part.value) == (part.error != CellError.NONE)).all()


@given(st.lists(st.text("0123456789.,- ", max_size=8), min_size=1, max_size=50))
def test_a_number_that_is_read_has_the_cells_own_digits_and_sign(cells):
    read = parse_cells(*cells)
    for cell, value, decimals in zip(cells, read.value, read.decimals, strict=True):
        if not np.isnan(value):
            digits = Decimal(re.sub(r"\D", "", cell)).scaleb(-int(decimals))
            assert value == float(-digits if "-" in cell else digits)
            assert not decimals or cell.strip()[-decimals - 1] in ".,"


@pytest.mark.parametrize("fragment", ["1", "1,", "(", " x", "1.000", "⁻"])
def test_a_long_cell_is_truncated_before_matching(fragment):
    text = clean_text(fragment * 1_000_000)
    assert len(text[0].as_py()) <= MAX_CELL_LENGTH
    assert parse_numbers(text, DecimalMark()).error[0] == CellError.TEXT
