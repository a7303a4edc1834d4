import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import zshrink as zs

pytestmark = [pytest.mark.stan, pytest.mark.filterwarnings("ignore::zshrink.ZshrinkWarning")]
COCHRANE = zs.as_prior("cochrane")
WELL_POWERED = zs.NormalMixture([0.5, 0.5], [-2.8, 2.8], 1)
SHARP = zs.NormalMixture([0.4, 0.3, 0.3], [0, -3, 3], 0)
IMBALANCED = zs.NormalMixture([0.7, 0.3], [-1.2, 0], [1.2, 0.3])
MAIN_QUANTITIES = ["mean_power", "median_power", "shrinkage_at_2"]
ONE_STEP = {"shape": "unimodal", "selection": "step", "signed": False, "by_precision": False}


def simulate_z(size, ratio=1.0, prior=COCHRANE, cutoff=1.959964):
    """`ratio` is the probability of publishing a non-significant result, or a function of z."""
    rng = np.random.default_rng(1)
    z = prior.rvs(5 * size, rng) + rng.standard_normal(5 * size)
    probability = ratio(z) if callable(ratio) else ratio
    return z[(abs(z) > cutoff) | (rng.random(z.size) < probability)][:size]


def round_p_values(z):
    return pd.DataFrame({"p": np.char.mod("%.3f", 2 * special.ndtr(-abs(z)))})


def assert_covers(fit, prior, quantities=MAIN_QUANTITIES):
    """99% intervals, so that a calibrated fit seldom fails by chance."""
    table = fit.summary(level=0.99).loc[quantities]
    truth = zs.describe_field(prior, alpha=fit.alpha)[quantities]
    assert truth.between(table["lower"], table["upper"]).all(), table.assign(truth=truth)


def get_text(fit):
    return " ".join(str(fit).split())


@pytest.mark.parametrize("size", [100, 5_000, 200_000])
@pytest.mark.parametrize(("ratio", "form"), [(1, np.array), (0.25, round_p_values)])
def test_intervals_cover_a_unimodal_field_and_its_step(size, ratio, form):
    fit = zs.fit_corpus(form(simulate_z(size, ratio)), seed=1)
    assert_covers(fit, COCHRANE)
    lower, upper = fit.summary(level=0.99).loc["selection_ratio", ["lower", "upper"]]
    assert lower < ratio < upper


def round_estimates(z):
    se = np.random.default_rng(2).lognormal(-3, 0.7, z.size).clip(0.006)
    return pd.DataFrame({"estimate": z * se, "se": se}).round(2)


def convert_to_stars(z):
    conditions = [abs(z) > cutoff for cutoff in (3.2905, 2.5758, 1.96)]
    return pd.DataFrame({"p": np.select(conditions, ["<0.001", "<0.01", "<0.05"], "ns")})


@pytest.mark.parametrize(
    ("ratio", "form"),
    [
        (1, lambda z: z.round(1)),
        (0.3, lambda z: z.round(1)),
        (1, round_estimates),
        (1, convert_to_stars),
    ],
)
def test_rounding_neither_fakes_nor_hides_selection(ratio, form):
    fit = zs.fit_corpus(form(simulate_z(20_000, ratio)), seed=1)
    assert_covers(fit, COCHRANE)
    lower, upper = fit.summary(level=0.99).loc["selection_ratio", ["lower", "upper"]]
    assert lower < ratio < upper


@pytest.mark.parametrize(("level", "cutoff"), [(0.1, 1.644854), (0.01, 2.575829)])
def test_a_step_at_another_level_is_not_mistaken_for_high_power(level, cutoff):
    fit = zs.fit_corpus(simulate_z(5000, 0.3, cutoff=cutoff), seed=1)
    assert_covers(fit, COCHRANE)
    assert f"Publication also drops at p = {level}," in get_text(fit)


def test_intervals_cover_under_graded_selection_where_a_single_step_fails():
    prior = zs.as_prior("psychology")
    z = simulate_z(20_000, lambda z: 0.1 + 0.25 * (z / 1.96) ** 2, prior)
    assert_covers(zs.fit_corpus(z, seed=1), prior)
    step = zs.fit_corpus(z, seed=1, **ONE_STEP).summary()
    assert step.loc["mean_power", "lower"] > zs.describe_field(prior)["mean_power"] + 0.1


@pytest.mark.parametrize("prior", [WELL_POWERED, SHARP], ids=["well powered", "sharp"])
def test_a_mode_away_from_zero_is_not_mistaken_for_selection(prior):
    fit = zs.fit_corpus(simulate_z(5000, prior=prior), seed=1)
    assert_covers(fit, prior, ["mean_power"])
    assert fit.warnings == []
    assert "the unimodal shape has 0% of the weight" in get_text(fit)
    assert "no clear evidence of selection" in get_text(fit)
    assert "also drops" not in get_text(fit)
    assert fit.prior.symmetric


@pytest.mark.parametrize(
    ("z", "is_signed", "reason"),
    [
        (simulate_z(3000, prior=IMBALANCED), True, "signs are imbalanced and selection is weak"),
        (simulate_z(3000, 0.2, IMBALANCED), False, "attributed to selection on the sign"),
        (pd.DataFrame({"estimate": abs(simulate_z(3000)), "se": 1}), False, "recoded"),
        (simulate_z(3000), False, "no clear imbalance"),
    ],
    ids=["imbalanced", "selected", "oriented", "balanced"],
)
def test_asymmetry_is_decided_from_the_signs_and_selection(z, is_signed, reason):
    fit = zs.fit_corpus(z, seed=1)
    assert fit.signed == is_signed != fit.prior.symmetric
    assert reason in get_text(fit)
    if is_signed:
        assert_covers(fit, IMBALANCED)


def test_alpha_moves_the_selection_step_and_the_power():
    fit = zs.fit_corpus(simulate_z(20_000, 0.3, cutoff=2.575829), alpha=0.01, seed=1)
    assert_covers(fit, COCHRANE)
    assert fit.summary().loc["selection_ratio", "mean"] == pytest.approx(0.3, abs=0.06)  # 2 SDs
    power, risk = (fit.get_draws(name) for name in ("mean_power", "false_discovery_risk"))
    np.testing.assert_allclose(risk, np.minimum((1 / power - 1) * 0.01 / 0.99, 1))


def test_stored_quantities_are_those_of_the_stored_mixtures():
    fit = zs.fit_corpus(simulate_z(300), seed=1)
    assert sum(probability > 0 for probability in fit.record.details.shapes.values()) > 1
    draws = fit.thin_draws(12)
    weights, components, _ = fit.mixture_draws(12)
    for index, own in enumerate(weights):
        expected = zs.describe_field(zs.NormalMixture(own, *components))[list(fit.FIELD_QUANTITIES)]
        # Quantiles are interpolated in tables.
        np.testing.assert_allclose(
            [draws[name][index] for name in expected.index], expected, rtol=1e-3
        )


@pytest.mark.parametrize(
    ("name", "rows", "expected"),
    [
        ("cochrane_first_outcome.csv", 7_884, [0.81, 0.099, 0.277, 0.589]),
        ("cochrane_all_outcomes.csv.gz", 100_155, [0.83, 0.089, 0.262, 0.557]),
        ("medical_abstracts_p.csv", 15_653, [0.19, 0.363, 0.458, 0.831]),
        ("medline_ratios.csv", 11_183, [0.13, 0.232, 0.387, 0.714]),
        ("economics.csv.gz", 21_740, [0.49, 0.260, 0.402, 0.748]),
        ("ecology.csv.gz", 17_748, [0.70, 0.180, 0.361, 0.685]),
        ("ab_tests.csv", 3_822, [1.08, 0.123, 0.241, 0.615]),
    ],
)
def test_real_corpora_converge_and_agree_with_an_independent_fit(real_data, name, rows, expected):
    studies = zs.read_studies(real_data / "corpora" / name)
    assert zs.fit_corpus(studies, seed=1).divergences == 0
    if name == "medline_ratios.csv":  # that fit took a limit printed as 1.0 to be exactly 1
        studies = studies.table.loc[studies.usable, ["study", "z"]]
    fit = zs.fit_corpus(studies, seed=1, **ONE_STEP)
    assert fit.record.details.rows == rows
    means = fit.summary()["mean"][
        ["selection_ratio", "median_power", "mean_power", "shrinkage_at_2"]
    ]
    np.testing.assert_allclose(means, expected, atol=0.03)  # the two fits differ in their priors


def test_maximum_likelihood_reproduces_the_published_psychology_prior(real_data):
    path = real_data / "corpora/psychology_replications.csv"
    prior = zs.fit_corpus(path, components=2, selection=False, method="mle", seed=1).prior
    np.testing.assert_allclose(
        [prior.weights, prior.sds], [[0.567, 0.433], [0.681, 3.945]], atol=1e-3
    )


def test_maximum_likelihood_is_at_least_as_high_as_scikit_learns():
    from sklearn.mixture import GaussianMixture

    z = simulate_z(3_000, prior=zs.as_prior("cochrane-signed"))
    fit = zs.fit_corpus(z, components=3, signed=True, selection=False, method="mle", seed=1)
    prior = fit.prior
    by_row = np.log(stats.norm.pdf(z[:, None], prior.means, np.hypot(1, prior.sds)) @ prior.weights)
    assert fit.log_likelihood == pytest.approx(by_row.sum(), abs=0.01)
    peer = GaussianMixture(3, tol=1e-6, max_iter=2000, random_state=1).fit(z[:, None])
    assert fit.log_likelihood >= peer.score(z[:, None]) * z.size - 0.01
    assert not fit.has_draws


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("psychology", {"components": 2}),
        ("cochrane-signed", {"components": 3, "signed": True, "selection": False}),
        ("cochrane-signed", {"signed": True, "shape": "unimodal"}),
        ("psychology", {"shape": "flexible", "selection": False}),
    ],
)
def test_forced_models_cover_the_truth(name, model):
    prior = zs.as_prior(name)
    fit = zs.fit_corpus(simulate_z(5_000, prior=prior), seed=1, **model)
    assert_covers(fit, prior)
    assert fit.prior.symmetric != model.get("signed", False)


def test_rounded_p_values_give_the_same_fit_as_numbers_and_as_text():
    text = round_p_values(simulate_z(3000, 0.4))
    fits = (zs.fit_corpus(table, shape="unimodal", seed=1) for table in (text, text.astype(float)))
    pd.testing.assert_frame_equal(*(fit.summary() for fit in fits))


def test_a_study_with_many_rows_counts_once():
    z = simulate_z(50)
    rows = np.r_[np.arange(50), np.zeros(199, int)]
    fit = zs.fit_corpus(pd.DataFrame({"study": rows, "z": z[rows]}), seed=1)
    assert "effective size is 50" in get_text(fit)
    np.testing.assert_allclose(fit.counts.exact, zs.fit_corpus(z, seed=1).counts.exact)


@pytest.mark.parametrize(
    ("z", "options", "warning"),
    [
        (np.zeros(100), {}, "vary less than noise"),
        (np.random.default_rng(1).normal(0, 0.8, 1000), {}, "vary less than noise"),
        (simulate_z(60, ratio=0), {}, "every result is significant"),
        (simulate_z(5000, ratio=0), {}, "every result is significant"),
        (simulate_z(3000, ratio=0.1), {}, "more data will hardly narrow"),
        (simulate_z(3000, ratio=0.1), {"selection": "step"}, "too narrow unless"),
        (simulate_z(3000, ratio=0.1), {"selection": False}, "overstates the field's power"),
        (np.r_[simulate_z(500), np.full(260, 2)], {}, "strong selection"),
    ],
    ids=["zeros", "narrow", "significant", "many significant", "graded", "step", "none", "ties"],
)
def test_an_extreme_corpus_converges_with_one_warning(z, options, warning):
    with pytest.warns(zs.ZshrinkWarning, match=warning):
        fit = zs.fit_corpus(z, seed=1, **options)
    assert np.isfinite(fit.summary().to_numpy()).all()
    assert get_text(fit).count("Warning:") == 1


def test_an_extreme_value_causes_no_warning():
    assert zs.fit_corpus(np.r_[simulate_z(5000), 1.7e7], seed=1).warnings == []


def test_a_seed_repeats_a_fit_whatever_arvizs_settings():
    from arviz_base import rc_context

    first = zs.fit_corpus(simulate_z(300), seed=5).summary()
    with rc_context({"stats.ci_prob": 0.5, "stats.ci_kind": "hdi", "data.index_origin": 1}):
        pd.testing.assert_frame_equal(zs.fit_corpus(simulate_z(300), seed=5).summary(), first)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([1.0], {}, "1 were given and 1 are usable.*cochrane"),
        ([1.0, -2, 3], {}, "3 were given and 3 are usable.*cochrane"),
        (pd.DataFrame({"p": np.linspace(0.01, 0.9, 20)}), {"signed": True}, "needs the sign"),
        (simulate_z(20), {"components": 0}, "from 1 to 10"),
        (simulate_z(20), {"method": "vb"}, "method must be one of 'nuts', 'mle'"),
        (simulate_z(20), {"shape": "bimodal"}, "shape must be one of 'unimodal', 'flexible'"),
        (simulate_z(20), {"selection": "graded"}, 'selection must be True, "step" or False'),
        (simulate_z(20), {"signed": "no"}, "signed must be True, False or None"),
        (simulate_z(20), {"alpha": 5}, "alpha must be from"),
        (simulate_z(20), {"draw": 5}, "Unknown option 'draw' for fit_corpus"),
        (simulate_z(20), {"by": "x", "components": 2}, "can't be combined"),
        (simulate_z(20), {"shape": "flexible", "components": 2}, "can't be given with"),
        (simulate_z(20), {"by": np.arange(20)}, "by must be a column's name"),
    ],
    ids=range(13),
)
def test_bad_input_names_its_cause(source, options, message):
    with pytest.raises(zs.InputError, match=message):
        zs.fit_corpus(source, **options)


def test_too_few_draws_raise_an_error_that_carries_the_fit():
    with pytest.raises(zs.ConvergenceError, match=r"bulk ESS.*Try more draws") as caught:
        zs.fit_corpus(simulate_z(100), shape="unimodal", draws=20, seed=1)
    assert caught.value.fit.record.sampler["adapt_delta"] > 0.99
