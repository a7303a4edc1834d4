"""Sentences about a quantity's draws."""

from collections.abc import Sequence

import numpy as np

from zshrink.utils.formatting import format_interval


def describe_draws(draws: np.ndarray, as_ratio: bool = False) -> str:
    """The median and 95% credible interval."""
    values = np.quantile(draws, [0.5, 0.025, 0.975])
    with np.errstate(over="ignore"):  # a limit may be infinite
        median, lower, upper = np.exp(values) if as_ratio else values
    return format_interval(median, lower, upper, is_ratio=as_ratio).replace("(", "(median; ")


def describe_direction(draws: np.ndarray, as_ratio: bool) -> str:
    """A sentence on the more probable sign of an effect."""
    probability, side = max((np.mean(draws > 0), "above"), (np.mean(draws < 0), "below"))
    # A few thousand draws don't resolve a tail probability below 1%.
    percent = "over 99%" if probability > 0.99 else f"{probability:.0%}"
    return f"The probability that it is {side} {int(as_ratio)} is {percent}."


def join_names(names: Sequence[str], max_count: int) -> str:
    """At most `max_count` of the names, and the number of the others."""
    listed = ", ".join(names[:max_count])
    return f"{listed} and {len(names) - max_count:,} more" if len(names) > max_count else listed
