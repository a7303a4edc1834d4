"""Child processes and work directories that never outlive the work they serve."""

import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from zshrink.engine.watchdog import register_directory, remove_work_directory
from zshrink.utils.signals import handle_termination_signals


@dataclass
class _Job:
    """What the threads of `map_in_threads` share with the thread that receives signals."""

    directories: set[Path] = field(default_factory=set)
    stopped: bool = False
    handles_signals: bool = field(
        default_factory=lambda: threading.current_thread() is threading.main_thread()
    )


_JOB: ContextVar[_Job] = ContextVar("job")
_POLL_SECONDS = 0.5


@contextmanager
def create_work_directory(parent: Path | None = None, prefix: str = "zshrink-") -> Iterator[Path]:
    """A temporary directory. If the block fails, child processes that name it are killed too."""
    job = _JOB.get(_Job())
    with handle_termination_signals():
        directory = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve()
        try:
            job.directories.add(directory)
            if not job.handles_signals:
                register_directory(directory)
            raise_if_stopped()
            yield directory
        except BaseException:
            remove_work_directory(directory, psutil.Process().children())
            raise
        finally:
            shutil.rmtree(directory, ignore_errors=True)
            job.directories.discard(directory)


def map_in_threads[Result](
    work: Callable[[Any], Result],
    items: Iterable[Any],
    threads: int,
    on_poll: Callable[[], object] = lambda: None,
) -> list[Result]:
    """Map `work`, whose child processes use work directories, so that a signal still stops it.

    The calling thread runs `on_poll` at short intervals while it waits.
    """
    job = _JOB.get(_Job())

    def run_unless_stopped(item: Any) -> Result:
        _JOB.set(job)
        raise_if_stopped()
        return work(item)

    with handle_termination_signals(), ThreadPoolExecutor(threads) as pool:
        futures = []
        try:
            for item in items:
                futures.append(pool.submit(run_unless_stopped, item))
            while wait(futures, timeout=_POLL_SECONDS).not_done:
                on_poll()
        except BaseException:  # signals reach this thread alone
            job.stopped = True
            while job.directories or not all(future.done() for future in futures):
                for directory in job.directories.copy():
                    remove_work_directory(directory, psutil.Process().children())
                wait(futures, timeout=0.1)
            raise
    return [future.result() for future in futures]


def raise_if_stopped() -> None:
    """Raise `CancelledError` in a thread of a `map_in_threads` that has been interrupted."""
    if _JOB.get(_Job()).stopped:
        raise CancelledError


def run_tool(command: Sequence[str | Path], **options: Any) -> tuple[bool, str]:
    """Whether a command succeeded, and what it printed. Call it inside `create_work_directory`.

    On an interrupt `subprocess.run` would kill the command alone and orphan its children, so
    `create_work_directory` kills them. The command's stdin stays open until it has ended.
    """
    options.setdefault("stderr", subprocess.STDOUT)
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
    assert process.stdin and process.stdout
    with process.stdin, process.stdout:
        printed = process.stdout.read()
        return process.wait() == 0, printed.decode(errors="replace").strip()
