"""`zshrink setup`: do now what the first fits would otherwise do."""

import argparse

from zshrink.cli import doctor
from zshrink.errors import InputError

HELP = "install Stan and compile every program ahead of time"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "programs", nargs="*", metavar="PROGRAM", help="only these, such as corpus; see doctor"
    )


def run_command(args: argparse.Namespace) -> int:
    from zshrink.engine.loader import ensure_programs
    from zshrink.engine.programs import list_programs

    known = list_programs()
    if unknown := [name for name in args.programs if name not in known]:
        raise InputError(f"There is no program {unknown[0]!r}. They are {', '.join(known)}.")
    ensure_programs(args.programs or known)
    return 0 if args.programs and not args.json else doctor.run_command(args)
