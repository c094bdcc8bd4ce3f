"""The fused pass, the Gram matrix and the selection of columns, for a CSR matrix.

Only stored entries are shifted, so ``shift`` must be zero in any column that has implicit zeros.
Indices are unsigned, which spares Numba's test for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np

from fastgd._kernels.simd import prefetch
from fastgd._objective.loss import Loss
from fastgd._runtime.jit import entry_or, kernel, method, subroutine
from fastgd._types import Floats, Numbers

_CACHED = 50_000  # the most columns whose slopes stay in the L2 cache without prefetching
_AHEAD = 48  # how many entries ahead to prefetch
SPARE_ROWS = 16  # end each thread's scratch space, so that no two threads share a cache line

_evaluate_loss = method("evaluate")


@subroutine
def _column_ahead(columns: Numbers, e: Any) -> Any:
    """The column of the entry that will be read a little after entry e."""
    return np.intp(columns[min(e + np.uintp(_AHEAD), np.uintp(len(columns) - 1))])


class SparseData(NamedTuple):
    """The three arrays of X, and the other data. ``y``, ``w`` and ``shift`` may be None."""

    starts: Numbers
    columns: Numbers
    values: Numbers
    y: Numbers | None
    w: Floats | None
    shift: Floats | None


class SparsePass(NamedTuple):
    """What ``FusedPass`` computes. ``residuals`` has no rows unless they are wanted.

    The scratch space holds each column's slope beside its gradient, so that one cache miss
    fetches both.
    """

    data: SparseData
    loss: Loss
    theta: Floats
    residuals: Floats
    with_gradient: int  # true or false

    def run(
        self, part: int, parts: int, start: int, stop: int, out: Floats, scratch: Floats
    ) -> None:
        (starts, columns, values, y, w, shift), loss, theta, residuals, with_gradient = self
        n = theta.shape[1] - 1
        slopes, gradient = scratch[0], scratch[0, 1:]
        for t in range(len(theta)):
            for c in range(n):
                slopes[2 * c], gradient[2 * c] = theta[t, 1 + c], 0.0
            intercept = theta[t, 0]
            loss_sum = derivative_sum = 0.0
            for i in range(start, stop):
                first, last = np.uintp(starts[i]), np.uintp(starts[i + 1])
                residual = intercept - entry_or(y, (t, i), 0.0)
                for e in range(first, last):
                    if n > _CACHED:
                        prefetch(scratch, 0, 2 * _column_ahead(columns, e), 1, 1)
                    j = np.uintp(columns[e])
                    residual += (values[e] - entry_or(shift, j, 0.0)) * slopes[j + j]
                if len(residuals):
                    residuals[t, i] = residual
                row_loss, derivative = _evaluate_loss(loss, residual, entry_or(w, i, 1.0))
                loss_sum += row_loss
                derivative_sum += derivative
                for e in range(first, last if with_gradient else first):
                    j = np.uintp(columns[e])
                    gradient[j + j] += (values[e] - entry_or(shift, j, 0.0)) * derivative
            out[t, 0] += loss_sum
            out[t, 1] += derivative_sum
            for c in range(n):
                out[t, 2 + c] += gradient[2 * c]


class SparseGram(NamedTuple):
    """What ``FullGram`` computes if ``full``, and otherwise what ``PartialGram`` does.

    Row j of the scratch space sums column j's products with 1, the first target, itself and the
    other targets, in that order. Row n holds the present row of ``[1, y]``.
    """

    data: SparseData
    head_shift: Floats  # of [1, y]
    full: int  # true or false

    def run(
        self, part: int, parts: int, start: int, stop: int, out: Floats, scratch: Floats
    ) -> None:
        (starts, columns, values, y, w, shift), head_shift, full = self
        head, n = len(head_shift), len(scratch) - SPARE_ROWS
        scratch[n, 0] = 1.0
        for i in range(start, stop):
            weight = entry_or(w, i, 1.0)
            for t in range(1, head):
                scratch[n, t] = entry_or(y, (t - 1, i), 0.0) - head_shift[t]
            for t in range(head):
                for u in range(t, head):
                    out[t, u] += weight * scratch[n, t] * scratch[n, u]
            first_target, last = scratch[n, 1], np.uintp(starts[i + 1])
            for e in range(np.uintp(starts[i]), last):
                if n > _CACHED:
                    prefetch(scratch, _column_ahead(columns, e), 0, 1, 1)
                j = columns[e]
                z = values[e] - entry_or(shift, j, 0.0)
                weighted = weight * z
                scratch[j, 0] += weighted
                scratch[j, 1] += weighted * first_target
                scratch[j, 2] += weighted * z
                if head > 2:
                    for t in range(2, head):
                        scratch[j, 1 + t] += weighted * scratch[n, t]
                if full:
                    row = out[head + np.intp(j), head:]
                    for f in range(e, last):
                        row[columns[f]] += weighted * (values[f] - entry_or(shift, columns[f], 0.0))
        for j in range(n):
            for t in range(head):
                out[t, head + j] += scratch[j, t + 1 if t > 1 else t]
            if not full:
                out[head, head + j] += scratch[j, 2]
            for t in range(1 + head):
                scratch[j, t] = 0.0


@kernel
def find_entries(columns: Numbers, wanted: Numbers, found: Numbers) -> int:
    """Put ``np.flatnonzero(wanted[columns])`` at the start of ``found``, and return its length."""
    count = 0
    for e in range(len(columns)):
        found[np.uintp(count)] = e  # a test here would often be mispredicted
        count += wanted[columns[e]]
    return count
