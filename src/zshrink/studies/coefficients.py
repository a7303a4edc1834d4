"""Estimates and standard errors from a fitted statsmodels result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.utils.formatting import format_names

_INTERCEPTS = ("const", "intercept", "(intercept)", "_cons", "inflate_const")


def extract_coefficients(fit: Any, terms: str | Sequence[str] | None) -> dict[str, pd.Series]:
    """The estimate, se and any df of `terms`; by default, of all the slopes."""
    if np.ndim(getattr(fit, "params", 0)) != 1:
        raise InputError("This model has no single row of coefficients. Give estimates and se.")
    model = getattr(fit, "model", None)
    names = _get_term_names(fit.params, model)
    if terms is None:
        slopes = _select_slopes(model, names)
        picked = [name for name in slopes if str(name).lower() not in _INTERCEPTS]
    else:
        picked = [terms] if isinstance(terms, str) else list(terms)
    unknown = [term for term in picked if term not in names]
    if unknown or not picked:
        absent = format_names(unknown) or "to shrink"
        raise InputError(
            f"The model has no term {absent}. Choose terms from {format_names(names)}."
        )
    table = pd.DataFrame({"estimate": np.asarray(fit.params), "se": np.asarray(fit.bse)}, names)
    if getattr(fit, "use_t", False):
        # With clustered errors, statsmodels tests on the number of clusters less one.
        table["df"] = getattr(fit, "df_resid_inference", None) or fit.df_resid
    return dict(table.loc[picked].items())


def _get_term_names(params: Any, model: Any) -> list[Any]:
    if isinstance(params, pd.Series):
        return list(params.index)
    names = list(getattr(model, "exog_names", None) or [])[: len(params)]
    return names + [f"parameter {at + 1}" for at in range(len(names), len(params))]


def _select_slopes(model: Any, names: list[Any]) -> list[Any]:
    """Without a constant column, or the variances and thresholds that follow the predictors."""
    design = np.asarray(getattr(model, "exog", None))
    if design.ndim != 2:
        return names
    if hasattr(model, "exog_infl"):  # a zero-inflated model, whose own predictors come first
        design = np.column_stack([model.exog_infl, design])
    return [name for name, extent in zip(names, np.ptp(design, axis=0), strict=False) if extent]
