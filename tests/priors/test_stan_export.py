import numpy as np
import pytest

import zshrink as zs
from zshrink.engine.run import run_sampler
from zshrink.priors.parsing import FAMILIES

PRIORS = [
    zs.Flat(),
    zs.Normal(-0.5, 2),
    zs.Cauchy(-1, 1e-5),
    zs.StudentT(3, 1, 0.5),
    zs.LogF(1, 5, -0.5, 2),
    zs.NormalMixture([1, 0], [-1, 0], [3, 0]),
    zs.as_prior("education"),
    zs.as_prior("cochrane-signed").with_heavy_tail(),
    zs.HalfNormal(2),
    zs.HalfCauchy(0.5),
    zs.Gamma(1e-4, 1e-4),
    zs.Exponential(3),
    zs.Laplace(1, 0.5),
    zs.Uniform(-1000, 3e9),
    zs.HalfStudentT(3, 2),
    zs.InverseGamma(2, 3),
    zs.LogNormal(-1, 2),
    zs.LogStudentT(5, -1, 2),
]
PROGRAM = """
functions {{
{functions}
}}
data {{ vector[4] x; vector[4] se; }}
parameters {{ real beta; }}
model {{ beta ~ zshrink_prior(0.5); 1 ~ normal(beta, 0.5); }}
generated quantities {{ array[{count}, 4] real actual = {{{calls}}}; }}
"""
CALLS = "{p#_lpdf(x[1]), p#_lpdf(x[2] | se[2]), p#_lpdf(x[2:]), p#_lpdf(x[2:] | se[2:])}"


@pytest.mark.stan
def test_exported_priors_compile_and_have_their_densities():
    assert {prior.family for prior in PRIORS} == set(FAMILIES)
    functions = [prior.to_stan(f"p{i}") for i, prior in enumerate(PRIORS)]
    code = PROGRAM.format(
        functions="".join([*functions, zs.as_prior("cochrane").to_stan()]),
        count=len(PRIORS),
        calls=", ".join(CALLS.replace("#", str(i)) for i in range(len(PRIORS))),
    )
    x, se = np.array([-1.5, 1e-9, 0.7, 2000]), np.array([1, 0.1, 2, 30])
    run = run_sampler(code, {"x": x, "se": se}, seed=1, chains=1, draws=4000).variables
    for prior, actual in zip(PRIORS, run["actual"][0, 0], strict=True):
        unscaled = prior.logpdf(x)
        scaled = prior.logpdf(x / se) - np.log(se)
        expected = unscaled[0], scaled[1], unscaled[1:].sum(), scaled[1:].sum()
        np.testing.assert_allclose(actual, expected, rtol=1e-10, err_msg=str(prior))
    exact = zs.posterior(1, 0.5, snr_prior="cochrane").mean()
    assert run["beta"].mean() == pytest.approx(exact, abs=0.05)  # 4 Monte Carlo errors


def test_the_source_is_credited_in_ascii():
    code = zs.as_prior("education").to_stan()
    assert "Wiecek 2026" in code
    assert code.isascii()


@pytest.mark.parametrize("name", ["", "2nd", "my prior", "a(); //", "é", None])
def test_a_name_must_be_an_identifier(name):
    with pytest.raises(zs.InputError, match="A Stan name is"):
        zs.Normal(0, 1).to_stan(name)


def test_point_masses_and_posteriors_are_refused():
    with pytest.raises(zs.InputError, match="point mass"):
        zs.NormalMixture([0.5, 0.5], 0, [0, 1]).to_stan()
    with pytest.raises(zs.InputError, match="no closed form"):
        zs.posterior(2, 1).to_stan()
