"""The Gram matrix of dense data, from one pass over it.

With ``Z = sqrt(w)[:, None] * [1, y.T - y_shift, X - shift]``, the jobs here add parts of
``Z.T @ Z`` to ``out``. Shifting before multiplying keeps the digits of columns such as timestamps.
The columns of ones and of targets are called the head.

As in a BLAS library, rows are packed into a tile that stays in the cache, and a small kernel that
keeps its sums in registers then multiplies parts of the tile.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fastgd._kernels.simd import (
    dot_products,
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
from fastgd._runtime.jit import subroutine
from fastgd._runtime.target import LANES, REGISTER_BYTES
from fastgd._types import Floats, Numbers

BAND = 3  # rows of the result to make at a time: their sums and operands then fill the registers
_BLOCK = LANES * LANES
_AHEAD = 1024  # how many numbers ahead to prefetch
_PANEL = 24 * BAND  # columns of a tile that stay in L2 while the others pass through L1


class GramData(NamedTuple):
    """The data, with at least ``LANES`` rows."""

    XT: Numbers
    y: Numbers
    w: Floats | None
    shift: Floats  # of [1, y, X]; the first entry is not used
    row_shift: Floats | None  # a number for each row, which is also subtracted from X
    row_major: int  # true or false, as Numba cannot pass a bool by reference


@subroutine
def _pack(data: GramData, start: int, stop: int, columns: int, tile: Floats) -> None:
    """``tile[: 1 + k + columns] = Z[start:stop].T``, with zeros up to a whole register."""
    XT, y, w, shift, row_shift, row_major = data
    n, m = XT.shape
    head = 1 + len(y)
    rows = stop - start
    rows += -rows % (REGISTER_BYTES // tile.itemsize)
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
def add_products(tile: Floats, rows: int, left: int, right: int, out: Floats) -> None:
    """``out[:right, left:right] += tile[:right] @ tile[left:right].T``

    Only the entries on and above the diagonal are complete.
    """
    for panel in range(0, right, _PANEL):
        for j in range(max(left, panel // LANES * LANES), right, LANES):
            for i in range(panel, min(panel + _PANEL, j + LANES, right), BAND):
                add_band(tile, i, j, rows, 1.0, out)


@subroutine
def add_band(tile: Floats, i: int, j: int, length: int, sign: float, out: Floats) -> None:
    """Add ``sign * A @ B.T`` to ``out[i : i + BAND, j : j + LANES]``.

    A is ``tile[i : i + BAND, :length]``, and B is ``tile[j : j + LANES, :length]``.
    """
    prefetch(out, i, j, BAND, LANES)
    products = dot_products(tile, i, j, BAND, length)
    store(out, i, j, load(out, i, j, BAND) + products * sign)


class FullGram(NamedTuple):
    """The upper triangle. It splits into parts by columns, so that the parts have equal areas."""

    data: GramData
    height: int

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, tile: Floats) -> None:
        head = 1 + len(self.data.y)
        width = head + len(self.data.XT)
        groups = -(-width // LANES)
        left = int(groups * math.sqrt(part / parts)) * LANES
        right = min(int(groups * math.sqrt((part + 1) / parts)) * LANES, width)
        for top in range(start, stop, self.height):
            bottom = min(top + self.height, stop)
            _pack(self.data, top, bottom, right - head, tile)
            add_products(tile, bottom - top, left, right, out)


class NarrowGram(NamedTuple):
    """The upper triangle, for so few columns that each product can have a register."""

    data: GramData
    targets: Sequence[int]  # tuples as long as y and X are wide
    columns: Sequence[int]

    def run(
        self, part: int, parts: int, start: int, stop: int, out: Floats, scratch: Floats
    ) -> None:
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
        store(scratch, 0, 0, row_sums(sums))
        width, entry = 1 + len(k) + len(n), 0
        for i in range(width):
            for j in range(i, width):
                out[i, j] += scratch[entry // LANES, entry % LANES]
                entry += 1


class PartialGram(NamedTuple):
    """The first ``1 + k`` rows, and X's part of the diagonal in ``out[-1]``.

    X has at least ``LANES`` columns, and there is at least one target.
    """

    data: GramData
    height: int

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, tile: Floats) -> None:
        XT, y, _, shifts, _, row_major = self.data
        n, m = XT.shape
        head, diagonal = 1 + len(y), len(out) - 1
        for top in range(start, stop, self.height):
            rows = min(self.height, stop - top)
            _pack(self.data, top, top + rows, 0, tile)
            add_products(tile, rows, 0, head, out)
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
    """``out[i, j + seen : j + LANES] += block.sum(axis=1)[seen:]``"""
    store(out, i, j, load(out, i, j, 1) + keep(row_sums(block), seen, LANES))
