import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import zshrink as zs

pytestmark = pytest.mark.filterwarnings("ignore::zshrink.ZshrinkWarning")
SEPARATED = pd.DataFrame({"x": np.arange(10.0), "y": [0] * 5 + [1] * 5})


def simulate_table(rows, seed=1):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.integers(0, 2, rows)})
    return table.assign(y=rng.binomial(1, special.expit(table["a"] - table["b"])))


def fit_mode(table, **options):
    predictors = table.columns.drop(["y", "n"], errors="ignore")
    trials = "n" if "n" in table else None
    return zs.fit_logistic(
        table, outcome="y", predictors=predictors, trials=trials, method="mode", **options
    )


def assert_is_maximum_likelihood(fit, records):
    outcomes = np.c_[records["events"], records["trials"] - records["events"]]
    model = sm.GLM(
        outcomes, records[fit.coefficients], sm.families.Binomial(), offset=records["offset"]
    )
    expected = model.fit(tol=1e-12)
    np.testing.assert_allclose(fit.summary()["mean"], expected.params, rtol=1e-7, atol=1e-8)
    np.testing.assert_allclose(fit.summary()["sd"], expected.bse, rtol=1e-5)


def test_log_f_mode_is_maximum_likelihood_with_explicit_pseudo_records():
    records = pd.DataFrame(
        {"intercept": [1] * 10 + [0], "x": [*range(10), 1], "events": [*SEPARATED["y"], 1]}
    ).assign(trials=[1] * 10 + [2], offset=0.0)
    assert_is_maximum_likelihood(fit_mode(SEPARATED), records)


@settings(max_examples=15)
@given(st.integers(0, 99), st.floats(1, 9), st.floats(1, 9), st.floats(-2, 2), st.floats(0.3, 3))
def test_log_f_mode_is_maximum_likelihood_with_the_exported_records(seed, m, n, loc, scale):
    fit = fit_mode(
        simulate_table(15, seed),
        prior={"a": zs.LogF(m, n, loc, scale)},
        intercept_prior="log-f(1, 1)",
    )
    assert_is_maximum_likelihood(fit, fit.pseudo_records(with_data=True))


def test_flat_priors_give_maximum_likelihood():
    table = simulate_table(200)
    expected = sm.Logit(table["y"], sm.add_constant(table[["a", "b"]])).fit(disp=0)
    summary = fit_mode(table, prior="flat").summary(level=0.9)
    np.testing.assert_allclose(summary[["lower", "upper"]], expected.conf_int(0.1), rtol=1e-6)


def test_jeffreys_mode_adds_a_half_to_each_cell_of_a_table():
    fit = fit_mode(pd.DataFrame({"x": [0, 1], "y": [5, 0], "n": 20}), prior="jeffreys")
    cells = np.array([0.5, 20.5, 5.5, 15.5])
    expected = np.log(cells) @ [1, -1, -1, 1], np.sqrt((1 / cells).sum())
    np.testing.assert_allclose(fit.summary().loc["x", ["mean", "sd"]], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        ("cauchy(0, 2.5)", stats.cauchy(0, 2.5)),
        ("student-t(4, 1, 0.5)", stats.t(4, 1, 0.5)),
        ("normal(-1, 2)", stats.norm(-1, 2)),
        ("jeffreys", None),
    ],
)
def test_mode_under_separation_agrees_with_a_search_without_derivatives(prior, density):
    x = sm.add_constant(SEPARATED["x"].to_numpy())

    def compute_cost(beta):
        p = special.expit(x @ beta)
        firth = np.linalg.slogdet(x.T * (p * (1 - p)) @ x)[1] / 2
        log_prior = firth if density is None else density.logpdf(beta[1])
        return -np.log(np.where(SEPARATED["y"], p, 1 - p)).sum() - log_prior

    actual = optimize.minimize(compute_cost, [-4, 1], method="Nelder-Mead", options={"xatol": 1e-7})
    np.testing.assert_allclose(fit_mode(SEPARATED, prior=prior).summary()["mean"], actual.x, 1e-5)


@pytest.mark.parametrize("events", [65, 80])
def test_global_mode_of_a_bimodal_posterior(events):
    table = pd.DataFrame({"x": [1], "y": [events], "n": [100]})
    grid = np.arange(-1, 3, 1e-5)
    log_density = stats.binom.logpmf(events, 100, special.expit(grid)) - np.log1p(
        (grid / 0.001) ** 2
    )
    actual = fit_mode(table, prior="cauchy(0, 0.001)", intercept=False).summary()["mean"]
    assert actual.item() == pytest.approx(grid[log_density.argmax()], abs=1e-5)


def test_collinear_columns_do_not_converge_to_the_saddle_point():
    table = pd.DataFrame({"a": [0, 1], "b": [0, 1], "y": [100, 900], "n": 1000})
    smaller, larger = sorted(fit_mode(table, prior="cauchy(0, 0.5)").summary()["mean"].iloc[1:])
    assert smaller < 0.1 < 4 < larger


@pytest.mark.parametrize(("unit", "origin"), [(1e-60, 0), (1e60, 0), (1, 1e8)])
def test_mode_is_equivariant_to_extreme_units(unit, origin):
    table = simulate_table(50)
    expected = fit_mode(table, prior={"a": "log-f(2, 2)"}).summary().loc["a", ["mean", "sd"]]
    moved = fit_mode(
        table.assign(a=table["a"] * unit + origin), prior={"a": zs.LogF(2, 2, 0, 1 / unit)}
    )
    np.testing.assert_allclose(moved.summary().loc["a", ["mean", "sd"]] * unit, expected, 1e-6)


def test_a_billion_trials():
    table = pd.DataFrame({"x": [0, 1], "y": [3, 10**8], "n": 10**9})
    expected = special.logit([3e-9, 0.1])
    assert fit_mode(table, prior="flat").summary()["mean"].cumsum().tolist() == pytest.approx(
        expected
    )


@pytest.mark.parametrize("formula", ["y ~ a * b", "y ~ a + C(b) * c + offset(a**2)"])
def test_flat_priors_with_a_formula_and_weights_match_statsmodels(formula):
    table = simulate_table(300).assign(c=list("uvw") * 100, w=np.linspace(0.2, 3, 300))
    fit = zs.fit_logistic(table, formula, weights="w", prior="flat", method="mode")
    expected = sm.GLM.from_formula(
        formula.partition(" + offset")[0],
        table,
        family=sm.families.Binomial(),
        var_weights=table["w"],
        offset=table["a"] ** 2 if "offset" in formula else None,
    ).fit(tol=1e-12)
    actual = fit.summary().sort_values("mean")
    np.testing.assert_allclose(actual["mean"], expected.params.sort_values(), rtol=1e-6)
    np.testing.assert_allclose(
        actual["sd"], expected.bse[expected.params.sort_values().index], 1e-5
    )


@pytest.mark.parametrize("prior", [None, "jeffreys"])
def test_integer_weights_equal_repeated_rows(prior):
    table = simulate_table(20).assign(w=np.arange(20) % 3)
    options = {"formula": "y ~ a + b", "prior": prior, "method": "mode"}
    weighted = zs.fit_logistic(table, weights="w", **options)
    repeated = zs.fit_logistic(table.loc[table.index.repeat(table["w"])], **options)
    pd.testing.assert_frame_equal(weighted.summary(), repeated.summary())


def test_pseudo_records_reproduce_contrasts_weights_and_offsets():
    table = simulate_table(30).assign(c=list("uvw") * 10, w=np.linspace(0.2, 3, 30))
    fit = zs.fit_logistic(table, "y ~ b * c + offset(a)", weights="w", method="mode")
    assert_is_maximum_likelihood(fit, fit.pseudo_records(with_data=True))
