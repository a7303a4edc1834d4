import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import zshrink as zs
from zshrink.errors import ZshrinkWarning


@pytest.mark.parametrize(
    "text",
    [
        "ratio,lower,upper\n0.75,0.55,1.02",
        "Hazard Ratio,95% CI\n0.75,0.55 to 1.02",
        'HR,95% CI\n0.75,"[0.55, 1.02]"',
        "HR,95% CI,\n0.75,0.55,1.02",
        "HR (95% CI)\n0.75 (0.55, 1.02)",
        "estimate\nHR 0.75 (0.55–1.02)",
        "measure,estimate,ci_lower,ci_upper\nhazard ratio,0.75,0.55,1.02",
    ],
)
def test_a_ratio_and_its_interval(read, text):
    studies = read(text)
    assert studies.table["z"][0] == pytest.approx(-1.82581, abs=1e-5)
    assert studies.table["estimate"][0] == pytest.approx(np.log(0.75))
    assert studies.is_ratio[0]


def test_a_ratio_gives_a_posterior_ratio(read):
    answer = zs.shrink(read("HR,lower,upper\n0.75,0.55,1.02"), snr_prior="cochrane", threshold=0.9)
    assert answer["prob_below"][0] == pytest.approx(0.67, abs=0.005)
    assert 0.75 < answer["post_ratio"][0] < 1


@pytest.mark.parametrize(
    ("text", "options", "level"),
    [
        ("estimate,lower,upper\n1,-1,3", {"ci_level": 0.9}, 0.9),
        ("estimate,Lower 90% CI,Upper 90% CI\n1,-1,3", {}, 0.9),
        ("estimate,0.5 %,99.5 %\n1,-1,3", {}, 0.99),
        ("coef,[0.05,0.95]\n1,-1,3", {}, 0.9),
        ("estimate,min99,max99\n1,-1,3", {}, 0.99),
        ("Estimate (99% CI)\n1 (-1 to 3)", {}, 0.99),
        ("estimate\n1 (97.5% CI -1 to 3)", {}, 0.975),
        ("estimate,lower,upper,conf.level\n1,-1,3,90", {}, 0.9),
        ("Coefficient,CI,CI_low,CI_high\n1,0.9,-1,3", {}, 0.9),
    ],
)
def test_the_level_of_an_interval(read, text, options, level):
    assert read(text, **options).table["se"][0] == pytest.approx(
        2 / stats.norm.ppf(0.5 + level / 2)
    )


def test_levels_that_disagree_or_are_out_of_range(read):
    with pytest.raises(zs.InputError, match=r"0\.9 and as 0\.95"):
        read("Estimate (95% CI)\n1 (-1 to 3)", ci_level=0.9)
    with pytest.raises(zs.InputError, match="between 0 and 1"):
        read("z\n1", ci_level=90)


@given(st.floats(-3, 3), st.floats(0.01, 2), st.booleans())
def test_an_exact_interval_gives_back_its_se(estimate, se, ratios):
    numbers = estimate + stats.norm.ppf(0.975) * se * np.array([[0], [-1], [1]])
    columns = zip(
        ("estimate", "lower", "upper"), np.exp(numbers) if ratios else numbers, strict=True
    )
    row = zs.read_studies(dict(columns), ratios=ratios).table.iloc[0]
    assert (row["estimate"], row["se"]) == pytest.approx((estimate, se), abs=1e-9)


def test_impossible_intervals(problems):
    assert problems("OR,lower,upper\n2,1,4\n5,1,4\n2,4,1\n2,2,2\n2,0,4\n2,1,\n-2,1,4\n") == [
        "",
        "estimate ('OR') is outside its interval",
        "lower is above the upper limit",
        "lower equals the upper limit",
        "lower is not above 0, as a ratio's must be",
        "upper is empty",
        "estimate ('OR') is not above 0, as a ratio must be",
    ]


def test_an_interval_is_checked_even_beside_an_se(problems):
    assert "outside" in problems("MD,se,lower,upper\n1,1,-1,3\n1,1,-1,3\n-9,1,-1,3\n")[2]


def test_a_far_off_center_estimate_is_counted_as_a_likely_typing_error(read):
    with pytest.warns(ZshrinkWarning, match=r"typing error \(row 2\)"):
        studies = read("OR (95% CI)\n1.67 (1.05, 2.72)\n1.67 (1.05, 27.2)\n0.1 (0.1, 0.2)\n")
    assert studies.usable.all()


@pytest.mark.parametrize("row", ["1.2,1.0,1.5", "0.85,0.72,1.00", "1.0,1.0,1.1", "3.1,1,9.8"])
def test_a_limit_rounded_to_one_spans_the_cutoff(read, row):
    z, low, high = read(f"OR,lower,upper\n{row}").table.loc[0, ["z", "z_min", "z_max"]]
    assert low < 1.959964 < high < np.inf
    assert low <= abs(z) <= high


@pytest.mark.parametrize(
    ("row", "inner_limit"),
    [("0.107,0.0057,0.618", 0.618), ("3.0,1.02,9.9", 1.02), ("2.0,0.98,3.7", 0.98)],
)
def test_an_asymmetric_interval_keeps_its_significance(read, row, inner_limit):
    estimate, z = read(f"OR,lower,upper\n{row}").table.loc[0, ["estimate", "z"]]
    assert z == pytest.approx(1.959964 * estimate / abs(estimate - np.log(inner_limit)))


@given(st.lists(st.integers(-300, 300), min_size=3, max_size=3, unique=True).map(sorted))
def test_any_interval_is_significant_exactly_if_it_excludes_no_effect(numbers):
    lower, estimate, upper = np.array(numbers) / 100
    with warnings.catch_warnings(action="ignore", category=ZshrinkWarning):  # of typing errors
        row = zs.read_studies({"MD": [estimate], "lower": [lower], "upper": [upper]}).table.iloc[0]
    if lower * upper:
        assert (abs(row["z"]) > 1.959964) == (lower * upper > 0)


def test_a_mistyped_limit_does_not_inflate_z(read):
    with pytest.warns(ZshrinkWarning, match="typing error"):
        z = read("OR,lower,upper\n1.25,1.22,1.46").table["z"][0]
    assert z == pytest.approx(1.5 * np.log(1.25) * 2 * 1.959964 / np.log(1.46 / 1.22))
