"""The executable for a Stan program: from the wheel, from the cache, or compiled now."""

import hashlib
import os
import platform
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import psutil

from zshrink.engine.cache import get_cache_directory, hold_lock, print_status
from zshrink.engine.compile import build_executable, build_make_variables, precompile_header
from zshrink.engine.install import ensure_toolchain
from zshrink.engine.processes import map_in_threads
from zshrink.engine.programs import get_program_name, read_program
from zshrink.engine.toolchain import Toolchain, find_toolchain, get_executable_suffix

# A platform wheel has the shipped programs here, with the libraries that they link.
BUNDLE_DIRECTORY = Path(__file__).resolve().parents[1] / "bin"
_BYTES_PER_COMPILER = 3 * 2**30
# The precompiled header costs about one compilation, and saves nearly half of each later one.
_MIN_PROGRAMS_FOR_HEADER = 4


def find_executable(code: str) -> Path | None:
    """The working executable for `code`, without installing or compiling anything."""
    bundled = BUNDLE_DIRECTORY / (get_program_name(code) + get_executable_suffix(platform.system()))
    if _is_runnable(bundled, [BUNDLE_DIRECTORY]):
        return bundled
    if toolchain := find_toolchain():
        cached = _get_cached_path(code, toolchain)
        if _is_runnable(cached, toolchain.dll_directories):
            return cached
    return None


def ensure_executable(code: str) -> Path:
    """The executable for `code`, compiled first if it is missing or damaged."""
    if executable := find_executable(code):
        return executable
    toolchain = ensure_toolchain()
    executable = _get_cached_path(code, toolchain)
    # Any CmdStan but conda's may build files in its own directory, so its builds are serialized.
    with hold_lock(executable.stem if toolchain.prefix else "make", "compiling"):
        if not _is_runnable(executable, toolchain.dll_directories):
            name = get_program_name(code)
            print_status(f"compiling the Stan program {name} (once; under a minute)")
            build_executable(code, executable, toolchain)
    return executable


def ensure_programs(names: Iterable[str]) -> None:
    """Compile those of the shipped programs that are missing, in parallel as memory allows."""
    missing = [code for code in map(read_program, names) if not find_executable(code)]
    if not missing:
        return
    toolchain = ensure_toolchain()
    if len(missing) >= _MIN_PROGRAMS_FOR_HEADER:
        precompile_header(toolchain)
    compiler_count = psutil.virtual_memory().available // _BYTES_PER_COMPILER
    thread_count = max(1, min(compiler_count, os.process_cpu_count() or 1))
    map_in_threads(ensure_executable, missing, thread_count if toolchain.prefix else 1)


def _get_cached_path(code: str, toolchain: Toolchain) -> Path:
    options = build_make_variables(toolchain, code)
    identity = (code, options, str(toolchain.cmdstan), toolchain.version, platform.machine())
    key = hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]
    name = f"{get_program_name(code)}-{key}{get_executable_suffix(toolchain.system)}"
    return get_cache_directory() / "programs" / name


def _is_runnable(executable: Path, dll_directories: list[Path]) -> bool:
    if platform.system() == "Windows":
        _prepend_to_path(dll_directories)
    if not executable.is_file():
        return False
    status = executable.stat()
    return _can_start(executable, (status.st_size, status.st_mode, status.st_ctime_ns))


@cache
def _can_start(executable: Path, _file_version: tuple[int, ...]) -> bool:
    try:
        return subprocess.run([executable, "info"], capture_output=True).returncode == 0
    except OSError:
        return False


def _prepend_to_path(directories: list[Path]) -> None:
    """cmdstanpy starts programs in this process's environment, and looks for tbb.dll there."""
    current = os.environ.get("PATH", "").split(os.pathsep)
    added = [str(path) for path in directories if path.is_dir() and str(path) not in current]
    os.environ["PATH"] = os.pathsep.join(added + current)
