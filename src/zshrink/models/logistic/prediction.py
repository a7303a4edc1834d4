"""Predictions and contrasts of a logistic regression, for new rows."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import special

from zshrink.errors import InputError, warn
from zshrink.tables.design_matrix import Encoding, find_missing
from zshrink.tables.formula import get_column
from zshrink.tables.layout import count_rows
from zshrink.utils.formatting import format_names
from zshrink.utils.progress import track_progress

type Scale = Literal["probability", "log_odds"]
type Settings = Mapping[Hashable, object]
_BLOCK_VALUES = 2_000_000  # draws times rows that are computed at once
_STEP = 1e-4  # of a finite difference, in posterior SDs


@dataclass(frozen=True)
class Coefficients:
    """A posterior, as `points` shaped (point, coefficient).

    They are draws, or else the mode followed by a small step along each axis of its Laplace
    approximation, for the delta method.
    """

    points: np.ndarray
    are_draws: bool

    @classmethod
    def from_mode(cls, beta: np.ndarray, axes: np.ndarray) -> Coefficients:
        return cls(np.vstack([beta, beta + _STEP * axes.T]), are_draws=False)

    def compute_quantiles(self, values: np.ndarray, level: float) -> np.ndarray:
        """The median and equal-tailed limits of `values` shaped (point, ...), on the last axis."""
        probabilities = np.array([0.5, (1 - level) / 2, (1 + level) / 2])
        if self.are_draws:
            return np.moveaxis(np.quantile(values, probabilities, axis=0), 0, -1)
        sd = np.linalg.norm(values[1:] - values[0], axis=0) / _STEP
        return values[0][..., None] + sd[..., None] * special.ndtri(probabilities)

    def map_log_odds(
        self, x: np.ndarray, offsets: np.ndarray, function: Callable[[np.ndarray], np.ndarray]
    ) -> list[np.ndarray]:
        """`function` of the log odds, shaped (point, row), of each block of rows."""
        width = _BLOCK_VALUES // len(self.points) + 1
        blocks = (slice(start, start + width) for start in range(0, len(x), width))
        return [
            function((x[block] @ self.points.T).T + offsets[block])
            for block in track_progress(blocks, "Predicting", -(-len(x) // width))
        ]


def build_rows(
    encoding: Encoding, table: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The design matrix and offsets of the complete rows of `table`, and their mask."""
    missing = {name: mask for name, mask in find_missing(encoding, table).items() if mask.any()}
    rows = ~np.any([np.full(len(table), False), *missing.values()], axis=0)
    causes = "; ".join(f"{name} is empty ({count_rows(mask)})" for name, mask in missing.items())
    if not rows.any():
        raise InputError(f"The table has no complete row to predict. {causes}".strip())
    if missing:
        warn(f"{(~rows).sum():,} of {len(rows):,} rows have no prediction: {causes}.")
    return encoding.build_matrix(table, rows).to_numpy(), encoding.compute_offset(table, rows), rows


def predict_rows(
    coefficients: Coefficients, x: np.ndarray, offsets: np.ndarray, level: float, scale: Scale
) -> pd.DataFrame:
    """`mean`, `median`, `lower` and `upper` for each row of `x`."""
    transform = special.expit if scale == "probability" else np.asarray

    def summarize_block(log_odds: np.ndarray) -> np.ndarray:
        mean = transform(log_odds if coefficients.are_draws else log_odds[:1]).mean(axis=0)
        return np.column_stack([mean, transform(coefficients.compute_quantiles(log_odds, level))])

    values = np.vstack(coefficients.map_log_odds(x, offsets, summarize_block))
    return pd.DataFrame(values, columns=["mean", "median", "lower", "upper"])


def contrast_settings(
    coefficients: Coefficients,
    encoding: Encoding,
    settings: Settings,
    baseline: Settings,
    population: pd.DataFrame | None,
    level: float,
) -> pd.DataFrame:
    """The measures that compare `settings` with `baseline`, with their limits."""
    first, second = (_check_settings(encoding, each) for each in (settings, baseline))
    if first.keys() != second.keys():
        raise InputError(
            f"settings names {format_names(first)}, and baseline names {format_names(second)}. "
            "They must name the same columns."
        )
    if population is None and len(first) < len(encoding.columns):
        log_ratio = _compute_conditional_log_ratio(coefficients, encoding, first, second)
        log_ratios, differences = {"odds_ratio": log_ratio}, {}
    else:
        table = pd.DataFrame(index=[0]) if population is None else population
        (p1, q1), (p0, q0) = (
            _average_probabilities(coefficients, encoding, table.assign(**each))
            for each in (first, second)
        )
        log_ratios = {"odds_ratio": p1 - q1 - p0 + q0, "risk_ratio": p1 - p0}
        differences = {"risk_difference": np.exp(p1) - np.exp(p0)}
    with np.errstate(over="ignore"):
        rows = {k: np.exp(coefficients.compute_quantiles(v, level)) for k, v in log_ratios.items()}
    rows |= {k: coefficients.compute_quantiles(v, level) for k, v in differences.items()}
    return pd.DataFrame(rows, ["median", "lower", "upper"]).T.rename_axis("measure")


def _check_settings(encoding: Encoding, settings: Settings) -> dict[str, object]:
    """The settings, by the names of the model's columns."""
    if (
        not isinstance(settings, Mapping)
        or not settings
        or any(map(is_list_like, settings.values()))
    ):
        raise InputError('settings and baseline need one value a column, as in {"arm": "treated"}.')
    predictors = pd.DataFrame(columns=encoding.columns)
    return {str(get_column(predictors, name).name): value for name, value in settings.items()}


def _compute_conditional_log_ratio(
    coefficients: Coefficients, encoding: Encoding, first: dict, second: dict
) -> np.ndarray:
    """The log odds ratio, from the terms that use the named columns. The other terms cancel."""
    used = {k for k, each in encoding.variables.items() if first.keys() & each.columns.values()}
    kept = {name: parts for name, parts in encoding.coefficients.items() if used & parts.keys()}
    reduced = replace(
        encoding,
        variables={label: encoding.variables[label] for parts in kept.values() for label in parts},
        coefficients=kept,
        offsets=[each for each in encoding.offsets if first.keys() & each.columns.values()],
    )
    if needed := [name for name in reduced.columns if name not in first]:
        raise InputError(
            f"This contrast depends on {format_names(needed)}, through an interaction. Give the "
            "value in both settings and baseline, or a table to average over as population=."
        )
    table = pd.DataFrame([first, second])
    difference = [1, -1] @ reduced.build_matrix(table).to_numpy()
    is_kept = [name in kept for name in encoding.coefficients]
    return coefficients.points[:, is_kept] @ difference + [1, -1] @ reduced.compute_offset(table)


def _average_probabilities(
    coefficients: Coefficients, encoding: Encoding, table: pd.DataFrame
) -> np.ndarray:
    """The logs of the rows' mean probabilities of an event and of none, shaped (2, point)."""
    x, offsets, _ = build_rows(encoding, table)

    def sum_block(log_odds: np.ndarray) -> np.ndarray:
        return special.logsumexp(special.log_expit([log_odds, -log_odds]), axis=-1)

    sums = coefficients.map_log_odds(x, offsets, sum_block)
    return special.logsumexp(sums, axis=0) - np.log(len(x))
