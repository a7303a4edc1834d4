"""The fit of a field's z-values."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.fits.base import Fit, Report
from zshrink.fits.specs import ESTIMATE_COLUMNS, FigureSpec, ReportSection, build_estimates_table
from zshrink.fits.tree import flatten_draws
from zshrink.models.corpus.calculator import build_calculator_entry, build_calculator_table
from zshrink.models.corpus.classes import select_measure, warn_outside_range
from zshrink.models.corpus.distribution import PublishedDistribution
from zshrink.models.corpus.effect_prior import build_effect_prior
from zshrink.models.corpus.presentation import (
    FIELD_TITLES,
    FIGURE_TEXTS,
    QUANTITY_TITLES,
    describe_components,
    describe_summary,
)
from zshrink.models.corpus.stored_fit import StoredCorpusFit
from zshrink.priors.mixture import NormalMixture
from zshrink.studies.table import Studies

type PriorParts = list[tuple[NormalMixture, np.ndarray]]

_POOLED_DRAWS = 200


class CorpusFit(StoredCorpusFit):
    """The result of `fit_corpus`: a field's `prior` on the SNR, and what it implies.

    The summary has the quantities of `describe_field`, and `selection_ratio` if it was fitted.
    """

    report_title = "How much to believe of this field's results"
    kind = "corpus"
    FIELD_QUANTITIES: ClassVar = tuple(FIELD_TITLES)

    # The priors

    @property
    def prior(self) -> NormalMixture:
        """The prior before selection, averaged over the draws.

        A new study's posterior under it already allows for uncertainty about the prior.
        """
        return self.overall_prior

    @cached_property
    def overall_prior(self) -> NormalMixture:
        """The prior of the corpus as a whole, which the summary describes."""
        if not self.record.details.component_count:
            return self._build_mixture(self.get_draws("weights").mean(axis=(0, 1)))
        weights, (means, sds), _ = self.mixture_draws(_POOLED_DRAWS)
        return NormalMixture(weights.ravel() / len(weights), means.ravel(), sds.ravel())

    def prior_for(
        self, group: object = None, se: float | None = None, measure: str | None = None
    ) -> NormalMixture:
        """One study's prior. Only a `GroupedFit` has priors that differ."""
        self._refuse_group(group)
        return self.prior

    def priors_for(self, studies: Studies, group: object = None) -> PriorParts:
        """Each prior that applies to `studies`, with the positions of its rows."""
        se = studies.table["se"].to_numpy(float)
        if se_range := self.record.details.se_range:
            consequence = "The prior comes from studies of another precision, or in other units."
            warn_outside_range(se, np.broadcast_to(np.c_[se_range], (2, se.size)), consequence)
        return [(self.prior_for(group), np.arange(len(studies)))]

    def iterate_distributions(
        self, studies: Studies, group: object = None, max_draws: int | None = None
    ) -> Iterator[tuple[PublishedDistribution, np.ndarray]]:
        """The parts of `priors_for`, each with the same draws of its mixture and selection."""
        yield self.build_distribution(self.thin_draws(max_draws)), np.arange(len(studies))

    def prior_draws_for(
        self, studies: Studies, group: object = None, max_draws: int = 400
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """The parts of `priors_for`, as draws of the weights, the means, the SDs and the rows."""
        for distribution, rows in self.iterate_distributions(studies, group, max_draws):
            yield distribution.weights, *distribution.components, rows

    def to_effect_prior(
        self,
        group: object = None,
        measure: str | None = None,
        *,
        se: float | None = None,
        unit_se: float | None = None,
    ) -> NormalMixture:
        """Convert the prior to the effect's units, over the corpus's standard errors.

        Parameters
        ----------
        group : object, optional
            For a fit with groups, one of them. By default all, in proportion to their sizes.
        measure : str, optional
            The effect measure, if there are several.
        se : float, optional
            Only for studies like the corpus's with this standard error.
        unit_se : float, optional
            Only for studies whose se would be this with one unit per arm, as their baseline rate
            or SD implies. It matters only if the corpus has the arms' sizes.

        Returns
        -------
        NormalMixture
            The distribution of the true effects, with ratios on the log scale.

        Raises
        ------
        InputError
            If the fit has no standard errors, or it has several measures and none is named.
        """
        classes = self.select_effect_classes(group, measure)
        quantiles = self._constants["class_se_quantiles"][classes.index]
        return build_effect_prior(self.prior_for, classes, quantiles, se, unit_se)

    def select_effect_classes(self, group: object, measure: str | None) -> pd.DataFrame:
        """The rows of `classes` that `to_effect_prior` averages over, which have one measure."""
        classes = self._select_group(group).dropna(subset="se_min")
        if classes.empty or "class_se_quantiles" not in self._constants:
            raise InputError(
                "An effect prior needs the corpus's standard errors, and this fit has none stored. "
                "Fit the corpus again, with its estimates and standard errors."
            )
        return select_measure(classes, measure)

    def _select_group(self, group: object) -> pd.DataFrame:
        self._refuse_group(group)
        return self.classes

    def _refuse_group(self, group: object) -> None:
        if group is not None and self.record.details.by is None:
            raise InputError("group= needs a fit with groups: fit_corpus(..., by=COLUMN).")

    # The printout and the report

    def findings(self) -> list[str]:
        details = self.record.details
        sentences = [*describe_summary(self.summary()), *details.decisions]
        if not self.has_draws:
            sentences.append(f"The maximised log likelihood is {self.log_likelihood:,.2f}.")
        if details.component_count:
            weights, components, _ = self.mixture_draws()
            sentences.append(describe_components(weights, components, self.signed))
        return sentences

    def build_report(self) -> Report:
        calculator = build_calculator_table(
            self.prior, self._build_calculator_entries(), self.alpha
        )
        return replace(super().build_report(), calculator=calculator)

    def _build_calculator_entries(self) -> list[dict[str, Any]]:
        return [build_calculator_entry("", [self.prior], self.record.details.se_range)]

    def build_report_section(self) -> ReportSection:
        table = self.summary()[ESTIMATE_COLUMNS].filter(QUANTITY_TITLES, axis=0)
        figures = [
            FigureSpec(*texts, plot, self)
            for plot, texts in FIGURE_TEXTS.items()
            if plot != "selection_function" or self.record.details.selection
        ]
        return ReportSection(
            figures, [build_estimates_table("The field in numbers", table.rename(QUANTITY_TITLES))]
        )

    def build_comparison_figures(self, fits: Mapping[str, Fit[Any]]) -> list[FigureSpec]:
        return [FigureSpec(*FIGURE_TEXTS["shrinkage"], "shrinkage", fits)]

    def select_parameter_draws(self) -> dict[str, np.ndarray]:
        """The selection ratio, then the free SDs or else the largest weights, by mean and SD."""
        details = self.record.details
        draws = {"selection_ratio": self.get_draws("selection_ratio")} if details.selection else {}
        if details.component_count:
            names = ["tau", "weights"] if details.component_count > 1 else ["tau"]
            return draws | flatten_draws(self.tree.children["posterior"], names)
        weights = self.get_draws("weights")
        means, sds = self._constants["mu"], self._constants["tau"]
        ranked = np.argsort(-weights.mean(axis=(0, 1)) * (self.signed | (means >= 0)))
        return draws | {
            f"weight[{means[k]:.2g}, {sds[k]:.2g}]": weights[..., k] for k in ranked[:4]
        }

    def select_compared_quantities(self, quantities: list[str]) -> list[str]:
        return ["median_power", "shrinkage_at_2"]
