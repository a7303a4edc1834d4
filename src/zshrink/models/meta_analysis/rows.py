"""The poolable rows of a table as plain arrays, and their groups."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from zshrink.errors import InputError, warn
from zshrink.models.meta_analysis.counts import COUNT_NAMES
from zshrink.studies.grouping import MISSING, factorize_labels, get_group_column, get_row_names
from zshrink.studies.problems import count_rows
from zshrink.studies.table import Studies
from zshrink.utils.formatting import format_names

MAX_MAGNITUDE = 1e50  # Stan's gradients hold fourth powers of the standard errors
_MEASURE_ALIASES = {"Peto OR": "OR"}


@dataclass(frozen=True)
class PoolRows:
    """One value for each row in every array. `positions` are the rows' positions in `source`.

    `estimate` and `se` are NaN for a table with no events, and `counts` are NaN where a row has
    none. Rows with equal `cluster` codes belong to one study or cluster.
    """

    source: pd.DataFrame
    positions: np.ndarray
    estimate: np.ndarray
    se: np.ndarray
    counts: np.ndarray
    measure: np.ndarray
    is_ratio: np.ndarray
    names: np.ndarray
    cluster: np.ndarray
    cluster_names: np.ndarray

    @property
    def has_estimate(self) -> np.ndarray:
        return ~np.isnan(self.se)

    def select_rows(self, rows: np.ndarray) -> PoolRows:
        arrays = {name: values[rows] for name, values in vars(self).items() if name != "source"}
        return replace(self, **arrays)

    def get_table(self) -> pd.DataFrame:
        return self.source.iloc[self.positions]

    def get_counts(self) -> np.ndarray | None:
        return None if np.isnan(self.counts).all() else self.counts

    def get_measure(self, purpose: str = "Pooling") -> tuple[str | None, bool]:
        """The one measure of the rows, if known, and whether it is a log ratio."""
        measures = sorted(set(self.measure) - {""})
        is_ratio = set(self.is_ratio[self.has_estimate].tolist())
        if len(measures) > 1 or len(is_ratio) > 1:
            kinds = measures if len(measures) > 1 else ["ratios", "other estimates"]
            raise InputError(
                f"{purpose} needs one effect measure, but the rows mix {', '.join(kinds)}. Give "
                "the rows of one measure at a time."
            )
        return next(iter(measures), None), any(is_ratio)


def read_rows(studies: Studies, cluster: Hashable | None = None) -> PoolRows:
    """The rows that have a signed estimate with a standard error, or counts."""
    estimate, se = (studies.table[name].to_numpy(float) for name in ("estimate", "se"))
    usable = studies.usable
    has_estimate = usable & studies.signed & ~np.isnan(estimate + se)
    if not has_estimate.any():
        raise InputError(
            "Pooling needs estimates with standard errors or intervals, and no row has them. "
            "z-values and p-values alone are not enough."
        )
    if (lacking := usable & ~has_estimate).any():
        warn(
            f"Not pooled, for lack of a signed estimate or a standard error: {count_rows(lacking)}."
        )
    is_extreme = (np.maximum(abs(estimate), se) > MAX_MAGNITUDE) | (se < 1 / MAX_MAGNITUDE)
    if (out_of_range := has_estimate & is_extreme).any():
        raise InputError(
            f"Standard errors must lie between {1 / MAX_MAGNITUDE:g} and {MAX_MAGNITUDE:g}, and "
            f"estimates within ±{MAX_MAGNITUDE:g} ({count_rows(out_of_range)}). Change the units."
        )
    measure = np.full(len(studies), "", dtype=object)
    if studies.measure is not None:
        measure = studies.measure.to_numpy(object, na_value="")
        measure = np.array([_MEASURE_ALIASES.get(name, name) for name in measure], dtype=object)
    counts = _read_counts(studies, measure)
    names = get_row_names(studies)
    codes, cluster_names = _read_clusters(studies, cluster, names)
    rows = PoolRows(
        source=studies.source,
        positions=np.arange(len(studies)),
        estimate=np.where(has_estimate, estimate, np.nan),
        se=np.where(has_estimate, se, np.nan),
        counts=counts,
        measure=measure,
        is_ratio=studies.is_ratio,
        names=names,
        cluster=codes,
        cluster_names=cluster_names,
    )
    return rows.select_rows(has_estimate | ~np.isnan(counts[:, 0]))


def _read_counts(studies: Studies, measure: np.ndarray) -> np.ndarray:
    counts = np.full((len(studies), len(COUNT_NAMES)), np.nan)
    if studies.counts is not None:
        counts[:] = studies.counts[list(COUNT_NAMES)].to_numpy(float)
    if studies.person_time is not None:
        columns = [name.replace("size", "time") for name in COUNT_NAMES]
        is_rate = measure == "IRR"
        counts[is_rate] = studies.person_time[columns].to_numpy(float)[is_rate]
    return counts


def _read_clusters(
    studies: Studies, cluster: Hashable | None, names: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cluster as a code and as a name. A row without an id is its own cluster."""
    own_codes = np.arange(len(studies))
    if cluster is False or (cluster is None and studies.study is None):
        return own_codes, names
    ids = studies.study if cluster is None else get_group_column(studies, cluster)
    assert ids is not None
    codes, labels = factorize_labels(ids)
    row_labels = np.array(labels, dtype=object)[codes]
    is_missing = row_labels == MISSING
    if cluster is not None:
        names = np.where(is_missing, names, row_labels)
    return np.where(is_missing, len(labels) + own_codes, codes), names


def list_columns(by: Hashable | Sequence[Hashable] | None) -> list[Hashable]:
    if by is None:
        return []
    return list(by) if isinstance(by, list | tuple) else [by]


def split_rows(
    studies: Studies, rows: PoolRows, columns: Sequence[Hashable]
) -> dict[tuple[Any, ...], PoolRows]:
    """The rows of each group that has a result, by its values in `columns`."""
    if not columns:
        raise InputError("by must name at least one column.")
    keys = list(zip(*(_get_group_keys(studies, name) for name in columns), strict=True))
    indices: dict[tuple[Any, ...], list[int]] = {key: [] for key in keys}
    for index, position in enumerate(rows.positions):
        indices[keys[position]].append(index)
    groups = {key: rows.select_rows(np.array(found, int)) for key, found in indices.items()}
    filled = {key: group for key, group in groups.items() if group.has_estimate.any()}
    if empty := [", ".join(map(str, key)) for key in groups if key not in filled]:
        listed = format_names(empty, 5)
        warn(f"{len(empty):,} of {len(groups):,} groups have no row to pool: {listed}.")
    return filled


def _get_group_keys(studies: Studies, name: Hashable) -> np.ndarray:
    """Each row's group: its label as first spelled, or its value in a column of numbers."""
    column = get_group_column(studies, name)
    codes, labels = factorize_labels(column)
    values = column.iloc[np.unique(codes, return_index=True)[1]].tolist()
    pairs = zip(values, labels, strict=True)
    keys = [x if isinstance(x, Real) and label != MISSING else label for x, label in pairs]
    return np.array(keys, dtype=object)[codes]
