"""Running many fits, on whatever executor the user has."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, as_completed
from typing import Any

from zshrink.errors import InputError
from zshrink.utils.progress import track_progress


def run_jobs[Result](
    work: Callable[[Any], Result],
    jobs: Sequence[Any],
    executor: Executor | None,
    progress: bool | None,
) -> list[Result]:
    """`work` on each job, in order."""
    if executor is None:
        return [work(job) for job in track_progress(jobs, "Fits", show=progress)]
    if not isinstance(executor, Executor):
        raise InputError(
            "executor must be a concurrent.futures.Executor, such as ProcessPoolExecutor(); got "
            f"{type(executor).__name__}."
        )
    futures = [executor.submit(work, job) for job in jobs]
    try:
        for future in track_progress(as_completed(futures), "Fits", len(jobs), progress):
            future.result()  # the first failure ends the wait
    finally:
        for future in futures:
            future.cancel()
    return [future.result() for future in futures]
