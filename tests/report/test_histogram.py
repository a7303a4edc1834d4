"""The numbers behind the corpus plots, against a second route."""

import numpy as np
import pytest
from scipy import special

import zshrink as zs
from zshrink.inference.power import CUTOFF
from zshrink.inference.prior_curves import compute_z_density, summarize_draws_at_z
from zshrink.models.corpus.histogram import CorpusHistogram, build_histogram


@pytest.mark.stan
@pytest.mark.parametrize("signed", [False, True])
def test_exact_values_are_counted_as_numpy_counts_them(signed):
    z = np.random.default_rng(5).normal(-0.4, 2, 700)
    bins = build_histogram(zs.fit_corpus(z, signed=signed, method="mle"))
    known, placed = bins.observed
    assert known == pytest.approx(np.histogram(z if signed else abs(z), bins.edges)[0])
    assert not placed.any() and abs(bins.edges - CUTOFF).min() < 1e-12


@pytest.mark.stan
def test_expected_counts_match_a_simulated_selection():
    rng = np.random.default_rng(6)
    fit = zs.fit_corpus(rng.normal(0, 2, 2000), selection="step", seed=1)
    histogram = build_histogram(fit)
    z = abs(fit.prior.rvs(1_000_000, rng) + rng.standard_normal(1_000_000))
    ratio = fit.summary().loc["selection_ratio", "mean"]
    selection = np.where(z > CUTOFF, 1, ratio)
    for selected, weights in ((True, selection), (False, None)):
        expected = histogram.compute_expected(histogram.edges, selected=selected).mean(axis=0)
        simulated = np.histogram(z, histogram.edges, weights=weights)[0] / selection.sum()
        # The simulation takes the draws' mean prior, and has 1,000 or more values in a bin.
        assert expected == pytest.approx(simulated * fit.effective_size, rel=0.08)


@pytest.mark.stan
def test_bounded_results_are_imputed_and_the_total_is_preserved(get_fit):
    fit = get_fit("bounded")
    bins = CorpusHistogram(fit, np.r_[np.arange(200) * CUTOFF / 10, 1e6])
    known, placed = bins.observed
    assert placed.sum() == pytest.approx(fit.get_observed("interval_count").sum())
    assert known.sum() + placed.sum() == pytest.approx(2000)


@pytest.mark.stan
def test_the_predictive_check_passes_a_right_model_and_fails_a_wrong_one(get_fit):
    def compute_proportion_outside(fit):
        histogram = build_histogram(fit)
        observed, simulated = histogram.observed.total, histogram.simulate_counts()
        return np.mean((observed < simulated["lower"]) | (observed > simulated["upper"]))

    z = np.random.default_rng(7).normal(0, 2, 6000)
    with pytest.warns(zs.ZshrinkWarning):
        ignoring = zs.fit_corpus(np.r_[z[abs(z) > 2], z[:600]], selection=False, method="mle")
    assert (
        compute_proportion_outside(get_fit("corpus")) < 0.15
        and compute_proportion_outside(ignoring) > 0.4
    )


def test_z_under_a_cauchy_prior_has_the_voigt_density():
    z = np.linspace(-30, 30, 41)
    assert compute_z_density(zs.Cauchy(0, 2), z, se=0.5) == pytest.approx(
        special.voigt_profile(z, 0.5, 2)
    )


def test_each_draws_curves_are_those_of_shrink():
    weights, means, sds = (
        np.array([[0.2, 0.8], [0.9, 0.1]]),
        np.array([0, -1.0]),
        np.array([1, 3.0]),
    )
    z = np.array([0.5, 2, 4])
    for name, curves in summarize_draws_at_z(weights, means, sds, z).items():
        for own, curve in zip(weights, curves, strict=True):
            expected = zs.shrink(z=z, snr_prior=zs.NormalMixture(own, means, sds))[name]
            assert curve == pytest.approx(expected)
