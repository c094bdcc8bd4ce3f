"""Reduce many rows to about n, with the accuracy of QR and nearly the speed of a Gram matrix.

A Gram matrix squares the condition number, so it only knows the *strong* directions, in which
the standardised columns vary a fair amount. Its square root is the digest of those. Along the
weak directions the data is projected and read again. They are mostly null, as with dummies;
if not, the projections are a narrower data set, which is condensed in its turn.
"""

import math

import numpy as np

from fastgd._linalg import Inverse, dot, invert, null_below, rescale, slices
from fastgd._sources.dense import Dense
from fastgd._sources.digest import Digest, pool
from fastgd._sources.in_memory import InMemory
from fastgd._sources.summary import FAINT, Summary
from fastgd._types import Floats

_FEW = 1 << 12  # numbers: keeping so few is quicker than reducing them
_AMPLIFICATION = 1e5  # of the Gram matrix's rounding, which leaves ten digits or more
_WEAK = 1e-4  # a smaller share of the variance has to be measured on the data
_LARGEST = 1e145  # the squares of larger values overflow


def condense(source: InMemory, summary: Summary | None = None) -> Digest:
    """The source's digest, given its full summary if that is known.

    Raises OverflowError if a value or its square is not finite.
    """
    m, n, k = source.m, source.n, source.k
    if m > 2 * n and m * (n + k) > _FEW:
        return _Condenser(source, summary or source.summary(True)).digest()
    points = np.hstack([source.y.T, source.take(slice(None))], dtype=float)
    if not -_LARGEST < points.min() <= points.max() < _LARGEST:
        raise OverflowError
    return Digest(m, *pool(source.shares(), points), np.zeros(k))


def shrink(digest: Digest, threads: int | None) -> Digest:
    """The same digest in at most n + 1 rows."""
    (height, _), k = digest.rows.shape, digest.k
    if height <= digest.n + 1:
        return digest
    source = Dense(digest.rows[:, k:], digest.rows[:, :k].T, None, threads)
    inner = _Condenser(source, source.summary(True)).digest()
    rows = inner.rows_about_zero()
    rows *= math.sqrt(height)
    unexplained = digest.unexplained + height * inner.unexplained
    return Digest(digest.m, digest.mean, rows, unexplained).of(digest)


class _Condenser:
    """Works on standardised columns Z. Directions and slopes are rows."""

    def __init__(self, source: InMemory, summary: Summary) -> None:
        k = source.k
        self.source, self.summary, self.mean = source, summary, summary.mean
        self.level, self.shift = self.mean[0, :k], self.mean[0, k:]
        spread = np.sqrt(summary.variance[k:])
        self.spread = spread * (spread > FAINT)
        self.unit = np.divide(1, spread, out=np.zeros(source.n), where=spread > FAINT)
        self.root, self.inverse, self.weak, self.largest = _split(summary.matrix(), self.unit)

    def digest(self) -> Digest:
        source, root, weak, k = self.source, self.root, self.weak, self.source.k
        cross, variance = self.summary.cross * self.unit, self.summary.variance[:k]
        slopes = self.inverse.apply(cross)
        unexplained = variance - dot(slopes, cross)

        features, live = root, np.zeros(0, bool)
        if len(weak):
            lean, energy = self._measure(weak, targets=False)
            features, upright = root + (lean @ root.T).T @ weak, weak - lean
            live = energy > null_below(weak, self.shift * self.unit, self.largest) ** 2
        if live.any() or (unexplained < _WEAK * variance).any():
            lean, unexplained = self._measure(slopes, targets=True)
            slopes = slopes - lean
        rows = np.hstack([np.einsum("ij,tj->it", root, slopes), features])
        if live.any():
            rest = self._remainder(upright[live], slopes)
            below = np.hstack([rest.rows[:, :k], rest.rows[:, k:] @ weak[live]])
            rows, unexplained = np.vstack([rows, below]), rest.unexplained
        rows[:, k:] *= self.spread
        return Digest(source.m, self.mean, rows, unexplained)

    def _theta(self, slopes: Floats, intercepts: Floats | float) -> Floats:
        theta = np.empty((len(slopes), 1 + self.source.n))
        theta[:, 0], theta[:, 1:] = intercepts, slopes * self.unit
        theta[:, 0] -= np.einsum("tj,j->t", theta[:, 1:], self.mean[1, self.source.k :])
        return theta

    def _measure(self, slopes: Floats, *, targets: bool) -> tuple[Floats, Floats]:
        """Regress the residuals of ``slopes`` on the strong directions, by a pass over the data.

        Returns the slopes of that regression, and the variance that it leaves.
        """
        theta = self._theta(slopes, self.level if targets else 0.0)
        cost, gradient = self.source.evaluate(theta, self.shift, targets=targets)
        bias = gradient[:, 0]
        pull = (gradient[:, 1:] - np.outer(bias, self.mean[1, self.source.k :])) * self.unit
        lean = self.inverse.apply(pull)
        return lean, np.maximum(2 * cost - bias * bias - dot(lean, pull), 0)

    def _remainder(self, directions: Floats, slopes: Floats) -> Digest:
        """The digest of Z along ``directions``, and of what ``slopes`` leave of the targets."""
        source, k = self.source, self.source.k
        theta = self._theta(np.vstack([slopes, directions]), 0.0)
        whole, weight = None, 0.0
        for rows in slices(source.m, len(theta)):
            piece = source.cut(rows)
            if piece.weight:
                values = piece.predict(theta, self.shift)[0]
                left = piece.y - self.level[:, None] - values[:k]
                part = condense(Dense(values[k:].T, left, piece.w, source.threads))
                shares = np.array([weight, piece.weight]) / (weight + piece.weight)
                whole = part if whole is None else Digest.merge(shares, [whole, part])
                whole, weight = shrink(whole, source.threads), weight + piece.weight
        assert whole is not None
        return whole


def _split(covariance: Floats, unit: Floats) -> tuple[Floats, Inverse, Floats, float]:
    """The root and inverse of the correlations' strong part, the weak directions, and ‖Z‖."""
    inverse = invert(covariance, unit, 1.0)
    if inverse is not None and inverse.lower is not None and inverse.trace < _AMPLIFICATION:
        return np.triu(inverse.lower.T), inverse, np.empty((0, len(unit))), math.nan
    values, vectors = np.linalg.eigh(rescale(covariance, unit, 1.0))
    strong = values > _WEAK
    sizes, directions = np.sqrt(values[strong])[:, None], vectors.T[strong]
    inverse = Inverse.from_root(directions / sizes)
    return directions * sizes, inverse, vectors.T[~strong], math.sqrt(values[-1])
