import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import zshrink as zs
from zshrink.models.sample.exact import NormalPosterior
from zshrink.models.sample.inputs import build_sample_model

SIX = np.array([-2, -1, 0, 1, 2, 15.0])
PROBABILITIES = np.array([0.025, 0.5, 0.975])


def build_posterior(values, mu, sigma=None, precision=None):
    return NormalPosterior(build_sample_model(mu, sigma, precision), np.asarray(values, float))


def evaluate_on_grid(values, mu_density, sigma_density, mus, sigmas):
    """The joint posterior at the midpoints of a rectangular grid, unnormalized."""
    mu, sigma = ((edges[1:] + edges[:-1]) / 2 for edges in (mus, sigmas))
    likelihood = stats.norm.pdf(values[:, None, None], mu[:, None], sigma).prod(axis=0)
    areas = np.outer(np.diff(mus), np.diff(sigmas))
    return likelihood * np.outer(mu_density(mu), sigma_density(sigma)) * areas


@pytest.mark.parametrize(
    ("mu", "mu_reference", "low"),
    [
        (zs.Normal(1, 2), stats.norm(1, 2), -15),
        (zs.Cauchy(-3, 0.5), stats.cauchy(-3, 0.5), -25),
        (zs.HalfNormal(3), stats.halfnorm(0, 3), 0),
        (zs.Gamma(2, 0.5), stats.gamma(2, 0, 2), 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_quantiles_agree_with_a_rectangular_grid(mu, mu_reference, low):
    edges = {"mu": np.linspace(low, 25, 801), "sigma": np.linspace(1, 25, 601)}
    mass = evaluate_on_grid(SIX, mu_reference.pdf, stats.expon(0, 1).pdf, *edges.values())
    exact = build_posterior(SIX, mu, zs.Exponential(1)).marginals
    for axis, name in enumerate(edges):
        cdf = np.r_[0, mass.sum(axis=1 - axis).cumsum()] / mass.sum()
        expected = np.interp(PROBABILITIES, cdf, edges[name])
        assert exact[name].ppf(PROBABILITIES) == pytest.approx(
            expected, abs=3e-3
        )  # the grid's error


@pytest.mark.parametrize(
    ("priors", "mu_reference", "sigma_density", "limits"),
    [
        (("uniform(3, 4)", "uniform(2, 6)"), stats.uniform(3, 1), np.ones_like, [3, 4, 2, 6]),
        (
            ("laplace(1, 2)", "log-normal(1, 0.3)"),
            stats.laplace(1, 2),
            stats.lognorm(0.3, 0, np.e).pdf,
            [-15, 17, 1, 20],
        ),
        (("normal(0, 1)", None, "uniform(0.01, 1)"), stats.norm(), lambda x: x**-3, [-7, 7, 1, 10]),
    ],
    ids=["uniform", "laplace", "uniform precision"],
)
def test_bounded_and_nonsmooth_priors_agree_with_a_rectangular_grid(
    priors, mu_reference, sigma_density, limits
):
    edges = {"mu": np.linspace(*limits[:2], 801), "sigma": np.linspace(*limits[2:], 601)}
    mass = evaluate_on_grid(SIX, mu_reference.pdf, sigma_density, *edges.values())
    exact = build_posterior(SIX, *priors).marginals
    for axis, name in enumerate(edges):
        cdf = np.r_[0, mass.sum(axis=1 - axis).cumsum()] / mass.sum()
        expected = np.interp(PROBABILITIES, cdf, edges[name])
        assert exact[name].ppf(PROBABILITIES) == pytest.approx(expected, abs=3e-3)  # as above


def test_ties_shift_a_log_normal_prior_on_sigma_by_their_number():
    """With mu integrated out, n ties multiply the prior by sigma^(1 - n)."""
    exact = build_posterior(np.zeros(25), "flat", "log-normal(0, 1)").marginals["sigma"]
    assert np.log(exact.ppf(PROBABILITIES)) == pytest.approx(
        stats.norm(-24).ppf(PROBABILITIES), abs=1e-4
    )


def test_marginal_likelihood_ratio_matches_a_rectangular_grid():
    grid = np.linspace(-8, 8, 301), np.linspace(0.2, 14, 501)
    densities = stats.norm().pdf, stats.halfnorm(0, 2).pdf
    expected = np.log(
        evaluate_on_grid(SIX, *densities, *grid).sum()
        / evaluate_on_grid(SIX[:5], *densities, *grid).sum()
    )
    whole, rest = (build_posterior(x, "normal(0, 1)", "half-normal(2)") for x in (SIX, SIX[:5]))
    assert whole.log_marginal_likelihood - rest.log_marginal_likelihood == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("size", [4, 50, 1_000_000])
def test_quadrature_under_a_very_wide_prior_matches_the_conjugate_posterior(size):
    values = np.random.default_rng(1).normal(3, 2, size)
    wide, flat = (
        build_posterior(values, mu, precision="gamma(1, 3)").marginals
        for mu in ("normal(0, 1e8)", "flat")
    )
    assert isinstance(flat["mu"], zs.StudentT)
    for name, marginal in flat.items():
        assert wide[name].mean() == pytest.approx(marginal.mean(), abs=1e-6 * marginal.std())
        assert wide[name].std() == pytest.approx(marginal.std(), rel=2e-3)  # rounding, at a million
        assert wide[name].ppf(PROBABILITIES) == pytest.approx(
            marginal.ppf(PROBABILITIES), abs=1e-4 * marginal.std()
        )


def test_two_narrow_modes_are_both_found():
    """mu is near the data with a small sigma, or near the prior with a large one."""
    values = 31.7 + np.tile([-1.0, 1.0], 75)
    exact = build_posterior(values, "normal(0, 1)", "flat").marginals
    edges = np.linspace(-1, 36, 1851), np.geomspace(0.6, 50, 701)
    mu, sigma = ((x[1:] + x[:-1]) / 2 for x in edges)
    squares = 150 * (1 + (mu[:, None] - 31.7) ** 2)
    log_mass = -149 * np.log(sigma) - squares / (2 * sigma**2) - mu[:, None] ** 2 / 2
    mass = np.exp(log_mass - log_mass.max()).sum(axis=1)
    assert 0.3 < mass[mu > 18].sum() / mass.sum() < 0.7
    assert exact["mu"].mean() == pytest.approx(mass @ mu / mass.sum(), rel=1e-4)


def test_divergent_moments_are_infinite():
    exact = build_posterior([1, 2], "flat", "half-cauchy(1)").marginals
    assert np.isfinite(exact["sigma"].mean())
    assert exact["sigma"].std() == exact["mu"].std() == np.inf


def test_the_lattice_follows_the_posterior():
    posterior = build_posterior(SIX, "cauchy(0, 1)", "half-normal(5)")
    for name, draws in posterior.generate_lattice(4000).items():
        marginal = posterior.marginals[name]
        # One lattice cell in the tail is about 0.01 SD wide; independent draws would err by 0.05.
        assert np.quantile(draws, PROBABILITIES) == pytest.approx(
            marginal.ppf(PROBABILITIES), abs=0.03 * marginal.std()
        )


@given(
    st.lists(st.integers(-50, 50), min_size=1, max_size=8, unique=True),
    st.integers(-12, 12),
    st.sampled_from([0, 1e3, -1e7]),
)
def test_the_posterior_is_location_and_scale_equivariant(values, power, offset):
    unit, values = 10.0**power, np.array(values, float)
    original = build_posterior(values, zs.Normal(0, 10), zs.HalfNormal(10)).marginals
    priors = zs.Normal(unit * offset, unit * 10), zs.HalfNormal(unit * 10)
    transformed = build_posterior(unit * (values + offset), *priors).marginals
    assert transformed["mu"].mean() / unit - offset == pytest.approx(
        original["mu"].mean(), abs=1e-5
    )
    assert transformed["sigma"].mean() / unit == pytest.approx(original["sigma"].mean(), rel=1e-5)
