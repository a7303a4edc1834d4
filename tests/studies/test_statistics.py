import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import zshrink as zs
from zshrink.errors import ZshrinkWarning
from zshrink.studies.statistics import convert_t_to_z

CUTOFF = 1.959964


def get_bounds(studies, row=0):
    return tuple(studies.table.loc[row, ["z_min", "z_max"]])


@pytest.mark.parametrize(
    ("cell", "low", "high"),
    [
        ("0.000", 3.48076, np.inf),
        (".000", 3.48076, np.inf),
        *[(cell, 3.29053, np.inf) for cell in ("<.001", "p < 0,001", "P≤0.001", "0", "0.0")],
        ("p-value <= 1e-3", 3.29053, np.inf),
        ("< 2e-16 ***", 8.22208, np.inf),
        ("1e-400", 37.06579, np.inf),
        ("0.05", 1.91888, 2.00465),
        ("p = .05*", 1.91888, 2.00465),
        ("0.050", 1.95570, 1.96426),
        *[(cell, 0, CUTOFF) for cell in ("ns", "N.S.", "> .05", "not significant")],
    ],
)
def test_p_values_that_are_bounds(read, cell, low, high):
    studies = read(f"study;p\na;{cell}\n")
    assert get_bounds(studies) == pytest.approx((low, high), abs=1e-5)
    assert np.isnan(studies.table["z"][0]) and not studies.signed[0]


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float64", object])
def test_a_stored_p_has_the_digits_of_its_shortest_form(dtype):
    studies = zs.read_studies(pd.DataFrame({"p": [0.05, 0.0]}, dtype=dtype))
    assert get_bounds(studies) == pytest.approx((1.91888, 2.00465), abs=1e-5)
    assert get_bounds(studies, 1) == pytest.approx((3.29053, np.inf), abs=1e-5)


@pytest.mark.parametrize(("p", "z"), [(1e-20, 9.33604), (0.123456, 1.54043), (1, 0)])
def test_p_values_with_enough_digits_are_exact(read, p, z):
    for studies in (zs.read_studies({"p": [p]}), read(f"p\n{p}")):
        assert (studies.table["z"][0], *get_bounds(studies)) == pytest.approx((z, z, z), abs=1e-5)


@given(st.floats(1e-12, 1), st.integers(2, 4))
def test_a_rounded_p_brackets_the_true_z(p, decimals):
    low, high = get_bounds(zs.read_studies({"p": [f"{p:.{decimals}f}"]}))
    slack = 0.007 if low == high else 1e-9  # three significant digits count as exact
    assert low - slack <= stats.norm.isf(p / 2) <= high + slack


def test_p_values_out_of_range(problems):
    found = problems("p\n0.2\n1.3\n-0.1\n>1\n***\nNA\n")
    assert found == ["", *["p is not between 0 and 1"] * 3, "p is not a number", "p is empty"]


def test_operators_in_their_own_column(read, problems):
    studies = read("p,operator\n0.001,<\n0.05,=\n0.05,greater than\n0.05,\n")
    assert studies.table["z_max"].tolist() == pytest.approx(
        [np.inf, 2.00465, CUTOFF, 2.00465], abs=1e-5
    )
    assert get_bounds(read("pvalue,pvalueTruncated\n0.001,1"))[1] == np.inf
    assert "operator" in problems("p,operator\n0.01,<\n0.01,~\n")[1]


def test_an_estimate_gives_a_p_value_its_sign_and_se(read):
    studies = read("estimate,p\n-0.4,0.05\n-0.4,<.001\n0.1,1\n0,0.5\n")
    table = studies.table
    assert (table["z"][0], table["se"][0]) == pytest.approx((-CUTOFF, 0.4 / CUTOFF))
    assert get_bounds(studies) == pytest.approx((1.91888, 2.00465), abs=1e-5)
    assert table["se"][1:].isna().all() and table["z"][2] == 0
    assert studies.signed.tolist() == [True, True, True, False]


@pytest.mark.parametrize("text", ["t,df\n2.5,5\n-2.5,5", "t\nt(5) = 2.5\nt(5)=-2.5"])
def test_t_with_its_degrees_of_freedom(read, text):
    assert read(text).table["z"].tolist() == pytest.approx([1.92292, -1.92292], abs=1e-5)


def test_t_beyond_the_smallest_tail_keeps_growing_smoothly():
    t = np.linspace(30, 70, 401)
    with np.errstate(divide="ignore"):
        z = convert_t_to_z(t, np.full(t.size, 2000.0))
    assert (np.diff(z) > 0).all() and np.abs(np.diff(z, 2)).max() < 1e-3
    assert z[-1] > 45


def test_t_without_degrees_of_freedom_is_z_with_a_warning(read, problems):
    with pytest.warns(ZshrinkWarning, match="no degrees of freedom"):
        assert read("t\n2.5\n").table["z"][0] == 2.5
    assert problems("t,df\n2,9\n2,0\n2,\n")[1:] == ["df is not above 0", "df is empty"]


def test_bounds_on_z(read):
    studies = read("z,z_operator,b,se\n3.29,>,,\n1.96,<,,\n2,=,1,0.5\n-1,=,,\n")
    assert studies.table["z_min"].tolist() == [3.29, 0, 2, 1]
    assert studies.table["z_max"].tolist() == [np.inf, 1.96, 2, 1]
    assert studies.signed.tolist() == [False, False, True, True]


def test_z_values_that_look_like_p_values():
    with pytest.warns(ZshrinkWarning, match="look like p-values"):
        zs.read_studies({"z": np.linspace(0, 0.05, 40)})
    assert zs.read_studies({"z": -np.linspace(0, 0.05, 40)}).signed.all()


def test_no_sign_is_made_up_for_absolute_z(read):
    assert not read("|z|\n1.5\n2.5\n").signed.any()
    assert not zs.read_studies({"z": np.linspace(0, 5, 40)}).signed.any()
    assert read("estimate,z\n-1,2\n").table["z"][0] == -2


@pytest.mark.parametrize("form", [".2f", ".3f", ".4f", "#.2g"])
def test_stored_p_values_have_the_bounds_of_their_text(form):
    p = 2 * stats.norm.sf(np.abs(np.random.default_rng(1).normal(0, 2, 2000)))
    text = pd.Series([format(value, form) for value in p])
    stored, printed = (zs.read_studies({"p": cells}).table for cells in (text.astype(float), text))
    pd.testing.assert_frame_equal(stored[["z_min", "z_max"]], printed[["z_min", "z_max"]])


def test_p_values_of_mixed_precision_keep_their_own_digits():
    studies = zs.read_studies({"p": [0.05, 0.003, 0.04, 0.2, 0.012, 0.03] * 20})
    assert get_bounds(studies) == pytest.approx((1.91888, 2.00465), abs=1e-5)
