import json

import pytest

import zshrink as zs
from zshrink.cli import main


def run_as_json(capsys, line):
    assert main(["field", *line.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_text_output_names_prior_and_replication_model(capsys):
    assert main(["field", "cochrane"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    for words in ("median_power 0.132", "0.01 to 0.05", "23,551", "assumed to be exact"):
        assert words in text


def test_json_matches_library_functions(capsys):
    actual = run_as_json(
        capsys, "--snr-prior ecology --z -2.5 --n 40 --multiple 3 --replication .8 .4"
    )
    replication = zs.Replication(0.8, 0.4)
    assert actual["replication"] == {"slope": 0.8, "heterogeneity": 0.4}
    assert actual["field"] == zs.describe_field("ecology", replication=replication).to_dict()
    table = zs.p_value_table("ecology", replication=replication)
    assert actual["p_values"] == table.to_dict("records")
    plan = zs.plan_replication(
        z=-2.5, snr_prior="ecology", n=40, multiple=3, replication=replication
    )
    for name in ("power_at_3x", "n_for_80"):
        assert actual["plan"][0][name] == plan[name].item()
    given_z = actual["distributions"][2]
    assert given_z["q50"] == pytest.approx(zs.power_distribution("ecology", z=-2.5).median())


def test_p_values_are_planned_for_as_typed(capsys):
    plan = run_as_json(capsys, "cochrane-replication --p 0.3 0.05 --power 0.8")["plan"]
    assert [row["multiple_for_80"] for row in plan] == ["Infinity", pytest.approx(16.3, abs=0.05)]


def test_a_design_analysis_needs_no_prior(capsys):
    actual = run_as_json(capsys, "--effect 2 --se 8.1 --alpha 0.01")
    assert actual == {"design": zs.design_analysis(2, 8.1, alpha=0.01).to_dict("records")}


@pytest.mark.parametrize(
    ("line", "message"),
    [("flat", "describes no field"), ("--effect 2", "--se"), ("--replication 80 0", "slope")],
)
def test_bad_input_exits_2(capsys, line, message):
    assert main(["field", *line.split()]) == 2
    assert message in capsys.readouterr().err
