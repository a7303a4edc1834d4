"""`fit_sample`: its time, and how often its intervals cover the truth among outliers.

python benchmarks/samples.py [measure_timing] [measure_coverage] [compare_programs]
"""

import logging
from functools import partial

import arviz_base
import arviz_stats
import numpy as np
from cmdstanpy import CmdStanModel
from timing import measure_seconds, print_ratio, run_parts

import zshrink as zs

SIX = [-2, -1, 0, 1, 2, 15]
VAGUE = {"mu": zs.Normal(0, 100), "precision": zs.Gamma(1e-4, 1e-4)}
MODELS = {
    "vague": VAGUE,
    "contaminated": VAGUE | {"likelihood": "contaminated"},
    "Student-t": VAGUE | {"likelihood": "student-t"},
    "Laplace": VAGUE | {"likelihood": "laplace"},
}


def fit_and_summarize(values, model: dict, seed: int = 1) -> zs.Fit:
    fit = zs.fit_sample(values, seed=seed, **model)
    fit.summary()
    return fit


def run_cmdstanpy(program: CmdStanModel, data: dict, seed: int) -> None:
    """The same program and data, at cmdstanpy's default settings."""
    run = program.sample(data, seed=seed, show_progress=False)
    # ArviZ reserves the name of the program's output, `draw`, for a dimension.
    draws = run.stan_variable("draw").reshape(run.chains, run.num_draws_sampling, -1)
    arviz_stats.summary(arviz_base.from_dict({"posterior": {"parameters": draws}}))


def measure_timing() -> None:
    logging.getLogger("cmdstanpy").disabled = True
    for name, model in MODELS.items():
        fit = fit_and_summarize(SIX, model)
        program = zs.compile_stan(fit.record.stan_code)
        tasks = (
            partial(fit_and_summarize, SIX, model),
            partial(run_cmdstanpy, program, fit.record.stan_data),
        )
        tasks[1](0)
        # The mean over seeds, so that the occasional retry counts.
        times = [[measure_seconds(partial(task, seed), 1) for task in tasks] for seed in range(5)]
        print_ratio(f"six points, {name}, against bare cmdstanpy", *np.mean(times, axis=0))
    rng = np.random.default_rng(1)
    for name in ("vague", "contaminated", "Student-t", "Laplace"):
        for size in (100, 10_000, 1_000_000):
            task = partial(fit_and_summarize, rng.standard_t(3, size), MODELS[name])
            seconds = measure_seconds(task, repeats=3 if name == "vague" else 1)
            print(f"{name}, {size:,} simulated values: {seconds:.3f} s")


def measure_coverage(samples: int = 200) -> None:
    """Kennedy et al. (2017): 16 values about 0, and 4 outliers about 10."""
    # The normal model's posterior is exact and quick, so it gets five times the samples.
    for name, count, method in (("vague", 5 * samples, "exact"), ("contaminated", samples, "nuts")):
        rng = np.random.default_rng(1)
        covered = []
        for seed in range(count):
            values = rng.normal(np.repeat([0, 10], [16, 4]), 1)
            fit = zs.fit_sample(values, seed=seed, method=method, chains=2, **MODELS[name])
            lower, upper = fit.summary().loc["mu", ["lower", "upper"]]
            covered.append(lower < 0 < upper)
        coverage = np.mean(covered)
        error = np.sqrt(coverage * (1 - coverage) / count)
        print(
            f"{name}: covers 0 in {coverage:.1%} (± {error:.1%}) of {count:,} samples", flush=True
        )


def compare_programs() -> None:
    """The standalone program in plain cmdstanpy, against the reparameterized one."""
    logging.getLogger("cmdstanpy").disabled = True
    for values in (SIX, [3], [1, 1.01]):
        fit = zs.fit_sample(values, mu="normal(0, 10)", sigma="half-normal(10)", seed=1)
        run = zs.compile_stan(fit.stan_code).sample(fit.stan_data, seed=1, show_progress=False)
        print(
            f"{values}: mean sigma {fit.exact_posteriors['sigma'].mean():.2f} exactly; "
            f"{fit.parameter_draws['sigma'].mean():.2f} with {fit.divergences} divergences; "
            f"standalone {run.stan_variable('sigma').mean():.2f} with {run.divergences.sum()}"
        )


if __name__ == "__main__":
    run_parts(measure_timing, measure_coverage, compare_programs)
