"""Whether the ranks from `calibrate` are uniform."""

from functools import cached_property

import numpy as np
import pandas as pd

from zshrink.fits.printout import Block, Printout
from zshrink.fits.specs import TableSpec

FALSE_POSITIVE_RATE = 0.01  # of flagging a calibrated model, over all its quantities


class Calibration(Printout):
    """The result of `calibrate`. `zshrink.plot.calibration_ranks` draws it.

    Attributes
    ----------
    ranks : pandas.DataFrame
        Each true value's rank among its fit's draws, from 0 to 1, with a row for each run.
    converged : numpy.ndarray
        Whether each run's fit converged.
    """

    def __init__(self, model: str, ranks: pd.DataFrame, converged: np.ndarray, seed: int) -> None:
        self.model = model
        self.ranks = ranks
        self.converged = converged
        self.seed = seed

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each quantity: its intervals' coverage, and a `p_value` for uniform ranks."""
        from scipy import stats

        central = abs(2 * self.ranks - 1)  # uniform too, and more sensitive to a wrong width
        tests = [stats.kstest(each, "uniform").pvalue for each in (self.ranks, central)]
        p_value = np.minimum(2 * np.min(tests, axis=0), 1)
        columns = {
            "mean_rank": self.ranks.mean(),
            "coverage_50": (central < 0.5).mean(),
            "coverage_95": (central < 0.95).mean(),
            "p_value": p_value,
            "ok": p_value > FALSE_POSITIVE_RATE / p_value.size,
        }
        return pd.DataFrame(columns).rename_axis("quantity")

    @property
    def ok(self) -> bool:
        """Whether every quantity's ranks are consistent with uniformity."""
        return bool(self.table["ok"].all())

    def build_printout(self) -> list[Block]:
        note = "Where the true values fell among the draws. A calibrated mean rank is 0.5."
        title = f"{len(self.ranks):,} runs of the {self.model} model (seed {self.seed})"
        table = TableSpec(title, self.table.round({"p_value": 4}), note, digits=3)
        return [table, [f"- {sentence}" for sentence in self.findings()]]

    def findings(self) -> list[str]:
        failed = ", ".join(self.table.index[~self.table["ok"]])
        sentences = [
            f"Not calibrated: the ranks of {failed} are not uniform."
            if failed
            else "Calibrated, as far as these runs can tell: every quantity's ranks look uniform."
        ]
        if unconverged_count := np.sum(~self.converged):
            sentences.append(
                f"{unconverged_count:,} of the fits didn't converge; their ranks are included."
            )
        return sentences
