"""The log-F family: the logit of a beta variable."""

import math
from typing import Self

import numpy as np
from scipy import special

from zshrink.errors import InputError
from zshrink.numerics.inversion import find_first_true
from zshrink.priors.families.location_scale import (
    LocationScaleFamily,
    compute_center_and_half_width,
)
from zshrink.utils.validation import check_finite, check_positive, check_proportion

# Beyond this log odds, expit is near underflow and the first term of the beta series is exact.
_ASYMPTOTIC_LOG_ODDS = 200.0


class LogF(LocationScaleFamily):
    """The log-F prior for a log odds ratio: m/2 added successes and n/2 added failures.

    With t = (x - loc) / scale, the density is proportional to exp(mt/2) / (1 + exp t)^((m+n)/2)
    (Greenland & Mansournia 2015).

    Parameters
    ----------
    m, n : float
        The degrees of freedom, above 0.
    loc : float, default 0
        The location.
    scale : float, default 1
        The scale, above 0.

    Raises
    ------
    InputError
        If a parameter is not finite, or is out of range.

    Examples
    --------
    >>> np.exp(zs.LogF(2, 2).interval()).round(3).tolist()  # as odds ratios
    [0.026, 39.0]
    """

    family = "log-f"
    m: float
    n: float

    def __init__(self, m: float, n: float, loc: float = 0.0, scale: float = 1.0) -> None:
        self._set_attributes(m=check_positive("m", m), n=check_positive("n", n))
        self._set_attributes(loc=check_finite("loc", loc), scale=check_positive("scale", scale))

    @classmethod
    def from_interval(cls, low: float, high: float, level: float = 0.95) -> Self:
        """Construct the log-F(m, m) with a given equal-tailed interval.

        The scale stays 1, so the prior can still be read as m/2 added successes and failures.

        Parameters
        ----------
        low, high : float
            The limits of the interval, as log odds ratios.
        level : float, default 0.95
            The probability between them.

        Returns
        -------
        LogF
            The distribution whose `interval(level)` is `(low, high)`.

        Raises
        ------
        InputError
            If `low` is not below `high`, `level` is not between 0 and 1, or no m gives the width.

        Examples
        --------
        >>> round(zs.LogF.from_interval(np.log(1 / 39), np.log(39)).m, 2)
        2.0
        """
        center, half_width = compute_center_and_half_width(low, high)
        tail = (1 - check_proportion("level", level)) / 2
        m = find_first_true(lambda m: cls(m.item(), m.item()).sf(half_width) <= tail, 1e-12, 1e15)
        prior = cls(m.item(), m.item(), center)
        if not math.isclose(prior.sf(high), tail, rel_tol=1e-3):
            raise InputError(f"No log-F is as narrow or wide as {low} to {high}. Use a normal.")
        return prior

    @property
    def symmetric(self) -> bool:
        return self.m == self.n and self.loc == 0

    @property
    def _displayed_parameters(self) -> dict[str, float]:
        return {"m": self.m, "n": self.n} if self._loc_scale == (0, 1) else self.parameters

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        kernel = self.m * special.log_expit(t) + self.n * special.log_expit(-t)
        return kernel / 2 - special.betaln(self.m / 2, self.n / 2)

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return _compute_logit_beta_cdf(self.m / 2, self.n / 2, t)

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return _compute_logit_beta_cdf(self.n / 2, self.m / 2, -t)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return _compute_logit_beta_ppf(self.m / 2, self.n / 2, q)

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return -_compute_logit_beta_ppf(self.n / 2, self.m / 2, q)

    def _compute_moments(self) -> tuple[float, float]:
        shapes = np.array([self.m, self.n]) / 2
        return np.subtract(*special.digamma(shapes)), math.sqrt(special.polygamma(1, shapes).sum())


def _compute_logit_beta_cdf(a: float, b: float, t: np.ndarray) -> np.ndarray:
    """P(logit(Beta(a, b)) ≤ t), from the smaller of x and 1 - x, which has full precision."""
    smaller = special.expit(-np.abs(t))
    constant = special.betaln(a, b)
    lower_tail = np.exp(a * t - math.log(a) - constant)
    upper_tail = -np.expm1(-b * t - math.log(b) - constant)
    central = np.where(t <= 0, special.betainc(a, b, smaller), special.betaincc(b, a, smaller))
    in_tails = [t < -_ASYMPTOTIC_LOG_ODDS, t > _ASYMPTOTIC_LOG_ODDS]
    return np.select(in_tails, [lower_tail, upper_tail], central)


def _compute_logit_beta_ppf(a: float, b: float, q: np.ndarray) -> np.ndarray:
    constant = special.betaln(a, b)
    lower_tail = (np.log(q) + math.log(a) + constant) / a
    upper_tail = -(np.log1p(-q) + math.log(b) + constant) / b
    central = np.log(special.betaincinv(a, b, q)) - np.log(special.betainccinv(b, a, q))
    in_tails = [lower_tail < -_ASYMPTOTIC_LOG_ODDS, upper_tail > _ASYMPTOTIC_LOG_ODDS]
    return np.select(in_tails, [lower_tail, upper_tail], central)
