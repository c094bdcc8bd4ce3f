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

    def squared_scales(self) -> Floats:
        """`squared_scale` for every column."""
        squares = np.where(self.variance > 0, self.variance, self.mean**2)
        return np.where(squares > 0, squares, 1.0)

    def gradient_norm(self, gradient: Floats) -> tuple[Floats, Floats]:
        """The norm of each gradient on standardised columns, and that norm's own gradient.

        The dot product of the second with any other gradient is at most the norm of that one.
        """
        centred = gradient.copy()
        centred[:, 0] *= self.intercept
        centred[:, 1:] -= centred[:, :1] * self.shifted_mean
        slope = centred / np.append(1, self.squared_scales())
        norms = np.sqrt(np.einsum("tj,tj->t", centred, slope))
        slope[:, 0] -= self.intercept * np.einsum("tj,j->t", slope[:, 1:], self.shifted_mean)
        return norms, slope / np.where(norms > 0, norms, 1)[:, None]


def column_scales(variance: Floats, curvature: Floats | float = 0.0) -> tuple[Floats, Floats]:
    """Each column's scale, and the factor that standardises it, which is 0 for a constant column.

    With a penalty's ``curvature`` included, the factors give the Hessian a diagonal of ones.
    """
    scale = np.sqrt(variance + curvature)
    return scale, np.divide(1, scale, out=np.zeros(len(scale)), where=variance > 0)


@subroutine
def squared_scale(variance: float, mean: float) -> float:
    """A column's variance or, if it is constant, a positive number in the same units."""
    return variance or mean * mean or 1.0
