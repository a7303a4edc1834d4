"""The families of positive values."""

import math

import numpy as np
from scipy import special

from zshrink.numerics.normal import LOG_SQRT_2PI
from zshrink.priors.base import Distribution
from zshrink.priors.families.location_scale import LocationScaleFamily, compute_log1p_square
from zshrink.priors.families.log_f import LogF
from zshrink.priors.families.symmetric import StudentT
from zshrink.utils.validation import check_positive


class HalfNormal(Distribution):
    """The distribution of the absolute value of a Normal(0, sd).

    Parameters
    ----------
    sd : float
        The standard deviation of that normal, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> round(zs.HalfNormal(2).median(), 2)
    1.35
    """

    family = "half-normal"
    support = (0.0, math.inf)
    sd: float

    def __init__(self, sd: float) -> None:
        self._set_attributes(sd=check_positive("sd", sd))

    @property
    def _loc_scale(self) -> tuple[float, float]:
        return 0.0, self.sd

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        return math.log(2) - 0.5 * t * t - LOG_SQRT_2PI

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return special.erf(t / math.sqrt(2))

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return special.erfc(t / math.sqrt(2))

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return math.sqrt(2) * special.erfinv(q)

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return math.sqrt(2) * special.erfcinv(q)

    def _compute_moments(self) -> tuple[float, float]:
        return math.sqrt(2 / math.pi), math.sqrt(1 - 2 / math.pi)


class HalfCauchy(LocationScaleFamily):
    """The distribution of the absolute value of a Cauchy(0, scale).

    Parameters
    ----------
    scale : float
        The median, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> np.round(zs.HalfCauchy(1).interval(), 2).tolist()
    [0.04, 25.45]
    """

    family = "half-cauchy"
    support = (0.0, math.inf)

    def __init__(self, scale: float) -> None:
        self._set_attributes(scale=check_positive("scale", scale))

    @property
    def tail_index(self) -> float:
        return 1.0

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        return math.log(2 / math.pi) - compute_log1p_square(t)

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return np.arctan(t) / (np.pi / 2)

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return np.arctan2(1, t) / (np.pi / 2)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return np.sin(np.pi / 2 * q) / np.sin(np.pi / 2 * (1 - q))

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return 1 / self._ppf(q)

    def _compute_moments(self) -> tuple[float, float]:
        return math.inf, math.inf


class HalfStudentT(LocationScaleFamily):
    """The distribution of the absolute value of a StudentT(df, 0, scale).

    Parameters
    ----------
    df : float
        The degrees of freedom, above 0.
    scale : float
        The scale, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> round(zs.HalfStudentT(3, 2.5).median(), 2)
    1.91
    """

    family = "half-student-t"
    support = (0.0, math.inf)
    df: float

    def __init__(self, df: float, scale: float) -> None:
        self._set_attributes(df=check_positive("df", df), scale=check_positive("scale", scale))

    @property
    def tail_index(self) -> float:
        return self.df

    @property
    def _log_distribution(self) -> LogF:
        """The distribution of log t, which is accurate both near 0 and far in the tail."""
        return LogF(1, self.df, math.log(self.df) / 2, 0.5)

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        return math.log(2) + StudentT(self.df, 0, 1).logpdf(t)

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return self._log_distribution.cdf(np.log(t))

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return self._log_distribution.sf(np.log(t))

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return np.exp(self._log_distribution.ppf(q))

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return np.exp(self._log_distribution.isf(q))

    def _compute_moments(self) -> tuple[float, float]:
        if self.df <= 1:
            return math.inf, math.inf
        mean = math.sqrt(self.df / math.pi) * special.poch(self.df / 2, -0.5)
        return mean, math.sqrt(StudentT(self.df, 0, 1).std() ** 2 - mean**2)


class Gamma(Distribution):
    """The gamma distribution: density proportional to x^(shape - 1) exp(-rate x).

    Parameters
    ----------
    shape : float
        The shape, above 0.
    rate : float
        The reciprocal of the scale, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> zs.Gamma(2, 0.5).mean()
    4.0
    """

    family = "gamma"
    support = (0.0, math.inf)
    shape: float
    rate: float

    def __init__(self, shape: float, rate: float) -> None:
        self._set_attributes(shape=check_positive("shape", shape))
        self._set_attributes(rate=check_positive("rate", rate))

    @property
    def _loc_scale(self) -> tuple[float, float]:
        return 0.0, 1 / self.rate

    @property
    def origin_index(self) -> float:
        return self.shape

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        return special.xlogy(self.shape - 1, t) - t - special.gammaln(self.shape)

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return special.gammainc(self.shape, t)

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return special.gammaincc(self.shape, t)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return special.gammaincinv(self.shape, q)

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return special.gammainccinv(self.shape, q)

    def _compute_moments(self) -> tuple[float, float]:
        return self.shape, math.sqrt(self.shape)


class Exponential(Gamma):
    """The exponential distribution: a gamma of shape 1.

    Parameters
    ----------
    rate : float
        The reciprocal of the mean, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> zs.Exponential(0.1).mean()
    10.0
    """

    family = "exponential"
    shape = 1.0

    def __init__(self, rate: float) -> None:
        self._set_attributes(rate=check_positive("rate", rate))


class InverseGamma(LocationScaleFamily):
    """The distribution of the reciprocal of a Gamma(shape, rate=scale).

    Parameters
    ----------
    shape : float
        The shape, above 0.
    scale : float
        The scale, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> zs.InverseGamma(3, 4).mean()
    2.0
    """

    family = "inverse-gamma"
    support = (0.0, math.inf)
    shape: float

    def __init__(self, shape: float, scale: float) -> None:
        self._set_attributes(shape=check_positive("shape", shape))
        self._set_attributes(scale=check_positive("scale", scale))

    @property
    def tail_index(self) -> float:
        return self.shape

    @property
    def origin_index(self) -> float:
        return math.inf

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        kernel = -(self.shape + 1) * np.log(t) - 1 / t
        return np.where(t == 0, -np.inf, kernel - special.gammaln(self.shape))

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return special.gammaincc(self.shape, 1 / np.abs(t))  # abs, for -0.0

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return special.gammainc(self.shape, 1 / np.abs(t))

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return 1 / special.gammainccinv(self.shape, q)

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return 1 / special.gammaincinv(self.shape, q)

    def _compute_moments(self) -> tuple[float, float]:
        mean = 1 / (self.shape - 1) if self.shape > 1 else math.inf
        return mean, mean / math.sqrt(self.shape - 2) if self.shape > 2 else math.inf
