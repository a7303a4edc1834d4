"""How fast `shrink` is: `python benchmarks/shrinking.py [ashr] [release] [scaling] [startup]`.

All the studies are simulated. `ashr` needs R with that package; RSCRIPT names its Rscript.
`release` needs ZSHRINK_BASELINE, the src directory of the release to compare with.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from timing import measure_seconds, print_ratio, run_parts, simulate_z, time_in_r

import zshrink as zs

COCHRANE = "normalmix(c(.32, .31, .30, .07), rep(0, 4), c(.61, 1.42, 2.16, 5.64))"
FIXED_ASH = f'ash(z, 1, mixcompdist = "normal", g = {COCHRANE}, fixg = TRUE)'
INTERVALS_IN_R = 1000


def simulate_studies(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Estimates and standard errors, the latter spread over two orders of magnitude."""
    se = np.exp(np.random.default_rng(2).normal(-1.5, 1, size))
    return simulate_z(size) * se, se


def ashr() -> None:
    estimate, se = simulate_studies(1_000_000)
    z, work = estimate / se, partial(zs.shrink, estimate, se, snr_prior="cochrane")
    ours, first = measure_seconds(work, 5), (work()["post_mean"] / se)[:1000]
    theirs, *means = time_in_r("ashr", FIXED_ASH, z, then="get_pm(fit)[1:1000]")
    print_ratio("1,000,000, SNR prior, all columns; ash()", ours, theirs)
    (theirs,) = time_in_r("ashr", f"postmean({COCHRANE}, set_data(z, 1))", z)
    print_ratio("the same; postmean() alone", ours, theirs)
    print(f"Largest difference in the first 1,000 means: {np.abs(first - means).max():.1e} se")

    # ashr has no Cauchy prior, so its intervals are under the mixture, and scaled up from a few.
    estimate, se = simulate_studies(100_000)
    ours = measure_seconds(partial(zs.shrink, estimate, se, effect_prior="cauchy(0, 0.3)"))
    (theirs,) = time_in_r("ashr", f"ashci({FIXED_ASH}, trace = FALSE)", z[:INTERVALS_IN_R])
    print_ratio("100,000, Cauchy on the effect; ashci()", ours, theirs * se.size / INTERVALS_IN_R)


def time_plain_shrink() -> float:
    return measure_seconds(
        partial(zs.shrink, *simulate_studies(1_000_000), snr_prior="cochrane"), 5
    )


def release() -> None:
    """1,000,000 studies with every column, against the release with a published prior."""
    script = "import shrinking; print(shrinking.time_plain_shrink())"
    environment = os.environ | {"PYTHONPATH": os.environ["ZSHRINK_BASELINE"]}
    options = {"cwd": Path(__file__).parent, "env": environment}
    baseline = float(subprocess.check_output([sys.executable, "-c", script], **options))
    print_ratio("A published prior", time_plain_shrink(), baseline)
    rng = np.random.default_rng(4)
    se = simulate_studies(1_000_000)[1]
    group = rng.integers(5, size=se.size)
    estimate = rng.normal(0.1 * (1 + group) * rng.standard_t(4, se.size), se)
    table = pd.DataFrame({"estimate": estimate, "se": se, "group": group})
    models = {
        "One fitted prior": {"by_precision": False},
        "A prior for each of 5 groups": {"by": "group", "by_precision": False},
        "A prior that depends on se": {"by_precision": True},
        "Both": {"by": "group", "by_precision": True},
    }
    for label, model in models.items():
        fit = zs.fit_corpus(table[:10_000], seed=1, **model)
        print_ratio(label, measure_seconds(partial(zs.shrink, table, snr_prior=fit)), baseline)


def scaling() -> None:
    def simulate_counts(size: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        rng = np.random.default_rng(3)
        users = rng.integers(500, 5000, size)
        return {arm: (rng.binomial(users, 0.05), users) for arm in ("control", "treatment")}

    def simulate_estimates(size: int) -> dict[str, np.ndarray]:
        return dict(zip(("estimate", "se"), simulate_studies(size), strict=True))

    wide = zs.NormalMixture(
        np.full(400, 1 / 400), np.linspace(-1, 1, 400), np.geomspace(0.1, 30, 400)
    )
    cases = {
        "SNR prior": (simulate_estimates, 100_000, {"snr_prior": "cochrane"}),
        "400 components": (simulate_estimates, 100_000, {"snr_prior": wide}),
        "Cauchy, with a threshold": (simulate_estimates, 100_000, {"threshold": 0.1}),
        "Cauchy on the effect": (simulate_estimates, 100_000, {"effect_prior": "cauchy(0, 0.3)"}),
        "inexact replication": (
            simulate_estimates,
            100_000,
            {"replication": zs.Replication(0.8, 0.5)},
        ),
        "A/B counts": (simulate_counts, 10_000, {"snr_prior": "cochrane"}),
    }
    for label, (results, size, options) in cases.items():
        small, large = (
            1e6 * measure_seconds(partial(zs.shrink, **results(n), **options)) / n
            for n in (size, 10 * size)
        )
        print(
            f"{label:<26} {small:6.2f} µs a row at {size:>7,}, {large:6.2f} at ten times that: "
            f"{large / small:.2f}x"
        )


def startup() -> None:
    commands = (
        [Path(sys.executable).with_name("zshrink"), "shrink", "--estimate", "2", "--se", "1"],
        [Path(sys.executable).with_name("zshrink"), "--help"],
        [sys.executable, "-c", "import pandas, scipy.special"],
    )
    runs = [partial(subprocess.run, line, check=True, capture_output=True) for line in commands]
    in_turn = [[measure_seconds(run, 1) for run in runs] for _ in range(9)]
    ours, usage, imports = map(median, zip(*in_turn, strict=True))
    print(f"zshrink shrink {ours:.2f} s, the imports alone {imports:.2f} s: {ours / imports:.2f}x")
    print(f"zshrink --help {usage:.2f} s: {usage / imports:.2f}x")


if __name__ == "__main__":
    run_parts(ashr, release, scaling, startup)
