"""Tables with several routes to z. All the numbers are simulated."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

import zshrink as zs
from zshrink.errors import ZshrinkWarning

LOGS = np.array([0.61, -0.35, 0.92, -0.18, 0.27, 0.48])
SE = np.array([0.21, 0.16, 0.33, 0.12, 0.19, 0.14])
Z = LOGS / SE
P = 2 * stats.norm.sf(np.abs(Z))


def compute_limits(level=0.95, transform=np.exp):
    half_width = stats.norm.ppf(0.5 + level / 2) * SE
    return {"lower": transform(LOGS - half_width), "upper": transform(LOGS + half_width)}


def read_rounded(columns, decimals=3, **options):
    return zs.read_studies(pd.DataFrame(columns).round(decimals), **options)


def assert_z(studies, expected=Z):
    # Inputs rounded to three decimals move z by up to 1%.
    assert studies.table["z"].tolist() == pytest.approx(list(expected), rel=0.012)


REFERENCES = {"z": {"z": Z}, "p": {"p": P}, "interval": compute_limits()}


@pytest.mark.parametrize("reference", REFERENCES)
@pytest.mark.parametrize("factor", [1, np.exp(LOGS)], ids=["log", "ratio"])
def test_scale_of_a_ratios_se_is_found(reference, factor):
    columns = {"HR": np.exp(LOGS), "SE": SE * factor, **REFERENCES[reference]}
    assert_z(read_rounded(columns))
    assert_z(read_rounded(columns, se="SE"))


@pytest.mark.parametrize("reference", REFERENCES)
@pytest.mark.parametrize("names", [("se", "robust se"), ("cluster_se", "Std. Error")])
def test_se_that_reproduces_the_other_columns_is_chosen(reference, names):
    columns = {"OR": np.exp(LOGS), names[0]: SE * 0.85, names[1]: SE, **REFERENCES[reference]}
    studies = read_rounded(columns)
    assert studies.columns["se"] == names[1]
    assert_z(studies)
    assert_z(read_rounded(columns, se=names[0], se_scale="log"), Z / 0.85)


def test_estimate_that_reproduces_the_statistic_is_chosen():
    assert_z(read_rounded({"beta": LOGS / 3, "estimate": LOGS, "se": SE, "z": Z}))


@pytest.mark.parametrize("reference", ["z", "p"])
@pytest.mark.parametrize("level", [0.9, 0.95, 0.99])
def test_unstated_level_is_found(reference, level):
    studies = read_rounded({"RR": np.exp(LOGS), **compute_limits(level), **REFERENCES[reference]})
    assert_z(studies)
    assert (f"at {level:.0%}" in repr(studies)) == (level != 0.95)


def test_stated_level_wins():
    columns = {"RR": np.exp(LOGS), **compute_limits(0.9), "z": Z}
    assert_z(read_rounded(columns, ci_level=0.95), Z * 1.959964 / 1.644854)


def test_one_sided_p_values_are_found_for_rows_without_se():
    se = np.where(np.arange(6) < 5, SE, np.nan)
    assert_z(read_rounded({"beta": LOGS, "se": se, "p": P / 2}, 6))


def test_two_readings_that_differ_raise_an_error(read):
    with pytest.raises(zs.InputError, match=r"more than one reading.*ci_level=.*tails="):
        # A 99% interval gives z = 1.8, and a 95% one 1.4; p fits either, by its tails.
        read("MD,lower,upper,p\n1.00,-0.38,2.38,0.07\n")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"se": SE * 5, **compute_limits(transform=np.asarray)}, "se and lower disagree"),
        ({"se": SE * 5, "p": P}, "se and p disagree"),
    ],
)
def test_routes_that_never_agree_raise_an_error_until_one_is_named(columns, message):
    with pytest.raises(zs.InputError, match=message):
        read_rounded({"MD": LOGS, **columns})
    assert_z(read_rounded({"MD": LOGS, **columns}, se="se"), Z / 5)
    assert_z(read_rounded({"MD": LOGS, **columns}, 6, se=False))


def test_two_routes_that_agree_outvote_a_third():
    columns = {"MD": LOGS, "se": SE * 5, **compute_limits(transform=np.asarray), "z": Z}
    with pytest.warns(ZshrinkWarning, match="se disagrees with the other columns"):
        assert_z(read_rounded(columns))


def test_single_contradictory_row_is_reported():
    with pytest.warns(ZshrinkWarning, match=r"se and z disagree \(row 3\)"):
        read_rounded({"beta": LOGS, "se": SE * [1, 1, 10, 1, 1, 1], "z": Z})


@pytest.mark.parametrize("reference", ["p", "interval"])
def test_unlogged_values_under_a_log_heading(reference):
    columns = {"log OR": np.exp(LOGS), "SE of log": SE, **REFERENCES[reference]}
    assert_z(read_rounded(columns))


def test_estimates_opposite_to_their_statistics_raise_an_error():
    with pytest.raises(zs.InputError, match=r"opposite signs.*estimate=False"):
        read_rounded({"beta": -LOGS, "z": Z})
    assert_z(read_rounded({"beta": -LOGS, "z": Z}, estimate=False))


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(2, 4), st.booleans())
def test_consistent_rounded_table_is_read_as_printed(seed, size, decimals, is_ratio):
    rng = np.random.default_rng(seed)
    se = rng.uniform(0.08, 0.5, size)
    estimate = rng.normal(0, 2, size) * se
    numbers = estimate + np.outer([0, -1.959964, 1.959964], se)
    names = ["OR" if is_ratio else "MD", "lower", "upper"]
    columns = dict(zip(names, np.exp(numbers) if is_ratio else numbers, strict=True))
    frame = pd.DataFrame(columns).round(decimals)
    with_p = frame.assign(p=(2 * stats.norm.sf(np.abs(estimate / se))).round(3))
    assert zs.read_studies(with_p).table["z"].equals(zs.read_studies(frame).table["z"])


@pytest.mark.parametrize(
    "row", ["1.13,0.93,1.38,0.17", "1.1,0.6,2.4,0.73", "0.993,0.922,1.071,0.88"]
)
def test_slight_disagreement_on_one_row_does_not_change_the_level(read, row):
    assert "intervals are at" not in repr(read(f"OR,lower,upper,p\n{row}"))


@pytest.mark.parametrize(
    ("text", "options", "z"),
    [
        ("p,sided\n0.0312,one-sided\n0.0312,two-sided", {}, [1.86344, 2.15451]),
        ("p,one_tailed\n0.0312,TRUE\n0.0312,FALSE", {}, [1.86344, 2.15451]),
        ("p,alternative\n0.0312,greater\n0.0312,two.sided", {}, [1.86344, 2.15451]),
        ("p,how\n0.0312,1\n0.0312,2", {"tails": "how"}, [1.86344, 2.15451]),
        ("p,tails\n0.0312,1", {"tails": False}, [2.15451]),
        ("p,tails\n0.0312,1", {"p": "p"}, [1.86344]),
        ("one-tailed p\n0.0312", {}, [1.86344]),
        ("Sig. (1-tailed)\n0.0312", {}, [1.86344]),
        ("p\n0.0312\n0.9688", {"tails": 1}, [1.86344, 1.86344]),
        ("-log10(p)\n8\n400", {}, [5.73073, 42.82641]),
        ("LOG10P\n8", {}, [5.73073]),
        ("mlog10p,beta\n8,-1", {}, [-5.73073]),
        ("ln_p\n-18.420681", {}, [5.73073]),
        ("score_log10\n8", {"p": "score_log10"}, [5.73073]),
        ("logrank p\n0.0312", {"p": "logrank p"}, [2.15451]),
        ("p_raw,p_adj\n0.0312,0.4", {}, [2.15451]),
        ("pvalue,FDR\n0.0312,0.4", {}, [2.15451]),
        ("p,adjustment\n0.0312,age and sex", {}, [2.15451]),
        ("adjusted OR,adjusted p\n0.5,0.0312", {}, [-2.15451]),
    ],
)
def test_columns_that_qualify_p(read, text, options, z):
    assert read(text, **options).table["z"].tolist() == pytest.approx(z, abs=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "padj\n0.0312",
        "FDR\n0.0312",
        "q-value\n0.0312",
        "Bonferroni-corrected p\n0.0312",
        "logFC,adj.P.Val\n2,0.0312",
        "p,p.adjust.method\n0.0312,holm",
        "log p\n3",
    ],
)
def test_p_values_that_are_adjusted_or_of_unknown_base_raise_an_error(read, text):
    with pytest.raises(zs.InputError, match=r"p=|log10_p or ln_p"):
        read(text)


@pytest.mark.parametrize("name", ["GMT ratio", "aRR", "SMR", "RRR", "SHR", "Ratio of GMCs"])
def test_other_names_of_ratios(name):
    assert_z(read_rounded({"measure": name, "estimate": np.exp(LOGS), **compute_limits()}))
    assert_z(read_rounded({name: np.exp(LOGS), **compute_limits()}))


def test_measure_of_all_rows(read):
    assert read("ai,n1i,ci,n2i\n10,100,20,100", measure="RR").measure[0] == "RR"
    studies = read("yi,vi\n0.4,0.04", measure="OR")
    assert (studies.table["z"][0], studies.is_ratio[0]) == (2, True)


def test_study_ids_are_local_only_if_they_restart(read):
    local = "meta_id,study_id,z\na,1,1\na,2,-1\nb,1,1\nb,2,2\nb,2,3"
    assert read(local).table["weight"].tolist() == [1, 1, 1, 0.5, 0.5]
    named = "meta_id,study,z\na,Ames 2001,1\na,Bell,-1\nb,ames 2001 ,1"
    assert read(named).table["weight"].tolist() == [0.5, 1, 0.5]


@pytest.mark.parametrize(
    "text",
    [
        "estimate,se,df\n2.5,1,4",
        "estimate,lower,upper,df\n2.5,-0.276445,5.276445,4",
        "estimate,p,df\n2.5,0.0667665,4",
        "term,estimate,std.error,statistic,p.value\nx,2.5,1,2.5,0.0667665",
        "estimate,estimate1,estimate2,statistic,p.value,parameter,conf.low,conf.high,method,"
        "alternative\n2.5,7.5,5,2.5,0.0667665,4,-0.276445,5.276445,Welch,two.sided",
        "estimate,statistic,p.value,parameter,conf.low,conf.high,alternative\n"
        "2.5,2.5,0.0333833,4,0.368153,Inf,greater",
    ],
)
def test_degrees_of_freedom_give_the_evidence_of_t(read, text):
    studies = read(text)
    found = (*studies.table.loc[0, ["se", "z"]], studies.df[0], studies.t[0])
    # Inferred from p, df is that of the nearer end of p's rounding.
    assert found == pytest.approx((1, stats.norm.isf(stats.t.sf(2.5, 4)), 4, 2.5), rel=1e-4)


@pytest.fixture(scope="module")
def regression():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(9, 3)), columns=["dose", "age", "y"])
    return sm.OLS.from_formula("y ~ dose + age", frame.assign(y=frame["y"] + frame["dose"])).fit()


@pytest.mark.parametrize("form", ["as_csv", "as_text", None])
@pytest.mark.filterwarnings("ignore:.*kurtosistest")
def test_statsmodels_summary(regression, form):
    summary = regression.summary()
    studies = zs.read_studies(getattr(summary, form)() if form else summary)
    assert studies.labels.tolist() == ["Intercept", "dose", "age"]
    assert studies.t == pytest.approx(regression.tvalues, rel=0.005)  # se has three digits
    p_values = 2 * stats.norm.sf(studies.table["z"].abs())
    assert p_values == pytest.approx(regression.pvalues, abs=0.006)  # df is inferred from them


def test_statsmodels_combined_effects_have_no_pooled_study():
    result = combine_effects(LOGS, SE**2)
    for source in (result, result.summary_frame()):
        with pytest.warns(ZshrinkWarning, match=r"pooled result, not a study \(4 rows"):
            studies = zs.read_studies(source)
        assert_z(studies.subset(studies.usable))


def test_nuisance_parameter_of_a_zero_inflated_fit_is_not_a_slope():
    rng = np.random.default_rng(1)
    design = pd.DataFrame({"const": 1.0, "dose": rng.normal(size=300)})
    counts = rng.negative_binomial(2, 0.3, 300) * (rng.random(300) > 0.3)
    fit = sm.ZeroInflatedNegativeBinomialP(counts, design).fit(disp=0, maxiter=200)
    assert zs.shrink(fit).index.tolist() == ["dose"]


@pytest.mark.parametrize(
    ("text", "z_min"),
    [
        ('Predictor,B,95% CI,β,p\nSleep,0.60,"[0.208, 0.992]",.31,.003', [3]),
        ("p,sign\n0.05,<\n0.05,>", [1.96, 0]),
        ("Name,Estimates,z\nA,3,2.5\nA,3,2\nB,2,1.5", [2.5, 2, 1.5]),
        ("MD,ci_n_sides,ci_percent,lower,upper\n1,One-Sided,97.5,0.02,1.98", [2]),
        ("MD,lower,upper,p\n1,0.02,1.98,0.0455\n1,0.2,,0.0455", [2, 2]),
        # Tukey's adjustment makes these p-values too large for the stated df.
        ("contrast,estimate,SE,df,t.ratio,p.value\nA - B,2.5,1,20,2.5,0.0532", [2.30]),
        ("Parameter,DF,Estimate,StdErr,tValue,Probt\nx,1,2.5,1,2.5,0.0668", [1.83]),
    ],
)
def test_other_tables_with_several_routes(read, text, z_min):
    table = read(text).table
    assert table["z_min"].tolist() == pytest.approx(z_min, abs=0.005)  # given to 2 decimals
    assert table["se"].isna().all() == ("sign" in text or "Estimates" in text)


def test_numbered_studies_of_a_few_papers_are_not_merged(read):
    rows = "a,Study 1,2\na,Study 2,1\nb,Study 1,-1\nc,Pilot,2\nd,Main,1\ne,Study 2,1"
    assert read(f"paper,study,z\n{rows}").table["weight"].sum() == 6
