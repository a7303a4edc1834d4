"""Each likelihood, as the distribution of the standardized value t = (value - mu) / sigma."""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np
from scipy import special

from zshrink.fits.generative import Parameters
from zshrink.numerics.normal import LOG_SQRT_2PI
from zshrink.priors.families import Laplace

type Likelihood = Literal["normal", "contaminated", "student-t", "laplace"]


class Noise(ABC):
    """A distribution of t that is symmetric about 0. `theta` holds any shape parameters."""

    description: str
    scale_name: str
    stan_statement: str
    stan_function = ""

    @abstractmethod
    def logpdf(self, t: np.ndarray, theta: Parameters) -> np.ndarray: ...

    @abstractmethod
    def cdf(self, t: np.ndarray, theta: Parameters) -> np.ndarray: ...

    @abstractmethod
    def rvs(
        self, size: tuple[int, ...], rng: np.random.Generator, theta: Parameters
    ) -> np.ndarray: ...


class NormalNoise(Noise):
    description = "value ~ Normal(mu, sigma)"
    scale_name = "SD"
    stan_statement = "value ~ normal(mu, sigma);"

    def logpdf(self, t: np.ndarray, theta: Parameters) -> np.ndarray:
        return -t * t / 2 - LOG_SQRT_2PI

    def cdf(self, t: np.ndarray, theta: Parameters) -> np.ndarray:
        return special.ndtr(t)

    def rvs(self, size: tuple[int, ...], rng: np.random.Generator, theta: Parameters) -> np.ndarray:
        return rng.standard_normal(size)


class ContaminatedNoise(Noise):
    description = (
        "value ~ Normal(mu, sigma), or with probability outlier_share, "
        "Normal(mu, outlier_scale * sigma)"
    )
    scale_name = "SD of the usual values"
    stan_statement = "value ~ contaminated_normal(mu, sigma, outlier_share, outlier_scale);"
    stan_function = """\
real contaminated_normal_lpdf(vector y, real mu, real sigma, real p, real k) {
    real total = 0;
    for (x in y) total += log_mix(p, normal_lpdf(x | mu, k * sigma), normal_lpdf(x | mu, sigma));
    return total;
  }"""

    def logpdf(self, t: np.ndarray, theta: Parameters) -> np.ndarray:
        return np.logaddexp(*compute_contaminated_terms(t, theta)) - LOG_SQRT_2PI

    def cdf(self, t: np.ndarray, theta: Parameters) -> np.ndarray:
        weight = theta["outlier_share"]
        return (1 - weight) * special.ndtr(t) + weight * special.ndtr(t / theta["outlier_scale"])

    def rvs(self, size: tuple[int, ...], rng: np.random.Generator, theta: Parameters) -> np.ndarray:
        t = rng.standard_normal(size)
        return t * np.where(rng.random(size) < theta["outlier_share"], theta["outlier_scale"], 1)


class StudentTNoise(Noise):
    description = "value ~ StudentT(df, mu, sigma)"
    scale_name = "scale"
    stan_statement = "value ~ student_t(df, mu, sigma);"

    def logpdf(self, t: np.ndarray, theta: Parameters) -> np.ndarray:
        df = theta["df"]
        return -(df + 1) / 2 * np.log1p(t * t / df) - (special.betaln(df / 2, 0.5) + np.log(df) / 2)

    def cdf(self, t: np.ndarray, theta: Parameters) -> np.ndarray:
        return special.stdtr(theta["df"], t)

    def rvs(self, size: tuple[int, ...], rng: np.random.Generator, theta: Parameters) -> np.ndarray:
        return rng.standard_t(theta["df"], size)


class LaplaceNoise(Noise):
    description = "value ~ Laplace(mu, sigma)"
    scale_name = "scale"
    stan_statement = "value ~ double_exponential(mu, sigma);"

    def logpdf(self, t: np.ndarray, theta: Parameters) -> np.ndarray:
        return -np.abs(t) - np.log(2)

    def cdf(self, t: np.ndarray, theta: Parameters) -> np.ndarray:
        return Laplace(0, 1).cdf(t)

    def rvs(self, size: tuple[int, ...], rng: np.random.Generator, theta: Parameters) -> np.ndarray:
        return rng.laplace(size=size)


# The order gives the codes in stan/functions/sample.stan.
LIKELIHOODS: dict[str, Noise] = {
    "normal": NormalNoise(),
    "contaminated": ContaminatedNoise(),
    "student-t": StudentTNoise(),
    "laplace": LaplaceNoise(),
}


def compute_contaminated_terms(t: np.ndarray, theta: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """The logs of the density's inlier and outlier terms, without their common factor."""
    weight = theta["outlier_share"]
    scale = theta["outlier_scale"]
    kernel = -t * t / 2
    with np.errstate(divide="ignore"):  # the weight can round to 0 or 1
        return np.log1p(-weight) + kernel, np.log(weight / scale) + kernel / scale**2
