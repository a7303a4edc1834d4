"""The likelihood of a logistic regression, Jeffreys' prior, and the conjugate posterior."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from zshrink.priors.base import Distribution
from zshrink.priors.families import Flat, LogF


@dataclass(frozen=True)
class Counts:
    """`events` out of `trials` for each row of the design matrix `x`.

    The log odds are `offsets + x @ beta`. Counts are fractional once weights are applied.
    """

    x: np.ndarray
    events: np.ndarray
    trials: np.ndarray
    offsets: np.ndarray

    def select_rows(self, index: np.ndarray | slice) -> Counts:
        return Counts(self.x[index], self.events[index], self.trials[index], self.offsets[index])

    def apply_weights(self, weights: np.ndarray) -> Counts:
        return replace(self, events=weights * self.events, trials=weights * self.trials)

    def compute_log_odds(self, beta: np.ndarray) -> np.ndarray:
        """Each row's log odds, shaped (..., row)."""
        return self.offsets + beta @ self.x.T

    def aggregate_rows(self) -> Counts:
        """The same likelihood, up to a constant, with the counts of equal rows summed."""
        group = number_distinct_rows([*self.x.T, self.offsets])
        if group[-1] == len(group) - 1:
            return self
        _, first_rows = np.unique(group, return_index=True)
        events, trials = (np.bincount(group, n) for n in (self.events, self.trials))
        return replace(self.select_rows(first_rows), events=events, trials=trials)

    def compute_log_kernel(self, beta: np.ndarray) -> np.ndarray:
        """Each row's log likelihood without its binomial coefficient, shaped (..., row)."""
        eta = self.compute_log_odds(beta)
        # Both terms are at most 0 for either sign of eta, so there is no cancellation.
        linear_term = np.where(eta > 0, self.events - self.trials, self.events) * eta
        return linear_term - self.trials * np.log1p(np.exp(-np.abs(eta)))

    def compute_log_likelihood(self, beta: np.ndarray) -> np.ndarray:
        """Each row's binomial log probability, shaped (..., row)."""
        log_beta = special.betaln(self.events + 1, self.trials - self.events + 1)
        return self.compute_log_kernel(beta) - np.log1p(self.trials) - log_beta

    def factorize_information(self, beta: np.ndarray) -> np.ndarray:
        """The matrix A for which A'A is the Fisher information at `beta`."""
        root_odds = np.exp(-np.abs(self.compute_log_odds(beta)) / 2)
        return (np.sqrt(self.trials) * root_odds / (1 + root_odds**2))[:, None] * self.x

    def compute_log_jeffreys(self, beta: np.ndarray) -> float:
        """Half the log determinant of the Fisher information."""
        triangle = np.linalg.qr(self.factorize_information(beta), mode="r")
        return float(np.linalg.slogdet(triangle).logabsdet)


def number_distinct_rows(columns: list[np.ndarray]) -> np.ndarray:
    """Each row's index among the distinct rows, in the order of their first occurrence."""
    group = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes, values = pd.factorize(column)
        group, distinct = pd.factorize(group * len(values) + codes)
        if len(distinct) == len(group):
            break
    return group


def compute_beta_posterior(counts: Counts, prior: Distribution | None) -> LogF | None:
    """The posterior of a single coefficient, if it is the logit of a beta variable.

    That requires a predictor whose nonzero values have one magnitude, and a prior that is conjugate
    in that unit. `prior=None` is Jeffreys' prior.
    """
    x = counts.x[:, 0]
    nonzero = x[x != 0]
    magnitudes = np.unique(abs(nonzero))
    if counts.x.shape[1] != 1 or len(magnitudes) != 1 or counts.offsets.any():
        return None
    scale = 1 / magnitudes[0]
    if prior is None or isinstance(prior, Flat):
        m = n = 1.0 if prior is None else 0.0
    elif isinstance(prior, LogF) and prior.loc == 0 and np.isclose(prior.scale / scale, 1, 1e-12):
        m, n = prior.m, prior.n
    else:
        return None
    successes = np.where(x > 0, counts.events, counts.trials - counts.events)[x != 0].sum()
    failures = counts.trials[x != 0].sum() - successes
    return LogF(m + 2 * successes, n + 2 * failures, 0, scale)
