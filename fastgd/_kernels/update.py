"""The update rule of gradient descent."""

from typing import NamedTuple

from fastgd._objective.objective import Point
from fastgd._objective.penalty import Penalty
from fastgd._runtime.jit import method
from fastgd._types import Floats

_penalty_gradient = method("gradient")
_shrink = method("shrink")


class GradientStep(NamedTuple):
    """``θ ← θ − α ∇J(θ)``. Under a lasso penalty, the slopes then shrink towards 0."""

    # α for each parameter. The rates differ only to take the step on standardised columns, or
    # to hold a parameter still with a rate of 0.
    rates: Floats

    def update(self, penalty: Penalty, point: Point) -> None:
        theta, _, gradient = point
        targets, parameters = theta.shape
        for t in range(targets):
            theta[t, 0] -= self.rates[0] * gradient[t, 0]
            for j in range(1, parameters):
                slope_gradient = gradient[t, j] + _penalty_gradient(penalty, theta[t, j], j - 1)
                slope = theta[t, j] - self.rates[j] * slope_gradient
                theta[t, j] = _shrink(penalty, slope, j - 1, self.rates[j])
