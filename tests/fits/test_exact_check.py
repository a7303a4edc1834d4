import numpy as np
import pytest
from scipy import signal, stats

import zshrink as zs
from zshrink.fits.exact_check import check_draws

SHAPE = (4, 1000)
SPIKE = zs.NormalMixture([0.5, 0.5], 0, [0, 2])


def check_simulated_draws(exact, source=None, count=1):
    rng = np.random.default_rng(1)
    return check_draws({f"x{n}": ((source or exact).rvs(SHAPE, rng), exact) for n in range(count)})


@pytest.mark.parametrize("exact", [zs.Normal(3e-9, 1e-9), zs.Gamma(0.5, 1)], ids=str)
def test_correct_draws_have_standard_normal_gaps(exact):
    table = check_simulated_draws(exact, count=100)
    assert table["ok"].all()
    assert table["gap"].std() == pytest.approx(1, abs=0.15)  # 4 SEs for 700 correlated gaps


def test_autocorrelation_widens_the_error():
    noise = np.random.default_rng(1).normal(0, 0.19**0.5, (4, 1200))
    draws = signal.lfilter([1], [1, -0.9], noise)[:, 200:]
    table = check_draws({"x": (draws, stats.norm())})
    assert table["ok"].all()
    # An ESS near 200 is itself estimated only to about 25%.
    assert table.loc[("x", "mean"), "mcse"] == pytest.approx((19 / 4000) ** 0.5, rel=0.25)


@pytest.mark.parametrize(
    ("source", "statistic"), [(zs.Normal(0.1, 1), "mean"), (zs.Normal(0, 1.1), "sd")], ids=str
)
def test_slightly_wrong_draws_fail(source, statistic):
    assert not check_simulated_draws(zs.Normal(0, 1), source).loc[("x0", statistic), "ok"]


def test_the_limit_grows_with_the_number_of_comparisons():
    limits = [
        check_simulated_draws(zs.Normal(0, 1), count=count).attrs["limit"] for count in (1, 10)
    ]
    np.testing.assert_allclose(2 * stats.norm.sf(limits) * [7, 70], 1e-4)


def test_a_quantile_at_the_edge_of_a_point_mass_is_not_a_false_positive():
    assert check_simulated_draws(SPIKE, count=40)["ok"].all()
    assert not check_simulated_draws(SPIKE, zs.NormalMixture([0.35, 0.65], 0, [0, 2]))["ok"].all()


def test_without_moments_only_quantiles_are_compared():
    table = check_simulated_draws(zs.Cauchy(0, 1))
    assert table.loc["x0"].index.tolist() == ["2.5%", "25%", "50%", "75%", "97.5%"]
    assert table["ok"].all()
