import numpy as np
import pandas as pd
import pytest

import zshrink as zs

PRIORS = {"mu": "normal(0, 10)", "sigma": "half-normal(10)"}


def fit_values(values=(1, 2, 4), **options):
    return zs.fit_sample(values, **{"method": "exact", **PRIORS, **options})


@pytest.mark.parametrize(
    "values",
    [
        (1, 2, 4),
        np.array([[1], [2], [4]]),
        pd.Series([1, 2, 4], index=list("abc"), dtype="Int64"),
        pd.DataFrame({"height": [1.0, 2, 4]}),
        ["1", "2", "4"],
        iter([1, 2, 4]),
    ],
    ids=lambda values: type(values).__name__,
)
def test_values_come_in_any_container(values):
    assert fit_values(values).values.tolist() == [1, 2, 4]


@pytest.mark.parametrize(
    "values", [[1, None, 4, np.nan], np.ma.array([1, 99, 4, 99], mask=[0, 1, 0, 1])]
)
def test_missing_values_are_counted_and_the_others_keep_their_indices(values):
    with pytest.warns(zs.ZshrinkWarning, match=r"2 of 4 values are missing.*rows: 2, 4"):
        found = fit_values(values)
    assert found.tree["observed_data"]["observation"].values.tolist() == [0, 2]
    assert "missing" in repr(found)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([], "no numbers"),
        ([np.nan], "all are missing"),
        ([1, np.inf], "Value 2 is inf"),
        ([1, 1e60], "change the units"),
        ([1e-70, 2e-70], "Change their units"),
        ([1, "two"], "two"),
        ("1 2 3", "must be numbers"),
        (np.ones((3, 2)), r"shape \(3, 2\)"),
        (pd.DataFrame({"a": [1], "b": [2]}), "one column, not a, b"),
        (np.broadcast_to(1.0, 10_000_001), "10,000,000 values"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_bad_values_are_refused(values, message):
    with pytest.raises(zs.InputError, match=message):
        fit_values(values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mu": None}, r"needs a prior on mu.*normal\(0, 10\)"),
        ({"sigma": None}, "sigma or the precision"),
        ({"precision": "gamma(1, 1)"}, "not on both"),
        ({"sigma": "normal(0, 2)"}, r"sigma is positive.*half-normal\(2\)"),
        ({"mu": "cochrane"}, "signal-to-noise"),
        ({"mu": zs.NormalMixture([0.5, 0.5], 0, [0, 1])}, "point mass"),
        ({"mu": "gamma(0.001, 1)"}, "shape of 0.1"),
        ({"mu": "log-student-t(5, 0, 1)"}, "too close to 0 for a prior on mu"),
        ({"likelihood": "student-t", "df": "inverse-gamma(0.01, 1)"}, "too far from 0"),
        ({"sigma": "uniform(-1, 5)"}, "a uniform from 0 or above"),
        ({"sigma": "uniform(0, 1e-9)"}, "limits sigma to 1e-09"),
        ({"sigma": "log-normal(500, 1)"}, "Change the units"),
        ({"mu": "normal(0, 1e200)"}, "Change the units"),
        ({"sigma": "half-normal(1e-200)"}, "Change the units"),
        ({"likelihood": "t"}, "'normal', 'contaminated', "),
        ({"method": "mle"}, "'nuts', 'exact'"),
        ({"likelihood": "student-t"}, "no exact posterior"),
        ({"df": 4}, 'needs likelihood="student-t"'),
        ({"likelihood": "student-t", "df": 0}, "above 0"),
        ({"likelihood": "student-t", "df": "flat"}, "proper prior"),
        ({"likelihood": "contaminated", "outlier_share": 0.1}, r"pair \(a, b\)"),
        ({"likelihood": "contaminated", "outlier_share": (0, 1)}, "at least 0.1"),
        ({"sigam": 1}, "'sigam' for fit_sample"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(zs.InputError, match=message):
        fit_values(**options)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([5, 5, 5], {}, "improper: 3 of the 3 values are equal"),
        ([5] * 100, {"sigma": "log-normal(0, 1)"}, "too diffuse to compute: 100 of"),
        ([5], {"mu": "flat", "sigma": "flat"}, "improper: with only 1 value,"),
        ([5, 6], {"mu": "flat", "sigma": "flat"}, "improper: with only 2 values"),
        ([5], {"mu": "flat", "sigma": None, "precision": "gamma(1e-4, 1e-4)"}, "too diffuse"),
        ([0, 0, 0, 0, 1], {"likelihood": "student-t", "method": "nuts"}, "larger df"),
    ],
)
def test_an_improper_posterior_is_refused_with_its_cause(values, options, message):
    with pytest.raises(zs.InputError, match=message):
        fit_values(values, **options)


def test_equal_values_are_fitted_under_the_prior_that_the_message_suggests():
    table = fit_values([0.1, 0.1, 0.1], mu="flat", sigma=None, precision="gamma(2, 1)").summary()
    assert table.loc["mu", ["mean", "sd"]].tolist() == pytest.approx([0.1, 6**-0.5])
