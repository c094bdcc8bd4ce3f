"""Ways for the compiled loop to get the cost and gradient without leaving compiled code.

A model's ``evaluate(crew, point)`` fills them in for ``point.theta``, or returns False.
"""

import math
from typing import Any, NamedTuple

from fastgd._kernels.drivers import add_up
from fastgd._kernels.steps import Point
from fastgd._kernels.symmetric import multiply
from fastgd._types import EPS, Floats

_CANCELLATION = 1e5  # a cost this much smaller than its terms still has ten good digits


class Outside(NamedTuple):
    """No model: every step goes back to Python, for data that is worth the trip."""

    unused: int = 0

    def evaluate(self, crew: None, point: Point) -> bool:
        return False


class OnePass(NamedTuple):
    """A fused pass over the data."""

    job: Any  # reads the point's own theta
    rows: int
    weight: float

    def evaluate(self, crew: Any, point: Point) -> bool:
        add_up(crew, self.job, self.rows)
        sums = crew.sums
        for t in range(len(point.cost)):
            point.cost[t] = sums[0, t, 0] / self.weight / 2
            for j in range(point.gradient.shape[1]):
                point.gradient[t, j] = sums[0, t, 1 + j] / self.weight
        return True


class Expansion(NamedTuple):
    """J about an anchor. J is quadratic, so with ``d = θ − θₐ`` this is exact::

        ∇J(θ) = ∇J(θₐ) + H d        J(θ) = J(θₐ) + d · (∇J(θₐ) + ∇J(θ)) / 2

    But a small cost is then a difference of large terms. ``evaluate`` declines when a pass
    over the data would give more digits, and that pass is the next anchor.
    """

    anchor: Point
    covariance: Any  # a Small or Symmetric matrix
    head: int  # its first row and column that are X's
    mean: Floats
    variance: Floats
    scale: Floats  # J(0)

    def evaluate(self, crew: Any, point: Point) -> bool:
        anchor, covariance, head, mean, variance, scale = self
        targets, n = len(scale), len(mean)
        precise = True
        for t in range(targets):
            lift = point.theta[t, 0] - anchor.theta[t, 0]
            rise = lift  # of the mean prediction
            for j in range(n):
                covariance.vector[head + j] = d = point.theta[t, 1 + j] - anchor.theta[t, 1 + j]
                rise += mean[j] * d
            multiply(covariance, crew, head)
            point.gradient[t, 0] = anchor.gradient[t, 0] + rise
            change = lift * (2 * anchor.gradient[t, 0] + rise)
            terms = anchor.cost[t] + lift * lift
            for j in range(n):
                d, curve = (
                    covariance.vector[head + j],
                    covariance.product[head + j] + mean[j] * rise,
                )
                point.gradient[t, 1 + j] = anchor.gradient[t, 1 + j] + curve
                change += d * (2 * anchor.gradient[t, 1 + j] + curve)
                terms += d * d * (variance[j] + mean[j] * mean[j])
            cost = anchor.cost[t] + change / 2
            point.cost[t] = cost = 0.0 if cost < 0 else cost
            if terms > _CANCELLATION * cost:
                # A pass rounds each residual by about eps·|y|, so it has a floor of its own.
                precise &= terms <= math.sqrt(cost + EPS**2 * scale[t]) * math.sqrt(scale[t])
        return precise
