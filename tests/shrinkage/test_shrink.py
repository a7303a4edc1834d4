import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import zshrink as zs
from zshrink.shrinkage.arguments import STUDY_PARAMETERS

pytestmark = pytest.mark.filterwarnings("error::zshrink.ZshrinkWarning")

CUTOFF = stats.norm.isf(0.025)
IN_UNITS = ["post_mean", "post_sd", "post_median", "post_lower", "post_upper"]
UNITLESS = ["z", "shrinkage", "prob_sign", "prob_replicate", "power", "exaggeration"]
HAZARD = {"ratio": 0.75, "ci": (0.55, 1.02)}


def shrink_one(*result, **options):
    return zs.shrink(*result, **options).iloc[0]


def assert_columns_close(actual, expected, columns=IN_UNITS + UNITLESS):
    actual, expected = (np.asarray(part[columns], float) for part in (actual, expected))
    np.testing.assert_allclose(actual, expected, 1e-6, 1e-6)


@pytest.mark.parametrize(
    ("estimate", "se", "prior", "expected"),
    [
        (2, 1, "cochrane-signed", (1.240413, 0.947180, -0.428852, 3.198653)),
        (1.96, 1, "cochrane", (1.240368, 0.911033, -0.348329, 3.138177)),
        (2, 1, zs.Normal(0, 1), (1, 0.707107, -0.385904, 2.385904)),
        (2, 1, zs.Cauchy(0, 1), (1.282195, 0.929983, -0.323937, 3.260274)),
        (10, 1, zs.Cauchy(0, 1), (9.795834, 1.010586, 7.812959, 11.774560)),
        (5, 1, zs.Cauchy(0, 0.001), (4.110967, 1.657272, -0.000821, 6.543070)),
        (2, 1, zs.HalfNormal(1), (1.112636, 0.612109, 0.100547, 2.410518)),
        (-3, 1, zs.HalfNormal(1), (0.254400, 0.231689, 0.007202, 0.859501)),
        (2, 1, zs.StudentT(3, 0, 1), (1.171642, 0.845750, -0.347694, 2.964455)),
        (1.5, 0.8, zs.LogF(2, 2), (1.187139, 0.724094, -0.212953, 2.626913)),
    ],
    ids=str,
)
def test_known_posteriors(estimate, se, prior, expected):
    option = {"snr_prior" if isinstance(prior, str) else "effect_prior": prior}
    row, posterior = shrink_one(estimate, se, **option), zs.posterior(estimate, se, **option)
    actual = row[["post_mean", "post_sd", "post_lower", "post_upper"]].tolist()
    assert actual == pytest.approx(expected, abs=1e-6)
    assert (posterior.mean(), posterior.std(), *posterior.interval()) == pytest.approx(actual)


@pytest.mark.parametrize(
    ("prior", "replicates", "right_sign"),
    [
        ("trial-registries", 0.297, 0.850),
        ("education", 0.320, 0.884),
        ("economics", 0.398, 0.962),
        ("psychotherapy", 0.395, 0.961),
    ],
)
def test_matches_published_bear_values_at_the_cutoff(prior, replicates, right_sign):
    actual = shrink_one(z=1.96, snr_prior=prior)[["prob_replicate", "prob_sign"]].tolist()
    assert actual == pytest.approx([replicates, right_sign], abs=1e-3)


def test_ecologys_published_replication_rates():
    table = zs.shrink(z=[1.959964, 2.575829, 3.290527], snr_prior="ecology")
    np.testing.assert_allclose(table["prob_replicate"], [0.377151, 0.556449, 0.738276], 0, 2e-5)


def test_cochranes_published_exaggeration_and_shrinkage():
    row = shrink_one(1.96, 1, snr_prior="cochrane")
    assert (row["exaggeration"], 1 / row["shrinkage"]) == pytest.approx((1.670, 1.580), abs=5e-4)
    assert shrink_one(2, 1, snr_prior="cochrane-signed")["shrinkage"] == pytest.approx(
        0.62, abs=0.005
    )


@pytest.mark.parametrize(
    "replication",
    [zs.Replication(), zs.Replication(0.8, 0.5), zs.as_replication("independent")],
    ids=str,
)
def test_columns_are_calibrated_in_a_simulated_field(replication):
    rng, prior = np.random.default_rng(1), zs.as_prior("cochrane-signed")
    snr = prior.rvs(200_000, rng)
    z, se = rng.normal(snr), np.exp(rng.normal(0, 0.3, snr.size))
    replicated = rng.normal(
        snr * rng.normal(replication.slope, replication.heterogeneity, snr.size)
    )
    effect = snr * se
    table = zs.shrink(z * se, se, snr_prior=prior, level=0.8, threshold=1, replication=replication)
    pairs = [
        (effect, table["post_mean"]),
        ((effect - table["post_mean"]) ** 2, table["post_sd"] ** 2),
        (effect < table["post_median"], 0.5),
        (effect < table["post_lower"], 0.1),
        (effect > table["post_upper"], 0.1),
        (np.abs(z / snr) < table["exaggeration"], 0.5),
        (z * snr > 0, table["prob_sign"]),
        (replicated * np.sign(z) > CUTOFF, table["prob_replicate"]),
        (np.abs(rng.normal(snr)) > CUTOFF, table["power"]),
        (effect > 1, table["prob_above"]),
        (effect < 1, table["prob_below"]),
    ]
    for observed, forecast in pairs:
        for rows in (z < -CUTOFF, np.abs(z) < CUTOFF, z > CUTOFF):
            errors = np.asarray(observed - forecast)[rows]
            assert abs(errors.mean()) < 4 * stats.sem(errors)
    assert (table["replication"] == str(replication)).all()


def test_the_output_names_what_was_assumed():
    row = shrink_one(2, 1)
    assert row["prior"] == "cauchy(0, 1) on the SNR (the default)"
    assert row["replication"] == "exact"
    row = shrink_one(2, 1, effect_prior="half-normal(2)")
    assert row["prior"] == "half-normal(2) on the effect, positive direction"


def test_prior_data_conflict_warns():
    with pytest.warns(zs.ZshrinkWarning, match=r"doesn't expect some results \(2 rows: 1, 3\)"):
        table = zs.shrink([300, 2, 1e9], [1, 1, 1], snr_prior="cochrane")
    assert table["post_mean"][0] == pytest.approx(290.856, abs=5e-4)
    assert table["post_sd"][2] == pytest.approx(0.9846, abs=5e-5)


@given(
    prior=st.sampled_from(["cochrane", "cochrane-signed", "cauchy", "half-cauchy(1)"]),
    z=st.floats(-3, 15).map(lambda z: round(z, 9)),
    power=st.integers(-100, 100),
)
def test_snr_prior_is_scale_invariant(prior, z, power):
    unit = 10.0**power
    scaled = shrink_one(z * unit, unit, snr_prior=prior, threshold=unit / 2)
    scaled[IN_UNITS] /= unit
    unscaled = shrink_one(z, 1, snr_prior=prior, threshold=0.5)
    assert_columns_close(scaled, unscaled, [*IN_UNITS, "prob_sign", "power", "prob_above"])


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_an_effect_prior_in_other_units_gives_the_same_answer(unit):
    scaled = shrink_one(2 * unit, unit, effect_prior=zs.Cauchy(0, unit))
    scaled[IN_UNITS] /= unit
    assert_columns_close(scaled, shrink_one(2, 1))


@pytest.mark.parametrize("prior", ["cochrane", "cauchy"])
def test_a_symmetric_prior_mirrors_its_answers(prior):
    up, down = (shrink_one(z, 1, snr_prior=prior) for z in (2.5, -2.5))
    assert up["post_mean"] == pytest.approx(-down["post_mean"])
    assert_columns_close(up, down, UNITLESS[1:])


def test_shrinkage_is_continuous_through_zero():
    table = zs.shrink([0, 1e-12, 0.999e-3, 1.001e-3], [1] * 4, snr_prior="cochrane")
    np.testing.assert_allclose(table["shrinkage"], table["shrinkage"][3], 1e-6)
    assert np.isnan(shrink_one(0, 1, snr_prior="cochrane-signed")["shrinkage"])


def test_degenerate_mixtures():
    padded = shrink_one(2, 1, snr_prior=zs.NormalMixture([1, 0], 0, [2, 9]))
    assert_columns_close(padded, shrink_one(2, 1, snr_prior=zs.Normal(0, 2)))
    nearly = shrink_one(2, 1, snr_prior=zs.NormalMixture([0.4999999] * 2, 0, [2, 2]))
    assert_columns_close(padded, nearly)
    point = shrink_one(2, 1, snr_prior=zs.NormalMixture([1], 0, [0]))
    assert point[[*IN_UNITS, "prob_sign", "exaggeration"]].tolist() == [0] * 6 + [np.inf]
    assert point["power"] == pytest.approx(0.05)


def test_a_ratio_is_answered_as_a_ratio():
    row = shrink_one(**HAZARD, snr_prior="cochrane", threshold=0.9)
    assert row["z"] == pytest.approx(-1.82581, abs=1e-5)
    assert row["prob_below"] == pytest.approx(0.67, abs=0.005)
    logs = row[["post_median", "post_lower", "post_upper"]].astype(float)
    ratios = row[["post_ratio", "post_ratio_lower", "post_ratio_upper"]].astype(float)
    np.testing.assert_allclose(ratios, np.exp(logs))


@pytest.mark.parametrize("keyword", ["snr_prior", "effect_prior"])
def test_direction_mirrors_the_prior_and_not_the_threshold(keyword):
    prior = {keyword: "half-normal(1)"}
    benefit = shrink_one(**HAZARD, **prior, direction="negative", threshold=0.9)
    harm = shrink_one(ratio=1 / 0.75, ci=(1 / 1.02, 1 / 0.55), **prior, threshold=1 / 0.9)
    assert benefit["post_ratio_upper"] == pytest.approx(1 / harm["post_ratio_lower"])
    assert benefit["prob_below"] == pytest.approx(harm["prob_above"])
    assert "negative direction" in benefit["prior"]


@pytest.mark.parametrize(("p", "low", "high"), [("<0.001", 3.29053, np.inf), ("ns", 0, CUTOFF)])
def test_p_value_posterior_is_unsigned(p, low, high):
    rng, prior = np.random.default_rng(2), zs.as_prior("cochrane-signed")
    snr = prior.rvs(400_000, rng)
    z = rng.normal(snr)
    along = (snr * np.sign(z))[(low < np.abs(z)) & (np.abs(z) < high)]
    row = shrink_one(p=p, snr_prior=prior)
    assert row["post_mean"] == pytest.approx(along.mean(), abs=4 * stats.sem(along))
    assert row["prob_sign"] == pytest.approx(np.mean(along > 0), abs=4 * stats.sem(along > 0))
    assert "sign isn't known" in row["note"]
    assert row[["shrinkage", "exaggeration"]].isna().all()


def test_a_table_keeps_its_rows_index_and_columns():
    table = pd.DataFrame(
        {"trial": list("abc"), "estimate": [2, 1, -1], "se": [1, 0, 2], "power": [0.8, 0.9, 0.7]},
        index=[7, 7, 3],
    )
    before = table.copy()
    with pytest.warns(zs.ZshrinkWarning, match="1 of 3 rows"):
        result = zs.shrink(table)
    pd.testing.assert_frame_equal(table, before)
    assert result.index.tolist() == [7, 7, 3]
    assert result["trial"].tolist() == list("abc")
    assert result["power_input"].tolist() == [0.8, 0.9, 0.7]
    assert result.iloc[1][IN_UNITS + UNITLESS].isna().all()
    assert result["problem"].iloc[1] == "se is not above 0"
    assert_columns_close(result.iloc[2], shrink_one(-1, 2))


def test_out_of_range_row_keeps_its_index():
    with pytest.warns(zs.ZshrinkWarning, match="change the units"):
        result = zs.shrink([2e-60, 2], [1e-60, 1], effect_prior="cauchy(0, 1)")
    assert result["problem"].notna().tolist() == [True, False]
    assert result["post_mean"].isna().tolist() == [True, False]


class GroupedFit:
    """Stands for a corpus fit with hundreds of priors, and none for the last row."""

    priors = tuple(zs.NormalMixture([0.5, 0.5], 0, [0.5, sd]) for sd in np.linspace(1, 5, 300))

    def priors_for(self, studies, group):
        rows = np.arange(len(studies) - 1)
        return [(prior, rows[k::300]) for k, prior in enumerate(self.priors)]


def test_a_grouped_fit_gives_each_study_its_own_prior():
    z = np.random.default_rng(3).normal(0, 1.5, 700)
    options = {"threshold": 0.5, "replication": zs.Replication(0.8)}
    with pytest.warns(zs.ZshrinkWarning, match=r"no prior for this row \(row 700\)"):
        table = zs.shrink(2 * z, np.full(700, 2), snr_prior=GroupedFit(), **options)
    for row in (0, 299, 300, 698):
        alone = shrink_one(2 * z[row], 2, snr_prior=GroupedFit.priors[row % 300], **options)
        assert_columns_close(table.iloc[row], alone, [*IN_UNITS, *UNITLESS, "prob_above"])


def test_published_snr_prior_as_effect_prior_warns():
    with pytest.warns(zs.ZshrinkWarning, match="Meant snr_prior"):
        zs.shrink(2, 1, effect_prior="cochrane")


MIXED = pd.DataFrame({"estimate": [0.2, 3], "se": [0.1, 2], "measure": ["log OR", "MD"]})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"z": 2, "snr_prior": "cauchy", "effect_prior": "flat"}, "not both"),
        ({"z": 2, "effect_prior": "normal(0, 1)"}, "needs se"),
        ({"z": 2, "level": 95}, "level must be between 0 and 1"),
        ({"z": 2, "direction": "down"}, "direction must be"),
        ({"z": 2, "group": "OR"}, "by="),
        ({"z": 2, "replication": 0.8}, "zs.Replication"),
        ({"z": 2, "threshold": np.nan}, "threshold must be a finite number"),
        ({"z": 1e16}, "check se"),
        ({"p": "<0.05", "snr_prior": "flat"}, "needs an upper bound"),
        (HAZARD | {"threshold": -0.1}, "a ratio above 0"),
        ({"estimate": MIXED, "threshold": 1}, "one effect measure"),
        ({"estimate": MIXED, "effect_prior": "normal(0, 1)"}, "one effect measure"),
        ({"z": [1, 2], "effect_prior": GroupedFit()}, "Pass it as snr_prior"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    with pytest.raises(zs.InputError, match=message):
        zs.shrink(**arguments)


def test_shrink_command_avoids_slow_imports():
    heavy = {"scipy.stats", "scipy.optimize", "xarray", "matplotlib", "cmdstanpy"}
    script = (
        "import sys; from zshrink.cli import main; main('shrink --estimate 2 --se 1'.split()); "
        f"sys.exit(', '.join({heavy} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    "function",
    [zs.shrink, zs.posterior, zs.plan_replication, zs.explain, zs.plot.prior_sensitivity],
)
def test_signature_has_every_study_keyword(function):
    assert set(STUDY_PARAMETERS) <= set(inspect.signature(function).parameters)
    with pytest.raises(TypeError, match=rf"^{function.__name__}\(\) got an unexpected keyword"):
        function(raito=0.75)
