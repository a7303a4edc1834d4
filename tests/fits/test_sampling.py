import numpy as np
import pytest

import zshrink as zs
from zshrink.engine.run import run_optimizer, run_sampler
from zshrink.fits.sampling import check_sampler_settings

RATE_PROGRAM = """
data { int y; }
parameters { real<lower=0> rate; }
model { rate ~ gamma(2, 1); y ~ poisson(rate); }
"""


@pytest.mark.parametrize(
    ("function", "keyword", "suggestion"),
    [(zs.fit_sample, "likelyhood", "likelihood"), (zs.pool, "adapt_detla", "adapt_delta")],
)
def test_a_mistyped_keyword_names_the_public_function(function, keyword, suggestion):
    message = rf"'{keyword}' for {function.__name__}\(\)\. Did you mean '{suggestion}'"
    with pytest.raises(zs.InputError, match=message):
        function([1, 2, 3], **{keyword: 1})


def fit_rate(**options):
    return zs.fit_stan(RATE_PROGRAM, {"y": 3}, seed=1, **options)


@pytest.mark.stan
@pytest.mark.parametrize(
    "options",
    [
        {"adapt_engaged": False, "step_size": 0.3},
        {"adapt_engaged": False, "iter_warmup": 0, "step_size": (0.3, 0.3, 0.2, 0.2)},
        {"thin": None, "inits": None, "adapt_delta": None},
        {"thin": np.int64(2), "metric": "dense_e", "max_treedepth": 8, "parallel_chains": 1},
        {"adapt_init_phase": 50, "adapt_metric_window": 30, "adapt_step_size": 40, "timeout": 60},
        {"inits": 0},
        {"inits": 0.5, "show_progress": False},
    ],
    ids=str,
)
def test_sampler_options_give_the_posterior_and_are_saved(options, tmp_path):
    fit = zs.load(fit_rate(**options).save(tmp_path / "fit.nc"))
    row = fit.summary().loc["rate"]
    # The posterior is gamma(5, 2).
    assert row["mean"] == pytest.approx(2.5, abs=4 * row["sd"] / row["ess_bulk"] ** 0.5)
    assert {k for k, value in options.items() if value is not None} <= set(fit.record.sampler)


@pytest.mark.stan
def test_adaptation_can_be_switched_off_in_a_model_that_tunes_it():
    fit = zs.fit_study(2, 1, snr_prior="normal(0, 1)", adapt_engaged=False, step_size=0.5, seed=1)
    assert np.unique(fit.get_array("sample_stats", "step_size")).tolist() == [0.5]


@pytest.mark.stan
@pytest.mark.parametrize("form", ["dict", "tuple", "path", "text", "paths"])
def test_chains_start_at_inits_in_any_form(form, tmp_path):
    path = tmp_path / "inits.json"
    path.write_text('{"rate": 40}')
    values = {"rate": np.float64(40)}
    forms = {"dict": values, "tuple": (values,) * 4, "path": path, "text": str(path)}
    settings = check_sampler_settings(fit_rate, 1, 4, 10, {"inits": forms.get(form, [path] * 4)})
    frozen = {"adapt_engaged": False, "iter_warmup": 0, "step_size": 1e-9, "max_treedepth": 1}
    code = fit_rate(**settings.options).record.stan_code
    data = {"y": 3, "zshrink_prior_only": 0}
    run = run_sampler(code, data, seed=1, draws=10, **settings.options, **frozen)
    np.testing.assert_allclose(run.variables["rate"], 40, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thin": 0}, "thin must be a whole number"),
        ({"adapt_delta": "high"}, "adapt_delta must be a finite number"),
        ({"metric": "euclidean"}, "metric must be one of"),
        ({"adapt_engaged": "no"}, "adapt_engaged must be one of"),
        ({"adapt_engaged": False, "adapt_delta": 0.9}, "adapt_delta has no effect"),
        ({"iter_warmup": 0}, "Add adapt_engaged=False"),
        ({"step_size": [0.1, 0.2]}, "step_size must be one number, or one for each of the 4"),
        ({"inits": ({}, {})}, "inits has 2 entries"),
        ({"inits": "absent.json"}, "Can't read inits"),
        ({"inits": {"mean": 1}}, "inits names 'mean', but the program"),
        ({"timeout": -1}, "timeout must be above 0"),
    ],
)
def test_an_invalid_sampler_option_is_refused_by_name(options, message):
    with pytest.raises(zs.InputError, match=message):
        zs.fit_study(2, 1, snr_prior="normal(0, 1)", **options)


@pytest.mark.stan
def test_an_optimizer_that_reaches_its_iteration_limit_raises():
    record = fit_rate().record
    assert run_optimizer(record.stan_code, record.stan_data)["rate"] == pytest.approx(2)
    with pytest.raises(zs.ConvergenceError, match="iteration limit"):
        run_optimizer(record.stan_code, record.stan_data, iter=1)
