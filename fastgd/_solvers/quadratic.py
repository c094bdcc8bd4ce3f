"""J for a problem with two parameters, in closed form."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import counted
from fastgd._data.dataset import Data
from fastgd._objective.objective import Objective
from fastgd._solvers.solution import minimum
from fastgd._types import Floats


class Quadratic(NamedTuple):
    """``J = least + (d0 (u + coupling v)² + d1 v²) / 2``, at a distance (u, v) from the minimum.

    This is the LDLᵀ factorisation of the Hessian. As a sum of squares, it loses no digits however
    small J is.
    """

    best: Floats  # the (2, k) parameters at the minimum
    least: Floats  # J there, for each target
    d0: float
    coupling: float
    d1: float

    @classmethod
    def of(cls, data: Data, objective: Objective) -> "Quadratic":
        n = data.source.n
        if n <= 2:
            problem, solution = minimum(data, objective)
        if n > 2 or n + problem.layout.added != 2:
            raise ValueError(
                "A cost surface needs exactly two parameters, such as an intercept and one "
                f"feature, but X has {counted(n, 'column')}. Pass one column, and leave "
                "fit_intercept as it is."
            )
        best = problem.to_theta(solution.theta).reshape(2, -1)
        hessian = problem.covariance() + problem.penalty.curvature * np.eye(n)  # of the slopes
        if problem.shift is not None:
            return cls(best, solution.cost, 1.0, problem.shift[-1], hessian[-1, -1])
        (a, b), (_, c) = hessian
        coupling = b / a if a else 0.0
        return cls(best, solution.cost, a, coupling, max(c - coupling * b, 0.0))

    def __call__(self, first: Any, second: Any) -> Floats:
        """J for arrays of each parameter that broadcast together, with a last axis of targets."""
        u, v = np.subtract.outer(first, self.best[0]), np.subtract.outer(second, self.best[1])
        return self.least + (self.d0 * (u + self.coupling * v) ** 2 + self.d1 * v**2) / 2
