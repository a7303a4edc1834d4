import json
from types import SimpleNamespace

import pytest

import zshrink as zs

SAVED = json.loads(zs.Normal(0, 1).to_json())


def test_a_prior_comes_from_a_value_text_path_or_fit(tmp_path):
    prior, path = zs.HalfNormal(2), tmp_path / "Zoë (lab)"
    prior.save(path)
    for form in (prior, "half-normal(2)", path, str(path), SimpleNamespace(prior=prior)):
        assert zs.as_prior(form) == prior


def test_a_name_wins_over_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    zs.Normal(0, 1).save("cauchy")
    assert zs.as_prior("cauchy") == zs.Cauchy(0, 1)
    assert zs.as_prior("./cauchy") == zs.Normal(0, 1)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (zs.Normal, "the class Normal"),
        (0.5, "Can't use float"),
        ("missing.nc", "Can't read missing.nc"),
        ("x" * 5000, "is not a prior"),
    ],
    ids=["class", "number", "missing file", "long text"],
)
def test_what_is_not_a_prior(value, message):
    with pytest.raises(zs.InputError, match=message):
        zs.as_prior(value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(SAVED)[:-9], "cut short"),
        ("estimate,se\n1,2", "not a fit or prior"),
        ("[1, 2]", "lacks"),
        (json.dumps(SAVED | {"version": 2}), "version 2"),
        (json.dumps(SAVED | {"family": "beta"}), "must be one of"),
        (json.dumps(SAVED | {"parameters": [0, 1]}), "by name"),
        (json.dumps(SAVED | {"parameters": {"mean": 0, "sd": -1}}), "sd must be above 0"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(tmp_path, content, message):
    (tmp_path / "prior.json").write_text(content)
    with pytest.raises(zs.InputError, match=message):
        zs.load(tmp_path / "prior.json")
