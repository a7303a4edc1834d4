"""Reports, in a real browser where there is one."""

import base64
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock
from xml.etree import ElementTree

import matplotlib as mpl
import pytest

import zshrink as zs
from zshrink.report import plot

pytestmark = pytest.mark.stan
KINDS = [
    *("corpus", "signed", "free", "bounded", "grouped", "study", "studies", "pool", "pools"),
    *("logistic", "mode", "contaminated", "exact", "comparison"),
]
OUTPUTS = ("best", "low", "high", "sign", "repeat")


def read_outputs(page):
    texts = page.evaluate("names => names.map(name => document.forms[0][name].value)", OUTPUTS)
    return dict(zip(OUTPUTS, texts, strict=True))


def fill_inputs(page, **values):
    for name, value in values.items():
        page.fill(f"input[name={name}]", str(value))
    return read_outputs(page)


def assert_agrees(outputs, row, columns=("post_mean", "post_lower", "post_upper")):
    """Each number has at least 3 digits, and is `shrink`'s rounded to its last."""
    expected = [*row[list(columns)], 100 * row["prob_sign"], 100 * row["prob_replicate"]]
    for text, value in zip(outputs.values(), expected, strict=True):
        if text.startswith(("over", "under")):
            assert value > 99.9 if text == "over 99.9%" else value < 0.1
            continue
        digits = text.rstrip("%").replace("−", "-").replace(",", "")
        assert len(digits.replace(".", "").lstrip("-0")) >= 3
        # A little over half a unit, for a value that lies on the edge between two roundings.
        unit = 10.0 ** -len(digits.partition(".")[2])
        assert float(digits) == pytest.approx(value, abs=0.6 * unit)


def shrink_quietly(*args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", zs.ZshrinkWarning)
        return zs.shrink(*args, **options).iloc[0]


def read_figure_texts(page):
    sources = page.locator("img").evaluate_all("images => images.map(image => image.src)")
    drawings = [ElementTree.fromstring(base64.b64decode(url.split(",")[1])) for url in sources]
    return {text.text for svg in drawings for text in svg.iterfind(".//{*}text")}


@pytest.mark.parametrize("kind", KINDS)
def test_report_is_complete_and_fits_a_phone_viewport(kind, open_report, get_fit, get_report):
    page, subject = open_report(kind), get_fit(kind)
    first = next(iter(subject.values())) if kind == "pools" else subject
    assert all(sentence in page.text_content("main") for sentence in first.findings())
    widths = page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert widths and min(widths) > 0
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert f"zshrink {zs.__version__}" in page.inner_text("#repeat")
    assert get_report(kind).stat().st_size < 1_500_000


def test_report_has_warnings_diagnostics_and_reproduction_details(open_report, get_fit):
    page, fit = open_report("corpus"), get_fit("corpus")
    assert fit.warnings
    assert all(warning in page.text_content("#findings") for warning in fit.warnings)
    assert fit.verdict() in page.text_content("#diagnostics")
    needed = [fit.record.model, fit.record.data, fit.stan_code, *fit.record.priors.values()]
    assert all(text in page.text_content("#repeat") for text in needed)


@pytest.mark.parametrize("kind", ["corpus", "signed", "free"])
def test_calculator_gives_the_answer_of_shrink(kind, open_report, get_fit):
    page = open_report(kind)
    for estimate, se in [(2, 1), (-0.31, 0.12), (0.004, 0.5), (-45, 9), (5300, 2.5), (2.6, 1)]:
        assert_agrees(
            fill_inputs(page, estimate=estimate, se=se),
            shrink_quietly(estimate, se, snr_prior=get_fit(kind)),
        )


def test_calculator_takes_a_ratio_and_its_interval(open_report, get_fit):
    page = open_report("corpus")
    page.select_option("[name=form]", "ratio")
    row = shrink_quietly(ratio=0.8, ci=(0.64, 1.0), snr_prior=get_fit("corpus"))
    outputs = fill_inputs(page, ratio="0,8", lower=0.64, upper=1)
    assert_agrees(outputs, row, ("post_ratio", "post_ratio_lower", "post_ratio_upper"))


def test_calculator_follows_the_group_and_the_standard_error(open_report, get_fit):
    page, fit = open_report("grouped"), get_fit("grouped")
    for group in [*fit.groups.index, "None of these"]:
        page.select_option("[name=group]", label=group)
        for se in (0.001, 0.13, 0.4, 0.77, 50):
            row = shrink_quietly(2.2 * se, se, snr_prior=fit, group=group)
            assert_agrees(fill_inputs(page, estimate=2.2 * se, se=se), row)
        assert page.is_visible("#message") == (group != "None of these")  # 50 is out of range


def test_calculator_explains_bad_input_and_shows_no_stale_answer(open_report):
    page = open_report("free")
    cases = [(2, 0, "above 0"), ("", 1, "number"), ("0x10", 1, "number"), ("1,234", 1, "1234")]
    for estimate, se, cause in [*cases, (1e300, 1e-300, "too small")]:
        fill_inputs(page, estimate=estimate, se=se)
        assert cause in page.inner_text("#message") and not page.is_visible("#answer")
    assert fill_inputs(page, estimate=0, se=1)["sign"] == "50.0%"
    assert page.is_visible("#answer") and not page.is_visible("#message")


@pytest.mark.parametrize("kind", ["grouped", "studies", "pool", "logistic", "comparison"])
def test_special_characters_in_labels_are_escaped(kind, open_report, special_labels):
    page = open_report(kind)
    assert all(label in page.text_content("main") for label in special_labels[:2])
    assert page.locator("script").count() == (2 if kind == "grouped" else 0)
    assert "$x_$" in read_figure_texts(page)


def test_a_saved_fit_gives_the_same_page_in_a_new_process_without_stan(
    get_fit, get_report, tmp_path
):
    get_fit("study").save(tmp_path / "fit.nc")
    script = (
        "import sys, matplotlib.style, zshrink as zs; sys.modules['cmdstanpy'] = None;"
        "matplotlib.style.use('dark_background'); zs.load('fit.nc').report('again.html')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "again.html").read_bytes() == get_report("study").read_bytes()


def test_concurrent_reports_leave_rcparams_and_pages_unchanged(get_fit, get_report, tmp_path):
    expected = get_report("exact").read_bytes()
    fit = get_fit("exact")
    with mpl.rc_context({"font.size": 17}), ThreadPoolExecutor(4) as executor:
        settings = dict(mpl.rcParams)
        reports = [executor.submit(fit.report, tmp_path / f"{n}.html") for n in range(3)]
        figures = [executor.submit(plot.densities, "cauchy") for _ in range(8)]
        assert [report.result().read_bytes() == expected for report in reports] == [True] * 3
        assert {figure.result().axes[0].xaxis.label.get_size() for figure in figures} == {17}
        assert dict(mpl.rcParams) == settings


def test_a_fit_that_has_not_converged_says_so_before_its_findings(get_fit, tmp_path):
    fit = get_fit("study")
    broken = type(fit)(fit.tree.copy(deep=True), fit.record)
    broken.tree["sample_stats"]["diverging"].values[0, :3] = True
    html = broken.report(tmp_path / "page.html").read_text(encoding="utf-8")
    assert html.index("Not converged: 3 divergent") < html.index(fit.findings()[0])
    points = [len(markers.get_offsets()) for markers in plot.pairs(broken).axes[0].collections]
    assert sum(points) == 4000 + 3


def test_a_failure_leaves_the_earlier_report(get_fit, tmp_path, monkeypatch):
    path = tmp_path / "page.html"
    path.write_text("earlier")
    monkeypatch.setattr(mpl.figure.Figure, "savefig", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        get_fit("exact").report(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_missing_directory_raises(get_fit, tmp_path):
    with pytest.raises(zs.InputError, match="directory"):
        get_fit("exact").report(tmp_path / "missing" / "page.html")
