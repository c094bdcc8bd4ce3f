"""The minimum of J for a small problem, by the sweep operator on its covariances."""

from typing import Any, NamedTuple

from fastgd._kernels.loop import CONVERGED, NEEDS_PASS
from fastgd._kernels.simd import keep, load, store, zeros
from fastgd._kernels.small.fit import NO_INTERCEPT
from fastgd._kernels.statistics import MEAN, OFFSET, SHIFT, VARIANCE
from fastgd._runtime.jit import subroutine
from fastgd._runtime.target import LANES
from fastgd._types import Floats

_MOST_INFLATION = 200  # the mean variance inflation factor beyond which refinement gains digits
_CANCELLATION = 1e5  # a cost this much smaller than its terms still has ten good digits
_MARGIN = 100  # times its rounding: a float32 variation that needs no test of its significance


class Solution(NamedTuple):
    """A solver for well-conditioned columns, any of which may be constant."""

    intercept: int
    l2: float
    precision: Floats  # of each column's own type, or empty if none is coarser than float64

    def fit(
        self,
        intercept: int,
        moments: Floats,
        gram: Floats,
        work: Floats,
        theta: Floats,
        history: Floats,
    ) -> tuple[int, int, float]:
        width = moments.shape[1]
        if intercept == NO_INTERCEPT:
            for i in range(1, width):
                for j in range(1, width):
                    gram[i, j] += moments[MEAN, i] * moments[MEAN, j]
            take_about_zero(moments)
        for j in range(2, width):
            if moments[VARIANCE, j] > 0:
                gram[j, j] += self.l2
                if not gram[j, j] > 0:
                    return NEEDS_PASS, 0, 0.0
                sweep(gram, width, j)
        rounding = read_solution(gram, moments, self.precision, theta)

        # Rounding errors are relative to the squares that were summed, which were about the shift.
        inflation = 0.0
        terms = moments[VARIANCE, 1] + moments[OFFSET, 1] * moments[OFFSET, 1]
        for j in range(2, width):
            if moments[VARIANCE, j] > 0:
                square = moments[VARIANCE, j] + moments[OFFSET, j] * moments[OFFSET, j]
                terms += theta[j - 1] * square * theta[j - 1]
                inflation += gram[j, j] * (square + self.l2)
        precise = inflation <= _MOST_INFLATION * (width - 2) and terms <= _CANCELLATION * gram[1, 1]
        history[1] = cost = gram[1, 1] / 2
        return CONVERGED if precise and inflation * rounding < 1 else NEEDS_PASS, 1, cost


@subroutine
def take_about_zero(moments: Floats) -> None:
    """Change the moments to those of a model without an intercept, whose centre is zero."""
    for j in range(1, moments.shape[1]):
        moments[VARIANCE, j] += moments[MEAN, j] * moments[MEAN, j]
        moments[SHIFT, j] = moments[OFFSET, j] = 0.0


@subroutine
def read_solution(swept: Floats, moments: Floats, precision: Floats, theta: Floats) -> float:
    """Fill in ``theta`` from a matrix in which the columns that vary have been swept.

    Returns the share of X's variance that may be the rounding of its types, with a wide margin.
    """
    rounding = 0.0
    theta[0] = moments[SHIFT, 1] + moments[OFFSET, 1]
    for j in range(2, moments.shape[1]):
        theta[j - 1] = 0.0
        if moments[VARIANCE, j] > 0:
            theta[j - 1] = slope = swept[j, 1]
            theta[0] -= slope * (moments[SHIFT, j] + moments[OFFSET, j])
            if len(precision):
                error, mean = _MARGIN * precision[j - 2], moments[MEAN, j]
                rounding += error * error * (1 + mean * mean / moments[VARIANCE, j])
    return rounding


@subroutine
def sweep(matrix: Floats, width: int, pivot: int) -> None:
    """One step of Gauss-Jordan elimination in place, on the rows from 1 to ``width``.

    Once X's columns of the covariances of ``[1, y, X]`` have been swept, X's block holds its own
    inverse, y's column holds the slopes, and y's variance has become that of the residuals.
    """
    inverse = 1 / matrix[pivot, pivot]
    for j in range(0, width, LANES):
        unit = keep(zeros(1) + 1.0, pivot - j, pivot - j + 1)
        store(
            matrix, pivot, j, (without_lane(load(matrix, pivot, j, 1), pivot - j) + unit) * inverse
        )
    for i in range(1, width):
        if i != pivot:
            factor = matrix[i, pivot]
            for j in range(0, width, LANES):
                row = without_lane(load(matrix, i, j, 1), pivot - j)
                store(matrix, i, j, row - load(matrix, pivot, j, 1) * factor)


@subroutine
def without_lane(block: Any, lane: int) -> Any:
    """``block`` with a zero in that lane, if it has one. A store to memory would stall loads."""
    return block - keep(block, lane, lane + 1)
