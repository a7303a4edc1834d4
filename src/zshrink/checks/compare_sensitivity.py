"""How far a posterior moves when its prior, or its likelihood, is raised to a power near 1.

This is the power-scaling of Kallioinen et al. (2023), with ArviZ's distance.
"""

from typing import Any

import numpy as np
import pandas as pd

from zshrink.fits.base import Fit

SENSITIVITY_THRESHOLD = 0.05  # the authors' value
_POWER = 1.01
# The sensitivity is a derivative, so where a power of 1.01 would spread the log weights further
# than this and make importance sampling unreliable, a power nearer 1 serves as well.
_MAX_LOG_WEIGHT_SD = 0.1
_NOISE = 0.3  # about the maximum for an unrelated quantity, per SD of the term / sqrt(draws)


def build_sensitivity_table(fit: Fit[Any]) -> pd.DataFrame:
    """A row for each quantity that has draws."""
    terms = fit.compute_sensitivity_terms() if fit.quantity_draws else {}
    rows = []
    for name, (log_prior, log_likelihood) in terms.items():
        draws = fit.quantity_draws[name].ravel()
        prior, prior_matters = _compute_sensitivity(draws, log_prior.ravel())
        likelihood, data_matter = _compute_sensitivity(draws, log_likelihood.ravel())
        diagnosis = "" if np.isnan(prior) else "data"
        if prior_matters:
            diagnosis = "prior and data" if data_matter else "prior"
        rows.append([prior, likelihood, diagnosis])
    return pd.DataFrame(rows, list(terms), ["prior", "likelihood", "diagnosis"])


def _compute_sensitivity(draws: np.ndarray, term: np.ndarray) -> tuple[float, bool]:
    """The distance moved for each doubling of the power, and whether it exceeds the threshold."""
    from arviz_stats.base import array_stats  # slow to import

    if not np.isfinite(term).all():
        return np.nan, False
    if not (np.ptp(term) and np.ptp(draws)):
        return 0.0, False
    power = min(_POWER, 1 + _MAX_LOG_WEIGHT_SD / term.std())
    lower, upper = (np.exp((p - 1) * (term - term.mean()))[None] for p in (1 / power, power))
    distance = float(array_stats.power_scale_sense(draws[None], lower, upper, 1 / power, power))
    return distance, distance > SENSITIVITY_THRESHOLD + _NOISE * term.std() / np.sqrt(term.size)
