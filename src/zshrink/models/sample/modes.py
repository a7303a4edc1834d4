"""Finding the modes of a sample's posterior, and fitting a proposal to them.

There can be several: at the data and at a prior that contradicts them, at each cluster of values,
and with the outliers wider or narrower than the other values.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from scipy.special import log_softmax

from zshrink.fits.location_prior import approximate_with_normals
from zshrink.models.sample.likelihood import SampleModel
from zshrink.models.sample.reparameterization import Proposal, refine_proposal

_SIGMA_GRID_SIZE = 60
_SMALL_SAMPLE_SIZE = 10  # up to this size, any one value can have a mode of its own
_MAX_ITERATIONS = 60
_DIFFERENCE_STEP = 0.25  # SDs
_STEP_LENGTHS = np.r_[0, 2.0 ** np.arange(-6, 7)]
_MAX_LOG_MASS_RATIO = 20.0  # a mode with this much less log mass than the largest is dropped
_MAX_UNMERGED_MODES = 30  # refinement chooses among duplicates better, but at a cubic cost

type Objective = Callable[[np.ndarray, np.ndarray], np.ndarray]


def fit_proposal(model: SampleModel, values: np.ndarray, counts: np.ndarray) -> Proposal:
    """A proposal that approximates the posterior of a sample with each value `counts` times."""
    log_posterior = partial(model.compute_log_posterior, values=values, counts=counts)
    log_scales = model.compute_log_scales(values)
    data_range = np.ptp(values) or np.exp(log_scales.max())
    normals = approximate_with_normals(model.priors["mu"], values, data_range)
    prior_means, prior_sds, log_heights = normals
    locations = _list_start_locations(model, values, counts)
    combinations = product(range(prior_means.size), locations, _list_start_shapes(model))
    normal_index, location, shape = map(np.array, zip(*combinations, strict=True))
    starts = Proposal(
        weights=np.ones(normal_index.size),
        conditional_normals=np.c_[location, np.c_[prior_means, prior_sds**-2][normal_index]],
        means=np.pad(shape, [(0, 0), (2, 0)]),
        cholesky_factors=np.tile(0.1 * np.eye(len(model.priors)), (normal_index.size, 1, 1)),
        bounds=np.transpose([coordinate.bounds for coordinate in model.coordinates]),
    )

    def compute_objective(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The log density of x, times the responsibility of each start's normal for the prior."""
        selected = starts.select_components(rows)
        with np.errstate(all="ignore"):
            z = selected.to_coordinates(x)
            terms = log_heights - ((z[..., :1] - prior_means) / prior_sds) ** 2 / 2
            log_weight = log_softmax(terms, axis=-1)[np.arange(rows.size), :, normal_index[rows]]
            total = log_posterior(z) + selected.standardize_coordinates(z)[1] + log_weight
        return np.where(np.isfinite(total), total, -np.inf)

    x = np.repeat(starts.means[:, None], _SIGMA_GRID_SIZE, axis=1)
    x[..., 1] = np.linspace(log_scales.min() - 2, log_scales.max() + 2, _SIGMA_GRID_SIZE)
    grid = compute_objective(np.arange(len(x)), x)
    padded = np.pad(grid, [(0, 0), (1, 1)], constant_values=-np.inf)
    rows, columns = np.nonzero((grid > padded[:, :-2]) & (grid >= padded[:, 2:]))
    modes = replace(starts.select_components(rows), means=x[rows, columns])
    log_mass = _maximize_log_density(compute_objective, rows, modes)
    modes = replace(modes, weights=np.exp(log_mass - log_mass.max()))
    kept = np.flatnonzero(log_mass > log_mass.max() - _MAX_LOG_MASS_RATIO)
    modes = modes.select_components(kept)
    if kept.size > _MAX_UNMERGED_MODES:
        modes = _drop_duplicate_modes(modes)
    # Narrow outliers put a spike at every value, which needs a component of its own.
    return refine_proposal(modes, log_posterior, cover_lower_tail=_has_narrow_outliers(model))


def _drop_duplicate_modes(modes: Proposal) -> Proposal:
    """Of starts that differ only in location and reached one mode, keep the nearest to it."""
    modes = modes.select_components(np.argsort(np.abs(modes.means[:, 0])))
    x, _ = modes.standardize_coordinates(modes.to_coordinates(modes.means[:, None])[:, 0])
    u = (x - modes.means[:, None]) @ np.linalg.inv(modes.cholesky_factors).mT
    normals = modes.conditional_normals[:, 1:]
    is_duplicate = (np.abs(u).max(axis=-1) < 0.5) & (normals[:, None] == normals).all(axis=-1)
    return modes.select_components(~np.triu(is_duplicate, 1).any(axis=0))


def _list_start_locations(
    model: SampleModel, values: np.ndarray, counts: np.ndarray
) -> list[tuple[float, float]]:
    """Where the likelihood may concentrate mu, and with the precision of how many values."""
    size = counts.sum()
    centers = [values @ (counts / size)]
    if model.likelihood != "normal":
        quantiles = np.quantile(values, [0.1, 0.5, 0.9], weights=counts, method="inverted_cdf")
        is_small = values.size <= _SMALL_SAMPLE_SIZE
        centers += list(values) if is_small else [*quantiles, values[counts.argmax()]]
    locations = [(center, size) for center in dict.fromkeys(centers)]
    mu = model.priors["mu"]
    if mu.proper and (model.likelihood != "normal" or not mu.family.startswith("normal")):
        locations.append((mu.median(), 0.0))  # the prior may dominate the data
    return locations


def _list_start_shapes(model: SampleModel) -> list[list[float]]:
    """Starting values of the coordinates after mu and sigma."""
    shapes = [
        [np.log(x.prior.median()) if x.power else x.prior.median() for x in model.coordinates[2:]]
    ]
    if _has_narrow_outliers(model):
        shapes.append([0.0, np.log(model.shape_offset)])
    return shapes


def _has_narrow_outliers(model: SampleModel) -> bool:
    return model.likelihood == "contaminated" and model.shape_offset < 1


def _maximize_log_density(objective: Objective, rows: np.ndarray, modes: Proposal) -> np.ndarray:
    """Move each component to its Laplace approximation, in place, and return its log mass.

    This is Newton's method on all starts at once, with finite differences in units of the latest
    covariance, so no scale has to be known.
    """
    dimension = modes.means.shape[1]
    signs = np.array(list(product((1, -1), repeat=2)))
    first, second = _DIFFERENCE_STEP * signs.T[..., None, None, None] * np.eye(dimension)
    stencil = (first.swapaxes(1, 2) + second).reshape(-1, dimension)
    log_density = np.empty(rows.size)
    active = np.arange(rows.size)
    for _ in range(_MAX_ITERATIONS):
        x = modes.means[active, None]
        values = objective(rows[active], x + stencil @ modes.cholesky_factors[active].mT)
        values = values.clip(-1e300).reshape(-1, 4, dimension, dimension)
        gradient = np.linalg.diagonal(values[:, 0] - values[:, 3]) / (4 * _DIFFERENCE_STEP)
        hessian = np.einsum("s,ksij->kij", signs.prod(axis=1), values) / (4 * _DIFFERENCE_STEP**2)
        curvatures, directions = np.linalg.eigh(-hessian)
        curvatures = np.abs(curvatures).clip(0.1, 100)
        whitening = directions / np.sqrt(curvatures[:, None])
        modes.cholesky_factors[active] @= whitening
        step = gradient[:, None] @ whitening
        step /= np.maximum(np.abs(step).max(axis=2, keepdims=True) / 100, 1)
        trials = x + _STEP_LENGTHS[:, None] * step @ modes.cholesky_factors[active].mT
        values = objective(rows[active], trials)
        modes.means[active] = trials[np.arange(active.size), values.argmax(axis=1)]
        log_density[active] = values.max(axis=1)
        is_rescaled = np.abs(np.log(curvatures)).max(axis=1) > 1
        active = active[is_rescaled | (log_density[active] > values[:, 0] + 0.02)]
        if not active.size:
            break
    return log_density + np.linalg.slogdet(modes.cholesky_factors).logabsdet
