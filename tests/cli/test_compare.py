import json

import pytest

import zshrink as zs
from zshrink.cli import main

SIX = ["-2", "-1", "0", "1", "2", "15"]
REASONABLE = ["--mu", "normal(0, 1)", "--sigma", "half-normal(2)"]
VAGUE = ["--mu", "normal(0, 100)", "--precision", "gamma(1e-4, 1e-4)"]
EXACT = ["--method", "exact"]


@pytest.fixture
def run_as_json(capsys):
    def run_command(*words):
        assert main(["compare", *map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run_command


def test_the_text_output_has_tables_and_findings(capsys):
    names = ["--name", "reasonable", "--name", "vague"]
    assert main(["compare", *SIX, *REASONABLE, *VAGUE, *names, *EXACT]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "mu reasonable 0.551 0.895 -1.22 2.29" in text
    assert '"vague" has most of its prior mass on absurd values' in text
    assert '"reasonable" conflict with the value 15' in text


@pytest.mark.parametrize(
    "words", [["-2e0", "-1,", "0", "1", "2", "15"], ["-2,-1,0,1,2,15"], ["−2, −1, 0, 1, 2, 15"]]
)
def test_numbers_are_read_as_people_type_them(run_as_json, words):
    row = run_as_json(*words, *REASONABLE, *EXACT)["posteriors"][0]
    assert row["mean"] == pytest.approx(0.5512, abs=1e-4)


def test_a_column_of_a_file_under_one_mu_and_two_scales(run_as_json, tmp_path):
    path = tmp_path / "sample.csv"
    path.write_text("id,gain\n" + "".join(f"{i},{x}\n" for i, x in enumerate(SIX)))
    more = ["--precision", "gamma(2, 1)", "--limits", "mu", "-1", "1", "--level", "0.5"]
    result = run_as_json(path, "--column", "gain", *REASONABLE, *more, *EXACT)
    assert result["fits"]["fit 2"]["priors"] == {"mu": "normal(0, 1)", "precision": "gamma(2, 1)"}
    assert result["priors"][0]["absurd"] == pytest.approx(0.3173, abs=1e-4)
    assert result["priors"][0]["upper"] == pytest.approx(0.6745, abs=1e-4)


def test_saved_fits_are_compared_by_their_paths(run_as_json, tmp_path):
    paths = [tmp_path / f"{sd}.nc" for sd in (2, 20)]
    for sd, path in zip((2, 20), paths, strict=True):
        zs.fit_sample([1, 2, 4], mu="flat", sigma=zs.HalfNormal(sd), method="exact").save(path)
    assert list(run_as_json(*paths)["fits"]) == list(map(str, paths))


@pytest.mark.stan
def test_a_shape_option_reaches_only_the_fits_that_take_it(run_as_json):
    likelihoods = ["--likelihood", "normal", "--likelihood", "student-t"]
    result = run_as_json(*SIX, *REASONABLE, *likelihoods, "--df", "3", "--seed", "7")
    assert [fit["seed"] for fit in result["fits"].values()] == [7, 7]
    assert result["fits"]["fit 2"]["model"].endswith("df = 3")
    assert result["loo"][1]["difference"] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (SIX, "For example: zshrink compare"),
        (["1,5", "2,5", *REASONABLE], "'1,5' is not a number"),
        (["absent.csv", *REASONABLE], "absent.csv"),
        ([*SIX, *REASONABLE, "--column", "x"], "are for a file"),
        ([*SIX, *REASONABLE, *VAGUE, "--mu", "flat"], "once for each of the 3 fits"),
        ([*SIX, *REASONABLE, *VAGUE, "--name", "one"], "--name of its own"),
        ([*SIX, *REASONABLE, "--df", "3"], "--df needs --likelihood student-t"),
        ([*SIX, *REASONABLE, "--sigma", "normal(0, 1)"], 'In "fit 2": sigma is positive'),
        (["a.nc", "b.nc", *REASONABLE], "keep their own models"),
    ],
)
def test_bad_input_exits_with_status_2(capsys, words, message):
    assert main(["compare", *words]) == 2
    assert message in capsys.readouterr().err
