"""`design_analysis`: power and errors of a study under an assumed effect."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zshrink.inference.power import compute_design_errors
from zshrink.studies.arguments import align_arguments
from zshrink.utils.arrays import check_numbers
from zshrink.utils.validation import check_positive, check_proportion

_BLOCK_SIZE = 4096  # rows whose temporary arrays fit in the CPU cache


def design_analysis(effect: ArrayLike, se: ArrayLike, *, alpha: float = 0.05) -> pd.DataFrame:
    """Compute a study's power and its type S and type M errors under an assumed true effect.

    No prior is involved (Gelman & Carlin 2014).

    Parameters
    ----------
    effect : array_like
        The assumed true effect; for a ratio, its log. Take it from outside the study: the study's
        own estimate would give post-hoc power.
    se : array_like
        The study's standard error. Two Series are paired by index, and a row with a missing or
        masked value gets NaN.
    alpha : float
        The level of the two-sided test.

    Returns
    -------
    DataFrame
        A row for each `effect` and `se`, with the `power`; and given significance,
        `prob_wrong_sign` and the mean `exaggeration`.

    Raises
    ------
    InputError
        If a value is infinite, `se` isn't positive, or the lengths differ.

    Examples
    --------
    >>> zs.design_analysis(2, 8.1).round(2)
       effect   se  power  prob_wrong_sign  exaggeration
    0     2.0  8.1   0.06             0.24          9.54
    """
    check_proportion("alpha", alpha)
    effects, errors, index = _align_design(effect, se)
    check_positive("se", np.nanmin(errors, initial=1))
    columns = {"effect": effects.copy(), "se": errors.copy()}
    columns |= {name: np.empty(effects.size) for name in compute_design_errors(errors[:0], alpha)}
    for start in range(0, effects.size, _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        with np.errstate(over="ignore"):
            magnitudes = np.minimum(np.abs(effects[block]) / errors[block], 1e100)
        for name, values in compute_design_errors(magnitudes, alpha).items():
            columns[name][block] = values
    return pd.DataFrame(columns, index=index, copy=False)


def _align_design(effect: ArrayLike, se: ArrayLike) -> tuple[np.ndarray, np.ndarray, pd.Index]:
    given = {"effect": effect, "se": se}
    # A list of one value applies to every row, as a number does.
    given |= {name: v[0] for name, v in given.items() if isinstance(v, list) and len(v) == 1}
    arrays, index = align_arguments(given)
    effects, errors = (check_numbers(name, arrays[name], allow_missing=True) for name in given)
    return effects, errors, index
