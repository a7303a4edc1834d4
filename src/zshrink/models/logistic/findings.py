"""Sentences about a logistic regression's priors and odds ratios."""

import math
from collections import defaultdict

import pandas as pd

from zshrink.fits.sentences import join_names
from zshrink.priors.base import Distribution
from zshrink.tables.design_matrix import INTERCEPT, Encoding

_MAX_NAMED = 6


def describe_priors(encoding: Encoding, priors: dict[str, Distribution]) -> list[str]:
    """What each prior implies, in one sentence for all the coefficients that have it."""
    names_by_prior = defaultdict(list)
    for name, prior in priors.items():
        if prior.proper:
            names_by_prior[prior, name == INTERCEPT].append(name)
    sentences = []
    for (prior, _), names in names_by_prior.items():
        subject = _describe_coefficient(encoding, names[0])
        if len(names) > 1:
            subject = f"odds ratio per unit of each of {join_names(names, _MAX_NAMED)}"
        lower, upper = _format_ratios(*prior.interval())
        sentences.append(f"The prior {prior} is 95% sure that the {subject} is {lower} to {upper}.")
    if joint := dict.fromkeys(term for name, term in encoding.terms.items() if name not in priors):
        sentences.append(
            f"The prior on {join_names(list(joint), _MAX_NAMED)} does not depend on the reference "
            "levels. It is 95% sure that the odds ratio between two levels of a predictor is "
            "within a factor of 39 (for two levels) to 89 (for many) of 1."
        )
    return sentences


def describe_odds_ratios(encoding: Encoding, log_odds: pd.DataFrame, statistic: str) -> list[str]:
    """A sentence for each of the first rows of `log_odds`, which holds a `statistic` and limits."""
    parts = encoding.coefficients
    curves = {k: None for each in parts.values() for k, key in each.items() if isinstance(key, int)}
    predictors = [name for name in parts if name != INTERCEPT] or [INTERCEPT]
    names = [name for name in predictors if not curves.keys() & parts[name].keys()]
    sentences = []
    for name in names[:_MAX_NAMED]:
        middle, lower, upper = _format_ratios(*log_odds.loc[name])
        sentences.append(
            f"The {_describe_coefficient(encoding, name)} is {middle} ({statistic}; 95% credible "
            f"interval {lower} to {upper})."
        )
    if len(names) > _MAX_NAMED:
        sentences.append(f"odds_ratios() lists all {len(predictors)}.")
    if any(len(each) > 1 for each in parts.values()):
        sentences.append(
            "A predictor's own odds ratio applies where those that it interacts with are 0 or at "
            "their reference level. contrast() compares any two settings."
        )
    if curves:
        sentences.append(
            f"The coefficients of {join_names(list(curves), _MAX_NAMED)} have meaning only "
            "together: use predict() or contrast()."
        )
    return sentences


def _describe_coefficient(encoding: Encoding, name: str) -> str:
    keys = list(encoding.coefficients[name].values())
    if name == INTERCEPT:
        return "baseline odds"
    if len(keys) > 1:
        return f"ratio of odds ratios for {name}"
    if keys[0] is None:
        return f"odds ratio per unit of {name}"
    label = encoding.terms[name]
    if label in encoding.references:
        return f"odds ratio for {name} against {encoding.references[label]}"
    return f"odds for {name}" if isinstance(keys[0], str) else f"odds ratio per unit of {name}"


def _format_ratios(*logs: float) -> list[str]:
    """Ratios to three figures, or to as many as tell them apart; as exp(...) if those are many."""
    log_range = max(logs) - min(logs)
    if log_range < 1e-5 or max(map(abs, logs)) > 16:
        return [f"exp({log:.3g})" for log in logs]
    figures = max(3, 2 - math.floor(math.log10(log_range)))
    rounded = [float(f"{math.exp(log):.{figures}g}") for log in logs]
    return [f"{ratio:,.10g}" for ratio in rounded]
