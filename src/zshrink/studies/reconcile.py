"""Choosing the reading of a table under which its routes to z agree, or else asking."""

from itertools import product

import numpy as np

from zshrink.errors import InputError, warn
from zshrink.studies.agreement import Reading, compare_routes, measure_mismatch, select_best
from zshrink.studies.arm_matching import identify_arm_measure, match_arm_rows
from zshrink.studies.names import is_coefficient
from zshrink.studies.pairing import build_ambiguity_error
from zshrink.studies.reported import Reported
from zshrink.studies.scales import resolve_scale
from zshrink.tables.layout import count_rows

BATCH_ROWS = 30_000  # so that the ranges fit in the processor's cache
CONFLICT_GAP = np.log(1.5)
SYSTEMATIC_GAP = 0.1  # on most rows, where chance would cancel
AGREEMENT_GAP = 0.03
NOISE_GAP = 0.09  # by which two tests of one row's effect may differ, beyond rounding

_ROUTES = {"se": {"se"}, "variance": {"variance"}, "lower": {"lower", "upper", "interval"}}
_ROUTES |= {"z": {"z"}, "t": {"t"}, "p": {"p"}, "log_p": {"log_p"}}
# What a table may leave unstated, the role that it applies to, and its other values.
_ALTERNATIVES = [
    ("level", "lower", [0.8, 0.9, 0.99]),
    ("tails", "p", [1.0]),
    ("df", "df", [np.inf]),
]
# For each part of a reading: the keyword that sets it, and the note for an inferred value.
_UNKNOWNS = {
    "has_ratio_se": (
        'se_scale="log" or "ratio" (--se-scale)',
        "The ratios' own standard errors were rescaled to logs.",
    ),
    "level": ("ci_level= (--ci-level)", "The other columns show that the intervals are at {:.0%}."),
    "tails": ("tails= (--tails)", "The other columns show that the p-values are one-sided."),
    "df": ("df=", "The other columns show that df is not that of a t statistic."),
}


@np.errstate(all="ignore")
def choose_alternative(samples: list[Reported]) -> int:
    """The index of the one choice of columns that the rest of the table doesn't contradict."""
    mismatches = []
    for sample in samples:
        estimate, low, high = map(sample.get_values, ("estimate", "lower", "upper"))
        is_outside = (estimate < low) | (estimate > high)
        readings: list[Reading] = [{"needs_log": False}]
        is_additive = is_coefficient(sample.columns.get("estimate"))
        if not (is_additive or (np.fmin(estimate, low) <= 0).any()):
            readings += [{"needs_log": True, "has_ratio_se": value} for value in (False, True)]
        scores = []
        for reading in readings:
            is_wrong = is_outside | _is_opposite(sample, bool(reading["needs_log"]))
            scores.append(measure_mismatch(sample, reading) + is_wrong.mean())
        mismatches.append(min(scores))
    best = select_best(list(range(len(samples))), mismatches)
    if len(best) == 1 and mismatches[best[0]] < AGREEMENT_GAP:
        return best[0]
    for role in ("estimate", "se", "variance"):
        columns = list(dict.fromkeys(sample.columns.get(role) for sample in samples))
        if len(columns) > 1:
            break
    raise build_ambiguity_error(role, columns)


@np.errstate(all="ignore")
def reconcile_columns(reported: Reported) -> None:
    """Settle the scale, level, tails and df of each row, and drop the routes that aren't used."""
    if len(reported.columns) == 1 and not reported.has_role("estimate"):
        return
    named_routes = [roles for roles in _ROUTES.values() if roles & reported.options.named]
    _drop_limits_of_exp(reported)
    # SPSS and SAS print the 1 df of each parameter beside its standard error.
    is_guessed = reported.has_role("df") and "df" not in reported.stated
    if is_guessed and reported.has_role("se") and (reported.df == 1).mean() > 0.5:
        reported.drop_roles("df")
        reported.df[:] = np.inf
    identify_arm_measure(reported)
    for rows in reported.split_by_measure():
        if reported.has_role("estimate"):
            resolve_scale(reported, rows)
        reported.apply_reading(rows, _choose_reading(reported, rows))
        if not named_routes:
            _resolve_conflicts(reported, rows)
    _check_signs(reported)
    match_arm_rows(reported)
    for roles in _ROUTES.values():
        if named_routes and roles not in named_routes:
            reported.drop_roles(*roles)


def _choose_reading(reported: Reported, rows: np.ndarray) -> Reading:
    """The default reading, unless another clearly agrees better. An SE's scale has no default."""
    sample = reported.sample_rows(rows)
    readings = _list_readings(sample)
    if len(readings) == 1:
        return readings[0]
    mismatches = [measure_mismatch(sample, reading) for reading in readings]
    # A default is given up only for a reading that agrees, and then as few of them as possible.
    departures = [len(reading.keys() - {"has_ratio_se"}) for reading in readings]
    default = min(m for m, count in zip(mismatches, departures, strict=True) if not count)
    limit = min(AGREEMENT_GAP, default - NOISE_GAP / np.sqrt(sample.positions.size))
    allowed = [i for i, mismatch in enumerate(mismatches) if mismatch < limit or not departures[i]]
    best = select_best(allowed, [mismatches[index] for index in allowed])
    best = [index for index in best if departures[index] == min(departures[i] for i in best)]
    chosen = readings[min(best, key=mismatches.__getitem__)]
    undecided = [k for k in _UNKNOWNS if any(readings[i].get(k) != chosen.get(k) for i in best)]
    keywords = " or ".join(_UNKNOWNS[name][0] for name in undecided)
    if undecided == ["has_ratio_se"]:
        has_se = sample.numbers[sample.se_role].is_given
        if sample.numbers["lower"].is_given[has_se].all():
            reported.clear_cells(rows, sample.se_role)  # the intervals need no such choice
            return chosen
        # Near a ratio of 1, the two scales hardly differ.
        if len(sample.routes) < 2 or (abs(sample.get_values("estimate")[has_se] - 1) > 0.05).any():
            raise InputError(
                f"Nothing shows whether {reported.describe_role(sample.se_role)} is that of the "
                f"ratio or of its log. Say which with {keywords}."
            )
    elif undecided:
        routes = _describe_routes(reported, sample.routes)
        raise InputError(f"{routes} agree in more than one reading. Choose with {keywords}.")
    reported.notes += [_UNKNOWNS[name][1].format(value) for name, value in chosen.items() if value]
    return chosen


def _list_readings(sample: Reported) -> list[Reading]:
    """Every combination of values for what is unstated; a default is left out of its reading."""
    choices: dict[str, list[float | None]] = {}
    if (sample.needs_log & (sample.get_values(sample.se_role) > 0)).any():
        choices["has_ratio_se"] = [sample.se_scale == "ratio"] if sample.se_scale else [False, True]
    for name, role, values in _ALTERNATIVES if len(sample.routes) > 1 else ():
        if sample.has_role(role) and name not in sample.stated:
            choices[name] = [None, *values]
    return [
        {name: value for name, value in zip(choices, values, strict=True) if value is not None}
        for values in product(*choices.values())
    ]


def _resolve_conflicts(reported: Reported, rows: np.ndarray) -> None:
    """Where routes conflict on most rows, keep those that confirm each other, or else ask."""
    if len(reported.routes) < 2:
        return
    sample = reported.sample_rows(rows)
    gaps, strict = (
        {pair: np.nanmedian(gap) for pair, gap in compare_routes(sample, is_strict=flag).items()}
        for flag in (False, True)
    )
    conflicts = [pair for pair, gap in gaps.items() if gap > CONFLICT_GAP]
    # z or t is the estimate over its standard error, so those can differ only by rounding.
    if sample.numbers[sample.se_role].count_decimals().max(initial=0) > 1:
        pairs = product([sample.se_role], ("z", "t"))
        conflicts += [pair for pair in pairs if strict.get(pair, 0) > SYSTEMATIC_GAP]
    if not conflicts:
        _warn_of_conflicts(reported, rows, {pair for pair in gaps if gaps[pair] > SYSTEMATIC_GAP})
        return
    confirmed = {r for pair, gap in strict.items() if gap < SYSTEMATIC_GAP for r in pair}
    disputed = list(dict.fromkeys(route for pair in conflicts for route in pair))
    if any((first in confirmed) == (second in confirmed) for first, second in conflicts):
        keywords = " or ".join(f"{role}=" for role in disputed)
        raise InputError(
            f"{_describe_routes(reported, disputed)} disagree on most rows, however they are read. "
            f"Name the column to use with {keywords} (--{disputed[0]}-column and so on)."
        )
    for route in (route for route in disputed if route not in confirmed):
        warn(f"{reported.describe_role(route)} disagrees with the other columns, and was not used.")
        reported.clear_cells(rows, *_ROUTES[route])


def _warn_of_conflicts(
    reported: Reported, rows: np.ndarray, systematic: set[tuple[str, str]]
) -> None:
    """Check every row. The `systematic` pairs of routes, which differ on most, get less slack."""
    is_suspect = np.zeros_like(rows)
    positions = np.flatnonzero(rows & reported.problems.clear)
    for batch in np.array_split(positions, 1 + positions.size // BATCH_ROWS):
        for pair, gap in compare_routes(reported.take_rows(batch), is_strict=False).items():
            is_suspect[batch] |= gap > (SYSTEMATIC_GAP if pair in systematic else 2 * CONFLICT_GAP)
    if is_suspect.any():
        routes = _describe_routes(reported, reported.routes)
        warn(f"{routes} disagree ({count_rows(is_suspect)}). The first one given was used.")


def _describe_routes(reported: Reported, routes: list[str]) -> str:
    return "The columns " + " and ".join(map(reported.describe_role, routes))


def _is_opposite(reported: Reported, is_ratio: np.ndarray | bool) -> np.ndarray:
    """Whether each estimate has the other sign than its z or t, unless those have no signs."""
    statistic = reported.get_values("z" if reported.has_role("z") else "t")
    return (statistic * (reported.get_values("estimate") - is_ratio) < 0) & (statistic < 0).any()


def _check_signs(reported: Reported) -> None:
    """Where z, t or p alone gives the precision, a column that isn't its estimate is dropped."""
    is_guessed = reported.has_role("estimate") and "estimate" not in reported.options.named
    if not is_guessed or reported.routes[:1] not in (["z"], ["t"], ["p"]):
        return
    estimate = reported.get_values("estimate")
    opposite = _is_opposite(reported, reported.needs_log).sum() / np.isfinite(estimate).sum()
    names = _describe_routes(reported, ["estimate", reported.routes[0]])
    if opposite > 0.9:
        raise InputError(f"{names} have opposite signs. Turn one off, as with estimate=False.")
    is_count = estimate.size > 2 and (estimate % 1 == 0).all() and (estimate > 0).all()
    is_plural = str(reported.columns["estimate"]).lower().endswith("s")
    if opposite > 0.2 or (is_count and (is_plural or opposite)):
        reported.notes.append(f"{names} don't belong together, so the first was not used.")
        reported.drop_roles("estimate")
        reported.is_ratio[:] = reported.needs_log[:] = False


def _drop_limits_of_exp(reported: Reported) -> None:
    """Beside a coefficient and its SE, some programs print the limits of exp(coefficient)."""
    if not (reported.has_role("lower") and reported.has_role(reported.se_role)):
        return
    center, low, high = map(reported.get_values, ("estimate", "lower", "upper"))
    count = np.isfinite(center + low + high).sum()
    inside, exp_inside = (((low <= x) & (x <= high)).sum() for x in (center, np.exp(center)))
    if inside < 0.5 * count and exp_inside > 0.8 * count and not (low <= 0).any():
        reported.notes.append("The limits belong to exp(estimate), and were not used.")
        reported.drop_roles(*_ROUTES["lower"])
