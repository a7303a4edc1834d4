"""From a table's rows and the user's options to an `Analysis` and its record."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.fits.record import Record
from zshrink.models.meta_analysis import bias
from zshrink.models.meta_analysis.analysis import Analysis, PoolDetails
from zshrink.models.meta_analysis.classical import build_bias_model
from zshrink.models.meta_analysis.counts import LIKELIHOODS, CountLikelihood
from zshrink.models.meta_analysis.model import MetaModel, Moderators
from zshrink.models.meta_analysis.priors import PriorOptions, compute_data_scale
from zshrink.models.meta_analysis.rows import PoolRows
from zshrink.studies.grouping import factorize_labels
from zshrink.tables.design_matrix import build_design_matrix, find_missing
from zshrink.tables.formula import Formula, parse_formula
from zshrink.tables.names import number_repeated_names
from zshrink.utils.formatting import format_count, format_names

type Likelihood = Literal["exact", "normal"]
type Direction = Literal["positive", "negative"]

MAX_COEFFICIENTS = 30
_SPARSE_CELL = 5
_PSEUDO_EVENTS = 5


@dataclass(frozen=True)
class PoolOptions:
    """The validated modeling options of `pool`."""

    priors: PriorOptions
    moderators: str | Sequence[Hashable] | None
    cluster: Hashable | None
    likelihood: Likelihood | None
    adjust_bias: bool
    direction: Direction | None


def prepare_analysis(
    rows: PoolRows, options: PoolOptions, source_note: str
) -> tuple[Analysis, Record[PoolDetails]]:
    """The model for `rows`, and a record that describes it."""
    formula = None
    warnings: list[str] = []
    if options.moderators is not None:
        formula = _parse_moderators(options.moderators, rows.source)
        rows, warnings = _drop_incomplete_rows(rows, formula)
    measure, is_ratio = rows.get_measure()
    rows, counts, notes = _choose_likelihood(rows, measure, options.likelihood)
    estimate, se = rows.estimate[rows.has_estimate], rows.se[rows.has_estimate]
    if not se.size:
        raise InputError("No row has both a result and a value of every moderator.")
    mu, tau = options.priors.choose_priors(measure, estimate, se, np.unique(rows.cluster).size)
    assert mu.prior is not None
    model = MetaModel(rows.estimate, rows.se, mu.prior, tau.prior, counts=counts)
    _check_proper_posterior(model)
    labels = np.array(number_repeated_names(rows.names), dtype=object)
    analysis = _add_clusters(Analysis(model, labels, rows.get_counts()), rows)
    sizes = _describe_sizes(analysis.model, options.cluster)
    if formula is not None:
        # Wide enough for any one moderator to explain all the variation among the estimates.
        slope_sd = float(f"{max(2 * compute_data_scale(estimate, se), is_ratio):.3g}")
        analysis = _add_moderators(analysis, formula, rows.get_table(), slope_sd)
    if options.adjust_bias:
        notes += _describe_aggregation(analysis.model)
        analysis = _adjust_for_bias(analysis, measure, options.direction)
    elif tau.prior is None and analysis.model.cluster is not None:
        warnings.append(
            "With tau=0, several effects of one study are pooled as if independent, which makes "
            "the intervals too narrow. Keep one row for each study, or pool each outcome with by=."
        )
        analysis = replace(analysis, model=replace(analysis.model, cluster=None))
    record = Record(
        model=_describe_model(analysis.model, is_ratio),
        priors=_describe_priors(analysis.model, mu.label, tau.label),
        data=" ".join([f"{sizes} pooled.", *notes, source_note]),
        reported=analysis.reported,
        details=analysis.build_details(measure, is_ratio, options.cluster),
        warnings=warnings,
    )
    return analysis, record


def _parse_moderators(moderators: str | Sequence[Hashable], table: pd.DataFrame) -> Formula:
    formula = parse_formula(moderators, table, argument="moderators")
    if formula.response or formula.offsets or not formula.has_intercept:
        raise InputError(
            'moderators takes only predictors, as in "year + design": no outcome or offset, and '
            "the intercept stays."
        )
    return formula


def _drop_incomplete_rows(rows: PoolRows, formula: Formula) -> tuple[PoolRows, list[str]]:
    """The rows with a value of every moderator, and a warning about any others."""
    is_complete = np.ones(rows.se.size, bool)
    for is_missing in find_missing(formula, rows.get_table()).values():
        is_complete &= ~is_missing
    if is_complete.all():
        return rows, []
    count = f"{(~is_complete).sum():,} of {is_complete.size:,} rows"
    return rows.select_rows(is_complete), [f"Not pooled, for lack of a moderator's value: {count}."]


def _choose_likelihood(
    rows: PoolRows, measure: str | None, likelihood: Likelihood | None
) -> tuple[PoolRows, CountLikelihood | None, list[str]]:
    """The rows that the likelihood can use, the exact likelihood if any, and notes on them."""
    if counts := build_count_likelihood(rows, measure, likelihood):
        is_pooled = rows.has_estimate | counts.has_counts
        counts = counts.select_rows(is_pooled)
        is_empty = ~counts.bounded_sides.any(axis=1)
        notes = _describe_empty_tables(is_empty, ", which carry no information about the ratio")
        return rows.select_rows(is_pooled), counts, notes
    notes = []
    if likelihood is None and _has_sparse_differences(rows, measure):
        notes = [
            *_describe_empty_tables(~rows.has_estimate),
            "Some counts are small, so each standard error uses the study's overall risk, "
            "shrunk toward that of all the studies.",
        ]
        rows = _stabilize_differences(rows)
    return rows.select_rows(rows.has_estimate), None, notes


def build_count_likelihood(
    rows: PoolRows, measure: str | None, likelihood: Likelihood | None
) -> CountLikelihood | None:
    if likelihood == "normal":
        return None
    counts = rows.counts.copy()
    # Counts adjusted for clustering may be fractions, and keep their normal likelihood.
    whole = counts[:, ::2] if measure == "IRR" else counts
    counts[(whole % 1 != 0).any(axis=1)] = np.nan
    if measure in LIKELIHOODS and not np.isnan(counts).all():
        return CountLikelihood(measure, counts, rows.estimate, rows.se)
    if likelihood == "exact":
        raise InputError(
            'likelihood="exact" needs each arm\'s events and size (or person-time) as whole '
            "numbers, and an odds ratio, risk ratio or rate ratio as the measure."
        )
    return None


def _has_sparse_differences(rows: PoolRows, measure: str | None) -> bool:
    if measure != "RD":
        return False
    events, sizes = rows.counts[:, ::2], rows.counts[:, 1::2]
    return bool((np.minimum(events, sizes - events) < _SPARSE_CELL).any())


def _stabilize_differences(rows: PoolRows) -> PoolRows:
    """Risk differences whose weights don't depend on how a few events fell between the arms."""
    events, sizes = rows.counts[:, ::2], rows.counts[:, 1::2]
    has_counts = ~np.isnan(events[:, 0])
    overall_risk = (np.nansum(events) + 0.5) / (np.nansum(sizes) + 1)
    pseudo_size = _PSEUDO_EVENTS / min(overall_risk, 1 - overall_risk)
    risk = (events.sum(axis=1) + pseudo_size * overall_risk) / (sizes.sum(axis=1) + pseudo_size)
    se = np.sqrt(risk * (1 - risk) * (1 / sizes).sum(axis=1))
    estimate = np.where(has_counts, (events / sizes) @ [1, -1], rows.estimate)
    return replace(rows, estimate=estimate, se=np.where(has_counts, se, rows.se))


def _check_proper_posterior(model: MetaModel) -> None:
    if not (model.mu_prior.proper or model.has_bounded_likelihood):
        raise InputError(
            "One arm has no events in any study, or only events, so a flat prior on mu gives no "
            'posterior. Give mu a proper prior, such as "normal(0, 1)".'
        )


def _add_clusters(analysis: Analysis, rows: PoolRows) -> Analysis:
    _, first_rows, cluster = np.unique(rows.cluster, return_index=True, return_inverse=True)
    if first_rows.size == cluster.size:
        return analysis
    labels = {"cluster": number_repeated_names(rows.cluster_names[first_rows])}
    return replace(analysis, model=replace(analysis.model, cluster=cluster), labels=labels)


def _add_moderators(
    analysis: Analysis, formula: Formula, table: pd.DataFrame, slope_sd: float
) -> Analysis:
    design = build_design_matrix(formula, table)[0]
    matrix = design.to_numpy(float)
    if not 1 < matrix.shape[1] <= MAX_COEFFICIENTS:
        raise InputError(
            f"moderators must give from 2 to {MAX_COEFFICIENTS} coefficients with the intercept, "
            f"not {matrix.shape[1]:,}: {format_names(design.columns, 5)}."
        )
    pivots = np.zeros(matrix.shape[1])
    pivots[: len(matrix)] = np.abs(np.diag(np.linalg.qr(matrix, mode="r")))
    if (is_redundant := pivots <= 1e-11 * np.linalg.norm(matrix, axis=0)).any():
        raise InputError(
            f"Among the {format_count(len(matrix), 'row')}, the moderator "
            f"{design.columns[is_redundant][0]!r} is constant or follows from the others. "
            "Remove it from moderators."
        )
    model = replace(analysis.model, moderators=Moderators.from_design(matrix, slope_sd))
    labels = analysis.labels | {"coefficient": list(design.columns)}
    columns = table[list(formula.columns)]
    codes, names = factorize_labels(columns.iloc[:, 0])
    # One column with a coefficient for each of its values defines subgroups.
    if columns.shape[1] > 1 or len(names) != matrix.shape[1]:
        return replace(analysis, model=model, labels=labels)
    return replace(analysis, model=model, subgroup_index=codes, labels=labels | {"subgroup": names})


def _adjust_for_bias(
    analysis: Analysis, measure: str | None, direction: Direction | None
) -> Analysis:
    sign = {"positive": 1, "negative": -1, None: None}[direction]
    model, kept = build_bias_model(analysis.model, measure, sign)
    return Analysis(model, analysis.cluster_labels[kept])


def _describe_empty_tables(is_empty: np.ndarray, remark: str = "") -> list[str]:
    tables = format_count(int(is_empty.sum()), "table")
    sentence = f"That includes {tables} with no events, or only events{remark}."
    return [sentence] if is_empty.any() else []


def _describe_priors(model: MetaModel, mu_label: str, tau_label: str) -> dict[str, str]:
    labels = {"mu": mu_label} | dict.fromkeys(model.sd_names, tau_label)
    if model.moderators is not None:
        labels["slopes"] = f"normal(0, {model.slope_sd:g}), per SD of the moderators"
    if model.bias is not None:
        for name, prior in bias.PRIORS.items():
            probability = model.bias.compute_prior_probability(name)
            labels[name] = (
                f"{prior} with probability {probability:g}, or {bias.NULL_VALUES[name]:g}"
            )
    return labels


def _describe_aggregation(model: MetaModel) -> list[str]:
    """What `build_bias_model` does to this model's rows."""
    applies = {
        "For the adjustment, counts enter as score estimates.": model.counts is not None,
        "For the adjustment, each study's effects are averaged.": model.cluster is not None,
    }
    return [sentence for sentence in applies if applies[sentence]]


def _describe_sizes(model: MetaModel, cluster_column: Hashable | None) -> str:
    studies = format_count(model.cluster_count, "study", "studies")
    if model.cluster is None:
        return studies
    if cluster_column is not None:
        studies = f"{format_count(model.cluster_count, 'cluster')} ({cluster_column!r})"
    return f"{model.se.size:,} effects from {studies}"


def _describe_model(model: MetaModel, is_ratio: bool) -> str:
    mean = "mu" if model.moderators is None else "mu + centered moderators x slopes"
    if model.tau_prior is None:
        name, effects = "common effect", f"theta = {mean}"
    elif model.cluster is None:
        name, effects = "random effects", f"theta ~ Normal({mean}, tau)"
    else:
        name = "multilevel random effects"
        effects = f"theta ~ Normal(cluster mean, tau_within), cluster mean ~ Normal({mean}, tau)"
    likelihood = "estimate ~ Normal(theta, se)"
    if model.counts is not None:
        likelihood = f"counts by the {LIKELIHOODS[model.counts.measure]}"
    if model.bias is not None:
        operator, sign = ("+", "positive") if model.bias.direction > 0 else ("-", "negative")
        name += ", adjusted for publication bias"
        likelihood = (
            f"estimate ~ Normal(theta {operator} gamma se, se); unless significantly {sign}, it is "
            "p-hacked with probability up to hacking, or else published with relative "
            "probability omega"
        )
    scale = ", on the log of the ratio" if is_ratio else ""
    return f"{name}: {likelihood}, {effects}{scale}"
