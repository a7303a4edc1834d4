"""Each prior's scores over the forecasts of single pairs, with standard errors."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zshrink.studies.grouping import factorize_study_ids
from zshrink.studies.table import Studies
from zshrink.tables.names import find_column


def factorize_clusters(studies: Studies, column: str | None) -> np.ndarray:
    """A code for each row's cluster: that column, or else its study. A missing label is unique."""
    cells = studies.study if column is None else studies.source[find_column(studies.source, column)]
    if cells is None:
        return np.arange(len(studies))
    return factorize_study_ids(cells)


def tabulate_scores(forecasts: dict[str, pd.DataFrame], clusters: np.ndarray) -> pd.DataFrame:
    """A row for each prior. All the priors' forecasts are of the same pairs."""
    best = max((each["log_score"].to_numpy() for each in forecasts.values()), key=np.mean)
    rows = {label: _score_forecasts(each, best, clusters) for label, each in forecasts.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("prior")


def tabulate_calibration(forecasts: pd.DataFrame, bins: int) -> pd.DataFrame:
    """Forecast and observed replication rates, for each prior and bin."""
    from scipy.stats import binomtest  # slow to import

    forecasts = forecasts.reset_index(drop=True)
    by_prior = forecasts.groupby("prior")["prob_replicate"]
    bin_index = (by_prior.rank(method="first") - 1) * bins // by_prior.transform("size")
    groups = forecasts.groupby(["prior", bin_index.rename("bin")])
    table = groups.agg(
        pairs=("replicated", "size"),
        forecast=("prob_replicate", "mean"),
        seen=("replicated", "mean"),
    )
    tests = (binomtest(rows["replicated"].sum(), len(rows)) for _, rows in groups)
    table[["lower", "upper"]] = [test.proportion_ci(method="wilson") for test in tests]
    return table.reset_index().drop(columns="bin")


def _score_forecasts(
    forecasts: pd.DataFrame, best_log_score: np.ndarray, clusters: np.ndarray
) -> dict[str, float]:
    def estimate_mean(name: str, values: pd.Series, per: ArrayLike = 1.0) -> dict[str, float]:
        denominators = np.broadcast_to(per, values.shape)
        value, se = estimate_ratio_of_totals(values.to_numpy(float), denominators, clusters)
        return {name: value, f"{name}_se": se}

    error = (forecasts["rep_estimate"] - forecasts["forecast"]) ** 2
    raw_error = (forecasts["rep_estimate"] - forecasts["estimate"]) ** 2
    rates = forecasts.filter(like="prob_replicate").mean()
    return {
        "pairs": len(forecasts),
        **estimate_mean("squared_error", error),
        **estimate_mean("relative_error", error, raw_error),
        **estimate_mean("coverage", forecasts["covered"]),
        **estimate_mean("log_score", forecasts["log_score"]),
        **estimate_mean("log_score_gap", forecasts["log_score"] - best_log_score),
        **{name.replace("prob_replicate", "forecast_rate"): rate for name, rate in rates.items()},
        **estimate_mean("seen_rate", forecasts["replicated"]),
        **estimate_mean("rate_gap", forecasts["prob_replicate"] - forecasts["replicated"]),
    }


def estimate_ratio_of_totals(
    values: np.ndarray, per: np.ndarray, clusters: np.ndarray
) -> tuple[float, float]:
    """sum(values) / sum(per), and its standard error where the clusters are independent."""
    count = np.count_nonzero(np.bincount(clusters, per))
    if count == 0:
        return np.nan, np.nan
    ratio = values.sum() / per.sum()
    residuals = np.bincount(clusters, (values - ratio * per) / per.sum())
    return ratio, math.sqrt(residuals @ residuals * count / (count - 1)) if count > 1 else np.nan
