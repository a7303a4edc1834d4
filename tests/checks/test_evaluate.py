"""`evaluate` and `fit_replication`, which read the same pairs."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import zshrink as zs

CUTOFF = stats.norm.isf(0.025)


def simulate_pairs(size, slope=1, heterogeneity=0, prior="cochrane", seed=1):
    rng = np.random.default_rng(seed)
    se, rep_se = rng.lognormal([[-1], [-1.4]], 0.4, (2, size))
    effect = se * zs.as_prior(prior).rvs(size, rng)
    replicated = effect * rng.normal(slope, heterogeneity, size)
    columns = {"estimate": rng.normal(effect, se), "se": se}
    return pd.DataFrame(
        columns | {"rep_estimate": rng.normal(replicated, rep_se), "rep_se": rep_se}
    )


def test_scores_under_a_flat_prior_have_closed_forms():
    pairs = simulate_pairs(300)
    estimate, se, replicated, rep_se = pairs.to_numpy().T
    predictive = stats.norm(estimate, np.hypot(se, rep_se))
    scores = {
        "squared_error": (replicated - estimate) ** 2,
        "coverage": np.abs(predictive.cdf(replicated) - 0.5) < 0.4,
        "log_score": predictive.logpdf(replicated) + np.log(rep_se),
        "seen_rate": replicated * np.sign(estimate) / rep_se > CUTOFF,
    }
    probability = stats.norm.sf(CUTOFF * rep_se, np.abs(estimate), predictive.std())
    scores["rate_gap"] = probability - scores["seen_rate"]
    result = zs.evaluate(pairs, "flat", level=0.8)
    for name, values in scores.items():
        assert_allclose(result.loc["flat", name], values.mean())
        assert_allclose(result.loc["flat", f"{name}_se"], stats.sem(values))
    assert_allclose(
        result.forecasts[["percentile", "prob_replicate"]].T,
        [predictive.cdf(replicated), probability],
    )
    assert result.loc["flat", ["relative_error", "replication"]].tolist() == [1, "exact"]


@pytest.mark.parametrize("replication", [zs.Replication(), zs.Replication(0.7, 0.5)], ids=str)
def test_the_true_prior_is_calibrated_and_best_even_after_selection(replication):
    pairs = simulate_pairs(5000, replication.slope, replication.heterogeneity)
    priors = ["flat", "normal(0, 5)", "cochrane"]
    result = zs.evaluate(pairs, priors, replication=replication, significant=True)
    truth, flat = result.loc["cochrane"], result.loc["flat"]
    assert truth["pairs"] == (np.abs(pairs["estimate"] / pairs["se"]) > CUTOFF).sum()
    assert truth["log_score_gap"] == 0
    assert result["squared_error"].idxmin() == "cochrane"
    assert abs(truth["coverage"] - 0.95) < 3 * truth["coverage_se"]
    assert abs(truth["rate_gap"]) < 3 * truth["rate_gap_se"] < flat["rate_gap"]
    assert flat["log_score_gap"] < -3 * flat["log_score_gap_se"]
    percentiles = result.forecasts.query("prior == 'cochrane'")["percentile"]
    assert stats.kstest(percentiles, "uniform").pvalue > 0.01


def test_calibration_bins_have_wilson_intervals():
    result = pickle.loads(pickle.dumps(zs.evaluate(simulate_pairs(200), ["flat", "cauchy"])))
    table = result.calibration(4)
    assert table["pairs"].tolist() == [50] * 8
    assert_allclose(table.groupby("prior")["forecast"].mean(), result["forecast_rate"])
    assert table["forecast"][:4].is_monotonic_increasing
    for row in table.itertuples():
        interval = stats.binomtest(round(50 * row.seen), 50).proportion_ci(method="wilson")
        assert_allclose([row.lower, row.upper], interval, atol=1e-12)


def test_duplicates_within_a_cluster_leave_standard_errors_unchanged():
    pairs = simulate_pairs(50).assign(rep_lab=range(50))
    once, thrice = (
        zs.evaluate(pd.concat([pairs] * n), "cauchy", cluster="rep_lab") for n in (1, 3)
    )
    assert_allclose(thrice.filter(like="_se"), once.filter(like="_se"), atol=1e-6)


def test_priors_are_labelled_and_may_be_on_the_effect():
    pairs = simulate_pairs(20).assign(se=0.5)
    result = zs.evaluate(pairs, ["normal(0, 2)"] * 2, effect_priors={"mine": zs.Normal(0, 1)})
    assert result.index.tolist() == ["normal(0, 2)", "normal(0, 2) (2)", "mine"]
    assert_allclose(result["log_score"], result.loc["mine", "log_score"])


def test_a_grouped_fit_gives_each_pair_its_own_prior():
    class ByKind:
        def priors_for(self, studies, group):
            kinds = studies.source["kind"].to_numpy()
            return [(zs.as_prior(kind), np.flatnonzero(kinds == kind)) for kind in set(kinds)]

    parts = [
        simulate_pairs(400, 0.6, 0.3, p).assign(kind=p) for p in ("normal(0, 1)", "normal(0, 5)")
    ]
    apart = [zs.evaluate(part, part["kind"][0])["log_score"].item() for part in parts]
    together = zs.evaluate(pd.concat(parts), ByKind())
    assert together["log_score"].item() == pytest.approx(np.mean(apart))
    assert zs.fit_replication(pd.concat(parts), ByKind()).slope == pytest.approx(0.6, abs=0.06)


@pytest.mark.parametrize(("slope", "heterogeneity"), [(1, 0), (0.7, 0.5), (1.2, 1.5)])
def test_fit_recovers_parameters_from_significant_originals(slope, heterogeneity):
    pairs = simulate_pairs(1200, slope, heterogeneity).query("abs(estimate / se) > 1.96")
    fit = zs.fit_replication(pairs, "cochrane")
    assert fit.slope_interval[0] <= slope <= fit.slope_interval[1] < slope + 0.3
    low, high = fit.heterogeneity_interval
    assert low <= heterogeneity <= high < heterogeneity + 0.3
    assert f"from {len(pairs)} pairs" in repr(fit)

    def compute_score(slope, heterogeneity):
        replication = zs.Replication(slope, abs(heterogeneity))
        return zs.evaluate(pairs, "cochrane", replication=replication)["log_score"].item()

    steps = [(0.01, 0), (-0.01, 0), (0, 0.01), (0, -0.01)]
    nearby = [compute_score(fit.slope + a, fit.heterogeneity + b) for a, b in steps]
    assert compute_score(fit.slope, fit.heterogeneity) > max(nearby)


def test_negative_slope_warns():
    with pytest.warns(zs.ZshrinkWarning, match="how signs are coded"):
        assert zs.fit_replication(simulate_pairs(50, slope=-1), "cochrane").slope == 0


def test_the_replication_projects(real_data):
    result = zs.evaluate(real_data / "corpora/replication_pairs.csv", ["flat", "cauchy"])
    assert_allclose(result["squared_error"], [0.131, 0.090], atol=5e-4)
    rates = result[["coverage", "forecast_rate", "seen_rate"]]
    assert_allclose(rates, [[0.74, 0.83, 0.50], [0.86, 0.68, 0.50]], atol=5e-3)


def test_independent_model_is_calibrated_on_the_replication_projects(real_data):
    path = real_data / "corpora/replication_pairs.csv"
    row = zs.evaluate(path, "cauchy", replication="independent").iloc[0]
    assert abs(row["rate_gap"]) < 0.06 < row["forecast_rate_exact"] - row["seen_rate"]
    assert row["coverage"] >= 0.92


def test_alpha_sets_what_counts_as_significant():
    pairs = simulate_pairs(300)
    row = zs.evaluate(pairs, "cochrane", significant=True, alpha=0.005).iloc[0]
    assert row["pairs"] == (np.abs(pairs["estimate"] / pairs["se"]) > stats.norm.isf(0.0025)).sum()
    assert abs(row["rate_gap"]) < 3 * row["rate_gap_se"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pairs: zs.evaluate(pairs), "Give the priors"),
        (lambda pairs: zs.evaluate(pairs, "flat", level=95), "level must be between"),
        (lambda pairs: zs.evaluate(pairs, "flat", cluster="lab"), "no column 'lab'"),
        (lambda pairs: zs.evaluate(pairs[:1], "flat"), "at least 2 pairs"),
        (lambda pairs: zs.evaluate(pairs, "flat").calibration(0), "bins must be"),
        (lambda pairs: zs.fit_replication(pairs[:9]), "at least 10 usable pairs, not 9"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(zs.InputError, match=message):
        call(simulate_pairs(20))
