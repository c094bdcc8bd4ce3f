"""The forms in which groups and windows gather their sufficient statistics.

Each keeps them in a matrix of whole registers, which is zero for no rows. ``sizes`` gives the width
of ``[1, y, X]`` and that matrix's shape. Matrices with the same shift can be merged. Nothing is
ever subtracted from one, since an outlier would leave its rounding errors behind.

``to_gram`` turns such a matrix into the Gram matrix, or returns False if it has lost digits.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fastgd._kernels.loop import COST_ROSE
from fastgd._kernels.simd import add_pairs, load, store, zeros
from fastgd._kernels.small.fit import GRAM, VECTORS, fit_gram
from fastgd._kernels.small.givens import rotate_in
from fastgd._kernels.small.rows import ONE_ROW, add_products
from fastgd._kernels.statistics import SHIFT
from fastgd._runtime.buffers import whole_registers
from fastgd._runtime.jit import method, subroutine, view
from fastgd._runtime.target import LANES
from fastgd._types import Floats, Numbers

DIVERGED = -2  # a status: the cost rose by far more than rounding could explain

_CLEAR_RISE, _CLEAR_OF_START = 1e-6, 1e-12  # such a rise, as shares of the last and first costs
_TOO_FAR = 1e8  # (mean − shift)² / variance at which the shift has rounded away a row's digits

sizes = method("sizes")
add_row = method("add_row")
merge = method("merge")
_to_gram = method("to_gram")
_whole_registers = subroutine(whole_registers)


class Sums(NamedTuple):
    """The Gram matrix, for any width."""

    width: int

    def sizes(self) -> tuple[int, int, int]:
        return self.width, self.width, _whole_registers(self.width)

    def add_row(self, tile: Floats, r: int, matrix: Floats) -> None:
        add_products(tile, r, r + 1, self.width, ONE_ROW, matrix)

    def merge(self, source: Floats, target: Floats, work: Floats) -> None:
        _add(source, target)

    def to_gram(self, matrix: Floats, gram: Floats, work: Floats) -> bool:
        copy(matrix, gram)
        return True


class PackedSums(NamedTuple):
    """Its upper triangle, row after row. This is twice as fast, but compiles for each width."""

    columns: Sequence[int]  # a tuple as long as [1, y, X] is wide

    def sizes(self) -> tuple[int, int, int]:
        width = len(self.columns)
        size = _whole_registers(width)
        return width, -(-(width * (width + 1) // 2) // size), size

    def add_row(self, tile: Floats, r: int, matrix: Floats) -> None:
        add_pairs(tile, r, self.columns, matrix)

    def merge(self, source: Floats, target: Floats, work: Floats) -> None:
        _add(source, target)

    def to_gram(self, matrix: Floats, gram: Floats, work: Floats) -> bool:
        packed, entry = view(matrix, 0, 0, (matrix.size,)), 0
        for i in range(len(gram)):
            for j in range(i, len(gram)):
                gram[i, j] = packed[entry]
                entry += 1
        return True


class Factor(NamedTuple):
    """The R factor, which has twice the digits. It needs a solver from ``givens.py``."""

    width: int

    def sizes(self) -> tuple[int, int, int]:
        return self.width, self.width, _whole_registers(self.width)

    def add_row(self, tile: Floats, r: int, matrix: Floats) -> None:
        rotate_in(matrix, self.width, view(tile, r, 0, (tile.shape[1],)))

    def merge(self, source: Floats, target: Floats, work: Floats) -> None:
        row = view(work, VECTORS, 0, (work.shape[1],))
        for i in range(self.width):
            copy(view(source, i, 0, row.shape), row)
            rotate_in(target, self.width, row)

    def to_gram(self, matrix: Floats, gram: Floats, work: Floats) -> bool:
        """This also scales the factor for the solvers, and moves the shift to the mean."""
        for j in range(1, self.width):
            variance = 0.0
            for i in range(1, self.width):
                matrix[i, j] /= matrix[0, 0]
                variance += matrix[i, j] * matrix[i, j]
            shift, offset = work[SHIFT, j], matrix[0, j] / matrix[0, 0]
            if offset * offset > _TOO_FAR * variance:
                return False
            work[SHIFT, j] = mean = shift + offset
            matrix[0, j] = shift - mean + offset
        matrix[0, 0] = 1.0
        clear(gram)
        add_products(matrix, 0, self.width, self.width, ONE_ROW, gram)
        return True


class Results(NamedTuple):
    """A row for each fit. Only those whose status is NEEDS_PASS are still to be made."""

    theta: Floats  # as from `fit_gram`
    cost: Floats
    status: Numbers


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
    """Attempt fit i, from the accumulator's matrix in the place of the tile in ``work``."""
    width, height, size = sizes(accumulator)
    copy(shift, work)
    matrix, gram = view(work, GRAM + size, 0, (height, size)), view(work, GRAM, 0, (width, size))
    if not _to_gram(accumulator, matrix, gram, work):
        return
    theta = view(results.theta, i, 0, (width - 1,))
    status, steps, results.cost[i], _ = fit_gram(solver, work, theta, history)
    if status == COST_ROSE:
        before = history[steps - 1]
        if not history[steps] <= before + _CLEAR_RISE * before + _CLEAR_OF_START * history[0]:
            status = DIVERGED
    results.status[i] = status


@subroutine
def copy(source: Floats, target: Floats) -> None:
    """``target.flat[: source.size] = source``, for whole registers."""
    given, written = view(source, 0, 0, (source.size,)), view(target, 0, 0, (source.size,))
    for j in range(0, source.size, LANES):
        store(written, 0, j, load(given, 0, j, 1))


@subroutine
def _add(source: Floats, target: Floats) -> None:
    """``target += source``, for whole registers."""
    given, written = view(source, 0, 0, (source.size,)), view(target, 0, 0, (source.size,))
    for j in range(0, source.size, LANES):
        store(written, 0, j, load(written, 0, j, 1) + load(given, 0, j, 1))


@subroutine
def clear(matrix: Floats) -> None:
    """``matrix[:] = 0``, for whole registers."""
    written = view(matrix, 0, 0, (matrix.size,))
    for j in range(0, matrix.size, LANES):
        store(written, 0, j, zeros(1))
