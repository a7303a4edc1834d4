"""The total effect of shipped experiments, and the plan of a new one."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from zshrink.errors import InputError
from zshrink.report.plots.canvas import (
    BLUE,
    GRAY,
    add_legend,
    add_reference_line,
    apply_style,
    create_figure,
    prepare_axes,
    set_log_x_axis,
    set_percent_ticks,
)
from zshrink.utils.formatting import format_intervals


@apply_style
def total_effect(
    shipped: pd.DataFrame,
    total: pd.Series | None = None,
    *,
    persistence: float = 1.0,
    ax: Axes | None = None,
) -> Figure:
    """Plot the running sums of the reported effects and of their posterior means.

    Parameters
    ----------
    shipped : DataFrame
        The rows of `shrink` for the experiments that shipped, in the order to sum them.
    total : Series, optional
        The result of `estimate_total_effect`, whose interval is drawn at the end.
    persistence : float
        The proportion of each effect that lasts, as given for `total`.
    ax : Axes, optional
        The axes to draw on.

    Returns
    -------
    Figure

    Raises
    ------
    InputError
        If `shipped` isn't a table from `shrink`.

    Examples
    --------
    >>> figure = zs.plot.total_effect(zs.shrink([0.3, 0.5], [0.1, 0.2]))
    >>> figure.axes[0].get_xlabel()
    'Experiments shipped'
    """
    _require_columns(shipped, ["estimate", "post_mean"], "shrink")
    figure, ax = prepare_axes(ax)
    effects = shipped[["estimate", "post_mean"]].dropna().to_numpy()
    effects[np.isinf(effects)] = 0  # a table with an empty cell has no finite estimate
    reported, shrunk = np.cumsum(np.vstack([[0, 0], effects]), axis=0).T
    ax.plot(reported, color=GRAY, linestyle="--", label="Reported")
    ax.plot(persistence * shrunk, color=BLUE, label="Posterior mean")
    if total is not None:
        values = total[["mean", "lower", "upper"]].to_numpy(float)
        label = f"Total: {format_intervals([values])[0]}"
        ax.plot([len(effects)] * 2, values[1:], color=BLUE, marker="_", linewidth=3, label=label)
    add_reference_line(ax, y=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    scale = "log ratios" if "post_ratio" in shipped else "effects"
    ax.set(xlabel="Experiments shipped", ylabel=f"Sum of {scale}")
    add_legend(ax)
    return figure


@apply_style
def experiment_plan(plan: pd.DataFrame) -> Figure:
    """Plot the assurance and the expected gain against the sample size.

    Parameters
    ----------
    plan : DataFrame
        The result of `plan_experiment`.

    Returns
    -------
    Figure

    Raises
    ------
    InputError
        If `plan` isn't a table from `plan_experiment`, or has no finite sample size.

    Examples
    --------
    >>> len(zs.plot.experiment_plan(zs.plan_experiment("normal(0, 0.1)", sd=1)).axes)
    2
    """
    _require_columns(plan, ["n", "prob_significant_win", "expected_gain"], "plan_experiment")
    plan = plan[np.isfinite(plan["n"])].sort_values("n")
    if plan.empty:
        raise InputError("The plan has no finite sample size to plot. Give n.")
    figure = create_figure(5.2)
    top, bottom = figure.subplots(2, sharex=True)
    top.plot(plan["n"], plan["prob_significant_win"], "o-", color=BLUE, markersize=4)
    top.set(ylabel="P(significant win)", ylim=(0, None))
    set_percent_ticks(top.yaxis)
    bottom.plot(
        plan["n"], plan["expected_gain"], "o-", color=BLUE, markersize=4, label="Best threshold"
    )
    bottom.plot(
        plan["n"],
        plan["expected_gain_significant"],
        "s--",
        color=GRAY,
        markersize=4,
        label="Significant wins only",
    )
    units = f"\n({plan['effect'].iloc[0]})" if "effect" in plan else ""
    bottom.set(xlabel="Sample size per arm", ylabel=f"Expected gain{units}")
    add_reference_line(bottom, y=0)
    set_log_x_axis(bottom, plan["n"].min() / 1.3, plan["n"].max() * 1.3)
    bottom.xaxis.set_major_formatter(EngFormatter(sep=""))
    add_legend(bottom)
    return figure


def _require_columns(table: object, names: list[str], function: str) -> None:
    if not (isinstance(table, pd.DataFrame) and set(names) <= set(table.columns)):
        raise InputError(f"This plot needs a table from {function}, with {', '.join(names)}.")
