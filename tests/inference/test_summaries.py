"""Every route to the posterior, against SciPy's distributions and adaptive quadrature."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import zshrink as zs
from zshrink.inference.observations import Observations
from zshrink.inference.summaries import SUMMARIES, summarize_posteriors

CUTOFF = stats.norm.isf(0.025)
SIGNED = zs.as_prior("cochrane-signed")
SPIKE = zs.NormalMixture([0.5, 0.5], 0, [0, 2])


def build_log_f(m, n):
    return lambda x: m / 2 * x - (m + n) / 2 * np.logaddexp(0, x)


def build_student_t(df, loc, scale):
    return lambda x: -(df + 1) / 2 * math.log1p(((x - loc) / scale) ** 2 / df)


def build_mixture(prior):
    logs = np.log(prior.weights / prior.sds)
    return lambda x: np.logaddexp.reduce(logs - 0.5 * ((x - prior.means) / prior.sds) ** 2)


def truncate_at_zero(log_density):
    return lambda x: log_density(x) if x > 0 else -math.inf


# Each prior's log density, up to a constant, written without the package.
FAMILIES = {
    zs.Normal(0.5, 2): lambda x: -((x - 0.5) ** 2) / 8,
    SIGNED: build_mixture(SIGNED),
    zs.Cauchy(0, 1): build_student_t(1, 0, 1),
    zs.Cauchy(0, 0.001): build_student_t(1, 0, 0.001),
    zs.Cauchy(1, 0.3): build_student_t(1, 1, 0.3),
    zs.StudentT(3, 0, 1): build_student_t(3, 0, 1),
    zs.StudentT(200, 0, 0.5): build_student_t(200, 0, 0.5),
    zs.LogF(2, 2): build_log_f(2, 2),
    zs.LogF(1, 9): build_log_f(1, 9),
    zs.HalfNormal(1): truncate_at_zero(lambda x: -x * x / 2),
    zs.HalfCauchy(0.2): truncate_at_zero(build_student_t(1, 0, 0.2)),
    zs.Gamma(3, 2): truncate_at_zero(lambda x: 2 * math.log(x) - 2 * x),
    zs.Gamma(0.5, 1): truncate_at_zero(lambda x: -0.5 * math.log(x) - x),
    zs.Exponential(2): truncate_at_zero(lambda x: -2 * x),
    zs.Laplace(0.5, 0.2): lambda x: -abs(x - 0.5) / 0.2,
    zs.Uniform(-1, 3): lambda x: 0.0 if -1 < x < 3 else -math.inf,
    zs.HalfStudentT(3, 1): truncate_at_zero(build_student_t(3, 0, 1)),
    zs.LogNormal(0, 2): truncate_at_zero(lambda x: -math.log(x) - math.log(x) ** 2 / 8),
    zs.InverseGamma(2, 1): truncate_at_zero(lambda x: -3 * math.log(x) - 1 / x),
    zs.Flat(): lambda x: 0.0,
}


def build_observations(low, high=None, scale=1.0, signed=True):
    low, high, scale, signed = np.broadcast_arrays(
        np.atleast_1d(low).astype(float), low if high is None else high, scale, signed
    )
    return Observations(low, high.astype(float), scale.astype(float), signed)


def summarize_studies(prior, observations, level=0.95, threshold=None):
    limit = (
        None if threshold is None else np.broadcast_to(threshold, len(observations)).astype(float)
    )
    return summarize_posteriors([(prior, np.arange(len(observations)))], observations, level, limit)


def summarize_by_quadpack(log_density, low, high, sign, level=0.95, threshold=0.7):
    """Every summary by QUADPACK, between unit steps and powers of 10 around 0."""
    near_zero = 10.0 ** np.arange(-6, 0)
    edges = np.unique(np.r_[np.arange(math.floor(low), high + 1), 0, near_zero, -near_zero])
    inside = edges[:-1, None] + np.diff(edges)[:, None] * [0.01, 0.5, 0.99]
    logs = [max(map(log_density, points)) for points in inside]
    log_max = max(logs)
    intervals = [
        ends for ends, log in zip(pairwise(edges), logs, strict=True) if log > log_max - 90
    ]

    def integrate_interval(a, b, function=lambda x: 1):
        def evaluate_integrand(x):
            return function(x) * math.exp(log_density(x) - log_max)

        return integrate.quad(evaluate_integrand, a, b, epsabs=1e-14, epsrel=1e-11)[0]

    masses = [integrate_interval(*ends) for ends in intervals]

    def compute_expectation(function):
        return sum(integrate_interval(*ends, function) for ends in intervals) / sum(masses)

    def cdf(x):
        below = (
            mass if b <= x else integrate_interval(a, x) if x - a > 1e-10 else 0
            for (a, b), mass in zip(intervals, masses, strict=True)
            if a < x
        )
        return sum(below) / sum(masses)

    def find_root(function, start=edges[0]):
        return optimize.brentq(function, start, edges[-1] - edges[0], xtol=1e-11)

    mean = compute_expectation(lambda x: x)
    return {
        "mean": mean,
        "sd": math.sqrt(compute_expectation(lambda x: (x - mean) ** 2)),
        "median": find_root(lambda x: cdf(x) - 0.5),
        "lower": find_root(lambda x: cdf(x) - (1 - level) / 2),
        "upper": find_root(lambda x: cdf(x) - (1 + level) / 2),
        "median_size": find_root(lambda x: cdf(x) - cdf(-x) - 0.5, 0),
        "prob_sign": 1 - cdf(0) if sign > 0 else cdf(0),
        "prob_replicate": compute_expectation(lambda x: special.ndtr(sign * x - CUTOFF)),
        "power": compute_expectation(
            lambda x: special.ndtr(x - CUTOFF) + special.ndtr(-x - CUTOFF)
        ),
        "prob_above": 1 - cdf(threshold),
        "prob_below": cdf(threshold),
    }


def assert_agree(actual, expected, tolerance=1e-6):
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], 0, tolerance, err_msg=name)


@pytest.mark.parametrize("prior", FAMILIES, ids=str)
@pytest.mark.parametrize(
    ("z", "scale"), [(0.3, 1), (-3, 1), (5, 1), (40, 1), (-40, 0.5), (2, 30), (7, -0.02)]
)
def test_every_family_agrees_with_independent_quadrature(prior, z, scale):
    def log_density(x):
        return FAMILIES[prior](x * scale) - (x - z) ** 2 / 2

    expected = summarize_by_quadpack(log_density, min(z, 0) - 12, max(z, 0) + 12, np.sign(z))
    assert_agree(
        summarize_studies(prior, build_observations(z, scale=scale), threshold=0.7 * scale),
        expected,
    )


@pytest.mark.parametrize("z", [6.5, 7, 7.5])
def test_bimodal_posterior_under_a_very_narrow_cauchy(z):
    def log_density(x):
        return build_student_t(1, 0, 1e-7)(x) - (x - z) ** 2 / 2

    expected = summarize_by_quadpack(log_density, -12, 20, 1)
    assert_agree(
        summarize_studies(zs.Cauchy(0, 1e-7), build_observations(z), threshold=0.7), expected
    )


@pytest.mark.parametrize(
    ("shape", "rate", "z", "scale"), [(1854, 4.77, 2.62, 0.0425), (1e4, 1e4, 2, 1e-9)]
)
def test_mode_far_from_both_the_prior_and_the_estimate(shape, rate, z, scale):
    def log_density(x):
        return (shape - 1) * math.log(x) - rate * scale * x - (x - z) ** 2 / 2

    expected = summarize_by_quadpack(truncate_at_zero(log_density), 0, 120, 1)
    observations = build_observations(z, scale=scale)
    assert_agree(
        summarize_studies(zs.Gamma(shape, rate), observations, threshold=0.7 * scale), expected
    )


def test_an_estimate_far_outside_the_support_leaves_an_exponential_at_its_edge():
    actual = summarize_studies(zs.HalfCauchy(0.2), build_observations(-1e9, scale=1e-9))
    np.testing.assert_allclose([actual["mean"], actual["sd"]], 1e-9, rtol=1e-6)


@pytest.mark.parametrize("z", [-3, 2])
def test_vague_inverse_gamma_with_an_astronomical_median(z):
    log_density = truncate_at_zero(lambda x: -1.001 * math.log(x) - 0.001 / x - (x - z) ** 2 / 2)
    actual = summarize_studies(zs.InverseGamma(0.001, 0.001), build_observations(z), threshold=0.7)
    assert_agree(actual, summarize_by_quadpack(log_density, 0, 14, np.sign(z)))


def test_an_extreme_level_keeps_its_accuracy():
    level = 1 - 1e-7
    expected = summarize_by_quadpack(
        lambda x: build_student_t(1, 0, 1)(x) - (x - 2) ** 2 / 2, -12, 14, 1, level
    )
    assert_agree(summarize_studies(zs.Cauchy(0, 1), build_observations(2), level, 0.7), expected)


@pytest.mark.parametrize("prior", [SIGNED, zs.Cauchy(0, 1), zs.HalfNormal(1)], ids=str)
@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize(("low", "high"), [(0, 1.96), (1.919, 2.005), (2, 2), (-4, -3)])
def test_bounds_and_unknown_signs_agree_with_independent_quadrature(prior, signed, low, high):
    if not signed:
        low, high = sorted([abs(low), abs(high)])

    def log_density(x):
        log_prior = np.logaddexp(FAMILIES[prior](x), -math.inf if signed else FAMILIES[prior](-x))
        if low == high:
            return log_prior - (x - low) ** 2 / 2
        return log_prior + math.log(max(special.ndtr(high - x) - special.ndtr(low - x), 1e-300))

    expected = summarize_by_quadpack(
        log_density, min(low, 0) - 8, max(high, 0) + 7, np.sign(low + high)
    )
    assert_agree(
        summarize_studies(prior, build_observations(low, high, signed=signed), threshold=0.7),
        expected,
    )


def test_a_lower_bound_alone_agrees_with_independent_quadrature():
    def log_density(x):
        return np.logaddexp(build_mixture(SIGNED)(x), build_mixture(SIGNED)(-x)) + special.log_ndtr(
            x - 3.29
        )

    actual = summarize_studies(
        SIGNED, build_observations(3.29, np.inf, signed=False), threshold=0.7
    )
    assert_agree(actual, summarize_by_quadpack(log_density, -8, 60, 1))


def test_one_sided_bound_keeps_the_heavy_tail_of_the_prior():
    cauchy = summarize_studies(zs.Cauchy(0, 1), build_observations(3, np.inf))
    assert cauchy["mean"] == cauchy["sd"] == np.inf
    total = integrate.quad(lambda x: stats.cauchy.pdf(x) * special.ndtr(x - 3), -9, np.inf)[0]
    assert cauchy["upper"] == pytest.approx(stats.cauchy.isf(0.025 * total), abs=1e-6)

    def compute_moment(k):
        return integrate.quad(lambda x: x**k * stats.t.pdf(x, 3) * special.ndtr(x - 3), -9, np.inf)[
            0
        ]

    t = summarize_studies(zs.StudentT(3, 0, 1), build_observations(3, np.inf))
    assert t["mean"] == pytest.approx(compute_moment(1) / compute_moment(0), abs=1e-6)
    assert t["sd"] ** 2 + t["mean"] ** 2 == pytest.approx(
        compute_moment(2) / compute_moment(0), abs=1e-5
    )


@pytest.mark.parametrize("z", [-1e6, -40, 0.1, 300, 1e9])
def test_half_normal_gives_a_truncated_normal_at_extreme_z(z):
    actual = summarize_studies(zs.HalfNormal(1), build_observations(z))
    if z == -1e6:  # an exponential, where SciPy's truncated normal loses all precision
        np.testing.assert_allclose([actual["mean"], actual["sd"]], 1e-6, rtol=1e-6)
        return
    exact = stats.truncnorm(-z / 2 / 0.5**0.5, np.inf, z / 2, 0.5**0.5)
    lower, upper = exact.interval(0.95)
    assert_agree(actual, {"mean": exact.mean(), "sd": exact.std(), "lower": lower, "upper": upper})


def test_cauchy_does_not_shrink_a_huge_z():
    actual = summarize_studies(zs.Cauchy(0, 1), build_observations(1e9))
    assert_agree(actual, {"mean": 1e9, "sd": 1, "lower": 1e9 - CUTOFF, "upper": 1e9 + CUTOFF})


def test_a_point_mass_counts_to_neither_side():
    actual = summarize_studies(SPIKE, build_observations(1), threshold=0)
    slab = stats.norm.pdf(1, 0, 5**0.5) / (stats.norm.pdf(1, 0, 5**0.5) + stats.norm.pdf(1))
    slab_posterior = stats.norm(0.8, 0.8**0.5)
    assert actual["median"] == actual["median_size"] == 0
    expected = {
        "prob_sign": slab * slab_posterior.sf(0),
        "prob_below": slab * slab_posterior.cdf(0),
    }
    assert_agree(actual, expected | {"upper": slab_posterior.isf(0.025 / slab)})


@pytest.mark.parametrize("prior", [SPIKE, zs.NormalMixture([0.3, 0.7], [1, 0], [0, 1])], ids=str)
def test_narrow_bounds_give_the_conjugate_answer_with_a_point_mass(prior):
    assert_agree(
        summarize_studies(prior, build_observations(1 - 1e-4, 1 + 1e-4)),
        summarize_studies(prior, build_observations(1)),
    )


TABLE_PRIORS = [SIGNED, SPIKE, zs.as_prior("ecology"), zs.Cauchy(0, 0.001), zs.HalfNormal(1)]


@pytest.mark.parametrize("prior", TABLE_PRIORS, ids=lambda prior: str(prior)[:30])
@pytest.mark.parametrize("on_effect", [False, True])
def test_interpolated_tables_agree_with_studies_taken_a_few_at_a_time(prior, on_effect):
    rng = np.random.default_rng(1)
    z = np.r_[0, 1e-9, 3e4, 3 * rng.standard_normal(30_000)]
    se = np.exp(rng.uniform(-0.6, 0, z.size))
    observations, limit = (
        build_observations(z, scale=se if on_effect else 1),
        0.4 / (1 if on_effect else se),
    )
    limit = np.broadcast_to(limit, z.shape)
    table = summarize_studies(prior, observations, threshold=limit)
    for rows in np.arange(400).reshape(10, 40):
        few = summarize_studies(prior, observations.take(rows), threshold=limit[rows])
        assert_agree({name: table[name][rows] for name in few}, few)


def test_many_distinct_bounds_agree_with_studies_taken_singly():
    low = np.tile(np.linspace(0, 6, 300), 2)
    table = summarize_studies(SIGNED, build_observations(low, low + 0.1, signed=False))
    for row in (0, 77, 599):
        single = summarize_studies(
            SIGNED, build_observations(low[row], low[row] + 0.1, signed=False)
        )
        assert_agree({name: table[name][row] for name in single}, single)


def test_each_group_gets_its_own_prior():
    rng = np.random.default_rng(2)
    z = 2 * rng.standard_normal(700)
    observations = build_observations(np.abs(z), np.abs(z) + 0.2 * (z > 3), signed=z > -1)
    priors = [SIGNED, SPIKE, zs.NormalMixture([1], 0, [3]), zs.as_prior("cochrane")]
    groups = np.split(rng.permutation(699), [5, 6, 100])
    table = summarize_posteriors(list(zip(priors, groups, strict=True)), observations, 0.9)
    for prior, rows in zip(priors, groups, strict=True):
        alone = summarize_studies(prior, observations.take(rows), 0.9)
        assert_agree({name: table[name][rows] for name in alone}, alone)
    assert np.isnan(table["mean"][699])


@given(
    prior=st.sampled_from(list(FAMILIES)),
    z=st.floats(-60, 60),
    log_scale=st.floats(-12, 12),
    level=st.floats(0.01, 0.9999),
)
def test_summaries_are_coherent_and_mirror_with_the_prior(prior, z, log_scale, level):
    actual = summarize_studies(prior, build_observations(z, scale=math.exp(log_scale)), level, 0)
    assert np.isfinite([actual[name] for name in SUMMARIES]).all()
    assert actual["lower"] < actual["median"] < actual["upper"]
    assert abs(actual["mean"] - actual["median"]) <= actual["sd"]
    assert actual["prob_above"] + actual["prob_below"] == pytest.approx(1)
    assert 0 <= actual["prob_replicate"] <= actual["power"] <= 1
    mirrored = summarize_studies(
        prior, build_observations(-z, scale=-math.exp(log_scale)), level, 0
    )
    same = {name: actual[name] for name in ("sd", "median_size", "prob_sign", "prob_replicate")}
    assert_agree(mirrored, same | {"mean": -actual["mean"], "lower": -actual["upper"]})


@pytest.mark.parametrize("means", [0, [0, 0.5, 0]], ids=["symmetric", "asymmetric"])
def test_many_priors_interpolated_together_agree_with_the_closed_form(means):
    rng = np.random.default_rng(3)
    priors = [zs.NormalMixture(w, means, [0, 1, 4]) for w in rng.dirichlet([2, 2, 2], 12)]
    z = np.r_[0, 3 * rng.standard_normal(12_000)]
    index = rng.integers(len(priors), size=z.size)
    parts = [(prior, np.flatnonzero(index == k)) for k, prior in enumerate(priors)]
    table = summarize_posteriors(parts, build_observations(z), 0.95, np.full(z.size, 0.7))
    for row in range(30):
        exact = zs.posterior(z[row], 1, snr_prior=priors[index[row]])
        positive, negative = exact.sf(0), exact.cdf(-1e-300)
        expected = {
            "mean": exact.mean(),
            "lower": exact.ppf(0.025),
            "upper": exact.ppf(0.975),
            "prob_positive": positive,
            "prob_sign": np.interp(np.sign(z[row]), [-1, 1], [negative, positive]),
            "prob_above": exact.sf(0.7),
        }
        assert_agree({name: values[row] for name, values in table.items()}, expected)
