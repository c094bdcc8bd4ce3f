"""The loss of one residual.

Every fused pass, dense or sparse, is compiled for the loss that it is given. The routes that work
from sufficient statistics do not come here, since they are possible only for squared error.
"""

from typing import Any, NamedTuple


class SquaredError(NamedTuple):
    """``ρ(r) = r² / 2``"""

    unused: int = 0  # Numba cannot pass an empty named tuple into a parallel loop

    def evaluate(self, residual: Any, weight: Any) -> tuple[Any, Any]:
        """Return ``2 w ρ(r)`` and ``w ρ′(r)``, for numbers or for blocks of vector registers.

        The factor of 2 saves a multiplication for each row, and is removed from the sum.
        """
        derivative = residual * weight
        return derivative * residual, derivative


Loss = SquaredError
SQUARED_ERROR = SquaredError()
