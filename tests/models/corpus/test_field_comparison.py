import json

import numpy as np
import pytest

import zshrink as zs
from zshrink.cli import main


@pytest.fixture(scope="module")
def fits():
    noise = np.random.default_rng(1).standard_normal(2000)
    return {name: zs.fit_corpus(sd * noise, seed=1) for name, sd in (("low", 1.3), ("high", 3))}


@pytest.mark.stan
def test_a_difference_has_the_variance_of_independent_fits(fits):
    comparison = zs.compare_fields(fits | {"copy": fits["low"], "trials": "cochrane"})
    low, high = (fit.summary().loc["mean_power"] for fit in fits.values())
    power = comparison.differences.loc["mean_power"]
    assert power["mean"]["high", "low"] == pytest.approx(high["mean"] - low["mean"])
    width = power["upper"]["copy", "low"] - power["lower"]["copy", "low"]
    assert width == pytest.approx(3.92 * np.sqrt(2) * low["sd"], rel=0.15)  # not exactly normal
    assert comparison.table["lower"]["mean_power", "low"] == pytest.approx(low["lower"])
    assert np.isnan(comparison.table["lower"]["mean_power", "trials"])
    assert ("selection_ratio", "trials") not in comparison.table.index
    assert 'Mean power is higher in "high" than in "low"' in " ".join(comparison.findings())
    assert len(zs.plot.fields(comparison).axes) == 6


@pytest.mark.stan
def test_the_command_compares_saved_fits_and_priors(fits, tmp_path, capsys):
    paths = [str(fit.save(tmp_path / f"{name}.nc")) for name, fit in fits.items()]
    report = tmp_path / "fields.html"
    assert main(["compare-fields", *paths, "psychology", "--json", "--report", str(report)]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [row["field"] for row in result["fields"][:3]] == ["low", "high", "psychology"]
    assert "The fields side by side" in report.read_text(encoding="utf-8")


def test_priors_alone_have_no_intervals():
    comparison = zs.compare_fields({"a": "cochrane", "b": zs.Normal(0, 2)})
    assert comparison.differences["lower"].isna().all()
    assert "differences have no intervals" in " ".join(str(comparison).split())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (["cochrane", "psychology"], "must name from 2 to 30"),
        ({"a": "cochrane"}, "must name from 2 to 30"),
        ({"a": "cochrane", "b": "flat"}, "Field 'b': the flat prior"),
    ],
)
def test_bad_fields_are_refused(fields, message):
    with pytest.raises(zs.InputError, match=message):
        zs.compare_fields(fields)


@pytest.mark.stan
def test_fits_at_different_significance_levels_are_refused(fits):
    strict = zs.fit_corpus(np.random.default_rng(1).normal(0, 2, 100), alpha=0.01, seed=1)
    with pytest.raises(zs.InputError, match="must share alpha"):
        zs.compare_fields(fits | {"strict": strict})
