"""The default prior on categorical predictors."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zshrink as zs
from zshrink.models.logistic.priors import resolve_priors
from zshrink.tables.design_matrix import build_design_matrix
from zshrink.tables.formula import parse_formula

RNG = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {
        "a": RNG.choice(list("pqrs"), 40),
        "b": RNG.choice(list("uvw"), 40),
        "c": RNG.choice(list("fm"), 40),
        "d": RNG.choice(list("gh"), 40),
        "x": RNG.normal(size=40),
        "y": RNG.integers(0, 2, 40),
    }
)


def build_default_priors(formula, table=TABLE):
    _, encoding = build_design_matrix(parse_formula(formula, table), table)
    return resolve_priors(encoding, None, None)


def predict_at_mode(formula, **options):
    return zs.fit_logistic(TABLE, formula, method="mode", **options).predict(scale="log_odds")


@pytest.mark.filterwarnings("ignore:The data can't tell apart")
@pytest.mark.parametrize(
    "terms",
    ["a + b + c + x", "a * b + c", "c * d + a + b", "a * b * c", "x * a + c:b", "0 + c + a + b"],
)
def test_default_posterior_is_invariant_to_the_references_and_the_event(terms):
    expected = predict_at_mode(f"y ~ {terms}")
    changed = predict_at_mode(f"y ~ {terms}", reference={"a": "r", "b": "w", "c": "m"})
    np.testing.assert_allclose(changed, expected, atol=1e-6)
    flipped = predict_at_mode(f"y ~ {terms}", event=0)
    np.testing.assert_allclose(-flipped[["mean", "upper"]], expected[["mean", "lower"]], atol=1e-6)


def test_explicit_prior_is_independent_for_each_coefficient():
    fit = zs.fit_logistic(TABLE, "y ~ a + b", prior={"a[q]": "normal(0, 1)"}, method="mode")
    assert fit.record.priors == {
        "intercept": "flat",
        "a[q]": "normal(0, 1)",
        "a[r]": "log-f(2, 2)",
        "a[s]": "log-f(2, 2)",
        "b": "log-f(2, 2), symmetric in the levels",
    }


@pytest.mark.parametrize("formula", ["c + d + x", "0 + a", "x:a"])
def test_prior_is_independent_where_no_reference_matters(formula):
    priors = build_default_priors(formula)
    assert priors.joint.df.size == 0
    assert set(priors.independent.values()) - {zs.Flat()} == {zs.LogF(2, 2)}


def test_prior_draws_of_two_by_two_effects_are_logistic():
    joint = build_default_priors("c * d").joint
    c, d, interaction = joint.sample_coefficients(4000, np.random.default_rng(1)).T
    for effect in (c + interaction / 2, d + interaction / 2, interaction):
        assert stats.kstest(effect, "logistic").pvalue > 0.001


def test_prior_draws_of_four_levels_match_rejection_sampling():
    rng = np.random.default_rng(1)
    # The deviations are independent hyperbolic secant variables, given that they sum to zero.
    deviations = stats.hypsecant.rvs(size=(40_000, 3), random_state=rng)
    accepted = deviations[rng.random(40_000) < 1 / np.cosh(deviations.sum(axis=1))]
    draws = build_default_priors("a").joint.sample_coefficients(4000, rng)
    for contrast in (draws[:, 0], draws[:, 2] - draws[:, 1]):
        assert stats.ks_2samp(contrast, accepted[:, 0] - accepted[:, 1]).pvalue > 0.001


def test_limit_for_many_levels_is_a_factor_of_89():
    # The deviations become independent, and a contrast is the difference of two of them.
    tail = stats.hypsecant.expect(lambda x: stats.hypsecant.sf(x + np.log(89)), lb=-40, ub=40)
    assert 2 * tail == pytest.approx(0.05, abs=0.0002)
