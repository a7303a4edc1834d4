import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zshrink.studies.compound import parse_results
from zshrink.tables.cells import DecimalMark
from zshrink.tables.column import Column


def parse_cell(cell, name="estimate"):
    read = parse_results(Column(pd.Series([cell], name=name), DecimalMark()))[0]
    return {role: part.value[0] for role, part in read.items() if not np.isnan(part.value[0])}


@pytest.mark.parametrize(
    "cell",
    [
        "1.23 (1.05–1.44)",
        "OR 1.23 (1.05, 1.44)",
        "1.23 [1.05,1.44]",
        "1,23 (1,05; 1,44)",
        "1,23 (1,05-1,44)",
        "1,23 (1,05, 1,44)",
        "1·23 (1·05 to 1·44)",
        "1.23** (1.05 - 1.44)",
        "1.23\n(1.05, 1.44)*",
        "aOR=1.23, 95% CI: 1.05-1.44",
        "HR, 1.23; 95% CI, 1.05 to 1.44; P=0.01",
        "hazard ratio 1.23 (95% CI 1.05–1.44, p<0.05)",
        "OR = 1.23, 95% CI [1.05, 1.44], p = .01",
        "1.23 (95%CI 1.05~1.44)",
    ],
)
def test_estimate_and_interval(cell):
    assert {"level": 95, **parse_cell(cell)} == {
        "estimate": 1.23,
        "lower": 1.05,
        "upper": 1.44,
        "level": 95,
    }


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("-0.96 (-5.54, 3.62)", {"estimate": -0.96, "lower": -5.54, "upper": 3.62}),
        ("-0.96 (-5.54-3.62)", {"estimate": -0.96, "lower": -5.54, "upper": 3.62}),
        ("−4 (−5–−3)", {"estimate": -4, "lower": -5, "upper": -3}),
        ("-4 (-5,-3)", {"estimate": -4, "lower": -5, "upper": -3}),
        ("2 (90% CI 1 to 3)", {"estimate": 2, "lower": 1, "upper": 3, "level": 90}),
        ("50% (25% to 75%)", {"estimate": 0.5, "lower": 0.25, "upper": 0.75}),
        ("1,200.5 (900.5, 1,500.5)", {"estimate": 1200.5, "lower": 900.5, "upper": 1500.5}),
        ("0.154 (0.089)", {"estimate": 0.154, "se": 0.089}),
        ("0,154*** (0,089)", {"estimate": 0.154, "se": 0.089}),
        ("β = 0.154 (SE 0.089)", {"estimate": 0.154, "se": 0.089}),
        ("0.154***", {"estimate": 0.154}),
    ],
)
def test_other_cells(cell, expected):
    assert parse_cell(cell) == expected


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        ("-4 (-5 -3)", "estimate"),
        ("5 (1,9)", "estimate"),
        ("0.5 ± 0.1", "estimate"),
        ("0.5 (2.1)", "Coefficient (t)"),
        ("0.5 (2.1)", "Effect (SD)"),
        ("about 0.5 (0.1)", "estimate"),
        ("0.5 (0.1, 0.2, 0.9)", "estimate"),
        ("0.5-0.9", "estimate"),
        ("12 (30%)", "estimate"),
        ("1.00 (reference)", "OR"),
    ],
)
def test_a_cell_that_could_mean_something_else_is_not_read(cell, name):
    assert parse_cell(cell, name) == {}


def test_a_margin_is_a_standard_error_where_the_heading_says_so():
    assert parse_cell("0.5 ± 0.1", "Estimate ± SE") == {"estimate": 0.5, "se": 0.1}


@given(
    st.lists(st.decimals(-999, 999, places=2), min_size=3, max_size=3).map(sorted),
    st.sampled_from(["{} ({}, {})", "{} [{}; {}]", "{} ({} to {})", "MD {} (95% CI {}–{})"]),
    st.sampled_from(".,"),
)
def test_any_printed_interval_round_trips(numbers, form, mark):
    lower, estimate, upper = numbers
    read = parse_cell(form.format(*(str(n).replace(".", mark) for n in (estimate, lower, upper))))
    assert [read["lower"], read["estimate"], read["upper"]] == list(map(float, numbers))
