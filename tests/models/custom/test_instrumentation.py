"""What is derived from each form of model block. Only the Stan compiler's front end runs."""

import pytest

import zshrink as zs
from zshrink.engine.syntax import inspect_program
from zshrink.models.custom.instrumentation import instrument_program
from zshrink.models.custom.statements import parse_model, read_priors

pytestmark = pytest.mark.stan

ALL = {"lprior", "log_lik", "y_rep"}


def build_program(model, outcome="vector[N] y", scale="real<lower=0> sigma", rest=""):
    return f"""
    data {{ int N; {outcome}; array[N] int n; matrix[N, 2] X; }}
    transformed data {{ vector[N] x = X[:, 1]; }}
    parameters {{ real mu; {scale}; vector[2] beta; }}
    model {{ {model} }}
    {rest}"""


@pytest.mark.parametrize(
    ("model", "outcome", "expected"),
    [
        ("y ~ student_t(4, mu + X * beta, sigma);", "vector[N] y", ALL),
        ("y ~ normal(mu, sigma);", "real y", ALL),
        ("for (b in beta) b ~ normal(0, 1); y ~ normal(x, 1);", "array[N] real y", ALL),
        ("if (N > 3) y ~ normal(mu, 1); else y ~ cauchy(mu, 1);", "vector[N] y", ALL),
        ("y ~ binomial_logit(n, X * beta);", "array[N] int y", ALL),
        ("y ~ binomial_logit_glm(n, X, mu, beta);", "array[N] int y", ALL),
        ("y ~ normal_id_glm(X, mu, beta, sigma);", "vector[N] y", ALL),
        (
            "for (i in 1:N) { target += log_mix(0.1, normal_lpdf(y[i] | mu, 9), "
            "normal_lpdf(y[i] | mu, 1)); }",
            "vector[N] y",
            {"lprior", "log_lik"},
        ),
        ("y[1:2] ~ normal(mu, sigma);", "vector[N] y", {"lprior"}),
        ("y ~ multi_normal(x, X * X');", "vector[N] y", {"lprior"}),
    ],
)
def test_quantities_are_derived_where_they_are_defined(model, outcome, expected):
    code = build_program(f"mu ~ normal(0, 1); {model}", outcome)
    instrumented = instrument_program(code, parse_model(code), "y")
    assert set(inspect_program(instrumented)["generated quantities"]) == expected


@pytest.mark.parametrize(
    "model",
    [
        "log(y) ~ normal(mu, sigma);",
        "y ~ normal(mu, sigma); x ~ normal(mu, 1);",
        "y ~ normal(mu, sigma); target += -log(sigma);",
        "y ~ normal(mu, sigma) T[0, ];",
        "mu ~ normal(0, 1);",
    ],
)
def test_nothing_is_derived_if_a_term_is_ambiguous(model):
    assert parse_model(build_program(model)) is None


def test_the_users_own_log_lik_is_kept():
    rest = "generated quantities { real log_lik = 7; }"
    code = build_program("y ~ normal(mu, sigma);", rest=rest)
    instrumented = instrument_program(code, parse_model(code), "y")
    assert instrumented.count("log_lik") == 1


@pytest.mark.parametrize(
    ("declaration", "statement", "expected"),
    [
        ("real<lower=0> sigma", "sigma ~ student_t(3, 0, 2.5);", zs.HalfStudentT(3, 2.5)),
        ("real<lower=0> sigma", "target += gamma_lpdf(sigma | 2, 1);", zs.Gamma(2, 1)),
        ("real<lower=1, upper=3> sigma", "sigma ~ uniform(1, 3);", zs.Uniform(1, 3)),
        ("real<lower=0> sigma", "sigma ~ normal(1, 2);", None),
        ("real<lower=1> sigma", "sigma ~ exponential(1);", None),
        ("real<lower=0> sigma", "sigma ~ normal(0, N);", None),
        ("real<lower=0> sigma", "if (N > 1) sigma ~ normal(0, 1);", None),
    ],
)
def test_a_prior_is_recognized_only_if_its_bounds_match(declaration, statement, expected):
    code = build_program(f"{statement} y ~ normal(mu, sigma);", scale=declaration)
    assert read_priors(parse_model(code), code).get("sigma") == expected
