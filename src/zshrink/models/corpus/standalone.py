"""Short programs without the change of variables, for users to read, run and edit."""

from typing import Any

import numpy as np

from zshrink.engine.programs import read_program
from zshrink.models.corpus.bins import BinCounts
from zshrink.models.corpus.details import CorpusDetails
from zshrink.models.corpus.quantities import ShapeSet
from zshrink.models.corpus.shapes import get_shape

_FAR_Z = 1e6  # stands for infinity, at which Stan's gradients are undefined
_SHARED_DATA = ("K", "B", "R", "Q", "bin_probability", "interval_fraction", "prior_mean")
_SELECTION_DATA = ("selection_basis", "selection_mean")
_CELL_DATA = (
    *("G", "S", "C", "D", "cell_group", "cell_stratum", "weight_basis", "cell_covariate"),
    *("scaling", "selection_loading", "selection_scale", "deviation_sd"),
)


def build_standalone_program(
    details: CorpusDetails,
    run_data: dict[str, Any],
    counts: BinCounts,
    tempering: np.ndarray,
    is_sampled: np.ndarray,
) -> tuple[str, dict[str, Any]]:
    """The code and data for the posterior of the most probable shape, whose data Stan was given.

    `is_sampled` marks the stored components that the fit's prior has.
    """
    bins = counts.bins
    is_significant = bins.tile_signs(bins.edges[:-1] >= bins.cutoff).astype(float)
    if details.component_count:
        return read_program("standalone/corpus_free"), _build_free_data(
            details, counts, is_significant
        )
    shape = get_shape(max(details.shapes, key=details.shapes.__getitem__), details.signed)
    data = {name: run_data[name] for name in (*_SHARED_DATA, *_SELECTION_DATA)}
    data["prior_cholesky"] = np.linalg.cholesky(shape.prior_covariance)
    data["power"] = is_significant @ np.asarray(data["bin_probability"])
    if "C" not in run_data:
        data |= {"bin_count": counts.exact[0], "interval_count": counts.censored[0]}
        unfolding = ShapeSet(list(details.shapes), details.signed).embed_weights(
            shape, np.eye(len(shape))
        )
        data |= {"M": int(is_sampled.sum()), "unfolding": unfolding.T[is_sampled]}
        return read_program("standalone/corpus"), data | {"tempering": tempering.item()}
    data |= {name: run_data[name] for name in _CELL_DATA}
    data |= {"bin_count": counts.exact.T, "interval_count": counts.censored.T}
    return read_program("standalone/corpus_grouped"), data | {"tempering": tempering}


def _build_free_data(
    details: CorpusDetails, counts: BinCounts, is_significant: np.ndarray
) -> dict[str, Any]:
    edges = np.minimum(counts.bins.edges, _FAR_Z)
    size = len(counts.bins)
    return {
        "K": details.component_count,
        "B": size,
        "R": len(counts.fractions),
        "z_lower": np.r_[edges[:-1], -edges[1:]][:size],
        "z_upper": np.r_[edges[1:], -edges[:-1]][:size],
        "bin_count": counts.exact[0],
        "interval_count": counts.censored[0],
        "interval_fraction": counts.fractions,
        "is_significant": is_significant,
        "free_means": int(details.signed),
        "selection": int(details.selection),
    }
