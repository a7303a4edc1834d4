"""The errors and the warning that users can catch."""

import contextlib
import functools
import os
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

# Decorators put these modules' frames between the user's and the package's.
_INTERNAL_PREFIXES = (
    f"{Path(__file__).parent}{os.sep}",
    *(str(module.__file__).removesuffix(".py") for module in (contextlib, functools)),
)
_CAPTURED: ContextVar[list[str]] = ContextVar("captured_warnings")


class InputError(ValueError):
    """The input can't be used; the message names the cause."""


class StanError(RuntimeError):
    """Stan couldn't be installed, compiled or run; the message gives the remedy."""


class ConvergenceError(RuntimeError):
    """A fit didn't converge, even with stricter settings. `fit` holds the last attempt."""

    def __init__(self, message: str, fit: Any = None) -> None:
        super().__init__(message)
        self.fit = fit


class ZshrinkWarning(UserWarning):
    """Something about the data or the result that the user should know."""


def warn(message: str) -> None:
    """Issue a `ZshrinkWarning`, attributed to the user's line that called the package."""
    if (captured := _CAPTURED.get(None)) is not None:
        captured.append(message)
    else:
        warnings.warn(message, ZshrinkWarning, skip_file_prefixes=_INTERNAL_PREFIXES)


@contextlib.contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Collect the messages given to `warn`. Unlike `warnings.catch_warnings`, it is thread-safe."""
    with _CAPTURED.set([]):
        yield _CAPTURED.get()
