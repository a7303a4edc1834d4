"""Scalars, lists, arrays and Series as columns of one length."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.studies.problems import NO_ROWS
from zshrink.tables.layout import check_size


def align_arguments(given: dict[str, Any]) -> tuple[dict[str, Any], pd.Index]:
    """An array for each argument, matched by the index of the first Series, and that index."""
    arrays = {role: _convert_to_array(role, values) for role, values in given.items()}
    size = _get_common_size(arrays)
    series = {role: values for role, values in given.items() if isinstance(values, pd.Series)}
    index = next((values.index for values in series.values()), pd.RangeIndex(size))
    for role, values in series.items():
        if not values.index.equals(index):
            if not (values.index.is_unique and index.is_unique and index.isin(values.index).all()):
                raise InputError(f"The index of {role} differs from that of {next(iter(series))}.")
            arrays[role] = _convert_to_array(role, values.reindex(index))
    return {role: a if a.ndim else np.broadcast_to(a, size) for role, a in arrays.items()}, index


def has_brackets(values: Any) -> bool:
    """Whether values are text such as "0.75 (0.55, 1.02)", and not plain numbers."""
    cells = values if isinstance(values, list | tuple | pd.Series) or np.ndim(values) else [values]
    texts = (cell for cell in islice(cells, 100) if isinstance(cell, str))
    return any(re.search(r"[(\[]|CI", text) for text in texts)


def split_limits(ci: Any, estimate: Any) -> dict[str, Any]:
    """`ci`, given as (lower, upper), as a row of limits for each result, or as text."""
    if isinstance(ci, str) or has_brackets(ci):
        return {"interval": ci}
    if isinstance(ci, pd.DataFrame):
        pair = [cells for _, cells in ci.items()]
    elif isinstance(ci, np.ndarray) and ci.shape[1:] == (2,) and len(ci) != 2:
        pair = list(ci.T)
    else:
        pair = list(ci) if np.iterable(ci) else []
        in_pairs = all(pd.api.types.is_list_like(row) and len(row) == 2 for row in pair)
        if in_pairs and (len(pair) != 2 or _is_by_rows(pair, estimate)):
            pair = list(zip(*pair, strict=True))
    if len(pair) != 2:
        raise InputError("ci must be (lower, upper), or have two limits for each result.")
    return dict(zip(("lower", "upper"), pair, strict=True))


def _is_by_rows(pair: list[Any], estimate: Any) -> bool:
    """Whether a 2 x 2 `ci` has a row for each result: if so, it centers the estimates better."""
    if isinstance(pair[0], pd.Series):
        return False
    try:
        limits = np.array(pair, float)
        center = np.broadcast_to(np.array(estimate, float), 2)
    except TypeError, ValueError:
        return False

    def measure_asymmetry(low: np.ndarray, high: np.ndarray) -> float:
        middles = np.array([(low + high) / 2, np.sqrt((low * high).clip(0))])
        return np.abs(middles - center).sum(axis=1).min()

    return measure_asymmetry(*limits.T) < measure_asymmetry(*limits)


def _convert_to_array(role: str, values: Any) -> Any:
    if isinstance(values, pd.Series | pd.Index):
        return values.array if pd.api.types.is_extension_array_dtype(values) else values.to_numpy()
    if isinstance(values, Iterator | list | tuple):
        values = [np.nan if value is np.ma.masked else value for value in values]
    if isinstance(values, np.ma.MaskedArray):
        values = values.astype(float if values.dtype.kind in "iuf" else object).filled(np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.empty((0, 0))
    if array.ndim > 1:
        raise InputError(f"{role} must be a number or a flat list of numbers, one for each result.")
    return np.asarray(values, object) if array.dtype.kind in "US" else array


def _get_common_size(arrays: dict[str, Any]) -> int:
    sizes = {role: len(array) for role, array in arrays.items() if array.ndim}
    if len(set(sizes.values())) > 1:
        found = ", ".join(f"{size:,} of {role.replace('_', ' ')}" for role, size in sizes.items())
        raise InputError(f"Each result needs one of each number, but there are {found}.")
    size = next(iter(sizes.values()), 1)
    if not size:
        raise InputError(NO_ROWS)
    check_size(size, 1)
    return size
