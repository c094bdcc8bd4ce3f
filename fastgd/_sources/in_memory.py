"""What dense and sparse data have in common."""

import abc
from typing import Any, NamedTuple, Self

import numpy as np

from fastgd._kernels.products import MEAN, OFFSET, SHIFT, VARIANCE, centre
from fastgd._sources.source import Source
from fastgd._sources.summary import Summary
from fastgd._sources.sweep import PARALLEL_NS, Work
from fastgd._types import Floats, Numbers

TARGETS_AT_ONCE = 32  # the most that `products` is asked for, as it multiplies them together
_TOO_FAR = 1e5  # (mean − shift)² / variance at which a shift is worth a copy of sparse data


class Pass(NamedTuple):
    """What a fused pass is to compute. A ``shift``, ``y`` or ``w`` of None is absent."""

    theta: Floats
    shift: Floats | None
    y: Numbers | None
    w: Floats | None
    residuals: Floats | None = None  # to be filled in
    gradient: bool = True  # if false, a source may leave it out where that saves time


class InMemory(Source):
    """An (m, n) matrix X, read in place, with (k, m) targets ``y`` and weights ``w`` or None."""

    def __init__(self, X: Any, y: Numbers, w: Floats | None, threads: int | None) -> None:
        self.X, self.y, self.w, self.threads = X, y, w, threads
        self.m, self.n = X.shape
        self.k = len(y)
        self.weight = float(self.m if w is None else w.sum())

    @abc.abstractmethod
    def fused(self, request: Pass) -> Floats:
        """``[w @ r**2, w @ r, *(w * r @ (X - shift))]`` for each target's residuals r."""

    @abc.abstractmethod
    def standing_pass(self, theta: Floats, shift: Floats | None) -> Work | None:
        """The same as a job that follows changes to ``theta``, if it can be one."""

    @abc.abstractmethod
    def products(self, shift: Floats, full: bool) -> tuple[Floats, Floats | None]:
        """The upper triangle of ``Z.T @ diag(w) @ Z``, where ``Z = [1, y.T, X] - shift``.

        It is padded with zeros to whole registers. Unless ``full``, the source may fill
        only the first 1 + k rows, and then it returns X's part of the diagonal too.
        """

    @abc.abstractmethod
    def take(self, rows: Any, columns: slice = slice(None)) -> Numbers:
        """A piece of X as an array."""

    @abc.abstractmethod
    def first_nonfinite(self) -> tuple[int, int, float] | None:
        """The row, column and value of X's first NaN or infinity."""

    def summary(self, full: bool) -> Summary:
        if self.k > TARGETS_AT_ONCE:
            groups = range(0, self.k, TARGETS_AT_ONCE)
            return Summary.side_by_side([self._summarise_group(t, full and t == 0) for t in groups])
        head = 1 + self.k
        shift: Floats | None = self._typical_row()
        while shift is not None:
            products, squares = self.products(shift, full)
            moments = np.zeros((5, len(shift)))
            moments[SHIFT] = shift
            rows = len(shift) if squares is None else head
            if squares is not None:
                moments[VARIANCE, rows:] = squares
            finite, far, faint = centre(products, rows, moments)
            if not finite:
                raise OverflowError
            shift = self._better_shift(moments) if far else None
        cross = products[1:head, head : head + self.n].copy()
        return Summary(moments, cross, products if squares is None else None, head, faint)

    def _better_shift(self, moments: Floats) -> Floats | None:
        """The mean, if it can be used and is far from the row that was taken as typical."""
        needed = moments[OFFSET] ** 2 > _TOO_FAR * moments[VARIANCE]
        mean = self.usable_shift(moments[MEAN].copy(), needed)
        gain = (mean - moments[SHIFT]) ** 2 > moments[VARIANCE] + (1e-15 * mean) ** 2
        return mean if gain.any() else None

    def usable_shift(self, shift: Floats, needed: Numbers | None = None) -> Floats:
        """The part of a shift of ``[1, y, X]`` that ``products`` can apply: at least ``needed``."""
        return shift

    def first_row(self) -> int:
        """The first row that has weight."""
        return 0 if self.w is None or self.w[0] else int(np.argmax(self.w > 0))

    def _typical_row(self) -> Floats:
        """A point near the middle of ``[1, y, X]``. In a constant column, it is the constant."""
        first, head = self.first_row(), 1 + self.k
        row = np.zeros(head + self.n)
        if self.pass_ns < PARALLEL_NS:  # a bad guess costs little
            row[1:head], row[head:] = self.y[:, first], self.take(first)
        else:
            rows = [i if self.w is None or self.w[i] else first for i in (0, self.m // 2, -1)]
            a, b, c = np.hstack([self.y[:, rows].T, self.take(rows)], dtype=float)
            row[1:] = np.clip(a, np.minimum(b, c), np.maximum(b, c))  # the median
        return self.usable_shift(row)

    def shares(self) -> Floats:
        """Each row's share of the weight."""
        return np.full(self.m, 1 / self.m) if self.w is None else self.w / self.weight

    def _summarise_group(self, start: int, full: bool) -> Summary:
        """The summary for some of the targets. A sparse source may replace X on the way."""
        y, self.y = self.y, self.y[start : start + TARGETS_AT_ONCE]
        self.k = len(self.y)
        try:
            return self.summary(full)
        finally:
            self.y, self.k = y, len(y)

    def cut(self, rows: slice) -> Self:
        """Some of the rows."""
        w = None if self.w is None else self.w[rows]
        return type(self)(self.X[rows], self.y[:, rows], w, self.threads)

    def starts_with_ones(self) -> bool:
        if self.take(self.first_row(), slice(1))[0] != 1:
            return False
        column = type(self)(self.X[:, :1], self.y[:1], self.w, self.threads)
        return column.summary(True).starts_with_ones()

    def evaluate(
        self, theta: Floats, shift: Floats | None, *, targets: bool = True
    ) -> tuple[Floats, Floats]:
        return self.averages(self.fused(Pass(theta, shift, self.y if targets else None, self.w)))

    def averages(self, sums: Floats) -> tuple[Floats, Floats]:
        """The cost and gradient, from the sums of a fused pass."""
        return sums[:, 0] / self.weight / 2, sums[:, 1:] / self.weight

    def cost(self, theta: Floats) -> Floats:
        sums = self.fused(Pass(theta, None, self.y, self.w, gradient=False))
        return sums[:, 0] / self.weight / 2

    def predict(self, theta: Floats, shift: Floats | None = None) -> tuple[Floats, bool]:
        """The (k, m) predictions, and whether their squares sum to something finite."""
        predictions = np.empty((len(theta), self.m))
        sums = self.fused(Pass(theta, shift, None, None, predictions, gradient=False))
        return predictions, bool(np.isfinite(sums[:, 0]).all())

    def combine(self, amounts: Floats, shift: Floats | None) -> Floats:
        """``amounts @ (X - shift)``, which is the gradient at zero for targets ``-amounts``."""
        theta = np.zeros((len(amounts), 1 + self.n))
        return self.fused(Pass(theta, shift, -amounts, None))[:, 2:]
