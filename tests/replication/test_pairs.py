import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import zshrink as zs
from zshrink.replication.pairs import read_pairs

VALUES = np.array([[0.5, 0.2, 0.1, 0.15], [-0.3, 0.1, -0.2, 0.05], [1.2, 0.4, 0.9, 0.3]])
USUAL = pd.DataFrame(VALUES, columns=["estimate", "se", "rep_estimate", "rep_se"])


@pytest.mark.parametrize(
    "names",
    [
        "estimate, se, rep_estimate, rep_se",
        "estimate_orig, se_orig, estimate_replication, se_replication",
        "Original estimate, Original SE, Replication estimate, Replication SE",
        "estimate (original), se (original), estimate (replication), se (replication)",
        "yi.o, sei.o, yi.r, sei.r",
        "fiso, se_fiso, fisr, se_fisr",
    ],
)
def test_conventional_column_names_are_detected(names, tmp_path):
    table = pd.DataFrame(VALUES, columns=names.split(", ")).assign(reporter="x", r_squared=0.1)
    table.to_csv(tmp_path / "pairs.csv", index=False)
    assert_allclose(read_pairs(tmp_path / "pairs.csv").table, VALUES)


def test_explicit_column_names_override_detection():
    table = USUAL.set_axis(["a", "b", "c", "se"], axis=1).assign(estimate=9)
    pairs = read_pairs(table, estimate="a", se="b", rep_estimate="c", rep_se="se")
    assert_allclose(pairs.table, VALUES)
    assert_allclose(read_pairs(USUAL.rename(columns={"rep_se": "s"}), rep_se="s").table, VALUES)


def test_two_tables_are_paired_by_position():
    second = pd.DataFrame(VALUES[:, 2:], columns=["estimate", "se"], index=[9, 8, 7])
    assert_allclose(read_pairs((USUAL[["estimate", "se"]], second)).table, VALUES)


def test_ratios_with_intervals_are_read_as_logs():
    limits = {"estimate": 0, "lower": -1.959964, "upper": 1.959964}
    columns = {
        prefix + name: np.exp(USUAL[f"{prefix}estimate"] + steps * USUAL[f"{prefix}se"])
        for prefix in ("", "rep_")
        for name, steps in limits.items()
    }
    assert_allclose(read_pairs(pd.DataFrame(columns), ratios=True).table, VALUES, rtol=1e-6)


def test_an_unusable_row_is_reported_with_its_side_and_left_out():
    with pytest.warns(zs.ZshrinkWarning, match=r"In the replications: 1 of 3 rows.*row 2"):
        result = zs.evaluate(USUAL.assign(rep_se=[0.1, 0, 0.1]), "flat")
    assert result.forecasts.index.tolist() == [0, 2]


def test_mixed_measures_warn():
    with pytest.warns(zs.ZshrinkWarning, match="squared error needs one effect measure"):
        zs.evaluate(USUAL.assign(measure=["SMD", "MD", "MD"]), "flat")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (USUAL[["estimate", "se"]], {}, "Name them with rep_estimate="),
        (USUAL, {"rep_se": "s"}, "no column 's'"),
        (USUAL.drop(columns="rep_se"), {}, "In the replications: .* rep_se="),
        (USUAL.assign(rep_se=1e-9), {}, "over 1e6 times"),
        (([2.0, 3.0], [2.5, 1.0]), {}, "lacks a signed estimate or se"),
        ((USUAL.iloc[:, :2], USUAL.iloc[:2, :2]), {}, "3 originals but 2 replications"),
        ((USUAL, USUAL), {"se": "se"}, "read each with read_studies"),
        (pd.DataFrame(index=range(1_000_001)), {}, "1,000,000 pairs"),
    ],
)
def test_bad_pairs_are_refused(source, options, message):
    with pytest.raises(zs.InputError, match=message):
        read_pairs(source, **options)
