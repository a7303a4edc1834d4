"""`zshrink priors`: list the published priors, or show and export one."""

import argparse

import zshrink as zs
from zshrink.cli.output import print_json, print_table, print_text
from zshrink.errors import InputError
from zshrink.utils.atomic_write import resolve_output_path

HELP = "list the published priors, or write any prior as JSON or Stan code"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "prior", nargs="?", metavar="PRIOR", help="a name, text such as 'normal(0, 1)', or a file"
    )
    parser.add_argument(
        "--heavy-tail",
        type=float,
        metavar="WEIGHT",
        help="give a mixture this weight on the standard Cauchy, such as 0.1",
    )
    parser.add_argument("--stan", action="store_true", help="print functions for your own model")
    parser.add_argument("--out", metavar="FILE", help="save the prior as JSON")


def run_command(args: argparse.Namespace) -> None:
    if args.prior is not None:
        _show_prior(args)
    elif args.stan or args.out or args.heavy_tail is not None:
        raise InputError("Name the prior to export, as in: zshrink priors cochrane --stan")
    elif args.json:
        print_json(zs.published_priors().reset_index())
    else:
        _list_priors()


def _list_priors() -> None:
    from zshrink.priors.parsing import FAMILIES, format_usage
    from zshrink.priors.published import PUBLISHED

    for name, entry in PUBLISHED.items():
        print(name)
        print_text(str(entry), indent="    ")
    print()
    print_text(
        "These are priors on the signal-to-noise ratio: the true effect over the standard error. "
        "Give a name as --snr-prior, or see what it implies with `zshrink field NAME`.",
        f"A prior can also be written out: {', '.join(map(format_usage, FAMILIES.values()))}.",
    )


def _show_prior(args: argparse.Namespace) -> None:
    import pandas as pd

    from zshrink.priors.published import describe_prior

    if args.stan and args.json:
        raise InputError("Give --stan or --json, not both.")
    prior = zs.as_prior(args.prior)
    if args.heavy_tail is not None:
        if not isinstance(prior, zs.NormalMixture):
            raise InputError(f"--heavy-tail is for a mixture of normals, not {prior}.")
        prior = prior.with_heavy_tail(args.heavy_tail)
    code = prior.to_stan() if args.stan else None
    if args.out:
        prior.save(resolve_output_path(args.out, protected=[args.prior]))
    if code or args.json:
        print((code or prior.to_json()).rstrip())
        return
    print_text(describe_prior(prior))
    if prior.proper:
        low, high = prior.interval()
        print_text(f"Its median is {prior.median():.3g}, and 95% is from {low:.3g} to {high:.3g}.")
    if isinstance(prior, zs.NormalMixture):
        print()
        print_table(pd.DataFrame(prior.parameters), index=False)
    if args.out:
        print(f"Wrote {args.out}.")
