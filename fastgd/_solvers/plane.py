"""J over a plane through its minimum, in which two of the parameters vary."""

from typing import Any

import numpy as np

from fastgd._data.dataset import Data
from fastgd._objective.loss import SQUARED_ERROR, Loss
from fastgd._objective.objective import Objective, Point
from fastgd._runtime import memory
from fastgd._solvers.huber.solution import solve_huber
from fastgd._solvers.options import TO_SOLUTION
from fastgd._solvers.problem import Problem
from fastgd._solvers.solution import minimum
from fastgd._types import Floats

_AT_ONCE = 1 << 18  # numbers in a stack of parameters


def planes(data: Data, objective: Objective, pair: tuple[int, int]) -> list[Plane]:
    """Each target's plane for these two entries of the caller's theta.

    Under ``objective.standardize``, the coordinates are the parameters of z-scored columns.
    """
    memory.require_matrix(data.source.n)
    problem, solution = minimum(data, objective._replace(huber=None))
    theta, cost = solution.theta, solution.cost
    if objective.huber:
        run = solve_huber(data, objective, TO_SOLUTION, None)
        theta, cost = problem.to_parameters(run.theta), run.cost
    gradient = np.zeros(theta.shape)
    if objective.penalty.l1:  # then that of J's smooth part is not 0
        gradient = problem.penalty.added_to_gradient(problem.evaluate(theta).gradient, theta)
    least = Point(theta, cost, gradient)
    return [
        Plane(problem, objective.loss, least, t, pair, objective.standardize)
        for t in range(len(theta))
    ]


class Plane:
    """For squared error, J's curvature adds ``(d0 (u + coupling v)² + d1 v²) / 2`` to its minimum.

    Here (u, v) is the distance from ``best``, and this is the LDLᵀ factorisation of the Hessian. As
    a sum of squares, it loses no digits however small J is. Any other loss takes a pass.
    """

    def __init__(
        self,
        problem: Problem,
        loss: Loss,
        least: Point,
        t: int,
        pair: tuple[int, int],
        scaled: bool,
    ) -> None:
        self._problem, self._loss, self._t = problem, loss, t
        self._theta, self.least = least.theta[t], float(least.cost[t])
        layout, n = problem.layout, problem.source.n
        self._places = [0 if layout.intercept and j == 0 else j + 1 - layout.added for j in pair]
        self._shift = np.zeros(n) if problem.shift is None or scaled else problem.shift
        self._scales = np.sqrt(
            np.append(1, problem.scaling.squared_scales()) if scaled else np.ones(1 + n)
        )
        # How the problem's parameters change with each coordinate.
        self._axes = np.zeros((2, 1 + n))
        self._axes[[0, 1], self._places] = 1 / self._scales[self._places]
        self._axes[:, 0] += self._axes[:, 1:] @ self._shift
        self.best = self._coordinates(self._theta)
        self._gradient = self._axes @ least.gradient[t]
        thresholds = np.append(0, np.broadcast_to(problem.penalty.thresholds, n))
        self._thresholds = (thresholds / self._scales)[self._places]

        # The Hessian is the slopes' covariances, plus the square of the change in the mean.
        slopes, (p, q) = self._axes[:, 1:], self._axes[:, 0]
        products = slopes @ problem.covariance() + slopes * problem.penalty.curvature
        (a, b), (_, c) = products @ slopes.T
        self.d0 = a + p * p
        self.coupling = (b + p * q) / self.d0 if self.d0 else 0.0
        determinant = (a * c - b * b) + (q * q * a - 2 * p * q * b + p * p * c)
        self.d1 = max(determinant / self.d0, 0.0) if self.d0 else c + q * q

    def coordinates(self, path: Floats) -> Floats:
        """Those of each of a stack of the caller's theta, for this target."""
        parameters = self._problem.layout.stack_to_parameters(path, "Each theta")[:, self._t]
        with np.errstate(all="ignore"):  # a run may have been left to diverge
            if self._problem.shift is not None:
                parameters[:, 0] += parameters[:, 1:] @ self._problem.shift
            return self._coordinates(parameters)

    def _coordinates(self, parameters: Floats) -> Floats:
        own = parameters * self._scales
        own[..., 0] -= parameters[..., 1:] @ self._shift
        return own[..., self._places]

    def cost(self, first: Any, second: Any) -> Floats:
        """J for arrays of each coordinate that broadcast together."""
        return self.least + self.height(first, second)

    def height(self, first: Any, second: Any) -> Floats:
        """The same, less its minimum."""
        u, v = first - self.best[0], second - self.best[1]
        if self._loss != SQUARED_ERROR:
            return self._measured(np.stack(np.broadcast_arrays(u, v), -1)) - self.least
        height = (self.d0 * (u + self.coupling * v) ** 2 + self.d1 * v**2) / 2
        if self._thresholds.any():
            height += self._gradient[0] * u + self._thresholds[0] * (abs(first) - abs(self.best[0]))
            height += self._gradient[1] * v + self._thresholds[1] * (
                abs(second) - abs(self.best[1])
            )
        return height

    def _measured(self, moves: Floats) -> Floats:
        problem, flat = self._problem, moves.reshape(-1, 2)
        costs, count = np.empty(len(flat)), _AT_ONCE // len(self._theta) + 1
        for top in range(0, len(flat), count):
            stack = self._theta + flat[top : top + count] @ self._axes
            losses = problem.source.costs(stack, problem.shift, self._loss, self._t)
            costs[top : top + count] = problem.penalty.added_to_cost(losses, stack)
        return costs.reshape(moves.shape[:-1])
