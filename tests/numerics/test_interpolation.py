import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from zshrink.numerics.interpolation import interpolate_function

X = np.random.default_rng(1).normal(0, 3, (2, 200_000))


def count_evaluations(function):
    def evaluate_and_count(*arguments):
        evaluate_and_count.points += arguments[0].size
        return function(*arguments)

    evaluate_and_count.points = 0
    return evaluate_and_count


def test_a_smooth_function_takes_few_evaluations():
    function = count_evaluations(lambda x: np.array([np.sin(x), np.ones_like(x)]))
    sine, one = interpolate_function(function, X[:1])
    assert function.points < 500
    np.testing.assert_allclose(sine, np.sin(X[0]), 0, 1e-7)
    assert (one == 1).all()


def test_two_arguments():
    function = count_evaluations(lambda x, y: np.tanh(x - y / 2)[None])
    np.testing.assert_allclose(
        interpolate_function(function, X)[0], np.tanh(X[0] - X[1] / 2), 0, 1e-7
    )
    assert function.points < 50_000


def test_a_small_output_can_keep_its_relative_accuracy():
    def compute_outputs(x):
        return 1e-12 / (1 + 400 * x**2)[None]

    np.testing.assert_allclose(
        interpolate_function(compute_outputs, X[:1], relative=[0]), compute_outputs(X[0]), 1e-6
    )


@given(jump=st.floats(-5, 5), decimals=st.integers(0, 6))
def test_jumps_kinks_and_ties_cost_no_accuracy(jump, decimals):
    def compute_outputs(x):
        return np.array([x > jump, np.abs(x + jump), np.sign(x)])

    x = X[0, :3000].round(decimals)
    np.testing.assert_allclose(
        interpolate_function(compute_outputs, [x]), compute_outputs(x), 0, 1e-6
    )


def test_a_label_is_never_interpolated():
    labels = np.random.default_rng(2).integers(300, size=X.shape[1])
    function = count_evaluations(lambda x, label: np.sin(x + label % 7)[None])
    actual = interpolate_function(function, [X[0], labels], orders=[16, 1])
    np.testing.assert_allclose(actual[0], np.sin(X[0] + labels % 7), 0, 1e-7)
    assert function.points < X.shape[1] / 4
