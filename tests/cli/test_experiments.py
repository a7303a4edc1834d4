import json

import numpy as np
import pandas as pd
import pytest

import zshrink as zs
from zshrink.cli import main


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    rates = 0.03 * np.exp([np.zeros(120), rng.normal(0, 0.15, 120)])
    control, treatment = rng.binomial(8000, rates)
    table = {
        "test": [f"<b>{i}" for i in range(120)],
        "control_events": control,
        "control_size": 8000,
    }
    table |= {"treatment_events": treatment, "treatment_size": 8000}
    table["launched"] = np.where(treatment > control + 30, "yes", "no")
    pd.DataFrame(table).to_csv("tests.csv", index=False)

    def run_command(line, status=0):
        assert main(line.split()) == status
        return [" ".join(text.split()) for text in capsys.readouterr()]

    return run_command


def test_json_matches_estimate_total_effect(run):
    out, _ = run(
        "experiments tests.csv --shipped launched --snr-prior cochrane --persistence 80% --json"
    )
    totals = json.loads(out)["totals"]
    for quantity in ("effect", "lift"):
        reported = totals[quantity].pop("reported")
        expected = zs.estimate_total_effect(
            "tests.csv", snr_prior="cochrane", rows="launched", quantity=quantity, persistence=0.8
        )
        # The command interpolates between all the tests, and the function the shipped ones.
        assert totals[quantity] == pytest.approx(expected.to_dict(), rel=1e-4)
        assert reported > expected["upper"]


@pytest.mark.stan
def test_one_command_fits_sums_and_feeds_a_plan(run, tmp_path):
    out, _ = run(
        "experiments tests.csv --no-selection --seed 1 --save-fit fit.nc --report q.html "
        "--plot q.pdf --out q.csv"
    )
    tests = pd.read_csv("q.csv")
    assert tests["shipped"].tolist() == (tests["z"] > 1.959964).tolist()
    assert f"Of 120 tests, {tests['shipped'].sum()} shipped" in out
    assert (tmp_path / "q.pdf").read_bytes().startswith(b"%PDF")
    page = (tmp_path / "q.html").read_text(encoding="utf-8")
    assert "the reported log odds ratio is" in page
    assert "<b>" not in page
    (row,) = json.loads(run("plan --effect-prior fit.nc --baseline-rate 3% --n 8000 --json")[0])
    # The plan for the tests' own size should reproduce their rate of significance.
    assert row["prob_significant"] == pytest.approx((tests["z"].abs() > 1.96).mean(), abs=0.06)


@pytest.mark.stan
def test_default_fit_is_that_of_fit_corpus(run):
    out, _ = run("experiments tests.csv --shipped launched --seed 1 --json")
    fit = zs.fit_corpus("tests.csv", seed=1)
    expected = zs.estimate_total_effect("tests.csv", snr_prior=fit, rows="launched")
    total = json.loads(out)["totals"]["effect"]
    assert [total[name] for name in expected.index] == pytest.approx(expected.tolist(), rel=1e-4)


def test_a_conflict_with_the_prior_is_reported_once(run):
    pd.DataFrame({"estimate": [40, 2.5, 0, -1], "se": 1}).to_csv("tests.csv", index=False)
    _, err = run("experiments tests.csv --snr-prior normal(0,1)")
    assert err.count("Warning") == 1


def test_plan_prints_sizes_and_writes_a_report(run, tmp_path):
    out, _ = run("plan --effect-prior normal(0.3,0.2) --sd 1 --n 100 --target 80% --report p.html")
    n = zs.plan_experiment("normal(0.3, 0.2)", sd=1, target=0.8)["n"].item()
    assert f"{n:,.0f} 0.800" in out
    assert "data:image/svg+xml" in (tmp_path / "p.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("experiments tests.csv --shipped test", "must be marked True or False"),
        ("experiments tests.csv --out tests.csv", "Won't write"),
        ("experiments tests.csv --save-fit tests.csv", "Won't write"),
        ("plan --effect-prior normal(0,1) --sd 1 --plot p.docx", "--plot must end in"),
    ],
)
def test_bad_input_exits_with_its_cause(run, line, message):
    assert message in run(line, status=2)[1]
