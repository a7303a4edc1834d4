"""`fit_logistic`: logistic regression with priors that keep estimates from sparse data finite."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from zshrink.engine.run import Draws
from zshrink.errors import InputError, warn
from zshrink.fits.loading import PriorLike
from zshrink.fits.record import Record
from zshrink.fits.sampling import SamplerSettings, check_sampler_settings, sample_fit
from zshrink.fits.sentences import join_names
from zshrink.fits.tree import build_tree
from zshrink.models.logistic import exact, separation
from zshrink.models.logistic.design import Design, read_design, resolve_formula
from zshrink.models.logistic.details import LogisticDetails
from zshrink.models.logistic.likelihood import Counts
from zshrink.models.logistic.mode import compute_log_posterior, find_mode
from zshrink.models.logistic.priors import CoefficientPriors, Priors, resolve_priors
from zshrink.models.logistic.result import LogisticFit
from zshrink.models.logistic.sampling import build_stan_data, plan_sampling
from zshrink.priors.families import Laplace
from zshrink.tables.files import read_table
from zshrink.utils.atomic_write import PathLike
from zshrink.utils.formatting import format_count, format_names
from zshrink.utils.validation import check_choice

type Method = Literal["nuts", "mode"]
MAX_SAMPLED_CELLS = 10_000_000
_MAX_RIDGED_SIZE = 3  # coefficients for which NUTS still explores Jeffreys' posterior if separated


def fit_logistic(
    table: pd.DataFrame | PathLike,
    formula: str | None = None,
    *,
    outcome: Hashable = None,
    predictors: Iterable[Hashable] | Hashable = None,
    trials: Hashable = None,
    offset: Hashable = None,
    weights: Hashable = None,
    prior: CoefficientPriors | None = None,
    intercept: bool = True,
    intercept_prior: PriorLike | None = None,
    event: object = None,
    reference: Mapping[Hashable, object] | None = None,
    method: Method = "nuts",
    sheet: str | int | None = None,
    seed: int | None = None,
    chains: int = 4,
    draws: int = 1000,
    **sampler_options: Any,
) -> LogisticFit:
    """Fit a logistic regression.

    Predictors are never rescaled, so priors are per unit. Rows with an empty cell are left out,
    with a warning that counts them.

    Parameters
    ----------
    table : DataFrame or path
        The data, with one row for each individual or group.
    formula : str, optional
        The model, such as ``"died ~ arm * sex + log(dose)"``, in place of `outcome` and
        `predictors`. Counts are written ``cbind(events, non_events)``, or given with `trials`.
    outcome : str, optional
        The column of 0/1, true/false or yes/no outcomes; with `trials`, of event counts.
    predictors : str or list of str, optional
        The predictors' columns. Text and pandas categories get a coefficient for each level but
        the first, named like ``arm[treated]``.
    trials : str, optional
        The column of group sizes.
    offset : str, optional
        A column that is added to the log odds. A formula can also hold ``offset(...)``.
    weights : str, optional
        A column that multiplies each row's log likelihood: a weight of 2 counts the row twice.
    prior : prior, dict or "jeffreys", optional
        A log-F, Cauchy, Student-t, normal, Laplace or flat prior for each predictor's coefficient,
        or a dict of them by term or coefficient. ``"jeffreys"`` is for the whole model. The default
        is log-F(2, 2), in a form that does not depend on the reference levels.
    intercept : bool, default True
        Whether the model has an intercept.
    intercept_prior : prior, optional
        The intercept's prior. The default is flat.
    event : optional
        The value of `outcome` that is the event, if its values are not of the forms above.
    reference : dict, optional
        The reference level, by predictor. It makes a numeric column categorical.
    method : {"nuts", "mode"}, default "nuts"
        Sample with Stan, or find the posterior mode (the penalised estimate) without Stan. Under
        Jeffreys' prior and complete separation, a small table is sampled exactly instead.
    sheet : str or int, optional
        The sheet of a workbook.
    seed : int, optional
        The random seed. By default one is drawn and recorded.
    chains, draws : int
        The number of chains, and of draws kept from each.
    **sampler_options
        Settings for cmdstanpy's sampler, such as `adapt_delta`.

    Returns
    -------
    LogisticFit

    Raises
    ------
    InputError
        If the table or an option is invalid, or the posterior is improper.
    ConvergenceError
        If sampling or the search for the mode does not converge.

    Examples
    --------
    >>> trial = pd.DataFrame({"treated": [1, 0], "events": [0, 5], "size": [20, 20]})
    >>> fit = zs.fit_logistic(trial, "events ~ treated", trials="size", method="mode")
    >>> fit.odds_ratios().round(2)
              odds_ratio  lower  upper
    quantity
    treated         0.14   0.02   1.27
    """
    check_choice("method", method, Method)
    if intercept not in (True, False):
        raise InputError("intercept must be True or False. Give its prior as intercept_prior=.")
    if not isinstance(reference, Mapping | None):
        raise InputError('reference must give a level by column, as in {"arm": "placebo"}.')
    settings = check_sampler_settings(fit_logistic, seed, chains, draws, sampler_options)
    table = read_table(table, sheet=sheet)
    model = resolve_formula(
        table,
        formula=formula,
        outcome=outcome,
        predictors=predictors,
        offset=offset,
        intercept=intercept,
        reserved=[trials, weights],
    )
    design = read_design(
        table, model, trials=trials, weights=weights, event=event, reference=reference
    )
    priors = resolve_priors(design.encoding, prior, intercept_prior)
    record = _build_record(design, priors, formula)
    if settings.prior_only:
        return LogisticFit(_build_tree(design, priors), record)
    weighted = design.counts.apply_weights(design.weights)
    counts = weighted.aggregate_rows()
    if method == "nuts" and counts.x.size > MAX_SAMPLED_CELLS:
        raise InputError(
            f"Distinct rows x coefficients can be at most {MAX_SAMPLED_CELLS:,} for sampling, not "
            f'{counts.x.size:,}. Use method="mode".'
        )
    record.warnings.extend(_check_identified(design.names, counts, priors))
    if method == "mode":
        if priors is not None and any(isinstance(each, Laplace) for each in priors.marginals):
            raise InputError('A Laplace prior has no curvature at its mode. Use method="nuts".')
        for message in record.warnings:
            warn(message)
        mode = find_mode(counts, priors)
        details = replace(record.details, mode=mode.beta.tolist(), sd=mode.sd.tolist())
        return LogisticFit(_build_tree(design, priors), replace(record, details=details))

    if priors is None and _needs_exact_draws(counts):
        return _sample_exactly(design, counts, record, settings)

    def to_tree(run: Draws) -> xr.DataTree:
        posterior = {"beta": run.variables["beta"]}
        return _build_tree(design, priors, posterior=posterior, sample_stats=run.statistics)

    transform, tuning, record = plan_sampling(design.names, counts, priors, record)
    tuning = tuning | {"inits": transform.draw_inits(settings.chains, settings.seed)}
    # Stan's Bernoulli likelihood is about twice as fast a row as its binomial.
    is_binary = weighted.trials.max() == 1 and len(weighted.x) < 2 * len(counts.x)
    data = build_stan_data(weighted if is_binary else counts, priors, transform)
    return sample_fit(LogisticFit, "logistic", data, record, to_tree, settings, tuning)


def _needs_exact_draws(counts: Counts) -> bool:
    """Whether separation is complete and exact draws are feasible. Raise if Stan would fail too."""
    size = counts.x.shape[1]
    if not size == separation.find_unbounded_directions(counts, np.full(size, True)).shape[1] > 1:
        return False
    if (is_feasible := exact.is_feasible(counts)) or size <= _MAX_RIDGED_SIZE:
        return is_feasible
    raise InputError(
        "The predictors separate events from non-events completely. Under Jeffreys' prior the "
        f"posterior then has narrow ridges that Stan cannot explore, and with {size} coefficients "
        f"and {len(counts.x):,} distinct rows exact sampling is too slow. Use the default prior, "
        'or method="mode" for Firth\'s estimate.'
    )


def _sample_exactly(
    design: Design, counts: Counts, record: Record[LogisticDetails], settings: SamplerSettings
) -> LogisticFit:
    for message in record.warnings:
        warn(message)
    shape = (settings.chains, settings.draws)
    beta = exact.sample_posterior(counts, math.prod(shape), np.random.default_rng(settings.seed))
    beta = beta.reshape(*shape, -1)
    statistics = {
        "lp": compute_log_posterior(counts, None, beta),
        "diverging": np.full(shape, False),
    }
    tree = _build_tree(design, None, posterior={"beta": beta}, sample_stats=statistics)
    details = replace(record.details, unbounded=format_names(design.names, 8), is_exact=True)
    return LogisticFit(tree, replace(record, seed=settings.seed, details=details))


def _check_identified(names: list[str], counts: Counts, priors: Priors | None) -> list[str]:
    """Raise if the posterior has no mode. Return warnings about what only the priors determine."""
    null_space = separation.find_null_space(counts.x)
    collinearity = (
        f"The data can't tell apart the effects of {separation.format_affected(names, null_space)} "
        "(a predictor is constant, or a combination of others)"
    )
    if priors is None:
        if null_space.size:
            raise InputError(f"{collinearity}, so Jeffreys' prior doesn't exist. Leave one out.")
        return []
    marginals = priors.marginals
    separation.check_proper(counts, names, np.array([not prior.proper for prior in marginals]))
    warnings = [f"{collinearity}, so the priors alone do."] if null_space.size else []
    for name, prior, x_range in zip(names, marginals, np.ptp(counts.x, axis=0), strict=True):
        if prior.proper and 0 < x_range < 0.25 and x_range * np.ptp(prior.interval()) < math.log(4):
            warnings.append(
                f"{name!r} varies by only {x_range:.2g}, and its prior {prior} is per unit, so it "
                "all but rules out an effect over that range. Rescale the column or the prior."
            )
    return warnings


def _build_record(
    design: Design, priors: Priors | None, formula: str | None
) -> Record[LogisticDetails]:
    counts = design.counts
    encoding = design.encoding
    texts = {design.names[j]: str(p) for j, p in priors.independent.items()} if priors else {}
    summary = _summarize_priors(texts) if priors else {"all coefficients": "Jeffreys' prior"}
    if priors and (joint := [term for k, term in encoding.terms.items() if k not in texts]):
        summary[join_names(list(dict.fromkeys(joint)), 10)] = "log-f(2, 2), symmetric in the levels"
    sentences = [
        f"{format_count(len(counts.x), 'row')}, with {format_count(counts.events.sum(), 'event')} "
        f"in {format_count(counts.trials.sum(), 'trial')}.",
        *(f"The reference level of {k} is {level}." for k, level in encoding.references.items()),
        *(f"{offset.label} is an offset." for offset in encoding.offsets),
    ]
    if (design.weights != 1).any():
        sentences.append(
            f"With their weights, the trials sum to {design.weights @ counts.trials:,g}."
        )
    subject = design.event if formula is None else f"{design.event} ({' '.join(formula.split())})"
    return Record(
        model=f"logistic regression of {subject}; coefficients are on the log odds scale",
        priors=summary,
        data=" ".join([*sentences, design.exclusions]).strip(),
        reported=["beta"],
        details=LogisticDetails(texts, encoding.terms, encoding=encoding.to_dict()),
        warnings=list(design.warnings),
    )


def _summarize_priors(priors: dict[str, str]) -> dict[str, str]:
    """The priors by name, with one entry for a prior that more than 10 coefficients have."""
    common = [text for text, count in Counter(priors.values()).most_common(1) if count > 10]
    named = {name: text for name, text in priors.items() if text not in common}
    label = "each other coefficient" if named else "each coefficient"
    return named | dict(zip([label], common, strict=False))


def _build_tree(
    design: Design, priors: Priors | None, **groups: dict[str, np.ndarray]
) -> xr.DataTree:
    counts = design.counts
    groups["observed_data"] = {"events": counts.events}
    groups["constant_data"] = {
        "x": counts.x,
        "trials": counts.trials,
        "offsets": counts.offsets,
        "weights": design.weights,
    }
    if priors is not None and priors.joint.df.size:
        groups["constant_data"] |= {"contrasts": priors.joint.matrix, "df": priors.joint.df}
    dims = {name: ["observation"] for name in ("events", "trials", "offsets", "weights")}
    dims |= {"x": ["observation", "coefficient"], "beta": ["coefficient"]}
    dims |= {"contrasts": ["contrast", "coefficient"], "df": ["contrast"]}
    coords = {"observation": design.rows, "coefficient": np.array(design.names, dtype=object)}
    return build_tree(groups, dims, coords)
