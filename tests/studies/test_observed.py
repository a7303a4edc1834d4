import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import zshrink as zs
from zshrink.errors import ZshrinkWarning
from zshrink.studies.observed import as_studies, build_studies

HAZARD_Z = -1.82581
LIMITS = [(-1, 3), (-2, 6), (0.5, 5.5)]


@pytest.mark.parametrize(
    ("given", "z"),
    [
        ({"estimate": 2, "se": 1}, [2]),
        ({"estimate": [2, -1], "se": 0.5}, [4, -2]),
        ({"estimate": np.array([2, -1]), "se": (1, 2)}, [2, -0.5]),
        ({"estimate": "−2", "se": "0,5"}, [-4]),
        ({"estimate": [2, -1]}, [2, -1]),
        ({"z": (value for value in (1, 2))}, [1, 2]),
        ({"t": 2.5, "df": 5}, [1.92292]),
        ({"estimate": -1, "p": 0.05}, [-1.95996]),
        ({"ratio": 0.5, "se": 0.25, "se_scale": "log"}, [-2.77259]),
        ({"ratio": 0.5, "se": 0.125, "se_scale": "ratio"}, [-2.77259]),
        ({"estimate": 2.5, "se": 1, "df": 5}, [1.92292]),
        ({"estimate": 1, "p": 0.0312, "tails": 1}, [1.86344]),
        ({"correlation": [0.3, -0.1], "n": [103, 28]}, [3.09520, -0.50168]),
        ({"ratio": 0.75, "ci": (0.55, 1.02)}, [HAZARD_Z]),
        ({"ratio": 0.75, "ci": "0.55 to 1.02"}, [HAZARD_Z]),
        ({"estimate": "HR 0.75 (0.55, 1.02)"}, [HAZARD_Z]),
        ({"ratio": "0.75 (0.55, 1.02)"}, [HAZARD_Z]),
        ({"estimate": 1, "ci": (-1, 3), "ci_level": 0.9}, [0.82243]),
        ({"control": (68, 2629), "treatment": (91, 2551)}, [2.03724]),
        ({"control": ([68, 91], [2629, 2551]), "treatment": (91, 2551)}, [2.03724, 0]),
        ({"control": (7, 3, 18), "treatment": (9, 3, 18)}, [2]),
    ],
)
def test_forms_of_a_result(given, z):
    studies = build_studies(**given)
    assert studies.table["z"].tolist() == pytest.approx(z, abs=1e-5)
    assert (studies.table.shape[1], studies.source.shape[1]) == (7, 0)


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("shape", [list, np.array, pd.DataFrame, np.transpose])
def test_many_intervals_as_rows_or_as_lower_and_upper(size, shape):
    se = build_studies([1, 2, 3][:size], ci=shape(LIMITS[:size])).table["se"]
    assert se.tolist() == pytest.approx(np.ptp(LIMITS[:size], axis=1) / 3.919928)


def test_two_intervals_that_hold_their_estimates_either_way():
    rows = np.array([(0, 2), (3, 7)])
    for ci in (rows, rows.T):
        assert build_studies([1, 5], ci=ci).table["se"].tolist() == pytest.approx(
            [2 / 3.919928, 4 / 3.919928]
        )


def test_series_keep_their_index_and_are_matched_by_it():
    studies = build_studies(pd.Series({"a": 2.0, "b": 3.0}), pd.Series({"b": 3.0, "a": 1.0}))
    assert studies.table["z"].to_dict() == {"a": 2, "b": 1}
    with pytest.raises(zs.InputError, match="index of"):
        build_studies(pd.Series({"a": 2.0}), pd.Series({"c": 1.0}))


def test_numeric_and_object_arrays_give_the_same_copy():
    estimate, se = np.array([2.0, -1.0]), np.array([1.0, 4.0])
    quick, general = build_studies(estimate, se), build_studies(estimate.astype(object), se)
    estimate[0] = se[0] = 9
    pd.testing.assert_frame_equal(quick.table, general.table)
    assert quick.table.iloc[0, :3].tolist() == [2, 1, 2]


@pytest.mark.parametrize(
    "z", [[1, np.nan], [1, None], [1, np.inf], np.ma.array([1, 2], mask=[0, 1])]
)
def test_a_bad_value_among_many_keeps_its_row(z):
    with pytest.warns(ZshrinkWarning, match=r"z is \w+ \(row 2\)"):
        assert as_studies(z).usable.tolist() == [True, False]


def test_p_values_given_as_z_are_noticed():
    with pytest.warns(ZshrinkWarning, match="look like p-values"):
        as_studies(np.linspace(0.001, 0.05, 40))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "Give a result"),
        ({"se": 1}, "se needs an estimate"),
        ({"ratio": 0.7, "se": 0.1}, "se_scale="),
        ({"ratio": 0.7, "se": 0.1, "se_scale": "ln"}, "se_scale must be one of"),
        ({"correlation": 0.3}, "both correlation= and n="),
        ({"p": 0.3, "tails": 3}, "tails must be one of 1, 2"),
        ({"ratio": 0.7}, "A ratio needs its ci"),
        ({"estimate": 1, "se": 0}, "se is not above 0"),
        ({"estimate": True, "se": 1}, "estimate is not a number"),
        ({"estimate": 1, "se": 1, "p": 0.3}, "only one of se and p"),
        ({"estimate": 1, "ratio": 1, "se": 1}, "estimate or a ratio"),
        ({"estimate": [1, 2], "se": [1, 2, 3]}, "3 of se, 2 of estimate"),
        ({"estimate": [[1, 2]], "se": 1}, "flat list"),
        ({"z": []}, "0 rows given"),
        ({"z": 1, "df": 3}, "df goes with a t"),
        ({"estimate": 1, "ci": 0.95}, r"\(lower, upper\)"),
        ({"estimate": 0.75, "ci": (0.55, 1.02)}, "ratios=True"),
        ({"ratio": 0.75, "ci": (1.02, 0.55)}, "above the upper limit"),
        ({"control": (1, 9)}, "both treatment and control"),
        ({"estimate": 1, "se": 1, "terms": "x"}, "statsmodels"),
        ({"estimate": pd.DataFrame({"z": [1]}), "se": 1}, "use read_studies"),
        ({"estimate": "2024.csv"}, "No such file"),
    ],
)
def test_invalid_arguments_are_named(given, message):
    with pytest.raises(zs.InputError, match=message):
        build_studies(**given)


@pytest.fixture(scope="module")
def doses():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"ones": 1.0, "dose": rng.normal(size=60), "age": rng.normal(size=60)})
    return frame.assign(y=rng.negative_binomial(2, 0.3, 60))


def test_a_model_gives_its_slopes_and_never_its_intercept(doses):
    design = doses[["ones", "dose", "age"]]
    fits = [
        sm.OLS.from_formula("y ~ dose + age", doses).fit(),
        sm.OLS(doses["y"], design).fit(),
        sm.NegativeBinomial(doses["y"], design).fit(disp=0),
    ]
    for fit in fits:
        studies = build_studies(fit)
        assert studies.table.index.tolist() == ["dose", "age"]
        assert studies.t == pytest.approx(fit.tvalues[["dose", "age"]])
        p_values = 2 * stats.norm.sf(studies.table["z"].abs())
        assert p_values == pytest.approx(fit.pvalues[["dose", "age"]])
    unnamed = sm.OLS(doses["y"].to_numpy(), design.to_numpy()).fit()
    assert build_studies(unnamed).table.index.tolist() == ["x1", "x2"]


def test_terms_are_picked_by_name(doses):
    fit = sm.OLS.from_formula("y ~ dose + age", doses).fit()
    assert build_studies(fit, terms=["age", "Intercept"]).table.index.tolist() == [
        "age",
        "Intercept",
    ]
    with pytest.raises(zs.InputError, match=r"no term 'sex'\. Choose terms from 'Intercept'"):
        build_studies(fit, terms="sex")


def test_one_result_loads_no_library_for_files():
    script = (
        "import sys; from zshrink.studies.observed import build_studies; build_studies(2, 1); "
        "print({'chardet', 'rdata', 'python_calamine', 'scipy.stats', 'xarray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_masked_values_are_missing_in_any_argument():
    limits = np.ma.array(LIMITS, mask=[[0, 0], [1, 1], [0, 0]])
    text = np.ma.array(["0.01", "0.02", "0.03"], mask=[0, 1, 0])
    for given in ({"ci": limits}, {"ci": limits.T}, {"p": text}, {"se": list(limits[:, 1])}):
        with pytest.warns(ZshrinkWarning, match=r"is empty \(row 2\)"):
            assert build_studies([1, 2, 3], **given).usable.tolist() == [True, False, True]


def test_a_sample_size_without_a_correlation_is_refused():
    with pytest.raises(zs.InputError, match="give both correlation= and n="):
        zs.shrink(2, 1, n=30)
