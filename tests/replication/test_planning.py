import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import zshrink as zs

CUTOFF = stats.norm.isf(0.025)
NEEDED = ["multiple_for_50", "multiple_for_80", "multiple_for_90"]


def test_van_zwet_and_goodmans_sample_sizes():
    plan = zs.plan_replication(p=[0.3, 0.05, 0.005], snr_prior="cochrane-replication")
    assert_allclose(plan["prob_replicate"], [0.146, 0.295, 0.503], atol=5e-4)
    assert_allclose(plan["prob_sign"], [0.784, 0.935, 0.987], atol=5e-4)
    expected = [[10.9, np.inf, np.inf], [2.6, 16.3, 133.7], [1.0, 3.6, 8.3]]
    assert_allclose(plan[NEEDED], expected, atol=0.05)
    assert (plan["replication"] == "exact").all()


def test_a_flat_prior_has_a_closed_form():
    plan = zs.plan_replication(-5, 2, snr_prior="flat", multiple=[0.5, 4], power=0.8, n=100).iloc[0]
    multiples = np.array([1, 0.5, 4, plan["multiple_for_80"]])
    expected = stats.norm.cdf((2.5 * multiples**0.5 - CUTOFF) / (1 + multiples) ** 0.5)
    assert_allclose([*plan[["prob_replicate", "power_at_0.5x", "power_at_4x"]], 0.8], expected)
    assert plan["n_for_80"] == np.ceil(100 * plan["multiple_for_80"])


@pytest.mark.filterwarnings("ignore:.*doesn't expect")
@settings(max_examples=25)
@given(
    z=st.floats(-12, 12),
    target=st.floats(0.05, 0.99),
    prior=st.sampled_from(["cochrane-signed", "cauchy", "student-t(3, 0, 0.1)"]),
    replication=st.sampled_from([None, zs.Replication(0.8, 0.3)]),
)
def test_solved_multiple_reaches_the_target(z, target, prior, replication):
    def make_plan(**options):
        return zs.plan_replication(z=z, snr_prior=prior, replication=replication, **options)

    needed = make_plan(power=target).filter(like="multiple_for").iloc[0, 0]
    reached = make_plan(power=[], multiple=min(needed, 1e12)).filter(like="power_at").iloc[0, 0]
    assert reached <= target if np.isinf(needed) else reached == pytest.approx(target, abs=1e-6)


@pytest.mark.parametrize(
    "arguments",
    [
        {"z": [0, 2, -3], "snr_prior": "cochrane-signed", "direction": "negative"},
        {"estimate": [1, -1], "se": [0.3, 2], "effect_prior": "half-normal(1)"},
        {"p": ["<0.001", "0.04", "<0.001"], "snr_prior": "cochrane-signed"},
        {"ratio": 0.75, "ci": (0.55, 1.02), "alpha": 0.005},
    ],
    ids=["mirrored", "on the effect", "bounds", "ratio"],
)
def test_at_the_same_size_it_agrees_with_shrink(arguments):
    columns = ["prob_sign", "prob_replicate", "prob_replicate_independent"]
    plan = zs.plan_replication(**arguments)
    # shrink integrates the independent probability with a Gauss-Hermite rule, good to 1e-5.
    assert_allclose(plan[columns], zs.shrink(**arguments)[columns], atol=1e-5)


def test_interpolated_plan_matches_direct_computation():
    z = np.linspace(-6, 6, 5001)
    many, few = (zs.plan_replication(z=z[::step], snr_prior="cochrane") for step in (1, 125))
    columns = ["prob_replicate", *NEEDED]
    assert_allclose(many[columns][::125], few[columns], rtol=1e-4)


def test_a_table_keeps_its_rows_and_columns():
    table = pd.DataFrame({"estimate": [2, 1], "se": [1, 0], "site": ["a", "b"]}, index=[7, 3])
    with pytest.warns(zs.ZshrinkWarning):
        plan = zs.plan_replication(table, n=[10, 20])
    assert plan["site"].to_dict() == {7: "a", 3: "b"}
    assert plan["n_for_50"].isna().tolist() == plan["problem"].notna().tolist() == [False, True]


def test_heterogeneity_caps_the_predictive_power():
    plan = zs.plan_replication(z=30, multiple=1e9, replication=zs.Replication(0.5, 0.5)).iloc[0]
    assert plan["power_at_1000000000x"] == pytest.approx(stats.norm.cdf(1), abs=1e-5)
    assert plan["multiple_for_80"] < plan["multiple_for_90"] == np.inf
    assert plan["replication"] == "slope 0.5, heterogeneity 0.5"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: zs.plan_replication(2, 1, power=80), "such as 0.8"),
        (lambda: zs.plan_replication(2, 1, multiple=0), "multiple must be above 0"),
        (lambda: zs.plan_replication(2, 1, n=[10, 20]), "n must be one number"),
        (lambda: zs.plan_replication(2, 1, n=-5), "n must be above 0"),
        (lambda: zs.plan_replication(z=np.full(100_001, 2)), "100,000 studies"),
        (lambda: zs.Replication(78, 0), "slope must be from 0 to 10"),
        (lambda: zs.Replication(1, -0.1), "heterogeneity must be from 0"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(zs.InputError, match=message):
        call()


def test_independent_plan_is_given_beside_the_exact_one():
    options = {"z": 3, "snr_prior": "cochrane", "power": 0.5, "multiple": 2, "n": 100}
    exact = zs.plan_replication(**options).iloc[0]
    independent = zs.plan_replication(**options, replication="independent").iloc[0]
    for name in ("prob_replicate", "power_at_2x", "multiple_for_50", "n_for_50"):
        assert exact[f"{name}_independent"] == independent[name] != exact[name]
        assert independent[f"{name}_exact"] == exact[name]
    assert independent["replication"] == "independent"


def test_sample_sizes_are_paired_by_index_and_may_be_missing():
    z = pd.Series({"a": 3.0, "b": 3.0, "c": 3.0})
    plan = zs.plan_replication(z=z, n=pd.Series({"c": np.nan, "b": 1000, "a": 10}), power=0.5)
    assert_allclose(plan["n_for_50"], np.ceil([10, 1000, np.nan] * plan["multiple_for_50"]))
    masked = zs.plan_replication(z=z, n=np.ma.array([10, 1000, 5], mask=[0, 0, 1]), power=0.5)
    assert_allclose(masked["n_for_50"], plan["n_for_50"])


def test_one_tailed_p_value_is_taken_as_exact():
    assert zs.plan_replication(p=0.025, tails=1, power=[])["z"].item() == pytest.approx(CUTOFF)
