"""NumPy arrays of any numeric dtype and strides."""

from typing import Any, Self

import numpy as np

from fastgd._data.sources.in_memory import TARGETS_AT_ONCE, InMemory, Pass
from fastgd._data.sources.reduction import Reduction
from fastgd._kernels.batches import DenseRows, Shuffled
from fastgd._kernels.fused import AnyWidth, ColumnMajor, FusedPass, Narrow, RowMajor
from fastgd._kernels.gram import BAND, FullGram, GramData, NarrowGram, PartialGram
from fastgd._kernels.small.rows import NO_WEIGHTS, TILE_ROWS, Rows, SmallGram
from fastgd._kernels.statistics import mirror
from fastgd._objective.loss import Loss
from fastgd._runtime import timing
from fastgd._runtime.buffers import padded, read_only, whole_registers
from fastgd._runtime.target import CACHE_LINE, LANES, REGISTER_BYTES
from fastgd._types import Floats, Numbers

SMALL = 1 << 12  # numbers; for so few, a copy or a slower pass beats compiling another kernel

# The fused pass reads a strip of rows twice, or once for each target.
_NARROW = 12  # up to this many contiguous columns, giving each a register is fastest
_STRIP_BYTES = 1 << 20  # a strip should stay in the L2 cache
_STRIP_ROWS = 2048  # its residuals should stay in L1
_RUN_BYTES = 1024  # memory is slow unless each column is read in runs at least this long
_LONG_STRIP = 1 << 15  # rows, if none is read twice; summing in stages keeps digits

# The Gram matrix.
_TILE_ROWS = 384  # to pack at a time: enough to make each update of the result worth its while
_NARROW_GRAM = 8  # the most columns and targets whose products mostly fit in registers
_TWO_COPIES_UP_TO = 4096  # columns for which two blocks of rows are worth a second matrix

_SUMS_SHARE = 0.01  # the share of X's size that the blocks' sums may fill
_SAMPLE_SIZE = 32  # rows and columns, from which to estimate a typical variance
_SCAN = 1 << 20  # numbers to search for NaN at a time


class Dense(InMemory):
    """Data in an array. It also has the `DualOperations`."""

    def __init__(self, X: Numbers, y: Numbers, w: Floats | None, threads: int | None) -> None:
        super().__init__(X, y, w, threads)
        self.nbytes = X.nbytes
        self.pass_ns = timing.dense_pass(self.m, self.n, X.itemsize)
        self.small = timing.is_small(self.m, self.n)
        self.gram_is_free = self.small or self.n <= timing.FREE_GRAM_COLUMNS
        self.column_major = self.n > 1 and abs(X.strides[0]) < abs(X.strides[1])

    def take(self, rows: Any, columns: slice = slice(None)) -> Numbers:
        return self.X[rows, columns]

    def of_columns(self, columns: Numbers) -> Dense:
        by_rows = not self.column_major and self.m > self.n  # whichever order NumPy is quicker in
        X = self.X.take(columns, axis=1) if by_rows else self.X[:, columns]
        return Dense(X, self.y, self.w, self.threads)

    def first_nonfinite(self) -> tuple[int, int, float] | None:
        height = _SCAN // self.n + 1
        for top in range(0, self.m, height):
            finite = np.isfinite(self.X[top : top + height])
            if not finite.all():
                row, column = divmod(int(np.argmin(finite)), self.n)
                return top + row, column, self.X[top + row, column]
        return None

    def fused(self, request: Pass) -> Floats:
        if request.residuals is None or self.m >= LANES:
            return self._reduction(request).run(self.threads)
        written = np.empty((len(request.theta), LANES))  # the kernel writes whole registers
        sums = self._reduction(request._replace(residuals=written)).run(self.threads)
        request.residuals[:] = written[:, : self.m]
        return sums

    def compiled_pass(
        self, theta: Floats, shift: Floats | None, loss: Loss
    ) -> tuple[Reduction, float]:
        request = Pass(theta, shift, self.y, weighted=True, loss=loss)
        return self._reduction(request, repeated=True), self.weight

    def shuffled(self, order: Numbers, shift: Floats | None) -> Shuffled:
        per_line = max(CACHE_LINE // max(abs(self.X.strides[1]), 1), 1)
        rows = DenseRows(read_only(self.X), shift, per_line)
        return Shuffled(rows, read_only(self.y), read_only(self.w), order, np.empty(0))

    def _reduction(self, request: Pass, *, repeated: bool = False) -> Reduction:
        theta, shift, y, weighted, residuals, gradient, loss = request
        w = self.w if weighted else None
        XT, n, k = padded(self.X.T), self.n, len(theta)
        height = min(_STRIP_ROWS, _STRIP_BYTES // (n * XT.itemsize))
        if self.small and self.X.size <= SMALL and k == 1 and not repeated:
            # Filling in whatever is absent costs little, and spares compiling for each case.
            y = np.zeros((1, self.m)) if y is None else y
            w = np.ones(self.m) if w is None else w
            shift = np.zeros(n) if shift is None else shift
            residuals = np.empty((1, XT.shape[1])) if residuals is None else residuals
        X: AnyWidth | Narrow | ColumnMajor | RowMajor
        if self.small and (self.X.size <= SMALL or not repeated):
            X, scratch = AnyWidth(XT), (2 * n, LANES)
        elif n < LANES or (n <= _NARROW and self.column_major):
            X, scratch = Narrow(XT, (0,) * n), (_NARROW, LANES)
        elif self.column_major:
            height = max(height, _RUN_BYTES // XT.itemsize)
            X, scratch = ColumnMajor(XT), (1, whole_registers(height) + 2 * LANES)
        else:
            height = max(height // 4, 2 * LANES)
            X, scratch = RowMajor(XT.T), (1, whole_registers(n) + _STRIP_ROWS // 2)
        if k == 1 and not isinstance(X, ColumnMajor):
            height = _LONG_STRIP
        job = FusedPass(
            X, loss, padded(y), padded(w), shift, theta, residuals, height, int(gradient)
        )
        memory = self.nbytes * _SUMS_SHARE
        return Reduction(job, self.m, (k, 2 + n), scratch, k * self.pass_ns, memory)

    def typical_variance(self) -> float:
        sample = self.X[:: self.m // _SAMPLE_SIZE + 1, :: self.n // _SAMPLE_SIZE + 1]
        with np.errstate(all="ignore"):  # the data has not been checked yet
            return float(sample.var(axis=0, dtype=float).mean())

    def gram_ns(self) -> float:
        return timing.dense_gram(self.m, self.n + min(self.k, TARGETS_AT_ONCE)) + self.pass_ns

    def gram(self, shift: Floats, full: bool) -> tuple[Floats, Floats | None]:
        if self.small:
            return self._small_gram(shift), None
        data, head = self._gram_data(shift, None), 1 + self.k
        memory = self.nbytes * _SUMS_SHARE
        if self.n + self.k <= _NARROW_GRAM:
            size = whole_registers(head + self.n)
            narrow = NarrowGram(data, (0,) * self.k, (0,) * self.n)
            scratch = size * size // LANES, LANES  # room for every product
            reduction = Reduction(narrow, self.m, (size, size), scratch, self.pass_ns, memory)
            return reduction.run(self.threads), None
        if full or self.gram_is_free:
            return self._full_gram(data), None
        height = _STRIP_ROWS if self.column_major else 2 * LANES
        out = head + BAND, whole_registers(head + self.n)
        scratch = whole_registers(head + BAND), height + LANES
        job = PartialGram(data, height)
        sums = Reduction(job, self.m, out, scratch, self.k * self.pass_ns, memory).run(self.threads)
        return sums, sums[-1, head : head + self.n]

    def rows(self) -> Rows:
        """The data for the kernels that serve every width."""
        return Rows(
            read_only(self.X),
            read_only(self.y),
            NO_WEIGHTS if self.w is None else read_only(self.w),
        )

    def _small_gram(self, shift: Floats) -> Floats:
        size = whole_registers(len(shift))
        job = SmallGram(self.rows(), np.append(shift, np.zeros(size - len(shift))))
        return Reduction(job, self.m, (size, size), (TILE_ROWS, size), 0.0, 0.0).run(1)

    def single_gram_ns(self) -> float:
        return timing.dense_gram(self.m, self.n) / 2 + self.pass_ns

    def single_covariance(self, centre: Floats) -> Floats:
        features = Dense(self.X, self.y[:0], self.w, self.threads)
        sums = features._full_gram(features._gram_data(np.append(0, centre), None), np.float32)
        mirror(sums, 1 + self.n)
        sums /= self.weight
        return sums[1 : 1 + self.n, 1 : 1 + self.n]

    def _gram_data(self, shift: Floats, row_shift: Floats | None) -> GramData:
        row_major = int(self.n >= LANES and not self.column_major)
        XT, y, w = padded(self.X.T), padded(self.y), padded(self.w)
        return GramData(XT, y, w, shift, padded(row_shift), row_major)

    def _full_gram(self, data: GramData, dtype: Any = np.float64) -> Floats:
        size = whole_registers(self.k + self.n + BAND)
        lanes = REGISTER_BYTES // np.dtype(dtype).itemsize
        height = min(_TILE_ROWS // LANES, self.m // lanes + 1) * lanes
        scratch = size, height + lanes  # the extra keeps its rows in different cache sets
        memory = max(self.nbytes * _SUMS_SHARE, 16 * size**2 if size <= _TWO_COPIES_UP_TO else 0)
        job = FullGram(data, height)
        reduction = Reduction(job, self.m, (size, size), scratch, self.gram_ns(), memory, dtype)
        return reduction.run(self.threads, divisible=True)

    # The dual operations. Those on the kernel matrix are the primal ones, on the transpose.

    def dual(self) -> Self:
        return self

    def residuals(self, theta: Floats, shift: Floats | None) -> Floats:
        predictions = self.predict(theta, shift)[0] if theta.any() else np.zeros(self.y.shape)
        return predictions - self.y

    def combine_rows(self, coefficients: Floats, shift: Floats | None) -> Floats:
        # This is the gradient at θ = 0, for the targets −coefficients.
        theta = np.zeros((len(coefficients), 1 + self.n))
        return self.fused(Pass(theta, shift, -coefficients))[:, 2:]

    def kernel_matrix(self, shift: Floats | None, scale: Floats | None) -> Floats:
        columns = self._transposed(scale)
        sums = columns._full_gram(columns._gram_data(np.zeros(1 + self.m), shift))
        sums[0] = 0
        mirror(sums, 1 + self.m)
        return sums

    def kernel_matrix_ns(self) -> float:
        return self._transposed(None).gram_ns()

    def kernel_product(self, vectors: Floats, scale: Floats) -> Floats:
        theta = np.zeros((len(vectors), 1 + self.m))
        theta[:, 1:] = vectors
        return self._transposed(scale).fused(Pass(theta, None, None, weighted=True))[:, 2:]

    def _transposed(self, w: Floats | None) -> Dense:
        """The same memory with rows for columns, and no targets."""
        return Dense(self.X.T, np.empty((0, self.n)), w, self.threads)
