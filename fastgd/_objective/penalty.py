"""The penalty on the slopes. The intercept is never penalised."""

from typing import Any, NamedTuple

from fastgd._types import Floats


class Penalty(NamedTuple):
    """The ridge penalty, ``(l2 / 2) θⱼ²`` for each slope.

    `value` and `gradient` take one slope in compiled code, or an array of slopes in NumPy.
    """

    l2: float

    def value(self, slope: Any) -> Any:
        return 0.5 * (self.l2 * slope) * slope

    def gradient(self, slope: Any) -> Any:
        return self.l2 * slope

    @property
    def curvature(self) -> float:
        """What the penalty adds to the Hessian's diagonal. It is 0 if there is no penalty."""
        return self.l2

    def added_to_cost(self, cost: Floats, theta: Floats) -> Floats:
        """J for each target, given the mean loss at the parameters ``theta``."""
        return cost + self.value(theta[:, 1:]).sum(axis=1) if self.l2 else cost

    def added_to_gradient(self, gradient: Floats, theta: Floats) -> Floats:
        """∇J for each target, given the gradient of the mean loss."""
        if self.l2:
            gradient = gradient.copy()
            gradient[:, 1:] += self.gradient(theta[:, 1:])
        return gradient


NO_PENALTY = Penalty(0.0)
