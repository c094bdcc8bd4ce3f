"""Try solvers, from the fastest to the most robust, until one vouches for its answer."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from fastgd import _memory
from fastgd._inputs.data import Data
from fastgd._inputs.options import Objective, Schedule
from fastgd._kernels.steps import Point
from fastgd._problem import Problem
from fastgd._result import FitResult
from fastgd._solve import tall, wide
from fastgd._solve.conjugate import by_passes, likely_passes
from fastgd._solve.standard import Standard, Step, Steps
from fastgd._sources.dense import Dense
from fastgd._sources.in_memory import InMemory
from fastgd._sources.source import Source
from fastgd._trace import Trace
from fastgd._types import Floats

Solver = Callable[[Standard, Point], Steps]

# How many passes the direct solvers must cost for conjugate gradients to get a try:
_FEWEST = 12  # if the columns look uncorrelated
_CHEAP_TRIAL = 80  # in any case
_PASS_OVERHEAD_NS = 100_000  # Python's part of a step of conjugate gradients
_FACTOR_NS = 1 / 60  # times the cube of a matrix's size: the time to factor it


def solve(
    data: Data, objective: Objective, schedule: Schedule, theta0: Any
) -> tuple[FitResult, bool]:
    """Return the result, and whether the callback ended the run."""
    assert schedule.tol is not None
    solvers = _solvers(data.source, schedule.method, schedule.tol)
    full = solvers[0][1] is tall.by_covariance
    problem = Problem(data, objective._replace(standardize=True), full=full)
    standard = Standard(problem)
    if theta0 is None:
        first, start = problem.level()[0], standard.level
    else:
        first = problem.evaluate(problem.read(theta0))
        start = standard.level if problem.l2 else first  # a penalty leaves one minimum

    trace = Trace(problem, schedule, first.theta)
    method, step = solvers[0][0], Step(first.theta, standard.cost(first), False)
    trace.history(0)[0] = step.cost
    steps = _steps(standard, start, solvers)
    try:
        while not (step.final or trace.stopped or trace.step == trace.last):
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
    return trace.result(step.theta, step.final, method, step.errors), trace.stopped


def minimum(data: Data, objective: Objective) -> tuple[Problem, Floats, Floats]:
    """For a few columns: the problem, the parameters at its minimum, and J there."""
    problem = Problem(data, objective._replace(standardize=True), full=True)
    standard = Standard(problem)
    for _, step in _steps(standard, standard.level, _TALL):
        if step.final:
            break
    return problem, step.theta, step.cost


_TALL: list[tuple[str, Solver]] = [("gram", tall.by_covariance), ("gram", tall.by_digest)]
_WIDE: list[tuple[str, Solver]] = [("gram", wide.by_row_products), ("gram", wide.by_row_triangle)]


def _steps(
    standard: Standard, start: Point, solvers: list[tuple[str, Solver]]
) -> Iterator[tuple[str, Step]]:
    return ((method, step) for method, solver in solvers for step in solver(standard, start))


def _solvers(source: Source, method: str, tol: float) -> list[tuple[str, Solver]]:
    passes = functools.partial(by_passes, tol=tol)
    size, direct, products_ns = source.n, _TALL, source.products_ns()
    if isinstance(source, Dense) and source.m < source.n:
        size, products_ns = source.m, source.transposed().products_ns()
        direct = _WIDE + (_TALL if _memory.suits_matrix(source.n, source.nbytes) else [])
        direct += [("fused", passes)] * (method == "auto")
    if method == "gram":
        _memory.require_matrix(size)
        return direct
    if method == "fused" or not _memory.suits_matrix(size, source.nbytes):
        return [("fused", passes)]
    if not isinstance(source, InMemory):
        return direct if size <= source.cheap_width else [("fused", passes)]
    patience = (products_ns + _FACTOR_NS * size**3) / (
        source.k * source.pass_ns + _PASS_OVERHEAD_NS
    )
    if patience > _CHEAP_TRIAL or (patience > _FEWEST and likely_passes(source, tol) < patience):
        return [("fused", functools.partial(passes, patience=patience)), *direct]
    return direct
