"""The gradient oracle for sparse batches, whose steps cost their entries and not the columns.

With momentum or a ridge, every slope moves at every step. But a step is linear in a slope's state
``s = (θ, v)`` and in its part g of the batch's gradient, and is the same for all slopes::

    s ← M s + u g

So each state is kept as ``P b``, where P is the product of the Ms so far, and a step changes b only
where g is not 0. The ordinary loop finds P and u. It runs on the intercept and on three probes: two
slopes that no row touches, whose states are P's columns, and one that starts each step from 0 with
a gradient of 1, whose state is then u.

Before P becomes too near singular to invert, an *era* ends and P starts again from the identity.
Each b notes its era, and is brought up to date when a row next needs it.
"""

from typing import NamedTuple

import numpy as np

from fastgd._kernels.batches import Batches, Shuffled, next_batch, next_row
from fastgd._kernels.simd import prefetch
from fastgd._objective.loss import Loss
from fastgd._objective.objective import Point
from fastgd._runtime.jit import entry_or, method, subroutine
from fastgd._types import Floats, Numbers

INTERCEPT, FIRST, SECOND, UNIT = range(4)  # the loop's parameters; the last three are the probes
ERA, PENDING_FIRST, PENDING_STOP = range(3)  # the counters

# An era ends when P's determinant falls below this, since the rounding error of the penalty grows
# as 1 / determinant².
_LEAST_DETERMINANT = 0.01

_evaluate_loss = method("evaluate")


class Slopes(NamedTuple):
    """Every slope's state."""

    entries: Floats  # for each target and column: the two numbers of b, and its era
    maps: Floats  # for each era, the 2 × 2 matrix that brings its b up to date
    squares: Floats  # for each target, the sums of b₀², b₀b₁ and b₁², which give the penalty
    counters: Numbers
    held: int  # a column whose slope stays 0, or −1


class ByLazySlopes(NamedTuple):
    """Gives the next batch's J, with its penalty. It declines when it needs more rows."""

    data: Shuffled  # of `SparseRows` with no shift
    batches: Batches
    loss: Loss
    l2: float
    slopes: Slopes
    velocity: Floats  # the update rule's
    derivatives: Floats  # of the loss, for each target and each row of the pending batch

    def evaluate(self, workspace: None, point: Point) -> bool:
        data, batches, loss, l2, slopes, velocity, derivatives = self
        (starts, columns, values, _), (theta, cost, gradient) = data.rows, point
        _finish_step(self, theta)
        first, stop = next_batch(batches, len(data.order))
        slopes.counters[PENDING_FIRST], slopes.counters[PENDING_STOP] = first, stop
        if first == stop:
            return False

        share, p, q = 1 / ((stop - first) * batches.mean_weight), theta[0, FIRST], theta[0, SECOND]
        for t in range(len(theta)):
            entries, squares = slopes.entries[t], slopes.squares[t]
            loss_sum = derivative_sum = 0.0
            for position in range(first, stop):
                i = next_row(data, position)
                following = data.order[min(position + 1, len(data.order) - 1)]
                for e in range(np.uintp(starts[following]), np.uintp(starts[following + 1])):
                    prefetch(entries, np.intp(columns[e]), 0, 1, 1)
                residual = theta[t, INTERCEPT] - data.y[t, i]
                for e in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
                    b0, b1 = _present(slopes, entries, columns[e])
                    residual += values[e] * (p * b0 + q * b1)
                weight = share * entry_or(data.w, i, 1.0)
                row_loss, derivative = _evaluate_loss(loss, residual, weight)
                derivatives[t, position - first] = derivative
                loss_sum += row_loss
                derivative_sum += derivative
            square = p * p * squares[0] + 2 * p * q * squares[1] + q * q * squares[2]
            cost[t] = (loss_sum + l2 * square) / 2
            gradient[t, INTERCEPT] = derivative_sum
        gradient[0, FIRST], gradient[0, SECOND], gradient[0, UNIT] = l2 * p, l2 * q, 1.0
        theta[0, UNIT] = velocity[0, UNIT] = 0.0
        return True


@subroutine
def _present(slopes: Slopes, entries: Floats, j: int) -> tuple[float, float]:
    """Column j's b in the present era."""
    b0, b1, maps, era = entries[j, 0], entries[j, 1], slopes.maps, np.uintp(np.intp(entries[j, 2]))
    return maps[era, 0, 0] * b0 + maps[era, 0, 1] * b1, maps[era, 1, 0] * b0 + maps[era, 1, 1] * b1


@subroutine
def _finish_step(oracle: ByLazySlopes, theta: Floats) -> None:
    """Add ``P⁻¹ u g`` to each b that the pending batch touches, now that the probes have moved."""
    data, _, _, l2, slopes, v, derivatives = oracle
    starts, columns, values, _ = data.rows
    determinant = theta[0, FIRST] * v[0, SECOND] - theta[0, SECOND] * v[0, FIRST]
    if abs(determinant) < _LEAST_DETERMINANT:
        _end_era(slopes, theta, v)
        determinant = 1.0
    u0 = (v[0, SECOND] * theta[0, UNIT] - theta[0, SECOND] * v[0, UNIT]) / determinant
    u1 = (theta[0, FIRST] * v[0, UNIT] - v[0, FIRST] * theta[0, UNIT]) / determinant

    counters = slopes.counters
    era, first, stop = counters[ERA], counters[PENDING_FIRST], counters[PENDING_STOP]
    for t in range(len(theta)):
        entries = slopes.entries[t]
        s00 = s01 = s11 = 0.0  # the changes in the squares
        for position in range(first, stop):
            i = data.order[position]
            for e in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
                j, g = columns[e], values[e] * derivatives[t, position - first]
                if np.intp(j) != slopes.held:
                    b0, b1 = _present(slopes, entries, j)
                    d0, d1 = u0 * g, u1 * g
                    entries[j, 0], entries[j, 1], entries[j, 2] = b0 + d0, b1 + d1, era
                    s00 += d0 * (b0 + b0 + d0)
                    s01 += d0 * (b1 + d1) + d1 * b0
                    s11 += d1 * (b1 + b1 + d1)
        if l2:
            slopes.squares[t, 0] += s00
            slopes.squares[t, 1] += s01
            slopes.squares[t, 2] += s11


@subroutine
def _end_era(slopes: Slopes, theta: Floats, v: Floats) -> None:
    """Take P into the maps, and start it again. If the maps are used up, update every b."""
    entries, maps, squares, counters, _ = slopes
    p, q, r, s = theta[0, FIRST], theta[0, SECOND], v[0, FIRST], v[0, SECOND]
    theta[0, FIRST], theta[0, SECOND], v[0, FIRST], v[0, SECOND] = 1.0, 0.0, 0.0, 1.0
    for era in range(counters[ERA] + 1):
        for c in range(2):
            top, bottom = maps[era, 0, c], maps[era, 1, c]
            maps[era, 0, c], maps[era, 1, c] = p * top + q * bottom, r * top + s * bottom
    for t in range(len(squares)):
        s00, s01, s11 = squares[t, 0], squares[t, 1], squares[t, 2]
        squares[t, 0] = p * p * s00 + 2 * p * q * s01 + q * q * s11
        squares[t, 1] = p * r * s00 + (p * s + q * r) * s01 + q * s * s11
        squares[t, 2] = r * r * s00 + 2 * r * s * s01 + s * s * s11

    era = counters[ERA] = (counters[ERA] + 1) % len(maps)
    if era == 0:
        for t in range(len(entries)):
            for j in range(entries.shape[1]):
                entries[t, j, 0], entries[t, j, 1] = _present(slopes, entries[t], j)
                entries[t, j, 2] = 0.0
    maps[era, 0, 0], maps[era, 0, 1], maps[era, 1, 0], maps[era, 1, 1] = 1.0, 0.0, 0.0, 1.0
