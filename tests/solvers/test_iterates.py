"""With alpha, every route gives the textbook's iterates."""

import itertools

import numpy as np
import pytest

import fastgd
from tests import reference
from tests.cases import (
    assert_close,
    assert_textbook,
    each_method,
    every_method,
    problem,
    stable_rate,
    weights,
)


@each_method
@pytest.mark.parametrize("n", [1, 2, 7, 8, 9, 12, 13, 15, 16, 17, 24, 41, 130])
def test_rows_and_columns_around_the_register_and_block_edges(method, n):
    for m in (1, 2, 7, 8, 9, 15, 127, 128, 129, 2047, 2049, 4100):
        X, y = problem(m, n)
        assert_textbook(X, y, stable_rate(X), 12, method=method)


@each_method
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("m", "n"), [(200_003, 3), (30_001, 19), (1_501, 333), (203, 2_501)])
def test_large_data_gives_the_same_bits_on_any_number_of_threads(method, order, dtype, m, n):
    X, y = problem(m, n, dtype=dtype, order=order)
    alone = assert_textbook(X, y, stable_rate(X), 10, method=method, threads=1)
    for threads in (2, 3, None):
        shared = fastgd.fit(X, y, stable_rate(X), 10, method=method, threads=threads)
        np.testing.assert_array_equal(shared.theta, alone.theta)
        np.testing.assert_array_equal(shared.cost_history, alone.cost_history)


@each_method
@pytest.mark.parametrize(
    ("m", "n", "order"),
    [(50, 3, "C"), (300, 21, "C"), (300, 21, "F"), (15, 40, "C"), (9, 1600, "F")],
)
def test_every_combination_of_options(method, m, n, order):
    X, y = problem(m, n, order=order)
    for intercept, standardize, l2, weighted, started in itertools.product([False, True], repeat=5):
        assert_textbook(
            X,
            y,
            0.3 / n,
            15,
            method=method,
            fit_intercept=intercept,
            standardize=standardize,
            l2=0.3 * l2,
            sample_weight=weights(m) if weighted else None,
            theta0=np.linspace(-1, 1, n + intercept) if started else None,
        )


@every_method
@pytest.mark.parametrize(("m", "n"), [(40, 3), (3000, 21), (12, 40)])
def test_each_of_several_targets_is_fitted_as_if_alone(method, m, n):
    X, y = problem(m, n)
    Y = np.column_stack([y, y**2, np.cos(y)])
    result = fastgd.fit(X, Y, stable_rate(X), 20, l2=0.1, record_every=10, method=method)
    for t in range(3):
        path, history = reference.descend(X, Y[:, t], stable_rate(X), 20, l2=0.1)
        assert_close(result.theta[:, t], path[-1])
        assert_close(result.path[..., t], path[::10])
        assert_close(result.cost_history[:, t], history)
    assert result.cost.shape == result.intercept.shape == (3,)


@each_method
@pytest.mark.parametrize(("m", "n", "order"), [(30, 2, "C"), (6, 20, "C"), (9, 1600, "F")])
@pytest.mark.parametrize("options", [{}, {"l2": 0.5}, {"standardize": True}])
def test_a_first_column_of_ones_is_the_intercept(method, m, n, order, options):
    X, y = problem(m, n)
    given = np.asarray(reference.design(X), order=order)
    result = assert_textbook(X, y, 0.3 / n, 25, method=method, given=given, **options)
    assert (result.intercept, result.coef[0]) == (result.theta[0], 0)
    assert_close(result.predict(given), given @ result.theta)


@pytest.mark.parametrize("alpha", [None, 0.1])
def test_a_feature_that_happens_to_be_all_ones_predicts_alike_in_any_place(alpha):
    X, y = np.array([[1, 1], [1, 2], [1, 4]]), [12, 14, 18]
    assert fastgd.fit(X, y, alpha).predict([0, 5]) == pytest.approx(20)
    assert fastgd.fit(X[:, ::-1], y, alpha, standardize=True).predict([5, 0]) == pytest.approx(20)


@each_method
def test_an_intercept_can_be_added_beside_a_column_of_ones(method):
    X, y = problem(30, 2)
    assert_textbook(reference.design(X), y, 0.1, 25, method=method, fit_intercept=True, l2=0.2)


def test_a_column_that_is_ones_but_for_one_row_is_a_feature():
    X, y = problem(5000, 2)
    X[:, 0] = 1
    X[3333, 0] = 1 + 1e-9
    assert len(fastgd.fit(X, y, 0.1, 1).theta) == 3


@each_method
def test_a_slow_run_is_returned_as_it_is(method):
    x = np.arange(1, 51)
    result = assert_textbook(x, 10 + 0.5 * x, 0.001, 1000, method=method)
    assert result.theta == pytest.approx([2.17, 0.733], abs=0.005)
    assert not result.converged


@each_method
def test_standardised_results_are_in_the_callers_units(method):
    result = fastgd.fit([10, 20, 30], [25, 45, 65], 0.5, standardize=True, method=method)
    assert result.theta == pytest.approx([5, 2])
    assert result.predict(40) == pytest.approx(85)


@each_method
def test_standardising_keeps_the_digits_of_timestamps(method):
    X, y = problem(500, 2)
    ticks = np.round(1000 * X)
    late = fastgd.fit(ticks + 1.7e12, y, 0.5, 30, standardize=True, method=method)
    early = assert_textbook(ticks, y, 0.5, 30, method=method, standardize=True)
    assert_close(late.coef, early.coef, 1e-6)
    assert_close(late.cost_history, early.cost_history, 1e-6)


@each_method
def test_standardising_leaves_a_constant_column_alone(method):
    X, y = problem(30, 1)
    given = np.column_stack([X, np.full(30, 0.1)])
    result = fastgd.fit(given, y, 0.5, 20, standardize=True, method=method)
    path, _ = reference.descend(X, y, 0.5, 20, standardize=True)
    assert_close(result.theta, np.append(path[-1], 0))


@pytest.mark.parametrize(("m", "n"), [(2000, 1), (5000, 20), (30, 200)])
@pytest.mark.parametrize("offset", [0, 1e3])
def test_the_cost_of_a_near_perfect_fit_stays_right(m, n, offset):
    X, y = problem(m, n, noise=1e-6)
    result = fastgd.fit(X, y + offset, 0.1, 400, standardize=True, method="gram")
    _, history = reference.descend(X, y + offset, 0.1, 400, standardize=True)
    assert history[-1] < 1e-11 * history[0]
    np.testing.assert_allclose(result.cost_history, history, rtol=1e-6, atol=1e-20 * history[0])


@each_method
def test_the_cost_of_a_perfect_fit_is_never_negative(method):
    X, y = problem(100, 3, noise=0)
    history = fastgd.fit(X, y, 0.3, 5000, method=method).cost_history
    assert history.min() >= 0
    assert history[-1] < 1e-25


@each_method
def test_weights_act_like_repeated_rows_at_any_scale(method):
    X, y = problem(3, 1)
    path, _ = reference.descend(X[[0, 0, 1, 2]], y[[0, 0, 1, 2]], 0.1, 30)
    for factor in (1, 1000, 1e-300, 1e307):
        w = factor * np.array([2.0, 1, 1])
        assert_close(fastgd.fit(X, y, 0.1, 30, sample_weight=w, method=method).theta, path[-1])


@each_method
@pytest.mark.parametrize("alpha", [None, 0.2])
def test_the_penalty_spares_the_intercept(method, alpha):
    X, y = problem(50, 3)
    low, high = (fastgd.fit(X, y + d, alpha, l2=0.7, tol=1e-13, method=method) for d in (0, 100))
    assert_close(high.theta - [100, 0, 0, 0], low.theta)


@each_method
def test_ten_million_rows_of_float32_are_summed_in_float64(method):
    X, y = problem(10_000_000, 1, dtype=np.float32)
    assert_textbook(X, y, 0.3, 2, method=method)


def test_no_method_builds_a_matrix_that_would_not_fit(monkeypatch):
    monkeypatch.setattr("fastgd._runtime.memory.allowance", lambda: 1 << 20)
    X, y = problem(3000, 600)
    assert fastgd.fit(X, y, 1e-3, 1000).method == "krylov"
    assert fastgd.fit(X, y).method == "fused"
    for alpha in (1e-3, None):
        with pytest.raises(ValueError, match=r"600 × 600.*method='auto'"):
            fastgd.fit(X, y, alpha, method="gram")
