"""What the benchmarks share: timers, a simulated field and the R peers."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

import zshrink as zs


def run_parts(*parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or else all."""
    warnings.simplefilter("ignore", zs.ZshrinkWarning)
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        by_name[name]()


def measure_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median wall time of `work`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def simulate_z(size: int, seed: int = 1) -> np.ndarray:
    """z-values simulated from the published Cochrane mixture."""
    rng = np.random.default_rng(seed)
    return zs.as_prior("cochrane").rvs(size, rng) + rng.standard_normal(size)


def get_corpus_path(name: str) -> Path:
    if "ZSHRINK_DATA" not in os.environ:
        sys.exit("Set ZSHRINK_DATA to the directory of real data; see docs/benchmarks.md.")
    return Path(os.environ["ZSHRINK_DATA"]) / "corpora" / name


def time_in_r(
    package: str, call: str, z: np.ndarray, repeats: int = 1, then: str = ""
) -> list[float]:
    """The median seconds that R's `call` takes on `z`, followed by the numbers in `then`.

    The package and the data are loaded before the clock starts. `then` may use the result, `fit`.
    """
    with tempfile.TemporaryDirectory() as directory:
        z.astype("<f8").tofile(Path(directory) / "z.bin")
        script = f"""
            suppressMessages(library({package})); set.seed(1)
            z <- readBin("z.bin", "double", {z.size})
            times <- c()
            for (i in 1:{repeats}) times[i] <- system.time(fit <- {call})[["elapsed"]]
            cat(format(c(median(times), {then or "NULL"}), digits = 15))"""
        command = [os.environ.get("RSCRIPT", "Rscript"), "-e", script]
        printed = subprocess.run(
            command, cwd=directory, check=True, stdout=subprocess.PIPE, text=True
        )
    return [float(number) for number in printed.stdout.split()]


def print_ratio(label: str, ours: float, theirs: float) -> None:
    print(f"{label:<58} {ours:9.3f} s  against {theirs:9.3f} s  {theirs / ours:9.2f}x as fast")
