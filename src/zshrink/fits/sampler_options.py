"""Validating the cmdstanpy settings that every fitting function takes."""

import json
import os
import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, Literal

import numpy as np

from zshrink.engine.syntax import read_block
from zshrink.errors import InputError
from zshrink.utils.formatting import format_names
from zshrink.utils.validation import check_choice, check_integer, check_positive, check_proportion

type Metric = Literal["diag_e", "dense_e", "unit_e", "diag", "dense", "unit"]
type Flag = Literal[True, False]
type Inits = float | dict[str, Any] | list[dict[str, Any]]

ADAPTATION_OPTIONS = ("adapt_delta", "adapt_init_phase", "adapt_metric_window", "adapt_step_size")
_MAX_ITERATIONS = 10_000_000


def check_sampler_options(
    function: Callable[..., object], options: Mapping[str, Any], chains: int
) -> dict[str, Any]:
    """The options that `function` received, as plain data. None stands for the default."""
    check_count = partial(_check_range, 0, _MAX_ITERATIONS)
    checks: dict[str, Callable[[str, Any], Any]] = {
        "iter_warmup": check_count,
        "thin": partial(_check_range, 1, 1000),
        "adapt_delta": check_proportion,
        "max_treedepth": partial(_check_range, 1, 30),
        "metric": partial(_check_literal, Metric),
        "step_size": partial(_check_step_size, chains),
        "inits": partial(_check_inits, chains),
        "adapt_engaged": partial(_check_literal, Flag),
        "adapt_init_phase": check_count,
        "adapt_metric_window": check_count,
        "adapt_step_size": check_count,
        "parallel_chains": partial(_check_range, 1, 1024),
        "show_progress": partial(_check_literal, Flag),
        "timeout": check_positive,
    }
    for name in options:
        if name not in checks:
            matches = get_close_matches(name, [*signature(function).parameters, *checks], n=1)
            hint = f" Did you mean {matches[0]!r}?" if matches else ""
            raise InputError(
                f"Unknown option {name!r} for {function.__name__}().{hint} The sampler's options "
                f"are seed, chains, draws, {', '.join(checks)}."
            )
    checked = {name: checks[name](name, x) for name, x in options.items() if x is not None}
    if checked.get("adapt_engaged") is False:
        if conflicting := [name for name in ADAPTATION_OPTIONS if name in checked]:
            raise InputError(f"{conflicting[0]} has no effect with adapt_engaged=False.")
    elif checked.get("iter_warmup") == 0:
        raise InputError("iter_warmup=0 leaves no time to adapt. Add adapt_engaged=False.")
    return checked


def check_init_names(inits: Inits | None, code: str) -> None:
    """Refuse initial values that Stan would ignore, because they name none of its parameters."""
    if not isinstance(inits, dict | list):
        return
    parameters = re.findall(r"(\w+)\s*[;,](?![^<\[]*[>\]])", read_block(code, "parameters"))
    for values in inits if isinstance(inits, list) else [inits]:
        if unknown := [name for name in values if name not in parameters]:
            raise InputError(
                f"inits names {unknown[0]!r}, but the program that runs (fit.record.stan_code) "
                f"has the parameters {format_names(parameters)}. To set others, run fit.stan_code "
                "with fit_stan."
            )


def _check_range(low: int, high: int, name: str, value: Any) -> int:
    return check_integer(name, value, low, high)


def _check_literal(choices: Any, name: str, value: Any) -> Any:
    check_choice(name, value, choices)
    return value


def _check_step_size(chains: int, name: str, value: Any) -> float | list[float]:
    if not isinstance(value, list | tuple | np.ndarray):
        return check_positive(name, value)
    if len(value) != chains:
        raise InputError(f"{name} must be one number, or one for each of the {chains} chains.")
    return [check_positive(name, size) for size in value]


def _check_inits(chains: int, name: str, value: Any) -> Inits:
    if isinstance(value, list | tuple):
        if len(value) != chains:
            raise InputError(f"{name} has {len(value)} entries, and there are {chains} chains.")
        return [_read_inits(entry) for entry in value]
    if isinstance(value, Mapping | str | os.PathLike):
        return _read_inits(value)
    return 0 if np.isscalar(value) and value == 0 else check_positive(name, value)


def _read_inits(source: Any) -> dict[str, Any]:
    """A file's values are read now, so that the saved fit doesn't depend on the file."""
    if isinstance(source, str | os.PathLike):
        try:
            source = json.loads(Path(source).expanduser().read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"Can't read inits from the JSON file {source}: {error}") from None
    if not isinstance(source, Mapping):
        raise InputError(f"inits must give values by parameter name, not {source!r:.60}.")
    return {str(name): np.asarray(value).tolist() for name, value in source.items()}
