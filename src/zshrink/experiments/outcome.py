"""A planned experiment's outcome, and the prior on its effect."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from zshrink.errors import InputError
from zshrink.fits.loading import PriorLike, as_prior, resolve_prior_source
from zshrink.priors.base import Distribution
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.published import get_published_name
from zshrink.studies.grouping import MISSING
from zshrink.studies.names import describe_measure
from zshrink.utils.validation import check_positive, check_proportion

# For each measure: the link from an event rate, its inverse, and one observation's variance.
_RATE_MEASURES = {
    "OR": (logit, expit, lambda rate: 1 / (rate * (1 - rate))),
    "RR": (np.log, np.exp, lambda rate: (1 - rate) / rate),
    "RD": (np.positive, np.positive, lambda rate: rate * (1 - rate)),
}
_TAKEN_AS_ODDS_RATIOS = (MISSING, "ratio", "Peto OR")
_MAX_LOG_RATIO = 10


@dataclass(frozen=True)
class Outcome:
    """A binary outcome with control's `baseline_rate`, or else a continuous one with an `sd`."""

    measure: str
    baseline_rate: float | None
    sd: float | None

    @property
    def effect_name(self) -> str:
        if self.measure in (MISSING, "MD", "difference"):
            return "difference in means"
        name = describe_measure(self.measure)
        return f"log {name}" if "ratio" in name else name

    def compute_unit_se(self, effect: float) -> float:
        """The standard error with one unit per arm, where the true effect is `effect`."""
        if self.sd is not None:
            return np.sqrt(2) * self.sd
        link, inverse_link, compute_variance = _RATE_MEASURES[self.measure]
        if abs(effect) <= _MAX_LOG_RATIO:
            rates = inverse_link(link(self.baseline_rate) + np.array([0, effect]))
            if 0 < rates[1] < 1:
                return np.sqrt(compute_variance(rates).sum())
        raise InputError(f"The prior's median, {effect:g}, is too large for a {self.effect_name}.")


def resolve_design(
    effect_prior: PriorLike,
    baseline_rate: float | None,
    sd: float | None,
    usual_n: float | None,
    group: object,
    measure: str | None,
) -> tuple[Distribution, Outcome]:
    """Check these arguments of `plan_experiment`, and return the prior and the outcome."""
    source = resolve_prior_source(effect_prior)
    if hasattr(source, "select_effect_classes"):
        fitted_measure = source.select_effect_classes(group, measure)["measure"].iloc[0]
        outcome = _build_outcome(fitted_measure, baseline_rate, sd)
        unit_se = outcome.compute_unit_se(0)
        if usual_n is None:
            return source.to_effect_prior(group, measure, unit_se=unit_se), outcome
        se = unit_se / np.sqrt(check_positive("usual_n", usual_n))
        return source.to_effect_prior(group, measure, se=se), outcome
    if not (usual_n is None and group is None and measure is None):
        raise InputError("usual_n, group and measure need a corpus fit as effect_prior.")
    if hasattr(source, "to_effect_prior"):  # a meta-analysis
        outcome = _build_outcome(source.record.details.measure or MISSING, baseline_rate, sd)
        return source.to_effect_prior(), outcome
    prior = as_prior(source)
    if not prior.proper:
        raise InputError("effect_prior must be proper: a flat prior predicts no outcome.")
    if isinstance(prior, NormalMixture) and (name := get_published_name(prior)):
        raise InputError(
            f"{name!r} describes SNRs, which have no units. effect_prior must be in the effect's "
            'units, such as "normal(0, 0.1)" or a corpus fit with standard errors.'
        )
    return prior, _build_outcome(MISSING, baseline_rate, sd)


def _build_outcome(measure: str, baseline_rate: float | None, sd: float | None) -> Outcome:
    if sd is not None and baseline_rate is None:
        return Outcome(measure, None, check_positive("sd", sd))
    if sd is not None or baseline_rate is None:
        raise InputError("Give either baseline_rate, for a binary outcome, or sd, for a mean.")
    measure = "OR" if measure in _TAKEN_AS_ODDS_RATIOS else measure
    if measure not in _RATE_MEASURES:
        raise InputError(
            f"The prior is on the {describe_measure(measure)}, whose standard error doesn't follow "
            "from baseline_rate. Give sd, such that the standard error is sd * sqrt(2 / n)."
        )
    return Outcome(measure, check_proportion("baseline_rate", baseline_rate), None)
