"""The options shared by the commands that run Stan."""

import argparse
from typing import Any

from zshrink.utils.atomic_write import resolve_output_path


def add_sampler_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("sampling")
    group.add_argument("--seed", type=int, help="repeat a run exactly")
    group.add_argument("--chains", type=int, default=4, metavar="N", help="(4)")
    group.add_argument("--draws", type=int, default=1000, metavar="N", help="per chain (1000)")
    group.add_argument("--adapt-delta", type=float, metavar="P", help="Stan's target acceptance")


def get_sampler_options(args: argparse.Namespace) -> dict[str, Any]:
    options = {name: getattr(args, name) for name in ("seed", "chains", "draws", "adapt_delta")}
    return {name: value for name, value in options.items() if value is not None}


def add_output_options(parser: argparse.ArgumentParser, *, can_save: bool = True) -> None:
    if can_save:
        parser.add_argument("--out", metavar="FIT.nc", help="save the fit")
    parser.add_argument("--report", metavar="PAGE.html", help="write a one-page report")


def check_outputs(args: argparse.Namespace, *inputs: str | None) -> None:
    """Refuse a path that can't be written, or would overwrite another, before any slow work."""
    out = getattr(args, "out", None)
    if out:
        resolve_output_path(out, inputs)
    if args.report:
        resolve_output_path(args.report, [*inputs, out])


def write_outputs(result: Any, args: argparse.Namespace) -> None:
    if getattr(args, "out", None):
        result.save(args.out)
    if args.report:
        result.report(args.report)
