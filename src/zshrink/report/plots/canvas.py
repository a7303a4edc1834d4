"""What the figures share: colors, a temporary style, escaped labels and axis formatting."""

import io
import threading
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from zshrink.errors import InputError

type PlotOptions = dict[Any, Any]  # keywords for Matplotlib or ArviZ

BLUE = "#0072B2"
RED = "#D55E00"
GREEN = "#009E73"
BLACK = "#222222"
GRAY = "#767676"
LIGHT_GRAY = "#C4C9CE"
# Okabe and Ito's palette, which is distinguishable with any common color blindness.
COLORS = (BLUE, RED, GREEN, "#CC79A7", "#E69F00", "#56B4E9", BLACK, GRAY)
WIDTH = 5.4  # inches: small enough that the text is legible on a phone
HEIGHT = 3.6

_STYLE: PlotOptions = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "axes.formatter.offset_threshold": 5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.8,
    "hatch.linewidth": 0.6,
    # Labels are escaped for Matplotlib's own parser; TeX would run them as commands.
    "text.usetex": False,
    "text.parse_math": True,
}
# The ticks within each decade, by the maximum number of decades on the axis.
_LOG_TICKS = {1: (1, 1.5, 2, 3, 5, 7), 1.8: (1, 2, 5), 3: (1, 3), np.inf: (1,)}
_LEGEND_WIDTH = 66  # characters
# `rcParams` is global, so threads that overlap would restore each other's temporary values.
STYLE_LOCK = threading.RLock()


class Plot(Figure):
    """A Matplotlib figure that Jupyter can display although pyplot does not manage it."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=200)
        return image.getvalue(), {"width": round(110 * self.get_figwidth())}


def apply_style[**P, T](draw: Callable[P, T]) -> Callable[P, T]:
    """Apply the style while `draw` runs, and restore the user's `rcParams` afterwards."""

    @wraps(draw)
    def draw_with_style(*args: P.args, **kwargs: P.kwargs) -> T:
        with STYLE_LOCK, mpl.rc_context(_STYLE):
            return draw(*args, **kwargs)

    return draw_with_style


def create_figure(height: float = HEIGHT, width: float = WIDTH) -> Figure:
    return Plot(figsize=(width, height), layout="constrained")


def prepare_axes(
    ax: Axes | None, height: float = HEIGHT, width: float = WIDTH
) -> tuple[Figure, Axes]:
    """The user's axes and their figure, or else new ones."""
    if ax is None:
        ax = create_figure(height, width).add_subplot()
    elif not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    return ax.figure.figure, ax  # the second `figure` leaves a subfigure


def escape_label(label: object, max_length: int = 30) -> str:
    """A label on one line of at most `max_length` characters, escaped for Matplotlib's mathtext."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(label)).split())
    if len(text) > max_length:  # labels often differ only in a suffix, such as a year
        suffix_length = max_length // 3
        text = f"{text[: max_length - suffix_length - 1]}…{text[-suffix_length:]}"
    return text.replace("$", r"\$")


def add_legend(ax: Axes, handles: Sequence[Any] = (), labels: Sequence[str] = ()) -> None:
    """Add a legend above the axes, with as many columns as fit."""
    if not handles:
        handles, labels = ax.get_legend_handles_labels()
    widths = np.array([len(label) + 7 for label in labels])
    columns = min(len(labels), 4) or 1
    while columns > 1 and sum(map(max, np.array_split(widths, columns))) > _LEGEND_WIDTH:
        columns -= 1
    spacing = {"borderaxespad": 0.2, "borderpad": 0.2, "columnspacing": 1.2, "labelspacing": 0.3}
    ax.legend(handles, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, **spacing)


def add_note(ax: Axes, text: str) -> None:
    """Add `text` in the top right corner."""
    ax.text(1, 0.98, text, color=GRAY, size="small", ha="right", va="top", transform=ax.transAxes)


def add_reference_line(ax: Axes, x: float | None = None, y: float | None = None) -> None:
    """Add a dotted vertical line at `x`, or a horizontal one at `y`."""
    for draw_line, value in ((ax.axvline, x), (ax.axhline, y)):
        if value is not None:
            draw_line(value, color=GRAY, linewidth=0.8, linestyle=":", zorder=1.5)


def set_percent_ticks(axis: mpl.axis.Axis) -> None:
    axis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))


def set_log_x_axis(ax: Axes, low: float, high: float) -> None:
    """Make the x-axis logarithmic from `low` to `high`, with a few ticks in decimal notation."""
    ax.set(xscale="log", xlim=(low, high))
    decades = np.log10(high) - np.log10(low)
    if decades < 0.5:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        ticks = next(ticks for maximum, ticks in _LOG_TICKS.items() if decades <= maximum)
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=ticks, numticks=6 if decades < 8 else 4))
    ax.xaxis.set_major_formatter("{x:,.7g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def drop_outliers(values: np.ndarray, cutoff: float, among: np.ndarray | None = None) -> np.ndarray:
    """The `values` within `cutoff` median absolute deviations of the median.

    Both statistics are those of `among`, which is `values` by default.
    """
    reference = values if among is None else among
    reference = reference[np.isfinite(reference)]
    median = np.median(reference)
    scale = np.median(abs(reference - median)) or np.ptp(reference)
    return values[abs(values - median) <= cutoff * scale]


def pad_range(low: float, high: float, proportion: float = 0.05) -> tuple[float, float]:
    margin = proportion * (high - low) or abs(low) / 10 or 1
    return low - margin, high + margin


def check_type[T](value: object, expected_type: type[T], description: str) -> T:
    if not isinstance(value, expected_type):
        raise InputError(f"This plot needs {description}, not {type(value).__name__}.")
    return value


def draw_band(ax: Axes, x: np.ndarray, draws: np.ndarray, color: str) -> Artist:
    """Shade the pointwise 95% interval of `draws`, which is shaped (draw, x)."""
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    return ax.fill_between(x, lower, upper, color=color, alpha=0.18, linewidth=0, zorder=1.6)


def build_line_styles(count: int) -> list[PlotOptions]:
    """A color for each of `count` lines, and dashes that distinguish them in grayscale."""
    dashes = ("-", "--", "-.", (0, (1, 1)), (0, (5, 1, 1, 1, 1, 1)))
    return [{"color": COLORS[i % len(COLORS)], "ls": dashes[i % 5]} for i in range(count)]
