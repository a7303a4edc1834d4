"""`compare_fields`: several literatures side by side."""

from collections.abc import Mapping
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.fits.base import Report, Reportable
from zshrink.fits.loading import PriorLike, as_prior, resolve_prior_source
from zshrink.fits.printout import Block
from zshrink.fits.specs import ESTIMATE_COLUMNS, FigureSpec, ReportSection, TableSpec
from zshrink.inference.field_summaries import summarize_field
from zshrink.inference.power import ALPHA
from zshrink.models.corpus.presentation import QUANTITY_TITLES
from zshrink.models.corpus.result import CorpusFit
from zshrink.priors.base import Distribution
from zshrink.utils.formatting import format_interval, format_intervals
from zshrink.utils.validation import check_proportion

MAX_FIELDS = 30
_MAIN_QUANTITIES = (
    "mean_power",
    "median_power",
    "prob_replicate_significant",
    "false_discovery_risk",
    "shrinkage_at_2",
    "selection_ratio",
)
_MAX_FINDINGS = 6


class FieldComparison(Reportable):
    """The result of `compare_fields`. `zshrink.plot.fields` draws it.

    Attributes
    ----------
    fields : dict
        Each field's `CorpusFit` or prior, by name.
    level, alpha : float
        The probability in each credible interval, and the significance level.
    """

    def __init__(
        self, fields: dict[str, CorpusFit | Distribution], level: float, alpha: float
    ) -> None:
        self.fields = fields
        self.level = level
        self.alpha = alpha

    @cached_property
    def _draws(self) -> dict[str, dict[str, np.ndarray]]:
        """The draws by quantity and field; a single value for a prior or a point estimate."""
        rng = np.random.default_rng(0)
        draws: dict[str, dict[str, np.ndarray]] = {quantity: {} for quantity in QUANTITY_TITLES}
        for name, field in self.fields.items():
            values: Mapping[str, Any]
            if isinstance(field, CorpusFit):
                values = {quantity: field.get_draws(quantity) for quantity in field.record.reported}
            else:
                values = summarize_field(field, self.alpha)
            for quantity in (quantity for quantity in draws if quantity in values):
                # Fits with the same seed have correlated draws, which shuffling makes independent.
                draws[quantity][name] = rng.permutation(np.ravel(values[quantity]))
        return {quantity: by_field for quantity, by_field in draws.items() if by_field}

    @cached_property
    def table(self) -> pd.DataFrame:
        """`mean`, `lower` and `upper`, by quantity and field. A prior has no interval."""
        rows = {
            (quantity, name): self._summarize_draws(draws)
            for quantity, by_field in self._draws.items()
            for name, draws in by_field.items()
        }
        return pd.DataFrame.from_dict(rows, "index").rename_axis(["quantity", "field"])

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each `field` minus each earlier one (`reference`), with `prob_positive`."""
        rows = {}
        for quantity, by_field in self._draws.items():
            for (reference, first), (name, second) in combinations(by_field.items(), 2):
                size = max(first.size, second.size)
                difference = np.resize(second, size) - np.resize(first, size)
                probability = np.mean(difference > 0) if size > 1 else np.nan
                rows[quantity, name, reference] = self._summarize_draws(difference) | {
                    "prob_positive": probability
                }
        return pd.DataFrame.from_dict(rows, "index").rename_axis(["quantity", "field", "reference"])

    @property
    def main_quantities(self) -> list[str]:
        """The quantities that the figure and the printout's differences show."""
        return [quantity for quantity in _MAIN_QUANTITIES if quantity in self._draws]

    def summary(self) -> pd.DataFrame:
        """Get `table`: `mean`, `lower` and `upper`, by quantity and field."""
        return self.table

    def _summarize_draws(self, draws: np.ndarray) -> dict[str, float]:
        tails = [(1 - self.level) / 2, (1 + self.level) / 2]
        lower, upper = np.quantile(draws, tails) if draws.size > 1 else (np.nan, np.nan)
        return {"mean": float(draws.mean()), "lower": float(lower), "upper": float(upper)}

    def findings(self) -> list[str]:
        """The largest clear differences in mean power and in selection, in sentences."""
        if self.differences["lower"].isna().all():
            return ["None of these fields has draws, so their differences have no intervals."]
        sentences = []
        for quantity in ("mean_power", "selection_ratio"):
            rows = self.differences[self.differences.index.isin([quantity], "quantity")]
            title = QUANTITY_TITLES[quantity]
            clear = rows[(rows["lower"] > 0) | (rows["upper"] < 0)]
            if clear.empty and not rows.empty:
                sentences.append(f"{title} shows no clear difference between any two fields.")
            largest = clear.sort_values("mean", key=abs, ascending=False).head(_MAX_FINDINGS)
            for (_, name, reference), mean, lower, upper, _ in largest.itertuples():
                interval = format_interval(
                    abs(mean), *sorted(np.abs([lower, upper])), level=self.level
                )
                direction = "higher" if mean > 0 else "lower"
                sentences.append(
                    f'{title} is {direction} in "{name}" than in "{reference}", by {interval}.'
                )
        if any(not isinstance(field, CorpusFit) for field in self.fields.values()):
            sentences.append(
                "A prior counts as known exactly, so differences from it are too certain."
            )
        return sentences

    def to_dict(self) -> dict[str, Any]:
        """The tables and findings, as plain data."""
        return {
            "level": self.level,
            "alpha": self.alpha,
            "fields": self.table.reset_index().to_dict("records"),
            "differences": self.differences.reset_index().to_dict("records"),
            "findings": self.findings(),
        }

    def _build_tables(self) -> list[TableSpec]:
        by_field = (
            _format_by_quantity(self.table)
            .unstack()
            .reindex(index=list(self._draws), columns=list(self.fields))
        )
        note = f"Posterior means, with {100 * self.level:g}% credible intervals."
        main = self.differences[self.differences.index.isin(self.main_quantities, "quantity")]
        probabilities = main["prob_positive"].map("{:.2f}".format, na_action="ignore")
        differences = pd.DataFrame(
            {"difference": _format_by_quantity(main), "prob_positive": probabilities}
        )
        labels = [(quantity, f"{name} - {reference}") for quantity, name, reference in main.index]
        differences.index = pd.MultiIndex.from_tuples(labels)
        return [
            TableSpec("Each field", by_field.fillna(""), note),
            TableSpec("Differences", differences, note),
        ]

    def build_printout(self) -> list[Block]:
        return [*self._build_tables(), self.findings()]

    def build_report(self) -> Report:
        caption = f"Dots are posterior means, and bars {100 * self.level:g}% credible intervals."
        figure = FigureSpec("The fields side by side", caption, "fields", self, wide=True)
        section = ReportSection([figure], self._build_tables(), self.findings())
        fits = {name: fit for name, fit in self.fields.items() if isinstance(fit, CorpusFit)}
        lead = f"Each field is described before selection, with significance at p < {self.alpha:g}."
        return Report("Fields compared", lead, section, fits)


def _format_by_quantity(table: pd.DataFrame) -> pd.Series:
    """Each row's estimate and interval, with the same decimals within a quantity."""
    groups = table[ESTIMATE_COLUMNS].groupby("quantity", sort=False)
    return pd.concat(pd.Series(format_intervals(rows), rows.index) for _, rows in groups)


def compare_fields(fields: Mapping[str, PriorLike], *, level: float = 0.95) -> FieldComparison:
    """Compare several literatures, with credible intervals for their differences.

    The fits are taken to be independent. One with groups stands for its corpus as a whole.

    Parameters
    ----------
    fields : mapping
        From 2 to 30 fields, by name: each a result of `fit_corpus`, a saved one, or a prior on the
        SNR. Priors are described at the fits' `alpha`.
    level : float, default 0.95
        The probability in each credible interval.

    Returns
    -------
    FieldComparison
        With the DataFrames `table` and `differences`.

    Raises
    ------
    InputError
        If a field is not a corpus fit or a proper prior, or the fits differ in `alpha`.

    Examples
    --------
    >>> comparison = zs.compare_fields({"trials": "cochrane", "psychology": "psychology"})
    >>> comparison.table.loc["mean_power", "mean"].round(2).to_dict()
    {'trials': 0.28, 'psychology': 0.33}
    """
    if (
        not isinstance(fields, Mapping)
        or not 2 <= len(set(map(str, fields))) == len(fields) <= MAX_FIELDS
    ):
        raise InputError(
            f"fields must name from 2 to {MAX_FIELDS} fits or priors, as in "
            '{"mine": fit, "trials": "cochrane"}.'
        )
    opened = {str(name): _open_field(str(name), source) for name, source in fields.items()}
    alphas = sorted({field.alpha for field in opened.values() if isinstance(field, CorpusFit)})
    if len(alphas) > 1:
        raise InputError(
            f"The fits must share alpha, since power depends on it; they have {alphas}."
        )
    return FieldComparison(opened, check_proportion("level", level), alphas[0] if alphas else ALPHA)


def _open_field(name: str, source: PriorLike) -> CorpusFit | Distribution:
    try:
        opened = resolve_prior_source(source)
        if isinstance(opened, CorpusFit):
            return opened
        if not (prior := as_prior(opened)).proper:
            raise InputError("the flat prior describes no field.")
    except InputError as error:
        raise InputError(f"Field {name!r}: {error}") from error
    return prior
