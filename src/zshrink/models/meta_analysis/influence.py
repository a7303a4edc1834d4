"""Leave-one-study-out posteriors, and each row's leave-one-out predictive density."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import special

from zshrink.errors import InputError
from zshrink.models.meta_analysis.analysis import Analysis
from zshrink.models.meta_analysis.bias import draw_adjusted_posterior
from zshrink.models.meta_analysis.exact import COARSE_TOLERANCE, integrate_model
from zshrink.models.meta_analysis.likelihood import compute_cluster_log_likelihood
from zshrink.models.meta_analysis.model import MetaModel, Parameters
from zshrink.models.meta_analysis.predictive import compute_log_likelihood
from zshrink.utils.progress import track_progress

# Reweighting is as good as a refit for a study that is a small part of the evidence.
_MIN_REWEIGHTED_STUDIES = 20
_MIN_RELATIVE_ESS = 0.7


def compute_left_out_quantiles(
    analysis: Analysis,
    draws: Parameters,
    probabilities: np.ndarray,
    sample_refit: Callable[[Analysis], Parameters],
) -> np.ndarray:
    """For each study left out, the quantiles of mu and then the median of tau; NaN if none."""
    results = np.full((analysis.model.cluster_count, probabilities.size + 1), np.nan)
    for index in track_progress(range(len(results)), "Leaving out studies"):
        weights = _compute_importance_weights(analysis.model, draws, index)
        if weights is not None:
            results[index] = _summarize_draws(draws, probabilities, weights)
            continue
        reduced = analysis.drop_cluster(index)
        model = reduced.model
        if model.bias is not None:
            with suppress(InputError):  # one study may leave a posterior too diffuse to integrate
                results[index] = _summarize_draws(draw_adjusted_posterior(model), probabilities)
        elif _has_posterior(model) and model.has_exact_posterior:
            *sds, mu = integrate_model(model, COARSE_TOLERANCE).marginals
            results[index] = np.r_[mu.ppf(probabilities), sds[0].ppf(np.array(0.5)) if sds else 0]
        elif _has_posterior(model):
            results[index] = _summarize_draws(sample_refit(reduced), probabilities)
    return results


def compute_left_out_density(model: MetaModel, row: int) -> float | None:
    """log p(row | the other rows), as a ratio of marginal likelihoods; None if there is none."""
    if not model.has_exact_posterior:
        return None
    reduced = model.select_rows(np.arange(model.se.size) != row)
    if not _has_posterior(reduced):
        return None
    log_marginal_likelihood = integrate_model(model, COARSE_TOLERANCE).log_marginal_likelihood
    if not reduced.se.size:
        return log_marginal_likelihood
    return (
        log_marginal_likelihood - integrate_model(reduced, COARSE_TOLERANCE).log_marginal_likelihood
    )


def _has_posterior(model: MetaModel) -> bool:
    return model.mu_prior.proper or model.has_bounded_likelihood


def _compute_importance_weights(
    model: MetaModel, draws: Parameters, index: int
) -> np.ndarray | None:
    """Weights that remove a study from the draws, if they leave enough effective draws."""
    is_multilevel_count_model = model.counts is not None and model.cluster is not None
    if model.cluster_count < _MIN_REWEIGHTED_STUDIES or is_multilevel_count_model:
        return None
    rows = np.flatnonzero(model.cluster_index == index)
    if model.cluster is None:
        log_likelihood = compute_log_likelihood(model, draws, rows)
    else:
        log_likelihood = compute_cluster_log_likelihood(model.select_rows(rows), draws)
    weights = special.softmax(-log_likelihood[:, 0])
    return weights if 1 / (weights @ weights) > _MIN_RELATIVE_ESS * weights.size else None


def _summarize_draws(
    draws: Parameters, probabilities: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    mu = np.quantile(draws["mu"], probabilities, weights=weights, method="inverted_cdf")
    return np.r_[mu, np.quantile(draws["tau"], 0.5, weights=weights, method="inverted_cdf")]
