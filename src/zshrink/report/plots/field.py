"""What a prior on the SNR says about a field, and about a result with a given z."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zshrink.errors import InputError
from zshrink.field.describe import exaggeration_distribution, power_distribution
from zshrink.fits.fitted_field import FittedField
from zshrink.fits.loading import PriorLike, as_prior, resolve_prior_source
from zshrink.inference.observations import Observations
from zshrink.inference.power import ALPHA, compute_cutoff
from zshrink.inference.prior_curves import compute_z_density, summarize_at_z, summarize_draws_at_z
from zshrink.inference.replication_model import INDEPENDENT
from zshrink.inference.summaries import summarize_posteriors
from zshrink.priors.base import Distribution
from zshrink.priors.families import Cauchy, Flat
from zshrink.priors.published import get_prior_label
from zshrink.report.plots.canvas import (
    BLACK,
    BLUE,
    COLORS,
    GRAY,
    RED,
    PlotOptions,
    add_legend,
    add_note,
    add_reference_line,
    apply_style,
    build_line_styles,
    draw_band,
    escape_label,
    prepare_axes,
    set_log_x_axis,
    set_percent_ticks,
)
from zshrink.report.plots.curves import DensityPlot

type Priors = PriorLike | Sequence[PriorLike] | Mapping[Any, PriorLike]

_Z = np.linspace(0.001, 6, 80)
_DRAWS = 400


@apply_style
def densities(prior: PriorLike, *, ax: Axes | None = None) -> Figure:
    """Plot the densities of a field's SNRs and z-values, beside the standard Cauchy.

    Parameters
    ----------
    prior : Distribution, str, path-like or CorpusFit
        A prior on the SNR.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = zs.plot.densities("cochrane")
    """
    prior = _get_overall_prior(prior)
    if not prior.proper:
        raise InputError("The flat prior has no density to plot.")
    figure, ax = prepare_axes(ax)
    low, high = prior.ppf([0.15, 0.85])
    curves = DensityPlot(ax, min(-6, low), max(6, high))
    curves.draw_line(curves.compute_density(prior), color=BLUE, label="SNR")
    curves.draw_line(
        compute_z_density(prior, curves.centers), color=RED, ls="--", label="z = SNR + noise"
    )
    curves.draw_line(
        curves.compute_density(Cauchy(0, 1)), color=GRAY, ls=":", label="Standard Cauchy"
    )
    curves.finalize_axes("Signal-to-noise ratio (SNR), or z")
    add_legend(ax)
    return figure


@apply_style
def power(prior: PriorLike, *, ax: Axes | None = None) -> Figure:
    """Plot the distribution of true power: of all studies, and of the significant ones.

    Parameters
    ----------
    prior : Distribution, str, path-like or CorpusFit
        A prior on the SNR.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = zs.plot.power("cochrane")
    """
    edges = np.linspace(0.05, 1, 20)
    figure, ax = prepare_axes(ax)
    _draw_histograms(ax, power_distribution, _get_overall_prior(prior), edges, "{:.0%}")
    set_percent_ticks(ax.xaxis)
    ax.set(xlim=(0, 1.01), xlabel="True power")
    return figure


@apply_style
def exaggeration(prior: PriorLike, *, ax: Axes | None = None) -> Figure:
    """Plot the distribution of the exaggeration ratio: of all results, and of the significant.

    Parameters
    ----------
    prior : Distribution, str, path-like or CorpusFit
        A prior on the SNR.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = zs.plot.exaggeration("cochrane")
    """
    edges = np.geomspace(1 / 16, 32, 37)
    figure, ax = prepare_axes(ax)
    beyond = _draw_histograms(
        ax, exaggeration_distribution, _get_overall_prior(prior), edges, "{:.2f}"
    )
    if beyond >= 0.005:
        add_note(ax, f"{beyond:.0%} of all lie\nbeyond the axis")
    add_reference_line(ax, x=1)
    set_log_x_axis(ax, edges[0], edges[-1])
    ax.set_xlabel("Exaggeration: |estimate / true effect|")
    return figure


def _draw_histograms(
    ax: Axes,
    build_distribution: Callable[..., Distribution],
    prior: Distribution,
    edges: np.ndarray,
    median_format: str,
) -> float:
    """Draw the two histograms, and return the proportion of all results that they leave out."""
    filled: PlotOptions = {"color": BLUE, "alpha": 0.45, "fill": True}
    outlined: PlotOptions = {"color": RED, "lw": 1.8}
    left_out = []
    for name, significant, style in (
        ("All studies", False, filled),
        ("Significant", True, outlined),
    ):
        distribution = build_distribution(prior, significant=significant)
        # The first bar includes its left edge, where a field with no effects has all its power.
        proportions = np.diff(distribution.cdf(np.r_[edges[0] * (1 - 1e-9), edges[1:]]))
        label = f"{name} (median {median_format.format(distribution.median())})"
        ax.stairs(proportions, edges, label=label, **style)
        left_out.append(1 - proportions.sum())
    ax.set_ylabel("Proportion of studies")
    ax.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
    set_percent_ticks(ax.yaxis)
    add_legend(ax)
    return left_out[0]


@apply_style
def shrinkage(priors: Priors, *, ax: Axes | None = None) -> Figure:
    """Plot the factor by which to multiply an estimate, against its z.

    Parameters
    ----------
    priors : prior, list or dict
        Priors on the SNR, in any form that `as_prior` takes. A corpus fit with draws gets a 95%
        credible band.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = zs.plot.shrinkage("cochrane")
    """
    return _plot_against_z(priors, "shrinkage", "Multiply the estimate by", ax)


@apply_style
def right_sign(priors: Priors, *, ax: Axes | None = None) -> Figure:
    """Plot the probability that an estimate has the right sign, against its z.

    Parameters
    ----------
    priors : prior, list or dict
        Priors on the SNR, in any form that `as_prior` takes. A corpus fit with draws gets a 95%
        credible band.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = zs.plot.right_sign("cochrane")
    """
    return _plot_against_z(priors, "prob_sign", "Probability of the right sign", ax)


@apply_style
def replication(priors: Priors, *, ax: Axes | None = None) -> Figure:
    """Plot the probability that a replication is significant, against z.

    The main lines are for an exact replication, and the thin ones for an independent one.

    Parameters
    ----------
    priors : prior, list or dict
        Priors on the SNR, in any form that `as_prior` takes. A corpus fit with draws gets a 95%
        credible band.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = zs.plot.replication("cochrane")
    """
    return _plot_against_z(priors, "prob_replicate", "Probability of a significant replication", ax)


def _plot_against_z(priors: Priors, quantity: str, title: str, ax: Axes | None) -> Figure:
    named = _label_priors(priors)
    figure, ax = prepare_axes(ax)
    alphas = {source.alpha for _, source in named if isinstance(source, FittedField)}
    alpha = alphas.pop() if len(alphas) == 1 else ALPHA
    symmetric = all(as_prior(source).symmetric for _, source in named)
    sides = (1,) if symmetric else (-1, 1)
    shown = [0.5 if quantity == "prob_sign" else 0.0, 1.0]
    styles = [*build_line_styles(len(named)), {"color": BLACK, "linewidth": 0.8}]
    handles = {}
    extra_handles = {}
    for (name, source), style in zip(
        [*named, ("No shrinkage (flat prior)", Flat())], styles, strict=True
    ):
        prior = _get_overall_prior(source)
        # An asymmetric prior moves an estimate near zero by a factor without limit.
        sizes = _Z[_Z > 0.5] if quantity == "shrinkage" and not prior.symmetric else _Z
        for side in sides:
            values = summarize_at_z(prior, side * sizes, alpha)[quantity]
            (line,) = ax.plot(side * sizes, values, **style)
            shown += [values.min(), values.max()]
            if quantity == "prob_replicate" and prior.proper:
                independent = _compute_independent_rate(prior, side * sizes, alpha)
                (thin_line,) = ax.plot(side * sizes, independent, **style)
                thin_line.set_linewidth(0.8)
                extra_handles = {thin_line: "Thin: independent replication"}
            if isinstance(source, FittedField) and source.has_draws:
                weights, (means, sds), _ = source.mixture_draws(_DRAWS)
                draws = summarize_draws_at_z(weights, side * means, sds, sizes, alpha)[quantity]
                draw_band(ax, side * sizes, draws, style["color"])
                shown += [np.quantile(draws, 0.025, axis=0).min()]
        handles[line] = escape_label(name)
    handles |= extra_handles
    for side in sides:
        add_reference_line(ax, x=side * compute_cutoff(alpha))
    if quantity != "shrinkage":
        set_percent_ticks(ax.yaxis)
    ax.set(xlim=(0 if symmetric else -_Z[-1], _Z[-1]), ylim=(min(shown), 1.02 * max(shown)))
    ax.set(xlabel=f"{'|z|' if symmetric else 'z'} (dotted: p = {alpha:g})", ylabel=title)
    add_legend(ax, list(handles), list(handles.values()))
    return figure


def _compute_independent_rate(prior: Distribution, z: np.ndarray, alpha: float) -> np.ndarray:
    parts = [(prior, np.arange(z.size))]
    models = {"independent": INDEPENDENT}
    summaries = summarize_posteriors(parts, Observations.from_z(z), 0.95, None, alpha, models)
    return summaries["independent"]


def _get_overall_prior(source: PriorLike) -> Distribution:
    """A grouped fit stands for its corpus as a whole, as in its summary."""
    source = resolve_prior_source(source)
    return source.overall_prior if isinstance(source, FittedField) else as_prior(source)


def _label_priors(priors: Priors) -> list[tuple[object, PriorLike]]:
    """Each prior or fit, opened, with its name."""
    if isinstance(priors, Mapping):
        named = [(name, resolve_prior_source(prior)) for name, prior in priors.items()]
    else:
        listed: Any = priors if isinstance(priors, list | tuple) else [priors]
        named = [(_get_label(source), source) for source in map(resolve_prior_source, listed)]
    if not 1 <= len(named) <= len(COLORS):
        raise InputError(f"Give from 1 to {len(COLORS)} priors to plot, not {len(named)}.")
    return named


def _get_label(source: PriorLike) -> str:
    return "Fitted prior" if isinstance(source, FittedField) else get_prior_label(as_prior(source))
