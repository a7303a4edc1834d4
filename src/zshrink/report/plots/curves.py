"""Plots of densities that may have a spike, a point mass or a very long tail."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from zshrink.priors.base import Distribution
from zshrink.report.plots.canvas import add_note, set_log_x_axis

_CELL_COUNT = 400
MAX_LOG_RATIO = 200.0  # the log of the largest ratio that an axis shows


class DensityPlot:
    """Densities from `low` to `high`. With `logs` they are of logs, and the axis shows ratios."""

    def __init__(self, ax: Axes, low: float, high: float, logs: bool = False) -> None:
        if logs:
            low = max(low, -MAX_LOG_RATIO)
            high = min(high, MAX_LOG_RATIO)
        self.ax = ax
        self.logs = logs and low < high
        self.edges = np.linspace(low, high, _CELL_COUNT + 1)
        self.centers = (self.edges[:-1] + self.edges[1:]) / 2
        self._major_heights: list[np.ndarray] = []
        self._minor_maximum = 0.0

    def to_axis(self, x: Any) -> Any:
        """The axis coordinate of `x`."""
        return np.exp(x) if self.logs else x

    def compute_density(self, distribution: Distribution) -> np.ndarray:
        """The mean density in each cell, so that a spike of any width is included."""
        return np.diff(distribution.cdf(self.edges)) / np.diff(self.edges)

    def estimate_density(self, draws: np.ndarray) -> np.ndarray:
        """A kernel density estimate whose area is the proportion of `draws` within the axis."""
        from arviz_stats.base import array_stats  # slow to import

        cell_width = self.edges[1] - self.edges[0]
        is_inside = (draws >= self.edges[0]) & (draws <= self.edges[-1])
        inside = draws[is_inside]
        if np.unique(inside).size < 2:  # ArviZ returns NaN
            return np.histogram(inside, self.edges)[0] / draws.size / cell_width
        # Silverman's rule on the interquartile range alone, which is robust to spikes and tails.
        bandwidth = max(np.ptp(np.quantile(inside, [0.25, 0.75])) * inside.size**-0.2, cell_width)
        cells = (inside - self.edges[0]) / cell_width
        _, density, _ = array_stats.kde(
            cells, grid_len=_CELL_COUNT, bw=bandwidth / cell_width, custom_lims=(0, _CELL_COUNT)
        )
        return density * inside.size / draws.size / cell_width

    def draw_line(self, heights: np.ndarray, is_minor: bool = False, **style: Any) -> Line2D:
        """A line with `is_minor` can at most double the y-range that the other lines need."""
        if is_minor:
            self._minor_maximum = max(self._minor_maximum, heights.max())
        else:
            self._major_heights.append(heights)
        return self.ax.plot(self.to_axis(self.centers), heights, **style)[0]

    def draw_histogram(self, draws: np.ndarray, bins: int = 50, **style: Any) -> None:
        counts, edges = np.histogram(draws, bins, (self.edges[0], self.edges[-1]))
        self._major_heights.append(counts / draws.size / np.diff(edges))
        self.ax.stairs(self._major_heights[-1], self.to_axis(edges), **style)

    def finalize_axes(self, label: str, notes: Sequence[str] = ()) -> None:
        """Set the label and the limits. A spike is truncated, so that the rest stays visible."""
        maximum = max(map(np.max, self._major_heights), default=0)
        bulk = max((np.quantile(heights, 0.97) for heights in self._major_heights), default=0)
        top = 2 * bulk if maximum > 3 * bulk > 0 else maximum
        if self._minor_maximum:
            maximum = max(maximum, self._minor_maximum)
            top = min(maximum, 2 * top)
        if maximum > top:
            notes = [*notes, "A spike is truncated"]
        if notes:
            add_note(self.ax, "\n".join(notes))
        self.ax.set(xlabel=label, ylabel="Density", ylim=(0, 1.12 * top or 1), yticks=[])
        set_limits = set_log_x_axis if self.logs else Axes.set_xlim
        set_limits(self.ax, *self.to_axis(self.edges[[0, -1]]))


def compute_display_range(draws: np.ndarray) -> tuple[float, float]:
    """The central 99% of `draws`, limited to 4 interquartile ranges beyond the quartiles."""
    low, lower, upper, high = np.quantile(draws, [0.005, 0.25, 0.75, 0.995])
    margin = 4 * (upper - lower) or np.inf
    return max(low, lower - margin), min(high, upper + margin)
