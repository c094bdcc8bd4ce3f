"""Python's side of the Krylov route. See ``_kernels/krylov.py``."""

import numpy as np

from fastgd._data.linalg import dot, norm
from fastgd._kernels import krylov, loop
from fastgd._kernels.krylov import FIRST, ByTridiagonal, Targets
from fastgd._objective.objective import Point
from fastgd._solvers.krylov_space import KrylovSpace
from fastgd._solvers.lanczos import ShiftedHessian
from fastgd._solvers.oracles import SubspaceOracle
from fastgd._solvers.planner import Forecast
from fastgd._solvers.problem import Problem
from fastgd._types import TINY, Floats

# Near an exact fit, the rounding of the first gradient lies outside the space, and can be a few
# times what a step may leave out. A new space is cheap, but with momentum it would end this route.
_MOMENTUM_MARGIN = 8


class KrylovOracle(SubspaceOracle):
    """Steps in a Krylov space of at most ``capacity`` dimensions, which grows as the run needs.

    J is expanded about a base point. A pass over the data moves that to the present point when the
    cost runs out of digits, or when the space is full. In the second case a new space starts there.
    That would not hold the velocity, so a run with momentum is then left to another route.

    ``goal`` is as in `Targets`. After each pass, ``should_give_up`` may end this route.
    """

    compiled: ByTridiagonal

    def __init__(
        self,
        problem: Problem,
        start: Point,
        alpha: float,
        capacity: int,
        cost_at_zero: Floats,
        goal: Floats,
        should_give_up: Forecast | None,
    ) -> None:
        k = problem.source.k
        super().__init__(problem, FIRST + capacity + 1)
        self._capacity = capacity
        self._should_give_up = should_give_up
        self._passes = 0
        self._left_behind: Floats | None = None  # a velocity that a new space could not take over
        self._hessian = hessian = ShiftedHessian(problem)
        self._inverse_scale = 1 / np.sqrt(np.where(hessian.diagonal > 0, hessian.diagonal, np.inf))
        self._functional: Floats | None = None  # the `bound` in full coordinates

        base_cost, base_size, emphasis, allowed = np.zeros((4, k))
        y_variance = problem.statistics.variance[:k].copy()
        targets = Targets(base_cost, base_size, emphasis, cost_at_zero, y_variance, goal, allowed)
        diagonal, subdiagonal, base_gradient, bound = np.zeros((4, *self.point.theta.shape))
        need = np.zeros(1, np.intp)
        self.compiled = ByTridiagonal(
            0, diagonal, subdiagonal, base_gradient, bound, targets, alpha, hessian.shift, need
        )
        self._expand_about(start)
        self._restart()
        if not self.call(loop.evaluate, self.point):
            self.make_pass()

    def rates(self, alpha: float) -> Floats:
        rates = np.full(self.point.theta.shape[1], alpha)
        rates[:FIRST] = 0
        return rates

    def parameters(self, states: Floats) -> Floats:
        moves = self._space.combine(states[..., FIRST : FIRST + self._space.size])
        with np.errstate(all="ignore"):  # a run may have been left to diverge
            moves *= self._hessian.root
            moves += self._base
        return moves

    def reached_velocity(self) -> Floats:
        if self._left_behind is not None:
            return self._left_behind
        with np.errstate(all="ignore"):
            coordinates = self.velocity[None, :, FIRST : FIRST + self._space.size]
            return self._unscaled(self._space.combine(coordinates)[0])

    def save(self) -> None:
        return None

    def make_pass(self) -> None:
        """Give the compiled oracle what it needs, until it can fill in the point."""
        while (need := self.compiled.need[0]) != krylov.EXACT_NORM:
            full = self._space.size == self._capacity
            with np.errstate(all="ignore"):  # a run may have been left to diverge
                if need == krylov.VECTOR and not full:
                    self._grow()
                else:
                    self._expand_about(self.problem.evaluate(self.reached()))
                    if full or not self._project():
                        if self._has_velocity():
                            self._left_behind, self.given_up = self.reached_velocity(), True
                        self._restart()
            if self.call(loop.evaluate, self.point):
                return
        self._measure_gradient()

    def _expand_about(self, base: Point) -> None:
        penalty, root, targets = self.problem.penalty, self._hessian.root, self.compiled.targets
        self._base = base.theta
        self._gradient = penalty.added_to_gradient(base.gradient, base.theta) * root
        self.point.theta[:] = 0
        targets.base_cost[:] = penalty.added_to_cost(base.cost, base.theta)
        targets.base_size[:] = norm(self._unscaled(base.theta)[:, 1:])

    def _project(self) -> bool:
        """Take the base point's gradient into the space, and return whether it lies there."""
        self._is_fresh = False
        coordinates = self._space.coordinates(self._gradient)
        self.compiled.base_gradient[:, FIRST : FIRST + coordinates.shape[1]] = coordinates
        outside = self._gradient - self._space.combine(coordinates[None])[0]
        margin = _MOMENTUM_MARGIN if self._has_velocity() else 1
        return bool((norm(outside) <= margin * self.compiled.targets.allowed).all())

    def _has_velocity(self) -> bool:
        return bool(self.velocity[:, FIRST:].any())

    def _restart(self) -> None:
        """Begin a new space with the base point's gradient."""
        threads = self.problem.source.threads
        self._space = KrylovSpace(self._hessian, self._gradient, self._capacity, threads)
        self._first_emphasis = norm(self._space.following * self._inverse_scale) + TINY
        self.point.gradient[:] = 0
        self.compiled.subdiagonal[:] = 0
        self.compiled.base_gradient[:] = 0
        self.compiled.base_gradient[:, FIRST] = dot(self._space.following, self._gradient)
        self._is_fresh = True  # so the gradient has no part along any later vector
        self._take_in_following()

    def _grow(self) -> None:
        compiled, j = self.compiled, FIRST + self._space.size
        diagonal, subdiagonal = self._space.grow()
        compiled.diagonal[:, j] = diagonal
        compiled.subdiagonal[:, j + 1] = subdiagonal
        self.compiled = compiled._replace(curvature=max(compiled.curvature, float(diagonal.max())))
        self._take_in_following()
        self._passes += 1
        if self._should_give_up is not None:
            # Once the outlying eigenvalues are found, T's entries settle at the centre and at a
            # quarter of the width of the interval that holds the rest.
            centre, radius = float(diagonal.max()), 2 * float(np.abs(subdiagonal).max())
            self.given_up |= self._should_give_up(self._passes, centre - radius, centre + radius)

    def _take_in_following(self) -> None:
        """Fill in what the compiled oracle knows of the vector that follows the space."""
        vector, size = self._space.following, self._space.size
        self.compiled = compiled = self.compiled._replace(size=size)
        if not self._is_fresh:
            compiled.base_gradient[:, FIRST + size] = dot(vector, self._gradient)
        if self._functional is not None:
            compiled.bound[:, FIRST + size] = dot(vector, self._functional)
        emphasis = norm(vector * self._inverse_scale) / self._first_emphasis
        compiled.targets.emphasis[:] = np.maximum(emphasis, 1)

    def _measure_gradient(self) -> None:
        """Give the stopping rule the exact norm, and make the bound tight at this point."""
        end = FIRST + self._space.size
        gradient = self._unscaled(self._space.combine(self.point.gradient[None, :, FIRST:end])[0])
        self.point.gradient[:, 1], functional = self.problem.scaling.gradient_norm(gradient)
        self._functional = self._unscaled(functional)
        self.compiled.bound[:, FIRST : end + 1] = self._space.coordinates(self._functional)

    def _unscaled(self, rows: Floats) -> Floats:
        """``rows / root``, with zeros for the parameters that are held still."""
        root = self._hessian.root
        return rows / np.where(root > 0, root, np.inf)
