"""`zshrink experiments`: the total effect of the A/B tests that shipped."""

import argparse
from typing import TYPE_CHECKING

import zshrink as zs
from zshrink.cli.columns import add_column_options, read_file
from zshrink.cli.figures import add_figure_options, check_output_paths, write_figure_outputs
from zshrink.cli.output import print_json, print_table, print_text
from zshrink.cli.parsing import parse_proportion
from zshrink.utils.atomic_write import resolve_output_path

if TYPE_CHECKING:
    from zshrink.experiments.summary import ProgramSummary
    from zshrink.fits.base import Report

HELP = "sum the true effects of the A/B tests that shipped, from a file of all tests"

MAX_ROWS_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="every test, winners and losers; - is stdin")
    parser.add_argument(
        "--rows",
        "--shipped",
        metavar="COLUMN",
        help="a yes/no column of the tests that shipped (the significant wins)",
    )
    parser.add_argument(
        "--better", choices=("higher", "lower"), default="higher", help="which way is a win"
    )
    parser.add_argument("--alpha", type=float, default=0.05, help="of a significant win (0.05)")
    prior = parser.add_mutually_exclusive_group()
    prior.add_argument("--snr-prior", metavar="PRIOR", help="on effect / se (fitted to FILE)")
    prior.add_argument("--effect-prior", metavar="PRIOR", help="on the effect, or a ratio's log")
    prior.add_argument("--save-fit", metavar="FIT.nc", help="save the prior fitted to FILE")
    parser.add_argument(
        "--persistence",
        type=parse_proportion,
        default=1.0,
        metavar="PROPORTION",
        help="of each effect that lasts, if effects fade (1)",
    )
    parser.add_argument("--level", type=float, default=0.95, help="of the interval (0.95)")
    parser.add_argument(
        "--no-selection",
        dest="selection",
        action="store_false",
        help="tell the fit that no test is missing from FILE, which narrows the intervals",
    )
    parser.add_argument("--seed", type=int, help="repeat the fit exactly")
    parser.add_argument("--out", metavar="FILE", help="write every test's posterior to a table")
    add_figure_options(parser)
    add_column_options(parser)


def run_command(args: argparse.Namespace) -> None:
    from zshrink.experiments.selection import select_rows, select_significant_wins
    from zshrink.experiments.summary import summarize_program
    from zshrink.tables.write import get_table_writer, write_table

    inputs = [args.file, args.snr_prior, args.effect_prior]
    check_output_paths(args, inputs)
    studies = read_file(args)
    studies.require_one_measure("a total")
    if args.save_fit:
        resolve_output_path(args.save_fit, [*inputs, args.out, args.report, args.plot])
    if args.out:
        get_table_writer(args.out, len(studies))
    if args.rows:
        shipped = select_rows(studies, args.rows)
        rule = f"The tests that shipped are those marked in {args.rows!r}."
    else:
        shipped = select_significant_wins(studies, args.better, args.alpha)
        rule = f"Significant wins (p < {args.alpha:g}) count as shipped; --shipped names a column."
    remarks = [rule, studies.describe()]
    fit = None
    if not (args.snr_prior or args.effect_prior):
        fit = zs.fit_corpus(studies, selection=args.selection, alpha=args.alpha, seed=args.seed)
    summary = summarize_program(
        studies,
        shipped,
        snr_prior=fit or args.snr_prior,
        effect_prior=args.effect_prior,
        persistence=args.persistence,
        level=args.level,
    )
    remarks.append(f"Prior: {'fitted to these tests' if fit else summary.prior}.")
    if args.report or args.plot:
        remarks += write_figure_outputs(_build_report(summary, remarks, fit), args)
    if fit and args.save_fit:
        fit.save(args.save_fit)
        remarks.append(f"Wrote {args.save_fit}.")
    if args.out:
        write_table(summary.tests, args.out)
        remarks.append(f"Wrote {args.out}.")
    if args.json:
        counts = {"tests": len(studies), "shipped": shipped.sum()}
        print_json(counts | {"prior": summary.prior, "totals": summary.totals.to_dict("index")})
        return
    print_text(" ".join(summary.describe_totals()))
    if shipped.any():
        print()
        count = min(shipped.sum(), MAX_ROWS_SHOWN)
        print_text(f"The {count} largest shipped tests, by posterior mean {summary.effect_name}:")
        print_table(summary.tabulate_shipped().head(MAX_ROWS_SHOWN))
    print()
    print_text(*remarks, *([fit.verdict()] if fit else []))


def _build_report(summary: ProgramSummary, remarks: list[str], fit: zs.Fit | None) -> Report:
    from zshrink.fits.base import Report
    from zshrink.fits.specs import FigureSpec, ReportSection, TableSpec

    caption = "Running sums over the tests that shipped, in the order of the file."
    options = {"total": summary.totals.iloc[0], "persistence": summary.persistence}
    # As in the reported total, a table with an empty cell has 0.5 added to each.
    estimates = summary.studies.table["estimate"].to_numpy()
    shipped = summary.tests.assign(estimate=estimates)[summary.shipped]
    note = f"The columns from estimate to post upper are of the {summary.effect_name}."
    results = ReportSection(
        [
            FigureSpec(
                "Reported and true total", caption, "total_effect", shipped, options, wide=True
            )
        ],
        [TableSpec("The tests that shipped", summary.tabulate_shipped(), note)],
        summary.describe_totals(),
        fit.warnings if fit else [],
    )
    fits = {"The fitted prior": fit} if fit else {}
    return Report("What the shipped tests achieved", " ".join(remarks), results, fits)
