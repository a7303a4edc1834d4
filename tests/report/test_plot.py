"""What each figure shows, read back from its artists."""

import subprocess
import sys

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scipy import stats

import zshrink as zs
from zshrink.report import plot

# For each plot, the name of a fit that it can draw.
SUBJECTS = {
    **dict.fromkeys(["z_histogram", "predictive_check", "densities", "power"], "significant"),
    **dict.fromkeys(["exaggeration", "shrinkage", "right_sign", "replication"], "significant"),
    **dict.fromkeys(["shrinkage_by_group", "shrinkage_by_precision"], "grouped"),
    **dict.fromkeys(["trace", "rank", "energy", "pairs", "forest"], "studies"),
    **dict.fromkeys(["priors_and_posteriors", "predicted_data", "intervals"], "comparison"),
    "posterior": "study",
    "sample": "contaminated",
}
stan = pytest.mark.stan
pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")


def get_line(figure, label):
    return next(each for each in figure.axes[0].lines if each.get_label() == label).get_data()


def get_tick_labels(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def test_matplotlib_is_imported_lazily():
    script = (
        "import sys, zshrink as zs, zshrink.report; assert 'matplotlib' not in sys.modules;"
        "zs.plot.power('cochrane'); assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@stan
@pytest.mark.parametrize("name", SUBJECTS)
def test_plot_restores_global_state_and_clips_no_text(name, get_fit):
    subject = get_fit(SUBJECTS[name])
    settings = dict(mpl.rcParams)
    figure = getattr(plot, name)(subject)
    assert plt.get_fignums() == [] and dict(mpl.rcParams) == settings
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw(renderer)
    used, whole = figure.get_tightbbox(renderer), figure.bbox_inches.padded(0.01)
    assert whole.contains(*used.min) and whole.contains(*used.max)


@pytest.mark.parametrize("name", plot.__all__)
def test_wrong_argument_type_raises(name):
    with pytest.raises(zs.InputError):
        getattr(plot, name)(object())


def test_a_plot_goes_on_the_users_axes_and_shows_in_jupyter():
    figure = mpl.figure.Figure()
    left, right = figure.subplots(1, 2)
    assert plot.shrinkage("cochrane", ax=right) is figure
    assert right.lines and not left.lines
    assert plot.densities("cauchy")._repr_png_()[0].startswith(b"\x89PNG")
    with pytest.raises(zs.InputError, match="one Matplotlib Axes"):
        plot.power("cochrane", ax=[left, right])


@pytest.mark.parametrize("prior", ["cochrane", "cochrane-signed", "cauchy"])
def test_the_curves_against_z_are_those_of_shrink(prior):
    columns = {"shrinkage": "shrinkage", "right_sign": "prob_sign", "replication": "prob_replicate"}
    for name, column in columns.items():
        z, drawn = getattr(plot, name)(prior).axes[0].lines[0].get_data()
        assert drawn == pytest.approx(zs.shrink(z=z, snr_prior=prior)[column], abs=1e-5)


def test_the_densities_of_z_and_the_snr():
    figure = plot.densities(zs.Normal(0.5, 2))
    x, snr = get_line(figure, "SNR")
    assert snr == pytest.approx(stats.norm.pdf(x, 0.5, 2), abs=1e-5)
    assert get_line(figure, "z = SNR + noise")[1] == pytest.approx(stats.norm.pdf(x, 0.5, 5**0.5))


def test_power_and_exaggeration_have_the_published_medians():
    figure = plot.power("cochrane-signed")
    assert figure.axes[0].get_legend().get_texts()[0].get_text() == "All studies (median 14%)"
    assert figure.axes[0].patches[0].get_data().values.sum() == pytest.approx(1)
    legend = plot.exaggeration("cochrane-signed").axes[0].get_legend()
    assert legend.get_texts()[0].get_text() == "All studies (median 1.23)"


def test_a_studys_curves_are_the_conjugate_ones():
    figure = plot.posterior(4, 2, effect_prior=zs.Normal(0, 2))
    for label, mean, sd in [("Prior", 0, 2), ("Likelihood", 4, 2), ("Posterior", 2, 2**0.5)]:
        x, drawn = get_line(figure, label)
        assert drawn == pytest.approx(stats.norm.pdf(x, mean, sd), abs=1e-4)


def test_a_spike_is_drawn_but_does_not_flatten_the_rest():
    figure = plot.posterior(5, 1, effect_prior=zs.Cauchy(0, 0.001))
    x, drawn = get_line(figure, "Posterior")
    top = figure.axes[0].get_ylim()[1]
    assert drawn[abs(x) < 0.1].max() > top > drawn[x > 2].max() > top / 4
    assert np.trapezoid(drawn, x) == pytest.approx(1, abs=0.003)


@stan
def test_stans_draws_fill_the_exact_curve_on_the_ratio_scale(get_fit):
    figure = plot.posterior(get_fit("study"))
    heights, edges, _ = figure.axes[0].patches[0].get_data()
    exact = np.interp(np.sqrt(edges[:-1] * edges[1:]), *get_line(figure, "Posterior"))
    assert figure.axes[0].get_xscale() == "log"
    assert abs(heights - exact).sum() / exact.sum() < 0.12  # 4,000 draws in 50 bars


def test_a_forest_shows_raw_and_shrunk_and_its_axis_ignores_an_outlier():
    studies = pd.DataFrame(
        {"estimate": [1, 2, -1, 0.5, 9e6], "se": 1.0, "trial": [*"abcd", "$x_$"]}
    )
    with pytest.warns(zs.ZshrinkWarning, match="doesn't expect"):
        table = zs.shrink(studies)
    ax = plot.forest(table, labels="trial").axes[0]
    assert get_tick_labels(ax) == [*"abcd", r"\$x_\$"] and ax.get_xlim()[1] < 10
    raw, shrunk = (
        np.array(bars.get_segments())[:4, :, 0]
        for bars in ax.collections
        if isinstance(bars, mpl.collections.LineCollection)
    )
    assert raw == pytest.approx(table["estimate"].to_numpy()[:4, None] + [-1.959964, 1.959964])
    assert shrunk == pytest.approx(table[["post_lower", "post_upper"]].to_numpy()[:4])
    assert get_tick_labels(ax.child_axes[0])[-1].startswith("9,000,000")


def test_a_forest_finds_its_labels_and_shows_ratios_as_ratios():
    trials = pd.DataFrame({"study": ["Ames", "Bell"], "ratio": 0.75, "lower": 0.55, "upper": 1.02})
    ax = plot.forest(zs.shrink(trials, snr_prior="flat")).axes[0]
    assert get_tick_labels(ax) == ["Ames", "Bell"] and ax.get_xscale() == "log"
    assert get_tick_labels(ax.child_axes[0]) == ["0.75 (0.55 to 1.02)"] * 2


def test_a_forest_of_very_many_rows_is_thinned_and_says_so():
    estimates = np.random.default_rng(0).normal(0, 2, 20_000)
    figure = plot.forest(zs.shrink(estimates, 1.0))
    assert figure.axes[0].get_ylabel().startswith("300 of 20,000") and figure.get_figheight() < 7


@stan
def test_a_pooled_forest_ends_with_the_diamond_and_the_prediction(get_fit):
    fit = get_fit("pool")
    ax = plot.forest(fit).axes[0]
    assert get_tick_labels(ax)[-2:] == ["Pooled", "New study"]
    diamond = ax.patches[0].get_xy()[:, 0]
    limits = fit.summary().loc["mu", ["lower", "upper"]]
    assert [diamond.min(), diamond.max()] == pytest.approx(list(limits))


@stan
def test_among_many_coefficients_the_largest_z_are_labeled(get_fit):
    ax = plot.forest(get_fit("mode")).axes[0]
    assert get_tick_labels(ax)[0] == r"\$x_\$" and "of 70" in ax.get_xlabel()


@stan
def test_bounded_results_are_hatched_and_counted(get_fit):
    ax = plot.z_histogram(get_fit("bounded")).axes[0]
    exact, imputed = ax.containers
    assert all(bar.get_hatch() for bar in imputed) and not any(bar.get_hatch() for bar in exact)
    assert sum(bar.get_height() for bar in exact if bar.get_x() > 1.95) == 0
    assert sum(bar.get_height() for bar in imputed if bar.get_x() < 1.9) == pytest.approx(0)


@stan
def test_the_group_plots_draw_each_groups_own_shrinkage(get_fit):
    fit = get_fit("grouped")
    dots = plot.shrinkage_by_group(fit).axes[0].collections[-1].get_offsets()
    assert list(dots[:, 0]) == pytest.approx(sorted(fit.groups["shrinkage_at_2"]))
    se, drawn = plot.shrinkage_by_precision(fit).axes[0].lines[0].get_data()
    se, drawn, largest = se[1:-1], drawn[1:-1], fit.groups["size"].idxmax()
    assert drawn == pytest.approx(zs.shrink(2 * se, se, snr_prior=fit, group=largest)["shrinkage"])


@stan
def test_sampling_plots_take_rows_of_the_summary_and_need_draws(get_fit):
    assert [ax.get_title("left") for ax in plot.trace(get_fit("pool"), "tau").axes] == ["tau"]
    drawn = [each.get_ydata() for each in plot.trace(get_fit("pool"), "tau").axes[0].lines]
    assert np.array_equal(drawn, get_fit("pool").idata["posterior"]["tau"])
    with pytest.raises(zs.InputError, match="not a row of the fit's summary: mu, tau"):
        plot.rank(get_fit("pool"), ["sigma"])
    with pytest.raises(zs.InputError, match="no draws"):
        plot.energy(get_fit("free"))


@stan
def test_pairs_plot_shows_the_parameters_by_default(get_fit):
    (ax,) = plot.pairs(get_fit("pool")).axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("mu", "tau")
    with pytest.raises(zs.InputError, match="no chains"):
        plot.pairs(get_fit("exact"), ["mu", "sigma"])


def test_the_vague_prior_predicts_data_far_off_the_axis(get_fit):
    legend = plot.predicted_data(get_fit("comparison")).axes[0].get_legend()
    reasonable, vague, _ = (text.get_text() for text in legend.get_texts())
    assert "(0% off the axis)" in reasonable and "(over 99% off the axis)" in vague


def test_the_calibration_plot_draws_the_evaluations_table():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 2, 400) + rng.standard_normal((2, 400))
    pairs = pd.DataFrame({"estimate": first, "se": 1, "rep_estimate": second, "rep_se": 1})
    evaluation = zs.evaluate(pairs, {"$x_$": "normal(0, 2)"})
    figure = plot.calibration(evaluation, bins=4)
    table = evaluation.calibration(4)[["forecast", "seen"]]
    assert figure.axes[0].lines[-1].get_xydata() == pytest.approx(table.to_numpy())
    figure.draw_without_rendering()
