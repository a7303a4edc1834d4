import os
from pathlib import Path

import pytest
from hypothesis import settings

import zshrink as zs
from zshrink.errors import ZshrinkWarning

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The directory of real data, which belong to others and are not in this repository."""
    directory = os.environ.get("ZSHRINK_DATA")
    if not directory:
        pytest.skip("ZSHRINK_DATA doesn't name the directory of real data")
    return Path(directory)


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes as a file, and give its path."""

    def save_file(content, name="results.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save_file


@pytest.fixture
def read(saved):
    """Read studies from the text of a file."""
    return lambda content, **options: zs.read_studies(saved(content), **options)


@pytest.fixture
def problems(read):
    """Read text in which some rows are unusable, and give each row's problem or ""."""

    def list_problems(content, **options):
        with pytest.warns(ZshrinkWarning, match="can't be used|give no estimate"):
            table = read(content, **options).table
        assert table.loc[table["problem"].notna(), ["z", "z_min", "se"]].isna().all(axis=None)
        return table["problem"].fillna("").tolist()

    return list_problems


@pytest.fixture(scope="session")
def inputs():
    """The directory of invented files, each with one kind of irregularity."""
    return Path(__file__).with_name("inputs")
