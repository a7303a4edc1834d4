"""A program of experiments in sentences and tables, for `zshrink experiments`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from zshrink.experiments.total import Program, Quantity
from zshrink.fits.loading import PriorLike
from zshrink.shrinkage.study_prior import choose_priors
from zshrink.shrinkage.threshold import name_measure
from zshrink.shrinkage.two_arm import build_arms
from zshrink.studies.table import Studies, append_columns
from zshrink.utils.formatting import format_aligned, format_count, format_lifts, format_percent

_SHIPPED_COLUMNS = [
    *("estimate", "se", "post_mean", "post_lower", "post_upper"),
    *("prob_sign", "lift_mean"),
]


@dataclass(frozen=True)
class ProgramSummary:
    """Every test's row of `shrink`, and the totals of those that are `shipped`.

    `totals` has a row for "effect" and, given arms, for "lift"; `reported` is the unshrunk sum.
    """

    studies: Studies
    tests: pd.DataFrame
    shipped: np.ndarray
    totals: pd.DataFrame
    persistence: float
    level: float

    @property
    def prior(self) -> str:
        return self.tests["prior"].iloc[0]

    @property
    def effect_name(self) -> str:
        measure = name_measure(self.studies)
        return f"log {measure}" if self.studies.is_ratio.any() else measure

    def describe_totals(self) -> list[str]:
        sentences = [f"Of {format_count(len(self.tests), 'test')}, {self.shipped.sum():,} shipped."]
        if not self.shipped.any():
            return sentences
        names = {"effect": self.effect_name}
        lasting = "true" if self.persistence == 1 else "lasting"
        for quantity, row in self.totals.iterrows():
            values = row[["mean", "lower", "upper"]]
            if quantity == "lift":
                mean, lower, upper = format_lifts(values)
                (reported,) = format_lifts([row["reported"]])
            else:
                width = row["upper"] - row["lower"]
                mean, lower, upper = format_aligned(values, minus="-")
                (reported,) = format_aligned([row["reported"]], width, minus="-")
            sentences.append(
                f"Summed over them, the reported {names.get(quantity, quantity)} is {reported}, "
                f"and the posterior mean of the {lasting} one is {mean} "
                f"({100 * self.level:.10g}% credible interval {lower} to {upper})."
            )
        if self.persistence != 1:
            sentences.append(
                f"That assumes that {format_percent(self.persistence)} of each effect lasts."
            )
        wrong_signs = (1 - self.tests["prob_sign"][self.shipped]).sum()
        sentences.append(f"The expected number of them with the wrong sign is {wrong_signs:,.1f}.")
        return sentences

    def tabulate_shipped(self) -> pd.DataFrame:
        """The main columns of the shipped tests, with the largest posterior mean first."""
        labels = self.studies.labels
        index = (
            np.arange(1, len(self.tests) + 1) if labels is None else labels.astype(str).to_numpy()
        )
        table = self.tests.filter(_SHIPPED_COLUMNS).set_axis(index)[self.shipped]
        return table.sort_values("post_mean", key=abs, ascending=False)


def summarize_program(
    studies: Studies,
    shipped: np.ndarray,
    snr_prior: PriorLike | None,
    effect_prior: PriorLike | None,
    persistence: float,
    level: float,
) -> ProgramSummary:
    """Shrink every test, and sum the effects and lifts of those that are `shipped`."""
    program = Program.from_studies(studies, choose_priors(studies, snr_prior, effect_prior), level)
    estimates = studies.table["estimate"].where(studies.usable).to_numpy()
    reported: dict[Quantity, np.ndarray] = {"effect": estimates}
    if (arms := build_arms(studies)) is not None and arms.has_mean_lift[shipped].any():
        reported["lift"] = np.where(arms.has_mean_lift, arms.compute_lift(estimates), np.nan)
    totals = pd.DataFrame(
        [program.compute_total(shipped, quantity, persistence) for quantity in reported],
        index=list(reported),
    )
    totals.insert(0, "reported", [np.nansum(values[shipped]) for values in reported.values()])
    tests = append_columns(studies.source, program.columns.assign(shipped=shipped))
    return ProgramSummary(studies, tests, shipped, totals, persistence, level)
