"""Conjugate gradients: descent with the best rate and momentum for each step, one pass each.

A small gradient does not prove a small error: along a direction in which J is nearly flat,
the gradient is small wherever the parameters are. So the passes also carry a *probe*, a
random error for the same method to remove. It has a part in every direction, and so it
finds the flattest.
"""

import math
from collections import deque

import numpy as np

from fastgd._kernels.steps import Point
from fastgd._linalg import dot, norm
from fastgd._solve.standard import Standard, Step, Steps
from fastgd._sources.in_memory import InMemory
from fastgd._types import Floats, Numbers

_PROBE_GONE = 1e-4  # about the chance that a flat direction hides in a probe this small
_FLOOR = 1e-14  # the fall in a gradient at which rounding takes over from the recurrence
_STRAYED = 100  # how much more J must curve along each step than along a null vector
_TINY = np.finfo(float).tiny
_SAMPLE = 64  # rows
_WINDOW = 3  # steps over which to judge the rate of progress


class _Search:
    """One run of the recurrence for each row of ``gradient``."""

    def __init__(self, gradient: Floats) -> None:
        self.gradient, self.direction = gradient, -gradient
        self.squared = dot(gradient, gradient)
        self.moved = np.zeros_like(gradient)
        self.fall = np.zeros(len(gradient))  # in J
        self.flatness = np.zeros(len(gradient))  # at least 1 / the least curvature met

    def advance(self, standard: Standard, rows: Numbers) -> None:
        direction, squared = self.direction[rows], self.squared[rows]
        curvature, curve = standard.curve(direction)
        inverse = np.divide(1, curvature, out=np.zeros_like(curvature), where=curvature > 0)
        rate = (squared * inverse)[:, None]
        self.moved[rows] += rate * direction
        self.gradient[rows] = gradient = self.gradient[rows] + rate * curve
        self.fall[rows] += squared * squared * inverse / 2
        self.flatness[rows] += dot(direction, direction) * inverse
        self.squared[rows] = now = dot(gradient, gradient) * (curvature > 0)
        self.direction[rows] = (now / squared)[:, None] * direction - gradient


class _Probe:
    """The random error p. What the recurrence cannot remove of it should be in the null space."""

    def __init__(self, standard: Standard) -> None:
        self._standard = standard
        self.vector = np.random.default_rng(0).standard_normal((1, standard.source.n))
        self.vector *= standard.unit > 0
        self.gradient = standard.curve(self.vector)[1]
        self.leak = math.inf  # ‖Z p‖, as it was measured at the last restart

    def blur(self) -> float:
        """The size of Z in the null space. p may have a small part in that, by chance."""
        return self.leak * (1 + 1 / norm(self.vector)[0]) if self.leak else 0.0

    def aim(self, moved: Floats, flatness: float) -> tuple[float, float]:
        """A gradient that is small enough for the probe, and a bound on the `blur`."""
        vector = self.vector + moved
        length = norm(vector)[0]
        if length <= _PROBE_GONE:
            return math.inf, 0.0
        null = self._standard.null_below(vector, 1.0)[0]
        exact = self._standard.null_below(vector, 1.0, types=False)[0]
        # A restart tells whether the null space is exact, or blurred by the rounding of X's type.
        # It must not aim below the gradient that a blurred null vector has by itself.
        margin = 2 * math.sqrt(flatness)
        goal = min(max(4 * self.leak * null / length, exact / margin), null / margin)
        return goal, min(null * (1 + 1 / length), self.blur())

    def restart(self, moved: Floats) -> tuple[float, bool]:
        """Measure the probe. Return ``‖Z p‖`` over its limit, and whether it is still falling."""
        self.vector += moved
        if norm(self.vector)[0] <= _PROBE_GONE:
            self.gradient, self.leak = np.zeros_like(self.gradient), 0.0
            return 0.0, False
        energy, self.gradient = self._standard.curve(self.vector)
        before, self.leak = self.leak, math.sqrt(energy[0])
        return self.leak / self._standard.null_below(self.vector, 1.0)[0], self.leak < before / 2


def by_passes(standard: Standard, point: Point, tol: float, patience: float = math.inf) -> Steps:
    """Run until the error is within ``tol``, restarting from the data's own gradient.

    Ends without a final step if restarts stop helping, or if the rest of the way would take
    more than ``patience`` passes.
    """
    k, source = standard.source.k, standard.source
    probe, flatness, excess = _Probe(standard), 1.0, math.inf
    first_gradient = norm(standard.gradient(standard.level))
    # Noise in a null direction meets the residuals by chance, and gives a gradient to ignore.
    chance = min(1.0, 5 / math.sqrt(source.m))
    while True:
        search = _Search(np.vstack([standard.gradient(point), probe.gradient]))
        costs = start_costs = standard.best_cost(point)
        floor = np.sqrt(search.squared)
        floor[:k] = np.maximum(floor[:k], np.minimum(first_gradient, np.sqrt(2 * costs)))
        floor = _FLOOR * floor + _TINY
        theta, sizes = point.theta, deque[Floats](maxlen=1 + _WINDOW)
        for taken in range(50 + 8 * min(source.m, source.n)):
            flatness = max(flatness, search.flatness.max())
            probe_goal, blur = probe.aim(search.moved[k:], flatness)
            goals = standard.tolerance(theta, tol) / flatness / 2
            goals = np.append(np.maximum(goals, chance * blur * np.sqrt(2 * costs)), probe_goal)
            lag = np.sqrt(search.squared) / np.maximum(goals, floor)
            if not (lag > 1).any():
                break
            sizes.append(np.sqrt(search.squared))
            if taken > 2 * patience or _hopeless(sizes, lag, patience):
                return
            search.advance(standard, lag > 1)
            theta = standard.move(point, search.moved[:k])
            costs = np.maximum(start_costs - search.fall[:k], 0)
            yield Step(theta, costs, False)

        point = standard.problem.evaluate(standard.move(point, search.moved[:k]))
        probe_excess, falling = probe.restart(search.moved[k:])
        gradient = norm(standard.gradient(point))
        if not falling:
            gradient -= chance * probe.blur() * np.sqrt(2 * standard.best_cost(point))
        allowed = standard.tolerance(point.theta, tol)
        allowed = np.maximum(allowed, 100 * _FLOOR * standard.size(point.theta)) + _TINY
        strayed = probe.leak and flatness * (probe.leak / norm(probe.vector)[0]) ** 2
        worst = max((gradient * flatness / allowed).max(), probe_excess, _STRAYED * strayed)
        before, excess = excess, worst
        yield Step(point.theta, standard.cost(point), bool(excess <= 1))
        if not (falling or excess < before / 2):
            return


def likely_passes(source: InMemory, tol: float) -> float:
    """A forecast from a few rows, whose products vary more the more the columns correlate."""
    m, n = source.m, source.n
    rows = np.asarray(source.take(slice(None, None, m // _SAMPLE + 1)), float)
    with np.errstate(all="ignore"):  # the data has not been checked yet
        rows = rows - rows.mean(axis=0)
        rows /= np.where(rows.any(axis=0), np.sqrt(np.einsum("ij,ij->j", rows, rows)), 1)
        products = np.einsum("ij,kj->ik", rows, rows)[np.triu_indices(len(rows), 1)]
        mean_square = products.var() * len(rows) ** 2 / n  # of the Hessian's eigenvalues
    scatter = mean_square * m / n if m < n else max(mean_square - 1, 0) + n / m
    return 4 + 2 * math.log(max(tol, _FLOOR)) / math.log(scatter) if 0 < scatter < 1 else math.inf


def _hopeless(sizes: deque[Floats], lag: Floats, patience: float) -> bool:
    """Whether the gradients, at their recent pace, would be too long in falling by ``lag``."""
    if len(sizes) <= _WINDOW or patience == math.inf:
        return False
    behind = lag > 1
    pace = np.log(sizes[0][behind] / sizes[-1][behind]) / _WINDOW
    return bool((np.log(lag[behind]) > pace * patience).any())
