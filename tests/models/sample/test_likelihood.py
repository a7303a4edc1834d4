import numpy as np
import pytest
from scipy import integrate, stats

import zshrink as zs
from zshrink.models.sample.implied_priors import Beta, SdOfPrecision, Shifted
from zshrink.models.sample.inputs import build_sample_model
from zshrink.models.sample.likelihood import compress_values
from zshrink.models.sample.noise import LIKELIHOODS

VALUES = np.array([-2, 0.5, 0.5, 15.0])
POINT = {"mu": 1.0, "sigma": 2.0, "outlier_share": 0.2, "outlier_scale": 5.0, "df": 3.0}
DENSITIES = {
    "normal": stats.norm(1, 2).pdf,
    "contaminated": lambda x: 0.8 * stats.norm.pdf(x, 1, 2) + 0.2 * stats.norm.pdf(x, 1, 10),
    "laplace": stats.laplace(1, 2).pdf,
    "student-t": stats.t(3, 1, 2).pdf,
}


def build_model_and_point(likelihood):
    model = build_sample_model("normal(0, 1)", "half-normal(2)", None, likelihood)
    return model, {name: np.array([POINT[name]]) for name in model.priors}


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_likelihoods_agree_with_scipy_pointwise_and_compressed(likelihood):
    model, point = build_model_and_point(likelihood)
    expected = np.log(DENSITIES[likelihood](VALUES))
    assert model.compute_log_likelihood(point, VALUES)[0] == pytest.approx(expected)
    total = model.compute_total_log_likelihood(point, *compress_values(model, VALUES))
    assert total == pytest.approx([expected.sum()])


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_tails_and_simulated_values_follow_the_density(likelihood):
    model, point = build_model_and_point(likelihood)
    below = np.array([integrate.quad(DENSITIES[likelihood], -np.inf, x)[0] for x in VALUES])
    assert model.compute_tail_probabilities(point, VALUES) == pytest.approx(
        np.array([below, 1 - below]), abs=1e-7
    )
    simulated = model.simulate_values(point, 100_000, 1)[0]
    assert (simulated[:, None] < VALUES).mean(axis=0) == pytest.approx(below, abs=0.005)  # 3 SEs


@pytest.mark.parametrize(
    "prior",
    [
        SdOfPrecision(zs.Gamma(3, 2)),
        SdOfPrecision(zs.HalfNormal(2)),
        SdOfPrecision(zs.HalfCauchy(2)),
        SdOfPrecision(zs.LogNormal(1, 2)),
        SdOfPrecision(zs.Uniform(1, 4)),
        Shifted(1.0, zs.Exponential(0.5)),
        Beta(2.0, 9.0),
    ],
    ids=str,
)
def test_an_implied_prior_is_consistent_with_its_own_density(prior):
    start, (low, high) = prior.ppf(0), prior.interval(0.8)
    assert integrate.quad(prior.pdf, start, low)[0] == pytest.approx(0.1)
    assert [prior.cdf(low), prior.sf(high)] == pytest.approx([0.1, 0.1])
    assert integrate.quad(lambda x: x * prior.pdf(x), start, prior.isf(0))[0] == pytest.approx(
        prior.mean()
    )
    if np.isfinite(prior.std()):
        variance = integrate.quad(
            lambda x: (x - prior.mean()) ** 2 * prior.pdf(x), start, prior.isf(0)
        )
        assert variance[0] == pytest.approx(prior.std() ** 2)


def test_the_vague_gamma_predicts_infinite_values_but_no_missing_ones():
    model = build_sample_model("normal(0, 100)", None, "gamma(1e-4, 1e-4)")
    simulated = model.simulate_values(model.draw_parameters(2000, 1), 3, 2)
    assert not np.isnan(simulated).any()
    assert np.isinf(simulated).mean() > 0.9
