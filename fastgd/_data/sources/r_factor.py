"""The R factor of the centred data: a few rows that have the same J as all of the data's."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgd._data.sources.dense import Dense
from fastgd._data.sources.source import Source
from fastgd._data.sources.statistics import Statistics, split_sum
from fastgd._objective.loss import SQUARED_ERROR, Loss
from fastgd._runtime import memory, timing
from fastgd._types import EPS, Floats, Numbers

_SAME_WEIGHT = 1e-12  # a relative difference that the rounding of a sum of weights explains


class RFactor(Source):
    """``m`` rows of ``[y, X]``, as their mean and a square root of their covariances.

    ``rows`` is the R of a QR factorisation, although it need not be triangular. ``rows.T @ rows``
    gives the covariances of X with X and y. Adding ``unexplained`` to its diagonal gives the
    targets' variances. So J is a sum of squares, and keeps its digits however small it is.

    ``mean`` has two rows: the rounded mean, and its rounding error.
    """

    error = 4 * EPS

    def __init__(self, m: int, mean: Floats, rows: Floats, unexplained: Floats) -> None:
        self.m = m
        self.mean = mean
        self.rows = rows
        self.unexplained = unexplained
        self.k = len(unexplained)
        self.n = rows.shape[1] - self.k
        self.nbytes = rows.nbytes
        self.pass_ns = timing.numpy_pass(rows.size)
        self.gram_is_free = memory.suits_matrix(self.n, self.nbytes)

    @classmethod
    def merge(cls, shares: Floats, parts: Sequence[RFactor]) -> RFactor:
        """Stack the factors, given their shares of the weight, with a row for each one's mean."""
        mean, between = pool(shares, *np.stack([part.mean for part in parts], axis=1))
        rows = np.vstack([*(part.rows for part in parts), between])
        heights = [len(part.rows) for part in parts]
        rows[: -len(parts)] *= np.sqrt(shares).repeat(heights)[:, None]
        unexplained = shares @ [part.unexplained for part in parts]
        merged = cls(sum(part.m for part in parts), mean, rows, unexplained)
        merged.precision, merged.weighted = merged_traits(shares, parts)
        return merged

    def select(self, targets: Sequence[int], features: Sequence[int]) -> RFactor:
        """The factor of some of the columns."""
        order = [*targets, *(self.k + j for j in features)]
        mean, rows = self.mean.take(order, axis=1), self.rows.take(order, axis=1)
        selected = RFactor(self.m, mean, rows, self.unexplained.take(targets)).standing_for(self)
        selected.precision = np.broadcast_to(self.precision, self.n).take(features)
        return selected

    def of_columns(self, columns: Numbers) -> RFactor:
        return self.select(range(self.k), columns.tolist())

    def standing_for(self, source: Source) -> RFactor:
        """This factor, after taking on the precision and weighting of the source it came from."""
        self.precision = source.precision
        self.weighted = source.weighted
        return self

    def rows_about_zero(self) -> Floats:
        """Rows whose products are those of the data, without centring."""
        return np.vstack([self.rows, self.mean[0]])

    def statistics(self, full: bool) -> Statistics:
        y, X = self.rows[:, : self.k], self.rows[:, self.k :]
        variance = np.einsum("ij,ij->j", self.rows, self.rows)
        variance[: self.k] += self.unexplained
        statistics = Statistics.of(self.mean, variance, np.einsum("it,ij->tj", y, X))
        if not full:
            return statistics
        columns = Dense(X.T, np.empty((0, self.n)), None, self.threads)
        return statistics._replace(covariance=columns.kernel_matrix(None, None), start=1)

    def costs(
        self, stack: Floats, shift: Floats | None, loss: Loss = SQUARED_ERROR, target: int = 0
    ) -> Floats:
        alone = self if self.k == 1 else self.select([target], range(self.n))
        return alone.evaluate(stack, shift, loss=loss)[0]

    def evaluate(
        self,
        theta: Floats,
        shift: Floats | None,
        *,
        targets: bool = True,
        loss: Loss = SQUARED_ERROR,
    ) -> tuple[Floats, Floats]:
        assert loss == SQUARED_ERROR
        k, slopes = self.k, theta[:, 1:]
        high, low = self.mean
        X = self.rows[:, k:]
        centre = high[k:] - (0.0 if shift is None else shift) + low[k:]
        with np.errstate(all="ignore"):  # a run may have been left to diverge
            residuals, mean_residual, rest = slopes @ X.T, theta[:, 0], np.zeros(1)
            if targets:
                residuals -= self.rows[:, :k].T
                mean_residual, rest = mean_residual - high[:k] - low[:k], self.unexplained
            mean_residual = mean_residual + slopes @ centre
            cost = (
                mean_residual * mean_residual + np.einsum("ti,ti->t", residuals, residuals) + rest
            ) / 2
            return cost, np.column_stack(
                [mean_residual, residuals @ X + mean_residual[:, None] * centre]
            )


def merged_traits(shares: Floats, parts: Sequence[Any]) -> tuple[Floats | float, bool]:
    """The coarsest precision of each column, and whether weights differ in or between parts."""
    precision = functools.reduce(np.maximum, (part.precision for part in parts))
    per_row = shares / [part.m for part in parts]
    between = per_row.max() > (1 + _SAME_WEIGHT) * per_row.min()
    return precision, bool(between) or any(part.weighted for part in parts)


def pool(shares: Floats, high: Floats, low: Floats | float = 0.0) -> tuple[Floats, Floats]:
    """The mean of the points ``high + low``, in two parts, and their weighted deviations."""
    shift = high[np.argmax(shares)]  # so that timestamps keep their digits, and constants stay so
    deviations = high - shift + low
    offset = np.einsum("i,ij->j", shares, deviations)
    deviations -= offset
    deviations *= np.sqrt(shares)[:, None]
    return split_sum(shift, offset), deviations
