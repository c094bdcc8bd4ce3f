"""Cholesky's factorisation, and solves with it.

These stand in for LAPACK because NumPy has no triangular solve, and because LAPACK's threads keep
spinning after a call, which slows the next pass over the data. The matrix is padded with zeros to a
whole number of registers in each row, and has ``LANES + BAND`` spare rows.
"""

import math

import numpy as np

from fastgd._kernels.gram import BAND, add_band
from fastgd._kernels.simd import keep, load, store, total, zeros
from fastgd._runtime.jit import kernel, subroutine
from fastgd._runtime.target import LANES
from fastgd._types import Floats


@kernel
def factor_columns(matrix: Floats, size: int, start: int, stop: int) -> bool:
    """Overwrite columns ``start:stop`` of the lower triangle with those of ``L = cholesky(A)``.

    The columns before ``start`` must hold L's already. Returns False if A is not positive definite.
    """
    for left in range(start, stop, LANES):
        for i in range(left, size, BAND):
            add_band(matrix, i, left, left, -1.0, matrix)
        for i in range(left, size):
            for j in range(left, min(left + LANES, i + 1)):
                value = matrix[i, j]
                for p in range(left, j):
                    value -= matrix[i, p] * matrix[j, p]
                if i == j and not value > 0:
                    return False
                matrix[i, j] = math.sqrt(value) if i == j else value / matrix[j, j]
    return True


@kernel
def substitute(lower: Floats, size: int, rows: Floats) -> None:
    """``rows[:] = rows @ inv(L @ L.T)``. The rows are padded as the matrix's are."""
    for i in range(size):
        for t in range(len(rows)):
            known = zeros(1)
            for j in range(0, i, LANES):
                known += keep(load(lower, i, j, 1) * load(rows, t, j, 1), 0, i - j)
            rows[t, i] = (rows[t, i] - total(known)) / lower[i, i]
    for i in range(size - 1, -1, -1):
        for t in range(len(rows)):
            rows[t, i] = found = rows[t, i] / lower[i, i]
            for j in range(0, i, LANES):
                share = keep(load(lower, i, j, 1) * found, 0, i - j)
                store(rows, t, j, load(rows, t, j, 1) - share)


@subroutine
def delete(lower: Floats, size: int, gone: int) -> None:
    """Turn A's factor into that of A without row and column ``gone``, by Givens rotations.

    It rotates a few rows at a time, which stay in the cache. The rotations are kept in the last two
    rows of the padding.
    """
    cos, sin = lower[len(lower) - 2], lower[len(lower) - 1]
    for top in range(gone, size - 1, LANES):
        bottom = min(top + LANES, size - 1)
        for r in range(top, bottom):
            row, below = lower[r], lower[r + 1]
            for column in range(r + 2):
                row[column] = below[column]
        for j in range(np.uintp(gone), np.uintp(bottom)):
            first, after = np.uintp(max(top, int(j))), j + np.uintp(1)
            if j == first:
                length = math.sqrt(lower[j, j] * lower[j, j] + lower[j, after] * lower[j, after])
                cos[j], sin[j] = lower[j, j] / length, lower[j, after] / length
            c, s = cos[j], sin[j]
            for i in range(first, np.uintp(bottom)):
                left, right = lower[i, j], lower[i, after]
                lower[i, j], lower[i, after] = c * left + s * right, c * right - s * left
