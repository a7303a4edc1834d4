import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zshrink as zs

HAZARD = {"ratio": 0.75, "ci": (0.55, 1.02)}
SPIKE = zs.NormalMixture([0.9, 0.1], 0, [0, 2])
COUNTS = {"control": (68, 2629), "treatment": (91, 2551)}


def test_paragraph_names_the_measure_the_prior_and_both_replications():
    text = zs.explain(**HAZARD, measure="HR", snr_prior="cochrane", threshold=0.9)
    row = zs.shrink(**HAZARD, snr_prior="cochrane").iloc[0]
    for phrase in (
        "hazard ratio is 0.75 (95% confidence interval 0.55 to 1.02; z = -1.83)",
        "23,551 randomi",
        "median of the true hazard ratio is 0.85 (95% credible interval 0.62 to 1.07)",
        "is below 1, as reported, is 91%",
        "true hazard ratio is below 0.9 with probability 67%",
        f"{row['prob_replicate']:.0%} if it is an exact replication",
        f"{row['prob_replicate_independent']:.0%} if it is an independent one",
    ):
        assert phrase in text
    assert "\n" not in text


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({"estimate": 2, "se": 1}, "true effect is 1.28 (95% credible interval -0.32 to 3.26)"),
        (
            {"estimate": 2, "se": 1, "snr_prior": "normal(0, 1)", "level": 0.5},
            "(50% credible interval 0.52 to 1.48)",
        ),
        ({"estimate": 2e-9, "se": 1e-9}, "true effect is 1.28e-09"),
        ({"estimate": 2e4, "se": 1e4}, "is 20,000 (standard error 10,000"),
        ({"estimate": 1, "se": 1e-7, "snr_prior": "flat"}, "0.999999804 to 1.000000196"),
        ({"estimate": 9, "se": 1}, "as reported, is over 99.9%"),
        ({"estimate": 2, "se": 1, "df": 5}, "t(5) = 2.00"),
        ({"control": (0, 50), "treatment": (5, 50), "snr_prior": "cochrane"}, "median lift is +"),
        ({"z": 0}, "points in neither direction"),
        ({"z": 1, "snr_prior": SPIKE}, "there is no effect at all"),
        ({"z": 2.5, "snr_prior": "cochrane"}, "overstates the effect by a median factor of 1.4"),
        ({"z": 2, "snr_prior": "normal(0, 0.3)"}, "probably much smaller than the estimate"),
        ({"z": 2, "alpha": 0.01}, "significant (p < 0.01)"),
        ({"z": 2, "replication": zs.Replication(0.5)}, "With slope 0.5, heterogeneity 0, that"),
        ({"p": "<0.001"}, "posterior median of the signal-to-noise ratio in the reported"),
        ({"ratio": 0.75, "p": "<0.05"}, "signal-to-noise ratio is -3.4 (95%"),
        (COUNTS, "91 of 2,551 under treatment and 68 of 2,629 under control"),
        (COUNTS, "Its odds ratio is 1.39 (95% confidence interval 1.01 to 1.92; z = 2.04)"),
        (COUNTS | {"measure": "RR"}, "Its risk ratio is 1.38 (95% confidence interval 1.01 to"),
        (COUNTS | {"measure": "RD"}, "Its risk difference is 0.0098 (standard error 0.0048"),
        ({"control": (20, 9, 400), "treatment": (21, 9, 400), "measure": "SMD"}, "is 0.111"),
        ({"control": (0, 50), "treatment": (7, 50)}, "credible interval 2.0 to 2.8e+38)"),
        ({"control": (10, 900), "treatment": (90, 900)}, "loss of under 0.001 percentage points"),
        ({"estimate": 2.5, "ci": (-4.1, 9.1)}, "2.5 (95% confidence interval -4.1 to 9.1; z"),
        (
            {"correlation": 0.6, "n": 50, "snr_prior": "flat"},
            "As a correlation, the posterior median is 0.60 (95% credible interval 0.39 to 0.75)",
        ),
        (COUNTS | {"lift_threshold": 0.05}, "The true lift is below +5% with probability"),
        (COUNTS | {"threshold": 1.05}, "The true odds ratio is below 1.05 with probability"),
        ({"control": (3, 3000), "treatment": (0, 100)}, "events in 0 of 100 under treatment"),
        ({"control": (20, 9, 400), "treatment": (21, 9, 400)}, "has the higher mean"),
        (HAZARD | {"snr_prior": ["cochrane", "flat"]}, "ratio is 0.75 (95% credible interval 0.55"),
        (
            HAZARD | {"effect_prior": "half-normal(0.3)", "direction": "negative"},
            "That the true ratio is below 1 is assumed by the prior",
        ),
    ],
)
def test_sentence_matches_the_input_form(arguments, phrase):
    text = zs.explain(**arguments)
    assert phrase in text
    assert not re.search(r"\b(nan|inf|None)\b", text)


@settings(max_examples=30)
@given(st.floats(-1.95, 1.95), st.sampled_from(["trial-registries", "education", "cochrane"]))
def test_null_result_is_never_said_to_overstate(z, prior):
    assert "overstates" not in zs.explain(z, 1, snr_prior=prior)


def test_limit_near_1_keeps_its_side():
    text = zs.explain(ratio=0.8, ci=(0.64 / 0.9996, 0.9996), snr_prior="flat")
    assert "credible interval 0.64 to 0.9996)" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"z": [1, 2]}, "Give one study, not 2"),
        ({"z": 2, "measure": "HR"}, "needs ratio="),
        (COUNTS | {"measure": "HR"}, "These arms give"),
        (HAZARD | {"measure": "MD"}, "needs an estimate or arms"),
        (HAZARD | {"measure": "hazard"}, "measure must be one of"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(zs.InputError, match=message):
        zs.explain(**arguments)
