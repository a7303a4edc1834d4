"""A corpus's bin counts as one observation for each result, which ArviZ needs."""

import numpy as np

from zshrink.models.corpus.bins import BinCounts


def list_observation_keys(counts: BinCounts) -> np.ndarray:
    """Each result's flat index among (cell, bin or interval). Study weights are rounded."""
    cumulative = np.rint(np.hstack([counts.exact, counts.censored]).cumsum()).astype(np.intp)
    return np.repeat(np.arange(cumulative.size), np.diff(cumulative, prepend=0))


def impute_z(counts: BinCounts, keys: np.ndarray) -> np.ndarray:
    """A z for each of the sorted `keys`, spread evenly over its bin or interval.

    An interval's results are divided among its bins like the corpus's exact results.
    """
    bin_count = len(counts.bins)
    sizes = np.bincount(keys)
    fraction = (np.arange(keys.size) - (sizes.cumsum() - sizes)[keys] + 0.5) / sizes[keys]
    column = keys % (bin_count + len(counts.fractions))
    position = column + fraction
    reference = counts.exact.sum(axis=0) + counts.bins.tile_signs(
        1 / (1 + counts.bins.edges[:-1] ** 2)
    )
    for interval, covered in enumerate(counts.fractions):
        is_own = column == bin_count + interval
        cumulative = np.r_[0, np.cumsum(covered * reference)]
        position[is_own] = np.interp(
            fraction[is_own] * cumulative[-1], cumulative, range(bin_count + 1)
        )
    return counts.bins.locate_z(position.astype(np.intp), position % 1)


def compute_log_densities(counts: BinCounts, probabilities: np.ndarray) -> np.ndarray:
    """The log density of z in each bin, and then the log probability of each interval.

    Bins of |z| count as half of each sign, so that signed and unsigned models are comparable.
    """
    bins = counts.bins
    densities = probabilities / bins.tile_signs(np.diff(bins.finite_edges))
    values = np.hstack([densities, probabilities @ counts.fractions.T])
    return np.log(values if bins.signed else values / 2)
