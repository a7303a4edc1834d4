import json

import numpy as np
import pandas as pd
import pytest

import zshrink as zs
from zshrink.cli import main

pytestmark = pytest.mark.stan


@pytest.fixture(autouse=True)
def trials(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sd = np.tile([1.2, 3], 200)
    table = {
        "b": np.random.default_rng(1).normal(0, sd),
        "noise": 1,
        "kind": np.tile(["a", "b"], 200),
    }
    pd.DataFrame(table).to_csv("trials.csv", index=False)


COLUMNS = ["trials.csv", "--estimate-column", "b", "--se-column", "noise"]


def test_a_grouped_fit_goes_from_a_file_to_shrunk_estimates(capsys):
    assert main(["fit", *COLUMNS, "--by", "kind", "--seed", "1", "--out", "fit.nc", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)["summary"]
    assert summary["group_shrinkage_at_2[a]"]["upper"] < summary["group_shrinkage_at_2[b]"]["lower"]
    assert main(["shrink", *COLUMNS, "--snr-prior", "fit.nc", "--out", "shrunk.csv"]) == 0
    factors = pd.read_csv("shrunk.csv").groupby("kind")["shrinkage"].median()
    assert factors["a"] < 0.6 < factors["b"]


def test_model_options_reach_the_fit():
    options = ["--components", "2", "--signed", "--no-selection", "--method", "mle"]
    assert main(["fit", *COLUMNS, *options, "--out", "fit.nc"]) == 0
    fit = zs.load("fit.nc")
    assert (fit.prior.weights.size, fit.prior.symmetric, fit.has_draws) == (2, False, False)
    assert "selection_ratio" not in fit.summary().index


@pytest.mark.parametrize("output", [["--out", "trials.csv"], ["--report", "none/page.html"]])
def test_a_bad_output_is_refused(output, capsys):
    assert main(["fit", *COLUMNS, *output]) == 2
    assert "write" in capsys.readouterr().err
    assert len(pd.read_csv("trials.csv")) == 400


def test_the_demo_recovers_the_field_it_simulates(capsys):
    assert main(["demo", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["field"]["summary"]["median_power"]["mean"] == pytest.approx(0.13, abs=0.02)
    assert 0.75 < result["shrunk"][0]["post_ratio"] < 1
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert [line[:2] for line in printed.splitlines() if line[1:3] == ". "] == ["1.", "2.", "3."]
    assert len(printed.splitlines()) <= 40
