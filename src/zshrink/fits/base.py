"""`Fit`: what every model's result provides for summaries, comparisons, checks and reports."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.fits.forest import ForestRows
from zshrink.fits.generative import GenerativeModel
from zshrink.fits.printout import Block, Printout
from zshrink.fits.specs import ExactStudy, FigureSpec, PriorPredictive, ReportSection, TableSpec
from zshrink.fits.summary import (
    SUMMARY_COLUMNS,
    Interval,
    compute_diagnostics,
    find_convergence_errors,
    summarize_draws,
)
from zshrink.priors.base import Distribution
from zshrink.utils.atomic_write import PathLike
from zshrink.utils.validation import check_choice, check_proportion

_VAGUE_WIDTH_RATIO = 20

type Limits = tuple[float, float]


@dataclass(frozen=True)
class Report:
    """A report's contents. The page adds the diagnostics and settings of each of `fits`.

    A lone fit has the name "". `calculator` is the table for the form that shrinks a result.
    """

    title: str
    lead: str
    results: ReportSection
    fits: Mapping[str, Fit[Any]]
    sections: Mapping[str, ReportSection] = field(default_factory=dict)
    calculator: dict[str, Any] | None = None


class Reportable(Printout):
    """A result that has an HTML report."""

    @abstractmethod
    def build_report(self) -> Report:
        """The report's contents."""

    def report(self, path: PathLike) -> Path:
        """Write a one-page HTML report that needs no network.

        Parameters
        ----------
        path : str or path-like
            The file to write.

        Returns
        -------
        pathlib.Path
            `path`.
        """
        from zshrink.report.html.page import write_report

        return write_report(self, path)


class Fit[DetailsT](GenerativeModel[DetailsT], Reportable):
    """A fitted model. Each fitting function returns a subclass, and `load` opens a saved one.

    Attributes
    ----------
    idata : xarray.DataTree
        The draws and data, for ArviZ.
    record : Record
        The model, priors, settings and software versions.

    Examples
    --------
    >>> fit = zs.fit_sample([1, 2, 4], mu="normal(0, 5)", sigma="half-normal(3)", method="exact")
    >>> list(fit.summary().index)
    ['mu', 'sigma']
    """

    report_title: ClassVar[str]

    # What each model must define, besides what `GenerativeModel` lists.

    @abstractmethod
    def findings(self) -> list[str]:
        """The results, in sentences."""

    @abstractmethod
    def build_report_section(self) -> ReportSection:
        """The figures and tables of the results."""

    # What a model may override.

    def build_stan_program(self) -> tuple[str, dict[str, Any]]:
        """A short standalone program for the same posterior, and its data in the user's units."""
        return self.record.stan_code, self.record.stan_data

    def compute_sensitivity_terms(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The log prior and the log likelihood that affect each quantity, at each draw."""
        terms = self.compute_log_prior(), self.compute_total_log_likelihood()
        return dict.fromkeys(self.quantity_draws, terms)

    @property
    def quantity_priors(self) -> dict[str, Distribution]:
        """The proper priors of the summary's quantities."""
        return {name: prior for name, prior in self.parameter_priors.items() if prior.proper}

    def get_comparable_data(self) -> dict[str, np.ndarray]:
        """The data, by name. Fits can be compared if they share names, with equal values."""
        observed_data = self.tree["observed_data"]
        return {str(name): array.values for name, array in observed_data.data_vars.items()}

    def compute_plausible_limits(self) -> dict[str, Limits]:
        """The range of each quantity that the data make plausible, for judging its prior."""
        return {}

    def compute_likelihood_quantiles(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        """Approximate quantiles of some quantities, given the data and no prior."""
        return {}

    def describe_model_checks(self, subject: str) -> list[str]:
        """Further sentences for a comparison, in which this fit is called `subject`."""
        return []

    def build_prior_predictive(self, size: int) -> PriorPredictive | None:
        """`size` values from the prior predictive distribution, if the data share a single one."""
        return None

    def build_exact_study(self, label: str | None) -> ExactStudy | None:
        """The exact posterior of the study or quantity `label`, if it has an independent one."""
        return None

    def build_forest_rows(self, level: float) -> ForestRows:
        """The rows of this fit's forest plot."""
        raise InputError(f"There is no forest plot for this model: {self.record.model}")

    def build_comparison_figures(self, fits: Mapping[str, Fit[Any]]) -> list[FigureSpec]:
        """This model's own figures for a comparison of `fits`."""
        return []

    def select_compared_quantities(self, quantities: list[str]) -> list[str]:
        """Those of the `quantities` that a comparison's report should plot."""
        return quantities

    def select_parameter_draws(self) -> dict[str, np.ndarray]:
        """The draws of the model's parameters, most important first, for a pairs plot."""
        draws = self.quantity_draws
        with_priors = {name: draws[name] for name in self.parameter_priors if name in draws}
        return with_priors if len(with_priors) > 1 else draws

    def check(self) -> pd.DataFrame:
        """Compare Stan's draws with the exact posterior.

        Returns
        -------
        pandas.DataFrame
            For each quantity and statistic: the values `stan` and `exact`, the Monte Carlo error
            `mcse`, their `gap` in units of that error, and whether the gap is `ok`.

        Raises
        ------
        InputError
            If the model has no exact posterior.
        """
        raise InputError(
            f"There is no exact answer to check this model against: {self.record.model}"
        )

    def _summarize_without_draws(self, level: float, interval: Interval) -> pd.DataFrame:
        """Some of the summary's columns, for a point estimate or an exact posterior."""
        means = [self.get_draws(name).item() for name in self.record.reported]
        return pd.DataFrame({"mean": means}, self.record.reported)

    def _build_summary_tables(self) -> list[pd.DataFrame]:
        return [self.summary()]

    # What all models share.

    @property
    def seed(self) -> int | None:
        """The seed that Stan was given."""
        return self.record.seed

    @property
    def stan_code(self) -> str:
        """A standalone Stan program for this model. `record.stan_code` is the one that ran."""
        return self.build_stan_program()[0]

    @property
    def stan_data(self) -> dict[str, Any]:
        """The data for `stan_code`."""
        return self.build_stan_program()[1]

    @property
    def warnings(self) -> list[str]:
        """The warnings that were issued for this fit."""
        return self.record.warnings

    @property
    def has_draws(self) -> bool:
        """False for a point estimate or an exact posterior."""
        return "sample_stats" in self.tree.children

    @property
    def divergences(self) -> int:
        """The number of divergent transitions."""
        return int(self.get_array("sample_stats", "diverging").sum()) if self.has_draws else 0

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """`ess_bulk` and `r_hat` of each reported quantity."""
        if not self.has_draws:
            raise InputError('This fit has no draws. Fit with method="nuts" to get them.')
        draws = np.array(list(self.quantity_draws.values()))
        return pd.DataFrame(compute_diagnostics(draws), list(self.quantity_draws))

    @property
    def convergence_errors(self) -> list[str]:
        """A description of each convergence criterion that failed."""
        return find_convergence_errors(self.diagnostics, self.divergences) if self.has_draws else []

    def summary(self, level: float = 0.95, interval: Interval = "eti") -> pd.DataFrame:
        """Summarize the posterior of each reported quantity.

        Parameters
        ----------
        level : float, default 0.95
            The probability in each credible interval.
        interval : {"eti", "hdi"}, default "eti"
            Equal-tailed or highest-density intervals.

        Returns
        -------
        pandas.DataFrame
            `mean`, `sd`, `lower`, `upper`, `ess_bulk` and `r_hat`, by quantity. A fit without
            draws has NaN for what it lacks, and a point estimate appears under `mean`.
        """
        level = check_proportion("level", level)
        check_choice("interval", interval, Interval)
        if self.has_draws:
            draws = np.array(list(self.quantity_draws.values()))
            table = self.diagnostics.assign(**summarize_draws(draws, level, interval))
        else:
            table = self._summarize_without_draws(level, interval)
        return table.reindex(columns=SUMMARY_COLUMNS).rename_axis("quantity")

    def verdict(self) -> str:
        """The convergence diagnostics, in a sentence."""
        if not self.has_draws:
            return "There are no draws, and so no sampling diagnostics."
        if self.convergence_errors:
            return f"Not converged: {'; '.join(self.convergence_errors)}."
        chains, draws = self.draw_shape
        return (
            f"Converged: {chains} x {draws:,} draws, no divergences, R-hat at most "
            f"{self.diagnostics['r_hat'].max():.3f}, bulk ESS at least "
            f"{self.diagnostics['ess_bulk'].min():,.0f} (seed {self.seed})."
        )

    def to_dict(self) -> dict[str, Any]:
        """The model, priors, data, summary and warnings, as plain data."""
        return {
            "model": self.record.model,
            "priors": self.record.priors,
            "data": self.record.data,
            "summary": self.summary().to_dict("index"),
            "divergences": self.divergences,
            "warnings": self.warnings,
            "seed": self.seed,
        }

    def build_printout(self) -> list[Block]:
        priors = [f"Prior on {name}: {prior}" for name, prior in self.record.priors.items()]
        return [
            [f"Model: {self.record.model}", *priors, f"Data: {self.record.data}"],
            *(TableSpec("", table) for table in self._build_summary_tables()),
            [*self.findings(), self.verdict(), *(f"Warning: {text}" for text in self.warnings)],
        ]

    def build_report(self) -> Report:
        section = self.build_report_section()
        results = replace(section, findings=self.findings(), warnings=self.warnings)
        return Report(self.report_title, self.record.data, results, {"": self})

    def build_posterior_figures(self, titles: Mapping[str, str]) -> list[FigureSpec]:
        """Figures of the prior and posterior of each quantity in `titles`."""
        figures = []
        for name, title in titles.items():
            caption = "Prior and posterior." if name in self.quantity_priors else "The posterior."
            figures.append(FigureSpec(title, caption, "posterior", self, {"which": name}))
            if self.has_vague_prior(name):
                figures.append(build_cdf_figure(self, name))
        return figures

    def has_vague_prior(self, quantity: str) -> bool:
        """Whether the prior is so much wider than the posterior that its density is invisible."""
        prior = self.quantity_priors.get(quantity)
        if prior is None or quantity not in self.quantity_draws:
            return False
        quartiles = np.array([0.25, 0.75])
        posterior_width = np.ptp(np.quantile(self.quantity_draws[quantity], quartiles))
        with np.errstate(all="ignore"):  # a vague prior's quantiles overflow
            return not np.ptp(prior.ppf(quartiles)) <= _VAGUE_WIDTH_RATIO * posterior_width


def build_cdf_figure(source: Reportable, quantity: str) -> FigureSpec:
    caption = "A dashed line is a prior, and a solid one a posterior. The axis may be logarithmic."
    title = f"Cumulative distributions of {quantity}"
    return FigureSpec(title, caption, "cdfs", source, {"quantity": quantity})
