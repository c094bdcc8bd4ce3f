"""J for a problem with two parameters, in closed form."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import counted
from fastgd._data.dataset import Data
from fastgd._objective.objective import Objective
from fastgd._solvers.solution import minimum
from fastgd._types import Floats


class Quadratic(NamedTuple):
    """J, whose smooth part is ``(d0 (u + coupling v)² + d1 v²) / 2`` plus a constant.

    Here (u, v) is the distance from that part's minimum, and this is the LDLᵀ factorisation of the
    Hessian. As a sum of squares, it loses no digits however small J is.
    """

    best: Floats  # the (2, k) parameters at J's minimum
    least: Floats  # J there, for each target
    centre: Floats  # the same as ``best``, but for the lasso's part
    thresholds: Floats  # that part's weight on each parameter's size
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
        best = centre = problem.to_theta(solution.theta).reshape(2, -1)
        thresholds = np.zeros(2)
        if objective.penalty.l1:
            smooth = objective._replace(penalty=objective.penalty._replace(l1=0.0))
            centre = problem.to_theta(minimum(data, smooth)[1].theta).reshape(2, -1)
            thresholds[-n:] = problem.penalty.thresholds
            thresholds[0] *= not problem.layout.intercept
        points = best, solution.cost, centre, thresholds
        hessian = problem.covariance() + problem.penalty.curvature * np.eye(n)  # of the slopes
        if problem.shift is not None:
            return cls(*points, 1.0, problem.shift[-1], hessian[-1, -1])
        (a, b), (_, c) = hessian
        coupling = b / a if a else 0.0
        return cls(*points, a, coupling, max(c - coupling * b, 0.0))

    def __call__(self, first: Any, second: Any) -> Floats:
        """J for arrays of each parameter that broadcast together, with a last axis of targets."""
        return self.least + self.height(first, second)

    def height(self, first: Any, second: Any) -> Floats:
        """The same, less its minimum."""
        first, second = np.expand_dims(first, -1), np.expand_dims(second, -1)
        return self._variable_part(first, second) - self._variable_part(*self.best)

    def _variable_part(self, first: Floats, second: Floats) -> Floats:
        u, v = first - self.centre[0], second - self.centre[1]
        smooth = (self.d0 * (u + self.coupling * v) ** 2 + self.d1 * v**2) / 2
        if not self.thresholds.any():
            return smooth
        return smooth + self.thresholds[0] * np.abs(first) + self.thresholds[1] * np.abs(second)
