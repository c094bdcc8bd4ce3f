"""Gradient descent in the dual variables, of which there is one for each row. It suits wide data.

Let ``Z = X - shift``, and let the diagonal matrix S hold the slopes' rates divided by α. Every
gradient is a combination of Z's rows, so the slopes are always ``start + S Zᵀ a`` for some a. With
the kernel matrix ``K = Z S Zᵀ`` and the intercept's change b, the residuals are ``r₀ + b + K a``,
and the textbook's step is ``a ← a − α (w r / Σw + l2 a)``.

The ordinary loop runs on the state ``[b, 0, *a]``. The second entry never moves. Its place in the
gradient carries a lower bound on the norm of the true gradient, for the stopping rule to test.
"""

import math
from typing import Any, NamedTuple

from fastgd._kernels.symmetric import Symmetric, multiply
from fastgd._objective.objective import Point
from fastgd._objective.penalty import Penalty
from fastgd._runtime.jit import kernel, method
from fastgd._types import Floats

_penalty_gradient = method("gradient")


class DualProblem(NamedTuple):
    """What turns ``K a`` into J and its gradient."""

    start_residuals: Floats  # r₀, for each target
    shares: Floats  # w / Σw
    penalty: Penalty


@kernel
def fill_point(problem: DualProblem, point: Point, t: int, product: Floats) -> None:
    """Fill in J, with its penalty, and the direction of descent for target t, given ``K a``::

    r = start_residuals[t] + b + product
    cost[t] = (shares @ r**2 + l2 * a @ product) / 2
    gradient[t, 0] = shares @ r
    gradient[t, 2:] = shares * r + l2 * a
    """
    start_residuals, shares, penalty = problem
    twice_cost = mean_residual = 0.0
    for i in range(len(shares)):
        residual = start_residuals[t, i] + point.theta[t, 0] + product[i]
        weighted = shares[i] * residual
        shrinkage = _penalty_gradient(penalty, point.theta[t, 2 + i], 0)
        point.gradient[t, 2 + i] = weighted + shrinkage
        mean_residual += weighted
        twice_cost += weighted * residual + shrinkage * product[i]
    point.cost[t] = twice_cost / 2
    point.gradient[t, 0] = mean_residual


class ByKernelMatrix(NamedTuple):
    """The gradient oracle that multiplies by K.

    For the direction of descent g, ``gᵀ K g`` is at most ``bound_factor`` times the squared norm
    of the true gradient, and its rounding error is at most ``rounding`` times ``gᵀ g``.
    """

    problem: DualProblem
    kernel_matrix: Symmetric  # K is matrix[1:, 1:]
    bound_factor: float  # 0 if no bound is needed
    rounding: float

    def evaluate(self, workspace: Any, point: Point) -> bool:
        _, vector, product = self.kernel_matrix
        rows = len(self.problem.shares)
        for t in range(len(point.cost)):
            for i in range(rows):
                vector[1 + i] = point.theta[t, 2 + i]
            multiply(self.kernel_matrix, workspace, 1)
            fill_point(self.problem, point, t, product[1:])
            if self.bound_factor:
                for i in range(rows):
                    vector[1 + i] = point.gradient[t, 2 + i]
                multiply(self.kernel_matrix, workspace, 1)
                square = 0.0
                for i in range(1, 1 + rows):
                    square += vector[i] * (product[i] - self.rounding * vector[i])
                point.gradient[t, 1] = 0.0 if square < 0 else math.sqrt(square / self.bound_factor)
        return True
