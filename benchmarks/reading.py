"""How long `read_studies` takes beside `pandas.read_csv`, and how it grows with the file.

    python benchmarks/reading.py [measure_speed | measure_growth]

All the data are simulated.
"""

import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy.special import ndtr
from timing import measure_seconds, run_parts, simulate_z

import zshrink as zs
from zshrink.studies.observed import build_studies

ROWS = 1_000_000

# Run in a process of its own, so that the peak of memory is that of one reading (Linux only).
MEASURE = """
import sys, time, zshrink as zs
zs.read_studies(sys.argv[2])
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
before, start = peak(), time.perf_counter()
zs.read_studies(sys.argv[1])
print(time.perf_counter() - start, peak(), peak() - before)
"""


def simulate_estimates(rows: int, decimals: int = 6) -> dict[str, np.ndarray]:
    se = np.random.default_rng(2).uniform(0.05, 1, rows)
    numbers = {"estimate": simulate_z(rows) * se, "se": se}
    return {name: values.round(decimals) for name, values in numbers.items()}


def simulate_odds_ratios() -> dict[str, np.ndarray]:
    estimate, se = simulate_estimates(ROWS).values()
    sides = {"OR": 0, "lower": -1.96, "upper": 1.96}
    return {name: np.exp(estimate / 4 + side * se / 4).round(4) for name, side in sides.items()}


def simulate_all_routes() -> dict[str, np.ndarray]:
    numbers = simulate_estimates(ROWS)
    estimate, se = numbers.values()
    limits = {"lower": (estimate - 1.96 * se).round(6), "upper": (estimate + 1.96 * se).round(6)}
    z = estimate / se
    return numbers | limits | {"z": z.round(3), "p": (2 * ndtr(-np.abs(z))).round(5)}


def simulate_p_values() -> np.ndarray:
    return 2 * ndtr(-np.abs(simulate_z(ROWS)))


def format_p_cells(decimals: int) -> dict[str, list[str]]:
    p = simulate_p_values()
    return {"p": ["p < .001" if one < 0.001 else f"p = {one:.{decimals}f}" for one in p]}


def save_table(path: Path, columns: dict) -> Path:
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns), path, options)
    return path


def measure_speed() -> None:
    numbers = simulate_estimates(ROWS)
    labels = [f"Study {row // 3}" for row in range(ROWS)]
    tables = {
        "z alone": {"z": simulate_z(ROWS).round(4)},
        "estimate and se": numbers,
        "the same, to 15 digits": simulate_estimates(ROWS, 15),
        "the same, with row numbers": {"id": np.arange(ROWS), **numbers},
        "the same, a study label a row": {"study": [f"S{row}" for row in range(ROWS)], **numbers},
        "the same, three rows a study": {"study": labels, **numbers},
        "the same, shuffled": {"study": np.random.default_rng(3).permutation(labels), **numbers},
        "odds ratios and limits": simulate_odds_ratios(),
        "estimate, se, limits, z and p": simulate_all_routes(),
        "p-values as numbers": {"p": simulate_p_values().round(6)},
        "cells like 'p < .001' and 'p = 0.031'": format_p_cells(3),
        "the same, to 8 decimals": format_p_cells(8),
    }
    print(f"pandas {pd.__version__}")
    print(f"{f'{ROWS:,} rows':<40}{'read_csv':>10}{'read_studies':>14}")
    for label, columns in tables.items():
        path = save_table(Path("table.csv"), columns)
        readers = (partial(pd.read_csv, path), partial(zs.read_studies, path))
        # They alternate, so that other load on the machine slows both alike.
        rounds = [[measure_seconds(read, 1) for read in readers] for _ in range(7)]
        baseline, seconds = np.median(rounds, axis=0)
        print(f"{label:<40}{baseline:8.3f} s{seconds / baseline:13.2f}x")
    for rows in (10, ROWS):
        estimate, se = simulate_estimates(rows).values()
        for label, given in (("z", [estimate]), ("estimate and se", [estimate, se])):
            taken = measure_seconds(lambda: build_studies(*given), 9)  # noqa: B023
            print(f"{f'{rows:,} of {label}, as arrays':<46}{1000 * taken:8.2f} ms")


def measure_growth() -> None:
    small = save_table(Path("small.csv"), simulate_estimates(100))
    measured = []
    for rows in (ROWS, 10 * ROWS):
        command = [
            sys.executable,
            "-c",
            MEASURE,
            save_table(Path("big.csv"), simulate_estimates(rows)),
            small,
        ]
        runs = np.array([subprocess.check_output(command).split() for _ in range(3)], float)
        # A virtual machine may be slow to supply memory, so the quickest run is shown too.
        measured.append(np.array([runs[:, 0].min(), *np.median(runs, axis=0)]))
    print(f"{'rows':>10}{'min s':>10}{'median s':>10}{'peak MB':>10}{'added MB':>10}")
    lines = {f"{ROWS:,}": measured[0], f"{10 * ROWS:,}": measured[1]}
    for label, figures in (lines | {"ratio": measured[1] / measured[0]}).items():
        print(f"{label:>10}" + "".join(f"{figure:10.2f}" for figure in figures))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        run_parts(measure_speed, measure_growth)
