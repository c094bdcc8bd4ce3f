"""SciPy's CSR matrices, which are never made dense."""

import functools
from typing import Any

import numpy as np

from fastgd._data.sources.implicit_zeros import WithImplicitZeros
from fastgd._data.sources.in_memory import Pass
from fastgd._data.sources.reduction import Reduction
from fastgd._data.sources.source import SparseColumns
from fastgd._kernels.batches import Shuffled, SparseRows
from fastgd._kernels.sparse import SPARE_ROWS, SparseData, SparseGram, SparsePass, find_entries
from fastgd._objective.loss import Loss
from fastgd._runtime import timing
from fastgd._runtime.buffers import read_only, whole_registers
from fastgd._types import Floats, Numbers

_SUMS_SHARE = 0.02  # the share of X's size that the blocks' sums may fill
_SAMPLE_SIZE = 50  # rows, which share no column unless one has next to no gaps
_NO_RESIDUALS = np.empty((0, 0))


class Sparse(WithImplicitZeros):
    """Data in a CSR matrix with sorted, distinct entries."""

    def __init__(self, X: Any, y: Numbers, w: Floats | None, threads: int | None) -> None:
        super().__init__(X, y, w, threads)
        self.nbytes = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
        self.pass_ns = timing.sparse_pass(self.m, self.n, X.nnz)

    @functools.cached_property
    def gapless(self) -> Numbers:  # type: ignore[override]
        starts, columns = self.X.indptr, self.X.indices
        sample = (
            columns[starts[i] : starts[i + 1]] for i in range(0, self.m, self.m // _SAMPLE_SIZE + 1)
        )
        counts = np.zeros(self.n, int)
        if set.intersection(*(set(row.tolist()) for row in sample)):  # else there are none
            for piece in np.array_split(columns[: self.X.nnz], 64):  # bincount copies its input
                counts += np.bincount(piece, minlength=self.n)
        return counts == self.m

    def _data(self, y: Numbers | None, w: Floats | None, shift: Floats | None) -> SparseData:
        starts, columns = (a.view(f"u{a.itemsize}") for a in (self.X.indptr, self.X.indices))
        shift = shift if shift is not None and shift.any() else None
        return SparseData(*map(read_only, (starts, columns, self.X.data, y, w, shift)))

    def _store_zeros(self, columns: Numbers) -> None:
        entries = self.X.tocoo()
        rows = np.append(entries.row, np.arange(self.m).repeat(len(columns)))
        places = rows, np.append(entries.col, np.tile(columns, self.m))
        values = np.append(entries.data, np.zeros(self.m * len(columns), entries.dtype))
        self.X = type(self.X)((values, places), shape=self.X.shape)
        del self.gapless

    def _reduction(self, request: Pass) -> Reduction:
        theta, shift, y, weighted, residuals, gradient, loss = request
        w = self.w if weighted else None
        written = _NO_RESIDUALS if residuals is None else residuals
        return Reduction(
            SparsePass(self._data(y, w, shift), loss, theta, written, int(gradient)),
            self.m,
            out=(len(theta), 2 + self.n),
            scratch=(1, 2 * (self.n + SPARE_ROWS)),
            nanoseconds=len(theta) * self.pass_ns,
            memory=self.nbytes * _SUMS_SHARE,
        )

    def compiled_pass(
        self, theta: Floats, shift: Floats | None, loss: Loss
    ) -> tuple[Reduction, float] | None:
        if shift is not None:
            return None
        return self._reduction(Pass(theta, None, self.y, weighted=True, loss=loss)), self.weight

    def shuffled(self, order: Numbers, shift: Floats | None) -> Shuffled:
        shift, centre = self._split(shift)
        starts, columns, values, y, w, shift = self._data(self.y, self.w, shift)
        assert y is not None
        return Shuffled(SparseRows(starts, columns, values, shift), y, w, order, centre)

    def entries_in_a_row(self) -> float:
        return self.X.nnz / self.m

    def _fused(self, request: Pass) -> Floats:
        return self._reduction(request).run(self.threads)

    def gram_ns(self) -> float:
        return timing.sparse_gram(self.m, self.n, self.X.nnz)

    def gram(self, shift: Floats, full: bool) -> tuple[Floats, Floats | None]:
        head = 1 + self.k
        width = whole_registers(head + self.n)
        reduction = Reduction(
            SparseGram(self._data(self.y, self.w, shift[head:]), shift[:head], int(full)),
            self.m,
            out=(width if full else head + 1, width),
            scratch=(self.n + SPARE_ROWS, 1 + head),
            nanoseconds=self.gram_ns() if full else 2 * self.pass_ns * self.k,
            memory=self.nbytes * _SUMS_SHARE,
        )
        sums = reduction.run(self.threads)
        return sums, None if full else sums[-1, head : head + self.n]

    def take(self, rows: Any, columns: slice = slice(None)) -> Numbers:
        if isinstance(rows, int):
            return self.take(slice(rows, rows + 1), columns)[0]
        return self.X[rows, columns].toarray()

    def of_columns(self, columns: Numbers) -> Sparse:
        X, wanted = self.X, np.zeros(self.n, bool)
        wanted[columns] = True
        found = np.empty(X.nnz, X.indptr.dtype)
        found = found[: find_entries(self._data(None, None, None).columns[: X.nnz], wanted, found)]
        places = wanted.cumsum(dtype=found.dtype) - 1
        starts = found.searchsorted(X.indptr).astype(found.dtype)
        parts = X.data[found], places[X.indices[found]], starts
        return Sparse(type(X)(parts, shape=(self.m, len(columns))), self.y, self.w, self.threads)

    def sparse_columns(self, columns: Numbers) -> SparseColumns | None:
        part = self._by_columns[:, columns]
        return self._as_sparse_columns(part.indptr, part.indices, part.data)

    @functools.cached_property
    def _by_columns(self) -> Any:
        return self.X.tocsc()

    def first_nonfinite(self) -> tuple[int, int, float] | None:
        finite = np.isfinite(self.X.data[: self.X.nnz])
        if finite.all():
            return None
        entry = np.argmin(finite)
        row = int(np.searchsorted(self.X.indptr, entry, side="right")) - 1
        return row, self.X.indices[entry], self.X.data[entry]
