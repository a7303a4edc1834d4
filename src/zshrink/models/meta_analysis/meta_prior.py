"""`fit_meta_prior`: the distributions of mu and tau, learned from many meta-analyses."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zshrink.engine.run import Draws
from zshrink.errors import InputError, warn
from zshrink.fits.record import Record
from zshrink.fits.sampling import SamplerSettings, check_sampler_settings, sample_fit
from zshrink.fits.tree import build_tree
from zshrink.models.meta_analysis.inputs import build_count_likelihood
from zshrink.models.meta_analysis.meta_prior_likelihood import (
    HYPERPARAMETERS,
    MIN_LOG_TAU_SD,
    MetaCorpus,
)
from zshrink.models.meta_analysis.meta_prior_result import (
    DIMS,
    UNKNOWN_MEASURE,
    MetaPriorDetails,
    MetaPriorFit,
)
from zshrink.models.meta_analysis.model import MetaModel
from zshrink.models.meta_analysis.rows import PoolRows, list_columns, read_rows, split_rows
from zshrink.priors.families import Flat
from zshrink.studies.observed import as_studies
from zshrink.studies.table import Studies
from zshrink.tables.files import TableSource
from zshrink.tables.names import normalize_name
from zshrink.utils.formatting import format_count, format_names

MIN_ANALYSES = 10
MAX_ANALYSES = 25_000  # of one measure: their table takes about 500 MB
_MEASURES_WITH_UNITS = ("MD", "difference")
_TUNING = {"metric": "unit_e", "iter_warmup": 150, "inits": 0.5}
_MODEL = (
    "for each measure, each meta-analysis has mu ~ StudentT(mu_df, 0, mu_scale) and "
    "tau ~ LogNormal(log_tau_mean, log_tau_sd), and its estimates ~ Normal(mu, sqrt(se² + tau²))"
)
_PRIORS = {
    "mu_df": "log-normal(1.61, 0.7)",
    "mu_scale": "log-normal(log of the median se, 2)",
    "log_tau_mean": "normal(log of the median se - 0.5, 2)",
    "log_tau_sd": f"{MIN_LOG_TAU_SD} + log-normal(-0.51, 0.7)",
}


def fit_meta_prior(
    source: Studies | TableSource,
    *,
    by: Hashable | Sequence[Hashable] | None = None,
    seed: int | None = None,
    chains: int = 4,
    draws: int = 1000,
    **sampler_options: Any,
) -> MetaPriorFit:
    """Learn priors on `mu` and `tau` from many meta-analyses, separately for each effect measure.

    Parameters
    ----------
    source : Studies, pandas.DataFrame, str or path-like
        A row for each study of each meta-analysis, with its estimate and standard error, or
        counts. A meta-analysis may have only one study. A measure needs at least 10 of them.
    by : column name or list of them, optional
        The columns that identify a meta-analysis, as in `pool`. By default a column with a name
        such as `meta_id`.
    seed, chains, draws : int, optional
        The random seed, the number of chains, and the draws in each.
    **sampler_options
        cmdstanpy's settings, such as `adapt_delta`.

    Returns
    -------
    MetaPriorFit
        Give it, or the path where it is saved, to ``pool(prior=)``.

    Raises
    ------
    InputError
        If no column identifies the meta-analyses, or no measure has enough of them.
    ConvergenceError
        If Stan's draws don't converge.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> simulated = pd.DataFrame({"review": np.arange(300) // 3, "se": 0.2})
    >>> simulated["estimate"] = rng.normal(0, 0.4, 100).repeat(3) + rng.normal(0, 0.3, 300)
    >>> fit = zs.fit_meta_prior(simulated, by="review", seed=1)
    >>> zs.pool(simulated[:1], prior=fit, method="exact").parameter_priors["tau"].family
    'log-normal'
    """
    sampler = check_sampler_settings(fit_meta_prior, seed, chains, draws, sampler_options)
    studies = as_studies(source)
    table = _collect_rows(studies, _choose_columns(studies, by))
    table, warnings = _select_measures(table)
    analysis, analysis_labels = pd.factorize(table["analysis"])
    measure, measures = pd.factorize(table["measure"])
    data = {
        "observed_data": {name: table[name].to_numpy() for name in ("estimate", "se")},
        "constant_data": {
            "analysis_index": analysis,
            "measure_index": measure[np.unique(analysis, return_index=True)[1]],
        },
    }
    coords = {"measure": np.array(measures, dtype=object)}
    sizes = table.groupby("measure", sort=False)["analysis"].nunique()
    description = (
        f"{len(table):,} studies in {analysis_labels.size:,} meta-analyses "
        f"({', '.join(f'{name}: {size:,}' for name, size in sizes.items())}), with one row for "
        f"each study. {studies.describe()}"
    )
    details = MetaPriorDetails(list(measures))
    record = Record(_MODEL, _PRIORS, description, list(HYPERPARAMETERS), details, warnings)
    unfitted = MetaPriorFit(build_tree(data, DIMS, coords), record)
    if sampler.prior_only:
        return unfitted
    for message in warnings:
        warn(message)
    fits = [
        _sample_measure(corpus, name, record, sampler)
        for name, corpus in zip(measures, unfitted.corpora, strict=True)
    ]
    posterior = {name: np.dstack([fit.get_draws(name) for fit in fits]) for name in HYPERPARAMETERS}
    # The measures are sampled independently. These are the statistics of the largest one's run.
    largest = fits[sizes.argmax()]
    names = map(str, largest.tree["sample_stats"].data_vars)
    statistics = {name: largest.get_array("sample_stats", name) for name in names}
    tree = build_tree({"posterior": posterior, "sample_stats": statistics, **data}, DIMS, coords)
    stan_data = {name: fit.record.stan_data for name, fit in zip(measures, fits, strict=True)}
    return MetaPriorFit(tree, replace(largest.record, stan_data=stan_data, warnings=warnings))


def _choose_columns(studies: Studies, by: Hashable | Sequence[Hashable] | None) -> list[Hashable]:
    # Measures are always fitted apart, so by="measure" alone identifies no meta-analysis.
    columns = [name for name in list_columns(by) if normalize_name(name) != "measure"]
    if columns:
        return columns
    if "meta_analysis" not in studies.columns:
        raise InputError(
            "Name the column that identifies each row's meta-analysis with by= (--by). The "
            f"columns are {format_names(studies.source.columns)}."
        )
    return [studies.columns["meta_analysis"]]


def _collect_rows(studies: Studies, columns: list[Hashable]) -> pd.DataFrame:
    """Each study's `estimate` and `se`, with its `measure` and `analysis`, in order of the last."""
    parts: list[tuple[np.ndarray, np.ndarray, str]] = []
    for rows in split_rows(studies, read_rows(studies), columns).values():
        kinds = np.where(rows.measure == "", UNKNOWN_MEASURE, rows.measure)
        for kind in dict.fromkeys(kinds):
            first_rows = np.unique(np.where(kinds == kind, rows.cluster, -1), return_index=True)
            selected = rows.select_rows(first_rows[1][first_rows[0] >= 0])
            parts.append((*_get_normal_estimates(selected, kind), kind))
    estimates, ses, measures = zip(*parts, strict=True)
    analysis = np.repeat(np.arange(len(parts)), [se.size for se in ses])
    columns_by_name = {"estimate": np.concatenate(estimates), "se": np.concatenate(ses)}
    return pd.DataFrame(columns_by_name).assign(
        analysis=analysis, measure=np.array(measures, dtype=object)[analysis]
    )


def _get_normal_estimates(rows: PoolRows, measure: str) -> tuple[np.ndarray, np.ndarray]:
    """The reported estimates, or for counts a quadratic expansion of their exact likelihood."""
    counts = build_count_likelihood(rows, measure, None)
    if counts is None:
        return rows.estimate[rows.has_estimate], rows.se[rows.has_estimate]
    model = MetaModel(rows.estimate, rows.se, Flat(), Flat(), counts=counts)
    normal = model.normal_approximation
    return normal.estimate[model.is_informative], normal.se[model.is_informative]


def _select_measures(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The rows of the measures that have enough meta-analyses, and warnings."""
    sizes = table.groupby("measure")["analysis"].nunique()
    if not MIN_ANALYSES <= sizes.max() <= MAX_ANALYSES:
        raise InputError(
            f"fit_meta_prior needs from {MIN_ANALYSES} to {MAX_ANALYSES:,} meta-analyses of one "
            f"measure, not {sizes.max():,}. With few, use pool's default or published priors."
        )
    warnings = []
    if too_few := list(sizes.index[sizes < MIN_ANALYSES]):
        warnings.append(
            f"No prior is learned for {format_count(len(too_few), 'measure')} with fewer than "
            f"{MIN_ANALYSES} meta-analyses: {format_names(too_few, 5)}."
        )
    if with_units := [name for name in _MEASURES_WITH_UNITS if sizes.get(name, 0) >= MIN_ANALYSES]:
        warnings.append(
            f"The priors for {format_names(with_units)} are in the outcomes' own units, and apply "
            "only if all these meta-analyses, and the new one, share those units."
        )
    return table[~table["measure"].isin(too_few)], warnings


def _sample_measure(
    corpus: MetaCorpus, measure: str, record: Record[MetaPriorDetails], sampler: SamplerSettings
) -> MetaPriorFit:
    def to_tree(run: Draws) -> xr.DataTree:
        posterior = {name: run.variables[name][..., None] for name in HYPERPARAMETERS}
        groups = {"posterior": posterior, "sample_stats": run.statistics}
        return build_tree(groups, DIMS, {"measure": [measure]})

    data = corpus.build_stan_data()
    record = replace(record, warnings=[])
    return sample_fit(MetaPriorFit, "meta_prior", data, record, to_tree, sampler, _TUNING)
