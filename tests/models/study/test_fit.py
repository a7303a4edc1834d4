import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zshrink as zs
from zshrink.models.study import fit as study
from zshrink.priors.stan_data import FAMILY_CODES

pytestmark = pytest.mark.filterwarnings("ignore:The prior.*doesn't expect")

Z = np.array([0, 0.5, 2, -3, 4, 5, -10, 40, -40])
SPIKE = zs.NormalMixture([0.5, 0.5], 0, [0, 2])
PRIORS = [
    *map(zs.as_prior, ["flat", "normal(0.5, 2)", "cochrane-signed", "log-f(1, 9)"]),
    *map(zs.as_prior, ["cauchy(0, 1)", "cauchy(0, 0.001)", "student-t(3, 0, 1)"]),
    *map(zs.as_prior, ["half-normal(1)", "half-cauchy(0.2)", "gamma(0.5, 1)", "exponential(2)"]),
    *map(zs.as_prior, ["laplace(0.5, 1)", "uniform(-1, 3)", "half-student-t(3, 1)"]),
    *map(zs.as_prior, ["log-normal(0, 1)", "inverse-gamma(2, 1)", "log-student-t(3, 0, 1)"]),
    SPIKE,
]


def assert_passes(fit):
    table = fit.check()
    assert table["ok"].all(), table[~table["ok"]]


def test_every_family_is_among_those_checked():
    assert {prior.family for prior in PRIORS} == set(FAMILY_CODES)


@pytest.mark.stan
@pytest.mark.parametrize("prior", PRIORS, ids=lambda prior: str(prior)[:24])
def test_stan_agrees_with_the_exact_posterior_out_to_z_of_40(prior):
    assert_passes(zs.fit_study(Z, np.ones_like(Z), snr_prior=prior, seed=1))


@pytest.mark.stan
@pytest.mark.parametrize("prior", ["cauchy(0, 1)", "half-normal(1)"])
def test_tiny_and_huge_standard_errors(prior):
    se = np.array([1e-9, 1e-3, 1e3, 1e9])
    assert_passes(zs.fit_study(-2 * se, se, effect_prior=prior, direction="negative", seed=1))


@pytest.mark.stan
@pytest.mark.parametrize("prior", ["cochrane-signed", "cauchy", "half-normal(2)"])
def test_bounds_and_unknown_signs(prior):
    fit = zs.fit_study(p=["<0.001", "ns", "0.05", "1e-20"], snr_prior=prior, seed=1)
    assert_passes(fit)
    assert "measured in its direction" in fit.findings()[-1]


@pytest.mark.stan
@pytest.mark.parametrize("prior", ["cauchy", "half-normal(1)"])
def test_counts_agree_with_the_exact_posterior(prior):
    treatment = ([0, 1, 91, 10, 5000], [1000, 20, 2551, 10, 100_000])
    control = ([10, 4, 68, 3, 5200], [1000, 20, 2629, 10, 100_000])
    assert_passes(zs.fit_study(treatment=treatment, control=control, snr_prior=prior, seed=1))


@pytest.mark.stan
@pytest.mark.parametrize("prior", ["cauchy", "half-normal(1)", "cochrane-signed"])
def test_risk_ratios_and_differences_agree_with_the_exact_posterior(prior):
    rows = [(0, 1000, 10, 1000), (9, 10, 1, 10), (10, 10, 0, 10), (5000, 100_000, 5200, 100_000)]
    names = ["treatment_events", "treatment_size", "control_events", "control_size"]
    table = pd.DataFrame(2 * rows, columns=names).assign(measure=np.repeat(["RR", "RD"], 4))
    assert_passes(zs.fit_study(table, snr_prior=prior, seed=1))


@pytest.mark.stan
@pytest.mark.parametrize("prior", ["cauchy", "flat"])
def test_t_statistics_agree_with_the_exact_posterior(prior):
    df = [4, 2, 3, 5, np.inf]
    assert_passes(zs.fit_study([2.5, 0, -6, 20, 2], np.ones(5), df=df, snr_prior=prior, seed=1))


@pytest.mark.stan
def test_many_studies_converge_with_short_trajectories():
    fit = zs.fit_study(z=np.linspace(-6, 6, 60), seed=1)
    assert fit.tree["sample_stats"]["n_steps"].max() == 7
    assert_passes(fit)


@pytest.mark.stan
@pytest.mark.parametrize(
    ("right", "wrong"),
    [(zs.Normal(0, 1), zs.Normal(0, 1.05)), (zs.Cauchy(0, 0.001), zs.Cauchy(0, 0.0013))],
    ids=str,
)
def test_the_check_fails_when_stan_has_a_slightly_wrong_prior(monkeypatch, right, wrong):
    data = study.build_prior_data([wrong])
    monkeypatch.setattr(study, "build_prior_data", lambda _: data)
    fit = zs.fit_study([4, 4.5, 5], [1, 1, 1], effect_prior=right, seed=1, draws=4000)
    assert not fit.check()["ok"].all()


@pytest.fixture(scope="module")
def benefit():
    prior = {"snr_prior": "half-normal(2)", "direction": "negative"}
    return zs.fit_study(ratio=0.75, ci=(0.55, 1.02), **prior, seed=1)


@pytest.mark.stan
def test_single_ratio_has_scalar_draws_and_a_ratio_finding(benefit):
    assert benefit.summary().index.tolist() == ["beta"]
    assert benefit.tree["posterior"]["beta"].dims == ("chain", "draw")
    assert "half-normal(2) on the SNR, negative direction" in repr(benefit)
    assert benefit.findings()[0].startswith("The true ratio is 0.7")


@pytest.mark.stan
def test_log_likelihood_and_log_prior_are_of_the_effect(benefit):
    beta = benefit.tree["posterior"]["beta"].to_numpy()
    se = np.log(1.02 / 0.55) / 2 / stats.norm.isf(0.025)
    likelihood = benefit.log_likelihood_draws()[..., 0]
    np.testing.assert_allclose(likelihood, stats.norm.logpdf(np.log(0.75), beta, se), atol=1e-9)
    prior = stats.halfnorm(scale=2 * se)
    np.testing.assert_allclose(benefit.log_prior_draws(), prior.logpdf(-beta), atol=1e-9)
    assert benefit.parameter_priors["beta"].median() == pytest.approx(-prior.median())


@pytest.mark.stan
def test_a_saved_fit_can_still_be_checked(benefit, tmp_path):
    loaded = zs.load(benefit.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.check(), benefit.check())
    assert repr(loaded) == repr(benefit)


@pytest.mark.stan
def test_a_table_keeps_its_labels_and_leaves_out_bad_rows():
    table = pd.DataFrame({"study": ["A", "B", "A"], "estimate": [1, 2, 6], "se": [1, 0, 2]})
    with pytest.warns(zs.ZshrinkWarning, match="1 of 3 rows"):
        fit = zs.fit_study(table, snr_prior=SPIKE, seed=1)
    assert fit.summary().index.tolist() == ["beta[A]", "beta[A (2)]"]
    assert "must not be pooled" in repr(fit)
    assert fit.parameter_priors == {}
    at_zero = (fit.idata["posterior"]["beta"] == 0).all("study").to_numpy()
    np.testing.assert_allclose(fit.log_prior_draws().to_numpy()[at_zero], 2 * np.log(0.5))
    assert at_zero.any()
    assert_passes(fit)


@pytest.mark.stan
def test_each_study_of_a_grouped_fit_gets_its_own_prior():
    class GroupedFit:
        def priors_for(self, studies, group):
            return [(SPIKE, np.array([1])), (zs.NormalMixture([1], 0, [1]), np.array([0, 2]))]

    fit = zs.fit_study([2, 2, 4], [1, 1, 1], snr_prior=GroupedFit(), seed=1)
    means = fit.check().xs("mean", level="statistic")["exact"]
    assert means.iloc[[0, 2]].tolist() == pytest.approx([1, 2])
    assert_passes(fit)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"z": np.arange(2001) / 500}, "at most 2,000 studies"),
        ({"z": 2, "snr_prior": "gamma(0.01, 1)"}, "shape of 0.1 or more"),
        ({"z": 1e9, "snr_prior": "cochrane"}, "too far out in the prior's tail"),
        ({"z": 2, "snr_prior": zs.posterior(1, 1)}, "no closed form to write as Stan code"),
        ({"z": 2, "prior": "cauchy"}, "Give snr_prior= .* or effect_prior="),
        ({"z": 2, "level": 0.9}, "Unknown option 'level' for fit_study"),
    ],
)
def test_unsupported_input_is_refused_before_sampling(arguments, message):
    with pytest.raises(zs.InputError, match=message):
        zs.fit_study(**arguments)
