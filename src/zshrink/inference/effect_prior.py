"""A prior on the SNR, or a mirrored one, as a prior on one study's effect."""

from typing import Any

import numpy as np

from zshrink.numerics.inversion import find_first_true
from zshrink.priors.base import Distribution
from zshrink.priors.families import LogNormal, LogStudentT
from zshrink.priors.published import get_prior_label

# The exponent of the effect's unit in each parameter. The others are dimensionless.
_UNIT_EXPONENTS = {"rate": -1} | dict.fromkeys(
    ["mean", "means", "loc", "sd", "sds", "scale", "lower", "upper"], 1
)


def build_effect_prior(prior: Distribution, multiplier: float, signed: bool) -> Distribution:
    """Scale `prior` by `multiplier`, and give it a random sign unless `signed`."""
    parameters = prior.parameters
    if isinstance(prior, LogNormal | LogStudentT):  # their parameters describe the log
        parameters["mu"] += np.log(abs(multiplier))
    else:
        for name, value in parameters.items():
            parameters[name] = np.multiply(value, abs(multiplier) ** _UNIT_EXPONENTS.get(name, 0))
    scaled = type(prior)(**parameters)
    if prior.symmetric or (signed and multiplier > 0):
        return scaled
    return Mirrored(scaled, 1.0 if signed else 0.5)


class Mirrored(Distribution):
    """A draw from `prior`, whose sign is changed with probability `flip_probability`."""

    family = "mirrored"
    prior: Distribution
    flip_probability: float

    def __init__(self, prior: Distribution, flip_probability: float) -> None:
        self._set_attributes(prior=prior, flip_probability=flip_probability)

    @property
    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments by name."""
        return dict(vars(self))

    @property
    def tail_index(self) -> float:
        return self.prior.tail_index

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        mirrored = np.log(self.flip_probability) + self.prior.logpdf(-t)
        if self.flip_probability == 1:
            return mirrored
        return np.logaddexp(mirrored, np.log1p(-self.flip_probability) + self.prior.logpdf(t))

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        mirrored = self.prior.sf(np.nextafter(-t, -np.inf))  # includes a point mass at -t
        return self.flip_probability * mirrored + (1 - self.flip_probability) * self.prior.cdf(t)

    def _sf(self, t: np.ndarray) -> np.ndarray:
        mirrored = self.prior.cdf(np.nextafter(-t, -np.inf))
        return self.flip_probability * mirrored + (1 - self.flip_probability) * self.prior.sf(t)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return find_first_true(lambda t: self._cdf(t) >= q, -np.inf, np.inf)

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return find_first_true(lambda t: self._sf(t) <= q, -np.inf, np.inf)

    def _compute_moments(self) -> tuple[float, float]:
        mean = self.prior.mean()
        mean_sign = 1 - 2 * self.flip_probability
        return mean_sign * mean, np.hypot(self.prior.std(), (1 - mean_sign**2) ** 0.5 * mean)

    def _get_key(self) -> tuple[Any, ...]:
        return self.prior, self.flip_probability

    def __str__(self) -> str:
        sign = "mirrored" if self.flip_probability == 1 else "of either sign"
        return f"{get_prior_label(self.prior)}, {sign}"

    def __repr__(self) -> str:
        return f"Mirrored({self.prior!r}, {self.flip_probability})"
