"""The fit of a user's own Stan program."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.fits.forest import ForestRows
from zshrink.fits.leave_one_out import LeaveOneOut
from zshrink.fits.sentences import describe_draws
from zshrink.fits.specs import (
    ESTIMATE_COLUMNS,
    PriorPredictive,
    ReportSection,
    build_estimates_table,
)
from zshrink.models.custom.instrumentation import LOG_LIKELIHOOD, LOG_PRIOR, PRIOR_FLAG
from zshrink.priors.base import Distribution
from zshrink.priors.parsing import parse_prior

_MAX_DESCRIBED = 6


@dataclass(frozen=True)
class StanDetails:
    """The user's program, the data variable that it models, and the priors that were recognized."""

    code: str
    outcome: str
    priors: dict[str, str]


class StanFit(Fit[StanDetails]):
    """The result of `fit_stan`. Elements of a vector are numbered from 1, as in Stan.

    Stan computes its ArviZ groups while it samples, so they are saved with it.
    """

    kind = "stan"
    details_class = StanDetails
    report_title = "A Stan model"

    @property
    def parameter_priors(self) -> dict[str, Distribution]:
        """The priors of scalar parameters, where the program states them with numbers."""
        return {name: parse_prior(text) for name, text in self.record.details.priors.items()}

    @property
    def observed(self) -> xr.DataArray:
        return self.tree["observed_data"].to_dataset()[self.record.details.outcome]

    @property
    def has_proper_priors(self) -> bool:
        return "prior" in self.tree.children

    def build_idata(self, prior_draws: int, seed: int) -> xr.DataTree:
        return self.tree.copy()

    def build_stan_program(self) -> tuple[str, dict[str, Any]]:
        data = {name: x for name, x in self.record.stan_data.items() if name != PRIOR_FLAG}
        return self.record.details.code, data

    def compute_log_likelihood(self, indices: np.ndarray) -> np.ndarray:
        self._check_group("log_likelihood", LOG_LIKELIHOOD)
        return self.get_array("log_likelihood", self.record.details.outcome)[..., indices]

    def compute_log_prior(self) -> np.ndarray:
        self._check_group("log_prior", LOG_PRIOR)
        return self.get_array("log_prior", "joint")

    def compute_sensitivity_terms(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        has_terms = {"log_likelihood", "log_prior"} <= set(self.tree.children)
        return super().compute_sensitivity_terms() if has_terms else {}

    def compute_leave_one_out(self) -> LeaveOneOut | None:
        return super().compute_leave_one_out() if "log_likelihood" in self.tree.children else None

    def get_comparable_data(self) -> dict[str, np.ndarray]:
        """Nothing, since the program's names for its data have no fixed meaning."""
        return {}

    def describe_model_checks(self, subject: str) -> list[str]:
        if "log_likelihood" in self.tree.children:
            return []
        return [f"{subject} has no leave-one-out score, as its program has no {LOG_LIKELIHOOD}."]

    def build_prior_predictive(self, size: int) -> PriorPredictive | None:
        if "prior_predictive" not in self.tree.children:
            return None
        outcome = self.record.details.outcome
        simulated = self.get_array("prior_predictive", outcome).ravel()
        return PriorPredictive(outcome, self.observed.values, simulated)

    def build_forest_rows(self, level: float) -> ForestRows:
        table = self.summary(level)[ESTIMATE_COLUMNS]
        return ForestRows(list(table.index), table.to_numpy(), "Posterior mean")

    def findings(self) -> list[str]:
        draws = list(self.quantity_draws.items())[:_MAX_DESCRIBED]
        return [f"{name} is {describe_draws(values)}." for name, values in draws]

    def build_report_section(self) -> ReportSection:
        names = list(self.quantity_draws)[:_MAX_DESCRIBED]
        return ReportSection(
            self.build_posterior_figures({name: name for name in names}),
            [build_estimates_table("Posterior means", self.summary()[ESTIMATE_COLUMNS])],
        )

    def _check_group(self, group: str, variable: str) -> None:
        if group not in self.tree.children:
            raise InputError(
                f"This fit has no {group}. Define {variable} in the generated quantities."
            )
