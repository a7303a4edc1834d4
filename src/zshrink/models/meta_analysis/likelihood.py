"""The normal likelihood, with the studies' effects and the moderators' slopes integrated out."""

from typing import NamedTuple

import numpy as np

from zshrink.models.meta_analysis.model import MetaModel, Parameters
from zshrink.numerics.normal import LOG_SQRT_2PI

_BLOCK_VALUES = 200_000


class MeanLikelihood(NamedTuple):
    """Given the SDs, the log likelihood is log_residual - precision (mu - average)² / 2."""

    average: np.ndarray
    precision: np.ndarray
    log_residual: np.ndarray


def build_columns(model: MetaModel) -> tuple[np.ndarray, float]:
    """The columns (predictors, 1, estimate - center), and the center, which limits cancellation."""
    center = float(np.average(model.estimate, weights=model.se**-2))
    columns = np.column_stack([model.predictors, np.ones(model.se.size), model.estimate - center])
    return columns, center


def compute_cross_products(
    model: MetaModel, columns: np.ndarray, tau: np.ndarray, tau_within: float
) -> tuple[np.ndarray, np.ndarray]:
    """columns' V⁻¹ columns and log det V⁻¹ at each `tau`; V is the covariance of the estimates."""
    weight = 1 / (model.se**2 + tau_within**2)
    total = model.sum_by_cluster(weight)
    means = (model.sum_by_cluster(weight * columns.T) / total).T
    deviations = columns - means[model.cluster_index]
    between = 1 / (1 / total + tau[:, None] ** 2)
    outer = (means[:, :, None] * means[:, None, :]).reshape(total.size, -1)
    products = (between @ outer).reshape(tau.size, columns.shape[1], -1)
    if model.cluster is not None:
        products += deviations.T @ (weight[:, None] * deviations)
    log_determinant = np.log(between).sum(axis=1) + np.log(weight).sum() - np.log(total).sum()
    return products, log_determinant


def compute_mean_likelihood(
    model: MetaModel, tau: np.ndarray, tau_within: np.ndarray
) -> MeanLikelihood:
    """The likelihood of mu at each pair of SDs, shaped (tau, tau_within)."""
    columns, center = build_columns(model)
    parts = [compute_cross_products(model, columns, tau, value) for value in tau_within]
    products = np.stack([part[0] for part in parts], axis=1)
    log_determinant = np.stack([part[1] for part in parts], axis=1)
    reduced = products[..., -2:, -2:]
    if model.moderators is not None:
        precision, mixed = _compute_slope_precision(model, products), products[..., :-2, -2:]
        reduced = reduced - mixed.mT @ np.linalg.solve(precision, mixed)
        log_determinant -= np.linalg.slogdet(precision * model.slope_sd**2).logabsdet
    average = reduced[..., 0, 1] / reduced[..., 0, 0]
    sum_of_squares = reduced[..., 1, 1] - average * reduced[..., 0, 1]
    log_residual = (log_determinant - sum_of_squares) / 2 - model.se.size * LOG_SQRT_2PI
    return MeanLikelihood(center + average, reduced[..., 0, 0], log_residual)


def _compute_slope_precision(model: MetaModel, products: np.ndarray) -> np.ndarray:
    return products[..., :-2, :-2] + np.eye(model.predictors.shape[1]) / model.slope_sd**2


def compute_coefficient_posterior(
    model: MetaModel, parameters: Parameters
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients are mean + factor @ standard normals, given each draw of mu and the SDs."""
    assert model.moderators is not None
    mu = parameters["mu"]
    tau = parameters.get("tau", np.zeros_like(mu))
    columns, center = build_columns(model)
    if "tau_within" in parameters:
        pairs = zip(tau[:, None], parameters["tau_within"], strict=True)
        products = np.concatenate([compute_cross_products(model, columns, *x)[0] for x in pairs])
    else:
        products = compute_cross_products(model, columns, tau, 0.0)[0]
    precision = _compute_slope_precision(model, products)
    score = products[:, :-2, -1] - (mu - center)[:, None] * products[:, :-2, -2]
    slopes = np.linalg.solve(precision, score[..., None])[..., 0]
    factor = np.linalg.inv(np.linalg.cholesky(precision)).mT
    matrix = model.moderators.coefficient_matrix
    return np.c_[mu, slopes] @ matrix.T, matrix[:, 1:] @ factor


class _ClusterResiduals(NamedTuple):
    """Each row's residual and weight, and each cluster's mean residual and total weight."""

    residual: np.ndarray
    weight: np.ndarray
    mean: np.ndarray
    total: np.ndarray


def _compute_residuals(model: MetaModel, parameters: Parameters) -> _ClusterResiduals:
    residual = model.estimate - model.compute_fitted_means(parameters)
    if model.bias is not None:
        residual -= model.bias.direction * parameters["gamma"][..., None] * model.bias.predictor
    weight = 1 / (model.se**2 + _get_variance(parameters, "tau_within"))
    total = model.sum_by_cluster(weight)
    mean = model.sum_by_cluster(weight * residual) / total
    return _ClusterResiduals(residual, weight, mean, total)


def _get_variance(parameters: Parameters, name: str) -> np.ndarray:
    return parameters[name][..., None] ** 2 if name in parameters else np.zeros(1)


def compute_cluster_log_likelihood(model: MetaModel, parameters: Parameters) -> np.ndarray:
    """The joint log density of each cluster's estimates at each draw."""
    rows = _compute_residuals(model, parameters)
    variance = 1 / rows.total + _get_variance(parameters, "tau")
    deviation = rows.residual - rows.mean[..., model.cluster_index]
    within = (np.log(rows.weight) - rows.weight * deviation**2) / 2 - LOG_SQRT_2PI
    between = -(np.log(variance * rows.total) + rows.mean**2 / variance) / 2
    return model.sum_by_cluster(within) + between


def compute_row_log_likelihood(model: MetaModel, parameters: Parameters) -> np.ndarray:
    """The log density of each estimate at each draw, given the others in its cluster."""
    rows = _compute_residuals(model, parameters)
    others_weight = rows.total[..., model.cluster_index] - rows.weight
    others_sum = model.sum_by_cluster(rows.weight * rows.residual)[..., model.cluster_index]
    others_sum -= rows.weight * rows.residual
    variance = _get_variance(parameters, "tau")
    variance = variance / (1 + variance * others_weight)
    error = rows.residual - variance * others_sum
    variance = variance + 1 / rows.weight
    return -(error**2 / variance + np.log(variance)) / 2 - LOG_SQRT_2PI


def compute_weights(model: MetaModel, parameters: Parameters) -> np.ndarray:
    """Each row's proportion of the weight in the pooled effect, averaged over the draws."""
    sums = np.zeros(model.se.size)
    for block in split_draws(model, parameters):
        rows = _compute_residuals(model, block)
        inflation = 1 + _get_variance(block, "tau") * rows.total
        weight = np.broadcast_to(
            rows.weight / inflation[..., model.cluster_index], rows.residual.shape
        )
        sums += (weight / weight.sum(axis=1, keepdims=True)).sum(axis=0)
    return sums / sums.sum()


def draw_effects(model: MetaModel, parameters: Parameters, rng: np.random.Generator) -> np.ndarray:
    """Each row's true effect, which is normal given a draw of the other parameters."""
    effects = np.empty((parameters["mu"].size, model.se.size))
    start = 0
    for block in split_draws(model, parameters):
        rows = _compute_residuals(model, block)
        variance = _get_variance(block, "tau")
        shrinkage = variance / (variance + 1 / rows.total)
        noise = np.sqrt(shrinkage / rows.total) * rng.standard_normal(rows.mean.shape)
        deviation = (shrinkage * rows.mean + noise)[:, model.cluster_index]
        if "tau_within" in block:
            shrinkage = _get_variance(block, "tau_within") * rows.weight
            noise = model.se * np.sqrt(shrinkage) * rng.standard_normal(deviation.shape)
            deviation += shrinkage * (rows.residual - deviation) + noise
        effects[start : start + len(deviation)] = model.compute_fitted_means(block) + deviation
        start += len(deviation)
    return effects


def split_draws(model: MetaModel, parameters: Parameters) -> list[Parameters]:
    """Blocks of draws, small enough to keep temporary arrays over all the rows small."""
    size = _BLOCK_VALUES // model.se.size + 1
    return [
        {name: draws[start : start + size] for name, draws in parameters.items()}
        for start in range(0, parameters["mu"].size, size)
    ]
