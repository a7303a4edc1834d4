"""The change of variables for sampling, which stan/functions/logistic_transform.stan applies.

Whitening alone is not enough: under separation, or a narrow heavy-tailed prior, it leaves hundreds
of divergent transitions.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from zshrink.models.logistic.likelihood import Counts
from zshrink.models.logistic.mode import Mode, compute_log_posterior, find_diffuse_mode
from zshrink.models.logistic.priors import Priors, find_heavy_tailed, get_location, get_scale
from zshrink.priors.families import Normal

# No chain starts at a local mode whose log odds against the other mode are below this.
_MIN_LOG_ODDS = -7.0


@dataclass(frozen=True)
class Transform:
    """`beta = center + axes @ u`, after `sinh` is applied to the leading elements of `u`.

    `starts` has two initial values for each of those elements. If `is_conical`, the scale of the
    other elements grows with the first.
    """

    center: np.ndarray
    axes: np.ndarray
    starts: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    is_conical: bool = False

    def draw_inits(self, chains: int, seed: int) -> list[dict[str, np.ndarray]]:
        """Initial values that are overdispersed relative to the posterior, as R-hat requires."""
        u = np.random.default_rng(seed).uniform(-2, 2, (chains, len(self.center)))
        u[:, : len(self.starts)] = self.starts.T[np.arange(chains) % 2]
        return [{"u": row} for row in u]


def is_near_normal(counts: Counts, priors: Priors | None, mode: Mode) -> bool:
    """Whether, 3 SDs from the mode in each coefficient, the log density has fallen by 4.5 ± 1."""
    expected = compute_log_posterior(counts, priors, mode.beta) - 4.5
    steps = np.array([3 * sd * mode.compute_slopes(j) for j, sd in enumerate(mode.sd)])
    log_densities = (compute_log_posterior(counts, priors, mode.beta + s) for s in (steps, -steps))
    return all(np.abs(log_density - expected).max() < 1 for log_density in log_densities)


def build_conical_transform(counts: Counts, mode: Mode) -> Transform | None:
    """The transform for complete separation, where the posterior is a cone with its apex at zero.

    The first axis runs from the apex through the mode, in units of the root mean square log odds.
    The result is None if the priors keep the mode near the apex.
    """
    radius = np.sqrt(np.mean((counts.x @ mode.beta) ** 2))
    if radius < 1:
        return None
    rotation, _ = np.linalg.qr(np.linalg.solve(mode.axes, mode.beta)[:, None], mode="complete")
    transverse = mode.axes @ rotation[:, 1:] / np.sqrt(np.hypot(1, radius))
    starts = np.arcsinh(radius * np.array([[0.7, 1.4]]))
    return Transform(0 * mode.beta, np.c_[mode.beta / radius, transverse], starts, is_conical=True)


def build_sinh_transform(
    counts: Counts, priors: Priors, mode: Mode, rays: Mapping[int, np.ndarray]
) -> Transform:
    """Whitening, with a sinh axis for each coefficient whose posterior has two scales.

    Those are the coefficients that are unbounded along `rays`, where a steep likelihood meets a
    wide prior, and those whose Cauchy or t prior is much narrower than their likelihood.
    """
    starts = _find_local_modes(counts, priors) | {j: [mode.beta[j]] * 2 for j in rays}
    if not (indexes := list(starts)):
        return Transform(mode.beta, mode.axes)
    marginals = priors.marginals
    locations = np.array([get_location(marginals[j]) for j in indexes])
    scales = np.array([get_scale(marginals[j]) for j in indexes])
    slopes, residual_axes = _condition_on(mode, indexes)
    for j, ray in rays.items():
        k = indexes.index(j)
        slopes[:, k] = ray
        scales[k] = min(scales[k], 1 / np.abs(counts.x @ ray).max())
    center = mode.beta + slopes @ (locations - mode.beta[indexes])
    standardized = (np.array(list(starts.values())) - locations[:, None]) / scales[:, None]
    return Transform(center, np.hstack([slopes * scales, residual_axes]), np.arcsinh(standardized))


def _find_local_modes(counts: Counts, priors: Priors) -> dict[int, list[float]]:
    """Two initial values for each coefficient whose Cauchy or t prior is narrow."""
    if not (indexes := find_heavy_tailed(priors)):
        return {}
    diffuse = find_diffuse_mode(counts, priors)
    sds = diffuse.sd[indexes]
    # Conditional standard errors, so that a ridge between collinear columns stays linear.
    standardized_axes = diffuse.axes[indexes] / sds[:, None]
    inflation = np.linalg.norm(np.linalg.pinv(standardized_axes), axis=0)
    starts = {}
    for j, conditional_se in zip(indexes, sds / inflation, strict=True):
        prior = priors.independent[j]
        if conditional_se > 2 * get_scale(prior):
            location = get_location(prior)
            estimate = diffuse.beta[j]
            log_odds = prior.logpdf(estimate) - Normal(estimate, diffuse.sd[j]).logpdf(location)
            first = estimate if log_odds > _MIN_LOG_ODDS else location
            starts[j] = [first, location if -log_odds > _MIN_LOG_ODDS else estimate]
    return starts


def _condition_on(mode: Mode, indexes: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The slopes of all coefficients on those at `indexes`, and whitened axes of the residuals."""
    rotation, triangle = np.linalg.qr(mode.axes[indexes].T, mode="complete")
    explained_axes, residual_axes = np.hsplit(mode.axes @ rotation, [len(indexes)])
    slopes = np.linalg.solve(triangle[: len(indexes)], explained_axes.T).T
    slopes[indexes] = np.eye(len(indexes))
    residual_axes[indexes] = 0
    return slopes, residual_axes
