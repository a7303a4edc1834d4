"""`calibrate`: simulation-based calibration (Talts et al. 2018, arXiv 1804.06788)."""

from collections.abc import Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from zshrink.checks.calibrate_runs import DEFAULT_SIZES, RUN_BY_MODEL, Options
from zshrink.checks.calibration import Calibration
from zshrink.checks.many_fits import run_jobs
from zshrink.errors import InputError, capture_warnings
from zshrink.fits.sampling import resolve_seed
from zshrink.utils.validation import check_choice, check_integer

type CalibratedModel = Literal["corpus", "study", "sample"]

MAX_RUNS = 100_000
MAX_SIZE = 1_000_000
_RANKED_DRAWS = 200  # few enough, of a converged fit's, to be nearly independent


def calibrate(
    model: CalibratedModel,
    *,
    runs: int = 200,
    size: int | None = None,
    truth: Mapping[str, Any] | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Calibration:
    """Check a model by simulation: draw truths from its priors, simulate data, and fit them.

    If the fits are right, the truths' ranks among the draws are uniform.

    Parameters
    ----------
    model : {"corpus", "study", "sample"}
        The model of `fit_corpus`, `fit_study` or `fit_sample`.
    runs : int, default 200
        The number of simulated data sets.
    size : int, optional
        The number of values in each corpus (500) or sample (10).
    truth : mapping, optional
        Keywords that replace those of `options` in simulating only, to see what a wrong model does.
    seed : int, optional
        It gives the same ranks on any executor. By default a random one, which the result records.
    executor : concurrent.futures.Executor, optional
        Runs the fits. By default they run one after another.
    progress : bool, optional
        Whether to show a progress bar. By default only on a terminal or in a notebook.
    **options
        The fitting function's keywords. A study's `se` is 1 by default. A corpus with `by` gets
        four groups, and one with `by_precision=True` gets standard errors.

    Returns
    -------
    Calibration

    Raises
    ------
    InputError
        If a prior is flat, or too vague to simulate from.

    Examples
    --------
    >>> result = zs.calibrate("study", snr_prior="normal(0, 1)", runs=10, seed=1, progress=False)
    >>> result.ranks.shape
    (10, 2)
    """
    check_choice("model", model, CalibratedModel)
    if options.get("method") == "mle":
        raise InputError('Calibration needs draws, and method="mle" gives none.')
    if model == "study" and size not in (None, 1):
        raise InputError("Each run of the study model has one result. Set its se, not a size.")
    size = check_integer("size", DEFAULT_SIZES[model] if size is None else size, 1, MAX_SIZE)
    seed = resolve_seed(seed)
    seeds = np.random.SeedSequence(seed).spawn(check_integer("runs", runs, 10, MAX_RUNS))
    work = partial(_rank_truths, model, size, _merge_truth(options, truth or {}), options)
    ranks, converged = zip(*run_jobs(work, seeds, executor, progress), strict=True)
    return Calibration(model, pd.DataFrame(ranks).rename_axis("run"), np.array(converged), seed)


def _merge_truth(options: Options, truth: Mapping[str, Any]) -> Options:
    """A prior in `truth` also displaces one given under its other keyword."""
    kept = dict(options)
    for alternatives in ({"snr_prior", "effect_prior"}, {"sigma", "precision"}):
        if alternatives & truth.keys():
            kept = {name: value for name, value in kept.items() if name not in alternatives}
    return kept | dict(truth)


def _rank_truths(
    model: str, size: int, truth: Options, options: Options, seed: np.random.SeedSequence
) -> tuple[dict[str, float], bool]:
    rng = np.random.default_rng(seed)
    with capture_warnings():  # they are about simulated data
        run = RUN_BY_MODEL[model](size, truth, options | {"seed": int(rng.integers(2**31))}, rng)
    ranks = {}
    for name, value in run.truths.items():
        draws = run.draws[name].ravel()
        draws = draws[:: max(1, draws.size // _RANKED_DRAWS)]
        # Spreading each rank over its own step, and over any ties, makes it exactly uniform.
        within = rng.random() * (1 + np.sum(draws == value))
        ranks[name] = (np.sum(draws < value) + within) / (draws.size + 1)
    return ranks, not run.fit.convergence_errors
