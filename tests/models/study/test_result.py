import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zshrink as zs
from zshrink.fits.exact_check import check_draws

pytestmark = pytest.mark.stan

COUNTS = {"treatment": ([0, 12], [1000, 50]), "control": ([10, 20], [1000, 50])}


def build_counts_table(measure):
    columns = {
        f"{arm}_{part}": COUNTS[arm][index]
        for arm in COUNTS
        for index, part in enumerate(["events", "size"])
    }
    return pd.DataFrame(columns).assign(measure=measure)


@pytest.fixture(scope="module")
def counts_fit():
    return zs.fit_study(**COUNTS, effect_prior="normal(0, 1)", seed=1)


@pytest.fixture(scope="module")
def t_fit():
    return zs.fit_study(5, 2, df=4, snr_prior="half-normal(2)", direction="negative", seed=1)


@pytest.fixture(scope="module")
def difference_fit():
    return zs.fit_study(build_counts_table("RD"), seed=1)


def test_sparse_counts_give_the_conditional_posterior(counts_fit):
    odds_ratio = np.exp(counts_fit.get_draws("beta")[..., 0])
    assert np.median(odds_ratio) == pytest.approx(0.185, abs=0.01)  # 4 Monte Carlo errors
    assert "conditional likelihood" in repr(counts_fit)


def test_log_likelihood_of_counts_is_noncentral_hypergeometric(counts_fit):
    odds_ratio = np.exp(counts_fit.get_draws("beta")[0, :20, 1])
    expected = stats.nchypergeom_fisher.logpmf(12, 100, 50, 32, odds_ratio)
    actual = counts_fit.log_likelihood_draws()[0, :20, 1]
    np.testing.assert_allclose(actual, expected, atol=1e-4)  # the saddlepoint's error


def test_log_likelihood_given_df_is_student_t(t_fit):
    expected = stats.t.logpdf(5, 4, t_fit.get_draws("beta"), 2)
    np.testing.assert_allclose(t_fit.log_likelihood_draws()[..., 0], expected)


def test_replicates_follow_the_likelihood(counts_fit, t_fit):
    residuals = t_fit.idata["posterior_predictive"]["estimate"][..., 0] - t_fit.get_draws("beta")
    assert stats.kstest(np.ravel(residuals), stats.t(4, 0, 2).cdf).pvalue > 0.001
    assert (t_fit.idata["prior"]["beta"] < 0).all()
    events = np.ravel(counts_fit.idata["posterior_predictive"]["treatment_events"][..., 0])
    expected = 10 / (1 + np.exp(-counts_fit.get_draws("beta")[..., 0]))  # nearly binomial
    assert events.mean() == pytest.approx(expected.mean(), abs=4 * stats.sem(events))


@pytest.mark.parametrize("name", ["counts_fit", "difference_fit", "t_fit"])
def test_loaded_fit_keeps_its_likelihood(name, request, tmp_path):
    fit = request.getfixturevalue(name)
    loaded = zs.load(fit.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.check(), fit.check())
    assert loaded.stan_code == fit.stan_code
    assert np.isfinite(az.psense_summary(loaded.idata)["prior"]).all()


@pytest.mark.parametrize("name", ["counts_fit", "difference_fit"])
def test_standalone_program_gives_the_same_posterior(name, request):
    fit = request.getfixturevalue(name)
    run = zs.compile_stan(fit.stan_code).sample(fit.stan_data, seed=1, show_progress=False)
    draws = run.stan_variable("beta").reshape(4, -1, 2)
    posteriors = enumerate(fit.exact_posteriors.values())
    assert check_draws({str(i): (draws[..., i], exact) for i, exact in posteriors})["ok"].all()


@pytest.mark.parametrize(
    ("arguments", "statement"),
    [
        ({"estimate": 2, "se": 0.5}, "estimate ~ normal(beta, se);"),
        ({"estimate": 2, "se": 1, "df": 4}, "estimate ~ student_t(df, beta, se);"),
        ({"p": ["<0.001", "0.04"], "snr_prior": "cochrane-signed"}, "low ~ normal_interval("),
        ({**COUNTS, "snr_prior": "ecology", "direction": "negative"}, "events ~ conditional("),
        ({"estimate": build_counts_table("RR")}, "~ profile_binomial("),
        ({"estimate": build_counts_table("RD")}, "~ profile_difference("),
    ],
)
def test_standalone_program_is_short_and_shows_the_likelihood(arguments, statement):
    code = zs.fit_study(**arguments, seed=1).stan_code
    assert statement in code
    assert len(code.splitlines()) <= 40
