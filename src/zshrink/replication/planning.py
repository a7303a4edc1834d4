"""`plan_replication`: predictive power and sample size for the replication of a result."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from zshrink.errors import InputError
from zshrink.fits.loading import PriorLike
from zshrink.fits.significance import resolve_alpha
from zshrink.inference.forecast import MAX_MULTIPLE, compute_prob_replicate, solve_sample_multiple
from zshrink.inference.power import ALPHA
from zshrink.inference.replication_model import (
    Replication,
    ReplicationLike,
    as_replication,
    list_reported_replications,
)
from zshrink.inference.summaries import summarize_posteriors
from zshrink.shrinkage.arguments import Arm, StudySource, build_studies_from_arguments
from zshrink.shrinkage.inputs import build_posterior_inputs
from zshrink.shrinkage.study_prior import Direction, choose_priors
from zshrink.studies.arguments import align_arguments
from zshrink.studies.options import SeScale, Tails
from zshrink.studies.table import Studies, append_columns
from zshrink.utils.arrays import check_numbers
from zshrink.utils.progress import track_progress
from zshrink.utils.validation import check_positive

type _Forecaster = Callable[..., np.ndarray]

MAX_STUDIES = 100_000
MAX_COLUMNS = 1000  # values of `multiple`, or of `power`


def plan_replication(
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
    control: Arm | None = None,
    treatment: Arm | None = None,
    terms: str | Sequence[str] | None = None,
    snr_prior: PriorLike | None = None,
    effect_prior: PriorLike | None = None,
    direction: Direction = "positive",
    group: object = None,
    power: ArrayLike = (0.5, 0.8, 0.9),
    multiple: ArrayLike = (),
    n: ArrayLike | None = None,
    replication: ReplicationLike = None,
    alpha: float | None = None,
) -> pd.DataFrame:
    """Compute how likely each result is to replicate, and the sample size that it needs.

    Predictive power is the probability that the replication is significant in the original's
    direction, averaged over the posterior of the true effect.

    Parameters
    ----------
    estimate, se, ratio, ci, z, t, df, p, correlation, control, treatment
        The original results, as for `shrink`, except that a number given as `p` is exact. As
        text, `p` stands for every value that rounds to it.
    ci_level, ratios, se_scale, tails, terms
        How to read them, as for `shrink`.
    snr_prior, effect_prior, direction, group
        The prior, as for `shrink`.
    power : array_like
        The targets for predictive power.
    multiple : array_like
        Sample sizes, as multiples of the original's, at which to give the predictive power.
    n : array_like, optional
        The original's sample size, to express the required sizes in the same units. A Series
        is paired with the studies by index.
    replication : Replication, "exact" or "independent", optional
        The replication model of the columns without a suffix; by default "exact".
    alpha : float, optional
        The level of the two-sided test: by default a corpus fit's own, or else 0.05.

    Returns
    -------
    DataFrame
        A row for each study: `z`; `prob_sign`; `prob_replicate`, at the original's size;
        `power_at_2x` and so on for each multiple; `multiple_for_80` and so on (and `n_for_80`)
        for each target, infinite where no sample reaches it; `prior`; `replication`; `problem`.
        Each probability of replication and each size has a twin that ends in `_independent`, and
        one that ends in `_exact` if `replication` isn't exact.

    Raises
    ------
    InputError
        If no row is usable, an option is out of range, or there are over 100,000 studies.

    Examples
    --------
    >>> plan = zs.plan_replication(p=0.005, snr_prior="cochrane-replication", power=0.8)
    >>> plan[["prob_replicate", "multiple_for_80"]].round(1)
       prob_replicate  multiple_for_80
    0             0.5              3.6
    """
    # Without a correlation, `n` only scales the planned sample sizes.
    studies = build_studies_from_arguments(locals() | {"n": None if correlation is None else n})
    if len(studies) > MAX_STUDIES:
        raise InputError(f"A plan may have {MAX_STUDIES:,} studies, not {len(studies):,}.")
    if estimate is None and (p_values := np.asarray(p)).dtype.kind == "f":
        # A plan for "a result with p = 0.05" means that value, not a rounded report.
        exact_z = np.abs(ndtri(p_values / (tails or 2)))
        studies = studies.replace_z(np.where(studies.usable & (p_values > 0), exact_z, np.nan))
    targets = check_numbers("power", power, MAX_COLUMNS)
    if (invalid := targets[(targets < 0.05) | (targets >= 1)]).size:
        raise InputError(f"power must be from 0.05 to below 1, such as 0.8, not {invalid[0]:g}.")
    multiples = check_numbers("multiple", multiple, MAX_COLUMNS)
    if (invalid := multiples[(multiples <= 0) | (multiples > MAX_MULTIPLE)]).size:
        raise InputError(f"multiple must be above 0, up to {MAX_MULTIPLE:g}, not {invalid[0]:g}.")
    sizes = None if n is None else _check_sample_sizes(n, studies)
    replication = as_replication(replication)
    priors = choose_priors(studies, snr_prior, effect_prior, direction, group)
    inputs = build_posterior_inputs(studies, priors)

    alpha = resolve_alpha(alpha, priors.source)

    @cache
    def map_studies(function: _Forecaster, setting: float, model: Replication) -> np.ndarray:
        values = np.full(len(studies), np.nan)
        for prior, rows in inputs.parts:
            values[rows] = function(prior, inputs.observations.take(rows), model, setting, alpha)
        return values

    requests: dict[str, tuple[_Forecaster, float]] = {"prob_replicate": (compute_prob_replicate, 1)}
    requests |= {f"power_at_{m:.10g}x": (compute_prob_replicate, m) for m in multiples}
    requests |= {
        f"multiple_for_{100 * each:.10g}": (solve_sample_multiple, each) for each in targets
    }
    columns = {
        "z": inputs.compute_reported_columns(studies)["z"],
        "prob_sign": summarize_posteriors(inputs.parts, inputs.observations, 0.95)["prob_sign"],
    }
    for name, request in track_progress(requests.items(), "Planning"):
        for suffix, model in list_reported_replications(replication).items():
            columns[name + suffix] = map_studies(*request, model)
    if sizes is not None:
        for name in [name for name in columns if name.startswith("multiple_for")]:
            columns[name.replace("multiple", "n")] = np.ceil(sizes * columns[name])
    columns |= {"prior": str(priors), "replication": str(replication)}
    if alpha != ALPHA:
        columns["alpha"] = alpha
    columns["problem"] = inputs.problem
    return append_columns(studies.source, pd.DataFrame(columns, index=studies.table.index))


def _check_sample_sizes(n: ArrayLike, studies: Studies) -> np.ndarray:
    if np.size(n) not in (1, len(studies)) and not isinstance(n, pd.Series):
        raise InputError(f"n must be one number or one for each of {len(studies):,} studies.")
    if isinstance(n, pd.Series):
        n = align_arguments({"the studies": studies.table["z"], "n": n})[0]["n"]
    sizes = check_numbers("n", n, allow_missing=True)
    check_positive("n", np.nanmin(sizes, initial=1))
    return sizes
