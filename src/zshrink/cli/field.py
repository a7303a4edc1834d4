"""`zshrink field`: what a prior says about a field, a result in it, or a planned study."""

import argparse
from typing import TYPE_CHECKING, Any

import zshrink as zs
from zshrink.cli.output import print_json, print_table, print_text
from zshrink.cli.replication import add_replication_options, describe_replication, read_replication
from zshrink.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from zshrink.priors.base import Distribution

HELP = "power, exaggeration and replication in a field, or for an assumed effect"

DEFAULT_P_VALUES = (0.3, 0.1, 0.05, 0.01, 0.005, 0.001)
PERCENTILES = (10, 25, 50, 75, 90)
HEADINGS = {
    "field": "The field. Exaggeration is |estimate / true effect|, and power is the true power.",
    "distributions": "Percentiles of power and exaggeration:",
    "p_values": "What a two-sided p-value means. q25 to q75 are quartiles of the exaggeration, and "
    "coverage is that of the confidence interval that matches the test.",
    "plan": "Planning a replication. multiple_for_80 is the sample, as a multiple of the "
    "original's, that has 80% probability of significance in the same direction; inf means that "
    "no sample has.",
    "design": "If the true effect is as assumed: the power, and among significant results, the "
    "probability of the wrong sign and the mean exaggeration.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    prior = parser.add_mutually_exclusive_group()
    prior.add_argument(
        "prior",
        nargs="?",
        metavar="PRIOR",
        help="on the SNR: a name from `zshrink priors`, text, or a saved fit or prior (cauchy)",
    )
    prior.add_argument("--snr-prior", metavar="PRIOR", help="the same, as an option")
    plan = parser.add_argument_group("planning a replication")
    result = plan.add_mutually_exclusive_group()
    result.add_argument("--z", type=float, nargs="+", help="the original's z-value")
    result.add_argument("--p", type=float, nargs="+", help="or its two-sided p-value")
    plan.add_argument(
        "--power", type=float, nargs="+", default=(0.5, 0.8, 0.9), help="targets (0.5 0.8 0.9)"
    )
    plan.add_argument(
        "--multiple", type=float, nargs="+", default=(), help="sizes at which to give the power"
    )
    plan.add_argument("--n", type=float, help="the original's sample size")
    add_replication_options(parser)
    design = parser.add_argument_group("design analysis, which needs no prior")
    design.add_argument("--effect", type=float, nargs="+", help="an assumed true effect")
    design.add_argument("--se", type=float, nargs="+", help="the study's standard error")


def run_command(args: argparse.Namespace) -> None:
    from zshrink.fits.loading import resolve_prior_source
    from zshrink.fits.significance import resolve_alpha
    from zshrink.priors.published import describe_prior, get_prior_label

    prior_text = args.snr_prior if args.prior is None else args.prior
    design = _analyze_design(args)
    needs_prior = prior_text or args.z or args.p or args.multiple or args.n or args.replication
    if design and not needs_prior:
        _print_tables(design, {}, [], args.json)
        return
    source = resolve_prior_source("cauchy" if prior_text is None else prior_text)
    prior = zs.as_prior(source)
    alpha = resolve_alpha(args.alpha, source)
    replication = read_replication(args)
    tables = {
        "field": zs.describe_field(prior, replication=replication, alpha=alpha),
        "distributions": _tabulate_percentiles(prior, args.z or [], alpha),
        "p_values": zs.p_value_table(prior, replication=replication, alpha=alpha),
        "plan": _build_plan(prior, args, alpha),
    }
    remarks = [f"Prior on the SNR: {describe_prior(prior)}", describe_replication(replication)]
    remarks.append(f"Significant means a two-sided p below {alpha:g}.")
    model = {"slope": replication.slope, "heterogeneity": replication.heterogeneity}
    assumed = {"prior": get_prior_label(prior), "alpha": alpha, "replication": model}
    _print_tables(tables | design, assumed, remarks, args.json)


def _analyze_design(args: argparse.Namespace) -> dict[str, pd.DataFrame]:
    if args.effect is None and args.se is None:
        return {}
    if args.effect is None or args.se is None:
        raise InputError("A design analysis needs both --effect and --se.")
    alpha = 0.05 if args.alpha is None else args.alpha
    return {"design": zs.design_analysis(args.effect, args.se, alpha=alpha)}


def _tabulate_percentiles(prior: Distribution, z_values: list[float], alpha: float) -> pd.DataFrame:
    import pandas as pd

    subsets: dict[str, dict[str, Any]] = {"all": {}, "significant": {"significant": True}}
    subsets |= {f"z = {z:g}": {"z": z} for z in z_values}
    quantities = {"power": zs.power_distribution, "exaggeration": zs.exaggeration_distribution}
    rows = [
        (
            name,
            among,
            *distribution(prior, alpha=alpha, **given).ppf([p / 100 for p in PERCENTILES]),
        )
        for name, distribution in quantities.items()
        for among, given in subsets.items()
    ]
    return pd.DataFrame(rows, columns=["quantity", "among", *(f"q{p}" for p in PERCENTILES)])


def _build_plan(prior: Distribution, args: argparse.Namespace, alpha: float) -> pd.DataFrame:
    results = {"z": args.z} if args.z else {"p": args.p or list(DEFAULT_P_VALUES)}
    plan = zs.plan_replication(
        snr_prior=prior,
        power=args.power,
        multiple=args.multiple,
        n=args.n,
        replication=read_replication(args),
        alpha=alpha,
        **results,
    )
    if "p" in results:
        plan.insert(0, "p", results["p"])
    unused = ["problem"] if plan["problem"].isna().all() else []
    return plan.drop(columns=["prior", "replication", "alpha", *unused], errors="ignore")


def _print_tables(
    tables: dict[str, Any], assumed: dict[str, Any], remarks: list[str], as_json: bool
) -> None:
    if as_json:
        print_json(assumed | tables)
        return
    for name, table in tables.items():
        print_text(HEADINGS[name])
        if name == "p_values":
            table = table.drop(columns=["p_low", "p_high"]).reset_index()
            table.columns = [column.removeprefix("exaggeration_") for column in table.columns]
        print_table(table, index=name == "field")
        print()
    print_text(*remarks)
