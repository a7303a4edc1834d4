import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import zshrink as zs
from zshrink.inference import field_summaries as field
from zshrink.inference.field_results import QuadratureBand
from zshrink.models.corpus.shapes import get_shape

RNG = np.random.default_rng(1)
DRAWS = 150
COMPONENTS = {
    "scale grid": tuple(get_shape("unimodal", False).components),
    "signed scale grid": tuple(get_shape("unimodal", True).components),
    "point masses": (np.array([0, 3.0, 0]), np.array([0, 0, 2.0])),
    "free scales": (np.zeros((DRAWS, 3)), RNG.lognormal(0, 2, (DRAWS, 3))),
    "free means": (RNG.normal(0, 3, (DRAWS, 3)), RNG.lognormal(0, 2, (DRAWS, 3))),
}


@pytest.mark.parametrize("kind", COMPONENTS)
def test_batched_draws_agree_with_single_mixtures(kind):
    means, sds = COMPONENTS[kind]
    weights = np.random.default_rng(2).dirichlet(np.full(sds.shape[-1], 0.2), DRAWS)
    weights[:2] = np.eye(sds.shape[-1])[[0, -1]]  # the extremes that a table must reach
    actual = field.summarize_mixture_fields(weights, means, sds)
    means, sds = (np.broadcast_to(part, weights.shape) for part in (means, sds))
    for draw in range(8):
        expected = field.summarize_field(zs.NormalMixture(weights[draw], means[draw], sds[draw]))
        assert list(actual) == list(expected)
        assert_allclose(
            [values[draw] for values in actual.values()], [*expected.values()], 1e-4, 1e-9
        )


def test_batches_keep_the_draws_in_order():
    weights = np.random.default_rng(3).dirichlet(np.ones(20), 14_000)
    every, some = (
        field.summarize_mixture_fields(w, *COMPONENTS["scale grid"])
        for w in (weights, weights[::100])
    )
    for name, values in some.items():
        assert_allclose(every[name][::100], values, rtol=1e-4)


@settings(max_examples=30)
@given(
    mean=st.floats(-3, 3),
    sds=st.tuples(st.floats(0.05, 50), st.floats(0.3, 3)),
    low=st.floats(0, 3),
    width=st.sampled_from([0.1, 2, np.inf]),
    x=st.floats(0.05, 20),
)
def test_closed_forms_agree_with_quadrature(mean, sds, low, width, x):
    prior = zs.NormalMixture([0.4, 0.6], [0, mean], sds)
    routes = field.build_band(prior, low, low + width), QuadratureBand(prior, low, low + width)
    closed, numeric = (
        [
            results.probability,
            field.compute_coverage(results),
            results.compute_probability(field.RIGHT_SIGN),
            results.compute_probability(field.build_replication_event()),
            results.compute_two_sided_probability(field.build_magnitude_event(x)),
            results.compute_two_sided_probability(field.build_exaggeration_event(x)),
        ]
        for results in routes
    )
    assert_allclose(closed, numeric, atol=1e-6)
