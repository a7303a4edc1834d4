"""`sample_prior`: what a model's priors predict, before any fit."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import xarray as xr

from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.fits.sampling import MAX_DRAWS, PRIOR_ONLY_OPTION, resolve_seed
from zshrink.models.corpus.fit import fit_corpus
from zshrink.models.custom.fit import fit_stan
from zshrink.models.logistic.fit import fit_logistic
from zshrink.models.meta_analysis.fit import pool
from zshrink.models.sample.fit import fit_sample
from zshrink.models.study.fit import fit_study
from zshrink.utils.validation import check_choice, check_integer

type Model = Literal["sample", "study", "pool", "logistic", "corpus", "stan"]

_MAX_SIZE = 10_000
_FUNCTIONS: dict[Model, Callable[..., Any]] = {
    "sample": fit_sample,
    "study": fit_study,
    "pool": pool,
    "logistic": fit_logistic,
    "corpus": fit_corpus,
    "stan": lambda data, code=None, **keywords: fit_stan(code, data, **keywords),
}


def sample_prior(
    data: object = None,
    *,
    model: Model = "sample",
    size: int | None = None,
    draws: int = 1000,
    seed: int | None = None,
    **keywords: Any,
) -> xr.DataTree:
    """Draw from a model's priors, and simulate the data that each draw predicts.

    Parameters
    ----------
    data : optional
        The first argument of the fitting function; for "stan", its `data`. It supplies the design
        (standard errors, predictors, sizes) and the observed values to compare with.
    model : {"sample", "study", "pool", "logistic", "corpus", "stan"}, default "sample"
        The model of `fit_sample`, `fit_study`, `pool`, `fit_logistic`, `fit_corpus` or `fit_stan`.
    size : int, optional
        For a sample without `data`, the number of values in each simulated sample. By default 1.
    draws : int, default 1000
        The number of draws.
    seed : int, optional
        The seed of the simulation.
    **keywords
        The fitting function's other arguments, such as the priors.

    Returns
    -------
    xarray.DataTree
        ArviZ's groups `prior` and `prior_predictive`, and `observed_data` if `data` is given.

    Raises
    ------
    InputError
        If a prior is improper, or the fitting function refuses an argument.

    Examples
    --------
    >>> prior = zs.sample_prior(mu="normal(0, 1)", sigma="half-normal(2)", size=6, seed=1)
    >>> dict(prior["prior_predictive"].sizes)
    {'chain': 1, 'draw': 1000, 'observation': 6}
    """
    check_choice("model", model, Model)
    draws = check_integer("draws", draws, 10, MAX_DRAWS)
    seed = resolve_seed(seed)
    has_placeholder = model == "sample" and data is None
    if has_placeholder:
        data = np.arange(check_integer("size", 1 if size is None else size, 1, _MAX_SIZE))
    elif size is not None:
        raise InputError("size is for a sample without data. Otherwise the data set the size.")
    keywords |= {"seed": seed, "chains": 1, "draws": draws, PRIOR_ONLY_OPTION: True}
    fit = _FUNCTIONS[model](data, **keywords)
    if not isinstance(fit, Fit):
        raise InputError("sample_prior takes one meta-analysis at a time. Leave out by.")
    if not fit.has_proper_priors:
        flat = [name for name, prior in fit.parameter_priors.items() if not prior.proper]
        cause = f"the prior on {', '.join(flat)} is flat" if flat else "these can't be sampled"
        raise InputError(f"sample_prior needs a proper prior on every parameter, and {cause}.")
    idata = fit.build_idata(draws, seed)
    return idata.drop_nodes("observed_data") if has_placeholder else idata
