"""The options of the commands that forecast a replication."""

import argparse
from typing import TYPE_CHECKING

from zshrink.errors import InputError

if TYPE_CHECKING:
    from zshrink.inference.replication_model import Replication


def add_replication_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--replication",
        nargs="+",
        default=(),
        metavar="MODEL",
        help="exact (the default); independent; or SLOPE HETEROGENEITY, the mean and SD of the "
        "factor from the original's true effect to the replication's",
    )
    parser.add_argument(
        "--alpha", type=float, help="the level of the two-sided test (a fit's own, or else 0.05)"
    )


def read_replication(args: argparse.Namespace) -> Replication:
    from zshrink.inference.replication_model import NAMED, Replication

    text = " ".join(args.replication) or "exact"
    if text in NAMED:
        return NAMED[text]
    try:
        slope, heterogeneity = map(float, args.replication)
    except ValueError:
        raise InputError(
            f"--replication takes exact, independent, or a slope and a heterogeneity, not {text!r}."
        ) from None
    return Replication(slope, heterogeneity)


def describe_replication(replication: Replication) -> str:
    """Sentences that say which replication model each column assumes."""
    from zshrink.inference.replication_model import INDEPENDENT

    return (
        f"Replications are assumed to be {'' if replication.name else 'of '}{replication} unless "
        "marked otherwise. An exact one has the original's true effect. An independent one has "
        f"that times a factor with mean {INDEPENDENT.slope} and SD {INDEPENDENT.heterogeneity}, as "
        f"estimated from {INDEPENDENT.pairs:,} pairs of studies {INDEPENDENT.source}."
    )
