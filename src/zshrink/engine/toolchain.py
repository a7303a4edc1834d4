"""Locating CmdStan and a C++ compiler, on each operating system."""

import os
import platform
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from zshrink.engine.cache import get_cache_directory

MIN_CMDSTAN_VERSION = "2.37"
MANAGED_CMDSTAN_VERSION = "2.39"


def get_executable_suffix(system: str) -> str:
    return ".exe" if system == "Windows" else ""


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan directory, on the operating system that `platform.system` names."""

    cmdstan: Path
    system: str = field(default_factory=lambda: platform.system())

    @property
    def prefix(self) -> Path | None:
        """The conda environment, if this CmdStan is conda's package."""
        if self.cmdstan.parts[-2:] != ("bin", "cmdstan"):
            return None
        candidates = self.cmdstan.parents[1:3]
        return next((path for path in candidates if (path / "conda-meta").is_dir()), None)

    @property
    def version(self) -> str | None:
        makefile = self.cmdstan / "makefile"
        text = makefile.read_text(errors="replace") if makefile.is_file() else ""
        match = re.search(r"CMDSTAN_VERSION := (\d+\.\d+\.\d+)", text)
        return match[1] if match else None

    @property
    def dll_directories(self) -> list[Path]:
        """What a compiled program needs on the PATH. Other systems use the program's rpath."""
        if self.system != "Windows":
            return []
        tbb = self.cmdstan / "stan/lib/stan_math/lib/tbb"
        return [tbb, self.cmdstan.parent] if self.prefix else [tbb]

    @property
    def search_path(self) -> str:
        directories = self.dll_directories
        if self.prefix:
            # On Windows, make and its shell are in Library/usr/bin.
            directories += [self.cmdstan.parent, self.cmdstan.parents[1] / "usr/bin"]
            directories.append(self.prefix / "bin")
        return os.pathsep.join([*map(str, directories), os.environ.get("PATH", os.defpath)])

    @property
    def make(self) -> str | None:
        return self._find_on_path("make", "mingw32-make")

    @property
    def compiler(self) -> str | None:
        suffix = get_executable_suffix(self.system)
        bundled = sorted(self.cmdstan.parent.glob(f"*-*-*++{suffix}")) if self.prefix else []
        chosen = os.environ.get("CXX", "").split()[:1]
        return self._find_on_path(*(path.name for path in bundled), *chosen, "c++", "g++")

    def find_incompatibility(self) -> str | None:
        """Why this toolchain can't build programs, or None if it can."""
        if not self.version:
            return "it is not a CmdStan directory"
        if Version(self.version) < Version(MIN_CMDSTAN_VERSION):
            return f"it is older than CmdStan {MIN_CMDSTAN_VERSION}"
        if not self.make:
            return "make is missing"
        if not self.compiler:
            return "a C++ compiler is missing"
        return None

    def _find_on_path(self, *names: str) -> str | None:
        suffix = get_executable_suffix(self.system)
        files = (name.removesuffix(suffix) + suffix for name in names)
        return next((file for file in files if shutil.which(file, path=self.search_path)), None)


def find_macos_sdk() -> str | None:
    """The SDK of the Xcode Command Line Tools, which conda's clang needs."""
    # Without the tools, xcrun would open an installation dialog; xcode-select only fails.
    try:
        subprocess.run(["xcode-select", "--print-path"], check=True, capture_output=True)
        return subprocess.check_output(["xcrun", "--show-sdk-path"], text=True).strip()
    except OSError, subprocess.CalledProcessError:
        return None


def get_user_toolchain() -> Toolchain | None:
    """The CmdStan that the CMDSTAN variable names, suitable or not."""
    directory = os.environ.get("CMDSTAN")
    return Toolchain(Path(directory).expanduser().resolve()) if directory else None


def get_managed_prefix() -> Path:
    """The conda environment that zshrink installs into its cache."""
    return get_cache_directory() / f"cmdstan-{MANAGED_CMDSTAN_VERSION}"


def get_completion_marker() -> Path:
    """The file that exists once the managed environment has been installed in full."""
    return get_managed_prefix() / ".complete"


def get_managed_toolchain() -> Toolchain:
    subdirectory = "Library/bin/cmdstan" if platform.system() == "Windows" else "bin/cmdstan"
    return Toolchain(get_managed_prefix() / subdirectory)


def find_toolchain() -> Toolchain | None:
    """The toolchain that a fit would use now, without installing anything."""
    candidates = [get_user_toolchain()]
    if get_completion_marker().exists():
        candidates.append(get_managed_toolchain())
    return next((x for x in candidates if x and not x.find_incompatibility()), None)
