"""Evaluation of an expensive function of a study for many studies, with few calls."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from zshrink.inference import counts
from zshrink.inference.batch import Rows
from zshrink.inference.coordinates import CoordinateSystem, assign_coordinate_systems
from zshrink.inference.observations import Observations, is_constant, to_row_index
from zshrink.numerics.interpolation import MIN_POINTS, ORDER, interpolate_function

# Takes observations of one kind and any further per-study arrays. Returns a row for each output
# and a column for each study.
type StudyFunction = Callable[..., np.ndarray]


def map_observations(
    function: StudyFunction,
    observations: Observations,
    *arguments: np.ndarray,
    relative: Sequence[int] = (),
) -> np.ndarray:
    """Evaluate `function(observations, *arguments)` for studies of any mix of kinds.

    An argument of nonnegative integers, such as the index of each study's prior, is a label that
    is never interpolated. The outputs indexed by `relative` keep their relative accuracy, the
    others their absolute one.
    """
    blocks = []
    for indices, system in assign_coordinate_systems(observations):
        rows = to_row_index(indices, len(observations))
        subset = observations.take(rows)
        columns = [argument[rows] for argument in arguments]
        if system is None or len(subset) <= MIN_POINTS:
            blocks.append((rows, _map_distinct(function, subset, columns)))
        else:
            blocks.append((rows, _map_interpolated(function, subset, columns, system, relative)))
    return merge_blocks(blocks, len(observations))


def merge_blocks(blocks: Sequence[tuple[Rows, np.ndarray]], count: int) -> np.ndarray:
    """Write each block into its columns of one array, with NaN in the remaining columns."""
    rows, values = blocks[0]
    if isinstance(rows, slice) and len(blocks) == 1:
        return values
    result = np.full((len(values), count), np.nan)
    for rows, values in blocks:
        result[:, rows] = values
    return result


def _map_interpolated(
    function: StudyFunction,
    observations: Observations,
    arguments: list[np.ndarray],
    system: CoordinateSystem,
    relative: Sequence[int],
) -> np.ndarray:
    """Interpolate in the likelihood's coordinates, and in the scale and arguments that vary."""
    coordinates = system.encode(observations)
    orders = [*system.orders, *[ORDER] * (len(coordinates) - len(system.orders))]
    columns = [observations.scale, *arguments]
    se = observations.count_se if observations.has_counts[0] else None
    exponents = [_find_exponent(column, se) for column in columns]
    free = [column for column, exponent in zip(columns, exponents, strict=True) if exponent is None]
    orders += [1 if column.dtype.kind in "iu" else ORDER for column in free]
    if exponents[0] is None:
        free[0] = np.log(observations.scale / observations.scale[0])

    def evaluate_nodes(*point: np.ndarray) -> np.ndarray:
        nodes = system.decode(*point[: len(coordinates)])
        remaining = iter(point[len(coordinates) :])
        se_ratio = np.ones(len(nodes)) if se is None else nodes.count_se / se[0]
        scale, *values = (
            (next(remaining) if exponent is None else column[0] * se_ratio**exponent).astype(
                column.dtype
            )
            for column, exponent in zip(columns, exponents, strict=True)
        )
        if exponents[0] is None:
            scale = observations.scale[0] * np.exp(scale)
        signed = np.full(len(nodes), observations.signed[0])
        return function(replace(nodes, scale=scale, signed=signed), *values)

    points = [*coordinates, *free]
    return interpolate_function(evaluate_nodes, points, relative, orders, system.tolerance)


def _find_exponent(column: np.ndarray, se: np.ndarray | None) -> int | None:
    """Find the power of `se` to which `column` is proportional, so that it needs no axis."""
    if is_constant(column):
        return 0
    if se is None or column.dtype.kind in "iu":
        return None
    for exponent in (1, -1):
        if np.allclose(column, column[0] * (se / se[0]) ** exponent, rtol=1e-9, atol=0):
            return exponent
    return None


def _map_distinct(
    function: StudyFunction, observations: Observations, arguments: list[np.ndarray]
) -> np.ndarray:
    """Evaluate each distinct case once: rounded p-values and small counts repeat."""
    columns = [observations.low, observations.high, observations.scale, *arguments]
    cells = observations.cells if observations.has_counts[0] else None
    codes = _factorize_rows(columns if cells is None else [*cells.T, *columns[2:]])
    rows = np.empty(codes.max() + 1, dtype=np.intp)
    rows[codes] = np.arange(codes.size)
    if cells is not None:  # a batch costs as much as its table with the most terms
        order = np.argsort(counts.count_terms(cells[rows]))
        rows = rows[order]
        codes = np.argsort(order)[codes]
    values = function(observations.take(rows), *(argument[rows] for argument in arguments))
    return values.take(codes, axis=1)


def _factorize_rows(columns: list[np.ndarray]) -> np.ndarray:
    """Number the distinct rows from 0. Hashing is many times faster than `np.unique(axis=)`."""
    codes = np.zeros(columns[0].size, dtype=np.intp)
    for column in columns:
        if not is_constant(column):
            codes = pd.factorize(codes * column.size + pd.factorize(column)[0])[0]
    return codes
