"""`fit_corpus`: a field's prior, from its z-values."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from zshrink.engine.programs import read_program
from zshrink.engine.run import Draws, run_optimizer
from zshrink.errors import warn
from zshrink.fits.record import Record
from zshrink.fits.sampling import check_sampler_settings, sample_fit
from zshrink.inference.power import ALPHA, compute_cutoff
from zshrink.models.corpus.averaging import sample_shapes
from zshrink.models.corpus.compression import WeightedCorpus, build_weighted_corpus
from zshrink.models.corpus.description import build_record
from zshrink.models.corpus.details import CorpusDetails
from zshrink.models.corpus.free_components import (
    build_free_data,
    build_free_tuning,
    find_best_optimum,
)
from zshrink.models.corpus.grouped_result import GroupedFit
from zshrink.models.corpus.options import CorpusMethod, CorpusShape, GroupColumns, check_options
from zshrink.models.corpus.quantities import QuantityCalculator, ShapeSet
from zshrink.models.corpus.reparameterization import build_stan_data, get_program_name, get_tuning
from zshrink.models.corpus.result import CorpusFit
from zshrink.models.corpus.rounding import undo_rounding
from zshrink.models.corpus.rows import CorpusSource, read_rows, require_enough_rows
from zshrink.models.corpus.structure import choose_structure
from zshrink.models.corpus.tree import (
    TreeGroups,
    assemble_tree,
    build_constant_data,
    build_design_data,
    build_observed_data,
    compute_se_quantiles,
    describe_free_draws,
    describe_shape_draws,
)
from zshrink.studies.observed import as_studies
from zshrink.utils.signals import handle_termination_signals


@handle_termination_signals()
def fit_corpus(
    source: CorpusSource,
    *,
    shape: CorpusShape | None = None,
    selection: bool | Literal["step"] = True,
    signed: bool | None = None,
    by: GroupColumns | None = None,
    by_precision: bool | None = None,
    alpha: float = ALPHA,
    components: int | None = None,
    method: CorpusMethod = "nuts",
    seed: int | None = None,
    chains: int = 4,
    draws: int = 1000,
    **sampler_options: Any,
) -> CorpusFit:
    """Learn a field's prior on the signal-to-noise ratio (SNR) from many of its results.

    An option that is None is decided from the data, and the printout says how.

    Parameters
    ----------
    source : Studies, DataFrame, path or array-like
        The results: anything that `read_studies` takes, or z-values.
    shape : {"unimodal", "flexible"}, optional
        Whether the SNR's density falls away from zero, or may have modes elsewhere. By default
        both are averaged by their posterior probabilities.
    selection : {True, "step", False}, default True
        True allows a step in the probability of publication at the cut-off, with graded selection
        and p-hacking around it. "step" allows only the step, and False no selection.
    signed : bool, optional
        Whether the prior may be asymmetric. By default it may if the signs are imbalanced and
        selection is weak.
    by : str or list of str, optional
        Columns whose groups each get their own prior and selection, partially pooled.
    by_precision : bool, optional
        Whether the prior varies with the standard error, within each effect measure. By default
        it does if the data support that.
    alpha : float, default 0.05
        The two-sided significance level, for selection and for power. At most 0.25.
    components : int, optional
        Fit this many normal components with free scales, at most 10, in place of a `shape`.
    method : {"nuts", "mle"}, default "nuts"
        The posterior, or maximum likelihood without draws. With `components` or "mle", selection
        is a single step, and there is one prior, which is symmetric unless `signed`.
    seed : int, optional
        Stan's seed. By default a random one, which the fit records.
    chains : int, default 4
        The number of chains.
    draws : int, default 1000
        The number of draws in each chain.
    **sampler_options
        Further settings for Stan, under cmdstanpy's names.

    Returns
    -------
    CorpusFit
        Its `prior` is a `NormalMixture`. If the prior depends on groups or on precision, it is a
        `GroupedFit`. Pass the fit itself as `snr_prior` to give each study its own prior.

    Raises
    ------
    InputError
        If there are fewer than 10 independent results, or an option is invalid for them.
    ConvergenceError
        If sampling doesn't converge, even with stricter settings.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> z = zs.as_prior("cochrane").rvs(5000, rng) + rng.standard_normal(5000)
    >>> fit = zs.fit_corpus(z, seed=1)
    >>> print(round(fit.summary().loc["mean_power", "mean"], 1))
    0.3
    """
    options = check_options(
        shape=shape,
        selection=selection,
        signed=signed,
        by=by,
        by_precision=by_precision,
        alpha=alpha,
        components=components,
        method=method,
    )
    sampler = check_sampler_settings(fit_corpus, seed, chains, draws, sampler_options)
    studies = as_studies(source)
    rows = reported_rows = read_rows(studies)
    require_enough_rows(studies, rows)
    if options.signed:
        rows.require_signs()
    if not options.components:  # whose likelihood is that of the rows as they are
        rows = undo_rounding(studies, rows, compute_cutoff(options.alpha))
    structure = choose_structure(studies, rows, options)
    record = build_record(studies, rows, structure, options)
    layout, counts = structure.layout, structure.counts
    corpus = build_weighted_corpus(rows.bounds, rows.weight, counts.bins.cutoff, structure.signed)
    constant_data = build_constant_data(counts, layout, structure.classes)
    constant_data["class_se_quantiles"] = compute_se_quantiles(structure, rows)
    observed_data = build_observed_data(corpus, structure.signed)
    if rows.rounded_count:  # so that `compare` matches fits that used the values as reported
        reported = build_weighted_corpus(reported_rows.bounds, rows.weight, corpus.cutoff, False)
        histogram = build_observed_data(reported, signed=False)
        constant_data["reported_count"] = np.append(
            histogram["z_count"], histogram["interval_count"].sum()
        )

    describe_draws: Callable[[Draws], TreeGroups]
    if options.components:
        program = "mixture"
        points = corpus.convert_narrow_intervals() if options.method == "nuts" else corpus
        data = build_free_data(points.compress_nodes(), options)
        describe_draws = partial(describe_free_draws, term_count=options.term_count, alpha=alpha)
    else:
        program = get_program_name(structure.average.approximations[0])
        data = build_stan_data(structure.average.approximations[0])
        shapes = ShapeSet(options.shape_names, structure.signed)
        calculator = QuantityCalculator(
            shapes, options.term_count, layout, counts.bins, counts.cell_sizes, structure.classes
        )
        constant_data |= build_design_data(calculator)
        describe_draws = partial(
            describe_shape_draws, structure=structure, calculator=calculator, seed=sampler.seed
        )

    def build_fit_tree(run: Draws | None) -> xr.DataTree:
        groups = {} if run is None else describe_draws(run)
        groups["constant_data"] = constant_data | groups.get("constant_data", {})
        groups["observed_data"] = observed_data
        return assemble_tree(groups, structure.groups.labels, layout.has_groups)

    fit_class = GroupedFit if layout.has_groups or layout.has_strata else CorpusFit
    if sampler.prior_only:
        return fit_class(build_fit_tree(None), record)
    if options.method == "mle":
        record = replace(record, seed=sampler.seed, stan_code=read_program(program))
        record = replace(record, stan_data=data | {"use_prior": 0})
        return _maximize_likelihood(record, corpus, build_fit_tree, sampler.seed)
    if options.components:
        tuning = build_free_tuning(data, sampler.seed)
        return sample_fit(fit_class, program, data, record, build_fit_tree, sampler, tuning)
    run = partial(sample_shapes, structure.average)
    tuning = get_tuning(counts, layout.group_count)
    return sample_fit(fit_class, program, data, record, build_fit_tree, sampler, tuning, run=run)


def _maximize_likelihood(
    record: Record[CorpusDetails],
    corpus: WeightedCorpus,
    build_fit_tree: Callable[[Draws], xr.DataTree],
    seed: int,
) -> CorpusFit:
    if record.details.component_count:
        optimum = find_best_optimum(record.stan_data, seed)
    else:
        # The likelihood is concave in the published weights of fixed components: one start will do.
        optimum = run_optimizer(record.stan_code, record.stan_data, inits=0) | {
            "shape": np.array(0)
        }
    variables = {name: np.asarray(value)[None, None] for name, value in optimum.items()}
    tree = build_fit_tree(Draws(variables, {}, ""))
    log_likelihood = corpus.compress_nodes().compute_log_likelihood(
        *CorpusFit(tree, record).mixture_draws()
    )
    for message in record.warnings:
        warn(message)
    details = replace(record.details, log_likelihood=log_likelihood.item())
    return CorpusFit(tree, replace(record, details=details))
