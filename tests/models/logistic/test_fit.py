import numpy as np
import pandas as pd
import pytest
from scipy import special

import zshrink as zs
from zshrink.models.logistic import fit as logistic
from zshrink.models.logistic import sampling

EMPTY_CELL = pd.DataFrame({"x": [0, 1], "y": [5, 0], "n": 20})
SEPARATED = pd.DataFrame({"x": np.arange(0, 100, 10), "y": [0] * 5 + [1] * 5, "n": 1})
MIXED = pd.DataFrame({"x": [0, 1, 2, 3], "y": [30, 1, 0, 62], "n": [100, 1, 1, 100]})


def fit_counts(table, predictors="x", **options):
    return zs.fit_logistic(table, outcome="y", trials="n", predictors=predictors, seed=1, **options)


def integrate_slope_cdf(table, prior, slopes):
    """The slope's posterior by quadrature, on a grid of it and of the log odds at the mean x."""
    x, y, n = (table[name].to_numpy(float) for name in "xyn")
    x = x - (x.mean() if len(x) > 2 else x[0])
    level = 5 * np.sinh(np.linspace(-4, 4, 601))
    eta = level[:, None, None] + slopes[:, None] * x
    log_p, log_q = special.log_expit(eta), special.log_expit(-eta)
    density = np.exp(log_p @ y + log_q @ (n - y))
    if prior == "jeffreys":
        weight = n * np.exp(log_p + log_q)
        pairs = np.einsum("...i,ij,...j", weight, (x[:, None] - x) ** 2, weight, optimize=True)
        density *= np.sqrt(pairs)
    else:
        density *= zs.as_prior(prior).pdf(slopes)
    mass = np.trapezoid(density, level, axis=0) * np.gradient(slopes)
    return (mass.cumsum() - mass / 2) / mass.sum()


@pytest.mark.stan
@pytest.mark.filterwarnings("ignore:The data set no bound")
@pytest.mark.parametrize(
    ("table", "prior"),
    [
        (EMPTY_CELL, "log-f(2, 2)"),
        (EMPTY_CELL, "jeffreys"),
        (EMPTY_CELL, "cauchy(0, 2.5)"),
        (EMPTY_CELL, "normal(0, 100)"),
        (SEPARATED, "log-f(2, 2)"),
        (SEPARATED, "jeffreys"),
        (SEPARATED, "student-t(7, 0, 1)"),
        (MIXED, "log-f(1, 5, 0.5, 0.1)"),
        (EMPTY_CELL, "laplace(0, 1)"),
        (MIXED.assign(y=[30, 1, 0, 52]), "cauchy(0, 0.003)"),  # bimodal
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_draws_agree_with_a_grid(table, prior):
    fit = fit_counts(table, prior=prior)
    slopes = 1e-4 * np.sinh(np.linspace(-21, 21, 1001))
    levels = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
    quantiles = np.quantile(fit.tree["posterior"]["beta"].sel(coefficient="x"), levels)
    exact = np.interp(quantiles, slopes, integrate_slope_cdf(table, prior, slopes))
    errors = np.sqrt(levels * (1 - levels) / fit.summary().loc["x", "ess_bulk"])
    np.testing.assert_array_less(np.abs(exact - levels), 4 * errors)
    assert fit.divergences == 0


@pytest.mark.stan
def test_disconnected_modes_raise_convergence_error():
    with pytest.raises(zs.ConvergenceError, match="R-hat"):
        fit_counts(MIXED.assign(y=[30, 1, 0, 66]), prior="cauchy(0, 0.000001)", draws=200)


@pytest.mark.stan
@pytest.mark.parametrize(
    ("options", "mean"),
    [
        ({"predictors": [], "intercept_prior": "log-f(2, 2)"}, -2.928968),
        ({"predictors": "x", "intercept": False}, -2.928968),
        ({"predictors": [], "prior": "jeffreys"}, special.digamma(0.5) - special.digamma(10.5)),
    ],
)
def test_no_events_in_ten_against_the_beta_posterior(options, mean):
    check = fit_counts(pd.DataFrame({"x": [1], "y": [0], "n": [10]}), **options).check()
    assert check["ok"].all()
    assert check["exact"].iloc[0] == pytest.approx(mean, abs=1e-6)


@pytest.mark.stan
def test_large_sample_agrees_with_the_laplace_approximation():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"income": rng.normal(5e4, 2e4, 600), "year": rng.integers(2010, 2020, 600)}
    )
    table = table.assign(n=1, y=rng.binomial(1, special.expit(table["income"] / 2e4 - 2.5)))
    fit, mode = (
        fit_counts(table, ["income", "year"], method=how).summary() for how in ("nuts", "mode")
    )
    # With 600 rows the posterior's skew still puts its mean about 0.1 SD from its mode.
    np.testing.assert_array_less((fit["mean"] - mode["mean"]).abs(), 0.2 * mode["sd"])
    # 4,000 draws give an SD a Monte Carlo error of about 1.5%.
    np.testing.assert_allclose(fit["sd"], mode["sd"], rtol=0.06)


@pytest.mark.stan
def test_short_trajectories_of_large_fits_give_the_exact_posterior(monkeypatch):
    monkeypatch.setattr(sampling, "_MIN_LARGE_CELLS", 1)
    table = pd.DataFrame({"x": [f"g{k:02}" for k in range(30)], "y": np.arange(60, 90), "n": 200})
    fit = fit_counts(table, intercept=False)
    assert fit.tree["sample_stats"]["n_steps"].max() == 3
    exact = [zs.LogF(2 + 2 * events, 2 + 2 * (200 - events)) for events in table["y"]]
    summary = fit.summary()
    errors = (summary["mean"] - [each.mean() for each in exact]) / summary["sd"]
    np.testing.assert_array_less(abs(errors), 4 / np.sqrt(summary["ess_bulk"]))
    # An ESS of 2,000 gives an SD a Monte Carlo error of 1.6%.
    np.testing.assert_allclose(summary["sd"], [each.std() for each in exact], rtol=0.06)


@pytest.mark.stan
def test_a_constant_column_keeps_its_prior():
    with pytest.warns(zs.ZshrinkWarning, match="can't tell apart the effects of 'intercept', 'k'"):
        summary = fit_counts(MIXED.assign(k=3), ["x", "k"]).summary().loc["k"]
    # The logistic distribution's kurtosis gives the SD a Monte Carlo error of about 2%.
    assert summary["sd"] == pytest.approx(zs.LogF(2, 2).std(), rel=0.07)


@pytest.mark.stan
def test_heavy_tail_under_separation_warns():
    with pytest.warns(zs.ZshrinkWarning, match="no bound on 'x'.*no mean or SD"):
        fit_counts(EMPTY_CELL, prior="cauchy(0, 1)")


@pytest.mark.filterwarnings("error::zshrink.ZshrinkWarning")
def test_joint_separation_under_jeffreys_prior_warns_before_sampling():
    with pytest.raises(zs.ZshrinkWarning, match="narrow ridges"):
        table = pd.concat([MIXED, SEPARATED.assign(x=0, z=list("abcab") * 2, y=0)])
        fit_counts(table.fillna({"z": "_"}), ["x", "z"], prior="jeffreys")


def test_prior_precedence_is_coefficient_then_column_then_default():
    priors = {"arm": "normal(0, 1)", "arm[c]": zs.Cauchy(0, 2)}
    fit = fit_counts(MIXED.assign(arm=list("abca")), ["x", "arm"], prior=priors, method="mode")
    assert fit.record.priors == {
        "intercept": "flat",
        "x": "log-f(2, 2)",
        "arm[b]": "normal(0, 1)",
        "arm[c]": "cauchy(0, 2)",
    }


def test_a_prior_shared_by_many_is_printed_once():
    fit = fit_counts(
        pd.DataFrame({"x": list("abcdefghijkl"), "y": 1, "n": 3}),
        prior="log-f(2, 2)",
        method="mode",
    )
    assert fit.record.priors == {"intercept": "flat", "each other coefficient": "log-f(2, 2)"}
    assert len(fit.parameter_priors) == 12


def test_prior_that_dominates_a_narrow_predictor_warns():
    with pytest.warns(zs.ZshrinkWarning, match="'x' varies by only 0.003"):
        fit_counts(MIXED.assign(x=MIXED["x"] / 1000), method="mode")


def test_file_with_text_and_missing_values(tmp_path):
    path = tmp_path / "trial.csv"
    path.write_text("died;arm;age\nyes;a;61,5\nno;b;50\nno;a;\nyes;b;70\nno;a;66\n")
    with pytest.warns(zs.ZshrinkWarning, match=r"1 of 5 rows are left out: age is empty \(row 3\)"):
        fit = zs.fit_logistic(path, outcome="died", predictors=["arm", "age"], method="mode")
    assert fit.tree["constant_data"]["x"].values[0].tolist() == [1, 0, 61.5]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (EMPTY_CELL, {"prior": "flat"}, "improper: the data set no bound on 'x'"),
        (EMPTY_CELL.assign(y=0), {}, "no events.*intercept_prior"),
        (EMPTY_CELL.assign(y=20), {}, "no non-events"),
        (SEPARATED, {"prior": "cauchy(0, 2.5)"}, "separates.*improper"),
        (MIXED.assign(x=1), {"prior": "jeffreys"}, "Jeffreys' prior doesn't exist"),
        (MIXED, {"prior": "uniform(0, 1)"}, "must be log-f.*got uniform"),
        (MIXED, {"prior": "laplace(0, 1)", "method": "mode"}, "no curvature"),
        (MIXED, {"prior": "cochrane"}, "must be log-f"),
        (MIXED, {"prior": {"age": "flat"}}, "prior for 'age'"),
        (MIXED, {"prior": {"x": "jeffreys"}}, "model as a whole"),
        (MIXED, {"prior": "jeffreys", "intercept_prior": "flat"}, "covers the intercept"),
        (MIXED, {"intercept": False, "intercept_prior": "flat"}, "prior for 'intercept'"),
        (MIXED, {"intercept": "normal(0, 1)"}, "intercept_prior="),
        (MIXED, {"method": "mle"}, "method must be one of 'nuts', 'mode'"),
    ],
)
def test_invalid_model_raises(table, options, message):
    with pytest.raises(zs.InputError, match=message):
        fit_counts(table, **options)


def test_size_limit_for_sampling(monkeypatch):
    monkeypatch.setattr(logistic, "MAX_SAMPLED_CELLS", 7)
    with pytest.raises(zs.InputError, match='method="mode"'):
        fit_counts(MIXED)
