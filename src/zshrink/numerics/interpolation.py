"""Adaptive Chebyshev interpolation of an expensive function of a few variables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev

ORDER = 16
MIN_POINTS = 3 * ORDER  # up to this many are evaluated directly
_BLOCK_SIZE = 2048  # points whose polynomial terms fit in the CPU cache
_MAX_OCTAVE = 14


def interpolate_function(
    function: Callable[..., np.ndarray],
    arguments: Sequence[np.ndarray],
    relative: Sequence[int] = (),
    orders: Sequence[int] = (),
    tolerance: float = 1e-7,
) -> np.ndarray:
    """Approximate `function(*arguments)`, which has a row per output and a column per point.

    A cell with many points is interpolated. It is bisected where the error exceeds `tolerance`
    (relative, for the outputs indexed by `relative`), and a cell with few points is evaluated
    directly, so kinks and discontinuities cost time but no accuracy. No cell spans 0. `orders`
    gives the number of nodes for the leading arguments; the others get `ORDER`. An order of 1
    marks an argument of small nonnegative integers, which is constant within every cell.
    """
    if arguments[0].size <= MIN_POINTS:
        return function(*arguments)
    partition = _Partition(arguments, [*orders, *[ORDER] * (len(arguments) - len(orders))])
    pending = partition.initial_cells
    fitted: list[tuple[_Batch, int, np.ndarray]] = []
    while batches := partition.build_batches(pending):
        nodes = [batch.build_nodes() for batch in batches]
        values = function(*np.hstack(nodes))
        boundaries = np.cumsum([each.shape[1] for each in nodes])[:-1]
        pending = []
        for batch, own in zip(batches, np.split(values, boundaries, axis=1), strict=True):
            coefficients, axes = batch.fit_polynomials(own, list(relative), tolerance)
            for index, axis in enumerate(axes):
                if axis < 0:
                    fitted.append((batch, index, coefficients[index]))
                else:
                    pending += partition.bisect_cell(batch.cells[index], axis)
    if partition.small_cells:
        columns = np.concatenate([np.arange(x.start, x.stop) for x in partition.small_cells])
        values = function(*partition.points[:, columns])
    result = np.empty((len(values), arguments[0].size))
    if partition.small_cells:
        result[:, columns] = values
    for batch, index, coefficients in fitted:
        batch.fill_outputs(index, coefficients, partition.points, result)
    rank = np.empty_like(partition.order)
    rank[partition.order] = np.arange(rank.size)
    buffer = np.empty(rank.size)
    for output in result:
        output[:] = output.take(rank, out=buffer, mode="clip")  # the default mode copies `out`
    return result


class _Partition:
    """The `points`, with a row for each argument, in an `order` that makes each cell a slice."""

    def __init__(self, arguments: Sequence[np.ndarray], orders: Sequence[int]) -> None:
        """The first cells have edges at 0, ±1, ±2, ±4 and so on."""
        code = np.zeros(arguments[0].size, dtype=np.uint8)
        for x, order in zip(arguments, orders, strict=True):
            if order == 1:
                code = _append_digit(code, x)
            elif not 0 < x.min() <= x.max() < 1:
                octave = np.frexp(x)[1].clip(0, _MAX_OCTAVE).astype(np.int8) + 1
                sign = (x > 0).astype(np.int8) - (x < 0)
                code = _append_digit(code, sign * octave + _MAX_OCTAVE + 1)
        self.orders = np.array(orders)
        self.order = np.argsort(code, kind="stable")
        self.points = np.array([x[self.order] for x in arguments], dtype=float)
        ordered = code[self.order]
        starts = np.flatnonzero(np.diff(ordered)) + 1
        bounds = [0, *starts.tolist(), code.size]
        self.initial_cells = [slice(start, stop) for start, stop in pairwise(bounds)]
        self.small_cells: list[slice] = []

    def build_batches(self, cells: Iterable[slice]) -> list[_Batch]:
        """Batch the cells with enough points to interpolate. The others join `small_cells`."""
        by_orders = defaultdict(list)
        for cell in cells:
            low, high = self.points[:, cell].min(axis=1), self.points[:, cell].max(axis=1)
            orders = np.where(low < high, self.orders, 1)
            if cell.stop - cell.start <= 2 * orders.prod():
                self.small_cells.append(cell)
            else:
                by_orders[*orders.tolist()].append((cell, low, high))
        return [_Batch(orders, *zip(*own, strict=True)) for orders, own in by_orders.items()]

    def bisect_cell(self, cell: slice, axis: int) -> list[slice]:
        x = self.points[axis, cell]
        high = x.max()
        is_upper = (x > 0.5 * (x.min() + high)) | (x == high)
        permutation = np.argsort(is_upper, kind="stable")
        self.order[cell] = self.order[cell][permutation]
        self.points[:, cell] = self.points[:, cell].take(permutation, axis=1)
        middle = cell.stop - np.count_nonzero(is_upper)
        return [slice(cell.start, middle), slice(middle, cell.stop)]


class _Batch:
    """Cells with the same number of nodes on each axis: 1 where its argument is constant."""

    def __init__(
        self,
        orders: tuple[int, ...],
        cells: Sequence[slice],
        lows: Sequence[np.ndarray],
        highs: Sequence[np.ndarray],
    ) -> None:
        self.orders = orders
        self.axes = [axis for axis, order in enumerate(orders) if order > 1]
        self.cells = cells
        self.lows = np.array(lows)
        self.highs = np.array(highs)

    def build_nodes(self) -> np.ndarray:
        # The nodes include both ends, so any discontinuity lies between two of them.
        grids = [(chebyshev.chebpts2(n) + 1) / 2 if n > 1 else [0] for n in self.orders]
        unit = np.array(np.meshgrid(*grids, indexing="ij")).reshape(len(grids), 1, -1)
        low, high = self.lows.T[..., None], self.highs.T[..., None]
        return (low + (high - low) * unit).reshape(len(grids), -1)

    def fit_polynomials(
        self, values: np.ndarray, relative: list[int], tolerance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's coefficients, and its least accurate axis or, if none fails, -1."""
        values = values.reshape(len(values), len(self.cells), -1).swapaxes(0, 1)
        magnitude = np.abs(values)
        allowed = tolerance + 1e-14 * magnitude.max(axis=2)
        allowed[:, relative] = tolerance * magnitude[:, relative].min(axis=2) + 1e-300
        first = values[..., :1]
        with np.errstate(over="ignore", invalid="ignore"):
            # Subtracting the first value keeps a constant output exact, even an infinite one.
            offsets: np.ndarray = values - first
            offsets[values == first] = 0
            grid = self._transform_axes(offsets, 0)
            errors = np.abs(grid).reshape(*allowed.shape, *self.orders)
            excess = np.zeros((len(self.cells), len(self.orders)))
            for axis in self.axes:
                count = max(self.orders[axis] // 5, 1)
                last: np.ndarray = errors.swapaxes(2, 2 + axis)[:, :, -count:]
                error = last.reshape(*allowed.shape, -1).max(axis=2)
                excess[:, axis] = (error / allowed).max(axis=1)
            coefficients = self._transform_axes(grid, 1)
        coefficients[..., :1] += first
        return coefficients, np.where(excess.max(axis=1) <= 1, -1, excess.argmax(axis=1))

    def fill_outputs(
        self, index: int, coefficients: np.ndarray, points: np.ndarray, result: np.ndarray
    ) -> None:
        """Evaluate the polynomials of cell `index` at its points."""
        cell = self.cells[index]
        if not self.axes:
            result[:, cell] = coefficients
            return
        low, width = self.lows[index], self.highs[index] - self.lows[index]
        for start in range(cell.start, cell.stop, _BLOCK_SIZE):
            block = slice(start, min(start + _BLOCK_SIZE, cell.stop))
            *others, last = (
                _compute_powers(2 * (points[k, block] - low[k]) / width[k] - 1, self.orders[k])
                for k in self.axes
            )
            # Merging all axes but the first leaves most of the work to one matrix product.
            while len(others) > 1:
                last = (others.pop()[:, None] * last).reshape(-1, last.shape[1])
            summed = coefficients.reshape(-1, len(last)) @ last
            if others:
                summed = np.einsum("okn,kn->on", summed.reshape(-1, *others[0].shape), others[0])
            result[:, block] = summed

    def _transform_axes(self, grid: np.ndarray, step: int) -> np.ndarray:
        """Apply `_build_transforms(order)[step]` along each axis of the flattened last one."""
        shape = grid.shape
        grid = grid.reshape(-1, *(self.orders[axis] for axis in self.axes))
        for axis in self.axes:
            grid = np.tensordot(grid, _build_transforms(self.orders[axis])[step], axes=(1, 1))
        return grid.reshape(shape)


@cache
def _build_transforms(order: int) -> tuple[np.ndarray, np.ndarray]:
    """The matrices from values at the nodes to Chebyshev coefficients, and from those to powers'.

    Powers are cheaper to evaluate, and lose no accuracy where the coefficients decay quickly.
    """
    to_powers = np.eye(order)
    for degree in range(order):
        to_powers[: degree + 1, degree] = chebyshev.cheb2poly(to_powers[:, degree])
    return np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts2(order), order - 1)), to_powers


def _compute_powers(x: np.ndarray, count: int) -> np.ndarray:
    """A row for each power of `x` below `count`. Each step doubles the number of rows known."""
    powers = np.empty((count, x.size))
    powers[0] = 1
    powers[1] = x
    known = 1
    while known < count - 1:
        step = min(known, count - 1 - known)
        lower, highest = powers[1 : step + 1], powers[known]
        higher = powers[known + 1 : known + step + 1]
        np.multiply(lower, highest, out=higher)
        known += step
    return powers


def _append_digit(code: np.ndarray, digit: np.ndarray) -> np.ndarray:
    """Extend `code` by a nonnegative `digit`, in the smallest type: short integers sort fastest."""
    base = int(digit.max()) + 1
    dtype = np.min_scalar_type((int(code.max()) + 1) * base)
    return code.astype(dtype) * base + digit.astype(dtype)
