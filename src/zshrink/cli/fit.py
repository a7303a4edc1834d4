"""`zshrink fit`: a field's prior, from a file of its results."""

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

HELP = "learn a field's prior from a file of its results"
_MODEL_OPTIONS = ("shape", "signed", "by", "by_precision", "alpha", "components", "method")
_SELECTIONS = {"graded": True, "step": "step", "none": False}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a table of results; - for standard input")
    add_output_options(parser)
    model = parser.add_argument_group("the model", "What isn't given is decided from the data.")
    model.add_argument(
        "--shape",
        choices=("unimodal", "flexible"),
        help="whether the SNR may have modes away from zero (both, averaged)",
    )
    model.add_argument(
        "--selection",
        nargs="?",
        choices=_SELECTIONS,
        const="graded",
        default="graded",
        help="a step at the cut-off with graded selection and p-hacking, or it alone (graded)",
    )
    model.add_argument(
        "--no-selection",
        dest="selection",
        action="store_const",
        const="none",
        help="the corpus is complete",
    )
    model.add_argument(
        "--signed", action=argparse.BooleanOptionalAction, help="let the prior be asymmetric"
    )
    model.add_argument(
        "--by",
        action="append",
        metavar="COLUMN",
        help="give each group its own prior and selection; repeat it for several columns",
    )
    model.add_argument(
        "--by-precision",
        action=argparse.BooleanOptionalAction,
        help="let the prior vary with the standard error",
    )
    model.add_argument("--alpha", type=float, default=0.05, help="the significance level (0.05)")
    model.add_argument(
        "--components", type=int, metavar="K", help="K free scales, in place of fixed components"
    )
    model.add_argument(
        "--method", choices=("nuts", "mle"), default="nuts", help="posterior, or maximum likelihood"
    )
    add_sampler_options(parser)
    add_column_options(parser)


def run_command(args: argparse.Namespace) -> None:
    check_outputs(args, args.file)
    model = {name: getattr(args, name) for name in _MODEL_OPTIONS}
    model["selection"] = _SELECTIONS[args.selection]
    fit = zs.fit_corpus(read_file(args), **model, **get_sampler_options(args))
    write_outputs(fit, args)
    if args.json:
        print_json(fit.to_dict())
    else:
        print_result(fit)
