"""The mixture of normals: a field's prior, and a study's posterior under it."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from zshrink.errors import InputError
from zshrink.numerics.inversion import find_first_true
from zshrink.numerics.normal import LOG_SQRT_2PI
from zshrink.priors.base import ArrayFunction, Distribution, Seed, Size
from zshrink.priors.citations import CITATIONS
from zshrink.utils.validation import check_positive, check_proportion

WEIGHT_TOLERANCE = 1e-3
MAX_COMPONENTS = 100_000
_BLOCK_SIZE = 1 << 18  # points times components in memory at once

# A Cauchy is a normal whose SD is 1 / |Normal(0, 1)|. These SDs discretize that distribution.
_CAUCHY_SDS = 2.0 ** np.arange(-2, 22)


class NormalMixture(Distribution):
    """A mixture that is Normal(means[k], sds[k]) with probability weights[k].

    Parameters
    ----------
    weights : array_like
        At most 100,000 probabilities. If they sum to within 0.001 of 1, they are normalized.
    means : float or array_like
        One mean for each component, or one for all.
    sds : float or array_like
        One SD for each component, or one for all. An SD of 0 is a point mass.

    Raises
    ------
    InputError
        If the lengths differ, a value is out of range, or the weights don't sum to 1.

    Examples
    --------
    >>> round(zs.NormalMixture([0.6, 0.4], 0, [1, 3]).std(), 2)
    2.05
    """

    family = "normal-mixture"
    weights: np.ndarray
    means: np.ndarray
    sds: np.ndarray

    def __init__(self, weights: ArrayLike, means: ArrayLike, sds: ArrayLike) -> None:
        weights = _check_vector("weights", weights, minimum=0)
        means = _check_vector("means", means, size=weights.size)
        sds = _check_vector("sds", sds, size=weights.size, minimum=0)
        if not weights.size == means.size == sds.size:
            raise InputError(
                "weights, means and sds must have the same length, but they have "
                f"{weights.size}, {means.size} and {sds.size}."
            )
        total = sum(weights.tolist())
        if abs(total - 1) > WEIGHT_TOLERANCE + 1e-12:
            raise InputError(f"weights must sum to 1, but they sum to {total:g}.")
        # Dividing again would change last digits, and a saved mixture must load as an equal one.
        if abs(total - 1) >= 1e-12:
            weights /= total
        for vector in (weights, means, sds):
            vector.flags.writeable = False
        self._set_attributes(weights=weights, means=means, sds=sds)

    @property
    def symmetric(self) -> bool:
        def sort_components(means: np.ndarray) -> np.ndarray:
            components = np.array([self.weights, self.sds, means])[:, self.weights > 0]
            return components[:, np.lexsort(components)]

        if not self.means.any():
            return True
        return np.array_equal(sort_components(self.means), sort_components(-self.means))

    def with_heavy_tail(self, weight: float = 0.1, scale: float = 1.0) -> NormalMixture:
        """Mix in a Cauchy, so that a result far outside the mixture's range is hardly shrunk.

        Parameters
        ----------
        weight : float, default 0.1
            The probability of the Cauchy component.
        scale : float, default 1
            The scale of the Cauchy. The default suits a prior on the SNR.

        Returns
        -------
        NormalMixture
            The Cauchy enters as 24 normals, whose density is within 1.5% of its own out to
            100,000 scales.

        Raises
        ------
        InputError
            If `weight` is not between 0 and 1, or `scale` is not above 0.

        Examples
        --------
        >>> zs.as_prior("cochrane").with_heavy_tail().weights.size
        28
        """
        weight = check_proportion("weight", weight)
        tail = np.exp(-0.5 / _CAUCHY_SDS**2) / _CAUCHY_SDS
        return NormalMixture(
            np.r_[(1 - weight) * self.weights, weight * tail / tail.sum()],
            np.r_[self.means, np.zeros_like(tail)],
            np.r_[self.sds, check_positive("scale", scale) * _CAUCHY_SDS],
        )

    @property
    def stan_parameters(self) -> dict[str, list[float]]:
        """The components with a positive weight. An `InputError` if one is a point mass."""
        active = self.weights > 0
        if not self.sds[active].all():
            raise InputError(
                "This mixture has a point mass (an SD of 0), which Stan can't sample. Give that "
                "component an SD above 0."
            )
        return {name: vector[active].tolist() for name, vector in vars(self).items()}

    @property
    def _stan_title(self) -> str:
        for name, citation in CITATIONS.items():
            if self == NormalMixture(*citation.components):
                return f"{name}.\n// Source: {citation.source}"
        return "a mixture of normals"

    def rvs(self, size: Size = None, rng: Seed = None) -> np.ndarray:
        rng = np.random.default_rng(rng)
        component = rng.choice(self.weights.size, size, p=self.weights)
        return self.means[component] + self.sds[component] * rng.standard_normal(size)

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        def sum_densities(offset: np.ndarray) -> np.ndarray:
            terms = np.log(self.weights / self.sds) - LOG_SQRT_2PI - 0.5 * (offset / self.sds) ** 2
            if not self.sds.all():
                point_mass = np.where((offset == 0) & (self.weights > 0), np.inf, -np.inf)
                terms = np.where(self.sds > 0, terms, point_mass)
            # Quadrature spends much of its time here, and `np.logaddexp` takes a log for each term.
            shift = terms.max(axis=1).clip(-1e308, 1e308)
            return shift + np.log(np.exp(terms - shift[:, None]).sum(axis=1))

        return self._map_blocks(sum_densities, t)

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return self._compute_tail(t, sign=1, at_point_mass=1)

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return self._compute_tail(t, sign=-1, at_point_mass=0)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return self._compute_quantile(q, 1 - q)

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return self._compute_quantile(1 - q, q)

    def _compute_moments(self) -> tuple[float, float]:
        mean = self.weights @ self.means
        # hypot, because squares of very large or small SDs would overflow or underflow
        return mean, math.hypot(*np.sqrt(self.weights) * np.hypot(self.sds, self.means - mean))

    def _compute_tail(self, t: np.ndarray, sign: int, at_point_mass: float) -> np.ndarray:
        def sum_tails(offset: np.ndarray) -> np.ndarray:
            # A point mass gives 0 / 0 at its own location, and an infinite z elsewhere.
            tails = special.ndtr(sign * offset / self.sds)
            return np.where(np.isnan(tails), at_point_mass, tails) @ self.weights

        return np.minimum(self._map_blocks(sum_tails, t), 1)

    def _compute_quantile(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        """The point with these probabilities on its two sides, solved for the smaller one."""
        lower = below <= above
        upper = below > above
        x = np.full(below.shape, np.nan)
        x[lower] = find_first_true(lambda t: self._cdf(t) >= below[lower], -np.inf, np.inf)
        x[upper] = find_first_true(lambda t: self._sf(t) <= above[upper], -np.inf, np.inf)
        active = self.weights > 0
        margin = np.inf if self.sds[active].any() else 0.0
        bounds = [self.means[active].min() - margin, self.means[active].max() + margin]
        is_center = (below == above) & self.symmetric & self.sds[active].all()
        return np.select([below == 0, above == 0, is_center], [*bounds, 0.0], x)

    def _map_blocks(self, function: ArrayFunction, t: np.ndarray) -> np.ndarray:
        """Apply `function` to each point's offsets from the means, in blocks of bounded size."""
        blocks = np.array_split(np.ravel(t), 1 + t.size * self.means.size // _BLOCK_SIZE)
        # Transposed, each component's values are contiguous, which makes sums over them fast.
        offsets = ((block - self.means[:, None]).T for block in blocks)
        values = np.concatenate([function(offset) for offset in offsets])
        return np.where(np.isnan(t), np.nan, values.reshape(t.shape))


def _check_vector(
    name: str, values: ArrayLike, size: int = 1, minimum: float = -math.inf
) -> np.ndarray:
    """`values` as a new vector of floats. A scalar is repeated `size` times."""
    try:
        vector = np.full(size, values) if np.ndim(values) == 0 else np.array(values)
    except ValueError:  # ragged lists
        vector = np.array([])
    if vector.dtype.kind not in "iuf" or vector.ndim != 1 or not vector.size:
        raise InputError(f"{name} must be a list of numbers, not {str(values)[:60]}.")
    if vector.size > MAX_COMPONENTS:
        raise InputError(f"A mixture may have {MAX_COMPONENTS:,} components, not {vector.size:,}.")
    invalid = ~np.isfinite(vector) | (vector < minimum)
    if invalid.any():
        requirement = "finite and 0 or more" if minimum == 0 else "finite"
        raise InputError(f"{name} must be {requirement}, but one is {vector[invalid][0]}.")
    return vector.astype(float) + 0.0  # adding zero turns -0.0 into 0.0
