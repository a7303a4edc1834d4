"""Cells far below the rows that are sampled are read like the first ones."""

import warnings

import numpy as np
import pandas as pd
import pytest

import zshrink as zs

ROWS = 2000
ODD_P = ["P<.05", "n.s.", "p-value = 0.010", "p =< .2", "2 × 10⁻⁵", "p = 0", "5%", "0.5.1", "."]


def build_lines(kind):
    u = np.random.default_rng(1).uniform(0.1, 0.9, ROWS)
    return {
        "p": [f"p = {x:.8f}" for x in u] + ODD_P,
        "id;p": [f"{row};{x:.2f}1" for row, x in enumerate(u)] + ["7;1e-05"],
        "OR;lower;upper": [f"{2 * x:.2f};{x:.2f};{4 * x:.2f}" for x in u] + ["1.1;1;9", "0;0;1"],
        "estimate": [f"{x:.7f} ({x - 1:.3f}, {x + 1:.3f})" for x in u] + ["MD 1 [0, 2]", "none"],
    }[kind]


@pytest.mark.parametrize("header", ["p", "id;p", "OR;lower;upper", "estimate"])
def test_a_long_file_gives_what_its_halves_give(read, header):
    rows = build_lines(header)
    with warnings.catch_warnings(action="ignore", category=zs.ZshrinkWarning):
        whole, *halves = (
            read("\n".join(["sep=;", header, *part])).table
            for part in (rows, rows[: ROWS // 2], rows[ROWS // 2 :])
        )
    pd.testing.assert_frame_equal(whole, pd.concat(halves, ignore_index=True), check_exact=True)


@pytest.mark.parametrize(("last", "kind"), [("7", "i"), ("7.5", "f"), ("007", "O"), ("0x1F", "O")])
def test_the_last_cell_of_a_long_column_decides_its_dtype(read, last, kind):
    column = read("id,z\n" + "12,-1.5\n" * ROWS + f"{last},2").source["id"]
    assert (column.dtype.kind, str(column.iloc[-1])) == (kind, last)
