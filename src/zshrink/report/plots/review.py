"""The funnel plot of a meta-analysis, and the bubble plot of a meta-regression."""

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zshrink.errors import InputError
from zshrink.models.meta_analysis.result import PoolFit
from zshrink.priors.families import Normal
from zshrink.report.plots.canvas import (
    BLACK,
    BLUE,
    GRAY,
    LIGHT_GRAY,
    add_legend,
    add_note,
    add_reference_line,
    apply_style,
    check_type,
    draw_band,
    escape_label,
    pad_range,
    prepare_axes,
    set_log_x_axis,
)
from zshrink.report.plots.curves import MAX_LOG_RATIO
from zshrink.utils.formatting import format_count, format_names

_MAX_BUBBLE_AREA = 500  # square points


@apply_style
def funnel(fit: PoolFit, *, ax: Axes | None = None) -> Figure:
    """Plot each reported estimate against its standard error.

    Results in the shaded region are not significant at 5%. Studies that are missing there, on one
    side of the pooled effect, suggest publication bias.

    Parameters
    ----------
    fit : PoolFit
        The result of `pool`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> trials = pd.DataFrame({"estimate": [0.2, 0.5, 0.3], "se": [0.1, 0.2, 0.15]})
    >>> figure = zs.plot.funnel(zs.pool(trials, method="exact"))
    """
    review = check_type(fit, PoolFit, "a fit from pool").review
    estimate, se = review.model.estimate, review.model.se
    pooled = review.compute_quantiles("mu", np.array([0.5])).item()
    figure, ax = prepare_axes(ax)
    se_limits = np.array([0, 1.08 * np.nanmax(se)])
    half_width = Normal(0, 1).interval()[1] * se_limits

    def to_position(values: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(values, -MAX_LOG_RATIO, MAX_LOG_RATIO)) if fit.is_ratio else values

    limits = to_position(-half_width), to_position(half_width)
    ax.fill_betweenx(se_limits, *limits, color=LIGHT_GRAY, alpha=0.4, lw=0, label="Not significant")
    ax.plot(to_position(np.full(2, pooled)), se_limits, color=BLACK, lw=1.2, label="Pooled")
    for side, label in ((-1, "95% of sampling error"), (1, None)):
        ax.plot(to_position(pooled + side * half_width), se_limits, "--", c=GRAY, lw=1, label=label)
    size = 22 if se.size <= 100 else 8
    ax.scatter(to_position(estimate), se, size, BLUE, alpha=0.7, linewidths=0, zorder=3)
    shown = np.r_[estimate, pooled - half_width, pooled + half_width]
    x_limits = to_position(np.array(pad_range(np.nanmin(shown), np.nanmax(shown))))
    if fit.is_ratio:
        set_log_x_axis(ax, *x_limits)
    ax.set(xlim=x_limits, ylim=se_limits[::-1], xlabel=review.axis_label)
    ax.set_ylabel("Standard error of the log" if fit.is_ratio else "Standard error")
    add_legend(ax)
    _annotate_missing_estimates(ax, se)
    return figure


@apply_style
def bubble(fit: PoolFit, moderator: str | None = None, *, ax: Axes | None = None) -> Figure:
    """Plot the reported estimates against a moderator, with the regression and its 95% band.

    A circle's area is proportional to the study's weight. Other moderators are at their averages.

    Parameters
    ----------
    fit : PoolFit
        The result of ``pool(moderators=...)``.
    moderator : str, optional
        A coefficient's name, as in the summary's ``beta[...]``. By default the subgroups if the
        model has them, and else the first coefficient.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If the fit has no moderators, or none of this name.

    Examples
    --------
    >>> trials = pd.DataFrame({"estimate": [0.2, 0.5, 0.3, 0.7], "se": 0.1, "dose": [1, 3, 2, 4]})
    >>> figure = zs.plot.bubble(zs.pool(trials, moderators="dose", method="exact"))
    """
    review = check_type(fit, PoolFit, "a fit from pool").review
    analysis = review.analysis
    if analysis.model.moderators is None:
        raise InputError("A bubble plot needs a fit from pool with moderators=.")
    names = analysis.labels["coefficient"]
    if moderator is not None and moderator not in names[1:]:
        raise InputError(f"moderator must be one of {format_names(names[1:])}, not {moderator!r}.")
    figure, ax = prepare_axes(ax)
    if moderator is None and analysis.subgroup_index is not None:
        x = analysis.subgroup_index
        subgroups = analysis.labels["subgroup"]
        means = review.to_reported_scale(review.draws["subgroup_mean"])
        for index, draws in enumerate(means.T):
            _draw_regression(ax, index + np.array([-0.35, 0.35]), np.c_[draws, draws])
        ax.set_xticks(range(len(subgroups)), [escape_label(name, 14) for name in subgroups])
    else:
        column = names.index(moderator or names[1])
        design = analysis.model.moderators.design
        x = design[:, column]
        points = np.tile(design.mean(axis=0), (50, 1))
        points[:, column] = np.linspace(x.min(), x.max(), len(points))
        curves = review.to_reported_scale(review.draws["beta"] @ points.T)
        _draw_regression(ax, points[:, column], curves)
        ax.set_xlabel(escape_label(names[column], 50))
    area = _MAX_BUBBLE_AREA * review.weights / review.weights.max() / max(1, x.size / 20) ** 0.7
    estimate = review.to_reported_scale(analysis.model.estimate)
    ax.scatter(x, estimate, area, "none", edgecolors=BLACK, linewidths=0.8, alpha=0.7, zorder=3)
    if fit.is_ratio:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5), numticks=8))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter("")
    add_reference_line(ax, y=1 if fit.is_ratio else 0)
    ax.set_ylabel(review.axis_label)
    ax.margins(0.08)
    _annotate_missing_estimates(ax, analysis.model.se)
    return figure


def _draw_regression(ax: Axes, x: np.ndarray, curves: np.ndarray) -> None:
    draw_band(ax, x, curves, BLUE)
    ax.plot(x, np.median(curves, axis=0), color=BLUE)


def _annotate_missing_estimates(ax: Axes, se: np.ndarray) -> None:
    if count := int(np.isnan(se).sum()):
        add_note(ax, f"Not shown: {format_count(count, 'table')} with no estimate")
