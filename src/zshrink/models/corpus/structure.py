"""Deciding from the data whether the prior is asymmetric, and whether it depends on precision."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from zshrink.errors import InputError
from zshrink.models.corpus.averaging import ShapeAverage, approximate_shapes
from zshrink.models.corpus.bins import BinCounts, Bins, count_in_bins
from zshrink.models.corpus.cells import (
    CellLayout,
    Groups,
    build_group_layout,
    build_stratified_layout,
    read_fitted_groups,
)
from zshrink.models.corpus.options import CorpusOptions
from zshrink.models.corpus.precision import (
    compute_scale_index,
    describe_classes,
    fit_scale_regression,
)
from zshrink.models.corpus.rows import CorpusRows
from zshrink.models.corpus.steps import find_free_steps
from zshrink.studies.grouping import MISSING, factorize_labels
from zshrink.studies.table import Studies

type SignDecision = Literal["given", "unknown", "balanced", "oriented", "selected", "imbalanced"]
type PrecisionDecision = Literal["given", "unknown", "independent", "dependent"]

_MIN_RESULTS_WITH_SE = 30
_SIGN_BAND_EDGES = np.array([0.33, 1, 2, 3.3])
_SIGN_CONCENTRATION = 2.0  # of the symmetric beta prior on a band's proportion of positive signs
# An asymmetric prior needs this log Bayes factor, and this much for each result. The second is
# that of a 59:41 split, which costs a symmetric prior about 2% in squared error.
_MIN_SIGN_LOG_BF = 3.0
_MIN_SIGN_LOG_BF_PER_RESULT = 0.015
_MIN_RATIO_FOR_SIGNS = 0.6
# Without selection, a smaller imbalance counts too if it is significant at 1%. Such a corpus is
# typically a program of A/B tests, whose total would accumulate a symmetric prior's bias.
_MIN_RATIO_FOR_SLIGHT_IMBALANCE = 0.9
_MIN_SIGN_SCORE = 2.58


@dataclass(frozen=True)
class CorpusStructure:
    """The model chosen for a corpus. `cell` and `row_class` have an entry for each row."""

    groups: Groups
    classes: pd.DataFrame
    row_class: np.ndarray
    layout: CellLayout
    cell: np.ndarray
    counts: BinCounts
    average: ShapeAverage
    sign_decision: SignDecision
    precision_decision: PrecisionDecision

    @property
    def signed(self) -> bool:
        return self.counts.bins.signed


def choose_structure(studies: Studies, rows: CorpusRows, options: CorpusOptions) -> CorpusStructure:
    groups = read_fitted_groups(studies, options.by)
    known_weight = rows.weight[np.isfinite(rows.se)]
    if options.by_precision and not known_weight.size:
        raise InputError("by_precision=True needs standard errors, and no result has one.")

    layout = build_group_layout(1, has_groups=False)
    counts = count_in_bins(Bins(options.alpha, signed=False), rows.bounds, rows.weight)
    approximate = partial(approximate_shapes, options.shape_names, options.term_count)
    average = approximate(layout, counts)
    if free_steps := find_free_steps(average.approximations[0]):
        average = approximate(layout, counts, free_steps)

    sign_decision: SignDecision = "given"
    if options.signed is None:
        sign_decision = _decide_signs(rows, groups.codes, average.log_selection_ratio)
    signed = options.signed or sign_decision == "imbalanced"

    classes, row_class = describe_classes(groups.codes, *_read_measures(studies, rows), rows)
    precision_decision: PrecisionDecision = "given"
    regression = None
    if options.by_precision is None and known_weight.sum() < _MIN_RESULTS_WITH_SE:
        precision_decision = "unknown"
    elif options.by_precision is not False:
        regression = fit_scale_regression(classes, row_class, rows, average.approximations[0])
        if options.by_precision is None:
            precision_decision = "dependent" if regression.is_supported else "independent"

    cell = groups.codes
    if regression is not None and precision_decision != "independent":
        classes = regression.classes
        index = compute_scale_index(classes, row_class, rows.se)
        layout, cell = build_stratified_layout(
            groups.codes,
            index,
            rows.weight,
            log_scale_sd=regression.log_scale_sd,
            has_groups=bool(options.by),
            shares_strata=not regression.has_group_offsets,
        )
    elif options.by:
        layout = build_group_layout(len(groups.labels), has_groups=True)
    if signed or layout.has_groups or layout.has_strata:
        counts = count_in_bins(Bins(options.alpha, signed), rows.bounds, rows.weight, cell)
        average = approximate(layout, counts, free_steps)
    return CorpusStructure(
        groups, classes, row_class, layout, cell, counts, average, sign_decision, precision_decision
    )


def _read_measures(studies: Studies, rows: CorpusRows) -> tuple[np.ndarray, list[str]]:
    if studies.measure is None:
        return np.zeros(rows.weight.size, np.intp), [MISSING]
    return factorize_labels(studies.measure[studies.usable])


def _decide_signs(rows: CorpusRows, group: np.ndarray, log_ratio: float) -> SignDecision:
    """Compare the signs, by group and band of |z|, with fair coin flips."""
    if rows.unsigned_count:
        return "unknown"
    band_count = _SIGN_BAND_EDGES.size + 1
    band = np.zeros(group.size, np.int8)
    for edge in _SIGN_BAND_EDGES:
        band += rows.bounds.lower > edge
    keys = 3 * (group * band_count + band) + (rows.bounds.sign + 1).astype(np.int8)
    table = np.bincount(keys, rows.weight, 3 * band_count * (group.max() + 1))
    counts = table.reshape(-1, band_count, 3)[..., ::2]  # by group, band and sign
    log_bayes_factor = max(
        _compute_sign_log_bayes_factor(counts), _compute_sign_log_bayes_factor(counts.sum(axis=0))
    )
    is_large = log_bayes_factor >= max(_MIN_SIGN_LOG_BF, _MIN_SIGN_LOG_BF_PER_RESULT * counts.sum())
    is_complete = log_ratio >= np.log(_MIN_RATIO_FOR_SLIGHT_IMBALANCE)
    if not (is_large or (is_complete and _has_shifted_mean(rows))):
        return "balanced"
    # Noise gives z near 0 either sign, whatever the effects are. Only recoding prevents that.
    totals = counts.sum(axis=(0, 1))
    near_zero = counts[:, 0].sum(axis=0)
    tail_probability = special.betainc(near_zero.max() + 1e-9, near_zero.min() + 1, 0.8)
    if totals.min() < 0.002 * totals.max() or tail_probability < 0.001:
        return "oriented"
    return "selected" if log_ratio < np.log(_MIN_RATIO_FOR_SIGNS) else "imbalanced"


def _has_shifted_mean(rows: CorpusRows) -> bool:
    """Test whether the mean of z, winsorized at ±2, is 0."""
    z = rows.bounds.sign * np.minimum(rows.bounds.lower, 2)
    return bool(abs(rows.weight @ z) > _MIN_SIGN_SCORE * np.sqrt(rows.weight @ z**2))


def _compute_sign_log_bayes_factor(counts: np.ndarray) -> float:
    """The log Bayes factor of beta-binomial counts of the two signs, which are on the last axis."""
    negative, positive = np.moveaxis(counts + _SIGN_CONCENTRATION, -1, 0)
    prior = special.betaln(_SIGN_CONCENTRATION, _SIGN_CONCENTRATION)
    return float((special.betaln(negative, positive) - prior).sum() + np.log(2) * counts.sum())
