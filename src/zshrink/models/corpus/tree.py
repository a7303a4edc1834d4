"""The arrays that a corpus fit stores: its draws, its data, and the tables that give its priors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import linalg

from zshrink.engine.run import Draws
from zshrink.fits.tree import build_tree
from zshrink.models.corpus.bins import Z_LIMIT, BinCounts
from zshrink.models.corpus.cells import CellLayout
from zshrink.models.corpus.components import Components, normalize_weights
from zshrink.models.corpus.compression import WeightedCorpus
from zshrink.models.corpus.free_components import compute_free_log_prior
from zshrink.models.corpus.laplace import LaplaceApproximation
from zshrink.models.corpus.model import CorpusModel, Parameters
from zshrink.models.corpus.quantities import (
    GROUP_QUANTITIES,
    PRECISION_QUANTITIES,
    QuantityCalculator,
    Variables,
    describe_free_mixtures,
    interleave_variables,
)
from zshrink.models.corpus.rows import CorpusRows
from zshrink.models.corpus.selection import compute_selection_log_prior
from zshrink.models.corpus.structure import CorpusStructure
from zshrink.utils.codes import split_rows_by_code

type TreeGroups = dict[str, dict[str, Any]]

HISTOGRAM_BINS_TO_CUTOFF = 40
CLASS_COLUMNS = (
    *("group", "measure", "size", "se_min", "se_max"),
    *("log_se_mean", "log_se_sd", "log_se_low", "log_se_high", "slope", "offset"),
    *("log_unit_se_mean", "log_unit_se_sd", "unit_se_correlation"),
)
_SE_QUANTILE_COUNT = 32
_TABLE_DRAWS = 400
_NEW_GROUP_DRAWS = 20_000
_DIMS = {
    **dict.fromkeys(("weights", "tau", "mu"), ("component",)),
    **dict.fromkeys(("population_weights", "new_group_weights"), ("component",)),
    **dict.fromkeys(("z_min", "z_max", "sign", "interval_count"), ("interval",)),
    **dict.fromkeys(("cell_group", "cell_stratum"), ("cell",)),
    **dict.fromkeys((f"class_{name}" for name in CLASS_COLUMNS), ("class",)),
    "selection_coefficients": ("term",),
    "group_selection_ratio": ("group",),
    "group_coefficients": ("group", "term"),
    "deviation": ("group", "deviation_term"),
    "z_count": ("z_center",),
    "reported_count": ("reported_bin",),
    "bin_count": ("cell", "bin"),
    "censored_count": ("cell", "censored"),
    "censored_fraction": ("censored", "bin"),
    "class_se_quantiles": ("class", "quantile"),
    "knot_index": ("knot",),
    "knot_proportions": ("stratum", "knot"),
    "knot_scaling": ("knot", "component", "source_component"),
    "knot_covariates": ("knot", "deviation_term"),
    "weight_basis": ("component", "deviation_term"),
    "knot_weights": ("group", "knot", "component"),
    "group_weights": ("group", "component"),
}


def get_dims(has_groups: bool) -> dict[str, tuple[str, ...]]:
    """The dimensions of each stored variable, beyond chain and draw."""
    by_group = (*GROUP_QUANTITIES, *PRECISION_QUANTITIES) if has_groups else ()
    return _DIMS | dict.fromkeys(by_group, ("group",))


def assemble_tree(groups: TreeGroups, labels: list[str], has_groups: bool) -> xr.DataTree:
    """The histogram's centers, under `z_center`, become a coordinate."""
    observed = dict(groups["observed_data"])
    coords = {"z_center": observed.pop("z_center"), "group": np.array(labels, str)}
    return build_tree(groups | {"observed_data": observed}, get_dims(has_groups), coords)


def build_observed_data(corpus: WeightedCorpus, signed: bool) -> dict[str, Any]:
    """A fine histogram of the exact values, which plots rebin, and the intervals."""
    width = corpus.cutoff / HISTOGRAM_BINS_TO_CUTOFF
    count = int(Z_LIMIT / width) + 1
    index = (abs(corpus.nodes) / width).astype(np.intp)
    if signed:
        index = np.where(corpus.nodes < 0, -1 - index, index) + count
    centers = (np.arange(-count if signed else 0, count) + 0.5) * width
    return {
        "z_center": centers,
        "z_count": np.bincount(index, corpus.node_counts, centers.size),
        "z_min": corpus.intervals.lower,
        "z_max": corpus.intervals.upper,
        "sign": corpus.intervals.sign,
        "interval_count": corpus.interval_counts,
    }


def build_constant_data(
    counts: BinCounts, layout: CellLayout, classes: pd.DataFrame
) -> dict[str, Any]:
    return {
        "bin_count": counts.exact,
        "censored_count": counts.censored,
        "censored_fraction": counts.fractions,
        "cell_group": layout.cell_group,
        "cell_stratum": layout.cell_stratum,
        "knot_index": layout.knots,
        "knot_proportions": layout.knot_proportions,
        **{
            f"class_{name}": np.array(classes[name].tolist())
            for name in classes.filter(CLASS_COLUMNS)
        },
    }


def compute_se_quantiles(structure: CorpusStructure, rows: CorpusRows) -> np.ndarray:
    """Evenly spaced quantiles of each class's standard errors; NaN if it has none."""
    levels = (np.arange(_SE_QUANTILE_COUNT) + 0.5) / _SE_QUANTILE_COUNT
    quantiles = np.full((len(structure.classes), levels.size), np.nan)
    known = np.flatnonzero(np.isfinite(rows.se))
    for members in split_rows_by_code(structure.row_class[known]):
        own = known[members]
        quantiles[structure.row_class[own[0]]] = np.quantile(
            rows.se[own], levels, weights=rows.weight[own], method="inverted_cdf"
        )
    return quantiles


def build_design_data(calculator: QuantityCalculator) -> dict[str, Any]:
    """The components of all candidate shapes and, if there are cells, their joint design."""
    components = calculator.shapes.components
    data = {"mu": components.means, "tau": components.sds}
    layout = calculator.layout
    if not (layout.has_groups or layout.has_strata):
        return data
    scalings, bases = [], []
    for shape in calculator.shapes.shapes:
        design = CorpusModel(shape, calculator.term_count, layout).knot_design
        membership = np.ceil(shape.unfolding)
        scalings.append(shape.unfolding @ design.scaling @ membership.T)
        bases.append(membership @ design.basis)
    return data | {
        "knot_scaling": linalg.block_diag(*scalings).astype(np.float32),
        "knot_covariates": design.covariates,
        "weight_basis": np.vstack(bases),
    }


def describe_shape_draws(
    run: Draws, structure: CorpusStructure, calculator: QuantityCalculator, seed: int
) -> TreeGroups:
    """The stored groups that come from `sample_shapes`: the draws, and tables of mean weights."""
    draw_shape = run.variables["shape"].shape
    flat = {name: flatten_chains(values) for name, values in run.variables.items()}
    choice = flat["shape"]
    log_prior = np.empty(choice.size)
    parts = {}
    tables: Variables = {}
    for index in np.unique(choice):
        approximation = structure.average.approximations[index]
        model, scales = approximation.posterior.model, approximation.scales
        is_own = choice == index
        count = is_own.sum()
        parameters = Parameters(
            normalize_weights(flat["mass"][is_own, : len(model.shape)]),
            flat["selection"][is_own] if model.term_count else np.zeros((count, 0)),
            flat["deviation"][is_own].mT if model.deviation_kinds.size else np.zeros((count, 1, 0)),
        )
        parts[index], group_means = calculator.compute_variables(
            model, parameters, scales.amplitude
        )
        log_prior[is_own] = _compute_log_prior(approximation, parameters)
        if model.deviation_kinds.size:
            own = _tabulate_weights(approximation, parameters, group_means, calculator, seed)
            own["new_group_weights"] = own.get("new_group_weights", group_means[0])
            tables = {name: tables.get(name, 0) + is_own.mean() * own[name] for name in own}
    groups: TreeGroups = {"constant_data": tables}
    groups["posterior"] = _restore_chains(interleave_variables(parts, choice), draw_shape)
    if run.statistics:
        groups["sample_stats"] = run.statistics | {"log_prior": log_prior.reshape(draw_shape)}
    return groups


def describe_free_draws(run: Draws, term_count: int, alpha: float) -> TreeGroups:
    """The stored groups that come from stan/mixture.stan."""
    draw_shape = run.variables["selection_ratio"].shape
    flat = {name: flatten_chains(values) for name, values in run.variables.items()}
    components = Components(flat["mu"], flat["tau"])
    coefficients = np.log(flat["selection_ratio"])[:, None][:, :term_count]
    variables = describe_free_mixtures(flat["weights"], components, coefficients, alpha)
    groups = {"constant_data": {}, "posterior": _restore_chains(variables, draw_shape)}
    if run.statistics:
        log_prior = compute_free_log_prior(flat["weights"], components)
        log_prior += compute_selection_log_prior(coefficients)
        groups["sample_stats"] = run.statistics | {"log_prior": log_prior.reshape(draw_shape)}
    return groups


def _compute_log_prior(approximation: LaplaceApproximation, parameters: Parameters) -> np.ndarray:
    """The log prior, less its maximum for this shape, so that shapes are on a common scale."""
    shape = approximation.posterior.model.shape
    with np.errstate(
        divide="ignore", invalid="ignore"
    ):  # maximum likelihood may give a weight of 0
        log_prior = shape.compute_log_prior(np.log(parameters.weights)) - shape.log_prior_constant
    squares = ((parameters.deviation / approximation.scales.deviation_sds) ** 2).sum(axis=(1, 2))
    return (
        log_prior + len(shape) / 2 + compute_selection_log_prior(parameters.selection) - squares / 2
    )


def _tabulate_weights(
    approximation: LaplaceApproximation,
    parameters: Parameters,
    group_means: np.ndarray,
    calculator: QuantityCalculator,
    seed: int,
) -> Variables:
    """One shape's posterior mean weights: of each group, at each knot, and of a new group."""
    model = approximation.posterior.model
    layout = model.layout
    tables = {"group_weights": group_means, "knot_weights": group_means[:, None]}
    if layout.has_strata:
        thinned = slice(None, None, len(parameters.weights) // _TABLE_DRAWS + 1)
        population, deviation = parameters.weights[thinned, None], parameters.deviation[thinned]
        at_knots = [
            model.knot_design.compute_weights(population, deviation, knot).mean(axis=0)
            for knot in range(layout.knots.size)
        ]
        tables["knot_weights"] = calculator.shapes.embed_weights(model.shape, np.stack(at_knots, 1))
    if layout.has_groups:
        rng = np.random.default_rng(seed)
        sds = approximation.scales.deviation_sds
        population = rng.choice(parameters.weights, _NEW_GROUP_DRAWS)
        deviation = rng.normal(0, sds, (_NEW_GROUP_DRAWS, sds.size))
        sizes = np.bincount(layout.cell_stratum, calculator.cell_sizes)
        mass = sum(
            size * model.design.compute_weights(population, deviation, stratum).mean(axis=0)
            for stratum, size in enumerate(sizes)
        )
        tables["new_group_weights"] = calculator.shapes.embed_weights(
            model.shape, np.asarray(mass) / sizes.sum()
        )
    return tables


def flatten_chains(values: np.ndarray) -> np.ndarray:
    return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])


def _restore_chains(variables: Mapping[str, np.ndarray], draw_shape: tuple[int, ...]) -> Variables:
    return {
        name: values.reshape(*draw_shape, *values.shape[1:]) for name, values in variables.items()
    }
