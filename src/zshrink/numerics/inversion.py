"""Inversion of a monotone function to full precision."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

_MAGNITUDE_BITS = np.int64(2**63 - 1)


def find_first_true(
    predicate: Callable[[np.ndarray], np.ndarray], low: ArrayLike, high: ArrayLike
) -> np.ndarray:
    """Find the smallest float in (`low`, `high`] at which a monotone `predicate` is true.

    The search is elementwise. It bisects the count of floats between the ends, not the distance,
    so 64 steps suffice at any scale, and a discontinuity is located exactly.
    """
    below, above = (_order_bits(np.asarray(end, float).view(np.int64)) for end in (low, high))
    for _ in range(64):
        middle = (below >> 1) + (above >> 1) + ((below | above) & 1)
        is_true = predicate(_order_bits(middle).view(float))
        below = np.where(is_true, below, middle)
        above = np.where(is_true, middle, above)
    return _order_bits(above).view(float) + 0.0


def _order_bits(bits: np.ndarray) -> np.ndarray:
    """Map a float's bits to an integer that sorts as the floats do. The map is its own inverse."""
    return np.where(bits < 0, bits ^ _MAGNITUDE_BITS, bits)
