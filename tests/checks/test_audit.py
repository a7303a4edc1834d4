import numpy as np
import pytest
from scipy import stats

import zshrink as zs

SIX = [-2, -1, 0, 1, 2, 15]


def test_a_vague_normal_is_mostly_beyond_twenty():
    audit = zs.audit_prior(zs.Normal(0, 100), limits=(-20, 20))
    row = audit.table.loc["effect"]
    assert row["beyond"] == pytest.approx(0.841, abs=5e-4)
    assert row["upper"] == pytest.approx(195.996, abs=1e-3)
    assert "84% of its mass outside -20 to 20" in audit.findings()[0]


@pytest.mark.parametrize(
    "call",
    [
        {"prior": zs.Gamma(1e-4, 1e-4)},
        {"prior": "gamma(1e-4, 1e-4)", "on": "precision"},
        {"precision": zs.Gamma(1e-4, 1e-4)},
    ],
)
def test_the_vague_gamma_claims_a_huge_sigma(call):
    audit = zs.audit_prior(**call, limits=(None, 100))
    row = audit.table.loc["sigma"]
    assert row["beyond"] == pytest.approx(0.998, abs=5e-4)
    assert 1e50 < row["lower"] < row["upper"] == np.inf
    assert "99.8% of its mass above 100" in " ".join(audit.findings())
    assert "nan" not in repr(audit).lower()


@pytest.mark.parametrize(
    ("prior", "ratio"),
    [("log-f(1, 1)", 648), ("log-f(2, 2)", 39), ("log-f(5, 5)", 7.1), ("cauchy(0, 1)", 330_000)],
)
def test_a_log_odds_ratio_is_also_reported_as_an_odds_ratio(prior, ratio):
    """Greenland and Mansournia (2015) give the first three, to these digits."""
    row = zs.audit_prior(prior, on="log_odds_ratio").table.loc["odds_ratio"]
    assert [1 / row["lower"], row["upper"]] == pytest.approx([ratio, ratio], rel=0.007)


def test_limits_on_a_log_odds_ratio_are_odds_ratios():
    table = zs.audit_prior(zs.LogF(2, 2), limits=(1 / 39, 39)).table
    assert table.loc["odds_ratio", "beyond"] == pytest.approx(0.05)


def test_predicted_estimates_add_the_studys_noise():
    table = zs.audit_prior("normal(1, 3)", se=4, level=0.9, limits={"estimate": (-4, 6)}).table
    expected = stats.norm(1, 5).ppf([0.05, 0.5, 0.95])
    # The table rounds a simulated quantile of this spread to one decimal.
    assert table.loc["estimate"].iloc[:3].tolist() == pytest.approx(expected, abs=0.1)
    assert table.loc["estimate", "beyond"] == pytest.approx(0.3173, abs=0.004)


def test_a_published_prior_is_on_the_snr_and_predicts_z_values():
    table = zs.audit_prior("cochrane", se=0.5, limits={"z": (-1.96, 1.96)}).table
    prior = zs.as_prior("cochrane")
    significant = 2 * prior.weights @ stats.norm.sf(1.96, 0, np.hypot(prior.sds, 1))
    assert table.loc["z", "beyond"] == pytest.approx(significant, abs=0.004)  # 4 SEs
    assert table.loc["effect", "upper"] == pytest.approx(table.loc["snr", "upper"] / 2)


def test_observed_values_set_the_limits_and_are_set_beside_the_predictions():
    informative = zs.audit_prior(zs.Normal(0, 1), sigma=zs.HalfNormal(2), values=SIX)
    assert informative.table.loc["mu", ["low_limit", "high_limit"]].tolist() == [-19, 32]
    assert "conflict with the value 15" in informative.findings()[-1]
    vague = zs.audit_prior(mu="normal(0, 100)", precision="gamma(1e-4, 1e-4)", values=SIX)
    assert vague.table.loc["value", "beyond"] > 0.99
    assert "conflict" not in repr(vague)
    assert "<table" in vague._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({}, "Give a prior"),
        ({"prior": "flat"}, "improper"),
        ({"prior": "normal(0, 1)", "on": "mean"}, "one of 'effect', 'snr'"),
        ({"prior": "normal(0, 1)", "on": "sigma"}, "sigma is positive"),
        ({"prior": "normal(0, 1)", "on": "mu", "mu": "flat"}, "two priors on mu"),
        ({"prior": "normal(0, 1)", "limits": (3, 1)}, "a low and a high"),
        ({"prior": "normal(0, 1)", "limits": {"tau": (0, 1)}}, "names 'tau'"),
        ({"prior": "normal(0, 1)", "level": 95}, "between 0 and 1"),
        ({"prior": "normal(0, 1)", "df": 3}, "df is not an option"),
        ({"sigma": "half-normal(1)", "se": 1}, "se is for a prior on an effect"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(zs.InputError, match=message):
        zs.audit_prior(**call)
