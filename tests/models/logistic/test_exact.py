"""Exact draws under Jeffreys' prior and complete separation."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import zshrink as zs


def fit_jeffreys(table, formula="y ~ x", **options):
    return zs.fit_logistic(table, formula, prior="jeffreys", seed=1, **options)


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [*range(20), 1000], "y": [0] * 20 + [1], "n": 1, "o": 0.0},
        {"x": [0, 1, 3, 4], "y": [0, 0, 2, 7], "n": [5, 1, 2, 7], "o": [1, -2, 0, 0.5]},
    ],
    ids=["outlier", "counts and offsets"],
)
def test_draws_agree_with_quadrature(columns):
    table = pd.DataFrame(columns)
    fit = fit_jeffreys(table, trials="n", offset="o")
    assert "4,000 independent draws by exact rejection sampling" in fit.verdict()
    x, y, n, offsets = table.to_numpy(float).T
    x = x - x[y == 0].max()  # the ridges pass near the last non-event
    slopes = 1e-4 * np.sinh(np.linspace(-13, 14, 700))
    levels = 2 * np.sinh(np.linspace(-5, 5, 400))
    eta = offsets + levels[:, None, None] + slopes[:, None] * x
    log_p, log_q = special.log_expit([eta, -eta])
    weights = n * np.exp(log_p + log_q)
    determinant = ((weights @ (x[:, None] - x) ** 2) * weights).sum(axis=-1) / 2
    density = np.exp(log_p @ y + log_q @ (n - y)) * np.sqrt(determinant)
    mass = np.trapezoid(density, levels, axis=0) * np.gradient(slopes)
    cdf = (mass.cumsum() - mass / 2) / mass.sum()
    draws = fit.quantity_draws["x"].ravel()
    assert stats.kstest(draws, lambda q: np.interp(q, slopes, cdf)).pvalue > 0.001


def test_saturated_model_has_independent_beta_posteriors():
    table = pd.DataFrame({"x": list("abc"), "y": [0, 4, 0], "n": [10, 4, 2]})
    beta = fit_jeffreys(table, "y ~ 0 + x", trials="n").get_draws("beta").reshape(-1, 3)
    for draws, events, trials in zip(beta.T, table["y"], table["n"], strict=True):
        exact = stats.beta(events + 0.5, trials - events + 0.5)
        assert stats.kstest(special.expit(draws), exact.cdf).pvalue > 0.001
    assert all(abs(np.corrcoef(a, b)[0, 1]) < 0.06 for a, b in combinations(beta.T, 2))


def test_exact_fit_can_be_saved_and_reported(tmp_path):
    fit = fit_jeffreys(pd.DataFrame({"x": [0, 1, 2, 3], "y": [0, 0, 0, 1]}), draws=200)
    loaded = zs.load(fit.save(tmp_path / "fit.nc"))
    assert repr(loaded) == repr(fit)
    assert "exact rejection sampling" in loaded.report(tmp_path / "a.html").read_text("utf-8")
    with pytest.raises(zs.InputError, match="no energy"):
        zs.plot.energy(fit)


def test_large_separated_table_is_refused():
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(80, 4)), columns=list("abcd"))
    with pytest.raises(zs.InputError, match="5 coefficients and 80 distinct rows"):
        fit_jeffreys(table.assign(y=table["a"] > 0), "y ~ .")
