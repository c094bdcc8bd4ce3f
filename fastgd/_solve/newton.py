"""Newton's step, corrected against the data's own residuals until it stops improving."""

from collections.abc import Callable

import numpy as np

from fastgd._kernels.steps import Point
from fastgd._linalg import dot, norm
from fastgd._solve.standard import Standard, Step, Steps
from fastgd._types import EPS, Floats

_MOST_STEPS = 8
_ACCURATE = 100 * EPS  # times n: a relative error that is not worth a pass to remove
_CANCELLATION = 1e4  # a cost that fell by more than this factor has to be measured
_NEGLIGIBLE = 1e-13  # a relative step so small that only rounding is left to remove
_TRUSTED = 1e-6  # steps that stop shrinking above this size come from a bad factorisation


def newton(
    standard: Standard, point: Point, step_from: Callable[[Point], Floats], amplification: float
) -> Steps:
    """Take ``step_from``, which is wrong by up to ``amplification * EPS`` of its length.

    Ends without a final step if the corrections do not settle.
    """
    previous = np.inf
    for refinements in range(_MOST_STEPS):
        move = step_from(point)
        theta = standard.move(point, move)
        before = standard.cost(point)
        cost = np.maximum(standard.best_cost(point) + dot(standard.gradient(point), move) / 2, 0)
        lengths = norm(move) / (standard.size(theta) + np.finfo(float).tiny)
        length = lengths.max()
        stalled = length > previous / 2
        accurate = amplification * EPS * length <= _ACCURATE * standard.source.n
        measured = ((cost * _CANCELLATION >= before) | (lengths <= _NEGLIGIBLE)).all()
        if (accurate and measured) or (stalled and length <= _TRUSTED):
            errors = standard.rounding_errors(point, move) if refinements else None
            yield Step(theta, cost, standard.vouches(theta, cost, amplification), errors)
            return
        if stalled or not np.isfinite(length):
            return
        point, previous = standard.evaluate(theta), length
        yield Step(point.theta, standard.cost(point), False)
