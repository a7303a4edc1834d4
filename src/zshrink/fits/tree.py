"""Arrays to ArviZ's DataTree, without ArviZ's converters, which follow the user's `rcParams`."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
import xarray as xr

SAMPLE_DIMS = ("chain", "draw")
_DATA_GROUPS = ("observed_data", "constant_data")


def build_tree(
    groups: Mapping[str, Mapping[str, Any]],
    dims: Mapping[str, Sequence[str]] | None = None,
    coords: Mapping[str, Any] | None = None,
) -> xr.DataTree:
    """A DataTree of ArviZ's groups, such as `posterior`, `sample_stats` and `observed_data`.

    Arrays are shaped (chain, draw, ...), except in the two groups of data. `dims` names each
    variable's further dimensions, and `coords` labels them.
    """
    datasets = {}
    for group, arrays in groups.items():
        leading = () if group in _DATA_GROUPS else SAMPLE_DIMS
        variables = {
            name: ((*leading, *(dims or {}).get(name, ())), np.asarray(array))
            for name, array in arrays.items()
        }
        sizes = {d: n for ds, a in variables.values() for d, n in zip(ds, a.shape, strict=True)}
        labels = {d: (coords or {}).get(d, np.arange(n)) for d, n in sizes.items()}
        datasets[group] = xr.Dataset(variables, coords=labels)
    return xr.DataTree.from_dict(datasets)


def flatten_draws(posterior: xr.DataTree, names: Sequence[str]) -> dict[str, np.ndarray]:
    """The draws of each scalar, shaped (chain, draw), by a label such as `beta[age]`."""
    draws = {}
    for name in names:
        variable = posterior.variables[name]
        coordinates = [posterior.variables[dim].values for dim in variable.dims[2:]]
        columns = np.moveaxis(
            variable.values.reshape(*variable.shape[:2], prod(variable.shape[2:])), -1, 0
        )
        for key, column in zip(product(*coordinates), columns, strict=True):
            draws[f"{name}[{', '.join(map(str, key))}]" if key else name] = column
    return draws
