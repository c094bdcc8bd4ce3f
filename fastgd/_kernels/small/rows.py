"""The Gram matrix of ``Z = sqrt(w)[:, None] * [1, y.T - y_shift, X - shift]``, row by row.

Unlike the kernels of ``_kernels/gram.py``, these take any number of rows and columns. A row of Z
is padded with zeros to whole registers.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastgd._kernels.simd import keep, load, load_column, store, zeros
from fastgd._runtime.buffers import read_only
from fastgd._runtime.jit import subroutine
from fastgd._runtime.target import LANES
from fastgd._types import Floats, Numbers

TILE_ROWS = 32  # of Z, to multiply at a time
_BAND = (0,) * 4  # rows of the result to make at a time, so that their sums do not wait in turn
ONE_ROW = (0,)  # a band of one row, for adding the products of a single row of Z

NO_WEIGHTS = read_only(np.empty(0))


class Rows(NamedTuple):
    """The data."""

    X: Numbers
    y: Numbers  # with a row for each target
    w: Floats  # empty if there are no weights


@subroutine
def root_weight(rows: Rows, i: int) -> float:
    return math.sqrt(rows.w[i]) if len(rows.w) else 1.0


@subroutine
def pack(rows: Rows, start: int, picks: Numbers | None, count: int, tile: Floats) -> None:
    """Copy ``count`` rows of ``[1, y.T, X]`` to the tile: the ``picks``, or from ``start``."""
    X, y, _ = rows
    head = 1 + y.shape[0]
    for r in range(count):
        tile[r, 0] = 1.0
    for j in range(1, head):
        for r in range(count):
            tile[r, j] = y[j - 1, start + r if picks is None else picks[r]]
    for j in range(X.shape[1]):
        for r in range(count):
            tile[r, head + j] = X[start + r if picks is None else picks[r], j]


@subroutine
def copy_shift(tile: Floats, r: int, shift: Floats) -> None:
    """``shift[:] = [0, *tile[r, 1:]]``"""
    for j in range(0, len(shift), LANES):
        store(shift, 0, j, keep(load(tile, r, j, 1), 1 - j, LANES))


@subroutine
def weigh(tile: Floats, r: int, shift: Floats, root: float) -> None:
    """Make a packed row into a row of Z: ``tile[r] = (tile[r] - shift) * root``."""
    for j in range(0, len(shift), LANES):
        store(tile, r, j, (load(tile, r, j, 1) - load(shift, 0, j, 1)) * root)


@subroutine
def add_products(
    tile: Floats, start: int, stop: int, width: int, band: Sequence[int], out: Floats
) -> None:
    """Add ``tile[start:stop].T @ tile[start:stop]`` to the upper triangle of ``out``.

    It writes whole registers, and as many rows at a time as the tuple ``band`` has entries.
    """
    for i in range(0, width, len(band)):
        for j in range(i // LANES * LANES, width, LANES):
            sums = zeros(band)
            for r in range(start, stop):
                sums += load_column(tile, r, i, band) * load(tile, r, j, 1)
            store(out, i, j, load(out, i, j, band) + sums)


class SmallGram(NamedTuple):
    """The upper triangle of ``Z.T @ Z``, as a job. Its scratch has ``TILE_ROWS`` rows of zeros."""

    rows: Rows
    shift: Floats  # padded, and with 0 as its first entry

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, tile: Floats) -> None:
        rows, shift = self
        width = 1 + rows.y.shape[0] + rows.X.shape[1]
        for top in range(start, stop, TILE_ROWS):
            count = TILE_ROWS if top + TILE_ROWS < stop else stop - top
            pack(rows, top, None, count, tile)
            for r in range(count):
                weigh(tile, r, shift, root_weight(rows, top + r))
            add_products(tile, 0, count, width, _BAND, out)


@subroutine
def read_shift(rows: Rows, i: int, step: int, tile: Floats, shift: Floats) -> int:
    """Take the shift from the first row with weight among i, i + step and so on. Return which."""
    while root_weight(rows, i) == 0:
        i += step
    pack(rows, i, None, 1, tile)
    copy_shift(tile, 0, shift)
    return i
