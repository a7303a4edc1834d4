"""How shrinkage and power differ between groups, with precision, and between fields."""

from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zshrink.errors import InputError
from zshrink.fits.forest import ForestRows
from zshrink.fits.specs import ESTIMATE_COLUMNS
from zshrink.inference.prior_curves import summarize_at_z, summarize_draws_at_z
from zshrink.models.corpus.field_comparison import FieldComparison
from zshrink.models.corpus.grouped_result import GroupedFit
from zshrink.models.corpus.presentation import QUANTITY_TITLES
from zshrink.report.plots.canvas import (
    BLUE,
    WIDTH,
    add_legend,
    apply_style,
    build_line_styles,
    check_type,
    create_figure,
    draw_band,
    escape_label,
    prepare_axes,
    set_log_x_axis,
)
from zshrink.report.plots.forest import draw_rows

_MAX_ROWS = 50
_MAX_LINES = 6
_POINT_COUNT = 15  # far enough apart that the steps in which the prior changes don't show
_DRAWS = 400
_PANEL_COLUMNS = 2
_TITLE_WIDTH = 38  # characters


@apply_style
def shrinkage_by_group(fit: GroupedFit, *, ax: Axes | None = None) -> Figure:
    """Plot the shrinkage factor at z = 2 of up to 50 of the largest groups.

    Groups that are numbers, dates or ordered categories appear in that order, and others in the
    order of their factors. The dotted line is the whole corpus's.

    Parameters
    ----------
    fit : GroupedFit
        A result of `fit_corpus(..., by=...)`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> z = np.random.default_rng(1).normal(0, [1.5, 3] * 200)
    >>> fit = zs.fit_corpus(pd.DataFrame({"z": z, "year": [2020, 2021] * 200}), by="year", seed=1)
    >>> figure = zs.plot.shrinkage_by_group(fit)
    """
    if check_type(fit, GroupedFit, "a fit from fit_corpus(by=...)").by is None:
        raise InputError("This fit has no groups. Give by= to fit_corpus.")
    groups = fit.groups[fit.groups["size"].rank(method="first", ascending=False) <= _MAX_ROWS]
    if not fit.record.details.is_ordered:
        groups = groups.sort_values("shrinkage_at_2")
    summary = fit.summary()[ESTIMATE_COLUMNS]
    values = summary.loc[[f"group_shrinkage_at_2[{label}]" for label in groups.index]].to_numpy()
    axis = f"Factor at z = 2{_describe_subset(len(groups), len(fit.groups))}"
    overall = summary["mean"]["shrinkage_at_2"]
    return draw_rows(ForestRows(list(groups.index), values, axis, null=overall), 0.95, ax)


@apply_style
def shrinkage_by_precision(fit: GroupedFit, *, ax: Axes | None = None) -> Figure:
    """Plot the shrinkage factor at z = 2 against the standard error, with a 95% band.

    There is a line for each effect measure in each group, up to the six largest.

    Parameters
    ----------
    fit : GroupedFit
        A result of `fit_corpus` whose prior varies with the standard error.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> se = np.exp(rng.uniform(-3, 0, 500))
    >>> table = pd.DataFrame({"estimate": rng.normal(0, np.hypot(0.3, se)), "se": se})
    >>> figure = zs.plot.shrinkage_by_precision(zs.fit_corpus(table, seed=1))
    """
    if not check_type(fit, GroupedFit, "a fit from fit_corpus(by_precision=True)").by_precision:
        raise InputError("This fit's prior doesn't vary with se. Give by_precision=True.")
    figure, ax = prepare_axes(ax)
    classes = fit.classes.assign(name=fit.name_classes()).dropna(subset="se_min")
    shown = classes.nlargest(_MAX_LINES, "size")
    draws = fit.thin_draws(_DRAWS)
    handles = []
    for (row, own), style in zip(shown.iterrows(), build_line_styles(len(shown)), strict=True):
        se = np.unique(np.exp(np.linspace(own["log_se_low"], own["log_se_high"], _POINT_COUNT)))
        factors = np.empty((len(draws["weights"]), se.size))
        for distribution, rows in fit.iterate_class_distributions(draws, np.full(se.size, row), se):
            at_2 = summarize_draws_at_z(
                distribution.weights, *distribution.components, np.array([2.0])
            )
            factors[:, rows] = at_2["shrinkage"]
        priors = (fit.prior_for(own["label"], value, own["measure"]) for value in se)
        applied = [summarize_at_z(prior, np.array([2.0]))["shrinkage"][0] for prior in priors]
        handles += ax.plot(se, applied, marker="o" if se.size == 1 else "", **style)
        draw_band(ax, se, factors, style["color"])
    low, high = ax.dataLim.intervalx
    set_log_x_axis(ax, low / 1.1, high * 1.1)
    ax.set_xlabel(f"Standard error{_describe_subset(len(shown), len(classes))}")
    ax.set(ylim=(min(0, ax.dataLim.y0), max(1, ax.dataLim.y1)), ylabel="Factor at z = 2")
    if shown["name"].any():
        add_legend(ax, handles, [escape_label(name) for name in shown["name"]])
    return figure


@apply_style
def fields(comparison: FieldComparison) -> Figure:
    """Plot several fields side by side: posterior means and credible intervals, by quantity.

    Parameters
    ----------
    comparison : FieldComparison
        A result of `compare_fields`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> comparison = zs.compare_fields({"Trials": "cochrane", "Psychology": "psychology"})
    >>> figure = zs.plot.fields(comparison)
    """
    check_type(comparison, FieldComparison, "a result of compare_fields")
    quantities = comparison.main_quantities
    names = list(comparison.fields)
    row_count = -(-len(quantities) // _PANEL_COLUMNS)
    figure = create_figure(row_count * (0.85 + 0.24 * len(names)), 1.25 * WIDTH)
    panels = figure.subplots(row_count, _PANEL_COLUMNS, sharey=True, squeeze=False).ravel()
    for ax, quantity in zip(panels, quantities, strict=False):
        table = comparison.table.loc[quantity].reindex(names)
        ax.hlines(range(len(names)), table["lower"], table["upper"], BLUE, lw=1.5)
        ax.plot(table["mean"], range(len(names)), "o", color=BLUE, ms=4.5, clip_on=False)
        ax.set_title(fill(QUANTITY_TITLES[quantity], _TITLE_WIDTH), fontsize="small")
        ax.set_xlim(0, max(1, 1.03 * ax.dataLim.x1))
    for ax in panels[len(quantities) :]:
        ax.remove()
    panels[0].set_yticks(range(len(names)), [escape_label(name, 22) for name in names])
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    return figure


def _describe_subset(shown_count: int, total_count: int) -> str:
    return f" ({shown_count} of {total_count} shown)" if shown_count < total_count else ""
