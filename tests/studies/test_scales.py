import numpy as np
import pytest

import zshrink as zs

LOG_Z = np.log(2) / 0.25


@pytest.mark.parametrize(
    "text",
    [
        "estimate,lower,upper\n0.75,0.55,1.02\n2.1,1.1,4.0\n",
        "estimate,lower,upper\n1.02,1.01,1.03\n0.98,0.96,0.99\n",
        "estimate,p\n1.5,0.01\n0.7,0.03\n1.2,0.2\n",
        "estimate,std.error,statistic\n2,0.25,2.773\n0.5,0.5,-1.386\n",
        "estimate,std.error,p.value\n2,0.25,0.0056\n0.5,0.5,0.166\n",
    ],
)
def test_unnamed_ratios_raise_an_error_naming_ratios(read, text):
    with pytest.raises(zs.InputError, match=r"Are the values in 'estimate' ratios\?.*ratios=True"):
        read(text)
    assert read(text, ratios=True).is_ratio.all()


def test_positive_differences_raise_no_error(read):
    studies = read("estimate,lower,upper\n5,4,6\n0.5,0.1,0.9\n100.2,100.1,100.3\n")
    assert studies.table["estimate"].tolist() == [5, 0.5, 100.2]
    assert not read("estimate,lower,upper\n1.02,1.01,1.03", ratios=False).is_ratio[0]


def test_an_unnamed_ratio_among_differences_is_a_problem(problems):
    found = problems("estimate,lower,upper\n1,-1,3\n-2,-3,-1\n2.10,1.10,4.01\n")
    assert "looks like a ratio" in found[2]


@pytest.mark.parametrize(
    "text",
    [
        "measure,estimate,lower,upper\nOR,2,1.25,3.2\nmean difference,2,1,3\n",
        "estimate\nodds ratio 2 (1.25 to 3.2)\nMD 2 (1 to 3)\n",
    ],
)
def test_each_row_keeps_its_measure(read, text):
    studies = read(text)
    assert studies.table["estimate"].tolist() == [np.log(2), 2]
    assert (studies.measure.tolist(), studies.is_ratio.tolist()) == (["OR", "MD"], [True, False])
    for option in ({"threshold": 1.5}, {"effect_prior": zs.Normal(0, 1)}):
        with pytest.raises(zs.InputError, match="one effect measure"):
            zs.shrink(studies, **option)


@pytest.mark.parametrize(
    "text",
    [
        "logOR,se\n0.693147,0.25",
        "ln(HR),SE\n0.693147,0.25",
        "measure,yi,vi\nOR,0.693147,0.0625",
        "measure,estimate,se\nlogRR,0.693147,0.25",
        "measure,estimate,se\nOR,0.693147,0.25\nOR,-0.2,0.3",
        "OR,logOR,SE\n2,0.693147,0.25",
        "OR,SE(log OR)\n2,0.25",
        "OR,SE,lower,upper\n2,0.25,1.23,3.26",
        "Odds Ratio,Std. Err.,z,P>|z|,[95% Conf.,Interval]\n2,0.5,2.77,0.006,1.23,3.26",
        "Odds Ratio,Std. Err.,z\n2,0.5,2.77",
        "OR,SE,lower,upper\n2,9,1.225264,3.264604",
    ],
)
def test_ratios_and_their_standard_errors_on_either_scale(read, text):
    studies = read(text)
    assert studies.table["z"][0] == pytest.approx(LOG_Z, rel=1e-5)
    assert studies.is_ratio[0]


@pytest.mark.parametrize(
    "text",
    [
        "measure,estimate,se\nheart rate (HR),2,1",
        "measure,MD,se\nwaist-hip ratio,2,1",
        "log10 OR,se\n2,1",
    ],
)
def test_names_that_only_resemble_a_ratios(read, text):
    studies = read(text)
    assert (studies.table["z"][0], studies.is_ratio[0]) == (2, False)


def test_a_ratios_se_with_nothing_to_check_it_by(read):
    with pytest.raises(zs.InputError, match=r"that of the ratio or of its log.*se_scale="):
        read("OR,SE\n2,0.25")
    assert read("OR,SE\n2,0.25", se_scale="log").table["z"][0] == pytest.approx(LOG_Z)
    assert read("OR,SE\n2,0.5", se_scale="ratio").table["z"][0] == pytest.approx(LOG_Z)


@pytest.mark.parametrize(
    "text", ["OR,se\n-0.2,0.1\n0.4,0.1", "measure,estimate,lower,upper\nOR,0.8,0.3,1.3"]
)
def test_ratios_that_look_logged_raise_an_error_naming_ratios(read, text):
    with pytest.raises(zs.InputError, match=r"as if logged.*ratios=False"):
        read(text)
    assert not read(text, ratios=False).is_ratio.any()
