"""A Stan program's output, arranged as ArviZ's groups."""

import numpy as np
import xarray as xr

from zshrink.engine.run import Draws
from zshrink.fits.tree import build_tree
from zshrink.models.custom.instrumentation import LOG_LIKELIHOOD, LOG_PRIOR


def build_groups(
    outcome: str,
    observed: np.ndarray | None,
    prior: dict[str, np.ndarray] | None,
    run: Draws | None,
) -> xr.DataTree:
    """The groups for which there are draws. NaN stands for each observation that is unknown."""
    posterior = run.variables if run else {}
    groups = {"sample_stats": run.statistics} if run else {}
    if LOG_PRIOR in posterior:
        groups["log_prior"] = {"joint": flatten_elements(posterior[LOG_PRIOR]).sum(axis=-1)}
    if LOG_LIKELIHOOD in posterior:
        pointwise = flatten_elements(posterior[LOG_LIKELIHOOD])
        groups["log_likelihood"] = {outcome: pointwise}
        if observed is None or observed.size != pointwise.shape[-1]:
            observed = np.full(pointwise.shape[-1], np.nan)
    if observed is None:
        observed = np.array([np.nan])
    groups["observed_data"] = {outcome: observed}
    dims = {outcome: ["observation"]}
    coords = {"observation": np.arange(1, observed.size + 1)}
    for group, variables in {"prior": prior or {}, "posterior": posterior}.items():
        for name, draws in variables.items():
            if name == f"{outcome}_rep" and draws[0, 0].size == observed.size:
                # ArviZ plots integers as a discrete distribution.
                is_integer = observed.dtype.kind == "i" and (draws % 1 == 0).all()
                replicates = flatten_elements(draws).astype(int if is_integer else float)
                groups[f"{group}_predictive"] = {outcome: replicates}
            elif name not in (LOG_PRIOR, LOG_LIKELIHOOD) and draws.dtype.kind == "f":
                groups.setdefault(group, {})[name] = draws
                sizes = {f"{name}_dim_{axis}": size for axis, size in enumerate(draws.shape[2:])}
                dims[name] = list(sizes)
                coords |= {dim: np.arange(1, size + 1) for dim, size in sizes.items()}
    return build_tree(groups, dims, coords)


def flatten_elements(draws: np.ndarray) -> np.ndarray:
    """Draws of any shape as (chain, draw, element)."""
    return draws.reshape(*draws.shape[:2], draws[0, 0].size)
