"""Installing CmdStan and a C++ compiler into the cache, once."""

import platform
import shutil
import sys
from pathlib import Path

from zshrink.engine.cache import get_cache_directory, hold_lock, print_status
from zshrink.engine.processes import create_work_directory, run_tool
from zshrink.engine.toolchain import (
    MANAGED_CMDSTAN_VERSION,
    MIN_CMDSTAN_VERSION,
    Toolchain,
    find_macos_sdk,
    find_toolchain,
    get_completion_marker,
    get_managed_prefix,
    get_managed_toolchain,
    get_user_toolchain,
)
from zshrink.errors import StanError, warn
from zshrink.utils.signals import handle_termination_signals

_ALTERNATIVE = f"or set CMDSTAN to the path of CmdStan {MIN_CMDSTAN_VERSION} or later"


def ensure_toolchain() -> Toolchain:
    """A working toolchain, installed first if there is none."""
    if platform.system() == "Darwin" and not find_macos_sdk():
        raise StanError(
            "Compiling a Stan program on macOS needs the Xcode Command Line Tools. Run "
            "`xcode-select --install`, and then try again."
        )
    requested = get_user_toolchain()
    if requested and (reason := requested.find_incompatibility()):
        warn(f"CMDSTAN is {requested.cmdstan}, but {reason}; zshrink uses its own CmdStan.")
    if toolchain := find_toolchain():
        return toolchain
    with hold_lock("toolchain", "installing Stan"):
        # A complete installation is never repeated: the same packages would fail the same check.
        if not get_completion_marker().exists():
            _install_toolchain()
    toolchain = get_managed_toolchain()
    if reason := toolchain.find_incompatibility():
        raise StanError(
            f"The CmdStan in {toolchain.cmdstan} can't be used: {reason}. Delete "
            f"{get_managed_prefix()} to install it again, {_ALTERNATIVE}."
        )
    return toolchain


@handle_termination_signals()
def _install_toolchain() -> None:
    prefix = get_managed_prefix()
    print_status(
        f"fetching CmdStan {MANAGED_CMDSTAN_VERSION} and a C++ compiler from conda-forge into "
        f"{prefix} (once; about 1 GB on disk)"
    )
    for leftover in (prefix, *get_cache_directory().glob("download-*")):  # of a killed process
        shutil.rmtree(leftover, ignore_errors=True)
    try:
        install_package(f"cmdstan {MANAGED_CMDSTAN_VERSION}.*", prefix)
        get_completion_marker().touch()
    except BaseException:
        shutil.rmtree(prefix, ignore_errors=True)
        raise


def install_package(spec: str, prefix: Path) -> None:
    """Install the conda-forge package that `spec` names, with its dependencies, into `prefix`."""
    with create_work_directory(prefix.parent, "download-") as downloads:
        # -P keeps the user's own files, such as a random.py, from shadowing modules.
        command = [sys.executable, "-P", "-m", "zshrink.engine.fetch", spec]
        # In a session of its own, Ctrl-C can't make it print a traceback before it is killed.
        succeeded, cause = run_tool(
            [*command, prefix, downloads], stderr=None, start_new_session=True
        )
    if not succeeded:
        raise StanError(
            f"Stan is not installed, and fetching it failed: {' '.join(cause.split())}\n"
            "Check the connection (HTTPS_PROXY sets a proxy, and SSL_CERT_FILE its certificate) "
            f"and run `zshrink setup`, {_ALTERNATIVE}. Shrinking needs no Stan."
        )
