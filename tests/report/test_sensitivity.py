import numpy as np
import pytest

import zshrink as zs

HAZARD = {"ratio": 0.68, "ci": (0.49, 0.94), "measure": "HR"}


def test_figure_has_the_reported_interval_each_prior_and_the_threshold():
    ax = zs.plot.prior_sensitivity(**HAZARD, effect_prior="normal(0, 0.2)", threshold=0.8).axes[0]
    labels = [label.get_text() for label in ax.get_yticklabels()]
    expected = ["normal(0, 0.2) on effect", "cochrane", "cauchy(0, 1)", "trial-registries"]
    assert labels[1:] == expected
    limits = np.array(ax.collections[0].get_segments())[..., 0]
    row = zs.shrink(ratio=0.68, ci=(0.49, 0.94), snr_prior="cochrane", threshold=0.8).iloc[0]
    assert limits[0].tolist() == [0.49, 0.94]
    assert limits[2] == pytest.approx(row[["post_ratio_lower", "post_ratio_upper"]].tolist())
    assert ax.child_axes[0].get_yticklabels()[3].get_text().endswith(f"; {row['prob_below']:.0%}")
    assert sorted(line.get_xdata()[0] for line in ax.lines) == [0.8, 1]


def test_lift_threshold_puts_the_figure_on_the_lift_scale():
    arms = {"control": (68, 2629), "treatment": (91, 2551)}
    ax = zs.plot.prior_sensitivity(**arms, lift_threshold=0.05).axes[0]
    expected = zs.shrink(**arms).loc[0, ["lift_lower", "lift_upper"]].tolist()
    reported, first, *_ = ax.collections[0].get_segments()
    assert first[:, 0] == pytest.approx(expected)
    assert reported[:, 0] == pytest.approx([0.0123, 0.880], abs=1e-3)  # from Woolf's interval


def test_an_empty_cell_has_no_reported_interval_and_runs_off_the_axis():
    ax = zs.plot.prior_sensitivity(control=(10, 1000), treatment=(0, 1000)).axes[0]
    assert ax.get_yticklabels()[0].get_text() == "cauchy(0, 1)"
    assert ax.collections[0].get_segments()[0][0, 0] == ax.get_xlim()[0]
