import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import zshrink as zs

components = st.lists(
    st.tuples(st.floats(0.01, 1), st.floats(-20, 20), st.floats(0.01, 50)), min_size=1, max_size=5
)


@given(components, st.floats(1e-9, 0.5))
def test_quantiles_invert_the_probabilities(triples, q):
    weights, means, sds = np.transpose(triples)
    mixture = zs.NormalMixture(weights / weights.sum(), means, sds)
    assert_allclose([mixture.cdf(mixture.ppf(q)), mixture.sf(mixture.isf(q))], q, rtol=1e-9)
    assert zs.as_prior(str(mixture)) == mixture


def test_weights_near_one_are_normalized():
    assert zs.NormalMixture([0.5, 0.4999998], 0, [1, 2]).weights.sum() == pytest.approx(1, 1e-15)


def test_a_component_of_zero_weight_has_no_effect():
    mixture, normal, x = zs.NormalMixture([1, 0], [0, 5], [2, 0]), zs.Normal(0, 2), [-1, 0, 5]
    assert_allclose([mixture.pdf(x), mixture.cdf(x)], [normal.pdf(x), normal.cdf(x)])
    assert mixture.symmetric


def test_an_sd_of_zero_is_a_point_mass():
    spike = zs.NormalMixture([0.6, 0.4], 0, [0, 1])
    assert_allclose([spike.cdf(0), spike.sf(0)], [0.8, 0.2])
    assert spike.ppf([0.21, 0.5, 0.79]).tolist() == [0, 0, 0]
    assert spike.std() == pytest.approx(0.4**0.5)


def test_mirrored_components_are_symmetric():
    assert zs.NormalMixture([0.5, 0.5], [-2, 2], [1, 1]).symmetric
    assert not zs.NormalMixture([0.5, 0.5], [-2, 2], [1, 2]).symmetric


def test_the_arrays_are_copied_and_frozen():
    sds = np.array([1.0, 2.0])
    mixture = zs.NormalMixture([0.5, 0.5], 0, sds)
    sds[0] = 9
    assert mixture.sds[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        mixture.sds[0] = 9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.5, 0.3], 0, [1, 2]), "sum to 0.8"),
        (([1.5, -0.5], 0, [1, 2]), "weights must be finite and 0 or more"),
        (([1], 0, [1, 2]), "same length"),
        (([1], np.nan, [1]), "means must be finite"),
        (([1], 0, ["wide"]), "sds must be a list of numbers"),
        (([], 0, []), "weights must be a list of numbers"),
        ((np.full(100_001, 1 / 100_001), 0, [1]), "100,000 components"),
    ],
)
def test_bad_components_are_refused(arguments, message):
    with pytest.raises(zs.InputError, match=message):
        zs.NormalMixture(*arguments)


def test_the_heavy_tail_is_as_close_to_a_cauchy_as_documented():
    x = 3 * np.r_[0, np.geomspace(1e-3, 1e5, 500)]
    mixture = zs.NormalMixture([1], -50, [0.1]).with_heavy_tail(0.2, scale=3)
    assert_allclose(mixture.pdf(x), 0.2 * zs.Cauchy(0, 3).pdf(x), rtol=0.015)


def test_a_heavy_tail_leaves_a_large_z_unshrunk_and_a_small_z_unchanged():
    prior = zs.as_prior("cochrane")
    means = zs.shrink(z=[2, 300], snr_prior=prior.with_heavy_tail())["post_mean"]
    assert_allclose(means, [zs.posterior(z=2, snr_prior=prior).mean(), 300], atol=0.01)
