"""`fit_stan`: a user's own Stan program, with the checks and outputs of any other fit."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zshrink.engine.run import run_sampler
from zshrink.engine.syntax import inspect_program
from zshrink.errors import InputError, StanError
from zshrink.fits.record import Record
from zshrink.fits.sampling import check_sampler_settings, sample_fit
from zshrink.fits.summary import compute_diagnostics
from zshrink.models.custom.groups import build_groups, flatten_elements
from zshrink.models.custom.instrumentation import (
    LOG_LIKELIHOOD,
    LOG_PRIOR,
    PRIOR_FLAG,
    instrument_program,
)
from zshrink.models.custom.result import StanDetails, StanFit
from zshrink.models.custom.statements import Statement, parse_model, read_priors
from zshrink.utils.atomic_write import PathLike
from zshrink.utils.formatting import format_count, format_names

MAX_DERIVED_VALUES = 10_000_000  # draws times observations: Stan writes each value as text
_PRIOR_DRAWS = 1000
# Under an improper prior every trajectory reaches the maximum depth, so that is kept low.
_PRIOR_TUNING: dict[str, Any] = {"thin": 3, "iter_warmup": 500, "max_treedepth": 6}
_MAX_SHOWN_STATEMENTS = 12
_OUTPUT_BLOCKS = ("transformed parameters", "generated quantities")


def fit_stan(
    code: str | PathLike,
    data: Mapping[str, Any] | pd.DataFrame | PathLike | None = None,
    *,
    outcome: str | None = None,
    variables: Sequence[str] | None = None,
    seed: int | None = None,
    chains: int = 4,
    draws: int = 1000,
    **sampler_options: Any,
) -> StanFit:
    """Sample your own Stan program, or an edited `fit.stan_code`, until it converges.

    The pointwise log likelihood, the log prior, replicated data and draws of the prior are derived
    from the model block's statements. Where they can't be, define `log_lik`, `lprior` and
    `<outcome>_rep` in the generated quantities.

    Parameters
    ----------
    code : str or path-like
        The program's text, or the path of a `.stan` file. It is compiled once, and cached.
    data : dict, pandas.DataFrame or path-like, optional
        The data block's variables by name, or a JSON file of them. A DataFrame gives its columns,
        and its number of rows as `N`.
    outcome : str, optional
        The data variable that the model describes. By default the one that has a likelihood.
    variables : list of str, optional
        The variables to summarize, which must converge. By default the parameters, and the scalar
        transformed parameters and generated quantities.
    seed : int, optional
        Stan's seed. One is drawn and recorded if none is given.
    chains, draws : int, default 4 and 1000
        The number of chains, and of draws in each.
    **sampler_options
        cmdstanpy's settings, such as `adapt_delta` and `inits`.

    Returns
    -------
    StanFit

    Raises
    ------
    InputError
        If the program has an error, or the data don't match its data block.
    ConvergenceError
        If the fit doesn't converge, even with stricter settings.
    StanError
        If Stan can't be installed, compiled or run.

    Examples
    --------
    >>> x = [-2, -1, 0, 1, 2, 15]
    >>> normal = zs.fit_sample(x, mu="normal(0, 10)", sigma="half-normal(10)", method="exact")
    >>> code = normal.stan_code.replace("normal(mu, sigma)", "double_exponential(mu, sigma)")
    >>> laplace = zs.fit_stan(code, normal.stan_data, seed=1)
    >>> round(laplace.summary().loc["mu", "mean"])
    1
    """
    sampler = check_sampler_settings(fit_stan, seed, chains, draws, sampler_options)
    code = _read_code(code)
    program = inspect_program(code)
    values = _read_data(data, program["inputs"])
    statements = parse_model(code)
    modeled = {statement.outcome for statement in statements or []} - {""}
    outcome = _choose_outcome(outcome, modeled, program)
    observed = np.ravel(values[outcome]) if outcome else None
    warnings = []
    runnable = code
    if statements:
        is_pointwise = modeled == {outcome}
        if (
            observed is not None
            and is_pointwise
            and observed.size * chains * draws > MAX_DERIVED_VALUES
        ):
            is_pointwise = False
            warnings.append(
                f"Draws x observations exceeds {MAX_DERIVED_VALUES:,}, so no pointwise log "
                "likelihood or replicates are derived. Fit with fewer draws to get them."
            )
        runnable = instrument_program(code, statements, outcome if is_pointwise else None)
    priors = {name: str(prior) for name, prior in read_priors(statements or [], code).items()}
    record = Record(
        model=_describe_model(statements or []),
        priors=_describe_priors(statements or []) | priors,
        data=_describe_data(values, outcome),
        reported=_choose_variables(variables, program, outcome),
        # No Stan variable can have the name that stands for an unknown outcome.
        details=StanDetails(code, outcome or "_outcome", priors),
        warnings=warnings,
    )
    stan_data = values | {PRIOR_FLAG: 0} if statements else values
    prior = None
    if statements and _has_prior_statements(statements, program):
        size = sampler.draws if sampler.prior_only else _PRIOR_DRAWS
        prior = _sample_prior(runnable, values, list(program["parameters"]), size, sampler.seed)

    to_tree = partial(build_groups, record.details.outcome, observed, prior)
    if sampler.prior_only:
        return StanFit(to_tree(None), replace(record, stan_data=stan_data))
    return sample_fit(StanFit, runnable, stan_data, record, to_tree, sampler)


def _read_code(code: str | PathLike) -> str:
    if isinstance(code, str) and "{" in code:
        return code
    if not isinstance(code, str | os.PathLike):
        raise InputError(f"code must be a Stan program's text or path, not {code!r:.60}.")
    try:
        return Path(code).expanduser().read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"code is not a Stan program, and can't be read: {error}") from None


def _read_data(data: object, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The variables that the program declares, as lists and numbers."""
    if isinstance(data, str | os.PathLike):
        try:
            data = json.loads(Path(data).expanduser().read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"Can't read data from the JSON file {data}: {error}") from None
    elif isinstance(data, pd.DataFrame):
        data = {"N": len(data), **dict(data.items())}
    if not isinstance(data := {} if data is None else data, Mapping):
        raise InputError(f"data must give values by variable name, not {type(data).__name__}.")
    if missing := [name for name in inputs if name not in data]:
        raise InputError(f"data lacks {format_names(missing)}, which the program declares.")
    values = {}
    for name, declaration in inputs.items():
        try:
            array = np.asarray(data[name], dtype=float)
        except TypeError, ValueError:
            raise InputError(f"data[{name!r}] must be a number or an array of numbers.") from None
        if np.isnan(array).any():
            raise InputError(f"data[{name!r}] has missing values. Stan needs complete data.")
        if declaration["type"] == "int":
            if not (np.isfinite(array).all() and (array == array.round()).all()):
                raise InputError(f"data[{name!r}] must be whole numbers, as the program declares.")
            array = array.astype(int)
        values[name] = array.tolist()
    return values


def _choose_outcome(outcome: str | None, modeled: set[str], program: dict[str, Any]) -> str | None:
    inputs = program["inputs"]
    if outcome is not None and outcome not in inputs:
        raise InputError(f"outcome must be one of {format_names(inputs)}, not {outcome!r}.")
    if outcome is not None or len(modeled) == 1:
        return outcome or next(iter(modeled))
    replicated = (name for name in inputs if f"{name}_rep" in program["generated quantities"])
    return next(replicated, "y" if "y" in inputs else None)


def _choose_variables(
    variables: Sequence[str] | None, program: dict[str, Any], outcome: str | None
) -> list[str]:
    if not program["parameters"]:
        raise InputError("The program has no parameters. To simulate, use compile_stan.")
    derived = {
        name: declaration
        for block in _OUTPUT_BLOCKS
        for name, declaration in program[block].items()
        if name not in (LOG_LIKELIHOOD, LOG_PRIOR, f"{outcome}_rep")
    }
    declared = program["parameters"] | derived
    known = [name for name in declared if declared[name]["type"] in ("real", "int")]
    if variables is None:
        return [name for name in known if not derived.get(name, {}).get("dimensions")]
    chosen = [variables] if isinstance(variables, str) else list(variables)
    if not chosen or not set(chosen) <= set(known):
        raise InputError(f"variables must be among {format_names(known)}; got {variables!r}.")
    return chosen


def _describe_model(statements: list[Statement]) -> str:
    texts = [" ".join(statement.text.split()) for statement in statements if statement.outcome]
    return "; ".join(texts[:_MAX_SHOWN_STATEMENTS]) or "the Stan program in stan_code"


def _describe_priors(statements: list[Statement]) -> dict[str, str]:
    priors = [statement for statement in statements if statement.term and not statement.outcome]
    return {
        prior.left: f"{prior.distribution}({', '.join(prior.arguments)})"
        for prior in priors[:_MAX_SHOWN_STATEMENTS]
    }


def _describe_data(values: dict[str, Any], outcome: str | None) -> str:
    if outcome:
        return f"{format_count(np.size(values[outcome]), 'observation')} of the variable {outcome}."
    return f"The variables {format_names(values)}." if values else "None."


def _has_prior_statements(statements: list[Statement], program: dict[str, Any]) -> bool:
    """Whether every parameter has a prior statement, without which the prior may be improper."""
    priors = " ".join(x.prefix + x.left for x in statements if x.term and not x.outcome)
    return set(program["parameters"]) <= set(re.findall(r"\w+", priors))


def _sample_prior(
    code: str, data: dict[str, Any], parameters: list[str], size: int, seed: int
) -> dict[str, np.ndarray] | None:
    """One chain of draws with the likelihood switched off; None if they don't converge."""
    chain_length = math.ceil(max(size, _PRIOR_DRAWS) / 4)
    try:
        run = run_sampler(
            code, data | {PRIOR_FLAG: 1}, seed=seed, draws=chain_length, **_PRIOR_TUNING
        )
    except StanError:  # any error in the data is reported by the run that has the likelihood
        return None
    draws = np.dstack([flatten_elements(run.variables[name]) for name in parameters])
    # The prior is only plotted, so the criteria are looser than a posterior's.
    if not compute_diagnostics(np.moveaxis(draws, -1, 0))["r_hat"].max() < 1.05:
        return None
    if run.statistics["diverging"].mean() > 0.01:
        return None
    return {name: np.concatenate(x)[None, :size] for name, x in run.variables.items()}
