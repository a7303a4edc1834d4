import warnings

import pytest

import zshrink as zs
from zshrink.errors import ZshrinkWarning


@pytest.fixture(autouse=True)
def no_unexpected_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error", ZshrinkWarning)
        yield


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
        with pytest.warns(ZshrinkWarning, match="can't be used"):
            table = read(content, **options).table
        assert table.loc[table["problem"].notna(), ["z", "z_min", "se"]].isna().all(axis=None)
        return table["problem"].fillna("").tolist()

    return list_problems
