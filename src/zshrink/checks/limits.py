"""The values that are plausible for a quantity, and a prior's mass beyond them."""

import math
from collections.abc import Collection, Mapping, Sequence
from numbers import Real

import numpy as np

from zshrink.errors import InputError
from zshrink.fits.base import Limits
from zshrink.priors.base import Distribution
from zshrink.utils.formatting import format_percent

type UserLimits = Sequence[float | None] | np.ndarray


def check_limits(limits: object, quantities: Collection[str]) -> dict[str, Limits]:
    """The user's limits, by quantity. None in a pair leaves that side open."""
    if not isinstance(limits, Mapping):
        raise InputError(
            f'limits must give a pair for each quantity, as in {{"mu": (-20, 20)}}; got {limits!r}.'
        )
    checked = {}
    for name, pair in limits.items():
        if name not in quantities:
            known = ", ".join(list(quantities)[:12]) or "none"
            raise InputError(f"limits names {name!r}, but the quantities with priors are: {known}.")
        ends = list(pair) if isinstance(pair, tuple | list | np.ndarray) else []
        if len(ends) == 2:
            ends = [
                side * math.inf if x is None else x for side, x in zip((-1, 1), ends, strict=True)
            ]
        if len(ends) != 2 or not all(isinstance(x, Real) for x in ends) or not ends[0] < ends[1]:
            raise InputError(f"The limits of {name} must be a low and a high number; got {pair!r}.")
        checked[name] = float(ends[0]), float(ends[1])
    return checked


def compute_mass_beyond(prior: Distribution, limits: Limits) -> float:
    """The probability of a value outside the limits; a value at one is inside."""
    return float(prior.cdf(np.nextafter(limits[0], -np.inf)) + prior.sf(limits[1]))


def describe_mass_beyond(mass: float, limits: Limits, minimum: float) -> str:
    """Such as "84% of its mass outside -20 to 20", for a quantity that is at least `minimum`."""
    low, high = (f"{end:.15g}" for end in limits)
    if limits[0] <= minimum:
        return f"{format_percent(mass)} of its mass above {high}"
    where = f"below {low}" if limits[1] == math.inf else f"outside {low} to {high}"
    return f"{format_percent(mass)} of its mass {where}"
