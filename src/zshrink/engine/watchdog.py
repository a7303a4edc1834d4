"""A process that cleans up after this one, if this one is killed before it can.

Python handles signals on the main thread alone, so SIGTERM ends a fit on another thread without
running its clean-up. The watchdog reads directories from a pipe, and acts when the pipe closes.
"""

import json
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

import psutil

# `cache` lets threads start a watchdog each. A discarded one would remove a directory in use.
_START_LOCK = threading.Lock()


def remove_work_directory(directory: Path, candidates: Iterable[psutil.Process]) -> None:
    """Remove `directory`, and kill each candidate that names it, with its descendants."""
    # Remove it first: a chain that is still queued then finds no data and can't start.
    shutil.rmtree(directory, ignore_errors=True)
    processes_to_kill = []
    for process in candidates:
        with suppress(psutil.Error):
            if any(directory.name in argument for argument in process.cmdline()):
                processes_to_kill += [process, *process.children(recursive=True)]
    for process in processes_to_kill:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(processes_to_kill, timeout=0.5)


def register_directory(directory: Path) -> None:
    """Have `directory` removed, if it still exists, once this process has ended."""
    with _START_LOCK:
        pipe = _start_watchdog().stdin
    assert pipe
    with suppress(BrokenPipeError):  # a fit doesn't depend on the watchdog
        pipe.write(json.dumps(str(directory)).encode() + b"\n")


@cache
def _start_watchdog() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _watch_pipe(pipe: IO[str]) -> None:
    directories: set[Path] = set()
    for line in pipe:
        directories = {path for path in directories if path.exists()} | {Path(json.loads(line))}
    for directory in directories:
        if directory.exists():
            remove_work_directory(directory, psutil.process_iter())


if __name__ == "__main__":
    _watch_pipe(sys.stdin)
