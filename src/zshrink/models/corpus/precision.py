"""How the scale of the SNR depends on a study's standard error and effect measure.

The log scale is linear in log se within each measure. A slope of 0 makes the SNR independent of
se, and a slope of -1 makes the effect independent of it.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import linalg

from zshrink.errors import warn
from zshrink.models.corpus.bins import BinCounts, Bins, count_in_bins
from zshrink.models.corpus.components import Components, normalize_weights
from zshrink.models.corpus.laplace import (
    LaplaceApproximation,
    add_population_prior,
    expand_likelihood,
    maximize_log_density,
)
from zshrink.models.corpus.rows import CorpusRows

_MAX_SDS = 3.0  # a log se further from its class's mean counts as this many SDs from it
_MIN_LOG_SE_SD = 0.05  # standard errors that differ only by rounding carry no information
_MAX_LOG_EXTRAPOLATION = 0.4  # of a unit se beyond those SDs, without a warning
_MAX_SLOPES = 12
_MIN_SIZE_FOR_SLOPE = 30
_SLOPE_SD = 0.7
_SLOPE_DEVIATION_SD = 0.3
_OFFSET_SD = 0.5
# Between groups, so that their selection is not taken for a difference in scale
_LOG_RATIO_SD = 0.7
_BAND_WIDTH = 0.75  # in SDs of log se
_DIFFERENCE_STEP = 1e-4
# The default uses the dependence if its log marginal likelihood is higher by this much, and the
# log scale has at least this SD. A smaller one changes shrinkage factors by less than 0.03.
_MIN_LOG_BAYES_FACTOR = 2.0
_MIN_LOG_SCALE_SD = 0.08


def describe_classes(
    group: np.ndarray, measure: np.ndarray, measure_labels: list[str], rows: CorpusRows
) -> tuple[pd.DataFrame, np.ndarray]:
    """A table of the classes, each one measure within one group, and each row's class.

    Standard errors are comparable only within a class. A study's scale index is its class's
    `offset`, plus `slope` times its centered log se; here both are 0.
    """
    keys = group * len(measure_labels) + measure
    is_present = np.bincount(keys) > 0
    codes = (np.cumsum(is_present) - 1)[keys]
    class_group, class_measure = np.divmod(np.flatnonzero(is_present), len(measure_labels))
    known = np.flatnonzero(np.isfinite(rows.se))
    own, weight, log_se = codes[known], rows.weight[known], np.log(rows.se[known])
    count = class_group.size
    size = np.maximum(np.bincount(own, weight, count), 1e-300)
    mean = np.bincount(own, weight * log_se, count) / size
    sd = np.sqrt(np.bincount(own, weight * (log_se - mean[own]) ** 2, count) / size)
    table = pd.Series(rows.se[known]).groupby(own).agg(se_min="min", se_max="max")
    table = table.reindex(range(count))
    table = table.assign(
        group=class_group,
        measure=np.array(measure_labels)[class_measure],
        size=np.bincount(codes, rows.weight),
        log_se_mean=mean,
        log_se_sd=np.maximum(sd, _MIN_LOG_SE_SD),
        log_se_low=np.fmax(np.log(table["se_min"]), mean - _MAX_SDS * sd),
        log_se_high=np.fmin(np.log(table["se_max"]), mean + _MAX_SDS * sd),
        slope=0.0,
        offset=0.0,
    )
    return table.join(_regress_on_unit_se(codes, rows)), codes


def _regress_on_unit_se(codes: np.ndarray, rows: CorpusRows) -> pd.DataFrame:
    """How each class's log se follows the log of the se with one unit per arm, where it is known.

    The unit se depends only on the baseline rate or the outcome's SD.
    """
    known = np.flatnonzero(np.isfinite(rows.se * rows.arm_size))
    logs = pd.DataFrame({"se": np.log(rows.se[known])})
    logs["unit"] = logs["se"] + np.log(rows.arm_size[known]) / 2
    by_class = logs.groupby(codes[known])
    deviations = logs - by_class.transform("mean")
    covariance = (deviations["se"] * deviations["unit"]).groupby(codes[known]).mean()
    sds = by_class.std(ddof=0).clip(lower=_MIN_LOG_SE_SD)
    columns = {
        "log_unit_se_mean": by_class["unit"].mean(),
        "log_unit_se_sd": sds["unit"],
        "unit_se_correlation": (covariance / sds.prod(axis=1)).clip(-1, 1),
    }
    return pd.DataFrame(columns)[by_class.size() >= _MIN_SIZE_FOR_SLOPE]


def predict_se_quantiles(
    classes: pd.DataFrame, quantiles: np.ndarray, unit_se: float
) -> np.ndarray:
    """Narrow each class's row of `quantiles` to the se of its studies with this `unit_se`."""
    score = (np.log(unit_se) - classes["log_unit_se_mean"]) / classes["log_unit_se_sd"]
    excess = (score.abs() - _MAX_SDS) * classes["log_unit_se_sd"]
    if (excess > _MAX_LOG_EXTRAPOLATION).all():
        warn(
            "The baseline rate or SD is far outside the range of the corpus, so the prior is that "
            "of its nearest studies, and may not apply. Check the units."
        )
    correlation = classes["unit_se_correlation"].fillna(0)
    shift = correlation * classes["log_se_sd"] * score.fillna(0).clip(-_MAX_SDS, _MAX_SDS)
    mean, shift, correlation = np.array([classes["log_se_mean"], shift, correlation])[..., None]
    return np.exp(mean + shift + np.sqrt(1 - correlation**2) * (np.log(quantiles) - mean))


def center_log_se(classes: pd.DataFrame, codes: np.ndarray, se: np.ndarray) -> np.ndarray:
    low, high, mean = (
        classes[f"log_se_{name}"].to_numpy()[codes] for name in ("low", "high", "mean")
    )
    return np.clip(np.log(se), low, high) - mean


def compute_scale_index(classes: pd.DataFrame, codes: np.ndarray, se: np.ndarray) -> np.ndarray:
    """Each study's predicted log scale of the SNR, in SDs from the mean; NaN without an se."""
    offset, slope = (classes[name].to_numpy()[codes] for name in ("offset", "slope"))
    return offset + slope * center_log_se(classes, codes, se)


@dataclass(frozen=True)
class ScaleRegression:
    """The classes with their fitted `slope` and `offset`, in units of `log_scale_sd`.

    With `has_group_offsets` the offsets include differences between groups.
    """

    classes: pd.DataFrame
    log_scale_sd: float
    has_group_offsets: bool
    is_supported: bool


@dataclass(frozen=True)
class _DenseExpansion:
    value: float
    gradient: np.ndarray
    information: np.ndarray

    def compute_step(self) -> np.ndarray:
        return np.linalg.solve(self.information, self.gradient)

    @property
    def log_marginal_likelihood(self) -> float:
        return self.value - 0.5 * np.linalg.slogdet(self.information).logabsdet


def fit_scale_regression(
    classes: pd.DataFrame, codes: np.ndarray, rows: CorpusRows, pooled: LaplaceApproximation
) -> ScaleRegression:
    """The posterior mode of the regression, with the shape and selection terms of `pooled`."""
    known = np.flatnonzero(np.isfinite(rows.se))
    codes = codes[known]
    weight = rows.weight[known]
    x = center_log_se(classes, codes, rows.se[known])

    # If there are few classes, each has a slope and an offset. Otherwise each measure has, or,
    # where no group mixes measures, each of the largest groups has a slope.
    group = classes["group"].to_numpy()
    is_by_class = len(classes) <= _MAX_SLOPES
    mixes_measures = classes["group"].duplicated().any()
    owner = pd.factorize(classes["measure" if mixes_measures else "group"])[0]
    if is_by_class:
        owner = np.arange(len(classes))
    sizes = np.bincount(owner[codes], weight, owner.max() + 1)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_SLOPES]
    largest = largest[sizes[largest] >= _MIN_SIZE_FOR_SLOPE]
    membership = (owner[:, None] == largest).astype(float)
    # Each class's row of the matrices that map standard normal coefficients to its parameters
    has_group_offsets = bool(is_by_class and group.max())
    blocks = [
        np.column_stack([np.full(len(classes), _SLOPE_SD), _SLOPE_DEVIATION_SD * membership]),
        _OFFSET_SD * (is_by_class or mixes_measures) * membership,
        _LOG_RATIO_SD * membership[:, : largest.size if has_group_offsets else 0],
    ]
    slope_design, offset_design, ratio_design = np.split(linalg.block_diag(*blocks), 3)

    bands = np.rint(x / classes["log_se_sd"].to_numpy()[codes] / _BAND_WIDTH).clip(-3, 3)
    owner_rank = (membership @ np.arange(1, largest.size + 1))[codes]
    cell = pd.factorize(8 * owner_rank + bands)[0]
    first_class = codes[np.unique(cell, return_index=True)[1]]
    cell_sizes = np.bincount(cell, weight)
    mean_x = np.bincount(cell, weight * x) / cell_sizes
    design = offset_design[first_class] + slope_design[first_class] * mean_x[:, None]
    # Differences between groups are no evidence for a dependence on precision.
    null_design = has_group_offsets * offset_design[first_class]
    bins = Bins(pooled.posterior.counts.bins.alpha, signed=False)
    counts = count_in_bins(bins, rows.bounds.subset(known), weight, cell)
    tempering = pooled.posterior.counts.cell_sizes.sum() / rows.weight.sum()
    counts = counts.scale_cells(np.full(cell_sizes.size, tempering))

    start = np.r_[np.log(pooled.mode.weights), pooled.mode.selection]
    expand = partial(_expand_regression, pooled, counts, ratio_design[first_class])
    point = np.r_[start, np.zeros(design.shape[1])]
    expansions = []
    for matrix in (null_design, design):
        centered = matrix - np.average(matrix, axis=0, weights=cell_sizes)
        point, expansion = maximize_log_density(partial(expand, centered), point)
        expansions.append(expansion)

    slope = slope_design @ point[start.size :]
    offset = offset_design @ point[start.size :]
    group_sizes = np.bincount(group, classes["size"])
    group_offset = np.bincount(group, classes["size"] * offset) / group_sizes
    within_groups = (offset - group_offset[group])[codes] + slope[codes] * x
    offset -= (
        np.average(offset, weights=classes["size"]) if has_group_offsets else group_offset[group]
    )
    sd, within_sd = (
        max(float(np.sqrt(np.average(values**2, weights=weight))), 1e-9)
        for values in (offset[codes] + slope[codes] * x, within_groups)
    )
    log_bayes_factor = expansions[1].log_marginal_likelihood - expansions[0].log_marginal_likelihood
    return ScaleRegression(
        classes.assign(slope=slope / sd, offset=offset / sd),
        sd,
        has_group_offsets,
        is_supported=log_bayes_factor > _MIN_LOG_BAYES_FACTOR and within_sd > _MIN_LOG_SCALE_SD,
    )


def _expand_regression(
    pooled: LaplaceApproximation,
    counts: BinCounts,
    ratio_design: np.ndarray,
    design: np.ndarray,
    point: np.ndarray,
) -> _DenseExpansion:
    """`point` has the log masses, the selection terms and standard normal coefficients.

    The two designs map the coefficients to each cell's log selection ratio and log scale.
    """
    shape, term_count = pooled.posterior.model.shape, pooled.posterior.model.term_count
    log_mass, selection, coefficients = np.split(point, np.cumsum([len(shape), term_count]))
    mass = np.exp(log_mass - log_mass.max())

    def compute_contributions(log_scale: np.ndarray) -> np.ndarray:
        scale = np.exp(log_scale)[:, None]
        scaled = Components(shape.means * scale, shape.sds * scale)
        return counts.bins.compute_probabilities(scaled) * mass

    contributions = compute_contributions(design @ coefficients)
    shifted = compute_contributions(design @ coefficients + _DIFFERENCE_STEP)
    unselected = contributions.sum(axis=-1, keepdims=True)
    by_log_scale = np.log(shifted.sum(axis=-1, keepdims=True) / unselected) / _DIFFERENCE_STEP
    terms = pooled.posterior.selection_basis * pooled.selection_scales[0]
    by_ratio = terms[:, :1].sum(axis=1, keepdims=True) * ratio_design[:, None, :]
    log_selection = terms @ selection + by_ratio @ coefficients
    probabilities = normalize_weights(unselected[..., 0] * np.exp(log_selection))
    parts = [
        contributions / unselected,
        np.broadcast_to(terms, (len(design), *terms.shape)),
        by_log_scale * design[:, None, :] + by_ratio,
    ]
    cells = expand_likelihood(counts, probabilities, np.concatenate(parts, axis=-1))
    gradient = cells.gradient.sum(axis=0)
    information = cells.information.sum(axis=0)
    value = cells.value.sum() + add_population_prior(
        shape, term_count, point, gradient, information
    )
    last = np.arange(point.size - coefficients.size, point.size)
    gradient[last] -= coefficients
    information[last, last] += 1
    return _DenseExpansion(float(value - 0.5 * coefficients @ coefficients), gradient, information)
