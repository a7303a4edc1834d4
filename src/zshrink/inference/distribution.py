"""One study's posterior as a distribution."""

from typing import Any, NoReturn

import numpy as np

from zshrink.errors import InputError
from zshrink.inference.batch import ABOVE, BELOW, Side
from zshrink.inference.integrand import build_log_joint, integrate_posteriors
from zshrink.inference.observations import Observations
from zshrink.inference.posteriors import as_mixture, compute_conjugate_posteriors, is_conjugate
from zshrink.inference.quadrature import PanelPosteriors
from zshrink.priors.base import Distribution
from zshrink.priors.families import Normal
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.published import get_prior_label

# Tail probabilities keep their precision down to about this.
_TOLERANCE = 1e-40


def compute_exact_posterior(
    prior: Distribution, observations: Observations, unit: float
) -> Distribution:
    """Compute the posterior of one study's SNR times `unit`; in closed form where there is one."""
    if not is_conjugate(prior, observations):
        return Posterior(prior, observations, unit)
    mixture = compute_conjugate_posteriors(prior, observations)
    means = unit * mixture.means[:, 0]
    sds = unit * mixture.sds[:, 0]
    if means.size == 1 and not isinstance(prior, NormalMixture):
        return Normal(means[0], sds[0])
    return NormalMixture(mixture.weights[:, 0], means, sds)


class Posterior(Distribution):
    """A posterior that has no closed form, found by quadrature. `zs.posterior` returns one."""

    family = "posterior"
    prior: Distribution
    _observations: Observations
    _unit: float
    _snr: PanelPosteriors

    def __init__(self, prior: Distribution, observations: Observations, unit: float) -> None:
        snr = integrate_posteriors(as_mixture(prior), observations, _TOLERANCE)
        self._set_attributes(prior=prior, _observations=observations, _unit=unit, _snr=snr)
        if observations.signed[0]:
            limit = unit * observations.snr_limit
            ends = np.sort(np.array(prior.support) * (unit / observations.scale))
            ends = np.clip(ends, -limit, limit) + 0.0
            self._set_attributes(support=tuple(ends.tolist()))

    @property
    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments by name."""
        return {"prior": self.prior, "observations": self._observations, "unit": self._unit}

    @property
    def tail_index(self) -> float:
        """An upper bound on the tail index, from the moments that exist."""
        return np.inf if np.isfinite(self.std()) else 2.0 if np.isfinite(self.mean()) else 1.0

    def to_json(self) -> NoReturn:
        """Raise `InputError`: only a normal or normal mixture posterior can be saved."""
        raise InputError("This posterior has no closed form to save. Save its prior instead.")

    @property
    def _loc_scale(self) -> tuple[float, float]:
        return 0.0, self._unit

    def _logpdf(self, t: np.ndarray) -> np.ndarray:
        joint = build_log_joint(as_mixture(self.prior), self._observations)
        values = joint(np.zeros(t.size, int), t.ravel(), np.zeros(t.size))
        return values.reshape(t.shape) - self._snr.log_normalizer[0]

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return self._compute_tail(np.nextafter(t, np.inf), BELOW)  # includes a point mass at t

    def _sf(self, t: np.ndarray) -> np.ndarray:
        return self._compute_tail(t, ABOVE)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return self._compute_quantile(q, 1 - q)

    def _isf(self, q: np.ndarray) -> np.ndarray:
        return self._compute_quantile(1 - q, q)

    def _compute_moments(self) -> tuple[float, float]:
        return self._snr.mean[0], self._snr.sd[0]

    def _compute_tail(self, t: np.ndarray, side: Side) -> np.ndarray:
        tail, _ = self._snr.compute_tail(np.ravel(t), side, np.zeros(t.size, int))
        return np.where(np.isnan(t), np.nan, np.minimum(tail, 1).reshape(t.shape))

    def _compute_quantile(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        """Compute the point with these probabilities on its two sides, from the smaller one."""
        ends = [end / self._unit for end in self.support]
        x = np.select([below == 0, above == 0], ends, np.nan)
        for side, q in {BELOW: below, ABOVE: above}.items():
            mask = (q > 0) & (q <= 0.5)
            x[mask] = self._snr.compute_quantile(q[mask], side, np.zeros(mask.sum(), int))
        return x

    def _get_key(self) -> tuple[Any, ...]:
        return (
            self.prior,
            self._unit,
            *(x.tobytes() for x in self._observations.get_columns().values()),
        )

    def __str__(self) -> str:
        low, high = self.interval()
        mirrored = ", mirrored" if self._observations.scale[0] < 0 else ""
        return (
            f"posterior under {get_prior_label(self.prior)}{mirrored}: median {self.median():.4g}, "
            f"95% credible interval {low:.4g} to {high:.4g}"
        )

    def __repr__(self) -> str:
        return f"<{self}>"
