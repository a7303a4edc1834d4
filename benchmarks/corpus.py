"""The time of `fit_corpus(...).summary()`, with 4,000 draws, beside peers and beside itself.

    python benchmarks/corpus.py [peers] [million] [precision] [groups] [mle]

The peers need R with ashr and flexmix; RSCRIPT names its Rscript. `precision` needs the real
corpora, in ZSHRINK_DATA.
"""

from functools import partial

import numpy as np
import pandas as pd
from timing import get_corpus_path, measure_seconds, print_ratio, run_parts, simulate_z, time_in_r

import zshrink as zs

SIZE = 23_551
ASH = 'ash(z, 1, mixcompdist = "normal", prior = "uniform")'
FLEXMIX = "flexmix(z ~ 1, k = 3)"


def time_fit(source: object, seed_count: int = 8, **model) -> float:
    """The mean time over seeds, so that the occasional retry counts."""

    def fit(seed: int) -> None:
        zs.fit_corpus(source, seed=seed, **model).summary()

    return np.mean([measure_seconds(partial(fit, seed), 1) for seed in range(seed_count)])


def peers() -> None:
    z = simulate_z(SIZE)
    seconds = time_fit(z)
    for package, call in (("ashr", ASH), ("flexmix", FLEXMIX)):
        print_ratio(f"{SIZE:,} values; {package}", seconds, *time_in_r(package, call, z, repeats=3))


def million() -> None:
    z = simulate_z(1_000_000)
    print_ratio("1,000,000 values; ashr", time_fit(z, 5), *time_in_r("ashr", ASH, z))


def precision() -> None:
    table = pd.read_csv(get_corpus_path("cochrane_first_outcome.csv"))
    with_se = time_fit(table, 3)
    alone = time_fit((table["estimate"] / table["se"]).to_numpy(), 3)
    print(f"with se {with_se:.2f} s, z alone {alone:.2f} s: {with_se / alone:.1f} times as long")


def groups() -> None:
    seconds = {}
    for count in (20, 200):
        table = pd.DataFrame(
            {"z": simulate_z(100 * count), "group": np.arange(100 * count) % count}
        )
        seconds[count] = time_fit(table, 1, by="group")
    print(f"20 groups of 100 {seconds[20]:.1f} s, 200 groups {seconds[200]:.1f} s: ", end="")
    print(f"{seconds[200] / seconds[20]:.1f} times as long")


def mle() -> None:
    z = simulate_z(SIZE)
    model = {"components": 3, "signed": True, "selection": False, "method": "mle"}
    log_likelihood = zs.fit_corpus(z, seed=1, **model).log_likelihood
    seconds, peer_value = time_in_r("flexmix", FLEXMIX, z, repeats=3, then="logLik(fit)")
    print_ratio("maximum likelihood, 3 signed components; flexmix", time_fit(z, **model), seconds)
    print(f"log likelihood {log_likelihood:,.2f} against {peer_value:,.2f}")


if __name__ == "__main__":
    for options in ({}, {"by": "group"}):  # these compile and import
        zs.fit_corpus({"z": simulate_z(200), "group": [0, 1] * 100}, seed=1, **options).summary()
    run_parts(peers, million, precision, groups, mle)
