"""The fit of a field whose prior depends on a study's group, its precision, or both."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from zshrink.errors import InputError, warn
from zshrink.fits.sentences import join_names
from zshrink.fits.specs import FigureSpec, ReportSection, TableSpec
from zshrink.models.corpus.calculator import build_calculator_entry
from zshrink.models.corpus.cells import (
    LABEL_SEPARATOR,
    format_group,
    interpolate_knots,
    read_groups,
)
from zshrink.models.corpus.classes import (
    MAX_SE_EXTRAPOLATION,
    UNKNOWN,
    find_classes,
    get_se_ranges,
    warn_outside_range,
)
from zshrink.models.corpus.distribution import PublishedDistribution
from zshrink.models.corpus.model import WeightDesign
from zshrink.models.corpus.precision import compute_scale_index
from zshrink.models.corpus.quantities import GROUP_QUANTITIES, PRECISION_QUANTITIES
from zshrink.models.corpus.result import CorpusFit, PriorParts
from zshrink.models.corpus.stored_fit import DrawsByName
from zshrink.priors.mixture import NormalMixture
from zshrink.studies.grouping import MISSING, normalize_label
from zshrink.studies.problems import count_rows
from zshrink.studies.table import Studies
from zshrink.utils.codes import split_rows_by_code
from zshrink.utils.validation import check_positive

_LOG_SCALE_STEP = 0.1  # studies whose predicted log scales are this close share a prior
_MAX_INDEX_STEP = 0.2
_FORMAT_1_INDEX_STEP = 0.05


class _Part(NamedTuple):
    """Studies that share a prior. `group` may be `UNKNOWN`, and the scale `index` NaN."""

    group: int
    scale_index: float
    rows: np.ndarray


class GroupedFit(CorpusFit):
    """A `CorpusFit` with a prior for each study, which `shrink(..., snr_prior=fit)` uses.

    Rows of the summary without a group describe the corpus as a whole.
    """

    kind = "grouped"

    @property
    def by(self) -> str | list[str] | None:
        """The column or columns that define the groups."""
        return self.record.details.by

    @property
    def by_precision(self) -> bool:
        """Whether the prior varies with the standard error."""
        return bool(self.record.details.by_precision)

    @cached_property
    def prior(self) -> NormalMixture:
        """The population's prior: for a study of unknown precision, from a new group."""
        return self._build_mixture(self._constants["new_group_weights"])

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Each group's effective size and range of se, and its posterior means."""
        table = self.classes.groupby("group").agg({"size": "sum", "se_min": "min", "se_max": "max"})
        name = LABEL_SEPARATOR.join(self.record.details.columns) or None
        table.index = pd.Index(self._constants["group"].tolist(), name=name)
        for quantity in (*GROUP_QUANTITIES, "group_selection_ratio", *PRECISION_QUANTITIES):
            if quantity in self.record.reported:
                table[quantity.removeprefix("group_")] = self.get_draws(quantity).mean(axis=(0, 1))
        return table

    def prior_for(
        self, group: object = None, se: float | None = None, measure: str | None = None
    ) -> NormalMixture:
        """Get one study's prior.

        Parameters
        ----------
        group : object, optional
            Its group; for several columns, a tuple. Without a known one, the result is `prior`.
        se : float, optional
            Its standard error. Without one, or far outside the corpus's range, the result is the
            average over the group's studies.
        measure : str, optional
            Its effect measure, which `se` needs if the group has several.

        Returns
        -------
        NormalMixture
        """
        self._refuse_group(group)
        code = np.array([self._find_group_code(group)])
        values = np.array([np.nan if pd.isna(se) else check_positive("se", se)])
        rows = find_classes(self.classes, code, pd.Series([measure]))
        return self._build_prior(self._partition_studies(code, rows, values)[0])

    def priors_for(self, studies: Studies, group: object = None) -> PriorParts:
        codes, cause = self._find_group_codes(studies, group)
        if (is_new := (codes == UNKNOWN) & studies.usable).any():
            known = join_names(list(self.groups.index), 12)
            count = f" ({count_rows(is_new)})" if len(studies) > 1 else ""
            warn(f"{cause}, so the population's prior is used{count}. Its groups are: {known}.")
        rows = find_classes(self.classes, codes, studies.measure)
        se = studies.table["se"].to_numpy(float)
        consequence = "The prior comes from studies of another precision, or in other units."
        if self.by_precision:
            consequence = (
                f"Within a factor of {MAX_SE_EXTRAPOLATION:g} it gets the prior of the nearest "
                "end, and beyond that, as when units differ, the overall prior."
            )
        warn_outside_range(se, get_se_ranges(self.classes, rows), consequence)
        return [(self._build_prior(p), p.rows) for p in self._partition_studies(codes, rows, se)]

    def iterate_distributions(
        self, studies: Studies, group: object = None, max_draws: int | None = None
    ) -> Iterator[tuple[PublishedDistribution, np.ndarray]]:
        codes, _ = self._find_group_codes(studies, group)
        rows = find_classes(self.classes, codes, studies.measure)
        parts = self._partition_studies(codes, rows, studies.table["se"].to_numpy(float))
        return self._iterate_part_distributions(self.thin_draws(max_draws), parts)

    def iterate_class_distributions(
        self, draws: DrawsByName, rows: np.ndarray, se: np.ndarray
    ) -> Iterator[tuple[PublishedDistribution, np.ndarray]]:
        """As `iterate_distributions`, for studies given by their `rows` in `classes`."""
        parts = self._partition_studies(self.classes["group"].to_numpy()[rows], rows, se)
        return self._iterate_part_distributions(draws, parts)

    def _iterate_part_distributions(
        self, draws: DrawsByName, parts: list[_Part]
    ) -> Iterator[tuple[PublishedDistribution, np.ndarray]]:
        for part in parts:
            if part.group == UNKNOWN:
                distribution = self.build_distribution(draws)
            elif "deviation" not in draws:  # format 1 kept only mean weights by group
                weights = np.broadcast_to(self._get_weights(part), draws["weights"].shape)
                distribution = self.build_distribution({**draws, "weights": weights})
            elif np.isnan(part.scale_index):
                is_own = self._layout.cell_group == part.group
                strata = self._layout.knot_proportions[self._layout.cell_stratum[is_own]]
                proportions = np.average(strata, axis=0, weights=self.counts.cell_sizes[is_own])
                distribution = self._build_group_distribution(draws, part.group, proportions)
            else:
                proportions = interpolate_knots(np.array(part.scale_index), self._layout.knots)
                distribution = self._build_group_distribution(draws, part.group, proportions)
            yield distribution, part.rows

    def build_cell_distribution(self, draws: DrawsByName, cell: int) -> PublishedDistribution:
        if "deviation" not in draws:
            return self.build_distribution(draws)
        proportions = self._layout.knot_proportions[self._layout.cell_stratum[cell]]
        return self._build_group_distribution(draws, self._layout.cell_group[cell], proportions)

    def _build_group_distribution(
        self, draws: DrawsByName, group: int, knot_proportions: np.ndarray
    ) -> PublishedDistribution:
        names = ("knot_scaling", "weight_basis", "knot_covariates")
        design = WeightDesign(*map(self._constants.__getitem__, names))
        weights = design.mix_strata(knot_proportions[None]).compute_weights(
            draws["population_weights"], draws["deviation"][:, group], 0
        )
        return self._assemble_distribution(draws, weights, draws["group_coefficients"][:, group])

    # Finding each study's prior

    @cached_property
    def _code_by_label(self) -> dict[str, int]:
        return {normalize_label(label): code for code, label in enumerate(self._constants["group"])}

    @property
    def _index_step(self) -> float:
        sd = self.record.details.log_scale_sd
        return min(_LOG_SCALE_STEP / sd, _MAX_INDEX_STEP) if sd else _FORMAT_1_INDEX_STEP

    def _find_group_code(self, group: object) -> int:
        if self.by is None:
            return 0
        if group is None:
            return UNKNOWN
        return self._code_by_label.get(normalize_label(format_group(group)), UNKNOWN)

    def _find_group_codes(self, studies: Studies, group: object) -> tuple[np.ndarray, str]:
        """Each study's group, and why some are `UNKNOWN` if they are."""
        self._refuse_group(group)
        columns = self.record.details.columns
        name = " and ".join(columns)
        if self.by is None or group is not None:
            codes = np.full(len(studies), self._find_group_code(group))
            return codes, f"The corpus has no {name} {format_group(group)!r}"
        try:
            groups = read_groups(studies, columns)
        except InputError:
            return np.full(len(studies), UNKNOWN), f"No {name} was given (as a column, or group=)"
        codes = np.array([self._find_group_code(label) for label in groups.labels])
        return codes[groups.codes], f"The corpus has no {name} {groups.labels[codes.argmin()]!r}"

    def _select_group(self, group: object) -> pd.DataFrame:
        self._refuse_group(group)
        if group is None:
            return self.classes
        if (code := self._find_group_code(group)) == UNKNOWN:
            known = join_names(list(self.groups.index), 12)
            raise InputError(f"The corpus has no group {group!r}. Its groups are: {known}.")
        return self.classes[self.classes["group"] == code]

    def _partition_studies(
        self, codes: np.ndarray, rows: np.ndarray, se: np.ndarray
    ) -> list[_Part]:
        """`codes` are the studies' groups, and `rows` their classes."""
        if not self.by_precision:
            parts = split_rows_by_code(codes - UNKNOWN)
            return [_Part(codes[own[0]], np.nan, own) for own in parts]
        low, high = get_se_ranges(self.classes, rows)
        is_comparable = (se * MAX_SE_EXTRAPOLATION >= low) & (se <= high * MAX_SE_EXTRAPOLATION)
        steps = np.full(se.size, np.nan)
        index = compute_scale_index(self.classes, rows[is_comparable], se[is_comparable])
        steps[is_comparable] = np.round(index / self._index_step)
        step_codes, distinct = pd.factorize(steps, use_na_sentinel=False)
        parts = split_rows_by_code((codes - UNKNOWN) * distinct.size + step_codes)
        return [_Part(codes[own[0]], steps[own[0]] * self._index_step, own) for own in parts]

    def _get_weights(self, part: _Part) -> np.ndarray:
        if np.isnan(part.scale_index):
            return self._constants["group_weights"][part.group]
        proportions = interpolate_knots(np.array(part.scale_index), self._constants["knot_index"])
        return proportions @ self._constants["knot_weights"][part.group]

    def _build_prior(self, part: _Part) -> NormalMixture:
        return self.prior if part.group == UNKNOWN else self._build_mixture(self._get_weights(part))

    # The printout and the report

    def name_classes(self) -> pd.Series:
        """Each class's group and measure, as far as they distinguish it."""
        measures = self.classes["measure"]
        if not self.classes["group"].duplicated().any():
            return self.classes["label"].fillna("")
        if self.by is None:
            return measures.replace(MISSING, "Unknown measure")
        return self.classes["label"] + LABEL_SEPARATOR + measures

    def _build_calculator_entries(self) -> list[dict[str, Any]]:
        """An entry for each class, the largest first."""
        classes = self.classes.assign(name=self.name_classes())
        entries = []
        for _, own in classes.sort_values("size", ascending=False, kind="stable").iterrows():
            se_range = [own["se_min"], own["se_max"]] if own["se_min"] > 0 else None
            overall = self._build_prior(_Part(own["group"], np.nan, np.arange(0)))
            entry = build_calculator_entry(own["name"], [overall], se_range)
            if self.by_precision and se_range and own["slope"]:
                # The weights are linear in the step, except where they pass a knot.
                limits = np.array([own["log_se_low"], own["log_se_high"]]) - own["log_se_mean"]
                ends = np.sort(np.round((own["offset"] + own["slope"] * limits) / self._index_step))
                knots = self._constants["knot_index"] / self._index_step
                steps = np.unique(np.r_[np.floor(knots), np.ceil(knots), ends].clip(*ends))
                parts = (
                    _Part(own["group"], step * self._index_step, np.arange(0)) for step in steps
                )
                table = build_calculator_entry("", list(map(self._build_prior, parts)), None)
                entry |= {
                    "weights": table["weights"],
                    "overall_weights": entry["weights"][0],
                    "steps": steps.tolist(),
                    "origin": own["log_se_mean"] - own["offset"] / own["slope"],
                    "width": self._index_step / own["slope"],
                }
            entries.append(entry)
        if len(entries) > 1 or self.by is not None:
            entries.append(build_calculator_entry("None of these", [self.prior], None))
        return entries

    def build_report_section(self) -> ReportSection:
        section = super().build_report_section()
        if self.by_precision:
            caption = "The factor for an estimate with z = 2, from precise studies to noisy ones."
            title = "Shrinkage by standard error"
            section.figures.insert(0, FigureSpec(title, caption, "shrinkage_by_precision", self))
        if self.by is not None:
            caption = "The factor for an estimate with z = 2. The dotted line is the corpus's."
            title = "Shrinkage by group"
            section.figures.insert(0, FigureSpec(title, caption, "shrinkage_by_group", self))
            groups = self.groups.round({"size": 0}).astype({"size": int})
            section.tables.append(TableSpec("Each group", groups))
        return section

    def _build_summary_tables(self) -> list[pd.DataFrame]:
        if self.by is None:
            return super()._build_summary_tables()
        summary = self.summary()
        groups = self.groups.drop(columns=["se_min", "se_max"])
        groups = groups.round({"size": 0}).astype({"size": int})
        groups.columns = groups.columns.str.replace("shrinkage_at_2_", "at_")
        return [summary[~summary.index.str.contains("[", regex=False)], groups]

    def findings(self) -> list[str]:
        sentences = super().findings()
        groups = self.groups
        if len(groups) > 1:
            factor = groups["shrinkage_at_2"]
            sentences.append(
                f"By {groups.index.name}, the factor at z = 2 runs from {factor.min():.2f} "
                f"({factor.idxmin()}) to {factor.max():.2f} ({factor.idxmax()})."
            )
        if self.by_precision:
            ends = groups[list(PRECISION_QUANTITIES)]
            small, large = np.average(ends, axis=0, weights=groups["size"])
            verb = "averages" if len(self.classes) > 1 else "is"
            sentences.append(
                f"The factor at z = 2 {verb} {small:.2f} for a small se and {large:.2f} for a "
                "large one (one SD of log se either side of the mean)."
            )
        return [*sentences, "Pass this fit itself as snr_prior to give each study its own prior."]
