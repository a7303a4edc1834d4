import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special

import zshrink as zs

COUNTS = {"control": (68, 2629), "treatment": (91, 2551)}
COLUMNS = ["lift", "lift_lower", "lift_upper", "prob_win", "expected_loss", "expected_loss_control"]
COLUMNS += ["lift_mean"]
MEANS = {"control": (20.1, 35, 9000), "treatment": (21.3, 50, 6000)}


def test_a_flat_prior_agrees_with_simulated_beta_posteriors():
    rng = np.random.default_rng(1)
    control, treatment = rng.beta(680, 25_610, 10**6), rng.beta(700, 24_810, 10**6)
    row = zs.shrink(control=(680, 26_290), treatment=(700, 25_510), snr_prior="flat").iloc[0]
    expected = [
        *np.quantile(treatment / control - 1, [0.5, 0.025, 0.975]),
        np.mean(treatment > control),
        np.maximum(control - treatment, 0).mean(),
        np.maximum(treatment - control, 0).mean(),
        np.mean(treatment / control - 1),
    ]
    # The log odds ratio of two betas is only nearly normal.
    assert row[COLUMNS].tolist() == pytest.approx(expected, rel=0.01)


def integrate_columns(posterior, compute_arms, limit):
    """The losses and the mean lift, by quadrature; `compute_arms` gives control and treatment."""

    def integrate_function(function, low, high):
        return integrate.quad(lambda x: function(*compute_arms(x)) * posterior.pdf(x), low, high)[0]

    return {
        "expected_loss": integrate_function(np.subtract, -limit, 0),
        "expected_loss_control": -integrate_function(np.subtract, 0, limit),
        "lift_mean": integrate_function(lambda c, t: t / c - 1, -limit, limit),
        "prob_win": posterior.sf(0),
    }


def test_counts_agree_with_quadrature_over_the_posterior():
    def compute_rates(effect):
        def compute_excess(log_odds):
            return 2629 * special.expit(log_odds) + 2551 * special.expit(log_odds + effect) - 159

        log_odds = optimize.brentq(compute_excess, -20, 20)
        return special.expit([log_odds, log_odds + effect])

    row = zs.shrink(**COUNTS).iloc[0]
    expected = integrate_columns(zs.posterior(**COUNTS), compute_rates, 3)
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)
    assert 0 < row["lift"] < row["lift_mean"] < (91 / 2551) / (68 / 2629) - 1


@pytest.mark.parametrize("prior", ["cauchy", "trial-registries"])
def test_means_agree_with_quadrature_over_the_posterior(prior):
    precisions = np.array([9000 / 35**2, 6000 / 50**2])
    weight = precisions[1] / precisions.sum()
    center = np.average([20.1, 21.3], weights=precisions)
    row = zs.shrink(**MEANS, snr_prior=prior).iloc[0]
    posterior = zs.posterior(**MEANS, snr_prior=prior)
    effects = posterior.ppf((np.arange(4000) + 0.5) / 4000)
    lifts = effects / (center - weight * effects)
    expected = {
        "expected_loss": np.maximum(-effects, 0).mean(),
        "expected_loss_control": np.maximum(effects, 0).mean(),
        "lift_mean": lifts.mean(),
        "lift": np.median(lifts),
        "prob_win": posterior.sf(0),
    }
    # The midpoint rule over quantiles truncates the tails.
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=5e-3)


def test_a_control_mean_near_zero_has_losses_but_no_lift():
    row = zs.shrink(control=(0.1, 2, 40), treatment=(1, 2, 40)).iloc[0]
    assert row.filter(like="lift").isna().all()
    assert row["expected_loss_control"] - row["expected_loss"] == pytest.approx(row["post_mean"])


@pytest.mark.parametrize("arms", [COUNTS, MEANS, {"control": (880, 990), "treatment": (930, 1000)}])
def test_lift_threshold_at_a_lift_quantile_gives_its_probability(arms):
    upper = zs.shrink(**arms)["lift_upper"].item()
    row = zs.shrink(**arms, lift_threshold=upper).iloc[0]
    assert row["prob_above"] == pytest.approx(0.025, abs=1e-6)
    assert row["threshold"].startswith("lift +")


@pytest.mark.parametrize("threshold", [0.05, 0.2, 0, -0.02])
def test_a_threshold_that_can_only_be_a_lift_is_refused(threshold):
    with pytest.raises(zs.InputError, match=f"lift_threshold={threshold}"):
        zs.shrink(**COUNTS, threshold=threshold)


def test_a_small_odds_ratio_is_a_valid_threshold_for_a_vaccine():
    row = zs.shrink(control=(162, 18_325), treatment=(8, 18_198), threshold=0.3).iloc[0]
    assert row["threshold"] == "odds ratio 0.3"
    assert row["prob_below"] > 0.999


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimate": 1, "se": 1, "lift_threshold": 0.05}, "needs the arms"),
        (COUNTS | {"lift_threshold": -1}, "above -1"),
        (COUNTS | {"lift_threshold": 0.05, "threshold": 1.1}, "not both"),
    ],
)
def test_bad_lift_threshold_is_refused(arguments, message):
    with pytest.raises(zs.InputError, match=message):
        zs.shrink(**arguments)


@pytest.mark.parametrize("measure", ["OR", "RR"])
def test_counts_beside_estimates_give_lifts(measure):
    cells = np.array([[91, 2460], [68, 2561]])
    denominators = cells[:, 1] if measure == "OR" else cells.sum(axis=1)
    variance = np.sum(1 / cells[:, 0] + (1 if measure == "OR" else -1) / denominators)
    table = {
        "estimate": [-np.diff(np.log(cells[:, 0] / denominators)).item()],
        "se": [variance**0.5],
        "control_events": [68],
        "control_size": [2629],
        "treatment_events": [91],
        "treatment_size": [2551],
    }
    row = zs.shrink(pd.DataFrame(table)).iloc[0]
    # The normal likelihood of a risk ratio is close to the exact one at these counts.
    assert row[COLUMNS].tolist() == pytest.approx(
        zs.shrink(**COUNTS).loc[0, COLUMNS].tolist(), rel=0.05
    )


def test_swapping_the_arms_swaps_the_decision():
    row = zs.shrink(**COUNTS).iloc[0]
    swapped = zs.shrink(control=COUNTS["treatment"], treatment=COUNTS["control"]).iloc[0]
    assert swapped["prob_win"] == pytest.approx(1 - row["prob_win"])
    assert swapped["expected_loss"] == pytest.approx(row["expected_loss_control"])
    assert 1 + swapped["lift"] == pytest.approx(1 / (1 + row["lift"]))


def test_a_table_with_an_empty_cell_and_a_bad_row():
    table = pd.DataFrame(
        [[50, 40, 3, 40], [0, 40, 5, 40], [68, 2629, 91, 2551]],
        columns=["control_events", "control_size", "treatment_events", "treatment_size"],
    )
    with pytest.warns(zs.ZshrinkWarning, match="1 of 3 rows"):
        result = zs.shrink(table, snr_prior="cochrane")
    assert result.loc[0, COLUMNS].isna().all()
    assert result.loc[1, "estimate"] == np.inf
    assert np.isnan(result.loc[1, "lift_mean"])
    assert 0 < result.loc[1, "expected_loss"] < result.loc[1, "expected_loss_control"] < 5 / 40
    alone = zs.shrink(**COUNTS, snr_prior="cochrane").iloc[0]
    assert result.loc[2, COLUMNS].tolist() == pytest.approx(alone[COLUMNS].tolist())


def test_person_time_has_a_rate_ratio_and_no_lift():
    table = {
        "treatment_events": [2],
        "treatment_time": [50.5],
        "control_events": [9],
        "control_time": [101],
    }
    result = zs.shrink(pd.DataFrame(table))
    assert result["post_ratio"].item() < 1
    assert "lift" not in result
