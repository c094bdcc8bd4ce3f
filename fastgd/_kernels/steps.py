"""Gradient descent: the update rule, and the loop that watches it.

Parameters are a (k, 1 + n) array: for each of k targets, an intercept and n slopes.
"""

import math
from typing import Any, NamedTuple

from fastgd._kernels.jit import kernel, method, subroutine
from fastgd._kernels.products import OFFSET, SHIFT, SPREAD, VARIANCE
from fastgd._types import EPS, Floats

PAUSED, CONVERGED, COST_ROSE, NEEDS_DATA = range(4)

_JITTER = 1e-10  # a relative rise in the cost that rounding can explain
_RESOLUTION = 64 * EPS  # a relative change in a parameter that rounding can swallow
_STALLED = 1e-4  # the largest relative gradient that stalled parameters can excuse
_UNCORRELATED = 1e-6  # the least that a gradient is compared with, as a share of y's spread
_NOISE = _RESOLUTION**2  # the share of J(0) that the rounding of residuals can amount to

_evaluate = method("evaluate")


class Point(NamedTuple):
    """Parameters, with the cost and gradient of the squared error there: J less its penalty."""

    theta: Floats
    cost: Floats
    gradient: Floats


class Gauge(NamedTuple):
    """What turns a point into J, and into the size of J's gradient on standardised columns."""

    l2: float
    intercept: float  # 1 if it is fitted, else 0
    mean: Floats  # of each column, as the model sees it
    spread: Floats


class Watch(NamedTuple):
    """When to stop early, and what to write down. Row 0 of ``history`` is step ``first``."""

    start_cost: Floats  # J at θ = 0
    reference: Floats  # the squared size of gradient that ``tol`` is a fraction of
    tol: float
    early: bool  # stop on convergence
    guarded: bool  # stop if the cost rises
    history: Floats
    path: Floats
    every: int  # path gets θ at each multiple of this after step first; 0 for never
    first: int


@subroutine
def _has_converged(gauge: Gauge, point: Point, t: int, tol: float, reference: float) -> bool:
    """Whether J's gradient on standardised columns has fallen to ``tol`` of the reference.

    An intercept of 1e9 stalls while its gradient is still about 1e-7, because a step no longer
    changes it. So the test may also be met with the entries of stalled parameters left out.
    """
    theta, gradient = point.theta, point.gradient
    bias = gauge.intercept * gradient[t, 0]
    moving_bias = 0.0 if abs(bias) <= _RESOLUTION * abs(theta[t, 0]) else bias
    slopes = moving_slopes = 0.0
    for j in range(len(gauge.mean)):
        spread = gauge.spread[j]
        entry = gradient[t, 1 + j] + gauge.l2 * theta[t, 1 + j]
        standardised = (entry - gauge.mean[j] * bias) / spread
        slopes += standardised * standardised
        if abs(entry) <= _RESOLUTION * abs(theta[t, 1 + j]) * spread * spread:
            entry = 0.0
        standardised = (entry - gauge.mean[j] * moving_bias) / spread
        moving_slopes += standardised * standardised
    goal = tol * tol * reference
    return bias * bias + slopes <= goal or (
        moving_bias * moving_bias + moving_slopes <= goal
        and slopes <= _STALLED * _STALLED * reference
    )


@kernel
def level(gauge: Gauge, moments: Floats, cross: Floats, point: Point, reference: Floats) -> None:
    """Fill in a point that has no slopes from a summary, and the reference for ``tol``.

    The reference is the squared size of the standardised gradient when every prediction is the
    mean of y, so that a constant added to y does not change it.
    """
    for t in range(len(reference)):
        gap = point.theta[t, 0] - moments[SHIFT, 1 + t] - moments[OFFSET, 1 + t]
        point.cost[t] = (moments[VARIANCE, 1 + t] + gap * gap) / 2
        point.gradient[t, 0] = gap
        size = 0.0
        for j in range(len(gauge.mean)):
            point.gradient[t, 1 + j] = gap * gauge.mean[j] - cross[t, j]
            standardised = cross[t, j] / gauge.spread[j]
            size += standardised * standardised
        least = _UNCORRELATED * moments[SPREAD, 1 + t]
        reference[t] = size if size > least * least else least * least


@kernel
def take_steps(
    crew: Any,
    model: Any,
    gauge: Gauge,
    rate: Floats,
    point: Point,
    watch: Watch,
    step: int,
    stop: int,
) -> tuple[int, int]:
    """Descend from ``point``, which is at ``step``, and return why and where that ended.

    After ``NEEDS_DATA``, the model could not give the cost and gradient at ``point.theta``.
    Fill them in and call again.
    """
    theta, gradient = point.theta, point.gradient
    targets, parameters = theta.shape
    while True:
        row = step - watch.first
        converged = watch.early or step == stop  # nobody asks at any other step
        rose = False
        for t in range(targets):
            cost = point.cost[t]
            for j in range(1, parameters):
                cost += 0.5 * (gauge.l2 * theta[t, j]) * theta[t, j]
            watch.history[row, t] = cost
            if converged:
                converged = _has_converged(gauge, point, t, watch.tol, watch.reference[t])
            if row > 0 and not cost <= watch.history[row - 1, t]:
                before, noise = watch.history[row - 1, t], _NOISE * watch.start_cost[t]
                rounding = _JITTER * before + math.sqrt(before * noise) + noise
                rose |= watch.guarded and not cost <= before + rounding
        if row > 0 and watch.every and step % watch.every == 0:
            slot = step // watch.every - watch.first // watch.every - 1
            for t in range(targets):
                for j in range(parameters):
                    watch.path[slot, t, j] = theta[t, j]
        if rose or (converged and watch.early) or step == stop:
            return COST_ROSE if rose else CONVERGED if converged else PAUSED, step

        # θ ← θ − α ∇J(θ)
        for t in range(targets):
            theta[t, 0] -= rate[0] * gradient[t, 0]
            for j in range(1, parameters):
                theta[t, j] -= rate[j] * (gradient[t, j] + gauge.l2 * theta[t, j])
        step += 1

        if not _evaluate(model, crew, point):
            return NEEDS_DATA, step


@kernel
def evaluate(crew: Any, model: Any, point: Point) -> bool:
    """Ask the model to fill in the point."""
    return _evaluate(model, crew, point)
