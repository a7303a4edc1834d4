"""Formulas, their expressions and their design matrices."""

import json

import formulaic
import numpy as np
import pandas as pd
import pytest

import zshrink as zs
from zshrink.tables.design_matrix import (
    Encoding,
    build_design_matrix,
    describe_merged_levels,
    find_missing,
)
from zshrink.tables.formula import parse_formula

RNG = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {
        "y": RNG.integers(0, 2, 60),
        "x": RNG.uniform(1, 2, 60),
        "mean age": RNG.uniform(30, 70, 60),
        "a": RNG.choice(["low", "high", "none"], 60),
        "b": RNG.choice(["f", "m"], 60),
        "k": RNG.choice([1, 2, 10], 60),
    }
)


def build_matrix(text, table=TABLE, **options):
    return build_design_matrix(parse_formula(text, table), table, **options)[0]


@pytest.mark.parametrize(
    "text",
    [
        "a * b",
        "a:b",
        "0 + a + b",
        "x * a - 1",
        "x:a",
        "(a + b + x)**2",
        "a / x",
        "C(k) + log(x):b + I(x**2 / 3)",
        "bs(x, df=5) * b + scale(`mean age`)",
        "center(x) + np.exp(x)",
    ],
)
def test_matrix_has_the_columns_of_formulaic(text):
    expected = formulaic.model_matrix(text, TABLE, context={}).to_numpy().T
    actual = build_matrix(text).to_numpy().T
    np.testing.assert_allclose(sorted(actual.tolist()), sorted(expected.tolist()))


def test_coefficient_names():
    assert list(build_matrix("y ~ b * `mean age` + C(k) + poly(x, 2)")) == [
        *("intercept", "b[m]", "mean age", "k[2]", "k[10]"),
        *("poly(x, 2)[1]", "poly(x, 2)[2]", "b[m]:mean age"),
    ]


@pytest.mark.parametrize(
    "name", ["mean age", "Sepal.Length", "dose (mg)", "class", "µg", "a~b", "it's", "2nd", 7]
)
def test_any_column_name_works_in_backticks(name):
    table = pd.DataFrame({"y": [0, 1], name: [1.0, 4.0]})
    matrix = build_matrix(f"y ~ `{name}` + sqrt(`{name}`)", table)
    assert matrix.to_dict("list") == {
        "intercept": [1, 1],
        str(name): [1, 4],
        f"sqrt({name})": [1, 2],
    }
    assert list(build_matrix("y ~ .", table)) == ["intercept", str(name)]


def test_names_with_spaces_need_no_backticks():
    assert list(build_matrix("mean age + log(mean age)"))[1:] == ["mean age", "log(mean age)"]


def test_caret_is_a_power_with_the_precedence_of_r():
    matrix = build_matrix("0 + I(x^(1/2)) + I(x^2 + 1)")
    np.testing.assert_allclose(matrix, np.c_[TABLE["x"] ** 0.5, TABLE["x"] ** 2 + 1])


def test_polynomial_columns_have_unit_variance():
    np.testing.assert_allclose(build_matrix("0 + poly(x, 3)").std(ddof=0), 1)


def test_comparison_gives_an_indicator():
    matrix = build_matrix("0 + I((a == 'low') & (x > 1.5))")
    assert matrix.iloc[:, 0].tolist() == ((TABLE["a"] == "low") & (TABLE["x"] > 1.5)).tolist()


def test_comparison_uses_the_fitted_levels_for_new_rows():
    _, encoding = build_design_matrix(parse_formula("0 + I(a == 'low')", TABLE), TABLE)
    assert encoding.build_matrix(pd.DataFrame({"a": ["high"]})).squeeze() == 0
    assert encoding.build_matrix(pd.DataFrame({"a": ["Low "]})).squeeze() == 1
    with pytest.raises(zs.InputError, match="level 'lwo'"):
        encoding.build_matrix(pd.DataFrame({"a": ["lwo"]}))


def test_saved_encoding_repeats_the_matrix_for_a_subset_of_rows():
    text = "a * poly(x, 2) + bs(x, df=4) + cr(`mean age`, df=3) + C(k) + scale(x) + offset(log(x))"
    matrix, encoding = build_design_matrix(parse_formula(text, TABLE), TABLE, reference={"k": 2})
    restored = Encoding.from_dict(json.loads(json.dumps(encoding.to_dict())))
    rows = TABLE.iloc[[7, 3]]
    pd.testing.assert_frame_equal(restored.build_matrix(rows), matrix.iloc[[7, 3]])
    np.testing.assert_allclose(restored.compute_offset(rows), np.log(rows["x"]))


@pytest.mark.parametrize(
    "code",
    [
        "open(x, 'w')",
        "__import__('pathlib').Path(x).touch()",
        "np.save(x, x)",
        "x.tofile('created')",
        "[open(name, 'w') for name in x]",
        "(lambda: open('created', 'w'))()",
        'f\'{open("created", "w")}\'',
    ],
)
def test_saved_expression_is_never_executed(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved = build_design_matrix(parse_formula("log(x)", TABLE), TABLE)[1].to_dict()
    saved["variables"]["log(x)"]["code"] = code
    with pytest.raises(zs.InputError, match="Can't evaluate log"):
        Encoding.from_dict(saved).build_matrix(TABLE)
    assert not list(tmp_path.iterdir())


def test_labels_that_differ_in_case_or_padding_are_one_level():
    table = pd.DataFrame({"a": ["Death", " stroke", "death ", "stroke"]})
    matrix, encoding = build_design_matrix(parse_formula("a", table), table)
    assert matrix.to_dict("list")["a[stroke]"] == [0, 1, 0, 1]
    assert "'death' joined a level" in describe_merged_levels(encoding, table)[0]


def test_category_keeps_case_distinct():
    table = pd.DataFrame({"gene": pd.Categorical(["AA", "Aa", "aa"])})
    matrix, encoding = build_design_matrix(parse_formula("gene", table), table)
    assert list(matrix) == ["intercept", "gene[Aa]", "gene[aa]"]
    pd.testing.assert_frame_equal(encoding.build_matrix(table.astype(str)), matrix)


def test_missing_cells_are_found_and_can_be_masked():
    table = pd.DataFrame({"x": ["1", "n/a", "3", "4"], "a": ["u", "v", " ", "v"]})
    formula = parse_formula("x + a", table)
    missing = find_missing(formula, table)
    assert {name: mask.argmax() for name, mask in missing.items()} == {"x": 1, "a": 2}
    with pytest.raises(zs.InputError, match=r"'x' is empty \(row 2\)"):
        build_design_matrix(formula, table)
    matrix, _ = build_design_matrix(formula, table, rows=~(missing["x"] | missing["a"]))
    assert matrix["x"].to_dict() == {0: 1, 3: 4}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ mean_ag", "no column 'mean_ag'. Did you mean 'mean age'"),
        ("y ~ x `mean age`", "Missing operator between 'x' and 'mean age'"),
        ("y ~ log(x", r"Expected: \)"),
        ("y ~ x ~ a", "one ~"),
        ("y ~", "one ~"),
        ("y ~ x + (1 | a)", r"'\|' is incorrectly used"),
        ("y ~ x | a", r"\| is not supported"),
        ("y + k ~ x", "cbind"),
        ("y ~ 2:x", "uses no column"),
        ("y ~ sin(x)", "sin is not among the functions"),
        ("y ~ log(a)", r"Can't evaluate log\(a\)"),
        ("y ~ log(y)", r"'log\(y\)' is undefined, infinite or beyond 1e\+100 \(\d+ rows"),
        ("y ~ I(a == 'mid')", "'mid' is not a level"),
        ("y ~ C(a, Treatment('low'))", "reference="),
        ("y ~ k + C(k):x", "with and without C"),
        ("y ~ poly(x, 1000000)", "at most 30"),
        ("y ~ C(x) * C(`mean age`)", "3,600 coefficients"),
        ("y ~ a + x^2", r"write I\(x\^2\)"),
        ("y ~ log(x + 1)**2", r"write I\(x\^2\)"),
        ("y ~ poly(k, 3)", "below the number of distinct values"),
        ("y ~ C(poly(x, 2))", "Can't evaluate poly"),
        ("y ~ 0", "nothing to fit"),
    ],
)
def test_invalid_formula_raises_with_the_cause(text, message):
    with pytest.raises(zs.InputError, match=message):
        build_matrix(text)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": "mid"}, "level 'mid', which was not in the fitted rows"),
        ({"x": 9.0}, r"Can't evaluate bs\(x, df=4\)"),
        ({"k": "many"}, "held numbers"),
    ],
)
def test_invalid_new_rows_raise(columns, message):
    _, encoding = build_design_matrix(parse_formula("a + bs(x, df=4) + k", TABLE), TABLE)
    with pytest.raises(zs.InputError, match=message):
        encoding.build_matrix(TABLE.assign(**columns))
