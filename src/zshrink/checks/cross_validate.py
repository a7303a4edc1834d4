"""`cross_validate`: which corpus model best predicts studies that it hasn't seen."""

from collections.abc import Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from zshrink.checks.many_fits import run_jobs
from zshrink.checks.scores import estimate_ratio_of_totals, factorize_clusters
from zshrink.errors import ConvergenceError, InputError, capture_warnings
from zshrink.fits.sampling import resolve_seed
from zshrink.models.corpus.bins import Bounds
from zshrink.models.corpus.fit import fit_corpus
from zshrink.models.corpus.rows import CorpusSource, read_rows, require_enough_rows
from zshrink.studies.observed import as_studies
from zshrink.studies.table import Studies
from zshrink.utils.validation import check_integer

MAX_FOLDS = 100
_PREDICTIVE_DRAWS = 200


def cross_validate(
    source: CorpusSource,
    models: Mapping[Any, Mapping[str, Any]],
    *,
    folds: int = 5,
    cluster: str | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Score corpus models on the z-values of held-out studies.

    Parameters
    ----------
    source : Studies, DataFrame, path or array-like
        A corpus, in any form that `fit_corpus` takes.
    models : mapping
        Each model's keywords for `fit_corpus`, by name. The first is the baseline.
    folds : int, default 5
        The number of folds.
    cluster : str, optional
        A column whose groups are held out whole. By default the study column.
    seed : int, optional
        The seed of the folds and the fits.
    executor : concurrent.futures.Executor, optional
        Runs the fits. By default they run one after another.
    progress : bool, optional
        Whether to show a progress bar. By default only on a terminal or in a notebook.

    Returns
    -------
    pandas.DataFrame
        For each model, the mean held-out `log_density` of a study's z under the posterior
        predictive distribution, its `gain` over the first model's, and their standard errors,
        which allow for the clusters. Higher is better.

    Raises
    ------
    InputError
        If there are fewer clusters than folds, or a model can't be fitted.

    Examples
    --------
    >>> z = np.random.default_rng(1).normal(0, 2, 200)
    >>> models = {"default": {}, "unimodal": {"shape": "unimodal"}}
    >>> list(zs.cross_validate(z, models, folds=2, seed=1))
    ['log_density', 'log_density_se', 'gain', 'gain_se']
    """
    if not (isinstance(models, Mapping) and models) or not all(
        isinstance(options, Mapping) for options in models.values()
    ):
        raise InputError(
            'models must give fit_corpus\'s keywords by name, as in {"default": {}, "two": '
            '{"components": 2}}.'
        )
    folds = check_integer("folds", folds, 2, MAX_FOLDS)
    seed = resolve_seed(seed)
    studies = as_studies(source)
    studies = studies.subset(studies.usable)
    rows = read_rows(studies)
    require_enough_rows(studies, rows)
    clusters, names = pd.factorize(factorize_clusters(studies, cluster))
    if len(names) < folds:
        raise InputError(f"{folds} folds need at least {folds} clusters; there are {len(names)}.")
    fold = np.random.default_rng(seed).permutation(len(names))[clusters] % folds
    jobs = [(name, number) for name in models for number in range(folds)]
    work = partial(_score_fold, studies, rows.bounds, fold, dict(models), seed)
    scores = {name: np.empty(len(studies)) for name in models}
    for (name, number), values in zip(jobs, run_jobs(work, jobs, executor, progress), strict=True):
        scores[name][fold == number] = values
    baseline = next(iter(scores.values()))
    table = [
        [
            *estimate_ratio_of_totals(rows.weight * score, rows.weight, clusters),
            *estimate_ratio_of_totals(rows.weight * (score - baseline), rows.weight, clusters),
        ]
        for score in scores.values()
    ]
    index = pd.Index(list(scores), name="model")
    return pd.DataFrame(table, index, ["log_density", "log_density_se", "gain", "gain_se"])


def _score_fold(
    studies: Studies,
    bounds: Bounds,
    fold: np.ndarray,
    models: Mapping[Any, Mapping[str, Any]],
    seed: int,
    job: tuple[Any, int],
) -> np.ndarray:
    """One fold's log densities, under the priors that `shrink` would give its rows."""
    name, number = job
    test_rows = np.flatnonzero(fold == number)
    with capture_warnings():  # those of the whole corpus come with its own fit
        try:
            fit = fit_corpus(studies.subset(fold != number), **{"seed": seed, **models[name]})
        except (InputError, ConvergenceError) as error:
            error.args = (f"Model {name!r}, without fold {number + 1}: {error}",)
            raise
    scores = np.empty(test_rows.size)
    for distribution, rows in fit.iterate_distributions(
        studies.subset(test_rows), None, _PREDICTIVE_DRAWS
    ):
        scores[rows] = distribution.compute_log_predictive(bounds.subset(test_rows[rows]))
    return scores
