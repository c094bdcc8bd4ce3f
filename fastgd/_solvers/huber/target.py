"""One target's J as a function of θ and the threshold δ, and the search along a line."""

import functools
import math
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastgd._data.dataset import DataInMemory, DataWithRows
from fastgd._data.pieces import average
from fastgd._data.sources.in_memory import Pass
from fastgd._objective.loss import Huber
from fastgd._solvers.standardized import StandardizedProblem
from fastgd._types import EPS, Floats

_ROUNDING = 16 * EPS  # of a prediction, as a share of the sizes of its terms
_EXCUSED = 1e-4  # the largest gradient, as a share of δ, that may be treated as rounding
_MOST_TRIALS = 40  # along one line
_SAMPLE_SIZE = 1000  # rows, from which to find a typical residual


class State(NamedTuple):
    """A point, with what a pass found there."""

    theta: Floats  # one row
    threshold: float
    cost: float  # J
    gradient: Floats  # of J's smooth part
    clipped_square: float  # the mean square of the residuals, clipped at δ, if it was asked for


class ResidualSample(NamedTuple):
    """What a sample of the residuals shows."""

    median: float  # or 0, without an intercept
    spread: float  # their typical distance from it
    least: float  # the least distance that is not 0, if there is any


# A solver yields each point that it reaches. It returns the last, and whether that is the minimum.
Iterates = Generator[State, None, tuple[State, bool]]


class HuberSolver(Protocol):
    def __call__(self, state: State, slack: Callable[[State], float]) -> Iterates:
        """``slack`` gives a gradient that is small enough for now, even if it is above tol."""

    def estimate(self, state: State) -> Floats:
        """Where the minimum near ``state`` is likely to be, without a pass."""


class Target:
    """``standardized`` is the problem for squared error, and gives the coordinates."""

    def __init__(
        self, data: DataWithRows, standardized: StandardizedProblem, t: int, fits_scale: bool
    ) -> None:
        self.data, self.standardized, self.t = data, standardized, t
        self.penalty, self.shift = standardized.penalty, standardized.problem.shift
        self.passes = 0
        self._fits_scale = fits_scale

    def measure(self, theta: Floats, threshold: float) -> State:
        self.passes += 1
        request = Pass(theta, self.shift, None, weighted=True, loss=Huber(threshold))
        function = functools.partial(_measure, request, self.t, self._fits_scale)
        sums, clipped_square = self.data.reduce(function, average)
        cost = float(self.penalty.added_to_cost(sums[:, 0] / 2, theta)[0])
        gradient = self.penalty.added_to_gradient(sums[:, 1:], theta)
        gradient[0, 0] *= self.standardized.intercept
        return State(theta, threshold, cost, gradient, float(clipped_square))

    def sample_residuals(self, theta: Floats) -> ResidualSample:
        function = functools.partial(_sample_residuals, theta[0], self.shift, self.t)
        residuals, weights = self.data.reduce(function, _join_samples)
        median = _median(residuals, weights) if self.standardized.intercept else 0.0
        distances = np.abs(residuals - median)
        least = float(np.min(distances, where=distances > 0, initial=distances.max()))
        return ResidualSample(median, _median(distances, weights) or least, least)

    def rounding(self, theta: Floats) -> float:
        """How large the rounding of θ makes a residual's error."""
        terms = np.abs(theta[0, 1:]) * np.sqrt(self.standardized.problem.scaling.variance)
        return _ROUNDING * (abs(theta[0, 0]) + math.sqrt(np.einsum("j,j", terms, terms)))

    def tolerance(self, state: State, tol: float) -> float:
        """A gradient on whitened columns that counts as none."""
        residual = min(state.threshold, math.sqrt(2 * state.cost))
        return max(tol * residual, min(self.rounding(state.theta), _EXCUSED * state.threshold))

    def is_rounding(self, before: State, after: State) -> bool:
        """Whether the move between them is no more than the rounding of θ."""
        return self.rounding(after.theta - before.theta) <= _ROUNDING * self.rounding(after.theta)

    def derivative(self, state: State, direction: Floats, side: int) -> float:
        """That of J along ``direction``, just before the point (``side=-1``) or after it (1)."""
        derivative = float(np.einsum("tj,tj", state.gradient, direction))
        if self.penalty.l1:
            slopes, moves = state.theta[0, 1:], direction[0, 1:]
            changes = np.where(slopes, np.sign(slopes) * moves, side * np.abs(moves))
            derivative += float((self.penalty.thresholds * changes).sum())
        return derivative

    def search(self, start: State, goal: Floats, curvature: float) -> tuple[State, float]:
        """Go along the line through ``goal``, and return the point and its share of the way.

        It ends once J's derivative has fallen to ``curvature`` times what it was. J is convex, so
        that is guide enough. Beside a huge outlier, J itself has no digits.
        """
        direction = goal - start.theta
        first = self.derivative(start, direction, 1)
        if not first < 0:
            return start, 0.0
        low, low_derivative = 0.0, first
        high, high_derivative = math.inf, math.inf
        best, length = start, 1.0
        for _ in range(_MOST_TRIALS):
            state = self.measure(goal + (length - 1) * direction, start.threshold)
            derivative = self.derivative(state, direction, -1)
            if derivative <= 0:
                # Beyond its goal, a lasso would lose its zeros.
                if derivative >= curvature * first or self.penalty.l1:
                    return state, length
                best, low, low_derivative = state, length, derivative
            elif derivative <= -curvature * first and state.cost <= start.cost * (1 + _ROUNDING):
                return state, length
            else:
                high, high_derivative = length, derivative
            # The next trial is the secant's root, kept within bounds so that it makes progress.
            if high == math.inf:
                length *= min(max(first / min(first - derivative, first / 100), 2), 100)
            else:
                share = low_derivative / (low_derivative - high_derivative)
                length = low + (high - low) * (min(share, 0.9) if share > 0.1 else 0.1)
        return best, low


def _measure(request: Pass, t: int, with_square: bool, piece: DataInMemory) -> tuple[Any, ...]:
    source = piece.source
    residuals = np.empty((1, source.m)) if with_square else None
    sums = source.fused(request._replace(y=source.y[t : t + 1], residuals=residuals))
    square = 0.0
    if residuals is not None:
        (limit,), row = request.loss, residuals[0]  # type: ignore[misc]
        np.clip(row, -limit, limit, out=row)
        square = (
            np.einsum("i,i", row, row)
            if source.w is None
            else np.einsum("i,i,i", row, row, source.w)
        )
    return sums / source.weight, square / source.weight


def _sample_residuals(
    theta: Floats, shift: Floats | None, t: int, piece: DataInMemory
) -> tuple[Floats, Floats]:
    """Those of some random rows, and those rows' shares of their weight."""
    source = piece.source
    rows = np.arange(min(source.m, _SAMPLE_SIZE)) if source.w is None else np.flatnonzero(source.w)
    if (count := source.rows_with_weight()) > _SAMPLE_SIZE:
        chosen = np.random.default_rng(0).integers(count, size=_SAMPLE_SIZE)
        rows = chosen if source.w is None else rows[chosen]
    residuals = theta[0] - source.y[t, rows]
    if theta[1:].any():
        residuals += source.cut(rows).predict(np.append(0, theta[1:])[None], shift)[0][0]
    weights = np.ones(len(rows)) if source.w is None else source.w[rows]
    return residuals, weights / weights.sum()


def _join_samples(shares: Floats, samples: Any) -> tuple[Floats, Floats]:
    residuals, weights = zip(*samples, strict=True)
    weighted = [share * own for share, own in zip(shares, weights, strict=True)]
    return np.concatenate(residuals), np.concatenate(weighted)


def _median(values: Floats, shares: Floats) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(shares[order].cumsum(), 0.5)]])
