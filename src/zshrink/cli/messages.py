"""Warnings and errors on standard error. Each warning is printed once, after the result."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_pending_warnings: list[str] = []


def print_message(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def defer_warnings() -> Iterator[None]:
    """Collect warnings, and print the distinct ones when the block ends."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _pending_warnings.append(str(message))
            yield
    finally:
        for message in dict.fromkeys(_pending_warnings):
            print_message(f"Warning: {message}")
        _pending_warnings.clear()


def print_result(result: object) -> None:
    """Print a fit or a comparison. The warnings that its printout contains are not repeated."""
    text = str(result)
    print(text)
    # The printout wraps its lines.
    printed = "".join(text.split())
    _pending_warnings[:] = [x for x in _pending_warnings if "".join(x.split()) not in printed]
