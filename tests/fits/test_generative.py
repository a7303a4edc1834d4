"""ArviZ's functions on `idata`, for every kind of fit."""

import warnings
from functools import cache
from pathlib import Path

import arviz_plots
import arviz_stats
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import zshrink as zs
from zshrink.fits import generative

pytestmark = [
    pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto"),
    pytest.mark.filterwarnings("ignore:Number of tail draws"),  # format 1 files have few draws
    pytest.mark.filterwarnings("ignore:Variables .* look discrete"),
    pytest.mark.filterwarnings("ignore::FutureWarning:arviz_plots"),
]

SAVED = Path(__file__).with_name("saved")
POINTWISE_GROUPS = {"log_likelihood", "log_prior", "posterior_predictive", "observed_data"}
VALUES = np.random.default_rng(1).normal(1, 2, 20)
SAMPLE_PRIORS = {"mu": "normal(0, 10)", "sigma": "half-normal(10)"}
POOL_PRIORS = {"mu": "normal(0, 10)", "tau": "half-normal(2)"}
TRIALS = pd.DataFrame({"estimate": VALUES, "se": np.linspace(1, 2, 20), "arm": ["a", "b"] * 10})
COUNTS = pd.DataFrame({"control_events": [3, 5, 0, 9], "treatment_events": [1, 4, 2, 3]})
COUNTS[["control_size", "treatment_size"]] = 40
REVIEWS = pd.DataFrame({"review": np.arange(150) // 3, "se": 0.2})
REVIEWS["estimate"] = np.random.default_rng(1).normal(np.sin(REVIEWS["review"]), 0.4)
DOSES = pd.DataFrame({"dose": np.linspace(-1, 1, 12), "n": 10})
DOSES["y"] = np.random.default_rng(1).binomial(10, special.expit(DOSES["dose"]))
LOGISTIC = {"outcome": "y", "predictors": "dose", "trials": "n", "intercept_prior": "normal(0, 3)"}
CORPUS = pd.DataFrame({"z": np.random.default_rng(1).normal(0, 2, 100), "kind": ["a", "b"] * 50})


def fit_edited_program():
    normal = zs.fit_sample(VALUES, **SAMPLE_PRIORS, method="exact")
    code = normal.stan_code.replace("normal(mu, sigma)", "double_exponential(mu, sigma)")
    return zs.fit_stan(code, normal.stan_data, seed=1)


FIT_BY_NAME = {
    "study": lambda: zs.fit_study(2, 1, snr_prior="cochrane", seed=1),
    "studies": lambda: zs.fit_study(TRIALS.head(4), snr_prior="cochrane", seed=1),
    "sample": lambda: zs.fit_sample(VALUES, **SAMPLE_PRIORS, likelihood="student-t", seed=1),
    "exact sample": lambda: zs.fit_sample(VALUES, **SAMPLE_PRIORS, method="exact"),
    "pool": lambda: zs.pool(TRIALS, **POOL_PRIORS, seed=1),
    "exact pool": lambda: zs.pool(TRIALS, **POOL_PRIORS, method="exact"),
    "pool of counts": lambda: zs.pool(COUNTS, **POOL_PRIORS, seed=1),
    "meta prior": lambda: zs.fit_meta_prior(REVIEWS, by="review", seed=1),
    "logistic": lambda: zs.fit_logistic(DOSES, **LOGISTIC, seed=1),
    "corpus": lambda: zs.fit_corpus(CORPUS, seed=1),
    "grouped corpus": lambda: zs.fit_corpus(CORPUS, by="kind", seed=1),
    "stan": fit_edited_program,
}


@cache
def get_fit(name):
    with warnings.catch_warnings(action="ignore", category=zs.ZshrinkWarning):
        return FIT_BY_NAME[name]()


def run_arviz(fit):
    """Call ArviZ's functions, and check what they return against the fit's own numbers."""
    idata = fit.idata
    assert set(idata.children) >= POINTWISE_GROUPS
    name = fit.record.reported[0]
    summary = arviz_stats.summary(idata, var_names=[name], round_to="none")
    expected = fit.get_draws(name).mean(axis=(0, 1))
    np.testing.assert_allclose(summary["mean"], expected, rtol=1e-6)
    loo = arviz_stats.loo(idata)
    assert loo.n_data_points == fit.observed.size
    assert loo.elpd < fit.total_log_likelihood_draws().max()
    first_and_last = list({name, fit.record.reported[-1]})
    sensitivity = arviz_stats.psense_summary(idata, var_names=first_and_last)
    assert sensitivity["likelihood"].max() > 0.01
    assert arviz_plots.plot_ppc_dist(idata, num_samples=5, backend="matplotlib").viz
    if name in idata["prior"].data_vars:
        assert arviz_plots.plot_prior_posterior(idata, var_names=[name], backend="matplotlib").viz
    plt.close("all")


@pytest.mark.stan
@pytest.mark.parametrize("name", FIT_BY_NAME)
def test_arviz_works_on_a_fresh_fit_and_on_its_saved_copy(name, tmp_path):
    fit = get_fit(name)
    assert {"prior", "prior_predictive"} <= set(fit.idata.children)
    assert fit.record.reported[0] in fit.idata["prior"].data_vars
    run_arviz(fit)
    loaded = zs.load(fit.save(tmp_path / "fit.nc"))
    xr.testing.assert_equal(loaded.idata, fit.idata)
    assert loaded.stan_code == fit.stan_code
    run_arviz(loaded)


@pytest.mark.parametrize(
    "path", sorted(set(SAVED.glob("*_1.nc")) - {SAVED / "mle_1.nc"}), ids=lambda path: path.stem
)
def test_arviz_works_on_a_file_of_format_1(path):
    loaded = zs.load(path)
    run_arviz(loaded if isinstance(loaded, zs.Fit) else next(iter(loaded.values())))


def compute_pool_refit(index):
    """The log predictive density of one study, from a new fit of the others."""
    others = zs.pool(TRIALS.drop(index=index), **POOL_PRIORS, method="exact")
    scale = np.hypot(others.get_draws("tau"), TRIALS["se"][index])
    return np.log(stats.norm.pdf(VALUES[index], others.get_draws("mu"), scale).mean())


def compute_sample_refit(index):
    others = zs.fit_sample(np.delete(VALUES, index), **SAMPLE_PRIORS, method="exact")
    return np.log(stats.norm.pdf(VALUES[index], *others.quantity_draws.values()).mean())


def compute_logistic_refit(index):
    """The same by quadrature over both coefficients."""
    intercept, slope = np.meshgrid(*[np.linspace(-4, 5, 200)] * 2)
    probability = special.expit(intercept[..., None] + slope[..., None] * DOSES["dose"].to_numpy())
    likelihood = stats.binom.pmf(DOSES["y"], 10, probability)
    joint = likelihood.prod(axis=-1) * stats.norm.pdf(intercept, 0, 3) * stats.logistic.pdf(slope)
    return np.log(joint.sum() / (joint / likelihood[..., index]).sum())


@pytest.mark.stan
@pytest.mark.parametrize(
    ("name", "compute_refit"),
    [
        ("exact sample", compute_sample_refit),
        ("pool", compute_pool_refit),
        ("logistic", compute_logistic_refit),
    ],
)
def test_arviz_loo_and_compare_agree_with_exact_refits(name, compute_refit):
    fit = get_fit(name)
    loo = arviz_stats.loo(fit.idata, pointwise=True)
    assert loo.pareto_k.max() < 0.7
    indices = np.argsort(loo.elpd_i.values)[[0, 1, 5, -1]]  # the worst are the hardest
    # Importance sampling and a refit's draws each have a Monte Carlo error of up to 0.03.
    expected = [compute_refit(index) for index in indices]
    assert loo.elpd_i.values[indices] == pytest.approx(expected, abs=0.1)
    assert zs.compare([fit]).loo["elpd"].item() == pytest.approx(loo.elpd, abs=0.05)


def test_only_idata_builds_the_groups_and_they_are_not_saved(tmp_path):
    fit = zs.fit_sample(VALUES, **SAMPLE_PRIORS, method="exact")
    repr(fit)
    fit.report(tmp_path / "page.html")
    assert "idata" not in vars(fit)
    assert set(fit.idata["log_prior"].data_vars) == {"mu", "sigma"}
    assert set(zs.load(fit.save(tmp_path / "fit.nc")).tree.children) == {
        "posterior",
        "observed_data",
    }


def test_an_improper_prior_has_no_draws_and_no_prior_predictive():
    idata = zs.fit_sample(VALUES, mu="flat", sigma="half-normal(10)", method="exact").idata
    assert list(idata["prior"].data_vars) == ["sigma"]
    assert "prior_predictive" not in idata.children


def test_large_data_get_the_same_subset_of_observations_in_every_fit(monkeypatch):
    monkeypatch.setattr(generative, "MAX_GROUP_VALUES", 4000 * 7)
    subsets = []
    for sigma in ("half-normal(10)", "exponential(1)"):
        fit = zs.fit_sample(VALUES, mu="normal(0, 10)", sigma=sigma, method="exact")
        with pytest.warns(zs.ZshrinkWarning, match="a random 7 of the 20 observations"):
            pointwise = fit.idata["log_likelihood"][fit.observed.name]
        subsets.append(pointwise["observation"].values)
        np.testing.assert_array_equal(pointwise, fit.log_likelihood_draws()[..., subsets[-1]])
        assert len(zs.compare([fit]).loo_by_value) == 20
    np.testing.assert_array_equal(*subsets)
