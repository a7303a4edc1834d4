import numpy as np
import pytest
from scipy import stats

import zshrink as zs
from zshrink.inference.effect_prior import build_effect_prior

PRIORS = ["cochrane-signed", "student-t(5, 1, 2)", "log-f(1, 4)", "half-normal(2)", "gamma(2, 3)"]
PRIORS += ["uniform(-1, 3)", "laplace(1, 2)", "log-normal(1, 0.3)", "inverse-gamma(20, 3)"]


@pytest.mark.parametrize("text", PRIORS)
@pytest.mark.parametrize(("multiplier", "signed"), [(3, True), (-0.2, True), (3, False)])
def test_effect_prior_matches_simulated_effects(text, multiplier, signed):
    rng, prior = np.random.default_rng(1), zs.as_prior(text)
    effects = multiplier * prior.rvs(20_000, rng) * (1 if signed else rng.choice([-1, 1], 20_000))
    effect_prior = build_effect_prior(prior, multiplier, signed)
    assert stats.kstest(effects, effect_prior.cdf).pvalue > 0.001
    assert effect_prior.mean() == pytest.approx(effects.mean(), abs=4 * stats.sem(effects))
    assert effect_prior.std() == pytest.approx(
        effects.std(), rel=0.04
    )  # the draws' error is up to 1%
    x, step = effect_prior.ppf([0.1, 0.7]), 1e-6
    np.testing.assert_allclose(effect_prior.isf([0.9, 0.3]), x)
    np.testing.assert_allclose(
        effect_prior.pdf(x),
        (effect_prior.sf(x - step) - effect_prior.sf(x + step)) / 2 / step,
        1e-6,
    )


def test_a_symmetric_prior_stays_in_its_family():
    assert build_effect_prior(zs.Cauchy(0, 1), -2, False) == zs.Cauchy(0, 2)
    assert build_effect_prior(zs.Flat(), 2, True) == zs.Flat()
