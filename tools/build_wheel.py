"""Build a wheel that holds the compiled Stan programs: `python tools/build_wheel.py DIRECTORY`."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from zshrink.engine.install import ensure_toolchain, install_package
from zshrink.engine.loader import ensure_executable, ensure_programs
from zshrink.engine.programs import list_programs, read_program
from zshrink.engine.toolchain import Toolchain, get_executable_suffix

ROOT = Path(__file__).parents[1]
# Later builds need a C++ runtime that only manylinux_2_39 has. The ABI is the same.
PORTABLE_TBB = "tbb 2022.0.*"
WINDOWS_LIBRARIES = ("tbb*.dll", "libstdc++*.dll", "libgcc_s*.dll", "libwinpthread*.dll")
LICENSES = {
    "cmdstan": "bin/cmdstan/LICENSE",
    "stan-math": "bin/cmdstan/stan/lib/stan_math/LICENSE.md",
    "sundials": "bin/cmdstan/stan/lib/stan_math/lib/sundials*/LICENSE",
    "tbb": "bin/cmdstan/stan/lib/stan_math/lib/tbb_*/LICENSE",
    "gcc-runtime": "share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION",
}


def run_command(*command: str | Path, **variables: str) -> None:
    """Run a command, finding the tools that pip installed beside this Python."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    subprocess.run(command, check=True, env=os.environ | variables | {"PATH": path})


def copy_programs(toolchain: Toolchain, bundle: Path) -> None:
    ensure_programs(list_programs())
    for name in list_programs():
        target = bundle / f"{name}{get_executable_suffix(toolchain.system)}"
        shutil.copy(ensure_executable(read_program(name)), target)


def link_portable_tbb(toolchain: Toolchain, bundle: Path, prefix: Path) -> None:
    """Point the programs at the TBB that auditwheel is to copy into the wheel."""
    install_package(PORTABLE_TBB, prefix)
    # Without its neighbors in the prefix, the library uses the system's C++ runtime.
    (library_directory := prefix / "portable").mkdir()
    shutil.copy(prefix / "lib/libtbb.so.12", library_directory)
    (strip,) = toolchain.prefix.glob("bin/*-strip")
    for program in bundle.iterdir():
        run_command(strip, program)
        run_command("patchelf", "--force-rpath", "--set-rpath", library_directory, program)


def copy_windows_libraries(toolchain: Toolchain, bundle: Path) -> None:
    for directory in reversed(toolchain.dll_directories):  # the first on the PATH is copied last
        for pattern in WINDOWS_LIBRARIES:
            for library in directory.glob(pattern):
                shutil.copy(library, bundle)


def copy_licenses(toolchain: Toolchain, bundle: Path) -> None:
    for name, pattern in LICENSES.items():
        for file in toolchain.cmdstan.parents[1].glob(pattern):
            shutil.copy(file, bundle / f"LICENSE-{name}.txt")


def build_wheel(output_directory: Path) -> None:
    toolchain = ensure_toolchain()
    if not toolchain.prefix:
        sys.exit("The wheel needs conda-forge's CmdStan. Unset CMDSTAN, and zshrink installs it.")
    with tempfile.TemporaryDirectory() as directory:
        bundle = Path(directory) / "bin"
        bundle.mkdir()
        copy_programs(toolchain, bundle)
        if toolchain.system == "Linux":
            link_portable_tbb(toolchain, bundle, Path(directory) / "tbb")
        elif toolchain.system == "Windows":
            copy_windows_libraries(toolchain, bundle)
        copy_licenses(toolchain, bundle)
        pip_wheel = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir"]
        run_command(*pip_wheel, directory, ROOT, ZSHRINK_BUNDLE=str(bundle))
        (wheel,) = Path(directory).glob("*.whl")
        output_directory.mkdir(exist_ok=True)
        if toolchain.system == "Linux":
            run_command("auditwheel", "repair", "--wheel-dir", output_directory, wheel)
        elif toolchain.system == "Darwin":
            run_command("delocate-wheel", "--wheel-dir", output_directory, wheel)
        else:
            shutil.copy(wheel, output_directory)


if __name__ == "__main__":
    build_wheel(Path(sys.argv[1]))
