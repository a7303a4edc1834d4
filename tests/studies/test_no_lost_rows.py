"""Every row that goes in comes out, as a result or as a problem."""

import csv
import io
import warnings

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zshrink as zs
from zshrink.tables.files import read_numbers

PLACEHOLDERS = ["#DIV/0!", "#N/A", "#VALUE!", "#REF!", "NA", "n/a", "-", "?", ".", "NR"]
ODD_CELLS = [*PLACEHOLDERS, "", "see text", "*", "* see note", "Note", "# 3", "a) 1", "Source: x"]
ODD_CELLS += ["0", "-1", "inf", "1-Mar", "(0.5)", 'a "b"', "x; y", "1, 2", "two\nlines", "Total"]
LAYOUTS = [["z"], ["estimate", "se"], ["study", "estimate", "se", "comment"]]
FORMATS = st.sampled_from([",", ";", "\t", "xlsx"])


def write_rows(rows, file_format):
    if file_format == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(stream := io.BytesIO())
        return io.BytesIO(stream.getvalue())
    csv.writer(text := io.StringIO(), delimiter=file_format).writerows(rows)
    return io.StringIO(text.getvalue())


@given(st.data(), st.sampled_from(LAYOUTS), st.integers(3, 9), FORMATS)
def test_results_in_equal_results_plus_problems_out(data, header, size, file_format):
    """Any row may have odd cells, but keeps one number that identifies it."""
    rows = []
    for index in range(size):
        cells = {"study": f"s{index}", "estimate": 1.25 + index, "se": 0.5, "comment": "ok"}
        row = [(cells | {"z": 2.5 + 2 * index})[name] for name in header]
        if index != size // 2 and data.draw(st.booleans()):
            column = data.draw(st.integers(0, len(header) - 1))
            row[column] = data.draw(st.sampled_from(ODD_CELLS if len(header) > 1 else PLACEHOLDERS))
        rows.append(row)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        studies = zs.read_studies(write_rows([header, *rows], file_format))
    assert len(studies) == size
    is_clean = [not set(row) & set(ODD_CELLS) for row in rows]
    assert studies.table["z"][is_clean].tolist() == list(2.5 + 2 * np.flatnonzero(is_clean))
    if problem_count := (~studies.usable).sum():
        assert any(f"{problem_count} of {size} rows" in str(one.message) for one in caught)


@given(
    st.lists(st.sampled_from(PLACEHOLDERS) | st.floats(1, 99).map(lambda x: round(x, 2))),
    st.sampled_from([[], ["weight"], ["Weights in May", "# in grams", "weight"], ["# by scale 2"]]),
    FORMATS,
)
def test_one_column_keeps_every_number_and_counts_every_placeholder(cells, titles, file_format):
    cells = [*cells, 7.5]
    values = read_numbers(write_rows([[cell] for cell in titles + cells], file_format))
    np.testing.assert_equal(values, [np.nan if cell in PLACEHOLDERS else cell for cell in cells])


@pytest.mark.parametrize("note", ["* provisional", "Note: fasting", "Source: lab", "# batch 2"])
def test_numbers_below_a_note_are_never_footnotes(read, note):
    with warnings.catch_warnings(action="ignore"):
        studies = read(f"z\n1.5\n{note}\n-2\n3\n")
    assert studies.table["z"].dropna().tolist() == [1.5, -2, 3]
