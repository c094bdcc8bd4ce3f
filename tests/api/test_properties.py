"""What holds for any data."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import fastgd
from tests import reference
from tests.cases import assert_close, assert_textbook, problem, stable_rate

problems = st.builds(
    problem,
    st.integers(2, 700),
    st.integers(1, 2) | st.integers(13, 90),
    seed=st.integers(0, 999),
    order=st.sampled_from("CF"),
)
methods = st.sampled_from(["auto", "fused", "gram"])


@given(problems, methods, st.integers(1, 30))
def test_the_iterates_are_the_textbooks(data, method, iters):
    assert_textbook(*data, stable_rate(data[0]) / 2, iters, method=method)


@given(problems, methods, st.integers(0, 20))
def test_a_run_can_be_resumed(data, method, pause):
    alpha = stable_rate(data[0])
    halfway = fastgd.fit(*data, alpha, pause, method=method).theta
    resumed = fastgd.fit(*data, alpha, 20 - pause, theta0=halfway, method=method)
    assert_close(resumed.theta, fastgd.fit(*data, alpha, 20, method=method).theta)


@given(problems, st.floats(0.01, 0.99))
def test_the_cost_falls_at_any_rate_below_the_limit(data, share):
    history = fastgd.fit(*data, share * fastgd.learning_rate(data[0]).limit, 30).cost_history
    assert (np.diff(history) <= 1e-12 * history[0]).all()


@given(problems, st.integers(-60, 60))
def test_least_squares_leaves_no_gradient_in_any_units(data, exponent):
    X, y = data
    units = 10.0 ** np.linspace(-exponent, exponent, X.shape[1])
    theta = fastgd.fit(X * units, y).theta * np.append(1, units)
    gradient = reference.cost_and_gradient(reference.design(X), y, theta)[1]
    assert np.abs(gradient).max() < 1e-9 * np.abs(theta).max()
