"""The options that say how to read a file of results, shared by the commands that take one."""

import argparse
from typing import TYPE_CHECKING

import zshrink as zs

if TYPE_CHECKING:
    from zshrink.studies.table import Studies

COLUMNS = {
    "estimate": "estimates, or cells such as '0.75 (0.55, 1.02)'",
    "se": "standard errors",
    "variance": "sampling variances",
    "lower": "lower confidence limits",
    "upper": "upper confidence limits",
    "interval": "both limits in one cell",
    "z": "z-values",
    "t": "t statistics",
    "df": "degrees of freedom",
    "p": "p-values, or their logarithms",
    "operator": "<, = or > for each p-value",
    "tails": "1 or 2 for each p-value",
    "correlation": "correlations",
    "n": "the sample size of each correlation",
    "study": "the study that each row belongs to",
    "measure": "effect measures, such as OR or SMD",
}


def add_column_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reading the file",
        "Columns with the usual names are found without these. --no-se-column, --no-p-column, "
        "--no-arm-columns and so on say that no column has that role.",
    )
    for role, holds in COLUMNS.items():
        group.add_argument(f"--{role}-column", metavar="NAME", help=holds)
        group.add_argument(
            f"--no-{role}-column",
            dest=f"{role}_column",
            action="store_const",
            const=False,
            help=argparse.SUPPRESS,
        )
    group.add_argument("--no-arm-columns", action="store_true", help=argparse.SUPPRESS)
    for arm in ("treatment", "control"):
        group.add_argument(
            f"--{arm}-columns",
            nargs="+",
            metavar="NAME",
            help=f"the {arm} arm's events and size (or person-time), or its mean, SD and size",
        )
    group.add_argument(
        "--ratios",
        action=argparse.BooleanOptionalAction,
        help="the estimates are ratios; or they are not, or are logs already",
    )
    group.add_argument(
        "--ci-level", type=float, metavar="LEVEL", help="of the intervals given, if unstated (0.95)"
    )
    group.add_argument(
        "--se-scale", choices=("log", "ratio"), help="an SE beside a ratio is its log's, or its own"
    )
    group.add_argument("--tails", type=int, choices=(1, 2), help="of the p-values, if unstated (2)")
    group.add_argument("--measure", metavar="NAME", help="of every row, such as RR or SMD")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    group.add_argument(
        "--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',', where 1,234 is ambiguous"
    )
    group.add_argument("--encoding", metavar="NAME", help="of a text file, if it is misjudged")


def read_file(args: argparse.Namespace) -> Studies:
    """Read `args.file` as the options say."""
    columns = {role: getattr(args, f"{role}_column") for role in COLUMNS}
    columns |= {role: value for role in ("tails", "measure") if (value := getattr(args, role))}
    return zs.read_studies(
        args.file,
        **columns,
        treatment=False if args.no_arm_columns else args.treatment_columns,
        control=args.control_columns,
        ratios=args.ratios,
        se_scale=args.se_scale,
        ci_level=args.ci_level,
        sheet=args.sheet,
        decimal=args.decimal,
        encoding=args.encoding,
    )
