"""Iterative refinement: correct a direct solution against the data's own residuals."""

from collections.abc import Callable

import numpy as np

from fastgd._data.linalg import dot, norm
from fastgd._objective.objective import Point
from fastgd._solvers.standardized import StandardizedProblem, Step, Steps
from fastgd._types import EPS, TINY, Floats

_MOST_STEPS = 8
_ACCURATE = 100 * EPS  # times n: a relative error that is not worth a pass to remove
_CANCELLATION = 1e4  # a cost that fell by more than this factor has to be measured
_NEGLIGIBLE = 1e-13  # a relative step so small that only rounding is left to remove
_TRUSTED = 1e-6  # steps that stop shrinking above this size come from a bad factorisation


def refine(
    standardized: StandardizedProblem,
    point: Point,
    solve: Callable[[Point], Floats],
    amplification: float,
) -> Steps:
    """Repeat ``solve``, which gives the move from a point to the minimum, until it is accurate.

    Each move is wrong by up to ``amplification * EPS`` of its length. With well-conditioned data
    the first is accurate enough, and no pass is made.
    """
    previous = np.inf
    for refinements in range(_MOST_STEPS):
        move = solve(point)
        theta = standardized.move(point, move)
        change = dot(standardized.gradient(point), move) / 2
        cost = np.maximum(standardized.best_cost(point) + change, 0)

        lengths = norm(move) / (standardized.size(theta) + TINY)
        length = lengths.max()
        stalled = length > previous / 2
        accurate = amplification * EPS * length <= _ACCURATE * standardized.source.n
        cost_is_precise = cost * _CANCELLATION >= standardized.cost(point)
        finished = accurate and (cost_is_precise | (lengths <= _NEGLIGIBLE)).all()
        if finished or (stalled and length <= _TRUSTED):
            errors = standardized.rounding_errors(point, move) if refinements else None
            yield Step(theta, cost, standardized.is_accurate(theta, cost, amplification), errors)
            return
        if stalled or not np.isfinite(length):
            return

        point = standardized.evaluate(theta)
        previous = length
        yield Step(point.theta, standardized.cost(point), False)
