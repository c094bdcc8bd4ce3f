"""The minimum of J under a lasso penalty. Each solver ends when a duality gap vouches for it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastgd._data.linalg import dot, rescale
from fastgd._kernels.coordinate import OnMatrix, OnResiduals, relative_gap
from fastgd._objective.objective import Point
from fastgd._runtime import memory
from fastgd._solvers import active_set
from fastgd._solvers.coordinate import EXACT, descend_on_residuals, path_on_matrix
from fastgd._solvers.standardized import StandardizedProblem, Step, Steps
from fastgd._types import Floats, Numbers

_CANCELLATION = 1e4  # a cost that is this much smaller than its terms has to be measured
_MOST_REFINEMENTS = 4
_FIRST_SET = 100  # columns; later sets have twice as many as there are slopes that are not zero
_MOST_SETS = 100
_SMALL_SET = 300  # columns of sparse data, up to which their Gram matrix beats their residuals
_PROGRESS = 0.02  # the share of the gap to leave, on a set that may lack columns
_CONTINUATION = 0.4  # the most by which the penalty falls from one set to the next


class _State(NamedTuple):
    """A point in standardised coordinates, with J's smooth part f, for each target."""

    point: Point
    u: Floats
    f: Floats
    gradient: Floats  # of f


class _Goal(NamedTuple):
    """How far to solve a subproblem, by whichever measure its solver has."""

    scale: float = 1.0  # of the thresholds
    gap: float = EXACT
    least_move: float = 0.0


class _Lasso:
    """What the solvers share. The intercept is always at its best value."""

    def __init__(self, standardized: StandardizedProblem) -> None:
        self.standardized = standardized
        self.thresholds = standardized.penalty.thresholds * standardized.inverse_scale

    def state(self, point: Point) -> _State:
        standardized = self.standardized
        u = point.theta[:, 1:] * standardized.scale * (standardized.inverse_scale > 0)
        f = np.maximum(standardized.best_cost(point) - self.lasso_part(u), 0)
        return _State(point, u, f, standardized.gradient(point))

    def lasso_part(self, u: Floats) -> Floats:
        return np.einsum("tj,j->t", np.abs(u), self.thresholds)

    def theta(self, start: _State, u: Floats) -> Floats:
        """The parameters for these slopes, with their zeros kept exact."""
        theta = self.standardized.move(start.point, u - start.u)
        theta[:, 1:] = u * self.standardized.inverse_scale
        return theta

    def begin(self, start: Point) -> _State:
        """The state at the start, but for any slopes of constant columns, which only cost."""
        constant = np.append(False, self.standardized.inverse_scale == 0)
        if start.theta[:, constant].any():
            start = self.standardized.evaluate(np.where(constant, 0.0, start.theta))
        return self.state(start)

    def moved(self, start: _State, u: Floats) -> _State:
        """The state at these slopes, from a pass over the data."""
        return self.state(self.standardized.evaluate(self.theta(start, u)))

    def unsolved(self, state: _State, tol: float) -> list[int]:
        """The targets whose duality gap is above ``tol`` of their cost."""
        return [t for t in range(len(state.f)) if self.gap(state, t) > tol]

    def gap(self, state: _State, t: int, scale: float = 1.0) -> float:
        """Target t's duality gap over its cost, for the thresholds times ``scale``."""
        size = self.standardized.target_size[t]
        return relative_gap(state.u[t], state.gradient[t], self.thresholds, scale, state.f[t], size)

    def step(self, state: _State, converged: bool) -> Step:
        return Step(self.theta(state, state.u), state.f + self.lasso_part(state.u), converged)

    def solve_on_matrix(
        self, state: _State, t: int, hessian: Floats, columns: Numbers | slice, goal: _Goal
    ) -> tuple[Floats, float, bool]:
        """Target t's best slopes for these columns, f there, and whether they were reached."""
        operand = OnMatrix(hessian, state.gradient[t, columns].copy())
        u, size = state.u[t, columns].copy(), self.standardized.target_size[t]
        thresholds, scales = self.thresholds[columns], np.array([goal.scale])
        _, f, reached = path_on_matrix(operand, u, thresholds, scales, state.f[t], size, goal.gap)
        if active_set.is_in_doubt(hessian, u, goal.scale * thresholds, size):
            return self._solve_on_factor(u, t, columns, goal.scale * thresholds) or (u, f, False)
        return u, max(f, 0.0), reached

    def _solve_on_factor(
        self, u: Floats, t: int, columns: Numbers | slice, thresholds: Floats
    ) -> tuple[Floats, float, bool] | None:
        standardized, chosen = self.standardized, np.arange(len(self.thresholds))[columns]
        if (factor := standardized.problem.r_factor(chosen)) is None:
            return None
        curvature = np.broadcast_to(standardized.penalty.curvature, len(self.thresholds))[chosen]
        scaling = standardized.intercept, standardized.inverse_scale[chosen], curvature
        A, b = active_set.least_squares_form(factor, t, *scaling)
        u, reached = active_set.minimize(A, b, thresholds, u)
        return u, float(((A @ u - b) ** 2).sum() + factor.unexplained[t]) / 2, reached


def on_gram_matrix(standardized: StandardizedProblem, start: Point) -> Steps:
    """Coordinate descent on the covariances. If those lack digits, it is refined by passes."""
    lasso = _Lasso(standardized)
    hessian = rescale(standardized.problem.covariance(), standardized.inverse_scale, 1.0)
    state = lasso.begin(start)
    for _ in range(_MOST_REFINEMENTS):
        targets = range(len(state.f))
        found = [lasso.solve_on_matrix(state, t, hessian, slice(None), _Goal()) for t in targets]
        u, f, reached = map(np.array, zip(*found, strict=True))
        cost = f + lasso.lasso_part(u)
        if (state.f + dot(u - state.u, u - state.u) <= _CANCELLATION * cost).all():
            yield Step(lasso.theta(state, u), cost, bool(reached.all()))
            return
        state = lasso.moved(state, u)
        yield lasso.step(state, bool(reached.all()) and not lasso.unsolved(state, EXACT))


def by_working_sets(
    standardized: StandardizedProblem, start: Point, tol: float, most: float = math.inf
) -> Steps:
    """Solve for the most promising columns alone, and let a pass show which others are needed.

    It gives up if that shows more than ``most`` to be needed.
    """
    lasso = _Lasso(standardized)
    state = lasso.begin(start)
    if not (targets := lasso.unsolved(state, tol)):
        yield lasso.step(state, True)
        return
    for _ in range(_MOST_SETS):
        u = state.u.copy()
        for t in targets:
            columns, goal = _working_set(lasso, state, t, tol)
            if (solve := _subproblem(lasso, columns)) is None:
                yield from by_proximal_steps(standardized, state.point, tol)
                return
            u[t, columns] = solve(state, t, goal)
        state = lasso.moved(state, u)
        targets = lasso.unsolved(state, tol)
        yield lasso.step(state, not targets)
        needed = (state.u != 0) | (np.abs(state.gradient) > lasso.thresholds)
        if needed.sum(axis=1).max() > most:
            return


def _working_set(lasso: _Lasso, state: _State, t: int, tol: float) -> tuple[Numbers, _Goal]:
    """The columns to solve for, and how far."""
    u, gradient, varying = state.u[t], state.gradient[t], lasso.standardized.inverse_scale > 0
    support, sizes = np.flatnonzero(u), np.abs(gradient)
    scale = 1.0
    # If the penalty would let in more slopes than there are rows, it is approached by stages.
    if np.count_nonzero(sizes > lasso.thresholds) > lasso.standardized.source.m:
        scale = max(_CONTINUATION * (sizes[varying] / lasso.thresholds[varying]).max(), 1.0)
    excess = sizes - scale * lasso.thresholds
    excess[support] = np.abs(
        gradient[support] + scale * np.copysign(lasso.thresholds[support], u[support])
    )
    violation = excess.max()
    violators = int(np.count_nonzero(excess > 0) - np.count_nonzero(excess[support] > 0))

    # Columns that are nearly violators may well become so.
    room = min(max(len(support), _FIRST_SET), 2 * violators + len(support) // 8 + 1)
    size = min(len(support) + room, int(varying.sum()))
    excess[~varying], excess[support] = -np.inf, np.inf
    columns = np.sort(np.argpartition(excess, -size)[-size:])

    gap, least_move = _PROGRESS * lasso.gap(state, t, scale), _PROGRESS * violation
    if scale == 1 and violators <= len(support) // 100:  # the set is likely to be the last
        # A derivative that is off by d adds up to d times its slope to the duality gap.
        cost = state.f[t] + lasso.lasso_part(state.u)[t]
        gap = min(gap, tol / 2)
        least_move = min(least_move, gap * cost / max(np.abs(u).sum(), math.sqrt(cost)))
    return columns, _Goal(scale, max(gap, EXACT), least_move)


def _subproblem(lasso: _Lasso, columns: Numbers) -> Callable[[_State, int, _Goal], Floats] | None:
    """A function that gives a target's best slopes for these columns, if the data allows one."""
    standardized = lasso.standardized
    source, inverse_scale = standardized.source, standardized.inverse_scale[columns]
    mean = standardized.problem.scaling.mean[columns]
    if len(columns) > _SMALL_SET and (sparse := source.sparse_columns(columns)):
        scaled = sparse.values * inverse_scale.repeat(np.diff(sparse.starts))
        ridge = (
            np.broadcast_to(standardized.penalty.curvature, source.n)[columns] * inverse_scale**2
        )
        means = standardized.intercept * mean * inverse_scale
        full = np.diff(sparse.starts) == source.m  # centred outright, in case they are timestamps
        for j in np.flatnonzero(full):
            scaled[sparse.starts[j] : sparse.starts[j + 1]] -= means[j]
        means[full] = 0

        def on_residuals(state: _State, t: int, goal: _Goal) -> Floats:
            residuals = sparse.residuals(
                state.point.theta[t : t + 1], standardized.problem.shift, t
            )
            residuals = np.append(residuals - standardized.mean_residual(state.point)[t], 0.0)
            operand = OnResiduals(
                sparse.starts, sparse.rows, scaled, means, ridge, sparse.shares, residuals
            )
            u = state.u[t, columns]
            descend_on_residuals(
                operand, u, goal.scale * lasso.thresholds[columns], goal.least_move
            )
            return u

        return on_residuals

    if not memory.fits_matrix(len(columns)) or (part := source.of_columns(columns)) is None:
        return None
    covariance = part.statistics(True).matrix()
    if not standardized.intercept:
        covariance = covariance + np.outer(mean, mean)
    hessian = rescale(covariance, inverse_scale, 1.0)
    return lambda state, t, goal: lasso.solve_on_matrix(state, t, hessian, columns, goal)[0]


def by_proximal_steps(standardized: StandardizedProblem, start: Point, tol: float) -> Steps:
    """FISTA, with backtracking and restarts. It needs only passes, and so suits any data."""
    lasso = _Lasso(standardized)
    state = previous = lasso.begin(start)
    curvature, count = np.ones((len(state.f), 1)), np.zeros((len(state.f), 1))
    while True:
        # f is quadratic, so its gradient at the point ahead needs no pass.
        momentum = count / (count + 3)
        ahead = state.u + momentum * (state.u - previous.u)
        gradient = state.gradient + momentum * (state.gradient - previous.gradient)
        while True:
            u = ahead - gradient / curvature
            u -= np.clip(u, -lasso.thresholds / curvature, lasso.thresholds / curvature)
            following, move = lasso.moved(state, u), u - ahead
            too_far = dot(following.gradient - gradient, move) > curvature[:, 0] * dot(move, move)
            too_far &= curvature[:, 0] < standardized.source.n  # the trace bounds it
            if not too_far.any():
                break
            curvature[too_far] *= 2
        count = np.where(dot(move, u - state.u)[:, None] < 0, 0, count + 1)
        previous, state = state, following
        yield lasso.step(state, not lasso.unsolved(state, tol))
