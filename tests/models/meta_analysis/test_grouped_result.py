import pandas as pd
import pytest

import zshrink as zs

pytestmark = pytest.mark.stan
TABLE = pd.DataFrame(
    {
        "estimate": [0.1, 0.9, 0.4, 30, 50],
        "se": [0.1, 0.4, 0.2, 10, 20],
        "outcome": ["pain/rest", "pain/rest", "pain/rest", None, None],
        "week": [6, 12, 6, 6, 6],
    }
)


@pytest.fixture(scope="module")
def fits():
    return zs.pool(TABLE, by=["outcome", "week"], seed=1)


def test_each_group_is_pooled_as_it_would_be_alone(fits):
    assert list(fits) == [("pain/rest", 6), ("pain/rest", 12), ("(missing)", 6)]
    alone = zs.pool(TABLE.iloc[[0, 2]], seed=1)
    pd.testing.assert_frame_equal(fits["pain/rest", 6].forest(), alone.forest())
    assert fits.summary().index.names == ["outcome", "week", "quantity"]
    assert fits.check()["ok"].all()


def test_overview_agrees_with_each_forest(fits):
    forest = fits.forest(level=0.9)
    overview = fits.overview(level=0.9)
    assert overview["studies"].tolist() == [2, 1, 2]
    assert overview["pooled"].tolist() == forest.query("kind == 'pooled'")["post_median"].tolist()
    new = forest.query("kind == 'prediction'")
    assert overview["new_upper"].tolist() == new["post_upper"].tolist()


def test_all_the_groups_are_saved_as_one_file(fits, tmp_path):
    opened = zs.load(fits.save(tmp_path / "fits.nc"))
    assert repr(opened) == repr(fits)
    assert list(map(repr, opened.values())) == list(map(repr, fits.values()))


def test_a_group_with_nothing_to_pool_is_reported():
    with pytest.warns(zs.ZshrinkWarning) as caught:
        fits = zs.pool(TABLE.assign(se=[0.1, 0, 0.2, 10, 20]), by="week", seed=1)
    assert str(caught[-1].message) == "1 of 2 groups have no row to pool: '12'."
    assert list(fits) == [6]


def test_many_groups_use_quadrature():
    table = pd.concat([TABLE] * 11, ignore_index=True).assign(review=lambda x: x.index // 5)
    fits = zs.pool(table, by="review")
    assert not any(fit.has_draws for fit in fits.values())
    alone = zs.pool(TABLE, method="exact")
    pd.testing.assert_frame_equal(fits[10].summary(), alone.summary())
