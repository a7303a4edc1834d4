"""`fit_sample`: the center and scale of one sample, under priors that the user chooses."""

from typing import Literal

import numpy as np
import xarray as xr

from zshrink.engine.run import Draws
from zshrink.errors import InputError, warn
from zshrink.fits.loading import PriorLike
from zshrink.fits.record import Record
from zshrink.fits.sampling import check_sampler_settings, sample_fit
from zshrink.fits.tree import build_tree
from zshrink.models.sample.compression import compress_sample
from zshrink.models.sample.details import SampleDetails
from zshrink.models.sample.exact import NormalPosterior
from zshrink.models.sample.inputs import (
    SampleValues,
    build_sample_model,
    check_posterior,
    check_sample_values,
)
from zshrink.models.sample.likelihood import SampleModel
from zshrink.models.sample.noise import LIKELIHOODS, Likelihood
from zshrink.models.sample.result import SampleFit
from zshrink.priors.base import format_exact
from zshrink.priors.stan_data import build_prior_data
from zshrink.utils.formatting import format_count
from zshrink.utils.validation import check_choice

type Method = Literal["nuts", "exact"]

# The parameters are already standardized, so the warm-up has only a step size to find.
_TUNING = {"metric": "unit_e", "iter_warmup": 150, "adapt_delta": 0.9, "sig_figs": 17}


def fit_sample(
    values: SampleValues,
    *,
    mu: PriorLike | None = None,
    sigma: PriorLike | None = None,
    precision: PriorLike | None = None,
    likelihood: Likelihood = "normal",
    outlier_share: tuple[float, float] | None = None,
    outlier_scale: PriorLike | None = None,
    outlier_scale_min: float | None = None,
    df: PriorLike | float | None = None,
    method: Method = "nuts",
    seed: int | None = None,
    chains: int = 4,
    draws: int = 1000,
    **sampler_options: object,
) -> SampleFit:
    """Fit the center `mu` and the scale `sigma` of one sample. They have no default priors.

    Parameters
    ----------
    values : array_like
        A list, an array or a column of numbers. Missing ones are left out, with a warning.
    mu : Distribution or str
        The prior on the center, in the units of the values.
    sigma, precision : Distribution or str
        The prior on the scale, or on 1 / sigma². Give one of them.
    likelihood : {"normal", "contaminated", "student-t", "laplace"}, default "normal"
        The distribution of the values. In the contaminated model, some have another SD.
    outlier_share : tuple of float, default (1, 9)
        Contaminated model: (a, b) of the beta prior on the proportion of outliers.
    outlier_scale : Distribution or str, default "exponential(0.1)"
        Contaminated model: the prior on the outliers' SD over sigma, minus `outlier_scale_min`.
    outlier_scale_min : float, default 0.01
        Contaminated model: the minimum of the outliers' SD over sigma.
    df : float, Distribution or str, default "exponential(0.05)"
        Student-t model: the degrees of freedom, or the prior on df - 1.
    method : {"nuts", "exact"}, default "nuts"
        "nuts" runs Stan. "exact" needs no Stan, and takes the normal likelihood only.
    seed : int, optional
        The sampler's seed. By default one is drawn, and recorded in the fit.
    chains : int, default 4
        The number of Markov chains.
    draws : int, default 1000
        The number of draws that each chain keeps.
    **sampler_options
        cmdstanpy's settings, such as `adapt_delta`.

    Returns
    -------
    SampleFit
        The posterior, with its summary, checks and report.

    Raises
    ------
    InputError
        If a value, prior or option is invalid, or the posterior is improper.
    ConvergenceError
        If the chains don't converge, even with stricter settings.

    Examples
    --------
    >>> values = [-2, -1, 0, 1, 2, 15]
    >>> fit = zs.fit_sample(values, mu="normal(0, 1)", sigma="half-normal(2)", method="exact")
    >>> fit.summary()["mean"].round(2).to_dict()
    {'mu': 0.55, 'sigma': 4.76}
    """
    sampler = check_sampler_settings(fit_sample, seed, chains, draws, sampler_options)
    shape = {"outlier_share": outlier_share, "outlier_scale": outlier_scale, "df": df}
    model = build_sample_model(
        mu, sigma, precision, likelihood, outlier_scale_min=outlier_scale_min, **shape
    )
    check_choice("method", method, Method)
    if method == "exact" and likelihood != "normal":
        raise InputError(f'The {likelihood} likelihood has no exact posterior. Use method="nuts".')
    numbers, present = check_sample_values(values)
    sample = numbers[present]
    record = _build_record(model, numbers)

    def build_sample_tree(**groups: dict[str, np.ndarray]) -> xr.DataTree:
        groups["observed_data"] = {"value": sample}
        return build_tree(groups, {"value": ["observation"]}, {"observation": present})

    def convert_draws(run: Draws) -> xr.DataTree:
        posterior = dict(zip(model.priors, np.unstack(run.variables["draw"], axis=-1), strict=True))
        return build_sample_tree(posterior=posterior, sample_stats=run.statistics)

    if sampler.prior_only:
        return SampleFit(build_sample_tree(), record)
    check_posterior(model, sample)
    if method == "exact":
        for message in record.warnings:
            warn(message)
        lattice = NormalPosterior(model, sample).generate_lattice(chains * draws)
        posterior = {name: points[None] for name, points in lattice.items()}
        return SampleFit(build_sample_tree(posterior=posterior), record)
    data = _build_stan_data(model, sample)
    # Narrow outliers put a spike at each value, which needs shorter steps.
    tuning = _TUNING | {"adapt_delta": 0.95} if likelihood == "contaminated" else _TUNING
    return sample_fit(SampleFit, "sample", data, record, convert_draws, sampler, tuning)


def _build_record(model: SampleModel, numbers: np.ndarray) -> Record[SampleDetails]:
    priors = {name: str(prior) for name, prior in model.priors.items()}
    if model.on_precision:
        priors["sigma"] = str(model.details.precision)
        priors = {"precision" if name == "sigma" else name: text for name, text in priors.items()}
    description = model.noise.description
    if model.has_fixed_df:
        description += f", with df = {format_exact(model.shape_offset)}"
    missing = np.flatnonzero(np.isnan(numbers)) + 1
    low = np.nanmin(numbers)
    high = np.nanmax(numbers)
    span = f"from {low:.10g} to {high:.10g}" if low < high else f"equal to {low:.10g}"
    missing_warning = (
        f"{missing.size:,} of {numbers.size:,} values are missing, and are left out (first rows: "
        f"{', '.join(map(str, missing[:5]))})."
    )
    return Record(
        model=description,
        priors=priors,
        data=f"{format_count(numbers.size - missing.size, 'value')}, {span}.",
        reported=list(model.priors),
        details=model.details,
        warnings=[missing_warning] if missing.size else [],
    )


def _build_stan_data(model: SampleModel, sample: np.ndarray) -> dict[str, object]:
    values, counts, proposal = compress_sample(model, sample)
    return {
        "N": values.size,
        "y": values,
        "counts": counts,
        "likelihood": list(LIKELIHOODS).index(model.likelihood) + 1,
        "shape_offset": model.shape_offset,
        "D": len(model.coordinates),
        **build_prior_data([coordinate.prior for coordinate in model.coordinates]),
        "sigma_power": model.coordinates[1].power,
        "K": proposal.weights.size,
        **{f"proposal_{name}": array for name, array in vars(proposal).items()},
        "proposal_bounds": proposal.bounds.T,
    }
