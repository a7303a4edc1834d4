import json
import re

import numpy as np
import pandas as pd
import pytest

import zshrink as zs
from zshrink.cli import main

TRIALS = "study,estimate,se,site\nZoë 2020,2,1,b\nBad,1,0,c\nAbel 1999,-0.5,0.2,a\n"
TWO_PRIORS = "--snr-prior cochrane --effect-prior normal(0,1)"

pytestmark = pytest.mark.filterwarnings("default::zshrink.ZshrinkWarning")


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trials.csv").write_text(TRIALS, encoding="utf-8")

    def run_command(arguments, status=0):
        assert main(["shrink", *arguments.split()]) == status
        return [" ".join(text.split()) for text in capsys.readouterr()]

    return run_command


def test_one_result_is_explained(run):
    out, err = run("--ratio 0.75 --ci 0.55 1.02 --snr-prior cochrane --threshold 0.9")
    assert "the posterior median of the true ratio is 0.85" in out
    assert "prob_below 67%" in out
    assert "Replications are assumed to be exact" in out
    assert "pooled" not in out
    assert not err


@pytest.mark.parametrize(
    ("arguments", "call"),
    [
        ("--estimate -2e-6 --se 1e-6", {"estimate": -2e-6, "se": 1e-6}),
        ("--z 2 --level 0.8 --threshold 1", {"z": 2, "level": 0.8, "threshold": 1}),
        ("--z 2 --replication 0.8 0.5", {"z": 2, "replication": zs.Replication(0.8, 0.5)}),
        ("--p <0.01 --snr-prior ecology", {"p": "<0.01", "snr_prior": "ecology"}),
        ("--estimate 2 --ci 1 3 --ci-level 0.9", {"estimate": 2, "ci": (1, 3), "ci_level": 0.9}),
        (
            "--z 2 --replication independent --alpha 0.01",
            {"z": 2, "replication": "independent", "alpha": 0.01},
        ),
        (
            "--control 60 900 --treatment 90 800 --lift-threshold 5%",
            {"control": (60, 900), "treatment": (90, 800), "lift_threshold": 0.05},
        ),
        ("--estimate -0.2 --ci -0.5-0.1", {"estimate": -0.2, "ci": (-0.5, 0.1)}),
        ("--estimate -0.3 --ci -0.5--0.1", {"estimate": -0.3, "ci": (-0.5, -0.1)}),
        ("--estimate -0.3 --ci -0.5 -0.1", {"estimate": -0.3, "ci": (-0.5, -0.1)}),
        ("--t 2.5 --df 5", {"t": 2.5, "df": 5}),
        ("--estimate 0.7 --ci 0.49 1 --ratios", {"ratio": 0.7, "ci": (0.49, 1)}),
        ("--control -1 2 9 --treatment 1 2 8", {"control": (-1, 2, 9), "treatment": (1, 2, 8)}),
        ("--control 6 90 --treatment 9 80", {"control": (6, 90), "treatment": (9, 80)}),
        (
            "--z -2 --snr-prior half-normal(2) --direction negative",
            {"z": -2, "snr_prior": "half-normal(2)", "direction": "negative"},
        ),
    ],
)
def test_json_matches_shrink(run, arguments, call):
    (row,) = json.loads(run(f"{arguments} --json")[0])
    expected = zs.shrink(**call).iloc[0].loc["post_mean":].dropna().to_dict()
    assert {name: row[name] for name in expected} == expected


def test_several_priors_get_a_column_each(run):
    out, _ = run(f"--estimate 2 --se 1 {TWO_PRIORS}")
    assert "cochrane normal(0, 1) on effect post_mean 1.27 1.00" in out
    rows = json.loads(run(f"--estimate 2 --se 1 {TWO_PRIORS} --json")[0])
    assert [row["prior"] for row in rows] == ["cochrane on the SNR", "normal(0, 1) on the effect"]


def test_group_option_selects_the_prior(run, monkeypatch):
    class GroupedFit:
        def priors_for(self, studies, group):
            return [({"OR": zs.Normal(0, 1), "MD": zs.Normal(0, 2)}[group], np.arange(1))]

    monkeypatch.setattr("zshrink.fits.loading.load", lambda path: GroupedFit())
    out, _ = run("--estimate 2 --se 1 --snr-prior fit.nc --group MD")
    assert "With the fit in fit.nc (group MD) as the prior" in out
    assert "the posterior mean of the true effect is 1.60" in out


def test_a_table_is_shown_with_its_labels_problems_and_a_caution(run):
    out, err = run("trials.csv")
    assert "Zoë 2020 2.00 1.00 2.00 1.28 -0.324 3.26" in out
    assert out.index("Zoë") < out.index("Bad") < out.index("Abel") < out.index("No answer: ")
    assert "must not be pooled" in out
    assert "1 of 3 rows can't be used" in err


def test_a_table_under_several_priors(run):
    out, _ = run(f"trials.csv {TWO_PRIORS}")
    assert "Zoë 2020 cochrane 2.00 1.00 2.00 1.27" in out
    assert "Zoë 2020 normal(0, 1) on effect 2.00 1.00 2.00 1.00" in out
    run(f"trials.csv {TWO_PRIORS} --out both.csv")
    means = pd.read_csv("both.csv").filter(like="post_mean")
    assert list(means) == ["post_mean [cochrane]", "post_mean [normal(0, 1) on effect]"]
    assert means.iloc[0].tolist() == pytest.approx([1.27, 1], abs=0.005)


def test_long_ratio_table_is_truncated(run):
    pd.DataFrame({"ratio": [0.75] * 70, "lower": 0.55, "upper": 1.02}).to_csv("a.csv", index=False)
    out, _ = run("a.csv --snr-prior cochrane")
    assert "50 0.750 -1.83 0.847 0.622 1.07" in out
    assert "first 50 of 70 rows" in out


def test_the_file_written_keeps_rows_order_and_columns(run):
    out, _ = run("trials.csv --out shrunk.csv")
    written = pd.read_csv("shrunk.csv")
    assert written["study"].tolist() == ["Zoë 2020", "Bad", "Abel 1999"]
    assert written["site"].tolist() == ["b", "c", "a"]
    assert written["problem"].notna().tolist() == [False, True, False]
    assert written["post_mean"][0] == pytest.approx(1.282195, abs=1e-6)
    assert "must not be pooled" in out


def test_json_output_sends_remarks_to_stderr(run):
    out, err = run("trials.csv --json")
    assert len(json.loads(out)) == 3
    assert "must not be pooled" in err


@pytest.mark.parametrize("target", ["./trials.csv", "link.csv", "prior.json"])
def test_no_input_is_overwritten(run, tmp_path, target):
    zs.Normal(0, 1).save("prior.json")
    (tmp_path / "link.csv").symlink_to("trials.csv")
    before = (tmp_path / target).read_bytes()
    _, err = run(f"trials.csv --snr-prior prior.json --out {target}", status=2)
    assert "Won't write" in err
    assert (tmp_path / target).read_bytes() == before


def test_a_prior_too_long_to_be_a_file_name_does_not_stop_the_output(run, tmp_path):
    (tmp_path / "old.csv").touch()
    run(f"--z 2 --snr-prior normal(0,1.{'0' * 300}) --out old.csv")
    assert pd.read_csv("old.csv")["post_mean"][0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give a file of results, or one result"),
        ("trials.csv --z 2", "not both"),
        ("--z 2 --out out.docx", "end its name in"),
        ("--estimate 2 --se 0", "se is not above 0"),
        ("--hr 0.68 --ci 0.49", "--ci takes two limits"),
        ("--hr 0.68 --ci 0,49-0,94", "--ci takes two limits"),
        ("--z 2 --replication same", "exact, independent"),
        ("--z 2 --plot a.png --report a.png", "Won't write"),
        ("--z 2 --group OR", "by="),
        ("--z 2 --snr-prior cochran", "cochrane"),
        ("--z 2 --out missing/out.csv", "doesn't exist"),
    ],
)
def test_bad_input_exits_with_its_cause(run, arguments, message):
    out, err = run(arguments, status=2)
    assert message in err
    assert not out


@pytest.mark.parametrize(
    "ci", ["0.49-0.94", "0.49–0.94", "0.49 to 0.94", "(0.49, 0.94)", ".49,.94", "0.49 - 0.94"]
)
def test_command_prints_the_paragraph_of_explain(run, ci):
    out, _ = run(f"--hr 0.68 --ci {ci} --snr-prior cochrane")
    assert out.startswith(
        zs.explain(ratio=0.68, ci=(0.49, 0.94), measure="HR", snr_prior="cochrane")
    )


@pytest.mark.parametrize(("option", "name"), [("or", "odds ratio"), ("rr", "risk ratio")])
def test_sentence_has_the_digits_of_the_table(run, option, name):
    out, _ = run(f"--{option} 12.2 --ci 1.1 135")
    pattern = rf"true {name} is (\S+) \(95% credible interval (\S+) to (\S+)\)"
    center, lower, upper = re.search(pattern, out).groups()
    assert f"post_ratio {center} post_ratio_lower {lower} post_ratio_upper {upper}" in out


@pytest.mark.parametrize(
    "result", ["--hr 0.68 --ci 0.49-0.94 --threshold 0.8", "--p <0.01", "trials.csv"]
)
def test_report_and_plot_are_written(run, tmp_path, result):
    run(f"{result} --report page.html --plot figure.png")
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "prob_replicate_independent" in page.replace(" ", "_")
    assert "data:image/svg+xml" in page


def test_warning_is_printed_once_for_several_priors_and_a_figure(run):
    _, err = run("--estimate 300 --se 1 --snr-prior cochrane --plot a.svg --report a.html")
    assert err.count("doesn't expect") == 1


def test_forest_plot_names_the_rows_by_their_label_column(run, tmp_path):
    (tmp_path / "named.csv").write_text("Experiment,estimate,se\nCheckout,1,1\nSearch,2,1\n")
    run("named.csv --plot a.svg")
    assert "Checkout" in (tmp_path / "a.svg").read_text(encoding="utf-8")
