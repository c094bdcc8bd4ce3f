"""Data that arrives in pieces gives the result that it would all at once."""

import copy
import itertools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fastgd
from fastgd import Moments
from fastgd._data.accumulator import reduce_piece
from tests import reference
from tests.cases import assert_close, problem, stable_rate, weights
from tests.runtime.test_memory import extra_bytes


def gathered(X, y, w=None, cuts=(1, 1, 2, 90, 2500)):
    """Moments from pieces of one row, none, a few and many, last first."""
    moments = Moments()
    for a, b in reversed(list(itertools.pairwise([0, *cuts, X.shape[0]]))):
        moments.update(X[a:b], y[a:b], None if w is None else w[a:b])
    return moments


def assert_same_fit(actual, expected, rtol=1e-9):
    assert_close(actual.theta, expected.theta, rtol)
    np.testing.assert_allclose(actual.cost, expected.cost, rtol=rtol)
    assert actual.converged == expected.converged


OPTIONS = [{}, {"l2": 0.3}, {"fit_intercept": False}, {"standardize": True}, {"theta0": "ones"}]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("n", [3, 60])
def test_the_iterates_and_the_solution_are_the_textbooks(n, options):
    (X, y), w = problem(6000, n), weights(6000)
    options = {"theta0": np.ones(n + 1)} if "theta0" in options else options
    moments, alpha = gathered(X, y, w), stable_rate(X)
    path, history = reference.descend(X, y, alpha, 40, sample_weight=w, **options)
    for method in ("auto", "fused"):
        result = moments.fit(alpha, 40, record_every=1, method=method, **options)
        assert_close(result.path, path)
        np.testing.assert_allclose(result.cost_history, history, rtol=1e-9)
    objective = {name: options[name] for name in options.keys() & {"l2", "fit_intercept"}}
    expected = reference.least_squares(X, y, sample_weight=w, **objective)
    assert_close(moments.fit(**options).theta, expected)


@given(st.lists(st.integers(0, 3000), max_size=12), st.randoms())
def test_any_split_in_any_order_and_grouping(cuts, random):
    (X, y), w = problem(3000, 3), weights(3000)
    bounds = itertools.pairwise([0, *sorted(cuts), 3000])
    parts = [Moments().update(X[a:b], y[a:b], w[a:b]) for a, b in bounds]
    while len(parts) > 1:
        random.shuffle(parts)
        parts.append(parts.pop() + parts.pop())
    assert_close(parts[0].fit().theta, reference.least_squares(X, y, sample_weight=w))


def test_one_row_at_a_time():
    X, y = problem(3000, 3)
    moments = Moments()
    for row, value in zip(X, y, strict=True):
        moments.update(row, value)
    assert_close(moments.fit().theta, reference.least_squares(X, y))
    assert repr(moments) == "Moments: 3,000 rows, 3 features, 1 target"
    assert len(pickle.dumps(moments)) < 1000


def awkward(kind, m=6000):
    X, y = problem(m, 3)
    group = np.eye(3)[np.arange(m) * 3 // m]  # sorted, so that most pieces have constant columns
    clock = 1.7e12 + np.arange(m) * 1e3 + X[:, 0].round(1)
    return {
        "drifting timestamps": (np.column_stack([clock, X[:, 1:]]), y + (clock - 1.7e12) / 1e6),
        "two timestamps": (np.column_stack([clock, clock + 100 * X[:, 1].round(2), X[:, 2]]), y),
        "a timestamp as target": (X, y.round(3) + 1.7e9),
        "sorted dummies": (np.column_stack([X, group]), y + group @ [1, 2, 4]),
        "copies and a constant": (np.column_stack([X, 3 * X[:, 0], X[:, 1], 0 * y + 0.1]), y),
        "a design matrix": (np.column_stack([np.ones(m), X]), y),
        "mixed units": (X * [1e-20, 1, 1e20], y),
        "a column that fades": (np.column_stack([X[:, 1:], np.exp(-np.arange(m) / 5)]), y),
        "several targets": (X, np.column_stack([y, y**2, X[:, 0] - y])),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        *("drifting timestamps", "two timestamps", "a timestamp as target", "sorted dummies"),
        *("copies and a constant", "a design matrix", "mixed units", "a column that fades"),
        "several targets",
    ],
)
def test_awkward_columns(kind):
    X, y = awkward(kind)
    moments = gathered(X, y)
    assert_same_fit(moments.fit(), fastgd.fit(X, y))
    steps = {"alpha": 0.2, "iters": 30, "standardize": True}
    # The first steps have residuals as large as y, whose rounding shows in any loop's slopes.
    rtol = 1e-7 if kind == "a timestamp as target" else 1e-9
    assert_same_fit(moments.fit(**steps), fastgd.fit(X, y, **steps), rtol)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_column_that_is_constant_but_for_rounding(dtype):
    X, y = problem(6000, 3, dtype=dtype)
    shares = X**2 / (X**2).sum(axis=1, keepdims=True)
    given = np.column_stack([X, shares.sum(axis=1)])
    for result in (gathered(given, y).fit(), fastgd.fit(given, y)):
        assert_close(result.theta, [*reference.least_squares(X, y), 0])


@pytest.mark.parametrize("noise", [1e-3, 1e-9])
def test_a_near_perfect_fit_keeps_its_cost(noise):
    X, y = problem(6000, 3, noise=noise)
    theta = reference.least_squares(X, y)
    cost = reference.cost_and_gradient(reference.design(X), y, theta)[0]
    moments = gathered(X, y)
    assert moments.fit().cost == pytest.approx(cost, rel=1e-14 / noise, abs=0)
    history = moments.fit(0.3, 2000).cost_history
    assert history[-1] == pytest.approx(cost, rel=1e-14 / noise, abs=0)


@pytest.mark.parametrize("bits", range(8, 42, 3))
def test_nearly_dependent_columns_are_right_or_not_converged(bits):
    """Whole numbers and powers of two make the data, and so the answer, exact."""
    a, b, c = np.random.default_rng(bits).integers(-100, 100, (3, 6000)).astype(float)
    X, y = np.column_stack([a, a + b / 2**bits, c]), 5 + b + 2 * c
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = gathered(X, y).fit()
    assert result.converged == (not caught)
    assert result.converged or bits > 23
    if result.converged:
        assert_close(result.theta, [5, -(2**bits), 2**bits, 2], 1e-7, scale=np.std(y))


def test_many_weak_directions():
    x = np.linspace(0, 1, 20_000)
    X, y = x[:, None] ** np.arange(1, 10), np.sin(9 * x)
    assert_close(gathered(X, y).fit().theta, reference.least_squares(X, y), 1e-8)


def test_sparse_and_dense_pieces_mix():
    X = sp.random_array((6000, 60), density=0.02, format="csr", rng=0)
    y = problem(6000, 1)[1]
    moments = gathered(X[:4000], y[:4000]).update(X[4000:].toarray(), y[4000:])
    assert_close(moments.fit().theta, reference.least_squares(X.toarray(), y))


def test_more_columns_than_rows():
    X, y = problem(20, 60)
    assert_close(gathered(X, y, cuts=(7,)).fit().theta, reference.least_squares(X, y))


@pytest.mark.parametrize("unit", [1e-300, 1e29, 1e307])
def test_weights_keep_their_scale_between_pieces(unit):
    X, y = problem(100, 3)
    w = np.repeat([0.0, 1, 17], [10, 40, 50])
    moments = gathered(X, y, w * unit, cuts=(10, 50))
    assert_close(moments.fit().theta, reference.least_squares(X, y, sample_weight=w))


@pytest.mark.parametrize("cuts", [(), (1,), (2,)])
def test_rows_of_no_weight_are_not_counted_however_they_are_split(cuts):
    assert gathered(*problem(4, 1), np.array([0, 0, 1, 1]), cuts).rows == 2


def test_tables_are_matched_by_name():
    X, y = problem(100, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    moments = Moments().update(frame[:50], y[:50]).update(frame.iloc[50][["b", "a", "c"]], y[50])
    turned = Moments().update(frame[51:][["c", "a", "b"]], y[51:])
    result = (moments + turned).fit()
    assert result.feature_names == ("a", "b", "c")
    assert_close(result.theta, reference.least_squares(X, y))
    assert result.score(turned) == pytest.approx(result.score(frame[51:], y[51:]), rel=1e-12)
    with pytest.raises(ValueError, match=r"columns \['a', 'b', 'd'\], but had \['a', 'b', 'c'\]"):
        moments.update(frame.rename(columns={"c": "d"}), y)


@pytest.mark.parametrize("m", [5, 5000])
@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda X, y: (np.where(X[3, 1] == X, np.nan, X), y), "NaN.* row 3, column 1"),
        (lambda X, y: (X, np.where(y == y[4], np.inf, y)), "y has an infinite .* row 4"),
        (lambda X, y: (X * 1e200, y), "overflow"),
        (lambda X, y: (X[:, :2], y), "2 columns, but had 3"),
        (lambda X, y: (X, np.column_stack([y, y])), "y has 2 columns, but had 1"),
        (lambda X, y: (X[:0], y), "no rows"),
        (lambda X, y: (X, y, -np.ones(len(y))), "not negative"),
    ],
)
def test_a_rejected_piece_changes_nothing(m, spoil, complaint):
    moments = Moments().update(*problem(100, 3))
    before = pickle.dumps(moments)
    with pytest.raises(ValueError, match=complaint):
        moments.update(*spoil(*problem(m, 3)))
    assert pickle.dumps(moments) == before


def test_moments_share_nothing_with_their_pieces_or_each_other():
    X, y = problem(20, 3)
    expected = reference.least_squares(X, y)
    first = Moments().update(X, y)
    total, twin = sum([first, Moments()]), copy.copy(first)
    X[:] = y[:] = 7
    first.update(X, y)
    for moments in (total, twin):
        assert_close(moments.fit().theta, expected)


def test_no_rows_and_columns_that_underflow_are_errors():
    with pytest.raises(ValueError, match="no rows"):
        pickle.loads(pickle.dumps(Moments())).update([], []).fit()
    X, y = problem(6000, 3)
    with pytest.raises(ValueError, match=r"Column 1 .* underflow"):
        gathered(X * [1, 1e-200, 1], y).fit()


def test_rates_and_divergence():
    X, y = problem(6000, 3)
    moments, limit = gathered(X, y), 2 / np.linalg.eigvalsh(reference.hessian(X))[-1]
    assert fastgd.learning_rate(moments).limit == pytest.approx(limit, rel=1e-12)
    with pytest.raises(fastgd.DivergenceError) as caught:
        moments.fit(1.5 * limit, 100)
    assert caught.value.limit == pytest.approx(limit, rel=1e-12)
    with pytest.warns(fastgd.ConvergenceWarning) as warned:
        moments.fit(limit / 100, 3, tol=1e-9)
    assert warned[0].filename == __file__


def test_memory_does_not_grow_with_the_pieces():
    X, y = problem(500, 60)

    def stream():
        moments = Moments()
        for _ in range(300):
            moments.update(X, y)

    assert extra_bytes(stream) < 10 * X.nbytes


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    """A memory map that is read in several pieces."""
    monkeypatch.setattr("fastgd._data.opening._PIECE_BYTES", 100_000)
    X, y = problem(20_000, 3)
    np.save(tmp_path / "X.npy", X)
    return np.load(tmp_path / "X.npy", mmap_mode="r+"), y


def test_a_memory_map_is_read_once(mapped, monkeypatch):
    (X, y), w = mapped, weights(20_000)
    y = X @ [1, 2, 3] + 1e-5 * y  # near enough to perfect that a fit in memory looks again
    path, history = reference.descend(X, y, 0.3, 300, sample_weight=w)

    def read_and_erase(piece):
        reduced = reduce_piece(piece)
        piece.source.X[:] = np.nan
        return reduced

    monkeypatch.setattr("fastgd._data.opening.reduce_piece", read_and_erase)
    result = fastgd.fit(X, y, 0.3, 300, sample_weight=w)
    assert np.isnan(X).all()
    assert_close(result.theta, path[-1])
    np.testing.assert_allclose(result.cost_history, history, rtol=1e-9)


def test_an_error_in_a_memory_map_gives_its_row(mapped):
    X, y = mapped
    X[17_001, 2] = np.nan
    with pytest.raises(ValueError, match=r"^X has a missing value .* at row 17001, column 2"):
        fastgd.fit(X, y)
