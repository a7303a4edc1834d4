"""Argument checks. Each returns the converted value, or raises an `InputError` that names it."""

import math
from numbers import Integral, Real
from typing import Any, TypeAliasType, get_args

import numpy as np
from numpy.typing import ArrayLike

from zshrink.errors import InputError


def check_finite(name: str, value: Any) -> float:
    """`value` as a float, or an InputError that names it."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not -math.inf < _to_float(value) < math.inf:
        raise InputError(f"{name} must be a finite number, not {_quote_value(value)}.")
    return float(value) + 0.0  # adding zero turns -0.0 into 0.0


def check_positive(name: str, value: Any) -> float:
    """`value` as a float above zero, or an InputError that names it."""
    if check_finite(name, value) <= 0:
        raise InputError(f"{name} must be above 0, not {value}.")
    return float(value)


def check_proportion(name: str, value: Any) -> float:
    """`value` as a float strictly between 0 and 1, or an InputError that names it."""
    if not 0 < check_finite(name, value) < 1:
        raise InputError(f"{name} must be between 0 and 1, not {value}.")
    return float(value)


def check_probabilities(q: ArrayLike) -> np.ndarray:
    """`q` as an array of probabilities, in which NaN stands for a missing one."""
    q = np.asarray(q, dtype=float)
    outside = (q < 0) | (q > 1)
    if outside.any():
        raise InputError(f"A probability must be from 0 to 1, not {q[outside][0]}.")
    return q


def _to_float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:  # a Python integer has no upper limit
        return math.inf


def _quote_value(value: Any) -> str:
    return (str(value) if isinstance(value, Real) else repr(value))[:60]


def check_integer(name: str, value: Any, low: int, high: int) -> int:
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise InputError(f"{name} must be a whole number from {low} to {high:,}; got {value!r}.")
    return int(value)


def check_choice(name: str, value: Any, choices: TypeAliasType) -> None:
    """Require one of the values of `choices`, an alias such as `type Side = Literal["a", "b"]`."""
    allowed = get_args(choices.__value__)
    if not any(isinstance(value, type(choice)) and value == choice for choice in allowed):
        listed = ", ".join(map(repr, allowed))
        raise InputError(f"{name} must be one of {listed}, not {_quote_value(value)}.")
