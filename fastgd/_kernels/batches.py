"""The gradient oracle for steps on batches of rows, which it reads in place and in any order.

The rows of X are a `DenseRows` or a `SparseRows`, with these methods for a row x less the shift::

    product(i, theta, t)            # x @ theta[t, 1:]
    add(i, factor, gradient, t)     # gradient[t, 1:] += factor * x
    prefetch(order, position)       # for a row that comes a little later
"""

from typing import Any, NamedTuple

import numpy as np

from fastgd._kernels.simd import load, prefetch, store, total, zeros
from fastgd._objective.loss import Loss
from fastgd._objective.objective import Point
from fastgd._runtime.jit import entry_or, method, subroutine
from fastgd._runtime.target import LANES
from fastgd._types import Floats, Numbers

POSITION, LEFT_IN_EPOCH = range(2)  # the entries of a cursor

_AHEAD = 12  # how many rows ahead to prefetch: far enough to hide a trip to memory
_MOST_PREFETCHED = 256  # numbers of a row; the processor follows a longer one by itself

_product, _add, _prefetch = method("product"), method("add"), method("prefetch")
_evaluate_loss = method("evaluate")


@subroutine
def _row_ahead(order: Numbers, position: int, by: int) -> int:
    return order[np.uintp(min(position + by, len(order) - 1))]


class DenseRows(NamedTuple):
    X: Numbers
    shift: Floats | None
    per_line: int  # how many of a row's numbers share a cache line

    def product(self, i: int, theta: Floats, t: int) -> float:
        X, shift, _ = self
        whole, sums, rest = X.shape[1] // LANES * LANES, zeros(1), 0.0
        for j in range(0, whole, LANES):
            sums += (load(X, i, j, 1) - load(shift, 0, j, 1)) * load(theta, t, 1 + j, 1)
        for j in range(whole, X.shape[1]):
            rest += (X[np.uintp(i), j] - entry_or(shift, j, 0.0)) * theta[t, 1 + j]
        return total(sums) + rest

    def add(self, i: int, factor: float, gradient: Floats, t: int) -> None:
        X, shift, _ = self
        whole = X.shape[1] // LANES * LANES
        for j in range(0, whole, LANES):
            x = load(X, i, j, 1) - load(shift, 0, j, 1)
            store(gradient, t, 1 + j, load(gradient, t, 1 + j, 1) + x * factor)
        for j in range(whole, X.shape[1]):
            gradient[t, 1 + j] += (X[np.uintp(i), j] - entry_or(shift, j, 0.0)) * factor

    def prefetch(self, order: Numbers, position: int) -> None:
        i, last, j = _row_ahead(order, position, _AHEAD), self.X.shape[1] - 1, 0
        while j < min(last, _MOST_PREFETCHED):
            prefetch(self.X, i, j, 1, 1)
            j += self.per_line
        prefetch(self.X, i, last, 1, 1)


class SparseRows(NamedTuple):
    """As in ``sparse.py``, the indices are unsigned and only stored entries are shifted."""

    starts: Numbers
    columns: Numbers
    values: Numbers
    shift: Floats | None

    def product(self, i: int, theta: Floats, t: int) -> float:
        (starts, columns, values, shift), slopes, product = self, theta[t, 1:], 0.0
        for e in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            product += (values[e] - entry_or(shift, columns[e], 0.0)) * slopes[columns[e]]
        return product

    def add(self, i: int, factor: float, gradient: Floats, t: int) -> None:
        (starts, columns, values, shift), sums = self, gradient[t, 1:]
        for e in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            sums[columns[e]] += (values[e] - entry_or(shift, columns[e], 0.0)) * factor

    def prefetch(self, order: Numbers, position: int) -> None:
        prefetch(self.starts, 0, _row_ahead(order, position, _AHEAD), 1, 1)
        i = _row_ahead(order, position, _AHEAD // 3)
        first = np.intp(self.starts[i])
        for e in range(first, min(np.intp(self.starts[i + 1]), first + _MOST_PREFETCHED) + 7, 8):
            prefetch(self.columns, 0, e, 1, 1)
            prefetch(self.values, 0, e, 1, 1)


class Shuffled(NamedTuple):
    """Some whole batches of rows, which are to be taken in this ``order``."""

    rows: Any
    y: Numbers
    w: Floats | None
    order: Numbers
    centre: Floats  # a further shift, which applies to implicit zeros too; or empty


class Batches(NamedTuple):
    """How the rows are cut into batches, and which is next."""

    size: int
    epoch: int  # in rows
    mean_weight: float
    cursor: Numbers


@subroutine
def next_batch(batches: Batches, available: int) -> tuple[int, int]:
    """The bounds of its place in the order, which are equal if the order has been used up."""
    cursor = batches.cursor
    first, left = cursor[POSITION], cursor[LEFT_IN_EPOCH]
    length = min(batches.size, left, available - first)
    cursor[POSITION] = first + length
    cursor[LEFT_IN_EPOCH] = batches.epoch if length == left else left - length
    return first, first + length


@subroutine
def next_row(data: Shuffled, position: int) -> int:
    """The row at this place in the order. Later rows are started on their way to the cache."""
    later = _row_ahead(data.order, position, _AHEAD)
    prefetch(data.y, 0, later, 1, 1)
    prefetch(data.w, 0, later, 1, 1)
    _prefetch(data.rows, data.order, position)
    return data.order[np.uintp(position)]


class ByBatch(NamedTuple):
    """Gives the next batch's cost and gradient. It declines when it needs more rows."""

    data: Shuffled
    batches: Batches
    loss: Loss

    def evaluate(self, workspace: None, point: Point) -> bool:
        (data, batches, loss), (theta, cost, gradient) = self, point
        first, stop = next_batch(batches, len(data.order))
        if first == stop:
            return False
        share = 1 / ((stop - first) * batches.mean_weight)
        for t in range(len(theta)):
            intercept, loss_sum, derivative_sum = theta[t, 0], 0.0, 0.0
            for j in range(1, gradient.shape[1]):
                gradient[t, j] = 0.0
            for j in range(len(data.centre)):
                intercept -= theta[t, 1 + j] * data.centre[j]
            for position in range(first, stop):
                i = next_row(data, position)
                residual = intercept - data.y[t, np.uintp(i)] + _product(data.rows, i, theta, t)
                weight = share * entry_or(data.w, i, 1.0)
                row_loss, derivative = _evaluate_loss(loss, residual, weight)
                loss_sum += row_loss
                derivative_sum += derivative
                _add(data.rows, i, derivative, gradient, t)
            cost[t], gradient[t, 0] = loss_sum / 2, derivative_sum
            for j in range(len(data.centre)):
                gradient[t, 1 + j] -= derivative_sum * data.centre[j]
        return True
