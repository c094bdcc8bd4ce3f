"""J on standardised columns, with the intercept always at its best value."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from fastgd._kernels.compensated import two_sum
from fastgd._kernels.products import MEAN, SPREAD
from fastgd._kernels.steps import Point
from fastgd._linalg import RESOLVED, dot, norm, null_below
from fastgd._problem import Problem
from fastgd._sources.digest import Digest
from fastgd._sources.in_memory import InMemory
from fastgd._types import EPS, Floats

_COMPENSATED_UP_TO = 1 << 12  # numbers in X for which compensated sums cost next to nothing
_LOST_IN_SCALING = 2e-6  # the rounding that float32 columns can keep from before they were centred
_NEVER_NULL = 0.05  # a direction along which Z varies by more is real, however coarse the type
_DIGEST_ROUNDING = 4 * EPS  # how far a digest's standardised columns may be from the data's
_VOUCHED = 1e-7  # the relative error in the slopes beyond which that must be owned up to


class Step(NamedTuple):
    """Where a solver has got to, and whether that is the minimum."""

    theta: Floats
    cost: Floats
    final: bool
    errors: Floats | None = None  # what rounding took from theta, if that is known


Steps = Generator[Step, None, None]


class Standard:
    """Coordinates ``u = slopes * spread``, in which the Hessian has ones on its diagonal.

    A constant column has no say, and ``unit`` is zero for it.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.source, self.l2 = problem, problem.source, problem.l2
        self.intercept = problem.layout.intercept
        self.spread = np.sqrt(problem.variance + problem.l2)
        self.unit = np.divide(
            1, self.spread, out=np.zeros(self.source.n), where=problem.variance > 0
        )
        mean = problem.summary.moments[MEAN, 1 : 1 + self.source.k]
        self.level, _ = problem.level(mean if self.intercept else None)
        self.target_size = np.sqrt(2 * self.level.cost)
        self.resolved = RESOLVED  # a smaller eigenvalue of the Hessian may be only rounding
        if problem.narrow:
            self._rounding = self.source.precision * problem.size * self.unit
            most = 8 * self._rounding.max() + _LOST_IN_SCALING
            self.resolved = max(RESOLVED, min(most, _NEVER_NULL) ** 2)

    def cost(self, point: Point) -> Floats:
        """J."""
        if not self.l2:
            return point.cost
        slopes = point.theta[:, 1:]
        return point.cost + self.l2 / 2 * dot(slopes, slopes)

    def bias(self, point: Point) -> Floats:
        """The mean residual, as far as an intercept can remove it."""
        return point.gradient[:, 0] * self.intercept

    def best_cost(self, point: Point) -> Floats:
        """J, once the intercept has removed the `bias`."""
        return np.maximum(self.cost(point) - self.bias(point) ** 2 / 2, 0)

    def gradient(self, point: Point) -> Floats:
        gradient = point.gradient[:, 1:] - self.bias(point)[:, None] * self.problem.mean
        if self.l2:
            gradient += self.l2 * point.theta[:, 1:]
        return gradient * self.unit

    def move(self, point: Point, by: Floats) -> Floats:
        """The parameters ``by`` away from the point's."""
        return point.theta + self._change(point, by)

    def rounding_errors(self, point: Point, by: Floats) -> Floats | None:
        """What `move` loses to rounding, if the point was evaluated well enough to use it."""
        return two_sum(point.theta, self._change(point, by))[1] if self._compensates() else None

    def _change(self, point: Point, by: Floats) -> Floats:
        change = np.zeros(point.theta.shape)
        change[:, 1:] = slopes = by * self.unit
        if self.intercept:
            change[:, 0] = -point.gradient[:, 0] - np.einsum("tj,j->t", slopes, self.problem.mean)
        return change

    def size(self, theta: Floats) -> Floats:
        """What an error in ``u`` is to be compared with."""
        return norm(theta[:, 1:] * self.spread) + self.target_size

    def tolerance(self, theta: Floats, tol: float) -> Floats:
        """The error in ``u`` that leaves the slopes and the intercept right to ``tol``."""
        size, shift = self.size(theta), self.problem.shift
        if shift is None:  # the slopes carry y's mean, which must not loosen the test
            spread = self.problem.summary.moments[SPREAD, 1 : 1 + self.source.k]
            return tol * size * spread / np.maximum(self.target_size, spread)
        leverage = norm((shift * self.unit)[None])  # of an error in u, on the intercept
        intercept_size = size + np.abs(theta[:, 1:] * shift).sum(axis=1)
        return tol * np.minimum(size, intercept_size / np.maximum(leverage, 1))

    def curve(self, directions: Floats) -> tuple[Floats, Floats]:
        """``d H d`` and ``H d`` for each direction d, from a pass over the data."""
        theta = np.zeros((len(directions), 1 + self.source.n))
        theta[:, 1:] = directions * self.unit
        theta[:, 0] -= np.einsum("tj,j->t", theta[:, 1:], self.problem.mean) * self.intercept
        point = Point(theta, *self.source.evaluate(theta, self.problem.shift, targets=False))
        return 2 * self.cost(point), self.gradient(point)

    def _compensates(self) -> bool:
        source = self.source
        return isinstance(source, InMemory) and source.m * source.n * source.k <= _COMPENSATED_UP_TO

    def evaluate(self, theta: Floats) -> Point:
        """The point at ``theta``. Small data gets compensated sums."""
        source = self.source
        if not self._compensates():
            return self.problem.evaluate(theta)
        assert isinstance(source, InMemory)
        design = np.ones((source.m, 1 + source.n))
        design[:, 1:] = source.take(slice(None))
        y, w = np.array(source.y, float, order="C"), np.ones(source.m)
        if source.w is not None:
            w[:] = source.w
        return Point(theta, *source.averages(self.problem.compensated_sums(design, y, w, theta)))

    def null_below(self, directions: Floats, largest: float, *, types: bool = True) -> Floats:
        """How large ``‖Z d‖`` can be from rounding alone: in float64, and in X's own ``types``."""
        shift = self.problem.shift
        limit = null_below(directions, 0.0 if shift is None else shift * self.unit, largest)
        if types and self.problem.narrow:
            # The worst case, unless so many columns take part that their errors mostly cancel.
            errors = np.abs(directions) * self._rounding
            limit += np.minimum(errors.sum(axis=1), 8 * norm(errors))
            limit += _LOST_IN_SCALING * norm(directions * (self._rounding > 0))
        return np.minimum(limit, _NEVER_NULL * norm(directions))

    def vouches(self, theta: Floats, cost: Floats, amplification: float) -> bool:
        """Whether the minimum of this source is the data's, as a digest's may not be.

        ``amplification`` is about the trace of the inverse Hessian.
        """
        if not isinstance(self.source, Digest):
            return True
        size = self.size(theta)
        noise = np.sqrt(2 * cost / self.source.m)
        error = _DIGEST_ROUNDING * (np.sqrt(amplification) * size + amplification * noise)
        return bool((error <= _VOUCHED * size).all())
