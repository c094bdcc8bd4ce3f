"""The penalty on the slopes. The intercept is never penalised."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastgd._runtime.jit import entry_or, is_given, subroutine
from fastgd._types import Floats

EVERY = slice(None)


class Penalty(NamedTuple):
    """``(l2 / 2) u² + l1 |u|`` for each slope θⱼ, where ``u = θⱼ * scales[j]``.

    A plain ridge penalty has no ``scales``, and its compiled code then has no trace of the rest.
    The first methods take slope j in compiled code, or an array of all the slopes in NumPy.
    """

    l2: float
    l1: float = 0.0
    scales: Floats | None = None

    def value(self, slope: Any, j: Any = EVERY) -> Any:
        u = slope * entry_or(self.scales, j, 1.0)
        ridge = 0.5 * (self.l2 * u) * u
        return ridge + self.l1 * abs(u) if is_given(self.scales) else ridge

    def gradient(self, slope: Any, j: Any = EVERY) -> Any:
        """That of the ridge part, which is smooth."""
        scale = entry_or(self.scales, j, 1.0)
        return self.l2 * scale * (scale * slope)

    def shrink(self, slope: float, j: int, rate: float) -> float:
        """The lasso's proximal step: move the slope towards 0, but not beyond."""
        if not is_given(self.scales):
            return slope
        return soft_threshold(slope, rate * self.l1 * entry_or(self.scales, j, 1.0))

    def steepest(self, slope: float, j: int, smooth_gradient: float) -> float:
        """The subgradient of J that is nearest to 0, given the gradient of its smooth part."""
        if not is_given(self.scales):
            return smooth_gradient
        threshold = self.l1 * entry_or(self.scales, j, 1.0)
        if slope == 0:
            return soft_threshold(smooth_gradient, threshold)
        return smooth_gradient + math.copysign(threshold, slope)

    @property
    def curvature(self) -> Any:
        """What the penalty adds to the Hessian's diagonal: a number, or one for each slope."""
        return self.gradient(1.0)

    @property
    def thresholds(self) -> Any:
        """The lasso's weight on each slope's size."""
        return self.l1 * entry_or(self.scales, EVERY, 1.0)

    @property
    def is_zero(self) -> bool:
        return not (self.l2 or self.l1)

    @property
    def uses_start(self) -> bool:
        """Whether a solver should begin at a θ that it is given.

        Without a penalty there may be many minima, and the start picks one. A lasso gains time.
        """
        return bool(self.l1 or not self.l2)

    def added_to_cost(self, cost: Floats, theta: Floats) -> Floats:
        """J for each target, given the mean loss at the parameters ``theta``."""
        return cost if self.is_zero else cost + self.value(theta[:, 1:]).sum(axis=1)

    def added_to_gradient(self, gradient: Floats, theta: Floats) -> Floats:
        """The gradient of J's smooth part for each target, given that of the mean loss."""
        if self.l2:
            gradient = gradient.copy()
            gradient[:, 1:] += self.gradient(theta[:, 1:])
        return gradient

    def added_to_subgradient(self, gradient: Floats, theta: Floats) -> Floats:
        """The same with the lasso's part, which is taken as 0 where a slope is 0."""
        gradient = self.added_to_gradient(gradient, theta)
        if self.l1:
            gradient = gradient.copy()
            gradient[:, 1:] += self.thresholds * np.sign(theta[:, 1:])
        return gradient

    def for_columns(self, variance: Floats, *, scaled: bool) -> Penalty:
        """The penalty for columns of this variance. If ``scaled``, it is on their z-scores."""
        if scaled and not self.is_zero:
            return self._replace(scales=np.sqrt(np.where(variance > 0, variance, 1.0)))
        return self._replace(scales=np.ones(len(variance))) if self.l1 else self


NO_PENALTY = Penalty(0.0)


@subroutine
def soft_threshold(value: float, threshold: float) -> float:
    return 0.0 if abs(value) <= threshold else value - math.copysign(threshold, value)
