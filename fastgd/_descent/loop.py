"""Drive the compiled loop in ``_kernels/steps.py``, from the start to the result."""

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
from fastgd._sources.sweep import SLAB_NS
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
        expected_ns = step_ns(route, self.problem.source)
        stride = int(_SHORT_STRIDE_NS / expected_ns) + 1
        longest = trace.every * (_PATH_CHUNK // walker.point.theta.size + 1) or trace.last
        while True:
            first, began = trace.step, time.perf_counter_ns()
            # Steps run a little ahead of a callback, and are taken back if it ends the run.
            saved = walker.save() if self.watched else None
            most = 0 if trace.stopped else min(stride, longest, trace.last - first)
            status, step, path = self._stride(walker, rate, first + most)
            if first < step < trace.last:
                actual_ns = (time.perf_counter_ns() - began + 1) / (step - first)
                stride_ns = _SHORT_STRIDE_NS if self.watched else SLAB_NS
                stride = min(8 * stride, int(stride_ns / actual_ns) + 1)
                if walker.crew is not None:
                    walker.crew.review(actual_ns / expected_ns)
            limit = self._broken_limit() if status == steps.COST_ROSE else None
            wanted = trace.call_back(step - (limit is not None), path)
            if saved and trace.stopped and wanted < step:
                walker.restore(*saved)
                (status, step, path), limit = self._stride(walker, rate, wanted), None
            trace.advance(step, path)
            if limit is not None:
                result = trace.result(_reached(walker), False, method or route.method)
                raise DivergenceError(limit, result, self.problem.standardize)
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

    def _broken_limit(self) -> float | None:
        """The cost rose. At a stable rate that was rounding, and need not be watched for again."""
        limit = 2 / largest_eigenvalue(self.problem)
        self.guarded = False
        return limit if self.alpha > limit else None


def _reached(walker: Walker) -> Floats:
    return walker.parameters(walker.point.theta[None])[0]
