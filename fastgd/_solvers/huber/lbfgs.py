"""L-BFGS, with the Hessian of squared error as its preconditioner. Most steps take one pass."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from fastgd._data.linalg import Inverse, dot
from fastgd._solvers.huber.target import Iterates, State, Target
from fastgd._types import Floats

_REMEMBERED = 20  # steps
_WOLFE_CURVATURE = 0.9  # the share of J's derivative that may remain after a line search
_PASSES_WITH_MATRIX = 60  # if it needs more, so few rows are within δ that Newton's is better
_PASSES_WITHOUT = 600
_MOST_MARGIN = 1e4  # on the gradient, for flat directions that a diagonal preconditioner hides


class LBFGS:
    """Its memory of J's curvature serves from one threshold to the next.

    Without the Hessian's ``inverse``, the preconditioner is its diagonal.
    """

    def __init__(self, target: Target, inverse: Inverse | None, tol: float) -> None:
        self._target, self._inverse, self._tol = target, inverse, tol
        self._pairs = deque[tuple[Floats, Floats, float]](maxlen=_REMEMBERED)
        self._scale = 1.0  # of the preconditioner
        self._budget = _PASSES_WITH_MATRIX if inverse else _PASSES_WITHOUT
        if inverse is None:
            self._tol /= min(target.standardized.inverse_norm_bound(), _MOST_MARGIN)

    def __call__(self, state: State, slack: Callable[[State], float]) -> Iterates:
        target = self._target
        while target.passes < self._budget:
            size = math.sqrt(max(dot(state.gradient, self._precondition(state.gradient))[0], 0))
            if size <= max(target.tolerance(state, self._tol), slack(state)):
                return state, True
            reached, length = target.search(state, self.estimate(state), _WOLFE_CURVATURE)
            if not length:
                break
            self._remember(reached.theta - state.theta, reached.gradient - state.gradient)
            yield (state := reached)
        return state, False

    def _remember(self, move: Floats, change: Floats) -> None:
        curvature, square = dot(move, change)[0], dot(change, self._precondition(change))[0]
        if curvature > 0 and square > 0:
            self._pairs.append((move, change, curvature))
            self._scale = curvature / square

    def estimate(self, state: State) -> Floats:
        """The two-loop recursion."""
        vector, factors = state.gradient.copy(), []
        for move, change, curvature in reversed(self._pairs):
            factors.append(dot(move, vector)[0] / curvature)
            vector -= factors[-1] * change
        vector = self._scale * self._precondition(vector)
        for move, change, curvature in self._pairs:
            vector += (factors.pop() - dot(change, vector)[0] / curvature) * move
        return state.theta - vector

    def _precondition(self, gradient: Floats) -> Floats:
        inverse_scale = self._target.standardized.inverse_scale
        slopes = gradient[:, 1:] * inverse_scale
        if self._inverse:
            slopes = self._inverse.apply(slopes)
        return np.column_stack([gradient[:, 0], slopes * inverse_scale])
