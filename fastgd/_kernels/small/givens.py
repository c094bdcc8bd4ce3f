"""Small fits from an R factor, for the groups and windows whose Gram matrix has too few digits.

The factor of ``Z = [1, y, X]`` is updated a row at a time by Givens rotations. It is triangular
once y is moved to the end, so its row 1 holds only the norm of the residuals. The solvers here find
it in the tile of ``work``, scaled so that the products of its rows from 1 on are the covariances.
"""

import math
from typing import Any, NamedTuple

from fastgd._kernels.loop import CONVERGED, NEEDS_PASS
from fastgd._kernels.simd import load, store
from fastgd._kernels.small.descent import Descent
from fastgd._kernels.small.fit import GRAM, NO_INTERCEPT, VECTORS
from fastgd._kernels.small.solution import (
    Solution,
    read_solution,
    sweep,
    take_about_zero,
    without_lane,
)
from fastgd._kernels.statistics import MEAN, MOMENT_ROWS, OFFSET, SHIFT, VARIANCE
from fastgd._objective.objective import Point
from fastgd._objective.scaling import Scaling
from fastgd._runtime.jit import subroutine, view
from fastgd._runtime.target import LANES
from fastgd._types import EPS, TINY, Floats

# The largest sums of variance inflation factors at which the slopes keep ten digits.
_MOST_INFLATION = 1e10
_MOST_INFLATION_IF_DEPENDENT = 1e6

# A column is dependent if the earlier ones leave no more of it than these shares of its mean and
# of its deviation. They are half of what `rank_tolerance` allows, and the rest is left to that.
_OF_MEAN, _OF_DEVIATION = 4 * EPS, 256 * EPS

_TIE_BREAK = 1e-12  # the root of a penalty that picks the shortest slopes, and does nothing else


@subroutine
def rotate_in(factor: Floats, width: int, row: Floats) -> None:
    """Add ``np.outer(row, row)`` to ``factor.T @ factor``. This leaves the row as zeros."""
    for step in range(width):
        p = 0 if step == 0 else 1 if step == width - 1 else step + 1
        square = factor[p, p] * factor[p, p] + row[p] * row[p]
        if row[p] != 0 and square > TINY:
            length = math.sqrt(square)
            cosine, sine = factor[p, p] / length, row[p] / length
            for j in range(0, width, LANES):
                kept, new = load(factor, p, j, 1), load(row, 0, j, 1)
                store(factor, p, j, kept * cosine + new * sine)
                store(row, 0, j, without_lane(new * cosine - kept * sine, p - j))
        elif row[p] != 0:
            row[p] = 0.0


class SolutionOnFactor(Solution):
    """A solver that also takes near-perfect fits, and correlated or exactly dependent columns."""

    def fit(
        self,
        intercept: int,
        moments: Floats,
        gram: Floats,
        work: Floats,
        theta: Floats,
        history: Floats,
    ) -> tuple[int, int, float]:
        width, size = moments.shape[1], len(gram)
        factor = view(work, GRAM + size, 0, (width, size))
        row, dropped = view(work, VECTORS, 0, (size,)), view(work, VECTORS + 1, 0, (width,))
        if intercept == NO_INTERCEPT:
            for j in range(1, width):
                row[j] = moments[MEAN, j]
            rotate_in(factor, width, row)
            take_about_zero(moments)

        dependent = _drop_dependent_columns(factor, moments, self.l2, row, dropped)
        residual = factor[1, 1]
        if self.l2 or dependent:
            for j in range(2, width):
                variance = moments[VARIANCE, j]
                if variance > 0:
                    row[j] = math.sqrt(self.l2) if self.l2 else _TIE_BREAK * math.sqrt(variance)
                    rotate_in(factor, width, row)
        if self.l2:
            residual = factor[1, 1]
        for j in range(2, width):
            if moments[VARIANCE, j] > 0:
                sweep(factor, width, j)
        rounding = read_solution(factor, moments, self.precision, theta)

        inflation = 0.0  # X's block of the factor is now its inverse
        for i in range(2, width):
            for j in range(i, width):
                if not dropped[j]:
                    inflation += factor[i, j] * (moments[VARIANCE, i] + self.l2) * factor[i, j]
        precise = inflation <= (_MOST_INFLATION_IF_DEPENDENT if dependent else _MOST_INFLATION)
        return (
            CONVERGED if precise and inflation * rounding < 1 else NEEDS_PASS,
            1,
            residual * residual / 2,
        )


@subroutine
def _drop_dependent_columns(
    factor: Floats, moments: Floats, l2: float, row: Floats, dropped: Floats
) -> bool:
    """Empty the row of each column that is constant or, with no penalty, depends on earlier ones.

    Such a row's pivot is only rounding, so the rest of it belongs to the later rows. This marks
    those columns in ``dropped``, and returns whether any of them varies.
    """
    width, dependent = len(dropped), False
    for j in range(2, width):
        deviation = math.sqrt(moments[VARIANCE, j])
        noise = _OF_MEAN * abs(moments[MEAN, j]) + _OF_DEVIATION * deviation
        dropped[j] = deviation == 0 or (l2 == 0 and abs(factor[j, j]) <= noise)
        if dropped[j]:
            dependent |= deviation > 0
            for i in range(1, width):
                row[i] = 0.0 if i == j else factor[j, i]
                factor[j, i] = 0.0
                if deviation == 0:
                    factor[i, j] = 0.0
            rotate_in(factor, width, row)
    return dependent


class DescentOnFactor(Descent):
    """A solver whose costs keep their digits, however small they become."""

    def oracle(
        self, zero: Point, scaling: Scaling, gram: Floats, work: Floats, state: Floats
    ) -> Any:
        width = 2 + len(scaling.mean)
        moments, factor = (
            view(work, 0, 0, (MOMENT_ROWS, width)),
            view(work, GRAM + len(gram), 0, (width, len(gram))),
        )
        return ByFactor(factor, scaling.shifted_mean, moments[SHIFT, 1], moments[OFFSET, 1])


class ByFactor(NamedTuple):
    """A gradient oracle that makes a pass over the rows of an R factor."""

    factor: Floats
    mean: Floats  # of the columns that the slopes multiply
    y_shift: float  # these two add up to the mean of y
    y_offset: float

    def evaluate(self, workspace: None, point: Point) -> bool:
        factor, mean, y_shift, y_offset = self
        theta, cost, gradient = point
        mean_residual = theta[0, 0] - y_shift - y_offset
        for j in range(len(mean)):
            mean_residual += mean[j] * theta[0, 1 + j]
        cost[0] = mean_residual * mean_residual / 2
        gradient[0, 0] = mean_residual
        for j in range(len(mean)):
            gradient[0, 1 + j] = mean[j] * mean_residual
        for i in range(1, len(factor)):
            residual = -factor[i, 1]
            for j in range(len(mean)):
                residual += factor[i, 2 + j] * theta[0, 1 + j]
            cost[0] += residual * residual / 2
            for j in range(len(mean)):
                gradient[0, 1 + j] += factor[i, 2 + j] * residual
        return True
