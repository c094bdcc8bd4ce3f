"""The fused pass and the Gram matrix, for a table whose columns lie apart, in types of their own.

A strip of rows is copied to a tile that stays in the cache. The tile has a row for the weights, one
for each target, one for each column of numbers and one for each category's codes, in that order.
Columns are read by address, so these kernels are compiled once for all tables.

No 0/1 column is built for a category. Instead, the levels of all categories are numbered in one
run of *slots*, and a row's code picks out the slot to read from or to add to.
"""

import math
from typing import NamedTuple

import numpy as np

from fastgd._kernels.gram import BAND, add_band, add_products
from fastgd._kernels.simd import (
    column_sums,
    load,
    load_at,
    load_column,
    row_sums,
    sqrt,
    store,
    total,
    transpose,
    zeros,
)
from fastgd._objective.loss import Loss
from fastgd._runtime.jit import method, subroutine, view
from fastgd._runtime.target import LANES
from fastgd._types import Floats, Numbers

STOP, ORIGIN, STRIDE, DTYPE = range(4)  # the columns of ``TableData.chunks``
GROUP = 4  # columns that the fused pass takes together, to have independent sums in flight
SPARE_ROWS = 2 * LANES  # of a tile, below the columns: padding, and then a workspace
SPARE_COLUMNS = LANES  # of a tile, for the last register to overshoot into

_evaluate_loss = method("evaluate")


class TableData(NamedTuple):
    """Where the columns are, in the tile's order.

    Each is one or more chunks. A chunk holds the rows up to its STOP, and would have row 0 at its
    ORIGIN. An unweighted table has no chunks for the weights.
    """

    chunks: Numbers
    starts: Numbers  # each column's first chunk, and then the number of chunks
    shift: Floats  # subtracted from each column; it turns a category's codes into slots
    targets: int
    numbers: int
    complete: Numbers  # which rows to use, or empty for all. Any row with a NaN is cleared in it


@subroutine
def _unpack(data: TableData, start: int, stop: int, tile: Floats) -> None:
    """Fill the tile with those rows, shifted. Incomplete rows and the padding are all zeros."""
    rows, columns = stop - start, len(data.shift)
    for c in range(columns):
        _unpack_column(data, c, start, stop, tile)
        store(tile, c, rows, zeros(1))
    if not len(data.complete):
        return
    # A row's sum is quick to get, and is NaN if the row has one. It may also be if it has infinity.
    first, last = 1 + data.targets, 1 + data.targets + data.numbers
    for r in range(0, rows, LANES):
        sums = zeros(1)
        for c in range(first, last):
            sums += load(tile, c, r, 1)
        store(tile, columns, r, sums)
    complete, row_totals = data.complete[start:stop], tile[columns]
    for r in range(rows):
        if math.isnan(row_totals[r]):
            for c in range(first, last):
                complete[r] &= not math.isnan(tile[c, r])
        if not complete[r]:
            for c in range(columns + 1):
                tile[c, r] = 0.0


@subroutine
def _unpack_column(data: TableData, c: int, start: int, stop: int, tile: Floats) -> None:
    chunks, shift = data.chunks, data.shift[c]
    chunk, last = data.starts[c], data.starts[c + 1] - 1
    if last < chunk:
        for r in range(0, stop - start, LANES):
            store(tile, c, r, zeros(1) + 1.0)
        return
    while chunk < last:  # a binary search
        middle = (chunk + last) // 2
        if chunks[middle, STOP] > start:
            last = middle
        else:
            chunk = middle + 1
    i = start
    while i < stop:
        end, origin = min(chunks[chunk, STOP], stop), chunks[chunk, ORIGIN]
        stride, dtype = chunks[chunk, STRIDE], chunks[chunk, DTYPE]
        ahead = (stop - start) * stride  # the next strip
        while i + LANES <= end:
            store(tile, c, i - start, load_at(origin + i * stride, stride, dtype, ahead) - shift)
            i += LANES
        while i < end:  # with a stride of 0, nothing is read beyond the chunk
            store(tile, c, i - start, load_at(origin + i * stride, 0, dtype, ahead) - shift)
            i += 1
        chunk += 1


class TablePass(NamedTuple):
    """What ``FusedPass`` computes, with the slots' parameters after those of the numbers.

    ``data`` has no targets if y is zero, and ``residuals`` has no rows unless they are wanted.
    The numbers' part of ``theta`` and of ``out`` is padded to whole groups, and ends at ``slots``.
    """

    data: TableData
    loss: Loss
    theta: Floats
    slots: int
    residuals: Floats
    with_gradient: int  # true or false

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, tile: Floats) -> None:
        height = tile.shape[1] - SPARE_COLUMNS
        for top in range(start, stop, height):
            rows = min(height, stop - top)
            _unpack(self.data, top, top + rows, tile)
            for t in range(len(self.theta)):
                _add_losses(self, t, top, rows, out[t], tile)
                if self.with_gradient:
                    _add_gradient(self, rows, out[t], tile)


@subroutine
def _add_losses(job: TablePass, t: int, top: int, rows: int, out: Floats, tile: Floats) -> None:
    """Add to ``out[:2]``, and leave the loss's weighted derivatives in the tile's last row."""
    data, theta = job.data, job.theta
    first, last = 1 + data.targets, len(tile) - 1
    for r in range(0, rows, LANES):
        store(tile, last, r, zeros(1))
    products, effects = tile[last], theta[t, 1 + job.slots :]
    for c in range(first + data.numbers, len(data.shift)):
        for r in range(rows):
            products[r] += effects[np.uintp(np.intp(tile[c, r]))]
    for j in range(0, data.numbers, GROUP):
        slopes = load_column(theta, t, 1 + j, GROUP)
        for r in range(0, rows, LANES):
            terms = load(tile, first + j, r, GROUP) * slopes
            store(tile, last, r, load(tile, last, r, 1) + column_sums(terms))

    loss_sums, derivative_sums = zeros(1), zeros(1)
    for r in range(0, rows, LANES):
        residual = zeros(1) + theta[t, 0]
        if data.targets:  # the intercept and y may both be huge, so they cancel first
            residual -= load(tile, 1 + t, r, 1)
        residual += load(tile, last, r, 1)
        store(tile, last - 1, r, residual)
        losses, derivatives = _evaluate_loss(job.loss, residual, load(tile, 0, r, 1))
        store(tile, last, r, derivatives)
        loss_sums += losses
        derivative_sums += derivatives
    out[0] += total(loss_sums)
    out[1] += total(derivative_sums)
    if len(job.residuals):
        written, residuals = job.residuals[t, top:], tile[last - 1]
        for r in range(rows):
            written[r] = residuals[r]


@subroutine
def _add_gradient(job: TablePass, rows: int, out: Floats, tile: Floats) -> None:
    data = job.data
    first, last = 1 + data.targets, len(tile) - 1
    for j in range(0, data.numbers, GROUP):
        gradient = zeros(GROUP)
        for r in range(0, rows, LANES):
            gradient += load(tile, first + j, r, GROUP) * load(tile, last, r, 1)
        store(tile, last - 1, 0, row_sums(gradient))
        for g in range(GROUP):
            out[2 + j + g] += tile[last - 1, g]
    derivatives, sums = tile[last], out[2 + job.slots :]
    for c in range(first + data.numbers, len(data.shift)):
        for r in range(rows):
            sums[np.uintp(np.intp(tile[c, r]))] += derivatives[r]


class TableGram(NamedTuple):
    """The Gram matrix of ``Z = [1, y, numbers]``, and sums by slot, from which the rest follows.

    The first ``top`` rows of ``out`` get what ``FullGram`` computes if ``full``, and otherwise
    what ``PartialGram`` does. Row ``top + s`` gets the weighted sum of Z over the rows in slot s.
    If ``full``, its entry ``left + e`` gets the weight that it shares with an earlier slot e.
    """

    data: TableData
    top: int
    left: int
    full: int  # true or false

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, tile: Floats) -> None:
        height = tile.shape[1] - SPARE_COLUMNS
        for strip in range(start, stop, height):
            rows = min(height, stop - strip)
            _unpack(self.data, strip, strip + rows, tile)
            _add_strip(self, rows, out, tile)


class FoldGrams(NamedTuple):
    """What `TableGram` computes, for the rows of each fold. The folds' ``out`` are stacked.

    The scratch space holds two tiles, and then two rows for sorting the first into the second.
    """

    gram: TableGram
    folds: Numbers  # the number of each row's
    how_many: int
    height: int  # of a strip; the tiles are wider by a register for each fold, and one more

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, work: Floats) -> None:
        gram, folds, count, height = self
        shape, out_shape = ((len(work) - 2) // 2, work.shape[1]), (len(out) // count, out.shape[1])
        tile, order, ends = view(work, 0, 0, shape), work[len(work) - 2], work[len(work) - 1]
        for strip in range(start, stop, height):
            rows = min(height, stop - strip)
            _unpack(gram.data, strip, strip + rows, tile)
            length = _sort_by_fold(folds[strip : strip + rows], count, order, ends)
            for c in range(len(gram.data.shift)):
                given, ordered = work[c], work[shape[0] + c]
                for r in range(length):
                    ordered[r] = given[np.uintp(np.intp(order[r]))]
            first = 0
            for f in range(count):
                rows = int(ends[f]) - first
                own = view(out, f * out_shape[0], 0, out_shape)
                _add_strip(gram, rows, own, view(work, shape[0], first, shape))
                first += -(-rows // LANES) * LANES


@subroutine
def _sort_by_fold(folds: Numbers, count: int, order: Floats, ends: Floats) -> int:
    """A counting sort, in which each fold starts a new register. Return the length of ``order``.

    The gaps in it get the index of the row after the last, which is all zeros in a tile.
    """
    for f in range(count):
        ends[f] = 0.0
    for r in range(len(folds)):
        ends[folds[r]] += 1.0
    length = 0
    for f in range(count):
        size = int(ends[f])
        ends[f] = length
        length += -(-size // LANES) * LANES
    for r in range(length):
        order[r] = len(folds)
    for r in range(len(folds)):
        order[np.intp(ends[folds[r]])] = r
        ends[folds[r]] += 1.0
    return length


@subroutine
def _add_strip(job: TableGram, rows: int, out: Floats, tile: Floats) -> None:
    data = job.data
    head = 1 + data.targets
    width = head + data.numbers
    if data.starts[1]:  # there are weights
        for r in range(0, rows, LANES):
            root = sqrt(load(tile, 0, r, 1))
            store(tile, 0, r, root)
            for c in range(1, width):
                store(tile, c, r, load(tile, c, r, 1) * root)
    if len(data.shift) > width:
        _add_by_slot(job, rows, out, tile)
    if job.full:
        add_products(tile, rows, 0, width, out)
        return
    for j in range(0, width, LANES):
        for i in range(0, head, BAND):
            add_band(tile, i, j, rows, 1.0, out)
    for c in range(head, width):
        squares = zeros(1)
        for r in range(0, rows, LANES):
            squares += load(tile, c, r, 1) * load(tile, c, r, 1)
        out[job.top - 1, c] += total(squares)


@subroutine
def _add_by_slot(job: TableGram, rows: int, out: Floats, tile: Floats) -> None:
    """The sums by slot, from a tile of Z times the weights' square roots."""
    first, stop = 1 + job.data.targets + job.data.numbers, len(job.data.shift)
    spare = len(tile) - LANES  # these rows hold a few rows of Z, times their weights
    for j in range(0, first, LANES):
        for r in range(0, rows, LANES):
            store(tile, spare, 0, transpose(load(tile, j, r, LANES) * load(tile, 0, r, 1)))
            for c in range(first, stop):
                for lane in range(LANES):
                    slot = job.top + np.intp(tile[c, r + lane])
                    store(out, slot, j, load(out, slot, j, 1) + load(tile, spare + lane, 0, 1))
    if not job.full:
        return
    for c in range(first, stop):
        for earlier in range(first, c):
            for r in range(rows):
                slot, other = job.top + np.intp(tile[c, r]), job.left + np.intp(tile[earlier, r])
                out[np.uintp(slot), np.uintp(other)] += tile[0, r] * tile[0, r]
