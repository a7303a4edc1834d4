import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import zshrink as zs

NAMES = ["<script>$x_$", "events", "a/b; target += 1;", 7]
TABLE = pd.DataFrame(
    [[0, 0, 1, 2, 5, 20], [1, 0, 0, 1, 0, 20], [0, 1, 1, 5, 9, 12], [0, 2, 0, 3, 4, 9]] * 2,
    columns=[*NAMES, "y", "n"],
).assign(events=[0, 0, 1, 2, 3, 1, 0, 1])


def fit_table(predictors=NAMES, **options):
    return zs.fit_logistic(TABLE, outcome="y", trials="n", predictors=predictors, seed=1, **options)


@pytest.fixture(scope="module")
def sampled():
    return fit_table()


@pytest.mark.stan
def test_names_stay_text_and_out_of_stan(sampled):
    assert sampled.summary().index.tolist() == ["intercept", *map(str, NAMES)]
    assert "<script>" not in sampled._repr_html_() + sampled.stan_code


@pytest.mark.stan
@pytest.mark.parametrize("options", [{}, {"method": "mode"}, {"prior": "jeffreys"}], ids=str)
def test_save_and_load_round_trip(options, tmp_path):
    original = fit_table(NAMES[:2], **options)
    loaded = zs.load(original.save(tmp_path / "fit.nc"))
    assert repr(loaded) == repr(original)
    assert loaded.parameter_priors == original.parameter_priors
    pd.testing.assert_frame_equal(loaded.odds_ratios(), original.odds_ratios())


@pytest.mark.stan
def test_pointwise_densities(sampled):
    beta = sampled.idata["posterior"]["beta"].values[1, 5]
    p = special.expit(beta[0] + TABLE[NAMES] @ beta[1:])
    expected = stats.binom.logpmf(TABLE["y"], TABLE["n"], p)
    np.testing.assert_allclose(sampled.log_likelihood_draws()[1, 5], expected)
    # log-F(2, 2) is the logistic distribution.
    assert sampled.log_prior_draws()[1, 5] == pytest.approx(stats.logistic.logpdf(beta[1:]).sum())


@pytest.mark.stan
def test_odds_ratios_are_the_medians_and_limits(sampled):
    draws = sampled.idata["posterior"]["beta"].sel(coefficient="7")
    expected = np.exp(np.quantile(draws, [0.5, 0.1, 0.9]))
    np.testing.assert_allclose(sampled.odds_ratios(level=0.8).loc["7"], expected)


@pytest.mark.stan
def test_an_empty_cell_is_named_and_has_no_exact_check(sampled):
    assert "no bound on '<script>$x_$' (" in sampled.findings()[-1]
    with pytest.raises(zs.InputError, match="one coefficient"):
        sampled.check()


def test_the_printout_says_what_each_prior_claims_per_unit():
    claims = fit_table([7, "events"], prior={"events": "cauchy(0, 1)"}, method="mode").findings()[
        :2
    ]
    assert claims[0].endswith("odds ratio per unit of 7 is 0.0256 to 39.")
    assert claims[1].endswith("odds ratio per unit of events is 3.03e-06 to 330,000.")


def test_pseudo_records_avoid_name_collisions():
    records = fit_table("events", prior=zs.LogF(1, 3, 1, 0.5), method="mode").pseudo_records()
    assert records.to_dict("records") == [
        {"intercept": 0, "events": 2, "events_": 0.5, "trials": 2, "offset": -2}
    ]


def test_only_log_f_priors_have_pseudo_records():
    with pytest.raises(zs.InputError, match="Only log-F"):
        fit_table(prior={7: "normal(0, 1)"}, method="mode").pseudo_records()
