"""The stopping rule of gradient descent: the tests for convergence and for divergence."""

import math
from typing import NamedTuple

from fastgd._objective.objective import Point
from fastgd._objective.penalty import Penalty
from fastgd._objective.scaling import Scaling, squared_scale
from fastgd._runtime.jit import method, subroutine
from fastgd._types import EPS, Floats

_RESOLUTION = 64 * EPS  # a relative change in a parameter or a residual that rounding can swallow
_STALLED = 1e-4  # the largest relative gradient that stalled parameters can excuse
_JITTER = 1e-10  # a relative rise in the cost that rounding can explain

_penalty_gradient = method("gradient")
_steepest = method("steepest")


class StoppingRule(NamedTuple):
    """When to stop before the last step. The arrays have an entry for each target."""

    stop_on_convergence: bool
    stop_on_rise: bool
    tol: float
    reference: Floats  # the squared norm of the gradient that ``tol`` is relative to
    cost_at_zero: Floats  # J at θ = 0, which sets the scale of rounding errors
    scaling: Scaling
    ceiling: Floats  # for runs whose cost need not always fall, what counts as a rise; or empty


@subroutine
def has_converged(rule: StoppingRule, penalty: Penalty, point: Point, t: int) -> bool:
    """Whether target t's gradient, on standardised columns, has fallen to ``tol``.

    An intercept of 1e9 stalls while its gradient is still about 1e-7, because a step no longer
    changes it. So the test may also be met with the entries of stalled parameters left out.
    """
    theta, _, gradient = point
    intercept, mean, shifted_mean, variance = rule.scaling
    mean_residual = intercept * gradient[t, 0]
    moving_residual = 0.0 if abs(mean_residual) <= _RESOLUTION * abs(theta[t, 0]) else mean_residual
    slopes = moving_slopes = 0.0  # squared norms
    for j in range(len(mean)):
        square = squared_scale(variance[j], mean[j])
        entry = gradient[t, 1 + j] + _penalty_gradient(penalty, theta[t, 1 + j], j)
        entry = _steepest(penalty, theta[t, 1 + j], j, entry)
        centred = entry - shifted_mean[j] * mean_residual
        slopes += centred / square * centred
        if abs(entry) <= _RESOLUTION * abs(theta[t, 1 + j]) * square:
            entry = 0.0
        centred = entry - shifted_mean[j] * moving_residual
        moving_slopes += centred / square * centred
    goal = rule.tol * rule.tol * rule.reference[t]
    return mean_residual * mean_residual + slopes <= goal or (
        moving_residual * moving_residual + moving_slopes <= goal
        and slopes <= _STALLED * _STALLED * rule.reference[t]
    )


@subroutine
def has_risen(rule: StoppingRule, before: float, cost: float, t: int) -> bool:
    """Whether target t's cost has risen by more than rounding explains, or is NaN."""
    if len(rule.ceiling):
        before = rule.ceiling[t]
    if cost <= before:
        return False
    noise = _RESOLUTION * _RESOLUTION * rule.cost_at_zero[t]
    return not cost <= before + (_JITTER * before + math.sqrt(before * noise) + noise)
