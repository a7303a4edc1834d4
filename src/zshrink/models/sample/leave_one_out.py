"""How well a sample's model predicts each value from the others."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from zshrink.errors import InputError
from zshrink.fits.generative import Parameters
from zshrink.fits.leave_one_out import (
    MAX_ALWAYS_REFITTED,
    MAX_PARETO_K,
    LeaveOneOut,
    estimate_left_out_density,
)
from zshrink.models.sample.compression import estimate_log_marginal_likelihood
from zshrink.models.sample.exact import NormalPosterior
from zshrink.models.sample.inputs import check_posterior
from zshrink.models.sample.likelihood import SampleModel

_KNOT_COUNT = 300


def compute_sample_leave_one_out(
    model: SampleModel, values: np.ndarray, draws: Parameters
) -> LeaveOneOut:
    """By importance sampling, and by refitting wherever that is unreliable. Values are sorted.

    A value gets NaN if the posterior is improper without it.
    """
    values = np.sort(values)
    refitted = []
    compute_full_marginal = cache(partial(_compute_log_marginal, model, values))

    def compute_log_density(value: float) -> float:
        if values.size > MAX_ALWAYS_REFITTED:
            log_likelihood = model.compute_log_likelihood(draws, np.array([value]))[..., 0]
            log_density, pareto_k = estimate_left_out_density(log_likelihood)
            if pareto_k <= MAX_PARETO_K:
                return log_density
        refitted.append(value)
        others = np.delete(values, np.searchsorted(values, value))
        try:
            check_posterior(model, others)
        except InputError:
            return np.nan
        return compute_full_marginal() - _compute_log_marginal(model, others)

    log_densities = evaluate_at_values(np.vectorize(compute_log_density, [float]), values)
    return LeaveOneOut(values, log_densities, len(refitted))


def evaluate_at_values(
    function: Callable[[np.ndarray], np.ndarray], values: np.ndarray
) -> np.ndarray:
    """A costly, smooth `function` at each value. Among very many, it is interpolated."""
    distinct, inverse = np.unique(values, return_inverse=True)
    if distinct.size <= 3 * _KNOT_COUNT:
        return function(distinct)[inverse]
    from scipy.interpolate import PchipInterpolator  # slow to import

    lower, median, upper = np.quantile(distinct, [0.25, 0.5, 0.75])
    position = np.arcsinh((distinct - median) / (upper - lower))
    by_position = np.searchsorted(position, np.linspace(position[0], position[-1], _KNOT_COUNT))
    by_rank = np.linspace(0, distinct.size - 1, _KNOT_COUNT).astype(int)
    indices = np.r_[by_position, by_position - 1, by_rank].clip(0, distinct.size - 1)
    knots = distinct[np.unique(indices)]
    return PchipInterpolator(knots, function(knots))(values)


def _compute_log_marginal(model: SampleModel, values: np.ndarray) -> float:
    if model.likelihood == "normal":
        return NormalPosterior(model, values).log_marginal_likelihood
    return estimate_log_marginal_likelihood(model, values)
