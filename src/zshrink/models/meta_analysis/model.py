"""The data and priors of one meta-analysis."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from zshrink.models.meta_analysis.counts import CountLikelihood
from zshrink.priors.base import Distribution

type Parameters = dict[str, np.ndarray]

# A table with no events has no information: this precision stands for none.
_MIN_PRECISION = 1e-10


@dataclass(frozen=True)
class Moderators:
    """A meta-regression's design matrix, and the predictors whose slopes have independent priors.

    The `predictors` are centered, uncorrelated and of unit variance, so Normal(0, `slope_sd`)
    priors depend on neither units nor reference levels. `coefficient_matrix` takes mu and the
    slopes to the coefficients of `design`, whose first column is the intercept.
    """

    design: np.ndarray
    predictors: np.ndarray
    coefficient_matrix: np.ndarray
    slope_sd: float

    @classmethod
    def from_design(cls, design: np.ndarray, slope_sd: float) -> Moderators:
        q, r = np.linalg.qr(design)
        predictors = q[:, 1:] * np.sqrt(len(design))
        matrix = np.linalg.solve(r, q.T @ np.c_[np.ones(len(design)), predictors])
        return cls(design, predictors, matrix, slope_sd)

    def select_rows(self, rows: np.ndarray) -> Moderators:
        return replace(self, design=self.design[rows], predictors=self.predictors[rows])


@dataclass(frozen=True)
class Bias:
    """The settings of a bias-adjusted model.

    Attributes
    ----------
    direction : int
        The sign that publication favors.
    predictor : numpy.ndarray
        What the small-study effect is proportional to: about each row's standard error.
    submodels : dict of str to float
        Each submodel's prior probability, by its free parameters with spaces between them.
    """

    direction: int
    predictor: np.ndarray
    submodels: dict[str, float]

    @cached_property
    def free_masks(self) -> dict[str, np.ndarray]:
        """For each parameter, whether each submodel frees it."""
        names = " ".join(self.submodels).split()
        return {name: np.array([name in key.split() for key in self.submodels]) for name in names}

    def compute_prior_probability(self, name: str) -> float:
        """The prior probability that the parameter is free."""
        return float(self.free_masks[name] @ list(self.submodels.values()))

    def select_rows(self, rows: np.ndarray) -> Bias:
        return replace(self, predictor=self.predictor[rows])


@dataclass(frozen=True)
class MetaModel:
    """theta = mu + moderators' effects + a cluster's deviation + an effect's own deviation.

    Attributes
    ----------
    estimate, se : numpy.ndarray
        Each row's reported result; NaN for a table with no events.
    mu_prior, tau_prior : Distribution
        `tau_prior` is None for a common effect. It also applies to `tau_within`.
    cluster : numpy.ndarray or None
        Each row's cluster, numbered from 0, if some cluster has several rows.
    moderators : Moderators or None
        With moderators, mu is the effect at their average values.
    counts : CountLikelihood or None
        The exact likelihood, if it replaces the normal one.
    bias : Bias or None
        The adjustment for publication bias, if any.
    """

    estimate: np.ndarray
    se: np.ndarray
    mu_prior: Distribution
    tau_prior: Distribution | None
    cluster: np.ndarray | None = None
    moderators: Moderators | None = None
    counts: CountLikelihood | None = None
    bias: Bias | None = None

    @property
    def sd_names(self) -> list[str]:
        """The SDs that are estimated."""
        if self.tau_prior is None:
            return []
        return ["tau"] if self.cluster is None else ["tau", "tau_within"]

    @property
    def has_exact_posterior(self) -> bool:
        """Whether `compute_exact_posterior` applies."""
        if self.bias is not None:
            return False
        return self.counts is None or (len(self.sd_names) < 2 and self.moderators is None)

    @property
    def has_bounded_likelihood(self) -> bool:
        """Whether the likelihood vanishes as mu goes to either infinity."""
        if self.counts is None:
            return self.se.size > 0
        return bool(self.counts.bounded_sides.any(axis=0).all())

    @property
    def is_informative(self) -> np.ndarray:
        """Whether each row's likelihood depends on its effect."""
        if self.counts is None:
            return np.ones(self.se.size, bool)
        return self.counts.bounded_sides.any(axis=1)

    @cached_property
    def cluster_index(self) -> np.ndarray:
        """Each row's cluster, where a model without clusters has one for each row."""
        return np.arange(self.se.size) if self.cluster is None else self.cluster

    @cached_property
    def cluster_count(self) -> int:
        return int(self.cluster_index.max()) + 1

    @cached_property
    def cluster_layout(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in order of cluster, and the index in that order at which each starts."""
        order = np.argsort(self.cluster_index, kind="stable")
        return order, np.searchsorted(self.cluster_index[order], np.arange(self.cluster_count))

    @property
    def predictors(self) -> np.ndarray:
        return self.moderators.predictors if self.moderators else np.empty((self.se.size, 0))

    @property
    def slope_sd(self) -> float:
        return self.moderators.slope_sd if self.moderators else 1.0

    @cached_property
    def normal_approximation(self) -> MetaModel:
        """This model with a normal likelihood, close to the exact one over the posterior."""
        return self.linearize_counts(0.0 if self.tau_prior is None else 0.7)

    def linearize_counts(self, tau: float) -> MetaModel:
        """Replace each table's log likelihood by a quadratic, at its mode given `tau`."""
        if self.counts is None:
            return self
        estimate, precision = self.counts.compute_working_estimates(tau)
        se = np.maximum(precision, _MIN_PRECISION) ** -0.5
        return replace(self, estimate=estimate, se=se, counts=None)

    def sum_by_cluster(self, values: np.ndarray) -> np.ndarray:
        """Sum over the rows of each cluster, along the last axis."""
        if self.cluster is None:
            return values
        order, starts = self.cluster_layout
        return np.add.reduceat(values[..., order], starts, axis=-1)

    def compute_fitted_means(self, parameters: Parameters) -> np.ndarray:
        """The mean effect of each row given its moderators, with the rows along a last axis."""
        if self.moderators is None:
            return parameters["mu"][..., None] + np.zeros(self.se.size)
        return parameters["beta"] @ self.moderators.design.T

    def select_rows(self, rows: np.ndarray) -> MetaModel:
        """The same priors with some of the rows."""
        cluster = self.cluster
        if cluster is not None:
            cluster = np.unique(cluster[rows], return_inverse=True)[1]
        return replace(
            self,
            estimate=self.estimate[rows],
            se=self.se[rows],
            cluster=cluster,
            moderators=None if self.moderators is None else self.moderators.select_rows(rows),
            counts=None if self.counts is None else self.counts.select_rows(rows),
            bias=None if self.bias is None else self.bias.select_rows(rows),
        )


def compute_total_sd(parameters: Parameters) -> np.ndarray:
    """The SD of a new study's effect about its mean."""
    return np.hypot(parameters["tau"], parameters.get("tau_within", 0))
