"""`pool`: a meta-analysis of raw estimates or counts."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Literal

from zshrink.errors import ConvergenceError, InputError, warn
from zshrink.fits.loading import PriorLike
from zshrink.fits.record import Record
from zshrink.fits.sampling import SamplerSettings, check_sampler_settings
from zshrink.models.meta_analysis.analysis import Analysis, PoolDetails
from zshrink.models.meta_analysis.bias import draw_adjusted_posterior
from zshrink.models.meta_analysis.grouped_result import PoolFits
from zshrink.models.meta_analysis.inputs import Direction, Likelihood, PoolOptions, prepare_analysis
from zshrink.models.meta_analysis.model import MetaModel
from zshrink.models.meta_analysis.posterior import build_independent_tree, sample_posterior
from zshrink.models.meta_analysis.priors import MetaPriorLike, check_prior_options
from zshrink.models.meta_analysis.result import PoolFit
from zshrink.models.meta_analysis.rows import PoolRows, list_columns, read_rows, split_rows
from zshrink.priors.mixture import NormalMixture
from zshrink.studies.observed import as_studies
from zshrink.studies.table import Studies
from zshrink.tables.files import TableSource
from zshrink.utils.formatting import format_names
from zshrink.utils.progress import track_progress
from zshrink.utils.validation import check_choice

type Method = Literal["nuts", "exact"]

MAX_VALUES = 100_000_000  # draws of all the studies' effects: 800 MB
MAX_SAMPLED_GROUPS = 10
MAX_SAMPLED_TABLES = 50  # beyond this, Stan takes ten times as long as quadrature


def pool(
    source: Studies | TableSource,
    *,
    mu: PriorLike | None = None,
    tau: PriorLike | float | None = None,
    prior: MetaPriorLike | None = None,
    by: Hashable | Sequence[Hashable] | None = None,
    moderators: str | Sequence[Hashable] | None = None,
    cluster: Hashable | None = None,
    likelihood: Likelihood | None = None,
    adjust_bias: bool = False,
    direction: Direction | None = None,
    method: Method | None = None,
    seed: int | None = None,
    chains: int = 4,
    draws: int = 1000,
    **sampler_options: Any,
) -> PoolFit | PoolFits:
    """Pool studies' raw estimates or counts in a meta-analysis. Ratios are pooled as logs.

    Parameters
    ----------
    source : Studies, pandas.DataFrame, str or path-like
        Estimates with standard errors or intervals, or each arm's counts or means.
    mu : Distribution or str, optional
        The prior on the mean effect, in the estimates' units. By default Bartoš's for the measure
        at twice its scale, and flat if the measure is unknown.
    tau : Distribution, str or 0, optional
        The prior on the SD between studies, from any positive family; 0 for a common effect. By
        default Bartoš's for the measure, and scaled to the data if the measure is unknown.
    prior : {"bartos", "turner", "rhodes", "van-zwet"}, MetaPriorFit or path-like, optional
        Published priors, or those learned by `fit_meta_prior`. `mu` and `tau` take precedence.
    by : column name or list of them, optional
        Pool each group separately.
    moderators : str or list of column names, optional
        A formula for meta-regression or subgroup differences, such as ``"year + design"``.
    cluster : column name or False, optional
        The upper level of a multilevel model. By default the study, where a study has several
        rows. False treats the rows as independent.
    likelihood : {"exact", "normal"}, optional
        By default exact for odds ratios, risk ratios and rate ratios from counts.
    adjust_bias : bool, default False
        Average over models of small-study effects, selection for significance and p-hacking.
    direction : {"positive", "negative"}, optional
        With `adjust_bias`, the sign that publication favors. By default that of the pooled effect.
    method : {"nuts", "exact"}, optional
        Stan's sampler, or quadrature, which needs no Stan. By default Stan, except with
        `adjust_bias`, more than 10 groups, or counts that it samples slowly, as in over 50 studies.
    seed, chains, draws : int, optional
        The random seed, the number of chains, and the draws in each.
    **sampler_options
        cmdstanpy's settings, such as `adapt_delta`.

    Returns
    -------
    PoolFit or PoolFits
        With `by`, a mapping from each group to its fit.

    Raises
    ------
    InputError
        If no row can be pooled, the rows mix effect measures, or an option is invalid.
    ConvergenceError
        If Stan's draws don't converge.

    Examples
    --------
    >>> trials = pd.DataFrame({"HR": [0.7, 0.7], "lower": [0.65, 0.65], "upper": [0.754, 0.754]})
    >>> zs.pool(trials, method="exact").overview()[["pooled", "lower", "upper"]].round(2)
       pooled  lower  upper
    0    0.72   0.61   0.95
    """
    # Quadrature needs a seed only for the draws that it stores, and so repeats exactly by default.
    sampler = check_sampler_settings(pool, seed, chains, draws, sampler_options)
    exact_sampler = replace(sampler, seed=seed or 0)
    options = PoolOptions(
        check_prior_options(mu, tau, prior), moderators, cluster, likelihood, adjust_bias, direction
    )
    _check_options(options, method)
    studies = as_studies(source)
    rows = read_rows(studies, cluster)
    _check_size(rows, sampler)

    def fit_rows(analysis: Analysis, record: Record[PoolDetails], is_many: bool) -> PoolFit:
        if sampler.prior_only:
            return PoolFit(analysis.build_tree(), record)
        if _choose_method(analysis, method, is_many) == "nuts":
            return sample_posterior(PoolFit, analysis, record, sampler)
        return _integrate_posterior(analysis, record, exact_sampler)

    if by is None:
        _check_one_outcome(studies, rows)
        return fit_rows(*prepare_analysis(rows, options, studies.describe()), is_many=False)
    columns = list_columns(by)
    groups = split_rows(studies, rows, columns)
    if options.priors.mu is not None and getattr(options.priors.mu.prior, "proper", False):
        rows.get_measure("One prior on mu for all the groups")
    analyses = {}
    fits = {}
    try:
        # Every group is validated before the first is fitted.
        for key, group in groups.items():
            note = f"The group {format_names(key)} is part of a table of {len(studies):,} rows."
            analyses[key] = prepare_analysis(group, options, note)
        for key in track_progress(analyses, "Pooling"):
            fits[key] = fit_rows(*analyses[key], is_many=len(groups) > MAX_SAMPLED_GROUPS)
    except (InputError, ConvergenceError) as error:
        error.args = (f"In the group {format_names(key)}: {error}",)
        raise
    tau_prior = options.priors.tau and options.priors.tau.prior
    if tau_prior is not None and len({fit.is_ratio for fit in fits.values()}) > 1:
        warn(f"Every group got {tau_prior} on tau, though only some are on the log ratio scale.")
    return PoolFits.from_fits(fits, columns, studies.describe())


def _check_options(options: PoolOptions, method: Method | None) -> None:
    for name, value, choices in (
        ("method", method, Method),
        ("likelihood", options.likelihood, Likelihood),
        ("direction", options.direction, Direction),
    ):
        if value is not None:
            check_choice(name, value, choices)
    if not isinstance(options.adjust_bias, bool):
        raise InputError(f"adjust_bias must be True or False, not {options.adjust_bias!r:.60}.")
    if options.cluster is True or isinstance(options.cluster, list):
        raise InputError("cluster must be the name of one column, or False.")
    if options.direction is not None and not options.adjust_bias:
        raise InputError("direction applies only with adjust_bias=True (--adjust-bias).")
    if options.adjust_bias and options.moderators is not None:
        raise InputError("adjust_bias takes no moderators. Adjust each subgroup with by= (--by).")
    if options.adjust_bias and method == "nuts":
        raise InputError(
            'adjust_bias is computed by quadrature: leave out method="nuts". The fit\'s stan_code '
            "is the same model in Stan."
        )


def _check_size(rows: PoolRows, sampler: SamplerSettings) -> None:
    limit = MAX_VALUES // (sampler.chains * sampler.draws)
    if rows.se.size > limit:
        raise InputError(
            f"pool takes at most {limit:,} rows with this many draws, not {rows.se.size:,}. "
            "Ask for fewer draws, or give it fewer meta-analyses at a time."
        )


def _check_one_outcome(studies: Studies, rows: PoolRows) -> None:
    # read_studies gives a RevMan export these columns.
    if {"comparison", "outcome", "subgroup"} <= set(studies.source.columns):
        outcomes = rows.get_table()["outcome"].unique()
        if len(outcomes) > 1:
            raise InputError(
                f"The table holds {len(outcomes):,} outcomes ({format_names(outcomes, 3)}), which "
                'may differ in their measure. Pool each with by="outcome" (--by outcome).'
            )


def _choose_method(analysis: Analysis, method: Method | None, is_many: bool) -> Method:
    model = analysis.model
    if model.bias is not None:
        return "exact"
    if method == "exact" and not model.has_exact_posterior:
        raise InputError(
            'method="exact" is not available for counts with moderators or clusters. Use '
            'method="nuts", or likelihood="normal" if the events are not rare.'
        )
    if method is not None:
        return method
    is_exact = (is_many or _is_hard_to_sample(model)) and model.has_exact_posterior
    return "exact" if is_exact else "nuts"


def _is_hard_to_sample(model: MetaModel) -> bool:
    """Stan samples every effect of a model of counts, and can't move between separate modes."""
    if model.counts is None:
        return False
    is_tau_unbounded = not model.counts.bounded_sides.all(axis=1).any()
    is_multimodal = isinstance(model.mu_prior, NormalMixture)
    return model.se.size > MAX_SAMPLED_TABLES or is_tau_unbounded or is_multimodal


def _integrate_posterior(
    analysis: Analysis, record: Record[PoolDetails], sampler: SamplerSettings
) -> PoolFit:
    for message in record.warnings:
        warn(message)
    if analysis.model.bias is None:
        return PoolFit.from_quadrature(analysis, record, sampler)
    points = draw_adjusted_posterior(analysis.model, sampler.chains * sampler.draws)
    tree = build_independent_tree(analysis, points, sampler)
    return PoolFit(tree, replace(record, seed=sampler.seed))
