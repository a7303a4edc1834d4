"""`zshrink shrink`: the posterior of one result, or of each result in a file."""

import argparse
import re
import sys
from typing import TYPE_CHECKING, Any

from zshrink.cli.columns import add_column_options, read_file
from zshrink.cli.figures import add_figure_options, check_output_paths, write_figure_outputs
from zshrink.cli.output import print_json, print_text
from zshrink.cli.parsing import parse_proportion
from zshrink.cli.replication import add_replication_options, describe_replication, read_replication
from zshrink.errors import InputError

if TYPE_CHECKING:
    from zshrink.studies.table import Studies

HELP = "shrink one result, or a file of them, and say what it means"

NUMBER_OPTIONS = {
    "estimate": "with --se, --ci or --p",
    "se": "the estimate's standard error",
    "z": "a z-value",
    "t": "a t statistic, with --df",
    "df": "the degrees of freedom of --t, --se or --ci",
    "correlation": "a correlation, with --n",
    "n": "its sample size",
}
RATIO_OPTIONS = {"hr": "a hazard ratio", "or": "an odds ratio", "rr": "a risk ratio"}
RESULT_OPTIONS = (*NUMBER_OPTIONS, *RATIO_OPTIONS, "ratio", "ci", "p", "control", "treatment")

_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
_INTERVAL = re.compile(rf"[(\[]?{_NUMBER}(?:\s*(?:[,;–—]|to|-\s)\s*|\s+|-){_NUMBER}[)\]]?", re.I)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a table of results; - is stdin")
    _add_result_options(parser)
    _add_prior_options(parser)
    parser.add_argument("--level", type=float, default=0.95, help="of the interval (0.95)")
    parser.add_argument(
        "--threshold", type=float, help="an effect of interest: a ratio for ratios and for counts"
    )
    parser.add_argument(
        "--lift-threshold", type=parse_proportion, metavar="LIFT", help="or a lift: 0.05 or 5%%"
    )
    add_replication_options(parser)
    parser.add_argument("--out", metavar="FILE", help="a .csv, .tsv, .xlsx, .parquet or .json")
    add_figure_options(parser)
    add_column_options(parser)


def _add_result_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("one result, in place of FILE")
    ratios = group.add_mutually_exclusive_group()
    for name, description in (RATIO_OPTIONS | {"ratio": "any ratio"}).items():
        ratios.add_argument(f"--{name}", type=float, help=f"{description}, with --ci or --p")
    group.add_argument(
        "--ci", nargs="+", metavar="LIMITS", help="the confidence interval: 0.49-0.94 or 0.49 0.94"
    )
    for name, description in NUMBER_OPTIONS.items():
        group.add_argument(f"--{name}", type=float, help=description)
    group.add_argument("--p", help="a p-value, such as 0.03 or '<0.001'")
    for arm in ("control", "treatment"):
        description = f"the {arm} arm's events and size, or its mean, SD and size"
        group.add_argument(f"--{arm}", type=float, nargs="+", metavar="N", help=description)


def _add_prior_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "the prior",
        "A PRIOR is a name from `zshrink priors`, text such as 'normal(0, 1)', or a saved fit or "
        "prior. Repeat an option to compare several. The default is cauchy(0, 1) on the SNR.",
    )
    for name, subject in (("snr", "effect / se"), ("effect", "the effect, or a ratio's log")):
        group.add_argument(
            f"--{name}-prior", action="append", default=[], metavar="PRIOR", help=f"on {subject}"
        )
    group.add_argument(
        "--direction",
        choices=("positive", "negative"),
        default="positive",
        help="negative mirrors a prior that isn't symmetric",
    )
    group.add_argument("--group", help="the study's group, for a fit with a prior for each")


def run_command(args: argparse.Namespace) -> None:
    from zshrink.cli.shrink_output import StudyOutput, TableOutput
    from zshrink.shrinkage.analysis import analyze_study
    from zshrink.shrinkage.explanation import NO_POOLING, describe_study_priors
    from zshrink.tables.write import get_table_writer, write_table

    check_output_paths(args, [args.file, *args.snr_prior, *args.effect_prior])
    arguments = vars(args) | {"replication": read_replication(args)}
    arguments |= _read_result_options(args)
    studies = _read_results(args, arguments)
    if args.out:
        get_table_writer(args.out, len(studies))
    output: StudyOutput | TableOutput
    if len(studies) == 1:
        output = StudyOutput(analyze_study(arguments, studies))
        studies = output.analysis.studies
    else:
        output = TableOutput.from_arguments(arguments, studies)
    assumptions = [*map(describe_study_priors, output.priors)]
    assumptions.append(describe_replication(arguments["replication"]))
    remarks = [studies.describe()] if args.file else list(studies.notes)
    if len(studies) > 1:
        remarks.append(NO_POOLING)
    if args.report or args.plot:
        remarks += write_figure_outputs(output.build_report([*assumptions, *remarks]), args)
    if args.out:
        write_table(output.build_table(), args.out)
        remarks.append(f"Wrote {args.out}.")
    if args.json:
        print_json(output.build_table())
        for remark in remarks:
            print(remark, file=sys.stderr)
        return
    if len(studies) == 1 or not args.out:
        output.print_summary()
    print_text(*assumptions, *remarks)


def _read_result_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options for one result, as the arguments of `explain`."""
    given = {name: value for name in RESULT_OPTIONS if (value := getattr(args, name)) is not None}
    if args.file and given:
        raise InputError(
            f"Give a file ({args.file}) or one result (--{next(iter(given))}), not both. "
            "For several priors, repeat --snr-prior or --effect-prior before each."
        )
    if not (args.file or given):
        raise InputError(
            "Give a file of results, or one result: --estimate 2 --se 1, or --hr 0.75 "
            "--ci 0.55-1.02, or --control 68 2629 --treatment 91 2551, or --z, or --p."
        )
    if args.file:
        return {"measure": None}  # the reader has applied --measure
    if args.measure:
        given["measure"] = args.measure.upper()
    for name in RATIO_OPTIONS.keys() & given.keys():
        given |= {"ratio": given[name], "measure": name.upper()}
    if args.ci:
        text = " ".join(args.ci).replace("−", "-").strip()
        if not (match := _INTERVAL.fullmatch(text)):
            raise InputError(f"--ci takes two limits, as in 0.49-0.94 or 0.49 0.94, not {text!r}.")
        given["ci"] = [float(limit) for limit in match.groups()]
    return {name: tuple(x) if isinstance(x, list) else x for name, x in given.items()}


def _read_results(args: argparse.Namespace, arguments: dict[str, Any]) -> Studies:
    from zshrink.shrinkage.arguments import build_studies_from_arguments

    return read_file(args) if args.file else build_studies_from_arguments(arguments)
