"""One quantity's prior and posterior."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.fits.specs import ExactStudy
from zshrink.inference.distribution import compute_exact_posterior
from zshrink.inference.effect_prior import build_effect_prior
from zshrink.report.plots.canvas import (
    BLUE,
    GRAY,
    LIGHT_GRAY,
    RED,
    PlotOptions,
    add_legend,
    add_reference_line,
    apply_style,
    escape_label,
    pad_range,
    prepare_axes,
)
from zshrink.report.plots.curves import DensityPlot, compute_display_range
from zshrink.report.plots.quantities import select_draws
from zshrink.shrinkage.inputs import build_posterior_inputs
from zshrink.shrinkage.study_prior import choose_priors
from zshrink.studies.observed import build_studies

_PRIOR: PlotOptions = {"color": RED, "linestyle": "--", "label": "Prior"}
_TAILS = np.array([0.001, 0.999])


@apply_style
def posterior(
    source: Any = None,
    se: Any = None,
    *,
    which: str | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Plot one quantity's prior and posterior, and for a study its likelihood.

    Parameters
    ----------
    source : Fit or float
        A fit, or one study's estimate.
    se : float, optional
        That estimate's standard error.
    which : str, optional
        For a fit, a row of its summary or the label of a study. By default the first row.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.
    **options
        Without a fit: the prior and any other form of the result, as for `zshrink.posterior`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If several studies are given, or the fit has no draws of `which`.

    Examples
    --------
    >>> figure = zs.plot.posterior(2, 1, snr_prior="cochrane")
    """
    if isinstance(source, Fit) and (options or se is not None):
        raise InputError("A fit has its own data and prior: give only which= and ax= with it.")
    figure, ax = prepare_axes(ax)
    if not isinstance(source, Fit):
        _draw_study(ax, _build_exact_study(source, se, **options))
    elif study := source.build_exact_study(which):
        _draw_study(ax, study)
    else:
        _draw_quantity(ax, source, source.summary().index[0] if which is None else which)
    add_legend(ax)
    return figure


def _build_exact_study(estimate: Any, se: Any, **options: Any) -> ExactStudy:
    names = ("snr_prior", "effect_prior", "direction", "group")
    prior_options = {name: options.pop(name) for name in names if name in options}
    studies = build_studies(estimate, se, **options)
    if len(studies) != 1:
        raise InputError(f"This plot is of one study, not {len(studies):,}. For many, use forest.")
    inputs = build_posterior_inputs(studies, choose_priors(studies, **prior_options))
    prior = inputs.parts[0][0]
    observations = inputs.observations
    multiplier = inputs.unit[0] / observations.scale[0]
    return ExactStudy(
        prior=build_effect_prior(prior, multiplier, observations.signed[0]),
        posterior=compute_exact_posterior(prior, observations, inputs.unit[0]),
        observations=observations,
        se=studies.table["se"].iloc[0],
        is_ratio=studies.is_ratio[0],
    )


def _draw_study(ax: Axes, study: ExactStudy) -> None:
    observations = study.observations
    unit = observations.compute_units(np.array([study.se]))[0]
    bounds = np.r_[observations.low, observations.high]
    likely = unit * np.add.outer(bounds[np.isfinite(bounds)], [-3.3, 3.3]).ravel()
    # An empty cell, or a bound such as "p < 0.05", leaves the posterior the prior's long tail.
    shown = np.r_[likely, study.posterior.ppf(np.where(np.isfinite(bounds), _TAILS, [0.15, 0.85]))]
    if abs(shown).min() < np.ptp(shown):
        shown = np.r_[shown, -unit, unit]  # include zero unless it is far away
    as_ratio = bool(study.is_ratio and observations.signed[0] and not np.isnan(study.se))
    plot = DensityPlot(ax, *pad_range(shown.min(), shown.max(), 0.02), logs=as_ratio)
    if study.prior.proper:
        plot.draw_line(plot.compute_density(study.prior), **_PRIOR)
    heights = plot.compute_density(study.posterior)
    likelihood = np.exp(observations.compute_log_likelihood(plot.centers[:, None] / unit))[:, 0]
    if observations.bounded[0]:  # it has no finite area, so it gets the posterior's height
        likelihood *= np.quantile(heights, 0.97)
    elif observations.has_counts[0]:
        likelihood /= np.trapezoid(likelihood, plot.centers)
    else:
        likelihood /= unit
    plot.draw_line(likelihood, color=GRAY, linestyle=(0, (1, 1)), label="Likelihood")
    plot.draw_line(heights, color=BLUE, label="Posterior")
    if study.draws is not None:
        plot.draw_histogram(study.draws, color=LIGHT_GRAY, fill=True, label="Stan's draws")
    add_reference_line(ax, x=plot.to_axis(0))
    label = "Signal-to-noise ratio" if np.isnan(study.se) else "True effect"
    if study.is_ratio and not np.isnan(study.se):
        label = "True ratio" if plot.logs else "True log ratio"
    if not observations.signed[0]:
        label += ", in the direction of the result"
    plot.finalize_axes(label)


def _draw_quantity(ax: Axes, fit: Fit[Any], name: str) -> None:
    draws = select_draws(fit, [name])[name]
    prior = fit.quantity_priors.get(name)
    low, high = pad_range(*compute_display_range(draws), 0.15)
    plot = DensityPlot(ax, max(low, prior.support[0]) if prior else low, high)
    if prior:
        plot.draw_line(plot.compute_density(prior), is_minor=True, **_PRIOR)
    plot.draw_histogram(draws, color=LIGHT_GRAY, fill=True, label="Posterior")
    plot.finalize_axes(escape_label(name))
