"""cost, cost_and_gradient, cost_surface and learning_rate."""

import itertools

import numpy as np
import pytest
import scipy.optimize

import fastgd
from tests import reference
from tests.cases import assert_close, problem, weights


@pytest.mark.parametrize("n", [1, 20])
@pytest.mark.parametrize("intercept", [True, False])
def test_cost_and_gradient_match_the_formula_and_finite_differences(n, intercept):
    (X, y), w = problem(70, n), weights(70)
    A = reference.design(X, intercept)
    theta = np.linspace(-1, 2, A.shape[1])
    options = {"fit_intercept": intercept, "l2": 0.4, "sample_weight": w}
    cost, gradient = fastgd.cost_and_gradient(X, y, theta, **options)
    expected = reference.cost_and_gradient(A, y, theta, w, reference.penalties(A, 0.4, intercept))
    assert cost == pytest.approx(expected[0], rel=1e-12)
    assert_close(gradient, expected[1], 1e-12)
    up, down = (
        np.array([fastgd.cost(X, y, theta + nudge, **options) for nudge in h * np.eye(len(theta))])
        for h in (1e-4, -1e-4)
    )
    assert_close(gradient, (up - down) / 2e-4, 1e-8)


def test_a_first_column_of_ones_is_not_penalised():
    X, y = problem(30, 2)
    own, added = (fastgd.cost_and_gradient(A, y, [3, 1, 2], l2=1) for A in (reference.design(X), X))
    assert own[0] == pytest.approx(added[0])
    assert_close(own[1], added[1])


def test_several_targets_get_a_last_axis():
    X, y = problem(30, 1)
    Y = np.column_stack([y, -2 * y])
    cost, gradient = fastgd.cost_and_gradient(X, Y, [[1, 3], [2, 4]])
    assert cost[1] == pytest.approx(fastgd.cost(X, -2 * y, [3, 4]))
    assert_close(gradient[:, 1], fastgd.cost_and_gradient(X, -2 * y, [3, 4])[1])
    assert fastgd.cost_surface(X, Y, [1, 3], [0, 2, 4])[1, 2, 1] == pytest.approx(cost[1])


def test_scipy_can_minimise_it():
    X, y = problem(100, 3)
    found = scipy.optimize.minimize(lambda t: fastgd.cost_and_gradient(X, y, t), [0] * 4, jac=True)
    assert_close(found.x, reference.least_squares(X, y), 1e-4)


@pytest.mark.parametrize("kind", ["added", "own", "none", "constant"])
@pytest.mark.parametrize("l2", [0, 0.3])
def test_the_surface_is_the_cost_at_each_pair(kind, l2):
    X, y = problem(50, 2)
    X = {"added": X[:, 0], "own": reference.design(X[:, 0]), "none": X, "constant": y * 0 + 2}[kind]
    options = {"l2": l2, "sample_weight": weights(50), "fit_intercept": kind != "none" and "auto"}
    first, second = np.linspace(-3, 3, 4), np.linspace(0, 2, 5)
    expected = [[fastgd.cost(X, y, [a, b], **options) for b in second] for a in first]
    assert_close(fastgd.cost_surface(X, y, first, second, **options), expected, 1e-12)


def test_the_surface_keeps_its_digits_at_a_near_perfect_minimum():
    X, y = problem(10_000, 1, noise=1e-7)
    theta = reference.least_squares(X, y)
    assert fastgd.cost_surface(X, y, *theta) == pytest.approx(fastgd.cost(X, y, theta), 1e-6, 0)


@pytest.mark.parametrize("n", [2, 5])
def test_the_surface_needs_two_parameters(n):
    with pytest.raises(ValueError, match="exactly two parameters"):
        fastgd.cost_surface(*problem(9, n), [0], [0])


@pytest.mark.parametrize(("m", "n"), [(50, 1), (200, 15), (2500, 650)])
def test_rates_follow_from_the_hessians_eigenvalues(m, n):
    X, _ = problem(m, n)
    for intercept, standardize, extra in itertools.product([True, False], repeat=3):
        options = {"fit_intercept": intercept, "standardize": standardize}
        options |= {"l2": 0.2, "sample_weight": weights(m)} if extra else {}
        values = np.linalg.eigvalsh(reference.hessian(X, **options))
        rate = fastgd.learning_rate(X, **options)
        assert (rate.limit, rate.safe) == pytest.approx([2 / values[-1], 1 / values[-1]], rel=1e-7)
        assert rate.condition == pytest.approx(values[-1] / values[0], 0.02 if n > 600 else 1e-9)


def test_the_limit_is_sharp():
    X, y = problem(100, 3)
    limit = fastgd.learning_rate(X).limit
    assert fastgd.fit(X, y, 0.999 * limit).converged
    with pytest.raises(fastgd.DivergenceError):
        fastgd.fit(X, y, 1.001 * limit)


def test_the_condition_of_timestamps_is_finite_and_right():
    x = 1.7e12 + np.arange(1000.0)
    expected = (1 + np.mean(x**2)) ** 2 / x.var()  # for a 2 × 2 matrix, about trace² / determinant
    assert fastgd.learning_rate(x).condition == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("X", [[[1.5, 1.5], [2, 2], [4, 4]], [3, 3, 3], problem(20, 700)[0]])
def test_the_condition_is_infinite_when_the_minimum_is_not_unique(X):
    assert fastgd.learning_rate(X).condition == np.inf


@pytest.mark.parametrize("shape", [(40, 1), (40, 3), (40_000, 3)])
@pytest.mark.parametrize("options", [{}, {"l1": 0.1, "scale_penalty": True}, {"huber": 1.0}])
def test_the_costs_along_a_path(shape, options):
    X, y = problem(*shape)
    for targets in (y, np.column_stack([y, y**2])):
        result = fastgd.fit(X, targets, 0.05, 200, record_every=1, **options)
        assert_close(fastgd.cost(X, targets, result.path, **options)[1:], result.cost_history)


def test_a_path_that_diverged_has_no_finite_cost_but_gaps_in_the_data_are_an_error():
    X, y = problem(40, 2)
    assert np.isnan(fastgd.cost(X, y, [[0, 0, 0], [np.nan, 0, 0]])).tolist() == [False, True]
    with pytest.raises(ValueError, match="missing value"):
        fastgd.cost(X, y * np.nan, np.zeros((2, 3)))
