"""Tables, read column by column where they lie. Categories are fitted from their codes."""

import copy
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastgd._data.sources.frame import Chunks, Dummies, Frame, with_rows
from fastgd._data.sources.implicit_zeros import WithImplicitZeros
from fastgd._data.sources.in_memory import TARGETS_AT_ONCE, Pass
from fastgd._data.sources.reduction import Reduction
from fastgd._data.sources.source import SparseColumns
from fastgd._data.sources.statistics import Statistics
from fastgd._kernels.batches import DenseRows, Shuffled, SparseRows
from fastgd._kernels.gram import BAND
from fastgd._kernels.table import (
    GROUP,
    SPARE_COLUMNS,
    SPARE_ROWS,
    FoldGrams,
    TableData,
    TableGram,
    TablePass,
)
from fastgd._runtime import timing
from fastgd._runtime.addresses import DTYPES, address_of
from fastgd._runtime.buffers import aligned_zeros, read_only, whole_registers
from fastgd._runtime.target import LANES
from fastgd._types import Floats, Numbers

# The rows of a tile. Memory is slow unless each column is read in runs of some length.
_PASS_ROWS = 128  # so few keep the reading and the arithmetic of a fused pass overlapping
_GRAM_ROWS = 384  # enough to make each update of the Gram matrix worth its while
_FOLD_ROWS = 1024  # the same, to be shared among some folds
_SUMS_SHARE = 0.02  # the share of X's size that the blocks' sums may fill
_SAMPLE_SIZE = 32  # rows, from which to guess at all of them
_NO_RESIDUALS, _ALL_ROWS = np.empty((0, 0)), np.empty(0, bool)
_DTYPE_CODES = {dtype: code for code, dtype in enumerate(DTYPES)}

Shape = tuple[int, int]


class Table(WithImplicitZeros):
    """Data in a `Frame`. See ``_kernels/table.py`` for its slots."""

    X: Frame
    copies_rows = True

    def __init__(self, X: Frame, y: Numbers, w: Floats | None, threads: int | None) -> None:
        super().__init__(X, y, w, threads)
        self._given_weights = w
        self._read(X)
        self.nbytes = X.nbytes
        self.pass_ns = timing.table_pass(self.m, self.n, len(X.numbers), len(X.categories))
        self.gram_is_free = self.n <= timing.FREE_GRAM_COLUMNS

    def _read(self, X: Frame) -> None:
        self.X = X
        self.gapless = np.zeros(self.n, bool)
        self.gapless[X.places] = True
        # Each category's first slot is for missing values. A slot without a column has place −1.
        runs = [np.append(-1, places) for _, places in X.categories]
        self._first_slots = np.cumsum([0, *map(len, runs)])
        places = np.concatenate([np.empty(0, np.intp), *runs])
        self._used_slots = np.flatnonzero(places >= 0)
        self._slot_places = places[self._used_slots]
        # The places of the parameters in the fused kernel, and the same ones' places in θ.
        self._slots_start = -(-len(X.numbers) // GROUP) * GROUP
        slots = self._slots_start + self._used_slots
        self._inner = 1 + np.concatenate([np.arange(-1, len(X.numbers)), slots])
        self._outer = 1 + np.concatenate([[-1], X.places, self._slot_places])
        self._columns = list(map(_describe, [*X.numbers, *([c] for c, _ in X.categories)]))

    def _store_zeros(self, columns: Numbers) -> None:
        X, numbers, categories = self.X, list(self.X.numbers), []
        places = X.places.tolist()
        for codes, own in X.categories:
            stored = np.isin(own, columns)
            numbers += [[(codes == code).view(np.uint8)] for code in np.flatnonzero(stored)]
            places += own[stored].tolist()
            categories.append(Dummies(codes, np.where(stored, -1, own)))
        self._read(Frame(X.shape, numbers, np.array(places), categories, X.complete))

    def take(self, rows: Any, columns: slice = slice(None)) -> Numbers:
        if isinstance(rows, int):
            return self.take(slice(rows, rows + 1), columns)[0]
        part = self.X[rows]
        array = part.toarray()
        if part.complete is not None:
            array[~part.complete_rows()] = 0
        return array[:, columns]

    def shuffled(self, order: Numbers, shift: Floats | None) -> Shuffled:
        columns, values = self.X[order].by_rows()
        y = read_only(np.array(self.y[:, order], float, order="C"))
        w = None if self._given_weights is None else read_only(self._given_weights[order])
        rows: DenseRows | SparseRows
        if self.X.categories:
            shift, centre = self._split(shift)
            starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.uint32)
            rows = SparseRows(*map(read_only, (starts, columns.ravel(), values.ravel(), shift)))
        else:
            rows, centre = DenseRows(read_only(values), shift, self.n), np.empty(0)
        return Shuffled(rows, y, w, np.arange(len(order)), centre)

    def entries_in_a_row(self) -> float:
        return len(self.X.numbers) + len(self.X.categories)

    def of_columns(self, columns: Numbers) -> Table:
        return type(self)(self.X.of_columns(columns), self.y, self._given_weights, self.threads)

    def sparse_columns(self, columns: Numbers) -> SparseColumns | None:
        if 2 * self.gapless[columns].sum() > len(columns):
            return None
        return self._as_sparse_columns(*self.X.of_columns(columns).compressed())

    def first_nonfinite(self) -> tuple[int, int, float] | None:
        found = []
        used = None if self.X.complete is None else self.X.complete_rows()
        for chunks, place in zip(self.X.numbers, self.X.places.tolist(), strict=True):
            for rows, chunk in with_rows(chunks):
                bad = ~np.isfinite(chunk) & (True if used is None else used[rows])
                if bad.any():
                    found.append((rows.start + int(bad.argmax()), place, chunk[bad.argmax()]))
        return min(found, default=None)

    def starts_with_ones(self) -> bool:
        rows = filter(self.has_weight, {self.first_row(), self.m // 3, self.m // 2, self.m - 1})
        if (self.take(list(rows), slice(1)) != 1).any():
            return False
        return self.statistics(False).starts_with_ones()

    def typical_variance(self) -> float:
        count = len(self.X.numbers)
        numbers = Frame((self.m, count), self.X.numbers, np.arange(count))
        sample = numbers[:: self.m // _SAMPLE_SIZE + 1].toarray()
        with np.errstate(all="ignore"):  # the data has not been checked yet
            variances = np.nan_to_num(sample.var(axis=0, dtype=float))
        return (variances.sum() + len(self.X.categories)) / self.n

    def _fused(self, request: Pass) -> Floats:
        theta, shift, y, weighted, residuals, gradient, loss = request
        k, slots, inner, outer = len(theta), self._slots_start, self._inner, self._outer
        parameters = np.zeros((k, 1 + slots + self._first_slots[-1]))
        for ours, theirs in zip(parameters, theta, strict=True):
            ours[inner] = theirs[outer]

        targets = np.empty((0, 0)) if y is None else y
        shifts = np.zeros(1 + len(targets) + self.n)
        if shift is not None:
            shifts[-self.n :] = shift
        data = self._data(targets, self._given_weights if weighted else None, shifts)
        written = _NO_RESIDUALS if residuals is None else residuals
        job = TablePass(data, loss, parameters, slots, written, int(gradient))
        tile = self._tile(data, _PASS_ROWS)
        out = self._run(job, (k, 1 + parameters.shape[1]), tile, k * self.pass_ns)
        sums = np.empty((k, 2 + self.n))
        sums[:, 0] = out[:, 0]
        for ours, theirs in zip(out[:, 1:], sums[:, 1:], strict=True):
            theirs[outer] = ours[inner]
        return sums

    def gram_ns(self) -> float:
        numbers = len(self.X.numbers) + min(self.k, TARGETS_AT_ONCE)
        return timing.table_gram(self.m, self.n, numbers, len(self.X.categories)) + self.pass_ns

    def gram(self, shift: Floats, full: bool) -> tuple[Floats, Floats | None]:
        full = full or self.gram_is_free
        job, shape = self._gram_job(shift, full)
        nanoseconds = self.gram_ns() if full else self.k * self.pass_ns
        tile = self._tile(job.data, _GRAM_ROWS if full else _PASS_ROWS)
        return self._assemble(job, self._run(job, shape, tile, nanoseconds))

    def by_fold(self, folds: Numbers, count: int) -> Iterator[tuple[Table, Statistics] | None]:
        """The source and the full statistics of each fold that has weight, from one pass in all."""
        shift = self._typical_row()
        gram, (height, width) = self._gram_job(shift, True)
        rows, columns = self._tile(gram.data, _FOLD_ROWS + count * LANES)
        job = FoldGrams(gram, read_only(folds), count, _FOLD_ROWS)
        sums = self._run(job, (count * height, width), (2 * rows + 2, columns), self.gram_ns())
        for fold, out in enumerate(np.split(sums, count)):
            if not out[0, 0]:
                yield None
                continue
            X = copy.copy(self.X)
            X.complete = folds == fold if X.complete is None else (folds == fold) & X.complete
            source = TableWithGaps(X, self.y, self._given_weights, self.threads, searched=True)
            yield source, source.statistics(True, (shift, self._assemble(gram, out)[0]))

    def _gram_job(self, shift: Floats, full: bool) -> tuple[TableGram, tuple[int, int]]:
        """The job, and the shape of its sums."""
        head, first_slots = 1 + self.k, self._first_slots
        width = head + len(self.X.numbers)
        top, left = (width if full else head) + BAND + 1, whole_registers(width)
        job = TableGram(self._data(self.y, self._given_weights, shift), top, left, int(full))
        return job, (top + first_slots[-1], left + whole_registers(self._paired_slots(full)))

    def _paired_slots(self, full: bool) -> int:
        """How many slots are counted with later ones: those of all but the last category."""
        return self._first_slots[-2] if full and self.X.categories else 0

    def _assemble(self, job: TableGram, out: Floats) -> tuple[Floats, Floats | None]:
        """Put each sum in the row and column of its feature."""
        _, top, left, full = job
        head, earlier = 1 + self.k, self._paired_slots(bool(full))
        width = head + len(self.X.numbers)
        numbers = np.append(np.arange(head), head + self.X.places)
        dummies, by_slot = head + self._slot_places, out[top + self._used_slots]
        size = whole_registers(head + self.n)
        gram = aligned_zeros(size if full else head + 1, size)
        if not full:
            gram[:head, numbers], gram[:head, dummies] = out[:head, :width], by_slot[:, :head].T
            gram[head, numbers], gram[head, dummies] = out[top - 1, :width], by_slot[:, 0]
            return gram, gram[head, head : head + self.n]
        upper = np.triu(out[:width, :width])
        gram[numbers[:, None], numbers] = upper + np.triu(upper, 1).T
        others = np.append(numbers, dummies[self._used_slots < earlier])
        sums = by_slot[
            :, np.append(np.arange(width), left + self._used_slots[: len(others) - width])
        ]
        gram[dummies[:, None], others] += sums
        gram[others[:, None], dummies] += sums.T
        gram[dummies, dummies] = by_slot[:, 0]
        return gram, None

    def _data(self, y: Numbers, w: Floats | None, shift: Floats) -> TableData:
        """The kernels' view of the data, given a shift for ``[1, y, X]``."""
        X, head = self.X, 1 + len(y)
        columns = [_describe([] if w is None else [w]), *(_describe([row]) for row in y)]
        columns += self._columns
        shifts = [0.0], shift[1:head], shift[head + X.places], -1 - self._first_slots[:-1]
        return TableData(
            np.array(list(itertools.chain(*columns)), np.int64),
            np.cumsum([0, *map(len, columns)]),
            np.concatenate(shifts),
            len(y),
            len(X.numbers),
            _ALL_ROWS if X.complete is None else X.complete,
        )

    @staticmethod
    def _tile(data: TableData, rows: int) -> tuple[int, int]:
        return len(data.shift) + SPARE_ROWS, rows + SPARE_COLUMNS

    def _run(self, job: Any, out: Shape, tile: Shape, nanoseconds: float) -> Floats:
        memory = self.nbytes * _SUMS_SHARE
        return Reduction(job, self.m, out, tile, nanoseconds, memory).run(self.threads)


class TableWithGaps(Table):
    """A table whose incomplete rows have no weight. Whichever pass comes first finds them all."""

    def __init__(
        self, X: Frame, y: Numbers, w: Floats | None, threads: int | None, searched: bool = False
    ) -> None:
        super().__init__(X, y, w, threads)
        del self.w  # until it is asked for
        self._searched = searched

    def _run(self, job: Any, out: Shape, tile: Shape, nanoseconds: float) -> Floats:
        sums = super()._run(job, out, tile, nanoseconds)
        self._searched = True
        return sums

    @property
    def complete(self) -> Numbers:  # type: ignore[override]
        if not self._searched:
            self.fused(Pass(np.zeros((1, 1 + self.n)), None, None, gradient=False))
        assert self.X.complete is not None
        return self.X.complete

    @functools.cached_property
    def w(self) -> Floats:  # type: ignore[override]
        return self.complete * (1.0 if self._given_weights is None else self._given_weights)

    @functools.cached_property
    def weight(self) -> float:
        return float(self.rows_with_weight() if self._given_weights is None else self.w.sum())

    @property
    def dropped_rows(self) -> int:  # type: ignore[override]
        return self.m - int(np.count_nonzero(self.complete))

    def rows_with_weight(self) -> int:
        if self._given_weights is None:
            return self.m - self.dropped_rows
        return super().rows_with_weight()

    def _with_weight(self, rows: slice) -> Numbers:
        complete = self.X[rows].complete_rows()
        return (
            complete if self._given_weights is None else complete & (self._given_weights[rows] > 0)
        )

    def has_weight(self, row: int) -> bool:
        return bool(self._with_weight(slice(row, row + 1))[0])

    def first_row(self) -> int:
        found = self._with_weight(slice(_SAMPLE_SIZE))
        return int(np.argmax(found if found.any() else self.w > 0))


def _describe(chunks: Chunks) -> Sequence[tuple[int, int, int, int]]:
    """A column's rows of ``TableData.chunks``."""
    described, top = [], 0
    for chunk in chunks:
        stride = chunk.strides[0]
        origin = address_of(chunk) - top * stride
        top += len(chunk)
        described.append((top, origin, stride, _DTYPE_CODES[chunk.dtype]))
    return described
