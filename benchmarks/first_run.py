"""The time to a first result on a new machine. Each run downloads Stan, and then removes it.

python benchmarks/first_run.py demo CLONE...   times `make demo` in fresh clones of each repository
python benchmarks/first_run.py wheel WHEEL     times the first and second fit from a platform wheel
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from timing import measure_seconds, simulate_z


def time_command(command: list[str | Path], directory: Path) -> float:
    environment = os.environ | {"ZSHRINK_CACHE": str(directory / "cache")}
    for name in ("CMDSTAN", "PYTHONPATH"):
        environment.pop(name, None)
    options = {"cwd": directory, "env": environment, "check": True, "capture_output": True}
    return measure_seconds(lambda: subprocess.run(command, **options), repeats=1)


def time_demo(repository: str, directory: Path) -> None:
    subprocess.run(["git", "clone", "--quiet", repository, directory], check=True)
    print(f"make demo in {repository}: {time_command(['make', 'demo'], directory):.0f} s")


def time_wheel(wheel: str, directory: Path) -> None:
    venv.create(directory, with_pip=True)
    time_command([directory / "bin/pip", "install", Path(wheel).resolve()], directory)
    (directory / "z.csv").write_text("\n".join(["z", *map(str, simulate_z(23_551))]))
    command = [directory / "bin/zshrink", "fit", "z.csv", "--seed", "1", "--report", "fit.html"]
    first, second = (time_command(command, directory) for _ in range(2))
    print(f"first fit {first:.1f} s, second {second:.1f} s: {first / second:.2f} times")


if __name__ == "__main__":
    measure = {"demo": time_demo, "wheel": time_wheel}[sys.argv[1]]
    for argument in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as temporary_directory:
            measure(argument, Path(temporary_directory))
