"""The families of positive values whose logarithm has a symmetric distribution."""

import math
from abc import abstractmethod

import numpy as np

from zshrink.priors.base import Distribution
from zshrink.priors.families.symmetric import Normal, StudentT
from zshrink.utils.validation import check_finite, check_positive


class LogarithmicFamily(Distribution):
    """The distribution of x, when log x has `_log_distribution`."""

    support = (0.0, math.inf)
    mu: float
    sigma: float

    @property
    @abstractmethod
    def _log_distribution(self) -> Distribution: ...

    @property
    def origin_index(self) -> float:
        return self.tail_index

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        limit_at_zero = -np.inf if self.origin_index else np.inf
        return np.where(t == 0, limit_at_zero, self._log_distribution.logpdf(np.log(t)) - np.log(t))

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return self._log_distribution.cdf(np.log(t))

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return self._log_distribution.sf(np.log(t))

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return np.exp(self._log_distribution.ppf(q))

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return np.exp(self._log_distribution.isf(q))


class LogNormal(LogarithmicFamily):
    """The distribution of x, when log x is Normal(mu, sigma).

    Parameters
    ----------
    mu : float
        The mean of log x.
    sigma : float
        The standard deviation of log x, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> np.round(zs.LogNormal(0, 1).interval(), 2)
    array([0.14, 7.1 ])
    """

    family = "log-normal"

    def __init__(self, mu: float, sigma: float) -> None:
        self._set_attributes(mu=check_finite("mu", mu), sigma=check_positive("sigma", sigma))

    @property
    def _log_distribution(self) -> Distribution:
        return Normal(self.mu, self.sigma)

    def _compute_moments(self) -> tuple[float, float]:
        with np.errstate(over="ignore"):
            variance = np.square(self.sigma)
            mean = np.exp(self.mu + variance / 2)
            return mean, mean * np.sqrt(np.expm1(variance))


class LogStudentT(LogarithmicFamily):
    """The distribution of x, when log x is StudentT(df, mu, sigma). It has no finite moments.

    Parameters
    ----------
    df : float
        The degrees of freedom, above 0.
    mu : float
        The median of log x.
    sigma : float
        The scale of log x, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> np.round(zs.LogStudentT(5, 0, 1).interval(), 2)
    array([ 0.08, 13.07])
    """

    family = "log-student-t"
    df: float

    def __init__(self, df: float, mu: float, sigma: float) -> None:
        self._set_attributes(df=check_positive("df", df))
        self._set_attributes(mu=check_finite("mu", mu), sigma=check_positive("sigma", sigma))

    @property
    def tail_index(self) -> float:
        return 0.0

    @property
    def _log_distribution(self) -> Distribution:
        return StudentT(self.df, self.mu, self.sigma)

    def _compute_moments(self) -> tuple[float, float]:
        return math.inf, math.inf
