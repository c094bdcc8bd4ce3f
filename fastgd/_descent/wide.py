"""Walkers for wide data, which step on one number for each row. See ``_kernels/dual.py``."""

import numpy as np

from fastgd._descent.walkers import Walker
from fastgd._kernels import dual, steps
from fastgd._kernels.steps import Gauge, Point
from fastgd._problem import Problem
from fastgd._sources.dense import Dense
from fastgd._sources.in_memory import Pass
from fastgd._types import EPS, Floats


class _Dual(Walker):
    """Steps from ``start``, whose slopes must be zero, and unscaled, if there is a penalty."""

    def __init__(self, problem: Problem, source: Dense, start: Floats) -> None:
        k, m = source.k, source.m
        super().__init__(problem, Point(np.zeros((k, 2 + m)), np.empty(k), np.zeros((k, 2 + m))))
        self.gauge = Gauge(0.0, 0.0, np.zeros(1), np.ones(1))  # reads the bound alone
        self._scale = problem.rates(1)[1:]
        self._source, self._start = source, start
        predictions = source.predict(start, problem.shift)[0] if start.any() else np.zeros((k, m))
        self._residuals = dual.Residuals(predictions - source.y, source.shares(), problem.l2)

    def rates(self, alpha: float) -> Floats:
        return alpha * np.concatenate([[self.problem.layout.intercept, 0], np.ones(self._source.m)])

    def parameters(self, states: Floats) -> Floats:
        amounts = states[..., 2:].reshape(-1, self._source.m)
        moves = self._source.combine(amounts, self.problem.shift).reshape(*states.shape[:2], -1)
        with np.errstate(all="ignore"):  # a run may have been left to diverge
            moves = np.concatenate([states[..., :1], moves * self._scale], axis=-1)
            return self._start + moves


class WideGram(_Dual):
    """Steps on the products of the rows."""

    def __init__(self, problem: Problem, source: Dense, start: Floats, *, bound: bool) -> None:
        super().__init__(problem, source, start)
        scale, gauge = self._scale, problem.gauge
        matrix = source.row_products(problem.shift, scale)
        reach = (scale * gauge.spread**2).max() + (scale * gauge.mean**2).sum()
        self.model = dual.RowGram(
            self._residuals,
            self._symmetric(matrix),
            reach=float(reach) if bound else 0.0,
            rounding=float(8 * EPS * matrix.trace()),
        )
        self.call(steps.evaluate, self.point)


class WideFused(_Dual):
    """One pass for each step, down the columns: for X whose rows are scattered in memory.

    Takes no shift or scale, and gives no bound for ``tol``.
    """

    def __init__(self, problem: Problem, source: Dense, start: Floats) -> None:
        super().__init__(problem, source, start)
        self._columns = source.transposed(self._scale)
        for t in range(source.k):
            dual.settle(self._residuals, self.point, t, np.zeros(source.m))

    def refresh(self) -> None:
        amounts = np.ascontiguousarray(self.point.theta[:, 1:])
        products = self._columns.fused(Pass(amounts, None, None, self._columns.w))
        for t, product in enumerate(products):
            dual.settle(self._residuals, self.point, t, product[2:])
