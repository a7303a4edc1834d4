"""Letting clean-up run when the process is told to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def handle_termination_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that clean-up runs.

    A signal that the host program already handles is left to it.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    taken = [s for s in _STOP_SIGNALS if on_main_thread and signal.getsignal(s) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, _raise_system_exit)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _raise_system_exit(number: int, _frame: object) -> None:
    raise SystemExit(128 + number)
