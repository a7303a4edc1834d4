import errno
import json
import os
import pickle
from pathlib import Path
from unittest.mock import Mock

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import zshrink as zs

# Written by releases, from simulated data. Every later version must open them.
SAVED = Path(__file__).with_name("saved")
EXPECTED = json.loads((SAVED / "format_1.json").read_text())
SUMMARIES = json.loads((SAVED / "format_1_summaries.json").read_text())
FORMAT_2_MEANS = json.loads((SAVED / "format_2.json").read_text())


@pytest.fixture
def fit():
    return zs.load(SAVED / "corpus_1.nc")


@pytest.mark.filterwarnings("ignore:The result has an se outside")
@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_of_format_1_opens_whole(name):
    opened, expected = zs.load(SAVED / name), EXPECTED[name]
    if "means" in expected:
        np.testing.assert_allclose(opened.summary()["mean"], expected["means"], rtol=1e-6)
        for fit in opened.values() if name == "pools_1.nc" else [opened]:
            assert fit.to_dict()["seed"] == expected.get("seed", 1)
            assert fit.record.model in " ".join(str(fit).split())
    if "shrunk" in expected:
        group = {"group": "a"} if "grouped" in name else {}
        shrunk = zs.shrink(2, 1, snr_prior=SAVED / name, **group)["post_mean"].item()
        assert shrunk == pytest.approx(expected["shrunk"], abs=1e-6)


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_file_of_format_1_has_the_released_summary(name):
    expected = np.array(SUMMARIES[name], dtype=float)
    np.testing.assert_allclose(zs.load(SAVED / name).summary(), expected, rtol=1e-7)


@pytest.mark.parametrize("name", FORMAT_2_MEANS)
def test_a_file_of_format_2_opens_with_its_summary_and_printout(name):
    opened = zs.load(SAVED / name)
    np.testing.assert_allclose(opened.summary()["mean"], FORMAT_2_MEANS[name], rtol=1e-6)
    for fit in opened.values() if name == "pools_2.nc" else [opened]:
        assert fit.record.model in " ".join(str(fit).split())


def test_saving_again_changes_nothing(fit, tmp_path):
    again = zs.load(fit.save(tmp_path / "Zoë (1).nc"))
    xr.testing.assert_identical(again.tree, fit.tree)
    assert again.record == fit.record
    pd.testing.assert_frame_equal(again.summary(), fit.summary())


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_file(fit, tmp_path, monkeypatch, error):
    path = tmp_path / "earlier"
    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", Mock(side_effect=error))
    for saved in (fit, fit.prior):
        with pytest.raises(type(error)):
            saved.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


class FileCreatingPickle:
    def __reduce__(self):
        return Path.touch, (Path("executed"),)


def corrupt_weights(content, fit):
    start = content.index(fit.tree["posterior"]["weights"].values.tobytes()[:32])
    return content[:start] + bytes(32) + content[start + 32 :]


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content, fit: content[: len(content) // 2],
        lambda content, fit: b"",
        lambda content, fit: b'{"weights": [1]}',
        lambda content, fit: pickle.dumps(FileCreatingPickle()),
        lambda content, fit: fit.tree.to_netcdf(engine="h5netcdf"),
        corrupt_weights,
    ],
    ids=["truncated", "empty", "other JSON", "pickle", "other NetCDF", "damaged"],
)
def test_a_truncated_or_foreign_file_is_refused(fit, tmp_path, monkeypatch, corrupt):
    monkeypatch.chdir(tmp_path)
    Path("fit.nc").write_bytes(corrupt((SAVED / "corpus_1.nc").read_bytes(), fit))
    with pytest.raises(zs.InputError, match="zshrink saved"):
        zs.load("fit.nc")
    assert not Path("executed").exists()


def test_a_later_format_asks_for_an_upgrade(fit, tmp_path):
    path = fit.save(tmp_path / "fit.nc")
    with h5py.File(path, "r+") as file:
        file.attrs["zshrink_format"] = 99
    with pytest.raises(zs.InputError, match="Upgrade zshrink"):
        zs.load(path)
