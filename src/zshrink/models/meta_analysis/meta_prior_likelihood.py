"""The likelihood of many meta-analyses, as a function of the distributions of mu and tau.

A Student-t is a normal whose precision has a gamma distribution. Given that precision and tau, a
meta-analysis's likelihood has a closed form. It is tabulated once on a grid of the two, so that
the four hyperparameters only change the grid's probabilities.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from zshrink.numerics.normal import LOG_SQRT_2PI

HYPERPARAMETERS = ("mu_df", "mu_scale", "log_tau_mean", "log_tau_sd")
# Below this the grid of tau would be too coarse, and a new review's tau too certain.
MIN_LOG_TAU_SD = 0.25
PRIOR_SD = np.array([0.7, 2.0, 2.0, 0.7])
_LOG_TAU_STEP = 0.4
_LOG_PRECISION_STEP = 0.35
_PROBE_COUNT = 256
_PROBE_SD = 2.5
_MAX_LOG_LIKELIHOOD_ERROR = 0.01
_RELEVANT_DEPTH = 25.0
_DIFFERENCE_STEP = 1e-4


def to_hyperparameters(unconstrained: np.ndarray) -> dict[str, np.ndarray]:
    log_df, log_scale, log_tau_mean, log_excess = np.moveaxis(unconstrained, -1, 0)
    values = np.exp(log_df), np.exp(log_scale), log_tau_mean, MIN_LOG_TAU_SD + np.exp(log_excess)
    return dict(zip(HYPERPARAMETERS, values, strict=True))


def to_unconstrained(values: dict[str, np.ndarray]) -> np.ndarray:
    df, scale, mean, sd = (values[name] for name in HYPERPARAMETERS)
    return np.stack([np.log(df), np.log(scale), mean, np.log(sd - MIN_LOG_TAU_SD)], axis=-1)


@dataclass(frozen=True)
class MetaCorpus:
    """Estimates of one measure, in order of `analysis`, the index of their meta-analysis."""

    estimate: np.ndarray
    se: np.ndarray
    analysis: np.ndarray

    @cached_property
    def prior_mean(self) -> np.ndarray:
        """Of the unconstrained hyperparameters. The two scales follow the data's units."""
        log_unit = np.log(np.median(self.se))
        return np.array([np.log(5), log_unit, log_unit - 0.5, np.log(0.6)]).round(2)

    @cached_property
    def log_tau(self) -> np.ndarray:
        return np.arange(self._log_range[0], self._log_range[1], _LOG_TAU_STEP)

    @cached_property
    def log_precision(self) -> np.ndarray:
        return np.arange(-2 * self._log_range[1], -2 * self._log_range[0], _LOG_PRECISION_STEP)

    @cached_property
    def _log_range(self) -> np.ndarray:
        largest = max(np.quantile(np.abs(self.estimate), 0.999), np.quantile(self.se, 0.98))
        return np.log([np.quantile(self.se, 0.02), largest]) + np.array([-3.5, 3])

    def tabulate_likelihood(self, analyses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each of `analyses`: its likelihood over its maximum. Also each log maximum."""
        rows = np.isin(self.analysis, analyses)
        estimate = self.estimate[rows, None]
        _, starts, index = np.unique(self.analysis[rows], return_index=True, return_inverse=True)
        weight = 1 / (self.se[rows, None] ** 2 + np.exp(2 * self.log_tau))
        precision = np.add.reduceat(weight, starts)
        average = np.add.reduceat(weight * estimate, starts) / precision
        terms = (np.log(weight) - weight * (estimate - average[index]) ** 2) / 2 - LOG_SQRT_2PI
        log_residual = np.add.reduceat(terms, starts) - np.log(precision) / 2
        table = np.empty((starts.size, self.log_precision.size, self.log_tau.size))
        for column, log_precision in enumerate(self.log_precision):
            variance = np.exp(-log_precision) + 1 / precision
            table[:, column] = log_residual - (np.log(variance) + average**2 / variance) / 2
        maximum = table.max(axis=(1, 2))
        table -= maximum[:, None, None]
        np.exp(np.maximum(table, -300, out=table), out=table)
        return table.reshape(starts.size, -1), maximum

    def compute_grid_probabilities(self, values: dict[str, np.ndarray]) -> np.ndarray:
        """A row of the grid's probabilities for each value of the hyperparameters."""
        df, scale, mean, sd = (values[name].reshape(-1, 1) for name in HYPERPARAMETERS)
        log_gamma = self.log_precision + 2 * np.log(scale)
        precision = special.softmax(df / 2 * (log_gamma - np.exp(log_gamma)), axis=1)
        tau = special.softmax(-(((self.log_tau - mean) / sd) ** 2) / 2, axis=1)
        return (precision[:, :, None] * tau[:, None, :]).reshape(len(df), -1)

    def build_stan_data(self) -> dict[str, Any]:
        """The data of meta_prior.stan."""
        table = self.tabulate_likelihood(np.unique(self.analysis))[0]
        mode, factor = self._approximate_posterior(table)
        noise = np.random.default_rng(0).standard_normal((_PROBE_COUNT, mode.size))
        probes = mode + _PROBE_SD * noise @ factor.T
        loadings, basis = _compress_table(table, self._compute_likelihood(table, probes))
        return {
            "J": len(table),
            "A": self.log_precision.size,
            "T": self.log_tau.size,
            "log_precision": self.log_precision,
            "log_tau": self.log_tau,
            "R": len(basis),
            "loadings": loadings,
            "basis": basis,
            "min_log_tau_sd": MIN_LOG_TAU_SD,
            "prior_mean": self.prior_mean,
            "prior_sd": PRIOR_SD,
            "mode": mode,
            "cholesky_factor": factor,
        }

    def _compute_likelihood(self, table: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Each meta-analysis's likelihood, with a column for each unconstrained point."""
        return table @ self.compute_grid_probabilities(to_hyperparameters(points)).T

    def _approximate_posterior(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mode, and the Cholesky factor of the covariance of Laplace's approximation."""
        from scipy.optimize import minimize  # slow to import

        steps = _DIFFERENCE_STEP * np.eye(PRIOR_SD.size)

        def compute_cost(point: np.ndarray) -> tuple[float, np.ndarray]:
            points = np.vstack([point, point + steps, point - steps])
            costs = (((points - self.prior_mean) / PRIOR_SD) ** 2).sum(axis=1) / 2
            costs -= np.log(self._compute_likelihood(table, points)).sum(axis=0)
            forward, backward = costs[1:].reshape(2, -1)
            return costs[0], (forward - backward) / (2 * _DIFFERENCE_STEP)

        bounds = self.prior_mean[:, None] + 6 * PRIOR_SD[:, None] * [-1, 1]
        result = minimize(compute_cost, self.prior_mean, jac=True, bounds=bounds, tol=1e-7)
        hessian = np.array([compute_cost(result.x + 10 * step)[1] - result.jac for step in steps])
        values, vectors = np.linalg.eigh((hessian + hessian.T) / (20 * _DIFFERENCE_STEP))
        variances = 1 / np.maximum(values, PRIOR_SD.max() ** -2)
        return result.x, np.linalg.cholesky(vectors * variances @ vectors.T)


def _compress_table(table: np.ndarray, likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factors of the lowest rank that reproduce the total log `likelihood` at the probes.

    Their product is `table` with each row rescaled, which changes only a constant.
    """
    row_scale = np.sqrt(np.mean(likelihood**2, axis=1, keepdims=True))
    scaled = likelihood / row_scale
    totals = np.log(scaled).sum(axis=0)
    is_relevant = totals > totals.max() - _RELEVANT_DEPTH
    loadings, singular_values, scores = np.linalg.svd(scaled, full_matrices=False)
    approximation = np.zeros_like(scaled)
    for rank in range(1, singular_values.size + 1):
        approximation += np.outer(
            loadings[:, rank - 1] * singular_values[rank - 1], scores[rank - 1]
        )
        if approximation.min() > 0:
            errors = (np.log(approximation).sum(axis=0) - totals)[is_relevant]
            if np.ptp(errors) < _MAX_LOG_LIKELIHOOD_ERROR:
                break
    return loadings[:, :rank], (loadings[:, :rank] / row_scale).T @ table
