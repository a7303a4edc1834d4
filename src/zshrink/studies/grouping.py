"""Grouping rows by label, whatever its case and padding; 1 and 1.0 are one label too."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from zshrink.studies.table import Studies
from zshrink.tables.names import MISSING as MISSING
from zshrink.tables.names import (
    find_column,
    format_label,
    normalize_name,
    number_repeated_names,
)
from zshrink.tables.names import normalize_label as normalize_label


def get_group_column(studies: Studies, name: Hashable) -> pd.Series:
    """The user's column of that name; without one, "measure" is the measure as read."""
    source = studies.source
    is_absent = normalize_name(name) not in map(normalize_name, source.columns)
    if is_absent and normalize_name(name) == "measure" and studies.measure is not None:
        return studies.measure
    return source[find_column(source, name)]


def factorize_labels(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's index among the distinct labels, which keep their first spelling."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    labels = _format_labels(pd.Series(distinct))
    groups, _ = pd.factorize(labels.str.lower())
    return groups[codes], labels[~pd.Index(groups).duplicated()].tolist()


def factorize_study_ids(values: pd.Series) -> np.ndarray:
    """As `factorize_labels`, but each row without an id, as with R's "NA", is its own study."""
    labels = _format_labels(values)
    codes, distinct = pd.factorize(labels.str.lower())
    is_missing = labels.isin([MISSING, "NA"]).to_numpy()
    codes[is_missing] = len(distinct) + np.arange(is_missing.sum())
    return codes


def _format_labels(values: pd.Series) -> pd.Series:
    """`format_label` of each value, fast enough for millions of them."""
    if values.dtype == "str" or values.dtype.kind in "iu":
        return values.astype("str").str.strip().replace("", None).fillna(MISSING)
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return pd.Series(list(map(format_label, distinct)), dtype="str").take(codes)


def get_row_names(studies: Studies) -> np.ndarray:
    """Each row's label, or else its index, as text."""
    names = studies.source.index.to_numpy(object)
    if studies.labels is not None:
        names = np.where(studies.labels.isna(), names, studies.labels.to_numpy(object))
    return np.array(list(map(str, names)), dtype=object)


def get_study_labels(studies: Studies) -> np.ndarray:
    """As `get_row_names`, with repeats numbered, as in "Smith (2)"."""
    return np.array(number_repeated_names(get_row_names(studies)), dtype=object)
