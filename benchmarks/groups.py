"""What the default corpus fit gains from standard errors, signs and groups, in simulations.

python benchmarks/groups.py [precision] [signs] [selection]
"""

import numpy as np
import pandas as pd
from scipy import special
from timing import run_parts

import zshrink as zs

SIZE = 5000
NEW_SIZE = 100_000
SEEDS = (1, 2, 3)
COCHRANE = zs.as_prior("cochrane")
IMBALANCED = zs.NormalMixture([0.7, 0.3], [-1.2, 0], [1.2, 0.3])
# Each field's true prior, under the keyword of `shrink` that says what it is on
PRECISION_FIELDS = {
    "effects normal(0, 0.3)": {"effect_prior": zs.Normal(0, 0.3)},
    "effects 70% null": {"effect_prior": zs.NormalMixture([0.7, 0.3], 0, [0, 0.6])},
    "effects normal(0.2, 0.2)": {"effect_prior": zs.Normal(0.2, 0.2)},
    "SNRs independent of se": {"snr_prior": COCHRANE},
}


def simulate_studies(truth: dict, size: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Studies with log-uniform standard errors from 0.05 to 1, and their true effects."""
    rng = np.random.default_rng([seed, size])
    se = np.exp(rng.uniform(np.log(0.05), 0, size))
    ((keyword, prior),) = truth.items()
    effect = prior.rvs(size, rng) * (se if keyword == "snr_prior" else 1)
    return pd.DataFrame({"estimate": rng.normal(effect, se), "se": se}), effect


def print_relative_errors(label: str, truth: dict) -> None:
    """The squared error on new studies, over that under the true prior."""
    errors = []
    for seed in SEEDS:
        fit = zs.fit_corpus(simulate_studies(truth, SIZE, seed)[0], seed=seed)
        new, effect = simulate_studies(truth, NEW_SIZE, seed)
        optimal, default = (
            np.mean((zs.shrink(new, **prior)["post_mean"] - effect) ** 2)
            for prior in (truth, {"snr_prior": fit})
        )
        errors.append(f"{default / optimal:.3f}")
    choices = f"signed={fit.signed}, by_precision={fit.record.details.by_precision}"
    print(f"{label}: {', '.join(errors)} ({choices})", flush=True)


def precision() -> None:
    for label, truth in PRECISION_FIELDS.items():
        print_relative_errors(label, truth)


def signs() -> None:
    print_relative_errors("imbalanced signs", {"snr_prior": IMBALANCED})


def selection() -> None:
    """Two groups with the same SNRs: one complete, and one with a selection ratio of 0.2."""
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"source": np.repeat(["complete", "selected"], [SIZE, 2 * SIZE])})
        table["z"] = COCHRANE.rvs(len(table), rng) + rng.standard_normal(len(table))
        is_thinned = (table["source"] == "selected") & (special.ndtr(-abs(table["z"])) > 0.025)
        table = table[~is_thinned | (rng.random(len(table)) < 0.2)]
        summary = zs.fit_corpus(table, by="source", seed=seed).summary()
        print(summary.filter(regex="group_(median|selection)", axis=0).round(3), flush=True)


if __name__ == "__main__":
    run_parts(precision, signs, selection)
