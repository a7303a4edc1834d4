"""The prior of each coefficient of a logistic regression, and its derivatives."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from zshrink.errors import InputError
from zshrink.fits.loading import PriorLike, as_prior
from zshrink.models.logistic.contrasts import DEFAULT_DF, ContrastPrior, build_contrast_prior
from zshrink.priors.base import Distribution
from zshrink.priors.families import Cauchy, Flat, Laplace, LogF, Normal, StudentT
from zshrink.priors.published import get_prior_label
from zshrink.tables.design_matrix import INTERCEPT, Encoding
from zshrink.utils.formatting import format_names

DEFAULT_PRIOR = LogF(DEFAULT_DF, DEFAULT_DF)
type CoefficientPriors = PriorLike | Mapping[Hashable, PriorLike]


@dataclass(frozen=True)
class Priors:
    """An independent prior for some coefficients, by index, and a joint one for the others.

    Where a function takes `Priors | None`, None is Jeffreys' prior.
    """

    independent: dict[int, Distribution]
    joint: ContrastPrior

    @property
    def marginals(self) -> list[Distribution]:
        """Each coefficient's prior. For the joint prior it has only the right scale and tails."""
        return [self.independent.get(j, DEFAULT_PRIOR) for j in range(self.joint.matrix.shape[1])]

    def compute_log_density(self, beta: np.ndarray) -> np.ndarray:
        """The log density, up to a constant, of `beta` shaped (..., coefficient)."""
        terms = (prior.logpdf(beta[..., j]) for j, prior in self.independent.items())
        return sum(terms, self.joint.compute_log_density(beta))

    def sample_coefficients(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Draws shaped (size, coefficient), with NaN under a flat prior."""
        draws = np.full((size, self.joint.matrix.shape[1]), np.nan)
        for j, prior in self.independent.items():
            if prior.proper:
                draws[:, j] = prior.rvs(size, rng)
        if self.joint.df.size:
            draws[:, self.joint.is_included] = self.joint.sample_coefficients(size, rng)
        return draws

    def list_combinations(self) -> tuple[np.ndarray, list[Distribution]]:
        """A matrix, and for each element of `matrix @ beta` a factor of the prior density."""
        identity = np.eye(self.joint.matrix.shape[1])[list(self.independent)]
        factors = [*self.independent.values(), *(LogF(df, df) for df in self.joint.df)]
        return np.vstack([identity, self.joint.matrix]), factors

    def smooth_laplace(self) -> Priors:
        """Each Laplace prior replaced by a twice differentiable one with the same tails."""
        smoothed = {
            j: LogF(1, 1, prior.loc, prior.scale / 2) if isinstance(prior, Laplace) else prior
            for j, prior in self.independent.items()
        }
        return Priors(smoothed, self.joint)


def resolve_priors(
    encoding: Encoding, prior: CoefficientPriors | None, intercept_prior: PriorLike | None
) -> Priors | None:
    """The prior that the arguments of `fit_logistic` describe.

    A key of `prior` is the name of a coefficient or of a term.
    """
    if _is_jeffreys(prior):
        if intercept_prior is not None:
            raise InputError("Jeffreys' prior covers the intercept too. Omit intercept_prior.")
        return None
    terms = encoding.terms
    by_name: dict[str, Distribution] = {}
    if isinstance(prior, Mapping):
        by_name = {str(name): _check_prior(value) for name, value in prior.items()}
    elif prior is not None:
        predictors = [name for name in terms if name != INTERCEPT]
        by_name = dict.fromkeys(predictors or [INTERCEPT], _check_prior(prior))
    if intercept_prior is not None:
        if INTERCEPT in by_name:
            raise InputError("Both prior and intercept_prior give the intercept a prior. Keep one.")
        by_name[INTERCEPT] = _check_prior(intercept_prior)
    if unknown := [name for name in by_name if name not in {*terms, *terms.values()}]:
        listed = format_names(terms, 30)
        raise InputError(f"There is a prior for {unknown[0]!r}, but the coefficients are {listed}.")
    by_name.setdefault(INTERCEPT, Flat())
    named_terms = {terms.get(name, name) for name in by_name}
    joint = build_contrast_prior(encoding, {k for k in terms if terms[k] not in named_terms})
    independent = {
        j: by_name.get(name, by_name.get(term, DEFAULT_PRIOR))
        for j, (name, term) in enumerate(terms.items())
        if not joint.is_included[j]
    }
    return Priors(independent, joint)


def _is_jeffreys(prior: object) -> bool:
    return isinstance(prior, str) and prior.strip().lower().removesuffix("'") == "jeffreys"


def _check_prior(value: PriorLike) -> Distribution:
    if _is_jeffreys(value):
        raise InputError('Jeffreys\' prior is for the model as a whole: give prior="jeffreys".')
    prior = as_prior(value)
    if not isinstance(prior, LogF | Cauchy | StudentT | Normal | Laplace | Flat):
        raise InputError(
            "A coefficient's prior must be log-f, cauchy, student-t, normal, laplace or flat, or "
            f'prior="jeffreys" for the whole model; got {get_prior_label(prior)}.'
        )
    return prior


def get_tail_df(prior: Distribution) -> float:
    """The degrees of freedom of a t with the prior's tails; infinite for lighter tails."""
    return 1.0 if isinstance(prior, Cauchy) else getattr(prior, "df", math.inf)


def find_heavy_tailed(priors: Priors) -> list[int]:
    """The indexes of the Cauchy and t priors."""
    return [j for j, prior in priors.independent.items() if get_tail_df(prior) < math.inf]


def get_location(prior: Distribution) -> float:
    return getattr(prior, "loc", 0.0)


def get_scale(prior: Distribution) -> float:
    return prior.sd if isinstance(prior, Normal) else getattr(prior, "scale", math.inf)


def differentiate_log_prior(prior: Distribution, beta: float) -> tuple[float, float]:
    """The first derivative of the log density at `beta`, and minus the second."""
    scale = get_scale(prior)
    t = (beta - get_location(prior)) / scale
    if isinstance(prior, LogF):
        p, q = special.expit([t, -t])
        slope = (prior.m * q - prior.n * p) / 2
        curvature = (prior.m + prior.n) / 2 * p * q
    else:  # Student's t, of which the normal is the limit as 1 / df goes to 0
        inverse_df = 1 / get_tail_df(prior)
        weight = (1 + inverse_df) / (1 + inverse_df * t * t)
        slope = -weight * t
        curvature = weight * (1 - inverse_df * t * t) / (1 + inverse_df * t * t)
    return slope / scale, curvature / scale / scale
