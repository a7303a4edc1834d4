import numpy as np
import pandas as pd
import pytest

import zshrink as zs
from zshrink.report import plot

TRIALS = pd.DataFrame(
    {
        "study": ["Ames", "$x_$", "Cole", "Diaz"],
        "treatment_events": [4, 10, 0, 30],
        "treatment_total": [50, 120, 40, 300],
        "control_events": [9, 12, 5, 41],
        "control_total": [50, 60, 45, 290],
        "design": ["open", "blind", "open", "blind"],
        "dose": [1, 2, 3, 5],
    }
)


def pool_trials(**options):
    return zs.pool(TRIALS, likelihood="normal", method="exact", **options)


def get_texts(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_forest_has_subgroups_and_headed_columns():
    ax = plot.forest(pool_trials(moderators="design")).axes[0]
    rows = ["Ames", "Cole", "Subtotal", r"\$x_\$", "Diaz", "Subtotal", "Pooled", "New study"]
    assert get_texts(ax) == [*rows, "open", "blind"]
    columns = {x.get_text(): get_texts(y) for x, y in zip(ax.texts, ax.child_axes, strict=True)}
    assert set(columns) == {"Treatment", "Control", "Reported", "Given all studies", "Weight"}
    assert columns["Treatment"][:3] == ["4/50", "0/40", ""]
    assert columns["Reported"][0].startswith("0.40 (0.11 to 1.38")
    assert len(ax.patches) == 3


def test_forest_of_groups_has_a_diamond_for_each():
    ax = plot.forest(pool_trials(by="design")).axes[0]
    assert get_texts(ax)[-2:] == ["open", "blind"]
    assert len(ax.patches) == 2


def test_funnel_plots_estimates_against_standard_errors():
    ax = plot.funnel(pool_trials()).axes[0]
    table = zs.read_studies(TRIALS).table
    expected = np.c_[np.exp(table["estimate"]), table["se"]]
    np.testing.assert_allclose(ax.collections[-1].get_offsets(), expected)
    assert ax.yaxis_inverted()


def test_bubble_areas_are_proportional_to_the_weights():
    fit = pool_trials(moderators="dose")
    ax = plot.bubble(fit).axes[0]
    areas = ax.collections[-1].get_sizes()
    np.testing.assert_allclose(areas / areas.sum(), fit.forest()["weight"].dropna())
    dose, ratio = ax.lines[0].get_data()
    slope = np.median(fit.get_draws("beta")[..., 1])
    assert np.polyfit(dose, np.log(ratio), 1)[0] == pytest.approx(slope, abs=0.01)  # of medians
    with pytest.raises(zs.InputError, match="one of 'dose', not 'age'"):
        plot.bubble(fit, "age")
    with pytest.raises(zs.InputError, match="with moderators="):
        plot.bubble(pool_trials())
