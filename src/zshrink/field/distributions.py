"""The distributions of power and exaggeration over a subset of a field's results."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from scipy.integrate import quad

from zshrink.errors import InputError
from zshrink.inference.field_results import FieldSubset
from zshrink.inference.field_summaries import (
    build_exaggeration_event,
    build_magnitude_event,
    compute_exaggeration_quantile,
    compute_magnitude_quantile,
)
from zshrink.inference.power import compute_cutoff, compute_power, solve_snr_for_power
from zshrink.priors.base import Distribution
from zshrink.utils.formatting import format_number

_STEP = 1e-6  # of the differences that give a density, relative to the distance from an end
_BATCH_SIZE = 256  # each holds a value for every component of a mixture


class _SubsetDistribution(Distribution):
    """The distribution of a quantity among `results`, which `among` describes."""

    prior: Distribution
    among: str
    alpha: float
    _results: FieldSubset

    def __init__(self, prior: Distribution, results: FieldSubset, among: str, alpha: float) -> None:
        self._set_attributes(prior=prior, _results=results, among=among, alpha=alpha)

    @property
    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments by name."""
        return {
            "prior": self.prior,
            "results": self._results,
            "among": self.among,
            "alpha": self.alpha,
        }

    def to_json(self) -> NoReturn:
        """Raise InputError: only the prior can be saved."""
        raise InputError(f"The distribution of {self.family} can't be saved. Save its prior.")

    @abstractmethod
    def _compute_interior_cdf(self, x: np.ndarray) -> np.ndarray:
        """The cdf strictly inside the support."""

    @abstractmethod
    def _compute_interior_ppf(self, q: np.ndarray) -> np.ndarray:
        """The quantiles strictly between 0 and 1."""

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return np.clip(
            _evaluate_interior(self._compute_interior_cdf, t, self.support, (0, 1)), 0, 1
        )

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return 1 - self._cdf(t)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return _evaluate_interior(self._compute_interior_ppf, q, (0, 1), self.support)

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return self._ppf(1 - q)

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        def compute_density(x: np.ndarray) -> np.ndarray:
            step = _STEP * np.minimum(x - self.support[0], self.support[1] - x) + 4 * np.spacing(x)
            low = x - step
            high = x + step
            return np.maximum(self._cdf(high) - self._cdf(low), 0) / (high - low)

        return np.log(_evaluate_interior(compute_density, t, self.support, (0, 0)))

    def _get_key(self) -> tuple[Any, ...]:
        return self.family, self.prior, self.among, self.alpha

    def __str__(self) -> str:
        low, median, high = map(format_number, self.ppf([0.25, 0.5, 0.75]))
        return f"{self.family} {self.among}: median {median}, quartiles {low} and {high}"

    def __repr__(self) -> str:
        return f"<{self}>"


class Power(_SubsetDistribution):
    """The probability that a study is significant, given its true effect."""

    family = "power"

    def __init__(self, prior: Distribution, results: FieldSubset, among: str, alpha: float) -> None:
        super().__init__(prior, results, among, alpha)
        self._set_attributes(support=(alpha, 1.0))

    def _compute_interior_cdf(self, x: np.ndarray) -> np.ndarray:
        return 1 - self._results.compute_two_sided_probability(
            build_magnitude_event(solve_snr_for_power(x, self.alpha))
        )

    def _compute_interior_ppf(self, q: np.ndarray) -> np.ndarray:
        return compute_power(compute_magnitude_quantile(self._results, q), self.alpha)

    def _compute_moments(self) -> tuple[float, float]:
        def compute_moment(order: int) -> float:
            # By parts, along |SNR|, where the integrand has no pole at the ends.
            def evaluate_integrand(snr: float) -> float:
                low, high = compute_power([snr - _STEP, snr + _STEP], self.alpha) ** order
                slope = (high - low) / (2 * _STEP)
                return slope * self._results.compute_two_sided_probability(
                    build_magnitude_event(snr)
                )

            return (
                self.alpha**order
                + quad(
                    evaluate_integrand, 0, compute_cutoff(self.alpha) + 8, epsabs=1e-8, limit=200
                )[0]
            )

        mean = min(compute_moment(1), 1)
        return mean, np.sqrt(max(compute_moment(2) - mean**2, 0))


class Exaggeration(_SubsetDistribution):
    """The ratio |estimate / true effect|."""

    family = "exaggeration"
    support = (0.0, np.inf)

    def _compute_interior_cdf(self, x: np.ndarray) -> np.ndarray:
        return self._results.compute_two_sided_probability(build_exaggeration_event(x))

    def _compute_interior_ppf(self, q: np.ndarray) -> np.ndarray:
        return compute_exaggeration_quantile(self._results, q)

    def _compute_moments(self) -> NoReturn:
        raise InputError(
            "The exaggeration has no finite mean or SD wherever a true effect can be near 0. "
            "Use median() or ppf()."
        )


def _evaluate_interior(
    function: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    ends: tuple[float, float],
    at_ends: tuple[float, float],
) -> np.ndarray:
    """`function` strictly between the `ends`, and the given values from each end outward."""
    result = np.select([x <= ends[0], x >= ends[1]], at_ends, np.nan).ravel()
    between = np.flatnonzero((ends[0] < x) & (x < ends[1]))
    for start in range(0, between.size, _BATCH_SIZE):
        batch = between[start : start + _BATCH_SIZE]
        result[batch] = function(np.ravel(x)[batch])
    return result.reshape(x.shape)
