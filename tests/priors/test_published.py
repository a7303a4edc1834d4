import pytest

import zshrink as zs
from zshrink.priors.published import get_prior_label


def test_each_name_gives_its_prior_and_source():
    table = zs.published_priors()
    assert len(table) == 10
    assert [zs.as_prior(name) for name in table.index] == table["prior"].tolist()
    assert table["source"].drop("cauchy").str.contains(r"20\d\d").all()
    assert table["selection_corrected"].equals(table["source"].str.startswith("BEAR"))


@pytest.mark.parametrize(
    ("name", "mean_power", "replicates", "right_sign"),
    [
        ("trial-registries", 0.334, 0.297, 0.850),
        ("education", 0.335, 0.320, 0.884),
        ("economics", 0.477, 0.398, 0.962),
        ("psychotherapy", 0.430, 0.395, 0.961),
    ],
)
def test_bears_published_figures(name, mean_power, replicates, right_sign):
    plan = zs.plan_replication(z=1.96, snr_prior=name).iloc[0]
    found = zs.describe_field(name)["mean_power"], plan["prob_replicate"], plan["prob_sign"]
    # The published figures were simulated.
    assert found == pytest.approx((mean_power, replicates, right_sign), abs=0.002)


def test_ecologys_published_replication_rates():
    plan = zs.plan_replication(z=[1.959964, 2.575829, 3.290527], snr_prior="ecology")
    assert plan["prob_replicate"].tolist() == pytest.approx(
        [0.377151, 0.556449, 0.738276], abs=2e-5
    )


def test_cochranes_published_power_and_exaggeration():
    assert zs.describe_field("cochrane")["median_power"] == pytest.approx(0.13, abs=0.005)
    exaggeration = zs.exaggeration_distribution("cochrane", z=1.96)
    assert exaggeration.median() == pytest.approx(1.670, abs=5e-4)


def test_labels_are_short():
    cochrane = zs.as_prior("cochrane")
    assert get_prior_label(zs.as_prior(str(cochrane))) == "cochrane"
    assert get_prior_label(cochrane.with_heavy_tail()) == "a mixture of 28 normals"
    assert get_prior_label(zs.as_prior("cauchy")) == "cauchy(0, 1)"
