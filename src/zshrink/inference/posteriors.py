"""The exact posteriors of studies' SNRs under any prior: the choice of method, and batching.

Unless the prior is conjugate, the studies of one call must be of one kind (see
`Observations.split_by_kind`).
"""

from collections.abc import Iterator, Sequence

import numpy as np

from zshrink.inference.batch import Posteriors, Rows
from zshrink.inference.conjugate import MixturePosteriors
from zshrink.inference.integrand import integrate_posteriors
from zshrink.inference.observations import Observations, is_constant
from zshrink.inference.quadrature import PanelPosteriors
from zshrink.priors.base import Distribution
from zshrink.priors.families import Normal
from zshrink.priors.mixture import NormalMixture
from zshrink.utils.codes import split_rows_by_code
from zshrink.utils.progress import track_progress

type Batches = Iterator[tuple[Rows, Posteriors]]

# The error that quadrature may make, relative to the probability of an interval's tail.
_RELATIVE_TOLERANCE = 4e-7
_COUNT_TOLERANCE_FACTOR = 30

# Batches of these sizes keep their working arrays in the CPU cache.
_STUDIES_PER_BATCH = 512
_COMPONENTS_PER_BATCH = 1 << 15


def as_mixture(prior: Distribution) -> Distribution:
    """Convert a normal to a mixture of one component, and return any other prior unchanged."""
    return NormalMixture([1], prior.loc, [prior.sd]) if isinstance(prior, Normal) else prior


def is_conjugate(prior: Distribution, observations: Observations) -> bool:
    """Whether the posteriors are normal mixtures."""
    return _is_normal_mixture(prior) and observations.is_normal


def compute_posteriors(
    prior: Distribution, observations: Observations, tail: float = 0.025
) -> Batches:
    """Yield the posteriors in consecutive batches, accurate down to tail probability `tail`."""
    return compute_grouped_posteriors([prior], np.zeros(len(observations), int), observations, tail)


def compute_quadrature_posteriors(
    prior: Distribution, observations: Observations, tail: float = 0.025
) -> Iterator[tuple[slice, PanelPosteriors]]:
    """As `compute_posteriors`, but by quadrature, which gives the expectation of any function."""
    tolerance = _RELATIVE_TOLERANCE * min(tail, 0.025)
    if observations.has_counts[0]:  # their likelihood is itself less precise
        tolerance *= _COUNT_TOLERANCE_FACTOR
    for rows in _split_range(len(observations), _STUDIES_PER_BATCH):
        yield rows, integrate_posteriors(as_mixture(prior), observations.take(rows), tolerance)


def compute_grouped_posteriors(
    priors: Sequence[Distribution],
    prior_index: np.ndarray,
    observations: Observations,
    tail: float = 0.025,
) -> Batches:
    """As `compute_posteriors`, in any order, where study i has prior `priors[prior_index[i]]`."""
    used, prior_index = np.unique(prior_index, return_inverse=True)
    priors = [priors[index] for index in used]
    if not (observations.is_normal and all(map(_is_normal_mixture, priors))):
        parts = list(zip(priors, split_rows_by_code(prior_index), strict=True))
        # The bar's import would slow a single study.
        for prior, own in track_progress(parts, "Priors") if len(parts) > 1 else parts:
            for rows, batch in compute_quadrature_posteriors(prior, observations.take(own), tail):
                yield own[rows], batch
        return
    mixtures = [_get_components(prior) for prior in priors]
    component_count = max(mixture.shape[1] for mixture in mixtures)
    stacked = np.ones((3, component_count, len(priors)))
    stacked[:2] = 0  # shorter mixtures are padded with components of zero weight
    for column, mixture in enumerate(mixtures):
        stacked[:, : mixture.shape[1], column] = mixture
    for rows in _split_range(len(observations), max(_COMPONENTS_PER_BATCH // component_count, 1)):
        components = stacked.take(prior_index[rows], axis=2) if len(priors) > 1 else stacked
        yield rows, _update_components(components, observations.take(rows))


def compute_conjugate_posteriors(
    prior: Distribution, observations: Observations
) -> MixturePosteriors:
    """Compute the posteriors in one batch. Requires `is_conjugate`."""
    return _update_components(_get_components(prior)[:, :, None], observations)


def _is_normal_mixture(prior: Distribution) -> bool:
    return isinstance(prior, NormalMixture | Normal) or not prior.proper


def _get_components(prior: Distribution) -> np.ndarray:
    """Return a row each of weights, means and SDs."""
    if isinstance(mixture := as_mixture(prior), NormalMixture):
        return np.array([mixture.weights, mixture.means, mixture.sds])
    return np.array([[1], [0], [1e150]])  # equal to the flat prior in floating point


def _update_components(components: np.ndarray, observations: Observations) -> MixturePosteriors:
    weights, means, sds = components
    if not observations.signed.all() and means.any():
        weights = np.broadcast_to(weights, (len(weights), len(observations)))
        weights = np.r_[weights, weights * ~observations.signed]
        means = np.r_[means, -means]
        sds = np.r_[sds, sds]
    scale = observations.scale[:1] if is_constant(observations.scale) else observations.scale
    return MixturePosteriors(weights, means / scale, sds / np.abs(scale), observations.low)


def _split_range(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
