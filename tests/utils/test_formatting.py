import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zshrink.utils.formatting import (
    format_aligned,
    format_cell,
    format_interval,
    format_intervals,
    format_limit,
    format_percent,
)


@pytest.mark.parametrize(
    ("row", "logs", "text"),
    [
        ([1.2404, -0.4289, 3.1987], False, "1.2 (−0.4 to 3.2)"),
        ([5000.21, 5000.11, 5000.3], False, "5,000.210 (5,000.110 to 5,000.300)"),
        (np.log([0.897, 0.841, 0.957]), True, "0.897 (0.841 to 0.957)"),
        ([0, -np.inf, np.inf], True, "1.00 (0.00 to ∞)"),
        (np.log([2, 0.0004, 9000]), True, "2.0 (0.00040 to 9,000)"),
        ([0.618, np.nan, np.nan], False, "0.618"),
    ],
)
def test_format_intervals(row, logs, text):
    assert format_intervals(np.array([row]), logs) == [text]


@given(st.floats(-1e12, 1e12), st.integers(-3, 9), st.integers(-100, 100))
def test_rounding_error_is_below_2_percent_of_interval_width(center, width, power):
    values = (center + 10.0**width * np.array([0, -0.4, 0.6])) * 10.0**power
    parsed = [float(text.replace("−", "-").replace(",", "")) for text in format_aligned(values)]
    assert parsed == pytest.approx(values, abs=np.ptp(values) / 50, rel=1e-15)


def test_format_cell_handles_each_type():
    cells = [True, 12345, 12345.6, -0.5, np.nan, None, np.inf, "text"]
    expected = ["yes", "12,345", "12,346", "−0.5", "", "", "∞", "text"]
    assert [format_cell(cell, "{:.3g}".format) for cell in cells] == expected


def test_format_interval_names_the_level():
    assert format_interval(1.24, -0.43, 3.2, level=0.9) == "1.2 (90% credible interval -0.4 to 3.2)"


@pytest.mark.parametrize(
    ("probability", "expected"),
    [(0.5, "50%"), (0.0123, "1.2%"), (0.9995, "over 99.9%"), (0, "under 0.1%")],
)
def test_format_percent_distinguishes_extremes(probability, expected):
    assert format_percent(probability) == expected


@given(st.floats(-12, 0), st.sampled_from([-1, 1]), st.floats(0.01, 500), st.booleans())
def test_rounding_never_moves_a_limit_onto_the_null(log_distance, sign, width, is_ratio):
    null = float(is_ratio)
    lower = null + sign * 0.9 * 10**log_distance
    text = format_aligned([lower + width / 2, lower, lower + width], is_ratio=is_ratio, minus="-")[
        1
    ]
    assert np.sign(float(text) - null) == sign
    assert np.sign(float(format_limit(lower)) - null) == sign


def test_a_wide_ratio_interval_keeps_its_lower_limit():
    assert format_aligned([12.2, 0.934, 160], is_ratio=True) == ["12", "0.93", "160"]
