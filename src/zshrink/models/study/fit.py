"""`fit_study`: the posterior of `shrink`, sampled by Stan."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from zshrink.engine.run import Draws
from zshrink.errors import InputError, capture_warnings
from zshrink.fits.loading import PriorLike
from zshrink.fits.record import Record
from zshrink.fits.sampling import check_sampler_settings, sample_fit
from zshrink.fits.tree import build_tree
from zshrink.inference.count_measures import COUNT_MEASURES
from zshrink.inference.counts import build_conditional_terms
from zshrink.inference.observations import Observations
from zshrink.models.study.reparameterization import Components, tune_transforms
from zshrink.models.study.result import CELL_NAMES, StudyDetails, StudyFit
from zshrink.priors.base import Distribution
from zshrink.priors.families import Gamma, Normal
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.stan_data import build_prior_data
from zshrink.shrinkage.arguments import Arm, StudySource, build_studies_from_arguments
from zshrink.shrinkage.inputs import PosteriorInputs, build_posterior_inputs
from zshrink.shrinkage.study_prior import Direction, choose_priors
from zshrink.studies.grouping import get_study_labels
from zshrink.studies.options import SeScale, Tails
from zshrink.studies.table import Studies

MAX_STUDIES = 2_000
MAX_COMPONENTS = 40_000  # studies times their priors' mixture components
MAX_TERMS = 500_000  # of the tables' likelihoods, over all components
MAX_VALUES = 100_000_000  # draws of all the studies' effects: 800 MB
MAX_ARM_SIZE = 1_000_000_000  # for a risk ratio or difference: both arms' sum is a Stan integer
MIN_GAMMA_SHAPE = 0.1  # with a smaller shape, much of the mass underflows to 0
# The parameters are already standardized, so the warmup only adapts the step size.
TUNING = {"metric": "unit_e", "iter_warmup": 150, "adapt_delta": 0.9, "sig_figs": 16}


def fit_study(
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
    n: ArrayLike | None = None,
    control: Arm | None = None,
    treatment: Arm | None = None,
    terms: str | Sequence[str] | None = None,
    snr_prior: PriorLike | None = None,
    effect_prior: PriorLike | None = None,
    direction: Direction = "positive",
    group: object = None,
    seed: int | None = None,
    chains: int = 4,
    draws: int = 1000,
    **sampler_options: object,
) -> StudyFit:
    """Sample the true effect `beta` with Stan, for one study or for up to 2,000 in one run.

    `shrink` computes the same posterior exactly, and `.check()` compares the two. For a ratio,
    `beta` is its log; without a standard error, it is the SNR.

    Parameters
    ----------
    estimate, se, ratio, ci, ci_level, ratios, se_scale, terms : optional
        The results as estimates, a table or a fitted model, as in `shrink`.
    z, t, df, p, tails, correlation, n, control, treatment : optional
        The results as test statistics, correlations or arms, as in `shrink`.
    snr_prior, effect_prior, direction, group : optional
        The prior, as in `shrink`. The default is the standard Cauchy on the SNR.
    seed : int, optional
        The sampler's seed. By default one is drawn, and recorded in the fit.
    chains, draws : int
        The number of chains, and of draws in each.
    **sampler_options
        Further settings for cmdstanpy's sampler, such as `adapt_delta`.

    Returns
    -------
    StudyFit
        The draws of `beta`, with their diagnostics.

    Raises
    ------
    InputError
        If no row is usable, an option is invalid, or there are too many studies.
    ConvergenceError
        If the chains don't converge, even with stricter settings.

    Examples
    --------
    >>> fit = zs.fit_study(2, 1, snr_prior="cochrane", seed=1)
    >>> bool(fit.check()["ok"].all())
    True
    """
    if "prior" in sampler_options:
        raise InputError(
            "fit_study has no prior=. Give snr_prior= for a prior on effect / se, or effect_prior= "
            "for one on the effect itself."
        )
    sampler = check_sampler_settings(fit_study, seed, chains, draws, sampler_options)
    studies = build_studies_from_arguments(locals())
    _check_size("studies", studies.usable.sum(), min(MAX_STUDIES, MAX_VALUES // (chains * draws)))
    with capture_warnings() as messages:  # sample_fit raises them, and the fit keeps them
        priors = choose_priors(studies, snr_prior, effect_prior, direction, group)
        inputs = build_posterior_inputs(studies, priors)
    used = inputs.problem.isna().to_numpy()
    observed = {name: column[used] for name, column in _build_columns(studies, inputs).items()}
    description = studies.describe()
    if excluded_count := (studies.usable & ~used).sum():
        description += f" The prior can't answer {excluded_count:,} of those, which are left out."
    record = Record(
        model=_describe_model(inputs.observations.take(used), observed["is_ratio"].all()),
        priors={"beta": str(priors)},
        data=description,
        reported=["beta"],
        details=StudyDetails([str(prior) for prior, _ in inputs.parts]),
        warnings=messages,
    )
    dims = {name: ["study"] for name in observed}
    if len(studies) > 1:
        dims["beta"] = ["study"]
    coords = {"study": get_study_labels(studies)[used]}
    if sampler.prior_only:
        return StudyFit(build_tree({"observed_data": observed}, dims, coords), record)

    def build_draws_tree(run: Draws) -> xr.DataTree:
        beta = run.variables["beta"] if len(studies) > 1 else run.variables["beta"][..., 0]
        groups = {"posterior": {"beta": beta}, "sample_stats": run.statistics}
        return build_tree(groups | {"observed_data": observed}, dims, coords)

    data = _build_stan_data(inputs, used)
    tuning = dict(TUNING)
    if used.sum() > 30:
        # The step size shrinks with the dimension. Full trajectories would then cost twice as
        # much, for an effective sample size above the number of draws.
        tuning |= {"adapt_delta": 0.85, "max_treedepth": 3 if used.sum() <= 400 else 4}
    return sample_fit(StudyFit, "study", data, record, build_draws_tree, sampler, tuning)


def _check_size(noun: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(
            f"fit_study takes at most {limit:,} {noun} here, not {count:,}. shrink gives the same "
            "posteriors exactly, for any number."
        )


def _describe_model(observations: Observations, is_ratio: bool) -> str:
    likelihoods = {
        "estimate ~ Normal(beta, se)": ~(observations.has_df | observations.has_counts),
        "estimate ~ Student-t(df, beta, se)": observations.has_df,
    }
    names = [name for name, rows in likelihoods.items() if rows.any()]
    for rows in observations.split_by_kind():
        if (kind := observations.take(rows)).has_counts[0]:
            names.append(kind.count_measure.description)
    text = ", or ".join(dict.fromkeys(names))
    return f"each study on its own: {text}{', on the log of the ratio' if is_ratio else ''}"


def _build_columns(studies: Studies, inputs: PosteriorInputs) -> dict[str, np.ndarray]:
    """Build the columns from which `StudyFit` reconstructs each study's exact posterior."""
    prior_index = np.zeros(len(studies), dtype=int)
    for index, (_, rows) in enumerate(inputs.parts):
        prior_index[rows] = index
    observations = inputs.observations
    reported = inputs.compute_reported_columns(studies)
    columns = {
        "estimate": np.where(np.isinf(reported["estimate"]), np.nan, reported["estimate"]),
        "se": reported["se"].to_numpy(),
        "z_low": observations.low,
        "z_high": observations.high,
        "signed": observations.signed,
        "is_ratio": studies.is_ratio,
        "prior": prior_index,
        "prior_scale": observations.scale,
    }
    if observations.t is not None and observations.df is not None:
        columns |= {"t": observations.t, "df": observations.df}
    if observations.cells is not None:
        columns |= dict(zip(CELL_NAMES, observations.cells.T, strict=True))
    if observations.measure_index is not None:
        columns["measure_index"] = observations.measure_index
    return columns


def _build_stan_data(inputs: PosteriorInputs, used: np.ndarray) -> dict[str, object]:
    observations = inputs.observations
    prior = inputs.parts[0][0]
    if isinstance(prior, Gamma) and prior.shape < MIN_GAMMA_SHAPE:
        raise InputError(
            f"{prior} puts too much of its mass too close to 0 for Stan, which needs a shape of "
            f"{MIN_GAMMA_SHAPE} or more. shrink takes any."
        )
    count = sum(rows.size * _get_mixture(part).shape[1] for part, rows in inputs.parts)
    _check_size("studies times mixture components", count, MAX_COMPONENTS)
    parts = [_build_components(part, rows, observations) for part, rows in inputs.parts]
    components = Components(*map(np.concatenate, zip(*parts, strict=True)))
    # Only mixtures can differ between studies, and their components are standard normals.
    base = Normal(0, 1) if isinstance(prior, NormalMixture) else prior
    prior_data = build_prior_data([base])
    components, transform_data = tune_transforms(components, base, observations)
    component_counts = np.bincount(components.study, minlength=len(used))[used]
    observations = observations.take(used)
    terms = [_build_terms(observations.take(np.array([row]))) for row in range(len(observations))]
    term_counts = np.array(list(map(len, terms)))
    _check_size("likelihood terms for the counts", term_counts @ component_counts, MAX_TERMS)
    z_high = np.where(observations.bounded, observations.high, observations.low)
    df = np.full(len(observations), np.nan) if observations.df is None else observations.df
    return {
        "N": len(observations),
        "se": inputs.unit[used],
        "z_bounds": np.column_stack([observations.low, z_high]),
        "df": np.nan_to_num(df, nan=np.inf),
        "t_scale": observations.t_scale,
        "term_start": np.cumulative_sum(term_counts, include_initial=True),
        "table_terms": np.vstack(terms),
        **_build_arm_data(observations),
        **prior_data,
        "start": np.cumulative_sum(component_counts, include_initial=True),
        "log_weight": components.log_weight,
        "shift": components.shift,
        "stretch": components.stretch,
        **transform_data,
    }


def _build_arm_data(observations: Observations) -> dict[str, np.ndarray]:
    """Return the events and sizes of the risk ratios and risk differences."""
    measure_index = observations.measure_index
    arms = np.zeros((len(observations), 2, 2), int)
    if measure_index is None:
        return {"arms": arms, "is_risk_ratio": np.zeros(len(observations), int)}
    arms[measure_index > 0] = observations.take(measure_index > 0).arms
    _check_size("people in an arm", arms.max(), MAX_ARM_SIZE)
    names = np.array([measure.name for measure in COUNT_MEASURES])[measure_index]
    return {"arms": arms, "is_risk_ratio": (names == "RR").astype(int)}


def _build_terms(study: Observations) -> np.ndarray:
    """Return the intercept and the slope in the SNR of each term of one study's odds ratio."""
    if study.cells is None or not study.has_counts[0] or study.count_measure.name != "OR":
        return np.empty((0, 2))
    offset, log_weight = build_conditional_terms(study.cells[0])
    return np.column_stack([log_weight, offset * study.count_se])


def _get_mixture(prior: Distribution) -> np.ndarray:
    """Return rows of weights, shifts and stretches. Any other prior is a single component."""
    if isinstance(prior, NormalMixture):
        return np.array([prior.weights, prior.means, prior.sds])[:, prior.weights > 0]
    return np.array([[1.0], [0.0], [1.0]])


def _build_components(
    prior: Distribution, rows: np.ndarray, observations: Observations
) -> Components:
    """Build each study's components, and their mirror images where its sign is unknown."""
    mirrored = rows[~observations.signed[rows] & (not prior.symmetric)]
    scale = np.r_[observations.scale[rows], -observations.scale[mirrored]][:, None]
    weights, shifts, stretches = _get_mixture(prior)
    columns = np.r_[rows, mirrored][:, None], np.log(weights), shifts / scale, stretches / scale
    return Components(*(column.ravel() for column in np.broadcast_arrays(*columns)))
