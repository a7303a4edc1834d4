import numpy as np
import pytest
from statsmodels.stats import meta_analysis

import zshrink as zs

TABLE = [np.array([value]) for value in (12, 50, 20, 48)]


@pytest.mark.parametrize(
    "text",
    [
        "ai,n1i,ci,n2i\n12,50,20,48",
        "ai,bi,ci,di\n12,38,20,28",
        "tpos,tneg,cpos,cneg\n12,38,20,28",
        "event.e,n.e,event.c,n.c\n12,50,20,48",
        "Events 1,Total 1,Events 2,Total 2\n12,50,20,48",
        "clicks_a,impressions_a,clicks_b,impressions_b\n20,48,12,50",
        "control_visitors,control_conversions,variant_visitors,variant_conversions,p\n48,20,50,12,.1",
        ",Experimental,,Control,\nStudy,Events,Total,Events,Total\nA,12,50,20,48",
    ],
)
def test_counts_give_the_log_odds_ratio_of_treatment_against_control(read, text):
    studies = read(text)
    expected = np.ravel(meta_analysis.effectsize_2proportions(*TABLE, statistic="odds-ratio"))
    row = studies.table.iloc[0]
    assert (row["estimate"], row["se"] ** 2) == pytest.approx(expected)
    assert studies.counts.iloc[0].tolist() == [20, 48, 12, 50]
    assert (studies.is_ratio[0], studies.measure[0]) == (True, "OR")


@pytest.mark.parametrize(("measure", "statistic"), [("rr", "risk-ratio"), ("rd", "diff")])
def test_counts_give_the_measure_that_the_row_names(read, measure, statistic):
    studies = read(f"ai,n1i,ci,n2i,measure\n12,50,20,48,{measure}")
    expected = np.ravel(meta_analysis.effectsize_2proportions(*TABLE, statistic=statistic))
    row = studies.table.iloc[0]
    assert (row["estimate"], row["se"] ** 2) == pytest.approx(expected)
    assert studies.is_ratio[0] == (measure == "rr")
    assert studies.counts.iloc[0].tolist() == [20, 48, 12, 50]


def test_an_empty_cell_adds_a_half_to_all_four(read):
    row = read("w,x,y,v\n0,10,3,10", treatment=("w", "x"), control=("y", "v")).table.iloc[0]
    assert row["estimate"] == pytest.approx(np.log(0.5 / 10.5 / (3.5 / 7.5)))
    assert row["se"] ** 2 == pytest.approx(1 / 0.5 + 1 / 10.5 + 1 / 3.5 + 1 / 7.5)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("12;1,200;20;1,100", [12, 1200]),
        ("1.000;12.500;20;300\n5;40;6;40", [1000, 12500]),
        ("12.000;150.000;20.000;140.000", [12, 150]),
    ],
)
def test_counts_may_have_thousands_separators(read, rows, expected):
    counts = read(f"ai;n1i;ci;n2i\n{rows}").counts
    assert counts.loc[0, ["treatment_events", "treatment_size"]].tolist() == expected


def test_impossible_counts(problems):
    rows = "1,9,2,9\n10,9,2,9\n0,9,0,9\n9,9,9,9\n0.2,9,2,9\n-1,9,2,9\n0,0,2,9\n1,9,,9\n"
    causes = ["", "above", "neither", "only events", "not a count", "not a count", "is 0", "empty"]
    for found, cause in zip(problems(f"ai,n1i,ci,n2i\n{rows}"), causes, strict=True):
        assert cause in found and bool(found) == bool(cause)


def test_means_give_their_difference_or_hedges_g(read):
    studies = read("m1i,sd1i,n1i,m2i,sd2i,n2i,measure\n9,3,40,7,4,30,\n9,3,40,7,4,30,SMD\n")
    table = studies.table
    assert (table["estimate"][0], table["se"][0] ** 2) == pytest.approx((2, 9 / 40 + 16 / 30))
    g, variance = meta_analysis.effectsize_smd(9, 3, 40, 7, 4, 30)
    # statsmodels approximates the correction for bias, and takes 3.94 from n in the variance.
    assert table["estimate"][1] == pytest.approx(g, rel=1e-4)
    assert table["se"][1] ** 2 == pytest.approx(variance, rel=3e-3)
    assert studies.measure.tolist() == ["MD", "SMD"]


def test_impossible_means(problems):
    found = problems("m1,sd1,n1,m2,sd2,n2\n1,1,9,2,1,9\n1,-1,9,2,1,9\n1,0,9,2,0,9\n1,1,1,2,1,9\n")
    assert [cause.split(" is ")[-1] for cause in found] == ["", "below 0", "0", "below 2"]


def test_one_arm_is_not_enough(read):
    with pytest.raises(zs.InputError, match="both treatment and control"):
        read("a,b\n1,2", treatment=("a", "b"))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("mean_t,var_t,n_t,mean_c,var_c,n_c\n9,9,18,7,9,18", {}),
        ("m1,se1,n1,m2,se2,n2\n9,0.707107,18,7,0.707107,18", {}),
        ("m1,sd1,var1,n1,m2,sd2,var2,n2\n9,3,9,18,7,3,9,18", {}),
        ("variant,mean,variance,n\nA,7,9,18\nB,9,9,18", {}),
        (
            "new,new variance,old,old variance,k\n9,9,7,9,18",
            {"treatment": ("new", "new variance", "k"), "control": ("old", "old variance", "k")},
        ),
    ],
)
def test_variances_and_standard_errors_of_arms(read, text, options):
    studies = read(text, **options)
    assert studies.table["z"][0] == pytest.approx(2)
    assert studies.means.iloc[0].tolist() == pytest.approx([7, 3, 18, 9, 3, 18])


@pytest.mark.parametrize(
    "text",
    [
        "events_t,n_t,events_c,n_c\n12%,400,20%,400",
        "pct_events_t,n_t,pct_events_c,n_c\n12,400,20,400",
        "% events treatment,n treatment,% events control,n control\n12,400,20,400",
        "conversion_rate_b,users_b,conversion_rate_a,users_a\n0.12,400,0.2,400",
        "variant,visitors,conversions,conversion rate\nA,400,80,0.2\nB,400,48,0.12",
    ],
)
def test_percentages_of_arms_become_counts(read, text):
    assert read(text).counts.iloc[0].tolist() == [80, 400, 48, 400]


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("x1i,t1i,x2i,t2i", {}),
        ("event.e,time.e,event.c,time.c", {}),
        ("treatment events,treatment person-years,control events,control person-years", {}),
        (
            "u,pyears new,v,pyears old",
            {"treatment": ("u", "pyears new"), "control": ("v", "pyears old")},
        ),
    ],
)
def test_person_time_gives_a_rate_ratio(read, header, options):
    studies = read(f"{header}\n10,250.5,30,501", **options)
    expected = (np.log(10 / 250.5 / (30 / 501)), np.sqrt(1 / 10 + 1 / 30))
    assert tuple(studies.table.loc[0, ["estimate", "se"]]) == pytest.approx(expected)
    assert (studies.measure[0], studies.counts) == ("IRR", None)
    assert studies.person_time.iloc[0].tolist() == [30, 501, 10, 250.5]


def test_counts_are_kept_without_events_but_not_if_invalid(read):
    with pytest.warns(zs.ZshrinkWarning, match="2 of 3 rows"):
        counts = read("ai,n1i,ci,n2i\n1,9,2,9\n0,9,0,9\n10,9,2,9").counts
    np.testing.assert_equal(counts["treatment_events"].to_numpy(), [1, 0, np.nan])


def test_counts_beside_estimates_are_used_only_where_they_reproduce_them(read):
    header = "clicks_a,impressions_a,clicks_b,impressions_b,estimate,se\n"
    studies = read(header + "10,100,20,100,-0.8109,0.4167\n10,100,20,100,-0.8109,0.6")
    assert (studies.measure[0], studies.is_ratio[0]) == ("OR", True)
    np.testing.assert_equal(studies.counts["treatment_events"].to_numpy(), [10, np.nan])
    adjusted = read(header + "10,100,20,100,0.3,0.2")
    assert (adjusted.counts, adjusted.measure, adjusted.table["z"][0]) == (None, None, 0.3 / 0.2)
    assert adjusted.reported_arms.iloc[0].tolist() == [10, 100, 20, 100]
