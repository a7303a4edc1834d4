"""The data for pool.stan and pool_counts.stan, with the tuning of their changes of variable."""

from typing import Any

import numpy as np
from scipy import special

from zshrink.fits.location_prior import approximate_with_normals
from zshrink.inference.counts import build_conditional_terms
from zshrink.models.meta_analysis.counts import CountLikelihood
from zshrink.models.meta_analysis.exact import integrate_model
from zshrink.models.meta_analysis.likelihood import build_columns
from zshrink.models.meta_analysis.model import MetaModel
from zshrink.priors.families import Flat
from zshrink.priors.stan_data import build_prior_data

_NORMAL_SCORES = np.array([-4.5, -3.5, -2, -1, 0, 1, 2, 3.5, 4.5])
_TOLERANCE = 1e-2  # only the sampler's efficiency depends on it


def build_stan_data(model: MetaModel) -> dict[str, Any]:
    normal = model.normal_approximation
    order, starts = model.cluster_layout
    sd_support = model.tau_prior.support if model.tau_prior else (0, np.inf)
    sd_marginals = integrate_model(normal, _TOLERANCE).marginals[:-1]
    sd_quantiles = np.reshape(
        [marginal.ppf(special.ndtr(_NORMAL_SCORES)) for marginal in sd_marginals],
        (-1, _NORMAL_SCORES.size),
    )
    center = build_columns(normal)[1]
    data = {
        "N": model.se.size,
        "estimate": normal.estimate,
        "se": normal.se,
        "P": model.predictors.shape[1],
        "predictors": model.predictors,
        "C": model.cluster_count,
        "cluster": model.cluster_index + 1,
        "by_cluster": order + 1,
        "cluster_starts": np.r_[starts, order.size] + 1,
        "S": len(model.sd_names),
        **build_prior_data([model.mu_prior, model.tau_prior or Flat()]),
        "mu_support": list(model.mu_prior.support),
        "sd_support": list(sd_support),
        "slope_sd": model.slope_sd,
        "center": center,
        **_build_sd_transform(sd_quantiles, sd_support),
    }
    if model.counts is None:
        data_scale = model.se.min() + sd_quantiles[:, _NORMAL_SCORES == 2].sum()
        components = approximate_with_normals(model.mu_prior, model.estimate, data_scale)
        return data | _build_components(*components)
    mean, sd = 0.0, np.inf
    if model.mu_prior.proper:
        lower, mean, upper = model.mu_prior.ppf(special.ndtr([-1, 0, 1]))
        sd = max((upper - lower) / 2, abs(center - mean) / 2)
    components = np.array([[mean], [sd], [0]])
    return data | _build_components(*components) | _build_count_data(model.counts)


def _build_sd_transform(quantiles: np.ndarray, support: tuple[float, float]) -> dict[str, Any]:
    """Piecewise linear maps from standard normal quantiles to those of each unconstrained SD."""
    lower, upper = support
    above_lower = np.maximum(quantiles - lower, 1e-300)
    unconstrained = np.log(above_lower)
    if np.isfinite(upper):
        below_upper = np.maximum(upper - quantiles, 1e-300)
        unconstrained -= np.log(below_upper)
    slopes = np.maximum(np.diff(unconstrained) / np.diff(_NORMAL_SCORES), 1e-12)
    return {
        "J": _NORMAL_SCORES.size - 2,
        "sd_knots": _NORMAL_SCORES[1:-1],
        "sd_intercept": unconstrained[:, 0] - slopes[:, 0] * _NORMAL_SCORES[0],
        "sd_slope": slopes[:, 0],
        "sd_slope_changes": np.diff(slopes),
    }


def _build_components(
    means: np.ndarray, sds: np.ndarray, log_heights: np.ndarray
) -> dict[str, Any]:
    return {
        "K": means.size,
        "component_means": means,
        "component_precisions": sds**-2,
        "component_log_heights": log_heights,
    }


def _build_count_data(likelihood: CountLikelihood) -> dict[str, Any]:
    counts = np.nan_to_num(likelihood.counts, nan=1)
    events = counts[:, ::2].astype(int)
    is_rate = likelihood.measure == "IRR"
    sizes = events if is_rate else counts[:, 1::2].astype(int)
    data: dict[str, Any] = {
        "events": events,
        "sizes": sizes,
        "log_time_ratio": np.log(counts[:, 1] / counts[:, 3]),
    }
    is_informative = likelihood.has_counts & likelihood.bounded_sides.any(axis=1)
    masks = {
        "odds": is_informative & (likelihood.measure == "OR"),
        "risk": is_informative & (likelihood.measure == "RR"),
        "rate": is_informative & is_rate,
        "normal": ~likelihood.has_counts,
    }
    for name, mask in masks.items():
        data[f"N_{name}"] = int(mask.sum())
        data[f"{name}_rows"] = np.flatnonzero(mask) + 1
    cells = np.stack([events, sizes - events], axis=-1).reshape(-1, 4)
    terms = [
        np.array(build_conditional_terms(table)) if is_used else np.empty((2, 0))
        for table, is_used in zip(cells, masks["odds"], strict=True)
    ]
    data["term_offset"], data["term_log_weight"] = np.hstack(terms)
    data["term_starts"] = np.cumsum([1, *(table.shape[1] for table in terms)])
    data["M"] = data["term_offset"].size
    data["reported_estimate"] = likelihood.estimate[masks["normal"]]
    data["reported_se"] = likelihood.se[masks["normal"]]
    return data
