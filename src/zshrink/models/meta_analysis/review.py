"""What a review reports from a posterior: heterogeneity, tests and the forest table."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import special

from zshrink.errors import InputError
from zshrink.fits.forest import ForestRows
from zshrink.models.meta_analysis import bias, classical, predictive
from zshrink.models.meta_analysis.analysis import DIMS, Analysis, PoolDetails
from zshrink.models.meta_analysis.counts import COUNT_NAMES
from zshrink.models.meta_analysis.exact import ExactPosterior
from zshrink.models.meta_analysis.likelihood import compute_weights
from zshrink.models.meta_analysis.model import MetaModel, Parameters, compute_total_sd
from zshrink.priors.mixture import NormalMixture
from zshrink.studies.names import describe_measure
from zshrink.utils.validation import check_proportion

MAX_LABELED_REVIEW_ROWS = 100
TEST_LEVEL = 0.05
_MIN_TESTED_STUDIES = 10
_SMD_UNIT_SD = 2.0  # for two equal arms


class Posterior(Protocol):
    def mean(self) -> float: ...

    def std(self) -> float: ...

    def ppf(self, q: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class EmpiricalPosterior:
    draws: np.ndarray

    def mean(self) -> float:
        return float(self.draws.mean())

    def std(self) -> float:
        return float(self.draws.std(ddof=1))

    def ppf(self, q: np.ndarray) -> np.ndarray:
        return np.quantile(self.draws, q)


def get_probabilities(level: float) -> np.ndarray:
    """The probabilities of the median and of the limits of an equal-tailed interval."""
    tail = (1 - check_proportion("level", level)) / 2
    return np.array([0.5, tail, 1 - tail])


@dataclass(frozen=True)
class Review:
    """A meta-analysis with its posterior draws, which `exact` replaces where it can."""

    analysis: Analysis
    details: PoolDetails
    get_posterior: Callable[[], Parameters]
    exact: ExactPosterior | None

    @property
    def model(self) -> MetaModel:
        return self.analysis.model

    @cached_property
    def draws(self) -> Parameters:
        """The draws, with their chains merged."""
        return {name: x.reshape(-1, *x.shape[2:]) for name, x in self.get_posterior().items()}

    @cached_property
    def posteriors(self) -> dict[str, Posterior]:
        """The posterior of each row of the summary."""
        posteriors: dict[str, Posterior] = {}
        for name in self.analysis.reported:
            if name in DIMS:
                names = [f"{name}[{label}]" for label in self.analysis.labels[DIMS[name][0]]]
                posteriors |= zip(names, self._get_vector_posteriors(name), strict=True)
            elif self.exact is None:
                posteriors[name] = EmpiricalPosterior(self.draws[name])
            else:
                posteriors[name] = self.exact.marginals.get(name) or self.exact.prediction
        return posteriors

    def _get_vector_posteriors(self, name: str) -> list[Posterior]:
        if self.exact is None:
            return list(map(EmpiricalPosterior, self.draws[name].T))
        identity = np.eye(len(self.analysis.labels["coefficient"]))
        contrasts = identity if name == "beta" else self.analysis.subgroup_contrasts
        return list(self.exact.compute_contrasts(contrasts))

    def compute_quantiles(self, name: str, probabilities: np.ndarray) -> np.ndarray:
        if name == "theta_new" and not self.model.sd_names:
            name = "mu"
        if name == "tau" and not self.model.sd_names:
            return np.zeros_like(probabilities)
        return self.posteriors[name].ppf(probabilities)

    def to_reported_scale(self, effects: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # a limit under a heavy-tailed prior may be infinite
            return np.exp(effects) if self.details.is_ratio else effects

    @property
    def measure_name(self) -> str:
        if self.details.measure is not None:
            return describe_measure(self.details.measure)
        return "ratio" if self.details.is_ratio else "effect"

    @property
    def axis_label(self) -> str:
        return self.measure_name[:1].upper() + self.measure_name[1:]

    @cached_property
    def weights(self) -> np.ndarray:
        return compute_weights(self.model.normal_approximation, self.draws)

    @cached_property
    def working_se(self) -> np.ndarray:
        """The standard error of each row that has information about the effect."""
        return self.model.normal_approximation.se[self.model.is_informative]

    def compute_i_squared(self, probabilities: np.ndarray) -> np.ndarray:
        """Quantiles of I², by Higgins and Thompson's typical sampling variance."""
        precision = np.sort(self.working_se**-2)
        if precision.size < 2 or not self.model.sd_names:
            return np.full(probabilities.size, np.nan)
        pair_sum = 2 * (precision[1:] / precision.sum()) @ precision.cumsum()[:-1]
        sds = compute_total_sd(self.exact.points if self.exact else self.draws)
        variance = np.quantile(sds, probabilities) ** 2
        return variance / (variance + (precision.size - 1) / pair_sum)

    @cached_property
    def effect_prior(self) -> NormalMixture:
        return predictive.fit_predictive_mixture(self.draws)

    @property
    def unit_sd(self) -> float | None:
        """A study's standard error times the square root of its participants, if known."""
        if self.details.measure == "SMD":
            return _SMD_UNIT_SD
        if self.analysis.counts is None or self.details.measure == "IRR":
            return None
        sizes = self.analysis.counts[self.model.is_informative, 1::2].sum(axis=1)
        values = (self.working_se * np.sqrt(sizes))[~np.isnan(sizes)]
        return float(np.median(values)) if values.size else None

    @cached_property
    def cochrans_q(self) -> dict[str, float] | None:
        """The `statistic` Q with its `df` and `p`, and the `i_squared` that it gives."""
        test = classical.run_heterogeneity_test(self.model)
        if test is None:
            return None
        i_squared = 1 - test.df / max(test.statistic, test.df)
        return test._asdict() | {"p": test.p, "i_squared": i_squared}

    @cached_property
    def moderator_test(self) -> dict[str, float] | None:
        """The chi-squared `statistic` for all the slopes together, with its `df` and `p`."""
        if self.model.moderators is None:
            return None
        test = classical.run_moderator_test(self.draws["beta"])
        return test._asdict() | {"p": test.p}

    @cached_property
    def small_study_effects(self) -> dict[str, Any] | None:
        """Egger's `t` and `p`, whether the trend `exaggerates` the pooled effect, and the
        `adjusted` median and limits if the test is significant."""
        model = classical.build_bias_model(self.model, self.details.measure)[0]
        test = classical.run_egger_test(model) if model.se.size >= _MIN_TESTED_STUDIES else None
        if test is None:
            return None
        assert model.bias is not None
        exaggerates = test.t * model.bias.direction > 0
        result: dict[str, Any] = {**test._asdict(), "exaggerates": exaggerates, "adjusted": None}
        if test.p < TEST_LEVEL and self.model.bias is None:
            with suppress(InputError):  # adjust_bias=True explains why it has no result
                mu = bias.draw_adjusted_posterior(model)["mu"]
                quantiles = np.quantile(mu, get_probabilities(0.95))
                result["adjusted"] = self.to_reported_scale(quantiles)
        return result

    def build_overview(self, level: float) -> dict[str, Any]:
        probabilities = get_probabilities(level)
        pooled = self.to_reported_scale(self.compute_quantiles("mu", probabilities))
        new = self.to_reported_scale(self.compute_quantiles("theta_new", probabilities[1:]))
        return {
            "studies": self.analysis.study_count,
            "effects": self.model.se.size,
            "is_ratio": self.details.is_ratio,
            **dict(zip(("pooled", "lower", "upper"), pooled, strict=True)),
            **dict(zip(("new_lower", "new_upper"), new, strict=True)),
            "tau": self.compute_quantiles("tau", probabilities[:1]).item(),
            "i_squared": self.compute_i_squared(probabilities[:1]).item(),
        }

    def _compute_forest_values(self, level: float) -> tuple[list[str], list[str], np.ndarray]:
        """Each row's label and kind, and its reported and posterior values on the model's scale."""
        probabilities = get_probabilities(level)
        model = self.model
        subgroups = self.analysis.labels.get("subgroup", [])
        names = [*(f"subgroup_mean[{label}]" for label in subgroups), "mu", "theta_new"]
        reported = model.estimate[:, None] + model.se[:, None] * special.ndtri(probabilities)
        effects = np.quantile(self.draws["theta"], probabilities, axis=0).T
        totals = [np.r_[[np.nan] * 3, self.compute_quantiles(x, probabilities)] for x in names]
        labels = [*self.analysis.row_labels, *subgroups, "Pooled", "New study"]
        kinds = [*["study"] * model.se.size, *["subgroup"] * len(subgroups), "pooled", "prediction"]
        return labels, kinds, np.vstack([np.c_[reported, effects], *totals])

    @cached_property
    def row_groups(self) -> dict[str, np.ndarray]:
        """Each row's "subgroup" and "cluster", for a model that has them."""
        indices = {"subgroup": self.analysis.subgroup_index, "cluster": self.model.cluster}
        return {
            name: np.array(self.analysis.labels[name], dtype=object)[index]
            for name, index in indices.items()
            if index is not None
        }

    def build_text_table(self) -> pd.DataFrame:
        """The forest plot's columns of text, under a heading for each subgroup."""
        rows = self.build_forest_rows(0.95)
        is_subtotal = rows.get_kinds() == "subgroup"
        table = rows.to_text_table().set_axis(np.where(is_subtotal, "Subtotal", rows.labels))
        subgroups = np.array(rows.subgroups or [None] * len(table), dtype=object)
        parts = []
        for name in dict.fromkeys(subgroups):
            if name is not None:
                parts.append(pd.DataFrame("", [f"[{name}]"], table.columns))
            parts.append(table[subgroups == name])
        return pd.concat(parts)

    def build_forest_table(self, level: float) -> pd.DataFrame:
        labels, kinds, values = self._compute_forest_values(level)
        columns = ["estimate", "lower", "upper", "post_median", "post_lower", "post_upper"]
        table = pd.DataFrame(self.to_reported_scale(values), columns=columns)
        table.insert(0, "kind", kinds)
        table["weight"] = pd.Series(self.weights)
        if self.analysis.counts is not None:
            table = table.join(pd.DataFrame(self.analysis.counts, columns=COUNT_NAMES))
        for name, row_labels in self.row_groups.items():
            table[name] = pd.Series(row_labels)
        return table.set_axis(pd.Index(labels, name="study"))

    def build_forest_rows(self, level: float) -> ForestRows:
        labels, kinds, values = self._compute_forest_values(level)
        totals = len(labels) - self.model.se.size
        columns = {}
        if self.analysis.counts is not None:
            for name, arm in zip(
                ("Treatment", "Control"), np.hsplit(self.analysis.counts, 2), strict=True
            ):
                texts = [
                    "" if np.isnan(size) else f"{events:g}/{size:.10g}" for events, size in arm
                ]
                columns[name] = texts + [""] * totals
        columns["Weight"] = [f"{weight:.1%}" for weight in self.weights] + [""] * totals
        subgroups: list[str | None] | None = None
        has_named_clusters = self.details.cluster_column and "cluster" in self.row_groups
        if "subgroup" in self.row_groups:
            subgroups = [*self.row_groups["subgroup"], *labels[-totals:-2], None, None]
        elif has_named_clusters and self.model.se.size <= MAX_LABELED_REVIEW_ROWS:
            subgroups = [*self.row_groups["cluster"], None, None]
        # An adjusted fit's rows may be score estimates or averages.
        raw_name = "Reported" if self.model.bias is None else "Unadjusted"
        rows = ForestRows(
            labels,
            values[:, 3:],
            axis=self.axis_label,
            logs=self.details.is_ratio,
            raw=values[:, :3],
            names=(raw_name, "Given all studies"),
            kinds=kinds,
            subgroups=subgroups,
            columns=columns,
        )
        return rows if self.model.sd_names else rows.select(np.arange(len(labels) - 1))
