"""Each prior beside the data: whether it is vague, and whether the two conflict."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from zshrink.checks.limits import compute_mass_beyond, describe_mass_beyond
from zshrink.fits.base import Fit, Limits
from zshrink.priors.base import Distribution
from zshrink.priors.published import get_prior_label
from zshrink.utils.formatting import format_percent

MAX_NAMED = 4
_COLUMNS = ["prior", "lower", "upper", "absurd", "tail", "data_tail", "conflict"]
_CONFLICT_PROBABILITY = 0.025
_UNIFORM_GRID = (np.arange(1000) + 0.5) / 1000
_LOGIT_GRID = special.expit(np.linspace(-12, 12, 97))


def build_prior_table(
    fit: Fit[Any], summary: pd.DataFrame, limits: dict[str, Limits], level: float
) -> pd.DataFrame:
    """A row for each quantity that has a proper prior."""
    priors = fit.quantity_priors
    likelihood_quantiles = fit.compute_likelihood_quantiles(_UNIFORM_GRID)
    # Among many quantities, some lie in a tail by chance.
    threshold = _CONFLICT_PROBABILITY * min(1, MAX_NAMED / max(len(priors), 1))
    rows = []
    for name, prior in priors.items():
        mean, lower, upper = summary.loc[name, ["mean", "lower", "upper"]]
        center = np.array([mean if np.isfinite(mean) else (lower + upper) / 2])
        tails = []
        conflict = False
        for points in (center, likelihood_quantiles.get(name)):
            tails.append(np.nan if points is None else _compute_smaller_tail(prior, points))
            if points is not None and tails[-1] < threshold:
                conflict |= _has_low_density(prior, float(np.median(points)))
        absurd = compute_mass_beyond(prior, limits[name]) if name in limits else np.nan
        rows.append([get_prior_label(prior), *prior.interval(level), absurd, *tails, conflict])
    return pd.DataFrame(rows, list(priors), _COLUMNS)


def describe_prior_table(
    subject: str, table: pd.DataFrame, priors: dict[str, Distribution], limits: dict[str, Limits]
) -> list[str]:
    """Sentences on the priors that are vague, or conflict with the data."""
    sentences = []
    conflicts = table[table["conflict"].astype(bool)]
    vague = table.drop(conflicts.index).query("absurd > 0.5")
    if len(vague):
        claims = [
            f"the prior on {name} puts "
            + describe_mass_beyond(mass, limits[name], priors[name].support[0])
            for name, mass in vague["absurd"].head(MAX_NAMED).items()
        ]
        sentences.append(
            f"{subject} has most of its prior mass on absurd values: {', and '.join(claims)}."
        )
    for name, row in conflicts.head(MAX_NAMED).iterrows():
        if row["tail"] < _CONFLICT_PROBABILITY:
            column, reason = "tail", "the posterior mean lies"
        else:
            column, reason = "data_tail", "the data alone point to values"
        sentences.append(
            f"{subject} has a prior on {name} that conflicts with the data: {reason} in a tail "
            f"that holds {format_percent(row[column])} of it."
        )
    if len(conflicts) > MAX_NAMED:
        sentences.append(f"In all, {len(conflicts):,} of its {len(table):,} priors conflict.")
    return sentences


def _compute_smaller_tail(prior: Distribution, points: np.ndarray) -> float:
    """The smaller of the prior's tails, averaged over `points`. Both include any mass at them."""
    return min(prior.cdf(points).mean(), prior.sf(np.nextafter(points, -np.inf)).mean())


def _has_low_density(prior: Distribution, value: float) -> bool:
    """Whether the prior's density at `value` is under half its maximum.

    A vague prior has every plausible value in its tail, without counting against it. For a
    positive quantity, the density must be low both for the quantity and for its log.
    """
    points = np.r_[value, prior.ppf(_LOGIT_GRID)]
    with np.errstate(all="ignore"):  # a vague prior's quantiles overflow
        densities = [prior.logpdf(points)]
        if prior.support[0] == 0:
            densities.append(densities[0] + np.log(points))
    return all(not x[0] >= x[np.isfinite(x)].max(initial=-np.inf) - np.log(2) for x in densities)
