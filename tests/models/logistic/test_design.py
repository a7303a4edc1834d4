import numpy as np
import pandas as pd
import pytest

import zshrink as zs
from zshrink.models.logistic.design import read_design, resolve_formula

TABLE = pd.DataFrame(
    {
        "y": [0, 1, 1, 0],
        "n": [2, 3, 4, 5],
        "dose": [0.5, 1, 2, 4],
        "arm": ["none", "low", "high", "low"],
    }
)


def build_design(table=TABLE, predictors=("dose",), reference=None, intercept=True, **options):
    formula = resolve_formula(table, outcome="y", predictors=predictors, intercept=intercept)
    return read_design(table, formula, reference=reference, **options)


def test_text_gets_a_coefficient_for_each_level_but_the_first():
    design = build_design(predictors=["arm", "dose"])
    assert design.names == ["intercept", "arm[low]", "arm[none]", "dose"]
    assert design.counts.x.T.tolist() == [[1] * 4, [0, 1, 0, 1], [1, 0, 0, 0], [0.5, 1, 2, 4]]
    assert design.encoding.references == {"arm": "high"}


def test_the_reference_can_be_named_or_come_from_a_category():
    ordered = TABLE.assign(arm=pd.Categorical(TABLE["arm"], ["unused", "none", "low", "high"]))
    assert build_design(ordered, ["arm"]).names[1:] == ["arm[low]", "arm[high]"]
    assert build_design(TABLE, ["arm"], {"arm": "none"}).names[1:] == ["arm[high]", "arm[low]"]
    assert build_design(TABLE, ["dose"], {"dose": 2}).names[1:] == [
        "dose[0.5]",
        "dose[1]",
        "dose[4]",
    ]


def test_without_an_intercept_every_level_has_its_own_log_odds():
    assert build_design(TABLE, ["arm"], intercept=False).names == [
        "arm[high]",
        "arm[low]",
        "arm[none]",
    ]


@pytest.mark.parametrize(
    ("values", "event"),
    [
        ([False, True, True, False], None),
        (["No", " yes", "YES", "no"], None),
        (np.float32([0, 1, 1, 0]), None),
        (["0", "1", "1", "0"], None),
        (["alive", "dead", "dead", "alive"], "dead"),
        ([2, 1, 1, 2], 1),
        ([1, 0, 0, 1], 0),
    ],
)
def test_binary_outcome_encodings(values, event):
    assert build_design(TABLE.assign(y=values), event=event).counts.events.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    "values",
    [[True, None, False, True], pd.array([1, None, 0, 1], "boolean"), ["1", "n/a", "0", "1"]],
)
def test_numeric_predictor_with_a_missing_value(values):
    design = build_design(TABLE.assign(dose=values))
    assert (design.names[1], design.counts.x[:, 1].tolist()) == ("dose", [1, 0, 1])
    assert design.rows.tolist() == [1, 3, 4]


def test_excluded_rows_are_counted_by_cause():
    table = TABLE.assign(arm=["a", " ", "b", "b"], y=[0, 1, 1, 0], n=[2, 3, 4, 0])
    assert build_design(table, ["arm"], trials="n").exclusions == (
        "2 of 4 rows are left out: arm is empty (row 2); n is 0 (row 4)."
    )


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"predictors": ["age"]}, "no column 'age'"),
        ({}, {"predictors": ["y"]}, "named twice"),
        ({}, {"predictors": [], "intercept": False}, "nothing to fit"),
        ({}, {"reference": {"arm": "low"}}, "not among the predictors"),
        ({}, {"predictors": ["arm"], "reference": {"arm": "mid"}}, "no level 'mid'"),
        ({}, {"trials": "n", "event": 1}, "event= is for"),
        ({"y": [1, 2, 2, 1]}, {}, "which value of 'y' is the event"),
        ({"y": list("abab")}, {"event": "c"}, "it has 'a', 'b'"),
        ({"y": [0, 1, 2, 3]}, {}, "trials="),
        ({"y": np.nan}, {}, "No row is usable"),
        ({"y": np.nan}, {"event": 1}, "No row is usable"),
        ({"y": [0, 4, 0, 0]}, {"trials": "n"}, r"greater than 'n' \(row 2\)"),
        ({"y": [0, 0.5, -1, 0]}, {"trials": "n"}, "whole counts"),
        ({"n": 10**9}, {"trials": "n"}, "at most 2,147,483,647"),
        ({"dose": ["1", "2", "3x", "4"]}, {}, "mixes numbers and text"),
        ({"dose": [1, np.inf, 2, 3]}, {}, "row 2"),
        ({"dose": pd.date_range("2020", periods=4)}, {}, "such as years"),
        ({"dose": "a"}, {}, "in every usable row"),
        ({"w": [1, -1, 1, 1]}, {"weights": "w"}, r"finite weights from 0 \(row 2\)"),
        ({}, {"trials": "y"}, "named twice"),
        ({"intercept": 1}, {"predictors": ["intercept"]}, "intercept=False"),
    ],
)
def test_invalid_table_raises(columns, options, message):
    with pytest.raises(zs.InputError, match=message):
        build_design(TABLE.assign(**columns), **options)


def test_a_column_of_names_is_refused_before_its_matrix_is_built():
    table = pd.DataFrame({"y": [0, 1] * 5000, "who": [f"person {i}" for i in range(10_000)]})
    with pytest.raises(zs.InputError, match="'who' has 10,000 levels"):
        build_design(table, ["who"])


def read_formula(formula, table=TABLE, **options):
    return read_design(table, resolve_formula(table, formula=formula), **options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("cbind(y, rest) ~ dose", {}), ("cbind(y, n - y) ~ dose", {}), ("y ~ dose", {"trials": "n"})],
)
def test_count_responses(formula, options):
    counts = read_formula(formula, TABLE.assign(rest=TABLE["n"] - TABLE["y"]), **options).counts
    assert counts.events.tolist() == [0, 1, 1, 0]
    assert counts.trials.tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize("response", ["arm == 'low'", "I(arm == 'low')", "(n == 3) | (n == 5)"])
def test_response_can_be_a_condition(response):
    assert read_formula(f"{response} ~ dose").counts.events.tolist() == [0, 1, 0, 1]


def test_dot_omits_the_response_trials_weights_and_offset():
    table = TABLE.assign(w=1.0, o=0.5)
    formula = resolve_formula(table, formula="y ~ . - arm", offset="o", reserved=["n", "w"])
    assert read_design(table, formula, trials="n", weights="w").names == ["intercept", "dose"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"outcome": "y"}, "either formula"),
        ({"formula": "y ~ dose", "predictors": ["dose"]}, "either formula"),
        ({"formula": "y ~ dose:y"}, "'y' is named twice"),
        ({"formula": "dose"}, "Name the outcome once"),
        ({"formula": "y ~ dose", "outcome": "y"}, "Name the outcome once"),
    ],
)
def test_conflicting_model_arguments_raise(arguments, message):
    with pytest.raises(zs.InputError, match=message):
        resolve_formula(TABLE, **arguments)
