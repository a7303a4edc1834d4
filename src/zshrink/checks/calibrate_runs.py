"""One run of simulation-based calibration for each model: draw a truth, simulate, and fit.

A run gives each quantity's true value and draws. One quantity is the log likelihood, which
detects a fit that ignores its data: the parameters alone would have uniform ranks even then.
"""

from collections.abc import Callable
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from zshrink.errors import ConvergenceError, InputError
from zshrink.fits.base import Fit
from zshrink.models.corpus.distribution import PublishedDistribution
from zshrink.models.corpus.fit import fit_corpus
from zshrink.models.corpus.options import check_options
from zshrink.models.corpus.simulation import simulate_corpus
from zshrink.models.sample.fit import fit_sample
from zshrink.models.sample.inputs import SHAPE_DEFAULTS, build_sample_model
from zshrink.models.sample.likelihood import compress_values
from zshrink.models.study.fit import fit_study
from zshrink.shrinkage.study_prior import choose_priors
from zshrink.studies.observed import build_studies

type Options = dict[str, Any]

_CORPUS_QUANTITIES = (
    "median_power",
    "share_power_80",
    "shrinkage_at_2",
    "prob_sign_significant",
    "selection_ratio",
    "group_mean_power",
    "group_selection_ratio",
)
_MAX_SIMULATED_VALUE = 1e50


class Run(NamedTuple):
    truths: dict[str, Any]
    draws: dict[str, np.ndarray]
    fit: Fit[Any]


def run_corpus(size: int, truth: Options, options: Options, rng: np.random.Generator) -> Run:
    """A group's quantities are those of the first group."""
    corpus = simulate_corpus(check_options(**_select_keywords(check_options, truth)), size, rng)
    fit = _fit_regardless_of_convergence(fit_corpus, corpus.table, **options)
    posterior = fit.thin_draws()
    names = [name for name in _CORPUS_QUANTITIES if name in fit.record.reported]
    names = [name for name in names if name in corpus.variables]
    truths = {name: corpus.variables[name].flat[0] for name in names}
    draws = {name: posterior[name].reshape(len(posterior[name]), -1)[:, 0] for name in names}

    def compute_log_likelihood(distribution: PublishedDistribution) -> np.ndarray:
        probabilities = distribution.compute_bin_probabilities(fit.counts.bins)
        return np.log(probabilities) @ fit.counts.exact.sum(axis=0)

    truths["log_likelihood"] = compute_log_likelihood(corpus.overall).item()
    draws["log_likelihood"] = compute_log_likelihood(fit.build_distribution(posterior))
    return Run(truths, draws, fit)


def run_study(size: int, truth: Options, options: Options, rng: np.random.Generator) -> Run:
    options = {"se": 1.0} | options
    se = truth.get("se", 1.0)
    priors = choose_priors(build_studies(0.0, se), **_select_keywords(choose_priors, truth))
    prior = priors.parts[0][0]
    _require_proper(prior.proper)
    beta = priors.compute_multiplier(np.asarray(se, float)) * prior.rvs(rng=rng)
    estimate = rng.normal(beta, se)
    fit = _fit_regardless_of_convergence(fit_study, estimate, **options)

    def compute_quantities(effect: np.ndarray) -> dict[str, np.ndarray]:
        return {"beta": effect, "log_likelihood": -0.5 * ((estimate - effect) / options["se"]) ** 2}

    return Run(compute_quantities(beta), compute_quantities(fit.get_draws("beta")), fit)


def run_sample(size: int, truth: Options, options: Options, rng: np.random.Generator) -> Run:
    shape: Options = {key: truth.get(key) for keys in SHAPE_DEFAULTS.values() for key in keys}
    priors: Options = dict.fromkeys(("mu", "sigma", "precision"))
    priors |= _select_keywords(build_sample_model, truth)
    model = build_sample_model(**priors, **shape)
    _require_proper(model.proper)
    truths = {name: value[0] for name, value in model.draw_parameters(1, rng).items()}
    values = model.simulate_values(truths, size, rng)
    if not (abs(values) < _MAX_SIMULATED_VALUE).all():
        raise InputError("These priors are too vague to simulate data from. Use narrower ones.")
    fit = _fit_regardless_of_convergence(fit_sample, values, **options)
    draws = dict(fit.parameter_draws)
    if fit.likelihood == model.likelihood and draws.keys() == truths.keys():
        compressed = compress_values(fit.model, values)
        for each in (truths, draws):
            each["log_likelihood"] = fit.model.compute_total_log_likelihood(each, *compressed)
    return Run({name: value for name, value in truths.items() if name in draws}, draws, fit)


RUN_BY_MODEL = {"corpus": run_corpus, "study": run_study, "sample": run_sample}
DEFAULT_SIZES = {"corpus": 500, "study": 1, "sample": 10}


def _fit_regardless_of_convergence[FitT: Fit[Any]](
    fit: Callable[..., FitT], data: object, **options: Any
) -> FitT:
    """Dropping the fits that fail to converge would bias the ranks, so they count too."""
    try:
        return fit(data, **options)
    except ConvergenceError as error:
        return error.fit


def _select_keywords(function: Callable[..., object], options: Options) -> Options:
    return {name: options[name] for name in signature(function).parameters if name in options}


def _require_proper(proper: bool) -> None:
    if not proper:
        raise InputError("Calibration draws true values from the priors, so none may be flat.")
