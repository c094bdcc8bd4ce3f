"""NumPy arrays of any numeric dtype and strides."""

from typing import Any

import numpy as np

from fastgd._buffers import read_only, whole_registers
from fastgd._kernels.fused import ColumnMajor, FusedPass, Narrow, RowMajor
from fastgd._kernels.products import BAND, AllProducts, EdgeProducts, NarrowProducts, Table, mirror
from fastgd._kernels.target import LANES
from fastgd._sources.in_memory import TARGETS_AT_ONCE, InMemory, Pass
from fastgd._sources.sweep import Work, sweep
from fastgd._types import Floats, Numbers

_NARROW = 12  # up to this many contiguous columns, giving each a register is fastest
_STRIP_BYTES = 1 << 20  # the rows that are read twice should still be in L2
_STRIP_ROWS = 2048  # but their residuals should be in L1
_LONG_STRIP = 1 << 15  # rows, where none is read twice: summing in stages keeps digits
_RUN_BYTES = 1024  # and memory is slow unless each column is read in runs this long
_TILE_ROWS = 128  # rows that the products are taken from at a time
_NARROW_PRODUCTS = 8  # columns and targets, whose products still mostly fit in registers
_ROOM = 0.01  # the share of X's size that the blocks' sums may fill
_TWO_COPIES_UP_TO = 4096  # columns: two blocks beat one, until a second matrix weighs too much
_SCAN = 1 << 20  # numbers to search at a time

# One core's speeds. Only their ratios and rough size matter.
_BYTES_PER_NS = 30
_PRODUCTS_PER_NS = 6.5 * LANES


class Dense(InMemory):
    """Data in an array."""

    cheap_width = 12

    def __init__(self, X: Numbers, y: Numbers, w: Floats | None, threads: int | None) -> None:
        super().__init__(X, y, w, threads)
        self.nbytes = X.nbytes
        self.pass_ns = self.m * (self.n * X.itemsize + 8) / _BYTES_PER_NS
        self.column_major = self.n > 1 and abs(X.strides[0]) < abs(X.strides[1])

    def transposed(self, w: Floats | None = None) -> "Dense":
        """The same memory with rows for columns, and no targets."""
        return Dense(self.X.T, np.empty((0, self.n)), w, self.threads)

    def _pass(self, request: Pass) -> Work:
        """The fused pass that suits this layout."""
        theta, shift, y, w, residuals, _ = request
        XT, n = _padded(self.X.T), self.n
        height = min(_STRIP_ROWS, _STRIP_BYTES // (n * XT.itemsize))
        walk: Any
        if n < LANES or (n <= _NARROW and self.column_major):
            walk, scratch = Narrow(XT, (0,) * n), (_NARROW, LANES)
        elif self.column_major:
            height = max(height, _RUN_BYTES // XT.itemsize)
            walk, scratch = ColumnMajor(XT), (1, whole_registers(height) + 2 * LANES)
        else:
            height = max(height // 4, 2 * LANES)
            walk, scratch = RowMajor(XT.T), (1, whole_registers(n) + _STRIP_ROWS // 2)
        if len(theta) == 1 and not isinstance(walk, ColumnMajor):
            height = _LONG_STRIP
        job = FusedPass(walk, _padded(y), _padded(w), shift, theta, residuals, height)
        k = len(theta)
        return Work(job, self.m, (k, 2 + n), scratch, k * self.pass_ns, self.nbytes * _ROOM)

    def fused(self, request: Pass) -> Floats:
        if request.residuals is None or self.m >= LANES:
            return sweep(self._pass(request), self.threads)
        written = np.empty((len(request.theta), LANES))
        sums = sweep(self._pass(request._replace(residuals=written)), self.threads)
        request.residuals[:] = written[:, : self.m]
        return sums

    def standing_pass(self, theta: Floats, shift: Floats | None) -> Work:
        return self._pass(Pass(theta, shift, self.y, self.w))

    def products_ns(self) -> float:
        width = self.n + min(self.k, TARGETS_AT_ONCE) + LANES
        return self.m * width**2 / 2 / _PRODUCTS_PER_NS + self.pass_ns

    def products(self, shift: Floats, full: bool) -> tuple[Floats, Floats | None]:
        table, head, room = self._table(shift, None), 1 + self.k, self.nbytes * _ROOM
        if self.n + self.k <= _NARROW_PRODUCTS:
            size = whole_registers(head + self.n)
            narrow = NarrowProducts(table, (0,) * self.k, (0,) * self.n)
            scratch = size * size // LANES, LANES  # room for every product
            work = Work(narrow, self.m, (size, size), scratch, self.pass_ns, room)
            return sweep(work, self.threads), None
        if full or self.n <= self.cheap_width:
            return self._all_products(table), None
        height = _STRIP_ROWS if self.column_major else 2 * LANES
        out = head + BAND, whole_registers(head + self.n)
        scratch = whole_registers(head + BAND), height + LANES
        work = Work(EdgeProducts(table, height), self.m, out, scratch, self.k * self.pass_ns, room)
        sums = sweep(work, self.threads)
        return sums, sums[-1, head : head + self.n]

    def row_products(self, shift: Floats | None, scale: Floats | None) -> Floats:
        """``(X - shift) @ diag(scale) @ (X - shift).T`` in ``[1:, 1:]``, padded with zeros."""
        columns = self.transposed(scale)
        sums = columns._all_products(columns._table(np.zeros(1 + self.m), shift))
        sums[0] = 0
        mirror(sums, 1 + self.m)
        return sums

    def _table(self, shift: Floats, row_shift: Floats | None) -> Table:
        row_major = int(self.n >= LANES and not self.column_major)
        XT, y, w = _padded(self.X.T), _padded(self.y), _padded(self.w)
        return Table(XT, y, w, shift, _padded(row_shift), row_major)

    def _all_products(self, table: Table) -> Floats:
        size = whole_registers(self.k + self.n + BAND)
        scratch = size, _TILE_ROWS + LANES  # the extra keeps its rows in different cache sets
        room = max(self.nbytes * _ROOM, 16 * size**2 if size <= _TWO_COPIES_UP_TO else 0)
        job = AllProducts(table, _TILE_ROWS)
        work = Work(job, self.m, (size, size), scratch, self.products_ns(), room)
        return sweep(work, self.threads, divisible=True)

    def take(self, rows: Any, columns: slice = slice(None)) -> Numbers:
        return self.X[rows, columns]

    def first_nonfinite(self) -> tuple[int, int, float] | None:
        height = _SCAN // self.n + 1
        for top in range(0, self.m, height):
            finite = np.isfinite(self.X[top : top + height])
            if not finite.all():
                row, column = divmod(int(np.argmin(finite)), self.n)
                return top + row, column, self.X[top + row, column]
        return None


def _padded(array: Any) -> Any:
    """``array``, read-only, with a last axis of at least one register: kernels load them whole."""
    if array is not None and array.shape[-1] < LANES:
        short, array = array, np.zeros((*array.shape[:-1], LANES), array.dtype)
        array[..., : short.shape[-1]] = short
    return read_only(array)
