"""J on standardised columns, with the intercept always at its best value.

The solvers without ``alpha`` work in these coordinates, so that X's units cost them no digits.
"""

import functools
import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import precision_of
from fastgd._data.linalg import RESOLVED, norm, rank_tolerance
from fastgd._data.sources.in_memory import cost_and_gradient
from fastgd._data.sources.source import Rows
from fastgd._kernels.compensated import two_sum
from fastgd._kernels.statistics import MEAN
from fastgd._objective.objective import Point
from fastgd._objective.scaling import column_scales, squared_scale
from fastgd._solvers.problem import Problem
from fastgd._solvers.significance import is_informative
from fastgd._types import Floats, Numbers

_COMPENSATED_UP_TO = 1 << 12  # numbers in X for which compensated sums cost next to nothing
_FLOAT32 = precision_of(np.dtype(np.float32))
_ERRORS_ADD_UP_TO = 8  # times their root sum of squares, however many independent ones there are
_LOST_IN_SUMMING = 5e-7  # the rounding of a float32 constant that was added up from many parts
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
Steps = Generator[Step]


class StandardizedProblem:
    """Coordinates ``u = slopes * scale``, in which the Hessian H has ones on its diagonal.

    Z stands for the weighted, centred columns times ``inverse_scale``. That is zero for a constant
    column, so that its slope never moves. With ``hold``, it is also zero for a float32 column that
    varies only by about its rounding, and ``solution.py`` tests afterwards whether that matters.
    An ``exact`` problem takes X's values as they are, whatever their dtype.
    """

    def __init__(self, problem: Problem, *, exact: bool = False, hold: bool = True) -> None:
        self.problem = problem
        self.source = source = problem.source
        self.penalty = problem.penalty
        self.intercept = problem.layout.intercept
        self.shifted_mean = problem.scaling.shifted_mean
        y_mean = problem.statistics.moments[MEAN, 1 : 1 + source.k]
        self.constant_model, _ = problem.constant_model(y_mean if self.intercept else None)
        self.target_size = np.sqrt(2 * self.constant_model.cost)
        self.resolved = RESOLVED  # a smaller eigenvalue of H may be only rounding
        self.scale, self.inverse_scale = column_scales(
            problem.scaling.variance, self.penalty.curvature
        )
        self.held = 0  # the number of such columns
        precision = source.precision
        # Whether to allow for the rounding of columns that are less precise than float64.
        self.low_precision = not exact and bool(
            precision.any() if isinstance(precision, np.ndarray) else precision
        )
        if self.low_precision:
            _, mean, _, variance = problem.scaling
            held = (precision == _FLOAT32) & (variance <= (_LOST_IN_SUMMING * mean) ** 2)
            if hold:
                self.held = int(np.count_nonzero(self.inverse_scale[held]))
                self.inverse_scale[held] = 0
            self._rounding = (
                precision * problem.statistics.root_mean_square[source.k :] * self.inverse_scale
            )
            most = _ERRORS_ADD_UP_TO * self._rounding.max() + _LOST_IN_SCALING
            self.resolved = max(RESOLVED, min(most, _NEVER_NULL) ** 2)

    def inverse_norm_bound(self) -> float:
        """A bound on ‖H⁻¹‖, from the penalty's share of H's diagonal."""
        if not self.penalty.l2:
            return math.inf
        return float((self.scale**2 / self.penalty.curvature).max())

    def degrees_of_freedom(self, rank: int) -> int:
        """Those of the residuals, once so many directions and any intercept have been fitted."""
        return self.source.rows_with_weight() - self.intercept - int(rank)

    def informative_directions(
        self, values: Floats, projections: Floats, residual: Floats, start: Point, kept: Numbers
    ) -> Numbers:
        """Which singular directions of Z each target needs, beside those that are ``kept`` anyway.

        ``projections`` holds the coordinates of the residuals at ``start`` on the left singular
        vectors. The kept directions leave the ``residual`` sum of squares.
        """
        moves = projections[kept] / values[kept, None]
        slope_norm = norm(moves.T) + norm(start.theta[:, 1:] * self.scale)
        freedom = self.degrees_of_freedom(kept.sum())
        return is_informative(values[:, None], projections, slope_norm, residual, freedom)

    def cost(self, point: Point) -> Floats:
        """J, with its penalty."""
        return self.penalty.added_to_cost(point.cost, point.theta)

    def mean_residual(self, point: Point) -> Floats:
        """The mean residual if an intercept can remove it, and otherwise zero."""
        return point.gradient[:, 0] if self.intercept else np.zeros(len(point.cost))

    def best_cost(self, point: Point) -> Floats:
        """J, once the intercept has removed the `mean_residual`."""
        return np.maximum(self.cost(point) - self.mean_residual(point) ** 2 / 2, 0)

    def gradient(self, point: Point) -> Floats:
        """The gradient of `best_cost` with respect to u."""
        gradient = np.multiply.outer(-self.mean_residual(point), self.shifted_mean)
        gradient += self.penalty.added_to_gradient(point.gradient, point.theta)[:, 1:]
        gradient *= self.inverse_scale
        return gradient

    def hessian_product(self, directions: Floats) -> tuple[Floats, Floats]:
        """``d H d`` and ``H d`` for each direction d, from a pass over the data."""
        theta = np.empty((len(directions), 1 + self.source.n))
        theta[:, 0] = 0
        np.multiply(directions, self.inverse_scale, out=theta[:, 1:])
        if self.intercept:
            theta[:, 0] -= np.einsum("tj,j->t", theta[:, 1:], self.shifted_mean)
        point = Point(theta, *self.source.evaluate(theta, self.problem.shift, targets=False))
        return 2 * self.cost(point), self.gradient(point)

    def move(self, point: Point, by: Floats) -> Floats:
        """The parameters after a change of u from the point's, with the best intercept."""
        theta = self._change(point, by)
        theta += point.theta
        return theta

    def rounding_errors(self, point: Point, by: Floats) -> Floats | None:
        """What `move` loses to rounding, if the point was evaluated well enough to use that."""
        if self._small_data is None:
            return None
        return two_sum(point.theta, self._change(point, by))[1]

    def _change(self, point: Point, by: Floats) -> Floats:
        change = np.empty(point.theta.shape)
        change[:, 0] = 0
        slopes = np.multiply(by, self.inverse_scale, out=change[:, 1:])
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

    def measured_cost(self, theta: Floats, known: Floats) -> Floats:
        """The `best_cost` to the last digit if the data is small, and otherwise as it is known."""
        return known if self._small_data is None else self.best_cost(self.evaluate(theta))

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
        if shift is None:
            # With no intercept, the slopes are large if y's mean is. So compare with y's deviation.
            return tol * size * self._y_scale / np.maximum(self.target_size, self._y_scale)
        sensitivity = norm((shift * self.inverse_scale)[None])  # of the intercept, to an error in u
        intercept_size = size + np.abs(theta[:, 1:] * shift).sum(axis=1)
        return tol * np.minimum(size, intercept_size / np.maximum(sensitivity, 1))

    @functools.cached_property
    def _y_scale(self) -> Floats:
        k, statistics = self.source.k, self.problem.statistics
        squares = map(squared_scale, statistics.variance[:k], statistics.mean[0, :k], strict=True)
        return np.sqrt(list(squares))

    def rank_tolerance(
        self, directions: Floats, largest: float, *, with_dtype: bool = True
    ) -> Floats:
        """How large ``‖Z d‖`` can be from rounding alone: in float64, and perhaps in X's dtype."""
        shift = self.problem.shift
        limit = rank_tolerance(
            directions, 0.0 if shift is None else shift * self.inverse_scale, largest
        )
        if with_dtype and self.low_precision:
            # The worst case, unless so many columns take part that their errors mostly cancel.
            errors = np.abs(directions) * self._rounding
            limit += np.minimum(errors.sum(axis=1), _ERRORS_ADD_UP_TO * norm(errors))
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
