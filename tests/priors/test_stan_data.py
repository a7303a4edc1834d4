import numpy as np
import pytest

import zshrink as zs
from zshrink.engine.programs import STAN_DIRECTORY
from zshrink.engine.run import run_sampler
from zshrink.priors.parsing import FAMILIES
from zshrink.priors.stan_data import FAMILY_CODES, build_prior_data

PRIORS = [
    zs.Flat(),
    zs.Normal(0.5, 2),
    zs.Cauchy(-1, 0.001),
    zs.StudentT(3, 1, 0.5),
    zs.LogF(1, 5, -0.5, 2),
    zs.NormalMixture([0.3, 0, 0.7], [-1, 0, 2], [0.01, 0, 3]),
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
DENSITIES = """
data {
  int P;
  int prior_width;
  array[P] int prior_family;
  array[P] vector[prior_width] prior_parameters;
  array[P] vector[5] x;
}
generated quantities {
  array[P, 5] real each;
  array[P] real joint;
  for (i in 1:P) {
    joint[i] = prior_lpdf(x[i] | prior_family[i], prior_parameters[i]);
    for (j in 1:5) each[i, j] = prior_lpdf(x[i, j] | prior_family[i], prior_parameters[i]);
  }
}
"""


def test_every_family_has_a_code_and_is_tested():
    assert set(FAMILY_CODES) == set(FAMILIES) == {prior.family for prior in PRIORS}


@pytest.mark.stan
def test_stans_densities_are_pythons():
    points = np.array([-900, -1.001, 1e-9, 0.7, 2000])
    x = np.array([np.abs(points) if prior.support[0] == 0 else points for prior in PRIORS])
    code = f"functions {{\n{(STAN_DIRECTORY / 'functions/priors.stan').read_text()}}}{DENSITIES}"
    data = {"P": len(PRIORS), "x": x, **build_prior_data(PRIORS)}
    run = run_sampler(code, data, seed=1, chains=1, draws=1, iter_warmup=1).variables
    expected = np.array([prior.logpdf(row) for prior, row in zip(PRIORS, x, strict=True)])
    np.testing.assert_allclose(run["each"][0, 0], expected, rtol=1e-10)
    np.testing.assert_allclose(run["joint"][0, 0], expected.sum(axis=1), rtol=1e-10)


def test_rows_are_padded_to_one_width():
    data = build_prior_data([zs.Flat(), zs.Normal(1, 2), zs.HalfNormal(3)])
    assert data["prior_width"] == 2
    assert data["prior_parameters"] == [[0, 0], [1, 2], [3, 0]]


def test_a_point_mass_is_refused():
    with pytest.raises(zs.InputError, match="point mass"):
        build_prior_data([zs.NormalMixture([0.5, 0.5], 0, [0, 1])])
