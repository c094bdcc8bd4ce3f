"""The short way through `fit`, for small data: one compiled call, and the result made from it."""

import functools
from typing import Any

import numpy as np

from fastgd._api.result import FitResult, FittedOptions, described
from fastgd._data.dataset import Data
from fastgd._kernels.loop import CONVERGED, PAUSED
from fastgd._kernels.small.descent import Descent
from fastgd._kernels.small.fit import ADDED, NO_INTERCEPT, ONES_COLUMN, work_shape
from fastgd._runtime.timing import SMALL_COLUMNS
from fastgd._solvers.options import RunOptions, Stepping
from fastgd._solvers.small import NOTHING, SmallSolver, compiled_fit, for_precision
from fastgd._types import Floats

_WORK_SHAPES = [work_shape(n) for n in range(1 + SMALL_COLUMNS)]


@functools.lru_cache
def _fitted_options(
    intercept: bool, l2: float, weighted: bool, stepping: Stepping
) -> FittedOptions:
    return FittedOptions(
        intercept, l2, weighted, momentum=stepping.momentum, nesterov=stepping.nesterov
    )


def fit_arrays(
    X: Floats,
    y: Floats,
    solver: SmallSolver,
    options: RunOptions,
    w: Floats = NOTHING,
    data: Data | None = None,
) -> FitResult[Any] | None:
    """Fit small float64 arrays with one target, or return None to leave it to the general solvers.

    If the arrays were made from other ``data``, that gives the names.
    """
    if X.ndim == 1:
        X = X[:, None]
    n, alpha, flat = X.shape[1], options.alpha, y.ndim == 1
    theta, history = np.empty(1 + n), np.empty(2 if alpha is None else 1 + options.iters)
    momentum: Any = type(solver.momentum) if type(solver) is Descent else None
    status, steps, cost, kind = compiled_fit(momentum, options.schedule is not None)(
        X, y[None] if flat else y.T, w, solver, np.zeros(_WORK_SHAPES[n]), theta, history
    )
    if status != CONVERGED and (status != PAUSED or options.tol is not None):
        return None

    intercept = theta.item(0)
    history = history[1:] if steps == len(history) - 1 else history[1 : 1 + steps].copy()
    if not flat:
        theta, history = theta[:, None], history[:, None]
        intercept, cost = np.array([intercept]), np.array([cost])
    coef = theta[1:]
    if kind != ADDED:
        theta = coef
    if kind == ONES_COLUMN:
        coef = coef.copy()
        coef[0] = 0
    fields = {
        "theta": theta,
        "coef": coef,
        "intercept": intercept,
        "cost": cost,
        "cost_history": history,
        "n_iter": steps,
        "converged": status == CONVERGED,
        "alpha": alpha if options.schedule is None else options.schedule,
        "method": "gram",
        "path": None,
        "path_steps": None,
        "feature_names": None,
        "_objective": _fitted_options(
            kind != NO_INTERCEPT, solver.l2, bool(data and data.source.weighted), options.stepping
        ),
    }
    return FitResult._of(fields | described(data) if data else fields)


def fit_small_data(data: Data, solver: SmallSolver, options: RunOptions) -> FitResult[Any] | None:
    """The same for a data set of any kind and size."""
    source = data.source
    if not source.small or source.k > 1:
        return None
    rows = source.sample(slice(None))
    assert rows is not None
    X, y = (
        np.asarray(rows.X, float),
        np.asarray(rows.y[0] if data.columns.flat else rows.y.T, float),
    )
    solver = for_precision(solver, source.precision, source.n)
    return fit_arrays(X, y, solver, options, NOTHING if rows.w is None else rows.w, data)
