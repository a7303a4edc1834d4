"""Checks of arguments that may be one number or several."""

import math

import numpy as np
from numpy.typing import ArrayLike

from zshrink.errors import InputError


def check_numbers(
    name: str, values: ArrayLike, max_count: float = math.inf, allow_missing: bool = False
) -> np.ndarray:
    """`values` as a one-dimensional array of at most `max_count` finite floats, or else NaN."""
    try:
        numbers = np.ma.array(values, dtype=float, ndmin=1).filled(np.nan)
    except TypeError, ValueError:
        numbers = np.array([np.inf])
    if numbers.ndim > 1 or not (np.isfinite(numbers) | (allow_missing & np.isnan(numbers))).all():
        raise InputError(f"{name} must be a finite number or a list of them, not {values!s:.60}.")
    if numbers.size > max_count:
        raise InputError(f"{name} may have {max_count:,} values, not {numbers.size:,}.")
    return numbers
