"""A report's time and size, for corpora of 1,000 and 1,000,000 simulated values.

python benchmarks/reporting.py
"""

import tempfile
from functools import partial
from pathlib import Path

from timing import measure_seconds, simulate_z

import zshrink as zs


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        page = Path(directory) / "report.html"
        times = []
        for size in (1_000, 1_000_000):
            write = partial(zs.fit_corpus(simulate_z(size), seed=1).report, page)
            if not times:
                print(f"the first report, with its imports   {measure_seconds(write, 1):5.2f} s")
            times.append(measure_seconds(write))
            megabytes = page.stat().st_size / 1e6
            print(f"{size:>9,} values: {megabytes:.2f} MB            {times[-1]:5.2f} s")
    print(f"1,000 times the values take {times[1] / times[0]:.2f} times as long")


if __name__ == "__main__":
    main()
