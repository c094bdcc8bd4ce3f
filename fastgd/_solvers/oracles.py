"""Python's side of the gradient oracles in ``_kernels/oracles.py``.

Each class sets up the compiled oracle and its buffers, and makes the passes that it declines.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._data.sources.in_memory import cost_and_gradient
from fastgd._data.sources.reduction import Reduction, Workspace
from fastgd._kernels import loop
from fastgd._kernels.oracles import ByFusedPass, ByGramMatrix, InPython
from fastgd._kernels.symmetric import SmallSymmetric, Symmetric, SymmetricProduct
from fastgd._objective.objective import Point
from fastgd._objective.penalty import NO_PENALTY
from fastgd._objective.scaling import Scaling
from fastgd._runtime import timing
from fastgd._runtime.buffers import aligned_zeros
from fastgd._solvers.planner import compiles_pass
from fastgd._solvers.problem import Problem
from fastgd._types import Floats

_MOST_TRIANGLE_BLOCKS = 8  # for a symmetric product; each block has its own result to add up
BOUND_ONLY = Scaling(0.0, np.zeros(1), np.zeros(1), np.ones(1))  # one column of scale 1


class Oracle:
    """The point that the loop moves, and the means to get the gradient there.

    This base class returns to Python for a pass over the data at every step.
    """

    compiled: Any = InPython()
    workspace: Workspace | None = None
    given_up = False  # whether another route should take the rest of the steps
    has_past = True  # whether `parameters` can convert any state but the present one

    def __init__(self, problem: Problem, point: Point) -> None:
        self.problem = problem
        self.point = point
        self.velocity = np.zeros(point.theta.shape)
        self.penalty = problem.penalty
        self.scaling = problem.scaling

    def rates(self, alpha: float) -> Floats:
        """The learning rate for each entry of the point."""
        return self.problem.rates(alpha)

    def parameters(self, states: Floats) -> Floats:
        """The problem's parameters for a stack of values of ``point.theta``."""
        return states

    def reached(self) -> Floats:
        """The problem's parameters at the present point."""
        return self.parameters(self.point.theta[None])[0]

    def reached_velocity(self) -> Floats:
        """The velocity of the problem's parameters, for another route to go on with."""
        return self.velocity

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """``kernel(workspace, compiled_oracle, *arguments)``"""
        if self.workspace is None:
            return kernel(None, self.compiled, *arguments)
        return self.workspace.call(kernel, self.compiled, *arguments)

    def make_pass(self) -> None:
        """Fill in the point's cost and gradient, when the compiled oracle has declined to."""
        _, self.point.cost[:], self.point.gradient[:] = self.problem.evaluate(self.point.theta)

    def save(self) -> tuple[Point, Floats, Any] | None:
        """The state, from which to take some steps again, or None if there is no way back."""
        return self.point.copy(), self.velocity.copy(), self.compiled

    def restore(self, point: Point, velocity: Floats, compiled: Any) -> None:
        """Go back to what `save` returned."""
        for ours, saved in zip(self.point, point, strict=True):
            ours[:] = saved
        self.velocity[:] = velocity
        self.compiled = compiled

    def _symmetric(self, matrix: Floats) -> Symmetric:
        """The operands for products with ``matrix``. This also sets up the workspace for them."""
        size = len(matrix)
        nanoseconds, memory = timing.symmetric_product(size), 8 * size * _MOST_TRIANGLE_BLOCKS
        job = SymmetricProduct(matrix, aligned_zeros(size))
        reduction = Reduction(job, size, (1, size), (1, 1), nanoseconds, memory)
        self.workspace = Workspace(reduction, self.problem.source.threads)
        return Symmetric(self.workspace.job, job.vector, self.workspace.sums[0, 0])


class SubspaceOracle(Oracle):
    """Steps on coordinates in a subspace that holds the iterates. A fused pass confirms the end.

    Its cost and gradient include the penalty. The second entry of its gradient is a lower bound on
    the norm of the true one, and the stopping rule reads nothing else.
    """

    def __init__(self, problem: Problem, width: int) -> None:
        k = problem.source.k
        super().__init__(problem, Point(np.zeros((k, width)), np.empty(k), np.zeros((k, width))))
        self.penalty = NO_PENALTY
        self.scaling = BOUND_ONLY


class FusedOracle(Oracle):
    """Makes one pass over the data for each step, from compiled code where that pays."""

    _python_pass: Callable[[], tuple[Floats, Floats]] | None = None

    def __init__(self, problem: Problem, point: Point) -> None:
        super().__init__(problem, point)
        source = problem.source
        if (offer := source.compiled_pass(point.theta, problem.shift, problem.loss)) is None:
            return
        reduction, total_weight = offer
        if not compiles_pass(reduction.nanoseconds, source.n):
            return
        workspace = Workspace(reduction, source.threads)
        if workspace.needs_python_threads():
            self._python_pass = lambda: cost_and_gradient(workspace.run(), total_weight)
        else:
            self.compiled = ByFusedPass(workspace.job, reduction.rows, total_weight)
            self.workspace = workspace

    def make_pass(self) -> None:
        if self._python_pass is None:
            super().make_pass()
        else:
            self.point.cost[:], self.point.gradient[:] = self._python_pass()


class GramOracle(Oracle):
    """Steps on the covariances, with a pass over the data whenever they run out of digits."""

    def __init__(self, problem: Problem, origin: Point, start: Floats | None) -> None:
        super().__init__(problem, origin.copy())
        _, _, matrix, first, _ = problem.full_statistics()
        assert matrix is not None
        covariance: SmallSymmetric | Symmetric
        if problem.source.n <= timing.SMALL_COLUMNS:
            width = first + problem.source.n
            covariance = SmallSymmetric(matrix, np.zeros(width), np.empty(len(matrix)))
        else:
            covariance = self._symmetric(matrix)
        _, _, mean, variance = problem.scaling
        self.compiled = ByGramMatrix(origin, covariance, first, mean, variance, origin.cost)
        if start is not None:
            self.point.theta[:] = start
            if not self.call(loop.evaluate, self.point):
                self.make_pass()

    def make_pass(self) -> None:
        super().make_pass()
        self.compiled = self.compiled._replace(base=self.point.copy())
