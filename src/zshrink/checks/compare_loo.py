"""Fits ranked by their leave-one-out predictive densities."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from zshrink.fits.leave_one_out import MAX_PARETO_K, LeaveOneOut

_COLUMNS = ["elpd", "difference", "se_difference", "refits", "unreliable"]
_MIN_RELIABLE_SIZE = 100  # observations, for the standard error of a difference
_MIN_DIFFERENCE = 4  # a smaller difference in elpd is negligible, whatever its standard error


def align_results(results: dict[str, LeaveOneOut]) -> dict[str, LeaveOneOut]:
    """The results with their observations in one order; none if they score different outcomes."""

    def have_same_outcome() -> bool:
        pairs = pairwise(result.observed for result in results.values())
        return all(np.array_equal(*pair, equal_nan=True) for pair in pairs)

    if not have_same_outcome():
        orders = {name: np.argsort(x.observed, kind="stable") for name, x in results.items()}
        results = {
            name: replace(
                x, observed=x.observed[orders[name]], log_densities=x.log_densities[orders[name]]
            )
            for name, x in results.items()
        }
    return results if have_same_outcome() else {}


def build_loo_table(results: dict[str, LeaveOneOut]) -> pd.DataFrame:
    """A row for each fit. Differences are from the best."""
    totals = {name: result.log_densities.sum() for name, result in results.items()}
    best = max(totals, key=lambda name: np.nan_to_num(totals[name], nan=-np.inf), default="")
    rows = []
    for name, result in results.items():
        differences = result.log_densities - results[best].log_densities
        se = np.sqrt(differences.size) * differences.std(ddof=1)
        rows.append([totals[name], differences.sum(), se, result.refits, result.unreliable])
    return pd.DataFrame(rows, pd.Index(list(results), name="fit"), _COLUMNS)


def describe_loo(table: pd.DataFrame, observation_count: int) -> list[str]:
    sentences = [
        f'"{name}" has no leave-one-out score: with a value left out, its posterior is improper.'
        for name in table.index[table["elpd"].isna()]
    ]
    sentences += [
        f'The leave-one-out score of "{name}" may be too high: Pareto k is above {MAX_PARETO_K} '
        f"for {count:,} of the {observation_count:,} observations."
        for name, count in table["unreliable"].items()
        if count
    ]
    ranked = table.dropna().sort_values("elpd", ascending=False, kind="stable")
    if len(ranked) < 2:
        return sentences
    is_worse = -ranked["difference"] > np.maximum(_MIN_DIFFERENCE, 2 * ranked["se_difference"])
    worse = ", ".join(f'"{name}"' for name in ranked.index[is_worse])
    verdict = f"and clearly better than {worse}" if worse else "but no difference is clear"
    ranking = f'"{ranked.index[0]}" best predicts each observation from the others, {verdict}.'
    if observation_count < _MIN_RELIABLE_SIZE:
        ranking += f" With only {observation_count} observations, that ranking is rough."
    return [ranking, *sentences]
