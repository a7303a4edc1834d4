import pytest

import zshrink as zs

pytestmark = [pytest.mark.stan, pytest.mark.filterwarnings("ignore::zshrink.ZshrinkWarning")]


def read_output(page, name):
    return page.evaluate("name => document.forms[0][name].value", name)


@pytest.mark.parametrize("kind", ["corpus", "signed"])
def test_independent_replication_matches_shrink(kind, open_report, get_fit):
    page = open_report(kind)
    for z in (-4, -1, 0, 2, 30):
        page.fill("[name=estimate]", str(z))
        row = zs.shrink(z, 1, snr_prior=get_fit(kind), replication="independent").iloc[0]
        percent = float(read_output(page, "independent").rstrip("%"))
        # The page shows three digits.
        assert percent == pytest.approx(100 * row["prob_replicate"], abs=0.06)


def test_a_ratios_limit_is_never_shown_as_1(open_report):
    page = open_report("corpus")
    page.select_option("[name=form]", "ratio")
    page.fill("[name=ratio]", "0.5")
    for step in range(40):  # the posterior's upper limit crosses 1 in this range
        upper = 0.8 + step / 200
        page.fill("[name=lower]", f"{0.25 / upper:.5f}")
        page.fill("[name=upper]", f"{upper:.3f}")
        assert float(read_output(page, "high")) != 1
