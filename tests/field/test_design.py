import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import zshrink as zs


def test_gelman_and_carlins_design_analyses():
    design = zs.design_analysis([0.1, 2, -2], [3.28, 8.1, 8.1])
    expected = [[0.0501, 0.464, 76.7], [0.0570, 0.2396, 9.537], [0.0570, 0.2396, 9.537]]
    assert_allclose(design[["power", "prob_wrong_sign", "exaggeration"]], expected, rtol=1e-3)


@settings(max_examples=15)
@given(snr=st.floats(0.01, 8), alpha=st.floats(1e-6, 0.5))
def test_design_analysis_agrees_with_truncated_normals(snr, alpha):
    cutoff = stats.norm.isf(alpha / 2)
    tails = stats.norm.sf([cutoff - snr, cutoff + snr])
    sizes = [stats.truncnorm.mean(cutoff - mean, np.inf, mean) for mean in (snr, -snr)]
    expected = tails.sum(), tails[1] / tails.sum(), np.average(sizes, weights=tails) / snr
    assert_allclose(zs.design_analysis(3 * snr, 3, alpha=alpha).iloc[0, 2:], expected, rtol=1e-7)


def test_design_analysis_at_the_extremes_and_on_an_index():
    design = zs.design_analysis(pd.Series({"none": 0, "huge": 1e300}), 1e-300)
    assert_allclose(design.loc[["none", "huge"], "power":], [[0.05, 0.5, np.inf], [1, 0, 1]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: zs.design_analysis(1, 0), "se must be above 0"),
        (lambda: zs.design_analysis("large", 1), "effect must be a finite number"),
        (lambda: zs.design_analysis([1, 2], [1, 2, 3]), "2 of effect, 3 of se"),
        (lambda: zs.design_analysis(1, 1, alpha=5), "alpha must be between"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(zs.InputError, match=message):
        call()


def test_series_are_paired_by_index():
    design = zs.design_analysis(pd.Series({"a": 1, "b": 2}), pd.Series({"b": 4, "a": 0.5}))
    assert design["se"].to_dict() == {"a": 0.5, "b": 4}
    assert design.loc["a", "power"] == zs.design_analysis(1, 0.5)["power"].item()
    with pytest.raises(zs.InputError, match="index of se differs"):
        zs.design_analysis(pd.Series({"a": 1}), pd.Series({"b": 1}))


def test_masked_values_are_missing():
    design = zs.design_analysis(np.ma.array([1, 99], mask=[False, True]), [1])
    assert design["power"].isna().tolist() == [False, True]
