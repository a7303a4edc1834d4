"""`PoolFit`: the result of one meta-analysis."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.fits.exact_check import check_draws
from zshrink.fits.forest import ForestRows
from zshrink.fits.record import Record
from zshrink.fits.sampling import SamplerSettings
from zshrink.fits.specs import FigureSpec, ReportSection, TableSpec
from zshrink.fits.summary import Interval
from zshrink.models.meta_analysis import bias, predictive
from zshrink.models.meta_analysis.analysis import DIMS, Analysis, PoolDetails
from zshrink.models.meta_analysis.exact import ExactPosterior, compute_exact_posterior
from zshrink.models.meta_analysis.findings import describe_findings
from zshrink.models.meta_analysis.influence import (
    compute_left_out_density,
    compute_left_out_quantiles,
)
from zshrink.models.meta_analysis.likelihood import compute_mean_likelihood
from zshrink.models.meta_analysis.model import MetaModel, Parameters
from zshrink.models.meta_analysis.posterior import build_independent_tree, sample_posterior
from zshrink.models.meta_analysis.program import build_program
from zshrink.models.meta_analysis.review import Review, get_probabilities
from zshrink.priors.base import Distribution
from zshrink.priors.families import Normal
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.parsing import parse_prior
from zshrink.utils.validation import check_positive

_HDI_CANDIDATES = 2001
_MAX_REPORTED_INFLUENCE = 500  # studies


class PoolFit(Fit[PoolDetails]):
    """The result of `pool`: the mean `mu`, the between-study SD `tau`, and `theta_new`.

    `theta_new` is a new study's effect. Each row's own effect is `theta` in `idata`, and a row of
    `forest()`. A multilevel model adds `tau_within`; moderators add the coefficients `beta`, and
    `mu` is then the effect at their average values; `adjust_bias` adds `gamma`, `omega` and
    `hacking`.

    Examples
    --------
    >>> trials = pd.DataFrame({"estimate": [0.2, 0.5, 0.3], "se": [0.1, 0.2, 0.15]})
    >>> list(zs.pool(trials, method="exact").summary().index)
    ['mu', 'tau', 'theta_new']
    """

    report_title = "Studies pooled in a meta-analysis"
    kind = "pool"
    details_class = PoolDetails
    _sampler: SamplerSettings

    @property
    def is_ratio(self) -> bool:
        """Whether the effects are logs of ratios."""
        return self.record.details.is_ratio

    def forest(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate each study, the pooled effect and the prediction for a new study.

        Parameters
        ----------
        level : float, default 0.95
            The probability in each interval.

        Returns
        -------
        pandas.DataFrame
            `kind` is "study", "subgroup", "pooled" or "prediction". A study has its reported
            `estimate`, the `lower` and `upper` limits of its confidence interval, its mean
            `weight` in the pooled effect, and any counts, subgroup and cluster. Every row has
            `post_median`, `post_lower` and `post_upper`. Ratios are given as ratios.
        """
        return self.review.build_forest_table(level)

    def overview(self, level: float = 0.95) -> pd.DataFrame:
        """Summarize the meta-analysis in one row.

        Parameters
        ----------
        level : float, default 0.95
            The probability in each interval.

        Returns
        -------
        pandas.DataFrame
            The numbers of `studies` and `effects`, the median `pooled` effect with its credible
            interval, the prediction interval `new_lower` to `new_upper`, and the medians of `tau`
            and `i_squared`. Ratios are given as ratios, and `tau` is the SD of their logs.
        """
        return pd.DataFrame([self.review.build_overview(level)])

    def compute_influence(self, level: float = 0.95) -> pd.DataFrame:
        """Leave out each study (or cluster) in turn, keeping the priors.

        Parameters
        ----------
        level : float, default 0.95
            The probability in each interval.

        Returns
        -------
        pandas.DataFrame
            By the study left out: the median `pooled` effect with its `lower` and `upper` limits,
            the median `tau`, and the `shift` of the pooled effect in posterior SDs, as estimated
            from the central 68%. Ratios are given as ratios.

        Raises
        ------
        InputError
            If there is only one study.
        """
        if self.model.cluster_count < 2:
            raise InputError("Leaving out one study at a time needs at least 2 studies.")
        values = compute_left_out_quantiles(
            self.analysis, self.review.draws, get_probabilities(level), self._sample_refit
        )
        lower, median, upper = self.review.compute_quantiles("mu", special.ndtr([-1, 0, 1]))
        table = pd.DataFrame(
            self.review.to_reported_scale(values[:, :3]),
            pd.Index(self.analysis.cluster_labels, name="left_out"),
            ["pooled", "lower", "upper"],
        )
        return table.assign(tau=values[:, 3], shift=(values[:, 0] - median) / (upper - lower) * 2)

    def to_effect_prior(self) -> NormalMixture:
        """Approximate the distribution of a new study's effect by a mixture of normals.

        Returns
        -------
        NormalMixture
            A prior for `effect_prior=`, on the log scale for ratios.

        Examples
        --------
        >>> trials = pd.DataFrame({"estimate": [0.2, 0.5, 0.3], "se": [0.1, 0.2, 0.15]})
        >>> round(zs.pool(trials, method="exact").to_effect_prior().median(), 1)
        0.3
        """
        return self.review.effect_prior

    def compute_effective_sample_size(self, unit_sd: float | None = None) -> float:
        """Count the participants whose data are as informative as `to_effect_prior()`.

        This is the expected local-information ratio of Neuenschwander et al. (2020).

        Parameters
        ----------
        unit_sd : float, optional
            A study of n participants in all has the standard error ``unit_sd / sqrt(n)``. By
            default 2 for standardized mean differences, and the studies' median for counts.

        Returns
        -------
        float

        Raises
        ------
        InputError
            If `unit_sd` is needed and not given.
        """
        unit_sd = self.review.unit_sd if unit_sd is None else check_positive("unit_sd", unit_sd)
        if unit_sd is None:
            raise InputError(
                "unit_sd is needed for this measure: the standard error of a study times the "
                "square root of its participants, which is twice the outcome's SD for equal arms."
            )
        return unit_sd**2 * predictive.compute_information(self.to_effect_prior())

    def check(self) -> pd.DataFrame:
        """The draws of `mu` and the SDs beside the posterior by quadrature. See `Fit.check`."""
        if not self.model.has_exact_posterior:
            return super().check()
        marginals = self.exact_posterior.marginals
        return check_draws({name: (self.get_draws(name), marginals[name]) for name in marginals})

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "is_ratio": self.is_ratio,
            "measure": self.record.details.measure,
            "overview": self.review.build_overview(0.95),
            "cochrans_q": self.review.cochrans_q,
            "moderator_test": self.review.moderator_test,
            "small_study_effects": self.review.small_study_effects,
            "forest": self.forest().reset_index().to_dict("records"),
        }

    def findings(self) -> list[str]:
        return describe_findings(self.review)

    def verdict(self) -> str:
        if self.has_draws:
            return super().verdict()
        return f"Computed by quadrature, without Stan. The stored draws have the seed {self.seed}."

    @classmethod
    def from_quadrature(
        cls, analysis: Analysis, record: Record[PoolDetails], sampler: SamplerSettings
    ) -> Self:
        """An exact fit. Its draws take longer than its summary, so `tree` waits for first use."""
        fit = cls.__new__(cls)
        fit.record = replace(record, seed=sampler.seed)
        fit.analysis = analysis
        fit.exact_posterior = compute_exact_posterior(
            analysis.model, sampler.chains * sampler.draws
        )
        fit._sampler = sampler
        return fit

    @cached_property
    def tree(self) -> xr.DataTree:  # type: ignore[override]  # __init__ assigns it
        return build_independent_tree(self.analysis, self.exact_posterior.points, self._sampler)

    @property
    def has_draws(self) -> bool:
        """Whether Stan sampled the posterior."""
        return bool(self.record.sampler)

    @cached_property
    def analysis(self) -> Analysis:
        return Analysis.from_tree(self.tree, self.record.details)

    @property
    def model(self) -> MetaModel:
        return self.analysis.model

    @cached_property
    def exact_posterior(self) -> ExactPosterior:
        return compute_exact_posterior(self.model, int(np.prod(self.draw_shape)))

    @cached_property
    def review(self) -> Review:
        is_exact = not (self.has_draws or self.model.bias)
        exact = self.exact_posterior if is_exact else None
        return Review(self.analysis, self.record.details, self._get_posterior, exact)

    @property
    def parameter_priors(self) -> dict[str, Distribution]:
        priors = {name: parse_prior(text) for name, text in self.record.details.priors.items()}
        if self.model.cluster is not None:
            priors["tau_within"] = priors["tau"]
        return priors

    @property
    def parameter_dims(self) -> dict[str, list[str]]:
        return DIMS

    @property
    def observed(self) -> xr.DataArray:
        data = self.tree["observed_data"].to_dataset()
        if self.model.counts is None:
            return data["estimate"]
        if self.model.counts.has_counts.all():
            return data["treatment_events"]
        outcome = data["treatment_events"].where(self.model.counts.has_counts, data["estimate"])
        return outcome.rename("events_or_estimate")

    def compute_log_likelihood(self, indices: np.ndarray) -> np.ndarray:
        return predictive.compute_log_likelihood(self.model, self._get_posterior(), indices)

    def compute_log_prior(self) -> np.ndarray:
        log_prior = super().compute_log_prior()
        if self.model.moderators is not None:
            matrix = np.linalg.inv(self.model.moderators.coefficient_matrix)[1:]
            slopes = self.get_draws("beta") @ matrix.T
            log_prior += Normal(0, self.model.slope_sd).logpdf(slopes).sum(axis=-1)
        if self.model.bias is not None:
            log_prior += bias.compute_log_prior(self.model.bias, self._get_posterior())
        return log_prior

    def simulate_observations(
        self, parameters: Mapping[str, np.ndarray], indices: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return predictive.simulate_observations(
            self.model.select_rows(indices), dict(parameters), rng
        )

    def sample_parameters_from_prior(self, size: int, rng: np.random.Generator) -> Parameters:
        draws = predictive.draw_prior_parameters(self.model, size, rng)
        if self.analysis.subgroup_index is not None and "beta" in draws:
            draws["subgroup_mean"] = draws["beta"] @ self.analysis.subgroup_contrasts.T
        return draws

    def refit_left_out(self, index: int) -> float | None:
        return compute_left_out_density(self.model, index)

    def build_stan_program(self) -> tuple[str, dict[str, Any]]:
        return build_program(self.model)

    def compute_likelihood_quantiles(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        sds = [
            np.median(self.review.draws.get(name, 0), keepdims=True).ravel()
            for name in ("tau", "tau_within")
        ]
        given = compute_mean_likelihood(self.model.normal_approximation, *sds)
        return {
            "mu": given.average.item()
            + special.ndtri(probabilities) / given.precision.item() ** 0.5
        }

    def select_parameter_draws(self) -> dict[str, np.ndarray]:
        derived = ("theta_new", "subgroup_mean[", "beta[intercept]")
        return {name: x for name, x in self.quantity_draws.items() if not name.startswith(derived)}

    def build_forest_rows(self, level: float) -> ForestRows:
        return self.review.build_forest_rows(level)

    def build_forest_figure(self) -> FigureSpec:
        caption = "A diamond is a mean effect with its credible interval."
        return FigureSpec(
            "The studies, and their pooled effect", caption, "forest", self, wide=True
        )

    def build_report_section(self) -> ReportSection:
        scale = ", on the log scale" if self.is_ratio else ""
        titles = {"mu": f"The mean effect{scale}"}
        if self.model.sd_names:
            titles["tau"] = f"The SD between studies{scale}"
        figures = [self.build_forest_figure(), *self.build_posterior_figures(titles)]
        tables = [TableSpec("Each study, with 95% intervals", self.review.build_text_table())]
        if self.model.cluster_count > 2:
            caption = "Without small-study effects, the studies scatter evenly about the line."
            figures.append(FigureSpec("Funnel plot", caption, "funnel", self))
            is_small = self.model.cluster_count <= _MAX_REPORTED_INFLUENCE
            if self.model.has_exact_posterior and is_small:
                note = "The pooled effect without each study. `shift` is in posterior SDs."
                influence = self.compute_influence()
                tables.append(TableSpec("Leaving out one study", influence, note, True, digits=3))
        if self.model.moderators is not None:
            caption = "The area of each circle is proportional to the study's weight."
            figures.append(FigureSpec("Meta-regression", caption, "bubble", self))
            tables.append(
                TableSpec("Coefficients", self.summary()[["mean", "sd", "lower", "upper"]])
            )
        return ReportSection(figures, tables)

    def _get_posterior(self) -> Parameters:
        posterior = self.tree.children["posterior"]
        return {str(name): self.get_draws(str(name)) for name in posterior.data_vars}

    def _summarize_without_draws(self, level: float, interval: Interval) -> pd.DataFrame:
        lower_tail = np.array([(1 - level) / 2])
        if interval == "hdi":
            lower_tail = np.linspace(1e-9, 1 - level - 1e-9, _HDI_CANDIDATES)
        rows = {}
        for name, posterior in self.review.posteriors.items():
            lower, upper = posterior.ppf(np.array([lower_tail, lower_tail + level]))
            shortest = np.argmin(upper - lower)
            rows[name] = [posterior.mean(), posterior.std(), lower[shortest], upper[shortest]]
        return pd.DataFrame(list(rows.values()), list(rows), ["mean", "sd", "lower", "upper"])

    def _sample_refit(self, analysis: Analysis) -> Parameters:
        record = replace(self.record, reported=["mu", *self.model.sd_names], warnings=[])
        sampler = SamplerSettings(self.seed or 0, *self.draw_shape)
        refit = sample_posterior(type(self), analysis, record, sampler)
        return {name: refit.get_draws(name).ravel() for name in ("mu", "tau")}
