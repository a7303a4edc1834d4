"""`zshrink meta-prior`: learn the priors for `pool` from many meta-analyses."""

import argparse

import zshrink as zs
from zshrink.cli.columns import add_column_options, read_file
from zshrink.cli.fitting import (
    add_output_options,
    add_sampler_options,
    check_outputs,
    get_sampler_options,
    write_outputs,
)
from zshrink.cli.messages import print_result
from zshrink.cli.output import print_json

HELP = "learn the priors for pool from many meta-analyses"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a table with a row for each study of each meta-analysis")
    parser.add_argument(
        "--by", action="append", metavar="COLUMN", help="identifies a meta-analysis; repeatable"
    )
    add_output_options(parser)
    add_sampler_options(parser)
    add_column_options(parser)


def run_command(args: argparse.Namespace) -> None:
    check_outputs(args, args.file)
    fit = zs.fit_meta_prior(read_file(args), by=args.by, **get_sampler_options(args))
    write_outputs(fit, args)
    if args.json:
        print_json(fit.to_dict())
    else:
        print_result(fit)
