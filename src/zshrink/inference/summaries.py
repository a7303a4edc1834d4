"""Summaries of many studies' posteriors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from zshrink.inference.batch import ABOVE, BELOW, Posteriors
from zshrink.inference.mapping import map_observations, merge_blocks
from zshrink.inference.observations import Observations, to_row_index
from zshrink.inference.posteriors import compute_grouped_posteriors
from zshrink.inference.power import ALPHA, compute_cutoff
from zshrink.inference.replication_model import Replication
from zshrink.priors.base import Distribution

# Each prior, with the indices of the studies that it applies to.
type Parts = Sequence[tuple[Distribution, np.ndarray]]

# A function of SNRs, of order 1, and smooth on each side of 0. Each column has its own study.
type CountFunction = Callable[[np.ndarray, Observations], np.ndarray]

_IN_SNR_UNITS = ("mean", "sd", "median", "lower", "upper", "median_size")  # the last of |SNR|
_NODE_OUTPUTS = (*_IN_SNR_UNITS, "prob_sign", "prob_opposite", "prob_replicate", "power")
_PROBABILITIES = ("prob_positive", "prob_sign", "prob_replicate", "power")
_TAILS = ("prob_above", "prob_below")
SUMMARIES = (*_IN_SNR_UNITS, *_PROBABILITIES, *_TAILS)
_RELATIVE_OUTPUTS = _NODE_OUTPUTS.index("sd"), _NODE_OUTPUTS.index("median_size")


def select_parts(parts: Parts, mask: np.ndarray) -> Parts:
    """Keep only the studies in `mask`, and the priors that then have any."""
    selected = ((prior, rows.compress(mask.take(rows))) for prior, rows in parts)
    return [(prior, rows) for prior, rows in selected if rows.size]


def summarize_posteriors(
    parts: Parts,
    observations: Observations,
    level: float,
    threshold: np.ndarray | None = None,
    alpha: float = ALPHA,
    replications: Mapping[str, Replication] | None = None,
    expectations: Mapping[str, CountFunction] | None = None,
) -> dict[str, np.ndarray]:
    """Compute `SUMMARIES` on the SNR scale; the last two only given each study's `threshold`.

    A threshold is on the prior's scale, SNR times `observations.scale`; above and below still
    refer to the SNR. Each of `replications` adds its own `prob_replicate` under its key. Each of
    `expectations` adds its posterior mean, or NaN in rows without counts. A study in none of the
    `parts` gets NaN.
    """
    count = len(observations)
    prior_index = np.full(count, -1, np.int32)
    for index, (_, indices) in enumerate(parts):
        prior_index[to_row_index(indices, count)] = index
    rows = to_row_index(np.flatnonzero(prior_index >= 0), count)
    priors = [prior for prior, _ in parts]
    summarizer = _Summarizer(priors, (1 - level) / 2, alpha, replications or {}, expectations or {})
    subset = observations.take(rows)
    summaries = summarizer.summarize_studies(subset, prior_index[rows])
    if threshold is not None:
        tails = map_observations(
            summarizer.compute_tails, subset, threshold[rows], prior_index[rows]
        )
        summaries |= zip(_TAILS, tails, strict=True)
    for name, values in summaries.items():
        if name in summarizer.expectations:
            values[~subset.has_counts] = np.nan
        elif name not in _IN_SNR_UNITS:
            np.clip(values, 0, 1, out=values)
    return {name: merge_blocks([(rows, own[None])], count)[0] for name, own in summaries.items()}


@dataclass(frozen=True)
class _Summarizer:
    """Computes summaries for studies that each have the prior `priors[prior_index]`."""

    priors: Sequence[Distribution]
    tail: float
    alpha: float
    replications: Mapping[str, Replication]
    expectations: Mapping[str, CountFunction]

    def summarize_studies(
        self, observations: Observations, prior_index: np.ndarray
    ) -> dict[str, np.ndarray]:
        is_negative = observations.low < -observations.high
        is_zero = np.flatnonzero(observations.low == -observations.high)
        # Symmetric priors give -z the mirror image of z's posterior, which halves the nodes.
        is_folded = observations.is_normal and all(prior.symmetric for prior in self.priors)
        if is_folded:
            magnitude = np.abs(observations.low)
            observations = replace(observations, low=magnitude, high=magnitude)
        values = map_observations(
            self._summarize_nodes, observations, prior_index, relative=_RELATIVE_OUTPUTS
        )
        names = [*_NODE_OUTPUTS, *self.replications, *self.expectations]
        summaries = dict(zip(names, values, strict=True))
        if is_folded:
            signs = 1 - 2 * is_negative.astype(np.int8)
            for name in ("mean", "median", "lower", "upper"):
                summaries[name] *= signs
            lower, upper = summaries["lower"], summaries["upper"]
            summaries["lower"] = np.minimum(lower, upper)
            np.maximum(lower, upper, out=upper)
        same, opposite = summaries["prob_sign"], summaries.pop("prob_opposite")
        summaries["prob_positive"] = np.where(is_negative, opposite, same)
        same[is_zero] = (same[is_zero] + opposite[is_zero]) / 2
        return summaries

    def compute_tails(
        self, nodes: Observations, threshold: np.ndarray, prior_index: np.ndarray
    ) -> np.ndarray:
        """Return rows of the probabilities above and below each study's `threshold`."""
        snr = threshold / nodes.scale
        blocks = [
            (rows, np.array([batch.compute_tail(snr[rows], side)[0] for side in (ABOVE, BELOW)]))
            for rows, batch in compute_grouped_posteriors(self.priors, prior_index, nodes)
        ]
        return merge_blocks(blocks, len(nodes))

    def _summarize_nodes(self, nodes: Observations, prior_index: np.ndarray) -> np.ndarray:
        batches = compute_grouped_posteriors(self.priors, prior_index, nodes, self.tail)
        blocks = [(rows, self._summarize_batch(batch, nodes.take(rows))) for rows, batch in batches]
        return merge_blocks(blocks, len(nodes))

    def _summarize_batch(self, batch: Posteriors, observations: Observations) -> np.ndarray:
        cutoff = compute_cutoff(self.alpha)
        direction = np.sign(observations.low + observations.high)
        # A z of exactly 0 has no sign, and counts half to each side.
        weights = np.array([1 + direction, 1 - direction]) / 2
        median = batch.compute_quantile(0.5, BELOW)
        signs = [batch.compute_tail(np.zeros_like(median), side)[0] for side in (ABOVE, BELOW)]
        significant = [batch.compute_prob_significant(side, cutoff) for side in (ABOVE, BELOW)]
        summaries = {
            "mean": batch.mean,
            "sd": batch.sd,
            "median": median,
            "lower": batch.compute_quantile(self.tail, BELOW),
            "upper": batch.compute_quantile(self.tail, ABOVE),
            "median_size": batch.compute_median_magnitude(median),
            "prob_sign": np.where(direction < 0, signs[1], signs[0]),
            "prob_opposite": np.where(direction < 0, signs[0], signs[1]),
            "prob_replicate": (weights * significant).sum(axis=0),
            "power": sum(significant),
        }
        if self.replications or self.expectations:
            snr, study = batch.get_nodes()
        for name, replication in self.replications.items():
            mean, sd = replication.compute_z_moments(snr)
            probability = ndtr((np.where(direction < 0, -1, 1)[study] * mean - cutoff) / sd)
            if (is_zero := direction[study] == 0).any():
                probability = np.where(
                    is_zero, (probability + ndtr((-mean - cutoff) / sd)) / 2, probability
                )
            summaries[name] = batch.compute_expectation(probability)
        for name, function in self.expectations.items():
            summaries[name] = np.zeros_like(median)
            if observations.has_counts[0]:
                summaries[name] = batch.compute_expectation(function(snr, observations.take(study)))
        return np.array(list(summaries.values()))
