"""One contract for every family, with SciPy as the second route."""

import copy
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import zshrink as zs
from zshrink.priors.parsing import FAMILIES


class LogitBeta:
    """The log-F from SciPy's beta prime, whose log it is."""

    def __init__(self, m, n, loc=0, scale=1):
        self.odds, self.loc, self.scale = stats.betaprime(m / 2, n / 2), loc, scale

    def logpdf(self, x):
        t = (x - self.loc) / self.scale
        return self.odds.logpdf(np.exp(t)) + t - np.log(self.scale)

    def cdf(self, x):
        return self.odds.cdf(np.exp((x - self.loc) / self.scale))

    def sf(self, x):
        return self.odds.sf(np.exp((x - self.loc) / self.scale))

    def mean(self):
        return self.loc + self.scale * self.odds.expect(np.log)

    def std(self):
        square = self.odds.expect(lambda odds: np.log(odds) ** 2)
        return self.scale * math.sqrt(square - self.odds.expect(np.log) ** 2)


class FoldedT:
    """The half-t from SciPy's F, whose square root it is."""

    def __init__(self, df, scale):
        t, f = stats.t(df, scale=scale), stats.f(1, df, scale=scale**2)
        self.logpdf = lambda x: t.logpdf(x) + math.log(2)
        self.cdf = lambda x: f.cdf(x**2)
        self.sf = lambda x: f.sf(x**2)
        self.mean = lambda: t.expect(abs)
        self.std = lambda: math.sqrt(t.var() - self.mean() ** 2)


class LogT:
    def __init__(self, *parameters):
        t = stats.t(*parameters)
        self.logpdf = lambda x: t.logpdf(np.log(x)) - np.log(x)
        self.cdf = lambda x: t.cdf(np.log(x))
        self.sf = lambda x: t.sf(np.log(x))
        self.mean = self.std = lambda: math.inf


class Mixture:
    def __init__(self, weights, means, sds):
        parts = [stats.Normal(mu=mean, sigma=sd) for mean, sd in zip(means, sds, strict=True)]
        mixture = stats.Mixture(parts, weights=weights)
        self.logpdf, self.cdf, self.sf = mixture.logpdf, mixture.cdf, mixture.ccdf
        self.mean, self.std = mixture.mean, mixture.standard_deviation


COMPONENTS = [0.2, 0.5, 0.3], [-1.0, 0.0, 4.0], [0.1, 1.0, 3.0]
CASES = {
    zs.Normal(-1, 2): stats.norm(-1, 2),
    zs.Cauchy(0.5, 0.001): stats.cauchy(0.5, 0.001),
    zs.StudentT(3, 1, 0.5): stats.t(3, 1, 0.5),
    zs.StudentT(1.5, 0, 2): stats.t(1.5, 0, 2),
    zs.LogF(2, 2): stats.logistic(),
    zs.LogF(3, 7, -1, 2): LogitBeta(3, 7, -1, 2),
    zs.NormalMixture(*COMPONENTS): Mixture(*COMPONENTS),
    zs.HalfNormal(2): stats.halfnorm(scale=2),
    zs.HalfCauchy(0.5): stats.halfcauchy(scale=0.5),
    zs.Gamma(0.3, 2): stats.gamma(0.3, scale=0.5),
    zs.Exponential(4): stats.expon(scale=0.25),
    zs.Laplace(1, 2): stats.laplace(1, 2),
    zs.Uniform(0, 10): stats.uniform(0, 10),
    zs.HalfStudentT(3, 2): FoldedT(3, 2),
    zs.InverseGamma(3, 2): stats.invgamma(3, scale=2),
    zs.InverseGamma(0.5, 2): stats.invgamma(0.5, scale=2),
    zs.LogNormal(-1, 0.5): stats.lognorm(0.5, scale=math.exp(-1)),
    zs.LogStudentT(5, -1.7, 1.3): LogT(5, -1.7, 1.3),
}
proper = pytest.mark.parametrize("prior", CASES, ids=str)
every = pytest.mark.parametrize("prior", [*CASES, zs.Flat()], ids=str)
TAILS = np.array([1e-12, 1e-4, 0.025, 0.3, 0.5])


def test_every_family_is_tested():
    assert {prior.family for prior in CASES} | {"flat"} == set(FAMILIES)


@proper
def test_methods_match_scipy(prior):
    reference, low, high = CASES[prior], prior.ppf(TAILS), prior.isf(TAILS)
    x = np.r_[low, high]
    assert_allclose(prior.logpdf(x), reference.logpdf(x), rtol=1e-9, atol=1e-12)
    assert_allclose(prior.pdf(x), np.exp(reference.logpdf(x)), rtol=1e-8)
    assert_allclose(prior.cdf(x), reference.cdf(x), rtol=1e-9)
    # Next to a uniform's upper bound, floats resolve a probability to only 2e-16.
    resolution = 2e-16 if np.isfinite(prior.support[1]) else 0
    assert_allclose(prior.sf(x), reference.sf(x), rtol=1e-9, atol=resolution)
    assert_allclose([reference.cdf(low), reference.sf(high)], [TAILS, TAILS], 1e-8, resolution)
    # The reference moments of the log-F come from numerical integration.
    assert_allclose([prior.mean(), prior.std()], [reference.mean(), reference.std()], rtol=1e-6)
    assert_allclose([*prior.interval(), prior.median()], [low[2], high[2], low[4]], atol=1e-12)


@proper
def test_bounds_shapes_and_missing_values(prior):
    assert prior.ppf([0, 1]).tolist() == list(prior.support) == prior.isf([1, 0]).tolist()
    assert prior.cdf([-np.inf, np.inf]).tolist() == [0, 1] == prior.sf([np.inf, -np.inf]).tolist()
    assert prior.pdf([-np.inf, np.inf, prior.support[0] - 1]).tolist() == [0, 0, 0]
    for method in (prior.pdf, prior.logpdf, prior.cdf, prior.sf, prior.ppf, prior.isf):
        assert isinstance(method(0.3), float)
        assert method(np.full((2, 3), 0.3)).shape == (2, 3)
        assert method([]).shape == (0,)
        assert np.isnan(method(np.nan))
    with pytest.raises(zs.InputError, match="from 0 to 1"):
        prior.ppf(95)


@proper
def test_draws_are_seeded_and_follow_the_distribution(prior):
    draws = prior.rvs(2000, rng=1)
    assert np.array_equal(draws, prior.rvs(2000, rng=1))
    assert stats.kstest(draws, CASES[prior].cdf).pvalue > 0.001


@proper
def test_symmetric_means_about_zero(prior):
    x = np.array([0.1, 1, 3])
    assert prior.symmetric == np.allclose(prior.pdf(x), prior.pdf(-x), rtol=1e-9, atol=0)


@every
def test_a_distribution_is_an_immutable_value(prior, tmp_path):
    prior.save(tmp_path / "prior.json")
    copies = [
        zs.as_prior(str(prior)),
        zs.as_prior(repr(prior)),
        zs.load(tmp_path / "prior.json"),
        pickle.loads(pickle.dumps(prior)),
        copy.deepcopy(prior),
    ]
    assert {prior, *copies} == {prior}
    assert all(prior != other for other in CASES if other is not prior)
    with pytest.raises(AttributeError, match="can't be changed"):
        prior.scale = 1


@pytest.mark.parametrize("bad", [math.nan, math.inf, "1", None, True, 10**400, 0, -1])
@pytest.mark.parametrize("prior", [p for p in CASES if p.family != "normal-mixture"], ids=str)
def test_a_bad_scale_is_refused_by_name(prior, bad):
    name = list(prior.parameters)[-1]
    with pytest.raises(zs.InputError, match=f"^{name} must be"):
        type(prior)(**prior.parameters | {name: bad})


@pytest.mark.parametrize("prior", [*CASES, zs.Flat()], ids=str)
def test_tail_indices_are_the_slopes_of_the_log_density(prior):
    def compute_slope(x):
        return (prior.logpdf(np.e * x) - prior.logpdf(x)) if prior.pdf(x) > 0 else np.nan

    # The log-t's slopes converge only as (df + 1) / log x.
    tolerance = 0.05 if prior.family == "log-student-t" else 1e-9
    for index, slope in (
        (prior.tail_index, -1 - compute_slope(1e60)),
        (prior.origin_index, 1 + compute_slope(1e-60)),
    ):
        assert (
            (not slope < 100) if np.isinf(index) else slope == pytest.approx(index, abs=tolerance)
        )


def test_breakpoints_are_bounds_and_kinks():
    priors = [zs.Normal(0, 1), zs.Gamma(2, 1), zs.Laplace(3, 1), zs.Uniform(-1, 2)]
    assert [prior.breakpoints for prior in priors] == [(), (0,), (3,), (-1, 2)]


def test_a_uniform_has_no_mass_outside_its_bounds():
    prior = zs.Uniform(-1, 3)
    assert prior.pdf([-1.1, -1, 3, 3.1]).tolist() == [0, 0.25, 0.25, 0]
    assert prior.cdf([-2, 0, 4]).tolist() == [0, 0.25, 1]
    assert zs.Uniform(-2, 2).symmetric


def test_the_flat_prior_has_only_a_density():
    assert zs.Flat().pdf([-1e300, 2]).tolist() == [1, 1]
    with pytest.raises(zs.InputError, match="improper"):
        zs.Flat().interval()


def test_far_tails_keep_full_precision():
    assert zs.Cauchy(0, 1).logpdf(1e200) == pytest.approx(-400 * math.log(10) - math.log(math.pi))
    assert zs.LogF(2, 2).cdf(-500) == pytest.approx(special.expit(-500), rel=1e-10, abs=0)
    assert zs.LogF(2, 2).isf(1e-200) == pytest.approx(200 * math.log(10))
    assert zs.StudentT(1, 0, 1).ppf(1e-200) == pytest.approx(zs.Cauchy(0, 1).ppf(1e-200))


@pytest.mark.parametrize(("m", "odds_ratio"), [(1, 648), (2, 39), (5, 7.1)])
def test_log_f_intervals_match_greenland_and_mansournia(m, odds_ratio):
    assert math.exp(zs.LogF(m, m).interval()[1]) == pytest.approx(odds_ratio, rel=0.007)  # 2 digits


@pytest.mark.parametrize("family", [zs.Normal, zs.LogF])
@given(low=st.floats(-5, 5), width=st.floats(0.01, 100), level=st.floats(0.5, 0.999))
def test_from_interval_round_trips(family, low, width, level):
    actual = family.from_interval(low, low + width, level).interval(level)
    assert_allclose(actual, [low, low + width], atol=1e-7 * width)


@pytest.mark.parametrize("family", [zs.Normal, zs.LogF])
def test_from_interval_refuses_bad_limits(family):
    with pytest.raises(zs.InputError, match="low must be below high"):
        family.from_interval(1, -1)
    with pytest.raises(zs.InputError, match="level must be between 0 and 1"):
        family.from_interval(-1, 1, 95)
