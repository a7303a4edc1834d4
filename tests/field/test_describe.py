import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import zshrink as zs
from zshrink.inference.field_replication import compute_field_replication
from zshrink.inference.replication_model import INDEPENDENT

CUTOFF = stats.norm.isf(0.025)
PRIORS = [
    "cochrane-signed",
    "cauchy",
    "normal(2.8, 1)",
    "half-normal(2)",
    "log-f(1, 5)",
    "gamma(0.5, 0.3)",
    "normal-mixture([0.2, 0.2, 0.6], [0, 2.5, -1], [0, 0, 2])",
]

# van Zwet et al. 2023: share, exaggeration quartiles, coverage, right sign, replicates.
PUBLISHED_TABLE = {
    "0.05 to 1": (0.71, 0.60, 1.20, 2.66, 0.97, 0.71, 0.13),
    "0 to 0.05": (0.29, 1.02, 1.29, 1.92, 0.89, 0.98, 0.60),
    "0.9 to 1": (0.06, 0.06, 0.12, 0.29, 0.99, 0.52, 0.06),
    "0.5 to 0.6": (0.06, 0.67, 1.19, 2.55, 0.99, 0.66, 0.10),
    "0.1 to 0.5": (0.33, 0.95, 1.67, 3.59, 0.97, 0.79, 0.15),
    "0.05 to 0.1": (0.07, 1.06, 1.74, 3.51, 0.94, 0.91, 0.26),
    "0.01 to 0.05": (0.10, 1.05, 1.56, 2.81, 0.90, 0.95, 0.37),
    "0.005 to 0.01": (0.03, 1.04, 1.41, 2.25, 0.87, 0.98, 0.48),
    "0.001 to 0.005": (0.04, 1.04, 1.35, 1.95, 0.87, 0.99, 0.58),
    "0 to 0.001": (0.11, 1.00, 1.16, 1.44, 0.89, 1.00, 0.86),
}


class Simulated:
    """Studies drawn from a prior, each with a replication."""

    def __init__(self, prior, slope=1, heterogeneity=0, size=200_000):
        rng = np.random.default_rng(1)
        self.snr = zs.as_prior(prior).rvs(size, rng)
        self.z = self.snr + rng.standard_normal(size)
        replicated = self.snr * rng.normal(slope, heterogeneity, size) + rng.standard_normal(size)
        self.replicates = replicated * np.sign(self.z) > CUTOFF
        self.power = stats.norm.sf(CUTOFF - self.snr) + stats.norm.cdf(-CUTOFF - self.snr)
        with np.errstate(divide="ignore"):
            self.exaggeration = np.abs(self.z / self.snr)
        self.significant = np.abs(self.z) > CUTOFF
        self.right_sign = self.z * self.snr > 0


def assert_proportion(events, probability):
    """To 4 standard errors of the simulation."""
    assert abs(events.mean() - probability) < 2 / np.sqrt(events.size)


def assert_quantile(values, quantile, q):
    tolerance = 2 / np.sqrt(values.size)
    low, high = np.quantile(values, [q - tolerance, q + tolerance], method="lower")
    assert low - 1e-6 <= quantile <= high + 1e-6


def test_the_worked_example():
    field = zs.describe_field("cochrane-signed")
    # Published to 2 digits, from a simulation under inputs that were rounded afterwards.
    power = field[["power_q25", "median_power", "power_q75", "mean_power"]]
    assert_allclose(power, [0.07, 0.14, 0.39, 0.28], atol=0.01)
    assert field["shrinkage_at_2"] == pytest.approx(1.240413 / 2, abs=1e-6)
    percentiles = zs.exaggeration_distribution("cochrane-signed").ppf([0.1, 0.25, 0.5, 0.75, 0.9])
    assert_allclose(percentiles, [0.354, 0.760, 1.231, 2.29, 5.40], rtol=0.002)
    assert_allclose(percentiles, [0.36, 0.76, 1.23, 2.30, 5.44], rtol=0.02)


def test_the_published_meaning_of_a_p_value():
    table = zs.p_value_table("cochrane").loc[list(PUBLISHED_TABLE), "share":"prob_replicate"]
    errors = np.abs(table.to_numpy() - list(PUBLISHED_TABLE.values()))
    assert (errors <= [0.01, 0.03, 0.03, 0.03, 0.01, 0.01, 0.01]).all()


@pytest.mark.parametrize("prior", PRIORS)
def test_every_quantity_agrees_with_simulation(prior):
    field, studies = zs.describe_field(prior), Simulated(prior)
    for name, q in (("power_q25", 0.25), ("median_power", 0.5), ("power_q75", 0.75)):
        assert_quantile(studies.power, field[name], q)
    assert_proportion(studies.significant, field["mean_power"])
    assert_proportion(studies.power >= 0.8, field["share_power_80"])
    assert_quantile(studies.exaggeration, field["median_exaggeration"], 0.5)
    among = studies.significant
    assert_quantile(studies.exaggeration[among], field["exaggeration_significant"], 0.5)
    assert_proportion(studies.right_sign[among], field["prob_sign_significant"])
    assert_proportion(studies.replicates[among], field["prob_replicate_significant"])
    at_2 = np.average(studies.snr, weights=stats.norm.pdf(2 - studies.snr))
    assert field["shrinkage_at_2"] == pytest.approx(at_2 / 2, abs=0.01)


@pytest.mark.parametrize("prior", PRIORS)
def test_bands_and_inexact_replications_agree_with_simulation(prior):
    replication, studies = zs.Replication(0.7, 0.5), Simulated(prior, 0.7, 0.5)
    table = zs.p_value_table(prior, [(0.01, 0.2), (0, 0.05)], replication=replication)
    row, p = table.iloc[0], 2 * stats.norm.sf(np.abs(studies.z))
    among = (p > 0.01) & (p < 0.2)
    assert_proportion(among, row["share"])
    assert_quantile(studies.exaggeration[among], row["exaggeration_q25"], 0.25)
    assert_proportion(np.abs(studies.z - studies.snr)[among] < CUTOFF, row["coverage"])
    assert_proportion(studies.right_sign[among], row["prob_sign"])
    assert_proportion(studies.replicates[among], row["prob_replicate"])
    field = zs.describe_field(prior, replication=replication)
    assert_proportion(studies.replicates[studies.significant], field["prob_replicate_significant"])
    assert field["prob_replicate_significant"] == pytest.approx(table["prob_replicate"].iloc[1])
    assert table.columns.name == field.name
    assert field.name.endswith("replication: slope 0.7, heterogeneity 0.5")


@pytest.mark.parametrize("prior", ["cochrane-signed", "cauchy", "half-normal(2)"])
@pytest.mark.parametrize("given", [{}, {"significant": True}, {"z": -1.5}], ids=str)
@pytest.mark.parametrize("quantity", ["power", "exaggeration"])
def test_whole_distributions_agree_with_simulation(prior, given, quantity):
    studies = Simulated(prior, size=50_000)
    among = studies.significant if given else slice(None)
    if "z" in given:  # rejection sampling from the posterior
        among = np.random.default_rng(2).random(50_000) < np.exp(-((studies.snr + 1.5) ** 2) / 2)
        studies.exaggeration = 1.5 / np.abs(studies.snr)
    values = getattr(studies, quantity)[among]
    distribution = getattr(zs, f"{quantity}_distribution")(prior, **given)
    q = np.array([0.1, 0.4, 0.6])
    quantiles = distribution.ppf(q)
    for level, quantile in zip(q, quantiles, strict=True):
        assert_quantile(values, quantile, level)
    assert_allclose(
        [distribution.cdf(quantiles), distribution.sf(quantiles)], [q, 1 - q], atol=1e-7
    )


def test_power_under_a_normal_prior_has_a_closed_form():
    snr = np.array([0.01, 1, 4])
    x = stats.norm.sf(CUTOFF - snr) + stats.norm.sf(CUTOFF + snr)
    slope = stats.norm.pdf(CUTOFF - snr) - stats.norm.pdf(CUTOFF + snr)
    power, size = zs.power_distribution("normal(0, 2)"), stats.halfnorm(scale=2)
    assert_allclose(power.cdf(x), size.cdf(snr), rtol=1e-9)
    assert_allclose(power.pdf(x), size.pdf(snr) / slope, rtol=1e-4)
    mean = 2 * stats.norm.sf(CUTOFF / 5**0.5)
    square = size.expect(lambda s: (stats.norm.sf(CUTOFF - s) + stats.norm.sf(CUTOFF + s)) ** 2)
    assert_allclose([power.mean(), power.std()], [mean, (square - mean**2) ** 0.5], rtol=1e-6)


def test_exaggeration_under_a_normal_prior_is_a_folded_cauchy():
    exaggeration, folded = zs.exaggeration_distribution("normal(0, 2)"), stats.foldcauchy(2, 0, 0.5)
    x = np.array([[-1, 0.1, 1], [3, 100, np.inf]])
    assert_allclose(exaggeration.cdf(x), folded.cdf(x), rtol=1e-9)
    assert_allclose(exaggeration.pdf(x), folded.pdf(x), rtol=1e-6)
    assert exaggeration.ppf([0, 1]).tolist() == [0, np.inf]
    with pytest.raises(zs.InputError, match="median"):
        exaggeration.mean()


@pytest.mark.parametrize("prior", ["cochrane", "cauchy", "flat"])
@pytest.mark.parametrize("z", [-2.5, 0, 20])
def test_distributions_given_z_agree_with_shrink(prior, z):
    row = zs.shrink(z=z, snr_prior=prior).iloc[0]
    assert zs.power_distribution(prior, z=z).mean() == pytest.approx(row["power"], abs=1e-6)
    median = zs.exaggeration_distribution(prior, z=z).median()
    assert median == pytest.approx(row["exaggeration"], abs=1e-6)


def test_a_field_with_no_effects():
    field = zs.describe_field(zs.NormalMixture([1], 0, [0]))
    assert_allclose(field[["median_power", "mean_power", "shrinkage_at_2"]], [0.05, 0.05, 0])
    assert field["median_exaggeration"] == np.inf
    assert field["prob_replicate_significant"] == pytest.approx(0.025)


def test_negligible_band_has_no_conditional_values():
    row = zs.p_value_table("normal(60, 1)").loc["0.05 to 1"]
    assert row["share"] < 1e-100
    assert row["exaggeration_q25":].isna().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: zs.describe_field("flat"), "describes no field"),
        (lambda: zs.describe_field("cauchy", replication=0.8), r"zs.Replication\(slope"),
        (lambda: zs.power_distribution("cauchy", significant=True, z=2), "not both"),
        (lambda: zs.power_distribution("cauchy", z=np.nan), "z must be a finite number"),
        (lambda: zs.power_distribution("cauchy").to_json(), "Save its prior"),
        (lambda: zs.p_value_table("cauchy", [(0.05, 0.01)]), "the lower first"),
        (lambda: zs.p_value_table("cauchy", [0, 0.01, 0.05]), "pairs of p-values"),
        (lambda: zs.p_value_table("cauchy", [(0, 1)] * 1001), "1,000 bands"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(zs.InputError, match=message):
        call()


@pytest.mark.parametrize("prior", ["cochrane-signed", "cauchy"])
def test_independent_rate_is_reported_beside_the_exact_one(prior):
    studies = Simulated(prior, INDEPENDENT.slope, INDEPENDENT.heterogeneity)
    field = zs.describe_field(prior)
    rate = field["prob_replicate_significant_independent"]
    assert_proportion(studies.replicates[studies.significant], rate)
    row = zs.p_value_table(prior, [(0, 0.05)], replication="independent").iloc[0]
    expected = [rate, field["prob_replicate_significant"], rate]
    assert row.filter(like="prob_replicate").tolist() == pytest.approx(expected)


@pytest.mark.parametrize("prior", ["cochrane-signed", "education", PRIORS[-1]])
def test_field_replication_by_components_matches_quadrature(prior):
    mixture = zs.as_prior(prior)
    rate = compute_field_replication(mixture.weights, mixture.means, mixture.sds, INDEPENDENT, 0.01)
    expected = zs.describe_field(prior, alpha=0.01)["prob_replicate_significant_independent"]
    assert rate == pytest.approx(expected, abs=5e-5)


def test_alpha_moves_the_cutoff():
    cutoff, sd = stats.norm.isf(0.005), 5**0.5
    field = zs.describe_field("normal(0, 2)", alpha=0.01)
    assert field["mean_power"] == pytest.approx(2 * stats.norm.sf(cutoff / sd))
    both = stats.multivariate_normal(cov=[[5, 4], [4, 5]]).cdf([-cutoff, -cutoff])
    assert field["prob_replicate_significant"] == pytest.approx(both / stats.norm.sf(cutoff / sd))
    power = zs.power_distribution("normal(0, 2)", alpha=0.01)
    assert (power.ppf(0), power.mean()) == pytest.approx((0.01, field["mean_power"]))
    exaggeration = zs.exaggeration_distribution("normal(0, 2)", significant=True, alpha=0.01)
    assert exaggeration.median() == pytest.approx(field["exaggeration_significant"])
