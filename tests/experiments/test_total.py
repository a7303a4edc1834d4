import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zshrink as zs

RNG = np.random.default_rng(1)
SE = RNG.lognormal(-2, 0.5, 200)
TESTS = pd.DataFrame({"estimate": RNG.normal(0, 1.5 * SE), "se": SE}, index=RNG.permutation(200))
WINS = TESTS["estimate"] > 1.645 * TESTS["se"]


class FitWithDraws:
    """Stands for a corpus fit whose draws are mixtures of two normals."""

    sds = np.array([0.5, 2])
    weights = np.random.default_rng(2).dirichlet([8, 8], 400)
    prior = zs.NormalMixture(weights.mean(axis=0), 0, sds)

    def priors_for(self, studies, group):
        return [(self.prior, np.arange(len(studies)))]

    def prior_draws_for(self, studies, group):
        return [(self.weights, np.zeros(2), self.sds, np.arange(len(studies)))]


def assert_matches_draws(total, draws, tolerance=0.04):
    """`tolerance` is in SDs; 0.04 is 4 Monte Carlo errors of a limit from 80,000 normal draws."""
    expected = [draws.mean(), draws.std(), *np.quantile(draws, [0.025, 0.975])]
    assert total.tolist() == pytest.approx(expected, abs=tolerance * draws.std())


@pytest.mark.parametrize("count", [1, 7, 200])
def test_normal_prior_matches_the_closed_form(count):
    tests = TESTS.iloc[:count]
    total = zs.estimate_total_effect(tests, effect_prior="normal(0, 0.1)", level=0.9)
    factor = 0.01 / (0.01 + tests["se"] ** 2)
    expected = stats.norm(factor @ tests["estimate"], np.sqrt(factor @ tests["se"] ** 2))
    values = [expected.mean(), expected.std(), *expected.interval(0.9)]
    assert total.tolist() == pytest.approx(values, abs=2e-4 * expected.std())


@pytest.mark.parametrize("prior", ["trial-registries", "cauchy", "half-normal(2)"])
def test_one_row_has_its_own_skewed_interval(prior):
    tests = pd.DataFrame({"estimate": [0.4], "se": [0.2]})
    row = zs.shrink(tests, snr_prior=prior).loc[
        0, ["post_mean", "post_sd", "post_lower", "post_upper"]
    ]
    # The grid has 128 cells to an SD.
    assert zs.estimate_total_effect(tests, snr_prior=prior).tolist() == pytest.approx(
        row.tolist(), abs=1e-3
    )


def sample_effects(prior, size, rng):
    rows = TESTS[WINS].itertuples(index=False)
    return np.array([zs.posterior(*row, snr_prior=prior).rvs(size, rng) for row in rows])


def test_fading_effects_agree_with_simulation():
    rng = np.random.default_rng(3)
    effects = sample_effects("cochrane", 80_000, rng)
    options = {"snr_prior": "cochrane", "rows": WINS}
    assert_matches_draws(
        zs.estimate_total_effect(TESTS, **options, persistence=0.6), 0.6 * effects.sum(axis=0)
    )
    total = zs.estimate_total_effect(TESTS, **options, persistence=zs.Replication(0.6, 0.3))
    # The variation in persistence is added as a normal, which omits its skewness.
    assert_matches_draws(total, (effects * rng.normal(0.6, 0.3, effects.shape)).sum(axis=0), 0.15)


def test_interval_includes_the_uncertainty_of_the_prior():
    fit = FitWithDraws()
    total, fixed = (
        zs.estimate_total_effect(TESTS, snr_prior=p, rows=WINS) for p in (fit, fit.prior)
    )
    means = [
        zs.shrink(TESTS[WINS], snr_prior=zs.NormalMixture(weights, 0, fit.sds))["post_mean"].sum()
        for weights in fit.weights
    ]
    # z is rounded to 0.1 for this part.
    assert total["sd"] ** 2 - fixed["sd"] ** 2 == pytest.approx(np.var(means), rel=0.03)
    assert total["lower"] < fixed["lower"] < total["mean"] == fixed["mean"]


def test_rows_is_a_mask_aligned_by_index_or_a_column():
    expected = zs.estimate_total_effect(TESTS[WINS])
    marked = TESTS.assign(shipped=WINS.map({True: "Yes ", False: "no"}))
    for rows in (WINS.sort_index(), WINS.to_numpy(), WINS.astype(int).tolist(), "Shipped"):
        pd.testing.assert_series_equal(zs.estimate_total_effect(marked, rows=rows), expected)
    assert zs.estimate_total_effect(TESTS, rows=np.zeros(200, bool)).tolist() == [0] * 4


def test_empty_cells_count_as_not_shipped_only_where_no_row_says_no():
    marks = WINS.map({True: "yes", False: None})
    assert zs.estimate_total_effect(TESTS, rows=marks).equals(zs.estimate_total_effect(TESTS[WINS]))
    with pytest.raises(zs.InputError, match="row 3 is empty"):
        zs.estimate_total_effect(TESTS[:3], rows=["yes", "no", None])


def test_total_lift_sums_the_mean_lifts():
    tests = pd.DataFrame(
        [[680, 26_290, 760, 25_510], [300, 9000, 350, 9000]],
        columns=["control_events", "control_size", "treatment_events", "treatment_size"],
    )
    rng = np.random.default_rng(4)
    rates = rng.beta(
        tests.iloc[:, ::2], tests.iloc[:, 1::2].to_numpy() - tests.iloc[:, ::2], (80_000, 2, 2)
    )
    total = zs.estimate_total_effect(tests, snr_prior="flat", quantity="lift")
    assert total["mean"] == pytest.approx(zs.shrink(tests, snr_prior="flat")["lift_mean"].sum())
    # The interval treats each lift as linear in its log odds ratio.
    assert_matches_draws(total, (rates[..., 1] / rates[..., 0] - 1).sum(axis=1), 0.12)


def test_unusable_selected_row_is_reported():
    with pytest.warns(zs.ZshrinkWarning) as caught:
        zs.estimate_total_effect(pd.DataFrame({"estimate": [1, 2], "se": [1, 0]}))
    assert "The total omits 1 row" in str(caught[-1].message)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (TESTS, {"rows": [0, 5, 7]}, "True or False for each of the 200 rows"),
        (TESTS, {"rows": np.arange(200)}, "must be marked True or False"),
        (TESTS, {"rows": WINS.set_axis(range(1, 201))}, "index of rows differs"),
        (TESTS, {"persistence": 70}, "persistence must be from 0 to 1"),
        (TESTS, {"quantity": "lift"}, "needs the arms"),
        (pd.DataFrame({"z": [2.5, 3.0]}), {}, "needs a signed estimate and its se"),
        (TESTS[:2].assign(measure=["MD", "SMD"]), {}, "one effect measure"),
    ],
)
def test_bad_input_is_refused(source, options, message):
    with pytest.raises(zs.InputError, match=message):
        zs.estimate_total_effect(source, **options)
