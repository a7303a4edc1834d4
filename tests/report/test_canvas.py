"""The helpers that the figures share."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

from zshrink.report.plots.canvas import escape_label, prepare_axes
from zshrink.report.plots.curves import DensityPlot


@given(st.text(st.sampled_from("$\\_{}x \n\x00") | st.characters()))
def test_label_is_never_parsed_as_mathtext(label):
    text, is_math = Text()._preprocess_math(escape_label(label))
    assert not is_math
    assert len(text) <= 30
    assert text.isprintable()


def test_axes_in_a_subfigure_give_the_root_figure():
    figure = Figure()
    assert prepare_axes(figure.subfigures(1, 2)[0].add_subplot())[0] is figure


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_density_estimate_is_not_renormalized_to_the_axis(scale):
    plot = DensityPlot(Figure().add_subplot(), 0, 4 * scale)
    density = plot.estimate_density(stats.norm.ppf(np.linspace(0, 1, 20_001)[1:-1], 0, scale))
    # The kernel's bias is largest at the mode, where it is about 1% of 0.4.
    assert density * scale == pytest.approx(stats.norm.pdf(plot.centers / scale), abs=0.005)


@pytest.mark.parametrize("value", [0.3, 5.0])
def test_density_estimate_of_a_point_mass(value):
    plot = DensityPlot(Figure().add_subplot(), 0, 1)
    area = plot.estimate_density(np.full(100, value)) @ np.diff(plot.edges)
    assert area == pytest.approx(float(value < 1))
