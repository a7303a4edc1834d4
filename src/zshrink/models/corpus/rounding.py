"""Undoing the rounding of z-values, estimates and standard errors.

Rounded numbers pile up at simple ratios, above all at z = 2, which would look like selection.
"""

from dataclasses import replace

import numpy as np

from zshrink.models.corpus.bins import Bounds
from zshrink.models.corpus.rows import CorpusRows
from zshrink.numerics.student_t import convert_t_to_z
from zshrink.studies.table import Studies
from zshrink.tables.cells import Numbers

_SAMPLE_SIZE = 2000
_MIN_ROUNDED_PROPORTION = 0.005
_MIN_STEP = 0.003  # between the z-values that rounded numbers can give; a smaller one is harmless
_HALF_WIDTHS = 0.0125 * 3.0 ** np.arange(6)  # few distinct intervals keep the likelihood cheap
# Multiples of these fill the unit square evenly: Roberts's R2 sequence.
_INCREMENTS = np.array([0.7548776662466927, 0.5698402909980532])


def undo_rounding(studies: Studies, rows: CorpusRows, cutoff: float) -> CorpusRows:
    """Spread equal rounded results evenly over their rounding errors.

    That would blur a real step at `cutoff`, so a result that lands within its rounding error of
    the cut-off becomes an interval around it.
    """
    usable = np.flatnonzero(studies.usable)
    columns = [studies.table[name].to_numpy(float) for name in ("estimate", "se")]
    columns.append(studies.t)
    sample = usable[:: 1 + usable.size // _SAMPLE_SIZE]
    is_rounded, numerator, _, _ = _find_rounding(*(x[sample] for x in columns))
    # Rounding leaves many values. One that is repeated is a pile-up that the fit should see.
    if is_rounded.mean() < _MIN_ROUNDED_PROPORTION or np.unique(numerator[is_rounded]).size < 2:
        return rows
    is_rounded, numerator, denominator, units = _find_rounding(*(x[usable] for x in columns))
    indices = np.flatnonzero(is_rounded & (rows.bounds.lower == rows.bounds.upper))
    # Sorted, equal results are consecutive, and the order of the rows doesn't matter.
    magnitude = abs(numerator)
    keys = rows.bounds.sign[indices], magnitude[indices], denominator[indices]
    indices = indices[np.lexsort(keys)]
    numerator_unit, denominator_unit = units[:, indices]
    errors = np.outer(_INCREMENTS, np.arange(indices.size) + 1) % 1 - 0.5
    t = magnitude[indices] + numerator_unit * errors[0]
    t /= denominator[indices] + denominator_unit * errors[1]
    z = convert_t_to_z(t, studies.df[usable][indices])

    max_error = (numerator_unit + denominator_unit) / denominator[indices]
    half_width = _HALF_WIDTHS.take(np.searchsorted(_HALF_WIDTHS, max_error), mode="clip")
    is_near = abs(abs(z) - cutoff) < half_width
    lower, upper, sign = (column.copy() for column in rows.bounds)
    lower[indices] = np.where(is_near, np.maximum(cutoff - half_width, 0), abs(z))
    upper[indices] = np.where(is_near, cutoff + half_width, abs(z))
    return replace(rows, bounds=Bounds(lower, upper, sign), rounded_count=indices.size)


def _find_rounding(
    estimate: np.ndarray, se: np.ndarray, t: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Flag the rounded results. Return t as a fraction, and the last digit's unit in each part.

    A number that ends in 0 by chance is spread more widely than it need be, which does no harm.
    """
    estimate_decimals, se_decimals, t_decimals = (
        Numbers.from_floats(values).count_decimals() for values in (estimate, se, t)
    )
    unit = 0.1 ** np.maximum(estimate_decimals, se_decimals)
    is_quotient = (unit > _MIN_STEP * se) & (unit > 2e-8) & (unit < 1.5 * se)
    t_unit = 0.1 ** np.maximum(t_decimals, 0 if np.median(t_decimals) == 0 else 1)
    units = np.where(is_quotient, unit, [t_unit, np.zeros_like(t_unit)])
    numerator = np.where(is_quotient, estimate, t)
    return is_quotient | (t_unit > _MIN_STEP), numerator, np.where(is_quotient, se, 1), units
