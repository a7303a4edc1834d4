"""Compiling a Stan program with CmdStan's makefiles."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from zshrink.engine.cache import get_cache_directory, hold_lock, print_status
from zshrink.engine.processes import create_work_directory, run_tool
from zshrink.engine.programs import is_shipped
from zshrink.engine.toolchain import (
    Toolchain,
    find_macos_sdk,
    get_executable_suffix,
    get_managed_toolchain,
)
from zshrink.errors import InputError, StanError

# Settings for other software that CmdStan's makefiles or the compiler would pick up. conda's
# CmdStan is partly built already, and a program built differently can crash when linked to it.
_FOREIGN_SETTING = re.compile(
    r".*FLAGS.*|CPATH|.*_INCLUDE_PATH|LIBRARY_PATH|(STAN|TBB)(_.*)?|BOOST|EIGEN|MATH|SUNDIALS|O"
)


def build_executable(code: str, executable: Path, toolchain: Toolchain) -> None:
    """Compile `code` to the path `executable`. The caller holds that path's lock."""
    executable.parent.mkdir(exist_ok=True)
    parent = _choose_build_parent(toolchain)
    prefix = f"build-{executable.stem}-"
    for leftover in parent.glob(f"{prefix}*"):  # of a killed build
        shutil.rmtree(leftover, ignore_errors=True)
    with create_work_directory(parent, prefix) as directory:
        (directory / "program.stan").write_text(code, encoding="utf-8")
        target = directory / f"program{get_executable_suffix(toolchain.system)}"
        _run_make(toolchain, target, build_make_variables(toolchain, code))
        # The last step is a rename within one directory, so no process sees a partial file.
        Path(shutil.copy(target, executable.with_suffix(".part"))).replace(executable)


def precompile_header(toolchain: Toolchain) -> None:
    """Put Stan's precompiled header in the managed toolchain, where GCC finds it unprompted."""
    header = toolchain.cmdstan / "stan/src/stan/model/model_header.hpp.gch"
    if toolchain != get_managed_toolchain() or toolchain.system != "Linux":
        return
    with hold_lock("header", "compiling"):
        if header.exists():
            return
        print_status("precompiling Stan's headers (once; about 1 GB on disk)")
        with create_work_directory(toolchain.cmdstan, "build-header-") as directory:
            target = directory / header.name
            variable = f"PRECOMPILED_MODEL_HEADER={_get_relative_path(toolchain, target)}"
            _run_make(toolchain, target, [*build_make_variables(toolchain), variable])
            target.replace(header)


def _run_make(toolchain: Toolchain, target: Path, variables: list[str]) -> None:
    command = [
        str(shutil.which(str(toolchain.make), path=toolchain.search_path)),
        *variables,
        _get_relative_path(toolchain, target),
    ]
    environment = _build_environment(toolchain) | {"TMPDIR": str(target.parent)}
    succeeded, log = run_tool(command, cwd=toolchain.cmdstan, env=environment)
    if succeeded:
        return
    if match := re.search(r"(?:Syntax|Semantic) error in '.*?', (.*?)\n\S*make", log, re.DOTALL):
        raise InputError(f"The Stan program has an error at {match[1].strip()}")
    is_managed = toolchain == get_managed_toolchain()
    remedy = f"delete {toolchain.prefix}" if is_managed else "unset CMDSTAN"
    raise StanError(
        f"Compiling a Stan program with {toolchain.cmdstan} failed. It needs 2 GB of free memory. "
        f"To have zshrink install a fresh CmdStan, {remedy}. The end of the log:\n{log[-2500:]}"
    )


def _build_environment(toolchain: Toolchain) -> dict[str, str]:
    variables = dict(os.environ)
    if toolchain.prefix:
        variables = {k: v for k, v in variables.items() if not _FOREIGN_SETTING.fullmatch(k)}
        variables["ZSHRINK_LIB"] = str(toolchain.cmdstan.parents[1] / "lib")
    if toolchain.system == "Darwin" and (sdk := find_macos_sdk()):
        variables.setdefault("SDKROOT", sdk)
    return variables | {"PATH": toolchain.search_path}


def build_make_variables(toolchain: Toolchain, code: str = "") -> list[str]:
    # For some valid programs --O1 emits C++ that doesn't compile, so only shipped ones get it.
    stanc_flags = "STANCFLAGS=--O1" if is_shipped(code) else "STANCFLAGS=--O0"
    if not toolchain.prefix:
        return [stanc_flags]
    # An empty STAN_TARGETS skips scanning headers that never change.
    variables = [stanc_flags, f"CXX={toolchain.compiler}", "STAN_TARGETS="]
    if toolchain.system == "Windows":  # which uses the TBB inside CmdStan
        return variables
    # conda's CmdStan records absolute paths, which make splits at spaces. Give it relative ones,
    # and pass the one that must be absolute through the environment.
    variables += ["TBB_INC=../../include", "TBB_LIB=../../lib"]
    variables.append('LDFLAGS_TBB_RPATH=-Xlinker -rpath -Xlinker "$$ZSHRINK_LIB"')
    if any(toolchain.prefix.glob("lib/gcc/*/*/builtin.specs")):
        # conda's specs split paths too. Its C++ runtime is newer than a wheel may expect of Linux.
        variables.append("LDFLAGS_OPTIM=-specs=builtin.specs -static-libstdc++ -static-libgcc")
    return variables


def _choose_build_parent(toolchain: Toolchain) -> Path:
    """A directory that make can name: its path from CmdStan has no spaces or punctuation."""
    for directory in (get_cache_directory(), Path(tempfile.gettempdir()).resolve()):
        if directory.anchor != toolchain.cmdstan.anchor:  # another drive has no relative path
            continue
        if re.fullmatch(r"[\w./-]+", _get_relative_path(toolchain, directory), re.ASCII):
            return directory
    return toolchain.cmdstan


def _get_relative_path(toolchain: Toolchain, path: Path) -> str:
    return Path(os.path.relpath(path, toolchain.cmdstan)).as_posix()
