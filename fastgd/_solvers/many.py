"""Fits to many sets of rows, each by the quickest of three methods that has enough digits for it.

All are first fitted from Gram matrices in compiled code. Those that need more digits are fitted
from R factors, also in compiled code. The general solvers take any that remain, one at a time.
"""

import abc
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastgd._data.dataset import Data, DataInMemory
from fastgd._data.sources.dense import Dense
from fastgd._kernels.loop import CONVERGED, NEEDS_PASS, PAUSED
from fastgd._kernels.small.accumulators import DIVERGED, Factor, PackedSums, Results, Sums
from fastgd._kernels.small.descent import Descent
from fastgd._kernels.small.fit import INVALID, ONES_COLUMN
from fastgd._kernels.small.givens import DescentOnFactor, SolutionOnFactor
from fastgd._objective.layout import Layout
from fastgd._objective.objective import Objective
from fastgd._runtime import timing
from fastgd._solvers.descent import descend
from fastgd._solvers.options import RunOptions
from fastgd._solvers.small import SmallSolver, choose_solver, for_precision
from fastgd._solvers.solution import solve
from fastgd._types import Numbers

SKIPPED = -3  # a status: there were too few rows to be fitted

# With few columns, loops cost more than arithmetic, so large data gets a kernel for its own width.
_OWN_KERNEL_FROM = 500_000  # numbers


class RowSets(abc.ABC):
    """Sets of the rows of a data set, such as groups or windows."""

    counts: Numbers
    """How many rows with weight each has."""

    fitted: Numbers
    """Whether each is to be fitted."""

    @abc.abstractmethod
    def fit_compiled(
        self, source: Dense, accumulator: Any, solver: SmallSolver, steps: int, results: Results
    ) -> None:
        """Attempt those whose status is NEEDS_PASS. It may leave any that would be slow."""

    @abc.abstractmethod
    def cut(self, data: DataInMemory, chosen: Numbers) -> Iterator[Data]:
        """The data set of each of the ``chosen``, which are in order."""

    @abc.abstractmethod
    def describe(self, index: int) -> str:
        """One of them in words."""


def fit_each(
    data: DataInMemory,
    sets: RowSets,
    layout: Layout,
    objective: Objective,
    options: RunOptions,
    theta0: Any,
) -> Results:
    """Fit each set of rows to the one target of dense data. A fit that fails or is skipped is NaN.

    Each status ends as CONVERGED, PAUSED, DIVERGED or SKIPPED.
    """
    source, count = data.source, len(sets.counts)
    assert isinstance(source, Dense)
    status = np.where(sets.fitted, np.int8(NEEDS_PASS), np.int8(SKIPPED))
    results = Results(np.empty((count, 1 + source.n)), np.empty(count), status)
    objective = objective._replace(fit_intercept=None if layout.ones_column else layout.added)

    if solver := choose_solver(objective, options, theta0):
        solver = for_precision(solver, source.precision, source.n)
        if layout.ones_column:
            solver = solver._replace(intercept=ONES_COLUMN)
        steps = 1 if options.alpha is None else options.iters
        precise = (DescentOnFactor if isinstance(solver, Descent) else SolutionOnFactor)(*solver)
        width = 2 + source.n
        own_kernel = source.n <= timing.SMALL_COLUMNS and source.m * width >= _OWN_KERNEL_FROM
        sums = PackedSums((0,) * width) if own_kernel else Sums(width)
        for accumulator, method in ((sums, solver), (Factor(width), precise)):
            if (status == NEEDS_PASS).any():
                sets.fit_compiled(source, accumulator, method, steps, results)

    if options.schedule is not None:  # later rates may undo a rise
        status[status == DIVERGED] = NEEDS_PASS
    left = np.flatnonzero((status > CONVERGED) | (status == INVALID))
    # A NaN shows in any fit that holds its row. A row without weight, or without a fit, is in none.
    if len(left) or not sets.fitted[-1] or source.rows_with_weight() < source.m:
        data.check_values()
    for index, part in zip(left.tolist(), sets.cut(data, left), strict=True):
        try:
            run = (solve if options.alpha is None else descend)(part, objective, options, theta0)
        except ValueError as error:
            raise ValueError(f"In {sets.describe(index)}: {error}") from None
        results.theta[index, -len(run.theta) :] = run.theta.ravel()
        results.cost[index] = run.cost[0]
        status[index] = DIVERGED if run.limit else CONVERGED if run.converged else PAUSED

    failed = np.flatnonzero(status < 0)
    results.theta[failed] = results.cost[failed] = np.nan
    return results
