"""Replacing a large sample by a few hundred weighted values with the same likelihood."""

from functools import partial
from typing import NamedTuple

import numpy as np

from zshrink.models.sample.likelihood import SampleModel, compress_values
from zshrink.models.sample.modes import fit_proposal
from zshrink.models.sample.reparameterization import Proposal, draw_importance_sample
from zshrink.numerics.quadrature import compute_gauss_rule

_MAX_UNCOMPRESSED_SIZE = 200  # distinct values
_PANEL_WIDTHS = (0.2, 0.04, 0.008, 0.0016)  # in asinh of the standardized values
_TOLERANCE = 0.01  # in the log likelihood ratio of any two points of the posterior
_TEST_RANKS = [0, 5, 20, 40, 59, 79, 94, 99]  # by mu, among 100 draws


class CompressedSample(NamedTuple):
    """Values and counts with a sample's likelihood, and a proposal for its posterior."""

    values: np.ndarray
    counts: np.ndarray
    proposal: Proposal


def compress_sample(model: SampleModel, sample: np.ndarray) -> CompressedSample:
    """Replace values that lie close together by their Gauss rule.

    The result is compared with the whole sample at points across the posterior, and the panels
    narrow until the two agree.
    """
    values, counts = compress_values(model, sample)
    if values.size > _MAX_UNCOMPRESSED_SIZE:
        lower, center, upper = np.quantile(values, [0.4, 0.5, 0.6])
        unit = 2 * (upper - lower)
        if model.likelihood == "laplace":  # its kink needs panels narrower than mu's posterior
            unit *= 10 / np.sqrt(counts.sum())
        for width in _PANEL_WIDTHS:
            nodes, node_counts = compute_gauss_rule((values - center) / unit, counts, width)
            if nodes.size >= values.size:
                break
            nodes = center + unit * nodes
            proposal = fit_proposal(model, nodes, node_counts)
            log_posterior = partial(model.compute_log_posterior, values=nodes, counts=node_counts)
            points = draw_importance_sample(proposal, log_posterior, 200)
            z = np.random.default_rng(0).choice(points.z, 100, p=np.exp(points.log_weights))
            z = z[np.argsort(z[:, 0])[_TEST_RANKS]]
            errors = model.compute_log_posterior(z, values, counts) - log_posterior(z)
            if np.ptp(errors) < _TOLERANCE:
                return CompressedSample(nodes, node_counts, proposal)
            center = np.median(z[:, 0])  # the prior may have moved mu from the values' median
    return CompressedSample(values, counts, fit_proposal(model, values, counts))


def estimate_log_marginal_likelihood(model: SampleModel, sample: np.ndarray) -> float:
    """The log density of the sample under the model, by importance sampling."""
    values, counts, proposal = compress_sample(model, sample)
    log_posterior = partial(model.compute_log_posterior, values=values, counts=counts)
    return draw_importance_sample(proposal, log_posterior, 20_000).log_marginal_likelihood
