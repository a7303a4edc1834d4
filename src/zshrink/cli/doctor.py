"""`zshrink doctor`: what is installed and what is missing. It installs nothing."""

import argparse
from typing import Any

from zshrink.cli.output import print_json

HELP = "show what is installed and what is missing"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run_command(args: argparse.Namespace) -> int:
    state = _collect_status()
    if args.json:
        print_json(state)
        return 0
    programs = state["programs"]
    lines = {
        "Versions": ", ".join(f"{name} {number}" for name, number in state["versions"].items()),
        "Cache": state["cache"],
        "CMDSTAN": state["ignored_cmdstan"],
        "CmdStan": state["cmdstan"] or "missing",
        "Compiler": state["compiler"],
        "Compiled": ", ".join(name for name in programs if programs[name]),
        "To compile": ", ".join(name for name in programs if not programs[name]),
    }
    for label, text in lines.items():
        if text:
            print(f"{label:<14}{text}")
    print(
        "\nEverything is ready."
        if state["ready"]
        else "\nShrinking needs no Stan. A fit gets what it lacks; `zshrink setup` gets it all."
    )
    return 0


def _collect_status() -> dict[str, Any]:
    from zshrink.engine.cache import get_cache_directory
    from zshrink.engine.loader import find_executable
    from zshrink.engine.programs import list_programs, read_program
    from zshrink.engine.toolchain import find_toolchain, get_user_toolchain
    from zshrink.fits.record import get_library_versions

    found, users = find_toolchain(), get_user_toolchain()
    programs = {name: bool(find_executable(read_program(name))) for name in list_programs()}
    incompatibility = users and users.find_incompatibility()
    return {
        "ready": all(programs.values()),
        "versions": get_library_versions(),
        "cache": str(get_cache_directory()),
        "cmdstan": found and f"{found.version} in {found.cmdstan}",
        "compiler": found and found.compiler,
        "ignored_cmdstan": f"{users.cmdstan} is not used: {incompatibility}"
        if users and incompatibility
        else None,
        "programs": programs,
    }
