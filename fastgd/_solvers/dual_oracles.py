"""Oracles for wide data, which step on one variable for each row. See ``_kernels/dual.py``."""

import numpy as np

from fastgd._kernels import loop
from fastgd._kernels.dual import ByKernelMatrix, DualProblem, fill_point
from fastgd._solvers.oracles import SubspaceOracle
from fastgd._solvers.problem import Problem
from fastgd._types import EPS, Floats


class _DualOracle(SubspaceOracle):
    """Steps from ``start``. Under a penalty, its slopes must be zero and the columns unscaled."""

    def __init__(self, problem: Problem, start: Floats) -> None:
        super().__init__(problem, 2 + problem.source.m)
        dual = problem.source.dual()
        assert dual is not None
        self._dual = dual
        self._start = start
        self._scale = problem.rates(1)[1:]
        residuals = dual.residuals(start, problem.shift)
        self._dual_problem = DualProblem(residuals, dual.shares(), problem.penalty)

    def rates(self, alpha: float) -> Floats:
        rates = np.full(2 + self.problem.source.m, alpha)
        rates[0] = alpha if self.problem.layout.intercept else 0
        rates[1] = 0
        return rates

    def parameters(self, states: Floats) -> Floats:
        coefficients = states[..., 2:].reshape(-1, self.problem.source.m)
        moves = self._dual.combine_rows(coefficients, self.problem.shift).reshape(
            *states.shape[:2], -1
        )
        with np.errstate(all="ignore"):  # a run may have been left to diverge
            return self._start + np.concatenate([states[..., :1], moves * self._scale], axis=-1)


class DualGramOracle(_DualOracle):
    """Steps on the kernel matrix. ``with_bound`` lets the run stop on convergence."""

    def __init__(self, problem: Problem, start: Floats, *, with_bound: bool) -> None:
        super().__init__(problem, start)
        matrix = self._dual.kernel_matrix(problem.shift, self._scale)
        self.compiled = ByKernelMatrix(
            self._dual_problem,
            self._symmetric(matrix),
            bound_factor=self._bound_factor() if with_bound else 0.0,
            rounding=float(8 * EPS * matrix.trace()),
        )
        self.call(loop.evaluate, self.point)

    def _bound_factor(self) -> float:
        """The most that undoing the standardisation can enlarge a gradient's squared norm."""
        scaling = self.problem.scaling
        largest = (self._scale * scaling.squared_scales()).max()
        return float(largest + (self._scale * scaling.shifted_mean**2).sum())


class DualFusedOracle(_DualOracle):
    """Makes one pass down the columns for each step, which suits wide, column-major X.

    It supports neither ``standardize`` nor ``tol``.
    """

    def __init__(self, problem: Problem, start: Floats) -> None:
        super().__init__(problem, start)
        self._fill(np.zeros((problem.source.k, problem.source.m)))

    def make_pass(self) -> None:
        self._fill(self._dual.kernel_product(self.point.theta[:, 2:], self._scale))

    def _fill(self, products: Floats) -> None:
        for t, product in enumerate(products):
            fill_point(self._dual_problem, self.point, t, product)
