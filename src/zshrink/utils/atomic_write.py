"""Writing a file so that a failure leaves the earlier one intact."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from zshrink.errors import InputError
from zshrink.utils.signals import handle_termination_signals

type PathLike = str | os.PathLike[str]


def resolve_output_path(path: PathLike, protected: Iterable[PathLike | None] = ()) -> Path:
    """Where `path` would be written, unless that is one of the files to `protected`.

    Call it before slow work, to refuse a bad path early.
    """
    target = Path(path).expanduser()
    if _is_stream(target):
        return target
    target = target.resolve()
    if target.is_dir():
        raise InputError(f"Can't write {path}: it is a directory. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Can't write {path}: the directory {target.parent} doesn't exist.")
    for needed in (target.parent, target):
        if needed.exists() and not os.access(needed, os.W_OK):
            raise InputError(f"Can't write {path}: {needed} is read-only. Save it elsewhere.")
    for name in filter(None, protected):
        other = os.path.realpath(os.path.expanduser(name))  # noqa: PTH111
        # os.path, because a name may be a prior's text, too long for pathlib to look up
        exist = target.is_file() and os.path.isfile(other)  # noqa: PTH113
        if other == str(target) or (exist and target.samefile(other)):
            raise InputError(f"Won't write {path}: it is an input or another output. Rename it.")
    return target


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has succeeded."""
    target = resolve_output_path(path)
    if _is_stream(target):
        yield target
        return
    # Not a `TemporaryDirectory`, whose owner-only ACL would stay with the file on Windows.
    directory = target.with_name(f".zshrink-{secrets.token_hex(8)}")
    try:
        with handle_termination_signals(), ExitStack() as cleanup:
            cleanup.callback(shutil.rmtree, directory, ignore_errors=True)
            directory.mkdir()
            temporary_path = directory / target.name
            yield temporary_path
            with temporary_path.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        # Name the user's file: the error names the temporary one, or nothing.
        raise OSError(error.errno, error.strerror, str(path)) from error


def _is_stream(path: Path) -> bool:
    """A pipe or device must be written to, never replaced."""
    return path.is_fifo() or path.is_char_device()
