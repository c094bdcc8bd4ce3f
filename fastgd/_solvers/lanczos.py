"""The Lanczos process, which serves the Krylov route, conjugate gradients and the eigenvalues."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastgd._data.linalg import dot, norm
from fastgd._solvers.problem import Problem
from fastgd._types import TINY, Floats, Numbers

# Gives ``d A d`` and ``A d`` for each row d, from one pass over the data.
Operator = Callable[[Floats], tuple[Floats, Floats]]


class Coefficients(NamedTuple):
    """What one step found, for each process that took it."""

    diagonal: Floats  # the new entries of the tridiagonal matrix T
    subdiagonal: Floats
    direction: Floats  # the search direction p that A was applied to
    curvature: Floats  # p A p


class Lanczos:
    """Builds an orthonormal basis V of a Krylov space of A, in which ``T = V A Vᵀ`` is tridiagonal.

    An independent process runs for each row of ``start``, and they share the passes over the data.

    This is the coupled two-term form of the recurrence, which is also that of conjugate gradients:
    ``residual * vector`` is their gradient. It gives the pivots of T directly, as sums of squares,
    so a nearly flat direction keeps its digits.
    """

    def __init__(self, operator: Operator, start: Floats) -> None:
        self._operator = operator
        largest = np.abs(start).max(axis=1) + TINY  # keeps the squares in range
        self.residual = largest * norm(start / largest[:, None])
        self.vector = _divide(start.copy(), self.residual)  # the latest of the basis
        self._direction = self.vector.copy()
        self._carry = np.zeros(len(start))  # the last step's part of the next diagonal entry

    def advance(
        self,
        rows: Numbers | slice = slice(None),
        reorthogonalise: Callable[[Floats], None] | None = None,
    ) -> Coefficients:
        """Take a step of the processes in ``rows``. One whose space is exhausted gets zeros."""
        direction = self._direction[rows].copy()
        curvature, product = self._operator(direction)
        following = _divide(product, curvature)
        np.subtract(self.vector[rows], following, out=following)
        following[curvature <= 0] = 0
        if reorthogonalise is not None:
            reorthogonalise(following)
        ratio = norm(following)
        diagonal = curvature + self._carry[rows]
        self.residual[rows] *= ratio
        self.vector[rows] = _divide(following, ratio)
        self._direction[rows] *= ratio[:, None]
        self._direction[rows] += following
        self._carry[rows] = ratio * ratio * curvature
        return Coefficients(diagonal, -ratio * curvature, direction, curvature)


class ShiftedHessian:
    """J's Hessian plus ``shift`` times the identity, in the coordinates that descent steps in.

    Those are ``θ / root``, in which every parameter has the same learning rate. The shift changes
    neither the Krylov space nor T's subdiagonal. It keeps the recurrence accurate when the Hessian
    is singular, and the caller subtracts it from T's diagonal.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        rates, scaling = problem.rates(1), problem.scaling
        self.root = np.sqrt(rates)
        squares = scaling.variance + scaling.intercept * scaling.shifted_mean**2
        self.diagonal = rates * np.append(1, squares + problem.penalty.curvature)  # unshifted
        self.shift = float(self.diagonal.max()) or 1.0

    def __call__(self, directions: Floats) -> tuple[Floats, Floats]:
        problem, theta = self._problem, directions * self.root
        gradient = problem.source.evaluate(theta, problem.shift, targets=False)[1]
        product = problem.penalty.added_to_gradient(gradient, theta) * self.root
        product += self.shift * directions
        return dot(directions, product), product


def _divide(rows: Floats, by: Floats) -> Floats:
    """Divide each row in place by its number, or make it zero if that is not positive."""
    rows /= np.where(by > 0, by, np.inf)[:, None]
    return rows
