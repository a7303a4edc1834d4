"""A mixture of normals that approximates a sample's posterior, as `stan/sample.stan` takes it.

The proposal affects how efficiently Stan samples, and never what it samples.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, softmax

from zshrink.priors.base import ArrayFunction

_SAMPLES_PER_DIMENSION = 500  # in each iteration
_MAX_ITERATIONS = 12
_IMPORTANCE_DF = 5.0  # importance sampling needs heavier tails than the posterior has
_TARGET_DIVERGENCE = 0.025  # Kullback-Leibler, for each dimension
_MIN_DIVERGENCE_GAIN = 0.005  # a component that saves less is removed
_MAX_COMPONENTS = 10  # more are kept if there are more modes, but none is added
_MIN_WEIGHT = 1e-5

_logsumexp = np.logaddexp.reduce  # SciPy's has more overhead than these arrays have work


@dataclass(frozen=True)
class Proposal:
    """A mixture whose component k is a multivariate normal in standardized coordinates x.

    x is the model's coordinates z, with mu standardized given sigma, and with `bounds` removed.
    A row of `conditional_normals` defines that standardization: the mean and size of a normal
    sample, and the mean and precision of a normal prior. The axes of x are (component, point,
    coordinate).
    """

    weights: np.ndarray
    conditional_normals: np.ndarray
    means: np.ndarray
    cholesky_factors: np.ndarray
    bounds: np.ndarray

    def select_components(self, rows: np.ndarray) -> Proposal:
        arrays = {name: array[rows] for name, array in vars(self).items() if name != "bounds"}
        return replace(self, **arrays)

    def to_coordinates(self, x: np.ndarray) -> np.ndarray:
        z = clip_smoothly(x, 1.0, self.bounds)
        mean, sd = self._condition_mu(z[..., 1])
        z[..., 0] = clip_smoothly(mean + sd * x[..., 0], sd, self.bounds[:, 0])
        return z

    def standardize_coordinates(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x, and the log of the Jacobian determinant of z with respect to x."""
        mean, sd = self._condition_mu(z[..., 1])
        x = np.empty((*sd.shape, z.shape[-1]))
        x[..., 1:], log_slopes = _invert_smooth_clip(z[..., 1:], 1.0, self.bounds[:, 1:])
        unbounded_mu, log_slope = _invert_smooth_clip(z[..., 0], sd, self.bounds[:, 0])
        x[..., 0] = (unbounded_mu - mean) / sd
        return x, np.log(sd) + log_slope + log_slopes.sum(axis=-1)

    def compute_log_densities(
        self, x: np.ndarray, log_jacobian: np.ndarray, df: float | None = None
    ) -> np.ndarray:
        """Each component's log density of z; with `df`, that of its multivariate t."""
        half = x.shape[-1] / 2
        u = (x - self.means[:, None]) @ np.linalg.inv(self.cholesky_factors).mT
        squares = np.einsum("kmd,kmd->km", u, u)
        if df is None:
            kernel = -squares / 2 - half * np.log(2 * np.pi)
        else:
            constant = gammaln(df / 2 + half) - gammaln(df / 2) - half * np.log(df * np.pi)
            kernel = constant - (df / 2 + half) * np.log1p(squares / df)
        return kernel - np.linalg.slogdet(self.cholesky_factors).logabsdet[:, None] - log_jacobian

    def _condition_mu(self, log_sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and SD of mu given sigma, with the mean moved inside the bounds."""
        sample_mean, size, prior_mean, prior_precision = self.conditional_normals.T[..., None]
        precision = size * np.exp(-2 * log_sigma) + prior_precision
        mean = sample_mean + (prior_mean - sample_mean) * prior_precision / precision
        sd = precision**-0.5
        return clip_smoothly(mean, sd, self.bounds[:, 0]), sd


def clip_smoothly(x: np.ndarray, scale: np.ndarray | float, bounds: np.ndarray) -> np.ndarray:
    """A bijection onto the interval `bounds`: a softplus at each bound, and x far from both."""
    if np.isinf(bounds).all():
        return x.copy()
    lower, upper = (np.log1p(np.exp(-np.abs(x - bound) / scale)) for bound in bounds)
    return x.clip(*bounds) + scale * (lower - upper)


def _invert_smooth_clip(
    z: np.ndarray, scale: np.ndarray | float, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `clip_smoothly`, and the log of the slope of z."""
    if np.isinf(bounds).all():
        return z, np.zeros_like(z)
    distances = (z - bounds[0], bounds[1] - z, bounds[1] - bounds[0])
    lower, upper, width = (np.log(-np.expm1(-distance / scale)) for distance in distances)
    return z + scale * (lower - upper), lower + upper - width


class ImportanceSample(NamedTuple):
    """Weighted points z from a posterior, with its normalized log density at each."""

    z: np.ndarray
    log_weights: np.ndarray
    log_density: np.ndarray
    log_marginal_likelihood: float


def draw_importance_sample(
    proposal: Proposal, log_posterior: ArrayFunction, count: int, seed: int = 0
) -> ImportanceSample:
    """Every component contributes equally many points, whatever its weight."""
    rng = np.random.default_rng(seed)
    component_count, dimension = proposal.means.shape
    shape = (component_count, max(count // component_count, 100))
    u = rng.standard_normal((*shape, dimension))
    u /= np.sqrt(rng.chisquare(_IMPORTANCE_DF, (*shape, 1)) / _IMPORTANCE_DF)
    with np.errstate(all="ignore"):  # points that overflow get no weight
        x = proposal.means[:, None] + u @ proposal.cholesky_factors.mT
        z = proposal.to_coordinates(x).reshape(-1, dimension)
        log_density = log_posterior(z)
        terms = proposal.compute_log_densities(*proposal.standardize_coordinates(z), _IMPORTANCE_DF)
        log_weights = log_density - _logsumexp(terms) - np.log(shape[1])
    valid = np.isfinite(log_weights) & np.isfinite(terms).all(axis=0)
    total = float(_logsumexp(log_weights[valid]))
    return ImportanceSample(z[valid], log_weights[valid] - total, log_density[valid] - total, total)


def refine_proposal(
    proposal: Proposal, log_posterior: ArrayFunction, cover_lower_tail: bool
) -> Proposal:
    """Adaptive importance sampling, towards the fewest components that fit the posterior well."""
    dimension = proposal.means.shape[1]
    count = _SAMPLES_PER_DIMENSION * dimension
    for iteration in range(_MAX_ITERATIONS):
        sample = draw_importance_sample(proposal, log_posterior, count, iteration)
        proposal = _update_components(_prune_components(proposal, sample), sample)
        if iteration == 0:
            continue
        weights = np.exp(sample.log_weights)
        terms = _compute_log_terms(proposal, sample)
        divergence_terms = weights * (sample.log_density - _logsumexp(terms))
        # The wider the range of log sigma, the steeper its lower tail is for a single component.
        steepness = max(1, 3 * np.cov(sample.z[:, 1], aweights=weights, bias=True))
        is_accurate = steepness * divergence_terms.sum() < _TARGET_DIVERGENCE * dimension
        if is_accurate and weights @ weights < 5 / weights.size:
            break
        if len(terms) < _MAX_COMPONENTS and iteration < _MAX_ITERATIONS - 3:
            worst = divergence_terms.argmax()
            proposal = _copy_component(proposal, terms[:, worst].argmax(), 0.1)
            proposal.means[-1] = proposal.standardize_coordinates(sample.z[[worst]])[0][-1, 0]
            proposal.cholesky_factors[-1] *= 0.7
            proposal = _update_components(proposal, sample)
    return _add_tail_component(proposal, sample) if cover_lower_tail else proposal


def _compute_log_terms(proposal: Proposal, sample: ImportanceSample) -> np.ndarray:
    """The log of each component's weight times its density, at each point."""
    log_densities = proposal.compute_log_densities(*proposal.standardize_coordinates(sample.z))
    return np.log(proposal.weights)[:, None] + log_densities


def _prune_components(proposal: Proposal, sample: ImportanceSample) -> Proposal:
    """Reweight the components, and remove those that the others make redundant."""
    point_weights = np.exp(sample.log_weights)
    log_densities = proposal.compute_log_densities(*proposal.standardize_coordinates(sample.z))
    rows = np.arange(len(log_densities))
    weights = proposal.weights
    while rows.size > 1:
        weights = softmax(np.log(weights)[:, None] + log_densities[rows], axis=0) @ point_weights
        rows = rows[weights > _MIN_WEIGHT]
        weights = weights[weights > _MIN_WEIGHT]
        responsibilities = softmax(np.log(weights)[:, None] + log_densities[rows], axis=0)
        log_remainder = np.log((1 - responsibilities).clip(1e-300)) @ point_weights
        loss = np.log((1 - weights).clip(1e-300)) - log_remainder
        if rows.size == 1 or loss.min() > _MIN_DIVERGENCE_GAIN:
            break
        rows = np.delete(rows, loss.argmin())
        weights = np.delete(weights, loss.argmin())
    return replace(proposal.select_components(rows), weights=weights / weights.sum())


def _update_components(proposal: Proposal, sample: ImportanceSample) -> Proposal:
    """Up to three steps of weighted EM. A component with few effective points moves little."""
    x, log_jacobian = proposal.standardize_coordinates(sample.z)
    old_means = proposal.means[:, None]
    old_covariances = proposal.cholesky_factors @ proposal.cholesky_factors.mT
    for _ in range(3 if len(x) > 1 else 1):
        terms = np.log(proposal.weights)[:, None] + proposal.compute_log_densities(x, log_jacobian)
        terms += sample.log_weights - _logsumexp(terms)
        point_weights = softmax(terms, axis=1)[:, None]
        rate = 1 / (1 + x.shape[-1] * (point_weights**2).sum(axis=2, keepdims=True))
        means = old_means + rate * (point_weights @ x - old_means)
        covariances = (point_weights * (x - means).mT) @ (x - means)
        factors = np.linalg.cholesky(rate * covariances + (1 - rate) * old_covariances)
        weights = np.exp(terms).sum(axis=1).clip(_MIN_WEIGHT / 10)
        proposal = replace(proposal, weights=weights, means=means[:, 0], cholesky_factors=factors)
    return proposal


def _add_tail_component(proposal: Proposal, sample: ImportanceSample) -> Proposal:
    """Add a wide component where the last coordinate is below -1, however little mass is there."""
    log_weights = sample.log_weights - np.logaddexp(0, 2 * (sample.z[:, -1] + 1))
    tail = sample._replace(log_weights=log_weights - _logsumexp(log_weights))
    responsibilities = softmax(_compute_log_terms(proposal, tail), axis=0)
    parent = (responsibilities @ np.exp(tail.log_weights)).argmax()
    fitted = _update_components(proposal.select_components(parent[None]), tail)
    proposal = _copy_component(proposal, parent, 0.03)
    proposal.means[-1] = fitted.means[0]
    proposal.means[-1, -1] -= 1
    proposal.cholesky_factors[-1] = 1.2 * fitted.cholesky_factors[0]
    proposal.cholesky_factors[-1, -1, -1] = max(proposal.cholesky_factors[-1, -1, -1], 1.5)
    return proposal


def _copy_component(proposal: Proposal, parent: np.intp, weight: float) -> Proposal:
    extended = proposal.select_components(np.r_[np.arange(len(proposal.weights)), parent])
    extended.weights[-1] = weight
    return extended
