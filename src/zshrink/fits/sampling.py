"""Sampling until a fit has converged, for every model."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import xarray as xr

from zshrink.engine.programs import read_program
from zshrink.engine.run import Draws, run_sampler
from zshrink.errors import ConvergenceError, InputError, warn
from zshrink.fits.base import Fit
from zshrink.fits.record import Record
from zshrink.fits.sampler_options import ADAPTATION_OPTIONS, check_init_names, check_sampler_options
from zshrink.utils.signals import handle_termination_signals
from zshrink.utils.validation import check_integer

MAX_DRAWS = 2_000_000
_MAX_SEED = 2**31 - 1
# `sample_prior` passes this keyword to a fitting function, which then returns before it fits.
PRIOR_ONLY_OPTION = "_prior_only"
_WARMUP_OPTIONS = ("adapt_init_phase", "adapt_metric_window", "adapt_step_size", "adapt_engaged")
_RETRY_MINIMUMS = (
    {"adapt_delta": 0.95, "iter_warmup": 1000, "thin": 2, "max_treedepth": 10},
    {"adapt_delta": 0.995, "iter_warmup": 2000, "thin": 5, "max_treedepth": 12},
)


def resolve_seed(seed: int | None) -> int:
    """A missing seed is drawn here, so that the result can record it."""
    return (
        secrets.randbelow(_MAX_SEED) if seed is None else check_integer("seed", seed, 0, _MAX_SEED)
    )


@dataclass(frozen=True)
class SamplerSettings:
    """The user's validated settings for Stan."""

    seed: int
    chains: int
    draws: int
    options: dict[str, Any] = field(default_factory=dict)
    prior_only: bool = False

    def generate_attempts(self, tuning: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """A model's `tuning` under the user's options, and then ever stricter settings."""
        for settings in self._generate_settings(tuning):
            if self.options.get("adapt_engaged") is False:
                yield {k: v for k, v in settings.items() if k not in ADAPTATION_OPTIONS}
            else:
                yield settings

    def _generate_settings(self, tuning: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        first = {"chains": self.chains, "draws": self.draws, **tuning, **self.options}
        yield first
        if first.get("metric") == "unit_e":  # a marginal failure needs no longer warm-up
            yield _tighten_settings(first, {"thin": 2})
        # Later attempts restore Stan's full adaptation, except where the user chose otherwise.
        settings = {
            key: value
            for key, value in first.items()
            if key in self.options
            or not (key in _WARMUP_OPTIONS or (key == "metric" and value == "unit_e"))
        }
        for minimums in _RETRY_MINIMUMS:
            settings = _tighten_settings(settings, minimums)
            yield settings


def check_sampler_settings(
    function: Callable[..., object],
    seed: int | None,
    chains: int,
    draws: int,
    options: Mapping[str, Any],
) -> SamplerSettings:
    """Validate the sampler keywords that the public fitting `function` received."""
    chains = check_integer("chains", chains, 1, 64)
    draws = check_integer("draws", draws, 10, MAX_DRAWS)
    if chains * draws > MAX_DRAWS:
        raise InputError(f"chains x draws can be at most {MAX_DRAWS:,}; got {chains * draws:,}.")
    given = dict(options)
    prior_only = given.pop(PRIOR_ONLY_OPTION, False)
    checked = check_sampler_options(function, given, chains)
    return SamplerSettings(resolve_seed(seed), chains, draws, checked, prior_only)


def _tighten_settings(settings: dict[str, Any], minimums: Mapping[str, Any]) -> dict[str, Any]:
    raised = settings | {"adapt_delta": round(1 - (1 - settings.get("adapt_delta", 0.8)) / 3, 6)}
    return raised | {key: max(value, raised.get(key, 0)) for key, value in minimums.items()}


def sample_fit[FitT: Fit[Any]](
    fit_class: type[FitT],
    program: str,
    data: dict[str, Any],
    record: Record[Any],
    to_tree: Callable[[Draws], xr.DataTree],
    sampler: SamplerSettings,
    tuning: Mapping[str, Any] | None = None,
    run: Callable[..., Draws] = run_sampler,
) -> FitT:
    """Run `program` (its text, or its name in `stan/`) until the reported quantities converge.

    `to_tree` arranges the draws. `tuning` is the model's choice of `inits` and sampler options.
    `run` may replace `run_sampler`, whose arguments it gets. The record's warnings are issued.
    """
    code = program if "{" in program else read_program(program)
    check_init_names(sampler.options.get("inits"), code)
    record = replace(record, seed=sampler.seed, stan_code=code, stan_data=data)
    for message in record.warnings:
        warn(message)
    with handle_termination_signals():
        for settings in sampler.generate_attempts(tuning or {}):
            draws = run(code, data, seed=sampler.seed, **settings)
            versions = record.versions | {"CmdStan": draws.cmdstan_version}
            fit = fit_class(to_tree(draws), replace(record, sampler=settings, versions=versions))
            if not fit.convergence_errors:
                return fit
    raise ConvergenceError(
        "The fit didn't converge, even with stricter settings: "
        f"{'; '.join(fit.convergence_errors)}. Try more draws (draws=4000), adapt_delta=0.999, a "
        "simpler model or more informative priors. The last attempt is this error's `fit`.",
        fit,
    )
