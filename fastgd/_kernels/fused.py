"""The fused pass over dense data: the residuals, cost and gradient from one read of X.

For each target t, every kernel here computes::

    r = theta[t, 0] + (X - shift) @ theta[t, 1:] - y[t]
    residuals[t] = r
    out[t] += [w @ (2 * ρ(r)), w @ ρ′(r), *((w * ρ′(r)) @ (X - shift))]

where ρ is the loss. For squared error, ``2 * ρ(r)`` is ``r**2`` and ``ρ′(r)`` is ``r``.

The kernels differ in the order in which they read X. Each takes ``LANES`` rows at a time, so
X must have at least that many. Where the rows or columns run out before a register is full, the
last load starts earlier, and the lanes that were already counted are masked.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
from fastgd._objective.loss import Loss
from fastgd._runtime.jit import method, subroutine
from fastgd._runtime.target import LANES
from fastgd._types import Floats, Numbers

_AHEAD = 512  # how many numbers ahead to prefetch: far enough to hide a trip to memory
_HALF_BLOCK = LANES * LANES // 2  # each of the two sweeps over some rows prefetches half the next

_HALF = LANES // 2

_add_rows = method("add_rows")
_evaluate_loss = method("evaluate")


class FusedPass(NamedTuple):
    """The job. ``y``, ``w``, ``shift`` and ``residuals`` may each be None."""

    X: Any  # as Narrow, RowMajor or ColumnMajor
    loss: Loss
    y: Numbers | None
    w: Floats | None
    shift: Floats | None
    theta: Floats
    residuals: Floats | None
    height: int  # of a strip: rows that stay in the cache while each target reads them
    with_gradient: int  # if false, the kernels that would sweep again for it leave it out

    def run(
        self, part: int, parts: int, start: int, stop: int, out: Floats, scratch: Floats
    ) -> None:
        strips = (stop - start) // self.height + 1
        height = ((stop - start) // strips // LANES + 1) * LANES  # equal strips
        for top in range(start, stop, height):
            for t in range(len(self.theta)):
                _add_rows(self.X, self, t, top, min(top + height, stop), out[t], scratch)


@subroutine
def _losses(job: FusedPass, t: int, i: int, products: Any, top: int, stop: int) -> tuple[Any, Any]:
    """Twice the weighted loss of ``LANES`` rows from ``i``, and its weighted derivative.

    ``products`` is those rows times the slopes. Rows outside ``top:stop`` give zeros.
    """
    # The intercept and y may both be huge, so they cancel before the products are added.
    residual = zeros(1) + job.theta[t, 0] - load(job.y, t, i, 1) + products
    store(job.residuals, t, i, residual)
    return _evaluate_loss(job.loss, keep(residual, top - i, stop - i), load(job.w, 0, i, 1))


class Narrow(NamedTuple):
    """X with so few columns that each can have a register. It is compiled for each width."""

    XT: Numbers
    columns: Sequence[int]  # a tuple as long as X is wide

    def add_rows(
        self, job: FusedPass, t: int, start: int, stop: int, out: Floats, scratch: Floats
    ) -> None:
        XT, n = self
        slopes = load_column(job.theta, t, 1, n)
        shift = load_column(job.shift, 0, 0, n)
        loss_sums, derivative_sums, gradient = zeros(1), zeros(1), zeros(n)
        for top in range(start, stop, LANES):
            i = min(top, XT.shape[1] - LANES)
            prefetch(XT, 0, i + 2 * _AHEAD // len(n), n, LANES)
            prefetch(job.y, t, i + _AHEAD, 1, LANES)
            x = load(XT, 0, i, n) - shift
            losses, derivatives = _losses(job, t, i, column_sums(x * slopes), top, stop)
            loss_sums += losses
            derivative_sums += derivatives
            gradient += x * derivatives
        store(scratch, 0, 0, row_sums(gradient))
        out[0] += total(loss_sums)
        out[1] += total(derivative_sums)
        for j in range(len(n)):
            out[2 + j] += scratch[j // LANES, j % LANES]


class AnyWidth(NamedTuple):
    """Small X, one column at a time. It is slower than `Narrow`, but is compiled only once."""

    XT: Numbers

    def add_rows(
        self, job: FusedPass, t: int, start: int, stop: int, out: Floats, scratch: Floats
    ) -> None:
        XT = self.XT
        n, m = XT.shape
        loss_sums, derivative_sums = zeros(1), zeros(1)
        for j in range(n):
            store(scratch, j, 0, zeros(1))
        for top in range(start, stop, LANES):
            i = min(top, m - LANES)
            products = zeros(1)
            for j in range(n):
                x = load(XT, j, i, 1) - load_column(job.shift, 0, j, 1)
                store(scratch, n + j, 0, x)
                products += x * job.theta[t, 1 + j]
            losses, derivatives = _losses(job, t, i, products, top, stop)
            loss_sums += losses
            derivative_sums += derivatives
            for j in range(n):
                store(
                    scratch, j, 0, load(scratch, j, 0, 1) + load(scratch, n + j, 0, 1) * derivatives
                )
        out[0] += total(loss_sums)
        out[1] += total(derivative_sums)
        for j in range(n):
            out[2 + j] += total(load(scratch, j, 0, 1))


class RowMajor(NamedTuple):
    """Row-major X. Each group of rows is swept for its residuals, and again for the gradient.

    The second sweep finds the rows in the cache.
    """

    X: Numbers

    def add_rows(
        self, job: FusedPass, t: int, start: int, stop: int, out: Floats, scratch: Floats
    ) -> None:
        X, shift = self.X, job.shift
        m, n = X.shape
        # The gradient of the last LANES columns stays in a register, and the rest in scratch[0].
        last = n - LANES
        seen = -n % LANES  # of those last columns, how many the loops before them also cover
        last_slopes = keep(load(job.theta, t, 1 + last, 1), seen, LANES)
        loss_sums, derivative_sums, last_gradient = zeros(1), zeros(1), zeros(1)
        for j in range(0, last, LANES):
            store(scratch, 0, j, zeros(1))
        targets = len(job.theta)
        # The prefetches run `ahead` numbers past the group's start, and advance by `pace`.
        pace = -(-_HALF_BLOCK // targets)
        for top in range(start, stop, LANES):
            i = min(top, m - LANES)
            ahead = LANES * n + 2 * _AHEAD
            if targets > 1:  # each target prefetches its own share of the next strip
                ahead = (stop - i) * n + (t * (stop - start) + top - start) * n // targets
            last_x = load(X, i, last, LANES) - load(shift, 0, last, 1)
            products = last_x * last_slopes
            for j in range(0, last, LANES):
                prefetch(X, i, ahead, 1, _HALF_BLOCK)
                ahead += pace
                if not job.with_gradient:  # there is no second sweep to prefetch the other half
                    prefetch(X, i, ahead, 1, _HALF_BLOCK)
                    ahead += pace
                x = load(X, i, j, LANES) - load(shift, 0, j, 1)
                products += x * load(job.theta, t, 1 + j, 1)
            prefetch(X, i, ahead, 1, _HALF_BLOCK)
            losses, derivatives = _losses(job, t, i, row_sums(products), top, stop)
            loss_sums += losses
            derivative_sums += derivatives
            row_factors = transpose(derivatives)
            last_gradient += column_sums(last_x * row_factors)
            for j in range(0, last if job.with_gradient else 0, LANES):
                ahead += pace
                prefetch(X, i, ahead, 1, _HALF_BLOCK)
                x = load(X, i, j, LANES) - load(shift, 0, j, 1)
                store(scratch, 0, j, load(scratch, 0, j, 1) + column_sums(x * row_factors))
            prefetch(X, i, ahead + pace, 1, _HALF_BLOCK)
        out[0] += total(loss_sums)
        out[1] += total(derivative_sums)
        for j in range(0, last, LANES):
            store(out, 0, 2 + j, load(out, 0, 2 + j, 1) + load(scratch, 0, j, 1))
        store(out, 0, 2 + last, load(out, 0, 2 + last, 1) + keep(last_gradient, seen, LANES))


class ColumnMajor(NamedTuple):
    """Column-major X. A strip of rows is swept for its residuals, and again for the gradient."""

    XT: Numbers

    def add_rows(
        self, job: FusedPass, t: int, start: int, stop: int, out: Floats, scratch: Floats
    ) -> None:
        XT = self.XT
        n, m = XT.shape
        rows = stop - start
        for r in range(0, rows, LANES):
            store(scratch, 0, r, zeros(1))
        for left in range(0, n, LANES):
            j = min(left, n - LANES)
            slopes = transpose(keep(load(job.theta, t, 1 + j, 1), left - j, LANES))
            shift = load_column(job.shift, 0, j, LANES)
            for r in range(0, rows, LANES):
                # Each sweep prefetches the next strip of half of the columns.
                if job.with_gradient:
                    prefetch(XT, j, stop + r, _HALF, LANES)
                else:
                    prefetch(XT, j + LANES, start + r, LANES, LANES)
                x = load(XT, j, min(start + r, m - LANES), LANES) - shift
                store(scratch, 0, r, load(scratch, 0, r, 1) + column_sums(x * slopes))
        loss_sums, derivative_sums = zeros(1), zeros(1)
        for r in range(0, rows, LANES):
            i = min(start + r, m - LANES)
            losses, derivatives = _losses(job, t, i, load(scratch, 0, r, 1), start + r, stop)
            loss_sums += losses
            derivative_sums += derivatives
            store(scratch, 0, r, derivatives)
        out[0] += total(loss_sums)
        out[1] += total(derivative_sums)
        for left in range(0, n if job.with_gradient else 0, LANES):
            j = min(left, n - LANES)
            shift = load_column(job.shift, 0, j, LANES)
            gradient = zeros(LANES)
            for r in range(0, rows, LANES):
                prefetch(XT, j + _HALF, stop + r, _HALF, LANES)
                x = load(XT, j, min(start + r, m - LANES), LANES) - shift
                gradient += x * load(scratch, 0, r, 1)
            new = keep(row_sums(gradient), left - j, LANES)
            store(out, 0, 2 + j, load(out, 0, 2 + j, 1) + new)
