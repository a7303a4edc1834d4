"""A meta-analysis adjusted for small-study effects, selection and p-hacking: a model average.

With d = 1 or -1 for the favored direction, a study first finds an estimate that is
Normal(mu + d gamma predictor, sqrt(tau² + se²)), where the predictor is about its `se`. If its
z-value falls short of significance by x, p-hacking replaces it with probability
hacking exp(-x / 5), by a new draw of the sampling error that is significant. A result that stays
non-significant is published with relative probability omega. Each submodel frees some of the three
parameters, and the others keep their `NULL_VALUES`.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from zshrink.errors import InputError
from zshrink.models.meta_analysis.exact import build_lattice
from zshrink.models.meta_analysis.likelihood import split_draws
from zshrink.models.meta_analysis.model import Bias, MetaModel, Parameters
from zshrink.numerics.normal import LOG_SQRT_2PI
from zshrink.priors.families import HalfCauchy, Uniform

CRITICAL_Z = 1.959964
HACKING_SCALE = 5.0
NULL_VALUES = {"gamma": 0.0, "omega": 1.0, "hacking": 0.0}
PRIORS = {"gamma": HalfCauchy(1), "omega": Uniform(0, 1), "hacking": Uniform(0.5, 1)}
# Prior probabilities, by free parameters. No submodel frees both gamma and hacking: they are rival
# explanations of an asymmetric funnel, and together they overcorrect.
SUBMODELS = {
    "": 0.2,
    "gamma": 0.3,
    "omega": 0.1,
    "hacking": 0.1,
    "gamma omega": 0.2,
    "omega hacking": 0.1,
}

_DRAW_COUNT = 4000
_PROPOSAL_DF = 4
_PILOT_SIZE = 512
_FINAL_SIZES = (4096, 32_768, 262_144)  # each is tried only if the last fell short
_MAX_ROUNDS = 30
_MIN_PILOT_ESS = 60
_TARGET_ESS = 1000
_MIN_ESS = 100
_NEGLIGIBLE_LOG_RATIO = -8.0  # of a submodel's posterior probability to the largest
_IRREGULAR_POSTERIOR = (
    "The bias-adjusted posterior is too irregular to integrate. Use the default priors on mu and "
    "tau, or others that are not far narrower than the standard errors."
)


class _FirstAnalysis(NamedTuple):
    """Each study's z-value before p-hacking, in the favored direction, is Normal(mean, sd)."""

    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def from_parameters(cls, model: MetaModel, parameters: Parameters) -> _FirstAnalysis:
        assert model.bias is not None
        mu, tau, gamma = (parameters[name][..., None] for name in ("mu", "tau", "gamma"))
        mean = (model.bias.direction * mu + gamma * model.bias.predictor) / model.se
        return cls(mean, np.sqrt(1 + (tau / model.se) ** 2))

    def compute_power(self) -> np.ndarray:
        return special.ndtr((self.mean - CRITICAL_Z) / self.sd)

    def compute_hackable_proportion(self) -> np.ndarray:
        """The expectation of exp(-shortfall / HACKING_SCALE) over the non-significant results."""
        shortfall, rate = (CRITICAL_Z - self.mean) / self.sd, self.sd / HACKING_SCALE
        # erfcx overflows below -26, where the normal CDF that it stands for is 1.
        argument = (rate - shortfall) / np.sqrt(2)
        scaled = np.exp(-(shortfall**2) / 2) * special.erfcx(np.maximum(argument, -20)) / 2
        return np.where(argument > -20, scaled, np.exp(-np.abs(rate * (rate / 2 - shortfall))))


def _get_selection(parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """`omega` and `hacking`, shaped to broadcast over the studies."""
    omega = parameters["omega"][..., None]
    return omega, parameters.get("hacking", np.zeros(omega.shape[:-1]))[..., None]


def _compute_hacking_probability(z: np.ndarray, hacking: np.ndarray) -> np.ndarray:
    return hacking * np.exp(-np.abs(CRITICAL_Z - z) / HACKING_SCALE)


def compute_log_likelihood(model: MetaModel, parameters: Parameters) -> np.ndarray:
    """The log density of each published estimate, with the studies along a last axis."""
    assert model.bias is not None
    first = _FirstAnalysis.from_parameters(model, parameters)
    omega, hacking = _get_selection(parameters)
    z = model.bias.direction * model.estimate / model.se
    is_significant = z > CRITICAL_Z
    log_density = -(((z - first.mean) / first.sd) ** 2) / 2 - np.log(first.sd)
    hacked_proportion = np.zeros(1)
    if hacking.any():
        hacked_proportion = hacking * first.compute_hackable_proportion()
        significant = np.s_[..., is_significant]
        mean = first.mean[significant]
        error = z[is_significant] - mean
        proportion = hacked_proportion[significant]
        with np.errstate(divide="ignore"):  # the proportion is 0 where `hacking` is
            log_hacked = np.log(proportion) - error**2 / 2 - special.log_ndtr(mean - CRITICAL_Z)
        log_original = log_density[significant]
        log_density += np.log1p(-_compute_hacking_probability(z, hacking))
        log_density[significant] = np.logaddexp(log_original, log_hacked)
    if (omega < 1).any():
        publication_rate = omega + (1 - omega) * (first.compute_power() + hacked_proportion)
        log_density += ~is_significant * np.log(omega) - np.log(publication_rate)
    return log_density - np.log(model.se) - LOG_SQRT_2PI


def simulate_estimates(
    model: MetaModel, parameters: Parameters, rng: np.random.Generator
) -> np.ndarray:
    """A published estimate for each draw and study."""
    assert model.bias is not None
    first = _FirstAnalysis.from_parameters(model, parameters)
    omega, hacking = _get_selection(parameters)
    mean, sd, hacking = np.broadcast_arrays(*first, hacking)
    power = first.compute_power()
    significant = power + hacking * first.compute_hackable_proportion()
    mass = rng.random(mean.shape) * (omega + (1 - omega) * significant)
    z = _draw_tail(mean, np.where(mass < power, sd, 1), 1, rng)
    is_pending = mass > significant
    while is_pending.any():  # rejection sampling of the results that stay non-significant
        values = _draw_tail(mean[is_pending], sd[is_pending], -1, rng)
        z[is_pending] = values
        probability = _compute_hacking_probability(values, hacking[is_pending])
        is_pending[is_pending] = rng.random(values.size) < probability
    return model.bias.direction * z * model.se


def _draw_tail(mean: np.ndarray, sd: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    """Normal draws above `CRITICAL_Z` if `side` is 1, and below it if `side` is -1."""
    log_tail = special.log_ndtr(side * (mean - CRITICAL_Z) / sd)
    return mean - side * sd * special.ndtri_exp(log_tail - rng.exponential(size=mean.shape))


def draw_prior(bias: Bias, size: int, rng: np.random.Generator) -> Parameters:
    chosen = rng.choice(len(bias.submodels), size, p=list(bias.submodels.values()))
    return {
        name: np.where(is_free[chosen], PRIORS[name].rvs(size, rng), NULL_VALUES[name])
        for name, is_free in bias.free_masks.items()
    }


def compute_log_prior(bias: Bias, draws: Parameters) -> np.ndarray:
    """The log probability of each draw's submodel, plus the log density of its free parameters."""
    log_density = np.zeros(draws["mu"].shape)
    matches = np.ones((*log_density.shape, len(bias.submodels)), bool)
    for name, mask in bias.free_masks.items():
        is_free = draws[name] != NULL_VALUES[name]
        matches &= is_free[..., None] == mask
        log_density += np.where(is_free, PRIORS[name].logpdf(draws[name]), 0)
    return log_density + np.log(matches @ np.array(list(bias.submodels.values())))


def draw_adjusted_posterior(model: MetaModel, size: int = _DRAW_COUNT) -> Parameters:
    """Equally likely values of the parameters, by adaptive quasi-random importance sampling."""
    assert model.bias is not None
    proposals = [_adapt_proposal(model, submodel) for submodel in model.bias.submodels]
    log_masses = np.array([log_mass for _, log_mass in proposals])
    for point_count in _FINAL_SIZES:
        samples = [
            _weigh_points(model, proposal, point_count)
            for proposal, log_mass in proposals
            if log_mass >= log_masses.max() + _NEGLIGIBLE_LOG_RATIO
        ]
        weights = special.softmax(np.concatenate([log_weights for _, log_weights in samples]))
        effective_size = 1 / (weights @ weights)
        if effective_size > _TARGET_ESS:
            break
    if not effective_size > _MIN_ESS:
        raise InputError(_IRREGULAR_POSTERIOR)
    values = {name: np.concatenate([x[name] for x, _ in samples]) for name in samples[0][0]}
    order = np.argsort(values["mu"])  # so that systematic resampling keeps the quantiles of mu
    cumulative = weights[order].cumsum()
    ranks = np.searchsorted(cumulative, (np.arange(size) + 0.5) / size)
    chosen = order[ranks]
    return {name: draws[chosen] for name, draws in values.items()}


class _Proposal(NamedTuple):
    """A Student-t for a submodel's free parameters, which `_transform_coordinate` defines."""

    submodel: str
    names: list[str]
    mean: np.ndarray
    cholesky_factor: np.ndarray


def _transform_coordinate(name: str, coordinate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A parameter's values, and the log Jacobian."""
    if name in ("tau", "omega"):
        return np.exp(coordinate.clip(-300, 300)), coordinate.clip(max=300)
    if name == "hacking":
        lower, upper = PRIORS[name].support
        log_slope = special.log_expit(coordinate) + special.log_expit(-coordinate)
        width = upper - lower
        return lower + width * special.expit(coordinate), np.log(width) + log_slope
    return coordinate, np.zeros_like(coordinate)


@cache
def _build_standard_points(size: int, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Student-t lattice points, and the log of 1 / (size times their density)."""
    points = special.stdtrit(_PROPOSAL_DF, build_lattice(size, dimension)).T
    log_density = -(_PROPOSAL_DF + 1) / 2 * np.log1p(points**2 / _PROPOSAL_DF)
    log_density -= special.betaln(0.5, _PROPOSAL_DF / 2) + np.log(_PROPOSAL_DF) / 2
    return points, -log_density.sum(axis=1) - np.log(size)


def _adapt_proposal(model: MetaModel, submodel: str) -> tuple[_Proposal, float]:
    """A proposal near the submodel's posterior, and a rough log of that posterior's mass."""
    scale = np.hypot(model.estimate.std(), np.median(model.se))
    tau = np.clip(scale / 2, *model.tau_prior.interval()) if model.tau_prior else 1.0
    support = model.mu_prior.support
    start = {
        "mu": (np.clip(np.median(model.estimate), *support), min(scale, support[1] - support[0])),
        "tau": (np.log(tau), 1.0),
        "gamma": (1.0, 1.0),
        "omega": (-1.0, 1.0),
        "hacking": (0.0, 1.5),
    }
    names = ["mu", *model.sd_names, *submodel.split()]
    means, sds = np.array([start[name] for name in names]).T
    proposal = _Proposal(submodel, names, means, np.diag(sds))
    points = _build_standard_points(_PILOT_SIZE, len(names))[0]
    full_updates = 0
    for _ in range(_MAX_ROUNDS):
        log_weights = _weigh_points(model, proposal, _PILOT_SIZE)[1]
        # While the proposal is poor, tempered weights move it part of the way.
        for exponent in 0.5 ** np.arange(40):
            weights = special.softmax(exponent * log_weights)
            if 1 / (weights @ weights) > _MIN_PILOT_ESS:
                break
        covariance = np.cov(points.T, aweights=weights, bias=True).reshape(len(names), -1)
        factor = proposal.cholesky_factor
        proposal = proposal._replace(
            mean=proposal.mean + factor @ (weights @ points),
            cholesky_factor=factor @ np.linalg.cholesky(covariance + 1e-6 * np.eye(len(names))),
        )
        full_updates += exponent == 1
        if full_updates == 2:
            break
    return proposal, float(special.logsumexp(log_weights))


def _weigh_points(
    model: MetaModel, proposal: _Proposal, size: int
) -> tuple[Parameters, np.ndarray]:
    """Points, and log weights that sum to the submodel's unnormalized posterior probability."""
    assert model.bias is not None
    points, log_weights = _build_standard_points(size, len(proposal.names))
    coordinates = proposal.mean + points @ proposal.cholesky_factor.T
    log_weights = log_weights + np.log(np.diag(proposal.cholesky_factor)).sum()
    log_weights += np.log(model.bias.submodels[proposal.submodel])
    values = {name: np.full(size, NULL_VALUES[name]) for name in model.bias.free_masks}
    values["tau"] = np.zeros(size)
    priors = {"mu": model.mu_prior, "tau": model.tau_prior, **PRIORS}
    for name, coordinate in zip(proposal.names, coordinates.T, strict=True):
        values[name], log_jacobian = _transform_coordinate(name, coordinate)
        log_weights += log_jacobian
        if (prior := priors[name]) and prior.proper:
            log_weights += prior.logpdf(values[name])
    is_inside = np.isfinite(log_weights)
    if not is_inside.any():
        raise InputError(_IRREGULAR_POSTERIOR)
    blocks = split_draws(model, {name: draws[is_inside] for name, draws in values.items()})
    totals = [compute_log_likelihood(model, block).sum(axis=1) for block in blocks]
    log_weights[is_inside] += np.concatenate(totals)
    return values, log_weights
