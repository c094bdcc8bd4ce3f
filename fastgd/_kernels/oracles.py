"""Gradient oracles: the ways for the compiled loop to get the cost and gradient at θ.

An oracle's ``evaluate(workspace, point)`` fills in ``point.cost`` and ``point.gradient`` for
``point.theta``, without the penalty. It returns False if Python has to do that instead.
"""

import math
from typing import Any, NamedTuple

from fastgd._kernels.drivers import Closure, reduce_rows
from fastgd._kernels.symmetric import multiply
from fastgd._objective.objective import Point
from fastgd._runtime.jit import subroutine
from fastgd._types import EPS, Floats

_CANCELLATION = 1e5  # a cost this much smaller than its terms still has ten good digits


class InPython(NamedTuple):
    """Leaves every evaluation to Python. It suits passes that are long, or run on a cluster."""

    unused: int = 0

    def evaluate(self, workspace: None, point: Point) -> bool:
        return False


class ByFusedPass(NamedTuple):
    """Makes a fused pass over the data."""

    job: Closure  # holds the point's own theta, and so sees each update
    rows: int
    total_weight: float

    def evaluate(self, workspace: Any, point: Point) -> bool:
        reduce_rows(workspace, self.job, self.rows)
        sums = workspace.sums
        for t in range(len(point.cost)):
            point.cost[t] = sums[0, t, 0] / self.total_weight / 2
            for j in range(point.gradient.shape[1]):
                point.gradient[t, j] = sums[0, t, 1 + j] / self.total_weight
        return True


class ByGramMatrix(NamedTuple):
    """Uses J's Taylor expansion about a point θ₀, which is exact because J is quadratic::

        d = θ − θ₀
        ∇J(θ) = ∇J(θ₀) + H d
        J(θ) = J(θ₀) + d · (∇J(θ₀) + ∇J(θ)) / 2

    H is made from X's covariances and means. Far from θ₀, a small cost is the difference of large
    terms and loses digits. ``evaluate`` then declines, and the caller makes a pass over the data
    and expands about that point instead.
    """

    base: Point  # θ₀
    covariance: Any  # operands from ``symmetric.py``
    first: int  # the matrix's first row and column that belong to X
    mean: Floats
    variance: Floats
    cost_at_zero: Floats

    def evaluate(self, workspace: Any, point: Point) -> bool:
        base, covariance, first, mean, variance, cost_at_zero = self
        d, covariance_times_d = covariance.vector, covariance.product
        precise = True
        for t in range(len(cost_at_zero)):
            d_intercept = point.theta[t, 0] - base.theta[t, 0]
            d_prediction = d_intercept  # the change in the mean prediction
            for j in range(len(mean)):
                d[first + j] = d_slope = point.theta[t, 1 + j] - base.theta[t, 1 + j]
                d_prediction += mean[j] * d_slope
            multiply(covariance, workspace, first)

            point.gradient[t, 0] = base.gradient[t, 0] + d_prediction
            twice_change = d_intercept * (2 * base.gradient[t, 0] + d_prediction)
            term_sizes = base.cost[t] + d_intercept * d_intercept
            for j in range(len(mean)):
                d_slope = d[first + j]
                d_gradient = covariance_times_d[first + j] + mean[j] * d_prediction
                point.gradient[t, 1 + j] = base.gradient[t, 1 + j] + d_gradient
                twice_change += d_slope * (2 * base.gradient[t, 1 + j] + d_gradient)
                term_sizes += d_slope * d_slope * (variance[j] + mean[j] * mean[j])
            cost = base.cost[t] + twice_change / 2
            point.cost[t] = cost = 0.0 if cost < 0 else cost

            precise &= has_digits(cost, term_sizes, cost_at_zero[t])
        return precise


@subroutine
def has_digits(cost: float, term_sizes: float, cost_at_zero: float) -> bool:
    """Whether a cost that is a sum of terms of both signs needs no pass over the data."""
    if not term_sizes > _CANCELLATION * cost:
        return True
    # A pass rounds each residual by about EPS·|y|, and may be no more precise.
    return term_sizes <= math.sqrt(cost + EPS * EPS * cost_at_zero) * math.sqrt(cost_at_zero)
