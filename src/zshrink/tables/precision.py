"""The digits with which a column was printed, where storing it as floats lost trailing zeros."""

from dataclasses import replace

import numpy as np

from zshrink.tables.cells import Numbers

SAMPLE_SIZE = 2000
MAX_DECIMALS = 12


def infer_decimals(numbers: Numbers, is_exact: np.ndarray, maximum: int) -> np.ndarray:
    """Each number's decimals, up to at least `maximum`: 0.01 has three among 0.013 and 0.207.

    A column that was printed to fixed decimals, or to fixed significant figures, shows all of
    them in nine numbers out of ten. One of mixed precision is left as it is.
    """
    decimals = numbers.count_decimals(maximum)
    rows = np.flatnonzero(is_exact & (numbers.value > 1e-6) & (numbers.value < 1))
    sample = numbers.take_rows(rows[:: 1 + rows.size // SAMPLE_SIZE])
    shortest = replace(sample, decimals=None).count_decimals(MAX_DECIMALS)
    if sample.decimals is not None and (sample.decimals > shortest).any():
        return decimals  # the text has kept its zeros
    if _is_uniform(shortest):
        return np.where(is_exact, np.maximum(decimals, shortest.max()), decimals)
    figures = shortest - _count_leading_zeros(sample.value)
    if _is_uniform(figures) and _is_uniform(figures[sample.value < 0.1], figures.max()):
        is_known = is_exact & (numbers.value > 0)
        expected = figures.max() + _count_leading_zeros(np.where(is_known, numbers.value, 1))
        return np.where(is_known, np.maximum(decimals, expected), decimals)
    return decimals


def _count_leading_zeros(value: np.ndarray) -> np.ndarray:
    return -1 - np.floor(np.log10(value)).astype(int)


def _is_uniform(digits: np.ndarray, expected: int | None = None) -> bool:
    """Whether the proportion with all digits is within three standard errors of 0.9."""
    if digits.size < 4:
        return False
    return (digits == (expected or digits.max())).mean() > 0.9 - 0.9 / np.sqrt(digits.size)
