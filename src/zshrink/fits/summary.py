"""Summaries and diagnostics of draws shaped (quantity, chain, draw), by ArviZ."""

from typing import Literal

import numpy as np
import pandas as pd

from zshrink.utils.formatting import format_count

MAX_R_HAT = 1.01
MIN_ESS = 400
SUMMARY_COLUMNS = ["mean", "sd", "lower", "upper", "ess_bulk", "r_hat"]

type Interval = Literal["eti", "hdi"]


def summarize_draws(draws: np.ndarray, level: float, interval: Interval) -> dict[str, np.ndarray]:
    """The mean, SD and credible interval of each quantity."""
    from arviz_stats.base import array_stats  # slow to import, and not needed to use a prior

    pooled = draws.reshape(len(draws), -1)
    if interval == "hdi":
        lower, upper = array_stats.hdi(pooled, level).T
    else:
        lower, upper = np.quantile(pooled, [(1 - level) / 2, (1 + level) / 2], axis=1)
    sd = pooled.std(axis=1, ddof=1)
    return {"mean": pooled.mean(axis=1), "sd": sd, "lower": lower, "upper": upper}


def compute_diagnostics(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Bulk ESS and rank-normalized R-hat. A single chain is split into halves."""
    from arviz_stats.base import array_stats

    if draws.shape[1] == 1:
        draws = draws[..., : draws.shape[2] // 2 * 2].reshape(len(draws), 2, -1)
    # R-hat is 0 / 0 for a constant quantity, which counts as converged.
    varies = np.ptp(draws, axis=(1, 2)) != 0
    ess = np.full(len(draws), float(draws[0].size))
    r_hat = np.ones(len(draws))
    if varies.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            ess[varies] = array_stats.ess(draws[varies], method="bulk")
            r_hat[varies] = array_stats.rhat(draws[varies], method="rank")
    return {"ess_bulk": ess, "r_hat": r_hat}


def find_convergence_errors(diagnostics: pd.DataFrame, divergences: int) -> list[str]:
    """A description of each convergence criterion that failed."""
    errors = [format_count(divergences, "divergent transition")] if divergences else []
    r_hat = diagnostics["r_hat"].fillna(np.inf)
    if r_hat.max() > MAX_R_HAT:
        errors.append(f"R-hat of {r_hat.max():.3f} for {r_hat.idxmax()} (at most {MAX_R_HAT})")
    ess = diagnostics["ess_bulk"].fillna(0)
    if ess.min() < MIN_ESS:
        errors.append(f"bulk ESS of {ess.min():.0f} for {ess.idxmin()} (at least {MIN_ESS})")
    return errors
