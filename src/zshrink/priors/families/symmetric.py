"""The families that are symmetric about their center."""

import math
from typing import NoReturn, Self

import numpy as np
from scipy import special

from zshrink.errors import InputError
from zshrink.numerics.normal import LOG_SQRT_2PI
from zshrink.priors.base import Distribution
from zshrink.priors.families.location_scale import (
    LocationScaleFamily,
    compute_center_and_half_width,
    compute_log1p_square,
)
from zshrink.priors.families.log_f import LogF
from zshrink.utils.validation import check_finite, check_positive


class SymmetricFamily(LocationScaleFamily):
    """A family that is symmetric about `loc`, so that one tail gives the other."""

    @property
    def symmetric(self) -> bool:
        return self.loc == 0

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return self._cdf(-t)

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return -self._ppf(q)


class Normal(SymmetricFamily):
    """The normal distribution.

    Parameters
    ----------
    mean : float
        The mean. It is stored as the attribute `loc`, since `mean()` is a method.
    sd : float
        The standard deviation, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> np.round(zs.Normal(0, 10).interval(), 1)
    array([-19.6,  19.6])
    """

    family = "normal"
    sd: float

    def __init__(self, mean: float, sd: float) -> None:
        self._set_attributes(loc=check_finite("mean", mean), sd=check_positive("sd", sd))

    @classmethod
    def from_interval(cls, low: float, high: float, level: float = 0.95) -> Self:
        """Construct the normal with a given equal-tailed interval.

        For a ratio, give the logs of the limits: an effect prior for a ratio is on its log.

        Parameters
        ----------
        low, high : float
            The limits of the interval.
        level : float, default 0.95
            The probability between them.

        Returns
        -------
        Normal
            The distribution whose `interval(level)` is `(low, high)`.

        Raises
        ------
        InputError
            If `low` is not below `high`, or `level` is not between 0 and 1.

        Examples
        --------
        >>> round(zs.Normal.from_interval(-2, 2).sd, 2)
        1.02
        """
        center, half_width = compute_center_and_half_width(low, high)
        return cls(center, half_width / cls(0, 1).interval(level)[1])

    @property
    def _loc_scale(self) -> tuple[float, float]:
        return self.loc, self.sd

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        return -0.5 * t * t - LOG_SQRT_2PI

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return special.ndtr(t)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return special.ndtri(q)

    def _compute_moments(self) -> tuple[float, float]:
        return 0.0, 1.0


class Cauchy(SymmetricFamily):
    """The Cauchy distribution: density proportional to 1 / (1 + ((x - loc) / scale)²).

    Parameters
    ----------
    loc : float
        The median.
    scale : float
        Half the interquartile range, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> np.round(zs.Cauchy(0, 1).interval(), 1)
    array([-12.7,  12.7])
    """

    family = "cauchy"

    def __init__(self, loc: float, scale: float) -> None:
        self._set_attributes(loc=check_finite("loc", loc), scale=check_positive("scale", scale))

    @property
    def tail_index(self) -> float:
        return 1.0

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        return -compute_log1p_square(t) - math.log(math.pi)

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return np.arctan2(1, -t) / np.pi

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        # tan(π(q - ½)), written so that no digits are lost in either tail
        return np.sin(np.pi * (q - 0.5)) / np.sin(np.pi * np.minimum(q, 1 - q))

    def _compute_moments(self) -> tuple[float, float]:
        return math.nan, math.nan


class StudentT(SymmetricFamily):
    """Student's t distribution, with a location and a scale.

    Parameters
    ----------
    df : float
        The degrees of freedom, above 0.
    loc : float
        The median.
    scale : float
        The scale, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> np.round(zs.StudentT(3, 0, 1).interval(), 2)
    array([-3.18,  3.18])
    """

    family = "student-t"
    df: float

    def __init__(self, df: float, loc: float, scale: float) -> None:
        self._set_attributes(df=check_positive("df", df))
        self._set_attributes(loc=check_finite("loc", loc), scale=check_positive("scale", scale))

    @property
    def tail_index(self) -> float:
        return self.df

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        constant = special.betaln(self.df / 2, 0.5) + 0.5 * math.log(self.df)
        return -(self.df + 1) / 2 * compute_log1p_square(t / math.sqrt(self.df)) - constant

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return special.stdtr(self.df, t)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        # log(t² / df) is log-F(1, df), whose quantiles stay accurate where stdtrit overflows.
        log_ratio = LogF(1, self.df).isf(2 * np.minimum(q, 1 - q))
        return np.sign(q - 0.5) * math.sqrt(self.df) * np.exp(log_ratio / 2)

    def _compute_moments(self) -> tuple[float, float]:
        if self.df <= 1:
            return math.nan, math.nan
        return 0.0, math.sqrt(self.df / (self.df - 2)) if self.df > 2 else math.inf


class Laplace(SymmetricFamily):
    """The Laplace distribution: density proportional to exp(-|x - loc| / scale).

    Parameters
    ----------
    loc : float
        The median.
    scale : float
        The mean absolute deviation, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> np.round(zs.Laplace(0, 1).interval(), 2)
    array([-3.,  3.])
    """

    family = "laplace"

    def __init__(self, loc: float, scale: float) -> None:
        self._set_attributes(loc=check_finite("loc", loc), scale=check_positive("scale", scale))

    @property
    def breakpoints(self) -> tuple[float, ...]:
        return (self.loc,)

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        return -np.abs(t) - math.log(2)

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        tail = np.exp(-np.abs(t)) / 2
        return np.where(t < 0, tail, 1 - tail)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return np.sign(0.5 - q) * np.log(2 * np.minimum(q, 1 - q))

    def _compute_moments(self) -> tuple[float, float]:
        return 0.0, math.sqrt(2)


class Uniform(Distribution):
    """The uniform distribution on an interval.

    Parameters
    ----------
    lower, upper : float
        The bounds. With `lower` at 0 or above, it can be the prior of a scale.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> np.round(zs.Uniform(0, 10).interval(), 2)
    array([0.25, 9.75])
    """

    family = "uniform"
    lower: float
    upper: float

    def __init__(self, lower: float, upper: float) -> None:
        self._set_attributes(lower=check_finite("lower", lower), upper=check_finite("upper", upper))
        if not 0 < self._width < math.inf:
            raise InputError(f"upper must be a finite distance above lower, {lower}, not {upper}.")

    @property
    def support(self) -> tuple[float, float]:  # type: ignore[override]
        return self.lower, self.upper

    @property
    def symmetric(self) -> bool:
        return self.lower == -self.upper

    @property
    def origin_index(self) -> float:
        return 1.0 if self.lower <= 0 < self.upper else math.inf

    @property
    def _width(self) -> float:
        return self.upper - self.lower

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(t), np.nan, -math.log(self._width))

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return (t - self.lower) / self._width

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return (self.upper - t) / self._width

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return np.clip((1 - q) * self.lower + q * self.upper, *self.support)

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return np.clip(q * self.lower + (1 - q) * self.upper, *self.support)

    def _compute_moments(self) -> tuple[float, float]:
        return self.lower / 2 + self.upper / 2, self._width / math.sqrt(12)


class Flat(Distribution):
    """The improper prior with density 1 everywhere, which leaves an estimate unchanged.

    It has only `pdf` and `logpdf`: the other methods raise `InputError`.

    Examples
    --------
    >>> zs.Flat().proper
    False
    """

    family = "flat"
    proper = False

    @property
    def symmetric(self) -> bool:
        return True

    @property
    def tail_index(self) -> float:
        return -1.0

    def __str__(self) -> str:
        return self.family

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(t), np.nan, 0.0)

    def _raise_improper(self, *args: object, **kwargs: object) -> NoReturn:
        raise InputError(
            "The flat prior is improper: it has no probabilities, quantiles, moments or draws. "
            "Use a proper prior, such as cauchy(0, 1)."
        )

    _cdf = _sf = _ppf = _isf = _compute_moments = _raise_improper
