"""Sufficient statistics: the means and covariances, which are all that J depends on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastgd._kernels.statistics import MEAN, MOMENT_ROWS, OFFSET, SHIFT, VARIANCE, centre
from fastgd._types import Floats

UNDERFLOW = 1e-140  # the squares of smaller values underflow


class Statistics(NamedTuple):
    """The weighted moments of ``[1, y, X]``. Only full statistics have X's covariances.

    The rows of ``moments`` are named in ``_kernels/statistics.py``. SHIFT + OFFSET is the MEAN, to
    extra digits. A constant column has a VARIANCE of exactly 0.
    """

    moments: Floats
    cross: Floats  # the (k, n) covariances of y and X
    covariance: Floats | None  # X's are from row and column ``start`` on, padded with zeros
    start: int
    underflow: int  # the first column that varies so little that its squares underflow, or 0

    @classmethod
    def of(cls, mean: Floats, variance: Floats, cross: Floats) -> Statistics:
        """From moments of ``[y, X]`` that are known already, with the mean in two parts."""
        width = 1 + len(variance)
        moments, gram = np.zeros((MOMENT_ROWS, width)), np.zeros((2, width))
        moments[SHIFT, 1:] = mean[0]
        moments[VARIANCE, 1:] = variance + mean[1] ** 2
        gram[0] = 1, *mean[1]
        # `centre` looks in this row for signs of a column whose variance has underflowed.
        gram[1, 1:] = np.where(np.abs(mean[0]) < UNDERFLOW, mean[0], 0.0)
        finite, _, underflow = centre(gram, 1, moments)
        if not finite:
            raise OverflowError
        return cls(moments, cross, None, 0, underflow)

    @classmethod
    def side_by_side(cls, parts: Sequence[Statistics]) -> Statistics:
        """From statistics of one X with different targets."""
        first, k = parts[0], sum(len(part.cross) for part in parts)
        ones, features = first.moments[:, :1], first.moments[:, first.start :]
        moments = np.hstack([ones, *(part.moments[:, 1 : part.start] for part in parts), features])
        underflow = first.underflow and first.underflow - first.start + 1 + k
        if any(0 < part.underflow < part.start for part in parts):  # in one of the targets
            underflow = 1
        cross = np.vstack([part.cross for part in parts])
        return first._replace(moments=moments, cross=cross, underflow=underflow)

    @property
    def mean(self) -> Floats:
        """Of ``[y, X]``, as two rows that add up to it."""
        return split_sum(self.moments[SHIFT, 1:], self.moments[OFFSET, 1:])

    @property
    def variance(self) -> Floats:
        """Of ``[y, X]``."""
        return self.moments[VARIANCE, 1:]

    @property
    def root_mean_square(self) -> Floats:
        """Of ``[y, X]``."""
        return np.sqrt(self.variance + self.moments[MEAN, 1:] ** 2)

    def matrix(self) -> Floats:
        """X's covariances, from full statistics. Do not write to them."""
        assert self.covariance is not None
        n = self.cross.shape[1]
        return self.covariance[self.start :, self.start :][:n, :n]

    def starts_with_ones(self) -> bool:
        """Whether X's first column is all ones."""
        column = 1 + len(self.cross)
        return self.moments.item(VARIANCE, column) == 0 and self.moments.item(MEAN, column) == 1


def split_sum(large: Floats, small: Floats) -> Floats:
    """``large + small`` in the first row, and its rounding error in the second."""
    total = large + small
    return np.array([total, large - total + small])
