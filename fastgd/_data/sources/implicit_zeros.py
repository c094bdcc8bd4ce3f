"""What sparse matrices and tables with categories have in common: zeros that are not stored."""

import abc

import numpy as np

from fastgd._data.sources.in_memory import InMemory, Pass
from fastgd._data.sources.source import SparseColumns
from fastgd._types import Floats, Numbers


class WithImplicitZeros(InMemory):
    """Data whose kernels can shift only the columns that have an entry in every row.

    Those, such as timestamps, are shifted as they are read. The others have a zero among their
    values, so their means are seldom far from zero by comparison with their deviations. Their
    shifts can be applied to the sums afterwards, with little loss of digits.
    """

    gapless: Numbers
    """Which columns have an entry in every row."""

    @abc.abstractmethod
    def _store_zeros(self, columns: Numbers) -> None:
        """Go on with a form of X in which these columns are `gapless`."""

    @abc.abstractmethod
    def _fused(self, request: Pass) -> Floats:
        """`fused`, for a shift of the `gapless` columns alone."""

    def fused(self, request: Pass) -> Floats:
        if request.shift is None or self.gapless.all():
            return self._fused(request)
        shift, later = self._split(request.shift)
        theta = request.theta.copy()
        theta[:, 0] -= np.einsum("tj,j->t", theta[:, 1:], later)
        sums = self._fused(request._replace(theta=theta, shift=shift))
        sums[:, 2:] -= sums[:, 1:2] * later
        return sums

    def _split(self, shift: Floats | None) -> tuple[Floats | None, Floats]:
        """The part of a shift that applies as X is read, and the rest, which is empty if absent."""
        if shift is None:
            return None, np.empty(0)
        if not self.gapless.any():
            return None, shift
        return np.where(self.gapless, shift, 0.0), np.where(self.gapless, 0.0, shift)

    def _as_sparse_columns(self, starts: Numbers, rows: Numbers, values: Numbers) -> SparseColumns:
        def residuals(theta: Floats, shift: Floats | None, t: int) -> Floats:
            return self.predict(theta, shift)[0][0] - self.y[t]

        shares = None if self.w is None else self.shares() * self.m
        return SparseColumns(starts.astype(np.intp), rows, values, shares, residuals)

    def _usable_shift(self, shift: Floats, needed: Numbers | None = None) -> Floats:
        head = 1 + self.k
        if needed is not None and (columns := needed[head:] & ~self.gapless).any():
            self._store_zeros(np.flatnonzero(columns))
        shift[head:] *= self.gapless
        return shift
