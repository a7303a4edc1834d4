import numpy as np
import pytest
from scipy import stats

import zshrink as zs
from zshrink.inference.field_summaries import summarize_field, summarize_mixture_fields
from zshrink.inference.forecast import compute_prob_replicate, solve_sample_multiple
from zshrink.inference.observations import Observations
from zshrink.inference.prior_curves import summarize_at_z, summarize_draws_at_z

ALPHA = 0.005
CUTOFF = stats.norm.isf(ALPHA / 2)
PRIOR = zs.Normal(0, 2)  # z ~ Normal(0, √5), and given z = 3, SNR ~ Normal(2.4, √0.8)


def test_alpha_sets_the_cutoff_of_replication_probabilities():
    z = np.array([3.0])
    observations = Observations.from_z(z)
    expected = stats.norm.sf(CUTOFF, 2.4, 1.8**0.5)
    actual = [
        summarize_at_z(PRIOR, z, ALPHA)["prob_replicate"].item(),
        summarize_draws_at_z(np.ones((1, 1)), 0, 2, z, ALPHA)["prob_replicate"].item(),
        compute_prob_replicate(PRIOR, observations, zs.Replication(), alpha=ALPHA).item(),
    ]
    np.testing.assert_allclose(actual, expected)
    multiple = solve_sample_multiple(PRIOR, observations, zs.Replication(), expected, ALPHA)
    assert multiple == pytest.approx(1)


def test_alpha_sets_the_cutoff_of_field_summaries():
    field = summarize_field(PRIOR, ALPHA)
    median_snr = stats.halfnorm(scale=2).median()
    assert field["mean_power"] == pytest.approx(2 * stats.norm.sf(CUTOFF, 0, 5**0.5))
    assert field["median_power"] == pytest.approx(stats.foldnorm(median_snr).sf(CUTOFF))
    draws = summarize_mixture_fields(np.ones((200, 1)), np.zeros(1), np.array([2.0]), ALPHA)
    for name, expected in field.items():
        np.testing.assert_allclose(draws[name], expected, rtol=1e-4)  # the documented accuracy
