"""The caller's ``theta``, and the kernels' parameters.

Kernels hold a (k, 1 + n) array: for each of k targets, an intercept and n slopes. The
intercept is there even when it is not fitted. When X's own first column of ones is the
intercept, it takes that column's value, and the column's slope stays at zero.
"""

from typing import Any, NamedTuple

import numpy as np

from fastgd._inputs.arrays import as_numbers
from fastgd._inputs.data import Columns
from fastgd._types import Floats


class Layout(NamedTuple):
    """What ``theta`` holds."""

    n: int
    k: int
    flat: bool  # y has no axis of targets, so neither has any output
    added: bool  # theta starts with an intercept that has no column in X
    own: bool  # X's first column is the intercept

    @classmethod
    def settle(cls, columns: Columns, wanted: bool | None, ones: bool) -> "Layout":
        """The layout for ``fit_intercept=wanted``, given whether X starts with ones."""
        own = wanted is None and ones
        return cls(columns.n, columns.k, columns.flat, wanted is not False and not own, own)

    @property
    def intercept(self) -> bool:
        return self.added or self.own

    def read(self, value: Any, name: str) -> Floats:
        """The kernels' parameters for the caller's. One vector serves for every target."""
        theta = np.atleast_1d(as_numbers(value, name))
        size = self.n + self.added
        if theta.shape not in ((size,), (size, 1), (size, self.k)):
            first = "the intercept, then one" if self.added else "one"
            why = ", whose first column of ones is the intercept" if self.own else ""
            shape = (size,) if self.flat else (size, self.k)
            raise ValueError(
                f"{name} must have shape {shape}, not {theta.shape}: "
                f"{first} for each column of X{why}."
            )
        if not np.isfinite(theta).all():
            raise ValueError(f"{name} must be finite, but holds NaN or infinity: {theta}.")
        parameters = np.zeros((self.k, 1 + self.n))
        parameters[:, -size:] = theta.T
        if self.own:
            parameters[:, 0], parameters[:, 1] = parameters[:, 1], 0
        return parameters

    def write(self, parameters: Floats) -> Floats:
        """The caller's ``theta``, as a new array, for parameters on the last two axes."""
        theta = parameters[..., 1 - self.added :].copy()
        if self.own:
            theta[..., 0] = parameters[..., 0]
        return theta[..., 0, :] if self.flat else theta.swapaxes(-1, -2)

    def per_target(self, values: Floats) -> Any:
        """One number for each target, as the caller expects it."""
        return float(values[0]) if self.flat else values.copy()
