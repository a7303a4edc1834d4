"""The shapes of the SNR's density: fixed normal components, and a Gaussian prior on log weights."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
from scipy import special

from zshrink.models.corpus.components import Components

type ShapeName = Literal["unimodal", "smooth", "sharp"]

_UNIMODAL_SDS = np.array(
    [0.1, 0.4, 0.55, 0.7, 0.85, 1, 1.2, 1.4, 1.7, 2, 2.4, 2.8, 3.4, 4, 5.6, 8, 11.2, 16, 32, 64]
)
# Log weights are correlated along these positions. SDs that z can hardly distinguish are close.
_UNIMODAL_POSITIONS = np.concatenate([[0], np.arange(1, 7, 0.5), np.arange(7, 14)])
_UNIMODAL_SHIFTS = np.array([0.5, 1, 1.5, 2, 3, 4.5, 7])
_NULL_SD = 0.02
_OUTLIER_SD = 40.0
_ODD_VARIANCE = 1 / 3  # of signed log weights, relative to that of their even part
_DEVIATION_LENGTH = 0.7  # the correlation length of a group's log weights, in asinh(|SNR|)
_DEVIATION_RANK = 5
_NORMAL_QUANTILES = special.ndtri((np.arange(40) + 0.5) / 40)


@dataclass(frozen=True, eq=False)
class Shape:
    """Normal components, and the Gaussian whose softmax is their weights.

    Unless `signed`, a component with a positive mean stands for an equal pair at ±mean. The first
    component holds null effects and the last holds outliers.
    """

    name: ShapeName
    signed: bool
    means: np.ndarray
    sds: np.ndarray
    prior_mean: np.ndarray
    prior_covariance: np.ndarray

    def __len__(self) -> int:
        return self.means.size

    @property
    def components(self) -> Components:
        return Components(self.means, self.sds)

    @cached_property
    def unfolding(self) -> np.ndarray:
        """The matrix that divides each pair's weight between its two components."""
        identity = np.eye(len(self))
        is_pair = (self.means > 0) & (not self.signed)
        return np.vstack([identity / (1 + is_pair), identity[is_pair] / 2])

    @cached_property
    def unfolded_components(self) -> Components:
        """The components, followed by the negative one of each pair."""
        source = self.unfolding.argmax(axis=1)
        signs = np.where(np.arange(source.size) < len(self), 1, -1)
        return Components(signs * self.means[source], self.sds[source])

    @cached_property
    def prior_precision(self) -> np.ndarray:
        """The precision of the log weights with their common level free: softmax ignores it."""
        precision = np.linalg.inv(self.prior_covariance)
        row_sums = precision.sum(axis=1)
        return precision - np.outer(row_sums, row_sums) / row_sums.sum()

    @cached_property
    def prior_whitener(self) -> np.ndarray:
        """The (K - 1, K) matrix that maps centered log weights to a standard normal."""
        values, vectors = np.linalg.eigh(self.prior_precision)
        return (vectors[:, 1:] * np.sqrt(values[1:])).T

    @cached_property
    def log_prior_constant(self) -> float:
        """Half the log pseudo-determinant of `prior_precision`; powers of 2 pi are omitted."""
        return float(np.log(np.linalg.norm(self.prior_whitener, axis=1)).sum())

    @cached_property
    def deviation_basis(self) -> np.ndarray:
        """Smooth functions of the components, by which a group's log weights may deviate.

        They are the leading eigenvectors of a Gaussian process in asinh(|SNR|). For a signed
        shape the second and the last are odd in the SNR.
        """
        x = np.arcsinh(np.minimum(np.hypot(self.means, self.sds), 16))
        covariance = np.exp(-0.5 * ((x[:, None] - x) / _DEVIATION_LENGTH) ** 2)
        covariance += 0.25 * np.outer(x, x)
        weights = special.softmax(self.prior_mean / 2)
        centering = np.eye(len(self)) - weights
        covariance = centering @ covariance @ centering.T
        root = np.sqrt(weights)
        values, vectors = np.linalg.eigh(root[:, None] * covariance * root)
        basis = (vectors * np.sqrt(abs(values)) / root[:, None])[:, : -_DEVIATION_RANK - 1 : -1]
        basis *= np.sign(basis[-1])  # eigenvectors' signs depend on the LAPACK build
        if not self.signed:
            return basis
        odd = 0.5 * np.tanh(self.means)
        return np.column_stack([basis[:, 0], odd, basis[:, 1:], odd * (x - 1.2)])

    def compute_log_prior(self, log_weights: np.ndarray) -> np.ndarray:
        """The log density of the log weights on the last axis, as a density on their contrasts."""
        standardized = (log_weights - self.prior_mean) @ self.prior_whitener.T
        return self.log_prior_constant - 0.5 * np.vecdot(standardized, standardized)

    def draw_weights(self, count: int, rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal((count, len(self)))
        log_mass = self.prior_mean + noise @ np.linalg.cholesky(self.prior_covariance).T
        return special.softmax(log_mass, axis=-1)

    def build_scaling_matrix(self, log_scale: float) -> np.ndarray:
        """The matrix that maps weights to those of the SNR multiplied by exp(`log_scale`).

        A component's weight is divided between the two nearest of its sign and kind. In a flexible
        shape, one that becomes wider than those is first spread over several points. The null and
        outlier components stay as they are.
        """
        means, sds = np.exp(log_scale) * np.array(self.components)
        retained_sds = sds
        if self.name != "unimodal":
            is_grid = np.r_[False, self.means[1:-1] >= 0, False]
            grid_sds = np.interp(abs(means), self.means[is_grid], self.sds[is_grid])
            retained_sds = np.minimum(sds, grid_sds)
        points = means[:, None] + np.sqrt(sds**2 - retained_sds**2)[:, None] * _NORMAL_QUANTILES
        # The SD of z is preserved for small components, and the log scale for large ones.
        positions = np.log1p(self.means**2 + self.sds**2)
        targets = np.log1p(points**2 + retained_sds[:, None] ** 2)
        matrix = np.zeros((len(self), len(self)))
        for sign in np.unique(np.sign(self.means)):
            if self.name != "unimodal" and not sign:
                continue
            members = np.flatnonzero(self._has_sign(self.means[1:-1], sign)) + 1
            chain = np.r_[0, members, len(self) - 1]
            ranks = np.arange(chain.size)[:, None, None]
            fractions = np.maximum(
                1 - abs(ranks - np.interp(targets, positions[chain], ranks.ravel())), 0
            )
            matrix[chain] += (fractions * self._has_sign(points, sign)).sum(axis=-1)
        matrix[:, [0, -1]] = np.eye(len(self))[:, [0, -1]]
        return matrix / matrix.sum(axis=0)

    def _has_sign(self, means: np.ndarray, sign: float) -> np.ndarray:
        """In a flexible shape, a mean of 0 has both signs, and so has a pair."""
        if self.name == "unimodal":
            return np.sign(means) == sign
        return (sign * means >= 0) | (not self.signed)


@cache
def get_shape(name: ShapeName, signed: bool) -> Shape:
    if name == "unimodal":
        return _build_unimodal(signed)
    if name == "smooth":
        x = np.arange(16) * 0.22
        return _build_flexible(name, signed, x, sd=2.5, length=1.0, null_prior=(-1.0, 2.5))
    x = np.r_[np.arange(16) * 0.14, 2.3, 2.55, 2.9, 3.3]
    return _build_flexible(name, signed, x, sd=4.0, length=0.4, null_prior=(0.0, 3.0))


def _build_unimodal(signed: bool) -> Shape:
    """Zero-mean components. A signed shape adds shifted ones, in a run for each sign."""

    def get_log_preference(scale: np.ndarray) -> np.ndarray:
        return -0.25 * (np.log(np.maximum(scale, 0.5)) - 0.3) ** 2

    means = np.zeros_like(_UNIMODAL_SDS)
    sds = _UNIMODAL_SDS
    positions = _UNIMODAL_POSITIONS
    prior_mean = get_log_preference(sds) + np.log(np.gradient(positions))
    for sign in (-1, 1) if signed else ():
        # Inserted before the outlier component, and far enough along to be uncorrelated
        means = np.insert(means, -1, sign * _UNIMODAL_SHIFTS)
        sds = np.insert(sds, -1, np.maximum(0.5, _UNIMODAL_SHIFTS / 4))
        positions = np.insert(positions, -1, sign * 1000 + np.arange(_UNIMODAL_SHIFTS.size))
        prior_mean = np.insert(prior_mean, -1, get_log_preference(_UNIMODAL_SHIFTS) - 1)
    covariance = 4 * 0.7 ** abs(positions[:, None] - positions)
    return Shape("unimodal", signed, means, sds, prior_mean, covariance)


def _build_flexible(
    name: ShapeName,
    signed: bool,
    x: np.ndarray,
    *,
    sd: float,
    length: float,
    null_prior: tuple[float, float],
) -> Shape:
    """Components at ±1.5 sinh(`x`), whose log weights are a Matérn 3/2 process in `x`.

    `null_prior` is the mean and SD of the null component's log weight, above that at `x` = 0.
    """
    means = 1.5 * np.sinh(x)
    spacing = 1.5 * np.cosh(x) * np.gradient(x)
    # Field summaries are tabulated, and so much faster, for SDs above a tenth of the mean.
    sds = np.maximum(0.6 * spacing, 0.105 * means)
    log_mass = np.log(spacing / (1 + means**2))
    log_mass[0] -= np.log(2)  # a single component, where the others are pairs
    if signed:
        log_mass[1:] -= np.log(2)
        x, sds, log_mass = (np.r_[values, values[1:]] for values in (x, sds, log_mass))
        means = np.r_[means, -means[1:]]
    # The outlier component continues the process, and the null component copies x = 0.
    x = np.r_[0, x, x.max() + 0.3]
    means = np.r_[0, means, 0]
    sds = np.r_[_NULL_SD, sds, _OUTLIER_SD]
    log_mass = np.r_[log_mass[0] + null_prior[0], log_mass, np.log(1 / means.max())]
    tail = np.maximum(x - 0.6, 0)
    distance = np.sqrt(3) * abs(x[:, None] - x) / length
    covariance = sd**2 * (1 + distance) * np.exp(-distance)
    covariance += 1.5**2 * np.outer(tail, tail) + 0.7**2 * np.outer(tail**2, tail**2)
    if signed:
        # The odd part vanishes at x = 0, so the density is continuous there.
        odd = np.sign(means) * np.tanh(2 * x)
        covariance += _ODD_VARIANCE * np.outer(odd, odd) * covariance
    covariance[0, 0] += null_prior[1] ** 2
    return Shape(name, signed, means, sds, log_mass - tail / 2, covariance)
