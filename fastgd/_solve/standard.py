"""J on standardised columns, with the intercept always at its best value."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from fastgd._kernels.products import MEAN
from fastgd._kernels.steps import Point
from fastgd._linalg import dot, norm, null_below
from fastgd._problem import Problem
from fastgd._sources.digest import Digest
from fastgd._sources.in_memory import InMemory
from fastgd._types import EPS, Floats

_EXTENDED_UP_TO = 1 << 12  # numbers in X for which residuals in extended precision cost nothing
_DIGEST_ROUNDING = 4 * EPS  # how far a digest's standardised columns may be from the data's
_VOUCHED = 1e-7  # the relative error in the slopes beyond which that must be owned up to


class Step(NamedTuple):
    """Where a solver has got to, and whether that is the minimum."""

    theta: Floats
    cost: Floats
    final: bool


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

    def cost(self, point: Point) -> Floats:
        """J."""
        if not self.l2:
            return point.cost
        slopes = np.asarray(point.theta[:, 1:], float)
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
        """The parameters ``by`` away from the point's, in the precision of those."""
        theta, slopes = point.theta.copy(), by * self.unit
        theta[:, 1:] += slopes
        if self.intercept:
            theta[:, 0] -= point.gradient[:, 0] + np.einsum("tj,j->t", slopes, self.problem.mean)
        return theta

    def size(self, theta: Floats) -> Floats:
        """What an error in ``u`` is to be compared with."""
        return norm(np.asarray(theta[:, 1:], float) * self.spread) + self.target_size

    def curve(self, directions: Floats) -> tuple[Floats, Floats]:
        """``d H d`` and ``H d`` for each direction d, from a pass over the data."""
        theta = np.zeros((len(directions), 1 + self.source.n))
        theta[:, 1:] = directions * self.unit
        theta[:, 0] -= np.einsum("tj,j->t", theta[:, 1:], self.problem.mean) * self.intercept
        point = Point(theta, *self.source.evaluate(theta, self.problem.shift, targets=False))
        return 2 * self.cost(point), self.gradient(point)

    def evaluate(self, theta: Floats) -> Point:
        """The point at ``theta``. Small data gets extended precision, where the machine has it."""
        source = self.source
        if not isinstance(source, InMemory) or source.m * source.n * source.k > _EXTENDED_UP_TO:
            return self.problem.evaluate(np.asarray(theta, float))
        design = np.ones((source.m, 1 + source.n), np.longdouble)
        design[:, 1:] = source.take(slice(None))
        if self.problem.shift is not None:
            design[:, 1:] -= self.problem.shift
        precise: Any = theta.astype(np.longdouble)
        residuals = precise @ design.T - source.y
        weighted = residuals * (1 if source.w is None else source.w) / source.weight
        cost, gradient = dot(weighted, residuals) / 2, weighted @ design
        return Point(precise, cost.astype(float), gradient.astype(float))

    def null_below(self, directions: Floats, largest: float) -> Floats:
        """How large ``‖Z d‖`` can be from rounding alone."""
        shift = self.problem.shift
        return null_below(directions, 0.0 if shift is None else shift * self.unit, largest)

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
