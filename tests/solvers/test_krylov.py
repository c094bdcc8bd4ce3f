"""Long runs in a Krylov space, and the planner's choice among the methods.

The tests of the iterates and of stopping also run this method, on shorter runs.
"""

import functools

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp

import fastgd
from fastgd._data.sources.in_memory import InMemory
from tests import reference
from tests.cases import assert_close, parameter_scales, problem, weights
from tests.runtime.test_memory import extra_bytes


def correlated(m, n):
    X, y = problem(m, n)
    for j in range(1, n):
        X[:, j] = 0.9 * X[:, j - 1] + 0.4 * X[:, j]
    return X, y


def safe_rate(X, **options):
    return 1 / np.linalg.eigvalsh(reference.hessian(X, **options))[-1]


def assert_same_run(result, X, y, iters, **options):
    path, history = reference.descend(X, y, result.alpha, iters, **options)
    assert_close(result.theta, path[-1], 1e-9, parameter_scales(X, path[-1]))
    assert_close(result.cost_history, history)
    if result.path is not None:
        assert_close(result.path, path[result.path_steps], 1e-9, parameter_scales(X, path[-1]))


@pytest.fixture
def passes(monkeypatch):
    """A list that gains an entry for each pass that gives a gradient."""
    made, evaluate = [], InMemory.evaluate

    def counted(self, *arguments, **options):
        made.append(self.m)
        return evaluate(self, *arguments, **options)

    monkeypatch.setattr(InMemory, "evaluate", counted)
    return made


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l2": 0.01, "standardize": True},
        {"fit_intercept": False, "sample_weight": weights(600)},
    ],
)
@pytest.mark.parametrize("given", [np.asarray, sp.csr_array])
def test_a_long_run_takes_few_passes(passes, given, options):
    X, y = correlated(600, 200)
    alpha = safe_rate(X, **options)
    result = fastgd.fit(given(X), y, alpha, 1500, method="krylov", record_every=7, **options)
    assert_same_run(result, X, y, 1500, **options)
    assert len(passes) < 120


def test_dask_data_takes_as_few_rounds(passes):
    X, y = problem(300, 40)
    result = fastgd.fit(da.from_array(X, (150, 40)), y, safe_rate(X), 1500, method="krylov")
    assert_same_run(result, X, y, 1500)
    assert set(passes) == {150}
    assert len(passes) / 2 < 45


def test_moments():
    X, y = problem(300, 40)
    assert_same_run(
        fastgd.Moments().update(X, y).fit(safe_rate(X), 500, method="krylov"), X, y, 500
    )


def test_a_full_basis_starts_again(monkeypatch):
    monkeypatch.setattr("fastgd._runtime.memory.basis_bytes", lambda _: 0)
    X, y = correlated(600, 200)
    result = fastgd.fit(X, y, safe_rate(X), 700, method="krylov", record_every=1)
    assert_same_run(result, X, y, 700)


def test_the_basis_does_not_outgrow_the_data(monkeypatch):
    monkeypatch.setattr("fastgd._runtime.memory._ALWAYS_ACCEPTABLE", 0)
    X, y = problem(40, 20_000)
    X *= np.geomspace(1, 0.01, 40)[:, None]
    alpha = 40 / np.linalg.norm(reference.design(X), 2) ** 2
    fit = functools.partial(fastgd.fit, X, y, alpha, 3000)
    assert extra_bytes(lambda: fit(method="krylov")) < 2.5 * X.nbytes
    assert_close(fit(method="krylov").cost, fit(method="gram").cost, 1e-8)


@pytest.mark.parametrize("scale", [1e9, 1e-30])
def test_columns_of_very_different_scales_each_keep_their_digits(scale):
    X, y = problem(200, 20)
    X[:, :10] *= scale
    result = fastgd.fit(X, y, safe_rate(X), 300, method="krylov")
    assert_close(result.theta, reference.descend(X, y, result.alpha, 300)[0][-1])


def test_a_start_far_away_is_forgotten():
    X, y = problem(200, 20)
    result = fastgd.fit(X, y, safe_rate(X), 3000, method="krylov", theta0=np.full(21, 1e12))
    assert_close(result.theta, reference.least_squares(X, y))


def test_the_history_of_an_exact_fit_to_wide_data():
    X, y = problem(30, 300)
    result = fastgd.fit(X, y, safe_rate(X), 2000, method="krylov")
    history = reference.descend(X, y, result.alpha, 2000)[1]
    above_rounding = history > 1e-16 * history[0]
    assert not above_rounding[-1]
    assert_close(result.cost_history[above_rounding], history[above_rounding], 1e-6)


def test_the_bits_do_not_depend_on_when_the_loop_returns(monkeypatch):
    X, y = correlated(200, 120)
    fit = functools.partial(fastgd.fit, X, y, safe_rate(X), 400, method="krylov", record_every=1)
    path = fit().path
    for interval in (1, 10**5, 10**9):
        monkeypatch.setattr("fastgd._runtime.timing.CALLBACK_INTERVAL", interval)
        stopped = fit(callback=lambda step, *_: step == 150)
        assert np.array_equal(stopped.path, path[:151])


def test_without_alpha_it_is_conjugate_gradients():
    X, y = problem(200, 20)
    result = fastgd.fit(X, y, method="krylov")
    assert result.method == "krylov"
    assert_close(result.theta, fastgd.fit(X, y, method="fused").theta, 0)


@pytest.mark.parametrize(
    ("make", "m", "n", "iters", "method"),
    [
        (problem, 3000, 600, 2, "fused"),
        (problem, 3000, 600, 1000, "krylov"),
        (correlated, 3000, 600, 1000, "gram"),
        (problem, 30_000, 30, 1000, "gram"),
    ],
)
def test_auto_chooses_by_the_data_and_the_length_of_the_run(make, m, n, iters, method):
    X, y = make(m, n)
    options = {"standardize": True}
    result = fastgd.fit(X, y, safe_rate(X, **options), iters, record_every=1, **options)
    assert result.method == method
    assert_same_run(result, X, y, iters, **options)


@pytest.mark.parametrize("make", [problem, correlated])
def test_auto_begins_with_plain_steps_if_they_may_be_enough(make):
    X, y = make(6000, 300)
    options = {"standardize": True, "tol": 1e-2}
    alpha = 0.7 if make is problem else safe_rate(X, standardize=True)
    result = fastgd.fit(X, y, alpha, **options)
    assert (result.method == "fused") == (make is problem)
    assert_same_run(result, X, y, 100_000, **options)


@pytest.mark.parametrize(("m", "n"), [(100, 50), (3000, 20), (100, 1000)])
def test_the_default_cap_on_steps_does_not_send_a_small_fit_to_the_krylov_route(m, n):
    X, y = problem(m, n)
    assert fastgd.fit(X, y, safe_rate(X)).method == "gram"


def test_a_run_goes_on_if_the_plain_steps_were_not_enough():
    X, y = problem(6000, 300)
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]
    options = {"standardize": True, "tol": 1e-3}
    result = fastgd.fit(X, y, 0.7, record_every=1, **options)
    assert result.method != "fused"
    assert_same_run(result, X, y, 100_000, **options)
