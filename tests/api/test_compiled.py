"""`fit` inside a caller's ``@njit`` function."""

import numpy as np
import pytest
from numba import njit, prange
from numba.core.errors import TypingError

import fastgd
from tests import reference
from tests.cases import assert_close, problem, weights

X, Y = problem(40, 2)


@njit(fastmath=True)
def solve(X, y):
    return fastgd.fit(X, y)


@njit
def descend(X, y, alpha, iters, theta0, w, intercept, l2):
    return fastgd.fit(
        X,
        y,
        alpha,
        iters,
        theta0=theta0,
        sample_weight=w,
        fit_intercept=intercept,
        l2=l2,
        standardize=True,
    )


def assert_same(result, expected):
    assert result._fields == ("theta", "cost", "cost_history", "n_iter", "converged")
    for name, value in result._asdict().items():
        np.testing.assert_array_equal(value, getattr(expected, name), name)


@pytest.mark.parametrize(
    "data",
    [
        (X, Y),
        (reference.design(X), Y),
        (X, X.sum(axis=1)),
        (np.column_stack([X, X]), Y),
        problem(200, 40),
    ],
    ids=["plain", "ones", "exact", "dependent", "wide"],
)
def test_the_solution_is_pythons_to_the_last_bit(data):
    assert_same(solve(*data), fastgd.fit(*data))


def test_a_flat_view_of_another_type():
    x, y = X.astype(np.float32)[:, 0], (10 * Y).astype(int)
    assert_same(solve(x, y), fastgd.fit(x, y))


@pytest.mark.parametrize("scale", [1, 1e200])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_steps_are_the_textbooks(intercept, scale):
    theta0, w = np.arange(2.0 + intercept), weights(40)
    options = {"theta0": theta0, "sample_weight": w, "fit_intercept": intercept, "l2": 0.2}
    path, history = reference.descend(X, Y, 0.1, 30, standardize=True, **options)
    result = descend(X, Y, 0.1, 30, theta0, w * scale, intercept, 0.2)
    assert_close(result.theta, path[-1])
    assert_close(result.cost_history, history)


def test_small_fits_do_not_leave_compiled_code(monkeypatch):
    monkeypatch.setattr("fastgd._api.compiled.fit", None)
    assert solve(X, Y).converged
    assert descend(X, Y, 0.1, 30, np.zeros(3), weights(40), True, 0.0).n_iter == 30


def test_errors_are_pythons():
    good = {
        "X": X,
        "y": Y,
        "alpha": 0.1,
        "iters": 9,
        "theta0": np.zeros(3),
        "w": np.ones(40),
        "intercept": True,
        "l2": 0.0,
    }
    for change, message in [
        ({"y": Y[1:]}, "X has 40 rows but y has 39"),
        ({"X": X[:0], "y": Y[:0]}, "no rows"),
        ({"alpha": -1.0}, "alpha must be"),
        ({"alpha": 9.0}, "largest stable rate"),
        ({"iters": -1}, "iters must be"),
        ({"l2": np.nan}, "l2 must be"),
        ({"theta0": np.zeros(2)}, "theta0 must have shape"),
        ({"theta0": np.zeros(0)}, "theta0 must have shape"),
        ({"theta0": np.full(3, np.nan)}, "theta0 must be finite"),
        ({"w": np.ones(0)}, "one entry for each"),
        ({"w": np.zeros(40)}, "zero for all rows"),
        ({"w": -np.ones(40)}, "not negative"),
    ]:
        with pytest.raises((ValueError, fastgd.DivergenceError), match=message):
            descend(**good | change)
    with pytest.raises(ValueError, match="NaN"):  # in spite of the caller's fastmath
        solve(X, np.append(Y[1:], np.nan))
    with pytest.raises(TypingError, match="y must be a 1-D array"):
        solve(X, X)


def test_in_prange_a_failure_is_nan_and_loses_no_other_fit():
    @njit(parallel=True)
    def solve_each(X, y):
        theta = np.zeros((len(y), 3))
        for i in prange(len(y)):
            theta[i] = fastgd.fit(X, y[i]).theta
        return theta

    targets = np.array([Y * i for i in range(1, 9)])
    targets[[2, 6]] = X.sum(axis=1)  # these need the general solvers
    expected = fastgd.fit(X, targets.T).theta.T
    targets[[1, 5], 0] = np.nan
    with pytest.warns(RuntimeWarning, match="inside prange is NaN: y has a missing value"):
        theta = solve_each(X, targets)
    failed = np.isin(range(8), (1, 5))
    assert np.isnan(theta[failed]).all()
    assert_close(theta[~failed], expected[~failed], scale=1)
