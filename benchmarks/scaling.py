"""How the cost of a row changes at ten times the size, for each function and command."""

import contextlib
import io
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from timing import measure_seconds, run_parts

import zshrink as zs
from zshrink.cli import main

SAMPLE_PRIORS = {"mu": "normal(0, 10)", "sigma": "half-normal(10)"}


def simulate_table(row_count: int) -> pd.DataFrame:
    """Simulated studies with heavy-tailed effects, each with a replication, five to a review."""
    rng = np.random.default_rng(row_count)
    se = rng.lognormal(-1.2, 0.5, row_count)
    effect = 0.3 * rng.standard_t(4, row_count)
    return pd.DataFrame(
        {
            "review": np.arange(row_count) // 5,
            "estimate": rng.normal(effect, se),
            "se": se,
            "rep_estimate": rng.normal(0.7 * effect, se),
            "rep_se": se,
            "died": rng.random(row_count) < 1 / (1 + np.exp(-effect)),
        }
    )


def compare_samples(table: pd.DataFrame) -> str:
    fits = {
        name: zs.fit_sample(table["estimate"], likelihood=name, seed=1, **SAMPLE_PRIORS)
        for name in ("normal", "laplace")
    }
    return str(zs.compare(fits))


def select_studies(table: pd.DataFrame) -> pd.DataFrame:
    return table[["review", "estimate", "se"]]


def round_p_values(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"p": 2 * special.ndtr(-abs(table["estimate"] / table["se"]))}).round(3)


def build_mixture(table: pd.DataFrame) -> zs.NormalMixture:
    """A prior with a component for each row."""
    return zs.NormalMixture(np.full(len(table), 1 / len(table)), 0, 5 * table["se"].to_numpy())


def shrink_counts(table: pd.DataFrame) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    sizes = np.rint(100 / table["se"] ** 2).astype(int)
    columns = {"treatment_size": sizes, "control_size": sizes, "measure": "RR"}
    columns["control_events"] = rng.binomial(sizes, 0.02) + 1
    columns["treatment_events"] = rng.binomial(sizes, 0.025)
    return zs.shrink(pd.DataFrame(columns), snr_prior="cochrane")


def fit_exactly(table: pd.DataFrame) -> zs.Fit:
    return zs.fit_sample(table["estimate"], method="exact", **SAMPLE_PRIORS)


def fit_own_program(table: pd.DataFrame) -> pd.DataFrame:
    fit = fit_exactly(table)
    return zs.fit_stan(fit.stan_code, fit.stan_data, seed=1).summary()


def save_and_load(table: pd.DataFrame) -> object:
    with tempfile.TemporaryDirectory() as directory:
        return zs.load(fit_exactly(table).save(Path(directory, "fit.nc")))


# Each case's smaller size, and its call
FUNCTIONS: dict[str, tuple[int, Callable[[pd.DataFrame], object]]] = {
    "read_studies": (50_000, lambda t: zs.read_studies(select_studies(t)).table),
    "shrink": (50_000, lambda t: zs.shrink(t["estimate"], t["se"], snr_prior="cochrane")),
    "shrink, risk ratios from counts": (5000, shrink_counts),
    "describe_field, by components": (10, lambda t: zs.describe_field(build_mixture(t))),
    "p_value_table, by components": (10, lambda t: zs.p_value_table(build_mixture(t))),
    "explain, by components": (10, lambda t: zs.explain(2, 1, snr_prior=build_mixture(t))),
    "posterior, by components": (10, lambda t: zs.posterior(p="<.01", snr_prior=build_mixture(t))),
    "compare_fields, by components": (
        10,
        lambda t: str(zs.compare_fields({"a": build_mixture(t), "b": "cochrane"})),
    ),
    "plan_experiment, by sizes": (
        10,
        lambda t: zs.plan_experiment("student-t(3, 0, 0.1)", sd=1, n=100 * (t.index + 1)),
    ),
    "plan_replication": (1000, lambda t: zs.plan_replication(t["estimate"], t["se"], power=0.8)),
    "design_analysis": (50_000, lambda t: zs.design_analysis(t["estimate"], t["se"])),
    "evaluate": (1000, lambda t: zs.evaluate(t, ["cochrane", "cauchy"])),
    "fit_replication": (200, lambda t: zs.fit_replication(t, "cochrane")),
    "estimate_total_effect": (
        1000,
        lambda t: zs.estimate_total_effect(select_studies(t), snr_prior="cochrane"),
    ),
    "fit_corpus": (2000, lambda t: zs.fit_corpus(t[["estimate", "se"]], seed=1).summary()),
    "fit_corpus, rounded p": (2000, lambda t: zs.fit_corpus(round_p_values(t), seed=1)),
    "fit_corpus, rounded p, components=4": (
        2000,
        lambda t: zs.fit_corpus(round_p_values(t), components=4, seed=1),
    ),
    "cross_validate": (
        1000,
        lambda t: zs.cross_validate(t[["estimate", "se"]], {"a": {}}, folds=2, seed=1),
    ),
    "calibrate, by runs": (10, lambda t: zs.calibrate("sample", runs=len(t), **SAMPLE_PRIORS)),
    "audit_prior": (10_000, lambda t: zs.audit_prior(values=t["estimate"], **SAMPLE_PRIORS)),
    "sample_prior": (1000, lambda t: zs.sample_prior(t["estimate"], **SAMPLE_PRIORS)),
    "fit_stan": (100, fit_own_program),
    "save and load": (10_000, save_and_load),
    "fit_study": (20, lambda t: zs.fit_study(t["estimate"], t["se"], seed=1).summary()),
    "fit_sample": (1000, lambda t: zs.fit_sample(t["estimate"], seed=1, **SAMPLE_PRIORS).summary()),
    "compare": (100, compare_samples),
    "pool": (50, lambda t: str(zs.pool(t[["estimate", "se"]], seed=1))),
    "pool by review": (100, lambda t: str(zs.pool(select_studies(t), by="review", seed=1))),
    "fit_meta_prior": (200, lambda t: zs.fit_meta_prior(select_studies(t), by="review", seed=1)),
    "fit_logistic": (500, lambda t: str(zs.fit_logistic(t, formula="died ~ estimate", seed=1))),
}
COMMANDS = {
    "shrink FILE --out out.csv": 10_000,
    "shrink FILE --out out.xlsx": 2000,
    "fit FILE --seed 1 --report out.html": 2000,
    "experiments FILE --seed 1": 500,
    "pool FILE --seed 1 --report out.html": 20,
    "compare FILE --column estimate --mu normal(0,10) --sigma half-normal(10) --seed 1": 100,
    "meta-prior FILE --by review --seed 1": 200,
}


def print_scaling(label: str, size: int, prepare: Callable[[int], Callable[[], object]]) -> None:
    prepare(size)()  # imports and compiles
    small, large = (measure_seconds(prepare(rows), repeats=1) for rows in (size, 10 * size))
    print(f"| `{label}` | {size:,} | {small:.2f} | {large:.2f} | {large / small / 10:.2f} |")


def functions() -> None:
    for label, (size, call) in FUNCTIONS.items():

        def prepare(row_count: int, call: Callable = call) -> Callable[[], object]:
            table = simulate_table(row_count)
            return lambda: call(table)

        print_scaling(label, size, prepare)


def run_quietly(arguments: list[str]) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        status = main(arguments)
    if status:
        raise SystemExit(f"zshrink {' '.join(arguments)} failed.")


def commands() -> None:
    for command, size in COMMANDS.items():

        def prepare(row_count: int, command: str = command) -> Callable[[], object]:
            select_studies(simulate_table(row_count)).to_csv(Path("in.csv"), index=False)
            return lambda: run_quietly(command.replace("FILE", "in.csv").split())

        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            print_scaling(f"zshrink {re.split(' --seed| --column', command)[0]}", size, prepare)


if __name__ == "__main__":
    run_parts(functions, commands)
