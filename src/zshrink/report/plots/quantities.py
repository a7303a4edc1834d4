"""Selecting a few of a fit's quantities to draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.fits.sentences import join_names
from zshrink.report.plots.canvas import check_type

MAX_PANELS = 12


def select_draws(
    fit: Fit[Any], names: Sequence[str] | str | None, max_count: int = 4
) -> dict[str, np.ndarray]:
    """The draws of the named rows of the summary, each shaped (chain, draw).

    By default, all the rows if there are at most `max_count`; otherwise those that mixed worst.
    """
    draws = check_type(fit, Fit, "a fit").quantity_draws  # type: ignore[type-abstract]
    if not draws or (names is None and not fit.has_draws):
        raise InputError('This fit has no draws to plot. Fit with method="nuts" to get them.')
    if names is None:
        table = fit.diagnostics.reset_index(drop=True)
        worst = [table["r_hat"].fillna(np.inf).idxmax(), *table["ess_bulk"].fillna(0).argsort()]
        names = list(fit.diagnostics.index[sorted(list(dict.fromkeys(worst))[:max_count])])
    names = [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in names if name not in draws]:
        known = join_names(list(draws), MAX_PANELS)
        raise InputError(f"{unknown[0]!r} is not a row of the fit's summary: {known}.")
    if not 1 <= len(names) <= MAX_PANELS:
        raise InputError(f"Name from 1 to {MAX_PANELS} quantities, not {len(names)}.")
    return {name: draws[name] for name in names}
