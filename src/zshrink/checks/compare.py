"""`compare`: fits of the same data side by side, and what each prior did to the answer."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from zshrink.checks.compare_data import FitSources, check_fits
from zshrink.checks.compare_loo import align_results, build_loo_table, describe_loo
from zshrink.checks.compare_priors import MAX_NAMED, build_prior_table, describe_prior_table
from zshrink.checks.compare_sensitivity import SENSITIVITY_THRESHOLD, build_sensitivity_table
from zshrink.checks.limits import UserLimits, check_limits
from zshrink.fits.base import Fit, Report, Reportable, build_cdf_figure
from zshrink.fits.leave_one_out import LeaveOneOut
from zshrink.fits.printout import Block
from zshrink.fits.sentences import join_names
from zshrink.fits.specs import ESTIMATE_COLUMNS, FigureSpec, ReportSection, TableSpec
from zshrink.fits.summary import Interval
from zshrink.utils.formatting import build_table_formatter

MAX_PLOTTED_FITS = 8  # as many as there are distinguishable colors
_TOLERANCE = 0.25  # fits agree if means differ by fewer SDs, and widths by a smaller proportion


def compare(
    fits: FitSources,
    *,
    level: float = 0.95,
    interval: Interval = "eti",
    limits: Mapping[str, UserLimits] | None = None,
) -> Comparison:
    """Set fits of the same data side by side, and check each one's priors.

    Parameters
    ----------
    fits : dict or list
        Up to 100 fits, by name or in a list. A saved fit may be given by its path.
    level : float, default 0.95
        The probability in each interval.
    interval : {"eti", "hdi"}, default "eti"
        Equal-tailed or highest-density credible intervals.
    limits : dict, optional
        The plausible (low, high) of any quantity, as in `{"mu": (-20, 20)}`. Prior mass beyond
        them counts as absurd. A sample's own values set the default for `mu` and `sigma`.

    Returns
    -------
    Comparison

    Raises
    ------
    InputError
        If the fits are not of the same data.

    Examples
    --------
    >>> x = [-2, -1, 0, 1, 2, 15]
    >>> narrow = zs.fit_sample(x, mu="normal(0, 1)", sigma="half-normal(2)", method="exact")
    >>> wide = zs.fit_sample(x, mu="normal(0, 100)", sigma="half-normal(20)", method="exact")
    >>> comparison = zs.compare({"narrow": narrow, "wide": wide})
    >>> comparison.posteriors.loc["mu", "mean"].round(1).to_dict()
    {'narrow': 0.6, 'wide': 2.5}
    """
    return Comparison(check_fits(fits), level, interval, limits or {})


class Comparison(Reportable):
    """The result of `compare`. Tables are indexed by quantity and fit, and `loo` by fit.

    Attributes
    ----------
    fits : dict of str to Fit
        The fits, by name.
    limits : dict of str to (float, float)
        The plausible range of each quantity that has one.
    posteriors : pandas.DataFrame
        `mean`, `sd`, `lower` and `upper`.
    """

    def __init__(
        self,
        fits: dict[str, Fit[Any]],
        level: float,
        interval: Interval,
        limits: Mapping[str, UserLimits],
    ) -> None:
        self.fits = fits
        self.level = level
        self.interval = interval
        self._first_fit = next(iter(fits.values()))
        self._summaries = {
            name: fit.summary(level, interval)[["mean", "sd", "lower", "upper"]]
            for name, fit in fits.items()
        }
        self.posteriors = _concatenate_by_quantity(self._summaries)
        self.limits = next(filter(None, (x.compute_plausible_limits() for x in fits.values())), {})
        self.limits |= check_limits(limits, self.posteriors.index.unique("quantity"))

    def draws(self, name: str) -> dict[str, np.ndarray]:
        """The draws of each quantity in the fit `name`; none for a point estimate."""
        return {key: draws.ravel() for key, draws in self.fits[name].quantity_draws.items()}

    @property
    def shared_quantities(self) -> list[str]:
        """The quantities that several fits report; if there are none, all of them."""
        names = self.posteriors.index.get_level_values("quantity")
        return list(names[names.duplicated()].unique()) or list(names)

    @property
    def plotted_fits(self) -> dict[str, Fit[Any]]:
        """The first few fits, which the plots show."""
        return dict(list(self.fits.items())[:MAX_PLOTTED_FITS])

    @cached_property
    def priors(self) -> pd.DataFrame:
        """Each proper `prior`, its `lower` and `upper` limits, and how it sits with the data.

        `absurd` is its mass beyond the plausible limits. `tail` is its mass beyond the posterior
        mean, and `data_tail` beyond what the data alone say. There is a `conflict` if either is
        under 2.5%, unless the prior is merely vague, and as dense there as anywhere.
        """
        return _concatenate_by_quantity(
            {
                name: build_prior_table(fit, self._summaries[name], self.limits, self.level)
                for name, fit in self.fits.items()
            }
        )

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """How much each posterior depends on the `prior` and on the `likelihood`."""
        tables = {name: build_sensitivity_table(fit) for name, fit in self.fits.items()}
        return _concatenate_by_quantity(tables)

    @cached_property
    def loo(self) -> pd.DataFrame:
        """The summed log density of each observation given the others, as `elpd`."""
        return build_loo_table(align_results(self._leave_one_out))

    @property
    def loo_by_value(self) -> pd.DataFrame:
        """The terms of `elpd`: a row for each observed value, and a column for each fit."""
        results = align_results(self._leave_one_out)
        index = pd.Index(next((x.observed for x in results.values()), []), name="value")
        return pd.DataFrame({name: x.log_densities for name, x in results.items()}, index)

    @cached_property
    def _leave_one_out(self) -> dict[str, LeaveOneOut]:
        return {name: x for name, fit in self.fits.items() if (x := fit.compute_leave_one_out())}

    def findings(self) -> list[str]:
        """What the tables show, in sentences."""
        sentences = self._describe_differences()
        for name in self.fits:
            sentences += self._describe_fit(name)
        if self._leave_one_out and self.loo.empty:
            sentences.append("The fits model different outcomes, so elpd can't rank them.")
        return sentences + describe_loo(self.loo, len(self.loo_by_value))

    def to_dict(self) -> dict[str, Any]:
        """The fits, the tables as lists of rows, and the findings, as plain data."""
        tables = {key: getattr(self, key) for key in ("posteriors", "priors", "sensitivity", "loo")}
        return {
            "fits": {name: fit.to_dict() for name, fit in self.fits.items()},
            **{key: table.reset_index().to_dict("records") for key, table in tables.items()},
            "findings": self.findings(),
        }

    def build_printout(self) -> list[Block]:
        return [*self._build_tables(), [f"- {sentence}" for sentence in self.findings()]]

    def build_report(self) -> Report:
        fits = self.plotted_fits
        title = self._first_fit.report_title
        of_same_model = {name: fit for name, fit in fits.items() if fit.report_title == title}
        figures = self._first_fit.build_comparison_figures(of_same_model)
        for quantity in self._first_fit.select_compared_quantities(self.shared_quantities)[:4]:
            options = {"quantity": quantity}
            if any(quantity in fit.quantity_draws for fit in fits.values()):
                title = f"Priors and posteriors of {quantity}"
                caption = "A solid line is a posterior, and a dashed one its prior."
                figures.append(FigureSpec(title, caption, "priors_and_posteriors", self, options))
            if any(fit.has_vague_prior(quantity) for fit in fits.values()):
                figures.append(build_cdf_figure(self, quantity))
            title = f"Credible intervals for {quantity}"
            figures.append(
                FigureSpec(title, "Dots are posterior means.", "intervals", self, options)
            )
        if self._first_fit.build_prior_predictive(1):
            caption = "A prior whose data look nothing like the real ones is making a strong claim."
            figures.append(FigureSpec("Prior predictive check", caption, "predicted_data", self))
        lead = f"{len(self.fits)} fits of the same data. {self._first_fit.record.data}"
        results = ReportSection(figures, self._build_tables(), self.findings())
        return Report("How much do the priors matter?", lead, results, self.fits)

    def _build_tables(self) -> list[TableSpec]:
        percent = f"{100 * self.level:g}%"
        style = "highest-density" if self.interval == "hdi" else "equal-tailed"
        frames_and_notes = {
            "Posteriors": (self.posteriors, f"Credible intervals are {percent}, {style}."),
            "Priors": (
                self.priors.round(dict.fromkeys(("absurd", "tail", "data_tail"), 6)),
                f"The central {percent} of each, and its mass beyond plausible limits (absurd), "
                "beyond the posterior mean (tail) and beyond what the data alone say (data_tail).",
            ),
            "Sensitivity": (
                self.sensitivity.round(4),
                "How far the posterior moves as the prior or the likelihood gains weight. Above "
                f"{SENSITIVITY_THRESHOLD}, it depends on that part.",
            ),
            "Leave-one-out fit": (
                self.loo,
                "elpd sums the log density of each observation, given the rest. Higher is better.",
            ),
        }
        return [
            TableSpec(title, frame, note, digits=3)
            for title, (frame, note) in frames_and_notes.items()
            if len(frame)
        ]

    def _describe_fit(self, name: str) -> list[str]:
        fit = self.fits[name]
        subject = f'"{name}"'
        priors, sensitivity = (
            table[table.index.get_level_values("fit") == name].droplevel("fit")
            for table in (self.priors, self.sensitivity)
        )
        sentences = describe_prior_table(subject, priors, fit.quantity_priors, self.limits)
        sentences += fit.describe_model_checks(subject)
        if sensitive := list(sensitivity.query("diagnosis.str.startswith('prior')").index):
            sentences.append(
                f"{subject} shows prior sensitivity in {join_names(sensitive, MAX_NAMED)}."
            )
        if fit.convergence_errors:
            sentences.append(f"{subject} can't be trusted. {fit.verdict()}")
        return sentences + [f"{subject} has a warning: {text}" for text in fit.warnings]

    def _describe_differences(self) -> list[str]:
        """Sentences on the quantities on which the fits disagree most."""
        table = self.posteriors.assign(width=lambda rows: rows["upper"] - rows["lower"])
        table = table[table.groupby(level="quantity")["mean"].transform("size") > 1]
        if table.empty:
            return []
        groups = table.groupby(level="quantity", sort=False)
        # An interval's width stands in for 4 SDs, which heavy tails can make infinite.
        min_width = groups["width"].min()
        shift = (groups["mean"].max() - groups["mean"].min()) / min_width * 4
        gaps = np.fmax(shift, groups["width"].max() / min_width - 1)
        differing = gaps[~(gaps <= _TOLERANCE)].sort_values(ascending=False, kind="stable").index
        if differing.empty:
            return ["The fits agree: the choice among them hardly changes the answer."]
        sentences = []
        for quantity in sorted(differing[:MAX_NAMED], key=gaps.index.get_loc):
            rows = groups.get_group(quantity).droplevel("quantity")
            formatter = build_table_formatter(rows, 3)
            texts = []
            for name, mean, lower, upper in rows[ESTIMATE_COLUMNS].itertuples():
                limits = (
                    f" ({formatter(lower)} to {formatter(upper)})" if np.isfinite(lower) else ""
                )
                texts.append(f'{formatter(mean)}{limits} under "{name}"')
            sentences.append(f"The mean of {quantity} is {', '.join(texts)}.")
        return sentences


def _concatenate_by_quantity(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The fits' rows in one table, with those of each quantity together."""
    nonempty = {name: table for name, table in tables.items() if len(table)} or tables
    table = pd.concat(nonempty, names=["fit", "quantity"]).swaplevel()
    order = pd.factorize(table.index.get_level_values("quantity"))[0]
    return table.iloc[np.argsort(order, kind="stable")]
