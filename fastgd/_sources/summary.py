"""The means and covariances of the data, which are all that the iterates depend on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastgd._kernels.products import MEAN, OFFSET, SHIFT, VARIANCE, centre
from fastgd._types import Floats

FAINT = 1e-140  # the squares of smaller values underflow


class Summary(NamedTuple):
    """Moments of the columns of ``[1, y, X]``, by the row names in ``_kernels/products.py``.

    SHIFT + OFFSET is the MEAN, to extra digits. A constant column has a VARIANCE of exactly 0,
    and its own size, or else 1, as its SPREAD.
    """

    moments: Floats
    cross: Floats  # the (k, n) covariances of y and X
    covariance: Floats | None  # X's are from row and column ``start`` on, padded with zeros
    start: int
    faint: int  # the first column that varies so little that its squares underflow, or 0

    @classmethod
    def of(cls, mean: Floats, variance: Floats, cross: Floats) -> "Summary":
        """From moments of ``[y, X]`` that are known already, with the mean in two parts."""
        moments, products = np.zeros((5, 1 + len(variance))), np.zeros((2, 1 + len(variance)))
        moments[SHIFT, 1:], moments[VARIANCE, 1:] = mean[0], variance + mean[1] ** 2
        products[0] = 1, *mean[1]
        products[1, 1:] = (np.abs(mean[0]) < FAINT) * mean[0]  # all that is left of a faint column
        finite, _, faint = centre(products, 1, moments)
        if not finite:
            raise OverflowError
        return cls(moments, cross, None, 0, faint)

    @classmethod
    def side_by_side(cls, parts: Sequence["Summary"]) -> "Summary":
        """From summaries of one X with different targets."""
        first, k = parts[0], sum(len(part.cross) for part in parts)
        ones, features = first.moments[:, :1], first.moments[:, first.start :]
        moments = np.hstack([ones, *(part.moments[:, 1 : part.start] for part in parts), features])
        faint = first.faint and first.faint - first.start + 1 + k
        if any(0 < part.faint < part.start for part in parts):
            faint = 1
        cross = np.vstack([part.cross for part in parts])
        return first._replace(moments=moments, cross=cross, faint=faint)

    @property
    def mean(self) -> Floats:
        """Of ``[y, X]``, as two rows that add up to it."""
        return split_sum(self.moments[SHIFT, 1:], self.moments[OFFSET, 1:])

    @property
    def variance(self) -> Floats:
        """Of ``[y, X]``."""
        return self.moments[VARIANCE, 1:]

    def matrix(self) -> Floats:
        """X's covariances, from a full summary. Do not write to them."""
        assert self.covariance is not None
        n = self.cross.shape[1]
        return self.covariance[self.start :, self.start :][:n, :n]

    def starts_with_ones(self) -> bool:
        """Whether X's first column is all ones."""
        column = 1 + len(self.cross)
        return self.moments.item(VARIANCE, column) == 0 and self.moments.item(MEAN, column) == 1


def split_sum(large: Floats, small: Floats) -> Floats:
    """``large + small`` in the first row, and what rounding took from it in the second."""
    total = large + small
    return np.array([total, large - total + small])
