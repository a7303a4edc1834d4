"""The posterior of a meta-analysis by quadrature over mu and the SDs, without Stan."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np
from scipy import special

from zshrink.models.meta_analysis.grid import Axis, Grid, Marginal, integrate_posterior
from zshrink.models.meta_analysis.likelihood import (
    compute_coefficient_posterior,
    compute_mean_likelihood,
)
from zshrink.models.meta_analysis.model import MetaModel, Parameters, compute_total_sd
from zshrink.priors.base import Distribution
from zshrink.priors.mixture import NormalMixture

# These bound a panel's highest polynomial terms. The error in a probability is far smaller.
_TOLERANCE = 1e-4
COARSE_TOLERANCE = 2e-3
_MU_BREAKPOINTS = np.array([-30, -14, -8, -5, -3, -2, -1, 0, 1, 2, 3, 5, 8, 14, 30])
_TAU_BREAKPOINTS = np.array([-16, -8, -4, -2, -1, 0, 1, 2, 4, 8, 16])
_COARSE_MU_BREAKPOINTS = np.array([-30, -8, -4, -2, -0.7, 0.7, 2, 4, 8, 30])
_COARSE_TAU_BREAKPOINTS = np.array([-6, -2, 0, 2, 6])
_LOG_TAU_RANGE = 28.0
_MIN_POINT_COUNT = 4000
_NOISE_COUNT = 16  # normal deviates for each point


@lru_cache(maxsize=16)
def build_lattice(size: int, dimension: int) -> np.ndarray:
    """Low-discrepancy points in the unit cube, shaped (dimension, size): a Kronecker sequence."""
    generators = np.r_[1 / size, (np.sqrt([5, 2, 3, 7, 11])[: dimension - 1] + 1) / 2]
    return np.outer(generators, np.arange(size) + 0.5) % 1


@lru_cache(maxsize=16)
def _build_noise(size: int) -> np.ndarray:
    """Stratified standard normal deviates, for each of the lattice's points."""
    shifts = build_lattice(size, 4)[-1]
    return special.ndtri((np.arange(_NOISE_COUNT) + shifts[:, None]) / _NOISE_COUNT)


@dataclass(frozen=True)
class NormalAverage:
    """The posterior of a quantity that is Normal(means, sds) at equally likely lattice points."""

    means: np.ndarray
    sds: np.ndarray
    moments: tuple[float, float] | None = None

    def mean(self) -> float:
        return self.moments[0] if self.moments else float(self.means.mean())

    def std(self) -> float:
        if self.moments:
            return self.moments[1]
        return float(np.sqrt(self.means.var() + np.mean(self.sds**2)))

    def ppf(self, q: np.ndarray) -> np.ndarray:
        noise = _build_noise(self.means.size)
        values = np.sort(self.means[:, None] + self.sds[:, None] * noise, axis=None)
        return values[np.minimum(q * values.size, values.size - 1).astype(np.intp)]


@dataclass(frozen=True)
class ExactPosterior:
    """The `marginals` of mu and the SDs, and equally likely `points` of their joint posterior."""

    model: MetaModel
    marginals: dict[str, Marginal]
    points: Parameters

    @cached_property
    def prediction(self) -> Marginal | NormalAverage:
        """The posterior of a new study's effect."""
        mu, *sds = self.marginals.values()
        if not sds:
            return mu
        variance = mu.std() ** 2 + sum(sd.std() ** 2 + sd.mean() ** 2 for sd in sds)
        mean = mu.mean() if sds[0].tail_index > 1 else np.nan
        moments = (mean, np.sqrt(variance))
        return NormalAverage(self.points["mu"], compute_total_sd(self.points), moments)

    @cached_property
    def coefficient_posterior(self) -> tuple[np.ndarray, np.ndarray]:
        return compute_coefficient_posterior(self.model, self.points)

    def compute_contrasts(self, contrasts: np.ndarray) -> list[NormalAverage]:
        """The posterior of each row of `contrasts` times the coefficients of a meta-regression."""
        mean, factor = self.coefficient_posterior
        sds = np.linalg.norm(contrasts @ factor, axis=-1)
        return list(map(NormalAverage, contrasts @ mean.T, sds.T, strict=True))


def compute_exact_posterior(model: MetaModel, point_count: int = 0) -> ExactPosterior:
    """The posterior, with at least `point_count` points."""
    is_fast = model.counts is None and len(model.sd_names) < 2
    grid = integrate_model(model, _TOLERANCE if is_fast else COARSE_TOLERANCE)
    names = [*model.sd_names, "mu"]
    mu_index, sd_index = _compute_tail_indices(model)
    marginals = {"mu": replace(grid.marginals[-1], tail_index=mu_index)}
    for name, marginal in zip(model.sd_names, grid.marginals, strict=False):
        marginals[name] = replace(marginal, tail_index=sd_index)
    uniforms = build_lattice(max(point_count, _MIN_POINT_COUNT), len(names))
    points = dict(zip(names, grid.transform_uniforms(uniforms), strict=True))
    return ExactPosterior(model, marginals, points)


def integrate_model(model: MetaModel, tolerance: float) -> Grid:
    """The posterior on a grid, with an axis for each SD and then one for mu."""
    is_normal = model.counts is None
    likelihood = _compute_normal_log_likelihood if is_normal else _compute_count_log_likelihood
    axes = _build_axes(model.normal_approximation, is_coarse=tolerance >= COARSE_TOLERANCE)
    return integrate_posterior(partial(likelihood, model), axes, tolerance)


def _compute_tail_indices(model: MetaModel) -> tuple[float, float]:
    """The orders from which the moments of mu, and of the SDs, are infinite."""
    study_count = model.cluster_count
    if model.counts is not None:
        study_count = int(model.counts.bounded_sides.all(axis=1).sum())
    # Far out, the likelihood falls as 1 / tau for each study, but for one that a flat mu absorbs.
    index = np.inf if model.tau_prior is None else model.tau_prior.tail_index + study_count
    if model.mu_prior.proper:
        return index + model.mu_prior.tail_index, index
    return index - 1, index - 1


def _compute_normal_log_likelihood(model: MetaModel, *nodes: np.ndarray) -> np.ndarray:
    *sds, mu = nodes
    tau, tau_within = [*sds, np.zeros(1), np.zeros(1)][:2]
    given = compute_mean_likelihood(model, tau, tau_within)
    average = given.average[..., None]
    log_likelihood = np.square(mu - average)
    log_likelihood *= -given.precision[..., None] / 2
    log_likelihood += given.log_residual[..., None]
    return log_likelihood.reshape([axis.size for axis in nodes])


def _compute_count_log_likelihood(model: MetaModel, *nodes: np.ndarray) -> np.ndarray:
    assert model.counts is not None
    # Adjacent panels share a node, which is evaluated once.
    distinct = [np.unique_inverse(axis) for axis in nodes]
    *sds, mu = np.ix_(*(axis.values for axis in distinct))
    tau = sds[0] if sds else np.zeros(1)
    total = sum(
        repeats * study.compute_log_marginal(mu, tau)
        for study, repeats in Counter(model.counts.studies).items()
    )
    return np.asarray(total)[np.ix_(*(axis.inverse_indices for axis in distinct))]


def _build_axes(model: MetaModel, is_coarse: bool) -> list[Axis]:
    """Initial panels about a rough mode: an axis for each SD, and then one for mu."""
    axes = []
    tau = np.zeros(1)
    if model.tau_prior is not None:
        log_tau = _find_log_tau_mode(model, model.tau_prior)
        width = min(1.0, 4 / np.sqrt(model.cluster_count))
        inner = _COARSE_TAU_BREAKPOINTS if is_coarse else _TAU_BREAKPOINTS
        breakpoints = log_tau + np.r_[-_LOG_TAU_RANGE, width * inner, _LOG_TAU_RANGE]
        quantiles = np.maximum(model.tau_prior.ppf([1e-9, 0.5]), 1e-140)
        axis = Axis(model.tau_prior, breakpoints).add_breakpoints(quantiles)
        axes = [axis] * len(model.sd_names)
        tau = np.exp([log_tau])
    given = compute_mean_likelihood(model, tau, np.zeros(1))
    breakpoints = _COARSE_MU_BREAKPOINTS if is_coarse else _MU_BREAKPOINTS
    mu_axis = Axis(
        model.mu_prior, breakpoints, given.average.item(), given.precision.item() ** -0.5
    )
    return [*axes, mu_axis.add_breakpoints(_get_prior_breakpoints(model.mu_prior))]


def _find_log_tau_mode(model: MetaModel, prior: Distribution) -> float:
    """The mode of log tau on a coarse grid, if mu is flat and the rows are independent."""
    median = max(prior.median(), 1e-100)
    low = min(model.se.min(), median) / 10
    high = max(np.ptp(model.estimate), median) * 2
    tau = np.exp(np.linspace(np.log(low), np.log(high), 60))
    given = compute_mean_likelihood(replace(model, cluster=None), tau, np.zeros(1))
    log_density = (given.log_residual - np.log(given.precision) / 2)[:, 0]
    return float(np.log(tau[np.argmax(log_density + prior.logpdf(tau) + np.log(tau))]))


def _get_prior_breakpoints(prior: Distribution) -> np.ndarray:
    if not prior.proper:
        return np.empty(0)
    if isinstance(prior, NormalMixture):
        return prior.means
    return np.r_[prior.median(), prior.breakpoints, prior.support]
