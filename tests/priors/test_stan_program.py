import numpy as np
import pytest

import zshrink as zs
from zshrink.priors.parsing import FAMILIES
from zshrink.priors.stan_program import StanPrior, build_stan_program

STATEMENTS = {
    "flat": "// x has a flat prior",
    "normal(0, 10)": "x ~ normal(0, 10);",
    "cauchy(-1, 3e9)": "x ~ cauchy(-1, 3000000000.0);",
    "student-t(3, 0, 2.5)": "x ~ student_t(3, 0, 2.5);",
    "laplace(1, 2)": "x ~ double_exponential(1, 2);  // laplace",
    "uniform(-1, 5)": "x ~ uniform(-1, 5);",
    "log-f(1, 5, 2)": "x ~ log_f(1, 5, 2, 1);",
    "psychology": "x ~ normal_mixture([0.57, 0.43], [0, 0], [0.7, 4]);",
    "ecology": "x ~ normal_mixture(x_weights, x_means, x_sds);",
    "half-normal(2)": "x ~ normal(0, 2);  // half-normal",
    "half-cauchy(2)": "x ~ cauchy(0, 2);  // half-cauchy",
    "half-student-t(3, 2)": "x ~ student_t(3, 0, 2);  // half-student-t",
    "exponential(2)": "x ~ exponential(2);",
    "gamma(1e-4, 1e-5)": "x ~ gamma(0.0001, 1e-05);",
    "inverse-gamma(2, 3)": "x ~ inv_gamma(2, 3);",
    "log-normal(1, 2)": "x ~ lognormal(1, 2);",
    "log-student-t(5, 1, 2)": "x ~ log_student_t(5, 1, 2);",
}


@pytest.mark.parametrize(("text", "expected"), STATEMENTS.items())
def test_each_prior_is_one_statement(text, expected):
    assert StanPrior(zs.as_prior(text), "x").statement == expected


@pytest.mark.parametrize(
    ("text", "lower", "expected"),
    [
        ("normal(0, 1)", -np.inf, ""),
        ("flat", 0, "<lower=0>"),
        ("gamma(2, 1)", -np.inf, "<lower=0>"),
        ("uniform(0.5, 5)", 0, "<lower=0.5, upper=5>"),
    ],
)
def test_bounds_follow_the_support(text, lower, expected):
    assert StanPrior(zs.as_prior(text), "x", lower=lower).bounds == expected


def test_a_function_is_added_once_to_an_existing_block():
    priors = {name: StanPrior(zs.LogF(2, 2), name) for name in "ab"}
    code, _ = build_stan_program("functions {\n}\ndata {\n}\n$a_prior $b_prior", {}, **priors)
    assert code.count("functions {") == code.count("real log_f_lpdf") == 1


@pytest.mark.stan
def test_the_statements_give_the_priors_densities():
    priors = [zs.as_prior(text) for text in STATEMENTS]
    assert {prior.family for prior in priors} == set(FAMILIES)
    variables = {f"x{i}": StanPrior(prior, f"x{i}", vector=True) for i, prior in enumerate(priors)}
    template = "data {{\n}}\nparameters {{\n{}}}\nmodel {{\n{}}}".format(
        "".join(f"vector${name}_bounds[2] {name};\n" for name in variables),
        "".join(f"${name}_prior\n" for name in variables),
    )
    code, data = build_stan_program(template, {}, **variables)
    model = zs.compile_stan(code)
    # A statement drops constants, so only differences between points are defined.
    points = np.random.default_rng(1).uniform(0.1, 4, (2, len(priors), 2))
    actual = [
        model.log_prob(dict(zip(variables, x, strict=True)), data, jacobian=False, sig_figs=15)
        for x in points
    ]
    expected = sum(prior.logpdf(points[:, i]).sum(axis=1) for i, prior in enumerate(priors))
    difference = actual[1]["lp__"][0] - actual[0]["lp__"][0]
    assert difference == pytest.approx(expected[1] - expected[0], abs=1e-9)
