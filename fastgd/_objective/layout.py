"""Conversion between the caller's ``theta`` and the internal parameters.

Internally, the parameters are always a (k, 1 + n) array: an intercept and n slopes for each of k
targets. The intercept is present, as zero, even when it is not fitted. When X's own first column of
ones serves as the intercept, its parameter takes the intercept's place, and its slope stays zero.
"""

from typing import Any, NamedTuple

import numpy as np

from fastgd._types import Floats, Numbers


class Layout(NamedTuple):
    """What the caller's ``theta`` holds."""

    n: int
    k: int
    flat: bool  # y has no axis of targets, so neither has any output
    added: bool  # theta starts with an intercept that has no column in X
    ones_column: bool  # X's first column is the intercept

    @classmethod
    def of(
        cls, n: int, k: int, flat: bool, fit_intercept: bool | None, starts_with_ones: bool
    ) -> Layout:
        """The layout for these sizes. A ``fit_intercept`` of None stands for "auto"."""
        ones_column = fit_intercept is None and starts_with_ones
        return cls(n, k, flat, fit_intercept is not False and not ones_column, ones_column)

    @property
    def intercept(self) -> bool:
        return self.added or self.ones_column

    def to_parameters(self, theta: Numbers, name: str) -> Floats:
        """Check the caller's argument ``name`` and convert it. One vector serves all targets."""
        theta = np.atleast_1d(theta)
        (parameters,) = self.stack_to_parameters(theta[None], name)
        if not np.isfinite(theta).all():
            raise ValueError(f"{name} must be finite, but holds NaN or infinity: {theta}.")
        return parameters

    def stack_to_parameters(self, stack: Numbers, name: str) -> Floats:
        """The same for a stack of them, which need not be finite."""
        size, given = self.n + self.added, stack.shape[1:]
        if given not in ((size,), (size, 1), (size, self.k)):
            first = "the intercept, then one" if self.added else "one"
            why = ", whose first column of ones is the intercept" if self.ones_column else ""
            shape = (size,) if self.flat else (size, self.k)
            raise ValueError(
                f"{name} must have shape {shape}, not {given}: {first} for each column of X{why}."
            )
        parameters = np.zeros((len(stack), self.k, 1 + self.n))
        parameters[..., -size:] = stack[:, None] if stack.ndim == 2 else stack.swapaxes(1, 2)
        if self.ones_column:
            parameters[..., 0] = parameters[..., 1]
            parameters[..., 1] = 0
        return parameters

    def to_theta(self, parameters: Floats) -> Floats:
        """The caller's ``theta``, as a new array, for parameters on the last two axes."""
        theta = parameters[..., 0 if self.added else 1 :].copy()
        if self.ones_column:
            theta[..., 0] = parameters[..., 0]
        return theta[..., 0, :] if self.flat else theta.swapaxes(-1, -2)

    def split(self, theta: Floats) -> tuple[Floats, Any]:
        """The coefficients and the intercept in the caller's ``theta``."""
        intercept = self.per_target(theta[:1].ravel() if self.intercept else np.zeros(self.k))
        if not self.ones_column:
            return theta[1 if self.added else 0 :], intercept
        coef = theta.copy()
        coef[0] = 0
        return coef, intercept

    def per_target(self, values: Floats) -> Any:
        """One number for each target, as the caller expects it."""
        return float(values[0]) if self.flat else values.copy()
