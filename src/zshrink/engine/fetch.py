"""Download CmdStan and a compiler: `python -m zshrink.engine.fetch SPEC PREFIX DOWNLOADS`.

It runs as a child process, so that a download can be stopped at once. Progress goes to stderr
and the cause of a failure to stdout.
"""

import asyncio
import os
import re
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import rattler

from zshrink.engine.cache import print_status

# Dependencies for work that Stan never does: debugging memory, and pinning threads to cores.
_UNUSED = ("libsanitizer", "libhwloc")
_DEFAULT_TIMEOUT_SECONDS = 60


async def fetch_packages(spec: str, prefix: Path, downloads: Path) -> None:
    channel = os.environ.get("ZSHRINK_CHANNEL", "conda-forge")
    client = rattler.Client.default_client()  # which retries a 503
    solution = await rattler.solve(
        [channel],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    packages = _select_dependencies(spec, solution)
    megabytes = sum(package.size or 0 for package in packages) / 1e6
    print_status(f"downloading {len(packages)} packages, {megabytes:.0f} MB")
    await rattler.install(packages, prefix, cache_dir=downloads / "packages", client=client)


def _select_dependencies(
    spec: str, solution: list[rattler.RepoDataRecord]
) -> list[rattler.RepoDataRecord]:
    """The packages that `spec` depends on, other than by way of an unused one."""
    left = {package.name.normalized: package for package in solution}
    needed, pending = [], [spec]
    while pending:
        name = re.split(r"[^\w.+-]", pending.pop())[0]
        if name in left and name not in _UNUSED:
            needed.append(left.pop(name))
            pending += needed[-1].depends
    return needed


def _exit_when_stalled(*directories: Path) -> None:
    """rattler's timeout limits a whole request, and so would also end a slow download."""
    timeout = float(os.environ.get("ZSHRINK_DOWNLOAD_TIMEOUT", _DEFAULT_TIMEOUT_SECONDS))
    previous_size = 0
    while True:
        time.sleep(timeout)
        with suppress(OSError):  # a file that has just been renamed is a sign of progress
            size = sum(path.lstat().st_size for root in directories for path in root.rglob("*"))
            if size == previous_size:
                print(f"the download timed out, with no data for {timeout:g} s.", flush=True)
                os._exit(1)
            previous_size = size


def _exit_with_parent() -> None:
    """An orphan would go on writing where the next process has begun to install."""
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    paths = [Path(argument) for argument in sys.argv[2:]]
    threading.Thread(target=_exit_when_stalled, args=paths, daemon=True).start()
    status = 0
    try:
        asyncio.run(fetch_packages(sys.argv[1], *paths))
    except Exception as error:  # rattler's errors share no base class
        print(error, flush=True)
        status = 1
    os._exit(status)  # rattler's threads can crash an interpreter that shuts down in order
