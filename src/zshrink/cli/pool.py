"""`zshrink pool`: a meta-analysis of a file of results."""

import argparse
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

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
from zshrink.cli.output import print_json, print_table, print_text

if TYPE_CHECKING:
    from zshrink.models.meta_analysis.result import PoolFit

HELP = "pool several studies in a meta-analysis"
_LABEL_WIDTH = 28
_MAX_PRINTED_STUDIES = 100
_MODEL_OPTIONS = (
    *("mu", "tau", "prior", "by", "moderators", "cluster"),
    *("likelihood", "adjust_bias", "direction", "method"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="a table of raw estimates with standard errors or intervals, or of counts")
    add("--mu", metavar="PRIOR", help="prior on the mean effect, or 'flat' (by the measure)")
    add(
        "--tau",
        metavar="PRIOR",
        help="prior on the SD between studies, or 0 for a common effect (by the measure)",
    )
    add(
        "--prior",
        metavar="NAME",
        help="both priors: bartos, turner, rhodes, van-zwet, or a file saved by meta-prior",
    )
    add("--by", action="append", metavar="COLUMN", help="pool each group separately; repeatable")
    add("--moderators", metavar="FORMULA", help="for meta-regression, such as 'year + design'")
    clusters = parser.add_mutually_exclusive_group()
    clusters.add_argument(
        "--cluster", metavar="COLUMN", help="the upper level of a multilevel model (the study)"
    )
    clusters.add_argument(
        "--no-cluster",
        dest="cluster",
        action="store_const",
        const=False,
        help="treat the rows as independent",
    )
    add("--likelihood", choices=("exact", "normal"), help="(exact for ratios from counts)")
    add("--adjust-bias", action="store_true", help="adjust for publication bias")
    add("--direction", choices=("positive", "negative"), help="that publication favors (inferred)")
    add(
        "--method",
        choices=("nuts", "exact"),
        help="Stan, or quadrature without Stan (usually nuts)",
    )
    add("--influence", action="store_true", help="also leave out each study in turn")
    add_output_options(parser)
    add_sampler_options(parser)
    add_column_options(parser)


def run_command(args: argparse.Namespace) -> None:
    check_outputs(args, args.file, args.mu, args.tau, args.prior)
    options = {name: getattr(args, name) for name in _MODEL_OPTIONS}
    result = zs.pool(read_file(args), **options, **get_sampler_options(args))
    write_outputs(result, args)
    if isinstance(result, Mapping) and args.json:
        print_json([{"group": key, **_to_dict(fit, args.influence)} for key, fit in result.items()])
    elif isinstance(result, Mapping):
        print_text(result.record.data)
        for group, fit in result.items():
            print(f"\n== {group} ==")
            _print_fit(fit, args.influence)
        print("\n== Every group: medians and 95% intervals ==")
        print_table(result.overview().rename(lambda label: str(label)[:_LABEL_WIDTH]))
    elif args.json:
        print_json(_to_dict(result, args.influence))
    else:
        _print_fit(result, args.influence)


def _to_dict(fit: PoolFit, with_influence: bool) -> dict[str, Any]:
    if with_influence and fit.model.cluster_count > 1:
        return fit.to_dict() | {"influence": fit.compute_influence().reset_index()}
    return fit.to_dict()


def _print_fit(fit: PoolFit, with_influence: bool) -> None:
    print_result(fit)
    print()
    if fit.observed.size > _MAX_PRINTED_STUDIES:
        print_text(f"--json or --report lists each of the {fit.observed.size:,} rows.")
    else:
        print_text(f"Each {fit.review.measure_name}, with its 95% interval:")
        print_table(fit.review.build_text_table())
    if with_influence and fit.model.cluster_count > 1:
        print("\nLeaving out each study (shift is in posterior SDs):")
        print_table(fit.compute_influence().rename_axis(None))
