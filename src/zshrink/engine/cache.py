"""The user's cache directory, and the locks that let many processes share it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from zshrink.engine.processes import raise_if_stopped
from zshrink.errors import StanError


def get_cache_directory() -> Path:
    chosen = os.environ.get("ZSHRINK_CACHE")
    return (Path(chosen).expanduser() if chosen else user_cache_path("zshrink")).resolve()


def print_status(message: str) -> None:
    """Say why there is a wait. It goes to stderr, which keeps stdout for results."""
    print(f"zshrink: {message}", file=sys.stderr, flush=True)


@contextmanager
def hold_lock(name: str, waiting_for: str) -> Iterator[None]:
    """Hold a lock that the system releases if its holder dies."""
    lock = FileLock(get_cache_directory() / "locks" / f"{name}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print_status(f"waiting for another process to finish {waiting_for}")
        while not lock.is_locked:
            raise_if_stopped()
            with suppress(Timeout):
                lock.acquire(timeout=0.1)
    except OSError as error:
        raise StanError(
            f"Can't write to the cache directory {get_cache_directory()} ({error.strerror}). "
            "Set ZSHRINK_CACHE to a directory that you can write to."
        ) from error
    try:
        yield
    finally:
        lock.release()
