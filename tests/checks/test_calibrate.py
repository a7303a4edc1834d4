from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest

import zshrink as zs
from zshrink.checks.calibration import Calibration

SAMPLE = {"mu": "normal(0, 1)", "sigma": "half-normal(2)"}
QUICK = {"seed": 1, "progress": False}


@pytest.mark.stan
@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("corpus", {"size": 100}),
        ("corpus", {"size": 200, "by": "kind", "by_precision": True, "shape": "unimodal"}),
        ("study", {"effect_prior": "normal(1, 2)", "se": 3}),
        ("sample", SAMPLE),
    ],
)
def test_each_model_is_calibrated(model, options):
    result = zs.calibrate(model, runs=12, **QUICK, **options)
    assert result.ok
    assert result.converged.all()
    assert "log_likelihood" in result.table.index
    assert len(zs.plot.calibration_ranks(result).axes) == len(result.table)


@pytest.mark.stan
@pytest.mark.parametrize(
    ("model", "options", "caught_by"),
    [
        ("study", {"snr_prior": "normal(0, 1)", "truth": {"effect_prior": "normal(0, 5)"}}, "beta"),
        ("corpus", {"selection": False, "truth": {"selection": True}}, "share_power_80"),
        ("sample", SAMPLE | {"method": "exact", "truth": {"mu": "normal(3, 1)"}}, "mu"),
    ],
)
def test_a_wrong_model_is_caught(model, options, caught_by):
    result = zs.calibrate(model, runs=25, **QUICK, **options)
    assert not result.table.loc[caught_by, "ok"]
    assert "Not calibrated" in str(result)


def test_any_executor_gives_the_same_ranks(capsys):
    options = SAMPLE | {"method": "exact", "runs": 10, "seed": 1}
    alone = zs.calibrate("sample", progress=True, **options).ranks
    assert "/10" in capsys.readouterr().err
    for executor in (ThreadPoolExecutor(2), ProcessPoolExecutor(1, get_context("spawn"))):
        with executor:
            ranks = zs.calibrate("sample", executor=executor, **options).ranks
        pd.testing.assert_frame_equal(ranks, alone)


def test_uniform_ranks_are_seldom_flagged_and_narrow_ones_are():
    def ok(ranks):
        return Calibration("study", pd.DataFrame(ranks), np.ones(len(ranks), bool), 1).ok

    rng = np.random.default_rng(1)
    assert np.mean([ok(rng.random((100, 3))) for _ in range(200)]) >= 0.97
    assert not ok(rng.beta(2, 2, (200, 1)))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("pool", {}, "'corpus', 'study', 'sample'"),
        ("study", {"snr_prior": "flat"}, "none may be flat"),
        ("sample", {"mu": "normal(0, 1)", "precision": "gamma(1e-4, 1e-4)"}, "too vague"),
        ("sample", {}, "needs a prior"),
        ("corpus", {"shape": "bimodal"}, "shape must be"),
        ("corpus", {"runs": 2}, "runs must be"),
        ("study", {"executor": 4}, "concurrent.futures"),
    ],
)
def test_bad_input_names_its_cause(model, options, message):
    with pytest.raises(zs.InputError, match=message):
        zs.calibrate(model, **QUICK, **options)
