"""The classical tests that a review reports, and the rows that Egger's test and `Bias` take."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from zshrink.models.meta_analysis.bias import SUBMODELS
from zshrink.models.meta_analysis.model import Bias, MetaModel


class ChiSquaredTest(NamedTuple):
    statistic: float
    df: int

    @property
    def p(self) -> float:
        return float(special.chdtrc(self.df, self.statistic))


class EggerTest(NamedTuple):
    """The slope of the estimates on their standard errors, as a t statistic with its p-value."""

    t: float
    p: float


def run_heterogeneity_test(model: MetaModel) -> ChiSquaredTest | None:
    """Cochran's Q of the reported estimates, about the moderators' effects; None without df."""
    rows = ~np.isnan(model.se)
    estimate, se = model.estimate[rows], model.se[rows]
    design = np.c_[np.ones(se.size), model.predictors[rows]] / se[:, None]
    outcome = (estimate - np.median(estimate)) / se
    coefficients, _, rank, _ = np.linalg.lstsq(design, outcome)
    if se.size <= rank:
        return None
    return ChiSquaredTest(
        float(np.sum((outcome - design @ coefficients) ** 2)), int(se.size - rank)
    )


def run_moderator_test(coefficients: np.ndarray) -> ChiSquaredTest:
    """Wald's test that the slopes are 0, from posterior draws with the intercept first."""
    slopes = coefficients[:, 1:] / coefficients[:, 1:].std(axis=0)
    mean = slopes.mean(axis=0)
    precision = np.linalg.pinv(np.atleast_2d(np.cov(slopes.T)))
    return ChiSquaredTest(float(mean @ precision @ mean), mean.size)


def run_egger_test(model: MetaModel) -> EggerTest | None:
    """Egger's test in a random-effects regression, or None if the studies have one size."""
    assert model.bias is not None
    if any(np.ptp(x) < 1e-6 * x.max() for x in (model.se, model.bias.predictor)):
        return None
    unit = np.median(model.se)
    design = np.c_[np.ones(model.se.size), model.bias.predictor / unit]
    outcome = (model.estimate - np.median(model.estimate)) / unit
    df = model.se.size - 2
    variance = 0.0
    for _ in range(2):  # the second pass has the moment estimate of the residual heterogeneity
        weight = 1 / ((model.se / unit) ** 2 + variance)
        q, r = np.linalg.qr(np.sqrt(weight)[:, None] * design)
        projection = q.T @ (np.sqrt(weight) * outcome)
        sum_of_squares = np.sum((np.sqrt(weight) * outcome - q @ projection) ** 2)
        variance = max(0, (sum_of_squares - df) / (weight @ (1 - (q**2).sum(axis=1))))
    t = projection[1] * np.sign(r[1, 1]) / np.sqrt(max(sum_of_squares / df, 1))
    return EggerTest(float(t), float(2 * special.stdtr(df, -abs(t))))


def build_bias_model(
    model: MetaModel, measure: str | None, direction: int | None = None
) -> tuple[MetaModel, np.ndarray]:
    """A bias-adjusted model with one row for each informative study, and those studies' indices.

    Even without bias, a log odds ratio and an SMD are correlated with their usual standard errors.
    So counts become score estimates, whose standard errors depend only on the margins (Harbord et
    al. 2006), and an SMD's predictor loses its term in the estimate.
    A study's standard error is that of a typical one of its effects, which reflects its size.
    """
    normal = model.linearize_counts(0.0)
    weight = model.is_informative / normal.se**2
    sums = model.sum_by_cluster(np.stack([weight, weight * normal.estimate, model.is_informative]))
    kept = np.flatnonzero(sums[0])
    total, weighted_sum, row_count = sums[:, kept]
    estimate = weighted_sum / total
    se = np.sqrt(row_count / total)
    # With two equal arms, an SMD d has the variance (4 / n) (1 + d² / 8).
    predictor = se / np.sqrt(1 + estimate**2 / 8) if measure == "SMD" else se
    bias = Bias(direction or _infer_direction(estimate, se), predictor, SUBMODELS)
    return replace(normal, estimate=estimate, se=se, cluster=None, moderators=None, bias=bias), kept


def _infer_direction(estimate: np.ndarray, se: np.ndarray) -> int:
    """The sign of the unadjusted random-effects mean."""
    variance = max(estimate.var() - np.mean(se**2), 0)
    return 1 if estimate @ (1 / (se**2 + variance)) >= 0 else -1
