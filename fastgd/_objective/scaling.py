"""The scale of each column.

X is never rescaled in memory. Whatever works on standardised columns (``standardize=True``, the
test for convergence, the solvers and TSQR) applies these scales to the parameters instead.
"""

from typing import NamedTuple

import numpy as np

from fastgd._runtime.jit import subroutine
from fastgd._types import Floats


class Scaling(NamedTuple):
    """The centre and scale of X's columns, for a model with or without an intercept."""

    intercept: float  # 1 if there is one, and otherwise 0
    mean: Floats
    shifted_mean: Floats  # of X − shift, which is what the parameters multiply
    variance: Floats  # about the mean if there is an intercept, and otherwise about zero

    @classmethod
    def of(
        cls, mean: Floats, shifted_mean: Floats, variance: Floats, *, intercept: bool
    ) -> "Scaling":
        """From the weighted moments, with ddof=0."""
        if not intercept:
            variance = variance + mean**2
        return cls(float(intercept), mean, shifted_mean, variance)

    def learning_rates(self, alpha: float, out: Floats) -> None:
        """Write the rate for each slope that amounts to a rate of ``alpha`` on z-scored columns.

        A constant column cannot be z-scored, and its entry of ``out`` is left as it is.
        """
        np.divide(alpha, self.variance, out=out, where=self.variance > 0)


def column_scales(variance: Floats, curvature: float = 0.0) -> tuple[Floats, Floats]:
    """Each column's scale, and the factor that standardises it, which is 0 for a constant column.

    With a penalty's ``curvature`` included, the factors give the Hessian a diagonal of ones.
    """
    scale = np.sqrt(variance + curvature)
    return scale, np.divide(1, scale, out=np.zeros(len(scale)), where=variance > 0)


@subroutine
def squared_scale(variance: float, mean: float) -> float:
    """A column's variance or, if it is constant, a positive number in the same units."""
    return variance or mean * mean or 1.0
