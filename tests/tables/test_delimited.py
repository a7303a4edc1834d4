import warnings

import pandas as pd
import pytest

import zshrink as zs

CLEAN = """\
study,estimate,se,n
Müller,0.512,0.2,1200
"Smith, Jones",-1.25,0.5,86
García,1234.5,612.25,310
"""
GERMAN = """\
study;estimate;se;n
Müller;0,512;0,2;1200
Smith, Jones;-1,25;0,5;86
García;1234,5;612,25;310
"""
TABS = GERMAN.replace(";", "\t")

SAVED = {
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": TABS.encode("utf-16"),
    "decimal commas": GERMAN,
    "bars": GERMAN.replace(";", "|"),
    "thousands points": GERMAN.replace("1234,5", "1.234,5").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1200", '"1,200"'),
    "stated separator": "sep=;\n" + GERMAN,
    "spaces": "study  estimate se n\n Müller .512 .2 1200\n"
    '"Smith, Jones" -1.25 .5 86 \nGarcía 1234.5 612.25 310',
    "padding": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "title": "Table 2. Effect estimates, by study\n\n" + CLEAN,
    "padded title": "Results;;;\n;;;\n" + GERMAN,
    "export details": "Exported,2024-01-31\nMeasure,MD\nRows,3\n" + CLEAN,
    "comments": "# estimate, se and n\n" + CLEAN,
    "group row": "Who,Result,,\n" + CLEAN,
    "empty rows": CLEAN.replace("86\n", "86\n\n,,,\n  \n") + ",,,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator after each row": CLEAN.replace("\n", ",\n").replace("n,\n", "n\n"),
    "footnotes": CLEAN
    + "\nNote: estimates are adjusted for age, sex and site.\nSE = standard error\n",
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_reads_the_same(read, way):
    pd.testing.assert_frame_equal(read(SAVED[way]).table, read(CLEAN).table)


def test_skipped_rows_are_noted(read):
    assert "Skipped 1 row above the header. Skipped 2 rows of notes" in repr(
        read("Title\n" + SAVED["footnotes"])
    )


@pytest.mark.parametrize(
    "text",
    [
        "z\n1,5\n-2,25\n",
        "Results, 2024\nz\n1.5\n-2.25\n",
        '"z" "n"\n"a" 1.5 1\n"b" -2.25 1',
        "z,n\n1.5\n-2.25,3",
    ],
)
def test_narrow_tables(read, text):
    assert read(text).table["z"].tolist() == [1.5, -2.25]


def test_row_names_without_a_heading(read):
    studies = read('"estimate","se"\n"1",0.5,0.25\n"2",1,2\n')
    assert studies.table["z"].tolist() == [2, 0.5]


def test_a_row_with_too_many_cells_is_a_problem(problems):
    found = problems("study,estimate,se\nAmes,1,1\nBell, 2004,0.5,0.1\nCole,1,1\n")
    assert "more cells than the header" in found[1]


def test_unquoted_decimal_commas_between_commas_are_refused(read):
    with pytest.raises(zs.InputError, match="more cells than the header"):
        read("estimate,se\n0,5,0,1\n1,5,0,2\n")


@pytest.mark.parametrize("text", ['z,note\n1,"open\n2,b\n3,c\n', 'note,z\n"open,1\nb,2\n"c,3\n'])
def test_an_unclosed_quote_raises_with_its_line_number(read, text):
    with pytest.raises(zs.InputError, match="on line 2 is not closed"):
        read(text)


def test_quotes_and_line_breaks_within_cells(read):
    studies = read('study,z\n"two\nlines",1\n"the ""big"" one",2\n')
    assert studies.labels.tolist() == ["two\nlines", 'the "big" one']


def test_source_columns_keep_their_values(read):
    text = (
        "id,serial,section,arms,country,year,z\n"
        '007,12345678901234567,1.1,"1,2",NA,2011,1.5\n010,2,1.10,"2,3",DE,,2.5\n'
    )
    source = read(text).source
    assert source.iloc[0].tolist() == ["007", "12345678901234567", "1.1", "1,2", "NA", 2011, 1.5]
    assert (source["section"][1], source["year"].dtype) == ("1.10", "Int64")


def test_rows_far_below_the_first_are_read_alike(saved):
    text = "id,estimate,se\n" + "1,0.5,0.25\n" * 30_000 + "02,−0.5,0.25\n"
    studies = zs.read_studies(saved(text))
    assert (studies.table["z"].iloc[-1], studies.source["id"].iloc[-1]) == (-2, "02")


def test_a_row_of_missing_values_keeps_its_row(problems):
    assert problems("estimate,se\n1,1\nNA,NA\n2,1\n") == ["", "estimate is empty", ""]


def test_an_ambiguous_mark_is_settled_by_an_option(read, problems):
    text = "estimate;se\n0.5;0.1\n1,234;0.1\n"
    assert "decimal=" in problems(text)[1]
    assert read(text, decimal=".").table["estimate"][1] == 1234


def test_a_stated_encoding(read):
    assert read("study,z\nΔ,1".encode("cp737"), encoding="cp737").labels[0] == "Δ"
    with pytest.raises(zs.InputError, match="encoding="):
        read(b"study,z\n\xff,1", encoding="utf-8")


def test_a_legacy_encoding_is_detected(read):
    studies = read("study,z\nSørensen,–1.25\nLefèvre,2\n".encode("cp1252"))
    assert studies.table["z"].tolist() == [-1.25, 2]
    assert studies.labels.tolist() == ["Sørensen", "Lefèvre"]


STATA_LOG = """\
. logit relapse i.smoker age, vce(robust)

Logistic regression                                     Number of obs =    189
                                                        Wald chi2(2)  =   7.10
Log pseudolikelihood = -113.6                           Prob > chi2   = 0.0287

------------------------------------------------------------------------------
             |               Robust
     relapse | Coefficient  std. err.      z    P>|z|     [95% conf. interval]
-------------+----------------------------------------------------------------
      smoker |
     former  |         .6         .2     3.00   0.003     .2080072    .9919928
         age |       -.05       .025    -2.00   0.046    -.0989991   -.0010009
------------------------------------------------------------------------------
"""


@pytest.mark.parametrize(
    "text",
    [
        STATA_LOG,
        STATA_LOG.replace("Coefficient  std. err.", "     Coef.   Std. Err.").replace("\n", "\r\n"),
        "| term | estimate | se |\n|:-----|---:|---:|\n| a | 0.6 | 0.2 |\n| b | -0.05 | 0.025 |\n",
    ],
)
def test_tables_printed_for_a_screen(read, text):
    with warnings.catch_warnings(action="ignore"):  # a factor's heading is a row with a problem
        assert read(text).table["z"].dropna().tolist() == pytest.approx([3, -2])


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [("cp1251", ["Иванов", "Петрова", "Сидоров"]), ("cp932", ["田中", "さとう", "山本"])],
)
def test_other_scripts_are_detected(read, encoding, labels):
    text = "study,z\n" + "".join(f"{label},2\n" for label in labels)
    assert read(text.encode(encoding)).labels.tolist() == labels
