import numpy as np
import pytest

import zshrink as zs
from zshrink.models.sample.inputs import build_sample_model
from zshrink.models.sample.prior_checks import describe_prior_ranges, describe_unit_conflicts

SIX = np.array([-2, -1, 0, 1, 2, 15.0])
GRAMS = np.array([2900, 3100, 3300, 3400, 3650, 4100.0])
VAGUE = {"mu": "normal(0, 100)", "precision": "gamma(1e-4, 1e-4)"}


@pytest.mark.parametrize(
    ("priors", "expected"),
    [
        ({"mu": "normal(0, 10)"}, "mu: normal(0, 10); 95% of mu is from -19.6 to 19.6"),
        ({"mu": "normal(5000, 1)"}, "95% of mu is from 4,998.0 to 5,002.0"),
        ({"mu": "flat"}, "mu: flat; improper"),
        ({"precision": "uniform(0, 1)"}, "uniform(0, 1); 95% of sigma is from 1.01 to 6.32"),
        ({}, "95% of sigma is from 1.27e+53 to over 1e+150"),
        ({"likelihood": "student-t"}, "95% of df is from 1.51 to 74.8"),
    ],
)
def test_each_prior_is_printed_with_its_range(priors, expected):
    lines = describe_prior_ranges(build_sample_model(**VAGUE | priors))
    assert sum(line.endswith(expected) for line in lines) == 1


@pytest.mark.parametrize("likelihood", ["normal", "contaminated", "laplace"])
@pytest.mark.parametrize(
    ("values", "priors", "expected"),
    [
        (SIX, VAGUE, None),
        (SIX / 10, VAGUE, None),
        (SIX / 1000, VAGUE, "the precision, gamma(0.0001, 0.0001), looks vague but is informative"),
        (SIX * 100, VAGUE, "mu, normal(0, 100), looks vague but is informative"),
        (SIX / 10, {"mu": "flat", "precision": "gamma(1, 0.001)"}, None),
        (SIX, {"mu": "normal(0, 1)", "sigma": "half-normal(2)"}, None),
        (SIX, {"mu": "uniform(-100, 100)", "sigma": "half-cauchy(25)"}, None),
        (SIX / 1e6, {"mu": "flat", "sigma": "uniform(0, 100)"}, None),
        (GRAMS, {"mu": "flat", "sigma": "uniform(0, 10)"}, "sigma, uniform(0, 10), looks vague"),
        (SIX / 1e4, {"mu": "flat", "sigma": "inverse-gamma(0.001, 0.001)"}, "looks vague"),
        (GRAMS, {"mu": "normal(3400, 100)", "sigma": "log-normal(6, 0.3)"}, None),
        (GRAMS, {"mu": "normal(3.4, 0.5)", "sigma": "flat"}, "contradicts the data"),
    ],
)
def test_a_prior_that_does_not_suit_the_units_is_reported(values, priors, expected, likelihood):
    sentences = describe_unit_conflicts(build_sample_model(**priors, likelihood=likelihood), values)
    assert len(sentences) == (expected is not None)
    assert all(expected in sentence for sentence in sentences)


def test_the_printout_has_the_ranges_and_the_remark():
    text = " ".join(repr(zs.fit_sample(SIX / 1000, method="exact", **VAGUE)).split())
    assert "95% of mu is from -196 to 196" in text
    assert "informative in these units: the values alone put sigma near 0.00674" in text
