import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, ndtr

import zshrink as zs
from zshrink.models.corpus.effect_prior import mix_effect_priors


def test_merged_mixture_matches_the_average_of_scaled_priors():
    se = np.geomspace(0.02, 3, 32)
    weights = np.linspace(1, 2, 32)
    spike = zs.NormalMixture([0.3, 0.5, 0.2], [0, 2.8, -1], [0, 0.6, 4])
    priors = [zs.as_prior("cochrane-signed"), spike] * 16
    mixture = mix_effect_priors(priors, se, weights)
    x = np.linspace(-6, 6, 241)
    cdfs = [prior.cdf(x / scale) for prior, scale in zip(priors, se, strict=True)]
    # Merging similar components changes their higher moments slightly.
    assert mixture.cdf(x) == pytest.approx(np.average(cdfs, axis=0, weights=weights), abs=3e-4)
    means = [prior.mean() for prior in priors] * se
    assert mixture.mean() == pytest.approx(np.average(means, weights=weights))


@pytest.fixture(scope="module")
def program():
    """Simulated tests whose SNRs are Normal(0, 1.5) whatever their baseline rate."""
    rng = np.random.default_rng(1)
    rate = np.exp(rng.uniform(np.log(0.01), np.log(0.25), 1500))
    effect = rng.normal(0, 1.5, rate.size) * np.sqrt(2 / (20_000 * rate * (1 - rate)))
    control, treatment = rng.binomial(20_000, expit(logit(rate) + np.outer([0, 1], effect)))
    return pd.DataFrame({"control_events": control, "treatment_events": treatment}).assign(
        control_size=20_000, treatment_size=20_000
    )


# At twice the size, z is Normal(0, sqrt(1 + 2 * 1.5²)). The tolerance is 3 SDs of the fit's error.
AT_TWICE_THE_SIZE = pytest.approx(2 * ndtr(-1.96 / 5.5**0.5), abs=0.035)


@pytest.mark.stan
@pytest.mark.parametrize("measure", ["OR", "RR", "RD"])
def test_a_plan_takes_the_prior_of_tests_with_its_baseline_rate(program, measure):
    fit = zs.fit_corpus(zs.read_studies(program, measure=measure), seed=1)
    for rate in (0.015, 0.2):
        plan = zs.plan_experiment(fit, baseline_rate=rate, n=40_000)
        assert plan["prob_significant"].item() == AT_TWICE_THE_SIZE
    with pytest.warns(zs.ZshrinkWarning, match="far outside the range"):
        zs.plan_experiment(fit, sd=1000)


@pytest.mark.stan
def test_usual_n_does_the_same_for_a_corpus_without_arm_sizes(program):
    fit = zs.fit_corpus(zs.read_studies(program).table[["estimate", "se"]], seed=1)
    assert fit.to_effect_prior(unit_se=10).std() == pytest.approx(fit.to_effect_prior().std())
    for rate in (0.015, 0.2):
        plan = zs.plan_experiment(fit, baseline_rate=rate, n=40_000, usual_n=20_000)
        assert plan["prob_significant"].item() == AT_TWICE_THE_SIZE
    with pytest.warns(zs.ZshrinkWarning, match="outside the corpus's range"):
        zs.plan_experiment(fit, baseline_rate=0.1, usual_n=20)


@pytest.mark.stan
def test_a_slight_shift_without_selection_gives_an_asymmetric_prior():
    fit = zs.fit_corpus(np.random.default_rng(1).normal(-0.2, 1.6, 3000), seed=1)
    assert fit.prior.mean() == pytest.approx(-0.2, abs=0.09)  # 3 standard errors
