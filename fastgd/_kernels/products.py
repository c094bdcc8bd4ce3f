"""Sums of products of the columns of dense data, from one pass over it.

With ``Z = sqrt(w)[:, None] * [1, y.T - y_shift, X - shift]``, the jobs here add parts of
``Z.T @ Z`` to ``out``. Shifting first keeps the digits of columns such as timestamps.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fastgd._kernels.jit import kernel, subroutine
from fastgd._kernels.simd import (
    keep,
    load,
    load_column,
    pairs,
    prefetch,
    row_sums,
    sqrt,
    stack,
    store,
    transpose,
    zeros,
)
from fastgd._kernels.target import LANES
from fastgd._types import EPS, Floats, Numbers

BAND = 3  # rows of the result made at a time: 3 × LANES sums and their operands fill the registers
_BLOCK = LANES * LANES
_AHEAD = 1024  # how many numbers ahead to prefetch
_PANEL = 40 * BAND  # columns of a tile that stay in L2 while the others pass through L1

SHIFT, OFFSET, MEAN, VARIANCE, SPREAD = range(5)  # the rows of a table of moments
_FAR = 256  # (mean − shift)² / variance beyond which the sums have lost too many digits
_HUGE = 1e290  # a square above this leaves no room for sums of squares
_TINY = 1e-280  # a variance below this is made of products that underflow


class Table(NamedTuple):
    """The data, with at least ``LANES`` rows."""

    XT: Numbers
    y: Numbers
    w: Floats | None
    shift: Floats  # of [1, y, X]; the first entry is not used
    row_shift: Floats | None  # also subtracted, from each row of X
    row_major: int  # true or false; Numba cannot read a bool by reference


@subroutine
def _pack(table: Table, start: int, stop: int, columns: int, tile: Floats) -> None:
    """``tile[: 1 + k + columns] = Z[start:stop].T``, with zeros up to a whole register."""
    XT, y, w, shift, row_shift, row_major = table
    n, m = XT.shape
    head = 1 + len(y)
    rows = stop - start
    for r in range(0, rows, LANES):
        i = min(start + r, m - LANES)
        root = keep((zeros(1) + 1.0) * sqrt(load(w, 0, i, 1)), start + r - i, stop - i)
        store(tile, 0, r, root)
        for t in range(len(y)):
            prefetch(y, t, i + _AHEAD // 2, 1, LANES)
            store(tile, 1 + t, r, (load(y, t, i, 1) - shift[1 + t]) * root)
        if row_major:
            for left in range(0, columns, LANES):
                j = min(left, n - LANES)
                prefetch(XT.T, i + LANES, _AHEAD + left * LANES, 1, _BLOCK)
                x = transpose(load(XT.T, i, j, LANES) - load(shift, 0, head + j, 1))
                store(tile, head + j, r, (x - load(row_shift, 0, i, 1)) * root)
    if not row_major:
        for j in range(columns):
            for r in range(0, rows, LANES):
                i = min(start + r, m - LANES)
                prefetch(XT, j, stop + r, 1, LANES)
                x = load(XT, j, i, 1) - shift[head + j] - load(row_shift, 0, i, 1)
                store(tile, head + j, r, x * load(tile, 0, r, 1))


@subroutine
def _add_products(tile: Floats, rows: int, left: int, right: int, out: Floats) -> None:
    """``out[:right, left:right] += tile[:right] @ tile[left:right].T``, from the diagonal up."""
    for panel in range(0, right, _PANEL):
        for j in range(max(left, panel // LANES * LANES), right, LANES):
            for i in range(panel, min(panel + _PANEL, j + LANES, right), BAND):
                add_band(tile, i, j, rows, 1.0, out)


@subroutine
def add_band(tile: Floats, i: int, j: int, length: int, sign: float, out: Floats) -> None:
    """Add ``sign * tile[i:, :length] @ tile[j:, :length].T`` to ``out[i:, j:]``: BAND × LANES."""
    first, second, third = zeros(LANES), zeros(LANES), zeros(LANES)
    for r in range(0, length, LANES):
        columns = load(tile, j, r, LANES)
        first += columns * load(tile, i, r, 1)
        second += columns * load(tile, i + 1, r, 1)
        third += columns * load(tile, i + 2, r, 1)
    store(out, i, j, load(out, i, j, 1) + row_sums(first) * sign)
    store(out, i + 1, j, load(out, i + 1, j, 1) + row_sums(second) * sign)
    store(out, i + 2, j, load(out, i + 2, j, 1) + row_sums(third) * sign)


class AllProducts(NamedTuple):
    """The upper triangle. Its parts are runs of columns with equal areas."""

    table: Table
    height: int

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, tile: Floats) -> None:
        head = 1 + len(self.table.y)
        width = head + len(self.table.XT)
        groups = -(-width // LANES)
        left = int(groups * math.sqrt(part / parts)) * LANES
        right = min(int(groups * math.sqrt((part + 1) / parts)) * LANES, width)
        for top in range(start, stop, self.height):
            bottom = min(top + self.height, stop)
            _pack(self.table, top, bottom, right - head, tile)
            _add_products(tile, bottom - top, left, right, out)


class NarrowProducts(NamedTuple):
    """The upper triangle, for so few columns that each product can have a register."""

    table: Table
    targets: Sequence[int]  # tuples as long as y and X are wide
    columns: Sequence[int]

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, work: Floats) -> None:
        (XT, y, w, shift, _, _), k, n = self
        y_shift, x_shift = load_column(shift, 0, 1, k), load_column(shift, 0, 1 + len(k), n)
        sums = pairs(stack(zeros(1), stack(zeros(k), zeros(n))))
        for top in range(start, stop, LANES):
            i = min(top, XT.shape[1] - LANES)
            prefetch(XT, 0, i + _AHEAD // len(n), n, LANES)
            prefetch(y, 0, i + _AHEAD // 2, k, LANES)
            z = stack(load(y, 0, i, k) - y_shift, load(XT, 0, i, n) - x_shift)
            z = stack(zeros(1) + 1.0, z) * sqrt(load(w, 0, i, 1))
            sums += pairs(keep(z, top - i, stop - i))
        store(work, 0, 0, row_sums(sums))
        width, entry = 1 + len(k) + len(n), 0
        for i in range(width):
            for j in range(i, width):
                out[i, j] += work[entry // LANES, entry % LANES]
                entry += 1


class EdgeProducts(NamedTuple):
    """The first ``1 + k`` rows, and X's part of the diagonal in ``out[-1]``.

    X has at least ``LANES`` columns, and there is at least one target.
    """

    table: Table
    height: int

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, tile: Floats) -> None:
        XT, y, _, shifts, _, row_major = self.table
        n, m = XT.shape
        head, diagonal = 1 + len(y), len(out) - 1
        for top in range(start, stop, self.height):
            rows = min(self.height, stop - top)
            _pack(self.table, top, top + rows, 0, tile)
            _add_products(tile, rows, 0, head, out)
            for left in range(0, n, LANES):
                j = min(left, n - LANES)
                shift = load_column(shifts, 0, head + j, LANES)
                for t in range(1, head):
                    sums, squares, crossed = zeros(LANES), zeros(LANES), zeros(LANES)
                    for r in range(0, rows, LANES):
                        i = min(top + r, m - LANES)
                        if row_major:
                            prefetch(XT.T, top + rows, left * rows + r * LANES, 1, _BLOCK)
                            x = transpose(load(XT.T, i, j, LANES))
                        else:
                            prefetch(XT, j, i + _AHEAD // LANES, LANES, LANES)
                            x = load(XT, j, i, LANES)
                        root = load(tile, 0, r, 1)
                        z = (x - shift) * root
                        sums += z * root
                        squares += z * z
                        crossed += z * load(tile, t, r, 1)
                    _add_new(out, t, head + j, crossed, left - j)
                    if t == 1:
                        _add_new(out, 0, head + j, sums, left - j)
                        _add_new(out, diagonal, head + j, squares, left - j)


@subroutine
def _add_new(out: Floats, i: int, j: int, block: object, seen: int) -> None:
    store(out, i, j, load(out, i, j, 1) + keep(row_sums(block), seen, LANES))


@kernel
def centre(products: Floats, rows: int, moments: Floats) -> tuple[bool, bool, int]:
    """Turn the first ``rows`` rows of ``Z.T @ Z`` into covariances, in both triangles.

    Fills in ``moments``, which starts with the shifts and, in place of the variances past
    ``rows``, the sums of squares. Returns whether all is finite, whether a shift was far from
    its column's mean, and the first column whose squares underflow, or 0.
    """
    share, finite, far, faint = 1 / products[0, 0], True, False, 0
    width = moments.shape[1]
    for j in range(1, width):
        moments[OFFSET, j] = products[0, j] * share
    for left in range(0, width, LANES):  # in strips, so that the mirror images stay in cache
        for i in range(1, min(left + LANES, rows)):
            for j in range(left if left > i else i, min(left + LANES, width)):
                products[i, j] = products[i, j] * share - moments[OFFSET, i] * moments[OFFSET, j]
                if j < rows:
                    products[j, i] = products[i, j]
    for j in range(1, width):
        offset = moments[OFFSET, j]
        moments[MEAN, j] = mean = moments[SHIFT, j] + offset
        variance = products[j, j] if j < rows else moments[VARIANCE, j] * share - offset * offset
        finite &= variance + mean * mean < _HUGE
        far |= offset * offset > _FAR * variance
        tiny = variance < _TINY and (EPS * mean) ** 2 < _TINY
        if tiny and not faint and (offset != 0 or products[1, j] != 0):
            faint = j
        varies = variance > 4 * EPS * EPS * mean * mean
        moments[VARIANCE, j] = variance if varies else 0.0
        moments[SPREAD, j] = math.sqrt(variance if varies else mean * mean or 1.0)
    return finite, far, faint


@kernel
def mirror(matrix: Floats, size: int) -> None:
    """Copy the upper triangle of ``matrix[:size, :size]`` to the lower."""
    for left in range(0, size, LANES):
        for i in range(left + 1, size):
            for j in range(left, min(left + LANES, i)):
                matrix[i, j] = matrix[j, i]
