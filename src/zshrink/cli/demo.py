"""`zshrink demo`: the main jobs, on data that come with the command."""

import argparse
from functools import partial
from typing import TYPE_CHECKING

import zshrink as zs
from zshrink.cli.fitting import add_output_options, check_outputs, write_outputs
from zshrink.cli.output import print_json, print_table, print_text

if TYPE_CHECKING:
    from zshrink.checks.compare import Comparison

HELP = "fit a simulated field, shrink a result with it, and compare two priors"

_TRIAL_COUNT = 23_551  # as many as the Cochrane prior was fitted to
_QUANTITIES = ["median_power", "mean_power", "shrinkage_at_2", "prob_replicate_significant"]
_RATIO = 0.75
_INTERVAL = (0.57, 0.99)
_SIX_POINTS = (-2, -1, 0, 1, 2, 15)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_options(parser)
    parser.add_argument("--seed", type=int, default=1, help="for the simulation and for Stan (1)")


def run_command(args: argparse.Namespace) -> None:
    import numpy as np

    from zshrink.fits.sampling import resolve_seed

    check_outputs(args)
    rng = np.random.default_rng(resolve_seed(args.seed))
    z = zs.as_prior("cochrane").rvs(_TRIAL_COUNT, rng) + rng.standard_normal(_TRIAL_COUNT)
    fit = zs.fit_corpus(z, seed=args.seed)
    comparison = _compare_six_points()
    write_outputs(fit, args)
    if args.json:
        shrunk = zs.shrink(ratio=_RATIO, ci=_INTERVAL, snr_prior=fit.prior)
        print_json({"field": fit.to_dict(), "shrunk": shrunk, "six_points": comparison.to_dict()})
        return

    _print_heading(f"1. A field: {_TRIAL_COUNT:,} z-values simulated from the Cochrane prior")
    table = fit.summary().loc[_QUANTITIES, ["mean", "lower", "upper"]]
    print_table(table.assign(truth=zs.describe_field("cochrane")).rename_axis(None))
    _print_heading("2. One invented trial, shrunk with that field's prior")
    print_text(zs.explain(ratio=_RATIO, ci=_INTERVAL, snr_prior=fit.prior))
    _print_heading(f"3. Six points, {', '.join(map(str, _SIX_POINTS))}, under two sets of priors")
    print_table(comparison.posteriors.rename_axis([None, None]))
    if args.report:
        print(f"\nThe field's report is in {args.report}.")


def _compare_six_points() -> Comparison:
    # The exact method spares a new user a second compilation.
    fit_points = partial(zs.fit_sample, _SIX_POINTS, method="exact")
    reasonable = fit_points(mu="normal(0, 1)", sigma="half-normal(2)")
    vague = fit_points(mu="normal(0, 100)", precision="gamma(1e-4, 1e-4)")
    return zs.compare({"reasonable": reasonable, "vague": vague})


def _print_heading(text: str) -> None:
    print(f"\n{text}\n{'-' * len(text)}", flush=True)
