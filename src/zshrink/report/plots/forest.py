"""Forest plots: estimates with their intervals, one to a row, beside headed columns of text."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from zshrink.fits.base import Fit
from zshrink.fits.forest import MAX_LABELED_ROWS, ForestRows
from zshrink.models.meta_analysis.grouped_result import PoolFits
from zshrink.models.meta_analysis.review import MAX_LABELED_REVIEW_ROWS
from zshrink.report.plots.canvas import (
    BLACK,
    BLUE,
    GRAY,
    RED,
    WIDTH,
    PlotOptions,
    add_legend,
    add_reference_line,
    apply_style,
    drop_outliers,
    escape_label,
    pad_range,
    prepare_axes,
    set_log_x_axis,
)
from zshrink.report.plots.curves import MAX_LOG_RATIO
from zshrink.report.plots.forest_rows import build_forest_rows
from zshrink.utils.formatting import format_intervals

_MAX_DRAWN_ROWS = 300
_UNLABELED_HEIGHT = 16  # in rows
_FONT_SIZE = 9
_CHARACTER_WIDTH = 5.6  # points
_COLUMN_GAP = 9  # points
_MIN_AXES_WIDTH = 2.9  # inches


@apply_style
def forest(
    source: pd.DataFrame | Fit | PoolFits,
    *,
    labels: Hashable = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """Plot estimates and their intervals, as reported and after shrinking.

    A meta-analysis also shows counts, weights and subgroups. More than 50 rows (100 in a
    meta-analysis) are sorted and not labeled. An arrow marks an interval that leaves the axis.

    Parameters
    ----------
    source : pandas.DataFrame, Fit or PoolFits
        A table from `shrink`, or the result of `fit_study`, `pool` or `fit_logistic`.
    labels : column name, optional
        For a table, the column that names its rows. By default its index, or if that only counts
        the rows, a column with a name such as "study" or "author".
    level : float, default 0.95
        The probability in each interval. For a table, the level that it was made with.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `source` has no forest plot.

    Examples
    --------
    >>> figure = zs.plot.forest(zs.shrink([0.4, 1.1], [0.2, 0.5], snr_prior="cochrane"))
    """
    return draw_rows(build_forest_rows(source, labels, level), level, ax)


def draw_rows(rows: ForestRows, level: float, ax: Axes | None) -> Figure:
    layout = _arrange_rows(rows)
    shown = rows.select(layout.order)
    kinds = shown.get_kinds()
    is_study = kinds == "study"
    is_labeled = ~is_study if layout.is_dense else np.ones(kinds.size, bool)
    y = layout.y
    text_rows = shown.select(np.flatnonzero(is_labeled))
    left, right = _build_columns(text_rows, layout.is_dense)
    names = zip(text_rows.labels, kinds[is_labeled], strict=True)
    labels = [
        "Subtotal" if kind == "subgroup" and label in layout.headings else label
        for label, kind in names
    ]
    labels = [escape_label(label, 24) for label in [*labels, *layout.headings]]
    text_width = _compute_width(labels) + sum(column.width for column in left + right)
    row_height = 0.25 if rows.raw is None else 0.29
    figure, ax = prepare_axes(
        ax, 1.0 + row_height * (y.max() + 1.4), max(WIDTH, _MIN_AXES_WIDTH + text_width / 72)
    )
    axis = _EffectAxis(ax, rows)
    offset = 0.0 if shown.raw is None or layout.is_dense else 0.17
    if shown.raw is not None:
        axis.draw_intervals(y[is_study] - offset, shown.raw[is_study], GRAY, layout.is_dense)
        handles = [
            Line2D([], [], color=color, marker="o", mfc=fill, ms=4.5, lw=1.3)
            for color, fill in ((GRAY, "white"), (BLUE, BLUE))
        ]
        if layout.is_dense or not rows.columns:  # otherwise the headings have these colors
            add_legend(ax, handles, rows.names)
    axis.draw_intervals(y[is_study] + offset, shown.values[is_study], BLUE, layout.is_dense)
    for row in np.flatnonzero(~is_study):
        if kinds[row] == "prediction":
            axis.draw_intervals(y[[row]], shown.values[[row]], RED)
        else:
            axis.draw_diamond(y[row], shown.values[row])
    ax.set_yticks([*y[is_labeled], *layout.headings.values()], labels, fontsize=_FONT_SIZE)
    for label in ax.get_yticklabels()[is_labeled.sum() :]:
        label.set_fontweight("bold")
    _add_columns(ax, "right", right, y[is_labeled])
    label_pad = _add_columns(ax, "left", left, y[is_labeled])
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0, pad=label_pad)
    if layout.is_dense:
        count = (rows.get_kinds() == "study").sum()
        drawn = f"{is_study.sum()} of " if is_study.sum() < count else ""
        ax.set_ylabel(f"{drawn}{count:,} rows, in order of size")
    ax.set(ylim=(y.max() + 0.7, -0.7), xlabel=f"{rows.axis}, {100 * level:.4g}% interval")
    return figure


@dataclass(frozen=True)
class _Layout:
    """The indices of the rows that are drawn, their `y`, and the `y` of each subgroup's heading."""

    order: np.ndarray
    y: np.ndarray
    headings: dict[str, float]
    is_dense: bool


def _arrange_rows(rows: ForestRows) -> _Layout:
    is_study = rows.get_kinds() == "study"
    studies = np.flatnonzero(is_study)
    is_dense = studies.size > (MAX_LABELED_REVIEW_ROWS if rows.columns else MAX_LABELED_ROWS)
    pitch = 1.0
    if is_dense:
        estimates = (rows.values if rows.raw is None else rows.raw)[studies, 0]
        kept = np.linspace(0, studies.size - 1, min(studies.size, _MAX_DRAWN_ROWS)).astype(int)
        studies = studies[np.argsort(estimates)[kept]]
        pitch = _UNLABELED_HEIGHT / studies.size
    subgroups = np.array(rows.subgroups or [None] * is_study.size, dtype=object)
    order: list[int] = []
    y: list[float] = []
    headings = {}
    top = 0.0
    for name in dict.fromkeys(subgroups):
        if name is not None:
            headings[name] = top
            top += 1
        members = studies[subgroups[studies] == name]
        totals = np.flatnonzero((subgroups == name) & ~is_study)
        order += [*members, *totals]
        y += list(top + pitch * np.arange(members.size))
        top += pitch * members.size + (0.4 if is_dense else 0.1)
        y += list(top + np.arange(totals.size))
        top += totals.size + 0.4
    return _Layout(np.array(order), np.array(y), headings, is_dense)


@dataclass(frozen=True)
class _Column:
    heading: str
    texts: list[str]
    color: str = BLACK

    @property
    def width(self) -> float:
        return _compute_width([self.heading, *self.texts])


def _build_columns(rows: ForestRows, is_dense: bool) -> tuple[list[_Column], list[_Column]]:
    """The columns on the left of the axes and on the right, each from the axes outward."""
    if not rows.labels:
        return [], []
    values = format_intervals(rows.values, rows.logs)
    if rows.raw is None or is_dense:
        return [], [_Column("", values)]
    posterior = _Column(rows.names[1], values, BLUE)
    if not rows.columns:
        return [], [posterior]
    *counts, weight = (_Column(name, texts) for name, texts in rows.columns.items())
    reported = _Column(rows.names[0], format_intervals(rows.raw, rows.logs), GRAY)
    return counts[::-1], [reported, posterior, weight]


def _compute_width(texts: list[str]) -> float:
    return _CHARACTER_WIDTH * max(map(len, texts), default=0) + _COLUMN_GAP


def _add_columns(
    ax: Axes, side: Literal["left", "right"], columns: list[_Column], y: np.ndarray
) -> float:
    """Add columns of text beside the axes, and return the points that they occupy."""
    pad = float(_COLUMN_GAP)
    for column in columns:
        axis = ax.secondary_yaxis(side)
        style: PlotOptions = {"fontsize": _FONT_SIZE, "color": column.color}
        axis.set_yticks(y, column.texts, **style)
        x, offset, alignment = (1, pad, "left") if side == "right" else (0, -pad, "right")
        style |= {"ha": alignment, "va": "bottom", "fontweight": "bold"}
        ax.annotate(column.heading, (x, 1), (offset, 0), "axes fraction", "offset points", **style)
        axis.spines[side].set_visible(False)
        axis.tick_params(axis="y", length=0, pad=pad)
        pad += column.width
    return pad


class _EffectAxis:
    """The x-axis of a forest plot, whose range ignores outlying rows."""

    def __init__(self, ax: Axes, rows: ForestRows) -> None:
        self.ax = ax
        self.logs = rows.logs
        every = rows.values if rows.raw is None else np.vstack([rows.values, rows.raw])
        totals = rows.values[rows.get_kinds() != "study", 0]
        reference = rows.raw[:, 1:] if rows.raw is not None and totals.size else every[:, 1:]
        shown = [
            *drop_outliers(every[:, 1:], 7, among=reference),
            *drop_outliers(every[:, 0], 15, among=reference),
            *totals,
        ]
        if rows.null is not None:
            shown.append(rows.null)
            add_reference_line(ax, x=np.exp(rows.null) if rows.logs else rows.null)
        limit = MAX_LOG_RATIO if rows.logs else np.inf
        self.low, self.high = pad_range(*np.clip([min(shown), max(shown)], -limit, limit))
        limits = self._to_position(np.array([-np.inf, np.inf]))
        if rows.logs:
            set_log_x_axis(ax, *limits)
        else:
            ax.set_xlim(*limits)
            ax.locator_params(axis="x", nbins=6)

    def _to_position(self, values: np.ndarray) -> np.ndarray:
        inside = np.clip(values, self.low, self.high)
        return np.exp(inside) if self.logs else inside

    def draw_intervals(
        self, y: np.ndarray, values: np.ndarray, color: str, is_dense: bool = False
    ) -> None:
        center, lower, upper = self._to_position(values).T
        line: PlotOptions = {"lw": 0.5, "alpha": 0.6} if is_dense else {"lw": 1.3}
        self.ax.hlines(y, lower, upper, color, **line)
        is_inside = (self.low <= values[:, 0]) & (values[:, 0] <= self.high)
        size = np.where(is_inside & is_dense, 3, 20)
        style: PlotOptions = {"clip_on": False, "zorder": 3, "linewidths": 0 if is_dense else 1}
        for marker, x, shown in (
            ("o", center, is_inside),
            ("<", lower, values[:, 1] < self.low),
            (">", upper, values[:, 2] > self.high),
        ):
            if shown.any():
                fill = "white" if (color, marker, is_dense) == (GRAY, "o", False) else color
                self.ax.scatter(
                    x[shown], y[shown], size[shown], fill, marker=marker, edgecolors=color, **style
                )

    def draw_diamond(self, y: float, values: np.ndarray) -> None:
        x = self._to_position(values)[[1, 0, 2, 0]]
        if values[1] < self.low or values[2] > self.high:
            self.draw_intervals(np.array([y]), values[None], BLACK)  # for its arrows
        self.ax.fill(x, y + np.array([0, 0.3, 0, -0.3]), color=BLACK, linewidth=0.8, zorder=3)
