"""Priors and posteriors as CDFs, which show a prior that is too vague to have a visible density."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from zshrink.checks.compare import Comparison
from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.priors.base import Distribution
from zshrink.report.plots.canvas import (
    COLORS,
    GRAY,
    add_legend,
    apply_style,
    escape_label,
    prepare_axes,
    set_log_x_axis,
    set_percent_ticks,
)

_MAX_EXTENSION = 1e4  # the factor by which a prior may extend the axis beyond the posteriors
_TAILS = np.array([0.005, 0.995])


@apply_style
def cdfs(
    source: Fit[Any] | Comparison, quantity: str | None = None, *, ax: Axes | None = None
) -> Figure:
    """Plot the cumulative distributions of a quantity's prior and posterior.

    The axis spans the prior, and is logarithmic where that is needed to show the posterior too.

    Parameters
    ----------
    source : Fit or Comparison
        A fit, or the result of `compare`.
    quantity : str, optional
        A row of the summary. By default the first.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If there are no draws of `quantity`.

    Examples
    --------
    >>> fit = zs.fit_sample([1, 2, 4], mu="normal(0, 100)", sigma="half-normal(99)", method="exact")
    >>> figure = zs.plot.cdfs(fit, "sigma")
    """
    if not isinstance(source, Fit | Comparison):
        raise InputError(f"This plot needs a fit or a comparison, not {type(source).__name__}.")
    fits = {"Posterior": source} if isinstance(source, Fit) else source.plotted_fits
    names = list(dict.fromkeys(name for fit in fits.values() for name in fit.quantity_draws))
    quantity = names[0] if quantity is None and names else quantity
    if quantity not in names:
        raise InputError(f"quantity must have draws, as {names[:12]} do; got {quantity!r}.")
    fits = {name: fit for name, fit in fits.items() if quantity in fit.quantity_draws}
    draws = {name: np.sort(fit.quantity_draws[quantity], None) for name, fit in fits.items()}
    priors = {name: p for name, fit in fits.items() if (p := fit.quantity_priors.get(quantity))}
    figure, ax = prepare_axes(ax)
    x = _set_axis(ax, np.concatenate(list(draws.values())), list(priors.values()))
    handles = {}
    for name, color in zip(fits, COLORS, strict=False):
        (line,) = ax.plot(x, np.searchsorted(draws[name], x) / draws[name].size, color=color)
        handles[line] = escape_label(name)
        if name in priors:
            ax.plot(x, priors[name].cdf(x), color=color, ls="--", lw=1.1)
    if priors:
        handles[Line2D([], [], color=GRAY, ls="--", lw=1.1)] = "Prior"
    set_percent_ticks(ax.yaxis)
    ax.set(xlabel=escape_label(quantity), ylabel="Cumulative probability", ylim=(-0.02, 1.02))
    add_legend(ax, list(handles), list(handles.values()))
    return figure


def _set_axis(ax: Axes, draws: np.ndarray, priors: list[Distribution]) -> np.ndarray:
    """Set the scale and limits of the x-axis, and return points evenly spaced along it."""
    low, high = np.quantile(draws, _TAILS)
    size = max(abs(low), abs(high)) or 1
    with np.errstate(over="ignore"):  # a vague prior's quantiles overflow
        limits = np.r_[low, high, *(prior.ppf(_TAILS) for prior in priors)]
    limits = limits.clip(-size * _MAX_EXTENSION, size * _MAX_EXTENSION)
    if abs(limits).max() < 10 * size:
        ax.set_xlim(limits.min(), max(limits.max(), limits.min() + size * 1e-9))
    elif low > 0 and limits.min() >= 0:
        set_log_x_axis(ax, max(limits.min(), low / _MAX_EXTENSION), limits.max())
    else:
        unit = 10 ** np.round(np.log10(size))
        ax.set_xscale("asinh", linear_width=unit / 4)
        powers = unit * np.logspace(0, 4, 5)
        ax.set_xticks(np.r_[-powers[::-1], 0, powers])
        ax.xaxis.set_minor_locator(ticker.NullLocator())
        ax.set_xlim(limits.min(), limits.max())
    scale = ax.xaxis.get_transform()
    start, stop = scale.transform(ax.get_xlim())
    return scale.inverted().transform(np.linspace(start, stop, 600))
