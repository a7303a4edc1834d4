import arviz as az
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib import pyplot
from scipy import stats

import zshrink as zs

TABLE = pd.DataFrame(
    {"study": ["<b>$x_$", "=COS(A1)", "Zoë"], "estimate": [0.1, 0.9, 0.4], "se": [0.1, 0.4, 0.2]}
)


@pytest.fixture(scope="module")
def fit():
    return zs.pool(TABLE, mu="normal(0, 2)", tau="exponential(3)", method="exact")


def test_forest_lists_studies_then_pooled_effect_and_prediction(fit):
    forest = fit.forest(level=0.8)
    assert forest.index.tolist() == [*TABLE["study"], "Pooled", "New study"]
    assert forest["kind"].tolist() == ["study"] * 3 + ["pooled", "prediction"]
    assert forest["upper"].iloc[0] == pytest.approx(stats.norm(0.1, 0.1).ppf(0.9))
    np.testing.assert_allclose(
        forest[["post_lower", "post_upper"]].iloc[3:],
        fit.summary(level=0.8).loc[["mu", "theta_new"], ["lower", "upper"]],
    )
    weight = forest["weight"].dropna().to_numpy()
    assert weight.sum() == pytest.approx(1)
    assert weight.argsort().tolist() == [1, 2, 0]


def test_pointwise_densities(fit):
    mu, tau = (fit.get_draws(name)[2, 7] for name in ("mu", "tau"))
    expected = stats.norm.logpdf(TABLE["estimate"], mu, np.hypot(TABLE["se"], tau))
    np.testing.assert_allclose(fit.log_likelihood_draws()[2, 7], expected)
    prior = stats.norm(0, 2).logpdf(mu) + stats.expon(scale=1 / 3).logpdf(tau)
    assert fit.log_prior_draws()[2, 7] == pytest.approx(prior)


def test_findings_note_that_tau_depends_on_its_prior(fit):
    assert "tau rests largely on its prior" in fit.findings()[-1]


def test_i_squared_uses_the_typical_sampling_variance(fit):
    weight = TABLE["se"] ** -2
    typical = 2 * weight.sum() / (weight.sum() ** 2 - (weight**2).sum())
    overview = fit.overview().iloc[0]
    expected = overview["tau"] ** 2 / (overview["tau"] ** 2 + typical)
    assert overview["i_squared"] == pytest.approx(expected, abs=1e-3)  # the median of the draws


@pytest.mark.parametrize("size", [4, 40])
def test_influence_agrees_with_refits(size):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"estimate": [3, *rng.normal(0, 0.3, size - 1)], "se": 0.2})
    options = {"tau": "half-normal(1)", "method": "exact"}
    fit = zs.pool(table, **options)
    influence = fit.compute_influence()
    assert influence["shift"].abs().idxmax() == "0"
    columns = ["pooled", "lower", "upper", "tau"]
    for row in (0, 1):
        expected = zs.pool(table.drop(row), **options).overview()[columns].iloc[0]
        tolerance = 0.03 * fit.summary().loc["mu", "sd"]  # for reweighted draws
        np.testing.assert_allclose(influence[columns].iloc[row], expected, atol=tolerance)


def test_common_effect_of_repeated_studies_leaves_out_each_row(nested_table):
    with pytest.warns(zs.ZshrinkWarning, match="as if independent"):
        fit = zs.pool(nested_table, tau=0, method="exact")
    assert fit.overview()[["studies", "effects"]].iloc[0].tolist() == [5, 12]
    others = nested_table[1:]
    expected = np.average(others["estimate"], weights=others["se"] ** -2)
    assert fit.compute_influence()["pooled"].iloc[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("moderators", [None, "dose + design"])
def test_cochrans_q_is_the_weighted_residual_sum_of_squares(nested_table, moderators):
    fit = zs.pool(nested_table, moderators=moderators, cluster=False, tau=0, method="exact")
    result = fit.to_dict()
    weights = nested_table["se"] ** -2
    expected = smf.wls(f"estimate ~ {moderators or 1}", nested_table, weights=weights).fit()
    assert result["cochrans_q"] == pytest.approx(
        {
            "statistic": expected.ssr,
            "df": expected.df_resid,
            "p": stats.chi2.sf(expected.ssr, expected.df_resid),
            "i_squared": 1 - expected.df_resid / expected.ssr,
        }
    )
    if moderators:
        assert result["moderator_test"]["df"] == 2
        # Monte Carlo error, and the slopes' weak priors.
        assert result["moderator_test"]["statistic"] == pytest.approx(expected.ess, rel=0.1)


def test_forest_shows_named_clusters(nested_table):
    fit = zs.pool(nested_table, cluster="design", method="exact")
    assert fit.forest()["cluster"].dropna().tolist() == nested_table["design"].tolist()
    labels = [text.get_text() for text in zs.plot.forest(fit).axes[0].get_yticklabels()]
    assert labels[-2:] == ["blind", "open"]
    pyplot.close("all")


def test_correlations_are_reported_as_correlations():
    fit = zs.pool(pd.DataFrame({"r": [0.8, 0.8], "n": [100, 200]}), tau=0, method="exact")
    assert fit.findings()[1].startswith("As a correlation, that is 0.800 (median")


def test_effect_prior_matches_the_prediction(fit):
    prior = fit.to_effect_prior()
    limits = fit.summary().loc["theta_new", ["lower", "upper"]].to_numpy(float)
    np.testing.assert_allclose(prior.cdf(limits), [0.025, 0.975], atol=0.003)  # of 4 normals
    shrunk = zs.shrink(1.0, 0.5, effect_prior=fit)["post_mean"].item()
    assert shrunk == zs.shrink(1.0, 0.5, effect_prior=prior)["post_mean"].item()


def test_effective_sample_size_of_a_common_effect_is_the_participants():
    participants = np.array([100, 400, 60])
    table = TABLE.assign(se=2 / np.sqrt(participants), measure="SMD")
    fit = zs.pool(table, mu="flat", tau=0, method="exact")
    assert fit.compute_effective_sample_size() == pytest.approx(560, rel=0.02)  # of 4 normals
    assert fit.compute_effective_sample_size(unit_sd=1) == pytest.approx(140, rel=0.02)
    with pytest.raises(zs.InputError, match="unit_sd is needed"):
        zs.pool(TABLE, method="exact").compute_effective_sample_size()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("table_name", "options"),
    [
        ("nested_table", {"moderators": "design", "method": "exact"}),
        ("nested_table", {"adjust_bias": True}),
        ("nested_table", {"tau": 0, "cluster": False, "method": "exact"}),
        ("count_table", {"method": "exact"}),
        pytest.param("count_table", {"cluster": "site"}, marks=pytest.mark.stan),
    ],
    ids=str,
)
def test_saved_fit_opens_whole_and_works_in_arviz(request, table_name, options, tmp_path):
    table = request.getfixturevalue(table_name)
    table = table.assign(site=np.arange(len(table)) // 2)
    fit = zs.pool(table, mu="normal(0, 1)", seed=1, draws=400, **options)
    opened = zs.load(fit.save(tmp_path / "fit.nc"))
    assert repr(opened) == repr(fit)
    assert opened.stan_code == fit.stan_code
    pd.testing.assert_frame_equal(opened.forest(), fit.forest())
    idata = opened.idata
    assert az.loo(idata).n_data_points == fit.observed.size
    assert "mu" in az.summary(idata, var_names="mu").index
    assert "mu" in az.psense_summary(idata, var_names="mu").index
    replicates = idata["posterior_predictive"][fit.observed.name].values.reshape(1600, -1)
    lower, upper = np.quantile(replicates, [0, 1], axis=0)
    assert np.mean((lower <= fit.observed.values) & (fit.observed.values <= upper)) > 0.7
    az.plot_ppc_dist(idata, kind="ecdf", num_samples=3)
    az.plot_prior_posterior(idata, var_names="mu")
    pyplot.close("all")
