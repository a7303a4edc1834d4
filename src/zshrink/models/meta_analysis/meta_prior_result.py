"""`MetaPriorFit`: priors for meta-analyses, learned from other meta-analyses."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.fits.specs import ReportSection, TableSpec
from zshrink.models.meta_analysis.meta_prior_likelihood import (
    HYPERPARAMETERS,
    MIN_LOG_TAU_SD,
    PRIOR_SD,
    MetaCorpus,
    to_hyperparameters,
    to_unconstrained,
)
from zshrink.numerics.normal import LOG_SQRT_2PI
from zshrink.priors.base import Distribution
from zshrink.priors.families import LogNormal, StudentT
from zshrink.utils.formatting import format_names, format_number

UNKNOWN_MEASURE = "unknown"
DIMS = {
    **{name: ["measure"] for name in HYPERPARAMETERS},
    **{name: ["row"] for name in ("estimate", "se", "analysis_index")},
    "measure_index": ["meta_analysis"],
}
_PROGRAM = f"""\
// N studies in J meta-analyses, each of one of M effect measures.
data {{
  int N, J, M;
  vector[N] estimate;
  vector<lower=0>[N] se;
  array[N] int analysis;
  array[J] int measure;
  vector[M] log_median_se;
}}
parameters {{
  vector<lower=0>[M] mu_df, mu_scale;
  vector[M] log_tau_mean;
  vector<lower={MIN_LOG_TAU_SD}>[M] log_tau_sd;
  vector[J] mu;
  vector<offset=log_tau_mean[measure], multiplier=log_tau_sd[measure]>[J] log_tau;
}}
model {{
  mu_df ~ lognormal(1.61, 0.7);
  mu_scale ~ lognormal(log_median_se, 2);
  log_tau_mean ~ normal(log_median_se - 0.5, 2);
  log_tau_sd - {MIN_LOG_TAU_SD} ~ lognormal(-0.51, 0.7);
  mu ~ student_t(mu_df[measure], 0, mu_scale[measure]);
  log_tau ~ normal(log_tau_mean[measure], log_tau_sd[measure]);
  estimate ~ normal(mu[analysis], sqrt(square(se) + exp(2 * log_tau[analysis])));
}}
"""


@dataclass(frozen=True)
class MetaPriorDetails:
    """The effect measures that have priors."""

    measures: list[str]


class MetaPriorFit(Fit[MetaPriorDetails]):
    """The result of `fit_meta_prior`, for ``pool(prior=)``.

    For each measure, `mu` has a Student-t distribution with `mu_df` and `mu_scale`, and `tau` a
    log-normal one with `log_tau_mean` and `log_tau_sd`. An observation is one meta-analysis.
    """

    report_title = "Priors learned from meta-analyses"
    kind = "meta_prior"
    details_class = MetaPriorDetails

    @property
    def measures(self) -> list[str | None]:
        """The effect measures that have priors. None stands for an unnamed one."""
        return [None if name == UNKNOWN_MEASURE else name for name in self.record.details.measures]

    def get_priors(self, measure: str | None = None) -> dict[str, Distribution]:
        """Get the priors for a new meta-analysis.

        They have the posterior medians of the hyperparameters, except that the SD of log tau
        includes the uncertainty about its mean.

        Parameters
        ----------
        measure : str, optional
            One of `measures`; needed if there are several.

        Returns
        -------
        dict of str to Distribution
            The priors on `mu` and `tau`.

        Raises
        ------
        InputError
            If the fit has no priors for `measure`.
        """
        if measure is None and len(self.measures) == 1:
            measure = self.measures[0]
        if measure not in self.measures:
            raise InputError(
                f"measure must be one of {format_names(self.measures)}, not {measure!r:.60}."
            )
        index = self.measures.index(measure)
        df, scale, mean, sd = (self.get_draws(name)[..., index] for name in HYPERPARAMETERS)
        values = (np.median(df), np.median(scale), np.hypot(np.median(sd), mean.std()))
        df_value, scale_value, sd_value = (float(f"{value:.3g}") for value in values)
        return {
            "mu": StudentT(df_value, 0, scale_value),
            "tau": LogNormal(round(float(np.median(mean)), 3), sd_value),
        }

    def findings(self) -> list[str]:
        sentences = []
        for measure in self.measures:
            mu, tau = self.get_priors(measure).values()
            lower, median, upper = map(format_number, tau.ppf([0.025, 0.5, 0.975]))
            sentences.append(
                f"{f'For {measure}' if measure else 'For a new meta-analysis'}: mu ~ {mu}, within "
                f"±{format_number(mu.interval()[1])} in 95% of meta-analyses; tau ~ {tau}, with "
                f"median {median} and 95% from {lower} to {upper}."
            )
        return sentences

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"learned_priors": self._tabulate_priors().to_dict("index")}

    def build_report_section(self) -> ReportSection:
        summary = self.summary()[["mean", "sd", "lower", "upper"]]
        tables = [
            TableSpec("Priors for a new meta-analysis", self._tabulate_priors()),
            TableSpec("Hyperparameters", summary),
        ]
        return ReportSection(tables=tables)

    def _tabulate_priors(self) -> pd.DataFrame:
        rows = [self.get_priors(measure) for measure in self.measures]
        return pd.DataFrame(rows, self.record.details.measures).map(str)

    @cached_property
    def corpora(self) -> list[MetaCorpus]:
        """The data of each measure."""
        analysis = self.get_array("constant_data", "analysis_index")
        measure = self.get_array("constant_data", "measure_index")[analysis]
        estimate, se = map(self.get_observed, ("estimate", "se"))
        masks = (measure == index for index in range(len(self.measures)))
        return [MetaCorpus(estimate[rows], se[rows], analysis[rows]) for rows in masks]

    @property
    def parameter_priors(self) -> dict[str, Distribution]:
        return {}

    @property
    def has_proper_priors(self) -> bool:
        return True

    @property
    def parameter_dims(self) -> dict[str, list[str]]:
        return DIMS

    @property
    def observed(self) -> xr.DataArray:
        """Each meta-analysis's inverse-variance average."""
        precision = self.get_observed("se") ** -2
        total = self._sum_by_analysis(precision * self.get_observed("estimate"))
        average = total / self._sum_by_analysis(precision)
        return xr.DataArray(average, {"meta_analysis": np.arange(average.size)}, name="average")

    def _sum_by_analysis(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.get_array("constant_data", "analysis_index"), values)

    @cached_property
    def _grid_probabilities(self) -> list[np.ndarray]:
        return [
            corpus.compute_grid_probabilities(
                {name: self.get_draws(name)[..., index] for name in HYPERPARAMETERS}
            )
            for index, corpus in enumerate(self.corpora)
        ]

    def compute_log_likelihood(self, indices: np.ndarray) -> np.ndarray:
        measure = self.get_array("constant_data", "measure_index")[indices]
        values = np.empty((np.prod(self.draw_shape), indices.size))
        for index in np.unique(measure):
            analyses, order = np.unique(indices[measure == index], return_inverse=True)
            table, maximum = self.corpora[index].tabulate_likelihood(analyses)
            log_likelihood = np.log(self._grid_probabilities[index] @ table.T) + maximum
            values[:, measure == index] = log_likelihood[:, order]
        return values.reshape(*self.draw_shape, -1)

    def compute_log_prior(self) -> np.ndarray:
        unconstrained = to_unconstrained({name: self.get_draws(name) for name in HYPERPARAMETERS})
        z = (unconstrained - [corpus.prior_mean for corpus in self.corpora]) / PRIOR_SD
        log_jacobian = unconstrained * [1, 1, 0, 1]
        return (-(z**2) / 2 - np.log(PRIOR_SD) - LOG_SQRT_2PI - log_jacobian).sum(axis=(-2, -1))

    def sample_parameters_from_prior(
        self, size: int, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        means = np.array([corpus.prior_mean for corpus in self.corpora])
        return to_hyperparameters(rng.normal(means, PRIOR_SD, (size, *means.shape)))

    def simulate_observations(
        self, parameters: Mapping[str, np.ndarray], indices: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        measure = self.get_array("constant_data", "measure_index")[indices]
        df, scale, mean, sd = (parameters[name][..., measure] for name in HYPERPARAMETERS)
        precision = self.get_observed("se") ** -2
        total = self._sum_by_analysis(precision)[indices]
        concentration = self._sum_by_analysis(precision**2)[indices] / total**2
        variance = 1 / total + concentration * rng.lognormal(mean, sd) ** 2
        return rng.normal(scale * rng.standard_t(df), np.sqrt(variance))

    def build_stan_program(self) -> tuple[str, dict[str, Any]]:
        analysis = self.get_array("constant_data", "analysis_index")
        measure = self.get_array("constant_data", "measure_index")
        return _PROGRAM, {
            "N": analysis.size,
            "J": measure.size,
            "M": len(self.measures),
            "estimate": self.get_observed("estimate"),
            "se": self.get_observed("se"),
            "analysis": analysis + 1,
            "measure": measure + 1,
            "log_median_se": [corpus.prior_mean[1] for corpus in self.corpora],
        }
