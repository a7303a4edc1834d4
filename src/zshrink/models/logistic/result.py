"""A fitted logistic regression."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.fits.exact_check import check_draws
from zshrink.fits.forest import MAX_LABELED_ROWS, ForestRows
from zshrink.fits.generative import Parameters
from zshrink.fits.specs import ESTIMATE_COLUMNS, FigureSpec, ReportSection, build_estimates_table
from zshrink.fits.summary import Interval
from zshrink.models.logistic import prediction
from zshrink.models.logistic.contrasts import ContrastPrior
from zshrink.models.logistic.details import LogisticDetails, migrate_format_1
from zshrink.models.logistic.findings import describe_odds_ratios, describe_priors
from zshrink.models.logistic.likelihood import Counts, compute_beta_posterior, number_distinct_rows
from zshrink.models.logistic.mode import compute_log_prior, find_mode
from zshrink.models.logistic.prediction import Scale, Settings
from zshrink.models.logistic.priors import Priors
from zshrink.models.logistic.pseudo_records import build_pseudo_records
from zshrink.models.logistic.stan_program import build_logistic_program
from zshrink.priors.base import Distribution
from zshrink.priors.families import Normal
from zshrink.priors.parsing import parse_prior
from zshrink.tables.design_matrix import INTERCEPT, Encoding
from zshrink.tables.files import read_table
from zshrink.utils.atomic_write import PathLike
from zshrink.utils.validation import check_choice, check_proportion

_MAX_PLOTTED = 25


class LogisticFit(Fit[LogisticDetails]):
    """The result of `fit_logistic`: the coefficients, as log odds ratios, by name.

    With `method="mode"`, the summary's `mean` is the mode, and the rest is the normal
    approximation there.
    """

    report_title = "Logistic regression"
    kind = "logistic"
    details_class = LogisticDetails

    @classmethod
    def migrate(
        cls, tree: xr.DataTree, record: dict[str, Any], version: int
    ) -> tuple[xr.DataTree, dict[str, Any]]:
        return migrate_format_1(tree, record) if version == 1 else (tree, record)

    @property
    def coefficients(self) -> list[str]:
        """The coefficients' names, in the order of the summary."""
        return list(self.record.details.columns)

    @cached_property
    def parameter_priors(self) -> dict[str, Distribution]:
        """The prior of each coefficient that is not under a joint one, such as Jeffreys'."""
        return {name: parse_prior(text) for name, text in self.record.details.priors.items()}

    @property
    def observed(self) -> xr.DataArray:
        return self.tree["observed_data"].to_dataset()["events"]

    @cached_property
    def quantity_draws(self) -> dict[str, np.ndarray]:
        if not self.has_draws:
            return {}
        return dict(zip(self.coefficients, np.moveaxis(self.get_draws("beta"), -1, 0), strict=True))

    @cached_property
    def _encoding(self) -> Encoding:
        return Encoding.from_dict(self.record.details.encoding)

    @cached_property
    def _counts(self) -> Counts:
        x, trials, offsets = (
            self.get_array("constant_data", k) for k in ("x", "trials", "offsets")
        )
        return Counts(x, self.get_observed("events"), trials, offsets)

    @property
    def _weights(self) -> np.ndarray:
        return self.get_array("constant_data", "weights")

    @cached_property
    def _weighted_counts(self) -> Counts:
        return self._counts.apply_weights(self._weights).aggregate_rows()

    @cached_property
    def _priors(self) -> Priors | None:
        joint = ContrastPrior(np.empty((0, len(self.coefficients))), np.empty(0))
        if "contrasts" in self.tree["constant_data"]:
            joint = ContrastPrior(
                *(self.get_array("constant_data", k) for k in ("contrasts", "df"))
            )
        elif not self.parameter_priors:
            return None
        names = self.coefficients
        return Priors({names.index(k): prior for k, prior in self.parameter_priors.items()}, joint)

    @cached_property
    def _posterior(self) -> prediction.Coefficients:
        if self.has_draws:
            return prediction.Coefficients(np.vstack(list(self.get_draws("beta"))), are_draws=True)
        mode = find_mode(self._weighted_counts, self._priors)
        return prediction.Coefficients.from_mode(mode.beta, mode.axes)

    def _summarize_without_draws(self, level: float, interval: Interval) -> pd.DataFrame:
        details = self.record.details
        table = pd.DataFrame({"mean": details.mode, "sd": details.sd}, self.coefficients)
        half_width = Normal(0, 1).interval(level)[1] * table["sd"]
        return table.assign(lower=table["mean"] - half_width, upper=table["mean"] + half_width)

    def odds_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate each predictor's odds ratio per unit.

        Parameters
        ----------
        level : float, default 0.95
            The probability in each equal-tailed credible interval.

        Returns
        -------
        pandas.DataFrame
            `odds_ratio` (the median, or with `method="mode"` the mode), `lower` and `upper`.
        """
        with np.errstate(over="ignore"):
            return np.exp(self._summarize_log_odds(level).drop(INTERCEPT, errors="ignore"))

    def predict(
        self,
        table: pd.DataFrame | PathLike | None = None,
        *,
        level: float = 0.95,
        scale: Scale = "probability",
    ) -> pd.DataFrame:
        """Predict the probability of an event for each row of a table.

        Parameters
        ----------
        table : DataFrame or path, optional
            Rows with the model's predictors and offsets. By default, the fitted rows, by number.
        level : float, default 0.95
            The probability in each equal-tailed credible interval.
        scale : {"probability", "log_odds"}, default "probability"
            The scale of the results.

        Returns
        -------
        pandas.DataFrame
            The posterior `mean`, `median`, `lower` and `upper`, with the index of `table`. A row
            with an empty cell has NaN. With `method="mode"`, the first two are at the mode.

        Raises
        ------
        InputError
            If a column is absent, or has a level that the fitted rows lack.

        Examples
        --------
        >>> trial = pd.DataFrame({"arm": ["a", "b"], "events": [5, 10], "size": [20, 20]})
        >>> fit = zs.fit_logistic(trial, "events ~ arm", trials="size", prior="flat", method="mode")
        >>> fit.predict(pd.DataFrame({"arm": ["b"]})).round(2)
           mean  median  lower  upper
        0   0.5     0.5   0.29   0.71
        """
        level = check_proportion("level", level)
        check_choice("scale", scale, Scale)
        if table is None:
            counts = self._counts
            fitted = prediction.predict_rows(
                self._posterior, counts.x, counts.offsets, level, scale
            )
            return fitted.set_axis(pd.Index(self.get_observed("observation"), name="row"))
        frame = read_table(table)
        x, offsets, rows = prediction.build_rows(self._encoding, frame)
        predicted = prediction.predict_rows(self._posterior, x, offsets, level, scale)
        predicted.index = np.flatnonzero(rows)
        return predicted.reindex(range(len(frame))).set_axis(frame.index)

    def contrast(
        self,
        settings: Settings,
        baseline: Settings,
        *,
        population: pd.DataFrame | PathLike | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Compare the probability of an event at two settings of the predictors.

        Parameters
        ----------
        settings, baseline : dict
            A value for each of the same columns, such as ``{"arm": "treated"}``.
        population : DataFrame or path, optional
            Rows that supply the other predictors. The probabilities are averaged over them, which
            gives marginal (standardised) measures. Without it, the others are held fixed.
        level : float, default 0.95
            The probability in each equal-tailed credible interval.

        Returns
        -------
        pandas.DataFrame
            `median`, `lower` and `upper` of the `odds_ratio`. If `population` or the settings give
            every predictor, also of the `risk_ratio` and the `risk_difference`.

        Raises
        ------
        InputError
            If a column or level is unknown, or the odds ratio depends on a column without a value.

        Examples
        --------
        >>> trial = pd.DataFrame({"arm": ["a", "b"], "events": [5, 10], "size": [20, 20]})
        >>> fit = zs.fit_logistic(trial, "events ~ arm", trials="size", prior="flat", method="mode")
        >>> fit.contrast({"arm": "b"}, {"arm": "a"})["median"].round(2).to_dict()
        {'odds_ratio': 3.0, 'risk_ratio': 2.0, 'risk_difference': 0.25}
        """
        level = check_proportion("level", level)
        table = None if population is None else read_table(population)
        return prediction.contrast_settings(
            self._posterior, self._encoding, settings, baseline, table, level
        )

    def _summarize_log_odds(self, level: float = 0.95) -> pd.DataFrame:
        table = self.summary(level)[ESTIMATE_COLUMNS]
        if self.has_draws:
            table = table.assign(mean=np.median(self.get_draws("beta"), axis=(0, 1)))
        return table.rename(columns={"mean": "odds_ratio"})

    def check(self) -> pd.DataFrame:
        """A lone coefficient beside its exact posterior, the logit of a beta. See `Fit.check`."""
        name = self.diagnostics.index[0]
        exact = compute_beta_posterior(self._weighted_counts, self.parameter_priors.get(name))
        if exact is None:
            raise InputError(
                "The exact posterior is known only for a model with one coefficient (the intercept "
                "alone, or a 0/1 predictor with intercept=False) under an unshifted log-F, flat or "
                "Jeffreys' prior."
            )
        return check_draws({name: (self.quantity_draws[name], exact)})

    def compute_log_likelihood(self, indices: np.ndarray) -> np.ndarray:
        counts = self._counts.select_rows(indices)
        return self._weights[indices] * counts.compute_log_likelihood(self.get_draws("beta"))

    def compute_log_prior(self) -> np.ndarray:
        """The joint log prior density; up to a constant unless the priors are independent."""
        return compute_log_prior(self._weighted_counts, self._priors, self.get_draws("beta"))

    @cached_property
    def observation_keys(self) -> np.ndarray:
        counts = self._counts
        return number_distinct_rows(
            [*counts.x.T, counts.offsets, counts.events, counts.trials, self._weights]
        )

    def simulate_observations(
        self, parameters: Parameters, indices: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        counts = self._counts.select_rows(indices)
        return rng.binomial(
            counts.trials, special.expit(counts.compute_log_odds(parameters["beta"]))
        )

    @property
    def has_proper_priors(self) -> bool:
        """False for Jeffreys' prior too: it is proper, but there is no direct way to sample it."""
        return self._priors is not None and all(prior.proper for prior in self._priors.marginals)

    @property
    def parameter_dims(self) -> dict[str, list[str]]:
        return {"beta": ["coefficient"]}

    def sample_parameters_from_prior(
        self, size: int, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """`beta`, with NaN for each coefficient whose prior is flat."""
        if self._priors is None or not any(prior.proper for prior in self._priors.marginals):
            return {}
        return {"beta": self._priors.sample_coefficients(size, rng)}

    def select_parameter_draws(self) -> dict[str, np.ndarray]:
        return self.quantity_draws

    def build_stan_program(self) -> tuple[str, dict[str, Any]]:
        return build_logistic_program(self.coefficients, self._counts, self._weights, self._priors)

    def get_comparable_data(self) -> dict[str, np.ndarray]:
        """Each predictor is a separate entry, since regressions may differ in their predictors."""
        counts = self._counts
        columns = {f"x[{name}]": counts.x[:, j] for j, name in enumerate(self.coefficients)}
        return {
            "events": counts.events,
            "trials": counts.trials,
            "weights": self._weights,
        } | columns

    def build_forest_rows(self, level: float) -> ForestRows:
        table = self._summarize_log_odds(level)
        if self.coefficients == [INTERCEPT]:
            return ForestRows([INTERCEPT], table.to_numpy(), "Odds", logs=True)
        table = table.drop(INTERCEPT, errors="ignore")
        axis = "Odds ratio"
        if len(table) > MAX_LABELED_ROWS:  # a coefficient can't be read without its label
            summary = self.summary().loc[table.index]
            axis += f" (the {_MAX_PLOTTED} largest |z| of {len(table)})"
            table = table.loc[(summary["mean"].abs() / summary["sd"]).nlargest(_MAX_PLOTTED).index]
        return ForestRows(list(table.index), table.to_numpy(), axis, logs=True)

    def build_report_section(self) -> ReportSection:
        estimates = self.summary()[ESTIMATE_COLUMNS]
        section = ReportSection(
            [],
            [
                build_estimates_table(
                    "Coefficients, as log odds", estimates, "Mean" if self.has_draws else "Mode"
                )
            ],
        )
        if len(ratios := self.odds_ratios()):
            caption = (
                "Per unit of each predictor, or against its reference level, given the others."
            )
            section.figures = [FigureSpec("Odds ratios", caption, "forest", self, wide=True)]
            section.tables.insert(
                0,
                build_estimates_table(
                    "Odds ratios", ratios, "Median" if self.has_draws else "Mode", is_ratio=True
                ),
            )
        elif self.has_draws:
            section.figures = self.build_posterior_figures({INTERCEPT: "The log odds"})
        return section

    def pseudo_records(self, with_data: bool = False) -> pd.DataFrame:
        """Express the log-F priors as rows of data, for any program that fits a binomial model.

        Maximum likelihood on the data and these rows gives the posterior mode. The program must
        take fractional counts, use the `offset` column, and add no intercept of its own, since
        that column is 0 in a predictor's row.

        Parameters
        ----------
        with_data : bool, default False
            Whether to put the data, in the same form, above the priors' rows.

        Returns
        -------
        pandas.DataFrame
            A column for each coefficient, and `events`, `trials` and `offset`.

        Raises
        ------
        InputError
            If a proper prior is not a log-F.
        """
        counts = self._counts.apply_weights(self._weights) if with_data else None
        rows = self.get_observed("observation")
        return build_pseudo_records(self.record, self._priors, counts, rows)

    def findings(self) -> list[str]:
        """What the priors imply, and the odds ratios."""
        sentences = ["Jeffreys' prior is set by the predictors' values, whatever their units."]
        if self._priors is not None:
            sentences = describe_priors(self._encoding, self.parameter_priors)
        statistic = "median" if self.has_draws else "mode"
        sentences += describe_odds_ratios(self._encoding, self._summarize_log_odds(), statistic)
        if unbounded := self.record.details.unbounded:
            sentences.append(
                f"The data alone set no bound on {unbounded} (separation, an empty cell or "
                "collinearity), so the outer limits come from the prior."
            )
        return sentences

    def verdict(self) -> str:
        if self.record.details.is_exact:
            return (
                f"{np.prod(self.draw_shape):,} independent draws by exact rejection sampling (seed "
                f"{self.seed}), because Stan cannot explore this posterior's narrow ridges."
            )
        if self.has_draws:
            return super().verdict()
        return (
            'Under "mean" is the posterior mode. SDs and intervals are normal approximations, too '
            'symmetric for sparse data: method="nuts" gives the posterior\'s own.'
        )
