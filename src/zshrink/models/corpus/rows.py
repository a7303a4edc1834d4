"""The usable rows of a corpus."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from zshrink.errors import InputError
from zshrink.inference.power import ALPHA, compute_cutoff
from zshrink.models.corpus.bins import Bounds
from zshrink.studies.table import Studies
from zshrink.tables.files import TableSource

type CorpusSource = Studies | TableSource | ArrayLike

MIN_STUDIES = 10
_MIN_STAR_PROPORTION = 0.1  # of the results that have only a lower bound on |z|


@dataclass(frozen=True)
class CorpusRows:
    """Each usable row's bounds on |z|, weight, se and size per arm; the last two may be NaN."""

    bounds: Bounds
    weight: np.ndarray
    se: np.ndarray
    arm_size: np.ndarray
    unsigned_count: int
    rounded_count: int = 0
    has_star_bounds: bool = False

    def require_signs(self) -> None:
        if self.unsigned_count:
            raise InputError(
                f"signed=True needs the sign of every result, but {self.unsigned_count:,} of "
                f"{self.weight.size:,} have only |z| or p. Give the estimates too, or fit without "
                "it."
            )


def read_rows(studies: Studies) -> CorpusRows:
    usable = studies.usable
    rows = slice(None) if usable.all() else usable
    lower, upper, weight, z, estimate, se = (
        studies.table[name].to_numpy(float)[rows]
        for name in ("z_min", "z_max", "weight", "z", "estimate", "se")
    )
    has_sign = studies.signed[rows]
    value = np.where(np.isnan(z), estimate, z)
    is_negative = has_sign & (value < 0)
    if not is_negative.any() and np.isnan(estimate).all():
        has_sign = np.zeros_like(has_sign)  # z-values that are all positive are absolute values
    sign = (has_sign & (value > 0)).astype(float) - is_negative
    arm_size = _read_arm_sizes(studies)[rows]
    thresholds = _find_star_thresholds(lower, upper)
    if has_star_bounds := thresholds.size > 1:
        next_index = np.searchsorted(thresholds, lower, side="right")
        upper = np.where(np.isinf(upper), np.append(thresholds, np.inf)[next_index], upper)
    bounds = Bounds(lower, upper, sign)
    unsigned_count = int((~has_sign).sum())
    return CorpusRows(bounds, weight, se, arm_size, unsigned_count, has_star_bounds=has_star_bounds)


def _find_star_thresholds(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """The common lower bounds on |z|, if few significant results are known more exactly.

    Such a corpus reports significance stars, where p < 0.05 means that p is not below 0.01. Taken
    literally, its bounds would be most likely if every significant z were huge.
    """
    is_open = np.isinf(upper)
    values, counts = np.unique(lower[is_open], return_counts=True)
    thresholds = values[counts >= _MIN_STAR_PROPORTION * counts.sum()]
    exact_count = np.count_nonzero(~is_open & (lower > compute_cutoff(ALPHA)))
    return thresholds if exact_count < _MIN_STAR_PROPORTION * counts.sum() else np.empty(0)


def _read_arm_sizes(studies: Studies) -> np.ndarray:
    """The harmonic mean of each row's two arm sizes."""
    result = np.full(len(studies), np.nan)
    for arms in (studies.reported_arms, studies.means, studies.counts):
        if arms is not None and "control_size" in arms:
            sizes = arms[["control_size", "treatment_size"]].where(lambda size: size > 0)
            own = 2 / (1 / sizes.to_numpy(float)).sum(axis=1)
            result = np.where(np.isfinite(own), own, result)
    return result


def require_enough_rows(studies: Studies, rows: CorpusRows) -> None:
    size = round(rows.weight.sum())
    if size < MIN_STUDIES:
        from_studies = f", from {size} studies" if size < rows.weight.size else ""
        raise InputError(
            f"A corpus needs at least {MIN_STUDIES} independent results; {len(studies)} were given "
            f"and {rows.weight.size} are usable{from_studies}. Use a published prior instead, such "
            'as "cochrane"; `zshrink priors` lists them.'
        )


def describe_rows(studies: Studies, rows: CorpusRows) -> str:
    sentences = [studies.describe()]
    problems = studies.table["problem"].dropna().value_counts()
    if causes := [f"{count:,} where {cause}" for cause, count in problems.items() if count]:
        sentences.append(f"Left out: {'; '.join(causes[:5])}.")
    if rows.rounded_count:
        sentences.append(f"{rows.rounded_count:,} are rounded, which the fit allows for.")
    if rows.has_star_bounds:
        sentences.append("As with significance stars, each bound on p is the lowest that applies.")
    if interval_count := int((rows.bounds.lower < rows.bounds.upper).sum()):
        sentences.append(f"{interval_count:,} are known only to lie in an interval of |z|.")
    if (rows.weight < 1).any():
        size = rows.weight.sum()
        sentences.append(f"Each study counts once, so the effective size is {size:,.0f}.")
    return " ".join(sentences)
