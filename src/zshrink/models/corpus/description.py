"""A corpus fit's record: its model and priors in words, and what was decided from the data."""

import numpy as np

from zshrink.fits.record import Record
from zshrink.models.corpus.details import CorpusDetails
from zshrink.models.corpus.options import CorpusOptions
from zshrink.models.corpus.quantities import GROUP_QUANTITIES, PRECISION_QUANTITIES
from zshrink.models.corpus.result import CorpusFit
from zshrink.models.corpus.rows import CorpusRows, describe_rows
from zshrink.models.corpus.structure import CorpusStructure, SignDecision
from zshrink.models.corpus.warnings import find_warnings
from zshrink.studies.table import Studies
from zshrink.utils.formatting import format_count

_SIGN_REASONS: dict[SignDecision, str] = {
    "unknown": "symmetric, because not every result has a sign",
    "balanced": "symmetric, because the signs show no clear imbalance",
    "oriented": "symmetric, because the signs appear to have been recoded to one direction",
    "selected": (
        "symmetric: the signs are imbalanced, but selection is strong, so that is attributed to "
        "selection on the sign"
    ),
    "imbalanced": (
        "asymmetric, because the signs are imbalanced and selection is weak, so a new result must "
        "be coded in the same direction"
    ),
}
_DEVIATION_NAMES = {
    "weights": "log weights",
    "trend": "their trend in se",
    "ratio": "log selection_ratio",
}


def build_record(
    studies: Studies, rows: CorpusRows, structure: CorpusStructure, options: CorpusOptions
) -> Record[CorpusDetails]:
    se_range = structure.classes["se_min"].min(), structure.classes["se_max"].max()
    probabilities = structure.average.shape_probabilities
    shapes = {name: probabilities.get(name, 0.0) for name in options.shape_names}
    details = CorpusDetails(
        rows=rows.weight.size,
        effective_size=float(rows.weight.sum()),
        se_range=[float(end) for end in se_range] if np.isfinite(se_range[0]) else None,
        signed=structure.signed,
        selection=options.selection != "none",
        by=options.by[0] if len(options.by) == 1 else options.by or None,
        by_precision=structure.layout.has_strata,
        is_graded=options.selection == "graded",
        alpha=options.alpha,
        shapes={} if options.components else shapes,
        component_count=options.components,
        is_ordered=structure.groups.is_ordered,
        log_scale_sd=structure.layout.log_scale_sd,
        decisions=_describe_decisions(structure, options),
    )
    return Record(
        model=_describe_model(details, structure),
        priors=_describe_priors(details, structure) if options.method == "nuts" else {},
        data=describe_rows(studies, rows),
        reported=_list_reported(details),
        details=details,
        warnings=find_warnings(rows, structure, options),
    )


def _list_reported(details: CorpusDetails) -> list[str]:
    reported = list(CorpusFit.FIELD_QUANTITIES)
    if details.selection:
        reported.append("selection_ratio")
    if details.by is not None:
        reported += GROUP_QUANTITIES
        if details.selection:
            reported.append("group_selection_ratio")
    if details.by_precision:
        reported += PRECISION_QUANTITIES
    return reported


def _describe_model(details: CorpusDetails, structure: CorpusStructure) -> str:
    symmetry = "an asymmetric" if details.signed else "a symmetric"
    if details.component_count:
        free = "scales and means" if details.signed else "scales"
        shape = f"of {format_count(details.component_count, 'component')} with free {free}"
    elif "unimodal" not in details.shapes:
        shape = "of flexible shape"
    elif len(details.shapes) == 1:
        shape = "of fixed scales and shifts" if details.signed else "of unimodal shape"
    else:
        shape = "averaged over unimodal and flexible shapes"
    if details.is_graded:
        selection = f"with graded selection and p-hacking around p = {details.alpha:g}"
    elif details.selection:
        selection = f"with one selection step at p = {details.alpha:g}"
    else:
        selection = "without selection on significance"
    clauses = [f"the SNR is {symmetry} normal mixture {shape}, {selection}"]
    if details.by is not None:
        varying = "its weights and selection" if details.selection else "its weights"
        count = format_count(len(structure.groups.labels), "group")
        clauses.append(
            f"{varying} differ by {' and '.join(details.columns)} ({count}), partially pooled"
        )
    if details.by_precision:
        clauses.append("its scale varies smoothly with log se")
    return "; ".join(clauses)


def _describe_priors(details: CorpusDetails, structure: CorpusStructure) -> dict[str, str]:
    if details.component_count:
        priors = {"the weights": "Dirichlet(2)", "each scale": "log-normal(0.5, 1.25)"}
        if details.signed:
            priors["each mean"] = "normal(0, 2.5)"
    else:
        priors = {"the weights": "the softmax of a Gaussian process over fixed components"}
    if details.selection:
        priors["log selection_ratio"] = "skew-logistic(0.15, 1, -12)"
    approximation = structure.average.approximations[0]
    if details.is_graded:
        amplitude = approximation.group_proportions @ approximation.scales.amplitude
        priors["graded selection"] = (
            f"normal, in proportion to the step: scale {amplitude:.2f} (estimated, then held fixed)"
        )
    kinds = approximation.posterior.model.deviation_kinds
    sds = dict(zip(kinds, approximation.scales.deviation_sds, strict=True))
    if listed := [
        f"{sds[kind]:.2f} for {name}" for kind, name in _DEVIATION_NAMES.items() if kind in sds
    ]:
        priors["the deviations"] = (
            f"normal with SD {', '.join(listed)} (estimated, then held fixed)"
        )
    return priors


def _describe_decisions(structure: CorpusStructure, options: CorpusOptions) -> list[str]:
    sentences = []
    if "unimodal" in options.shape_names and len(options.shape_names) > 1:
        unimodal = round(100 * structure.average.shape_probabilities.get("unimodal", 0))
        sentences.append(
            f"By their posterior probabilities, the unimodal shape has {unimodal}% of the weight, "
            f"and the flexible one, which allows modes away from zero, {100 - unimodal}%."
        )
    if steps := structure.average.free_steps:
        levels = " and ".join(f"p = {step.level * options.alpha:g}" for step in steps)
        sentences.append(
            f"Publication also drops at {levels}, which the fit corrects for; selection_ratio is "
            f"the step at p = {options.alpha:g} alone."
        )
    if structure.sign_decision != "given":
        sentences.append(f"The prior is {_SIGN_REASONS[structure.sign_decision]}.")
    if structure.precision_decision == "independent":
        sentences.append(
            "The prior is the same for every study, because |z| shows no clear dependence on se."
        )
    elif structure.precision_decision == "dependent":
        within = ", within each measure," if structure.classes["measure"].nunique() > 1 else ""
        sentences.append(
            f"The prior varies with se{within} because the size of z clearly depends on se."
        )
    return sentences
