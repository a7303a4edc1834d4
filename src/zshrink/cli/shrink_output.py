"""The output of `zshrink shrink`, under one prior or several."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from zshrink.cli.output import print_table, print_text
from zshrink.shrinkage.analysis import StudyAnalysis, choose_each_prior, label_priors, read_options
from zshrink.shrinkage.explanation import describe_analysis
from zshrink.shrinkage.shrink import RATIO_COLUMNS, compute_shrinkage_columns
from zshrink.shrinkage.study_prior import StudyPriors
from zshrink.studies.problems import count_rows
from zshrink.studies.table import Studies, append_columns

if TYPE_CHECKING:
    from zshrink.fits.base import Report

MAX_ROWS_SHOWN = 50
MAX_ROWS_REPORTED = 1000
REPORTED = ["estimate", "se", "ratio", "z", "z_min", "z_max"]
EFFECTS = ["post_mean", "post_median", "post_lower", "post_upper"]
PROBABILITIES = ["prob_sign", "prob_replicate", "prob_replicate_exact"]
PROBABILITIES += ["prob_replicate_independent", "prob_above", "prob_below"]
AB_TEST = ["lift", "lift_mean", "prob_win", "expected_loss"]


@dataclass(frozen=True)
class StudyOutput:
    """The output for one study."""

    analysis: StudyAnalysis

    @property
    def priors(self) -> list[StudyPriors]:
        return self.analysis.priors

    def build_table(self) -> pd.DataFrame:
        """A row for each prior."""
        source = self.analysis.studies.source
        return pd.concat([append_columns(source, table) for table in self.analysis.tables])

    def print_summary(self) -> None:
        print_text(describe_analysis(self.analysis))
        print()
        print_table(self.analysis.tabulate_texts())
        if scale := self._describe_scale():
            print_text(scale)
        print()

    def build_report(self, remarks: list[str]) -> Report:
        from zshrink.fits.base import Report
        from zshrink.fits.specs import FigureSpec, ReportSection, TableSpec

        caption = "The result as reported, and its posterior under each prior."
        results = ReportSection(
            [
                FigureSpec(
                    "Prior sensitivity", caption, "prior_sensitivity", self.analysis, wide=True
                )
            ],
            [TableSpec("The posterior", self.analysis.tabulate_texts(), self._describe_scale())],
            [describe_analysis(self.analysis)],
        )
        sections = {"Assumptions": ReportSection(findings=remarks)}
        lead = f"The posterior of the {self.analysis.quantity}."
        return Report("One study, shrunk", lead, results, {}, sections)

    def _describe_scale(self) -> str:
        row = self.analysis.rows[0]
        scale = "logs of the ratio" if self.analysis.is_ratio else row.get("note")
        sentences = [f"post_mean to post_upper are {scale}."] if scale else []
        return " ".join([*sentences, *_describe_threshold(self.analysis.tables[0])])


@dataclass(frozen=True)
class TableOutput:
    """Studies, and the columns that `shrink` computes for them under each prior."""

    studies: Studies
    priors: list[StudyPriors]
    tables: list[pd.DataFrame]
    level: float

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any], studies: Studies) -> TableOutput:
        options = read_options(arguments)
        priors = choose_each_prior(studies, arguments)
        tables = [compute_shrinkage_columns(studies, prior, options) for prior in priors]
        return cls(studies, priors, tables, options.level)

    def build_table(self) -> pd.DataFrame:
        """The input's rows, with a set of columns for each prior."""
        table = self.tables[0]
        if len(self.tables) > 1:
            pairs = zip(self.tables, label_priors(self.priors), strict=True)
            suffixed = [each.loc[:, "post_mean":].add_suffix(f" [{name}]") for each, name in pairs]
            table = pd.concat([table.filter(REPORTED), *suffixed], axis=1)
        return append_columns(self.studies.source, table)

    def print_summary(self) -> None:
        table, remarks = self._select_rows(MAX_ROWS_SHOWN)
        print_table(table)
        print()
        print_text(*remarks)
        print()

    def build_report(self, remarks: list[str]) -> Report:
        from zshrink.fits.base import Report
        from zshrink.fits.specs import FigureSpec, ReportSection, TableSpec

        table, notes = self._select_rows(MAX_ROWS_REPORTED // len(self.tables))
        options = {"level": self.level, "labels": self.studies.columns.get("label")}
        figures = [
            FigureSpec(
                f"Shrunk with {prior}",
                "",
                "forest",
                append_columns(self.studies.source, each),
                options,
                wide=True,
            )
            for prior, each in zip(self.priors, self.tables, strict=True)
        ]
        results = ReportSection(figures, [TableSpec("Each study", table, " ".join(notes))], remarks)
        return Report(f"{len(self.studies):,} studies, shrunk", "", results, {})

    def _select_rows(self, max_count: int) -> tuple[pd.DataFrame, list[str]]:
        """The main columns of the first studies, with a row for each prior; and notes on them."""
        heads = [table.head(max_count) for table in self.tables]
        count = len(heads[0])
        labels = self.studies.labels
        stacked = pd.concat([head.reset_index(drop=True) for head in heads])
        table = _select_main_columns(stacked.sort_index(kind="stable"))
        row = table.index.to_numpy()
        table.index = row + 1 if labels is None else labels.iloc[row].astype("str").fillna("").array
        if len(heads) > 1:
            table.insert(0, "prior", label_priors(self.priors) * count)
        notes = list(dict.fromkeys(note for head in heads for note in _generate_footnotes(head)))
        if "estimate" in table and self.studies.is_ratio.any():
            notes.append("A ratio's estimate, se and post_mean to post_upper are of its log.")
        total = len(self.studies)
        rows = f" of the first {count} of {total:,} rows" if count < total else ""
        notes += _describe_threshold(heads[0])
        return table, [
            *notes,
            f"These are the main columns{rows}; --out or --json gives everything.",
        ]


def _describe_threshold(table: pd.DataFrame) -> list[str]:
    if "threshold" not in table:
        return []
    return [f"The threshold of prob_above and prob_below is {table['threshold'].iloc[0]}."]


def _select_main_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Where every answer is a ratio, the logs are left out."""
    if "post_ratio" in table and table["post_ratio"].count() == table["post_mean"].count():
        with np.errstate(over="ignore"):
            ratio = np.exp(table["estimate"])
        table = table.assign(ratio=ratio).drop(columns=["estimate", "se", *EFFECTS])
    elif not np.isinf(table["post_mean"]).any():
        table = table.drop(columns="post_median")
    names = [*REPORTED, *EFFECTS, *RATIO_COLUMNS, *PROBABILITIES, *AB_TEST]
    return table.filter(names).dropna(how="all", axis=1)


def _generate_footnotes(table: pd.DataFrame) -> Iterator[str]:
    for column, opening in (("note", "Answers are"), ("problem", "No answer:")):
        for text in table[column].dropna().unique() if column in table else ():
            rows = (table[column] == text).to_numpy()
            yield f"{opening} {text}." if rows.all() else f"{opening} {text} ({count_rows(rows)})."
