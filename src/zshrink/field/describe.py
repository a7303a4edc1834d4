"""Summaries and distributions of a field whose SNRs follow a prior."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from zshrink.errors import InputError
from zshrink.field.distributions import Exaggeration, Power
from zshrink.fits.loading import PriorLike, as_prior, resolve_prior_source
from zshrink.fits.significance import resolve_alpha
from zshrink.inference import field_summaries as field
from zshrink.inference.distribution import compute_exact_posterior
from zshrink.inference.field_results import FieldSubset, GivenZ
from zshrink.inference.forecast import compute_prob_replicate
from zshrink.inference.observations import MAX_Z, Observations
from zshrink.inference.power import ALPHA, compute_cutoff
from zshrink.inference.replication_model import (
    Replication,
    ReplicationLike,
    as_replication,
    list_reported_replications,
)
from zshrink.priors.base import Distribution
from zshrink.priors.published import get_prior_label
from zshrink.utils.validation import check_finite

P_BANDS = (
    *((0.05, 1), (0, 0.05)),
    *((0.9, 1), (0.8, 0.9), (0.7, 0.8), (0.6, 0.7), (0.5, 0.6), (0.1, 0.5), (0.05, 0.1)),
    *((0.01, 0.05), (0.005, 0.01), (0.001, 0.005), (0, 0.001)),
)
MAX_BANDS = 1000

# In a band with a lower probability than this, rounding error dominates the conditional values.
_MIN_BAND_PROBABILITY = 1e-9
_EXAGGERATION_QUANTILES = {"q25": 0.25, "median": 0.5, "q75": 0.75}


def describe_field(
    prior: PriorLike, *, replication: ReplicationLike = None, alpha: float | None = None
) -> pd.Series:
    """Summarize power, exaggeration and replication in a field whose SNRs follow `prior`.

    Parameters
    ----------
    prior : Distribution, str, path or corpus fit
        A proper prior on the SNR.
    replication : Replication, "exact" or "independent", optional
        The replication model of the values without a suffix; by default "exact".
    alpha : float, optional
        The level of the two-sided test: by default a corpus fit's own, or else 0.05.

    Returns
    -------
    Series
        `median_power`, `mean_power`, `power_q25`, `power_q75` and `share_power_80`;
        `false_discovery_risk`, Sorić's bound on the proportion of significant results with no
        true effect; `median_exaggeration`, of |estimate / true effect|; `shrinkage_at_2`, the
        shrinkage factor at z = 2; and among significant results, `exaggeration_significant` (a
        median), `prob_sign_significant`, `prob_replicate_significant` and
        `prob_replicate_significant_independent`. The name of the Series states the assumptions.

    Raises
    ------
    InputError
        If `prior` is improper or can't be read.

    Examples
    --------
    >>> print(f"{zs.describe_field('cochrane')['median_power']:.2f}")
    0.13
    """
    prior, alpha = _resolve_field(prior, alpha)
    replication = as_replication(replication)
    quantities = field.summarize_field(prior, alpha)
    if not replication.is_exact:
        rates = _compute_band_replications(prior, compute_cutoff(alpha), np.inf, replication, alpha)
        quantities |= {f"prob_replicate_significant{end}": rate for end, rate in rates.items()}
    return pd.Series(quantities, name=_describe_assumptions(prior, replication, alpha))


def power_distribution(
    prior: PriorLike,
    *,
    significant: bool = False,
    z: float | None = None,
    alpha: float | None = None,
) -> Distribution:
    """Return the distribution of the true power of a field's studies.

    Parameters
    ----------
    prior : Distribution, str, path or corpus fit
        A prior on the SNR. It must be proper unless `z` is given.
    significant : bool
        Whether to condition on a significant result.
    z : float, optional
        A z-value to condition on.
        This is not post-hoc power, which takes the estimate for the true effect.
    alpha : float, optional
        The level of the two-sided test: by default a corpus fit's own, or else 0.05.

    Returns
    -------
    Distribution
        Over all studies, the significant ones, or those with this `z`.

    Raises
    ------
    InputError
        If both `significant` and `z` are given, or `prior` can't be used.

    Examples
    --------
    >>> print(f"{zs.power_distribution('cochrane').median():.2f}")
    0.13
    """
    return Power(*_select_results(prior, significant, z, alpha))


def exaggeration_distribution(
    prior: PriorLike,
    *,
    significant: bool = False,
    z: float | None = None,
    alpha: float | None = None,
) -> Distribution:
    """Return the distribution of |estimate / true effect| over a field's studies.

    Parameters
    ----------
    prior : Distribution, str, path or corpus fit
        A prior on the SNR. It must be proper unless `z` is given.
    significant : bool
        Whether to condition on a significant result.
    z : float, optional
        A z-value to condition on.
    alpha : float, optional
        The level of the two-sided test: by default a corpus fit's own, or else 0.05.

    Returns
    -------
    Distribution
        Over all studies, the significant ones, or those with this `z`.

    Raises
    ------
    InputError
        If both `significant` and `z` are given, or `prior` can't be used.

    Examples
    --------
    >>> print(f"{zs.exaggeration_distribution('cochrane', z=1.96).median():.2f}")
    1.67
    """
    return Exaggeration(*_select_results(prior, significant, z, alpha))


def p_value_table(
    prior: PriorLike,
    bands: Sequence[tuple[float, float]] = P_BANDS,
    *,
    replication: ReplicationLike = None,
    alpha: float | None = None,
) -> pd.DataFrame:
    """Tabulate what a two-sided p-value implies in a field whose SNRs follow `prior`.

    Parameters
    ----------
    prior : Distribution, str, path or corpus fit
        A proper prior on the SNR.
    bands : list of (float, float)
        The lowest and highest p-value of each row; at most 1,000 rows.
    replication : Replication, "exact" or "independent", optional
        The replication model of the values without a suffix; by default "exact".
    alpha : float, optional
        The level of the two-sided test: by default a corpus fit's own, or else 0.05.

    Returns
    -------
    DataFrame
        For each band, its `share` of all results; the quartiles of the exaggeration; the
        `coverage` of the confidence interval of level 1 - `alpha`; `prob_sign`; and
        `prob_replicate` and `prob_replicate_independent`, in a study of the same size.
        A band with a `share` below 1e-9 has no other values.

    Raises
    ------
    InputError
        If `prior` is improper, or a band isn't an increasing pair of p-values.

    Examples
    --------
    >>> table = zs.p_value_table("cochrane", [(0.01, 0.05)])
    >>> table[["coverage", "prob_sign", "prob_replicate"]].round(1).to_numpy().tolist()
    [[0.9, 1.0, 0.4]]
    """
    prior, alpha = _resolve_field(prior, alpha)
    replication = as_replication(replication)
    limits = _check_bands(bands)
    rows = [_summarize_band(prior, low, high, replication, alpha) for low, high in limits]
    index = pd.Index([f"{low:g} to {high:g}" for low, high in limits], name="p")
    columns = ["p_low", "p_high", "share", *(f"exaggeration_{q}" for q in _EXAGGERATION_QUANTILES)]
    columns += ["coverage", "prob_sign"]
    columns += [f"prob_replicate{suffix}" for suffix in list_reported_replications(replication)]
    table = pd.DataFrame(rows, index, columns, dtype=float)
    return table.rename_axis(columns=_describe_assumptions(prior, replication, alpha))


def _summarize_band(
    prior: Distribution, p_low: float, p_high: float, replication: Replication, alpha: float
) -> dict[str, float]:
    low, high = np.abs(ndtri([p_high / 2, p_low / 2]))
    results = field.build_band(prior, low, high)
    row = {"p_low": p_low, "p_high": p_high, "share": float(results.probability)}
    if results.probability < _MIN_BAND_PROBABILITY:
        return row
    for name, q in _EXAGGERATION_QUANTILES.items():
        row[f"exaggeration_{name}"] = float(field.compute_exaggeration_quantile(results, q))
    row["coverage"] = float(np.clip(field.compute_coverage(results, alpha), 0, 1))
    row["prob_sign"] = float(np.clip(results.compute_probability(field.RIGHT_SIGN), 0, 1))
    rates = _compute_band_replications(prior, low, high, replication, alpha)
    return row | {f"prob_replicate{suffix}": rate for suffix, rate in rates.items()}


def _compute_band_replications(
    prior: Distribution, low: float, high: float, replication: Replication, alpha: float
) -> dict[str, float]:
    """Each reported model's replication rate for |z| from `low` to `high`, by column suffix."""
    observations = Observations(np.array([low]), np.array([high]), np.ones(1), np.zeros(1, bool))
    return {
        suffix: compute_prob_replicate(prior, observations, model, alpha=alpha).item()
        for suffix, model in list_reported_replications(replication).items()
    }


def _select_results(
    prior: PriorLike, significant: bool, z: float | None, alpha: float | None
) -> tuple[Distribution, FieldSubset, str, float]:
    prior, alpha = _resolve_field(prior, alpha, allow_flat=z is not None)
    if z is None:
        among = "among significant results" if significant else "among all results"
        results = field.build_band(prior, compute_cutoff(alpha) if significant else 0)
        return prior, results, among, alpha
    if significant:
        raise InputError("Give significant=True or z, not both: z says whether it is significant.")
    z = check_finite("z", z)
    if abs(z) > MAX_Z:
        raise InputError(f"|z| must be at most {MAX_Z:.0e}, not {abs(z):g}.")
    observations = Observations.from_z(np.array([abs(z)]), np.copysign(1.0, z))
    posterior = compute_exact_posterior(prior, observations, 1.0)
    return prior, GivenZ(posterior, abs(z)), f"given z = {z!r}", alpha


def _resolve_field(
    value: PriorLike, alpha: float | None, allow_flat: bool = False
) -> tuple[Distribution, float]:
    source = resolve_prior_source(value)
    prior = as_prior(source)
    if not (prior.proper or allow_flat):
        raise InputError(
            "The flat prior describes no field: under it, every study has a power of 1. Give a "
            'proper prior, such as "cochrane", "cauchy" or a corpus fit.'
        )
    return prior, resolve_alpha(alpha, source)


def _check_bands(bands: Sequence[tuple[float, float]]) -> np.ndarray:
    try:
        limits = np.array(bands, dtype=float, ndmin=2)
        is_valid = limits.ndim == 2 and all(0 <= low < high <= 1 for low, high in limits)
    except TypeError, ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(
            "bands must be pairs of p-values from 0 to 1, the lower first, such as "
            f"[(0.01, 0.05)], not {bands!s:.60}."
        )
    if len(limits) > MAX_BANDS:
        raise InputError(f"A table may have {MAX_BANDS:,} bands, not {len(limits):,}.")
    return limits


def _describe_assumptions(prior: Distribution, replication: Replication, alpha: float) -> str:
    level = "" if alpha == ALPHA else f"; alpha: {alpha:g}"
    return f"{get_prior_label(prior)}{level}; replication: {replication}"
