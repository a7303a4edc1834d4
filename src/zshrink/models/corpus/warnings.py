"""Warnings about what the model can't resolve. A fit has at most one."""

import numpy as np
from scipy import special

from zshrink.models.corpus.averaging import approximate_shapes
from zshrink.models.corpus.bins import Z_LIMIT
from zshrink.models.corpus.options import CorpusOptions
from zshrink.models.corpus.rows import CorpusRows
from zshrink.models.corpus.selection import TERM_COUNTS
from zshrink.models.corpus.structure import CorpusStructure

_STRONG_SELECTION_RATIO = 1 / 3
_MAX_UNDERDISPERSION_PROBABILITY = 0.01


def find_warnings(
    rows: CorpusRows, structure: CorpusStructure, options: CorpusOptions
) -> list[str]:
    message = _describe_underdispersion(rows) or _describe_strong_selection(structure, options)
    return [message] if message else []


def _describe_underdispersion(rows: CorpusRows) -> str | None:
    size = rows.weight.sum()
    squares = rows.weight @ np.minimum(rows.bounds.upper, Z_LIMIT) ** 2
    if special.chdtr(size, squares) > _MAX_UNDERDISPERSION_PROBABILITY:
        return None
    return (
        "The z-values vary less than noise alone would make them (root mean square "
        f"{np.sqrt(squares / size):.2f}, against at least 1). Check that the standard errors are "
        "not too large, or SDs; as they stand, the prior shrinks every result nearly to zero."
    )


def _describe_strong_selection(structure: CorpusStructure, options: CorpusOptions) -> str | None:
    counts, average = structure.counts, structure.average
    if options.selection == "none":
        average = approximate_shapes(["sharp"], TERM_COUNTS["step"], structure.layout, counts)
    if average.log_selection_ratio > np.log(_STRONG_SELECTION_RATIO):
        return None
    is_below = counts.bins.tile_signs(counts.bins.edges[:-1] < counts.bins.cutoff)
    may_be_significant = counts.fractions[:, ~is_below].any(axis=1)
    if not counts.exact[:, is_below].any() and may_be_significant.all():
        finding = "every result is significant"
    elif average.free_steps:
        finding = "results with large p-values are published at most about a third as often"
    else:
        finding = "results just short of significance are published at most about a third as often"
    if options.selection == "none":
        consequence = "This fit ignores it (selection=False), and so overstates the field's power."
    elif options.selection == "step":
        consequence = (
            "The field's summaries are extrapolated to unpublished results, and their intervals "
            "are too narrow unless selection is a single step, without p-hacking."
        )
    else:
        consequence = (
            "The field's summaries are extrapolated to unpublished results, so more data will "
            "hardly narrow their intervals. A registry of results would give a better prior."
        )
    return f"The corpus shows strong selection: {finding}. {consequence}"
