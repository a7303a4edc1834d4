"""`fit_logistic` on simulated rows.

ZSHRINK_BASELINE=DIR/src python benchmarks/logistic.py [mode] [sampling] [large] [jeffreys]

`sampling` compares with the source of another version of zshrink, in ZSHRINK_BASELINE.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from timing import measure_seconds, print_ratio, run_parts

import zshrink as zs


def simulate_table(row_count: int, predictor_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(row_count, predictor_count))).add_prefix("x")
    log_odds = table.to_numpy() @ rng.normal(0, 0.2, predictor_count) - 1
    return table.assign(y=rng.binomial(1, expit(log_odds)))


def measure_fit(table: pd.DataFrame, **options: str) -> tuple[float, float]:
    """The seconds for a fit and its summary, and the minimum bulk ESS."""
    start = time.perf_counter()
    fit = zs.fit_logistic(table, outcome="y", predictors=table.columns[:-1], seed=1, **options)
    ess = fit.summary()["ess_bulk"].min()
    return time.perf_counter() - start, ess


def measure_sampling(row_count: int) -> tuple[float, float]:
    measure_fit(simulate_table(100, 2))  # compiles and imports
    return measure_fit(simulate_table(row_count, 50))


def mode() -> None:
    import statsmodels.api as sm

    def fit_glm(table: pd.DataFrame) -> pd.Series:
        x = sm.add_constant(table.drop(columns="y"))
        return sm.GLM(table["y"], x, sm.families.Binomial()).fit().bse

    for row_count in (1_000, 100_000):
        table = simulate_table(row_count, 5)
        ours = measure_seconds(partial(measure_fit, table, method="mode"))
        theirs = measure_seconds(partial(fit_glm, table))
        print_ratio(f"mode, {row_count:,} rows, against statsmodels' GLM", ours, theirs)


def sampling() -> None:
    script = "import json, logistic; print(json.dumps(logistic.measure_sampling(10_000)))"
    environment = os.environ | {"PYTHONPATH": os.environ["ZSHRINK_BASELINE"]}
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(command, cwd=Path(__file__).parent, env=environment)
    baseline_seconds, baseline_ess = json.loads(output)
    seconds, ess = measure_sampling(10_000)
    print_ratio("10,000 rows, 50 predictors, against the baseline", seconds, baseline_seconds)
    print(f"minimum bulk ESS {ess:,.0f}, against {baseline_ess:,.0f}")


def large() -> None:
    seconds, ess = measure_sampling(100_000)
    print(f"100,000 rows, 50 predictors: {seconds:.0f} s, minimum bulk ESS {ess:,.0f}")


def jeffreys() -> None:
    for predictor_count in (1, 2, 3):
        table = simulate_table(21, predictor_count)
        table["y"] = table["x0"] == table["x0"].max()
        seconds, _ = measure_fit(table, prior="jeffreys")
        print(f"Jeffreys, 21 rows, one event, {predictor_count} predictors: {seconds:.1f} s")


if __name__ == "__main__":
    run_parts(mode, sampling, large, jeffreys)
