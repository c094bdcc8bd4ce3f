"""The fused pass, dense and sparse."""

import numpy as np
import pytest
import scipy.sparse as sp

from fastgd._data.sources.dense import Dense
from fastgd._data.sources.in_memory import Pass
from fastgd._data.sources.sparse import Sparse
from fastgd._kernels.fused import AnyWidth, ColumnMajor, Narrow, RowMajor
from fastgd._runtime.target import LANES
from tests.cases import assert_close

ROWS = [LANES - 1, LANES, LANES + 1, 5 * LANES + 3]


def operands(m, n, k):
    """theta, shift, y and w."""
    rng = np.random.default_rng([m, n, k])
    return rng.normal(size=(k, 1 + n)), rng.normal(size=n), rng.normal(size=(k, m)), rng.random(m)


def expected(X, theta, shift, y, w):
    r = theta[:, :1] + theta[:, 1:] @ (X - shift).T - y
    return r, np.column_stack([r**2 @ w, r @ w, (w * r) @ (X - shift)])


def check(source, X, k, fenced, *, optional):
    """Run a pass with all of the optional operands, or with none."""
    m, n = X.shape
    theta, shift, y, w = map(fenced, operands(m, n, k))
    residuals = fenced(np.zeros((k, m)))
    if optional:
        source.w, request = w, Pass(theta, shift, y, True, residuals)
        r, sums = expected(X, theta, shift, y, w)
    else:
        request = Pass(theta, None, None)
        r, sums = residuals, expected(X, theta, 0, 0, np.ones(m))[1]
    assert_close(source.fused(request), sums, 1e-12, scale=m * n)
    assert_close(residuals, r, 1e-12, scale=n)
    return source._reduction(request).job


@pytest.mark.parametrize("optional", [True, False])
@pytest.mark.parametrize(
    ("kernel", "order", "widths", "long"),
    [
        (Narrow, "C", [LANES - 1], 2100),
        (Narrow, "F", [12], 2100),
        (RowMajor, "C", [LANES, LANES + 1, 3 * LANES - 1, 3 * LANES], 530),
        (ColumnMajor, "F", [13, 15, 16, 17], 2100),
    ],
)
def test_dense(fenced, nothing_is_small, kernel, order, widths, long, optional):
    shapes = [(m, n) for m in ROWS for n in widths] + [(long, widths[0])]
    for m, n in shapes:
        X = fenced(np.asarray(np.random.default_rng(m).normal(size=(m, n)), order=order))
        for k in (1, 2):
            job = check(Dense(X, np.empty((k, m)), None, 1), X, k, fenced, optional=optional)
            assert isinstance(job.X, kernel)


@pytest.mark.parametrize("optional", [True, False])
def test_small_data_of_any_width(fenced, optional):
    for m, n in [(m, n) for m in ROWS for n in (1, LANES + 1, 32)]:
        X = fenced(np.random.default_rng(m).normal(size=(m, n)))
        job = check(Dense(X, np.empty((2, m)), None, 1), X, 2, fenced, optional=optional)
        assert isinstance(job.X, AnyWidth)


def test_dense_in_another_type_with_gaps_between_its_numbers(fenced, nothing_is_small):
    memory = fenced(np.full((2 * 21 - 1, 3 * 11 - 2), np.nan, np.float32))
    X = memory[::2, ::3]
    X[:] = np.random.default_rng(0).normal(size=X.shape)
    check(Dense(X, np.empty((1, len(X))), None, 1), X.astype(float), 1, fenced, optional=True)


@pytest.mark.parametrize("optional", [True, False])
def test_sparse(fenced, optional):
    for m, n in [(1, 1), (9, 4), (40, 33), (3, 50_001)]:  # the last is wide enough to prefetch
        X = sp.random(m, n, min(0.5, 20 / n), random_state=m).toarray()
        X[:, 0] = 7  # a column without gaps is shifted as it is read
        matrix = sp.csr_array(X)
        for name in ("data", "indices", "indptr"):
            setattr(matrix, name, fenced(getattr(matrix, name)))
        check(Sparse(matrix, np.empty((2, m)), None, 1), X, 2, fenced, optional=optional)
