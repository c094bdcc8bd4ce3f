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
_PROBE_FLAT = 1e-11  # a probe whose predictions have shrunk this much is in the null space
_FLOOR = 1e-14  # the fall in a gradient at which rounding takes over from the recurrence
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


def by_passes(standard: Standard, point: Point, tol: float, patience: float = math.inf) -> Steps:
    """Run until the error is within ``tol``, restarting from the data's own gradient.

    Ends without a final step if restarts stop helping, or if the rest of the way would take
    more than ``patience`` passes.
    """
    k, source = standard.source.k, standard.source
    probe = np.random.default_rng(0).standard_normal((1, source.n)) * (standard.unit > 0)
    energy, pull = standard.curve(probe)
    flat, flatness, excess = _PROBE_FLAT**2 * energy, 1.0, math.inf
    floor = _FLOOR * np.append(norm(standard.gradient(standard.level)), norm(pull))
    while True:
        search = _Search(np.vstack([standard.gradient(point), pull]))
        cost = standard.best_cost(point)
        theta, sizes = point.theta, deque[Floats](maxlen=1 + _WINDOW)
        for taken in range(50 + 8 * min(source.m, source.n)):
            flatness = max(flatness, search.flatness.max())
            goal = np.append(tol * standard.size(theta) / flatness / 2, 0)
            lag = np.sqrt(search.squared) / (np.maximum(goal, floor) + np.finfo(float).tiny)
            lag[k] *= norm(probe + search.moved[k:])[0] > _PROBE_GONE and energy[0] > flat[0]
            if not (lag > 1).any():
                break
            sizes.append(np.sqrt(search.squared))
            if taken > 2 * patience or _hopeless(sizes, lag, patience):
                return
            search.advance(standard, lag > 1)
            theta = standard.move(point, search.moved[:k])
            yield Step(theta, np.maximum(cost - search.fall[:k], 0), False)

        point = standard.problem.evaluate(standard.move(point, search.moved[:k]))
        probe += search.moved[k:]
        if norm(probe)[0] <= _PROBE_GONE:
            energy, pull = np.zeros(1), np.zeros_like(pull)
        else:
            energy, pull = standard.curve(probe)
        errors = norm(standard.gradient(point)) * flatness
        allowed = max(tol, _FLOOR * 100) * standard.size(point.theta) + np.finfo(float).tiny
        before, excess = excess, max((errors / allowed).max(), *np.sqrt(energy / (flat + 1e-300)))
        yield Step(point.theta, standard.cost(point), bool(excess <= 1))
        if not excess < before / 2:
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
