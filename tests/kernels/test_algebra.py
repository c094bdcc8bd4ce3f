"""The symmetric product, Cholesky's factorisation and the compensated pass."""

from fractions import Fraction

import numpy as np
import pytest

from fastgd._kernels import cholesky, drivers
from fastgd._kernels.compensated import compensated_pass
from fastgd._kernels.gram import BAND
from fastgd._kernels.symmetric import SymmetricProduct
from fastgd._runtime.buffers import whole_registers
from fastgd._runtime.target import LANES
from tests.cases import assert_close


def positive_definite(size):
    root = np.random.default_rng(size).normal(size=(size, size))
    return root @ root.T + np.eye(size)


@pytest.mark.parametrize("blocks", [1, 4])
@pytest.mark.parametrize("size", [LANES, 7 * LANES])
def test_the_symmetric_product(fenced, size, blocks):
    matrix, vector = fenced(positive_definite(size)), fenced(np.arange(1.0, 1 + size))
    sums, scratch = fenced(np.zeros((blocks, 1, size))), fenced(np.zeros((1, 1, 1)))
    job = drivers.closure(SymmetricProduct(matrix, vector), sums, scratch)
    drivers.serial(job, 0, size, 1, sums, scratch, 0)
    assert_close(sums.sum(axis=0)[0], matrix @ vector, 1e-12, scale=size**2)


@pytest.mark.parametrize("size", [1, LANES, 3 * LANES + 1])
def test_cholesky_and_its_solve(fenced, size):
    A, width = positive_definite(size), whole_registers(size)
    matrix, rows = fenced(np.zeros((width + LANES + BAND, width))), fenced(np.zeros((2, width)))
    matrix[:size, :size], rows[:, :size] = A, A[[0, -1]]
    for start in range(0, size, 2 * LANES):
        assert cholesky.factor_columns(matrix, size, start, min(start + 2 * LANES, size))
    assert_close(np.tril(matrix[:size, :size]), np.linalg.cholesky(A), 1e-12, scale=1)
    cholesky.substitute(matrix, size, rows)
    assert_close(rows[:, :size], np.eye(size)[[0, -1]], 1e-12, scale=1)


def test_cholesky_refuses_an_indefinite_matrix(fenced):
    matrix = fenced(np.zeros((2 * LANES + BAND, LANES)))
    matrix[:2, :2] = [[1, 2], [2, 1]]
    assert not cholesky.factor_columns(matrix, 2, 0, 2)


def test_the_compensated_pass_has_twice_the_digits(fenced):
    rng = np.random.default_rng(0)
    A, shift, w, theta = rng.random((9, 3)), rng.random(3), rng.random(9), rng.random((1, 3))
    y = theta @ (A - shift).T  # so the residuals are nothing but its rounding
    sums, errors = fenced(np.zeros((1, 4))), fenced(np.zeros((1, 4)))
    compensated_pass(*map(fenced, (A, shift, y, w, theta)), sums, errors)
    A, shift, y, w, theta = map(np.frompyfunc(Fraction, 1, 1), (A, shift, y, w, theta))
    r = (A - shift) @ theta[0] - y[0]
    assert_close((sums + errors)[0], [w @ r**2, *(w * r @ (A - shift))], 1e-12)
