"""Schedules, momentum, batches and Huber's loss, step for step."""

import pickle
import threading
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import fastgd
from fastgd._solvers import batch_oracles
from fastgd._solvers.problem import Problem
from tests import reference
from tests.cases import assert_close, dummies, each_method, problem, stable_rate, table, weights

X, Y = problem(53, 11)
RATE = stable_rate(X)
HEAVY, NESTEROV = {"momentum": 0.9}, {"momentum": 0.8, "nesterov": True}


def falling(rate, steps):
    return rate / (1 + np.arange(steps) / 40)


def check(X, y, alpha, iters=None, *, given=None, record_every=7, how=None, **options):
    path, history, cost = reference.sgd(X, y, alpha, iters, **options)
    given = X if given is None else given
    result = fastgd.fit(given, y, alpha, iters, record_every=record_every, **(how or {}), **options)
    scale = np.sqrt(np.mean(path[-1] ** 2))
    assert_close(result.theta, path[-1], scale=scale)
    assert_close(result.cost_history, history, scale=1e-12 * history[0])
    assert_close(result.cost, cost, scale=1e-12 * history[0])
    if record_every:
        assert_close(result.path, path[result.path_steps], scale=scale)
    return result


@each_method
@pytest.mark.parametrize("shape", [(53, 11), (20, 60)])
@pytest.mark.parametrize("options", [HEAVY, NESTEROV | {"l2": 0.1}, HEAVY | {"standardize": True}])
def test_momentum(shape, options, method):
    X, y = problem(*shape)
    result = check(X, y, stable_rate(X), 300, how={"method": method}, **options)
    assert result.method == method


@each_method
@pytest.mark.parametrize("options", [{}, HEAVY | {"theta0": np.ones(12)}])
def test_a_schedule(options, method):
    result = check(X, Y, falling(RATE, 200), how={"method": method}, **options)
    assert result.n_iter == 200
    assert result.alpha.tolist() == falling(RATE, 200).tolist()


@pytest.mark.parametrize("n", [1, 11])
def test_small_fits_stay_one_compiled_call(n, monkeypatch):
    monkeypatch.delattr(Problem, "__init__")
    X, y = problem(53, n)
    check(X, y, stable_rate(X), 200, record_every=None, **NESTEROV)
    check(X, y, falling(stable_rate(X), 200), 150, record_every=None)


def test_a_krylov_space_that_fills_up_hands_its_velocity_on(monkeypatch):
    monkeypatch.setattr("fastgd._solvers.descent.krylov_capacity", lambda *_: 5)
    check(X, Y, RATE, 100, how={"method": "krylov"}, **HEAVY)


def test_momentum_stays_in_its_krylov_space_down_to_an_exact_fit(monkeypatch):
    monkeypatch.delattr("fastgd._solvers.descent.FusedOracle")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 20_000))
    y = X @ rng.normal(size=20_000)
    result = fastgd.fit(X, y, 1e-4, 1500, method="krylov", **HEAVY)
    expected = fastgd.fit(X, y, 1e-4, 1500, method="gram", **HEAVY)
    assert_close(result.theta, expected.theta, scale=1)
    assert_close(result.cost_history[:800], expected.cost_history[:800], 1e-7)


def test_momentum_keeps_the_routes_that_read_little():
    X, y = problem(1000, 1500)
    assert check(X, y, 0.005, 600, record_every=None, **HEAVY).method != "fused"
    moments = fastgd.Moments().update(X[:, :5], y)
    assert_close(
        moments.fit(0.1, 50, **HEAVY).theta, reference.sgd(X[:, :5], y, 0.1, 50, **HEAVY)[0][-1]
    )


@pytest.mark.parametrize("options", [HEAVY, {"batch_size": 5}])
def test_a_callback_stops_at_its_step(options):
    heard = []

    def callback(step, theta, cost):
        heard.append(cost)
        return step == 37

    result = fastgd.fit(X, Y, RATE, 5000, callback=callback, **options)
    path, history, cost = reference.sgd(X, Y, RATE, 37, **options)
    assert_close(result.theta, path[-1])
    assert_close([*heard, result.cost], [*history, cost])
    assert heard == result.cost_history.tolist()


BATCH_OPTIONS = [
    {},
    {"seed": 3, "l2": 0.2, "fit_intercept": False},
    HEAVY | {"l2": 0.05},
    {"sample_weight": weights(53), "standardize": True, "huber": 1.0},
    {"l1": 0.05, "scale_penalty": True, "theta0": np.ones(12)},
]


@pytest.mark.parametrize("size", [1, 8, 53, 100])
@pytest.mark.parametrize("options", BATCH_OPTIONS)
def test_batches(options, size):
    check(X, Y, RATE / 10, 250, batch_size=size, **options)


@pytest.mark.parametrize("threads", [1, None])
def test_long_epochs_are_shuffled_ahead_and_leave_no_thread(threads, monkeypatch):
    monkeypatch.setattr(batch_oracles, "_AT_ONCE", 100)
    before = set(threading.enumerate())
    check(X, Y, 0.01, 100, batch_size=5, how={"threads": threads})
    assert set(threading.enumerate()) <= before


def test_batches_of_several_targets_in_column_major_float32():
    X, y = problem(900, 9, dtype=np.float32, order="F")
    result = fastgd.fit(X, np.column_stack([y, -y]), 0.01, 400, batch_size=7)
    path, history, _ = reference.sgd(X, y, 0.01, 400, batch_size=7)
    assert_close(result.theta, np.outer(path[-1], [1, -1]))
    assert_close(result.cost_history, np.outer(history, [1, 1]))


@pytest.mark.parametrize("size", [3, 400])
@pytest.mark.parametrize("kind", ["numbers", "few levels", "many levels"])
def test_batches_of_a_table_are_copied_a_few_at_a_time(kind, size, monkeypatch):
    monkeypatch.setattr(batch_oracles, "_AT_ONCE", 800)
    frame, y = table(6001, towns=300 if kind == "many levels" else 5)
    if kind == "numbers":
        frame = frame[["x", "rooms", "new"]]
    steps = 2100 if size == 3 else 40
    check(dummies(frame), y, 0.01, steps, given=frame, batch_size=size, l2=0.01)
    check(dummies(frame), y, 1e-4, 30, given=frame, batch_size=size, standardize=True)


@pytest.mark.parametrize("m", [53, 30_000])
def test_dropped_rows_are_in_no_batch(m):
    X, y = problem(m, 3)
    gappy, options = X.copy(), {"batch_size": 4, "sample_weight": None}
    gappy[::5, 1] = np.nan
    kept = np.arange(m) % 5 > 0
    result = fastgd.fit(gappy, y, 0.01, 99, missing="drop", **options)
    assert_close(result.theta, reference.sgd(X[kept], y[kept], 0.01, 99, **options)[0][-1])


SPARSE = sp.random(53, 400, 0.01, "csr", random_state=0)


@pytest.mark.parametrize("size", [1, 4, 30])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l2": 0.5, "theta0": np.ones(401)},
        {"l2": 0.1, "momentum": 0.6},
        {"momentum": 0.001, "l2": 1.0},
        NESTEROV | {"l2": 0.1, "huber": 1.0, "sample_weight": weights(53), "fit_intercept": False},
        {"l1": 0.01},
    ],
)
def test_sparse_batches(options, size):
    check(SPARSE.toarray(), Y, falling(0.3, 700), given=SPARSE, batch_size=size, **options)


def test_sparse_batches_under_a_column_of_ones():
    given = sp.hstack([np.ones((53, 1)), SPARSE], "csr")
    check(SPARSE.toarray(), Y, 0.1, 200, given=given, batch_size=2, l2=0.1)


def test_a_sparse_step_costs_its_entries():
    """If each step touched every slope, this would take hours."""
    X = sp.random(53, 10**6, 5e-6, "csr", random_state=np.random.default_rng(0))
    used = np.unique(X.indices)
    options = {"batch_size": 1, "l2": 0.01, **HEAVY}
    wide = fastgd.fit(X, Y, 0.005, 10**6, **options)
    narrow = fastgd.fit(X[:, used].toarray(), Y, 0.005, 10**6, **options)
    assert_close(wide.coef[used], narrow.coef, scale=1)
    assert_close(wide.cost_history, narrow.cost_history)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_batches_do_not_copy_the_data(convert):
    X, y = problem(100_000, 50)
    given = convert(X)
    fastgd.fit(given, y, 1e-3, 2, batch_size=32)
    tracemalloc.start()
    fastgd.fit(given, y, 1e-3, 4000, batch_size=32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


def test_tol_is_tested_once_an_epoch():
    result = fastgd.fit(X, X @ np.ones(11), 0.03, batch_size=10, tol=1e-6)
    assert result.converged
    assert result.n_iter % 6 == 0
    assert not fastgd.fit(X, X @ np.ones(11), 0.03, result.n_iter - 6, batch_size=10).converged
    with pytest.warns(fastgd.ConvergenceWarning, match="rate falls"):
        fastgd.fit(X, Y, 0.03, 60, batch_size=10, tol=1e-6)


@pytest.mark.parametrize(
    "convert", [np.asarray, sp.csr_array, lambda X: da.from_array(X, (20, -1))]
)
def test_steps_on_hubers_loss(convert):
    options = {"huber": 0.7, "l2": 0.1, "sample_weight": weights(53)}
    check(X, Y, RATE, 12, given=convert(X), **options)
    check(X, Y, falling(RATE, 12), given=convert(X), **options, **HEAVY)


def test_an_outlier_does_not_pass_for_convergence():
    y = np.append(1e12, Y[1:])
    result = fastgd.fit(X, y, 0.2, huber=1.0)
    assert_close(result.theta, fastgd.fit(X, y, huber=1.0).theta, 1e-5, scale=1)


@pytest.mark.parametrize("options", [HEAVY, NESTEROV])
def test_the_limit_depends_on_the_momentum(options):
    mu, limit = options["momentum"], fastgd.learning_rate(X, **options).limit
    largest = np.linalg.eigvalsh(reference.hessian(X))[-1]
    assert limit == pytest.approx(2 * (1 + mu) / largest / (1 + 2 * mu * ("nesterov" in options)))
    sound = fastgd.fit(X, Y, 0.99 * limit, 2000, **options)
    assert sound.converged
    assert "nesterov" in options or (np.diff(sound.cost_history) > 1).any()
    with pytest.raises(fastgd.DivergenceError) as caught:
        fastgd.fit(X, Y, 1.01 * limit, 2000, **options)
    assert caught.value.limit == pytest.approx(limit)


def test_a_schedule_may_have_some_rates_above_the_limit():
    limit = fastgd.learning_rate(X).limit
    history = check(X, Y, np.tile([2 * limit, limit / 2, limit / 3, limit / 4], 20)).cost_history
    assert (np.diff(history) > 0).any()
    for rates in (np.full(50, 1.2 * limit), np.tile([5 * limit, limit / 100], 10)):
        with pytest.raises(fastgd.DivergenceError):
            fastgd.fit(X, Y, rates)


@pytest.mark.parametrize("iters", [60, 10**5])
@pytest.mark.parametrize("given", [X, 3 * SPARSE])
def test_batches_that_blow_up_are_an_error(given, iters):
    alpha = 0.9 * fastgd.learning_rate(given).limit
    with pytest.raises(fastgd.DivergenceError, match="batches of 1") as caught:
        fastgd.fit(given, Y, alpha, iters, batch_size=1)
    assert np.isfinite(caught.value.result.theta).all()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    advice = float(str(caught.value).split("Try alpha=")[1].split(",")[0])
    assert fastgd.fit(given, Y, advice, 1000, batch_size=1).cost < np.mean(Y**2) / 2


def test_a_saved_result_keeps_its_schedule(tmp_path):
    result = fastgd.fit(X, Y, [0.02, 0.01], huber=2.0, batch_size=4, **HEAVY)
    result.save(tmp_path / "model.json")
    loaded = fastgd.load(tmp_path / "model.json")
    assert (loaded.alpha.tolist(), loaded.huber, repr(loaded)) == ([0.02, 0.01], 2, repr(result))
    assert "alpha=0.02 to 0.01, momentum=0.9, batch_size=4, huber=2" in repr(result)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"alpha": [0.1, -0.1]}, "zero or more"),
        ({"alpha": [0.1, np.nan]}, "finite"),
        ({"alpha": []}, "flat list"),
        ({"alpha": [0.1], "iters": 2}, "more than the 1 rates"),
        ({"momentum": 0.5}, "Pass alpha"),
        ({"batch_size": 5}, "Pass alpha"),
        ({"alpha": 0.1, "momentum": 1}, "less than 1"),
        ({"alpha": 0.1, "nesterov": True}, "Pass momentum"),
        ({"alpha": 0.1, "momentum": 0.5, "l1": 1}, "smaller penalty"),
        ({"alpha": 0.1, "batch_size": 0}, "1 or more"),
        ({"alpha": 0.1, "batch_size": 2, "method": "gram"}, "not with batch_size"),
        ({"alpha": 0.1, "huber": "auto"}, "fixed threshold"),
        ({"huber": 1, "method": "krylov"}, "not with huber"),
        ({"huber": 0}, "more than zero"),
    ],
)
def test_senseless_options_are_refused(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        fastgd.fit(X, Y, **options)


def test_data_without_its_rows_at_hand_is_refused():
    moments = fastgd.Moments().update(X, Y)
    with pytest.raises(ValueError, match="rows in memory"):
        moments.fit(0.1, 5, batch_size=2)
    with pytest.raises(ValueError, match="rows in memory"):
        fastgd.fit(da.from_array(X), Y, 0.1, 5, batch_size=2)
    with pytest.raises(ValueError, match="each row's residual"):
        moments.fit(huber=1)


def test_a_large_mean_does_not_hide_a_blow_up():
    best, limit = fastgd.fit(X, Y + 1e6).theta, fastgd.learning_rate(X).limit
    with pytest.raises(fastgd.DivergenceError):
        fastgd.fit(X, Y + 1e6, 1.05 * limit, 150, batch_size=53, theta0=best + 0.01)


def test_groups_take_a_schedule_that_starts_too_high():
    rates = np.linspace(1.3 * fastgd.learning_rate(X).limit, 0, 30)
    assert_close(fastgd.fit_groups(X, Y, np.zeros(53), rates).theta[0], check(X, Y, rates).theta)
