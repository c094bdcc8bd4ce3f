"""Coordinate descent for the lasso, on standardised columns.

It minimises ``f(u) + thresholds @ abs(u)``, where f is quadratic, is never negative, and has ones
on its Hessian's diagonal. An *operand* gives f's derivatives and keeps up with each move.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastgd._kernels.cholesky import delete, factor_columns, substitute
from fastgd._objective.penalty import soft_threshold
from fastgd._runtime.jit import entry_or, inlined, kernel, method, subroutine
from fastgd._types import EPS, Floats, Numbers

_ROUNDING = 64 * EPS  # of a derivative, as a share of the sizes of y and of the predictions' terms
_DAMPING = 1e-13  # added to the Hessian's diagonal, so that dependent columns can be factored
_NEWTON_SHARE = 12  # a Newton step on s slopes costs about s³ over this, in entries of a sweep

_derivative, _move = method("derivative"), method("move")
_factor_columns, _substitute = inlined(factor_columns), inlined(substitute)


class OnMatrix(NamedTuple):
    """The operand that holds f's Hessian and gradient."""

    hessian: Floats
    gradient: Floats

    def derivative(self, j: int, slope: float) -> float:
        return self.gradient[j]

    def move(self, j: int, change: float) -> None:
        gradient, row = self.gradient, self.hessian[j]
        for i in range(len(gradient)):
            gradient[i] += change * row[i]


class OnResiduals(NamedTuple):
    """The operand for standardised sparse columns in CSC form, which are centred only implicitly.

    The residuals are ``residuals[:-1] + residuals[-1]``, and their mean is 0 if ``means`` are not.
    """

    starts: Numbers
    rows: Numbers
    values: Floats
    means: Floats
    ridge: Floats  # each column's part of the diagonal that comes from the penalty
    shares: Floats | None  # of the weight, for each row, over their mean
    residuals: Floats

    def derivative(self, j: int, slope: float) -> float:
        total, m = 0.0, len(self.residuals) - 1
        for e in range(np.uintp(self.starts[j]), np.uintp(self.starts[j + 1])):
            i = np.uintp(self.rows[e])
            total += self.values[e] * self.residuals[i] * entry_or(self.shares, i, 1.0)
        return total / m + self.means[j] * self.residuals[m] + self.ridge[j] * slope

    def move(self, j: int, change: float) -> None:
        for e in range(np.uintp(self.starts[j]), np.uintp(self.starts[j + 1])):
            self.residuals[np.uintp(self.rows[e])] += change * self.values[e]
        self.residuals[-1] -= change * self.means[j]


@kernel
def sweep(operand: Any, u: Floats, thresholds: Floats, scale: float) -> tuple[float, int, float]:
    """Minimise along each coordinate in turn, with the thresholds times ``scale``.

    Returns the change in f, the number of slopes that moved, and the largest move.
    """
    change_in_f, moved, largest = 0.0, 0, 0.0
    for j in range(len(u)):
        derivative = _derivative(operand, j, u[j])
        slope = soft_threshold(u[j] - derivative, scale * thresholds[j])
        change = slope - u[j]
        if change:
            _move(operand, j, change)
            u[j] = slope
            change_in_f += change * (derivative + change / 2)
            moved += 1
            largest = max(largest, abs(change))
    return change_in_f, moved, largest


@kernel
def relative_gap(
    u: Floats, gradient: Floats, thresholds: Floats, scale: float, f: float, target_size: float
) -> float:
    """The duality gap, beyond what rounding explains, as a share of the cost.

    It bounds how far the cost is above its minimum. The dual point is the residuals, shrunk until
    no derivative is above its threshold.
    """
    rounding = target_size
    for j in range(len(u)):
        rounding += abs(u[j])
    rounding *= _ROUNDING
    shrinkage = 1.0
    for j in range(len(u)):
        allowed = scale * thresholds[j] + rounding
        if abs(gradient[j]) * shrinkage > allowed:
            shrinkage = allowed / abs(gradient[j])
    cost = max(f, EPS * rounding * rounding)
    gap = (1 - shrinkage) * (1 - shrinkage) * cost
    for j in range(len(u)):
        slack = (scale * thresholds[j] - 3 * rounding) * abs(u[j]) + shrinkage * u[j] * gradient[j]
        gap += max(slack, 0.0)
        cost += scale * thresholds[j] * abs(u[j])
    return gap / cost if gap else 0.0


class Newton(NamedTuple):
    """The buffers for a Newton step, padded as ``cholesky.py`` needs."""

    lower: Floats
    direction: Floats  # one row
    support: Numbers
    goal: Floats


_sweep, _relative_gap = inlined(sweep), inlined(relative_gap)


@kernel
def follow_path(
    operand: OnMatrix,
    u: Floats,
    thresholds: Floats,
    scales: Floats,
    f: float,
    target_size: float,
    tol: float,
    newton: Newton,
    work: int,
    solutions: Floats,
) -> tuple[int, float]:
    """Put in ``solutions`` the minimum for the thresholds times each of ``scales``, from ``u`` on.

    A minimum is reached when `relative_gap` is at most ``tol``. Returns how many were reached
    before about ``work`` multiplications were spent, and f at the new ``u``.

    Sweeps find which slopes are not zero, and their signs, but then crawl if columns correlate.
    So whenever they have cost as much as a Newton step would, one is taken.
    """
    n, credit = len(u), 0
    for p in range(len(scales)):
        while _relative_gap(u, operand.gradient, thresholds, scales[p], f, target_size) > tol:
            if work < 0:
                return p, f
            change, moved, _ = _sweep(operand, u, thresholds, scales[p])
            f += change
            size = 0
            for j in range(n):
                newton.support[size] = j
                size += u[j] != 0
            credit += n * (moved + 8)
            work -= 2 * n * (moved + 8)
            if credit * _NEWTON_SHARE > size * size * size:
                f += _newton_step(operand, u, thresholds, scales[p], newton, size)
                credit = 0
        for j in range(n):
            solutions[p, j] = u[j]
    return len(scales), f


@subroutine
def _newton_step(
    operand: OnMatrix, u: Floats, thresholds: Floats, scale: float, newton: Newton, size: int
) -> float:
    """Move to the minimum for these signs, and drop each slope that reaches 0 on the way.

    Returns the change in f.
    """
    (hessian, gradient), (lower, direction, support, goal) = operand, newton
    for a in range(size):
        for b in range(a):
            lower[a, b] = hessian[support[a], support[b]]
        lower[a, a] = 1 + _DAMPING
    if not _factor_columns(lower, size, 0, size):
        return 0.0
    for j in range(len(u)):
        goal[j] = u[j]
    remaining = 1.0  # the share of the first gradient that is left, in the slopes that are not 0
    while True:
        for a in range(size):
            j = support[a]
            direction[0, a] = -remaining * (
                gradient[j] + math.copysign(scale * thresholds[j], u[j])
            )
        _substitute(lower, size, direction)
        length, blocking = 1.0, -1
        for a in range(size):
            slope = goal[support[a]]
            if slope * (slope + length * direction[0, a]) < 0:
                length, blocking = -slope / direction[0, a], a
        for a in range(size):
            goal[support[a]] += length * direction[0, a]
        if blocking < 0:
            break
        goal[support[blocking]] = 0.0
        remaining *= 1 - length
        delete(lower, size, blocking)
        size -= 1
        for a in range(blocking, size):
            support[a] = support[a + 1]

    change_in_f = 0.0
    for j in range(len(u)):
        change = goal[j] - u[j]
        if change:
            change_in_f += change * (gradient[j] + change / 2)
            _move(operand, j, change)
            u[j] = goal[j]
    return change_in_f
