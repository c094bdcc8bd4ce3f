"""The fused pass and the sums of products, for a CSR matrix.

Only stored entries are shifted, so ``shift`` must be zero wherever a column has gaps.
Indices are unsigned, which spares Numba's test for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from fastgd._kernels.jit import OPTIONS, subroutine
from fastgd._kernels.simd import prefetch
from fastgd._types import Floats, Numbers

_CACHED = 50_000  # columns whose slopes stay in L2. Those of more are prefetched,
_AHEAD = 48  # this many entries ahead
SPARE_ROWS = 16  # at the end of a worker's scratch space, to keep it off the next one's lines


def _entry(array: Any, index: Any, absent: float) -> float:
    """``array[index]`` as a float, or ``absent`` if the array is None."""
    return np.float64(absent if array is None else array[index])


@overload(_entry, strict=False, jit_options=OPTIONS)
def _(array: Any, index: Any, absent: Any) -> Any:
    if array == types.none:
        return lambda array, index, absent: absent
    return lambda array, index, absent: np.float64(array[index])


@subroutine
def _column_ahead(columns: Numbers, e: Any) -> Any:
    return np.intp(columns[min(e + np.uintp(_AHEAD), np.uintp(len(columns) - 1))])


class Rows(NamedTuple):
    """The data. ``y``, ``w`` and ``shift`` may each be None."""

    starts: Numbers
    columns: Numbers
    values: Numbers
    y: Numbers | None
    w: Floats | None
    shift: Floats | None


class SparsePass(NamedTuple):
    """What ``FusedPass`` computes. ``residuals`` has no rows unless they are wanted.

    ``work`` holds each column's slope and gradient side by side: one cache miss, not two.
    """

    rows: Rows
    theta: Floats
    residuals: Floats
    gradient: int

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, work: Floats) -> None:
        (starts, columns, values, y, w, shift), theta, residuals, _ = self
        n = theta.shape[1] - 1
        slopes, gradient = work[0], work[0, 1:]
        for t in range(len(theta)):
            for c in range(n):
                slopes[2 * c], gradient[2 * c] = theta[t, 1 + c], 0.0
            intercept, squares, sums = theta[t, 0], 0.0, 0.0
            for i in range(start, stop):
                first, last = np.uintp(starts[i]), np.uintp(starts[i + 1])
                residual = intercept - _entry(y, (t, i), 0.0)
                for e in range(first, last):
                    if n > _CACHED:
                        prefetch(work, 0, 2 * _column_ahead(columns, e), 1, 1)
                    j = np.uintp(columns[e])
                    residual += (values[e] - _entry(shift, j, 0.0)) * slopes[j + j]
                if len(residuals):
                    residuals[t, i] = residual
                weighted = residual * _entry(w, i, 1.0)
                squares += weighted * residual
                sums += weighted
                for e in range(first, last if self.gradient else first):
                    j = np.uintp(columns[e])
                    gradient[j + j] += (values[e] - _entry(shift, j, 0.0)) * weighted
            out[t, 0] += squares
            out[t, 1] += sums
            for c in range(n):
                out[t, 2 + c] += gradient[2 * c]


class SparseProducts(NamedTuple):
    """What ``AllProducts`` computes if ``full``, and otherwise what ``EdgeProducts`` does.

    ``work`` holds each column's products with ``[1, y]`` and with itself side by side, and
    then the present row of ``[1, y]``.
    """

    rows: Rows
    head_shift: Floats  # of [1, y]
    full: int

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, work: Floats) -> None:
        (starts, columns, values, y, w, shift), head_shift, full = self
        head, n = len(head_shift), len(work) - SPARE_ROWS
        work[n, 0] = 1.0
        for i in range(start, stop):
            weight = _entry(w, i, 1.0)
            for t in range(1, head):
                work[n, t] = _entry(y, (t - 1, i), 0.0) - head_shift[t]
            for t in range(head):
                for u in range(t, head):
                    out[t, u] += weight * work[n, t] * work[n, u]
            first_target, last = work[n, 1], np.uintp(starts[i + 1])
            for e in range(np.uintp(starts[i]), last):
                if n > _CACHED:
                    prefetch(work, _column_ahead(columns, e), 0, 1, 1)
                j = columns[e]
                z = values[e] - _entry(shift, j, 0.0)
                weighted = weight * z
                work[j, 0] += weighted
                work[j, 1] += weighted * first_target
                work[j, 2] += weighted * z
                if head > 2:
                    for t in range(2, head):
                        work[j, 1 + t] += weighted * work[n, t]
                if full:
                    row = out[head + np.intp(j), head:]
                    for f in range(e, last):
                        row[columns[f]] += weighted * (values[f] - _entry(shift, columns[f], 0.0))
        for j in range(n):
            for t in range(head):
                out[t, head + j] += work[j, t + (t > 1)]
            if not full:
                out[head, head + j] += work[j, 2]
            for t in range(1 + head):
                work[j, t] = 0.0
