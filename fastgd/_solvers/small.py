"""Python's side of a small fit, which is one call to ``_kernels/small/fit.py``."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._data.conversion.arrays import as_numbers
from fastgd._kernels.small.descent import Descent
from fastgd._kernels.small.fit import ADDED, AUTO, NO_INTERCEPT, fit_rows
from fastgd._kernels.small.solution import Solution
from fastgd._objective.objective import Objective
from fastgd._runtime import timing
from fastgd._runtime.buffers import read_only
from fastgd._runtime.jit import for_any_strides
from fastgd._solvers.options import DEFAULT_TOL, RunOptions
from fastgd._types import Floats

SmallSolver = Solution | Descent

NOTHING = np.empty(0)  # stands for an array that is not given, so that one kernel serves both cases
INTERCEPTS = {None: AUTO, True: ADDED, False: NO_INTERCEPT}  # for each ``fit_intercept``


def choose_solver(objective: Objective, options: RunOptions, theta0: Any) -> SmallSolver | None:
    """The compiled solver for these options, or None if they need the general ones."""
    alpha, iters, tol = options.alpha, options.iters, options.tol
    watched = options.record_every or options.callback is not None or options.progress
    if watched or options.method not in ("auto", "gram"):
        return None
    if not objective.has_plain_penalty or objective.huber or options.stepping.batch_size:
        return None
    intercept, l2 = INTERCEPTS[objective.fit_intercept], objective.penalty.l2
    if alpha is None:
        return Solution(intercept, l2, NOTHING) if iters and theta0 is None else None
    if iters > timing.SMALL_STEPS:
        return None
    start = NOTHING
    if theta0 is not None:
        start = as_numbers(theta0, "theta0")
        if not start.size or start.shape[1:] not in ((), (1,)):
            return None
        start = start.astype(float).ravel()
    return Descent(
        intercept,
        l2,
        alpha=alpha if options.schedule is None else 1.0,
        tol=DEFAULT_TOL if tol is None else tol,
        stop_on_convergence=int(tol is not None),
        stop_on_rise=int(options.stop_on_divergence),
        standardize=int(objective.standardize),
        start=start,
        schedule=options.schedule,
        momentum=options.stepping.update_rule(),
    )


def for_precision(solver: SmallSolver, precision: Floats | float, n: int) -> SmallSolver:
    """The solver for n columns of this precision. Descent takes the numbers as they are."""
    if type(solver) is Solution and (isinstance(precision, np.ndarray) or precision):
        return solver._replace(precision=np.full(n, precision))
    return solver


@functools.cache
def compiled_fit(momentum: Any, scheduled: bool) -> Callable[..., Any]:
    """`fit_rows` on float64 data of any width and strides.

    It descends with this class of ``momentum`` or, if that is None, finds the solution.
    """
    example: SmallSolver = Solution(0, 0.0, NOTHING)
    if momentum is not None:
        rule = momentum(*(0.0 for _ in momentum._fields))
        schedule = read_only(NOTHING) if scheduled else None
        example = Descent(0, 0.0, 0.0, 0.0, 0, 0, 0, NOTHING, schedule, rule)
    matrix = np.empty((0, 0))
    return for_any_strides(
        fit_rows, matrix, matrix, NOTHING, example, matrix, NOTHING, NOTHING, data=3
    )
