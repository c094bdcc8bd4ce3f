"""TSQR (tall-skinny QR): reduce many rows to an R factor of about n rows.

Each piece of the data is factored, and stacks of factors are factored again. The factorisation is
CholeskyQR with a second pass where it needs one. It has the accuracy of Householder QR at nearly
the speed of one Gram matrix.

A Gram matrix squares the condition number. So its square root is accurate only along the strong
directions, those with large eigenvalues. The data is projected on the other, weak directions and
read again. Usually the projections are zero, as with a full set of dummy columns. If they are not,
they form a narrower data set, which is factored in the same way.
"""

import math

import numpy as np

from fastgd._data.linalg import Inverse, dot, invert, rank_tolerance, rescale, slices
from fastgd._data.sources.dense import Dense
from fastgd._data.sources.in_memory import InMemory
from fastgd._data.sources.r_factor import RFactor, pool
from fastgd._data.sources.source import Source
from fastgd._data.sources.statistics import UNDERFLOW, Statistics
from fastgd._objective.scaling import column_scales
from fastgd._runtime import memory
from fastgd._types import Floats

_FEW = 1 << 12  # numbers: keeping so few is quicker than reducing them
_AMPLIFICATION = 1e5  # the most by which an inverse may amplify rounding, to leave ten digits
_WEAK = 1e-4  # a smaller eigenvalue, or unexplained share of y's variance, needs another pass
_LARGEST = 1e145  # the squares of larger values overflow


def tsqr(source: InMemory, statistics: Statistics | None = None) -> RFactor:
    """The source's R factor. Its full statistics save a pass, if they are known.

    Raises OverflowError if a value or its square is not finite.
    """
    m, n, k = source.m, source.n, source.k
    if m > 2 * n and m * (n + k) > _FEW:
        return _CholeskyQR(source, statistics or source.statistics(True)).r_factor()
    points = np.hstack([source.y.T, source.take(slice(None))], dtype=float)
    if not -_LARGEST < points.min() <= points.max() < _LARGEST:
        raise OverflowError
    return RFactor(m, *pool(source.shares(), points), np.zeros(k))


def as_r_factor(source: Source, statistics: Statistics) -> RFactor | None:
    """The R factor of any source, or None if it would take too much memory."""
    if isinstance(source, InMemory) and source.n <= memory.widest_r_factor():
        return tsqr(source, statistics)
    return source if isinstance(source, RFactor) else None


def compress(factor: RFactor, threads: int | None) -> RFactor:
    """An equivalent factor with at most n + 1 rows."""
    height, k = len(factor.rows), factor.k
    if height <= factor.n + 1:
        return factor
    source = Dense(factor.rows[:, k:], factor.rows[:, :k].T, None, threads)
    inner = _CholeskyQR(source, source.statistics(True)).r_factor()
    rows = inner.rows_about_zero()
    rows *= math.sqrt(height)
    unexplained = factor.unexplained + height * inner.unexplained
    return RFactor(factor.m, factor.mean, rows, unexplained).standing_for(factor)


class _CholeskyQR:
    """Factors the standardised columns Z. Directions and slopes are held as rows."""

    def __init__(self, source: InMemory, statistics: Statistics) -> None:
        k = source.k
        self.source = source
        self.statistics = statistics
        self.mean = statistics.mean
        self.y_mean, self.shift = self.mean[0, :k], self.mean[0, k:]
        variance = statistics.variance[k:]
        self.scale, self.inverse_scale = column_scales(
            np.where(variance > UNDERFLOW**2, variance, 0.0)
        )
        self.root, self.inverse, self.weak, self.norm = _split(
            statistics.matrix(), self.inverse_scale
        )

    def r_factor(self) -> RFactor:
        source, root, weak, k = self.source, self.root, self.weak, self.source.k
        cross, variance = self.statistics.cross * self.inverse_scale, self.statistics.variance[:k]
        slopes = self.inverse.apply(cross)
        unexplained = variance - dot(slopes, cross)

        features, nonzero = root, np.zeros(0, bool)
        if len(weak):  # make them orthogonal to the strong directions, and see what is left
            overlap, left = self._regress(weak, targets=False)
            features = root + (overlap @ root.T).T @ weak
            orthogonal = weak - overlap
            nonzero = left > rank_tolerance(weak, self.shift * self.inverse_scale, self.norm) ** 2
        if nonzero.any() or (unexplained < _WEAK * variance).any():
            correction, unexplained = self._regress(slopes, targets=True)
            slopes = slopes - correction
        rows = np.hstack([np.einsum("ij,tj->it", root, slopes), features])
        if nonzero.any():
            rest = self._remainder(orthogonal[nonzero], slopes)
            below = np.hstack([rest.rows[:, :k], rest.rows[:, k:] @ weak[nonzero]])
            rows, unexplained = np.vstack([rows, below]), rest.unexplained
        rows[:, k:] *= self.scale
        return RFactor(source.m, self.mean, rows, unexplained)

    def _theta(self, slopes: Floats, intercepts: Floats | float) -> Floats:
        """The parameters for a pass over ``X - shift``, from slopes on Z."""
        theta = np.empty((len(slopes), 1 + self.source.n))
        theta[:, 0], theta[:, 1:] = intercepts, slopes * self.inverse_scale
        theta[:, 0] -= np.einsum("tj,j->t", theta[:, 1:], self.mean[1, self.source.k :])
        return theta

    def _regress(self, slopes: Floats, *, targets: bool) -> tuple[Floats, Floats]:
        """Regress the residuals of ``slopes`` on the strong directions, by a pass over the data.

        Returns the slopes of that regression, and the variance that it leaves.
        """
        theta = self._theta(slopes, self.y_mean if targets else 0.0)
        cost, gradient = self.source.evaluate(theta, self.shift, targets=targets)
        mean_residual = gradient[:, 0]
        cross = (
            gradient[:, 1:] - np.outer(mean_residual, self.mean[1, self.source.k :])
        ) * self.inverse_scale
        solution = self.inverse.apply(cross)
        return solution, np.maximum(
            2 * cost - mean_residual * mean_residual - dot(solution, cross), 0
        )

    def _remainder(self, directions: Floats, slopes: Floats) -> RFactor:
        """The factor of Z along ``directions``, and of what ``slopes`` leave of the targets."""
        source, k = self.source, self.source.k
        theta = self._theta(np.vstack([slopes, directions]), 0.0)
        whole, weight = None, 0.0
        for rows in slices(source.m, len(theta)):
            piece = source.cut(rows)
            if piece.weight:
                values = piece.predict(theta, self.shift)[0]
                residuals = piece.y - self.y_mean[:, None] - values[:k]
                part = tsqr(Dense(values[k:].T, residuals, piece.w, source.threads))
                shares = np.array([weight, piece.weight]) / (weight + piece.weight)
                whole = part if whole is None else RFactor.merge(shares, [whole, part])
                whole = compress(whole, source.threads)
                weight += piece.weight
        assert whole is not None
        return whole


def _split(covariance: Floats, inverse_scale: Floats) -> tuple[Floats, Inverse, Floats, float]:
    """The square root and inverse of the correlations' strong part, the weak directions, and ‖Z‖.

    The norm is NaN if there are no weak directions, since it is then not needed.
    """
    inverse = invert(covariance, inverse_scale, 1.0)
    if inverse is not None and inverse.lower is not None and inverse.trace < _AMPLIFICATION:
        return np.triu(inverse.lower.T), inverse, np.empty((0, len(inverse_scale))), math.nan
    values, vectors = np.linalg.eigh(rescale(covariance, inverse_scale, 1.0))
    strong = values > _WEAK
    sizes, directions = np.sqrt(values[strong])[:, None], vectors.T[strong]
    inverse = Inverse.from_root(directions / sizes)
    return directions * sizes, inverse, vectors.T[~strong], math.sqrt(values[-1])
