"""Tolerance, divergence, the path, the callback and the progress bar."""

import pickle
import sys

import numpy as np
import pytest

import fastgd
from tests import reference
from tests.cases import assert_close, assert_textbook, each_method, problem, stable_rate

shapes = pytest.mark.parametrize(
    ("m", "n", "order"), [(60, 2, "C"), (20_000, 15, "C"), (10, 50, "C"), (9, 1600, "F")]
)


@each_method
@pytest.mark.parametrize(("m", "n"), [(60, 2), (20_000, 15), (10, 50), (9, 200)])
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"l2": 3}])
def test_tol_stops_at_the_first_step_that_meets_it(method, m, n, options):
    X, y = problem(m, n)
    alpha = 1 / np.linalg.eigvalsh(reference.hessian(X, **options))[-1]
    result = assert_textbook(X, y, alpha, 50_000, method=method, tol=1e-4, **options)
    assert result.converged
    assert 0 < result.n_iter < 50_000


@each_method
def test_units_cannot_fake_convergence(method):
    X, y = problem(100, 2)
    with pytest.warns(fastgd.ConvergenceWarning, match="after 500 steps.*standardize"):
        result = fastgd.fit(X * [1, 1e-12], y, 0.3, 500, tol=1e-8, method=method)
    assert not result.converged


def correlated_pair(m=500):
    a, b, noise = np.random.default_rng(0).normal(size=(3, m))
    X = np.column_stack([a, 0.98 * a + 0.2 * b])
    return X, X @ [3, -2] + 0.1 * noise


@each_method
@pytest.mark.parametrize("offset", [0, 1e3, 1.7e9])
@pytest.mark.parametrize("constant", ["an intercept", "a column", "dummies"])
def test_a_constant_added_to_y_cannot_fake_convergence(method, offset, constant):
    X, y = correlated_pair()
    groups = {"an intercept": 0, "a column": 1, "dummies": 3}[constant]
    if groups:
        X = np.column_stack([X, np.eye(groups)[np.arange(len(X)) % groups]])
    expected = reference.least_squares(X, y, fit_intercept=not groups)[int(not groups) :][:2]
    for alpha in (0.5, None):
        result = fastgd.fit(X, y + offset, alpha, fit_intercept=not groups, method=method)
        assert result.converged
        assert_close(result.coef[:2], expected, 1e-5)


@each_method
def test_an_intercept_that_rounding_stalls_cannot_fake_convergence(method):
    ticks = np.arange(100.0)
    with pytest.warns(fastgd.ConvergenceWarning):
        fastgd.fit(1.7e12 + ticks, 1.7e9 + ticks, 3e-25, theta0=[1.7e9, 0], method=method)


@each_method
@pytest.mark.parametrize(("y", "level"), [([7, 7, 7], 7), ([5, 8, 5], 6), ([0, 0, 0], 0)])
def test_a_target_that_no_column_explains_converges(method, y, level):
    result = fastgd.fit([1, 2, 3], y, 0.2, method=method)
    assert_close(result.theta, [level, 0], scale=1)


@each_method
def test_without_tol_every_step_is_taken(method):
    result = fastgd.fit(*problem(50, 2), 0.3, 100_000, method=method)
    assert result.n_iter == len(result.cost_history) == 100_000
    assert result.converged


def test_without_iters_the_run_ends_at_convergence():
    X, y = problem(50, 2)
    result = fastgd.fit(X, y, 0.001)
    assert result.converged
    assert_close(result.cost_history, reference.descend(X, y, 0.001, 10**6, tol=1e-8)[1])


@each_method
@pytest.mark.parametrize("alpha", [None, 0.1])
def test_no_steps_returns_the_start(method, alpha, recwarn):
    result = fastgd.fit([1, 2], [3, 5], alpha, 0, theta0=[1, 1], method=method)
    assert_close(result.theta, [1, 1])
    assert result.cost == pytest.approx(1.25)
    assert result.cost_history.shape == (0,)
    assert len(recwarn) == (alpha is None)


def test_a_trillion_steps_are_refused_unless_tol_can_end_them():
    with pytest.raises(ValueError, match=r"8,000 GB.*tol"):
        fastgd.fit([1, 2], [3, 5], 0.1, 10**12)
    assert fastgd.fit([1, 2], [3, 5], 0.1, 10**12, tol=1e-8).converged


@each_method
@pytest.mark.parametrize(
    ("x", "y", "alpha", "limit"),
    [([1000, 2000, 3000], [200, 400, 600], 0.01, 4.29e-7), ([1, 2, 3], [2, 4, 6], 0.37, 0.3606)],
)
def test_divergence_gives_both_rates_and_the_remedies(method, x, y, alpha, limit):
    with pytest.raises(fastgd.DivergenceError, match=f"alpha={alpha}.*standardize") as caught:
        fastgd.fit(x, y, alpha, 100, method=method)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.limit == pytest.approx(limit, rel=1e-3)
    assert f"{error.limit:.4g}" in str(error)
    assert np.isfinite(error.result.theta).all()


@each_method
@shapes
def test_divergence_is_raised_at_the_first_rise(method, m, n, order):
    X, y = problem(m, n, order=order)
    limit = 2 / np.linalg.eigvalsh(reference.hessian(X))[-1]
    path, history = reference.descend(X, y, 1.02 * limit, 300)
    first = 1 + np.argmax(np.diff(history, prepend=np.mean(y**2) / 2) > 0)
    with pytest.raises(fastgd.DivergenceError) as caught:
        fastgd.fit(X, y, 1.02 * limit, 300, method=method)
    assert caught.value.limit == pytest.approx(limit)
    assert_close(caught.value.result.theta, path[first])
    assert_close(caught.value.result.cost_history, history[:first])


@each_method
@shapes
@pytest.mark.parametrize("standardize", [False, True])
def test_divergence_can_be_watched_to_overflow(method, m, n, order, standardize):
    X, y = problem(m, n, order=order)
    result = fastgd.fit(
        X, y, 30.0, 400, on_divergence="continue", standardize=standardize, method=method
    )
    _, history = reference.descend(X, y, 30.0, 10, standardize=standardize)
    np.testing.assert_allclose(result.cost_history[:10], history, rtol=1e-9)
    assert not np.isfinite(result.cost)
    assert not result.converged


@each_method
@shapes
@pytest.mark.parametrize("noise", [0, 1e-9, 1])
def test_rounding_past_convergence_is_not_divergence(method, m, n, order, noise):
    X, y = problem(m, n, noise=noise, order=order)
    alpha = 0.95 * fastgd.learning_rate(X, standardize=True).limit
    assert fastgd.fit(X + 1e4, y, alpha, 5000, standardize=True, method=method).n_iter == 5000


@each_method
@shapes
@pytest.mark.parametrize("iters", [40, 47])
def test_the_path_holds_the_start_the_multiples_and_the_end(method, m, n, order, iters):
    X, y = problem(m, n, order=order)
    result = fastgd.fit(X, y, stable_rate(X), iters, record_every=10, method=method)
    assert list(result.path_steps) == sorted({0, 10, 20, 30, 40, iters})
    assert_close(result.path, reference.descend(X, y, stable_rate(X), iters)[0][result.path_steps])


def test_a_long_path_has_no_seams():
    X, y = problem(20, 1)
    result = fastgd.fit(X, y, 1e-5, 200_000, record_every=1)
    assert_close(result.path, reference.descend(X, y, 1e-5, 200_000)[0])


@each_method
@shapes
@pytest.mark.parametrize(("every", "expected"), [(None, [1, 2, 3, 4, 5, 6]), (3, [3, 6])])
def test_the_callback_sees_the_iterates_and_can_stop_them(method, m, n, order, every, expected):
    X, y = problem(m, n, order=order)
    path, history = reference.descend(X, y, stable_rate(X), 6)
    seen = {}

    def callback(step, theta, cost):
        seen[step] = theta.copy(), cost
        theta[:] = np.nan  # the callback's own copy
        return step == 6

    result = fastgd.fit(
        X, y, stable_rate(X), 99, tol=1e-30, record_every=every, callback=callback, method=method
    )
    assert list(seen) == expected
    for step, (theta, cost) in seen.items():
        assert_close(theta, path[step])
        assert cost == pytest.approx(history[step - 1], rel=1e-9)
    assert_close(result.theta, path[6])


@each_method
def test_a_callback_hears_of_every_step_before_a_divergence_and_can_forestall_it(method):
    X, y = problem(60, 2)
    flattest = np.linalg.eigh(reference.hessian(X))[1][:, 0]
    alpha, seen = 1.02 * fastgd.learning_rate(X).limit, []
    options = {"method": method, "theta0": 100 * flattest, "record_every": 1}
    with pytest.raises(fastgd.DivergenceError) as caught:
        fastgd.fit(X, y, alpha, 999, callback=lambda step, *_: seen.append(step), **options)
    run = caught.value.result
    assert seen == list(range(1, run.n_iter))
    stopped = fastgd.fit(X, y, alpha, 999, callback=lambda step, *_: step == seen[-1], **options)
    np.testing.assert_array_equal(stopped.path, run.path[:-1])
    np.testing.assert_array_equal(stopped.cost_history, run.cost_history[:-1])


@each_method
def test_a_run_without_alpha_reports_its_steps_too(method):
    X, y = problem(200, 5)
    seen = []
    result = fastgd.fit(X, y, record_every=1, callback=lambda *a: seen.append(a), method=method)
    assert [step for step, _, _ in seen] == list(result.path_steps[1:])
    assert_close([theta for _, theta, _ in seen], result.path[1:])
    assert_close(result.cost_history, [fastgd.cost(X, y, theta) for theta in result.path[1:]])


def test_progress_shows_a_bar(capsys):
    fastgd.fit([1, 2], [3, 5], 0.1, 250, progress=True)
    assert "250/250" in capsys.readouterr().err


def test_progress_without_tqdm_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match="pip install tqdm"):
        fastgd.fit([1, 2], [3, 5], progress=True)
