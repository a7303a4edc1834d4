import numpy as np
import pytest

import zshrink as zs
from zshrink.errors import ZshrinkWarning

# Simulated reviews, in the two layouts that RevMan exports.
VERSION_5 = """\
Comparison Number,Outcome Number,Subgroup Number,Name,Data Type,Effect Measure,Events 1,Total 1,Events 2,Total 2,Effect Estimate,SE,CI Start,CI End,Z
1,0,0,Drug versus placebo,,,,,,,,,,,
1,1,0,Relapse,DIC,RR,30,200,60,200,0.5,,0.34,0.74,3.46
1,1,1,Adults,,,10,100,20,100,0.5,,0.25,1.01,1.92
1,1,1,Ames 2001,,,10,100,20,100,0.5,0.360555,0.246640,1.013623,
1,1,2,Children,,,20,100,40,100,0.5,,0.32,0.79,2.96
1,1,2,Bell 2005,,,20,100,40,100,0.5,0.234521,0.315752,0.791760,
1,2,0,Pain,IV,Mean Difference,0,0,0,0,-1,,-1.98,-0.02,2
1,2,0,Ames 2001,,,0,0,0,0,-1,0.5,-1.979982,-0.020018,
"""  # noqa: E501
WEB = """\
Analysis group,Analysis number,Analysis name,Subgroup,Study,Experimental cases,Experimental N,Control cases,Control N,Variance,Mean,CI start,CI end
1,1,Relapse,Adults,Ames 2001,10,100,20,100,0,0.5,0.246640,1.013623
1,1,Relapse,Children,Bell 2005,20,100,40,100,0,0,0,0
2,1,Relapse,,Cole 2009,0,50,0,50,0,1.5,1.2,1.875
2,2,Pain,,Cole 2009,0,50,0,50,0,1.5,1.2,1.8
"""  # noqa: E501


def test_version_5_keeps_studies_with_their_headings(read):
    studies = read(VERSION_5)
    assert studies.table["z"].tolist() == pytest.approx([-1.92245, -2.95559, -2], abs=1e-5)
    assert studies.source[["outcome", "subgroup", "measure"]].fillna("").to_numpy().tolist() == [
        ["1.1 Relapse", "1.1.1 Adults", "RR"],
        ["1.1 Relapse", "1.1.2 Children", "RR"],
        ["1.2 Pain", "", "MD"],
    ]
    assert set(studies.source["comparison"]) == {"1 Drug versus placebo"}
    assert studies.table["weight"].tolist() == [0.5, 1, 0.5]
    assert "Left out its 5 rows" in repr(studies)


def test_a_study_that_revman_could_not_estimate(read):
    text = VERSION_5.replace("20,100,40,100,0.5,0.234521,0.315752,0.791760", "0,9,0,9,0,0,0,0")
    with pytest.warns(ZshrinkWarning, match=r"neither arm has events \(row 2\)"):
        assert read(text).usable.tolist() == [True, False, True]


def test_naming_a_column_does_not_bring_back_the_pooled_rows(read):
    assert len(read(VERSION_5, estimate="Effect Estimate", lower="CI Start", upper="CI End")) == 3


def test_web_exports_have_their_measures_inferred(read):
    studies = read(WEB)
    assert studies.measure.tolist() == ["RR", "RR", "ratio", "difference"]
    assert studies.table["estimate"].tolist() == pytest.approx([*np.log([0.5, 0.5, 1.5]), 1.5])
    assert studies.source["outcome"].tolist()[1:3] == ["1.1 Relapse", "2.1 Relapse"]


def test_real_version_5(real_data):
    studies = zs.read_studies(real_data / "as-saved/revman5_export.csv")
    z = studies.table["z"].set_axis(studies.labels)
    assert (len(studies), studies.source["outcome"].nunique()) == (12, 2)
    assert (z["MRC-1"], z["Davis"]) == pytest.approx((-1.6677, -0.8948), abs=1e-4)


def test_real_web_export_agrees_with_version_5(real_data):
    web, old = (
        zs.read_studies(real_data / f"as-saved/{name}_export.csv")
        for name in ("revman_web", "revman5")
    )
    z = web.table["z"].set_axis(web.labels)
    assert web.measure.tolist() == ["OR"] * 7 + ["MD"] * 5
    assert z["AMIS"] == pytest.approx(1.2710, abs=1e-4)
    assert z[old.labels].tolist() == pytest.approx(old.table["z"].tolist(), abs=1e-4)


@pytest.mark.parametrize("multiplier", [1.644854, 1.959964, 2.575829])
def test_web_export_at_any_level_gives_the_z_of_its_arms_or_se(read, multiplier):
    se = np.sqrt(1 / 10 + 1 / 20 - 2 / 100)
    lower, upper = 0.5 * np.exp([-multiplier * se, multiplier * se])
    header = WEB.splitlines()[0].replace("Variance", "GIV SE")
    result = f"0.5,{lower:.6f},{upper:.6f}"
    rows = f"1,1,Relapse,,Ames,10,100,20,100,0,{result}\n1,2,Death,,Bell,0,0,0,0,{se:.6f},{result}"
    z = read(f"{header}\n{rows}").table["z"]
    assert z.tolist() == pytest.approx([np.log(0.5) / se] * 2, abs=1e-4)
