import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zshrink as zs

pytestmark = pytest.mark.stan

SIX = [15, -2, -1, 0, 1, 2]
NORMAL = {"mu": "normal(0, 10)", "sigma": "half-normal(10)", "method": "exact"}
# Counts in a loop, a local variable, a matrix parameter, and a parameter without a prior.
POISSON = """
data { int<lower=1> N; array[N] int<lower=0> count; vector[N] exposure; }
parameters { real<lower=0> rate; matrix[2, 2] noise; }
transformed parameters { real interval = 1 / rate; }
model {
  vector[N] expected = rate * exposure;  /* not ~ a statement; { */
  to_vector(noise) ~ std_normal();
  for (n in 1:N) target += poisson_lpmf(count[n] | expected[n]);
}
generated quantities { vector[2] pair = [rate, interval]'; }
"""
NO_DATA = "parameters { real y; } model { target += -square(y - 3) / 2; }"
COUNTS = pd.DataFrame({"count": [3.0, 0, 7, 2, 4], "exposure": [1, 0.5, 2, 1, 1.5], "note": "a"})


@pytest.fixture(scope="module")
def normal():
    return zs.fit_sample(SIX, **NORMAL)


@pytest.fixture(scope="module")
def laplace(normal):
    code = normal.stan_code.replace("normal(mu, sigma)", "double_exponential(mu, sigma)")
    return zs.fit_stan(code, normal.stan_data, seed=1, draws=10_000)


@pytest.fixture(scope="module")
def poisson():
    return zs.fit_stan(POISSON, COUNTS, seed=1)


def test_editing_one_line_gives_the_laplace_posterior(laplace):
    mu = np.linspace(-30, 30, 1201)[:, None]
    sigma = np.arange(0.025, 50, 0.05)
    density = stats.laplace.pdf(np.array(SIX)[:, None, None], mu, sigma).prod(axis=0)
    density *= stats.norm.pdf(mu, 0, 10) * stats.halfnorm.pdf(sigma, 0, 10)
    expected = np.sum(mu * density) / density.sum()
    assert expected == pytest.approx(0.62, abs=0.005)
    row = laplace.summary().loc["mu"]
    assert row["mean"] == pytest.approx(expected, abs=4 * row["sd"] / row["ess_bulk"] ** 0.5)


def test_derived_densities_agree_with_scipy(laplace):
    mu, sigma = laplace.quantity_draws.values()
    pointwise = stats.laplace.logpdf(laplace.observed, mu[..., None], sigma[..., None])
    np.testing.assert_allclose(laplace.log_likelihood_draws(), pointwise, atol=1e-8)
    joint = stats.norm.logpdf(mu, 0, 10) + stats.norm.logpdf(sigma, 0, 10)
    np.testing.assert_allclose(laplace.log_prior_draws(), joint, atol=1e-8)


def test_derived_simulations_follow_the_prior_and_the_likelihood(laplace):
    assert laplace.parameter_priors == {"mu": zs.Normal(0, 10), "sigma": zs.HalfNormal(10)}
    for name, prior in laplace.parameter_priors.items():
        assert stats.kstest(laplace.get_array("prior", name)[0, ::4], prior.cdf).pvalue > 0.001
    replicates = laplace.get_array("posterior_predictive", laplace.observed.name)[..., 0]
    errors = (replicates - laplace.get_draws("mu")) / laplace.get_draws("sigma")
    assert stats.kstest(errors.ravel(), stats.laplace.cdf).pvalue > 0.001


def test_an_edited_program_is_compared_with_a_built_in_model(normal, laplace, tmp_path):
    comparison = zs.compare({"laplace": laplace.save(tmp_path / "fit.nc"), "normal": normal})
    assert comparison.loo["elpd"].idxmax() == "laplace"
    assert comparison.loo_by_value.index.tolist() == sorted(SIX)
    assert comparison.loo_by_value.idxmin().tolist() == [15, 15]
    assert "Prior predictive check" in comparison.report(tmp_path / "a.html").read_text("utf-8")
    with pytest.raises(zs.InputError, match="same data"):
        zs.compare([laplace, zs.fit_sample(SIX[1:], **NORMAL)])


def test_a_count_model_has_its_conjugate_posterior(poisson):
    exact = stats.gamma(1 + COUNTS["count"].sum(), scale=1 / COUNTS["exposure"].sum())
    row = poisson.summary().loc["rate"]
    assert row["mean"] == pytest.approx(exact.mean(), abs=4 * exact.std() / row["ess_bulk"] ** 0.5)
    assert list(poisson.summary().index[:3]) == ["rate", "noise[1, 1]", "noise[1, 2]"]
    assert poisson.summary().index[-1] == "interval"
    assert poisson.idata["posterior_predictive"]["count"].dtype.kind == "i"
    assert "prior" not in poisson.idata.children


def test_leave_one_out_agrees_with_the_negative_binomial(poisson):
    count, exposure = COUNTS[["count", "exposure"]].to_numpy().T
    rate = exposure.sum() - exposure
    expected = stats.nbinom.logpmf(count, 1 + count.sum() - count, rate / (rate + exposure))
    # The Monte Carlo error of importance sampling from 4,000 draws is about 0.01.
    assert poisson.compute_leave_one_out().log_densities == pytest.approx(expected, abs=0.05)


def test_a_saved_fit_keeps_the_program_and_data_as_given(poisson, tmp_path):
    loaded = zs.load(poisson.save(tmp_path / "fit.nc"))
    assert loaded.stan_code == POISSON
    assert loaded.stan_data == {"N": 5, **COUNTS[["count", "exposure"]].to_dict("list")}
    assert str(loaded) == str(poisson)
    assert "noise[2, 1]" in loaded.report(tmp_path / "page.html").read_text("utf-8")


def test_files_are_read_and_variables_selected(poisson, tmp_path):
    (tmp_path / "model.stan").write_text(POISSON)
    (tmp_path / "data.json").write_text(json.dumps(poisson.stan_data))
    fit = zs.fit_stan(tmp_path / "model.stan", tmp_path / "data.json", variables=["pair"], seed=1)
    assert list(fit.summary().index) == ["pair[1]", "pair[2]"]
    np.testing.assert_array_equal(fit.get_draws("rate"), poisson.get_draws("rate"))


def test_too_few_draws_raise_a_convergence_error():
    with pytest.raises(zs.ConvergenceError, match="bulk ESS of"):
        zs.fit_stan(POISSON, COUNTS, seed=1, draws=20)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"code": "model { x ~ normal(0, 1); }"}, "has an error"),
        ({"code": "absent.stan"}, "absent.stan"),
        ({"code": "data { int N; }"}, "no parameters"),
        ({"data": {"N": 5}}, "lacks 'count', 'exposure'"),
        ({"data": COUNTS.assign(count=0.5)}, "must be whole numbers"),
        ({"data": COUNTS.assign(exposure=np.nan)}, "has missing values"),
        ({"data": COUNTS.assign(exposure="a")}, "array of numbers"),
        ({"data": COUNTS.assign(count=-1)}, r"count\[1\] is -1, but must be.*line 2"),
        ({"data": {**COUNTS, "N": 4}}, "variable name=count.*line 2"),
        ({"outcome": "y"}, "outcome must be one of"),
        ({"variables": ["sigma"]}, "variables must be among"),
        ({"sede": 1}, r"fit_stan\(\). Did you mean 'seed'"),
    ],
)
def test_invalid_input_is_named(arguments, message):
    with pytest.raises(zs.InputError, match=message):
        zs.fit_stan(**{"code": POISSON, "data": COUNTS} | arguments)


def test_cmdstanpy_summarizes_and_diagnoses_a_compiled_model(poisson, monkeypatch):
    monkeypatch.setenv("CMDSTAN", "")  # so that compile_stan's setting is undone
    model = zs.compile_stan(poisson.record.stan_code)
    run = model.sample(poisson.record.stan_data, seed=1, show_progress=False)
    expected = run.stan_variable("rate").mean()
    assert run.summary().loc["rate", "Mean"] == pytest.approx(expected, rel=1e-5)
    assert "no problems detected" in run.diagnose()


def test_a_program_without_data_has_a_summary_and_no_leave_one_out(tmp_path):
    fit = zs.fit_stan(NO_DATA, seed=1)
    assert fit.summary().loc["y", "mean"] == pytest.approx(3, abs=0.12)  # 4 Monte Carlo errors
    comparison = zs.compare([fit, fit.save(tmp_path / "fit.nc")])
    assert comparison.loo.empty
    assert comparison.sensitivity.empty
    assert "its program has no log_lik" in comparison.findings()[-1]
    with pytest.raises(zs.InputError, match="Define log_lik"):
        fit.log_likelihood_draws()


def test_without_a_known_outcome_fits_are_matched_by_their_stan_data(tmp_path):
    z = np.random.default_rng(1).normal(0, 2, 200)
    corpus = zs.fit_corpus(z, seed=1)
    fit = zs.fit_stan(NO_DATA, seed=1)
    edited = zs.StanFit(fit.tree, replace(fit.record, stan_data=corpus.stan_data))
    page = zs.compare({"corpus": corpus, "edited": edited}).report(tmp_path / "page.html")
    assert "2 fits of the same data" in page.read_text("utf-8")
    for others in ([corpus, fit], [edited, zs.fit_corpus(z[1:], seed=1)]):
        with pytest.raises(zs.InputError, match="same data"):
            zs.compare(others)
