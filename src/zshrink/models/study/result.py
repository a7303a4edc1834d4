"""Stan's fit of one study, or of several side by side."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.fits.exact_check import check_draws
from zshrink.fits.forest import ForestRows, build_shrunk_rows
from zshrink.fits.generative import Parameters
from zshrink.fits.sentences import describe_direction, describe_draws
from zshrink.fits.specs import (
    ESTIMATE_COLUMNS,
    ExactStudy,
    FigureSpec,
    PriorPredictive,
    ReportSection,
)
from zshrink.inference.distribution import compute_exact_posterior
from zshrink.inference.effect_prior import build_effect_prior
from zshrink.inference.observations import Observations
from zshrink.models.study.program import build_study_program
from zshrink.priors.base import Distribution
from zshrink.priors.families import Flat
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.parsing import parse_prior

CELL_NAMES = ("treatment_events", "treatment_others", "control_events", "control_others")


@dataclass(frozen=True)
class StudyDetails:
    """The text of each distinct prior, which `prior` in the observed data indexes."""

    priors: list[str]


class StudyFit(Fit[StudyDetails]):
    """The result of `fit_study`: draws of each study's true effect `beta`.

    `beta` is the log of a ratio, and the SNR where `se` is unknown. It has the dimension `study`
    unless the input was a single result. `idata["observed_data"]` has the outcome: the estimates,
    the events on treatment, or z. `idata["constant_data"]` has each study's `se`, the bounds
    `z_low` and `z_high` (equal where z is known), `signed`, `is_ratio`, and which `prior` its SNR
    times `prior_scale` has; where known, also `t`, `df`, and each arm's events and `others`.
    A table's `measure_index` is 1 for a risk ratio and 2 for a risk difference.
    """

    report_title = "How much to believe of each result"
    kind = "study"
    details_class = StudyDetails

    @cached_property
    def exact_posteriors(self) -> dict[str, Distribution]:
        """Each study's exact posterior of `beta`, by its label."""
        return {
            label: compute_exact_posterior(
                prior, self._observations.take(slice(row, row + 1)), float(self._units[row])
            )
            for row, (label, prior) in enumerate(self._priors.items())
        }

    @cached_property
    def effect_priors(self) -> dict[str, Distribution]:
        """Each study's prior on the scale of `beta`, by its label."""
        multipliers = self._units / self._observations.scale
        return {
            label: build_effect_prior(prior, multipliers[row], self._observations.signed[row])
            for row, (label, prior) in enumerate(self._priors.items())
        }

    @property
    def parameter_priors(self) -> dict[str, Distribution]:
        """The prior of `beta`, if it is the same for every study."""
        priors = set(self.effect_priors.values())
        return {"beta": priors.pop()} if len(priors) == 1 else {}

    @property
    def quantity_priors(self) -> dict[str, Distribution]:
        pairs = zip(self.quantity_draws, self.effect_priors.values(), strict=True)
        return {name: prior for name, prior in pairs if prior.proper}

    @property
    def observed(self) -> xr.DataArray:
        """The events on treatment, or the estimates, if every study has them; otherwise z."""
        data = self.tree["observed_data"].to_dataset()
        observations = self._observations
        if observations.has_counts.all():
            return data["treatment_events"].astype(int)
        if np.isfinite(data["estimate"] * data["se"]).all() and not observations.has_counts.any():
            return data["estimate"]
        z = np.where(np.isinf(observations.low), observations.high, observations.low)
        return data["estimate"].copy(data=z).rename("z")

    @property
    def has_proper_priors(self) -> bool:
        return all(prior.proper for prior in self.effect_priors.values())

    @property
    def parameter_dims(self) -> dict[str, list[str]]:
        return {"beta": ["study"]} if self.observed.size > 1 else {}

    def sample_parameters_from_prior(
        self, size: int, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        if not self.has_proper_priors:
            return {}
        priors = list(self._priors.values())
        beta = np.empty((size, len(priors)))
        prior_index = self.get_observed("prior")
        for index in np.unique(prior_index):
            columns = np.flatnonzero(prior_index == index)
            beta[:, columns] = priors[columns[0]].rvs((size, columns.size), rng)
        signs = np.where(self._observations.signed, 1, rng.choice([-1, 1], beta.shape))
        beta *= signs * self._units / self._observations.scale
        return {"beta": beta if len(priors) > 1 else beta[:, 0]}

    def simulate_observations(
        self, parameters: Parameters, indices: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        observations = self._observations.take(indices)
        beta = np.atleast_3d(parameters["beta"])[..., indices]
        noise = rng.standard_normal(beta.shape)
        if observations.df is not None:
            t = rng.standard_t(np.nan_to_num(observations.df, nan=1), beta.shape)
            noise = np.where(observations.has_df, observations.t_scale * t, noise)
        values = beta / self._units[indices] + noise
        name = self.observed.name
        if observations.cells is not None:
            for column in np.flatnonzero(observations.has_counts):
                measure = observations.take(slice(column, column + 1)).count_measure
                tables = measure.sample_tables(beta[..., column], observations.cells[column], rng)
                z = measure.estimate_effect(tables) / measure.compute_se(tables)
                values[..., column] = z if name == "z" else tables[..., 0]
        return values * self._units[indices] if name == "estimate" else values

    def build_stan_program(self) -> tuple[str, dict[str, object]]:
        """A plain program; or the one that ran, for point masses and for mixed likelihoods."""
        program = build_study_program(list(self._priors.values()), self._observations, self._units)
        return program or super().build_stan_program()

    def check(self) -> pd.DataFrame:
        """Stan's mean, SD and quantiles of each `beta`, beside the exact ones. See `Fit.check`."""
        pairs = zip(self.quantity_draws.values(), self.exact_posteriors.values(), strict=True)
        return check_draws(dict(zip(self.quantity_draws, pairs, strict=True)))

    def compute_log_likelihood(self, indices: np.ndarray) -> np.ndarray:
        """The log likelihood of each study's estimate, its bounds on z, or its counts."""
        observations = self._observations.take(indices)
        units = self._units[indices]
        values = observations.compute_log_likelihood(self._beta[..., indices] / units)
        return values - np.where(observations.bounded | observations.has_counts, 0, np.log(units))

    def compute_log_prior(self) -> np.ndarray:
        return np.sum(self._compute_log_priors(), axis=0)

    def compute_sensitivity_terms(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each study's own terms. The studies are independent, so others' would only add noise."""
        log_likelihoods = np.moveaxis(self.log_likelihood_draws().values, -1, 0)
        terms = zip(self._compute_log_priors(), log_likelihoods, strict=True)
        return dict(zip(self.quantity_draws, terms, strict=True))

    def _compute_log_priors(self) -> list[np.ndarray]:
        pairs = zip(self.effect_priors.values(), self.quantity_draws.values(), strict=True)
        return [_compute_log_density_or_mass(prior, beta) for prior, beta in pairs]

    def compute_leave_one_out(self) -> None:
        """The studies share no parameter, so a difference in elpd would be a log Bayes factor."""

    def get_comparable_data(self) -> dict[str, np.ndarray]:
        return {name: self.get_observed(name) for name in ("estimate", "se", "z_low", "z_high")}

    def compute_likelihood_quantiles(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        observations = self._observations
        is_known = observations.signed & np.isfinite(
            self.get_observed("estimate") * self.get_observed("se")
        )
        quantiles = {}
        for row, name in enumerate(self.quantity_draws):
            if is_known[row] and not observations.bounded[row]:
                study = observations.take(slice(row, row + 1))
                quantiles[name] = compute_exact_posterior(Flat(), study, self._units[row]).ppf(
                    probabilities
                )
        return quantiles

    def build_prior_predictive(self, size: int) -> PriorPredictive | None:
        observed = self.observed
        if observed.size > 1 or observed.name == "z":
            return None
        rng = np.random.default_rng(0)
        simulated = None
        if prior := self.sample_parameters_from_prior(size, rng):
            simulated = self.simulate_observations(
                {"beta": prior["beta"][None]}, np.arange(1), rng
            ).ravel()
        if observed.name == "treatment_events":
            return PriorPredictive("Events on treatment", observed.values, simulated)
        label = "Log of the ratio" if self.get_observed("is_ratio")[0] else "Estimate"
        margin = 2 * self._units[0]
        axis_values = (observed.item() + margin, -margin, margin)
        return PriorPredictive(label, observed.values, simulated, axis_values)

    def build_exact_study(self, label: str | None) -> ExactStudy:
        labels = list(self.effect_priors)
        if label is None and len(labels) == 1:
            label = labels[0]
        label = dict(zip(self.quantity_draws, labels, strict=True)).get(str(label), str(label))
        if label not in labels:
            raise InputError(
                f"which must name one of the fit's {len(labels):,} studies: {labels[:5]}."
            )
        index = labels.index(label)
        return ExactStudy(
            prior=self.effect_priors[label],
            posterior=self.exact_posteriors[label],
            observations=self._observations.take(slice(index, index + 1)),
            se=self.get_observed("se")[index],
            is_ratio=self.get_observed("is_ratio")[index],
            draws=self._beta[..., index],
        )

    def build_forest_rows(self, level: float) -> ForestRows:
        is_ratio = self.get_observed("is_ratio") & self.get_observed("signed")
        values = np.array(self.summary(level)[ESTIMATE_COLUMNS])
        if is_ratio.any():
            values[:, 0] = np.median(self._beta, axis=(0, 1))
        z = np.where(self._observations.bounded, np.nan, self.get_observed("z_low"))
        labels = list(self.get_observed("study"))
        se = np.where(np.isnan(self.get_observed("se")), np.nan, self._units)
        return build_shrunk_rows(labels, values, z, se, is_ratio, level)

    def build_report_section(self) -> ReportSection:
        if self.observed.size == 1:
            caption = "The posterior combines the prior and the study's likelihood."
            return ReportSection([FigureSpec("Prior and posterior", caption, "posterior", self)])
        caption = "Each study is shrunk on its own. The numbers are the shrunk ones."
        forest = FigureSpec("As reported, and shrunk", caption, "forest", self, wide=True)
        return ReportSection([forest], [self.build_forest_rows(0.95).to_table("Shrunk estimates")])

    def findings(self) -> list[str]:
        beta = self._beta
        signed = self.get_observed("signed")
        has_unit = ~np.isnan(self.get_observed("se"))
        if beta.shape[-1] == 1:
            is_ratio = bool(self.get_observed("is_ratio") & has_unit & signed)
            quantity = "ratio" if is_ratio else "effect" if has_unit[0] else "signal-to-noise ratio"
            sentences = [
                f"The true {quantity} is {describe_draws(beta, is_ratio)}.",
                describe_direction(beta, is_ratio),
            ]
        else:
            low, high = np.quantile(beta, [0.025, 0.975], axis=(0, 1))
            excluding_zero = np.sum((low > 0) | (high < 0))
            sentences = [
                f"The 95% credible interval of beta excludes 0 for {excluding_zero:,} of "
                f"{len(low):,} studies.",
                "These shrunk estimates must not be pooled: that would count the prior once for "
                "each study.",
            ]
            if not has_unit.all():
                sentences.append("Without a standard error, beta is the signal-to-noise ratio.")
        if not signed.all():
            sentences.append("Where a result has no sign, beta is measured in its direction.")
        return sentences

    @property
    def _beta(self) -> np.ndarray:
        return np.atleast_3d(self.get_draws("beta"))

    @cached_property
    def _units(self) -> np.ndarray:
        return self._observations.compute_units(self.get_observed("se"))

    @cached_property
    def _observations(self) -> Observations:
        stored = self.tree["observed_data"].data_vars
        observations = Observations(
            *map(self.get_observed, ("z_low", "z_high", "prior_scale", "signed"))
        )
        if "df" in stored:
            observations = replace(
                observations, t=self.get_observed("t"), df=self.get_observed("df")
            )
        if CELL_NAMES[0] in stored:
            cells = np.column_stack([self.get_observed(name) for name in CELL_NAMES])
            observations = replace(observations, cells=cells)
        if "measure_index" in stored:
            observations = replace(observations, measure_index=self.get_observed("measure_index"))
        return observations

    @cached_property
    def _priors(self) -> dict[str, Distribution]:
        priors = [parse_prior(text) for text in self.record.details.priors]
        pairs = zip(self.get_observed("study").tolist(), self.get_observed("prior"), strict=True)
        return {label: priors[index] for label, index in pairs}


def _compute_log_density_or_mass(prior: Distribution, beta: np.ndarray) -> np.ndarray:
    values = prior.logpdf(beta)
    mixture = getattr(prior, "prior", prior)
    if isinstance(mixture, NormalMixture) and not mixture.sds.all():
        tolerance = 1e-12 * np.abs(beta) + 1e-300  # Stan's output may miss a point mass by rounding
        atoms = np.abs(mixture.means[mixture.sds == 0])
        on_atom = (np.abs(np.abs(beta)[..., None] - atoms) < tolerance[..., None]).any(axis=-1)
        mass = prior.cdf((beta + tolerance)[on_atom]) - prior.cdf((beta - tolerance)[on_atom])
        values[on_atom] = np.log(mass)
    return values
