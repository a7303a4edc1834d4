"""What a prior on the SNR implies for a whole field: power, exaggeration and sign errors."""

from collections.abc import Callable

import numpy as np

from zshrink.inference.conjugate import MixturePosteriors
from zshrink.inference.field_replication import compute_field_replication
from zshrink.inference.field_results import Event, FieldSubset, MixtureBand, QuadratureBand
from zshrink.inference.forecast import compute_prob_replicate
from zshrink.inference.observations import Observations
from zshrink.inference.posteriors import as_mixture, compute_posteriors
from zshrink.inference.power import ALPHA, compute_cutoff, compute_power, solve_snr_for_power
from zshrink.inference.replication_model import INDEPENDENT
from zshrink.numerics.roots import solve_by_table, solve_increasing
from zshrink.priors.base import Distribution
from zshrink.priors.mixture import NormalMixture

type Band = MixtureBand | QuadratureBand

RIGHT_SIGN = Event(snr=1.0)

_INDEPENDENT_RATE = "prob_replicate_significant_independent"
_COMPONENTS_PER_BATCH = 1 << 18
_MIN_DRAWS_FOR_TABLE = 100


def build_magnitude_event(magnitude: np.ndarray | float) -> Event:
    """Build the event, two-sided, that |SNR| exceeds `magnitude`."""
    return Event(snr=1.0, bound=magnitude)


def build_exaggeration_event(ratio: np.ndarray | float) -> Event:
    """Build the event, two-sided, that |z / SNR| is less than `ratio`."""
    return Event(snr=ratio, z=-1.0)


def build_replication_event(alpha: float = ALPHA) -> Event:
    """Build the event that an exact replication is significant in the same direction."""
    return Event(snr=1.0, noise=1.0, bound=compute_cutoff(alpha))


def compute_coverage(results: FieldSubset, alpha: float = ALPHA) -> np.ndarray:
    """Compute the coverage of the usual confidence interval of level `1 - alpha`."""
    misses = [Event(snr=-sign, z=sign, bound=compute_cutoff(alpha)) for sign in (1.0, -1.0)]
    return 1 - np.add(*map(results.compute_probability, misses))


def build_band(prior: Distribution, low: float = 0.0, high: float = np.inf) -> Band:
    """Build the results with |z| from `low` to `high`, in a field with this prior on the SNR."""
    if isinstance(mixture := as_mixture(prior), NormalMixture):
        return MixtureBand(mixture.weights, mixture.means, mixture.sds, low, high)
    return QuadratureBand(prior, low, high)


def compute_magnitude_quantile(results: FieldSubset, q: float | np.ndarray) -> np.ndarray:
    """Compute quantiles of |SNR|."""
    inverse = _solve_probability(results, lambda x: build_magnitude_event(1 / x), 1 - q)
    with np.errstate(divide="ignore"):
        return 1 / inverse


def compute_exaggeration_quantile(results: FieldSubset, q: float | np.ndarray) -> np.ndarray:
    """Compute quantiles of |z / SNR|."""
    return _solve_probability(results, build_exaggeration_event, q)


def summarize_field(prior: Distribution, alpha: float = ALPHA) -> dict[str, float]:
    """Compute the quantities of `describe_field` under any proper prior."""
    _, at_2 = next(compute_posteriors(prior, Observations.from_z(np.array([2.0]))))
    significant = build_band(prior, compute_cutoff(alpha))
    quantities = _summarize_bands(build_band(prior), significant, at_2.mean[0], alpha)
    low, high, scale = np.array([[compute_cutoff(alpha)], [np.inf], [1]])
    band = Observations(low, high, scale, signed=np.zeros(1, bool))
    quantities[_INDEPENDENT_RATE] = compute_prob_replicate(prior, band, INDEPENDENT, alpha=alpha)[0]
    return {name: float(value) for name, value in quantities.items()}


def summarize_mixture_fields(
    weights: np.ndarray, means: np.ndarray, sds: np.ndarray, alpha: float = ALPHA
) -> dict[str, np.ndarray]:
    """Compute the quantities of `describe_field` under each of D normal mixtures, to about 1e-4.

    `weights` has shape (D, K). `means` and `sds` have that shape, or (K,) where the draws have
    the same components, which is many times faster.
    """
    weights, means, sds = (np.asarray(part, dtype=float) for part in (weights, means, sds))
    draws = MixtureBand(weights, means, sds, 0, np.inf)
    batch_count = min(1 + weights.size // _COMPONENTS_PER_BATCH, len(weights))
    batches = []
    for band in map(draws.take, np.array_split(np.arange(len(weights)), batch_count)):
        significant = MixtureBand(band.weights, band.means, band.sds, compute_cutoff(alpha), np.inf)
        weights, means, sds = (np.atleast_2d(x).T for x in (band.weights, band.means, band.sds))
        at_2 = MixturePosteriors(weights, means, sds, np.array([2.0]))
        independent = compute_field_replication(
            band.weights, band.means, band.sds, INDEPENDENT, alpha
        )
        batch = _summarize_bands(band, significant, at_2.mean, alpha)
        batches.append(batch | {_INDEPENDENT_RATE: independent})
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _summarize_bands(
    results: Band, significant: Band, mean_at_2: np.ndarray, alpha: float
) -> dict[str, np.ndarray]:
    high_power = build_magnitude_event(solve_snr_for_power(0.8, alpha))
    # Sorić's bound on the proportion of true nulls among significant results.
    with np.errstate(divide="ignore"):
        false_discovery_risk = (1 / np.asarray(significant.probability) - 1) * alpha / (1 - alpha)
    replicates = build_replication_event(alpha)
    return {
        "median_power": compute_power(compute_magnitude_quantile(results, 0.5), alpha),
        "mean_power": np.asarray(significant.probability),
        "power_q25": compute_power(compute_magnitude_quantile(results, 0.25), alpha),
        "power_q75": compute_power(compute_magnitude_quantile(results, 0.75), alpha),
        "share_power_80": results.compute_two_sided_probability(high_power),
        "median_exaggeration": compute_exaggeration_quantile(results, 0.5),
        "shrinkage_at_2": mean_at_2 / 2,
        "exaggeration_significant": compute_exaggeration_quantile(significant, 0.5),
        "prob_sign_significant": np.clip(significant.compute_probability(RIGHT_SIGN), 0, 1),
        "prob_replicate_significant": np.clip(significant.compute_probability(replicates), 0, 1),
        "false_discovery_risk": np.clip(false_discovery_risk, 0, 1),
    }


def _solve_probability(
    results: FieldSubset, build_event: Callable[[np.ndarray], Event], q: float | np.ndarray
) -> np.ndarray:
    """Find the x at which the event's two-sided probability, increasing in x, equals `q`.

    Where `results` holds several draws, there is a root for each.
    """
    if not isinstance(results, MixtureBand) or results.weights.ndim == 1:
        return solve_increasing(
            lambda x, _: results.compute_two_sided_probability(build_event(x)), np.ravel(q)
        ).reshape(np.shape(q))
    draw_count = len(results.weights)
    magnitudes = np.abs(results.means)
    # Common components make the probability linear in the weights; narrow ones need a finer table.
    is_common = results.means.ndim == results.sds.ndim == 1
    is_smooth = (results.sds > 1e-6 + magnitudes / 10).all()
    if is_common and is_smooth and draw_count > _MIN_DRAWS_FOR_TABLE:
        targets = q * results.component_probabilities
        return solve_by_table(
            lambda x: results.compute_two_sided_joint(build_event(x)) - targets,
            results.weights,
            max_root=10 * max((magnitudes + results.sds).max(), 1 / results.sds.min()),
        )
    return solve_increasing(
        lambda x, rows: results.take(rows).compute_two_sided_probability(build_event(x)),
        np.full(draw_count, q),
        tolerance=1e-5,
    )
