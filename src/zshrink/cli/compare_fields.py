"""`zshrink compare-fields`: several literatures side by side."""

import argparse
from pathlib import Path

import zshrink as zs
from zshrink.cli.fitting import add_output_options, check_outputs, write_outputs
from zshrink.cli.messages import print_result
from zshrink.cli.output import print_json
from zshrink.errors import InputError

HELP = "compare the power, replicability and selection of several fields"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: zshrink compare-fields ecology.nc economics.nc cochrane"
    parser.add_argument(
        "fields", nargs="+", metavar="FIELD", help="a fit saved by `zshrink fit`, or a prior"
    )
    parser.add_argument("--name", action="append", help="what to call a field; repeat it for each")
    parser.add_argument("--level", type=float, default=0.95, help="of the intervals (0.95)")
    add_output_options(parser, can_save=False)


def run_command(args: argparse.Namespace) -> None:
    check_outputs(args, *args.fields)
    names = args.name or [
        Path(field).stem if field.lower().endswith((".nc", ".json")) else field
        for field in args.fields
    ]
    if not len(set(names)) == len(names) == len(args.fields):
        raise InputError(f"Each of the {len(args.fields)} fields needs a --name of its own.")
    comparison = zs.compare_fields(dict(zip(names, args.fields, strict=True)), level=args.level)
    write_outputs(comparison, args)
    if args.json:
        print_json(comparison.to_dict())
    else:
        print_result(comparison)
