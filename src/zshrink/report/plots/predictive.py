"""Predictions beside observations: a sample's posterior predictive, and replication forecasts."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zshrink.checks.evaluate import Evaluation
from zshrink.errors import InputError
from zshrink.models.sample.result import SampleFit
from zshrink.report.plots import canvas
from zshrink.report.plots.curves import DensityPlot

_MAX_MARKERS = 200


@canvas.apply_style
def sample(fit: SampleFit, *, ax: Axes | None = None) -> Figure:
    """Plot a sample's values, the posterior predictive density, and any likely outliers.

    Parameters
    ----------
    fit : SampleFit
        A fit from `fit_sample`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `fit` is not the fit of a sample.

    Examples
    --------
    >>> priors = {"mu": "normal(0, 1)", "sigma": "half-normal(2)"}
    >>> figure = zs.plot.sample(zs.fit_sample([-2, -1, 0, 1, 2], **priors, method="exact"))
    """
    values = canvas.check_type(fit, SampleFit, "a fit from fit_sample").values
    figure, ax = canvas.prepare_axes(ax)
    predicted = fit.posterior_predictive(100_000)
    interval = np.quantile(predicted, [0.05, 0.95])
    shown = np.r_[canvas.drop_outliers(values, 30), interval]
    low, high = canvas.pad_range(shown.min(), shown.max(), 0.12)
    curves = DensityPlot(ax, low, high)
    # The bin width follows the predictive interval, however far an outlier extends the axis.
    bins = int(np.clip(2 * np.cbrt(values.size) * (high - low) / np.ptp(interval), 12, 80))
    curves.draw_histogram(values, bins, color=canvas.LIGHT_GRAY, fill=True, label="Observed")
    density = curves.estimate_density(predicted)
    curves.draw_line(density, color=canvas.BLUE, label="Posterior predictive")
    if fit.likelihood == "contaminated":
        x = np.unique(fit.outliers().query("probability > 0.5")["value"].clip(low, high))
        x = x[:: x.size // _MAX_MARKERS + 1]
        if x.size:
            ax.plot(x, 0 * x, "^", color=canvas.RED, clip_on=False, label="Likely outlier")
    hidden_count = np.sum((values < low) | (values > high))
    curves.finalize_axes("Value", [f"{hidden_count:,} beyond the axis"] if hidden_count else [])
    canvas.add_legend(ax)
    return figure


@canvas.apply_style
def calibration(evaluation: Evaluation, *, bins: int = 5, ax: Axes | None = None) -> Figure:
    """Plot the observed replication rate, with 95% intervals, against each prior's forecast.

    A well calibrated prior follows the diagonal.

    Parameters
    ----------
    evaluation : Evaluation
        The result of `evaluate`.
    bins : int, default 5
        The number of groups into which the forecasts are divided.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `evaluation` is not an `Evaluation`, or has more than 8 priors.

    Examples
    --------
    >>> z = np.linspace(2, 4, 50)  # simulated
    >>> pairs = pd.DataFrame({"estimate": z, "se": 1, "rep_estimate": z - 1, "rep_se": 1})
    >>> figure = zs.plot.calibration(zs.evaluate(pairs, {"Cochrane": "cochrane"}))
    """
    canvas.check_type(evaluation, Evaluation, "the whole result of evaluate")
    by_prior = evaluation.calibration(bins).groupby("prior", observed=True)
    if len(by_prior) > len(canvas.COLORS):
        raise InputError(f"This plot takes up to {len(canvas.COLORS)} priors, not {len(by_prior)}.")
    figure, ax = canvas.prepare_axes(ax, 4.2)
    ax.plot([0, 1], [0, 1], color=canvas.GRAY, linewidth=0.8)
    handles = []
    styles = canvas.build_line_styles(len(by_prior))
    for (_, rows), style, marker in zip(by_prior, styles, "os^DvPX*", strict=False):
        x = rows["forecast"]
        ax.vlines(x, rows["lower"], rows["upper"], style["color"], lw=1, alpha=0.5)
        handles += ax.plot(x, rows["seen"], marker=marker, ms=5, lw=1.2, clip_on=False, **style)
    ax.set(xlim=(0, 1), xlabel="Forecast probability of replication")
    ax.set(ylim=(0, 1), ylabel="Observed replication rate")
    canvas.set_percent_ticks(ax.xaxis)
    canvas.set_percent_ticks(ax.yaxis)
    canvas.add_legend(ax, handles, [canvas.escape_label(name) for name, _ in by_prior])
    return figure
