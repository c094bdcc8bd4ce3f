"""What dense and sparse data have in common."""

import abc
import functools
from typing import Any, NamedTuple, Self

import numpy as np

from fastgd._data.sources.source import Rows, Source
from fastgd._data.sources.statistics import Statistics
from fastgd._kernels.batches import Shuffled
from fastgd._kernels.statistics import MEAN, MOMENT_ROWS, OFFSET, SHIFT, VARIANCE, centre
from fastgd._objective.loss import SQUARED_ERROR, Loss
from fastgd._runtime import timing
from fastgd._types import Floats, Numbers

TARGETS_AT_ONCE = 32  # the most in one Gram matrix, which also holds their products with each other
_TOO_FAR = 1e5  # (mean − shift)² / variance at which a shift is worth a copy of sparse data


class Pass(NamedTuple):
    """What a fused pass is to compute. A ``shift`` or ``y`` of None is absent."""

    theta: Floats
    shift: Floats | None
    y: Numbers | None
    weighted: bool = False  # by the source's weights
    residuals: Floats | None = None  # to be filled in
    gradient: bool = True  # if false, a source may leave it out where that saves time
    loss: Loss = SQUARED_ERROR


class InMemory(Source):
    """An (m, n) matrix X, read in place, with (k, m) targets ``y`` and weights ``w`` or None."""

    complete: Numbers | None = None
    """Which rows have all their values, if any were dropped. The others have no weight."""

    copies_rows = False
    """Whether `shuffled` makes a copy of the rows that it is asked for."""

    def __init__(self, X: Any, y: Numbers, w: Floats | None, threads: int | None) -> None:
        self.X, self.y, self.w = X, y, w
        self.threads = threads
        self.m, self.n = X.shape
        self.k = len(y)

    @functools.cached_property
    def weight(self) -> float:
        """The sum of the weights."""
        return float(self.m if self.w is None else self.w.sum())

    @abc.abstractmethod
    def fused(self, request: Pass) -> Floats:
        """``[w @ r**2, w @ r, *(w * r @ (X - shift))]`` for each target's residuals r."""

    @abc.abstractmethod
    def gram(self, shift: Floats, full: bool) -> tuple[Floats, Floats | None]:
        """The upper triangle of ``Z.T @ diag(w) @ Z``, where ``Z = [1, y.T, X] - shift``.

        It is padded with zeros to whole registers. Unless ``full``, the source may fill
        only the first 1 + k rows, and then it returns X's part of the diagonal too.
        """

    @abc.abstractmethod
    def take(self, rows: Any, columns: slice = slice(None)) -> Numbers:
        """A piece of X as an array."""

    @abc.abstractmethod
    def shuffled(self, order: Numbers, shift: Floats | None) -> Shuffled:
        """Those rows, for a kernel to read one at a time."""

    def entries_in_a_row(self) -> float:
        """How many numbers that kernel reads for a typical row."""
        return self.n

    @abc.abstractmethod
    def first_nonfinite(self) -> tuple[int, int, float] | None:
        """The row, column and value of X's first NaN or infinity."""

    def statistics(self, full: bool, known: tuple[Floats, Floats] | None = None) -> Statistics:
        """Shift by a typical row and multiply. If that was far from the mean, do it again.

        The first shift and its full Gram matrix may be ``known`` already.
        """
        if self.k > TARGETS_AT_ONCE:
            starts = range(0, self.k, TARGETS_AT_ONCE)
            return Statistics.side_by_side([self._for_targets(t, full and t == 0) for t in starts])
        head = 1 + self.k
        shift: Floats | None = known[0] if known else self._typical_row()
        while shift is not None:
            gram, squares = (known[1], None) if known else self.gram(shift, full)
            known = None
            moments = np.zeros((MOMENT_ROWS, len(shift)))
            moments[SHIFT] = shift
            rows = len(shift) if squares is None else head
            if squares is not None:
                moments[VARIANCE, rows:] = squares
            finite, far, underflow = centre(gram, rows, moments)
            if not finite:
                raise OverflowError
            shift = self._better_shift(moments) if far else None
        cross = gram[1:head, head : head + self.n].copy()
        return Statistics(moments, cross, gram if squares is None else None, head, underflow)

    def _for_targets(self, start: int, full: bool) -> Statistics:
        """The statistics for some of the targets.

        It changes this source and not a copy, since a sparse one may replace its X on the way.
        """
        y = self.y
        self.y = y[start : start + TARGETS_AT_ONCE]
        self.k = len(self.y)
        try:
            return self.statistics(full)
        finally:
            self.y, self.k = y, len(y)

    def _typical_row(self) -> Floats:
        """A point near the middle of ``[1, y, X]``. In a constant column, it is the constant."""
        first, head = self.first_row(), 1 + self.k
        row = np.zeros(head + self.n)
        if self.small or self.pass_ns < timing.PARALLEL_FROM:  # a second pass would cost little
            row[1:head], row[head:] = self.y[:, first], self.take(first)
        else:
            rows = [i if self.has_weight(i) else first for i in (0, self.m // 2, self.m - 1)]
            a, b, c = np.hstack([self.y[:, rows].T, self.take(rows)], dtype=float)
            row[1:] = np.clip(a, np.minimum(b, c), np.maximum(b, c))  # the median
        return self._usable_shift(row)

    def _better_shift(self, moments: Floats) -> Floats | None:
        """The mean, if it can be used and is far from the row that was taken as typical."""
        needed = moments[OFFSET] ** 2 > _TOO_FAR * moments[VARIANCE]
        mean = self._usable_shift(moments[MEAN].copy(), needed)
        gain = (mean - moments[SHIFT]) ** 2 > moments[VARIANCE] + (1e-15 * mean) ** 2
        return mean if gain.any() else None

    def _usable_shift(self, shift: Floats, needed: Numbers | None = None) -> Floats:
        """The part of a shift of ``[1, y, X]`` that `gram` can apply: at least ``needed``."""
        return shift

    def has_weight(self, row: int) -> bool:
        return self.w is None or bool(self.w[row])

    def first_row(self) -> int:
        """The first row that has weight."""
        return 0 if self.w is None or self.w[0] else int(np.argmax(self.w > 0))

    def rows_with_weight(self) -> int:
        return self.m if self.w is None else int(np.count_nonzero(self.w))

    def shares(self) -> Floats:
        """Each row's share of the total weight."""
        return np.full(self.m, 1 / self.m) if self.w is None else self.w / self.weight

    def cut(self, rows: Any) -> Self:
        """A source of some of the rows."""
        w = None if self.w is None else self.w[rows]
        return type(self)(self.X[rows], self.y[:, rows], w, self.threads)

    def with_weights(self, w: Floats, y: Numbers | None = None) -> Self:
        """A source of the same rows with other weights, and perhaps other targets."""
        source = type(self)(self.X, self.y if y is None else y, w, self.threads)
        source.precision = self.precision
        return source

    def costs(
        self, stack: Floats, shift: Floats | None, loss: Loss = SQUARED_ERROR, target: int = 0
    ) -> Floats:
        y = np.broadcast_to(self.y[target], (len(stack), self.m))
        request = Pass(stack, shift, y, weighted=True, gradient=False, loss=loss)
        return self.fused(request)[:, 0] / self.weight / 2

    def sample(self, rows: slice) -> Rows:
        return Rows(self.take(rows), self.y[:, rows], None if self.w is None else self.w[rows])

    def starts_with_ones(self) -> bool:
        if self.take(self.first_row(), slice(1))[0] != 1:
            return False
        column = type(self)(self.X[:, :1], self.y[:1], self.w, self.threads)
        return column.statistics(True).starts_with_ones()

    def evaluate(
        self,
        theta: Floats,
        shift: Floats | None,
        *,
        targets: bool = True,
        loss: Loss = SQUARED_ERROR,
    ) -> tuple[Floats, Floats]:
        sums = self.fused(Pass(theta, shift, self.y if targets else None, weighted=True, loss=loss))
        return cost_and_gradient(sums, self.weight)

    def cost(self, theta: Floats, loss: Loss = SQUARED_ERROR) -> Floats:
        sums = self.fused(Pass(theta, None, self.y, weighted=True, gradient=False, loss=loss))
        return sums[:, 0] / self.weight / 2

    def predict(self, theta: Floats, shift: Floats | None = None) -> tuple[Floats, bool]:
        """The (k, m) predictions, and whether their squares sum to something finite."""
        predictions = np.empty((len(theta), self.m))
        sums = self.fused(Pass(theta, shift, None, residuals=predictions, gradient=False))
        return predictions, bool(np.isfinite(sums[:, 0]).all())


def cost_and_gradient(sums: Floats, total_weight: float) -> tuple[Floats, Floats]:
    """The mean loss and its gradient, from the sums of a fused pass."""
    return sums[:, 0] / total_weight / 2, sums[:, 1:] / total_weight
