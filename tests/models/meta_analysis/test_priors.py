import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zshrink as zs

TABLE = pd.DataFrame({"estimate": [0.1, 0.5, 0.3], "se": [0.1, 0.3, 0.2]})


def get_priors(measure, table=TABLE, **options):
    table = table.assign(measure=measure) if measure else table
    fit = zs.pool(table, method="exact", **options)
    return [str(prior) for prior in fit.parameter_priors.values()]


@pytest.mark.parametrize(
    ("measure", "options", "expected"),
    [
        ("SMD", {}, ["student-t(5, 0, 0.86)", "inverse-gamma(1.71, 0.4)"]),
        ("logRR", {}, ["student-t(3, 0, 0.64)", "inverse-gamma(1.51, 0.23)"]),
        ("logIRR", {}, ["student-t(3, 0, 0.64)", "inverse-gamma(1.51, 0.23)"]),
        ("logOR", {"mu": "flat"}, ["flat", "inverse-gamma(1.77, 0.55)"]),
        ("RD", {"tau": 0}, ["student-t(1, 0, 0.068)"]),
        ("logHR", {"prior": "Bartoš"}, ["student-t(2, 0, 0.13)", "inverse-gamma(2.42, 0.3)"]),
        ("logOR", {"prior": "turner"}, ["student-t(4, 0, 1.16)", "log-normal(-1.28, 0.87)"]),
        ("SMD", {"prior": "rhodes", "mu": "flat"}, ["flat", "log-student-t(5, -1.72, 1.295)"]),
        ("MD", {}, ["flat", "log-normal(-0.5798, 2)"]),
        (None, {}, ["flat", "log-normal(-0.5798, 2)"]),
    ],
)
def test_priors_follow_the_measure(measure, options, expected):
    assert get_priors(measure, **options) == expected


def test_risk_differences_in_percent_get_priors_scaled_to_the_data():
    assert get_priors("RD", TABLE * 10) == ["flat", "log-normal(1.7228, 2)"]


@pytest.mark.parametrize("measure", ["HR", "ratio"])
def test_two_identical_precise_trials_pool_to_a_clear_effect(measure):
    trials = pd.DataFrame({measure: [0.7, 0.7], "lower": 0.65, "upper": 0.754})
    fit = zs.pool(trials, method="exact")
    limits = fit.overview()[["pooled", "lower", "upper"]].iloc[0].tolist()
    if measure == "HR":
        assert limits == pytest.approx([0.72, 0.61, 0.95], abs=0.005)
        assert "Bartoš" in fit.record.priors["tau"]
    assert limits[2] < 0.96


def test_one_study_of_an_unknown_measure_gets_a_prior_at_its_standard_error():
    assert get_priors(None, TABLE[:1]) == ["flat", "half-student-t(3, 0.1)"]


def test_an_uninformative_study_does_not_widen_the_default_interval():
    precise = pd.DataFrame({"estimate": [1.0, 1.1], "se": 0.1})
    extended = pd.DataFrame({"estimate": [1.0, 1.1, 1000], "se": [0.1, 0.1, 2000]})
    expected, actual = (zs.pool(x, method="exact").summary() for x in (precise, extended))
    assert actual.loc["mu", "upper"] == pytest.approx(expected.loc["mu", "upper"], rel=0.03)


def test_two_studies_of_an_unknown_measure_cover_under_large_heterogeneity():
    # With equal standard errors, the estimates' mean and difference are independent, so coverage
    # is an integral over the difference.
    sd = np.hypot(1, 5)
    coverage = []
    for difference in stats.halfnorm(scale=sd * 2**0.5).ppf((np.arange(40) + 0.5) / 40):
        table = pd.DataFrame({"estimate": [-difference / 2, difference / 2], "se": 1})
        upper = zs.pool(table, method="exact").summary().loc["mu", "upper"]
        coverage.append(stats.halfnorm(scale=sd / 2**0.5).cdf(upper))
    assert np.mean(coverage) > 0.93


def test_single_study_reproduces_van_zwet_and_colleagues():
    study = pd.DataFrame({"estimate": [0.6], "se": [0.3]})
    fit = zs.pool(study, prior="van-zwet", method="exact", draws=25_000)
    theta = fit.get_draws("theta")
    assert fit.summary().loc["mu", "mean"] == pytest.approx(0.322, abs=5e-4)
    # 4 Monte Carlo errors of 100,000 draws.
    assert [theta.mean(), np.mean(theta > 0)] == pytest.approx([0.425, 0.951], abs=0.003)


@pytest.mark.parametrize(
    ("measure", "options", "message"),
    [
        (None, {"prior": "bartos"}, "this table's is unknown"),
        ("SMD", {"prior": "turner"}, "for the measures 'OR', not 'SMD'"),
        (None, {"prior": "normal(0, 1)"}, "use mu= or tau="),
        (None, {"mu": "cochrane"}, "signal-to-noise"),
        (None, {"mu": zs.NormalMixture([0.5, 0.5], 0, [0, 1])}, "point mass"),
        (None, {"tau": "normal(0, 1)"}, "proper prior on positive values"),
        (None, {"tau": "flat"}, "proper prior on positive values"),
        (None, {"tau": 0.5}, "or 0 for a common effect; got 0.5"),
    ],
)
def test_invalid_priors_are_refused(measure, options, message):
    with pytest.raises(zs.InputError, match=message):
        get_priors(measure, **options)
