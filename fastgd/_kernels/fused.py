"""Residual, cost and gradient from one pass over dense data.

For each target t, every kernel here computes::

    r = theta[t, 0] + (X - shift) @ theta[t, 1:] - y[t]
    residuals[t] = r
    out[t] += [w @ r**2, w @ r, *(w * r @ (X - shift))]

They differ in how they walk memory. X has at least ``LANES`` rows. Where rows or columns
run out before a register is full, the last load steps back and masks what it has seen.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fastgd._kernels.jit import method, subroutine
from fastgd._kernels.simd import (
    column_sums,
    keep,
    load,
    load_column,
    prefetch,
    row_sums,
    store,
    total,
    transpose,
    zeros,
)
from fastgd._kernels.target import LANES
from fastgd._types import Floats, Numbers

_AHEAD = 512  # how many numbers ahead to prefetch: far enough to hide a trip to memory
_HALF_BLOCK = LANES * LANES // 2  # each of a row group's two sweeps prefetches half of the next

_add_rows = method("add_rows")


class FusedPass(NamedTuple):
    """The job. ``y``, ``w``, ``shift`` and ``residuals`` may each be None."""

    walk: Any  # Narrow, RowMajor or ColumnMajor
    y: Numbers | None
    w: Floats | None
    shift: Floats | None
    theta: Floats
    residuals: Floats | None
    height: int  # rows that stay in cache while each target takes its turn

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, work: Floats) -> None:
        strips = (stop - start) // self.height + 1
        height = ((stop - start) // strips // LANES + 1) * LANES  # evenly: no sliver at the end
        for top in range(start, stop, height):
            for t in range(len(self.theta)):
                _add_rows(self.walk, self, t, top, min(top + height, stop), out[t], work)


@subroutine
def _weigh(job: FusedPass, t: int, i: int, products: Any, top: int, stop: int) -> tuple[Any, Any]:
    """The residuals of the row group at ``i``, and the same weighted and cut to ``top:stop``."""
    residual = zeros(1) + job.theta[t, 0] - load(job.y, t, i, 1) + products  # large terms first
    store(job.residuals, t, i, residual)
    return residual, keep(residual * load(job.w, 0, i, 1), top - i, stop - i)


class Narrow(NamedTuple):
    """Few columns, in any layout: each gets a register, and the width is compiled in."""

    XT: Numbers
    columns: Sequence[int]  # a tuple as long as X is wide

    def add_rows(
        self, job: FusedPass, t: int, start: int, stop: int, out: Floats, work: Floats
    ) -> None:
        XT, n = self
        slopes = load_column(job.theta, t, 1, n)
        shift = load_column(job.shift, 0, 0, n)
        squares, sums, gradient = zeros(1), zeros(1), zeros(n)
        for top in range(start, stop, LANES):
            i = min(top, XT.shape[1] - LANES)
            prefetch(XT, 0, i + 2 * _AHEAD // len(n), n, LANES)
            prefetch(job.y, t, i + _AHEAD, 1, LANES)
            x = load(XT, 0, i, n) - shift
            residual, weighted = _weigh(job, t, i, column_sums(x * slopes), top, stop)
            squares += weighted * residual
            sums += weighted
            gradient += x * weighted
        store(work, 0, 0, row_sums(gradient))
        out[0] += total(squares)
        out[1] += total(sums)
        for j in range(len(n)):
            out[2 + j] += work[j // LANES, j % LANES]


class RowMajor(NamedTuple):
    """Long rows: a group of them gives its residuals, and then its gradient from the cache."""

    X: Numbers

    def add_rows(
        self, job: FusedPass, t: int, start: int, stop: int, out: Floats, work: Floats
    ) -> None:
        X, shift = self.X, job.shift
        m, n = X.shape
        last = n - LANES  # the last columns stay in registers; the others' sums go to work[0]
        seen = -n % LANES
        last_slopes = keep(load(job.theta, t, 1 + last, 1), seen, LANES)
        squares, sums, last_gradient = zeros(1), zeros(1), zeros(1)
        for j in range(0, last, LANES):
            store(work, 0, j, zeros(1))
        targets = len(job.theta)
        pace = -(-_HALF_BLOCK // targets)
        for top in range(start, stop, LANES):
            i = min(top, m - LANES)
            ahead = LANES * n + 2 * _AHEAD
            if targets > 1:  # each fetches its share of the next strip
                ahead = (stop - i) * n + (t * (stop - start) + top - start) * n // targets
            last_x = load(X, i, last, LANES) - load(shift, 0, last, 1)
            products = last_x * last_slopes
            for j in range(0, last, LANES):
                prefetch(X, i, ahead, 1, _HALF_BLOCK)
                ahead += pace
                x = load(X, i, j, LANES) - load(shift, 0, j, 1)
                products += x * load(job.theta, t, 1 + j, 1)
            prefetch(X, i, ahead, 1, _HALF_BLOCK)
            residual, weighted = _weigh(job, t, i, row_sums(products), top, stop)
            squares += weighted * residual
            sums += weighted
            weighted_rows = transpose(weighted)
            last_gradient += column_sums(last_x * weighted_rows)
            for j in range(0, last, LANES):
                ahead += pace
                prefetch(X, i, ahead, 1, _HALF_BLOCK)
                x = load(X, i, j, LANES) - load(shift, 0, j, 1)
                store(work, 0, j, load(work, 0, j, 1) + column_sums(x * weighted_rows))
            prefetch(X, i, ahead + pace, 1, _HALF_BLOCK)
        out[0] += total(squares)
        out[1] += total(sums)
        for j in range(0, last, LANES):
            store(out, 0, 2 + j, load(out, 0, 2 + j, 1) + load(work, 0, j, 1))
        store(out, 0, 2 + last, load(out, 0, 2 + last, 1) + keep(last_gradient, seen, LANES))


class ColumnMajor(NamedTuple):
    """Long columns: one sweep across a strip of rows for residuals, one for the gradient."""

    XT: Numbers

    def add_rows(
        self, job: FusedPass, t: int, start: int, stop: int, out: Floats, work: Floats
    ) -> None:
        XT = self.XT
        n, m = XT.shape
        rows = stop - start
        for r in range(0, rows, LANES):
            store(work, 0, r, zeros(1))
        for left in range(0, n, LANES):
            j = min(left, n - LANES)
            slopes = transpose(keep(load(job.theta, t, 1 + j, 1), left - j, LANES))
            shift = load_column(job.shift, 0, j, LANES)
            for r in range(0, rows, LANES):
                x = load(XT, j, min(start + r, m - LANES), LANES) - shift
                store(work, 0, r, load(work, 0, r, 1) + column_sums(x * slopes))
        squares, sums = zeros(1), zeros(1)
        for r in range(0, rows, LANES):
            i = min(start + r, m - LANES)
            residual, weighted = _weigh(job, t, i, load(work, 0, r, 1), start + r, stop)
            squares += weighted * residual
            sums += weighted
            store(work, 0, r, weighted)
        out[0] += total(squares)
        out[1] += total(sums)
        for left in range(0, n, LANES):
            j = min(left, n - LANES)
            shift = load_column(job.shift, 0, j, LANES)
            gradient = zeros(LANES)
            for r in range(0, rows, LANES):
                prefetch(XT, j, stop + r, LANES, LANES)  # the next strip
                x = load(XT, j, min(start + r, m - LANES), LANES) - shift
                gradient += x * load(work, 0, r, 1)
            new = keep(row_sums(gradient), left - j, LANES)
            store(out, 0, 2 + j, load(out, 0, 2 + j, 1) + new)
