"""`evaluate`: scoring priors by their forecasts of replications."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

import numpy as np
import pandas as pd

from zshrink.checks.scores import factorize_clusters, tabulate_calibration, tabulate_scores
from zshrink.errors import InputError, warn
from zshrink.fits.loading import PriorLike
from zshrink.inference.forecast import Forecast, compute_prob_replicate
from zshrink.inference.power import ALPHA, compute_cutoff
from zshrink.inference.replication_model import (
    Replication,
    ReplicationLike,
    as_replication,
    list_reported_replications,
)
from zshrink.inference.summaries import select_parts, summarize_posteriors
from zshrink.replication.pairs import Pairs, PairSource, read_pairs
from zshrink.shrinkage.inputs import PosteriorInputs, build_posterior_inputs
from zshrink.shrinkage.study_prior import Direction, StudyPriors, choose_priors
from zshrink.utils.validation import check_integer, check_proportion

type Priors = PriorLike | Iterable[PriorLike] | Mapping[str, PriorLike]

MAX_FORECASTS = 20_000_000  # pairs times priors


class Evaluation(pd.DataFrame):
    """The scores of `evaluate`, with a row for each prior. Its slices are ordinary DataFrames.

    Attributes
    ----------
    forecasts : DataFrame
        A row for each prior and pair, on the pairs' index: the `forecast` of `rep_estimate`, the
        `percentile` of the observed value, whether it was `covered`, its `log_score`, whether the
        original was `significant`, `prob_replicate` at the replication's own size, and whether it
        `replicated`.
    level : float
        The probability of the prediction intervals.
    """

    _metadata: ClassVar = ["forecasts", "level"]
    forecasts: pd.DataFrame
    level: float

    def calibration(self, bins: int = 5) -> pd.DataFrame:
        """Compare forecast and observed replication rates in bins of `prob_replicate`.

        Parameters
        ----------
        bins : int
            The number of equally sized bins for each prior.

        Returns
        -------
        DataFrame
            The `prior`, the number of `pairs`, the `forecast` rate, the observed rate `seen`, and
            its 95% Wilson interval, `lower` and `upper`.
        """
        return tabulate_calibration(self.forecasts, check_integer("bins", bins, 1, 10_000))


def evaluate(
    pairs: PairSource,
    priors: Priors = (),
    *,
    effect_priors: Priors = (),
    replication: ReplicationLike = None,
    alpha: float = ALPHA,
    significant: bool = False,
    level: float = 0.95,
    cluster: str | None = None,
    direction: Direction = "positive",
    estimate: str | None = None,
    se: str | None = None,
    rep_estimate: str | None = None,
    rep_se: str | None = None,
    ratios: bool | None = None,
    sheet: str | int | None = None,
    models: Mapping[str, Mapping[str, object]] | None = None,
    folds: int = 5,
    seed: int | None = None,
) -> pd.DataFrame:
    """Score how well each prior forecasts the replications from their originals.

    Parameters
    ----------
    pairs : DataFrame, path or tuple
        A row for each pair, with an affix on the replication's columns, as in `rep_estimate` and
        `rep_se`; or a tuple of originals and replications.
    priors : prior, list or dict
        Priors on the SNR; a dict names them. "flat" means no shrinkage.
    effect_priors : prior, list or dict
        Priors on the effect.
    replication : Replication, "exact" or "independent", optional
        The replication model of the forecasts; by default "exact".
    alpha : float
        The level of the two-sided test, for every prior.
    significant : bool
        Whether to score only the pairs whose original is significant.
    level : float
        The probability of the equal-tailed prediction intervals.
    cluster : str, optional
        The column by which standard errors are clustered; by default the study column, if any.
    direction : {"positive", "negative"}
        "negative" mirrors the asymmetric priors.
    estimate, se, rep_estimate, rep_se : str, optional
        Column names, where they aren't detected.
    ratios, sheet
        As for `read_studies`.
    models, folds, seed
        With `models` in place of priors, `pairs` is a corpus, and these arguments and `cluster`
        are passed to `cross_validate`.

    Returns
    -------
    Evaluation
        For each prior, on the same `pairs`: the forecast's `squared_error`; `relative_error`,
        which is that over the raw estimate's; `coverage`; `log_score`, the mean log density of the
        replication's z; `log_score_gap`, to the best; and the `forecast_rate` and `seen_rate` of
        replication, with their `rate_gap`, and `forecast_rate_independent` for comparison.
        `_se` columns are standard errors.

    Raises
    ------
    InputError
        If no prior is given, or fewer than 2 pairs are usable.

    Examples
    --------
    >>> pairs = pd.DataFrame({"estimate": [2, 3, -2], "se": 1, "rep_estimate": [1, 2, 0]})
    >>> zs.evaluate(pairs.assign(rep_se=1), ["flat", "cauchy"])["log_score"].idxmax()
    'cauchy(0, 1)'
    """
    reading = (estimate, se, rep_estimate, rep_se, ratios, sheet)
    if models is not None:
        if _label_priors(priors) or _label_priors(effect_priors) or set(reading) != {None}:
            raise InputError(
                "models= cross-validates a corpus, and takes no priors or column names. To name "
                "its columns, pass the result of read_studies."
            )
        from zshrink.checks.cross_validate import cross_validate  # scoring priors needs no Stan

        return cross_validate(pairs, models, folds=folds, cluster=cluster, seed=seed)
    replication = as_replication(replication)
    level = check_proportion("level", level)
    alpha = check_proportion("alpha", alpha)
    paired = read_pairs(pairs, *reading)
    clusters = factorize_clusters(paired.originals, cluster)
    chosen = _choose_each_prior(paired, priors, effect_priors, direction)
    inputs = {name: build_posterior_inputs(paired.originals, each) for name, each in chosen.items()}
    scored = np.all([paired.usable, *(each.problem.isna() for each in inputs.values())], axis=0)
    if significant:
        scored &= paired.originals.table["z"].abs().to_numpy() > compute_cutoff(alpha)
    if scored.sum() < 2:
        raise InputError(f"Scores need at least 2 pairs to count, not {scored.sum()}.")
    try:
        paired.originals.require_one_measure("a meaningful squared error")
    except InputError as error:
        warn(f"{error} The other scores have no units, and remain valid.")
    forecasts = {
        name: _forecast_pairs(paired, each, scored, replication, level, alpha)
        for name, each in inputs.items()
    }
    result = Evaluation(tabulate_scores(forecasts, clusters[scored]))
    result["replication"] = str(replication)
    result.level = level
    result.forecasts = pd.concat(forecasts.values())
    codes = np.arange(len(forecasts)).repeat(scored.sum())
    result.forecasts.insert(0, "prior", pd.Categorical.from_codes(codes, list(forecasts)))
    return result


def _choose_each_prior(
    pairs: Pairs, on_snr: Priors, on_effect: Priors, direction: Direction
) -> dict[str, StudyPriors]:
    options = [(label, prior, False) for label, prior in _label_priors(on_snr)]
    options += [(label, prior, True) for label, prior in _label_priors(on_effect)]
    if not options:
        raise InputError('Give the priors to evaluate, such as ["flat", "cauchy", "cochrane"].')
    if len(options) * len(pairs.usable) > MAX_FORECASTS:
        raise InputError(f"Pairs times priors may be {MAX_FORECASTS:,} at most. Give fewer priors.")
    chosen: dict[str, StudyPriors] = {}
    for label, prior, is_on_effect in options:
        snr_prior, effect_prior = (None, prior) if is_on_effect else (prior, None)
        choice = choose_priors(pairs.originals, snr_prior, effect_prior, direction)
        name = label or (f"{choice.name} on the effect" if choice.on_effect else choice.name)
        while name in chosen:
            name += f" ({len(chosen) + 1})"
        chosen[name] = choice
    return chosen


def _label_priors(priors: Priors) -> list[tuple[str, PriorLike | None]]:
    """Each prior with its label, which is empty unless `priors` is a mapping."""
    if isinstance(priors, Mapping):
        return [(str(label), prior) for label, prior in priors.items()]
    if isinstance(priors, Iterable) and not isinstance(priors, str):
        return [("", prior) for prior in priors]
    return [("", priors)]


def _forecast_pairs(
    pairs: Pairs,
    inputs: PosteriorInputs,
    used: np.ndarray,
    replication: Replication,
    level: float,
    alpha: float,
) -> pd.DataFrame:
    parts = select_parts(inputs.parts, used)
    prob_above, log_score = np.full((2, used.size), np.nan)
    models = list_reported_replications(replication)
    rates = {f"prob_replicate{suffix}": np.full(used.size, np.nan) for suffix in models}
    for prior, rows in parts:
        originals = inputs.observations.take(rows)
        multiple, z = pairs.get_replications(rows)
        forecast = Forecast(prior, originals, replication, multiple)
        prob_above[rows] = forecast.compute_prob_above(z)
        log_score[rows] = forecast.compute_log_density(z)
        for rate, model in zip(rates.values(), models.values(), strict=True):
            rate[rows] = compute_prob_replicate(prior, originals, model, multiple, alpha)
    estimate, se, rep_estimate, rep_se = pairs.table.to_numpy().T
    mean_snr = summarize_posteriors(parts, inputs.observations, level)["mean"]
    return pairs.table.assign(
        forecast=replication.slope * inputs.unit * mean_snr,
        percentile=1 - prob_above,
        covered=np.abs(prob_above - 0.5) <= level / 2,
        log_score=log_score,
        significant=np.abs(estimate) > compute_cutoff(alpha) * se,
        **rates,
        replicated=np.where(estimate < 0, -1, 1) * rep_estimate > compute_cutoff(alpha) * rep_se,
    )[used]
