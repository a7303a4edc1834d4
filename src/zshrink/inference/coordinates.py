"""Coordinates in which the posteriors of each kind of result are smooth enough to interpolate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from zshrink.inference.counts import compute_woolf_se, estimate_log_odds_ratio
from zshrink.inference.observations import Observations

# Below this standard error, `counts` uses its saddlepoint expansion, which takes any real cells.
_MAX_DENSE_SE = 0.499
_MAX_RARE_EVENTS = 1000
_LOG_ODDS_UNIT = 4.0  # the width of the first interpolation cell on each side of 0


@dataclass(frozen=True)
class CoordinateSystem:
    """A map from likelihoods to coordinates, its inverse, and settings for the interpolation."""

    encode: Callable[[Observations], list[np.ndarray]]
    decode: Callable[..., Observations]
    orders: tuple[int, ...] = ()
    tolerance: float = 1e-7


def assign_coordinate_systems(
    observations: Observations,
) -> Iterator[tuple[np.ndarray, CoordinateSystem | None]]:
    """Yield row indices of one kind, with their coordinate system if they have one."""
    for rows in observations.split_by_kind():
        first = observations.take(rows[:1])
        if observations.cells is not None and first.has_counts[0]:
            cells = observations.cells.T.take(rows, axis=1).T
            a, b, c, d = cells.T
            is_dense = compute_woolf_se(cells) < _MAX_DENSE_SE
            is_rare = ((a + c) * (b + d) <= b * d) & (a + c <= _MAX_RARE_EVENTS)
            masks = [is_dense, is_rare & ~is_dense, ~(is_rare | is_dense)]
            for mask, system in zip(masks, (_DENSE_COUNTS, _RARE_COUNTS, None), strict=True):
                if mask.any():
                    yield rows[mask], system and _bind_measure(system, first.measure_index)
        elif first.has_df[0]:
            yield rows, _STUDENT_T
        else:
            yield rows, None if first.bounded[0] else _NORMAL


def _bind_measure(system: CoordinateSystem, measure_index: np.ndarray | None) -> CoordinateSystem:
    """The coordinates of a table are the same for every measure."""
    return replace(system, decode=partial(system.decode, measure_index=measure_index))


def _build_tables(cells: list[np.ndarray], measure_index: np.ndarray | None) -> Observations:
    if measure_index is not None:
        measure_index = np.repeat(measure_index, cells[0].size)
    return Observations.from_cells(np.array(cells).T, measure_index)


def _encode_t(observations: Observations) -> list[np.ndarray]:
    assert observations.t is not None and observations.df is not None
    return [observations.t, 1 / observations.df]


def _encode_dense(observations: Observations) -> list[np.ndarray]:
    """Return the odds ratio's z and se, the treatment's fraction of the variance, and the rate.

    The last two matter only in proportion to the standard error, so they need few nodes.
    """
    assert observations.cells is not None
    a, b, c, d = observations.cells.T
    se = compute_woolf_se(observations.cells)
    z = estimate_log_odds_ratio(observations.cells) / se
    return [z, se, (1 / a + 1 / b) / se**2, 1 / (1 + np.sqrt(b * d / (a * c)))]


def _decode_dense(
    z: np.ndarray,
    se: np.ndarray,
    treatment_fraction: np.ndarray,
    rate: np.ndarray,
    measure_index: np.ndarray | None,
) -> Observations:
    log_odds = np.log(rate / (1 - rate)) + np.array([z, -z]) * se / 2
    variances = np.array([treatment_fraction, 1 - treatment_fraction]) * se**2
    (a, c), (b, d) = 1 / (variances * expit([-log_odds, log_odds]))
    return _build_tables([a, b, c, d], measure_index)


def _encode_rare(observations: Observations) -> list[np.ndarray]:
    """Return the events, which stay fixed, the log odds ratio, and the non-events' inverse size."""
    assert observations.cells is not None
    a, b, c, d = observations.cells.T
    return [a, c, estimate_log_odds_ratio(observations.cells) / _LOG_ODDS_UNIT, 1 / b + 1 / d]


def _decode_rare(
    a: np.ndarray,
    c: np.ndarray,
    scaled_estimate: np.ndarray,
    inverse_size: np.ndarray,
    measure_index: np.ndarray | None,
) -> Observations:
    log_ratio = np.log(np.maximum(a, 1) / np.maximum(c, 1)) - _LOG_ODDS_UNIT * scaled_estimate
    d, b = 1 / (inverse_size * expit([log_ratio, -log_ratio]))
    return _build_tables([a, b, c, d], measure_index)


_NORMAL = CoordinateSystem(lambda observations: [observations.low], Observations.from_z)
_STUDENT_T = CoordinateSystem(
    _encode_t, lambda t, inverse_df: Observations.from_t(t, 1 / inverse_df)
)
# A tolerance bounds the last coefficient kept; the error is several times smaller.
_DENSE_COUNTS = CoordinateSystem(_encode_dense, _decode_dense, (8, 6, 4, 5), 2e-3)
_RARE_COUNTS = CoordinateSystem(_encode_rare, _decode_rare, (1, 1, 7, 3), 1e-2)
