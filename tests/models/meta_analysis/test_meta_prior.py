import arviz as az
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import zshrink as zs
from zshrink.models.meta_analysis.meta_prior_likelihood import MetaCorpus, to_hyperparameters

TRUTH = {"SMD": (5, 0.4, -1.5, 0.7), "logRR": (5, 0.15, -2.2, 0.7)}


def simulate_reviews(count, measure):
    rng = np.random.default_rng(1)
    df, scale, mean, sd = TRUTH[measure]
    review = np.repeat(np.arange(count), rng.integers(1, 7, count))
    se = rng.uniform(0.1, 0.4, review.size)
    mu, tau = scale * rng.standard_t(df, count), rng.lognormal(mean, sd, count)
    estimate = rng.normal(mu[review], np.hypot(se, tau[review]))
    return pd.DataFrame({"meta_id": review, "measure": measure, "estimate": estimate, "se": se})


@pytest.fixture(scope="module")
def fit():
    table = pd.concat([simulate_reviews(400, measure) for measure in TRUTH], ignore_index=True)
    return zs.fit_meta_prior(table, seed=1, draws=500)


def test_tabulated_likelihood_agrees_with_direct_integration():
    table = simulate_reviews(30, "SMD")
    corpus = MetaCorpus(*(table[name].to_numpy() for name in ("estimate", "se", "meta_id")))
    values = {name: np.array(x) for name, x in to_hyperparameters(np.r_[1.2, -1, -1.5, -1]).items()}
    df, scale, mean, sd = values.values()
    likelihood, maximum = corpus.tabulate_likelihood(np.arange(3))
    actual = np.log(likelihood @ corpus.compute_grid_probabilities(values)[0]) + maximum
    mu, log_tau = np.ix_(np.arange(-8, 8, 0.02), np.arange(-7, 3, 0.05))
    for review in range(3):
        joint = stats.t.pdf(mu, df, 0, scale) * stats.norm.pdf(log_tau, mean, sd) * 0.02 * 0.05
        for row in table[table["meta_id"] == review].itertuples():
            joint = joint * stats.norm.pdf(row.estimate, mu, np.hypot(row.se, np.exp(log_tau)))
        assert actual[review] == pytest.approx(np.log(joint.sum()), abs=1e-4)


@pytest.mark.stan
def test_hyperparameters_are_recovered_for_each_measure(fit):
    summary = fit.summary(level=0.999)
    for measure, truth in zip(("SMD", "RR"), TRUTH.values(), strict=True):
        rows = summary.filter(like=f"[{measure}]", axis=0)
        np.testing.assert_array_less(rows["lower"], truth)
        np.testing.assert_array_less(truth, rows["upper"])
        assert rows["sd"].iloc[1] < 0.2 * truth[1]


@pytest.mark.stan
def test_compressed_likelihood_agrees_with_the_full_table(fit):
    data = fit.record.stan_data["SMD"]
    assert data["R"] < 60
    corpus = fit.corpora[0]
    draws = {name: fit.get_draws(name)[0, :200, 0] for name in fit.record.reported}
    probabilities = corpus.compute_grid_probabilities(draws).T
    full = np.log(corpus.tabulate_likelihood(np.unique(corpus.analysis))[0] @ probabilities).sum(
        axis=0
    )
    compressed = np.log(data["loadings"] @ data["basis"] @ probabilities).sum(axis=0)
    assert np.ptp(full - compressed) < 0.01


@pytest.mark.stan
def test_saved_fit_gives_pool_the_priors_of_its_measure(fit, tmp_path):
    path = fit.save(tmp_path / "prior.nc")
    assert repr(zs.load(path)) == repr(fit)
    study = pd.DataFrame({"RR": [0.6], "lower": [0.4], "upper": [0.9]})
    pooled = zs.pool(study, prior=path, method="exact")
    assert pooled.parameter_priors == fit.get_priors("RR")
    assert 0.6 < pooled.overview()["pooled"].item() < 1
    with pytest.raises(zs.InputError, match="'SMD', 'RR', not 'OR'"):
        zs.pool(study.rename(columns={"RR": "OR"}), prior=fit)


@pytest.mark.stan
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_few_reviews_agree_with_the_standalone_program_and_work_in_arviz():
    fit = zs.fit_meta_prior(simulate_reviews(25, "SMD"), by="meta_id", seed=1)
    assert len(fit.stan_code.splitlines()) <= 40
    run = zs.compile_stan(fit.stan_code).sample(
        fit.stan_data, chains=2, seed=1, adapt_delta=0.95, show_progress=False
    )
    for name in fit.record.reported:
        expected = fit.get_draws(name)
        # 4 Monte Carlo errors at an effective sample size of 400.
        tolerance = 0.2 * expected.std()
        assert run.stan_variable(name).mean() == pytest.approx(expected.mean(), abs=tolerance)
    assert az.loo(fit.idata).n_data_points == 25
    assert len(az.summary(fit.idata)) == len(az.psense_summary(fit.idata)) == 4
    az.plot_ppc_dist(fit.idata, num_samples=3)
    az.plot_prior_posterior(fit.idata, var_names="log_tau_mean")
    pyplot.close("all")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (simulate_reviews(9, "SMD"), "from 10 to 25,000 meta-analyses of one measure, not 9"),
        (simulate_reviews(20, "SMD").drop(columns="meta_id"), "Name the column"),
    ],
)
def test_invalid_input_is_refused(table, message):
    with pytest.raises(zs.InputError, match=message):
        zs.fit_meta_prior(table)
