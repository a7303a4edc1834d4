import datetime
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

import zshrink as zs
from zshrink.errors import ZshrinkWarning

ROWS = [["study", "estimate", "se"], ["Ames", 0.5, 0.25], ["Bell", -1.5, 0.5]]


@pytest.fixture
def workbook(tmp_path):
    def save_file(sheets, corner=(0, 0), then=lambda sheet: None):
        path = tmp_path / "results.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "d-mmm"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(corner[0] + number, corner[1], row)
                then(sheet)
        return path

    return save_file


def test_a_table_below_a_title_and_away_from_the_corner(workbook):
    rows = [["Table 1"], [], *ROWS[:2], [], ROWS[2], ["Source: the registry"]]
    studies = zs.read_studies(workbook({"data": rows}, corner=(2, 1)))
    assert studies.source.to_numpy().tolist() == ROWS[1:]


def test_the_older_format():
    studies = zs.read_studies(Path(__file__).with_name("simulated.xls"))
    assert studies.source.to_numpy().tolist() == ROWS[1:]


def test_numbers_stored_as_text_beside_stored_ones(workbook):
    rows = [["id", "estimate", "se"], ["007", 1.234, "0,5"], [8, "−1,5", 0.5], [9, "1.234,5", 1]]
    studies = zs.read_studies(workbook({"data": rows}))
    assert studies.table["z"].tolist() == [2.468, -3, 1234.5]
    assert studies.source["id"].tolist() == ["007", 8, 9]


@pytest.mark.parametrize(
    ("cell", "cause"), [(datetime.date(2024, 5, 1), "is a date"), (True, "not a number")]
)
def test_a_cell_that_is_no_longer_a_number(workbook, cell, cause):
    with pytest.warns(ZshrinkWarning, match=cause):
        studies = zs.read_studies(workbook({"data": [*ROWS, ["Cole", cell, 1]]}))
    assert studies.usable.tolist() == [True, True, False]


def test_a_merged_study_cell_covers_its_rows(workbook):
    rows = [ROWS[0], ["", 1, 1], ["", 2, 1], ROWS[2]]
    path = workbook({"data": rows}, (1, 1), lambda sheet: sheet.merge_range("B3:B4", "Ames"))
    studies = zs.read_studies(path)
    assert studies.study.tolist() == ["Ames", "Ames", "Bell"]
    assert studies.table["weight"].tolist() == [0.5, 0.5, 1]


def test_the_sheet_with_results_is_found(workbook):
    path = workbook({"empty": [], "notes": [["Version", 2], ["Year", 2024]], "data": ROWS})
    assert "Read the sheet 'data'" in repr(zs.read_studies(path))


def test_several_sheets_of_results(workbook):
    path = workbook({"first": ROWS, "second": ROWS[:2]})
    with pytest.warns(ZshrinkWarning, match="only the sheet 'first', though 'second'"):
        assert len(zs.read_studies(path)) == 2
    assert [len(zs.read_studies(path, sheet=sheet)) for sheet in ("Second", 1)] == [1, 1]
    with pytest.raises(zs.InputError, match=r"no sheet 'third'\. Its sheets are 'first'"):
        zs.read_studies(path, sheet="third")


def test_an_empty_workbook(workbook):
    with pytest.raises(zs.InputError, match="empty"):
        zs.read_studies(workbook({"empty": []}))


def test_a_far_cell_is_refused_before_the_sheet_is_loaded(workbook):
    path = workbook({"data": ROWS}, then=lambda sheet: sheet.write("XFD1048576", 1))
    with pytest.raises(zs.InputError, match="spans 17,179,869,184 cells"):
        zs.read_studies(path)


def test_a_far_formatted_blank_cell_is_no_large_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.active["AZ1048576"].font = openpyxl.styles.Font(bold=True)
    book.save(tmp_path / "a.xlsx")
    assert len(zs.read_studies(tmp_path / "a.xlsx")) == 2


def test_a_formula_without_a_stored_value_is_a_problem(workbook, tmp_path):
    rows = [["z"], [1.5], ["=A2*2"], [-2]]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    for path in (tmp_path / "a.xlsx", workbook({"data": rows})):
        with pytest.warns(ZshrinkWarning, match=r"z is empty \(row 2\)"):
            assert zs.read_studies(path).usable.tolist() == [True, False, True]


def test_a_formula_with_a_stored_value_is_read(workbook):
    def write_formulas(sheet):
        sheet.write_formula("A2", "=1+1", None, 2)
        sheet.write_formula("A3", "=1-1", None, 0)

    path = workbook({"data": [["z"]]}, then=write_formulas)
    assert zs.read_studies(path).table["z"].tolist() == [2, 0]
