"""Judging a sample's priors: their ranges, and how they compare with the values."""

import math

import numpy as np
import pandas as pd
from scipy import special

from zshrink.fits.base import Limits
from zshrink.fits.sentences import join_names
from zshrink.models.sample.likelihood import Coordinate, SampleModel
from zshrink.priors.base import Distribution
from zshrink.priors.families import Uniform
from zshrink.priors.published import get_prior_label
from zshrink.utils.formatting import format_aligned, format_number, format_percent

_CONFLICT_PROBABILITY = 0.025
_SIMULATIONS = 20_000
_EXTREME_COUNT = 8  # values at each end of the sample that are checked
_MAD_TO_SD = 1.4826  # of normal values
_MAD_TO_SE = _MAD_TO_SD * 1.2533  # of the median of normal values, times sqrt(n)
_MIN_VAGUE_WIDTH = 90  # of a 95% range, in any units: that of uniform(0, 100) is 95
_MAX_VAGUE_INFLUENCE = 0.1  # that of a shift by a quarter of a standard error
_MAX_INFLUENCE = 0.98
_PROBABILITIES = (np.arange(201) + 0.5) / 201


def compute_sample_limits(values: np.ndarray) -> dict[str, Limits]:
    """Generous plausible limits; none if the values are all equal.

    A value or `mu` may lie one whole range beyond either end, and `sigma` may be 3 ranges.
    """
    width = float(np.ptp(values))
    if not width:
        return {}
    digits = 1 - math.floor(math.log10(width))
    limits = round(float(values.min()) - width, digits), round(float(values.max()) + width, digits)
    return {"mu": limits, "value": limits, "sigma": (0.0, round(3 * width, digits))}


def compute_sample_quantiles(
    values: np.ndarray, is_normal: bool, probabilities: np.ndarray
) -> dict[str, np.ndarray]:
    """Quantiles of the parameters' confidence distributions; by the median unless `is_normal`."""
    if not np.ptp(values):
        return {}
    df = values.size - 1
    errors = special.stdtrit(df, probabilities) / np.sqrt(values.size)
    if not is_normal:
        mad = np.median(np.abs(values - np.median(values)))
        return {"mu": np.median(values) + _MAD_TO_SE * mad * errors} if mad else {}
    sd = values.std(ddof=1)
    return {"mu": values.mean() + sd * errors, "sigma": sd * _compute_sd_ratios(df, probabilities)}


def describe_predictive_conflict(subject: str, model: SampleModel, values: np.ndarray) -> list[str]:
    """A sentence on any values that are prior predictive outliers in a sample of this size."""
    if not model.proper:
        return []
    distinct = np.unique(values)
    extremes = np.unique(np.r_[distinct[:_EXTREME_COUNT], distinct[-_EXTREME_COUNT:]])
    tails = model.compute_tail_probabilities(model.draw_parameters(_SIMULATIONS, 0), extremes)
    outliers = pd.Series(tails.min(axis=0), extremes).sort_values(kind="stable")
    outliers = outliers[outliers * values.size < _CONFLICT_PROBABILITY]
    if outliers.empty:
        return []
    names = [f"{value:.10g}" for value in outliers.index]
    noun = "values" if len(names) > 1 else "value"
    return [
        f"{subject} conflict with the {noun} {join_names(names, 4)}: a value as extreme as "
        f"{names[0]} has prior predictive probability {format_percent(outliers.iloc[0])}."
    ]


def describe_prior_ranges(model: SampleModel) -> list[str]:
    """A line for each prior, with its central 95% range."""
    lines = []
    for name, prior in model.priors.items():
        text = f"{name}: {prior}"
        if name == "sigma" and model.on_precision:
            text = f"precision: {model.details.precision}"
        limits = f"95% of {name} is from {_format_range(prior)}" if prior.proper else "improper"
        lines.append(f"Prior on {text}; {limits}")
    return lines


def _format_range(prior: Distribution) -> str:
    limits = prior.interval()
    if limits[1] - limits[0] < abs(limits[0]) / 10:  # needs more than three digits
        return " to ".join(format_aligned(limits, minus="-"))
    return " to ".join(format_number(x) if x < math.inf else "over 1e+150" for x in limits)


def describe_unit_conflicts(model: SampleModel, values: np.ndarray) -> list[str]:
    """A sentence for each prior on mu or sigma that doesn't suit the units of the values.

    That is one that looks vague but is informative, or one that nearly excludes what the values
    support. Its influence is the largest change that it makes in a cumulative probability of the
    parameter's confidence distribution.
    """
    is_normal = model.likelihood == "normal"
    quantiles = compute_sample_quantiles(values, is_normal, _PROBABILITIES)
    if quantiles and not is_normal:
        sd = _MAD_TO_SD * np.median(np.abs(values - np.median(values)))
        quantiles["sigma"] = sd * _compute_sd_ratios(values.size - 1, _PROBABILITIES)
    sentences = []
    for (name, x), coordinate in zip(quantiles.items(), model.coordinates, strict=False):
        if not coordinate.prior.proper:
            continue
        log_weights = _compute_log_weights(coordinate, x)
        influence = 1.0
        if log_weights.max() > -np.inf:
            influence = np.abs(np.cumsum(special.softmax(log_weights) - 1 / x.size)).max()
        is_vague = _is_vague(coordinate.prior) or _is_vague(model.priors[name])
        if influence > (_MAX_VAGUE_INFLUENCE if is_vague else _MAX_INFLUENCE):
            subject = "the precision" if coordinate.power == -2 else name
            claim = "looks vague but is informative" if is_vague else "contradicts the data"
            sentences.append(
                f"The prior on {subject}, {get_prior_label(coordinate.prior)}, {claim} in these "
                f"units: the values alone put {name} near {format_number(np.median(x))}. Check "
                "that it suits the units of the values."
            )
    return sentences


def _is_vague(prior: Distribution) -> bool:
    """Whether the prior is uniform or wide in absolute terms, and nearly includes 0."""
    lower, upper = prior.interval()
    width = upper - lower if upper < math.inf else math.inf
    is_wide = width > _MIN_VAGUE_WIDTH or isinstance(prior, Uniform)
    return is_wide and max(lower, -upper) <= width / 10


def _compute_log_weights(coordinate: Coordinate, x: np.ndarray) -> np.ndarray:
    """The log ratio of the prior's density to its limit as the prior widens, up to a constant."""
    prior, power = coordinate
    if not power:
        return prior.logpdf(x)
    exponent = 1 if isinstance(prior, Uniform) else prior.origin_index
    if math.isinf(exponent):  # the log-normal and the inverse gamma tend to 1 / x
        exponent = 0
    return coordinate.logpdf(np.log(x)) - exponent * power * np.log(x)


def _compute_sd_ratios(df: int, probabilities: np.ndarray) -> np.ndarray:
    return np.sqrt(df / special.chdtri(df, probabilities))
