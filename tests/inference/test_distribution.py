import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import zshrink as zs


def test_the_published_worked_example():
    posterior = zs.posterior(2, 1, snr_prior="cochrane-signed")
    assert isinstance(posterior, zs.NormalMixture)
    np.testing.assert_allclose(posterior.weights, [0.34, 0.06, 0.60], atol=0.005)
    # The published mixture has two digits, which moves the middle mean from 1.90 to 1.905.
    np.testing.assert_allclose(posterior.means, [0.56, 1.90, 1.55], atol=0.006)
    np.testing.assert_allclose(posterior.sds, [0.60, 0.98, 0.89], atol=0.005)
    assert posterior.std() == pytest.approx(0.947180, abs=1e-6)


def test_normal_and_flat_priors_give_normals():
    assert zs.posterior(3, 2, effect_prior="flat") == zs.Normal(3, 2)
    posterior = zs.posterior(3, 2, effect_prior=zs.Normal(1, 2))
    assert isinstance(posterior, zs.Normal)
    assert (posterior.mean(), posterior.std()) == pytest.approx((2, 2**0.5))


def test_every_method_matches_a_truncated_normal():
    posterior = zs.posterior(1, 2, effect_prior=zs.HalfNormal(2), direction="negative")
    exact = stats.truncnorm(-np.inf, -0.5 / 2**0.5, 0.5, 2**0.5)
    x = np.array([[-np.inf, -15, -3], [-0.1, 0.5, np.inf]])
    for method in ("pdf", "logpdf", "cdf", "sf"):
        np.testing.assert_allclose(getattr(posterior, method)(x), getattr(exact, method)(x), 1e-6)
    q = np.array([0, 1e-20, 0.025, 0.5, 0.9, 1])
    np.testing.assert_allclose(posterior.ppf(q), exact.ppf(q), 0, 1e-7)
    np.testing.assert_allclose(posterior.isf(q[2:]), exact.isf(q[2:]), 0, 1e-7)
    assert posterior.support == (-np.inf, 0)
    assert np.isnan([posterior.cdf(np.nan), posterior.ppf(np.nan)]).all()
    assert stats.kstest(posterior.rvs(2000, 1), exact.cdf).pvalue > 0.01


@pytest.mark.parametrize("prior", ["cauchy(0, 0.001)", "log-f(1, 3)", "half-cauchy(1)"])
def test_the_density_integrates_to_the_distribution_function(prior):
    posterior = zs.posterior(10, 2, snr_prior=prior)
    area = integrate.quad(posterior.pdf, -1, 9, points=[-0.01, 0, 0.01], epsabs=1e-12)[0]
    assert area == pytest.approx(posterior.cdf(9) - posterior.cdf(-1), abs=1e-9)


def test_posterior_agrees_with_shrink_and_behaves_as_a_value():
    posterior, row = (
        zs.posterior(ratio=0.75, ci=(0.55, 1.02)),
        zs.shrink(ratio=0.75, ci=(0.55, 1.02)),
    )
    expected = row[["post_mean", "post_sd", "post_lower", "post_upper"]].iloc[0]
    actual = posterior.mean(), posterior.std(), *posterior.interval()
    np.testing.assert_allclose(actual, expected, 0, 1e-7)
    assert pickle.loads(pickle.dumps(posterior)) == posterior != zs.posterior(2, 1)
    assert str(posterior).startswith("posterior under cauchy(0, 1): median -0.1669")
    with pytest.raises(zs.InputError, match="no closed form"):
        posterior.to_json()


def test_sequential_updating_matches_the_pooled_estimate():
    first = zs.posterior(1, 0.5, effect_prior="cauchy(0, 0.2)")
    sequential = zs.posterior(2, 0.5, effect_prior=first)
    pooled = zs.posterior(1.5, 0.5 / 2**0.5, effect_prior="cauchy(0, 0.2)")
    assert sequential.interval() == pytest.approx(pooled.interval(), abs=1e-6)


def test_posterior_refuses_several_studies():
    with pytest.raises(zs.InputError, match="one study, not 2"):
        zs.posterior([1, 2], [1, 1])


@pytest.mark.parametrize(("option", "scale"), [("snr_prior", 4), ("effect_prior", 1)])
def test_support_is_in_the_units_of_the_effect(option, scale):
    posterior = zs.posterior(6, 4, **{option: "uniform(-1, 3)"})
    assert posterior.support == (-scale, 3 * scale)
    assert posterior.ppf([0, 1]).tolist() == [-scale, 3 * scale]
