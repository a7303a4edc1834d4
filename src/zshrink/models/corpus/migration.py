"""Opening corpus fits of format 1: a unimodal shape or free components, and one selection step.

Their draws, and so their summaries and priors, are kept as they are.
"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from zshrink.inference.power import ALPHA, CUTOFF
from zshrink.models.corpus.bins import Bins, Bounds, count_in_bins
from zshrink.models.corpus.cells import CellLayout, interpolate_knots
from zshrink.models.corpus.components import Components
from zshrink.models.corpus.compression import WeightedCorpus
from zshrink.models.corpus.free_components import compute_free_log_prior
from zshrink.models.corpus.tree import TreeGroups, assemble_tree, build_constant_data
from zshrink.studies.grouping import MISSING

# Format 1 standardized log se within each group, limited it to ±2 and rounded it to 0.05.
_MAX_INDEX = 2.0
_KNOTS = np.linspace(-_MAX_INDEX, _MAX_INDEX, 81)
_OUTLIER_POSITION = 19  # of the widest component, which now comes last


def migrate_format_1(
    tree: xr.DataTree, record: dict[str, Any]
) -> tuple[xr.DataTree, dict[str, Any]]:
    old = {
        name: {str(key): array.values for key, array in group.variables.items()}
        for name, group in tree.children.items()
    }

    def select_variables(group: str) -> dict[str, np.ndarray]:
        return {str(name): old[group][str(name)] for name in tree.children[group].data_vars}

    details = dict(record["details"])
    posterior, constant, observed = old["posterior"], old["constant_data"], old["observed_data"]
    is_free = "tau" not in constant
    source = posterior if is_free else constant
    components = Components(source["mu"], source["tau"])
    details["log_likelihood"] = _compute_mean_log_likelihood(old, components)
    groups: TreeGroups = {
        "posterior": select_variables("posterior"),
        "observed_data": select_variables("observed_data"),
    }
    groups["posterior"].pop("cell_weights", None)
    groups["posterior"]["selection_coefficients"] = np.log(posterior["selection_ratio"])[..., None]
    groups["observed_data"]["z_center"] = observed["z"]
    if "sample_stats" in old:
        groups["sample_stats"] = select_variables("sample_stats") | {
            "log_prior": _compute_log_prior(old, components, record)
        }
    groups["constant_data"] = _build_constant_data(old, details)
    if is_free:
        details["component_count"] = components.sds.shape[-1]
    else:
        details["shapes"] = {"unimodal": 1.0}
        groups["constant_data"] |= {"mu": components.means, "tau": components.sds}
        order = np.r_[np.delete(range(components.sds.size), _OUTLIER_POSITION), _OUTLIER_POSITION]
        for arrays in groups.values():
            for name in arrays:
                if name in ("mu", "tau") or name.endswith("weights"):
                    arrays[name] = arrays[name][..., order]
    labels = constant["group"].tolist() if "group" in constant else ["all"]
    return assemble_tree(groups, labels, details.get("by") is not None), record | {
        "details": details
    }


def _compute_mean_log_likelihood(old: TreeGroups, components: Components) -> float:
    if "log_likelihood" in old:
        return float(old["log_likelihood"]["corpus"].mean())
    posterior, constant, observed = old["posterior"], old["constant_data"], old["observed_data"]
    corpus = WeightedCorpus(
        constant["node"],
        constant["node_count"],
        float(constant["count_below"]),
        Bounds(observed["z_min"], observed["z_max"], observed["sign"]),
        observed["interval_count"],
        CUTOFF,
    )
    ratio = posterior["selection_ratio"]
    return float(corpus.compute_log_likelihood(posterior["weights"], components, ratio).mean())


def _compute_log_prior(
    old: TreeGroups, components: Components, record: dict[str, Any]
) -> np.ndarray:
    """Under the priors that the fit used, with a skew-normal on the log selection ratio."""
    if "log_prior" in old:
        return old["log_prior"]["total"]
    weights = old["posterior"]["weights"]
    x = (np.log(old["posterior"]["selection_ratio"]) - 0.15) / 1.5
    log_prior = special.log_ndtr(-10 * x) - 0.5 * x**2
    if components.sds.ndim > 1:
        return log_prior + compute_free_log_prior(weights, components)
    centered = np.log(weights) - record["stan_data"]["prior_mean"]
    return log_prior - 0.5 * np.vecdot(centered @ record["stan_data"]["prior_precision"], centered)


def _build_constant_data(old: TreeGroups, details: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept no counts by cell, so the corpus becomes a single cell."""
    constant, observed = old["constant_data"], old["observed_data"]
    centers = observed["z"]
    half_width = (centers[1] - centers[0]) / 2
    bounds = Bounds(
        np.r_[np.maximum(abs(centers) - half_width, 0), observed["z_min"]],
        np.r_[abs(centers) + half_width, observed["z_max"]],
        np.r_[np.sign(centers), observed["sign"]],
    )
    weight = np.r_[observed["z_count"], observed["interval_count"]]
    counts = count_in_bins(Bins(ALPHA, details["signed"]), bounds, weight)
    knots = _KNOTS if details.get("by_precision") else np.zeros(1)
    first = np.zeros(1, int)
    layout = CellLayout(first, first, False, knots, np.full((1, knots.size), 1 / knots.size), 0.0)

    se_min, se_max = details["se_range"] or (np.nan, np.nan)
    ungrouped = {
        "size": [details["effective_size"]],
        "se_min": [se_min],
        "se_max": [se_max],
        "log_se_mean": [0.0],
        "log_se_sd": [1.0],
    }
    classes = pd.DataFrame(
        {name: constant.get(f"group_{name}", ungrouped[name]) for name in ungrouped}
    )
    half_range = _MAX_INDEX * classes["log_se_sd"]
    classes = classes.assign(
        group=classes.index,
        measure=MISSING,
        log_se_low=np.fmax(np.log(classes["se_min"]), classes["log_se_mean"] - half_range),
        log_se_high=np.fmin(np.log(classes["se_max"]), classes["log_se_mean"] + half_range),
        slope=1 / classes["log_se_sd"] if details.get("by_precision") else 0.0,
        offset=0.0,
    )
    data = build_constant_data(counts, layout, classes)
    if "group" not in constant:
        return data
    cell_weights = old["posterior"]["cell_weights"].mean(axis=(0, 1), dtype=float)
    masks = (constant["cell_group"] == group for group in classes["group"])
    at_knots = [
        interpolate_knots(knots, constant["cell_t"][own]) @ cell_weights[own] for own in masks
    ]
    tables = {name: constant[name] for name in ("group_weights", "new_group_weights")}
    return data | tables | {"knot_weights": np.array(at_knots)}
