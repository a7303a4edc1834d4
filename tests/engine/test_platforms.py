"""Installing and compiling on Windows and macOS, against mocks of conda-forge's layouts."""

import os
import platform
import stat
import sys
from pathlib import Path

import pytest

import zshrink as zs
from zshrink.engine import install, loader
from zshrink.engine.programs import list_programs, read_program
from zshrink.engine.toolchain import get_managed_prefix
from zshrink.utils.atomic_write import atomic_write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the mocks are shell scripts")
CODE = "parameters { real x; } model { x ~ std_normal(); }"
# Logs its arguments and environment, and writes a program to its last argument.
MAKE = """for target; do echo "$target"; done >"$MAKE_LOG"
printf 'PATH=%s\\nSDKROOT=%s\\n' "$PATH" "$SDKROOT" >>"$MAKE_LOG"
echo '#!/bin/sh' >"$target" && /bin/chmod +x "$target"
"""
LAYOUTS = {
    "Windows": {
        "cmdstan": "Library/bin/cmdstan",
        "make": "Library/usr/bin/make.exe",
        "compiler": "Library/bin/x86_64-w64-mingw32-c++.exe",
    },
    "Darwin": {
        "cmdstan": "bin/cmdstan",
        "make": "bin/make",
        "compiler": "bin/arm64-apple-darwin20.0.0-clang++",
    },
}


def write_script(path, body=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}")
    path.chmod(0o755)


@pytest.fixture
def mock_system(tmp_path, monkeypatch):
    """Mock a system with nothing on its PATH. Returns the list of downloads."""
    for name, value in {"ZSHRINK_CACHE": "cache", "PATH": "tools", "MAKE_LOG": "log"}.items():
        monkeypatch.setenv(name, str(tmp_path / value))
    for name in ("CMDSTAN", "CXX", "SDKROOT"):
        monkeypatch.delenv(name, raising=False)

    def configure_system(system, omitted=None):
        downloads = []

        def install_package(spec, prefix):
            downloads.append(spec)
            cmdstan = prefix / LAYOUTS[system]["cmdstan"]
            (cmdstan / "stan/lib/stan_math/lib/tbb").mkdir(parents=True)
            (cmdstan / "makefile").write_text("CMDSTAN_VERSION := 2.39.0\n")
            (prefix / "conda-meta").mkdir()
            for tool in {"make", "compiler"} - {omitted}:
                write_script(prefix / LAYOUTS[system][tool], MAKE)

        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(install, "install_package", install_package)
        return downloads

    return configure_system


def test_windows_uses_its_own_make_and_the_tbb_inside_cmdstan(mock_system, tmp_path):
    mock_system("Windows")
    executable = loader.ensure_executable(CODE)
    *arguments, search_path, _ = (tmp_path / "log").read_text().splitlines()
    library = get_managed_prefix() / "Library"
    assert executable.suffix == ".exe"
    assert "CXX=x86_64-w64-mingw32-c++.exe" in arguments
    assert [argument for argument in arguments if "TBB" in argument] == []
    assert str(library / "usr/bin") in search_path.split(os.pathsep)
    expected = [str(library / "bin/cmdstan/stan/lib/stan_math/lib/tbb"), str(library / "bin")]
    assert os.environ["PATH"].split(os.pathsep) == [*expected, str(tmp_path / "tools")]


def test_macos_without_xcode_tools_fails_before_any_download(mock_system, tmp_path):
    downloads = mock_system("Darwin")
    write_script(tmp_path / "tools/xcode-select", "exit 2")
    with pytest.raises(zs.StanError, match="xcode-select --install"):
        loader.ensure_executable(CODE)
    assert downloads == []


def test_macos_compiles_with_the_xcode_sdk(mock_system, tmp_path):
    mock_system("Darwin")
    write_script(tmp_path / "tools/xcode-select")
    write_script(tmp_path / "tools/xcrun", "echo /SDKs/MacOSX.sdk")
    loader.ensure_executable(CODE)
    expected = {"SDKROOT=/SDKs/MacOSX.sdk", "CXX=arm64-apple-darwin20.0.0-clang++"}
    assert expected <= set((tmp_path / "log").read_text().splitlines())


@pytest.mark.parametrize("omitted", ["make", "compiler"])
def test_an_unusable_installation_is_reported_and_not_downloaded_again(mock_system, omitted):
    downloads = mock_system("Windows", omitted)
    for _ in range(2):
        with pytest.raises(zs.StanError, match=f"{omitted} is missing. Delete"):
            loader.ensure_executable(CODE)
    assert len(downloads) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(Path("/bin/ls").read_bytes()[:5000]),
        lambda path: path.chmod(0o644),
    ],
    ids=["empty", "truncated", "not executable"],
)
def test_a_damaged_executable_is_detected_and_rebuilt(mock_system, damage):
    mock_system("Windows")
    executable = loader.ensure_executable(CODE)
    damage(executable)
    assert loader.find_executable(CODE) is None
    loader.ensure_executable(CODE)
    assert loader.find_executable(CODE) == executable


def test_a_bundled_program_needs_no_toolchain(mock_system, tmp_path, monkeypatch):
    downloads = mock_system("Windows")
    name = list_programs()[0]
    monkeypatch.setattr(loader, "BUNDLE_DIRECTORY", tmp_path / "bin")
    write_script(tmp_path / f"bin/{name}.exe")
    assert loader.ensure_executable(read_program(name)) == tmp_path / f"bin/{name}.exe"
    assert os.environ["PATH"].startswith(str(tmp_path / "bin"))  # which has tbb.dll
    assert downloads == []


def test_a_file_is_saved_through_a_directory_with_default_permissions(tmp_path):
    """On Windows, mode 0o700 gives a directory an ACL that its files keep when they are moved."""
    (tmp_path / "default").mkdir()
    with atomic_write(tmp_path / "saved") as temporary_path:
        temporary_path.touch()
        mode = stat.S_IMODE(temporary_path.parent.stat().st_mode)
    assert mode == stat.S_IMODE((tmp_path / "default").stat().st_mode)
