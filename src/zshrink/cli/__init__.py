"""The `zshrink` command: a module for each subcommand, thin over the library.

A subcommand's module has `HELP`, `add_arguments(parser)` and `run_command(args)`. It imports the
library only when it runs, so that building the parser imports nothing slow.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from zshrink import __version__
from zshrink.cli.messages import defer_warnings, print_message
from zshrink.errors import ConvergenceError, InputError, StanError
from zshrink.utils.signals import handle_termination_signals

COMMANDS = (
    "demo",
    "fit",
    "shrink",
    "field",
    "compare",
    "pool",
    "experiments",
    "plan",
    "compare-fields",
    "meta-prior",
    "priors",
    "setup",
    "doctor",
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="zshrink",
        description="How much of this estimate should I believe?",
        epilog="Try: zshrink shrink --ratio 0.75 --ci 0.55 1.02 --snr-prior cochrane",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=f"zshrink {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"zshrink.cli.{name.replace('-', '_')}")
        command = commands.add_parser(
            name, help=module.HELP, description=module.HELP, suggest_on_error=True
        )
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the result alone, as JSON")
        command.set_defaults(run=module.run_command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 2 for bad input and 1 for any other failure."""
    if sys.stdout is None:
        print_message("Error: standard output is closed, so there is nowhere to print the result.")
        return 1
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # labels on an ASCII terminal
    args = build_parser().parse_args(argv)
    try:
        with defer_warnings(), handle_termination_signals():
            status = args.run(args) or 0
            sys.stdout.flush()
    except KeyboardInterrupt:
        print_message("Stopped.")
        return 130
    except BrokenPipeError:
        _flush_output()  # the reader has gone, as with `| head`
        return 1
    except (InputError, ConvergenceError, StanError, OSError) as error:
        _flush_output()
        print_message(f"Error: {error}")
        return 2 if isinstance(error, InputError) else 1
    return status


def _flush_output() -> None:
    """Flush standard output, or discard it so that Python's last flush doesn't fail again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
