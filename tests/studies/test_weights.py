from collections import Counter

import numpy as np
import pandas as pd
import pytest

import zshrink as zs
from zshrink.studies.grouping import factorize_study_ids
from zshrink.studies.table import compute_study_weights

ROWS = 5000


def count_weights(names, usable):
    sizes = Counter(name for name, used in zip(names, usable, strict=True) if used)
    sizes.update({name: 1 - sizes[name] for name in (None, "", "NA")})
    return [1 / sizes[name] if used else 0 for name, used in zip(names, usable, strict=True)]


@pytest.mark.parametrize("unusable", [0, 0.3])
@pytest.mark.parametrize(
    "name",
    [
        lambda row: f"{row}",
        lambda row: f"Study {row // 3}",
        lambda row: f"Study {row % 700}",
    ],
)
def test_a_long_column_is_weighted_as_by_counting(name, unusable):
    rng = np.random.default_rng(1)
    names = [name(row) for row in range(ROWS)]
    for row, other in rng.integers(ROWS - 2, size=(50, 2)):
        names[row] = names[other]
    for row, blank in zip(rng.integers(ROWS - 2, size=3), (None, "", "NA"), strict=True):
        names[row : row + 2] = [blank] * 2
    usable = rng.random(ROWS) >= unusable
    assert compute_study_weights(
        factorize_study_ids(pd.Series(names, dtype="str")), usable
    ).tolist() == count_weights(names, usable)


def test_a_subset_counts_its_studies_again(read):
    studies = read("study,z\na,1\na,-2\nb,3\na,4")
    assert studies.subset([0, 2, 3]).table["weight"].tolist() == [0.5, 1, 0.5]
    assert studies.table["weight"].tolist() == [1 / 3, 1 / 3, 1, 1 / 3]


def test_a_change_to_the_table_reaches_shrink(read):
    studies = read("study,z\na,1\nb,-2")
    studies.table.loc[0, ["z", "z_min", "z_max"]] = 3.0
    assert zs.shrink(studies)["z"].tolist() == [3, -2]
    assert studies.subset([0]).table["z"].tolist() == [3]
