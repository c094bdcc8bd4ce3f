"""The two forms in which groups and windows gather their sufficient statistics.

Either keeps them in a matrix with a padded row for each column of ``[1, y, X]``, which is zero for
no rows. Matrices with the same shift can be merged. Nothing is ever subtracted from one, since an
outlier would leave its rounding errors behind.
"""

from typing import Any, NamedTuple

from fastgd._kernels.loop import COST_ROSE, NEEDS_PASS
from fastgd._kernels.simd import load, store, zeros
from fastgd._kernels.small.fit import AUTO, GRAM, VECTORS, fit_gram
from fastgd._kernels.small.givens import rotate_in
from fastgd._kernels.small.rows import ONE_ROW, add_products
from fastgd._kernels.statistics import SHIFT
from fastgd._runtime.jit import count_of, method, subroutine, view
from fastgd._runtime.target import LANES
from fastgd._types import Floats, Numbers

DIVERGED = -2  # a status: the cost rose by far more than rounding could explain

_CLEAR_RISE, _CLEAR_OF_START = 1e-6, 1e-12  # such a rise, as shares of the last and first costs
_TOO_FAR = 1e8  # (mean − shift)² / variance at which the shift has rounded away a row's digits

add_row = method("add_row")
merge = method("merge")
_fit_work = method("fit_work")


class Sums(NamedTuple):
    """The Gram matrix, which is the quicker."""

    width: Any  # as `count_of` takes it

    def add_row(self, tile: Floats, r: int, matrix: Floats) -> None:
        add_products(tile, r, r + 1, len(matrix), ONE_ROW, matrix)

    def merge(self, source: Floats, target: Floats, work: Floats) -> None:
        for j in range(0, target.shape[1], LANES):
            for i in range(len(target)):
                store(target, i, j, load(target, i, j, 1) + load(source, i, j, 1))

    def fit_work(
        self, solver: Any, work: Floats, theta: Floats, history: Floats
    ) -> tuple[int, int, float, int]:
        return fit_gram(solver, work, theta, history)


class Factor(NamedTuple):
    """The R factor, which has twice the digits. It needs a solver from ``givens.py``."""

    width: Any  # as `count_of` takes it

    def add_row(self, tile: Floats, r: int, matrix: Floats) -> None:
        rotate_in(matrix, len(matrix), view(tile, r, 0, (tile.shape[1],)))

    def merge(self, source: Floats, target: Floats, work: Floats) -> None:
        row = view(work, VECTORS, 0, (1, work.shape[1]))
        for i in range(len(target)):
            copy(view(source, i, 0, row.shape), row)
            rotate_in(target, len(target), view(row, 0, 0, (row.size,)))

    def fit_work(
        self, solver: Any, work: Floats, theta: Floats, history: Floats
    ) -> tuple[int, int, float, int]:
        """Move the factor to the tile, shift it to the mean, and fit from it and its products."""
        width, size = 1 + len(theta), work.shape[1]
        gram, factor = view(work, GRAM, 0, (width, size)), view(work, GRAM + size, 0, (width, size))
        clear(factor)
        factor[0, 0] = 1.0
        for j in range(1, width):
            variance = 0.0
            for i in range(1, width):
                factor[i, j] = gram[i, j] / gram[0, 0]
                variance += factor[i, j] * factor[i, j]
            shift, offset = work[SHIFT, j], gram[0, j] / gram[0, 0]
            if offset * offset > _TOO_FAR * variance:
                return NEEDS_PASS, 0, 0.0, AUTO
            work[SHIFT, j] = mean = shift + offset
            factor[0, j] = shift - mean + offset
        clear(gram)
        add_products(factor, 0, width, width, ONE_ROW, gram)
        return fit_gram(solver, work, theta, history)


class Results(NamedTuple):
    """A row for each fit. Only those whose status is NEEDS_PASS are still to be made."""

    theta: Floats  # as from `fit_gram`
    cost: Floats
    status: Numbers


@subroutine
def sizes(accumulator: Any) -> tuple[int, int]:
    """The shape of its matrices. It is a constant, if the width is one."""
    width = count_of(accumulator.width)
    return width, -(-width // LANES) * LANES


@subroutine
def fit_into(
    results: Results,
    i: int,
    accumulator: Any,
    solver: Any,
    shift: Floats,
    work: Floats,
    history: Floats,
) -> None:
    """Make fit i from the matrix that is in the place of the Gram matrix in ``work``."""
    copy(view(shift, 0, 0, (1, len(shift))), work)
    theta = view(results.theta, i, 0, (count_of(accumulator.width) - 1,))
    status, steps, results.cost[i], _ = _fit_work(accumulator, solver, work, theta, history)
    if status == COST_ROSE:
        before = history[steps - 1]
        if not history[steps] <= before + _CLEAR_RISE * before + _CLEAR_OF_START * history[0]:
            status = DIVERGED
    results.status[i] = status


@subroutine
def copy(source: Floats, target: Floats) -> None:
    """``target[: len(source)] = source``, for rows of the same whole number of registers."""
    for j in range(0, source.size, LANES):
        store(
            view(target, 0, 0, (source.size,)),
            0,
            j,
            load(view(source, 0, 0, (source.size,)), 0, j, 1),
        )


@subroutine
def clear(matrix: Floats) -> None:
    """``matrix[:] = 0``, for whole registers."""
    for j in range(0, matrix.size, LANES):
        store(view(matrix, 0, 0, (matrix.size,)), 0, j, zeros(1))
