"""Conjugate gradients on the normal equations, with one fused pass for each step.

A small gradient does not prove a small error: along a direction in which J is nearly flat, the
gradient is small wherever the parameters are. The error is at most the gradient times ‖H⁻¹‖, and
the steps give only a lower bound on that norm. So the same passes also solve ``H p = 0`` from a
random start, the probe. It has a part in every direction, and so it finds the flattest. A
penalty bounds the norm from above, and unless it is tiny, no probe is needed.

What remains of the probe lies in H's null space. If X is float32, that space is null only up to the
rounding of X's values, and the gradient along it is noise that the stopping test has to allow.
"""

import math
from collections import deque
from collections.abc import Generator

import numpy as np

from fastgd._data.linalg import dot, norm
from fastgd._objective.objective import Point
from fastgd._solvers.lanczos import Lanczos
from fastgd._solvers.significance import is_informative
from fastgd._solvers.standardized import StandardizedProblem, Step, Steps
from fastgd._types import EPS, TINY, Floats, Numbers

SMALLEST_REDUCTION = 1e-14  # the fall in a gradient at which rounding overtakes the recurrence
_PROBE_GONE = 1e-4  # about the chance that a flat direction hides in a probe this small
_USEFUL_BOUND = 1e5  # on ‖H⁻¹‖; the steps that a larger one adds cost more than the probe does
_SHORT_PROBE = 16  # the rank tolerance allows for the rounding of a vector this long
_NULL_MARGIN = 100  # how much more J must curve along each step than along a null vector
_REVISE_EVERY = 4  # steps; the tolerance depends on the size of θ, which soon changes little
_WINDOW = 3  # steps over which to judge the rate of progress


class _Recurrence:
    """Conjugate gradients from each row of ``gradient``: Lanczos, and the move that it implies."""

    def __init__(self, standardized: StandardizedProblem, gradient: Floats) -> None:
        self._lanczos = Lanczos(standardized.hessian_product, gradient)
        self.moved = np.zeros_like(gradient)
        self.decrease = np.zeros(len(gradient))  # in J
        self.inverse_norm = np.zeros(len(gradient))  # at least 1 / the least curvature so far

    def gradient_norms(self) -> Floats:
        return self._lanczos.residual.copy()

    def advance(self, active: Numbers) -> None:
        first, last = np.flatnonzero(active)[[0, -1]]
        # A slice spares copies, which on sparse data can take as long as the pass.
        rows = slice(first, last + 1) if active[first:last].all() else active
        gradient_norm = self._lanczos.residual[rows].copy()
        _, _, direction, curvature = self._lanczos.advance(rows)
        inverse = np.divide(1, curvature, out=np.zeros_like(curvature), where=curvature > 0)
        self.decrease[rows] += gradient_norm**2 * inverse / 2
        self.inverse_norm[rows] += dot(direction, direction) * inverse
        direction *= (gradient_norm * inverse)[:, None]
        self.moved[rows] -= direction


class _Probe:
    """The random vector p, with ``H p`` as its gradient."""

    def __init__(self, standardized: StandardizedProblem, *, needed: bool) -> None:
        self._standardized = standardized
        self.vector = self.gradient = np.zeros((1, standardized.source.n))
        self.residual = 0.0  # ‖Z p‖, as it was measured at the last restart
        if needed:
            self.vector = np.random.default_rng(0).standard_normal(self.vector.shape)
            self.vector[:, standardized.inverse_scale == 0] = 0
            self.gradient = standardized.hessian_product(self.vector)[1]
            self.residual = math.inf

    def _null_below(self, vector: Floats, *, with_dtype: bool = True) -> float:
        """How large ``‖Z p‖`` can be if p is null. A long p is rounded more in the product."""
        size = max(1.0, norm(vector)[0] / _SHORT_PROBE)
        return self._standardized.rank_tolerance(vector, size, with_dtype=with_dtype)[0]

    def null_noise(self) -> float:
        """A bound on Z's norm in the null space, of which p may by chance hold only a little."""
        return self.residual * (1 + 1 / norm(self.vector)[0]) if self.residual else 0.0

    def goal(self, moved: Floats, inverse_norm: float) -> tuple[float, float]:
        """A gradient that is small enough for the probe, and the `null_noise` to allow for now."""
        if not self.residual:
            return math.inf, 0.0
        vector = self.vector + moved
        length = norm(vector)[0]
        if length <= _PROBE_GONE:
            return math.inf, 0.0
        rounded = self._null_below(vector)
        exact = self._null_below(vector, with_dtype=False)
        # A restart tells whether the null space is exact, or null only to the rounding of X's type.
        # In the second case the goal must stay above the gradient that such a null vector has.
        margin = 2 * math.sqrt(inverse_norm)
        goal = min(max(4 * self.residual * rounded / length, exact / margin), rounded / margin)
        return goal, min(rounded * (1 + 1 / length), self.null_noise())

    def restart(self, moved: Floats) -> tuple[float, bool]:
        """Measure the probe. Return ``‖Z p‖`` over its limit, and whether it is still falling."""
        self.vector += moved
        if norm(self.vector)[0] <= _PROBE_GONE:
            self.gradient = np.zeros_like(self.gradient)
            self.residual = 0.0
            return 0.0, False
        square, self.gradient = self._standardized.hessian_product(self.vector)
        before, self.residual = self.residual, math.sqrt(square[0])
        limit = self._null_below(self.vector)
        return self.residual / limit, self.residual < before / 2

    def explains_residuals(self, point: Point) -> bool:
        """Whether p, though null to the rounding of X's type, is a direction that y depends on."""
        standardized = self._standardized
        if self.residual <= self._null_below(self.vector, with_dtype=False):
            return False
        informative = is_informative(
            size=self.residual / norm(self.vector)[0],
            projection=(standardized.gradient(point) * self.vector).sum(axis=1) / self.residual,
            slope_norm=norm(point.theta[:, 1:] * standardized.scale),
            residual=2 * standardized.best_cost(point),
            freedom=standardized.degrees_of_freedom(standardized.source.n - 1),
        )
        return bool(informative.any())


class _Accuracy:
    """How small the gradients must be for θ to be within ``tol``, and whether it now is."""

    def __init__(self, standardized: StandardizedProblem, start: Point, tol: float) -> None:
        self.standardized = standardized
        self.tol = tol
        bound = standardized.inverse_norm_bound()
        self.probe = _Probe(standardized, needed=bound > _USEFUL_BOUND)
        self.inverse_norm = 1.0 if bound > _USEFUL_BOUND else bound  # it grows with the evidence
        self.refining = False  # whether there has been a restart
        self._first_gradient = norm(standardized.gradient(standardized.constant_model))
        self._start_gradient = norm(standardized.gradient(start))
        # This is the most that noise correlates with the residuals.
        self._chance = min(1.0, 5 / math.sqrt(standardized.source.m))

    def floors(self, recurrence: _Recurrence, costs: Floats) -> Floats:
        """The smallest gradients that a new recurrence can reach.

        A null space sets a higher limit, since no step can remove the rounding errors in it.
        """
        floors = SMALLEST_REDUCTION * recurrence.gradient_norms() + TINY
        if self.probe.residual:
            scale = np.minimum(self._first_gradient, np.sqrt(2 * costs))
            reduction = EPS if self.refining else SMALLEST_REDUCTION
            floors[:-1] = np.maximum(floors[:-1], reduction * scale)
        return floors

    def goals(self, recurrence: _Recurrence, costs: Floats, tolerance: Floats) -> Floats:
        """The gradients at which the recurrence may stop."""
        self.inverse_norm = max(self.inverse_norm, recurrence.inverse_norm.max())
        probe_goal, noise = self.probe.goal(recurrence.moved[-1:], self.inverse_norm)
        goals = tolerance / self.inverse_norm / 2
        return np.append(np.maximum(goals, self._chance * noise * np.sqrt(2 * costs)), probe_goal)

    def restart(self, recurrence: _Recurrence, point: Point) -> tuple[float, bool]:
        """The worst ratio of an error to its limit, and whether the probe is still falling."""
        standardized, probe, inverse_norm = self.standardized, self.probe, self.inverse_norm
        probe_excess, falling = probe.restart(recurrence.moved[-1:])
        gradient = norm(standardized.gradient(point))
        if not falling:
            residual = np.sqrt(2 * standardized.best_cost(point))
            gradient -= self._chance * probe.null_noise() * residual
        rounding = 100 * SMALLEST_REDUCTION * standardized.size(point.theta)
        allowed = np.maximum(standardized.tolerance(point.theta, self.tol), rounding) + TINY

        error = gradient * inverse_norm
        if self.refining and (recurrence.gradient_norms()[:-1] * inverse_norm <= allowed).all():
            # That bound is far too large if the gradient is only rounding, as it is once the slopes
            # are huge. As in iterative refinement, the last correction is then the better estimate.
            error = np.minimum(error, norm(recurrence.moved[:-1]))
        too_flat = 0.0
        if probe.residual:
            # The first gradient's rounding has a part in the null space, which the steps amplify
            # and no later gradient shows.
            error = np.maximum(error, EPS * self._start_gradient * inverse_norm)
            # If a step was nearly as flat as the null space, it may have fitted the rounding of X.
            too_flat = _NULL_MARGIN * inverse_norm * (probe.residual / norm(probe.vector)[0]) ** 2
        self.refining = True
        return max((error / allowed).max(), probe_excess, too_flat), falling


def conjugate_gradients(
    standardized: StandardizedProblem, point: Point, tol: float, budget: float = math.inf
) -> Steps:
    """Run until the error is within ``tol``, restarting from the data's own gradient.

    It gives up if restarts stop helping, or if the rest of the way would take more than ``budget``
    passes. The recurrence has a row for each target, and a last one for the probe.
    """
    accuracy = _Accuracy(standardized, point, tol)
    probe, excess = accuracy.probe, math.inf
    while True:
        gradients = np.vstack([standardized.gradient(point), probe.gradient])
        recurrence = _Recurrence(standardized, gradients)
        if not (yield from _follow(recurrence, point, accuracy, budget)):
            return

        # The recurrence drifts from the truth, so convergence is judged on fresh passes.
        point = standardized.problem.evaluate(standardized.move(point, recurrence.moved[:-1]))
        before = excess
        excess, falling = accuracy.restart(recurrence, point)
        if excess <= 1 and standardized.low_precision and probe.explains_residuals(point):
            return
        yield Step(point.theta, standardized.cost(point), bool(excess <= 1))
        if not (falling or excess < before / 2):
            return


def _follow(
    recurrence: _Recurrence, start: Point, accuracy: _Accuracy, budget: float
) -> Generator[Step, None, bool]:
    """The steps until it is time to restart. Returns False if they would exceed the budget."""
    standardized, theta = accuracy.standardized, start.theta
    costs = start_costs = standardized.best_cost(start)
    floors = accuracy.floors(recurrence, costs)
    recent_norms = deque[Floats](maxlen=1 + _WINDOW)
    for taken in range(50 + 8 * min(standardized.source.m, standardized.source.n)):
        if taken % _REVISE_EVERY == 0 or taken < _REVISE_EVERY:
            tolerance = standardized.tolerance(theta, accuracy.tol)
        goals = accuracy.goals(recurrence, costs, tolerance)
        ratios = recurrence.gradient_norms() / np.maximum(goals, floors)
        if not (ratios > 1).any():
            break
        recent_norms.append(recurrence.gradient_norms())
        if taken > 2 * budget or _too_slow(recent_norms, ratios, budget):
            return False
        recurrence.advance(ratios > 1)
        theta = standardized.move(start, recurrence.moved[:-1])
        costs = np.maximum(start_costs - recurrence.decrease[:-1], 0)
        yield Step(theta, costs, False)
    return True


def _too_slow(norms: deque[Floats], ratios: Floats, budget: float) -> bool:
    """Whether the gradients, at their recent pace, would not fall by ``ratios`` within budget."""
    if len(norms) <= _WINDOW or budget == math.inf:
        return False
    behind = ratios > 1
    pace = np.log(norms[0][behind] / norms[-1][behind]) / _WINDOW
    return bool((np.log(ratios[behind]) > pace * budget).any())
