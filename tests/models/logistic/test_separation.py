import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from zshrink.models.logistic.likelihood import Counts
from zshrink.models.logistic.separation import find_unbounded_directions


def find_directions(x, y):
    counts = Counts(np.c_[np.ones(len(y)), x], np.array(y), np.ones(len(y), int), np.zeros(len(y)))
    return find_unbounded_directions(counts, np.full(counts.x.shape[1], True))


@given(
    st.lists(st.integers(0, 5), min_size=1, max_size=5),
    st.lists(st.integers(0, 5), min_size=1, max_size=5),
    st.sampled_from([1e-9, 1.0, 1e9]),
)
def test_one_predictor_separates_when_the_ranges_do_not_overlap(zeros, ones, unit):
    gap = max(min(ones) - max(zeros), min(zeros) - max(ones))
    directions = find_directions(unit * np.r_[zeros, ones], [0] * len(zeros) + [1] * len(ones))
    assert directions.shape[1] == 1 + np.sign(gap)  # none, a ray, or a cone


def test_a_rare_level_with_no_events_is_found_among_many_rows():
    rng = np.random.default_rng(1)
    y = rng.integers(0, 2, 5000)
    directions = find_directions(
        np.c_[rng.normal(size=(5000, 2)), np.arange(5000) == y.argmin()], y
    )
    assert (directions != 0).tolist() == [[False], [False], [False], [True]]
