"""One study's interval as reported and under several priors."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from zshrink.errors import capture_warnings
from zshrink.report.plots.canvas import (
    BLACK,
    BLUE,
    GRAY,
    RED,
    add_reference_line,
    apply_style,
    escape_label,
    pad_range,
    prepare_axes,
    set_log_x_axis,
)
from zshrink.shrinkage.analysis import (
    Measure,
    PriorList,
    StudyAnalysis,
    analyze_study,
    label_priors,
)
from zshrink.shrinkage.arguments import Arm, StudySource
from zshrink.shrinkage.study_prior import Direction
from zshrink.shrinkage.two_arm import build_arms
from zshrink.studies.options import SeScale, Tails
from zshrink.utils.formatting import format_lifts

_COMPARISON_PRIORS = ("cochrane", "cauchy", "trial-registries")
_MAX_RATIO = 1e6
_MAX_LIFT = 10.0


@apply_style
def prior_sensitivity(
    estimate: StudySource | StudyAnalysis | None = None,
    se: ArrayLike | None = None,
    *,
    ratio: ArrayLike | None = None,
    ci: ArrayLike | None = None,
    ci_level: float | None = None,
    ratios: bool | None = None,
    se_scale: SeScale | None = None,
    z: ArrayLike | None = None,
    t: ArrayLike | None = None,
    df: ArrayLike | None = None,
    p: ArrayLike | None = None,
    tails: Tails | None = None,
    correlation: ArrayLike | None = None,
    n: ArrayLike | None = None,
    control: Arm | None = None,
    treatment: Arm | None = None,
    terms: str | Sequence[str] | None = None,
    measure: Measure | None = None,
    snr_prior: PriorList = None,
    effect_prior: PriorList = None,
    direction: Direction = "positive",
    group: object = None,
    level: float = 0.95,
    threshold: float | None = None,
    lift_threshold: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot one study's confidence interval, and its credible interval under each prior.

    Parameters
    ----------
    estimate, se, ratio, ci, z, t, df, p, correlation, n, control, treatment
        One result, as for `explain`.
    ci_level, ratios, se_scale, tails, terms, measure
        How to read it, as for `explain`.
    snr_prior, effect_prior : prior or list of priors, optional
        The priors. A single prior is compared with "cochrane", "cauchy" and "trial-registries".
    direction, group, level
        As for `shrink`.
    threshold, lift_threshold : float, optional
        A line to draw. Each prior's row then gives the probability of being beyond it.
    ax : Axes, optional
        The axes to draw on.

    Returns
    -------
    Figure

    Raises
    ------
    InputError
        If the arguments don't describe exactly one usable study.

    Examples
    --------
    >>> figure = zs.plot.prior_sensitivity(ratio=0.68, ci=(0.49, 0.94), measure="HR", threshold=0.8)
    >>> figure.axes[0].get_xlabel()
    'True hazard ratio: posterior median, 95% credible interval'
    """
    analysis = estimate if isinstance(estimate, StudyAnalysis) else analyze_study(locals())
    if len(analysis.priors) == 1:
        with capture_warnings():  # about priors that the user didn't choose
            analysis = analysis.add_priors(_COMPARISON_PRIORS)
    is_lift = analysis.options.lift_threshold is not None
    is_ratio = analysis.is_ratio and not is_lift
    line = analysis.options.lift_threshold if is_lift else analysis.options.threshold
    null = float(is_ratio)
    side = "below" if line is not None and line < null else "above"

    columns = ["lift", "lift_lower", "lift_upper"] if is_lift else analysis.summary_columns
    values, texts = [], []
    for row in analysis.rows:
        formatted = analysis.format_row(row)
        values.append(row[columns].to_numpy(float))
        texts.append(
            _format_label([formatted[name] for name in columns], formatted.get(f"prob_{side}"))
        )
    labels = [escape_label(label, 26) for label in label_priors(analysis.priors)]
    colors = [BLUE] * len(labels)
    reported = _compute_reported_lift(analysis) if is_lift else analysis.reported
    if np.isfinite(reported).all():
        values.insert(0, reported)
        texts.insert(
            0, _format_label(format_lifts(reported) if is_lift else analysis.format_reported())
        )
        labels.insert(0, "No prior\n(confidence interval)")
        colors.insert(0, GRAY)

    figure, ax = prepare_axes(ax, 1.1 + 0.42 * len(labels), 7.0)
    references = [null] if line is None else [null, line]
    _draw_intervals(ax, np.array(values), colors, is_ratio, is_lift, references)
    add_reference_line(ax, x=null)
    header = "Estimate (interval)"
    if line is not None:
        value = analysis.rows[0]["threshold"].split()[-1].replace("-", "−")
        ax.axvline(line, color=RED, linewidth=1.1, linestyle="--", zorder=1.5)
        ax.text(
            line,
            1.01,
            f"Threshold {value}",
            color=RED,
            size=9,
            ha="center",
            va="bottom",
            transform=ax.get_xaxis_transform(),
        )
        header += f"; P({side} {value})"
    _label_rows(ax, labels, texts, header)
    if is_lift:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    statistic = "mean" if columns[0] == "post_mean" else "median"
    quantity = "true lift" if is_lift else analysis.quantity
    interval = f"{100 * analysis.options.level:.10g}% credible interval"
    ax.set_xlabel(f"{quantity[0].upper()}{quantity[1:]}: posterior {statistic}, {interval}", size=9)
    return figure


def _compute_reported_lift(analysis: StudyAnalysis) -> np.ndarray:
    arms = build_arms(analysis.studies)
    assert arms is not None
    effects = np.log(analysis.reported) if analysis.is_ratio else analysis.reported
    return arms.compute_lift(effects[:, None])[:, 0]


def _format_label(texts: Sequence[str], probability: str | None = None) -> str:
    label = "{} ({} to {})".format(*texts).replace("-", "−")
    return f"{label}; {probability}" if probability else label


def _draw_intervals(
    ax: Axes,
    values: np.ndarray,
    colors: list[str],
    is_ratio: bool,
    is_lift: bool,
    reference_values: list[float],
) -> None:
    """Draw a row for each center and its limits; an extreme limit runs to the edge of the axes.

    The axis also includes `reference_values`.
    """
    shown = values
    if is_ratio:
        shown = values.clip(1 / _MAX_RATIO, _MAX_RATIO)
    elif is_lift:
        shown = np.minimum(values, max(_MAX_LIFT, 2 * values[:, 0].max()))
    shown = np.r_[shown[np.isfinite(shown)], reference_values]
    if is_ratio:
        set_log_x_axis(ax, *np.exp(pad_range(np.log(shown.min()), np.log(shown.max()), 0.08)))
    else:
        ax.set_xlim(pad_range(shown.min(), shown.max(), 0.08))
        ax.locator_params("x", nbins=4 if is_lift else 5)
    values = values.clip(*ax.get_xlim())
    y = np.arange(len(values))
    ax.hlines(y, values[:, 1], values[:, 2], colors, linewidth=2)
    ax.scatter(values[:, 0], y, c=colors, s=36, zorder=3)
    ax.set_ylim(len(values) - 0.4, -0.6)


def _label_rows(ax: Axes, labels: list[str], texts: list[str], header: str) -> None:
    ax.set_yticks(range(len(labels)), labels, fontsize=9)
    numbers = ax.secondary_yaxis("right")
    numbers.set_yticks([-0.6, *range(len(texts))], [header, *texts], fontsize=9, color=BLACK)
    numbers.get_yticklabels()[0].set(color=GRAY, va="bottom")
    for side, owner in (("left", ax), ("right", numbers)):
        owner.spines[side].set_visible(False)
        owner.tick_params(axis="y", length=0, pad=7)
