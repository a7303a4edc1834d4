"""The division of a corpus into cells: strata of the SNR's predicted scale, within groups."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.models.corpus.components import normalize_weights
from zshrink.studies.grouping import factorize_labels, format_label, get_group_column
from zshrink.studies.table import Studies
from zshrink.utils.codes import split_rows_by_code

MAX_GROUPS = 500
LABEL_SEPARATOR = ", "
_MAX_STRATA = 6
_KNOT_SPACING = 0.15  # in the log scale of the SNR
# The population's weights describe studies this many SDs above the mean log scale. Most strata
# then scale them down, which loses no resolution.
_REFERENCE_INDEX = 1.0


@dataclass(frozen=True)
class Groups:
    """Each row's group, and the groups' labels. `is_ordered` if they follow numbers or dates."""

    codes: np.ndarray
    labels: list[str]
    is_ordered: bool = False


def read_groups(studies: Studies, columns: Sequence[Hashable]) -> Groups:
    """The groups of all rows: the combinations of `columns` that occur, in sorted order."""
    codes = np.zeros(len(studies), np.intp)
    combinations: list[tuple[str, ...]] = [()]
    are_ordered = []
    for name in columns:
        column = _sort_labels(get_group_column(studies, name))
        codes, present = pd.factorize(codes * len(column.labels) + column.codes, sort=True)
        combinations = [
            (*combinations[previous], column.labels[own])
            for previous, own in zip(*np.divmod(present, len(column.labels)), strict=True)
        ]
        are_ordered.append(column.is_ordered)
    labels = [LABEL_SEPARATOR.join(parts) or "all" for parts in combinations]
    return Groups(codes, labels, any(are_ordered))


def read_fitted_groups(studies: Studies, columns: Sequence[Hashable]) -> Groups:
    """The groups of the usable rows."""
    if not columns:
        return Groups(np.zeros(studies.usable.sum(), np.intp), ["all"])
    groups = read_groups(studies, columns)
    codes, present = pd.factorize(groups.codes[studies.usable], sort=True)
    if present.size > MAX_GROUPS:
        by = columns[0] if len(columns) == 1 else list(columns)
        raise InputError(
            f"by={by!r} makes {present.size:,} groups, and the limit is {MAX_GROUPS}. Merge the "
            "small ones; if this column names studies, give it as the study column instead."
        )
    return Groups(codes, [groups.labels[code] for code in present], groups.is_ordered)


def format_group(group: object) -> str:
    """The label of a group that is given as one value, or as a value for each column."""
    parts = group if isinstance(group, tuple | list) else [group]
    return LABEL_SEPARATOR.join(map(format_label, parts))


def _sort_labels(column: pd.Series) -> Groups:
    """One column's groups: in the order of its categories, numbers or dates, or else by name."""
    codes, labels = factorize_labels(column)
    values = column.iloc[pd.Series(codes).drop_duplicates().sort_values().index]
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        keys = values.cat.codes.where(values.notna())
    elif column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        keys = values.rank()
    else:
        keys = pd.to_numeric(pd.Series(labels), errors="coerce")
    is_ordered = bool((keys.notna().to_numpy() | values.isna().to_numpy()).all())
    names = [label.casefold() for label in labels]
    order = np.argsort(keys.to_numpy(float) if is_ordered else names, kind="stable")
    return Groups(np.argsort(order)[codes], [labels[index] for index in order], is_ordered)


@dataclass(frozen=True)
class CellLayout:
    """The cells, sorted by group.

    A study's scale index is its predicted log scale of the SNR, in SDs from the mean. `knots` are
    evenly spaced values of it, and `knot_proportions` its distribution in each stratum.
    """

    cell_group: np.ndarray
    cell_stratum: np.ndarray
    has_groups: bool
    knots: np.ndarray
    knot_proportions: np.ndarray
    log_scale_sd: float

    @property
    def group_count(self) -> int:
        return int(self.cell_group[-1]) + 1

    @property
    def has_strata(self) -> bool:
        return self.knots.size > 1

    @property
    def knot_log_scales(self) -> np.ndarray:
        return self.log_scale_sd * (self.knots - _REFERENCE_INDEX)


def interpolate_knots(index: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The weights of the two knots nearest to each scale `index`, on a new last axis."""
    positions = np.arange(knots.size)
    return np.maximum(1 - abs(np.interp(index, knots, positions)[..., None] - positions), 0)


def build_group_layout(group_count: int, has_groups: bool) -> CellLayout:
    """A layout with one cell for each group."""
    groups = np.arange(group_count)
    return CellLayout(groups, np.zeros_like(groups), has_groups, np.zeros(1), np.ones((1, 1)), 0.0)


def build_stratified_layout(
    group: np.ndarray,
    index: np.ndarray,
    weight: np.ndarray,
    *,
    log_scale_sd: float,
    has_groups: bool,
    shares_strata: bool,
) -> tuple[CellLayout, np.ndarray]:
    """A layout with strata of the scale `index`, and each row's cell.

    Unless the groups share their strata, each has its own. Rows whose index is NaN form a further
    stratum, in which it has the distribution of the others.
    """
    is_known = np.isfinite(index)
    low = min(index[is_known].min(), -1)
    high = max(index[is_known].max(), 1)
    knot_count = int(np.clip((high - low) * log_scale_sd / _KNOT_SPACING, 12, 40)) + 1
    knots = np.linspace(low, high, knot_count)
    nearest = np.rint((np.where(is_known, index, 0) - low) / (knots[1] - low)).astype(np.intp)

    stratum = np.empty(index.size, np.intp)
    knot_proportions: list[np.ndarray] = []
    for rows in [np.arange(index.size)] if shares_strata else split_rows_by_code(group):
        has_se = is_known[rows]
        known = rows[has_se] if has_se.any() else rows
        proportions = normalize_weights(np.bincount(nearest[known], weight[known], knot_count))
        group_size = weight[known].sum() / (np.ptp(group[rows]) + 1)
        count = int(np.clip(np.round(np.cbrt(group_size) / 4.5), 2, _MAX_STRATA))
        quantile = np.cumsum(proportions) - proportions / 2
        knot_stratum = np.minimum(quantile * count, count - 1).astype(np.intp)
        occupied = np.unique(knot_stratum[proportions > 0])
        own = np.searchsorted(occupied, knot_stratum)[nearest[rows]]
        stratum[rows] = len(knot_proportions) + np.where(is_known[rows], own, occupied.size)
        knot_proportions += list(
            normalize_weights(proportions * (knot_stratum == occupied[:, None]))
        )
        if not is_known[rows].all():
            knot_proportions.append(proportions)

    cell, keys = pd.factorize(group * len(knot_proportions) + stratum, sort=True)
    cell_group, cell_stratum = np.divmod(keys, len(knot_proportions))
    layout = CellLayout(
        cell_group, cell_stratum, has_groups, knots, np.array(knot_proportions), log_scale_sd
    )
    return layout, cell
