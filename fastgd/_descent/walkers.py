"""What the loop steps on: the parameters themselves, with one of several models of J."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._buffers import aligned_zeros
from fastgd._kernels import steps
from fastgd._kernels.models import Expansion, OnePass, Outside
from fastgd._kernels.steps import Gauge, Point
from fastgd._kernels.symmetric import Small, Symmetric
from fastgd._kernels.target import LANES
from fastgd._problem import Problem
from fastgd._sources.in_memory import InMemory
from fastgd._sources.sweep import SLAB_NS, Crew, Work
from fastgd._types import Floats

_MATRIX_BYTES_PER_NS = 50  # one core reading a matrix from the cache
_TRIP_NS, _TRIP_NS_PER_COLUMN = 40_000, 40  # the cost of going back to Python for a pass
_NOTICEABLE = 0.02  # a smaller share of a pass is not worth compiling another loop for
_MOST_TRIANGLE_BLOCKS = 8  # each has its own result to add up


def product_ns(size: int) -> float:
    """Roughly the time of a symmetric matrix times a vector, on one core."""
    return 4 * size * size / _MATRIX_BYTES_PER_NS


class Walker:
    """A point and the means to move it. This one goes back to the data for every step."""

    gauge: Gauge
    point: Point
    model: Any = Outside()
    crew: Crew | None = None

    def __init__(self, problem: Problem, point: Point) -> None:
        self.problem, self.point = problem, point
        self.gauge = problem.gauge

    def rates(self, alpha: float) -> Floats:
        return self.problem.rates(alpha)

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """``kernel(crew, model, *arguments)``"""
        if self.crew is None:
            return kernel(None, self.model, *arguments)
        return self.crew.call(kernel, self.model, *arguments)

    def _symmetric(self, matrix: Floats) -> Symmetric:
        """The operands for products with ``matrix``. Takes on a crew to compute them."""
        size = len(matrix)
        room = 8 * size * _MOST_TRIANGLE_BLOCKS
        work = Work(None, size, (1, size), (1, 1), product_ns(size), room)
        self.crew = Crew(work, self.problem.source.threads)
        return Symmetric(matrix, aligned_zeros(size), self.crew.sums[0, 0])

    def refresh(self) -> None:
        """Fill in the point's cost and gradient, when the model has declined to."""
        point = self.point
        point.cost[:], point.gradient[:] = self.problem.source.evaluate(
            point.theta, self.problem.shift
        )

    def save(self) -> tuple[Point, Any]:
        return _copy(self.point), self.model

    def restore(self, point: Point, model: Any) -> None:
        """Go back to what `save` returned."""
        for ours, saved in zip(self.point, point, strict=True):
            ours[:] = saved
        self.model = model

    def parameters(self, states: Floats) -> Floats:
        """The problem's parameters for a stack of this walker's states."""
        return states


class Fused(Walker):
    """One pass over the data for each step, from compiled code where that pays."""

    _sweep: Callable[[], tuple[Floats, Floats]] | None = None

    def __init__(self, problem: Problem, point: Point) -> None:
        super().__init__(problem, point)
        source = problem.source
        if not isinstance(source, InMemory):
            return
        work = source.standing_pass(point.theta, problem.shift)
        trip_ns = _TRIP_NS + _TRIP_NS_PER_COLUMN * source.n
        if work is not None and work.nanoseconds <= min(SLAB_NS, trip_ns / _NOTICEABLE):
            crew = Crew(work, source.threads)
            if crew.needs_python_threads():
                self._sweep = lambda: source.averages(crew.sweep())
            else:
                self.model, self.crew = OnePass(work.job, work.rows, source.weight), crew

    def refresh(self) -> None:
        if self._sweep is None:
            super().refresh()
        else:
            self.point.cost[:], self.point.gradient[:] = self._sweep()


class Gram(Walker):
    """Steps on the covariances, and a pass over the data whenever they run out of digits."""

    def __init__(self, problem: Problem, origin: Point, theta: Floats | None) -> None:
        super().__init__(problem, _copy(origin))
        _, _, matrix, start, _ = problem.full_summary()
        assert matrix is not None
        width = start + problem.source.n
        covariance: Any
        if problem.source.n < LANES:
            covariance = Small(matrix, np.zeros(width), np.empty(width))
        else:
            covariance = self._symmetric(matrix)
        self.model = Expansion(
            origin, covariance, start, problem.mean, problem.variance, origin.cost
        )
        if theta is not None:
            self.point.theta[:] = theta
            if not self.call(steps.evaluate, self.point):
                self.refresh()

    def refresh(self) -> None:
        super().refresh()
        self.model = self.model._replace(anchor=_copy(self.point))


def _copy(point: Point) -> Point:
    return Point(point.theta.copy(), point.cost.copy(), point.gradient.copy())
