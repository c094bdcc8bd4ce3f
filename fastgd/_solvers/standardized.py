"""J on standardised columns, with the intercept always at its best value.

All the solvers without ``alpha`` work in these coordinates, so X's units cannot affect them.
"""

import functools
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from fastgd._data.linalg import RESOLVED, norm, rank_tolerance
from fastgd._data.sources.in_memory import cost_and_gradient
from fastgd._data.sources.source import Rows
from fastgd._kernels.compensated import two_sum
from fastgd._kernels.statistics import MEAN
from fastgd._objective.objective import Point
from fastgd._objective.scaling import column_scales, squared_scale
from fastgd._solvers.problem import Problem
from fastgd._solvers.significance import beyond_chance
from fastgd._types import Floats, Numbers

_COMPENSATED_UP_TO = 1 << 12  # numbers in X for which compensated sums cost next to nothing
_LOST_IN_SUMMING = 4e-7  # the rounding of a float32 constant that was added up from many parts
_LOST_IN_SCALING = 1e-5  # the rounding that float32 columns can keep from before they were centred
_NEVER_NULL = 0.05  # a direction along which Z varies by more is real, however coarse the type
_ACCEPTABLE_ERROR = 1e-7  # a larger relative error in the slopes counts as not converged


class Step(NamedTuple):
    """Where a solver has got to, and whether that is the minimum."""

    theta: Floats
    cost: Floats
    converged: bool
    errors: Floats | None = None  # the rounding errors of theta, if they are known


# A solver yields its steps. It gives up by ending without one that has converged.
Steps = Generator[Step, None, None]


class StandardizedProblem:
    """Coordinates ``u = slopes * scale``, in which the Hessian H has ones on its diagonal.

    Z stands for the weighted, centred columns times ``unit``, which is ``1 / scale``. A constant
    column has a ``unit`` of zero, so that its slope never moves. So has a column that is ``held``
    because it varies by no more than the rounding of its type, until `release_informative` runs.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.source = source = problem.source
        self.penalty = problem.penalty
        self.intercept = problem.layout.intercept
        self.shifted_mean = problem.scaling.shifted_mean
        y_mean = problem.statistics.moments[MEAN, 1 : 1 + source.k]
        self.constant_model, _ = problem.constant_model(y_mean if self.intercept else None)
        self.target_size = np.sqrt(2 * self.constant_model.cost)
        self.resolved = RESOLVED  # a smaller eigenvalue of H may be only rounding
        # Whether X has columns of a type that is less precise than float64.
        self.low_precision = isinstance(source.precision, np.ndarray) or source.precision > 0
        self.held: Numbers | None = None
        if self.low_precision:
            rounding = np.where(source.precision, source.precision + _LOST_IN_SUMMING, 0.0)
            _, mean, _, variance = problem.scaling
            self.held = (variance > 0) & (variance <= (rounding * mean) ** 2)
        self._set_scales()

    def _set_scales(self) -> None:
        problem, source = self.problem, self.source
        self.scale, self.unit = column_scales(problem.scaling.variance, self.penalty.curvature)
        if self.low_precision:
            self.unit[self.held] = 0
            sizes = problem.statistics.root_mean_square[source.k :]
            self._rounding = source.precision * sizes * self.unit
            most = 8 * self._rounding.max() + _LOST_IN_SCALING
            self.resolved = max(RESOLVED, min(most, _NEVER_NULL) ** 2)

    def release_informative(self, theta: Floats) -> bool:
        """Release the held columns that explain the residuals at ``theta``, and say if any did."""
        if self.held is None or not self.held.any():
            return False
        point, held = self.problem.evaluate(theta), self.held
        covariance = point.gradient[:, 1:] - self.bias(point)[:, None] * self.shifted_mean
        explained = covariance[:, held] ** 2 / self.problem.scaling.variance[held]
        dimensions = self.source.m - self.intercept - int(np.count_nonzero(self.unit))
        informative = beyond_chance(explained, 2 * point.cost[:, None], dimensions).any(axis=0)
        held[np.flatnonzero(held)[informative]] = False
        self._set_scales()
        return bool(informative.any())

    def cost(self, point: Point) -> Floats:
        """J, with its penalty."""
        return self.penalty.added_to_cost(point.cost, point.theta)

    def bias(self, point: Point) -> Floats:
        """The mean residual if an intercept can remove it, and otherwise zero."""
        return point.gradient[:, 0] if self.intercept else np.zeros(len(point.cost))

    def best_cost(self, point: Point) -> Floats:
        """J, once the intercept has removed the `bias`."""
        return np.maximum(self.cost(point) - self.bias(point) ** 2 / 2, 0)

    def gradient(self, point: Point) -> Floats:
        """The gradient of `best_cost` with respect to u."""
        gradient = self.penalty.added_to_gradient(point.gradient, point.theta)
        return (gradient[:, 1:] - self.bias(point)[:, None] * self.shifted_mean) * self.unit

    def hessian_product(self, directions: Floats) -> tuple[Floats, Floats]:
        """``d H d`` and ``H d`` for each direction d, from a pass over the data."""
        theta = np.zeros((len(directions), 1 + self.source.n))
        theta[:, 1:] = directions * self.unit
        if self.intercept:
            theta[:, 0] -= np.einsum("tj,j->t", theta[:, 1:], self.shifted_mean)
        point = Point(theta, *self.source.evaluate(theta, self.problem.shift, targets=False))
        return 2 * self.cost(point), self.gradient(point)

    def move(self, point: Point, by: Floats) -> Floats:
        """The parameters after a change of u from the point's, with the best intercept."""
        return point.theta + self._change(point, by)

    def rounding_errors(self, point: Point, by: Floats) -> Floats | None:
        """What `move` loses to rounding, if the point was evaluated well enough to use that."""
        if self._small_data is None:
            return None
        return two_sum(point.theta, self._change(point, by))[1]

    def _change(self, point: Point, by: Floats) -> Floats:
        change = np.zeros(point.theta.shape)
        change[:, 1:] = slopes = by * self.unit
        if self.intercept:
            change[:, 0] = -point.gradient[:, 0] - np.einsum("tj,j->t", slopes, self.shifted_mean)
        return change

    def evaluate(self, theta: Floats) -> Point:
        """The point at ``theta``, from a pass. Small data gets twice the working precision."""
        if (rows := self._small_data) is None:
            return self.problem.evaluate(theta)
        design = np.ones((self.source.m, 1 + self.source.n))
        design[:, 1:] = rows.X
        y = np.array(rows.y, float, order="C")
        w = np.ones(self.source.m) if rows.w is None else rows.w.copy()
        sums = self.problem.compensated_sums(design, y, w, theta)
        return Point(theta, *cost_and_gradient(sums, w.sum()))

    @functools.cached_property
    def _small_data(self) -> Rows | None:
        source = self.source
        small = source.m * source.n * source.k <= _COMPENSATED_UP_TO
        return source.sample(slice(None)) if small else None

    def size(self, theta: Floats) -> Floats:
        """What an error in u is to be compared with: the norm of u, plus the size of y."""
        return norm(theta[:, 1:] * self.scale) + self.target_size

    def tolerance(self, theta: Floats, tol: float) -> Floats:
        """The error in u that leaves the slopes and the intercept right to ``tol``."""
        size, shift = self.size(theta), self.problem.shift
        if shift is None:  # the slopes carry y's mean, which must not loosen the test
            return tol * size * self._y_scale / np.maximum(self.target_size, self._y_scale)
        leverage = norm((shift * self.unit)[None])  # of an error in u, on the intercept
        intercept_size = size + np.abs(theta[:, 1:] * shift).sum(axis=1)
        return tol * np.minimum(size, intercept_size / np.maximum(leverage, 1))

    @functools.cached_property
    def _y_scale(self) -> Floats:
        k, statistics = self.source.k, self.problem.statistics
        return np.sqrt(list(map(squared_scale, statistics.variance[:k], statistics.mean[0, :k])))

    def rank_tolerance(self, directions: Floats, largest: float, *, types: bool = True) -> Floats:
        """How large ``‖Z d‖`` can be from rounding alone: in float64, and in X's own ``types``."""
        shift = self.problem.shift
        limit = rank_tolerance(directions, 0.0 if shift is None else shift * self.unit, largest)
        if types and self.low_precision:
            # The worst case, unless so many columns take part that their errors mostly cancel.
            errors = np.abs(directions) * self._rounding
            limit += np.minimum(errors.sum(axis=1), 8 * norm(errors))
            limit += _LOST_IN_SCALING * norm(directions * (self._rounding > 0))
        return np.minimum(limit, _NEVER_NULL * norm(directions))

    def is_accurate(self, theta: Floats, cost: Floats, amplification: float) -> bool:
        """Whether this source's minimum is also that of the rows that it stands for.

        This is the perturbation bound for least squares, with ``amplification`` in the place of the
        squared condition number. It is about the trace of H's inverse.
        """
        if not self.source.error:
            return True
        size = self.size(theta)
        noise = np.sqrt(2 * cost / self.source.m)
        error = self.source.error * (np.sqrt(amplification) * size + amplification * noise)
        return bool((error <= _ACCEPTABLE_ERROR * size).all())
