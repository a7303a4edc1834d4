"""Try a wheel with no compiler, cache or channel: `python tools/check_wheel.py DIRECTORY`."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path


def check_wheel(wheel: Path, directory: Path) -> None:
    venv.create(directory, with_pip=True)
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": str(directory)}))
    subprocess.run([scripts / "pip", "install", "--quiet", "--no-compile", wheel], check=True)
    # cmdstanpy calls where.exe on Windows.
    system_path = [f"{os.environ['SYSTEMROOT']}/System32"] if os.name == "nt" else []
    environment = os.environ | {
        "PATH": os.pathsep.join([str(scripts), *system_path]),
        "PYTHONPATH": "",
        "CMDSTAN": "",
        "ZSHRINK_CACHE": str(directory / "cache"),
        "ZSHRINK_CHANNEL": (directory / "no-channel").as_uri(),
    }
    for arguments in (["demo", "--report", "demo.html"], ["setup"]):
        command = [scripts / "zshrink", *arguments]
        subprocess.run(command, cwd=directory, env=environment, check=True)
    if not (directory / "demo.html").stat().st_size or (directory / "cache").exists():
        sys.exit("The wheel wrote no report, or used the cache.")


if __name__ == "__main__":
    (wheel_path,) = Path(sys.argv[1]).resolve().glob("zshrink-*.whl")
    with tempfile.TemporaryDirectory() as temporary_directory:
        check_wheel(wheel_path, Path(temporary_directory))
