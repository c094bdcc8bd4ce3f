"""A few rows that have the same J as the many that they stand for."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgd import _memory
from fastgd._sources.dense import Dense
from fastgd._sources.source import Source
from fastgd._sources.summary import Summary, split_sum
from fastgd._types import Floats

_NUMBERS_PER_NS = 2  # in a pass over the rows
_SAME_WEIGHT = 1e-12  # a relative difference that the rounding of a sum of weights explains


class Digest(Source):
    """``m`` rows of ``[y, X]``, as their mean and a square root of their covariances.

    ``rows.T @ rows`` is the covariance of X with X and y. With ``unexplained``, it also gives
    each target's variance. So J is a sum of squares, and keeps its digits however small it is.
    """

    def __init__(self, m: int, mean: Floats, rows: Floats, unexplained: Floats) -> None:
        self.m, self.mean, self.rows, self.unexplained = m, mean, rows, unexplained
        self.k = len(unexplained)
        self.n = rows.shape[1] - self.k
        self.nbytes, self.pass_ns = rows.nbytes, rows.size / _NUMBERS_PER_NS
        self.cheap_width = self.n if _memory.suits_matrix(self.n, self.nbytes) else 0

    @classmethod
    def merge(cls, shares: Floats, parts: Sequence["Digest"]) -> "Digest":
        """All the parts' rows, given each part's share of the weight."""
        mean, between = pool(shares, *np.stack([part.mean for part in parts], axis=1))
        rows = np.vstack([*(part.rows for part in parts), between])
        heights = [len(part.rows) for part in parts]
        rows[: -len(parts)] *= np.sqrt(shares).repeat(heights)[:, None]
        unexplained = shares @ [part.unexplained for part in parts]
        merged = cls(sum(part.m for part in parts), mean, rows, unexplained)
        merged.precision, merged.weighted = merged_traits(shares, parts)
        return merged

    def select(self, targets: Sequence[int], features: Sequence[int]) -> "Digest":
        """The digest of some of the columns."""
        order = [*targets, *(self.k + j for j in features)]
        mean, rows = self.mean.take(order, axis=1), self.rows.take(order, axis=1)
        selected = Digest(self.m, mean, rows, self.unexplained.take(targets)).of(self)
        selected.precision = np.broadcast_to(self.precision, self.n).take(features)
        return selected

    def of(self, source: Source) -> "Digest":
        """Take on the precision and weighting of the source that this digest stands for."""
        self.precision, self.weighted = source.precision, source.weighted
        return self

    def rows_about_zero(self) -> Floats:
        """Rows whose products are those of the data, without centring."""
        return np.vstack([self.rows, self.mean[0]])

    def summary(self, full: bool) -> Summary:
        y, X = self.rows[:, : self.k], self.rows[:, self.k :]
        variance = np.einsum("ij,ij->j", self.rows, self.rows)
        variance[: self.k] += self.unexplained
        summary = Summary.of(self.mean, variance, np.einsum("it,ij->tj", y, X))
        if not full:
            return summary
        columns = Dense(X.T, np.empty((0, self.n)), None, self.threads)
        return summary._replace(covariance=columns.row_products(None, None), start=1)

    def evaluate(
        self, theta: Floats, shift: Floats | None, *, targets: bool = True
    ) -> tuple[Floats, Floats]:
        k, (high, low), slopes = self.k, self.mean, theta[:, 1:]
        X, centre = self.rows[:, k:], high[k:] - (0.0 if shift is None else shift) + low[k:]
        with np.errstate(all="ignore"):  # a run may have been left to diverge
            residuals, bias, rest = slopes @ X.T, theta[:, 0], np.zeros(1)
            if targets:
                residuals -= self.rows[:, :k].T
                bias, rest = bias - high[:k] - low[:k], self.unexplained
            bias = bias + slopes @ centre
            cost = (bias * bias + np.einsum("ti,ti->t", residuals, residuals) + rest) / 2
            return cost, np.column_stack([bias, residuals @ X + bias[:, None] * centre])


def merged_traits(shares: Floats, parts: Sequence[Any]) -> tuple[Floats | float, bool]:
    """The coarsest precision of each column, and whether weights differ in or between parts."""
    precision = functools.reduce(np.maximum, (part.precision for part in parts))
    per_row = shares / [part.m for part in parts]
    between = per_row.max() > (1 + _SAME_WEIGHT) * per_row.min()
    return precision, bool(between) or any(part.weighted for part in parts)


def pool(shares: Floats, high: Floats, low: Floats | float = 0.0) -> tuple[Floats, Floats]:
    """The mean of the points ``high + low``, in two parts, and their weighted gaps from it."""
    anchor = high[np.argmax(shares)]  # so that timestamps keep their digits, and constants stay so
    gaps = high - anchor + low
    offset = np.einsum("i,ij->j", shares, gaps)
    gaps -= offset
    gaps *= np.sqrt(shares)[:, None]
    return split_sum(anchor, offset), gaps
