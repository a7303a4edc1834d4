"""`shrink` and `posterior`: the posterior of each study's true effect under a prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zshrink.errors import InputError
from zshrink.fits.loading import PriorLike
from zshrink.fits.significance import resolve_alpha
from zshrink.inference.distribution import compute_exact_posterior
from zshrink.inference.power import ALPHA
from zshrink.inference.replication_model import (
    ReplicationLike,
    as_replication,
    list_reported_replications,
)
from zshrink.inference.summaries import summarize_posteriors
from zshrink.priors.base import Distribution
from zshrink.shrinkage.arguments import Arm, StudySource, build_studies_from_arguments
from zshrink.shrinkage.inputs import PosteriorInputs, build_posterior_inputs
from zshrink.shrinkage.study_prior import Direction, StudyPriors, choose_priors
from zshrink.shrinkage.threshold import transform_lift_threshold, transform_threshold
from zshrink.shrinkage.two_arm import COUNT_EXPECTATIONS, Arms, build_arms, compute_two_arm_columns
from zshrink.studies.options import SeScale, Tails
from zshrink.studies.table import Studies, append_columns
from zshrink.utils.validation import check_proportion

# Below this |z|, the rounding error of mean / z exceeds its distance from the limit at 0.
_NEAR_ZERO = 1e-3

UNSIGNED = "in the direction of the result, whose sign isn't known"
_NOTES = ("on the SNR scale", UNSIGNED, f"on the SNR scale, {UNSIGNED}")
RATIO_COLUMNS = {
    "post_ratio": "post_median",
    "post_ratio_lower": "post_lower",
    "post_ratio_upper": "post_upper",
}


@dataclass(frozen=True)
class ShrinkOptions:
    """The arguments of `shrink` that describe neither the studies nor the prior."""

    level: float = 0.95
    threshold: float | None = None
    lift_threshold: float | None = None
    replication: ReplicationLike = None
    alpha: float | None = None

    def resolve_threshold(
        self, studies: Studies, arms: Arms | None
    ) -> tuple[np.ndarray | None, str]:
        """Each row's threshold on the effect, if there is one, and a label with its scale."""
        if self.threshold is not None and self.lift_threshold is not None:
            raise InputError("Give threshold or lift_threshold, not both.")
        if self.lift_threshold is not None:
            return transform_lift_threshold(self.lift_threshold, studies, arms)
        if self.threshold is not None:
            return transform_threshold(self.threshold, studies, arms)
        return None, ""


def shrink(
    estimate: StudySource | None = None,
    se: ArrayLike | None = None,
    *,
    ratio: ArrayLike | None = None,
    ci: ArrayLike | None = None,
    ci_level: float | None = None,
    ratios: bool | None = None,
    se_scale: SeScale | None = None,
    z: ArrayLike | None = None,
    t: ArrayLike | None = None,
    df: ArrayLike | None = None,
    p: ArrayLike | None = None,
    tails: Tails | None = None,
    correlation: ArrayLike | None = None,
    n: ArrayLike | None = None,
    control: Arm | None = None,
    treatment: Arm | None = None,
    terms: str | Sequence[str] | None = None,
    snr_prior: PriorLike | None = None,
    effect_prior: PriorLike | None = None,
    direction: Direction = "positive",
    group: object = None,
    level: float = 0.95,
    threshold: float | None = None,
    lift_threshold: float | None = None,
    replication: ReplicationLike = None,
    alpha: float | None = None,
) -> pd.DataFrame:
    """Summarize the exact posterior of each study's true effect under a prior.

    Give the results in one form: `estimate` with `se`, `ci` or `p`; `ratio` with `ci` or `p`; `z`;
    `t` with `df`; `p`; `correlation` with `n`; `control` and `treatment`; or a table. Each number
    may be a list or a column.

    Parameters
    ----------
    estimate : array_like, DataFrame, path, Studies or statsmodels result, optional
        Estimates, or a table of results.
    se : array_like, optional
        Standard errors. Without any measure of precision, the answer is on the SNR scale.
    ratio : array_like, optional
        Odds, risk or hazard ratios, which are analyzed on the log scale.
    ci : tuple of array_like, optional
        The lower and upper confidence limits.
    ci_level : float, optional
        The confidence level of `ci`; 0.95 if not given.
    ratios : bool, optional
        Whether the estimates are ratios. By default a table's columns decide.
    se_scale : {"log", "ratio"}, optional
        Whether an `se` beside a ratio is that of its log or of the ratio itself.
    z, t : array_like, optional
        z-values, or t statistics.
    df : array_like, optional
        The degrees of freedom of `t`, `se`, `ci` or `p`, for a Student t likelihood.
    p : array_like, optional
        p-values, as numbers or as text such as "<0.001".
    tails : {1, 2}, optional
        The number of tails of `p`; 2 if not given.
    correlation, n : array_like, optional
        Correlations and their sample sizes, which are analyzed as Fisher's z.
    control, treatment : tuple of array_like, optional
        Each arm's (events, size) or (mean, sd, size).
    terms : str or list of str, optional
        The coefficients of a statsmodels result to use.
    snr_prior : Distribution, str, path or corpus fit, optional
        A prior on effect / se. With neither prior given, this is the standard Cauchy.
    effect_prior : Distribution, str or path, optional
        A prior on the effect itself; for a ratio, on its log.
    direction : {"positive", "negative"}
        "negative" mirrors an asymmetric prior.
    group : optional
        The studies' group, where `snr_prior` is a fit with a prior for each group.
    level : float
        The probability of the equal-tailed credible interval.
    threshold : float, optional
        An effect of interest, on the estimate's scale: a ratio for a ratio, and so an odds ratio
        for counts.
    lift_threshold : float, optional
        In place of `threshold`, a lift of interest, such as 0.05 for +5%. It needs the arms.
    replication : Replication, "exact" or "independent", optional
        The replication model of `prob_replicate`; by default "exact".
    alpha : float, optional
        The level of the two-sided test: by default a corpus fit's own, or else 0.05.

    Returns
    -------
    DataFrame
        A row for each study, on the input's index. The input's own columns come first, then
        `estimate`, `se`, `z`, `post_mean`, `post_sd`, `post_median`, `post_lower`, `post_upper`,
        `shrinkage` (post_mean / estimate), `prob_sign`, `prob_replicate`,
        `prob_replicate_independent`, `power`, `exaggeration`, the assumed `prior` and
        `replication`, and `problem` for a row with no answer. Thresholds, ratios and arms add
        columns.

    Raises
    ------
    InputError
        If no row is usable, or an option is invalid.

    Notes
    -----
    Shrunk estimates must not be pooled: that would count the prior once for each study.

    Examples
    --------
    >>> trial = zs.shrink(ratio=0.75, ci=(0.55, 1.02), snr_prior="cochrane", threshold=0.9)
    >>> trial[["post_ratio", "post_ratio_lower", "post_ratio_upper", "prob_below"]].round(2)
       post_ratio  post_ratio_lower  post_ratio_upper  prob_below
    0        0.85              0.62              1.07        0.67
    """
    studies = build_studies_from_arguments(locals())
    priors = choose_priors(studies, snr_prior, effect_prior, direction, group)
    options = ShrinkOptions(level, threshold, lift_threshold, replication, alpha)
    return append_columns(studies.source, compute_shrinkage_columns(studies, priors, options))


def posterior(
    estimate: StudySource | None = None,
    se: ArrayLike | None = None,
    *,
    ratio: ArrayLike | None = None,
    ci: ArrayLike | None = None,
    ci_level: float | None = None,
    ratios: bool | None = None,
    se_scale: SeScale | None = None,
    z: ArrayLike | None = None,
    t: ArrayLike | None = None,
    df: ArrayLike | None = None,
    p: ArrayLike | None = None,
    tails: Tails | None = None,
    correlation: ArrayLike | None = None,
    n: ArrayLike | None = None,
    control: Arm | None = None,
    treatment: Arm | None = None,
    terms: str | Sequence[str] | None = None,
    snr_prior: PriorLike | None = None,
    effect_prior: PriorLike | None = None,
    direction: Direction = "positive",
    group: object = None,
) -> Distribution:
    """Return one study's exact posterior as a distribution.

    Parameters
    ----------
    estimate, se, ratio, ci, z, t, df, p, correlation, n, control, treatment
        One result, in any form that `shrink` takes.
    ci_level, ratios, se_scale, tails, terms
        How to read it, as for `shrink`.
    snr_prior, effect_prior, direction, group
        The prior, as for `shrink`.

    Returns
    -------
    Distribution
        The posterior of the effect: of its log for a ratio, and of the SNR where there is no
        `se`. Given z, a `NormalMixture` prior gives a `NormalMixture`, and a normal or flat prior
        a `Normal`.

    Raises
    ------
    InputError
        If the arguments don't describe exactly one usable study.

    Examples
    --------
    >>> print(f"{zs.posterior(2, 1, effect_prior='normal(0, 1)').sf(0):.3f}")
    0.921
    """
    studies = build_studies_from_arguments(locals())
    if len(studies) != 1:
        raise InputError(f"posterior takes one study, not {len(studies):,}. For many, use shrink.")
    priors = choose_priors(studies, snr_prior, effect_prior, direction, group)
    return build_row_posterior(build_posterior_inputs(studies, priors), 0)


def build_row_posterior(inputs: PosteriorInputs, row: int) -> Distribution:
    """The exact posterior of one usable row's effect."""
    prior = next(prior for prior, rows in inputs.parts if row in rows)
    observations = inputs.observations.take(slice(row, row + 1))
    return compute_exact_posterior(prior, observations, float(inputs.unit[row]))


def compute_shrinkage_columns(
    studies: Studies,
    priors: StudyPriors,
    options: ShrinkOptions,
    inputs: PosteriorInputs | None = None,
) -> pd.DataFrame:
    """The columns that `shrink` adds to the input's."""
    level = check_proportion("level", options.level)
    alpha = resolve_alpha(options.alpha, priors.source)
    replication = as_replication(options.replication)
    arms = build_arms(studies)
    threshold, threshold_label = options.resolve_threshold(studies, arms)
    inputs = inputs or build_posterior_inputs(studies, priors)
    limit = None
    if threshold is not None:
        with np.errstate(over="ignore"):
            limit = np.nan_to_num(threshold / priors.compute_multiplier(inputs.unit)).clip(
                -1e100, 1e100
            )
    models = list_reported_replications(replication)
    snr = summarize_posteriors(
        inputs.parts,
        inputs.observations,
        level,
        limit,
        alpha,
        replications={str(model): model for model in models.values() if not model.is_exact},
        expectations=None if inputs.observations.cells is None else COUNT_EXPECTATIONS,
    )
    snr["exact"] = snr["prob_replicate"]
    shrinkage, exaggeration = _compare_with_estimate(snr, inputs, priors)

    columns = _build_reported_columns(studies, inputs)
    for name in ("mean", "sd", "median", "lower", "upper"):
        columns[f"post_{name}"] = snr[name] * inputs.unit
    columns |= {"shrinkage": shrinkage, "prob_sign": snr["prob_sign"]}
    columns |= {f"prob_replicate{end}": snr[str(model)].copy() for end, model in models.items()}
    columns |= {"power": snr["power"], "exaggeration": exaggeration}
    if threshold is not None:
        for name in ("prob_above", "prob_below"):
            columns[name] = np.where(np.isnan(threshold), np.nan, snr[name])
    if studies.is_ratio.any():
        has_ratio = studies.is_ratio & studies.signed & studies.table["se"].notna().to_numpy()
        with np.errstate(over="ignore"):
            for name, log_name in RATIO_COLUMNS.items():
                columns[name] = np.exp(np.where(has_ratio, columns[log_name], np.nan))
    if arms is not None:
        columns |= compute_two_arm_columns(arms, snr, inputs)
    labels = {"prior": str(priors), "replication": str(replication), "threshold": threshold_label}
    codes = np.zeros(len(studies), np.int8)
    columns |= {name: pd.Categorical.from_codes(codes, [x]) for name, x in labels.items() if x}
    if alpha != ALPHA:
        columns["alpha"] = np.full(len(studies), alpha)
    columns |= _build_note_column(studies, inputs)
    columns["problem"] = inputs.problem
    return pd.DataFrame(columns, index=studies.table.index, copy=False)


def _build_reported_columns(studies: Studies, inputs: PosteriorInputs) -> dict[str, Any]:
    """The results as read. Where the likelihood is exact, an empty cell gets no correction."""
    columns: dict[str, Any] = inputs.compute_reported_columns(studies)
    if (studies.table["z"].isna().to_numpy() & studies.usable).any():
        columns |= {name: studies.table[name] for name in ("z_min", "z_max")}
    return columns


def _compare_with_estimate(
    snr: dict[str, np.ndarray], inputs: PosteriorInputs, priors: StudyPriors
) -> tuple[np.ndarray, np.ndarray]:
    """The shrinkage factor and the exaggeration; NaN for a row known only by its bounds."""
    observations = inputs.observations
    z = np.where(observations.bounded, np.nan, observations.low)
    with np.errstate(all="ignore"):  # a point mass at 0 makes the exaggeration infinite
        shrinkage = snr["mean"] / z
        exaggeration = np.abs(z) / snr["median_size"]
    shrinkage[z == 0] = np.nan
    # Under a symmetric prior, the limit at z = 0 is the posterior variance (Tweedie's formula).
    use_limit = (np.abs(z) < _NEAR_ZERO) & (priors.symmetric | ~observations.signed)
    shrinkage[use_limit] = snr["sd"][use_limit] ** 2
    return shrinkage, exaggeration


def _build_note_column(studies: Studies, inputs: PosteriorInputs) -> dict[str, pd.Categorical]:
    """The `note` column, if any row's answer is not a signed effect in the input's units."""
    codes = studies.table["se"].isna().to_numpy().astype(np.int8) - 1
    codes[~studies.signed] += 2
    codes[inputs.problem.notna().to_numpy()] = -1
    return {"note": pd.Categorical.from_codes(codes, _NOTES)} if (codes >= 0).any() else {}
