"""Densities and simulations of a meta-analysis's observations, and its prediction as a prior."""

import numpy as np
from scipy import special

from zshrink.models.meta_analysis import bias
from zshrink.models.meta_analysis.exact import NormalAverage
from zshrink.models.meta_analysis.likelihood import compute_row_log_likelihood
from zshrink.models.meta_analysis.model import MetaModel, Parameters, compute_total_sd
from zshrink.priors.mixture import NormalMixture

_INITIAL_SDS = np.array([0.6, 1, 2, 6])
_MIN_SD = 0.3  # keeps a component from collapsing onto one extreme quantile
_QUANTILE_COUNT = 1000
_EM_ITERATIONS = 100


def compute_log_likelihood(model: MetaModel, draws: Parameters, rows: np.ndarray) -> np.ndarray:
    """The log likelihood of `rows` at each draw, with each row's own effect integrated out."""
    if model.bias is not None:
        return bias.compute_log_likelihood(model.select_rows(rows), draws)
    if model.counts is None:
        related = np.flatnonzero(np.isin(model.cluster_index, model.cluster_index[rows]))
        values = compute_row_log_likelihood(model.select_rows(related), draws)
        return values[..., np.searchsorted(related, rows)]
    means = model.select_rows(rows).compute_fitted_means(draws)
    if model.cluster is not None:
        means += draws["cluster_effect"][..., model.cluster[rows]]
    sd = draws["tau" if model.cluster is None else "tau_within"]
    studies = [model.counts.studies[row] for row in rows]
    columns = [study.compute_log_marginal(means[..., i], sd) for i, study in enumerate(studies)]
    return np.stack(columns, axis=-1)


def simulate_observations(
    model: MetaModel, draws: Parameters, rng: np.random.Generator
) -> np.ndarray:
    """Each row's estimate, or its treatment arm's events, in a new study of the same design."""
    if model.bias is not None:
        return bias.simulate_estimates(model, draws, rng)
    theta = model.compute_fitted_means(draws)
    for name, index in (("tau", model.cluster_index), ("tau_within", np.arange(model.se.size))):
        if name in model.sd_names:
            deviations = rng.standard_normal((*theta.shape[:-1], index.max() + 1))
            theta += draws[name][..., None] * deviations[..., index]
    observations = theta + model.se * rng.standard_normal(theta.shape)
    if model.counts is not None:
        for row in np.flatnonzero(model.counts.has_counts).tolist():
            observations[..., row] = model.counts.simulate_events(row, theta[..., row], rng)
    return observations


def draw_prior_parameters(model: MetaModel, size: int, rng: np.random.Generator) -> Parameters:
    """Draws of each parameter whose prior is proper, and of the quantities that follow."""
    draws = {"tau": np.zeros(size)}
    if model.tau_prior is not None:
        draws |= {name: model.tau_prior.rvs(size, rng) for name in model.sd_names}
    if model.bias is not None:
        draws |= bias.draw_prior(model.bias, size, rng)
    if model.mu_prior.proper:
        draws["mu"] = model.mu_prior.rvs(size, rng)
        draws["theta_new"] = rng.normal(draws["mu"], compute_total_sd(draws))
        if model.moderators is not None:
            slopes = rng.normal(0, model.slope_sd, (size, model.predictors.shape[1]))
            draws["beta"] = np.c_[draws["mu"], slopes] @ model.moderators.coefficient_matrix.T
    return draws


def fit_predictive_mixture(draws: Parameters) -> NormalMixture:
    """A new study's effect as a mixture of normals, by expectation-maximization on quantiles."""
    prediction = NormalAverage(draws["mu"], compute_total_sd(draws))
    values = prediction.ppf((np.arange(_QUANTILE_COUNT) + 0.5) / _QUANTILE_COUNT)
    lower, center, upper = np.quantile(values, special.ndtr([-1, 0, 1]))
    scale = (upper - lower) / 2
    x = (values - center) / scale
    sds = _INITIAL_SDS
    means = np.zeros(sds.size)
    weights = np.full(sds.size, 1 / sds.size)
    for _ in range(_EM_ITERATIONS):
        log_density = (
            np.log(weights / sds)[:, None] - ((x - means[:, None]) / sds[:, None]) ** 2 / 2
        )
        responsibility = special.softmax(log_density, axis=0) + 1e-12
        totals = responsibility.sum(axis=1)
        weights = totals / totals.sum()
        means = responsibility @ x / totals
        variances = (responsibility * (x - means[:, None]) ** 2).sum(axis=1) / totals
        sds = np.maximum(np.sqrt(variances), _MIN_SD)
    return NormalMixture(weights, center + scale * means, scale * sds)


def compute_information(prior: NormalMixture) -> float:
    """The expected value of minus the second derivative of the log density, under the prior."""
    nodes, node_weights = np.polynomial.hermite_e.hermegauss(60)
    x = (prior.means[:, None] + prior.sds[:, None] * nodes)[..., None]
    z = (x - prior.means) / prior.sds
    responsibility = special.softmax(np.log(prior.weights / prior.sds) - z**2 / 2, axis=-1)
    score = (responsibility * z / prior.sds).sum(axis=-1)
    return float(prior.weights @ score**2 @ node_weights / node_weights.sum())
