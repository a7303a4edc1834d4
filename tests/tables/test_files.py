import gzip
import io
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import rdata

import zshrink as zs
from zshrink.tables import files, layout
from zshrink.tables.files import read_numbers, read_numeric_column, read_table
from zshrink.tables.write import write_table

FRAME = pd.DataFrame({"study": ["Ames", "Bell"], "estimate": [0.5, -1.5], "se": [0.25, 0.5]})
TEXT = FRAME.to_csv(index=False)
WRITERS = {
    "a.csv.gz": lambda path: FRAME.to_csv(path, index=False),
    "a.TSV": lambda path: FRAME.to_csv(path, index=False, sep="\t"),
    "really text.xls": lambda path: FRAME.to_csv(path, index=False, sep="\t"),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "a.parquet": FRAME.to_parquet,
    "indexed.parquet": FRAME.set_index("study").to_parquet,
    "a.dta": lambda path: FRAME.astype({"se": "float32"}).to_stata(path, write_index=False),
    "a.rds": lambda path: rdata.write_rds(path, FRAME.astype({"study": "string[python]"})),
}


class LazyFrame:
    """The interface of a Polars LazyFrame."""

    columns = tuple(FRAME)

    def collect(self):
        return pa.table(FRAME)


@pytest.mark.parametrize("name", WRITERS)
def test_each_format(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert zs.read_studies(tmp_path / name).source.to_numpy().tolist() == FRAME.to_numpy().tolist()


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "a.parquet", "a.dta", "a.rds"])
def test_a_truncated_file_is_bad_input(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(zs.InputError, match=f"Can't read .*{name}"):
        zs.read_studies(path)


@pytest.mark.parametrize(
    "content", [TEXT.encode(), TEXT.encode("utf-16"), gzip.compress(TEXT.encode(), mtime=0)]
)
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert zs.read_studies("-").table["z"].tolist() == [2, -3]


@pytest.mark.parametrize(
    "source",
    [
        FRAME.to_dict("list"),
        FRAME.to_records(),
        pa.table(FRAME),
        LazyFrame(),
        io.StringIO(TEXT),
        TEXT,
    ],
)
def test_other_kinds_of_table(source):
    assert zs.read_studies(source).table["z"].tolist() == [2, -3]


def test_invalid_sources_raise_input_error(tmp_path, saved):
    cases = {
        tmp_path / "absent.csv": "No such file",
        tmp_path: "directory",
        saved("", "empty.csv"): "it is empty",
        saved("estimate,se\n", "header.csv"): "0 rows given",
        saved(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "a.png"): "not text",
        3: "path or a DataFrame",
    }
    for source, cause in cases.items():
        with pytest.raises(zs.InputError, match=cause):
            zs.read_studies(source)


def test_limits_of_size(monkeypatch, saved):
    text = "z\n" + "1.5\n" * 1000
    with monkeypatch.context() as patched:
        patched.setattr(files, "MAX_BYTES", 1000)
        for content in (text, gzip.compress(text.encode())):
            with pytest.raises(zs.InputError, match="holds over"):
                zs.read_studies(saved(content))
    monkeypatch.setattr(layout, "MAX_ROWS", 999)
    with pytest.raises(zs.InputError, match="1,000 rows; the limit is 999"):
        zs.read_studies(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "-2\n1.5\n15\n",
        "-2\n1,5\n15\n",
        "-2, 1.5, 15",
        "-2 1.5 15",
        "# scale 2\nHeights in May\nheight\n-2\n# next day\n1.5\n15\n",
        "Heights, in cm\n\nheight (cm)\n-2\n1.5\n15\n",
        "```csv\nheight\n-2\n1.5\n15\n```\n",
        "# no name\n-2\n1.5\n15\n",
        "height\n−2\n1.5\n15\n",
        "Heights in May\n\nname;height\na;-2\nb;1,5\nc;15\n",
        ",0\n0,-2\n1,1.5\n2,15\n",
        "a,-2\nb,1.5\nc,15\n",
        '"","x"\n"1",-2\n"2",1.5\n"3",15\n',
    ],
)
def test_the_only_column_of_numbers_needs_no_name(saved, text):
    assert read_numbers(saved(text)).tolist() == [-2, 1.5, 15]


def test_a_column_of_numbers_by_name(saved):
    path = saved("x,Y value\n1,2\n3,NA\n")
    np.testing.assert_equal(read_numbers(path, "y_value"), [2, np.nan])
    with pytest.raises(zs.InputError, match="'x', 'Y value' all hold numbers"):
        read_numbers(path)
    with pytest.raises(zs.InputError, match=r"'1.5o' is not a number \(row 2\)"):
        read_numeric_column(pd.DataFrame({"x": ["1", "1.5o"]}), "x")


def test_a_table_of_words_keeps_its_header(saved):
    table = read_table(saved("group,outcome\nb,yes\nOR,NA\n"))
    assert table.fillna("?").to_dict("list") == {"group": ["b", "OR"], "outcome": ["yes", "?"]}


def test_stata_value_labels_do_not_replace_numbers(tmp_path):
    frame = pd.DataFrame({"z": [1, 2, -3], "site": [1, 2, 3]})
    labels = {"z": {2: "large"}, "site": {1: "north", 2: "north"}}
    frame.to_stata(tmp_path / "a.dta", write_index=False, value_labels=labels)
    table = zs.read_studies(tmp_path / "a.dta").table
    write_table(table, tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet")["z"].tolist() == [1, 2, -3]


def test_an_r_workspace_with_several_data_frames(tmp_path):
    frames = {"pilot": FRAME[["estimate", "se"]][:1], "main": FRAME[["estimate", "se"]]}
    rdata.write_rda(tmp_path / "a.RData", frames)
    with pytest.raises(zs.InputError, match=r"holds 'pilot', 'main'\. Choose with sheet="):
        zs.read_studies(tmp_path / "a.RData")
    assert len(zs.read_studies(tmp_path / "a.RData", sheet="main")) == 2


def test_closing_statistics_are_not_values(saved):
    text = "name,weight\nMean,1\nMax,2\nEve,6\nMean,3\nSD,2.65\n"
    with pytest.warns(zs.ZshrinkWarning, match=r"summary statistics \(2 rows: 4, 5\)"):
        assert read_numbers(saved(text)).tolist() == [1, 2, 6]
