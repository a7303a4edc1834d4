"""Draws of every variable of a meta-analysis, from Stan or from quadrature."""

from typing import Any

import numpy as np
import xarray as xr

from zshrink.engine.run import Draws
from zshrink.fits.base import Fit
from zshrink.fits.record import Record
from zshrink.fits.sampling import SamplerSettings, sample_fit
from zshrink.models.meta_analysis.analysis import Analysis, PoolDetails
from zshrink.models.meta_analysis.likelihood import compute_coefficient_posterior, draw_effects
from zshrink.models.meta_analysis.model import Parameters, compute_total_sd
from zshrink.models.meta_analysis.reparameterization import build_stan_data

# The parameters are already standardized, so the warm-up has only a step size to find.
_NORMAL_TUNING = {"metric": "unit_e", "iter_warmup": 150, "sig_figs": 16}
# A table with few events has a skewed likelihood, which needs a smaller step.
_COUNT_TUNING = {"metric": "unit_e", "iter_warmup": 200, "adapt_delta": 0.9}


def sample_posterior[FitT: Fit[Any]](
    fit_class: type[FitT], analysis: Analysis, record: Record[PoolDetails], sampler: SamplerSettings
) -> FitT:
    model = analysis.model

    def to_tree(run: Draws) -> xr.DataTree:
        shape = run.variables["mu"].shape
        draws = {
            name: array.reshape(np.prod(shape), *array.shape[2:])
            for name, array in run.variables.items()
        }
        parameters = {"mu": draws["mu"]}
        for index, name in enumerate(model.sd_names):
            parameters[name] = draws["sds"][:, index]
        if model.counts is not None:
            parameters["theta"] = draws["theta"]
            if model.moderators is not None:
                mu_first = np.roll(draws["coefficients"], 1, axis=1)
                parameters["beta"] = mu_first @ model.moderators.coefficient_matrix.T
            if model.cluster is not None:
                parameters["cluster_effect"] = draws["sds"][:, :1] * draws["cluster_deviation"]
        posterior = complete_draws(analysis, parameters, shape, np.random.default_rng(sampler.seed))
        return analysis.build_tree(posterior=posterior, sample_stats=run.statistics)

    program = "pool" if model.counts is None else "pool_counts"
    tuning = _NORMAL_TUNING if model.counts is None else _COUNT_TUNING
    return sample_fit(fit_class, program, build_stan_data(model), record, to_tree, sampler, tuning)


def build_independent_tree(
    analysis: Analysis, points: Parameters, sampler: SamplerSettings
) -> xr.DataTree:
    """A tree whose draws are the equally likely `points`, in random order."""
    rng = np.random.default_rng(sampler.seed)
    order = rng.permutation(points["mu"].size)[: sampler.chains * sampler.draws]
    parameters = {name: values[order] for name, values in points.items()}
    shape = (sampler.chains, sampler.draws)
    return analysis.build_tree(posterior=complete_draws(analysis, parameters, shape, rng))


def complete_draws(
    analysis: Analysis, parameters: Parameters, shape: tuple[int, ...], rng: np.random.Generator
) -> Parameters:
    """Add what was integrated out or is derived, and arrange the draws in chains."""
    model = analysis.model
    mu = parameters["mu"]
    draws = {"mu": mu, "tau": np.zeros_like(mu)} | parameters
    if model.moderators is not None and "beta" not in draws:
        mean, factor = compute_coefficient_posterior(model, draws)
        draws["beta"] = mean + np.matvec(factor, rng.standard_normal(factor.shape[::2]))
    if analysis.subgroup_index is not None:
        draws["subgroup_mean"] = draws["beta"] @ analysis.subgroup_contrasts.T
    if model.counts is None:
        draws["theta"] = draw_effects(model, draws, rng)
    elif "theta" not in draws:
        effects = [study.draw_effects(mu, draws["tau"], rng) for study in model.counts.studies]
        draws["theta"] = np.column_stack(effects)
    draws["theta_new"] = rng.normal(mu, compute_total_sd(draws))
    return {name: array.reshape(*shape, *array.shape[1:]) for name, array in draws.items()}
