"""The priors that a sample model implies for its reported parameters."""

import math

import numpy as np
from scipy import special

from zshrink.priors.base import Distribution, format_exact
from zshrink.priors.families import Gamma

# The midpoint rule for a moment, in the log odds of each tail's probability.
_STEP = 0.25
_LOG_ODDS = np.arange(_STEP / 2, 100, _STEP)


class SdOfPrecision(Distribution):
    """The distribution of sigma, when 1 / sigma² has the distribution `precision`."""

    family = "sd-of-precision"
    precision: Distribution

    def __init__(self, precision: Distribution) -> None:
        self._set_attributes(precision=precision)

    @property
    def proper(self) -> bool:  # type: ignore[override]
        return self.precision.proper

    @property
    def support(self) -> tuple[float, float]:  # type: ignore[override]
        lower, upper = self.precision.support
        return upper**-0.5, lower**-0.5 if lower > 0 else math.inf

    @property
    def tail_index(self) -> float:
        return 2 * self.precision.origin_index

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        inside = (t > 1e-150) & (t < 1e150)  # beyond, the precision overflows or underflows
        return np.where(inside, self.precision.logpdf(t**-2.0) + np.log(2) - 3 * np.log(t), -np.inf)

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return self.precision.sf(t**-2.0)

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return self.precision.cdf(t**-2.0)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return self.precision.isf(q) ** -0.5

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return self.precision.ppf(q) ** -0.5

    def _compute_moments(self) -> tuple[float, float]:
        precision = self.precision
        if isinstance(precision, Gamma):
            mean = math.sqrt(precision.rate) * special.poch(precision.shape, -0.5)
            square = precision.rate / (precision.shape - 1) if precision.shape > 1 else math.inf
        else:
            tail = special.expit(-_LOG_ODDS)
            weights = _STEP * tail * (1 - tail)
            quantiles = np.array([self.ppf(tail), self.isf(tail)])
            mean, square = (np.sum(weights * quantiles**power) for power in (1, 2))
        if self.tail_index <= 2:
            return mean if self.tail_index > 1 else math.inf, math.inf
        return mean, math.sqrt(square - mean**2)

    def __str__(self) -> str:
        return f"precision {self.precision}"


class Shifted(Distribution):
    """`offset` plus a draw from `excess`, which is positive."""

    family = "shifted"
    offset: float
    excess: Distribution

    def __init__(self, offset: float, excess: Distribution) -> None:
        self._set_attributes(offset=offset, excess=excess)

    @property
    def _loc_scale(self) -> tuple[float, float]:
        return self.offset, 1.0

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        return self.excess.logpdf(t)

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return self.excess.cdf(t)

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return self.excess.sf(t)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return self.excess.ppf(q)

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return self.excess.isf(q)

    def _compute_moments(self) -> tuple[float, float]:
        return self.excess.mean(), self.excess.std()

    def __str__(self) -> str:
        return f"{format_exact(self.offset)} + {self.excess}"


class Beta(Distribution):
    """The beta distribution: density proportional to x^(a - 1) (1 - x)^(b - 1)."""

    family = "beta"
    support = (0.0, 1.0)
    a: float
    b: float

    def __init__(self, a: float, b: float) -> None:
        self._set_attributes(a=a, b=b)

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        kernel = special.xlogy(self.a - 1, t) + special.xlog1py(self.b - 1, -t)
        return kernel - special.betaln(self.a, self.b)

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return special.betainc(self.a, self.b, t)

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return special.betaincc(self.a, self.b, t)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return special.betaincinv(self.a, self.b, q)

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return special.betainccinv(self.a, self.b, q)

    def _compute_moments(self) -> tuple[float, float]:
        mean = self.a / (self.a + self.b)
        return mean, math.sqrt(mean * (1 - mean) / (self.a + self.b + 1))
