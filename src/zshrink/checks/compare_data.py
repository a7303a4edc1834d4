"""Validating that the objects to compare are fits, and of the same data."""

import os
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.fits.loading import load
from zshrink.utils.atomic_write import PathLike

MAX_FITS = 100

type FitSources = Mapping[Any, Fit[Any] | PathLike] | Sequence[Fit[Any] | PathLike]


def check_fits(sources: FitSources) -> dict[str, Fit[Any]]:
    """Fits by name, from a mapping or a list of fits, or of the paths of saved ones."""
    if isinstance(sources, list | tuple):
        entries = [(x if _is_path(x) else f"fit {i}", x) for i, x in enumerate(sources, start=1)]
    elif isinstance(sources, Mapping):
        entries = list(sources.items())
    else:
        raise InputError(
            'compare takes fits by name, as in compare({"informative": first, "vague": second}), '
            f"not {type(sources).__name__}."
        )
    if not 0 < len(entries) <= MAX_FITS:
        raise InputError(f"compare takes from 1 to {MAX_FITS} fits, not {len(entries):,}.")
    fits: dict[str, Fit[Any]] = {}
    for name, source in entries:
        fit = load(source) if _is_path(source) else source
        if isinstance(fit, Mapping):
            raise InputError(f'"{name}" holds a fit for each group. Compare one group at a time.')
        if not isinstance(fit, Fit):
            raise InputError(f'"{name}" is a {type(fit).__name__}, and compare takes only fits.')
        if str(name) in fits:
            raise InputError(f'Two fits are named "{name}".')
        fits[str(name)] = fit
    for first, second in combinations(fits, 2):
        if not _have_same_data(fits[first], fits[second]):
            raise InputError(
                f'compare needs fits of the same data, but "{first}" and "{second}" differ. The '
                f"first is a {fits[first].kind} fit: {fits[first].record.data} The second is a "
                f"{fits[second].kind} fit: {fits[second].record.data}"
            )
    return fits


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _have_same_data(first: Fit[Any], second: Fit[Any]) -> bool:
    if matches := _match_arrays(first.get_comparable_data(), second.get_comparable_data()):
        return all(matches)
    # A user's program names its data freely, so its outcome or its inputs must agree.
    if np.array_equal(np.sort(first.observed), np.sort(second.observed)):
        return True
    arrays = {name: values for name, values in first.stan_data.items() if np.size(values) > 1}
    if matches := _match_arrays(arrays, second.stan_data):
        return all(matches)
    return not (first.stan_data or second.stan_data)


def _match_arrays(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[bool]:
    """Whether the arrays are equal, for each name that both have."""
    names = first.keys() & second.keys()
    return [np.array_equal(first[name], second[name], equal_nan=True) for name in names]
