"""The speed of `pool` and `fit_meta_prior`, each as a ratio from one run.

Parts: exact, multilevel (both need R with metafor; RSCRIPT may name it), groups (ZSHRINK_BASELINE
names the `src` directory of the first release) and learning. All but exact need ZSHRINK_DATA.
"""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
from timing import get_corpus_path, measure_seconds, print_ratio, run_parts, simulate_z, time_in_r

import zshrink as zs

BASELINE_SCRIPT = """
import sys, time, warnings, pandas as pd, zshrink as zs
warnings.simplefilter("ignore")
table = pd.read_csv(sys.stdin)
zs.pool(table[:1], seed=1)
start = time.perf_counter()
zs.pool(table, by="meta_id", seed=1).overview()
print(time.perf_counter() - start)
"""


def read_reviews(count: int, measure: str | None = None) -> pd.DataFrame:
    table = pd.read_csv(get_corpus_path("cochrane_all_outcomes.csv.gz"))
    if measure is not None:
        table = table[table["measure"] == measure]
    chosen = np.random.default_rng(1).choice(table["meta_id"].unique(), count, replace=False)
    return table[table["meta_id"].isin(chosen)]


def exact() -> None:
    for size, repeats in ((13, 51), (500, 5)):
        rng = np.random.default_rng(1)
        se = rng.uniform(0.1, 0.6, size)
        table = pd.DataFrame({"SMD": rng.normal(0.3, np.hypot(0.25, se)), "se": se})
        call = f"summary(rma(z[1:{size}], sei = z[-(1:{size})]))"
        theirs = time_in_r("metafor", call, table.to_numpy().T.ravel(), repeats)[0]
        ours = measure_seconds(lambda x=table: zs.pool(x, method="exact").summary(), repeats)
        print_ratio(f'method="exact" on {size} studies, against rma', ours, theirs)


def multilevel() -> None:
    studies = zs.read_studies(get_corpus_path("../as-saved/metapsy_semicolons.csv"))
    values = np.r_[studies.table["estimate"], studies.table["se"] ** 2, studies.study_codes]
    data = "data.frame(y = z[1:900], v = z[901:1800], study = z[1801:2700], row = 1:900)"
    call = f"rma.mv(y, v, random = ~ 1 | study / row, data = {data})"
    theirs = time_in_r("metafor", call, values)[0]
    for method in ("nuts", "exact"):
        ours = measure_seconds(lambda x=method: zs.pool(studies, method=x, seed=1).summary())
        print_ratio(f"900 effects by {method}, against rma.mv", ours, theirs)


def groups() -> None:
    table = read_reviews(500)
    ours = measure_seconds(lambda: zs.pool(table, by="meta_id").overview(), 1)
    printed = subprocess.run(
        [sys.executable, "-c", BASELINE_SCRIPT],
        input=table.to_csv(index=False),
        env=os.environ | {"PYTHONPATH": os.environ["ZSHRINK_BASELINE"]},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    print_ratio("500 groups, against the first release", ours, float(printed.stdout))


def learning() -> None:
    table = read_reviews(5000, "logRR")
    z = simulate_z(len(table))
    plain = {"shape": "unimodal", "selection": False, "signed": False, "by_precision": False}
    theirs = measure_seconds(lambda: zs.fit_corpus(z, seed=1, **plain))
    zs.fit_meta_prior(table[:1000], by="meta_id", seed=1)  # compiles
    ours = measure_seconds(lambda: zs.fit_meta_prior(table, by="meta_id", seed=1), 1)
    print_ratio("5,000 meta-analyses, against 60 plain corpus fits", ours, 60 * theirs)


if __name__ == "__main__":
    run_parts(exact, multilevel, groups, learning)
