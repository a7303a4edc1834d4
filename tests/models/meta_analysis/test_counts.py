from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import zshrink as zs
from zshrink.models.meta_analysis.counts import CountLikelihood, build_cells

pytestmark = pytest.mark.filterwarnings("ignore:.*neither arm has events")
RARE_EVENTS = Path(__file__).with_name("rare_events.csv")
TABLES = [(0, 100, 3, 1000), (4, 30, 0, 25), (30, 300, 41, 290), (12, 12, 9, 12)]


@pytest.mark.parametrize("measure", ["OR", "RR", "IRR"])
@pytest.mark.parametrize("counts", TABLES, ids=str)
def test_random_effect_integral_agrees_with_a_dense_grid(measure, counts):
    array = np.array(counts, float)
    study = CountLikelihood(measure, array[None], np.zeros(1), np.ones(1)).studies[0]
    count_measure, cells = build_cells(measure, array)
    z = np.linspace(-12, 12, 24001)
    rng = np.random.default_rng(1)
    for mu, tau in ((0.2, 0.0), (-0.5, 0.1), (1.0, 0.7), (0.0, 3.0)):
        theta = mu + tau * z
        density = np.exp(count_measure.compute_log_likelihood(theta, cells)) * stats.norm.pdf(z)
        total = integrate.simpson(density, z)
        actual = study.compute_log_marginal(np.array([mu]), np.array([tau]))
        # The rule has 21 nodes, and is least accurate at a kink, and for a one-sided likelihood
        # at a large tau.
        assert actual.item() == pytest.approx(np.log(total), abs=2e-3 if tau < 1 else 0.02)
        draws = study.draw_effects(np.full(4000, mu), np.full(4000, tau), rng)
        expected = integrate.simpson(density * theta, z) / total
        assert draws.mean() == pytest.approx(expected, abs=4 * draws.std() / 4000**0.5 + 1e-9)


def test_rare_events_have_the_exact_conditional_posterior():
    overview = zs.pool(RARE_EVENTS, mu="flat", tau=0, method="exact").overview().iloc[0]
    assert overview["studies"] == 20
    assert overview[["pooled", "lower", "upper"]].tolist() == pytest.approx(
        [1.93, 0.77, 4.13], abs=0.005
    )


@pytest.mark.parametrize(("measure", "null"), [("OR", 1), ("RR", 1), ("RD", 0)])
def test_rare_events_in_unequal_arms_show_no_false_effect(measure, null):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"treatment_total": [100] * 600, "control_total": 1000})
    for arm in ("treatment", "control"):
        table[f"{arm}_events"] = rng.binomial(table[f"{arm}_total"], 0.002)
    studies = zs.read_studies(table, measure=measure)
    default, normal = (
        zs.pool(studies, likelihood=likelihood, method="exact", draws=10).overview().iloc[0]
        for likelihood in (None, "normal")
    )
    assert default["lower"] < null < default["upper"]
    assert not normal["lower"] < null < normal["upper"]


def test_person_time_has_the_conditional_poisson_posterior():
    table = pd.DataFrame({"x1i": [3, 0, 5], "t1i": [100.5, 50, 20], "x2i": [4, 2, 9]})
    fit = zs.pool(table.assign(t2i=2 * table["t1i"]), mu="flat", tau=0, method="exact")
    probability = stats.beta(8, 15).ppf([0.5, 0.025, 0.975])
    expected = 2 * probability / (1 - probability)
    np.testing.assert_allclose(fit.overview()[["pooled", "lower", "upper"]].iloc[0], expected, 1e-3)


def test_flat_prior_is_refused_when_one_arm_has_no_events(count_table):
    table = count_table.assign(treatment_events=0)
    with pytest.raises(zs.InputError, match="flat prior on mu gives no posterior"):
        zs.pool(table, mu="flat")
    assert zs.pool(table, method="exact").overview()["upper"].item() < 0.2


def test_counts_that_stan_samples_slowly_use_quadrature(count_table):
    assert not zs.pool(pd.concat([count_table] * 8)).has_draws
    assert not zs.pool(count_table.iloc[[0, 1, 4]], tau="log-normal(1, 2)").has_draws


@pytest.mark.stan
@pytest.mark.parametrize(
    ("measure", "options"),
    [
        ("OR", {}),
        ("OR", {"tau": 0, "mu": "uniform(-0.3, 2)"}),
        ("RR", {}),
        ("RR", {"mu": "half-normal(1)", "tau": "half-cauchy(1)"}),
    ],
    ids=str,
)
def test_stan_agrees_with_quadrature(count_table, measure, options):
    fit = zs.pool(zs.read_studies(count_table, measure=measure), seed=1, **options)
    assert fit.check()["ok"].all()


@pytest.mark.stan
def test_rows_without_counts_keep_a_normal_likelihood(count_table):
    table = pd.concat([count_table, pd.DataFrame({"OR": [3.0], "lower": [2.0], "upper": [4.5]})])
    fit = zs.pool(table.reset_index(drop=True), seed=1)
    assert fit.model.counts.has_counts.tolist() == [True] * 7 + [False]
    assert fit.check()["ok"].all()


@pytest.mark.stan
def test_multilevel_regression_of_large_counts_agrees_with_the_normal_model(nested_table):
    risk = 1 / (1 + np.exp(-nested_table["estimate"]))
    table = nested_table[["study", "dose"]].assign(
        treatment_events=(600 * risk).round(), treatment_total=600, control_events=300
    )
    table["control_total"] = 600
    exact = zs.pool(table, moderators="dose", seed=1).summary()
    normal = zs.pool(table, moderators="dose", likelihood="normal", method="exact").summary()
    # 4 Monte Carlo errors, at an effective sample size of 1,600.
    np.testing.assert_array_less(abs(exact["mean"] - normal["mean"]), 0.1 * normal["sd"])
    np.testing.assert_allclose(exact["sd"], normal["sd"], rtol=0.12)
    with pytest.raises(zs.InputError, match="not available for counts with moderators"):
        zs.pool(table, moderators="dose", method="exact")
