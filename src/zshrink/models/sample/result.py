"""The fit of one sample."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zshrink.errors import InputError
from zshrink.fits.base import Fit, Limits
from zshrink.fits.exact_check import ExactPosterior, check_draws
from zshrink.fits.generative import Parameters
from zshrink.fits.leave_one_out import LeaveOneOut
from zshrink.fits.printout import Block
from zshrink.fits.sentences import describe_draws, join_names
from zshrink.fits.specs import (
    ESTIMATE_COLUMNS,
    FigureSpec,
    PriorPredictive,
    ReportSection,
    TableSpec,
    build_estimates_table,
)
from zshrink.fits.summary import Interval
from zshrink.models.sample.details import SampleDetails
from zshrink.models.sample.exact import NormalPosterior
from zshrink.models.sample.leave_one_out import compute_sample_leave_one_out, evaluate_at_values
from zshrink.models.sample.likelihood import SampleModel, compress_values
from zshrink.models.sample.prior_checks import (
    compute_sample_limits,
    compute_sample_quantiles,
    describe_predictive_conflict,
    describe_prior_ranges,
    describe_unit_conflicts,
)
from zshrink.models.sample.stan_program import build_sample_program
from zshrink.priors.base import Distribution, Seed
from zshrink.utils.formatting import format_interval

_MAX_NAMED = 6
_MIN_TAIL_ORDER = 2.5  # below it, the SD of sigma rests on values that no run reaches
_PARAMETER_TITLES = {
    "mu": "The center",
    "sigma": "The scale",
    "outlier_share": "The proportion of outliers",
    "outlier_scale": "How much wider the outliers are",
    "df": "The degrees of freedom",
}


class SampleFit(Fit[SampleDetails]):
    """The result of `fit_sample`: the center `mu`, the scale `sigma` and any shape parameters.

    With `method="exact"` the summary is exact, and `idata` holds a lattice of points that follow
    the exact posterior, to use as draws.
    """

    report_title = "The center and scale of a sample"
    kind = "sample"
    details_class = SampleDetails

    @cached_property
    def model(self) -> SampleModel:
        return SampleModel(self.record.details)

    @property
    def likelihood(self) -> str:
        return self.model.likelihood

    @property
    def values(self) -> np.ndarray:
        return self.get_observed("value")

    @property
    def parameter_priors(self) -> dict[str, Distribution]:
        """Each parameter's prior. One on the precision comes as what it implies for sigma."""
        return dict(self.model.priors)

    @property
    def observed(self) -> xr.DataArray:
        return self.tree["observed_data"].to_dataset()["value"]

    @property
    def parameter_draws(self) -> dict[str, np.ndarray]:
        """Each parameter's draws, shaped (chain, draw)."""
        return self.quantity_draws

    @cached_property
    def exact_posteriors(self) -> dict[str, ExactPosterior]:
        """The exact posteriors of `mu` and `sigma`, each with `mean`, `std` and `ppf`."""
        if self.likelihood != "normal":
            raise InputError(
                f"Only the normal likelihood has an exact posterior, not the {self.likelihood}."
            )
        return NormalPosterior(self.model, self.values).marginals

    def _summarize_without_draws(self, level: float, interval: Interval) -> pd.DataFrame:
        rows = [
            [exact.mean(), exact.std(), *_find_interval(exact, level, interval)]
            for exact in self.exact_posteriors.values()
        ]
        return pd.DataFrame(rows, list(self.exact_posteriors), ["mean", "sd", "lower", "upper"])

    def check(self) -> pd.DataFrame:
        """Stan's `mu` and `sigma` beside the exact posterior of a normal model. See `Fit.check`."""
        if not self.has_draws:
            raise InputError('This is the exact posterior. Fit with method="nuts" to check Stan.')
        exact = self.exact_posteriors
        table = check_draws({name: (self.get_draws(name), exact[name]) for name in exact})
        if self._has_heavy_tails:
            return table.drop(["mean", "sd"], level="statistic", errors="ignore")
        return table

    def outliers(self) -> pd.DataFrame:
        """Tabulate each value's posterior probability of being an outlier.

        Returns
        -------
        pandas.DataFrame
            `value` and `probability`, by position in the sample.

        Raises
        ------
        InputError
            If the likelihood is not "contaminated".
        """
        if self.likelihood != "contaminated":
            raise InputError('Outliers\' probabilities need likelihood="contaminated".')
        return self.observed.to_dataframe().assign(probability=self._outlier_probabilities)

    def prior_predictive(self, size: int = 4000, seed: Seed = 0) -> np.ndarray:
        """Simulate `size` values, each from its own draw of the priors."""
        rng = np.random.default_rng(seed)
        return self.model.simulate_values(self.model.draw_parameters(size, rng), 1, rng)[:, 0]

    def posterior_predictive(self, size: int = 4000, seed: Seed = 0) -> np.ndarray:
        """Simulate `size` new values, each from its own draw of the posterior."""
        rng = np.random.default_rng(seed)
        indices = rng.integers(np.prod(self.draw_shape), size=size)
        parameters = {name: draws.ravel()[indices] for name, draws in self.quantity_draws.items()}
        return self.model.simulate_values(parameters, 1, rng)[:, 0]

    def compute_log_likelihood(self, indices: np.ndarray) -> np.ndarray:
        return self.model.compute_log_likelihood(self.quantity_draws, self.values[indices])

    def simulate_observations(
        self, parameters: Parameters, indices: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self.model.simulate_values(parameters, indices.size, rng)

    def build_stan_program(self) -> tuple[str, dict[str, Any]]:
        return build_sample_program(self.model, self.values)

    def build_printout(self) -> list[Block]:
        _, *blocks = super().build_printout()
        priors = describe_prior_ranges(self.model)
        return [[f"Model: {self.record.model}", *priors, f"Data: {self.record.data}"], *blocks]

    def compute_total_log_likelihood(self) -> np.ndarray:
        """From the compressed sample, so that the cost doesn't grow with its size."""
        data = self.record.stan_data
        nodes = (data["y"], data["counts"]) if data else compress_values(self.model, self.values)
        return self.model.compute_total_log_likelihood(self.quantity_draws, *map(np.asarray, nodes))

    def compute_log_prior(self) -> np.ndarray:
        """The joint log prior density.

        It is a density of the log of a precision and of the logit of a proportion, so that a power
        of a gamma or beta prior stands for that multiple of its pseudo-observations.
        """
        total = super().compute_log_prior()
        if self.model.on_precision:
            total += np.log(self.get_draws("sigma"))
        if (proportion := self.quantity_draws.get("outlier_share")) is not None:
            total += np.log(proportion * (1 - proportion))
        return total

    def compute_leave_one_out(self) -> LeaveOneOut | None:
        if self.values.size == 1:
            return None
        return compute_sample_leave_one_out(self.model, self.values, self.quantity_draws)

    def get_comparable_data(self) -> dict[str, np.ndarray]:
        return {"value": np.sort(self.values)}

    def compute_plausible_limits(self) -> dict[str, Limits]:
        return compute_sample_limits(self.values)

    def compute_likelihood_quantiles(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        return compute_sample_quantiles(self.values, self.likelihood == "normal", probabilities)

    def describe_model_checks(self, subject: str) -> list[str]:
        conflicts = describe_predictive_conflict(
            f"The priors of {subject}", self.model, self.values
        )
        caveats = [f"Under {subject}, {x[0].lower()}{x[1:]}" for x in self._describe_caveats()]
        return conflicts + caveats

    def build_prior_predictive(self, size: int) -> PriorPredictive:
        simulated = self.prior_predictive(size) if self.model.proper else None
        return PriorPredictive("Value", self.values, simulated)

    def build_report_section(self) -> ReportSection:
        caption = "The curve is the posterior predictive density of a further value."
        figures = [FigureSpec("The values, and the fit", caption, "sample", self)]
        titles = {name: _PARAMETER_TITLES[name] for name in self.quantity_draws}
        tables = [build_estimates_table("Posterior means", self.summary()[ESTIMATE_COLUMNS])]
        if self.likelihood == "contaminated":
            outliers = self.outliers().nlargest(10, "probability")
            tables.append(TableSpec("The values most likely to be outliers, by position", outliers))
        return ReportSection(figures + self.build_posterior_figures(titles), tables)

    def findings(self) -> list[str]:
        return [
            f"The center, mu, is {self._describe_parameter('mu')}.",
            f"The {self.model.noise.scale_name}, sigma, is {self._describe_parameter('sigma')}.",
            *self._describe_caveats(),
        ]

    def _describe_parameter(self, name: str) -> str:
        if self.has_draws:
            return describe_draws(self.get_draws(name))
        quantiles = self.exact_posteriors[name].ppf(np.array([0.5, 0.025, 0.975]))
        return format_interval(*quantiles).replace("(", "(median; ")

    def _describe_caveats(self) -> list[str]:
        """The findings that the summary doesn't show: outliers, unsuitable priors, heavy tails."""
        sentences = self._describe_outliers() if self.likelihood == "contaminated" else []
        sentences += describe_unit_conflicts(self.model, self.values)
        if self._has_heavy_tails:
            sentences.append(
                "With so few values, these priors leave tails too heavy for the means and SDs to "
                "be stable, or even finite. Go by the intervals."
            )
        return sentences

    def verdict(self) -> str:
        return super().verdict() if self.has_draws else "This posterior is exact; Stan was not run."

    def to_dict(self) -> dict[str, Any]:
        if self.likelihood != "contaminated":
            return super().to_dict()
        return super().to_dict() | {"outliers": self.outliers().to_dict("list")}

    def _describe_outliers(self) -> list[str]:
        if np.median(self.parameter_draws["outlier_scale"]) < 1:
            return [
                "The contaminants here are narrower than the other values, so the model has found "
                "ties or a tight cluster, and not outliers. outlier_scale_min=1 rules that out."
            ]
        likely = self.outliers().query("probability > 0.5").sort_values("probability")[::-1]
        if likely.empty:
            return ["No value is more likely than not to be an outlier."]
        names = [f"{value:.10g} (probability {p:.2f})" for value, p in likely.to_numpy()]
        return [f"These are probably outliers: {join_names(names, _MAX_NAMED)}."]

    @cached_property
    def _outlier_probabilities(self) -> np.ndarray:
        draws = self.parameter_draws
        return evaluate_at_values(
            lambda values: self.model.compute_outlier_probability(draws, values).mean(axis=(0, 1)),
            self.values,
        )

    @cached_property
    def _has_heavy_tails(self) -> bool:
        return self.model.compute_tail_orders(self.values)[1] < _MIN_TAIL_ORDER


def _find_interval(exact: ExactPosterior, level: float, interval: Interval) -> np.ndarray:
    """An exact interval. The highest-density one is the shortest, found on ever finer grids."""
    lower_tail = (1 - level) / 2
    if interval == "eti":
        return exact.ppf(np.array([lower_tail, lower_tail + level]))
    half_width = lower_tail * (1 - 1e-9)
    for _ in range(6):
        tails = lower_tail + half_width * np.linspace(-1, 1, 9)
        tails = np.unique(tails.clip(1e-12, 1 - level - 1e-12))
        limits = exact.ppf(np.r_[tails, tails + level]).reshape(2, -1)
        shortest = np.argmin(limits[1] - limits[0])
        lower_tail = tails[shortest]
        half_width /= 4
    return limits[:, shortest]
