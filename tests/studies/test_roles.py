import pytest

import zshrink as zs

EXPORTS = {
    "metafor": "trial,author,ri,yi,vi\n1,A,0.46,0.5,0.0625",
    "metafor summary": "yi,vi,sei,zi,pval,ci.lb,ci.ub\n0.5,0.0625,0.25,2,0.0455,0.01,0.99",
    "meta": "studlab,TE,seTE,lower,upper,statistic,pval,w.random\nA,0.5,0.25,0.01,0.99,2,0.0455,9",
    "broom": "effect,term,estimate,std.error,statistic,p.value\nfixed,x1,0.5,0.25,2,0.0455",
    "R": ",Estimate,Std. Error,t value,Pr(>|t|)\nx,0.5,0.25,2,0.0455",
    "coxph": ",coef,exp(coef),se(coef),z,Pr(>|z|)\nx,0.5,1.649,0.25,2,0.0455",
    "statsmodels": ",coef,std err,t,P>|t|,[0.025,0.975]\nx,0.5,0.25,2,0.046,0.01,0.99",
    "summary2": ",Coef.,Std.Err.,z,P>|z|,[0.025,0.975]\nx,0.5,0.25,2,0.046,0.01,0.99",
    "Stata": "y,Coefficient,Std. err.,t,P>|t|,[95% conf.,interval]\nx,.5,.25,2,0.046,.01,.99",
    "Stata table": "b,se,z,pvalue,ll,ul,df\n.5,.25,2,.0455,.01,.99,.",
    "Stata meta": "_meta_id,_meta_es,_meta_se,_meta_cil,_meta_ciu\n1,.5,.25,.01,.99",
    "metan": "_ES,_seES,_LCI,_UCI,_WT\n.5,.25,.01,.99,20",
    "parmest": "parm,estimate,stderr,z,p,min95,max95\nx,.5,.25,2,.0455,.01,.99",
    "SPSS linear": "Model,B,Std. Error,Beta,t,Sig.\nx,.500,.250,.310,2.000,.046",
    "SPSS logistic": ",B,S.E.,Wald,df,Sig.,Exp(B),95% C.I.for EXP(B),\n,,,,,,,Lower,Upper\n"
    "x,.500,.250,4.000,1,.046,1.649,1.010,2.691",
    "SPSS in two rows": ",Unstandardized Coefficients,,Standardized Coefficients,t,Sig.\n"
    "Model,B,Std. Error,Beta,,\nx,.500,.250,.310,2.000,.046",
    "BEAR": "dataset,metaid,studyid,measure,z,z_operator,p,b,se,ss\nA,1,1,SMD,2,=,NA,0.5,0.25,60",
    "Metapsy": "study,condition_arm1,.g,.g_se,.log_rr,.log_rr_se\nA,cbt,0.5,0.25,0.1,0.4",
    "SAS": "Parameter,DF,Estimate,StdErr,tValue,Probt\nx,1,0.5,0.25,2,0.0455",
    "brms": ",Estimate,Est.Error,Q2.5,Q97.5\nx,0.5,0.25,0.01,0.99",
    "words": "Study Name, Effect Size , STANDARD ERROR\nA,0.5,0.25",
    "Hedges": "Study name,Hedges's g,Std Err,Variance\nA,0.5,0.25,0.0625",
    "run together": "treatmentcoefficient,treatmentstandarderror\n0.5,0.25",
    "own names": "gain,gain_se,visitors\n0.5,0.25,900",
    "two sets": "estimate,se,rep_estimate,rep_se\n0.5,0.25,1,1",
    "one cell": "Variable,Estimate (SE)\nx,0.5** (0.25)",
    "se in brackets": "coef,se\n0.5**,(0.25)",
    "mean": "mean,se\n0.5,0.25",
    "covariates": "estimate,se,sex_ratio,g,true_beta\n0.5,0.25,1.1,2,1",
    "variance": "d,v\n0.5,0.0625",
    "DESeq2": "gene,log2FoldChange,lfcSE,pvalue,padj\na,0.5,0.25,0.0455,0.2",
    "copies": "estimate,se,estimate\n0.5,0.25,0.5",
}


@pytest.mark.parametrize("program", EXPORTS)
def test_columns_are_found_by_their_usual_names(read, program):
    for text in (EXPORTS[program], EXPORTS[program].upper()):
        assert read(text).table.loc[0, ["estimate", "se", "z"]].tolist() == [0.5, 0.25, 2]


@pytest.mark.parametrize(
    ("text", "role", "listed"),
    [
        ("estimate,beta,se\n1,2,1", "estimate", "'estimate', 'beta'"),
        ("estimate,estimate,se\n1,2,1", "estimate", r"'estimate', 'estimate \(2\)'"),
        ("OR,adjusted OR,lower,upper\n1,2,1,4", "estimate", "'OR', 'adjusted OR'"),
        ("a_estimate,a_se,b_estimate,b_se\n1,1,2,1", "estimate", "'a_estimate', 'b_estimate'"),
        ("estimate,se,robust_se\n1,2,1", "se", "'se', 'robust_se'"),
        ("p_sex,p_age\n0.1,0.2", "p", "'p_sex', 'p_age'"),
    ],
)
def test_ambiguous_columns_are_listed_with_the_option(read, text, role, listed):
    with pytest.raises(zs.InputError, match=f"{listed} could each be the {role}.*{role}="):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "foo,bar\n1,2",
        "estimate,sd,n\n1,2,9",
        "estimate,age,age_se\n1,9,2",
    ],
)
def test_unknown_names_list_the_columns_and_the_options(read, text):
    first = text.split(",")[0]
    with pytest.raises(zs.InputError, match=f"columns '{first}', .*estimate=.*--se-column"):
        read(text)


def test_a_named_column_selects_columns_with_its_prefix(read):
    text = "estimate,se,rep_estimate,rep_se,rep_p\n1,1,-6,2,0.0027"
    for named in ({"estimate": "rep_estimate"}, {"se": "REP SE"}, {"p": "rep_p"}):
        assert read(text, **named).table["z"][0] == pytest.approx(-3, abs=1e-4)


def test_a_named_statistic_is_used_in_place_of_the_se(read):
    studies = read("estimate,se,t,df\n5,2,2.5,5", t="t")
    assert studies.table["z"][0] == pytest.approx(1.92292, abs=1e-5)


def test_a_covariate_gives_no_sign_to_a_statistic(read):
    assert list(read("g,sex_ratio,z\n1,0.9,2\n2,1.1,-1").columns) == ["z"]


def test_small_z_beside_a_variance_may_be_fishers(read):
    with pytest.raises(zs.InputError, match="Fisher's z"):
        read("zi,vi\n0.3,0.01")
    assert read("zi,vi\n0.3,0.01", estimate="zi").table["z"][0] == pytest.approx(3)


def test_wrong_names(read):
    with pytest.raises(zs.InputError, match=r"no column 'estimat'\. Did you mean 'estimate'"):
        read("estimate,se\n1,1", estimate="estimat")
    with pytest.raises(zs.InputError, match="can't be both estimate and se"):
        read("estimate,se\n1,1", estimate="se", se="se")


def test_a_column_t_of_times_is_turned_off(read):
    text = "t,estimate,se\n12,1,1\n24,1,1\n36,2,1\n"
    with pytest.raises(zs.InputError, match=r"se and t disagree.*se= or t="):
        read(text)
    for options in ({"t": False}, {"se": "se"}):
        assert read(text, **options).table["z"].tolist() == [1, 1, 2]


def test_labels_and_studies(read):
    studies = read("n,author,trial,z\n9,Ames,1,1.5\n9,Ames,1,2.5\n9,Bell,2,-1\n")
    assert studies.labels.tolist() == ["Ames", "Ames", "Bell"]
    assert studies.table["weight"].tolist() == [0.5, 0.5, 1]
    assert read("study,z\na,1\na,2", study=False).table["weight"].tolist() == [1, 1]
    assert read("study,z\nNA,1\nNA,2\n,3").table["weight"].tolist() == [1, 1, 1]
