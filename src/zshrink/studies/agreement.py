"""How well a table's routes to z agree: standard error, interval, z, t and p.

Given the estimate, each route implies a range of standard errors, as wide as its rounding allows.
Two routes agree on a row where their ranges overlap.
"""

from itertools import combinations

import numpy as np

from zshrink.studies.reported import Reported
from zshrink.studies.statistics import convert_p_to_z, convert_z_to_t
from zshrink.tables.cells import get_rounding_error

# What a table may leave unsaid, as values for `Reported`'s arrays of these names.
type Reading = dict[str, float]

MAX_GAP = 0.3  # so that a few typing errors don't outweigh the other rows
MIN_DECIMALS = 2  # a stored 0.2 was most likely printed as 0.20
# Different tests of one effect differ by about this much in z, and p by any amount in the tail.
Z_SLACK = 0.2
TAIL_Z = 3
MIN_Z = 0.25  # below it, the ratio of two z-values is mostly noise

_INTERVAL_ROLES = ("estimate", "lower", "upper")


def compare_routes(sample: Reported, *, is_strict: bool) -> dict[tuple[str, str], np.ndarray]:
    """For each pair of routes, the log ratio between their ranges on the rows that have both."""
    ranges = _compute_se_ranges(sample, is_strict)
    gaps = {}
    for first, second in combinations(ranges, 2):
        first_low, first_high = ranges[first]
        second_low, second_high = ranges[second]
        low = np.maximum(first_low, second_low)
        high = np.minimum(first_high, second_high)
        gap = np.log(np.maximum(low / high, 1))
        # A bound such as p < 0.05 can contradict another route, but can't confirm it.
        is_bound = sample.sides.get(second, 0) != 0
        gaps[first, second] = np.where(is_bound & (gap == 0) & is_strict, np.nan, gap)
    return {pair: gap for pair, gap in gaps.items() if not np.isnan(gap).all()}


def measure_mismatch(sample: Reported, reading: Reading) -> float:
    """The mean over rows of the widest gap under `reading`; 0 with nothing to compare."""
    sample = sample.take_rows(slice(None))
    sample.apply_reading(slice(None), reading)
    gaps = list(compare_routes(sample, is_strict=True).values())
    return float(np.nanmean(np.minimum(np.fmax.reduce(gaps), MAX_GAP))) if gaps else 0.0


def select_best[T](candidates: list[T], mismatches: list[float]) -> list[T]:
    """The candidates that are not clearly worse than the best one."""
    limit = 2 * min(mismatches) + 0.005
    return [one for one, mismatch in zip(candidates, mismatches, strict=True) if mismatch <= limit]


def get_range(sample: Reported, role: str, is_strict: bool = True) -> np.ndarray:
    """The lower and upper ends of what each number was before rounding."""
    numbers = sample.numbers[role]
    decimals = numbers.count_decimals()
    if is_strict and numbers.decimals is None:
        minimum = np.array(MIN_DECIMALS)
        if role in _INTERVAL_ROLES and sample.has_role("lower"):  # three numbers show their own
            shown = np.max(
                [sample.numbers[one].count_decimals() for one in _INTERVAL_ROLES], axis=0
            )
            minimum = np.minimum(shown, minimum)
        decimals = np.maximum(decimals, minimum)
    error = get_rounding_error(decimals)
    value = np.where(np.isinf(numbers.value), np.nan, numbers.value)
    ends = np.array([value - error, value + error])
    if role in _INTERVAL_ROLES and sample.needs_log.any():
        np.log(np.where(value > 0, ends.clip(1e-300), np.nan), out=ends, where=sample.needs_log)
    return ends


def get_magnitude_range(ends: np.ndarray) -> np.ndarray:
    low, high = ends
    return np.array([np.maximum(low, -high).clip(0), np.abs(ends).max(axis=0)])


def _compute_se_ranges(sample: Reported, is_strict: bool) -> dict[str, np.ndarray]:
    ranges = {}
    for role in filter(sample.has_role, ("variance", "se")):
        value = get_range(sample, role, is_strict).clip(0) ** (1 if role == "se" else 0.5)
        value[:, sample.get_values(role) <= 0] = np.nan
        ranges = {role: value / np.where(sample.has_ratio_se, sample.get_values("estimate"), 1)}
    # With a t statistic of unknown df, the interval is wider and p is larger than z would give.
    lacks_df = sample.numbers["t"].is_given & (not sample.has_role("df"))
    if sample.has_role("lower"):
        width = get_range(sample, "upper", is_strict) - get_range(sample, "lower", is_strict)[::-1]
        width[:, width[1] <= 0] = np.nan
        ranges["lower"] = width.clip(0) / (2 * sample.compute_multiplier())
        ranges["lower"][0, lacks_df] /= 3
    size = np.ones((2, sample.positions.size))
    if sample.has_role("estimate"):
        size = get_magnitude_range(get_range(sample, "estimate", is_strict))
    for role in filter(sample.has_role, ("z", "t", "p")):
        ends = get_range(sample, role, is_strict)
        side = sample.sides[role]
        if role == "p":
            ends = np.sort(convert_p_to_z(ends.clip(0, 1), sample.tails), axis=0)
            side = -np.where(sample.is_adjusted | (sample.get_values("p") == 0), -1, side)
            ends[1, lacks_df] = np.inf
        z = get_magnitude_range(ends)
        if not is_strict:
            z = (z + Z_SLACK * np.array([[-1], [1]])).clip(0)
            z[1, (z[1] > TAIL_Z) & (role == "p")] = np.inf
        low, high = z
        low[(low < MIN_Z) | (side < 0)] = 0
        high[high < MIN_Z] = MIN_Z
        high[side > 0] = np.inf
        ranges[role] = size / (z if role == "t" else convert_z_to_t(z, sample.df))[::-1]
    return ranges
