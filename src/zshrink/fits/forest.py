"""The numbers in a forest plot."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from zshrink.fits.specs import TableSpec, build_estimates_table
from zshrink.priors.families import Normal
from zshrink.utils.formatting import format_intervals

MAX_LABELED_ROWS = 50


@dataclass
class ForestRows:
    """Rows of a point estimate and its two limits, which are log ratios if `logs`.

    `raw` holds the reported values, and `names` the names for them and for `values`. `null` is
    the value of no effect. A meta-analysis also gives each row's kind ("study", "subgroup",
    "pooled" or "prediction"), its subgroup or None, and `columns` of text by heading, the last
    of which is the weight.
    """

    labels: list[Any]
    values: np.ndarray
    axis: str
    logs: bool = False
    raw: np.ndarray | None = None
    null: float | None = 0.0
    names: tuple[str, str] = ("Reported", "Shrunk")
    kinds: list[str] | None = None
    subgroups: list[str | None] | None = None
    columns: dict[str, list[str]] = field(default_factory=dict)

    def get_kinds(self) -> np.ndarray:
        return np.array(self.kinds or ["study"] * len(self.labels))

    def select(self, rows: np.ndarray) -> ForestRows:
        return replace(
            self,
            labels=[self.labels[row] for row in rows],
            values=self.values[rows],
            raw=None if self.raw is None else self.raw[rows],
            kinds=self.kinds and [self.kinds[row] for row in rows],
            subgroups=self.subgroups and [self.subgroups[row] for row in rows],
            columns={name: [texts[row] for row in rows] for name, texts in self.columns.items()},
        )

    def to_text_table(self) -> pd.DataFrame:
        """The reported and the posterior intervals, between the further columns."""
        assert self.raw is not None
        table = pd.DataFrame(self.columns, self.labels)
        for name, values in zip(self.names, (self.raw, self.values), strict=True):
            table.insert(table.shape[1] - 1, name, format_intervals(values, self.logs))
        return table

    def to_table(self, title: str) -> TableSpec:
        with np.errstate(over="ignore"):
            values = np.exp(self.values) if self.logs else self.values
        return build_estimates_table(title, pd.DataFrame(values, self.labels), self.axis, self.logs)


def build_shrunk_rows(
    labels: list[Any],
    values: np.ndarray,
    z: np.ndarray,
    se: np.ndarray,
    is_ratio: np.ndarray,
    level: float,
) -> ForestRows:
    """The shrunk `values` beside the confidence intervals that `z` and `se` imply."""
    raw = (z[:, None] + [0, *Normal(0, 1).interval(level)]) * np.nan_to_num(se, nan=1)[:, None]
    lacks_se = np.isnan(se)
    if lacks_se.all():
        return ForestRows(labels, values, "Signal-to-noise ratio", raw=raw)
    if is_ratio.all() and not lacks_se.any():
        return ForestRows(labels, values, "Ratio", logs=True, raw=raw)
    applies = {"ratios as logs": is_ratio.any(), "SNR if no se": lacks_se.any()}
    notes = "; ".join(note for note in applies if applies[note])
    return ForestRows(labels, values, f"Effect ({notes})" if notes else "Effect", raw=raw)
