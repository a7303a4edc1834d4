import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import zshrink as zs


@settings(max_examples=25)
@given(
    mean=st.floats(-0.3, 0.3),
    tau=st.floats(0.05, 1),
    n=st.integers(20, 10**6),
    cost=st.sampled_from([0, 0.05]),
    alpha=st.sampled_from([0.05, 0.01]),
)
def test_normal_prior_matches_the_closed_form(mean, tau, n, cost, alpha):
    row = zs.plan_experiment(zs.Normal(mean, tau), sd=2, n=n, cost=cost, alpha=alpha).iloc[0]
    se = 2 * np.sqrt(2 / n)
    estimate = stats.norm(mean, np.hypot(tau, se))
    critical = stats.norm.isf(alpha / 2) * se
    threshold = cost + (cost - mean) * se**2 / tau**2

    def compute_gain(limit):
        return (mean - cost) * estimate.sf(limit) + tau**2 * estimate.pdf(limit)

    expected = {
        "se": se,
        "prob_significant_win": estimate.sf(critical),
        "prob_significant": estimate.sf(critical) + estimate.cdf(-critical),
        "expected_gain_significant": compute_gain(critical),
        "threshold": threshold,
        "prob_ship": estimate.sf(threshold),
        "expected_gain": compute_gain(threshold),
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "prior",
    [
        "student-t(4, 0.05, 0.1)",
        "half-normal(0.2)",
        "normal-mixture([0.6, 0.4], [0, -0.1], [0, 0.3])",
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_other_priors_agree_with_simulation(prior, sign):
    better = "higher" if sign > 0 else "lower"
    row = zs.plan_experiment(prior, sd=1, n=200, cost=0.02, better=better).iloc[0]
    rng = np.random.default_rng(1)
    benefit = sign * zs.as_prior(prior).rvs(200_000, rng)
    estimate = rng.normal(benefit, 0.1)
    ships = estimate > sign * row["threshold"]
    wins = estimate > 0.196
    simulated = {
        "prob_significant_win": wins,
        "prob_ship": ships,
        "expected_gain": (benefit - 0.02) * ships,
        "expected_gain_significant": (benefit - 0.02) * wins,
    }
    for name, values in simulated.items():
        # The second term covers an event that is too rare to be simulated.
        tolerance = 4 * stats.sem(values) + 3 / values.size
        assert row[name] == pytest.approx(values.mean(), abs=tolerance)
    if np.isfinite(row["threshold"]):
        posterior = zs.posterior(row["threshold"], 0.1, effect_prior=prior)
        assert sign * posterior.mean() == pytest.approx(0.02, abs=1e-6)


def test_target_size_is_the_smallest_that_reaches_it():
    options = {"baseline_rate": 0.3, "better": "lower"}
    n = zs.plan_experiment("normal(-0.29, 0.15)", target=0.8, **options)["n"].item()
    plan = zs.plan_experiment("normal(-0.29, 0.15)", n=[n - 1, n], **options)
    assert (plan["prob_significant_win"] >= 0.8).tolist() == [False, True]


def test_a_sharp_prior_gives_the_classical_sample_size():
    # 2 (1.96 + 0.8416)² / 0.5² = 62.8
    assert zs.plan_experiment("normal(0.5, 1e-9)", sd=1, target=0.8)["n"].item() == 63


def test_unreachable_target_warns_of_the_limit():
    with pytest.warns(zs.ZshrinkWarning, match="approaches 50%"):
        plan = zs.plan_experiment("normal(0, 0.1)", baseline_rate=0.03, target=0.8)
    assert plan["n"].item() == np.inf


def test_mirroring_the_prior_and_the_goal_changes_only_the_threshold():
    higher = zs.plan_experiment("normal(0.1, 0.2)", sd=1)
    lower = zs.plan_experiment("normal(0.1, 0.2)", sd=1, direction="negative", better="lower")
    assert lower["expected_gain"].tolist() == higher["expected_gain"].tolist()
    assert lower["threshold"].tolist() == (-higher["threshold"]).tolist()


def test_a_meta_analysis_plans_in_its_own_measure():
    trials = pd.DataFrame(
        {"rr": [0.7, 0.8, 0.75], "lower": [0.5, 0.6, 0.6], "upper": [1, 1.1, 0.95]}
    )
    fit = zs.pool(trials, method="exact")
    row = zs.plan_experiment(fit, baseline_rate=0.5, n=100).iloc[0]
    treated = 0.5 * np.exp(fit.to_effect_prior().median())
    assert row["se"] == pytest.approx(np.sqrt((1 + (1 - treated) / treated) / 100))
    assert row["effect"] == "log risk ratio"
    with pytest.raises(zs.InputError, match="hazard ratio, whose standard error"):
        zs.plan_experiment(
            zs.pool(trials.rename(columns={"rr": "hr"}), method="exact"), baseline_rate=0.5
        )


def test_cauchy_prior_has_an_infinite_expected_gain():
    row = zs.plan_experiment("cauchy(0, 0.1)", sd=1, n=200).iloc[0]
    assert row[["threshold", "prob_ship", "expected_gain"]].tolist() == pytest.approx(
        [0, 0.5, np.inf]
    )
    harmful = zs.plan_experiment("half-cauchy(0.1)", sd=1, n=200, better="lower").iloc[0]
    assert harmful["expected_gain_significant"] < harmful["expected_gain"] == 0


@pytest.mark.parametrize(
    ("prior", "options", "message"),
    [
        ("cochrane", {"sd": 1}, "describes SNRs"),
        ("flat", {"sd": 1}, "must be proper"),
        ("normal(0, 1)", {"sd": 1, "usual_n": 100}, "need a corpus fit"),
        ("normal(0, 1)", {}, "either baseline_rate"),
        ("normal(0, 1)", {"baseline_rate": 3}, "baseline_rate must be between 0 and 1"),
        ("normal(0, 1)", {"sd": 1, "target": 80}, "target must be between 0 and 1"),
        ("normal(0, 1)", {"sd": 1, "n": 0}, "n must be from 1"),
        ("normal(0, 1)", {"sd": 1, "better": "up"}, "better must be one of"),
    ],
)
def test_bad_input_is_refused(prior, options, message):
    with pytest.raises(zs.InputError, match=message):
        zs.plan_experiment(prior, **options)
