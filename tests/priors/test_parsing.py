import pytest
from hypothesis import given
from hypothesis import strategies as st

import zshrink as zs
from zshrink.priors.parsing import parse_prior


@pytest.mark.parametrize(
    ("text", "prior"),
    [
        ("half-normal(2)", zs.HalfNormal(2)),
        (" Half_Normal (sd = 2e0) ", zs.HalfNormal(2)),
        ("normal(−1, .5)", zs.Normal(-1, 0.5)),
        ("student_t(3, 0, scale=2.5)", zs.StudentT(3, 0, 2.5)),
        ("logF(2, 2)", zs.LogF(2, 2)),
        ("normal-mixture([.5, .5], 0, (1, 2))", zs.NormalMixture([0.5, 0.5], 0, [1, 2])),
        ("cauchy", zs.Cauchy(0, 1)),
        ("Flat", zs.Flat()),
        ("Trial Registries", zs.as_prior("trial-registries")),
    ],
)
def test_spellings(text, prior):
    assert parse_prior(text) == prior


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cochran", "Did you mean cochrane?"),
        ("", "The published priors are cochrane,"),
        ("normal", r"normal\(mean, sd\)"),
        ("normal(0, 1", r"Write normal\(mean, sd\)"),
        ("normal(0, precision=1)", r"normal\(mean, sd\)"),
        ("normal(0, -1)", "sd must be above 0"),
        ("normal(0, sd=1, sd=2)", "plain numbers"),
        ("normal(0, abs(-1))", "plain numbers"),
        ("normal(0, 1)(2)", "plain numbers"),
    ],
)
def test_errors_show_the_remedy(text, message):
    with pytest.raises(zs.InputError, match=message):
        parse_prior(text)


@given(st.text("0123456789.,-e[]()=' sd", max_size=14))
def test_any_arguments_give_a_prior_or_an_input_error(arguments):
    try:
        prior = parse_prior(f"half-normal({arguments})")
    except zs.InputError as error:
        assert "half-normal(sd)" in str(error)
    else:
        assert parse_prior(str(prior)) == prior
