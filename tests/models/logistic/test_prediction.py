"""Predictions and contrasts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

import zshrink as zs

RNG = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {
        "arm": RNG.choice(["control", "low", "high"], 200),
        "sex": RNG.choice(["f", "m"], 200),
        "age": RNG.uniform(30, 70, 200),
        "y": RNG.integers(0, 2, 200),
    }
)
FORMULA = "y ~ arm * sex + np.log(age)"
HIGH = {"arm": "high"}
CONTROL = {"arm": "control"}


@pytest.fixture(scope="module")
def sampled():
    return zs.fit_logistic(TABLE, FORMULA, seed=1)


def compute_log_odds(fit, table):
    """Each draw's log odds for each row, without the package's design matrix."""
    beta = {name: draws.reshape(-1, 1) for name, draws in fit.quantity_draws.items()}
    is_male = (table["sex"] == "m").to_numpy()
    total = beta["intercept"] + beta["sex[m]"] * is_male
    for arm in ("high", "low"):
        effect = beta[f"arm[{arm}]"] + beta[f"arm[{arm}]:sex[m]"] * is_male
        total = total + effect * (table["arm"] == arm).to_numpy()
    return total + beta["np.log(age)"] * np.log(table["age"].to_numpy())


def test_prediction_at_the_mode_matches_statsmodels():
    fit = zs.fit_logistic(TABLE, FORMULA, prior="flat", method="mode")
    rows = TABLE.iloc[[9, 4, 4]]
    glm = sm.GLM.from_formula(FORMULA, TABLE, family=sm.families.Binomial()).fit(tol=1e-12)
    expected = glm.get_prediction(rows).summary_frame(alpha=0.1).drop(columns="mean_se")
    actual = fit.predict(rows, level=0.9)
    assert actual.index.equals(rows.index)
    np.testing.assert_allclose(actual.drop(columns="median"), expected, rtol=1e-5)


def test_contrast_at_the_mode_matches_the_textbook_intervals():
    table = pd.DataFrame({"x": [1, 0], "y": [30, 10], "n": [100, 80]})
    fit = zs.fit_logistic(table, "y ~ x", trials="n", prior="flat", method="mode")
    actual = fit.contrast({"x": 1}, {"x": 0})
    counts = sm.stats.Table2x2(np.array([[30, 70], [10, 70]]))
    se = np.sqrt(0.3 * 0.7 / 100 + 0.125 * 0.875 / 80)
    expected = [
        counts.oddsratio_confint(),
        counts.riskratio_confint(),
        0.175 + se * np.array([-1.96, 1.96]),
    ]
    np.testing.assert_allclose(actual[["lower", "upper"]], expected, rtol=1e-4)


@pytest.mark.stan
def test_prediction_summarizes_the_draws(sampled):
    probability = special.expit(compute_log_odds(sampled, TABLE))
    expected = np.c_[probability.mean(axis=0), np.quantile(probability, [0.5, 0.025, 0.975], 0).T]
    np.testing.assert_allclose(sampled.predict(TABLE), expected, rtol=1e-5)
    np.testing.assert_allclose(sampled.predict(), expected, rtol=1e-5)


@pytest.mark.stan
def test_conditional_contrast_needs_only_the_interacting_columns(sampled):
    actual = sampled.contrast(HIGH | {"sex": "f"}, CONTROL | {"sex": "f"})
    np.testing.assert_allclose(actual, sampled.odds_ratios().loc[["arm[high]"]])


@pytest.mark.stan
def test_marginal_contrast_averages_the_probabilities(sampled):
    p1, p0 = (
        special.expit(compute_log_odds(sampled, TABLE.assign(**each))).mean(axis=1)
        for each in (HIGH, CONTROL)
    )
    measures = [p1 / (1 - p1) / p0 * (1 - p0), p1 / p0, p1 - p0]
    expected = np.quantile(measures, [0.5, 0.025, 0.975], axis=1).T
    np.testing.assert_allclose(sampled.contrast(HIGH, CONTROL, population=TABLE), expected, 1e-5)


@pytest.mark.parametrize("method", [pytest.param("nuts", marks=pytest.mark.stan), "mode"])
def test_loaded_fit_gives_the_same_predictions(method, tmp_path):
    formula = "y ~ arm + poly(age, 2) + offset(age / 100)"
    fit = zs.fit_logistic(TABLE, formula, method=method, seed=1)
    loaded = zs.load(fit.save(tmp_path / "fit.nc"))
    np.testing.assert_allclose(loaded.predict(TABLE.head(3)), fit.predict().head(3))
    pd.testing.assert_frame_equal(loaded.contrast(HIGH, CONTROL), fit.contrast(HIGH, CONTROL))


def test_fit_saved_in_format_1_predicts():
    fit = zs.load(Path(__file__).parents[2] / "fits" / "saved" / "logistic_1.nc")
    predicted = fit.predict(pd.DataFrame({"x": [0, 1]}), scale="log_odds")
    np.testing.assert_allclose(predicted["mean"], fit.summary()["mean"].cumsum())


def test_migration_recovers_the_levels_of_format_1():
    fit = zs.fit_logistic(TABLE, "y ~ arm + sex + age", reference={"arm": "low"}, method="mode")
    tree = fit.tree.copy()
    tree["observed_data"] = tree["constant_data"].to_dataset().assign(events=fit.observed)
    saved = {"data": fit.record.data, "details": {"columns": fit.record.details.columns}}
    _, record = zs.LogisticFit.migrate(tree, saved, 1)
    migrated = record["details"]["encoding"]
    assert migrated["coefficients"] == fit.record.details.encoding["coefficients"]
    levels = [variable["levels"] for variable in migrated["variables"].values()]
    assert levels == [["low", "control", "high"], ["f", "m"], None]


def test_incomplete_row_has_no_prediction():
    fit = zs.fit_logistic(TABLE, FORMULA, method="mode")
    with pytest.warns(zs.ZshrinkWarning, match=r"1 of 3 rows.*age is empty \(row 2\)"):
        predicted = fit.predict(TABLE.head(3).assign(age=[40, np.nan, 50]))
    assert predicted["mean"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("settings", "baseline", "message"),
    [
        (HIGH, CONTROL, "depends on 'sex', through an interaction"),
        (HIGH, {"sex": "f"}, "must name the same columns"),
        ({"dose": 1}, {"dose": 0}, "no column 'dose'"),
        ({"age": [40, 50]}, {"age": 30}, "one value a column"),
        ({"arm": "mid", "sex": "f"}, {"arm": "low", "sex": "f"}, "level 'mid'"),
    ],
)
def test_invalid_contrast_raises(settings, baseline, message):
    with pytest.raises(zs.InputError, match=message):
        zs.fit_logistic(TABLE, FORMULA, method="mode").contrast(settings, baseline)
