"""The compressed likelihood of free components, against that of every interval."""

import numpy as np
import pytest
from scipy import stats

import zshrink as zs
from zshrink.models.corpus.components import Components
from zshrink.models.corpus.compression import build_weighted_corpus
from zshrink.models.corpus.rows import read_rows


@pytest.mark.parametrize("digit_count", [2, 3])
@pytest.mark.parametrize("size", [200, 50_000])
def test_midpoints_of_narrow_intervals_leave_the_posterior_unchanged(size, digit_count):
    rng = np.random.default_rng(1)
    p = 2 * stats.norm.sf(abs(rng.normal(0, rng.choice([1.2, 3], size))))
    rows = read_rows(zs.read_studies({"p": [f"{x:.{digit_count}f}" for x in p]}))
    corpus = build_weighted_corpus(rows.bounds, rows.weight, 1.959964, signed=False)
    converted = corpus.convert_narrow_intervals()
    assert converted.interval_counts.size < corpus.interval_counts.size / 1.5

    # Parameters about as far from the truth as posterior draws are
    noise = rng.standard_normal((4, 50)) * 3 / np.sqrt(size)
    weights = np.column_stack([0.5 + noise[0] / 4, 0.5 - noise[0] / 4])
    components = Components(np.zeros((50, 2)), [0.66, 2.83] * np.exp(noise[1:3].T))
    exact, approximate = (
        each.compute_log_likelihood(weights, components, np.exp(noise[3]))
        for each in (corpus, converted)
    )
    assert np.std(exact - approximate) < 0.01 * np.std(exact)
