"""From the rows of `Studies` and their priors to what the exact posterior needs."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from zshrink.errors import InputError, warn
from zshrink.inference.conflict import find_prior_conflicts
from zshrink.inference.count_measures import COUNT_MEASURES
from zshrink.inference.counts import build_poisson_cells
from zshrink.inference.observations import MAX_Z, Observations, to_row_index
from zshrink.inference.summaries import Parts, select_parts
from zshrink.priors.base import Distribution
from zshrink.priors.mixture import NormalMixture
from zshrink.shrinkage.study_prior import StudyPriors
from zshrink.studies.problems import Problems, count_rows
from zshrink.studies.table import Studies

# The approximate rate, in each tail, at which a table that follows the prior is flagged.
_FALSE_POSITIVE_RATE = 1e-4

# A prior on the effect is divided by se and squared, which must stay within floating point.
_EXTREME_SE = 1e50

# Above this arm size, counts take the normal likelihood: log factorials lose their precision.
_MAX_ARM_SIZE = 1e10

# The prior's mass beyond this is out of the quadrature's range.
_EXTREME_EFFECT = 1e80


@dataclass(frozen=True)
class PosteriorInputs:
    """Studies with their priors, ready for the exact posterior.

    Attributes
    ----------
    parts
        As in `StudyPriors`, but with only the rows that have a posterior.
    unit
        The factor from each SNR to its effect: `se`, or 1 where there is none. With `df` it
        is estimate / z, and with an empty cell it is the standard error with that cell set to 1.
    problem
        Why a row has no posterior.
    """

    observations: Observations
    parts: Parts
    unit: np.ndarray
    problem: pd.Series

    def compute_reported_columns(self, studies: Studies) -> dict[str, pd.Series]:
        """Return `estimate`, `se` and `z` as read, but with nothing added to an empty cell."""
        columns = {name: studies.table[name] for name in ("estimate", "se", "z")}
        observations = self.observations
        if (has_empty_cell := observations.has_empty_cell).any():
            z = np.where(np.isinf(observations.high), np.inf, observations.low)
            exact = {"estimate": z * self.unit, "se": self.unit}
            exact["z"] = np.where(observations.bounded, np.nan, z)
            return {name: columns[name].mask(has_empty_cell, exact[name]) for name in columns}
        return columns


def build_posterior_inputs(studies: Studies, priors: StudyPriors) -> PosteriorInputs:
    """Combine studies and priors. Warn of rows with no posterior, and of prior-data conflict."""
    observations = _build_observations(studies)
    unit = observations.compute_units(studies.table["se"].to_numpy(float))
    scale = priors.sign * (unit if priors.on_effect else np.ones_like(unit))
    observations = replace(observations, scale=scale)
    problems = _find_problems(studies, priors, observations)
    usable = studies.usable & problems.clear
    problem = studies.table["problem"]
    if not problems.clear.all():
        problems.report()
        problem = problem.where(problems.clear, pd.Series(problems.as_text(), index=problem.index))
        if not usable.any():
            raise InputError(f"No row is usable: {'; '.join(problem.unique())}.")
    parts = select_parts(priors.parts, usable)
    _warn_of_conflict(parts, observations, priors)
    return PosteriorInputs(observations, parts, unit, problem)


def _build_observations(studies: Studies) -> Observations:
    """Give each row the likelihood that its data call for, with a `scale` of 1."""
    low, high = _get_z_bounds(studies)
    t = df = None
    if np.isfinite(studies.df).any():
        df = np.where((low == high) & np.isfinite(studies.df), studies.df, np.nan)
        t = np.copysign(studies.t, low)
    measure_index = None
    if (cells := _get_cells(studies)) is not None:
        measure_index = _get_measure_index(studies, cells)
        tables = Observations.from_cells(cells, measure_index)
        low = np.where(tables.has_counts, tables.low, low)
        high = np.where(tables.has_counts, tables.high, high)
    scale = np.ones(len(studies))
    return Observations(low, high, scale, studies.signed, t, df, cells, measure_index)


def _get_cells(studies: Studies) -> np.ndarray | None:
    """Return the 2x2 table of each row that rests on counts; NaN in other rows."""
    if studies.counts is None and studies.person_time is None:
        return None
    cells = np.full((4, len(studies)), np.nan)
    if studies.counts is not None:
        events = _get_arms(studies.counts, "events")
        sizes = _get_arms(studies.counts, "size")
        is_used = sizes.max(axis=0) <= _MAX_ARM_SIZE
        np.copyto(cells[::2], events, where=is_used)
        np.copyto(cells[1::2], sizes - events, where=is_used)
    if studies.person_time is not None:
        events = _get_arms(studies.person_time, "events")
        poisson = build_poisson_cells(events, _get_arms(studies.person_time, "time"))
        np.copyto(cells, poisson.T, where=np.isfinite(poisson[:, 1]))
    cells[:, ~studies.usable] = np.nan
    return None if np.isnan(cells[0]).all() else cells.T


def _get_measure_index(studies: Studies, cells: np.ndarray) -> np.ndarray | None:
    """Return each table's index in `COUNT_MEASURES`; a rate ratio's table has an odds ratio."""
    if studies.measure is None:
        return None
    measure_index = np.zeros(len(studies), np.int8)
    for index, measure in enumerate(COUNT_MEASURES[1:], start=1):
        measure_index[studies.measure.isin([measure.name]) & np.isfinite(cells[:, 0])] = index
    return measure_index if measure_index.any() else None


def _get_arms(table: pd.DataFrame, quantity: str) -> np.ndarray:
    return table[[f"treatment_{quantity}", f"control_{quantity}"]].to_numpy(float).T


def _get_z_bounds(studies: Studies) -> tuple[np.ndarray, np.ndarray]:
    """Return bounds that are equal where z is known, and are on |z| where its sign isn't."""
    z = studies.table["z"].to_numpy(float)
    if not studies.signed.all():
        z = np.where(studies.signed, z, np.abs(z))
    known = ~np.isnan(z)
    if known.all():
        return z, z
    z_min, z_max, estimate = studies.table[["z_min", "z_max", "estimate"]].to_numpy(float).T
    negative = studies.signed & (estimate < 0)
    low, high = np.where(known, z, np.where(negative, [-z_max, -z_min], [z_min, z_max]))
    return low, high


def _find_problems(studies: Studies, priors: StudyPriors, observations: Observations) -> Problems:
    problems = Problems(len(studies))
    usable = studies.usable
    has_prior, needs_bound = np.zeros((2, len(studies)), dtype=bool)
    for prior, rows in priors.parts:
        has_prior[rows] = True
        needs_bound[rows] = not prior.proper or _has_extreme_tail(prior)
    problems.flag(usable & ~has_prior, "the fit has no prior for this row")
    if priors.on_effect:
        no_se = studies.table["se"].isna().to_numpy()
        problems.flag(usable & no_se, "a prior on the effect needs se, which isn't known")
        extreme = np.abs(np.log(np.abs(observations.scale))) > np.log(_EXTREME_SE)
        problems.flag(usable & extreme, "se is outside 1e-50 to 1e50; change the units")
    is_too_large = (observations.low > MAX_Z) | (observations.high < -MAX_Z)
    problems.flag(usable & is_too_large, f"|z| is above {MAX_Z:.0e}; check se")
    problems.flag(
        usable & _find_impossible_differences(priors, observations),
        "a risk difference lies between -1 and 1, where the prior has no probability",
    )
    is_unbounded = np.isinf(observations.low) | np.isinf(observations.high)
    is_uninformative = np.isinf(observations.low) & np.isinf(observations.high)
    problems.flag(usable & is_uninformative, "neither arm has events, or both have only events")
    is_improper = usable & needs_bound & is_unbounded
    problems.flag(
        is_improper & observations.has_counts,
        "an empty cell bounds the effect on one side only, so it needs a less vague prior",
    )
    problems.flag(is_improper, "under a flat or nearly flat prior, |z| needs an upper bound")
    return problems


def _find_impossible_differences(priors: StudyPriors, observations: Observations) -> np.ndarray:
    is_impossible = np.zeros(len(observations), dtype=bool)
    if observations.measure_index is not None:
        limit = observations.snr_limit * np.abs(observations.scale)
        for prior, rows in priors.parts:
            lower, upper = prior.support
            is_impossible[rows] = (lower >= limit[rows]) | (upper <= -limit[rows])
    return is_impossible


def _has_extreme_tail(prior: Distribution) -> bool:
    return not isinstance(prior, NormalMixture) and bool(prior.sf(_EXTREME_EFFECT) > 1e-6)


def _warn_of_conflict(parts: Parts, observations: Observations, priors: StudyPriors) -> None:
    flagged = np.zeros(len(observations), dtype=bool)
    for prior, rows in parts:
        index = to_row_index(rows, len(observations))
        flagged[index] = find_prior_conflicts(
            prior, observations.take(index), _FALSE_POSITIVE_RATE / len(observations)
        )
    if flagged.any():
        subject = "such a result" if flagged.size == 1 else f"some results ({count_rows(flagged)})"
        warn(
            f"The prior, {priors}, doesn't expect {subject}, so it may not apply. Check the "
            "standard error, or use a prior with heavier tails."
        )
