"""Sampling diagnostics, drawn by ArviZ.

ArviZ is given existing axes, because pyplot would manage any that it created. It takes seconds to
import, so each function imports it when called.
"""

import math
import warnings
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from zshrink.checks.calibration import Calibration
from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.fits.tree import SAMPLE_DIMS, build_tree
from zshrink.report.plots import canvas
from zshrink.report.plots.canvas import BLUE, RED, PlotOptions, apply_style, escape_label
from zshrink.report.plots.quantities import select_draws

type Names = Sequence[str] | str | None
_DEFAULT_PAIRED = 4
_MAX_PAIRED = 6
_MAX_RANKED_DRAWS = 250  # per chain; the time of ArviZ's uniformity test grows with it
_NO_LABELS: PlotOptions = {"title": False, "xlabel": False}
_ECDF: PlotOptions = _NO_LABELS | {"ecdf_lines": {"width": 1}, "remove_axis": False}
_BY_CHAIN: PlotOptions = {
    "aes": {"color": ["chain"], "overlay": ["chain"]},
    "color": [*canvas.COLORS],
}


@apply_style
def trace(fit: Fit, quantities: Names = None) -> Figure:
    """Plot each chain's draws in order, with a black tick at each divergent transition.

    Parameters
    ----------
    fit : Fit
        A fit with draws.
    quantities : str or list of str, optional
        Rows of the fit's summary. The default is the four with the worst convergence diagnostics.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `fit` has no draws, or a quantity is not in its summary.

    Examples
    --------
    >>> fit = zs.fit_study(2, 1, snr_prior="cochrane", seed=1)
    >>> figure = zs.plot.trace(fit)
    """
    from arviz_plots import plot_trace

    tree, names = _build_plot_tree(fit, select_draws(fit, quantities))
    figure = _create_panels(names, "Draw (one color per chain)")
    visuals: PlotOptions = {"trace": {"width": 0.5, "alpha": 0.7, "rasterized": True}}
    target = _bind_axes(tree.posterior, figure.axes, **_BY_CHAIN)
    plot_trace(tree, visuals=visuals | _NO_LABELS, **target)
    return figure


@apply_style
def rank(fit: Fit, quantities: Names = None) -> Figure:
    """Plot the difference between the ECDF of each chain's ranks and the uniform CDF.

    Chains that sample the same distribution stay near zero.

    Parameters
    ----------
    fit : Fit
        A fit with draws.
    quantities : str or list of str, optional
        Rows of the fit's summary. The default is the four with the worst convergence diagnostics.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `fit` has no draws, or a quantity is not in its summary.

    Examples
    --------
    >>> fit = zs.fit_study(2, 1, snr_prior="cochrane", seed=1)
    >>> figure = zs.plot.rank(fit)
    """
    from arviz_plots import plot_rank

    tree, names = _build_plot_tree(fit, select_draws(fit, quantities))
    step = math.ceil(tree.posterior.sizes["draw"] / _MAX_RANKED_DRAWS)
    tree = tree.isel(draw=slice(None, None, step))
    figure = _create_panels(names, "Rank among all draws (one color per chain)", "Δ ECDF")
    with warnings.catch_warnings():  # ArviZ calls a method that xarray has renamed
        warnings.filterwarnings("ignore", category=FutureWarning, module="arviz_plots")
        plot_rank(tree, visuals=_ECDF, **_bind_axes(tree.posterior, figure.axes, **_BY_CHAIN))
    return figure


@apply_style
def calibration_ranks(calibration: Calibration) -> Figure:
    """Plot the difference between the ECDF of the ranks from `calibrate` and the uniform CDF.

    The lines of a calibrated model stay near zero.

    Parameters
    ----------
    calibration : Calibration
        The result of `calibrate`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `calibration` is not a `Calibration`.

    Examples
    --------
    >>> priors = {"mu": "normal(0, 1)", "sigma": "half-normal(2)"}
    >>> calibration = zs.calibrate("sample", **priors, method="exact", runs=20, seed=1)
    >>> figure = zs.plot.calibration_ranks(calibration)
    """
    from arviz_plots import plot_ecdf_pit

    ranks = canvas.check_type(calibration, Calibration, "the result of calibrate").ranks
    tree = build_tree({"prior_sbc": {f"q{n}": row[None] for n, row in enumerate(ranks.T.values)}})
    figure = _create_panels(list(ranks), "Rank of the true value among the draws", "Δ ECDF")
    visuals: PlotOptions = {"ecdf_lines": {"width": 1.2, "color": BLUE}, "ylabel": False}
    plot_ecdf_pit(tree, visuals=_ECDF | visuals, **_bind_axes(tree.prior_sbc, figure.axes))
    return figure


@apply_style
def energy(fit: Fit) -> Figure:
    """Plot each chain's BFMI, which should exceed 0.3, and the two energy distributions.

    Parameters
    ----------
    fit : Fit
        A fit with draws.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `fit` has no draws.

    Examples
    --------
    >>> fit = zs.fit_study(2, 1, snr_prior="cochrane", seed=1)
    >>> figure = zs.plot.energy(fit)
    """
    from arviz_plots import plot_energy

    tree, _ = _build_plot_tree(fit, select_draws(fit, None))
    if "energy" not in tree["sample_stats"]:
        raise InputError("This fit's draws are not from Stan, so they have no energy.")
    figure = canvas.create_figure(2.8)
    left, right = figure.subplots(1, 2, width_ratios=[1, 2])
    coords = {"column": ["bfmi", "energy"], "energy": ["marginal", "transition"]}
    layout = xr.Dataset({"Energy": (list(coords), np.zeros((2, 2)))}, coords)
    viz = xr.Dataset({"plot": ("column", np.array([left, right]))}, {"column": coords["column"]})
    target = _bind_layout(figure, layout, {"/": viz}, aes={"color": ["energy"]}, color=[BLUE, RED])
    plot_energy(tree, kind="kde", visuals={"legend": False, "title": False}, **target)
    left.set(xlabel="BFMI", xlim=(0, 1.15 * left.get_xlim()[1]))
    left.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    right.set_xlabel("Centered energy")
    handles = [Line2D([], [], color=color) for color in (BLUE, RED)]
    canvas.add_legend(right, handles, ["Marginal", "Transition"])
    return figure


@apply_style
def pairs(fit: Fit, quantities: Names = None) -> Figure:
    """Plot the draws of each pair of quantities, with divergent transitions in red.

    Parameters
    ----------
    fit : Fit
        A fit with draws.
    quantities : str or list of str, optional
        Up to six rows of the fit's summary. The default is the model's first four parameters. A
        single quantity is paired with the log density, ``lp``.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `fit` has no draws, or a quantity is not in its summary.

    Examples
    --------
    >>> fit = zs.fit_study(2, 1, snr_prior="cochrane", seed=1)
    >>> figure = zs.plot.pairs(fit)
    """
    from arviz_plots import plot_pair_focus

    selected = select_draws(fit, quantities)
    if quantities is None:
        selected = dict(islice(fit.select_parameter_draws().items(), _DEFAULT_PAIRED))
    tree, names = _build_plot_tree(fit, selected)
    if len(names) > _MAX_PAIRED:
        raise InputError(f"Name at most {_MAX_PAIRED} quantities to pair, not {len(names)}.")
    if len(names) == 1:
        tree["posterior/lp"] = tree["sample_stats/lp"]
        names.append("lp")
    draws = tree.posterior.to_dataset()
    keys = list(draws)
    size = len(names) - 1
    figure = canvas.create_figure(max(3.6, 1.6 * size), max(canvas.WIDTH, 1.8 * size))
    grid = figure.subplots(size, size, sharex="col", sharey="row", squeeze=False)
    visuals: PlotOptions = {
        "scatter": {"color": BLUE, "size": 4, "alpha": 0.25, "rasterized": True},
        "divergence": {"color": RED, "size": 18, "alpha": 1, "marker": "x"},
        "xlabel": False,
        "ylabel": False,
    }
    font_size = 8 if size > 2 else 10
    for row, axes in enumerate(grid):
        shown = keys[: row + 1]
        target = _bind_axes(draws[shown], axes, aes={"overlay": ["chain"]})
        plot_pair_focus(tree, draws[keys[row + 1]], var_names=shown, visuals=visuals, **target)
        axes[0].set_ylabel(escape_label(names[row + 1], 20), fontsize=font_size)
        grid[-1, row].set_xlabel(escape_label(names[row], 20), fontsize=font_size)
        grid[-1, row].xaxis.set_major_locator(MaxNLocator(3))
        for unused in axes[row + 1 :]:
            unused.remove()
    return figure


def _build_plot_tree(fit: Fit, draws: dict[str, np.ndarray]) -> tuple[xr.DataTree, list[str]]:
    """The selected draws under placeholder names, which are safe for ArviZ, and the real names."""
    if not fit.has_draws:
        raise InputError('This fit has no chains to plot. Fit with method="nuts" to get them.')
    tree = build_tree({"posterior": {f"q{n}": values for n, values in enumerate(draws.values())}})
    tree["sample_stats"] = fit.tree["sample_stats"].to_dataset()
    return tree, list(draws)


def _create_panels(titles: list[str], x_label: str, y_label: str = "") -> Figure:
    column_count = min(len(titles), 2)
    row_count = math.ceil(len(titles) / column_count)
    figure = canvas.create_figure(max(2.6, 0.4 + 1.6 * row_count))
    for number, title in enumerate(titles, 1):
        ax = figure.add_subplot(row_count, column_count, number)
        ax.set_title(escape_label(title, 26), fontsize=9)
    figure.supxlabel(x_label, fontsize="medium")
    figure.supylabel(y_label, fontsize="medium")
    return figure


def _bind_axes(data: xr.DataTree | xr.Dataset, axes: Sequence[Axes], **aes: Any) -> PlotOptions:
    """The arguments that make ArviZ draw each variable of `data` on one of `axes`."""
    panels = {key: np.array(ax) for key, ax in zip(data.data_vars, axes, strict=False)}
    dataset = xr.Dataset(data.data_vars)
    return _bind_layout(axes[0].figure.figure, dataset, {"plot": xr.Dataset(panels)}, **aes)


def _bind_layout(
    figure: Figure, data: xr.Dataset, viz: dict[str, xr.Dataset], **aes: Any
) -> PlotOptions:
    """The arguments that make ArviZ draw on the axes in `viz`."""
    from arviz_plots import PlotCollection

    layout = xr.DataTree.from_dict(viz)
    layout["figure"] = np.array(figure)
    collection = PlotCollection(data, layout, backend="matplotlib", **aes)
    return {"plot_collection": collection, "sample_dims": SAMPLE_DIMS, "backend": "matplotlib"}
