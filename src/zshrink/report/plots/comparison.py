"""Fits of the same data under different priors."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from zshrink.checks.compare import MAX_PLOTTED_FITS, Comparison
from zshrink.errors import InputError
from zshrink.fits.forest import ForestRows
from zshrink.fits.specs import ESTIMATE_COLUMNS
from zshrink.report.plots.canvas import (
    BLACK,
    COLORS,
    GRAY,
    PlotOptions,
    add_legend,
    apply_style,
    build_line_styles,
    check_type,
    drop_outliers,
    escape_label,
    pad_range,
    prepare_axes,
)
from zshrink.report.plots.curves import DensityPlot, compute_display_range
from zshrink.report.plots.forest import draw_rows

_SIMULATIONS = 100_000
_MAX_RUG_TICKS = 300


@apply_style
def priors_and_posteriors(
    comparison: Comparison, quantity: str | None = None, *, ax: Axes | None = None
) -> Figure:
    """Plot each fit's posterior of one quantity, with its prior dashed.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.
    quantity : str, optional
        A row of the fits' summaries. By default the first that they share.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If no fit has draws of `quantity`.

    Examples
    --------
    >>> fit = zs.fit_sample([1, 2, 4], mu="normal(0, 5)", sigma="half-normal(3)", method="exact")
    >>> figure = zs.plot.priors_and_posteriors(zs.compare([fit]), "sigma")
    """
    quantity = _check_quantity(comparison, quantity)
    fits = {k: fit for k, fit in comparison.plotted_fits.items() if quantity in fit.quantity_draws}
    if not fits:
        raise InputError(f"No fit has draws of {quantity!r}; intervals shows their estimates.")
    priors = {name: fit.quantity_priors.get(quantity) for name, fit in fits.items()}
    figure, ax = prepare_axes(ax)
    ranges = [compute_display_range(fit.quantity_draws[quantity]) for fit in fits.values()]
    low, high = pad_range(np.min(ranges), np.max(ranges), 0.15)
    minimum = min(prior.support[0] if prior else -np.inf for prior in priors.values())
    plot = DensityPlot(ax, max(low, minimum), high)
    handles = {}
    for name, fit in fits.items():
        color = COLORS[list(comparison.fits).index(name)]
        if study := fit.build_exact_study(quantity):
            heights = plot.compute_density(study.posterior)
        else:
            heights = plot.estimate_density(fit.quantity_draws[quantity].ravel())
        handles[plot.draw_line(heights, color=color)] = escape_label(name)
        if prior := priors[name]:
            plot.draw_line(plot.compute_density(prior), is_minor=True, color=color, ls="--", lw=1.1)
    if any(priors.values()):
        handles[Line2D([], [], color=GRAY, ls="--", lw=1.1)] = "Their priors"
    plot.finalize_axes(escape_label(quantity), _describe_omitted_fits(comparison))
    add_legend(ax, list(handles), list(handles.values()))
    return figure


@apply_style
def intervals(
    comparison: Comparison, quantity: str | None = None, *, ax: Axes | None = None
) -> Figure:
    """Plot each fit's posterior mean and credible interval of one quantity.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.
    quantity : str, optional
        A row of the fits' summaries. By default the first that they share.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> fit = zs.fit_sample([1, 2, 4], mu="normal(0, 5)", sigma="half-normal(3)", method="exact")
    >>> figure = zs.plot.intervals(zs.compare([fit]), "mu")
    """
    quantity = _check_quantity(comparison, quantity)
    table = comparison.posteriors.loc[quantity, :]
    values = table[ESTIMATE_COLUMNS].to_numpy(float)
    null = 0.0 if np.nanmin(values) < 0 else None
    rows = ForestRows(list(table.index), values, escape_label(quantity), null=null)
    return draw_rows(rows, comparison.level, ax)


@apply_style
def predicted_data(comparison: Comparison, *, ax: Axes | None = None) -> Figure:
    """Plot each fit's prior predictive distribution, beside the observed data.

    The legend gives the proportion of each distribution that lies beyond the axis.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`, for fits of a sample or of a single study.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If the fits are of another model.

    Examples
    --------
    >>> fit = zs.fit_sample([1, 2, 4], mu="normal(0, 5)", sigma="half-normal(3)", method="exact")
    >>> figure = zs.plot.predicted_data(zs.compare([fit]))
    """
    fits = check_type(comparison, Comparison, "the result of compare").plotted_fits
    predictions = {
        k: x for k, fit in fits.items() if (x := fit.build_prior_predictive(_SIMULATIONS))
    }
    if not predictions:
        raise InputError("This plot is for fits of a sample, or of one study's estimate and se.")
    figure, ax = prepare_axes(ax)
    first = next(iter(predictions.values()))
    shown = np.r_[drop_outliers(first.observed, 30), first.axis_values]
    plot = DensityPlot(ax, *pad_range(shown.min(), shown.max(), 0.6))
    for name, style in zip(predictions, build_line_styles(len(predictions)), strict=True):
        label = escape_label(name, 20)
        if (simulated := predictions[name].simulated) is None:
            ax.plot([], [], label=f"{label} (flat: predicts nothing)", **style)
            continue
        heights = plot.estimate_density(simulated)
        beyond = max(1 - heights @ np.diff(plot.edges), 0)
        percent = "over 99%" if beyond > 0.99 else f"{beyond:.0%}"
        plot.draw_line(heights, label=f"{label} ({percent} off the axis)", **style)
    ticks = np.quantile(first.observed, np.linspace(0, 1, min(first.observed.size, _MAX_RUG_TICKS)))
    rug: PlotOptions = {"color": BLACK, "ms": 12, "mew": 1.4, "transform": ax.get_xaxis_transform()}
    ax.plot(ticks, np.full(ticks.size, 0.035), "|", label="Observed", **rug)
    plot.finalize_axes(first.axis_label, _describe_omitted_fits(comparison))
    add_legend(ax)
    return figure


def _check_quantity(comparison: Comparison, quantity: str | None) -> str:
    table = check_type(comparison, Comparison, "the result of compare").posteriors
    names = list(table.index.unique("quantity"))
    if quantity is not None and quantity not in names:
        raise InputError(f"quantity must be one of {names[:12]}, not {quantity!r}.")
    return comparison.shared_quantities[0] if quantity is None else quantity


def _describe_omitted_fits(comparison: Comparison) -> list[str]:
    count = len(comparison.fits)
    return [f"The first {MAX_PLOTTED_FITS} of {count} fits"] if count > MAX_PLOTTED_FITS else []
