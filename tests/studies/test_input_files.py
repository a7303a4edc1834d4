"""Invented files, each modeled on a kind of real file."""

import numpy as np
import pytest

import zshrink as zs
from zshrink.errors import ZshrinkWarning
from zshrink.tables.files import read_numbers

EXPECTED_Z = {
    "apa_regression.csv": [3, -1.5],
    "arm_variances.csv": [1.40, 3],
    "correlations.csv": [3.10, -0.50],
    "count_named_coefficients.csv": [-2.5, 2, -0.4, 1.5, -3.1],
    "event_percentages.csv": [-3.06],
    "label_encoding_cp1252.rds": [2, -2],
    "limma_table.csv": [3.21, -1.83, 0.46],
    "log_label_unlogged_values.csv": [0, 0.63, -0.63],
    "measure_is_outcome.csv": [1.5, 0.71, 1.12],
    "names_ee_ne.csv": [-1.95],
    "names_lnse.csv": [-2, 0.5],
    "names_total_ni.csv": [-1.95],
    "names_y_v.csv": [2, -1],
    "negative_log10_p.csv": [5.73, 1],
    "one_data_frame.rda": [2, -2],
    "ratio_or_counts.csv": [-6.09, -1.95],
    "registry_analyses.csv": [-6.09, -1.96, 0.20],
    "robust_se.csv": [3, -1],
    "spaces_quoted_commas.txt": [2, -1, 1.41],
    "stata_log.txt": [2.31, 2.44],
    "tails_column.csv": [1.86, 2.15],
    "two_row_header.csv": [-6.09, 2.75, 0.98],
}


@pytest.mark.parametrize("name", EXPECTED_Z)
def test_file_gives_its_z_values(inputs, name):
    table = zs.read_studies(inputs / name).table
    assert table["z"].tolist() == pytest.approx(EXPECTED_Z[name], abs=0.005)  # given to 2 decimals


def test_error_cell_does_not_end_a_column(inputs):
    values = read_numbers(inputs / "error_cell.csv")
    np.testing.assert_equal(values, [12.5, 13.5, 11.5, np.nan, 24, 25, 26, 27])
    with pytest.warns(ZshrinkWarning, match=r"1 of 8 rows can't be used.*row 4"):
        assert zs.read_studies(inputs / "error_cell.csv", z="weight").usable.sum() == 7


def test_total_row_is_not_a_value(inputs):
    with pytest.warns(ZshrinkWarning, match=r"Left out totals.*row 4"):
        assert read_numbers(inputs / "total_row.csv").tolist() == [12.5, 13.5, 11.5]


def test_registry_export_has_trials_measures_and_comparators(inputs):
    path = inputs / "registry_analyses.csv"
    studies = zs.read_studies(path)
    assert studies.table["weight"].tolist() == [0.5, 0.5, 1]
    assert studies.measure.tolist() == ["HR", "HR", "MD"]
    with pytest.warns(ZshrinkWarning, match=r"p \('p_value'\) is empty \(row 2\)"):
        bounds = zs.read_studies(path, interval=False).table[["z_min", "z_max"]]
    np.testing.assert_allclose(bounds.iloc[[0, 2]], [[3.29053, np.inf], [0, 1.95996]], atol=1e-5)


def test_adjusted_p_values_are_read_only_when_named(inputs):
    path = inputs / "adjusted_p_only.csv"
    with pytest.raises(zs.InputError, match=r"'p\.adj'.* adjusted for multiple testing.* p="):
        zs.read_studies(path)
    assert zs.read_studies(path, p="p.adj").table["z"][0] == pytest.approx(2.15451, abs=1e-5)


def test_apa_table_gives_unstandardized_estimates(inputs):
    table = zs.read_studies(inputs / "apa_regression.csv").table
    assert table[["estimate", "se"]].to_numpy().tolist() == [[0.6, 0.2], [-0.15, 0.1]]


def test_limma_table_keeps_its_t_statistics(inputs):
    studies = zs.read_studies(inputs / "limma_table.csv")
    assert studies.t.tolist() == [8, -2.5, 0.5]
    assert studies.df[:2] == pytest.approx(4, abs=0.01)  # p has four digits


def test_studies_are_counted_within_papers(inputs):
    assert zs.read_studies(inputs / "study_within_paper.csv").table["weight"].sum() == 24


def test_outcome_names_are_not_effect_measures(inputs):
    studies = zs.read_studies(inputs / "measure_is_outcome.csv")
    studies.require_one_measure("pooling")
    assert studies.measure is None
