"""A damped Newton's method, each of whose steps is a weighted fit by the solvers for squared error.

So it copes with whatever they do: a lasso, nearly dependent columns, and few rows within δ.

A row within δ keeps its weight and its target. One beyond has no curvature, so it gets a small
weight, and a target that gives it the same gradient as before. With a damping of 1 this is
iteratively reweighted least squares, whose steps always lower J, and at 0 it is Newton's method.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fastgd._data.dataset import DataInMemory
from fastgd._objective.objective import Objective
from fastgd._objective.penalty import NO_PENALTY
from fastgd._solvers import planner
from fastgd._solvers.huber.target import Iterates, State, Target
from fastgd._solvers.problem import Problem
from fastgd._solvers.solution import last_step
from fastgd._solvers.standardized import StandardizedProblem
from fastgd._types import Floats

_LEAST_DAMPING = 1e-4
_WOLFE_CURVATURE = 0.1  # the share of J's derivative that may remain after a line search
_REACH = 100  # typical residuals: no row counts as further out, or its target would swamp the rest
_INNER_TOL = 0.01  # times tol, since those targets inflate what the solvers' errors are relative to
_MOST_STEPS = 300
_MOST_INNER_STEPS = 3000  # of each weighted fit


class Newton:
    def __init__(self, target: Target, method: str, tol: float) -> None:
        self._target, self._method, self._tol = target, method, tol
        self._damping = 1.0

    def __call__(self, state: State, slack: Callable[[State], float]) -> Iterates:
        """It takes no ``slack``, since near the minimum it gains digits quickly."""
        target = self._target
        for _ in range(_MOST_STEPS):
            goal, solved = self._weighted_fit(state)
            decrement = math.sqrt(max(-target.derivative(state, goal - state.theta, 1), 0))
            if decrement <= target.tolerance(state, self._tol):
                return target.measure(goal, state.threshold), solved
            before = state
            state, length = target.search(state, goal, _WOLFE_CURVATURE)
            if target.is_rounding(before, state):
                if self._damping == _LEAST_DAMPING:
                    return state, solved
                self._damping = _LEAST_DAMPING
                continue
            yield state
            # A step that went most of the way earns less damping, and a short one more.
            self._damping *= 0.1 if length > 0.5 else min(0.5 / length, 10)
            self._damping = min(max(self._damping, _LEAST_DAMPING), 1.0)
        return state, False

    def estimate(self, state: State) -> Floats:
        return state.theta

    def _weighted_fit(self, state: State) -> tuple[Floats, bool]:
        """The minimum of J's quadratic model at ``state``, and whether it was found."""
        target, theta = self._target, state.theta
        median, spread, _ = target.sample_residuals(theta)
        reach = _REACH * max(abs(median) + spread, state.threshold)
        data = target.data.transformed(
            functools.partial(_reweigh, state, target.shift, target.t, self._damping, reach)
        )
        penalty, tol = target.penalty, _INNER_TOL * self._tol
        solvers = planner.plan_minimum(data.source, penalty, self._method, tol)
        objective = Objective(NO_PENALTY, target.standardized.intercept, standardize=True)
        problem = Problem(data, objective, full=solvers[0].needs_covariance)
        # Its J is a mean over its own weights.
        ratio = float(target.data.total_weight() / data.total_weight())
        problem = problem.with_penalty(
            penalty._replace(l2=ratio * penalty.l2, l1=ratio * penalty.l1)
        )

        standardized = StandardizedProblem(problem)
        offset = np.zeros(theta.shape[1] - 1)  # between the two problems' shifts
        if problem.shift is not None and target.shift is not None:
            offset = problem.shift - target.shift
        start = standardized.constant_model
        if penalty.uses_start:
            start = problem.evaluate(_recentred(theta, offset))
        step = last_step(standardized, start, solvers, _MOST_INNER_STEPS)
        return _recentred(step.theta, -offset), step.converged


def _recentred(theta: Floats, offset: Floats) -> Floats:
    theta = theta.copy()
    theta[:, 0] += np.einsum("tj,j->t", theta[:, 1:], offset)
    return theta


def _reweigh(
    state: State, shift: Floats | None, t: int, damping: float, reach: float, piece: DataInMemory
) -> DataInMemory:
    source, threshold = piece.source, state.threshold
    (predictions,), y = source.predict(state.theta, shift)[0], source.y[t]
    residuals = predictions - y
    within = np.abs(residuals) <= threshold
    distances = np.clip(np.abs(residuals), threshold, reach) / damping
    weights = np.where(within, 1.0, threshold / distances)
    targets = np.where(within, y, predictions - np.copysign(distances, residuals))
    if source.w is not None:
        weights *= source.w
    columns = piece.columns._replace(k=1, flat=True, target_names=None)
    reweighed = DataInMemory(source.with_weights(weights, targets[None]), columns)
    reweighed.weight_unit = piece.weight_unit
    return reweighed
