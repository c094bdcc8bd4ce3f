"""The minimum of J: try the planner's solvers in turn, until one has converged."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastgd._data.dataset import Data
from fastgd._objective.objective import Objective, Point
from fastgd._solvers.options import SOLVER_CAP, RunOptions
from fastgd._solvers.planner import DIRECT, Solver, plan_lasso, plan_minimum
from fastgd._solvers.problem import Problem
from fastgd._solvers.significance import is_significant
from fastgd._solvers.standardized import StandardizedProblem, Step
from fastgd._solvers.trace import Run, Trace


def solve(
    data: Data,
    objective: Objective,
    options: RunOptions,
    theta0: Any,
    solvers: list[Solver] | None = None,
) -> Run:
    assert options.tol is not None
    solvers = solvers or plan_minimum(data.source, objective.penalty, options.method, options.tol)
    problem = Problem(data, objective._replace(standardize=True), full=solvers[0].needs_covariance)
    standardized = StandardizedProblem(problem)
    start = standardized.constant_model
    if theta0 is None:
        first = problem.constant_model()[0]
    else:
        first = problem.evaluate(problem.to_parameters(theta0))
        if problem.penalty.uses_start:
            start = first

    step = Step(first.theta, standardized.cost(first), False)
    return record(problem, options, solvers[0].method, step, _steps(standardized, start, solvers))


def record(
    problem: Problem,
    options: RunOptions,
    method: str,
    step: Step,
    steps: Iterator[tuple[str, Step]],
) -> Run:
    """Take the ``steps`` that follow ``step``, until one has converged or the run is stopped."""
    trace = Trace(problem, options, step.theta)
    trace.history(0)[0] = step.cost
    try:
        while not (step.converged or trace.stopped or trace.step == trace.last):
            if (taken := next(steps, None)) is None:
                break
            method, step = taken
            count = trace.step + 1
            trace.history(count)[1] = step.cost
            path = step.theta[None] if trace.records(count) else None
            trace.call_back(count, path)
            trace.advance(count, path)
    finally:
        trace.close()
    return trace.finish(step.theta, step.converged, method, errors=step.errors)


def minimum(data: Data, objective: Objective) -> tuple[Problem, Step]:
    """The problem and its exact minimum, for data with few columns, with no record of the run."""
    problem = Problem(data, objective._replace(standardize=True), full=True)
    exact = StandardizedProblem(problem, exact=True)
    solvers = plan_lasso(data.source, "gram", 0.0) if objective.penalty.l1 else DIRECT
    return problem, last_step(exact, exact.constant_model, solvers)


def _steps(
    standardized: StandardizedProblem, start: Point, solvers: list[Solver]
) -> Iterator[tuple[str, Step]]:
    """Each solver's steps in turn, until one has converged. Every solver begins at ``start``."""
    for solver in solvers:
        for step in solver.steps(standardized, start):
            if step.converged and standardized.held:
                yield solver.method, _with_held_columns(standardized, start, solvers, step)
            else:
                yield solver.method, step
            if step.converged:
                return


def last_step(
    standardized: StandardizedProblem, start: Point, solvers: list[Solver], most: int = SOLVER_CAP
) -> Step:
    """Where the solvers end, or where they are after the ``most`` steps."""
    last = Step(start.theta, standardized.cost(start), False)
    for _, step in itertools.islice(_steps(standardized, start, solvers), most):
        last = step
    return last


def _with_held_columns(
    standardized: StandardizedProblem, start: Point, solvers: list[Solver], without: Step
) -> Step:
    """Solve again with the nearly constant columns, for the targets that they help to explain."""
    problem = standardized.problem
    full = last_step(StandardizedProblem(problem, hold=False), start, solvers)
    freedom = standardized.degrees_of_freedom(int(np.count_nonzero(standardized.inverse_scale)))
    loss = without.cost - problem.penalty.value(without.theta[:, 1:]).sum(axis=1)
    better = is_significant(without.cost - full.cost, loss, freedom, standardized.held)
    if not better.any():
        return without
    theta = np.where(better[:, None], full.theta, without.theta)
    return Step(theta, np.where(better, full.cost, without.cost), full.converged)
