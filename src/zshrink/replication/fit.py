"""Estimating how replications differ from their originals."""

from zshrink.errors import InputError, warn
from zshrink.fits.loading import PriorLike
from zshrink.inference.replication_model import FittedReplication
from zshrink.inference.summaries import select_parts
from zshrink.replication.likelihood import PairGroup, estimate_replication
from zshrink.replication.pairs import PairSource, read_pairs
from zshrink.shrinkage.inputs import build_posterior_inputs
from zshrink.shrinkage.study_prior import Direction, choose_priors

MIN_PAIRS = 10
MAX_PAIRS = 100_000


def fit_replication(
    pairs: PairSource,
    prior: PriorLike | None = None,
    *,
    effect_prior: PriorLike | None = None,
    direction: Direction = "positive",
    estimate: str | None = None,
    se: str | None = None,
    rep_estimate: str | None = None,
    rep_se: str | None = None,
    ratios: bool | None = None,
    sheet: str | int | None = None,
) -> FittedReplication:
    """Estimate the slope and heterogeneity of replications from pairs of studies.

    They maximize the likelihood of the replications given the originals, so selection of the
    originals on their results doesn't bias them. Use them with the same prior: the slope also
    compensates for any shrinkage that the prior lacks.

    Parameters
    ----------
    pairs : DataFrame, path or tuple
        From 10 to 100,000 originals with their replications, as for `evaluate`.
    prior : Distribution, str, path or corpus fit, optional
        The prior on the SNR. With neither prior given, this is the standard Cauchy.
    effect_prior : Distribution, str or path, optional
        A prior on the effect.
    direction : {"positive", "negative"}
        "negative" mirrors an asymmetric prior.
    estimate, se, rep_estimate, rep_se, ratios, sheet
        How to read `pairs`, as for `evaluate`.

    Returns
    -------
    FittedReplication
        The estimates, with 95% confidence intervals.

    Raises
    ------
    InputError
        If the pairs can't be read, or their number is out of range.

    Examples
    --------
    >>> effect = np.linspace(-3, 3, 40)
    >>> pairs = pd.DataFrame({"estimate": effect, "se": 0.01, "rep_estimate": effect / 2})
    >>> round(zs.fit_replication(pairs.assign(rep_se=0.1), "flat").slope, 2)
    0.5
    """
    paired = read_pairs(pairs, estimate, se, rep_estimate, rep_se, ratios, sheet, MAX_PAIRS)
    priors = choose_priors(paired.originals, prior, effect_prior, direction)
    inputs = build_posterior_inputs(paired.originals, priors)
    parts = select_parts(inputs.parts, paired.usable)
    pair_count = sum(rows.size for _, rows in parts)
    if pair_count < MIN_PAIRS:
        raise InputError(
            f"A slope and heterogeneity need at least {MIN_PAIRS} usable pairs, not {pair_count}. "
            "Assume values instead, with zs.Replication(slope, heterogeneity)."
        )
    groups = [
        PairGroup(each, inputs.observations.take(rows), *paired.get_replications(rows))
        for each, rows in parts
    ]
    fitted, slopes, sds = estimate_replication(groups)
    if fitted.slope == 0:
        warn("The replications don't follow their originals' direction. Check how signs are coded.")
    return FittedReplication(
        fitted.slope,
        fitted.heterogeneity,
        slope_interval=slopes,
        heterogeneity_interval=sds,
        pairs=pair_count,
    )
