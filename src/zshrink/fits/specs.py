"""Plain descriptions of figures and tables, which `report` draws without knowing the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from zshrink.inference.observations import Observations
from zshrink.priors.base import Distribution
from zshrink.utils.formatting import format_aligned

ESTIMATE_COLUMNS = ["mean", "lower", "upper"]


@dataclass(frozen=True)
class FigureSpec:
    """The figure that `zshrink.plot.<plot>(source, **options)` returns."""

    title: str
    caption: str
    plot: str
    source: object
    options: Mapping[str, Any] = field(default_factory=dict)
    wide: bool = False


@dataclass(frozen=True)
class TableSpec:
    """A table, in a printout or a report. Columns without any value are not shown."""

    title: str
    frame: pd.DataFrame
    note: str = ""
    collapsed: bool = False
    digits: int = 4


@dataclass
class ReportSection:
    """A part of a report. Its text is plain, and the template escapes it."""

    figures: list[FigureSpec] = field(default_factory=list)
    tables: list[TableSpec] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ExactStudy:
    """One study's prior and exact posterior, on the scale of its effect. `se` may be NaN."""

    prior: Distribution
    posterior: Distribution
    observations: Observations
    se: float
    is_ratio: bool
    draws: np.ndarray | None = None


@dataclass(frozen=True)
class PriorPredictive:
    """Data simulated from the priors (None if one is improper), beside the observed data.

    `axis_values` are the values that the axis must include, beyond the observed ones.
    """

    axis_label: str
    observed: np.ndarray
    simulated: np.ndarray | None
    axis_values: tuple[float, ...] = ()


def build_estimates_table(
    title: str, frame: pd.DataFrame, header: str = "Estimate", is_ratio: bool = False
) -> TableSpec:
    """A table from the three columns of an estimate and its 95% limits, which may be NaN."""
    texts = (format_aligned(row, is_ratio=is_ratio) for row in frame.to_numpy(float))
    rows = [
        (estimate, f"{lower} to {upper}" if lower else None) for estimate, lower, upper in texts
    ]
    return TableSpec(title, pd.DataFrame(rows, frame.index, [header, "95% interval"]))
