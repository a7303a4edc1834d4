"""Vectorized root finding for increasing functions of a positive number."""

from collections.abc import Callable

import numpy as np

# A root above 1e12 counts as infinite, and one below 1e-12 as 0.
_LOG_LIMIT = np.log(1e12)
_TABLE_STEP = 0.004
_COARSE_POINT_COUNT = 25


def solve_increasing(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray],
    targets: np.ndarray,
    tolerance: float = 1e-10,
) -> np.ndarray:
    """Solve `function(x, rows) == targets[rows]` for every row, to a relative `tolerance` in x."""
    from scipy.optimize.elementwise import find_root  # slow to import

    result = find_root(
        lambda log_x, rows: function(np.exp(log_x), rows) - targets[rows],
        (-_LOG_LIMIT, _LOG_LIMIT),
        args=(np.arange(targets.size),),
        tolerances={"xatol": tolerance},
    )
    out_of_range = np.where(result.f_bracket[0] > 0, 0, np.inf)
    return np.where(result.success, np.exp(result.x), out_of_range)


def solve_by_table(
    compute_table: Callable[[np.ndarray], np.ndarray], weights: np.ndarray, max_root: float
) -> np.ndarray:
    """Find the root of `compute_table(x) @ row`, smooth and increasing, for each row of `weights`.

    `compute_table` returns a row of components for each x. All roots lie from `1 / max_root` to
    `max_root`. A coarse table finds their range, so that the fine table covers only that range.
    """
    log_x = np.linspace(-np.log(max_root), np.log(max_root), _COARSE_POINT_COUNT)
    is_below = compute_table(np.exp(log_x)) @ weights.T < 0
    low = log_x[is_below.all(axis=1).sum() - 1]
    high = log_x[is_below.any(axis=1).sum()]
    bisection_count = int(np.ceil(np.log2((high - low) / _TABLE_STEP)))
    log_x, step = np.linspace(low, high, 2**bisection_count + 1, retstep=True)
    table = compute_table(np.exp(log_x))

    def evaluate_rows(indices: np.ndarray) -> np.ndarray:
        return np.einsum("dk,dk->d", weights, table.take(indices, axis=0))

    left = np.zeros(len(weights), dtype=np.intp)
    for stride in 2 ** np.arange(bisection_count)[::-1]:
        left += stride * (evaluate_rows(left + stride) < 0)
    left_value = evaluate_rows(left)
    return np.exp(log_x[left] + step * left_value / (left_value - evaluate_rows(left + 1)))
