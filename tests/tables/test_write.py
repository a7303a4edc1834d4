import csv
import errno
import json
import os
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

import zshrink as zs
from zshrink.tables import write
from zshrink.tables.files import read_table
from zshrink.tables.write import get_table_writer, write_table
from zshrink.utils import progress

FRAME = pd.DataFrame(
    {
        "study": ["Müller, 2011", 'a "b"\nc'],
        "id": ["007", "010"],
        "year": pd.array([2011, None], "Int64"),
        "value": [0.1 + 1e-15, 1e-300],
    }
)
FORMULAS = ["=SUM(A1)", "=1+1", "+A1", "@SUM(A1)", "-2+3+cmd|x!A0", "-1+SUM(A1)"]
HARMLESS = ["=", "=0.03", "-", "-0.96 (-5.54, 3.62)", "-1e-5", "-2 (95% CI -3 to -1)", "<r>b</r>"]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.XLSX", "a.parquet"])
def test_a_table_round_trips(tmp_path, name):
    write_table(FRAME, tmp_path / name)
    pd.testing.assert_frame_equal(read_table(tmp_path / name), FRAME, check_exact=True)


def test_json_is_strict_and_keeps_every_digit(tmp_path):
    write_table(FRAME.assign(z_max=[np.inf, np.nan]), tmp_path / "a.json")
    rows = json.loads((tmp_path / "a.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert [list(row.values())[2:] for row in rows] == [
        [2011, 0.1 + 1e-15, "Infinity"],
        [None, 1e-300, None],
    ]


def test_labels_stay_text_in_a_workbook(tmp_path):
    labels = [*FORMULAS, *HARMLESS, "{=A1}", "https://example.org", "<script>x</script>"]
    write_table(pd.DataFrame({"=name": labels}), tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=name", *labels]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_a_csv_file_has_no_formula_for_a_spreadsheet_to_run(tmp_path):
    write_table(pd.DataFrame({"=name": FORMULAS + HARMLESS}), tmp_path / "a.csv")
    cells = [row[0] for row in csv.reader((tmp_path / "a.csv").read_text().splitlines())]
    assert cells == [f"'{label}" for label in ["=name", *FORMULAS]] + HARMLESS


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "json"])
def test_any_type_of_column_can_be_written(tmp_path, suffix):
    frame = pd.DataFrame(
        {
            0: ["007", 8],
            "when": pd.to_datetime(["2024-01-31", None]),
            "kind": pd.Categorical(["a", None]),
            "flag": [True, False],
            "bound": [np.inf, np.nan],
        }
    )
    path = tmp_path / f"a.{suffix}"
    write_table(frame, path)
    back = pd.read_json(path, dtype=False) if suffix == "json" else read_table(path)
    assert back["0"].astype(str).tolist() == ["007", "8"]
    assert str(back["when"][0]).startswith("2024-01-31")
    assert back.iloc[1].isna().tolist() == [False, True, True, False, True]


# Each write past the size limit fails, as on a full disk: of rows, or of the finished parts.
FULL_DISK = """
import resource, sys
from zshrink.cli import main
for size in (100, 3000, 50_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    assert main(["shrink", sys.argv[1 + (size > 3000)], "--out", sys.argv[3]]) == 1
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_gives_one_line_and_leaves_the_earlier_workbook(tmp_path):
    paths = [tmp_path / name for name in ("short.csv", "long.csv", "a.xlsx")]
    for path, text in zip(paths, ["z\n1\n-2\n", "z\n" + "1\n-2\n" * 500, "earlier"], strict=True):
        path.write_text(text)
    command = [sys.executable, "-B", "-c", FULL_DISK, *paths]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    cause = OSError(errno.EFBIG, os.strerror(errno.EFBIG), str(paths[2]))
    assert result.stderr.splitlines() == [f"Error: {cause}"] * 3
    assert paths[2].read_text() == "earlier"
    assert set(tmp_path.iterdir()) == set(paths)


def test_a_long_workbook_keeps_every_row_and_shows_progress(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(write, "_BATCH_ROWS", 2)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    frame = pd.DataFrame({"id": [1, 2, 3, 4, 10**17 + 1], "z": [0.5, np.nan, np.inf, 1.5, 2.5]})
    write_table(frame, tmp_path / "a.xlsx")
    assert "Writing a.xlsx" in capsys.readouterr().err
    rows = list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values)[1:]
    assert rows == [(1, 0.5), (2, None), (3, "Infinity"), (4, 1.5), (str(10**17 + 1), 2.5)]


def test_what_cannot_be_written_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "a.xlsx"
    path.write_text("earlier")
    with pytest.raises(zs.InputError, match="longer than a sheet's cell"):
        write_table(pd.DataFrame({"note": ["x" * 40_000]}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
    with pytest.raises(zs.InputError, match="A sheet holds 1,048,575 rows"):
        get_table_writer(path, 2_000_000)
    with pytest.raises(zs.InputError, match=r"end its name in \.csv"):
        get_table_writer("a.docx")
