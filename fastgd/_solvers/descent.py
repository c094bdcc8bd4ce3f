"""Gradient descent, from the start to the result. The steps are taken in ``_kernels/loop.py``.

Python calls that loop for a stretch of steps at a time. Between stretches it serves the callback,
the progress bar and Ctrl-C.
"""

import contextlib
import time
from typing import Any

import numpy as np

from fastgd._data.dataset import Data
from fastgd._kernels import loop
from fastgd._kernels.stopping import StoppingRule
from fastgd._kernels.update import PLAIN, GradientStep
from fastgd._objective.loss import Huber
from fastgd._objective.objective import Objective
from fastgd._runtime import timing
from fastgd._solvers.batch_oracles import Epochs, batch_oracle
from fastgd._solvers.divergence import DivergenceTest
from fastgd._solvers.dual_oracles import DualFusedOracle, DualGramOracle
from fastgd._solvers.krylov_oracle import KrylovOracle
from fastgd._solvers.options import DEFAULT_TOL, RunOptions, Stepping
from fastgd._solvers.oracles import FusedOracle, GramOracle, Oracle
from fastgd._solvers.planner import (
    Forecast,
    Plan,
    Route,
    krylov_capacity,
    plan_descent,
    route_after,
    step_ns,
)
from fastgd._solvers.problem import Problem
from fastgd._solvers.trace import Run, Trace
from fastgd._types import Floats

_PATH_CHUNK = 1 << 17  # the most numbers of the path to collect in one stretch


def descend(data: Data, objective: Objective, options: RunOptions, theta0: Any) -> Run:
    plan = plan_descent(data.source, objective, options, theta0 is None)
    problem = Problem(data, objective, full=plan.route is Route.GRAM and not plan.lead_in)
    problem.refuse_underflow(objective.standardize)
    start = None if theta0 is None else problem.to_parameters(theta0)
    descent = _Descent(problem, options, plan, start)
    try:
        return descent.run()
    finally:
        descent.trace.close()


class _Descent:
    """One run with a learning rate."""

    def __init__(
        self, problem: Problem, options: RunOptions, plan: Plan, start: Floats | None
    ) -> None:
        assert options.alpha is not None
        self.problem = problem
        self.options = options
        self.plan = plan
        self.alpha = options.alpha
        self.theta = start  # where the run has got to, or None while that is zero
        self.velocity: Floats | None = None  # likewise
        self.origin, self.reference = problem.constant_model()
        if isinstance(problem.loss, Huber):
            self.origin = problem.evaluate(self.origin.theta)
            # Outliers inflate the gradient of squared error, but no entry of Huber's is above δ.
            self.reference = np.minimum(np.sqrt(self.reference), problem.loss.threshold) ** 2
        self.cost_at_zero = self.origin.cost.copy()
        self.trace = Trace(problem, options, self.origin.theta if start is None else start)
        self.stop_on_convergence = options.tol is not None and plan.route is not Route.BATCHES
        self.divergence = DivergenceTest(problem, options, self._first_cost(), self.cost_at_zero)

    def _first_cost(self) -> Floats | None:
        """J at the start, if the test for divergence needs it."""
        if self.theta is None:
            return self.cost_at_zero
        if self.options.stepping == Stepping() and self.options.schedule is None:
            return None
        problem = self.problem
        if self.plan.route is Route.GRAM and not self.plan.lead_in:
            point = GramOracle(problem, self.origin, self.theta).point
        else:
            point = problem.evaluate(self.theta)
        return problem.penalty.added_to_cost(point.cost, self.theta)

    def run(self) -> Run:
        plan, trace = self.plan, self.trace
        if plan.route is Route.BATCHES:
            epochs = Epochs(self.problem.source, self.options.stepping, trace.last)
            with contextlib.closing(epochs.pieces):
                return self._finish(self._follow_batches(epochs), "fused")
        if plan.lead_in:
            status = self._follow(Route.FUSED, min(plan.lead_in, trace.last))
            if self._is_over(status):
                return self._finish(status, "fused")

        route: Route = plan.route
        status = self._follow(route, trace.last, plan.should_give_up)
        if plan.fallback and not self._is_over(status):  # the Krylov route has given up
            route = plan.fallback
            status = self._follow(route, trace.last)
        status = self._confirm(route, status)

        # A subspace gives only a lower bound on the gradient, so the run may have further to go.
        later = route
        while not self._is_over(status):
            later = route_after(later, self.problem.source, self.options.method)
            status = self._confirm(later, self._follow(later, trace.last))
        return self._finish(status, route.method)

    def _follow_batches(self, epochs: Epochs) -> int:
        """Step on batches, with a pass over all the rows at the end and for each test of tol."""
        trace, tol = self.trace, self.options.tol
        start = self.origin.theta if self.theta is None else self.theta
        oracle = batch_oracle(self.problem, epochs, start)
        pace = self._pace(oracle, epochs.step_ns)
        while True:
            last = trace.last if tol is None else min(trace.step + epochs.steps_in_each, trace.last)
            rose = self._step_with(oracle, pace, last) == loop.COST_ROSE
            status = self._measure()
            if rose:
                return loop.COST_ROSE
            if self._is_over(status) or (status == loop.CONVERGED and tol is not None):
                return status

    def _confirm(self, route: Route, status: int) -> int:
        """After a route in a subspace, take the cost and the test for convergence from a pass."""
        if not route.in_subspace or status == loop.COST_ROSE:
            return status
        trace = self.trace
        reported = trace.history(trace.step).copy()
        status = self._measure()
        if trace.stopped:  # the last cost stays as the callback heard it
            trace.history(trace.step)[:] = reported
        return status

    def _measure(self) -> int:
        """Record J at the present step, from a pass. Return the loop's status there."""
        assert self.theta is not None
        oracle = Oracle(self.problem, self.problem.evaluate(self.theta))
        standing_still = GradientStep(oracle.rates(0.0), None, PLAIN, oracle.velocity)
        return self._stretch(oracle, standing_still, self.trace.step)[0]

    def _finish(self, status: int, method: str) -> Run:
        assert self.theta is not None
        trace, divergence = self.trace, self.divergence
        diverged = status == loop.COST_ROSE or (
            not trace.stopped and divergence.rejects_end(trace.history(trace.step)[0])
        )
        limit = divergence.limit if diverged else None
        return trace.finish(self.theta, status == loop.CONVERGED, method, limit=limit)

    def _oracle(self, route: Route, should_give_up: Forecast | None) -> Oracle:
        problem, origin, theta = self.problem, self.origin, self.theta
        if route is Route.GRAM:
            return GramOracle(problem, origin, theta)
        if route is Route.DUAL_GRAM:
            start = origin.theta if theta is None else theta
            return DualGramOracle(problem, start, with_bound=self.stop_on_convergence)
        if route is Route.DUAL_FUSED:
            return DualFusedOracle(problem, origin.theta if theta is None else theta)
        point = origin if theta is None else problem.evaluate(theta)
        if route is Route.FUSED:
            return FusedOracle(problem, point)
        tol = self.options.tol
        goal = np.full(problem.source.k, -1.0) if tol is None else tol * tol * self.reference
        capacity = krylov_capacity(problem.source, self.options.iters)
        reach = self.alpha / (1 - self.options.stepping.momentum)  # of a gradient, over all steps
        return KrylovOracle(
            problem, point, reach, capacity, self.cost_at_zero, goal, should_give_up
        )

    def _follow(self, route: Route, last: int, should_give_up: Forecast | None = None) -> int:
        """Step until there is a reason to stop, or until ``last``. Return the loop's status."""
        oracle = self._oracle(route, should_give_up)
        if self.velocity is not None:
            oracle.velocity[:] = self.velocity
        status = self._step_with(
            oracle, self._pace(oracle, step_ns(route, self.problem.source)), last
        )
        if self.options.stepping.momentum and not route.dual:  # a dual route is never followed
            self.velocity = oracle.reached_velocity()
        return status

    def _pace(self, oracle: Oracle, expected_ns: float) -> _Pace:
        numbers = max(oracle.point.theta.size, self.origin.theta.size)  # in each θ of the path
        longest = self.trace.every * (_PATH_CHUNK // numbers + 1) or self.trace.last
        return _Pace(expected_ns, longest, oracle, self.options.callback is not None)

    def _step_with(self, oracle: Oracle, pace: _Pace, last: int) -> int:
        trace, options = self.trace, self.options
        rates = oracle.rates(self.alpha if options.schedule is None else 1.0)
        momentum, has_callback = options.stepping.update_rule(), options.callback is not None
        update_rule = GradientStep(rates, options.schedule, momentum, oracle.velocity)
        while True:
            # Steps run a little ahead of a callback, and are taken back if it ends the run.
            saved = oracle.save() if has_callback else None
            stop = trace.step if trace.stopped else min(trace.step + pace.begin(), last)
            if trace.every and not oracle.has_past:
                stop = min(stop, (trace.step // trace.every + 1) * trace.every)
            status, step, path = self._stretch(oracle, update_rule, stop)
            if step < last:
                pace.review(step - trace.step)

            diverged = status == loop.COST_ROSE and self.divergence.confirms(step)
            ended = trace.call_back(step - 1 if diverged else step, path)
            if ended is not None and ended < step:
                if saved is None:  # the pass that confirms the end needs only θ
                    assert path is not None
                    path = path[: trace.records(ended)]
                    trace.advance(ended, path)
                    self.theta = path[-1]
                    return loop.PAUSED
                oracle.restore(*saved)
                status, step, path = self._stretch(oracle, update_rule, ended)
            trace.advance(step, path)

            if status == loop.COST_ROSE:
                finished = diverged and ended is None
            else:
                finished = oracle.given_up or step == last or self._is_over(status)
            if finished:
                self.theta = oracle.reached()
                return status

    def _is_over(self, status: int) -> bool:
        if status == loop.COST_ROSE or (status == loop.CONVERGED and self.stop_on_convergence):
            return True
        return self.trace.step == self.trace.last or self.trace.stopped

    def _stretch(
        self, oracle: Oracle, update_rule: GradientStep, stop: int
    ) -> tuple[int, int, Floats | None]:
        """Step towards ``stop``. Return why and where that ended, and any path on the way."""
        trace, point = self.trace, oracle.point
        step = trace.step
        states = np.empty((trace.records(stop), *point.theta.shape))
        record = loop.Record(step, trace.history(stop), trace.every, states)
        stopping_rule = StoppingRule(
            self.stop_on_convergence,
            self.divergence.active,
            DEFAULT_TOL if self.options.tol is None else self.options.tol,
            self.reference,
            self.cost_at_zero,
            oracle.scaling,
            self.divergence.ceiling,
        )
        rules = update_rule, stopping_rule, oracle.penalty
        path, converted = [], 0
        while True:
            if oracle.given_up:
                stop = step
            status, step = oracle.call(loop.take_steps, *rules, record, point, step, stop)
            # A pass may change what the states mean, so those so far are converted before it.
            recorded = trace.records(step - 1 if status == loop.NEEDS_PASS else step)
            if recorded > converted:
                path.append(oracle.parameters(states[converted:recorded]))
                converted = recorded
            if status != loop.NEEDS_PASS:
                return status, step, np.concatenate(path) if path else None
            oracle.make_pass()


class _Pace:
    """Chooses the length of each stretch from how fast the steps have been.

    The clock decides only when the loop returns to Python, which does not change the iterates.
    """

    def __init__(
        self, expected_ns: float, longest: int, oracle: Oracle, has_callback: bool
    ) -> None:
        self._expected_ns = expected_ns
        self._longest = longest
        self._oracle = oracle
        self._interval = timing.CALLBACK_INTERVAL if has_callback else timing.INTERRUPT_INTERVAL
        self._steps = int(timing.CALLBACK_INTERVAL / expected_ns) + 1  # the first is short

    def begin(self) -> int:
        """Start the clock, and return how many steps to take."""
        self._began = time.perf_counter_ns()
        return min(self._steps, self._longest)

    def review(self, taken: int) -> None:
        if taken:
            actual_ns = (time.perf_counter_ns() - self._began + 1) / taken
            self._steps = min(8 * self._steps, int(self._interval / actual_ns) + 1)
            if self._oracle.workspace is not None:
                self._oracle.workspace.note_slowdown(actual_ns / self._expected_ns)
