"""From the data to the run: each target's start, and its solvers in turn."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastgd._data.dataset import Data, DataWithRows
from fastgd._data.linalg import Inverse
from fastgd._objective.objective import Objective
from fastgd._solvers import planner
from fastgd._solvers.direct import inverse_hessian
from fastgd._solvers.huber.lbfgs import LBFGS
from fastgd._solvers.huber.newton import Newton
from fastgd._solvers.huber.scale import EPSILON, fit_scale
from fastgd._solvers.huber.target import HuberSolver, Iterates, State, Target
from fastgd._solvers.options import RunOptions
from fastgd._solvers.problem import Problem
from fastgd._solvers.solution import record
from fastgd._solvers.standardized import StandardizedProblem, Step
from fastgd._solvers.trace import Run
from fastgd._types import EPS, Floats

_DEVIATION = 1.4826  # of normal noise, over its median size
_LEAST_ROUNDINGS = 10  # times that of a prediction: a smaller threshold could not be told from it


def solve_huber(data: Data, objective: Objective, options: RunOptions, theta0: Any) -> Run:
    assert isinstance(data, DataWithRows)
    by_matrix = not objective.penalty.l1 and planner.huber_by_matrix(data.source, options.method)
    problem = Problem(data, objective._replace(huber=None, standardize=True), full=by_matrix)
    standardized = StandardizedProblem(problem, hold=False)
    inverse = inverse_hessian(standardized) if by_matrix else None
    # If the matrix has too few digits to be a preconditioner, its diagonal would do no better.
    newton_only = bool(objective.penalty.l1) or (by_matrix and inverse is None)
    starts = _starts(standardized, inverse, theta0)

    states, descents = [], []
    for t in range(data.source.k):
        target = Target(data, standardized, t, objective.huber == "auto")
        own = [start[t : t + 1] for start in starts]
        state = _begin(target, own, objective.huber, is_callers=theta0 is not None)
        assert options.tol is not None
        solvers: list[HuberSolver] = [] if newton_only else [LBFGS(target, inverse, options.tol)]
        solvers.append(Newton(target, options.method, options.tol))
        states.append(state)
        descents.append(_descend(target, solvers, state, objective.huber, options.tol))
    first = _as_step(states, False)
    run = record(problem, options, "fused", first, _side_by_side(descents, states))
    return run._replace(thresholds=np.array([state.threshold for state in states]))


def _starts(
    standardized: StandardizedProblem, inverse: Inverse | None, theta0: Any
) -> list[Floats]:
    """The caller's start, or else a constant and, if it is at hand, the least-squares solution."""
    if theta0 is not None:
        theta = standardized.problem.to_parameters(theta0)
        if not standardized.penalty.is_zero:  # the slope of a constant column would only cost
            theta[:, 1:] *= standardized.inverse_scale > 0
        return [theta]
    constant = standardized.constant_model
    starts = [np.zeros(constant.theta.shape)]
    if inverse:
        starts.append(standardized.move(constant, -inverse.apply(standardized.gradient(constant))))
    return starts


def _begin(target: Target, starts: list[Floats], huber: Any, *, is_callers: bool) -> State:
    """The start that suits most rows best."""
    samples = [target.sample_residuals(start) for start in starts]
    best = int(np.argmin([sample.spread for sample in samples]))
    theta, (median, spread, _) = starts[best].copy(), samples[best]
    if is_callers:
        spread += abs(median)
    else:
        theta[0, 0] -= median
    if huber == "auto":
        huber = max(EPSILON * _DEVIATION * spread, _LEAST_ROUNDINGS * target.rounding(theta)) or EPS
    return target.measure(theta, huber)


def _descend(
    target: Target, solvers: list[HuberSolver], state: State, huber: Any, tol: float
) -> Iterates:
    """Each solver goes on from where the last gave up."""
    floor = huber
    if huber == "auto":  # θ may be 0, and so have no rounding
        floor = EPS * (target.sample_residuals(np.zeros(state.theta.shape)).least or 1.0)

    def least_threshold(theta: Floats) -> float:
        return max(_LEAST_ROUNDINGS * target.rounding(theta), floor)

    for solver in solvers:
        if huber == "auto":
            state, solved = yield from fit_scale(target, solver, state, least_threshold, tol)
        else:
            state, solved = yield from _at_threshold(target, solver, state, least_threshold)
        if solved:
            break
    if huber not in ("auto", state.threshold):
        state = target.measure(state.theta, huber)
    return state, solved


def _at_threshold(
    target: Target, solver: HuberSolver, state: State, threshold: Callable[[Floats], float]
) -> Iterates:
    """Solve for ``threshold(θ)``, which is the caller's unless that is lost in θ's rounding."""
    while True:
        if (wanted := threshold(state.theta)) != state.threshold:
            state = target.measure(state.theta, wanted)
        state, solved = yield from solver(state, lambda _: 0.0)
        if not solved or threshold(state.theta) > 0.9 * wanted:
            return state, solved


def _side_by_side(descents: list[Iterates], states: list[State]) -> Iterator[tuple[str, Step]]:
    """A step of each target that is still going, until none is. It keeps ``states`` up to date."""
    going, converged = set(range(len(descents))), True
    while going:
        for t in sorted(going):
            try:
                states[t] = next(descents[t])
            except StopIteration as end:
                states[t], solved = end.value
                converged &= solved
                going.remove(t)
        yield "fused", _as_step(states, converged and not going)


def _as_step(states: list[State], converged: bool) -> Step:
    theta = np.concatenate([state.theta for state in states])
    return Step(theta, np.array([state.cost for state in states]), converged)
