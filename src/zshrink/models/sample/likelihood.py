"""A sample's model: its priors, its likelihood, and the data that it predicts."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from zshrink.fits.generative import Parameters
from zshrink.models.sample.details import SampleDetails
from zshrink.models.sample.implied_priors import Beta, SdOfPrecision, Shifted
from zshrink.models.sample.noise import LIKELIHOODS, compute_contaminated_terms
from zshrink.priors.base import Distribution, Seed
from zshrink.priors.families import LogF, LogNormal
from zshrink.priors.parsing import parse_prior

_MIN_DF = 1.0
_MAX_LOG_RATIO = math.log(1e12)  # of a computable sigma to its prior median
_BLOCK_SIZE = 1 << 16  # draws times values in memory at once


class Coordinate(NamedTuple):
    """A coordinate z of the sampler. `prior` is on exp(power * z), or on z if `power` is 0."""

    prior: Distribution
    power: int = 0

    @property
    def bounds(self) -> np.ndarray:
        """The support of z."""
        support = np.array(self.prior.support)
        with np.errstate(divide="ignore"):
            return np.sort(np.log(support.clip(0)) / self.power) if self.power else support

    def logpdf(self, z: np.ndarray) -> np.ndarray:
        if not self.power:
            return self.prior.logpdf(z)
        log_jacobian = self.power * z + math.log(abs(self.power))
        return self.prior.logpdf(np.exp(self.power * z)) + log_jacobian


class SampleModel:
    """The model that `details` describes. Its methods take arrays of one shape, by parameter name.

    Attributes
    ----------
    priors
        The prior of each parameter, on the scale on which it is reported.
    shape_offset
        `outlier_scale_min`, or the minimum or fixed degrees of freedom.
    coordinates
        Those of mu, log sigma, and then the logit of `outlier_share` and the log of the excess of
        `outlier_scale` or `df` over `shape_offset`, where the likelihood has them.
    """

    def __init__(self, details: SampleDetails) -> None:
        self.details = details
        self.likelihood = details.likelihood
        self.noise = LIKELIHOODS[details.likelihood]
        self.has_fixed_df = isinstance(details.df, float)
        self.on_precision = details.precision is not None
        mu = parse_prior(details.mu)
        scale = parse_prior(str(details.precision or details.sigma))
        self.priors = {"mu": mu, "sigma": SdOfPrecision(scale) if self.on_precision else scale}
        self.coordinates = [Coordinate(mu), Coordinate(scale, -2 if self.on_precision else 1)]
        if details.outlier_share is not None:
            a, b = details.outlier_share
            self.priors["outlier_share"] = Beta(a, b)
            self.coordinates.append(Coordinate(LogF(2 * a, 2 * b)))
        df = _MIN_DF if isinstance(details.df, str) else details.df
        self.shape_offset = details.outlier_scale_min or df or 0.0
        for name, text in (("outlier_scale", details.outlier_scale), ("df", details.df)):
            if isinstance(text, str):
                self.priors[name] = Shifted(self.shape_offset, parse_prior(text))
                self.coordinates.append(Coordinate(parse_prior(text), 1))

    @property
    def proper(self) -> bool:
        """Whether every prior is proper, so that the model predicts data."""
        return all(prior.proper for prior in self.priors.values())

    def draw_parameters(self, size: int, rng: Seed = None) -> dict[str, np.ndarray]:
        """Draws from the priors. Under a very vague prior, sigma can be infinite."""
        rng = np.random.default_rng(rng)
        return {name: prior.rvs(size, rng) for name, prior in self.priors.items()}

    def simulate_values(self, parameters: Parameters, count: int, rng: Seed = None) -> np.ndarray:
        """A sample of `count` values for each set of parameters, along a last axis."""
        theta = self._add_value_axis(parameters)
        noise = self.noise.rvs((*theta["mu"].shape[:-1], count), np.random.default_rng(rng), theta)
        with np.errstate(over="ignore"):
            return theta["mu"] + theta["sigma"] * noise

    def compute_tail_probabilities(self, parameters: Parameters, values: np.ndarray) -> np.ndarray:
        """The probabilities of a new value below and above each one, averaged over `parameters`."""
        theta = self._add_value_axis(parameters)
        with np.errstate(over="ignore", divide="ignore"):
            t = np.multiply.outer([1, -1], (values - theta["mu"]) / theta["sigma"].clip(1e-300))
        return self.noise.cdf(t, theta).mean(axis=1)

    def compute_log_likelihood(self, parameters: Parameters, values: np.ndarray) -> np.ndarray:
        """The log density of each value, along a last axis."""
        theta = self._add_value_axis(parameters)
        t = (values - theta["mu"]) / theta["sigma"]
        return self.noise.logpdf(t, theta) - np.log(theta["sigma"])

    def compute_total_log_likelihood(
        self, parameters: Parameters, values: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """The log likelihood of a sample that holds each value `counts` times."""
        total = np.zeros(parameters["mu"].shape)
        width = max(_BLOCK_SIZE // total.size, 1)
        for start in range(0, values.size, width):
            block = slice(start, start + width)
            total += self.compute_log_likelihood(parameters, values[block]) @ counts[block]
        return total

    def compute_outlier_probability(self, parameters: Parameters, values: np.ndarray) -> np.ndarray:
        """The probability that each value is a contaminant, along a last axis."""
        theta = self._add_value_axis(parameters)
        inlier, outlier = compute_contaminated_terms((values - theta["mu"]) / theta["sigma"], theta)
        return special.expit(outlier - inlier)

    def to_parameters(self, z: np.ndarray) -> dict[str, np.ndarray]:
        """The parameters, from their coordinates along the last axis of `z`."""
        parameters = {"mu": z[..., 0], "sigma": np.exp(z[..., 1])}
        if self.likelihood == "contaminated":
            parameters["outlier_share"] = special.expit(z[..., 2])
        if len(self.priors) > 2:
            parameters[list(self.priors)[-1]] = self.shape_offset + np.exp(z[..., -1])
        return parameters

    def compute_log_posterior(
        self, z: np.ndarray, values: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """The log of prior times likelihood, as a density of the coordinates."""
        with np.errstate(all="ignore"):  # a point that overflows has no density
            total = self.compute_total_log_likelihood(self.to_parameters(z), values, counts)
            for index, coordinate in enumerate(self.coordinates):
                total += coordinate.logpdf(z[..., index])
        return np.where(np.isfinite(total), total, -np.inf)

    def compute_tail_orders(self, values: np.ndarray) -> tuple[float, float]:
        """The powers of sigma at which the posterior of log sigma decays towards 0 and infinity.

        The posterior is proper if both are above 0, and sigma has the moments below the second.
        """
        mu = self.priors["mu"]
        scale, power = self.coordinates[1]
        lower = scale.origin_index
        upper = scale.tail_index
        if isinstance(scale, LogNormal):  # its order grows without limit, but too slowly for floats
            lower = upper = abs(power) * _MAX_LOG_RATIO / scale.sigma / scale.sigma
        if self.on_precision:
            lower, upper = 2 * upper, 2 * lower
        # As sigma shrinks with mu at one value, its ties gain density and the other values lose it.
        supported = values[values == values.clip(*mu.support)]
        if self.likelihood == "student-t":
            tie_count = np.unique(supported, return_counts=True)[1].max(initial=0)
            lower += self.shape_offset * (values.size - tie_count) - (tie_count - 1)
        elif supported.size == values.size and not np.ptp(values):
            lower += 1 - values.size
        else:
            lower = math.inf
        return lower, upper + values.size - (not mu.proper)

    def compute_log_scales(self, values: np.ndarray) -> np.ndarray:
        """The logs of the magnitudes that sorted values, or the priors, suggest for sigma."""
        scales = [np.diff(values).min(initial=np.inf), np.ptp(values)]
        if self.priors["mu"].proper:
            lower, median, upper = self.priors["mu"].ppf([0.25, 0.5, 0.75])
            scales += [abs(median - values[0]), upper - lower]
        if self.priors["sigma"].proper:
            scales += list(self.priors["sigma"].ppf([1e-6, 0.5]))
        return np.log([scale for scale in scales if 1e-70 < scale < 1e70] or [1.0])

    def _add_value_axis(self, parameters: Parameters) -> dict[str, np.ndarray]:
        theta = {"df": np.asarray(self.shape_offset), **parameters}
        return {name: np.asarray(array)[..., None] for name, array in theta.items()}


def compress_values(model: SampleModel, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values and counts with the sample's likelihood: two values, if that is the normal one."""
    if model.likelihood != "normal" or not np.ptp(values):
        distinct, counts = np.unique(values, return_counts=True)
        return distinct, counts.astype(float)
    return values.mean() + values.std() * np.array([-1, 1]), np.full(2, values.size / 2)
