import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zshrink as zs
from zshrink.models.sample.compression import compress_sample
from zshrink.models.sample.inputs import build_sample_model

SIX = np.array([-2, -1, 0, 1, 2, 15.0])
REASONABLE = {"mu": zs.Normal(0, 1), "sigma": zs.HalfNormal(2)}
VAGUE = {"mu": zs.Normal(0, 100), "precision": zs.Gamma(1e-4, 1e-4)}
COLUMNS = ["mean", "lower", "upper"]


def fit_exactly(values, **priors):
    return zs.fit_sample(values, method="exact", **priors)


def assert_means_match(fit, expected):
    """Within 4 Monte Carlo errors."""
    table = fit.summary().loc[list(expected)]
    errors = table["sd"] / np.sqrt(table["ess_bulk"])
    assert ((table["mean"] - pd.Series(expected)).abs() < 4 * errors).all()


def test_the_six_points_under_the_reasonable_priors():
    table = fit_exactly(SIX, **REASONABLE).summary()
    assert table.loc["mu", [*COLUMNS, "sd"]].tolist() == pytest.approx(
        [0.5512, -1.219, 2.292, 0.8953], abs=5e-4
    )
    assert table.loc["sigma", COLUMNS].tolist() == pytest.approx([4.7588, 3.341, 6.653], abs=5e-4)


def test_the_six_points_under_the_vague_priors():
    table = fit_exactly(SIX, **VAGUE).summary()
    assert table.loc["mu", COLUMNS].tolist() == pytest.approx([2.497, -4.09, 9.08], abs=5e-3)
    assert table.loc["sigma", COLUMNS].tolist() == pytest.approx([7.473, 3.923, 15.40], abs=5e-3)


def test_the_vague_gamma_depends_on_the_units():
    limits = (fit_exactly(SIX / unit, **VAGUE).summary().loc["mu"] * unit for unit in (1, 1000))
    original, rescaled = (row["upper"] - row["lower"] for row in limits)
    assert rescaled / original == pytest.approx(1.4, abs=0.05)


def test_an_offset_of_ten_million_loses_no_digits_even_in_print():
    original = fit_exactly(SIX, **REASONABLE).summary()[COLUMNS]
    fit = fit_exactly(SIX + 1e7, mu=zs.Normal(1e7, 1), sigma=zs.HalfNormal(2))
    assert np.allclose(fit.summary()[COLUMNS].sub([1e7, 0], axis=0), original, atol=1e-6)
    assert "10000000.55" in repr(fit)


def test_priors_and_levels_change_the_result():
    narrow, wide = (fit_exactly(SIX, mu="normal(0, 1)", sigma=zs.HalfNormal(sd)) for sd in (2, 20))
    assert wide.summary().loc["sigma", "mean"] > narrow.summary().loc["sigma", "mean"] + 2
    assert (narrow.summary(level=0.9)["upper"] < narrow.summary()["upper"]).all()


@pytest.mark.stan
@pytest.mark.parametrize("priors", [REASONABLE, VAGUE], ids=["reasonable", "vague"])
def test_stan_fits_the_six_points_at_the_first_attempt(priors):
    fit = zs.fit_sample(SIX, seed=1, **priors)
    assert "thin" not in fit.record.sampler
    assert fit.divergences == 0
    assert fit.check()["ok"].all()


@pytest.mark.stan
@pytest.mark.parametrize(
    ("values", "priors"),
    [
        ([3], REASONABLE),
        ([3], VAGUE),
        ([5, 5, 5], VAGUE),
        (SIX + 1e7, REASONABLE),
        (SIX + 1e7, {"mu": zs.Normal(1e7, 1), "sigma": zs.HalfNormal(2)}),
        (SIX * 1e-20, {"mu": zs.Flat(), "sigma": zs.HalfCauchy(1)}),
        (SIX, {"mu": zs.Flat(), "precision": zs.Gamma(2, 1)}),
        (-SIX - 50, {"mu": zs.HalfNormal(1), "precision": zs.HalfCauchy(1)}),
        ([99, 100, 101], {"mu": zs.Cauchy(0, 1), "sigma": zs.Flat()}),
        (SIX, {"mu": zs.NormalMixture([0.5, 0.5], [-2, 7], [0.01, 0.01]), "sigma": "gamma(2, 1)"}),
        (SIX, {"mu": "uniform(-100, 100)", "sigma": "uniform(0, 100)"}),
        (SIX * 1e4, {"mu": "uniform(3, 4)", "sigma": "uniform(1, 3)"}),
        (SIX + 1000, {"mu": "laplace(0, 1)", "sigma": "half-student-t(3, 2.5)"}),
        (SIX, {"mu": "inverse-gamma(1, 1)", "precision": "log-normal(0, 3)"}),
    ],
    ids=[
        "one value",
        "one value, vague",
        "equal values",
        "far from the prior",
        "offset",
        "tiny units",
        "conjugate",
        "against a bound",
        "two modes in sigma",
        "two modes in mu",
        "wide bounds",
        "against two bounds",
        "laplace and half-t",
        "inverse-gamma and log-normal",
    ],
)
def test_stan_matches_the_exact_posterior_of_degenerate_and_multimodal_cases(values, priors):
    assert zs.fit_sample(values, seed=2, **priors).check()["ok"].all()


@pytest.mark.stan
def test_a_million_normal_values_are_compressed_to_two():
    values = np.random.default_rng(1).normal(50, 10, 1_000_000)
    fit = zs.fit_sample(values, seed=1, **VAGUE)
    assert fit.record.stan_data["N"] == 2
    assert fit.check()["ok"].all()


@pytest.mark.stan
def test_the_contaminated_model_of_the_six_points():
    """Kennedy et al. (2017) give mu as 0.47 (-2.49, 4.88), by HDI."""
    fit = zs.fit_sample(SIX, likelihood="contaminated", seed=2, draws=2000, **VAGUE)
    assert fit.divergences == 0
    assert_means_match(fit, {"mu": 0.47})
    # The ends of an interval in tails this long have a Monte Carlo error of about 0.2.
    for interval, limits in (("hdi", [-2.6, 4.9]), ("eti", [-2.16, 5.5])):
        found = fit.summary(interval=interval).loc["mu", ["lower", "upper"]]
        assert found.tolist() == pytest.approx(limits, abs=0.5)
    expected = [0.07, 0.04, 0.03, 0.03, 0.06, 0.83]
    assert fit.outliers()["probability"].tolist() == pytest.approx(expected, abs=0.015)
    assert "15 (probability 0.8" in repr(fit)


@pytest.mark.stan
@pytest.mark.parametrize(
    "options",
    [
        {
            "likelihood": "contaminated",
            "outlier_share": (2, 5),
            "outlier_scale": "half-normal(4)",
            "outlier_scale_min": 2,
        },
        {"likelihood": "student-t", "df": "gamma(2, 0.5)"},
        {"likelihood": "student-t", "df": 2.5},
    ],
    ids=["contaminated", "free df", "fixed df"],
)
def test_robust_models_match_weighted_draws_from_their_priors(options):
    rng, size = np.random.default_rng(1), 200_000
    drawn = {"mu": rng.normal(0, 2, size), "sigma": np.abs(rng.normal(0, 4, size))}
    x, (mu, sigma) = SIX[:, None], drawn.values()
    if options["likelihood"] == "contaminated":
        proportion, scale = rng.beta(2, 5, size), 2 + np.abs(rng.normal(0, 4, size))
        drawn |= {"outlier_share": proportion, "outlier_scale": scale}
        inlier, outlier = stats.norm.pdf(x, mu, sigma), stats.norm.pdf(x, mu, sigma * scale)
        weights = ((1 - proportion) * inlier + proportion * outlier).prod(axis=0)
    else:
        if isinstance(options["df"], str):
            drawn["df"] = 1 + rng.gamma(2, 2, size)
        weights = stats.t.pdf(x, drawn.get("df", 2.5), mu, sigma).prod(axis=0)
    fit = zs.fit_sample(SIX, mu="normal(0, 2)", sigma="half-normal(4)", seed=1, **options)
    assert list(fit.summary().index) == list(drawn)
    assert_means_match(fit, {name: np.average(x, weights=weights) for name, x in drawn.items()})


@pytest.mark.stan
def test_both_clusters_get_their_posterior_mass_under_the_student_t():
    values = np.array([-0.3, 0, 0.2, 9.9, 10, 10.3])
    priors = {"mu": "normal(3, 5)", "sigma": "half-normal(0.3)"}
    fit = zs.fit_sample(values, likelihood="student-t", df=1, seed=1, **priors)
    mu, sigma = np.linspace(-5, 15, 1000)[:, None], np.linspace(0.005, 2, 200)
    mass = stats.cauchy.pdf(values[:, None, None], mu, sigma).prod(axis=0)
    mass *= stats.norm.pdf(mu, 3, 5) * stats.norm.pdf(sigma, 0, 0.3)
    assert_means_match(fit, {"mu": (mass * mu).sum() / mass.sum()})


@pytest.mark.parametrize("likelihood", ["contaminated", "student-t"])
def test_a_large_sample_is_compressed_to_a_few_hundred_values_with_its_likelihood(likelihood):
    values = 1e4 + np.random.default_rng(1).standard_t(2, 50_000)
    model = build_sample_model("flat", "half-cauchy(1)", None, likelihood)
    nodes, counts, _ = compress_sample(model, values)
    assert nodes.size < 500
    point = {"mu": 1e4, "sigma": 1.1, "outlier_share": 0.1, "outlier_scale": 9.0, "df": 2.0}
    point = {name: np.array(point[name]) for name in model.priors}
    whole = model.compute_log_likelihood(point, values).sum()
    assert model.compute_total_log_likelihood(point, nodes, counts) == pytest.approx(
        whole, abs=0.01
    )


@pytest.mark.parametrize("mu", ["flat", "normal(0, 0.01)"])
def test_a_large_laplace_sample_is_compressed_around_the_posterior_of_mu(mu):
    values = np.random.default_rng(1).laplace(3, 2, 100_000)
    model = build_sample_model(mu, "flat", None, "laplace")
    nodes, counts, proposal = compress_sample(model, values)
    assert nodes.size < 2000
    offsets = np.linspace(-2, 2, 21)[:, None] * proposal.cholesky_factors[:, None, :, 0]
    z = proposal.to_coordinates(proposal.means[:, None] + offsets)[0]
    exact = model.compute_log_posterior(z, values, np.ones(values.size))
    assert np.ptp(model.compute_log_posterior(z, nodes, counts) - exact) < 0.01


@pytest.mark.stan
@pytest.mark.parametrize("likelihood", ["normal", "contaminated", "student-t", "laplace"])
@pytest.mark.parametrize("dataset", ["newcomb", "chem", "abbey", "darwin", "cushny"])
def test_real_samples_with_outliers_converge(real_data, dataset, likelihood):
    table = pd.read_csv(real_data / "corpora" / "outlier_samples.csv")
    values = table.loc[table["dataset"] == dataset, "value"]
    fit = zs.fit_sample(values, likelihood=likelihood, seed=1, chains=2, **VAGUE)
    assert not fit.convergence_errors
    if likelihood == "normal":
        assert fit.check()["ok"].all()
    elif (dataset, likelihood) == ("newcomb", "contaminated"):
        flagged = fit.outliers().query("probability > 0.95")["value"]
        assert sorted(flagged) == [-44, -2]
