import numpy as np
import pytest

import zshrink as zs
from zshrink.models.meta_analysis.inputs import PoolOptions, prepare_analysis
from zshrink.models.meta_analysis.priors import check_prior_options
from zshrink.models.meta_analysis.program import build_program
from zshrink.models.meta_analysis.rows import read_rows


def assert_same_posterior(fit, names):
    run = zs.compile_stan(fit.stan_code).sample(
        fit.stan_data, chains=2, seed=1, adapt_delta=0.95, show_progress=False
    )
    for name in names:
        # Quartiles, because the SD of draws of a heavy-tailed tau doesn't converge.
        expected = np.quantile(fit.get_draws(name), [0.25, 0.5, 0.75])
        actual = np.quantile(run.stan_variable(name), [0.25, 0.5, 0.75])
        # 4 Monte Carlo errors at an effective sample size of 400.
        np.testing.assert_allclose(actual, expected, atol=0.2 * np.ptp(expected))


@pytest.mark.stan
def test_multilevel_regression_program_has_the_fits_posterior(nested_table):
    fit = zs.pool(nested_table, moderators="dose", tau="half-normal(0.5)", method="exact")
    assert "tau_within ~ normal(0, 0.5);" in fit.stan_code
    np.testing.assert_array_equal(fit.stan_data["estimate"], nested_table["estimate"])
    assert_same_posterior(fit, ["mu", "tau", "tau_within"])


@pytest.mark.stan
def test_count_program_has_the_fits_posterior(count_table):
    assert_same_posterior(zs.pool(count_table.drop(5), method="exact"), ["mu", "tau"])


@pytest.mark.stan
def test_bias_program_has_the_fits_posterior(nested_table):
    options = {"mu": "normal(0, 1)", "tau": "half-normal(0.5)", "cluster": False}
    assert_same_posterior(zs.pool(nested_table, adjust_bias=True, **options), ["mu", "tau"])


@pytest.mark.parametrize("measure", ["OR", "RR", "RD"])
@pytest.mark.parametrize(
    "options", [{"tau": 0, "cluster": False}, {"adjust_bias": True}, {"moderators": "dose"}]
)
def test_programs_have_at_most_forty_lines(count_table, measure, options):
    table = count_table.assign(dose=range(7), study=list("abcdeff"), measure=measure)
    defaults = dict.fromkeys(("moderators", "cluster", "likelihood", "direction"))
    settings = defaults | {"adjust_bias": False} | options
    priors = check_prior_options(None, settings.pop("tau", None), None)
    rows = read_rows(zs.read_studies(table), settings["cluster"])
    analysis, _ = prepare_analysis(rows, PoolOptions(priors, **settings), "")
    assert len(build_program(analysis.model)[0].splitlines()) <= 40
