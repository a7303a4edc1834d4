import arviz_stats
import numpy as np
import pytest
from scipy import stats

import zshrink as zs
from zshrink.models.sample.inputs import build_sample_model
from zshrink.models.sample.stan_program import build_sample_program

SIX = np.array([-2, -1, 0, 1, 2, 15.0])
PRIORS = {"mu": "normal(0, 10)", "sigma": "half-normal(10)"}


def sample_program(code, data):
    run = zs.compile_stan(code).sample(
        data, seed=1, iter_sampling=5000, adapt_delta=0.95, show_progress=False
    )
    return {name: x.reshape(4, -1) for name, x in run.stan_variables().items()}


def compute_mean_error(draws):
    return float(arviz_stats.mcse(draws))


@pytest.mark.stan
def test_the_program_samples_the_exact_posterior_from_the_users_values():
    fit = zs.fit_sample(SIX, method="exact", **PRIORS)
    assert fit.stan_data["value"].tolist() == SIX.tolist()
    draws = sample_program(fit.stan_code, fit.stan_data)
    for name, expected in fit.summary()["mean"].items():
        assert abs(draws[name].mean() - expected) < 4 * compute_mean_error(draws[name])


@pytest.mark.stan
def test_editing_one_line_gives_the_laplace_posterior():
    mu, sigma = np.linspace(-40, 40, 1601)[:, None], np.linspace(0.1, 50, 500)
    mass = stats.laplace.pdf(SIX[:, None, None], mu, sigma).prod(axis=0)
    mass *= stats.norm.pdf(mu, 0, 10) * stats.halfnorm.pdf(sigma, 0, 10)
    expected = (mass * mu).sum() / mass.sum()
    assert round(expected, 2) == 0.62

    normal = zs.fit_sample(SIX, method="exact", **PRIORS)
    code = normal.stan_code.replace("value ~ normal(", "value ~ double_exponential(")
    laplace = zs.fit_sample(SIX, likelihood="laplace", seed=1, draws=5000, **PRIORS)
    assert laplace.stan_code == code
    for draws in (sample_program(code, normal.stan_data)["mu"], laplace.parameter_draws["mu"]):
        assert abs(draws.mean() - expected) < 4 * compute_mean_error(draws)


@pytest.mark.stan
def test_the_contaminated_program_samples_the_fits_posterior():
    options = {"outlier_scale": "uniform(0, 20)", "outlier_scale_min": 2}
    fit = zs.fit_sample(
        SIX, mu="log-f(2, 2)", precision="gamma(2, 4)", likelihood="contaminated", seed=1, **options
    )
    draws = sample_program(fit.stan_code, fit.stan_data)
    for name, expected in fit.parameter_draws.items():
        error = np.hypot(compute_mean_error(draws[name]), compute_mean_error(expected))
        assert abs(draws[name].mean() - expected.mean()) < 4 * error


@pytest.mark.parametrize(
    ("df", "lines"),
    [
        (2.5, ["real df = 2.5;"]),
        ("gamma(2, 0.1)", ["real df = 1 + df_excess;", "df_excess ~ gamma(2, 0.1);"]),
    ],
)
def test_the_student_t_program_states_its_df(df, lines):
    model = build_sample_model("flat", "flat", likelihood="student-t", df=df)
    code, _ = build_sample_program(model, SIX)
    expected = {*lines, "real<lower=0> sigma;", "value ~ student_t(df, mu, sigma);"}
    assert expected <= {line.strip() for line in code.splitlines()}


def test_the_longest_program_has_at_most_40_lines():
    mu = zs.NormalMixture(np.full(50, 0.02), np.arange(50), 1)
    model = build_sample_model(mu, None, "log-student-t(5, 0, 1)", "contaminated")
    code, data = build_sample_program(model, SIX)
    assert len(code.splitlines()) <= 40
    assert data["mu_means"] == list(range(50))
