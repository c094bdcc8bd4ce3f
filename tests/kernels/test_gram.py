"""The Gram matrix, and the statistics that are made from it."""

import numpy as np
import pytest
import scipy.sparse as sp

from fastgd._data.sources.dense import Dense
from fastgd._data.sources.sparse import Sparse
from fastgd._kernels import statistics
from fastgd._objective.objective import Point
from fastgd._objective.scaling import Scaling
from fastgd._runtime.target import LANES
from tests.cases import assert_close

ROWS = [LANES - 1, LANES, LANES + 1, 131]


def operands(m, n, k, order="C"):
    """X, y, w, and the shift of [1, y, X]."""
    rng = np.random.default_rng([m, n, k])
    X = np.asarray(rng.normal(size=(m, n)), order=order)
    return X, rng.normal(size=(k, m)), rng.random(m), np.append(0, rng.normal(size=k + n))


def check(source, X, y, w, shift, *, full, complete):
    Z = np.column_stack([np.ones(len(X)), y.T, X]) - shift
    expected = np.triu(Z.T @ (w[:, None] * Z))
    gram, squares = source.gram(shift, full)
    head, width = 1 + len(y), len(expected)
    rows = width if complete else head
    assert_close(np.triu(gram[:rows, :width]), expected[:rows], 1e-12, scale=len(X))
    assert (squares is None) == complete
    if not complete:
        assert_close(squares, expected.diagonal()[head:], 1e-12)


@pytest.mark.parametrize(
    ("widths", "k", "order", "full", "complete"),
    [
        pytest.param([1, 7], 1, "C", False, True, id="narrow"),
        pytest.param([14, 15, 16, 17, 125], 2, "C", True, True, id="full, row-major"),
        pytest.param([14, 15, 16, 17], 1, "F", True, True, id="full, column-major"),
        pytest.param([13, 16, 17], 3, "C", False, False, id="partial, row-major"),
        pytest.param([13, 16, 17], 1, "F", False, False, id="partial, column-major"),
    ],
)
def test_dense(fenced, nothing_is_small, widths, k, order, full, complete):
    for m, n in [(m, n) for m in ROWS for n in widths if m * n < 3000]:
        X, y, w, shift = map(fenced, operands(m, n, k, order))
        check(Dense(X, y, w, 1), X, y, w, shift, full=full, complete=complete)


def test_small_data_of_any_width(fenced):
    for m, n, k in [(1, 1, 1), (32, LANES - 2, 1), (33, LANES - 1, 1), (70, 13, 3)]:
        X, y, w, shift = map(fenced, operands(m, n, k))
        check(Dense(X, y, w, 1), X, y, w, shift, full=False, complete=True)


@pytest.mark.parametrize("full", [True, False])
def test_sparse(fenced, full):
    for m, n, k in [(1, 1, 1), (9, 4, 3), (40, 33, 2)]:
        X, y, w, shift = map(fenced, operands(m, n, k))
        X[:, 1:][X[:, 1:] < 0.5] = 0
        shift[2 + k :] = 0  # only the column without gaps may be shifted
        matrix = sp.csr_array(X)
        for name in ("data", "indices", "indptr"):
            setattr(matrix, name, fenced(getattr(matrix, name)))
        check(Sparse(matrix, y, w, 1), X, y, w, shift, full=full, complete=full)


def test_the_kernel_matrix(fenced):
    for m, n in [(1, 3), (LANES + 1, 30), (17, 131)]:
        X = fenced(operands(m, n, 1)[0])
        shift, scale = map(fenced, np.random.default_rng(n).random((2, n)))
        matrix = Dense(X, np.empty((0, m)), None, 1).kernel_matrix(shift, scale)
        expected = np.zeros(matrix.shape)
        expected[1 : 1 + m, 1 : 1 + m] = (X - shift) * scale @ (X - shift).T
        assert_close(matrix, expected, 1e-12, scale=n)


@pytest.mark.parametrize("n", [1, LANES, 2 * LANES + 1])
def test_centre(fenced, n):
    X, y, w, shift = operands(30, n, 1)
    values = np.column_stack([y.T, X])
    Z = np.column_stack([np.ones(30), values]) - shift
    gram = fenced(np.triu(Z.T @ (w[:, None] * Z)))
    moments = fenced(np.zeros((statistics.MOMENT_ROWS, 2 + n)))
    moments[statistics.SHIFT] = shift
    assert statistics.centre(gram, 2 + n, moments) == (True, False, 0)
    covariance = np.cov(values.T, aweights=w, bias=True)
    assert_close(gram[1:, 1:], covariance, 1e-12, scale=1)
    assert_close(moments[statistics.MEAN, 1:], np.average(values, 0, w), 1e-12, scale=1)
    assert_close(moments[statistics.VARIANCE, 1:], covariance.diagonal(), 1e-12)


@pytest.mark.parametrize("size", [1, LANES, 2 * LANES + 1])
def test_mirror(fenced, size):
    upper = np.triu(np.random.default_rng(size).normal(size=(size, size)))
    matrix = fenced(upper)
    statistics.mirror(matrix, size)
    assert (matrix == upper + np.triu(upper, 1).T).all()


def test_the_constant_model(fenced):
    X, y, _, _ = operands(30, 3, 2)
    found = Dense(X, y, None, 1).statistics(False)
    scaling = Scaling(1.0, *map(fenced, (X.mean(axis=0), X.mean(axis=0), X.var(axis=0))))
    point = Point(*map(fenced, (np.zeros((2, 4)), np.zeros(2), np.zeros((2, 4)))))
    point.theta[:, 0] = 5, -1
    moments, cross, reference = map(fenced, (found.moments, found.cross, np.zeros(2)))
    statistics.evaluate_constant_model(scaling, moments, cross, point, reference)
    r = point.theta[:, :1] - y
    assert_close(point.cost, (r**2).mean(axis=1) / 2, 1e-12)
    assert_close(point.gradient, r @ np.column_stack([np.ones(30), X]) / 30, 1e-12, scale=1)
    z_scores = (X - X.mean(axis=0)) / X.std(axis=0)
    assert_close(reference, ((y @ z_scores / 30) ** 2).sum(axis=1), 1e-12)


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_covariance_in_float32(fenced, order):
    for m, n in [(LANES + 1, 13), (2 * LANES, 16), (800, 17)]:
        X, y, w, shift = map(fenced, operands(m, n, 1, order))
        Z = X - shift[2:]
        covariance = Dense(X, y, w, 1).single_covariance(shift[2:])
        assert_close(covariance, Z.T @ (w[:, None] * Z) / w.sum(), 1e-5, scale=1)
