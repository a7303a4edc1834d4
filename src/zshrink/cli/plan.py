"""`zshrink plan`: assurance and expected gain of an experiment, by sample size."""

import argparse
from typing import TYPE_CHECKING

import zshrink as zs
from zshrink.cli.figures import add_figure_options, check_output_paths, write_figure_outputs
from zshrink.cli.output import print_json, print_table, print_text
from zshrink.cli.parsing import parse_proportion

if TYPE_CHECKING:
    import pandas as pd

    from zshrink.fits.base import Report

HELP = "the probability of a significant win, and the expected gain, at each sample size"

KEY = (
    "n is the size of each arm. prob_significant_win, the assurance, is averaged over the prior. "
    "Shipping when the estimate is beyond the threshold maximizes the expected gain, which is net "
    "of the cost and in the effect's units; expected_gain_significant is the gain if only "
    "significant wins ship."
)
_OPTIONS = (
    *("baseline_rate", "sd", "n", "target", "usual_n", "group", "measure"),
    *("cost", "better", "direction", "alpha"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--effect-prior",
        required=True,
        metavar="PRIOR",
        help="on the log odds ratio or the difference: text such as 'normal(0, 0.1)', or a fit",
    )
    outcome = parser.add_mutually_exclusive_group(required=True)
    outcome.add_argument(
        "--baseline-rate", type=parse_proportion, metavar="RATE", help="control's event rate"
    )
    outcome.add_argument("--sd", type=float, help="or the SD of a continuous outcome")
    parser.add_argument("--n", type=float, nargs="+", help="sample sizes per arm")
    parser.add_argument(
        "--target",
        type=parse_proportion,
        nargs="+",
        default=(),
        help="find the size for this probability of a significant win",
    )
    fitted = parser.add_argument_group("with a fit as the prior")
    fitted.add_argument(
        "--usual-n", type=float, metavar="N", help="the size per arm that such a test usually has"
    )
    fitted.add_argument("--group", help="the experiment's group, if the fit has groups")
    fitted.add_argument("--measure", help="its effect measure, if the fit has several")
    parser.add_argument("--cost", type=float, default=0.0, help="the effect that breaks even (0)")
    parser.add_argument(
        "--better", choices=("higher", "lower"), default="higher", help="which way is a win"
    )
    parser.add_argument(
        "--direction",
        choices=("positive", "negative"),
        default="positive",
        help="negative mirrors a prior that isn't symmetric",
    )
    parser.add_argument("--alpha", type=float, default=0.05, help="of the two-sided test (0.05)")
    parser.add_argument("--out", metavar="FILE", help="write the plan to a table")
    add_figure_options(parser)


def run_command(args: argparse.Namespace) -> None:
    from zshrink.tables.write import write_table

    check_output_paths(args, [args.effect_prior])
    plan = zs.plan_experiment(args.effect_prior, **{name: getattr(args, name) for name in _OPTIONS})
    remarks = [KEY, "The effect is the {effect}. Prior: {prior}.".format_map(plan.iloc[0])]
    if args.report or args.plot:
        remarks += write_figure_outputs(_build_report(plan, remarks), args)
    if args.out:
        write_table(plan, args.out)
        remarks.append(f"Wrote {args.out}.")
    if args.json:
        print_json(plan)
        return
    print_table(_index_by_size(plan))
    print()
    print_text(*remarks)


def _index_by_size(plan: pd.DataFrame) -> pd.DataFrame:
    sizes = plan["n"].map("{:,.0f}".format).replace("inf", "none").to_numpy()
    return plan.drop(columns=["n", "effect", "prior"]).set_axis(sizes).rename_axis(columns="n")


def _build_report(plan: pd.DataFrame, remarks: list[str]) -> Report:
    from zshrink.fits.base import Report
    from zshrink.fits.specs import FigureSpec, ReportSection, TableSpec

    figure = FigureSpec("By sample size", "", "experiment_plan", plan, wide=True)
    results = ReportSection([figure], [TableSpec("The plan", _index_by_size(plan))], remarks)
    return Report("Planning an experiment", "", results, {})
