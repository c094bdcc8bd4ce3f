"""``l1`` and ``scale_penalty``."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import ElasticNet

import fastgd
from tests import reference
from tests.cases import assert_close, dummies, problem, table, weights

X, Y = problem(300, 6)
X = X * [1, 3, 0.5, 1, 2, 1] + [0, 1, 0, -2, 0, 0]
OPTIONS = [
    {"l1": 0.2},
    {"l1": 0.2, "l2": 0.1, "sample_weight": weights(300)},
    {"l1": 0.2, "l2": 0.1, "scale_penalty": True},
    {"l1": 0.1, "fit_intercept": False, "scale_penalty": True},
]
with_options = pytest.mark.parametrize("options", OPTIONS, ids=",".join)


def assert_minimum(X, y, result, tolerance=1e-12, **options):
    assert result.converged
    assert reference.optimality(X, y, result.coef, result.intercept, **options) < tolerance


@pytest.mark.parametrize("method", ["fused", "gram"])
@pytest.mark.parametrize("standardize", [False, True])
@with_options
def test_the_steps_are_proximal(options, standardize, method):
    options = options | {
        "standardize": standardize,
        "theta0": np.ones(6 + options.get("fit_intercept", 1)),
    }
    path, history = reference.descend(X, Y, 0.05, 200, **options)
    result = fastgd.fit(X, Y, 0.05, 200, method=method, record_every=1, **options)
    assert_close(result.path, path, scale=1)
    assert_close(result.cost_history, history)
    np.testing.assert_array_equal(result.coef == 0, path[-1, -6:] == 0)


@with_options
def test_descent_converges_to_the_minimum_whose_cost_is_j(options):
    solution = fastgd.fit(X, Y, **options)
    assert_minimum(X, Y, solution, **options)
    descent = fastgd.fit(X, Y, 0.05, **options)
    assert descent.n_iter < 10_000
    assert_close(descent.theta, solution.theta, 1e-6, scale=1)
    for given in (X, da.from_array(X, (100, 6))):
        assert fastgd.cost(given, Y, solution.theta, **options) == pytest.approx(solution.cost)
    gradient = fastgd.cost_and_gradient(X, Y, solution.theta, **options)[1]
    assert_close(gradient[solution.theta != 0], 0 * gradient[solution.theta != 0], 1e-12, scale=1)


def test_the_conventions_are_scikit_learns():
    expected = ElasticNet(0.5, l1_ratio=0.8, tol=1e-14).fit(X, Y)
    result = fastgd.fit(X, Y, l1=0.4, l2=0.1)
    assert_close(result.coef, expected.coef_)
    assert 0 < np.count_nonzero(result.coef) < 6


@pytest.mark.parametrize("method", ["gram", "fused", "krylov"])
@pytest.mark.parametrize(("m", "n"), [(300, 6), (20, 50)])
def test_a_scaled_ridge_is_the_ridge_on_z_scores(m, n, method):
    X, y = problem(m, n)
    X = X * np.geomspace(0.3, 3, n)
    scales, options = X.std(axis=0), {"l2": 0.3, "scale_penalty": True}
    expected = reference.least_squares(X / scales, y, l2=0.3) / np.append(1, scales)
    assert_close(fastgd.fit(X, y, method=method, **options).theta, expected, 1e-7)
    path, _ = reference.descend(X, y, 0.01, 30, **options)
    assert_close(fastgd.fit(X, y, 0.01, 30, method=method, **options).theta, path[-1])
    hessian = reference.hessian(X) + np.diag(np.append(0, 0.3 * scales**2))
    assert fastgd.learning_rate(X, **options).safe == pytest.approx(
        1 / np.linalg.eigvalsh(hessian)[-1]
    )


HARD = {
    "powers": lambda x: x[:, :1] ** np.arange(1, 10),
    "copies": lambda x: np.column_stack([x, x[:, 0], x[:, 1] + x[:, 2], np.ones(len(x))]),
    "wide": lambda x: np.sin(x[:, :1] * np.arange(1, 400))[:, ::-1],
    "units": lambda x: x * np.geomspace(1e-8, 1e8, 6),
}


@pytest.mark.parametrize("l1", [1e-9, 1e-3, 1e3])
@pytest.mark.parametrize("kind", HARD)
def test_hard_columns(kind, l1):
    A = HARD[kind](X[:100])
    assert_minimum(A, Y[:100], fastgd.fit(A, Y[:100], l1=l1), 1e-9, l1=l1)


def test_timestamps_several_targets_and_a_near_perfect_fit():
    y = np.column_stack([Y, X @ np.arange(6)])
    result = fastgd.fit(X + 1e9, y, l1=1e-9)
    exact = X + 1e9 - 1e9
    for t in range(2):
        assert_close(result.coef[:, t], fastgd.fit(exact, y[:, t], l1=1e-9).coef, scale=1)
    assert result.cost[1] == pytest.approx(15e-9, rel=1e-4)


def sparse_problem():
    matrix = sp.random(2000, 6000, 0.004, "lil", random_state=0)
    matrix[:, 0] = 1e6 + np.sin(np.arange(2000))[:, None]
    matrix, rng = matrix.tocsr(), np.random.default_rng(0)
    return matrix, matrix.toarray(), matrix @ rng.normal(size=6000) + rng.normal(size=2000)


def dense_problem():
    X, y = problem(150, 6000)
    return X, X, y


def table_problem():
    frame, y = table(12_000, towns=5000)
    return frame, dummies(frame), y


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("make", "l1"), [(sparse_problem, 5e-4), (dense_problem, 0.05), (table_problem, 2e-4)]
)
def test_working_sets(make, l1, weighted):
    given, X, y = make()
    options = {"l1": l1} | ({"l2": l1, "sample_weight": weights(len(y))} if weighted else {})
    result = fastgd.fit(given, y, **options)
    assert result.method == "fused"
    assert 100 < np.count_nonzero(result.coef) < 3000
    assert_minimum(X, y, result, 1e-7, **options)
    assert fastgd.fit(given, y, theta0=result.theta, **options).n_iter == 1


@pytest.mark.parametrize(("l1", "method"), [(1e-3, "gram"), (2.0, "fused")])
def test_working_sets_give_way_to_the_gram_matrix_if_most_columns_matter(l1, method, monkeypatch):
    monkeypatch.setattr("fastgd._solvers.planner._prefers_matrix", lambda *_: False)
    X, y = problem(900, 300)
    result = fastgd.fit(X, y, l1=l1)
    assert result.method == method
    assert result.coef.any()
    assert_minimum(X, y, result, 1e-7, l1=l1)


@with_options
def test_passes_alone_and_moments(options):
    expected = fastgd.fit(X, Y, **options)
    assert_close(fastgd.fit(X, Y, method="fused", **options).theta, expected.theta, 1e-7, scale=1)
    options = dict(options)
    moments = fastgd.Moments().update(X, Y, options.pop("sample_weight", None))
    assert_close(moments.fit(**options).theta, expected.theta, scale=1)


def test_the_cost_surface_and_groups():
    grid, options = np.linspace(-2, 2, 5), {"l1": 0.3, "scale_penalty": True}
    surface = fastgd.cost_surface(X[:, 1], Y, grid, grid, **options)
    assert_close(
        surface, [[fastgd.cost(X[:, 1], Y, [a, b], **options) for b in grid] for a in grid]
    )
    fits = fastgd.fit_groups(X, Y, np.arange(300) % 2, **options)
    assert_close(fits.theta[1], fastgd.fit(X[1::2], Y[1::2], **options).theta, scale=1)


def test_what_makes_no_sense_is_refused():
    with pytest.raises(ValueError, match="not linear"):
        fastgd.fit(X, Y, 0.1, 5, l1=0.1, method="krylov")
    with pytest.raises(ValueError, match="l1 must be finite and zero or more"):
        fastgd.fit(X, Y, l1=-1)
    with pytest.raises(fastgd.DivergenceError):
        fastgd.fit(X, Y, 1.0, 50, l1=0.1)


@pytest.mark.parametrize("others", [0, 3000])
def test_slopes_that_cancel_between_two_timestamps(others):
    rng = np.random.default_rng(0)
    start, duration = 1.7e9 + rng.uniform(0, 3e7, 200), rng.exponential(1, 200)
    X = np.column_stack([start, start + duration, 1e-6 * rng.normal(size=(200, others))])
    y = duration + 0.1 * rng.normal(size=200)
    result, plain = fastgd.fit(X, y, l1=1e-4), fastgd.fit(X[:, :2], y)
    assert_close(result.coef[:2], plain.coef, 1e-3)
    assert result.cost <= fastgd.cost(X[:, :2], y, plain.theta, l1=1e-4)
