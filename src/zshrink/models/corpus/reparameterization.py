"""Data for stan/corpus.stan and stan/corpus_grouped.stan.

Their change of variables makes the posterior nearly a standard normal. It can't bias a fit: a
poor choice only slows the sampler.
"""

from typing import Any

import numpy as np
from scipy import special

from zshrink.models.corpus.bins import BinCounts
from zshrink.models.corpus.laplace import LaplaceApproximation
from zshrink.models.corpus.selection import get_prior_means

# The whitening replaces the metric, so the warm-up only has to find the step size.
_TUNING = {
    "metric": "unit_e",
    "iter_warmup": 60,
    "step_size": 0.2,
    "inits": 1,
    "adapt_delta": 0.88,
    "sig_figs": 6,
}
_MANY_GROUPS = 50
_MANY_CENSORED = 0.05  # as a proportion of the results
# These gave the most effective draws per leapfrog step on simulated corpora. Too large a softplus
# scale bends the ridge of the likelihood, and too small a one makes the prior steep.
_LEVEL_SD = 0.35
_CONDITIONAL_SDS = 8.0
_MARGINAL_SDS = 1.5


def get_tuning(counts: BinCounts, group_count: int) -> dict[str, Any]:
    tuning = dict(_TUNING)
    if group_count > _MANY_GROUPS:  # the steps are shorter, but 15 still span nearly half an orbit
        tuning["max_treedepth"] = 4
    elif counts.censored.sum() > _MANY_CENSORED * counts.cell_sizes.sum():
        tuning["adapt_delta"] = 0.97  # an interval fixes only a sum of weights: a curved ridge
    return tuning


def get_program_name(approximation: LaplaceApproximation) -> str:
    return "corpus_grouped" if approximation.mode.deviation.size else "corpus"


def build_stan_data(approximation: LaplaceApproximation) -> dict[str, Any]:
    posterior = approximation.posterior
    model, counts = posterior.model, posterior.counts
    data = {
        "K": len(model.shape),
        "B": len(counts.bins),
        "R": len(counts.fractions),
        "Q": model.term_count,
        "bin_probability": posterior.bin_probabilities,
        "interval_fraction": counts.fractions,
        "prior_mean": model.shape.prior_mean,
        "prior_whitener": model.shape.prior_whitener,
        "selection_mean": get_prior_means(model.term_count),
    }
    transform = _build_transform(approximation)
    if get_program_name(approximation) == "corpus":
        return data | transform | {
            "bin_count": counts.exact[0],
            "interval_count": counts.censored[0],
            "selection_basis": posterior.selection_basis * approximation.selection_scales[0],
            "use_prior": 1,
        }  # fmt: skip
    return data | transform | build_cell_data(approximation)


def build_cell_data(approximation: LaplaceApproximation) -> dict[str, Any]:
    """The data that describe the cells and their deviations."""
    posterior = approximation.posterior
    model, layout = posterior.model, posterior.model.layout
    return {
        "G": layout.group_count,
        "S": len(model.design.scaling),
        "C": layout.cell_group.size,
        "D": model.deviation_kinds.size,
        "cell_group": layout.cell_group + 1,
        "cell_stratum": layout.cell_stratum + 1,
        "bin_count": posterior.counts.exact.T,
        "interval_count": posterior.counts.censored.T,
        "selection_basis": posterior.selection_basis,
        "selection_scale": approximation.selection_scales.T,
        "scaling": model.design.scaling,
        "weight_basis": model.design.basis,
        "cell_covariate": model.design.covariates[layout.cell_stratum].T,
        "selection_loading": model.selection_loading,
        "deviation_sd": approximation.scales.deviation_sds,
    }


def _build_transform(approximation: LaplaceApproximation) -> dict[str, Any]:
    posterior, mode, expansion = (
        approximation.posterior,
        approximation.mode,
        approximation.expansion,
    )
    model, layout = posterior.model, posterior.model.layout
    size = len(model.shape)
    cell_sizes = posterior.counts.cell_sizes
    total = cell_sizes.sum()
    proportions = approximation.group_proportions

    # The average group's masses, at the level where their published total is 1
    mean_basis = model.design.basis * (model.deviation_kinds == "weights")
    mean_deviation = proportions @ mode.deviation
    mean_scaling = np.tensordot(
        np.bincount(layout.cell_stratum, cell_sizes, len(model.design.scaling)) / total,
        model.design.scaling,
        1,
    )
    probability = posterior.bin_probabilities @ mean_scaling
    coefficients = model.compute_group_selection(mode) * approximation.selection_scales
    level_weight = proportions @ np.exp(coefficients @ posterior.selection_basis.T) @ probability
    mass = mode.weights * np.exp(mean_basis @ mean_deviation)
    mass /= level_weight @ mass
    published = level_weight * mass

    information = expansion.marginal_information.copy()
    information[:size, :size] += np.outer(published, published) / _LEVEL_SD**2 - 1 / size
    covariance = np.linalg.inv(information)
    factor = np.linalg.cholesky(covariance)

    conditional_sd = mass / np.sqrt(
        expansion.data_information[:size] + total * published**2 + mass**2
    )
    marginal_sd = mass * np.sqrt(covariance.diagonal()[:size])
    scale = np.maximum(_CONDITIONAL_SDS * conditional_sd, _MARGINAL_SDS * marginal_sd)
    scale /= max(1, total / 10_000) ** 0.25
    softplus = mass / scale
    y = softplus + np.log(-np.expm1(-softplus))
    slope = special.expit(y) / softplus  # of the log masses by y

    # The conditional mode of the selection coefficients is nearly linear in the log probabilities.
    # The shear follows it, which straightens the ridge along which the two trade off.
    terms = posterior.selection_basis * approximation.selection_scales[layout.cell_group, None]
    terms -= expansion.probabilities[:, None, :] @ terms
    pull = np.einsum("c,cb,cbq->qb", cell_sizes, expansion.probabilities, terms)
    shear = np.linalg.solve(expansion.shared[size:, size:], pull)
    linear_shear = shear @ (probability * mass / (probability @ mass)[:, None])
    data = {
        "y_center": y,
        "y_factor": factor[:size, :size] / slope[:, None],
        "softplus_scale": scale,
        "level_weight": level_weight,
        "level_sd": _LEVEL_SD,
        "selection_center": mode.selection + shear @ np.log(probability @ mass),
        "selection_factor": factor[size:] + linear_shear @ factor[:size],
        "selection_shear": shear,
    }
    if not mode.deviation.size:
        return data

    mean_shift = mean_basis - published @ mean_basis
    local_factor = np.linalg.cholesky(expansion.local_covariance)
    return data | {
        "y_center": y - mean_shift @ mean_deviation / slope,
        "y_shear": mean_shift / slope[:, None],
        "selection_center": data["selection_center"] - linear_shear @ mean_shift @ mean_deviation,
        "selection_correction": linear_shear @ mean_shift,
        "mean_probability": probability,
        "group_proportion": proportions,
        "mean_basis": mean_basis,
        "deviation_center": mode.deviation.T,
        "deviation_slope": np.moveaxis(expansion.slopes @ factor, 0, -1),
        "deviation_factor": np.moveaxis(local_factor, 0, -1),
    }
