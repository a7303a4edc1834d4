"""One study under one or several priors: what its paragraph, table and figure share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from zshrink.errors import InputError
from zshrink.fits.loading import PriorLike
from zshrink.shrinkage.arguments import build_studies_from_arguments
from zshrink.shrinkage.shrink import RATIO_COLUMNS, ShrinkOptions, compute_shrinkage_columns
from zshrink.shrinkage.study_prior import StudyPriors, choose_priors
from zshrink.shrinkage.threshold import name_measure
from zshrink.studies.arms import MEASURES, get_form
from zshrink.studies.read import read_studies
from zshrink.studies.table import Studies
from zshrink.utils.formatting import (
    format_aligned,
    format_lifts,
    format_names,
    format_number,
    format_percent,
)
from zshrink.utils.validation import check_choice

type PriorList = PriorLike | Sequence[PriorLike] | None
type Measure = Literal["HR", "OR", "RR", "RD", "MD", "SMD"]

MAX_PRIORS = 20
_EFFECT_COLUMNS = ["post_mean", "post_sd", "post_median", "post_lower", "post_upper"]
_LIFT_COLUMNS = ["lift", "lift_lower", "lift_upper", "lift_mean"]


@dataclass(frozen=True)
class StudyAnalysis:
    """One study, with its one-row table from `shrink` under each prior.

    `typed_interval` holds the confidence limits that the user gave, if any, at `options.level`.
    """

    studies: Studies
    priors: list[StudyPriors]
    options: ShrinkOptions
    tables: list[pd.DataFrame]
    typed_interval: tuple[float, float] | None = None

    @cached_property
    def rows(self) -> list[pd.Series]:
        return [table.iloc[0] for table in self.tables]

    @property
    def is_ratio(self) -> bool:
        return bool(pd.notna(self.rows[0].get("post_ratio")))

    @property
    def is_signed(self) -> bool:
        return bool(self.studies.signed[0])

    @property
    def quantity(self) -> str:
        """What the posterior is of, such as "true hazard ratio"."""
        name = name_measure(self.studies)
        if self.studies.is_ratio[0] and not self.is_ratio and pd.notna(self.rows[0]["se"]):
            name = f"log {name}"
        name = f"true {name}" if pd.notna(self.rows[0]["se"]) else name
        return name if self.is_signed else f"{name} in the reported direction"

    @property
    def reported(self) -> np.ndarray:
        """The estimate and its confidence limits; ratios as ratios, and z if there is no se."""
        estimate, se, z = self.rows[0][["estimate", "se", "z"]]
        if np.isnan(se):
            estimate, se = z, 1
        if np.isinf(estimate):  # a table with an empty cell
            return np.full(3, np.nan)
        half_width = se * stdtrit(self.studies.df[0], (1 + self.options.level) / 2)
        values = (estimate if self.is_signed else abs(estimate)) + half_width * np.array([0, -1, 1])
        with np.errstate(over="ignore"):
            values = np.exp(values) if self.is_ratio else values
        return np.r_[values[0], self.typed_interval or values[1:]]

    @property
    def summary_columns(self) -> list[str]:
        """The columns of the point estimate and its limits; medians if any prior gives no mean."""
        if self.is_ratio:
            return list(RATIO_COLUMNS)
        has_means = all(np.isfinite(row["post_mean"]) for row in self.rows)
        return ["post_mean" if has_means else "post_median", "post_lower", "post_upper"]

    def format_reported(self) -> list[str]:
        """`reported` as text."""
        if self.is_ratio:
            return format_ratios(self.reported)
        return format_aligned(self.reported, np.ptp(self.reported) / 4, minus="-")

    def format_row(self, row: pd.Series) -> dict[str, str]:
        """Each number of `row` as text. Sentences, tables and figures all use these digits."""
        numbers = row.loc["post_mean":"prior"].iloc[:-1].dropna()
        texts = {
            name: format_percent(value)
            if name.startswith(("prob", "power"))
            else format_number(value)
            for name, value in numbers.items()
        }
        distances = abs(row[["post_lower", "post_upper"]] - row["post_median"])
        width = min(row["post_sd"], *distances) or row["post_sd"]
        effects = format_aligned(row[_EFFECT_COLUMNS], width, minus="-")
        texts |= zip(_EFFECT_COLUMNS, effects, strict=True)
        if self.is_ratio:
            texts |= zip(RATIO_COLUMNS, format_ratios(row[list(RATIO_COLUMNS)]), strict=True)
        if "lift" in numbers:
            texts |= zip(_LIFT_COLUMNS, format_lifts(row[_LIFT_COLUMNS]), strict=True)
        return {name: texts[name] for name in numbers.index}

    def tabulate_texts(self) -> pd.DataFrame:
        """A column of formatted numbers for each prior, with any ratios first."""
        texts = [self.format_row(row) for row in self.rows]
        table = pd.DataFrame(texts, label_priors(self.priors)).T.fillna("")
        return table.sort_index(key=lambda names: ~names.isin(RATIO_COLUMNS), kind="stable")

    def add_priors(self, snr_priors: Sequence[PriorLike]) -> StudyAnalysis:
        """The same analysis, also under those of `snr_priors` that it lacks."""
        known = {(prior.name, prior.on_effect) for prior in self.priors}
        added = choose_each_prior(self.studies, {"snr_prior": snr_priors})
        added = [prior for prior in added if (prior.name, False) not in known]
        tables = [compute_shrinkage_columns(self.studies, prior, self.options) for prior in added]
        return replace(self, priors=self.priors + added, tables=self.tables + tables)


def analyze_study(arguments: Mapping[str, Any], studies: Studies | None = None) -> StudyAnalysis:
    """Analyze the study that `arguments`, the `locals()` of `explain` or the like, describe."""
    studies = build_studies_from_arguments(arguments) if studies is None else studies
    if len(studies) != 1:
        raise InputError(f"Give one study, not {len(studies):,}. For many, use shrink.")
    if (measure := arguments.get("measure")) is not None:
        studies = _apply_measure(studies, measure)
    options = read_options(arguments)
    priors = choose_each_prior(studies, arguments)
    tables = [compute_shrinkage_columns(studies, prior, options) for prior in priors]
    limits = np.ravel(arguments["ci"])
    is_typed = limits.dtype.kind in "if" and (arguments.get("ci_level") or 0.95) == options.level
    typed_interval = tuple(np.sort(limits).tolist()) if is_typed else None
    return StudyAnalysis(studies, priors, options, tables, typed_interval)


def _apply_measure(studies: Studies, measure: Measure) -> Studies:
    """Compute `measure` from the study's arms; without arms, name its ratio."""
    check_choice("measure", measure, Measure)
    arms = next((own for own in (studies.counts, studies.means) if own is not None), None)
    if arms is not None:
        choices = MEASURES[get_form("OR" if arms is studies.counts else "MD")]
        if measure not in choices:
            raise InputError(f"These arms give {format_names(choices)}, not measure={measure!r}.")
        return replace(read_studies(arms, measure=measure), source=studies.source)
    if studies.is_ratio[0] != (measure in ("HR", "OR", "RR")):
        needed = "an estimate or arms" if studies.is_ratio[0] else "ratio= or arms"
        raise InputError(f"measure={measure!r} needs {needed}.")
    return replace(studies, measure=pd.Series(measure, studies.table.index))


def read_options(arguments: Mapping[str, Any]) -> ShrinkOptions:
    names = [field.name for field in fields(ShrinkOptions) if field.name in arguments]
    return ShrinkOptions(**{name: arguments[name] for name in names})


def choose_each_prior(studies: Studies, arguments: Mapping[str, Any]) -> list[StudyPriors]:
    """The studies' priors for each prior that `arguments` lists; the default if it lists none."""

    def to_list(priors: PriorList) -> list[PriorLike]:
        if isinstance(priors, Sequence) and not isinstance(priors, str):
            return list(dict.fromkeys(priors))
        return [] if priors is None else [priors]

    pairs: list[tuple[PriorLike | None, PriorLike | None]]
    pairs = [(prior, None) for prior in to_list(arguments["snr_prior"])]
    pairs += [(None, prior) for prior in to_list(arguments.get("effect_prior"))]
    if len(pairs) > MAX_PRIORS:
        raise InputError(f"At most {MAX_PRIORS} priors can be compared, not {len(pairs):,}.")
    direction = arguments.get("direction", "positive")
    group = arguments.get("group")
    return [choose_priors(studies, *pair, direction, group) for pair in pairs or [(None, None)]]


def label_priors(priors: Sequence[StudyPriors]) -> list[str]:
    """A short name for each prior, numbered where two would be the same."""
    names = [f"{prior.name} on effect" if prior.on_effect else prior.name for prior in priors]
    if len(set(names)) == len(names):
        return names
    return [f"{number}: {name}" for number, name in enumerate(names, 1)]


def format_ratios(values: pd.Series | np.ndarray) -> list[str]:
    """A ratio and its limits, with two decimals or as many more as a narrow interval needs."""
    center, lower, upper = values
    return format_aligned(values, min(upper - lower, max(center / 4, 1)), is_ratio=True, minus="-")
