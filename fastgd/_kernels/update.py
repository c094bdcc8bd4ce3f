"""The update rule of gradient descent."""

from typing import Any, NamedTuple

from fastgd._objective.objective import Point
from fastgd._objective.penalty import Penalty
from fastgd._runtime.jit import entry_or, method
from fastgd._types import Floats

_penalty_gradient = method("gradient")
_shrink = method("shrink")
_moved = method("moved")


class Plain(NamedTuple):
    """``θ ← θ − α ∇J``"""

    def moved(self, theta: float, alpha: float, gradient: float, v: Floats, at: Any) -> float:
        return theta - alpha * gradient


class HeavyBall(NamedTuple):
    """``v ← μ v + ∇J``, and then ``θ ← θ − α v``."""

    mu: float

    def moved(self, theta: float, alpha: float, gradient: float, v: Floats, at: Any) -> float:
        carried = self.mu * v[at]
        v[at] = carried + gradient
        # The gradient is the last thing to be known, so the step waits least if it comes last.
        return theta - alpha * carried - alpha * gradient


class Nesterov(NamedTuple):
    """``v ← μ v + ∇J``, and then ``θ ← θ − α (∇J + μ v)``."""

    mu: float

    def moved(self, theta: float, alpha: float, gradient: float, v: Floats, at: Any) -> float:
        carried = self.mu * v[at]
        v[at] = carried + gradient
        return theta - alpha * self.mu * carried - alpha * (1 + self.mu) * gradient


Momentum = Plain | HeavyBall | Nesterov
PLAIN = Plain()


class GradientStep(NamedTuple):
    """Moves each parameter downhill. Under a lasso penalty, the slopes then shrink towards 0."""

    # α for each parameter. The rates differ only to take the step on standardised columns, or
    # to hold a parameter still with a rate of 0.
    rates: Floats
    schedule: Floats | None  # multiplies them, with an entry for each step
    momentum: Momentum
    velocity: Floats  # laid out as θ is

    def update(self, penalty: Penalty, point: Point, step: int) -> None:
        (rates, schedule, momentum, v), (theta, _, gradient) = self, point
        factor = entry_or(schedule, step, 1.0)
        targets, parameters = theta.shape
        for t in range(targets):
            theta[t, 0] = _moved(
                momentum, theta[t, 0], factor * rates[0], gradient[t, 0], v, (t, 0)
            )
            for j in range(1, parameters):
                alpha = factor * rates[j]
                slope_gradient = gradient[t, j] + _penalty_gradient(penalty, theta[t, j], j - 1)
                slope = _moved(momentum, theta[t, j], alpha, slope_gradient, v, (t, j))
                theta[t, j] = _shrink(penalty, slope, j - 1, alpha)
