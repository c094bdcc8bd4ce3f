"""The loss of one residual.

Every fused pass, dense or sparse, is compiled for the loss that it is given. The routes that work
from sufficient statistics do not come here, since they are possible only for squared error.

``evaluate`` returns ``2 w ρ(r)`` and ``w ρ′(r)``, for numbers or for blocks of vector registers.
The factor of 2 saves a multiplication for each row, and is removed from the sum.
"""

from typing import Any, NamedTuple

from fastgd._runtime.intrinsics import clip


class SquaredError(NamedTuple):
    """``ρ(r) = r² / 2``"""

    def evaluate(self, residual: Any, weight: Any) -> tuple[Any, Any]:
        derivative = residual * weight
        return derivative * residual, derivative


class Huber(NamedTuple):
    """``ρ(r) = r² / 2`` up to the threshold δ, and ``δ (|r| − δ / 2)`` beyond it."""

    threshold: float

    def evaluate(self, residual: Any, weight: Any) -> tuple[Any, Any]:
        clipped = clip(residual, self.threshold)
        derivative = clipped * weight
        return derivative * (residual + residual - clipped), derivative


Loss = SquaredError | Huber
SQUARED_ERROR = SquaredError()
