"""Stan's draws beside an exact posterior, in units of Monte Carlo error."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import special

QUANTILES = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
# The probability that a table rejects a correct sampler, given known, normal Monte Carlo errors.
FALSE_POSITIVE_RATE = 1e-4
# Differences this small, relative to the values, are the rounding of Stan's output.
ROUNDING = 1e-10
_LOG_ODDS, _STEP = np.linspace(-20, 20, 41, retstep=True)


class ExactPosterior(Protocol):
    """What the check needs of an exact posterior. A moment that doesn't exist is inf or NaN."""

    def mean(self) -> float: ...

    def std(self) -> float: ...

    def ppf(self, q: np.ndarray, /) -> Any: ...


def check_draws(quantities: Mapping[str, tuple[np.ndarray, ExactPosterior]]) -> pd.DataFrame:
    """Compare each quantity's draws, shaped (chain, draw), with its exact posterior.

    There is a row for each quantity and statistic: the mean, the SD and five quantiles. Where the
    exact SD is infinite, the draws' mean and SD don't converge, and only quantiles are compared.
    `gap` is `(stan - exact) / mcse`. It is `ok` up to `.attrs["limit"]`, a Bonferroni bound that
    grows with the number of rows.
    """
    comparisons = len(quantities) * (2 + len(QUANTILES))
    limit = -float(special.ndtri(FALSE_POSITIVE_RATE / comparisons / 2))
    rows = {
        (label, statistic): row
        for label, (draws, exact) in quantities.items()
        for statistic, row in _compare_statistics(np.asarray(draws), exact, limit).items()
    }
    index = pd.MultiIndex.from_tuples(rows, names=["quantity", "statistic"])
    table = pd.DataFrame(list(rows.values()), index, ["stan", "exact", "mcse"])
    table["gap"] = ((table["stan"] - table["exact"]) / table["mcse"]).mask(
        table["stan"] == table["exact"], 0.0
    )
    # A quantile beside a point mass can be exactly at the limit.
    table["ok"] = table["gap"].abs() <= limit * (1 + ROUNDING)
    table.attrs["limit"] = limit
    return table


def _compare_statistics(
    draws: np.ndarray, exact: ExactPosterior, limit: float
) -> dict[str, np.ndarray]:
    """Stan's value, the exact one and the Monte Carlo error, by statistic."""
    points = np.asarray(exact.ppf(np.r_[QUANTILES, special.expit(_LOG_ODDS)]))
    quantiles, tails = np.split(points, [len(QUANTILES)])
    rows = _compare_moments(draws, exact, tails) if np.isfinite(exact.std()) else {}
    for q, value in zip(QUANTILES, quantiles, strict=True):
        rows[f"{100 * q:g}%"] = _compare_quantile(draws, q, value, limit)
    rounding = ROUNDING * abs(np.median(draws))
    return {name: np.array([*row[:2], np.fmax(row[2], rounding)]) for name, row in rows.items()}


def _compare_moments(
    draws: np.ndarray, exact: ExactPosterior, tails: np.ndarray
) -> dict[str, tuple[float, ...]]:
    """The rows of the mean and SD.

    Draws understate their own error when they have missed a rare, distant part of the posterior,
    so the error is at least what independent draws from the exact posterior would have.
    """
    from arviz_stats.base import array_stats  # slow to import

    mean, sd = exact.mean(), exact.std()
    errors = np.zeros(2)
    if sd > 0:
        mass = _STEP * special.expit(_LOG_ODDS) * special.expit(-_LOG_ODDS)
        kurtosis = mass @ ((tails - mean) / sd) ** 4
        errors = sd * np.sqrt(np.array([1, max(kurtosis - 1, 0) / 4]) / draws.size)
    if np.ptp(draws):
        # ArviZ takes draws in tiny units for constant, so it gets them standardized. Its own
        # error for an SD uses the ESS of the draws, where NUTS gives their squares far less.
        standard = (draws - draws.mean()) / draws.std()
        estimated = [array_stats.mcse(x, method="mean") for x in (standard, standard**2 / 2)]
        errors = np.fmax(errors, draws.std() * np.ravel(estimated))
    return {"mean": (draws.mean(), mean, errors[0]), "sd": (draws.std(ddof=1), sd, errors[1])}


def _compare_quantile(draws: np.ndarray, q: float, exact: float, limit: float) -> tuple[float, ...]:
    """A quantile's row. Its error is the order statistics' bound on the exact value's side.

    This is ArviZ's error for a quantile, taken `limit` errors out instead of one, and on one side.
    It then holds at a point mass, and where the quantile falls in the gap between two modes.
    """
    from arviz_stats.base import array_stats

    stan = np.quantile(draws, q)
    below = (draws <= stan).astype(float)
    ess = draws.size if below.all() else float(array_stats.ess(below, method="mean"))
    side = special.ndtr(limit if exact > stan else -limit)
    bound = np.quantile(draws, special.betaincinv(ess * q + 1, ess * (1 - q) + 1, side))
    return stan, exact, abs(bound - stan) / limit
