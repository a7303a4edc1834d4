import warnings

import numpy as np
import pandas as pd
import pytest

import zshrink as zs
from zshrink.errors import ZshrinkWarning


@pytest.mark.parametrize("cell", ["0", "-1", "inf", "", "n/a", "small", "1e-320"])
def test_a_bad_se_is_a_problem_that_names_it(problems, cell):
    assert problems(f"estimate,se\n1,1\n1,{cell}\n")[1].startswith("se is ")


def test_one_warning_counts_the_problems_by_cause(read):
    with pytest.warns(ZshrinkWarning) as caught:
        studies = read("study,estimate,Std. Error\na,1,1\na,1,0\nb,x,1\nc,1,-1\n")
    assert [str(warning.message) for warning in caught] == [
        "3 of 4 rows can't be used: estimate is not a number (row 3); "
        "se ('Std. Error') is not above 0 (2 rows: 2, 4)."
    ]
    assert studies.table["weight"].tolist() == [1, 0, 0, 0]
    assert repr(studies).startswith(
        "Used 1 of 4 rows, reading 'estimate' as estimate, 'Std. Error' as se"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("estimate,se\n1,0", "this result: se is not above 0"),
        ("estimate,se\n1,\n2,n/a", "2 given, 0 usable"),
    ],
)
def test_nothing_usable_is_an_error(read, text, message):
    with pytest.raises(zs.InputError, match=message):
        read(text)


def test_each_row_is_read_by_the_most_exact_route_that_it_offers(read):
    text = "MD,se,lower,upper,p\n2,1,-0.2,4.2,0.5\n2,,0.040036,3.959964,0.5\n2,,,,0.0455003\n"
    with pytest.warns(ZshrinkWarning, match=r"disagree \(2 rows: 1, 2\)"):
        assert read(text).table["se"].tolist() == pytest.approx([1, 1, 1], abs=1e-5)


def test_percentages(read, problems):
    assert read("estimate,se\n4%,2%").table.loc[0, ["estimate", "z"]].tolist() == [0.04, 2]
    assert "not both percentages" in problems("estimate,se\n4%,2%\n4%,2")[1]


def test_a_data_frame_keeps_its_index_and_is_not_modified():
    frame = pd.DataFrame({"estimate": [1.0, 2], "se": [1.0, 4], "weight": [5, 6]}, index=["x", "x"])
    original = frame.copy()
    table = zs.read_studies(frame).table
    assert table.index.tolist() == ["x", "x"] and table["weight_input"].tolist() == [5, 6]
    table.iloc[0, [0, 3]] = 9.0
    pd.testing.assert_frame_equal(frame, original)
    frame.iloc[1, 1] = 7.0
    assert (table["se"].iloc[1], table["z_max"].iloc[0]) == (4, 1)


@pytest.mark.parametrize("save", ["to_csv", "to_excel", "to_parquet", "to_stata"])
@pytest.mark.parametrize("answer", [lambda path: zs.read_studies(path).table, zs.shrink])
def test_every_number_that_comes_from_a_file_can_be_changed(tmp_path, save, answer):
    path = tmp_path / {"to_excel": "table.xlsx", "to_stata": "table.dta"}.get(save, "table")
    frame = pd.DataFrame({"id": [4, 7], "dose": [0.5, 1.5], "estimate": [0.1, 2.5], "se": 0.5})
    getattr(frame, save)(path)
    table = answer(path)
    for name in table.select_dtypes("number"):
        table.loc[0, name] = 9
    assert (table.select_dtypes("number").iloc[0] == 9).all()


def test_any_type_of_column():
    frame = pd.DataFrame({0: pd.Categorical(["1", "2"]), 1: pd.array([1, 4], "Int8"), 2: [[], {}]})
    assert zs.read_studies(frame, estimate=0, se=1).table["z"].tolist() == [1, 0.5]


@pytest.mark.parametrize(
    ("name", "options", "usable", "row", "z"),
    [
        ("metapsy_semicolons", {}, 900, 1, 1.42742),
        ("old_mac_line_ends", {}, 575, 0, 1.72646),
        ("stata_export", {}, 231, 0, 1.72626),
        ("interval_in_one_cell", {"estimate": "unadjrr", "ratios": True}, 24, 1, -0.46789),
    ],
)
def test_real_files_as_saved(real_data, name, options, usable, row, z):
    with warnings.catch_warnings(action="ignore", category=ZshrinkWarning):
        studies = zs.read_studies(real_data / f"as-saved/{name}.csv", **options)
    assert studies.usable.sum() == usable
    assert studies.table["z"][row] == pytest.approx(z, abs=1e-5)


def test_real_p_values_as_text(real_data):
    studies = zs.read_studies(real_data / "as-saved/p_values_as_text.csv", p="PL_pval")
    bounded = studies.source["PL_pval"].str.contains("<")
    assert (len(studies), studies.usable.all(), bounded.any()) == (6, True, True)
    assert np.isinf(studies.table["z_max"]).equals(bounded)
    assert studies.table["z"].isna().equals(bounded)


@pytest.mark.parametrize(
    ("name", "usable"),
    [
        ("cochrane_first_outcome.csv", 7884),
        ("cochrane_all_outcomes.csv.gz", 100155),
        ("medical_abstracts_p.csv", 15653),
        ("medline_ratios.csv", 11183),
        ("economics.csv.gz", 21740),
        ("ecology.csv.gz", 17748),
        ("ab_tests.csv", 3822),
        ("psychology_replications.csv", 86),
        ("replication_pairs.csv", 143),
    ],
)
def test_real_corpora_need_no_options(real_data, name, usable):
    with warnings.catch_warnings(action="ignore", category=ZshrinkWarning):
        studies = zs.read_studies(real_data / "corpora" / name)
    size = usable if studies.study is None else studies.study[studies.usable].nunique()
    assert studies.usable.sum() == usable
    assert studies.table["weight"].sum() == pytest.approx(size)


def test_real_counts_give_the_published_odds_ratios(real_data):
    path = real_data / "corpora/ab_tests.csv"
    ours = zs.read_studies(
        path, treatment=("clicks_a", "impressions_a"), control=("clicks_b", "impressions_b")
    )
    np.testing.assert_allclose(ours.table["z"], zs.read_studies(path).table["z"], atol=1e-5)
