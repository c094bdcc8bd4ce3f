"""Drive the compiled loop in ``_kernels/steps.py``, from the start to the result."""

import functools
import time
from typing import Any

import numpy as np

from fastgd._curvature import largest_eigenvalue
from fastgd._descent.plan import Route, plan, step_ns
from fastgd._descent.walkers import Fused, Gram, Walker
from fastgd._descent.wide import WideFused, WideGram
from fastgd._errors import DivergenceError
from fastgd._inputs.data import Data
from fastgd._inputs.options import DEFAULT_TOL, Objective, Schedule
from fastgd._kernels import steps
from fastgd._kernels.steps import Watch, take_steps
from fastgd._problem import Problem
from fastgd._result import FitResult
from fastgd._sources.dense import Dense
from fastgd._sources.sweep import SLAB_NS, Crew
from fastgd._trace import Trace
from fastgd._types import Floats

_SHORT_STRIDE_NS = 1_000_000  # of work: before we know how fast steps are, or for a callback
_PATH_CHUNK = 1 << 17  # numbers of the path to collect between reports


def descend(
    data: Data, objective: Objective, schedule: Schedule, theta0: Any
) -> tuple[FitResult, bool]:
    """Return the result, and whether the callback ended the run."""
    route = plan(data.source, objective, schedule, theta0 is None)
    problem = Problem(data, objective, full=route is Route.GRAM)
    start = None if theta0 is None else problem.read(theta0)
    run = _Run(problem, schedule, start)
    try:
        return run.follow(route, start), run.trace.stopped
    finally:
        run.trace.close()


class _Run:
    """One descent. A wide walker goes as far as it can, and the data has the last word."""

    def __init__(self, problem: Problem, schedule: Schedule, start: Floats | None) -> None:
        assert schedule.alpha is not None
        self.problem, self.alpha = problem, schedule.alpha
        self.origin, sizes = problem.level()
        self.trace = Trace(problem, schedule, self.origin.theta if start is None else start)
        self.early = schedule.tol is not None
        self.guarded, self.watched = schedule.raises, schedule.callback is not None
        tol = DEFAULT_TOL if schedule.tol is None else schedule.tol
        self.goal = self.origin.cost.copy(), sizes, tol

    def follow(self, route: Route, start: Floats | None) -> FitResult:
        problem, source, origin = self.problem, self.problem.source, self.origin
        walker: Walker
        if route.wide:
            assert isinstance(source, Dense)
            start = origin.theta if start is None else start
            if route is Route.WIDE_GRAM:
                walker = WideGram(problem, source, start, bound=self.early)
            else:
                walker = WideFused(problem, source, start)
            self._walk(walker, route)
            start = _reached(walker)
        if route is Route.GRAM:
            walker = Gram(problem, origin, start)
        else:
            walker = Fused(problem, origin if start is None else problem.evaluate(start))
        converged = self._walk(walker, Route.FUSED if route.wide else route, route.method)
        return self.trace.result(walker.point.theta, converged, route.method)

    def _walk(self, walker: Walker, route: Route, method: str | None = None) -> bool:
        """Step until there is a reason to stop, and return whether the ``tol`` test holds."""
        trace, rate = self.trace, walker.rates(self.alpha)
        numbers = max(walker.point.theta.size, self.origin.theta.size)  # in each θ of the path
        longest = trace.every * (_PATH_CHUNK // numbers + 1) or trace.last
        pace = _Pace(step_ns(route, self.problem.source), longest, walker.crew, self.watched)
        while True:
            # Steps run a little ahead of a callback, and are taken back if it ends the run.
            saved = walker.save() if self.watched else None
            stop = trace.step if trace.stopped else min(trace.step + pace.begin(), trace.last)
            status, step, path = self._stride(walker, rate, stop)
            if step < trace.last:
                pace.review(step - trace.step)
            diverged = status == steps.COST_ROSE and self.alpha > self._limit
            if status == steps.COST_ROSE and not diverged:
                self.guarded = False  # at a stable rate that was rounding
            last_sound = step - 1 if diverged else step
            ended = trace.call_back(last_sound, path)
            if saved and ended is not None and ended < step:
                walker.restore(*saved)
                status, step, path = self._stride(walker, rate, ended)
            trace.advance(step, path)
            if diverged and ended is None:
                result = trace.result(_reached(walker), False, method or route.method)
                raise DivergenceError(self._limit, result, self.problem.standardize)
            converged = status == steps.CONVERGED
            if status != steps.COST_ROSE and (
                (converged and self.early) or step == trace.last or trace.stopped
            ):
                return converged

    def _stride(self, walker: Walker, rate: Floats, stop: int) -> tuple[int, int, Floats | None]:
        """Step towards ``stop``. Return why and where that ended, and any path on the way."""
        trace, point, step = self.trace, walker.point, self.trace.step
        path = np.empty((trace.records(stop), *point.theta.shape))
        history = trace.history(stop)
        watch = Watch(*self.goal, self.early, self.guarded, history, path, trace.every, step)
        while True:
            status, step = walker.call(take_steps, walker.gauge, rate, point, watch, step, stop)
            if status != steps.NEEDS_DATA:
                count = trace.records(step)
                return status, step, walker.parameters(path[:count]) if count else None
            walker.refresh()

    @functools.cached_property
    def _limit(self) -> float:
        """The largest stable rate."""
        return 2 / largest_eigenvalue(self.problem)


class _Pace:
    """How many steps to take before returning to Python, from how fast they have been."""

    def __init__(self, expected_ns: float, longest: int, crew: Crew | None, watched: bool) -> None:
        self._expected_ns, self._longest, self._crew = expected_ns, longest, crew
        self._stride_ns = _SHORT_STRIDE_NS if watched else SLAB_NS
        self._stride = int(_SHORT_STRIDE_NS / expected_ns) + 1

    def begin(self) -> int:
        self._began = time.perf_counter_ns()
        return min(self._stride, self._longest)

    def review(self, taken: int) -> None:
        if taken:
            actual_ns = (time.perf_counter_ns() - self._began + 1) / taken
            self._stride = min(8 * self._stride, int(self._stride_ns / actual_ns) + 1)
            if self._crew is not None:
                self._crew.review(actual_ns / self._expected_ns)


def _reached(walker: Walker) -> Floats:
    return walker.parameters(walker.point.theta[None])[0]
