"""Whether the arms in a table reproduce the estimates beside them."""

from itertools import product

import numpy as np

from zshrink.studies.agreement import get_range
from zshrink.studies.arms import RATIOS, compute_effect, get_arms, list_arm_measures, swap_arms
from zshrink.studies.names import Measure, parse_measure
from zshrink.studies.reported import Reported

# Programs differ slightly, as in the small-sample correction of an SMD and its variance.
ESTIMATE_TOLERANCE = 0.002
SE_TOLERANCE = 0.02


def identify_arm_measure(reported: Reported) -> None:
    """Find the measure, scale and order of the arms that give most estimates, and adopt them."""
    names = list_arm_measures(reported)
    if not (names and reported.has_role("estimate")):
        return
    heading = parse_measure(str(reported.columns["estimate"]))
    sample = reported.sample_rows(reported.numbers["estimate"].is_given)
    for sign, name, needs_log in product((1, -1), names, (False, True)):
        if needs_log and (name not in RATIOS or reported.options.ratios is False):
            continue
        sample.needs_log[:] = needs_log
        estimate, _ = compute_effect(name, get_arms(sample))
        is_comparable = np.isfinite(estimate) & (estimate != 0)
        is_match = _is_within(get_range(sample, "estimate"), sign * estimate, ESTIMATE_TOLERANCE)
        if is_match[is_comparable].sum() > 0.8 * is_comparable.sum():
            if sign < 0:
                swap_arms(reported)
            is_vague = not heading.scale or heading.name in ("ratio", "difference")
            if is_vague and "measure" not in reported.stated:
                scale = "difference" if name not in RATIOS else "ratio" if needs_log else "log"
                reported.set_measure(reported.has_measure([""]), Measure(name, scale))
            return


def match_arm_rows(reported: Reported) -> None:
    """Mark the rows whose estimate and SE are those of their arms; these also show the level."""
    for name in list_arm_measures(reported) if reported.has_role("estimate") else ():
        if not (rows := reported.has_measure([name])).any():
            continue
        estimate, se = compute_effect(name, get_arms(reported))
        rows &= _is_within(get_range(reported, "estimate"), estimate, ESTIMATE_TOLERANCE)
        role = reported.se_role
        has_se = reported.numbers[role].is_given
        expected = se * np.where(reported.has_ratio_se, reported.get_values("estimate"), 1)
        ends = get_range(reported, role).clip(0) ** (1 if role == "se" else 0.5)
        is_match = _is_within(ends, expected, SE_TOLERANCE)
        width = get_range(reported, "upper") - get_range(reported, "lower")[::-1]
        for level in (None,) if "level" in reported.stated else (None, 0.9, 0.99):
            fits = _is_within(width, 2 * se * reported.compute_multiplier(level), SE_TOLERANCE)
            fits &= rows & ~has_se & ~is_match
            if level and fits.any():
                reported.level[fits] = level
                reported.notes.append(f"The arms show that intervals are at {level:.0%}.")
            is_match |= fits
        reported.rests_on_arms |= rows & is_match & reported.problems.clear


def _is_within(ends: np.ndarray, value: np.ndarray, tolerance: float) -> np.ndarray:
    slack = tolerance * np.abs(value)
    return (ends[0] - slack <= value) & (value <= ends[1] + slack)
