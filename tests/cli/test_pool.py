import json

import numpy as np
import pandas as pd
import pytest

import zshrink as zs
from zshrink.cli import main

TRIALS = """study,outcome,RR,lower,upper
Ahn,death,0.8,0.64,1.0
Bose,death,0.5,0.25,1.0
Ahn,stroke,1.2,0.9,1.6
"""


@pytest.fixture
def trials(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trials.csv").write_text(TRIALS)
    return "trials.csv"


@pytest.mark.stan
def test_options_reach_the_fit(trials, capsys):
    options = ["--mu", "normal(0, 1)", "--tau", "half-cauchy(0.2)", "--seed", "3", "--chains", "2"]
    assert main(["pool", trials, *options, "--out", "fit.nc", "--json"]) == 0
    printed = capsys.readouterr()
    result, fit = json.loads(printed.out), zs.load("fit.nc")
    assert result["priors"]["mu"] == "normal(0, 1)"
    assert result["priors"]["tau"] == result["priors"]["tau_within"] == "half-cauchy(0.2)"
    assert result["forest"][3]["post_median"] == fit.overview()["pooled"].item()
    assert (fit.seed, fit.draw_shape[0]) == (3, 2)
    assert result["data"].startswith("3 effects from 2 studies")


@pytest.mark.stan
def test_each_outcome_is_printed_and_saved(trials, capsys):
    assert main(["pool", trials, "--by", "outcome", "--seed", "1", "--out", "fits.nc"]) == 0
    printed = capsys.readouterr().out
    assert printed.count("The pooled risk ratio is") == 2
    assert "== stroke ==" in printed
    assert list(zs.load("fits.nc")) == ["death", "stroke"]


@pytest.mark.stan
def test_groups_as_json(trials, capsys):
    assert main(["pool", trials, "--by", "outcome", "--seed", "1", "--json"]) == 0
    groups = json.loads(capsys.readouterr().out)
    assert [(one["group"], len(one["forest"])) for one in groups] == [("death", 4), ("stroke", 3)]


@pytest.mark.parametrize("options", [["--out", "trials.csv"], ["--tau", "0.5"], ["--by", "site"]])
def test_bad_input_exits_2_and_spares_the_file(trials, options, capsys, tmp_path):
    assert main(["pool", trials, *options]) == 2
    assert capsys.readouterr().err.startswith("Error: ")
    assert (tmp_path / trials).read_text() == TRIALS


def test_printout_has_headed_columns_and_influence(trials, capsys):
    assert main(["pool", trials, "--no-cluster", "--method", "exact", "--influence"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["Reported", "Given", "all", "studies", "Weight"] in lines
    assert ["pooled", "lower", "upper", "tau", "shift"] in lines


@pytest.mark.parametrize(
    ("options", "quantities"),
    [
        (["--tau", "0", "--no-cluster", "--method", "exact"], ["mu"]),
        (
            ["--adjust-bias", "--direction", "negative"],
            ["mu", "tau", "theta_new", "gamma", "omega", "hacking"],
        ),
        (["--cluster", "outcome", "--method", "exact"], ["mu", "tau", "tau_within", "theta_new"]),
    ],
)
def test_model_options_select_the_model(trials, capsys, options, quantities):
    assert main(["pool", trials, *options, "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)["summary"]
    assert list(summary) == quantities


@pytest.mark.stan
def test_meta_prior_command_saves_priors_for_pool(trials, capsys, tmp_path):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"review": np.arange(150) // 3, "logRR": rng.normal(0, 0.3, 150)})
    table.assign(se=0.2).to_csv(tmp_path / "reviews.csv", index=False)
    command = ["meta-prior", "reviews.csv", "--by", "review", "--seed", "1", "--out", "prior.nc"]
    assert main([*command, "--json", "--report", "prior.html"]) == 0
    learned = json.loads(capsys.readouterr().out)["learned_priors"]["RR"]
    assert main(["pool", trials, "--prior", "prior.nc", "--method", "exact", "--json"]) == 0
    priors = json.loads(capsys.readouterr().out)["priors"]
    assert priors["tau"] == f"{learned['tau']} (fit_meta_prior)"
