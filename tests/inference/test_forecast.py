import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import zshrink as zs
from zshrink.inference.forecast import Forecast
from zshrink.inference.observations import Observations


def build_forecast(prior, z, replication, multiple):
    observations = Observations.from_z(np.array([z], float))
    return Forecast(zs.as_prior(prior), observations, replication, np.array([multiple]))


def compute_density_and_tail(prior, z, replication, multiple, rep_z):
    forecast = build_forecast(prior, z, replication, multiple)
    point = np.array([rep_z])
    return forecast.compute_log_density(point)[0], forecast.compute_prob_above(point)[0]


@settings(max_examples=40)
@given(
    prior=st.sampled_from(["cochrane-signed", "cauchy(0, 0.1)", "half-normal(2)", "log-f(2, 4)"]),
    z=st.floats(-8, 8),
    slope=st.floats(0, 1.5),
    heterogeneity=st.sampled_from([0, 0.05, 0.5, 2]),
    multiple=st.sampled_from([0.01, 1, 7, 400]),
    rep_z=st.floats(-10, 30),
)
def test_forecasts_agree_with_a_fine_grid(prior, z, slope, heterogeneity, multiple, rep_z):
    edges = np.sinh(np.linspace(-4, 4, 100_001))  # finest near 0, and with an edge there
    snr = (edges[1:] + edges[:-1]) / 2
    logs = zs.as_prior(prior).logpdf(snr) - (z - snr) ** 2 / 2 + np.log(np.diff(edges))
    logs -= special.logsumexp(logs)
    mean, sd = slope * multiple**0.5 * snr, np.sqrt(1 + multiple * (heterogeneity * snr) ** 2)
    density, above = compute_density_and_tail(
        prior, z, zs.Replication(slope, heterogeneity), multiple, rep_z
    )
    # The tolerances are the error of the midpoint rule.
    expected = special.logsumexp(logs + stats.norm.logpdf(rep_z, mean, sd))
    assert density == pytest.approx(expected, abs=1e-4)
    assert above == pytest.approx(np.exp(logs) @ special.ndtr((mean - rep_z) / sd), abs=1e-6)


@pytest.mark.parametrize("prior", ["flat", "education", "normal-mixture([.5, .5], 0, [0, 3])"])
@pytest.mark.parametrize(
    ("z", "multiple", "rep_z"), [(2, 1e8, 1.5e4), (40, 1, -40), (1e6, 4, 2e6), (0, 1e-8, 5)]
)
def test_quadrature_matches_the_closed_form_at_the_extremes(prior, z, multiple, rep_z):
    closed, numeric = (
        compute_density_and_tail(prior, z, zs.Replication(1, h), multiple, rep_z)
        for h in (0, 1e-14)
    )
    assert_allclose(numeric, closed, rtol=1e-6, atol=1e-7)


def test_the_gradient_is_that_of_the_log_density():
    def build_perturbed(slope, variance):
        return build_forecast("cauchy", 3, zs.Replication(slope, variance**0.5), 2)

    z, step = np.ones(1), 1e-5
    by_slope = build_perturbed(0.8 + step, 0.2).compute_log_density(z) - build_perturbed(
        0.8 - step, 0.2
    ).compute_log_density(z)
    by_variance = build_perturbed(0.8, 0.2 + step).compute_log_density(z) - build_perturbed(
        0.8, 0.2 - step
    ).compute_log_density(z)
    actual = build_perturbed(0.8, 0.2).compute_log_density_and_gradient(z)[1:]
    assert_allclose(2 * step * actual, [by_slope, by_variance], rtol=1e-5)
