"""The prior on a mean, and the normal components that locate each mode of its posterior."""

import numpy as np

from zshrink.errors import InputError
from zshrink.fits.loading import PriorLike, as_prior
from zshrink.priors.base import Distribution
from zshrink.priors.families import LogNormal
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.published import get_prior_label, get_published_name

MAX_COMPONENTS = 50


def check_mean_prior(mu: PriorLike) -> Distribution:
    """The prior that `mu` stands for, unless it describes SNRs or mixes too many normals."""
    prior = as_prior(mu)
    if isinstance(prior, NormalMixture):
        if get_published_name(prior) or hasattr(mu, "prior"):
            raise InputError(
                f"{get_prior_label(prior)} is a prior on one study's signal-to-noise ratio. mu "
                "needs a prior in the units of the data, such as normal(0, 1)."
            )
        if prior.weights.size > MAX_COMPONENTS:
            raise InputError(
                f"The prior on mu may mix {MAX_COMPONENTS} normals, not {prior.weights.size:,}."
            )
    return prior


def approximate_with_normals(
    mu: Distribution, estimate: np.ndarray, data_scale: float
) -> np.ndarray:
    """The means, SDs and log heights of normal components that approximate the prior on mu."""
    if not mu.proper:
        return np.array([[0], [np.inf], [0]])
    if isinstance(mu, NormalMixture):
        weights, means, sds = np.array([mu.weights, mu.means, mu.sds])[:, mu.weights > 0]
        return np.array([means, sds, np.log(weights / sds)])
    if np.isinf(mu.tail_index) and not isinstance(mu, LogNormal):
        return np.array([[mu.mean()], [mu.std()], [0]])
    # A heavy tail needs a geometric grid of scales, from the prior's to the data's.
    lower, loc, upper = mu.ppf([0.25, 0.5, 0.75])
    scale = (upper - lower) / 2
    max_sd = max(abs(np.median(estimate) - loc) + data_scale, scale)
    sds = np.geomspace(scale, max_sd, 1 + round(np.log(max_sd / scale) / np.log(3)))
    return np.array([np.full_like(sds, loc), sds, mu.logpdf(loc + sds)])
