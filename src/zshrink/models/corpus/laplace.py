"""The Laplace approximation to one shape's posterior.

It gives the shape's marginal likelihood, the scales that are estimated and then held fixed, and
the coordinates in which Stan samples.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from zshrink.models.corpus.bins import BinCounts
from zshrink.models.corpus.components import normalize_weights
from zshrink.models.corpus.model import CorpusPosterior, Parameters
from zshrink.models.corpus.selection import (
    compute_ratio_log_prior,
    compute_selection_log_prior,
    get_prior_means,
)
from zshrink.models.corpus.shapes import Shape
from zshrink.numerics.normal import LOG_SQRT_2PI

_MAX_NEWTON_STEPS = 100
_NEWTON_TOLERANCE = 5e-3
_MAX_STEP = 3.0
_MAX_SCALE_UPDATES = 6
_SCALE_TOLERANCE = 0.1  # in logs
_PRIOR_DEGREES_OF_FREEDOM = 2  # the weight of DEVIATION_SDS in the estimate of each SD
_MIN_AMPLITUDE = 0.02
_MIN_CURVATURE = 0.05  # the log selection ratio's log prior is linear in its tails


class Expansion(Protocol):
    """A log density near a point."""

    @property
    def value(self) -> float: ...

    @property
    def gradient(self) -> np.ndarray: ...

    def compute_step(self) -> np.ndarray: ...


def maximize_log_density[ExpansionT: Expansion](
    expand: Callable[[np.ndarray], ExpansionT], point: np.ndarray
) -> tuple[np.ndarray, ExpansionT]:
    """Fisher scoring with step halving. It returns the mode and the expansion there."""
    current = expand(point)
    for _ in range(_MAX_NEWTON_STEPS):
        step = current.compute_step()
        if step @ current.gradient < _NEWTON_TOLERANCE:
            break
        step *= min(1, _MAX_STEP / abs(step).max())
        while not (proposed := expand(point + step)).value >= current.value:
            step /= 2
            if abs(step).max() < 1e-6:
                return point, current
        point = point + step
        current = proposed
    return point, current


class CellTerms(NamedTuple):
    """Each cell's log likelihood, its gradient and its Fisher information."""

    value: np.ndarray
    gradient: np.ndarray
    information: np.ndarray


def expand_likelihood(
    counts: BinCounts, probabilities: np.ndarray, jacobian: np.ndarray
) -> CellTerms:
    """`jacobian`, shaped (cell, bin, parameter), is that of the unnormalized log probabilities."""
    scores = jacobian - probabilities[:, None, :] @ jacobian
    interval_probabilities = probabilities @ counts.fractions.T
    imputed = probabilities * ((counts.censored / interval_probabilities) @ counts.fractions)
    exact_proportion = (counts.exact + 1e-9) / (counts.exact + imputed + 1e-9)
    expected = counts.cell_sizes[:, None] * probabilities * exact_proportion
    information = scores.mT @ (expected[..., None] * scores)
    if counts.fractions.size:
        interval_scores = counts.fractions @ (probabilities[..., None] * scores)
        interval_scores /= interval_probabilities[..., None]
        information += interval_scores.mT @ (counts.censored[..., None] * interval_scores)
    gradient = np.vecmat(counts.exact + imputed, scores)
    return CellTerms(counts.compute_log_likelihood(probabilities), gradient, information)


def add_population_prior(
    shape: Shape, term_count: int, point: np.ndarray, gradient: np.ndarray, information: np.ndarray
) -> float:
    """Add the prior's terms, in place, for a point that starts with log masses and selection.

    It returns the log prior. The log masses' common level gets an arbitrary unit information.
    """
    size = len(shape)
    masses = np.arange(size)
    terms = size + np.arange(term_count)
    # The curvature that comes from taking logs, where it is concave
    curvature = -gradient[masses]
    information[masses, masses] += curvature.clip(0)
    information[:size, :size] += shape.prior_precision + 1 / size
    gradient[masses] -= shape.prior_precision @ (point[masses] - shape.prior_mean)
    if term_count:
        step = 1e-3
        left, center, right = compute_ratio_log_prior(point[size] + np.array([-step, 0, step]))
        gradient[size] += (right - left) / (2 * step)
        information[size, size] += max((2 * center - left - right) / step**2, _MIN_CURVATURE)
        gradient[terms[1:]] -= (point[terms] - get_prior_means(term_count))[1:]
        information[terms[1:], terms[1:]] += 1
    return float(shape.compute_log_prior(point[masses]) + compute_selection_log_prior(point[terms]))


@dataclass(frozen=True)
class BlockExpansion:
    """An expansion in which the groups' deviations are independent given the shared parameters.

    The information is `shared`, `cross` (group, deviation, shared) and `local` (group, deviation,
    deviation). `data_information` is the likelihood's part of the diagonal of `shared`.
    """

    value: float
    gradient: np.ndarray
    shared: np.ndarray
    cross: np.ndarray
    local: np.ndarray
    data_information: np.ndarray
    probabilities: np.ndarray

    @cached_property
    def local_covariance(self) -> np.ndarray:
        return np.linalg.inv(self.local)

    @cached_property
    def slopes(self) -> np.ndarray:
        """How each group's conditional mean changes with the shared parameters."""
        return -self.local_covariance @ self.cross

    @cached_property
    def marginal_information(self) -> np.ndarray:
        """The information of the shared parameters, with the deviations integrated out."""
        size = len(self.shared)
        return self.shared + self.cross.reshape(-1, size).T @ self.slopes.reshape(-1, size)

    def compute_step(self) -> np.ndarray:
        size = len(self.shared)
        slopes = self.slopes.reshape(-1, size)
        local = self.gradient[size:]
        shared = np.linalg.solve(self.marginal_information, self.gradient[:size] + local @ slopes)
        own = np.matvec(self.local_covariance, local.reshape(self.local.shape[:2]))
        return np.concatenate([shared, own.ravel() + slopes @ shared])


@dataclass(frozen=True)
class Scales:
    """Each group's amplitude of graded selection, and the prior SD of each deviation."""

    amplitude: np.ndarray
    deviation_sds: np.ndarray


@dataclass(frozen=True)
class LaplaceApproximation:
    """A posterior's mode and curvature, given its estimated `scales`."""

    posterior: CorpusPosterior
    scales: Scales
    mode: Parameters
    expansion: BlockExpansion

    @property
    def log_marginal_likelihood(self) -> float:
        """Up to a constant that is the same for every shape."""
        shared = np.linalg.slogdet(self.expansion.marginal_information).logabsdet
        local = np.linalg.slogdet(self.expansion.local).logabsdet.sum()
        return float(self.expansion.value - 0.5 * (shared + local))

    @property
    def group_proportions(self) -> np.ndarray:
        cell_group = self.posterior.model.layout.cell_group
        return normalize_weights(np.bincount(cell_group, self.posterior.counts.cell_sizes))

    @property
    def log_selection_ratio(self) -> float:
        """The groups' mean, over the step at the cut-off and any free steps together."""
        model = self.posterior.model
        selection = model.compute_group_selection(self.mode)
        return float(self.group_proportions @ selection @ model.step_indicator)

    @property
    def selection_scales(self) -> np.ndarray:
        return self.posterior.model.build_selection_scales(self.scales.amplitude)


def approximate_posterior(posterior: CorpusPosterior) -> LaplaceApproximation:
    """Alternate between finding the mode and updating the scales, until the scales settle."""
    model = posterior.model
    group_count = model.layout.group_count
    scales = Scales(np.full(group_count, 0.4), model.prior_deviation_sds)
    point = np.zeros(len(model.shape) + model.term_count + group_count * scales.deviation_sds.size)
    point[: len(model.shape)] = model.shape.prior_mean
    minimum_amplitude = np.zeros(group_count)
    for iteration in range(_MAX_SCALE_UPDATES):
        point, expansion = maximize_log_density(
            lambda point, scales=scales: _expand_posterior(posterior, scales, point),  # type: ignore[misc]
            point,
        )
        approximation = LaplaceApproximation(
            posterior, scales, _unpack_point(posterior, point), expansion
        )
        updated = _update_scales(approximation)
        # Where intervals hide the jump, a ramp and a step explain the same deficit, and the
        # amplitude would alternate. Once it has come back up it stays, which keeps intervals wide.
        if iteration:
            has_risen = updated.amplitude > scales.amplitude
            minimum_amplitude = np.where(has_risen, updated.amplitude, minimum_amplitude)
            updated = replace(updated, amplitude=updated.amplitude.clip(minimum_amplitude))
        ratios = np.r_[
            updated.amplitude / scales.amplitude, updated.deviation_sds / scales.deviation_sds
        ]
        if abs(np.log(ratios)).max() < _SCALE_TOLERANCE:
            break
        scales = updated
    return approximation


def _unpack_point(posterior: CorpusPosterior, point: np.ndarray) -> Parameters:
    model = posterior.model
    log_mass, selection, deviation = np.split(
        point, np.cumsum([len(model.shape), model.term_count])
    )
    weights = normalize_weights(np.exp(log_mass - log_mass.max()))
    shape = (model.layout.group_count, model.deviation_kinds.size)
    return Parameters(weights, selection, deviation.reshape(shape))


def _expand_posterior(
    posterior: CorpusPosterior, scales: Scales, point: np.ndarray
) -> BlockExpansion:
    model = posterior.model
    parameters = _unpack_point(posterior, point)
    group, stratum = model.layout.cell_group, model.layout.cell_stratum
    covariates = model.design.covariates[stratum]
    tilt = np.exp((parameters.deviation[group] * covariates) @ model.design.basis.T)
    contributions = (model.design.scaling * parameters.weights)[stratum] * tilt[..., None]
    by_source = posterior.bin_probabilities @ contributions
    by_component = posterior.bin_probabilities * contributions.sum(axis=-1)[:, None, :]
    unselected = by_source.sum(axis=-1, keepdims=True)
    selection_scales = model.build_selection_scales(scales.amplitude)
    terms = posterior.selection_basis * selection_scales[group, None]
    log_selection = np.matvec(terms, model.compute_group_selection(parameters)[group])
    probabilities = normalize_weights(unselected[..., 0] * np.exp(log_selection))
    by_deviation = by_component @ model.design.basis / unselected * covariates[:, None, :]
    jacobian = np.concatenate(
        [by_source / unselected, terms, by_deviation + terms @ model.selection_loading], axis=-1
    )
    cells = expand_likelihood(posterior.counts, probabilities, jacobian)

    size = len(model.shape) + model.term_count
    first_cells = np.searchsorted(group, np.arange(model.layout.group_count))
    local_rows = np.add.reduceat(cells.information[:, size:], first_cells)
    local_gradient = np.add.reduceat(cells.gradient[:, size:], first_cells)
    gradient = cells.gradient[:, :size].sum(axis=0)
    information = cells.information[:, :size, :size].sum(axis=0)
    data_information = information.diagonal().copy()
    value = cells.value.sum() + add_population_prior(
        model.shape, model.term_count, point, gradient, information
    )
    precision = scales.deviation_sds**-2.0
    value += 0.5 * (np.log(precision) - precision * parameters.deviation**2).sum()
    return BlockExpansion(
        value=float(value),
        gradient=np.r_[gradient, (local_gradient - precision * parameters.deviation).ravel()],
        shared=information,
        cross=local_rows[..., :size],
        local=local_rows[..., size:] + np.diag(precision),
        data_information=data_information,
        probabilities=probabilities,
    )


def _update_scales(approximation: LaplaceApproximation) -> Scales:
    model, expansion = approximation.posterior.model, approximation.expansion
    covariance = np.linalg.inv(expansion.marginal_information)
    slopes = expansion.slopes
    variances = (expansion.local_covariance + slopes @ covariance @ slopes.mT).diagonal(0, 1, 2)
    sds = approximation.scales.deviation_sds.copy()
    for kind in set(model.deviation_kinds) - {"graded"}:
        # MacKay's update: the squares, over the number of deviations that the data determine
        columns = model.deviation_kinds == kind
        squares = (approximation.mode.deviation[:, columns] ** 2).sum()
        squares += _PRIOR_DEGREES_OF_FREEDOM * model.prior_deviation_sds[columns][0] ** 2
        determined = (1 - variances[:, columns] / sds[columns] ** 2).sum()
        sds[columns] = np.sqrt(squares / (determined + _PRIOR_DEGREES_OF_FREEDOM))
    scales = replace(approximation.scales, deviation_sds=sds)
    if model.term_count <= 1:
        return scales
    # Graded selection is allowed in proportion to the steps: the mean of max(1 - ratio, 0).
    loading = model.selection_loading[0]
    sensitivity = loading @ slopes
    sensitivity[:, len(model.shape) :] += model.step_indicator
    variance = np.vecdot(sensitivity @ covariance, sensitivity)
    variance += expansion.local_covariance @ loading @ loading
    ratio = np.exp(model.compute_group_selection(approximation.mode) @ model.step_indicator)
    sd = np.maximum(ratio * np.sqrt(variance), 1e-6)
    score = (1 - ratio) / sd
    amplitude = sd * (score * special.ndtr(score) + np.exp(-0.5 * score**2 - LOG_SQRT_2PI))
    return replace(scales, amplitude=amplitude.clip(_MIN_AMPLITUDE, 1))
