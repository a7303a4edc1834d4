"""The same results, under other names, separators and layouts."""

import tomllib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import zshrink as zs
from zshrink.errors import ZshrinkWarning
from zshrink.tables.files import read_numbers

STYLES = tomllib.loads(Path(__file__).with_name("reporting_styles.toml").read_text("utf-8"))


def select_cases(key):
    return [
        pytest.param(case, id=f"{kind} {index}")
        for kind, cases in STYLES.items()
        for index, case in enumerate(cases, 1)
        if key in case
    ]


@pytest.mark.parametrize("case", select_cases("z"))
def test_table_gives_its_z_values(read, case):
    with warnings.catch_warnings(action="ignore"):
        table = read(case["text"]).table
    for (_, row), expected in zip(table.iterrows(), case["z"], strict=True):
        if expected == "problem":
            assert isinstance(row["problem"], str)
        elif expected == "bound":
            assert row["z_min"] == 0 or row["z_max"] == np.inf
        else:  # the tables' numbers are rounded to two or three digits
            assert row["z"] == pytest.approx(expected, abs=0.035)
    assert case.get("has_estimates", True) or table["estimate"].isna().all()


@pytest.mark.parametrize("case", select_cases("is_refused"))
def test_ambiguous_table_is_refused_with_a_remedy(read, case):
    with pytest.raises(zs.InputError, match=r"(with|call it) (p=|se=|log10_p)"):
        read(case["text"])


@pytest.mark.parametrize("case", select_cases("study_count"))
def test_studies_are_counted_within_their_sources(read, case):
    assert read(case["text"]).table["weight"].sum() == case["study_count"]


@pytest.mark.parametrize("case", select_cases("is_one_measure"))
def test_outcomes_are_not_effect_measures(read, case):
    studies = read(case["text"])
    studies.require_one_measure("pooling")
    assert not studies.is_ratio.any()


@pytest.mark.parametrize("case", select_cases("values"))
def test_column_gives_its_values(saved, case):
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_equal(read_numbers(saved(case["text"])), case["values"])


def test_percentages_that_could_be_fractions_are_refused(read):
    with pytest.raises(zs.InputError, match="could be percentages or fractions"):
        read("events (%) 1,n1,events (%) 2,n2\n0.12,400,0.2,400\n")
    assert read("events (%) 1,n1,events (%) 2,n2\n0.5%,400,1%,400\n").counts.iloc[0, 0] == 4


def test_one_contradictory_row_is_found_in_a_long_table():
    z = np.linspace(-3, 3, 20_001)
    frame = pd.DataFrame({"MD": z / 4, "se": 0.25, "p": 2 * ndtr(-np.abs(z))})
    frame.loc[7, "p"] = 0.912
    with pytest.warns(ZshrinkWarning, match=r"disagree \(row 8\)"):
        zs.read_studies(frame)


def test_a_one_sided_note_is_found_in_a_long_table():
    frame = pd.DataFrame({"p": 0.0312, "notes": ["checked"] * 999 + ["one-tailed test"]})
    z = zs.read_studies(frame).table["z"]
    assert z.iloc[-2:].tolist() == pytest.approx([2.15451, 1.86344], abs=1e-5)


def test_an_interval_gives_the_df_that_a_tiny_p_does_not(read):
    # 2.228139 is the 97.5% point of t with 10 degrees of freedom.
    studies = read("coef,se,t,p,lower,upper\n1.234567,.123457,10.00,0.000,.959488,1.509646\n")
    assert studies.df[0] == pytest.approx(10, abs=0.01)  # the limits have six decimals


def test_a_named_correlation_wins_over_estimates(read):
    studies = read("link,n,estimate,se\n0.3,103,0.4,0.2\n", correlation="link")
    assert studies.table["z"][0] == pytest.approx(10 * np.arctanh(0.3))


def test_rows_without_events_are_said_to_keep_their_counts(read):
    with pytest.warns(ZshrinkWarning, match="1 of 2 rows give no estimate.* includes valid counts"):
        studies = read("ai,n1i,ci,n2i\n0,50,0,50\n3,50,6,50\n")
    assert repr(studies).startswith("Used 1 of 2 rows, and kept the counts of 1 more")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("name", ["Müller", "Peña", "Côté", "Åberg", "Weiß", "O’Brien", "Araújo"])
def test_one_accent_in_a_short_table_is_kept(read, name, encoding):
    assert read(f"study,z\n{name} 2011,1.5\nLee 2014,-2\n".encode(encoding)).labels[0][:-5] == name


@pytest.mark.parametrize(
    ("sides", "expected"), [(("1", "2"), 1.85938), (("left", "right"), 2.15061)]
)
def test_column_called_side_gives_the_tails_only_if_it_counts_them(read, sides, expected):
    studies = read("p,side\n0.03148,{}\n0.03148,{}\n".format(*sides))
    assert studies.table["z"].tolist() == pytest.approx([expected, 2.15061], abs=1e-3)
