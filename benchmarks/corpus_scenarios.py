"""Coverage and error of the default corpus fit, over simulated fields and selection processes.

    python benchmarks/corpus_scenarios.py [--seeds 3] [--sizes 300 5000 100000] [--step]
        [--scenarios main|other|irregular]

Coverage is the proportion of 95% intervals for three quantities that come within 0.005 of the
truth before selection. Relative error is the squared error of the posterior mean, for new published
results with 1.96 < |z| < 4, over that of the true regression of the SNR on z.
"""

import argparse
import warnings
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

import zshrink as zs

CUTOFF = 1.959964
QUANTITIES = ["mean_power", "median_power", "shrinkage_at_2"]
FIELDS = {
    "cochrane": lambda rng, n: zs.as_prior("cochrane").rvs(n, rng),
    "psychology": lambda rng, n: zs.as_prior("psychology").rvs(n, rng),
    "single scale": lambda rng, n: rng.normal(0, 1.7, n),
    "mostly null": lambda rng, n: rng.normal(0, 3, n) * (rng.random(n) < 0.2),
    "well powered": lambda rng, n: rng.normal(2.8, 1, n),
    "half null": lambda rng, n: rng.normal(2.8, 0.5, n) * (rng.random(n) < 0.5),
    "gamma": lambda rng, n: rng.gamma(2, 1, n),
    "zero or 3": lambda rng, n: 3.0 * (rng.random(n) < 0.6),
}
# Each process's probability of publication at |z|
PROCESSES = {
    "none": lambda z: 1,
    "one step": lambda z: np.where(z < CUTOFF, 0.3, 1),
    "three steps": lambda z: np.select([z < 1.645, z < CUTOFF, z < 2.576], [0.15, 0.3, 0.75], 1),
    "ramp": lambda z: np.where(z < CUTOFF, 0.1 + 0.25 * (z / CUTOFF) ** 2, 1),
    "p-hacking": lambda z: np.where(z < CUTOFF, 0.7, 1),
}
# These played no part in choosing the model's priors.
OTHER_FIELDS = {
    "Student t": lambda rng, n: 1.2 * rng.standard_t(2, n),
    "uniform": lambda rng, n: rng.uniform(0, 4, n),
    "lognormal": lambda rng, n: rng.lognormal(0.3, 0.6, n),
    "1 or 4": lambda rng, n: rng.choice([1.0, 4.0], n, p=[0.7, 0.3]),
}
OTHER_PROCESSES = {
    "mild step": lambda z: np.where(z < CUTOFF, 0.75, 1),
    "severe step": lambda z: np.where(z < CUTOFF, 0.03, 1),
    "step and logistic": lambda z: special.expit(1.5 * (z - 1)) * np.where(z < CUTOFF, 0.5, 1),
    "marginal step": lambda z: np.select([z < 1.645, z < CUTOFF], [0.2, 0.7], 1),
    "p-hacking alone": lambda z: 1,
}
# Steps at other levels than 0.05, and z-values that are reported to one decimal
IRREGULAR_PROCESSES = {
    "step at 0.1": lambda z: np.where(z < 1.645, 0.3, 1),
    "step at 0.01": lambda z: np.where(z < 2.576, 0.3, 1),
    "none, rounded": PROCESSES["none"],
    "one step, rounded": PROCESSES["one step"],
}
SCENARIOS = {
    "main": (FIELDS, PROCESSES),
    "other": (OTHER_FIELDS, OTHER_PROCESSES),
    "irregular": (FIELDS, IRREGULAR_PROCESSES),
}


def simulate_published(field: str, process: str, size: int, rng) -> tuple[np.ndarray, np.ndarray]:
    """The SNRs and z-values of those of `size` studies that are published."""
    snr = (FIELDS | OTHER_FIELDS)[field](rng, size) * rng.choice([-1, 1], size)
    noise = rng.standard_normal(size)
    z = snr + noise
    if process.startswith("p-hacking"):  # half of the analysts try up to four more analyses
        is_hacked = rng.random(size) < 0.5
        for _ in range(4):
            attempt = snr + 0.8 * noise + 0.6 * rng.standard_normal(size)
            z = np.where(is_hacked & (abs(z) < CUTOFF) & (abs(attempt) > CUTOFF), attempt, z)
    probability = (PROCESSES | OTHER_PROCESSES | IRREGULAR_PROCESSES)[process](abs(z))
    is_published = rng.random(size) < probability
    return snr[is_published], z[is_published]


@cache
def compute_truth(field: str) -> pd.Series:
    snr = abs((FIELDS | OTHER_FIELDS)[field](np.random.default_rng(0), 500_000))
    power = special.ndtr(snr - CUTOFF) + special.ndtr(-snr - CUTOFF)
    same, opposite = np.exp(-0.5 * (2 - snr) ** 2), np.exp(-0.5 * (2 + snr) ** 2)
    shrinkage = snr @ (same - opposite) / (same + opposite).sum() / 2
    return pd.Series([power.mean(), np.median(power), shrinkage], QUANTITIES)


@cache
def compute_regression(field: str, process: str) -> pd.DataFrame:
    """The mean and variance of the SNR in 30 bins of z, from 1.96 to 4."""
    snr, z = simulate_published(field, process, 1_000_000, np.random.default_rng(0))
    table = pd.DataFrame({"snr": snr * np.sign(z), "z": abs(z)})
    bins = pd.cut(table["z"], np.linspace(CUTOFF, 4, 31))
    columns = {"mean": ("snr", "mean"), "variance": ("snr", "var"), "count": ("z", "size")}
    return table.groupby(bins).agg(z=("z", "mean"), **columns)


def score_fit(field: str, process: str, size: int, seed: int, model: dict) -> dict:
    rng = np.random.default_rng([seed, size, *(field + process).encode()])
    z = simulate_published(field, process, 8 * size, rng)[1][:size]
    if process.endswith("rounded"):
        z = z.round(1)
    try:
        fit = zs.fit_corpus(z, seed=seed, **model)
    except zs.ConvergenceError as error:
        fit = error.fit
    summary, truth = fit.summary(), compute_truth(field)
    lower, upper = (summary.loc[QUANTITIES, end] for end in ("lower", "upper"))
    regression = compute_regression(field, process)
    shrunk = zs.shrink(z=regression["z"].to_numpy(), snr_prior=fit)["post_mean"].to_numpy()
    excess = regression["count"] @ (shrunk - regression["mean"]) ** 2
    return {
        "field": field,
        "process": process,
        "size": size,
        "seed": seed,
        "coverage": truth.between(lower - 0.005, upper + 0.005).mean(),
        "power_error": abs(summary["mean"]["mean_power"] - truth["mean_power"]),
        "relative_error": 1 + excess / (regression["count"] @ regression["variance"]),
        "width": upper["mean_power"] - lower["mean_power"],
        "reports_selection": summary["upper"]["selection_ratio"] < 1,
        "retried": "thin" in fit.record.sampler,
        "failed": bool(fit.convergence_errors),
    }


def summarize_scores(scores: pd.DataFrame) -> pd.Series:
    unselected = scores[scores["process"].str.startswith("none")]
    return pd.Series(
        {
            "fits": len(scores),
            **scores[["coverage", "power_error", "relative_error"]].mean(),
            "worst_fit": scores["relative_error"].max(),
            "worst_scenario": scores.groupby(["field", "process"])["relative_error"].mean().max(),
            "width": scores["width"].mean(),
            "unselected_width": unselected["width"].mean(),
            "false_selection": unselected["reports_selection"].mean(),
            **scores[["retried", "failed"]].mean(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs="+", default=[300, 5000, 100_000])
    parser.add_argument("--step", action="store_true", help="fit a unimodal shape and one step")
    parser.add_argument("--scenarios", choices=SCENARIOS, default="main")
    parser.add_argument("--out", metavar="CSV", help="save each fit's scores")
    args = parser.parse_args()
    warnings.simplefilter("ignore", zs.ZshrinkWarning)
    model = {"shape": "unimodal", "selection": "step"} if args.step else {}
    scenarios = SCENARIOS[args.scenarios]
    rows = []
    for seed, size, field, process in product(range(1, args.seeds + 1), args.sizes, *scenarios):
        rows.append(score_fit(field, process, size, seed, model))
        if args.out:
            pd.DataFrame(rows).to_csv(args.out, index=False)
    scores = pd.DataFrame(rows)
    kind = np.where(scores["field"] == "zero or 3", "zero or 3", "scenarios")
    print(scores.groupby([kind, scores["size"]]).apply(summarize_scores).round(3).to_string())


if __name__ == "__main__":
    main()
