"""Fits of simulated data, get_fit once for all the tests of plots and reports."""

import shutil
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

import zshrink as zs

SPECIAL_LABELS = [
    "</script><script>alert(1)",
    "$x_$",
    "_first",
    "中文 \x01 &amp;",
    "=SUM(A1)",
    r"\$a$",
]
SIX = [-2, -1, 0, 1, 2, 15]
VAGUE = {"mu": "normal(0, 100)", "precision": "gamma(1e-4, 1e-4)"}


def simulate_z(size, publication_probability=1.0):
    rng = np.random.default_rng(1)
    z = zs.as_prior("cochrane").rvs(size, rng) + rng.standard_normal(size)
    return z[(abs(z) > 1.96) | (rng.random(size) < publication_probability)]


def build_trials():
    return pd.DataFrame(
        {"estimate": [28, 8, -3, 7, -1, 18], "se": [15, 10, 16, 11, 9, 10]}, SPECIAL_LABELS
    )


def fit_grouped():
    rng = np.random.default_rng(2)
    se, group = np.exp(rng.normal(-1, 0.7, 900)), rng.choice(3, 900, p=[0.6, 0.37, 0.03])
    estimate = rng.normal(0, np.hypot(se, np.array([0.2, 0.9, 0.5])[group]))
    table = pd.DataFrame({"estimate": estimate, "se": se, "kind": np.array(SPECIAL_LABELS)[group]})
    return zs.fit_corpus(table, by="kind", by_precision=True, seed=1)


def fit_bounded():
    """Every significant result is known only as "p < 0.05" or "p < 0.001"."""
    p = 2 * zs.Normal(0, 1).sf(abs(simulate_z(2000)))
    bound = np.select([p < 0.001, p < 0.05], [0.001, 0.05], p)
    table = pd.DataFrame({"p": bound, "operator": np.where(p < 0.05, "<", "=")})
    return zs.fit_corpus(table, selection=False, method="mle")


def fit_regression(method, count):
    rng = np.random.default_rng(3)
    names = [*SPECIAL_LABELS, *map(str, range(count))][:count]
    table = pd.DataFrame(rng.normal(size=(300, count)), columns=names)
    table["y"] = (rng.logistic(size=300) < 2 * table["$x_$"]).astype(int)
    return zs.fit_logistic(table, outcome="y", predictors=names, method=method, seed=1)


def compare_priors():
    reasonable = {"mu": "normal(0, 1)", "sigma": "half-normal(2)"}
    fits = [zs.fit_sample(SIX, **priors, method="exact") for priors in (reasonable, VAGUE)]
    return zs.compare(dict(zip(SPECIAL_LABELS, fits, strict=False)))


FACTORIES = {
    "corpus": lambda: zs.fit_corpus(
        np.r_[simulate_z(4000, publication_probability=0.3), 1.7e7], seed=1
    ),
    "signed": lambda: zs.fit_corpus(
        simulate_z(1500) - 0.7, signed=True, selection=False, method="mle"
    ),
    "significant": lambda: zs.fit_corpus(simulate_z(250, publication_probability=0)[:60], seed=1),
    "free": lambda: zs.fit_corpus(
        simulate_z(500), components=2, selection=False, method="mle", seed=1
    ),
    "bounded": fit_bounded,
    "grouped": fit_grouped,
    "study": lambda: zs.fit_study(ratio=0.75, ci=(0.55, 1.02), snr_prior="cochrane", seed=1),
    "studies": lambda: zs.fit_study(build_trials(), snr_prior="cochrane", seed=1),
    "pool": lambda: zs.pool(build_trials(), seed=1),
    "pools": lambda: zs.pool(
        build_trials().assign(outcome=SPECIAL_LABELS[:2] * 3), by="outcome", seed=1
    ),
    "logistic": lambda: fit_regression("nuts", 2),
    "mode": lambda: fit_regression("mode", 70),
    "contaminated": lambda: zs.fit_sample(SIX, **VAGUE, likelihood="contaminated", seed=1),
    "exact": lambda: zs.fit_sample(SIX, **VAGUE, method="exact"),
    "comparison": compare_priors,
}


@pytest.fixture(scope="session")
def get_fit():
    """A function from a name above to its fit."""

    @cache
    def build_fit(name):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", zs.ZshrinkWarning)
            return FACTORIES[name]()

    return build_fit


@pytest.fixture(scope="session")
def special_labels():
    return SPECIAL_LABELS


@pytest.fixture(scope="session")
def get_report(get_fit, tmp_path_factory):
    """A function from a fit's name to the path of its report."""
    directory = tmp_path_factory.mktemp("reports")
    return cache(lambda name: get_fit(name).report(directory / f"{name}.html"))


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser, get_report):
    """A function that opens a report at a phone's width. Any error or request fails the test."""
    context = browser.new_context(viewport={"width": 360, "height": 740}, offline=True)
    errors = []

    def open_page(name):
        page = context.new_page()
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: (errors.append(dialog), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or errors.append(r.url))
        page.goto(get_report(name).as_uri())
        return page

    yield open_page
    context.close()
    assert not errors
