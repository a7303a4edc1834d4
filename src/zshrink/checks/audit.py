"""`audit_prior`: what a prior claims, in the user's units, before any fit."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zshrink.checks.limits import (
    UserLimits,
    check_limits,
    compute_mass_beyond,
    describe_mass_beyond,
)
from zshrink.errors import InputError
from zshrink.fits.base import Limits
from zshrink.fits.loading import PriorLike, as_prior, resolve_prior_source
from zshrink.fits.printout import Block, Printout
from zshrink.fits.specs import TableSpec
from zshrink.models.sample.implied_priors import SdOfPrecision
from zshrink.models.sample.inputs import build_sample_model, check_sample_values
from zshrink.models.sample.likelihood import SampleModel
from zshrink.models.sample.noise import Likelihood
from zshrink.models.sample.prior_checks import compute_sample_limits, describe_predictive_conflict
from zshrink.priors.base import Distribution
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.published import get_prior_label, get_published_name
from zshrink.utils.formatting import build_table_formatter
from zshrink.utils.validation import check_choice, check_positive, check_proportion

type Target = Literal["effect", "snr", "log_odds_ratio", "log_ratio", "mu", "sigma", "precision"]

_SAMPLE_TARGETS: tuple[Target, ...] = ("mu", "sigma", "precision")
_SIMULATIONS = 200_000
_COLUMNS = ["lower", "median", "upper", "low_limit", "high_limit", "beyond"]
_DESCRIPTIONS = {
    "effect": "the effect",
    "snr": "the signal-to-noise ratio",
    "log_odds_ratio": "the log odds ratio",
    "odds_ratio": "the odds ratio",
    "log_ratio": "the log ratio",
    "ratio": "the ratio",
    "precision": "the precision",
    "z": "a study's z-value",
    "estimate": "a study's estimate",
    "value": "a new value",
    "deviation": "a value's distance from mu",
}


@dataclass(frozen=True)
class _Marginal:
    """A quantity's distribution under the prior: its quantiles, and its mass beyond any limits."""

    compute_quantiles: Callable[[np.ndarray], np.ndarray]
    compute_mass_beyond: Callable[[Limits], float]
    minimum: float = -math.inf


@dataclass(frozen=True, repr=False, eq=False)
class PriorAudit(Printout):
    """The result of `audit_prior`.

    Attributes
    ----------
    subject : str
        The priors, as text.
    table : pandas.DataFrame
        A row for each quantity, with the `median`, the `lower` and `upper` ends of the central
        range, and where there are limits, `low_limit`, `high_limit` and the mass `beyond` them. A
        number too large for floating point is infinite.
    level : float
        The probability in each range.
    """

    subject: str
    table: pd.DataFrame
    level: float
    _sentences: list[str]

    def findings(self) -> list[str]:
        """What the table shows, in sentences."""
        return list(self._sentences)

    def build_printout(self) -> list[Block]:
        note = f"{self.subject}. Ranges are central, and hold {100 * self.level:g}%."
        table = TableSpec("What the prior claims", self.table, note, digits=3)
        return [table, [f"- {sentence}" for sentence in self._sentences]]


def audit_prior(
    prior: PriorLike | None = None,
    *,
    on: Target | None = None,
    limits: UserLimits | Mapping[str, UserLimits] | None = None,
    values: ArrayLike | None = None,
    se: float | None = None,
    level: float = 0.95,
    mu: PriorLike | None = None,
    sigma: PriorLike | None = None,
    precision: PriorLike | None = None,
    likelihood: Likelihood | None = None,
    outlier_share: tuple[float, float] | None = None,
    outlier_scale: PriorLike | None = None,
    outlier_scale_min: float | None = None,
    df: PriorLike | float | None = None,
) -> PriorAudit:
    """Show what a prior claims: its range, its mass beyond limits, and the data that it predicts.

    Parameters
    ----------
    prior : Distribution, str or path-like, optional
        The prior. For a sample, give `fit_sample`'s keywords instead, or as well.
    on : {"effect", "snr", "log_odds_ratio", "log_ratio", "mu", "sigma", "precision"}, optional
        What `prior` is on. By default a published or fitted prior is on the SNR, a log-F on a log
        odds ratio, a gamma on a precision, and any other on an effect. Beside `sigma` or
        `precision`, any is on `mu`.
    limits : (float, float) or dict, optional
        The plausible (low, high): of sigma for a precision, and of the ratio for a log ratio. A
        dict gives a pair for any row of the table.
    values : array-like, optional
        Observed values, which set the limits that `limits` leaves open.
    se : float, optional
        A study's standard error, to see the estimates that a prior on its effect predicts.
    level : float, default 0.95
        The probability in each range.
    mu, sigma, precision, likelihood, outlier_share, outlier_scale, outlier_scale_min, df : optional
        A sample's model, as for `fit_sample`.

    Returns
    -------
    PriorAudit

    Raises
    ------
    InputError
        If there is no prior, or a keyword doesn't apply to what the prior is on.

    Examples
    --------
    >>> audit = zs.audit_prior("normal(0, 100)", limits=(-20, 20))
    >>> print(audit.table.loc["effect", "beyond"].round(2))
    0.84
    """
    tail = (1 - check_proportion("level", level)) / 2
    keywords = {
        "mu": mu,
        "sigma": sigma,
        "precision": precision,
        "likelihood": likelihood,
        "outlier_share": outlier_share,
        "outlier_scale": outlier_scale,
        "outlier_scale_min": outlier_scale_min,
        "df": df,
    }
    keywords = {name: value for name, value in keywords.items() if value is not None}
    sample = None if values is None else np.take(*check_sample_values(values))
    on = _resolve_target(prior, on, keywords)
    conflicts = []
    if prior is not None and on not in _SAMPLE_TARGETS:
        subject = f"{on} ~ {get_prior_label(as_prior(prior))}"
        marginals = _build_effect_marginals(as_prior(prior), on, se)
    elif se is not None:
        raise InputError(f"se is for a prior on an effect, not on {on}.")
    else:
        subject, marginals, model = _build_sample_marginals({on: prior} | keywords)
        if sample is not None:
            conflicts = describe_predictive_conflict("These priors", model, sample)

    limited = "sigma" if on == "precision" else on.removeprefix("log_")
    bounds = {} if sample is None else compute_sample_limits(sample)
    if bounds and limited not in bounds:
        bounds = {limited: bounds["value"]}
    if limits is not None:
        bounds |= check_limits(limits if isinstance(limits, dict) else {limited: limits}, marginals)
    table = pd.DataFrame(np.nan, pd.Index(list(marginals), name="quantity"), _COLUMNS)
    for name, marginal in marginals.items():
        table.loc[name, _COLUMNS[:3]] = marginal.compute_quantiles(np.array([tail, 0.5, 1 - tail]))
        if name in bounds:
            mass = marginal.compute_mass_beyond(bounds[name])
            table.loc[name, _COLUMNS[3:]] = [*bounds[name], mass]
    sentences = [_describe_row(table, name, x.minimum, level) for name, x in marginals.items()]
    return PriorAudit(subject, table, level, sentences + conflicts)


def _resolve_target(prior: PriorLike | None, on: Target | None, keywords: dict[str, Any]) -> Target:
    """What the main prior is on."""
    named = [name for name in _SAMPLE_TARGETS if name in keywords]
    if prior is None:
        if not named:
            raise InputError('Give a prior to audit, as in audit_prior("normal(0, 100)").')
        return named[0]
    if on is None:
        on = "mu" if named and "mu" not in named else _choose_default_target(prior)
    check_choice("on", on, Target)
    if on in named:
        raise InputError(f"There are two priors on {on}. Give one.")
    if keywords and on not in _SAMPLE_TARGETS:
        raise InputError(
            f"{next(iter(keywords))} is not an option for a prior on {_DESCRIPTIONS[on]}."
        )
    return on


def _choose_default_target(value: PriorLike) -> Target:
    source = resolve_prior_source(value)
    prior = as_prior(source)
    if source is not prior or (isinstance(prior, NormalMixture) and get_published_name(prior)):
        return "snr"
    by_family: dict[str, Target] = {"log-f": "log_odds_ratio", "gamma": "precision"}
    return by_family.get(prior.family, "effect")


def _build_sample_marginals(
    keywords: dict[str, Any],
) -> tuple[str, dict[str, _Marginal], SampleModel]:
    """The priors as text, their marginals, and the model, in which a missing prior is flat."""
    has_scale = bool(keywords.keys() & {"sigma", "precision"})
    defaults: dict[str, Any] = {"mu": "flat", "sigma": None if has_scale else "flat"}
    model = build_sample_model(**defaults | keywords)
    has_mu = model.priors["mu"].proper
    priors = {name: prior for name, prior in model.priors.items() if name != "mu" or has_mu}
    if not has_scale:
        priors = {"mu": model.priors["mu"]}
    elif isinstance(priors["sigma"], SdOfPrecision):
        priors = {"precision": priors["sigma"].precision} | priors
    marginals = {name: _wrap_prior(prior) for name, prior in priors.items()}
    if has_scale:
        rng = np.random.default_rng(0)
        draws = {
            name: p.rvs(_SIMULATIONS, rng) for name, p in model.priors.items() if name in priors
        }
        simulated = model.simulate_values({"mu": np.zeros(_SIMULATIONS)} | draws, 1, rng)[:, 0]
        marginals["value" if has_mu else "deviation"] = _wrap_draws(simulated)
    stated = [name for name in priors if name != "sigma" or not model.on_precision]
    return "; ".join(f"{name} ~ {priors[name]}" for name in stated), marginals, model


def _build_effect_marginals(prior: Distribution, on: str, se: float | None) -> dict[str, _Marginal]:
    is_log = on.startswith("log_")
    marginals = {on: _wrap_prior(prior)}
    if is_log:
        marginals[on.removeprefix("log_")] = _exponentiate_marginal(marginals[on])
    if se is None and on != "snr":
        return marginals
    rng = np.random.default_rng(0)
    effects = prior.rvs(_SIMULATIONS, rng)
    noise = rng.standard_normal(_SIMULATIONS)
    if on == "snr":
        marginals["z"] = _wrap_draws(effects + noise)
    if se is not None:
        se = check_positive("se", se)
        if on == "snr":
            effects = effects * se
            marginals["effect"] = _wrap_prior(prior, se)
        estimate = _wrap_draws(effects + se * noise)
        marginals["estimate"] = _exponentiate_marginal(estimate) if is_log else estimate
    return marginals


def _wrap_prior(prior: Distribution, scale: float = 1) -> _Marginal:
    return _Marginal(
        lambda q: scale * prior.ppf(q),
        lambda limits: compute_mass_beyond(prior, (limits[0] / scale, limits[1] / scale)),
        scale * prior.support[0],
    )


def _wrap_draws(draws: np.ndarray) -> _Marginal:
    def compute_quantiles(q: np.ndarray) -> np.ndarray:
        values = np.quantile(draws, [0.25, 0.75, *q], method="inverted_cdf")  # it takes infinities
        if not 0 < (iqr := float(values[1]) - float(values[0])) < math.inf:
            return np.where((q == 0.5) & (iqr > 0), np.nan, values[2:])
        decimals = 2 - math.ceil(math.log10(iqr))  # further ones are Monte Carlo error
        return np.array([round(x, decimals) + 0.0 for x in values[2:].tolist()])

    return _Marginal(compute_quantiles, lambda x: float(np.mean((draws < x[0]) | (draws > x[1]))))


def _exponentiate_marginal(log_marginal: _Marginal) -> _Marginal:
    def compute_quantiles(q: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(log_marginal.compute_quantiles(q))

    def compute_mass(limits: Limits) -> float:
        low, high = (math.log(limit) if limit > 0 else -math.inf for limit in limits)
        return log_marginal.compute_mass_beyond((low, high))

    return _Marginal(compute_quantiles, compute_mass, 0.0)


def _describe_row(table: pd.DataFrame, name: str, minimum: float, level: float) -> str:
    row = table.loc[name]
    low, high = map(build_table_formatter(table, 3), row[["lower", "upper"]])
    quantity = _DESCRIPTIONS.get(name, name)
    span = f"above {low}" if row["upper"] == math.inf else f"from {low} to {high}"
    sentence = f"The prior is {100 * level:g}% sure that {quantity} is {span}"
    if row["lower"] == -math.inf:
        sentence = f"The prior expects {quantity} to be larger than a computer can hold"
    if np.isnan(row["beyond"]):
        return f"{sentence}."
    limits = row["low_limit"], row["high_limit"]
    return f"{sentence}, and puts {describe_mass_beyond(row['beyond'], limits, minimum)}."
