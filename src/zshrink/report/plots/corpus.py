"""A corpus's z-values against its fit, and its selection function."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from zshrink.errors import InputError
from zshrink.inference.power import compute_cutoff
from zshrink.models.corpus.histogram import CorpusHistogram, build_histogram
from zshrink.models.corpus.result import CorpusFit
from zshrink.models.corpus.selection import evaluate_terms
from zshrink.report.plots.canvas import (
    BLACK,
    BLUE,
    GRAY,
    LIGHT_GRAY,
    RED,
    PlotOptions,
    add_legend,
    add_note,
    add_reference_line,
    apply_style,
    build_line_styles,
    check_type,
    draw_band,
    escape_label,
    prepare_axes,
)

_STEPS_TO_CUTOFF = 60
_HEADROOM = 1.1
_MIN_NOTED_PROPORTION = 0.005
_MAX_SELECTION_CURVES = 4
_SELECTION_DRAWS = 1000


@apply_style
def z_histogram(fit: CorpusFit, *, ax: Axes | None = None) -> Figure:
    """Plot a corpus's z-values, and its fit after and before selection, with 95% bands.

    Results known only to lie in an interval, such as p < 0.05, are hatched, and are divided over
    it as the fit expects.

    Parameters
    ----------
    fit : CorpusFit
        A result of `fit_corpus`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> z = np.random.default_rng(1).normal(0, 2, 500)
    >>> figure = zs.plot.z_histogram(zs.fit_corpus(z, seed=1))
    """
    histogram = build_histogram(check_type(fit, CorpusFit, "a fit from fit_corpus"))
    figure, ax = prepare_axes(ax)
    edges = histogram.edges
    known, imputed = observed = histogram.observed
    bars: PlotOptions = {"x": histogram.centers, "width": np.diff(edges), "linewidth": 0.4}
    bar_handles = {"Reported": ax.bar(height=known, color=LIGHT_GRAY, edgecolor="white", **bars)}
    if (proportion := imputed.sum() / (observed.total.sum() or 1)) >= _MIN_NOTED_PROPORTION:
        hatched: PlotOptions = {"color": "white", "edgecolor": GRAY, "hatch": "/////"}
        label = f"Intervals, imputed ({proportion:.0%})"
        bar_handles[label] = ax.bar(height=imputed, bottom=known, **hatched, **bars)

    cutoff = compute_cutoff(fit.alpha)
    step = cutoff / _STEPS_TO_CUTOFF
    grid = np.arange(round(edges[0] / step), round(edges[-1] / step) + 1) * step
    z = (grid[:-1] + grid[1:]) / 2
    steps_per_bar = (edges[1] - edges[0]) / step
    published = steps_per_bar * histogram.compute_expected(grid)
    curve = _draw_curve(ax, z, published, {"color": BLUE})
    curves = {"Fit": curve}
    top = max(observed.total.max(), np.median(published, axis=0).max())
    notes = []
    if fit.record.details.selection:
        unselected = steps_per_bar * histogram.compute_expected(grid, selected=False)
        before = _draw_curve(ax, z, unselected, {"color": RED, "ls": "--"})
        curves = {"Fit, after selection": curve, "Fit, before selection": before}
        # Under strong selection the whole of this band would flatten the bars.
        median, highest = np.quantile(unselected, [0.5, 0.975], axis=0).max(axis=1)
        top = max(top, min(highest, 1.5 * median, 4 * top))
        if highest > _HEADROOM * top:
            notes.append(f"The orange band reaches {highest:,.0f}")
    if (beyond := 1 - observed.total.sum() / fit.effective_size) >= _MIN_NOTED_PROPORTION:
        notes.append(f"{beyond:.0%} lie beyond the axis")
    if notes:
        add_note(ax, "\n".join(notes))
    is_weighted = fit.effective_size < fit.record.details.rows - 0.5
    ax.set_ylim(0, _HEADROOM * top)
    ax.set_ylabel("Results (a study counts once)" if is_weighted else "Results")
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.7g}"))
    _format_z_axis(ax, histogram)
    add_legend(ax, [*curves.values(), *bar_handles.values()], [*curves, *bar_handles])
    return figure


@apply_style
def predictive_check(fit: CorpusFit, *, ax: Axes | None = None) -> Figure:
    """Plot a corpus's count in each bin of z, beside its posterior predictive distribution.

    The scale is Tukey's: the square root of the count minus that of the expected count, on which
    large and small counts have about the same variance.

    Parameters
    ----------
    fit : CorpusFit
        A result of `fit_corpus`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> z = np.random.default_rng(1).normal(0, 2, 500)
    >>> figure = zs.plot.predictive_check(zs.fit_corpus(z, seed=1))
    """
    histogram = build_histogram(check_type(fit, CorpusFit, "a fit from fit_corpus"))
    figure, ax = prepare_axes(ax)
    simulated = histogram.simulate_counts()
    residual, lower, upper = (
        np.sqrt(counts) - np.sqrt(simulated["expected"])
        for counts in (histogram.observed.total, simulated["lower"], simulated["upper"])
    )
    shade: PlotOptions = {"fill": True, "color": BLUE, "alpha": 0.18, "linewidth": 0}
    ax.stairs(upper, histogram.edges, baseline=lower, label="95% posterior predictive", **shade)
    is_imputed = histogram.observed.imputed > histogram.observed.known
    is_outside = ~is_imputed & ((residual < lower) | (residual > upper))
    kinds: tuple[tuple[np.ndarray, str, PlotOptions], ...] = (
        (~is_imputed & ~is_outside, "This corpus", {"color": BLACK, "marker": "o"}),
        (is_outside, "Outside that range", {"color": RED, "marker": "D"}),
        (is_imputed, "Mostly imputed", {"color": GRAY, "marker": "o", "mfc": "white"}),
    )
    for mask, label, style in kinds:
        if mask.any():
            ax.plot(histogram.centers[mask], residual[mask], ls="", ms=3.5, label=label, **style)
    add_reference_line(ax, y=0)
    limit = 1.15 * abs(np.r_[residual, lower, upper]).max()
    ax.set(ylim=(-limit, limit), ylabel="√observed − √expected")
    _format_z_axis(ax, histogram)
    add_legend(ax)
    return figure


@apply_style
def selection_function(fit: CorpusFit, *, ax: Axes | None = None) -> Figure:
    """Plot the probability of publication against |z|, relative to a highly significant result.

    The line is the posterior median, in a 95% band. Values above 1 indicate p-hacking. A fit with
    groups has a curve for each of the four largest.

    Parameters
    ----------
    fit : CorpusFit
        A result of `fit_corpus`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If the fit has `selection=False`.

    Examples
    --------
    >>> z = np.random.default_rng(1).normal(0, 2, 500)
    >>> figure = zs.plot.selection_function(zs.fit_corpus(z, seed=1))
    """
    details = check_type(fit, CorpusFit, "a fit from fit_corpus").record.details
    if not details.selection:
        raise InputError("This fit has no selection function, because it has selection=False.")
    figure, ax = prepare_axes(ax)
    draws = fit.thin_draws(_SELECTION_DRAWS)
    curves = {
        "Posterior median, 95% band" if fit.has_draws else "Fit": draws["selection_coefficients"]
    }
    if details.by is not None and "group_coefficients" in draws:
        sizes = fit.classes.groupby(["group", "label"])["size"].sum()
        largest = sizes.nlargest(_MAX_SELECTION_CURVES).sort_index()
        curves = {label: draws["group_coefficients"][:, code] for code, label in largest.index}
        if len(largest) < len(sizes):
            add_note(ax, f"{len(largest)} of {len(sizes)} groups")
    z = np.linspace(0, compute_cutoff(fit.alpha) + 3, 600)
    terms = evaluate_terms(z, fit.alpha, details.term_count)
    handles = [
        _draw_curve(ax, z, np.exp(coefficients @ terms.T), style)
        for coefficients, style in zip(curves.values(), build_line_styles(len(curves)), strict=True)
    ]
    add_reference_line(ax, x=compute_cutoff(fit.alpha), y=1)
    ax.set(xlim=(0, z[-1]), ylim=(0, min(_HEADROOM * ax.dataLim.y1, 4)))
    ax.set_xlabel(f"|z| (dotted: p = {fit.alpha:g})")
    ax.set_ylabel("Relative probability of publication")
    add_legend(ax, handles, [escape_label(label) for label in curves])
    return figure


def _draw_curve(
    ax: Axes, z: np.ndarray, draws: np.ndarray, style: PlotOptions
) -> tuple[Artist, ...]:
    """Draw the median and 95% band, and return their handle for a legend."""
    (line,) = ax.plot(z, np.median(draws, axis=0), **style)
    return (draw_band(ax, z, draws, style["color"]), line) if len(draws) > 1 else (line,)


def _format_z_axis(ax: Axes, histogram: CorpusHistogram) -> None:
    fit = histogram.fit
    for sign in (-1, 1) if fit.signed else (1,):
        add_reference_line(ax, x=sign * compute_cutoff(fit.alpha))
    name = "z" if fit.signed else "|z|"
    ax.set(xlim=histogram.edges[[0, -1]], xlabel=f"{name} (dotted: p = {fit.alpha:g})")
