"""The posterior mode of a logistic regression, and the Laplace approximation there."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from zshrink.errors import ConvergenceError
from zshrink.models.logistic.likelihood import Counts
from zshrink.models.logistic.priors import (
    Priors,
    differentiate_log_prior,
    find_heavy_tailed,
    get_location,
    get_scale,
)
from zshrink.priors.families import Normal

_TOLERANCE = 0.01  # in posterior SDs, before the last Newton step
_MIN_CURVATURE = 1e-14
# The SD, in log odds across a predictor's range, of a normal prior that has almost no effect.
_DIFFUSE_SD = 20.0


@dataclass(frozen=True)
class Mode:
    """A mode, and the Laplace approximation `beta + axes @ u` for standard normal `u`."""

    beta: np.ndarray
    axes: np.ndarray

    @property
    def sd(self) -> np.ndarray:
        return np.hypot.reduce(self.axes, axis=1, initial=0)

    def compute_slopes(self, j: int) -> np.ndarray:
        """The change in each coefficient's conditional mean per unit of coefficient `j`."""
        return self.axes @ (self.axes[j] / self.sd[j]) / self.sd[j]


def compute_log_posterior(counts: Counts, priors: Priors | None, beta: np.ndarray) -> np.ndarray:
    """The log posterior density, up to a constant, of `beta` shaped (..., coefficient)."""
    return counts.compute_log_kernel(beta).sum(axis=-1) + compute_log_prior(counts, priors, beta)


def compute_log_prior(counts: Counts, priors: Priors | None, beta: np.ndarray) -> np.ndarray:
    if priors is None:
        return np.apply_along_axis(counts.compute_log_jeffreys, -1, beta)
    return priors.compute_log_density(beta)


def find_mode(counts: Counts, priors: Priors | None) -> Mode:
    """The global mode.

    A Cauchy or t prior that conflicts with the data adds a local mode at its own location. The
    search starts near the maximum of the likelihood, and restarts at each such location.
    """
    if priors is None or not find_heavy_tailed(priors):
        return _maximize_log_posterior(counts, priors, np.zeros(counts.x.shape[1]))
    mode = _maximize_log_posterior(counts, priors, find_diffuse_mode(counts, priors).beta)
    maximum = compute_log_posterior(counts, priors, mode.beta)
    for j in find_heavy_tailed(priors):
        distance = get_location(priors.independent[j]) - mode.beta[j]
        start = mode.beta + mode.compute_slopes(j) * distance
        # The optimizer improves only slightly on `start`, so a much lower one cannot win.
        is_distinct = abs(distance) > get_scale(priors.independent[j])
        if is_distinct and compute_log_posterior(counts, priors, start) > maximum - 1:
            candidate = _maximize_log_posterior(counts, priors, start)
            if (log_density := compute_log_posterior(counts, priors, candidate.beta)) > maximum:
                mode = candidate
                maximum = log_density
    return mode


def find_diffuse_mode(counts: Counts, priors: Priors) -> Mode:
    """The unique mode when each Cauchy or t prior is replaced by a diffuse normal."""
    diffuse = dict(priors.independent)
    for j in find_heavy_tailed(priors):
        x_range = np.ptp(counts.x[:, j]) or abs(counts.x[0, j]) or 1
        sd = _DIFFUSE_SD * max(get_scale(priors.independent[j]), 1 / x_range)
        diffuse[j] = Normal(get_location(priors.independent[j]), sd)
    return _maximize_log_posterior(
        counts, Priors(diffuse, priors.joint), np.zeros(counts.x.shape[1])
    )


def _maximize_log_posterior(counts: Counts, priors: Priors | None, start: np.ndarray) -> Mode:
    """The local mode that a trust-region search reaches from `start`.

    The search is over `theta`, where `beta = basis @ theta`. The basis is whitened at even odds,
    so that the predictors' units and correlations cause no loss of precision.
    """
    matrix, factors = priors.list_combinations() if priors else (np.empty((0, start.size)), [])
    precisions = np.array([differentiate_log_prior(p, get_location(p))[1] for p in factors])
    information = np.sqrt(counts.trials)[:, None] * counts.x / 2
    factor = np.linalg.qr(np.vstack([information, np.sqrt(precisions)[:, None] * matrix]), "r")
    basis = np.linalg.inv(factor)
    whitened = replace(counts, x=counts.x @ basis)
    radius = np.sqrt(counts.trials.sum())  # about 2 in the log odds
    theta = optimize.minimize(
        lambda theta: -compute_log_posterior(counts, priors, basis @ theta),
        factor @ start,
        method="trust-exact",
        jac=lambda theta: -_differentiate_log_posterior(whitened, priors, basis, theta)[0],
        hess=lambda theta: _differentiate_log_posterior(whitened, priors, basis, theta)[1],
        options={"gtol": 1e-10, "initial_trust_radius": radius, "max_trust_radius": np.inf},
    ).x
    gradient, curvature = _differentiate_log_posterior(whitened, priors, basis, theta)
    values, vectors = np.linalg.eigh(curvature)
    axes = vectors / np.sqrt(np.maximum(values, _MIN_CURVATURE))
    if not np.linalg.norm(axes.T @ gradient) < _TOLERANCE:
        raise ConvergenceError(
            "The search for the posterior mode did not converge. Use more informative priors, or "
            "rescale the predictors to the units of their priors."
        )
    return Mode(basis @ (theta + axes @ (axes.T @ gradient)), basis @ axes)


def _differentiate_log_posterior(
    whitened: Counts, priors: Priors | None, basis: np.ndarray, theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient of the log posterior with respect to `theta`, and minus its Hessian."""
    z = whitened.x
    leverage = 0
    if priors is None:
        # Firth's form: half a row's leverage is added to its events and to its non-events.
        # The Hessian treats the leverages as constant, which is exact for a saturated model.
        leverage = (np.linalg.qr(whitened.factorize_information(theta)).Q ** 2).sum(axis=1)
    events = whitened.events + leverage / 2
    trials = whitened.trials + leverage
    p, q = special.expit(np.outer([1, -1], whitened.compute_log_odds(theta)))
    gradient = z.T @ (events * q - (trials - events) * p)
    curvature = z.T @ ((trials * p * q)[:, None] * z)
    if priors is not None:
        matrix, factors = priors.list_combinations()
        effects = (matrix @ (basis @ theta)).tolist()
        derivatives = np.array(list(map(differentiate_log_prior, factors, effects, strict=True)))
        matrix = matrix @ basis
        gradient += matrix.T @ derivatives[:, 0]
        curvature += matrix.T @ (derivatives[:, 1:] * matrix)
    return gradient, curvature
