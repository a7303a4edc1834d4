"""`stan_code` has no change of variables, so it is a second route to the fit's posterior."""

import arviz_stats as az
import numpy as np
import pandas as pd
import pytest
from scipy import special

import zshrink as zs

pytestmark = [pytest.mark.stan, pytest.mark.filterwarnings("ignore::zshrink.ZshrinkWarning")]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"se": np.exp(rng.uniform(-2.5, 0, 500)), "kind": ["a", "b"] * 250})
    table["estimate"] = rng.normal(
        0, np.hypot(np.where(table["kind"] == "a", 0.3, 0.6), table["se"])
    )
    return table[(abs(table["estimate"] / table["se"]) > 1.96) | (rng.random(500) < 0.5)]


def censor_p_values(table):
    p = 2 * special.ndtr(-abs(table["estimate"] / table["se"]))
    return pd.DataFrame({"p": np.where(p < 0.001, "<0.001", np.char.mod("%.3f", p))})


@pytest.mark.parametrize(
    ("convert", "options"),
    [
        (censor_p_values, {"shape": "unimodal"}),
        (pd.DataFrame.copy, {"shape": "unimodal", "by": "kind", "by_precision": True}),
        (censor_p_values, {"components": 2}),
    ],
    ids=["fixed", "grouped", "free"],
)
def test_the_standalone_program_gives_the_fits_posterior(table, convert, options, tmp_path):
    fit = zs.load(zs.fit_corpus(convert(table), seed=1, **options).save(tmp_path / "fit.nc"))
    assert len(fit.stan_code.splitlines()) <= 60
    settings = {"chains": 1, "iter_warmup": 300, "iter_sampling": 700, "show_progress": False}
    run = zs.compile_stan(fit.stan_code).sample(fit.stan_data, seed=1, **settings)
    expected = fit.summary().loc["mean_power"]
    # 700 draws give a mean to about 0.05 SDs, and an SD to about 5%.
    assert run.mean_power.mean() == pytest.approx(expected["mean"], abs=0.2 * expected["sd"])
    assert run.mean_power.std() == pytest.approx(expected["sd"], rel=0.2)


@pytest.mark.parametrize("options", [{"by_precision": False}, {"by": "kind"}], ids=str)
def test_idata_has_one_observation_for_each_result(table, options):
    fit = zs.fit_corpus(table, seed=1, **options)
    idata = fit.idata
    assert idata["log_likelihood"]["z"].shape == (4, 1000, len(table))
    assert az.loo(idata).elpd == pytest.approx(
        fit.log_likelihood, abs=10
    )  # the effective parameters
    observed = np.sort(idata["observed_data"]["z"])
    actual = np.sort(abs(table["estimate"] / table["se"]))
    assert abs(observed - actual)[actual < 3.29].max() < 0.33  # the widest of those bins
    replicated = (idata["posterior_predictive"]["z"] > 1.96).mean()
    assert replicated == pytest.approx((actual > 1.96).mean(), abs=0.02)
    assert set(fit.record.reported) <= set(idata["prior"].data_vars)
