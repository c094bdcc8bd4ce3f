"""`fit` inside a caller's ``@njit`` function.

It makes the same compiled call as a small fit from Python does. Whatever that declines, including
all bad input, goes to `fit` itself in Numba's object mode, and so has the same answer or error.
"""

import contextlib
import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgd._api.fit import fit
from fastgd._data.conversion.arrays import precision_of
from fastgd._data.conversion.weights import WEIGHT_RANGE
from fastgd._kernels.loop import CONVERGED, PAUSED
from fastgd._kernels.small.descent import Descent
from fastgd._kernels.small.fit import ADDED, AUTO, NO_INTERCEPT, work_shape
from fastgd._kernels.small.solution import Solution
from fastgd._kernels.update import Plain
from fastgd._runtime import hosts
from fastgd._runtime.hosts import callable_by_hosts, objmode
from fastgd._runtime.timing import SMALL_STEPS, is_small
from fastgd._solvers.options import DEFAULT_TOL, DESCENT_CAP
from fastgd._solvers.small import compiled_fit
from fastgd._types import Floats

_is_small = callable_by_hosts(is_small)
_work_shape = callable_by_hosts(work_shape)


class CompiledResult(NamedTuple):
    """What `fit` returns in compiled code. The fields are those of `FitResult`."""

    theta: Floats
    cost: float
    cost_history: Floats
    n_iter: int
    converged: bool


@hosts.implements(fit)
def _compile_fit(
    X: Any,
    y: Any,
    alpha: Any = None,
    iters: Any = None,
    theta0: Any = None,
    fit_intercept: Any = "auto",
    tol: Any = None,
    standardize: Any = False,
    l2: Any = 0.0,
    sample_weight: Any = None,
    on_divergence: Any = "raise",
) -> Callable[..., CompiledResult]:
    """Given the arguments' types, return the function to compile."""
    precision = precision_of(np.dtype(hosts.require_array(X, "X", (1, 2))))
    hosts.require_array(y, "y", (1,))
    for name, kind in (("theta0", theta0), ("sample_weight", sample_weight)):
        if not hosts.is_none(kind):
            hosts.require_array(kind, name, (1,))
    auto = hosts.read_text(fit_intercept, "fit_intercept", ("auto",), or_flag=True) is not None
    stop_on_rise = hosts.read_text(on_divergence, "on_divergence", ("raise", "continue")) == "raise"
    solving = hosts.is_none(alpha)
    to_converge = solving or hosts.is_none(iters) or not hosts.is_none(tol)
    has_start, has_weights = not hosts.is_none(theta0), not hosts.is_none(sample_weight)
    fit_rows = compiled_fit(None if solving else Plain, False)

    def compiled(
        X: Any,
        y: Any,
        alpha: Any = None,
        iters: Any = None,
        theta0: Any = None,
        fit_intercept: Any = "auto",
        tol: Any = None,
        standardize: Any = False,
        l2: Any = 0.0,
        sample_weight: Any = None,
        on_divergence: Any = "raise",
    ) -> CompiledResult:
        matrix = np.atleast_2d(np.asarray(X, np.float64).T).T
        m, n = matrix.shape
        intercept = AUTO if auto else ADDED if fit_intercept else NO_INTERCEPT
        cap, goal = _number_or(iters, DESCENT_CAP), _number_or(tol, DEFAULT_TOL)
        start, w = _vector(theta0), _vector(sample_weight)
        suitable = (
            m * n > 0
            and _is_small(m, n)
            and len(y) == m
            and 0 <= l2 < math.inf
            and 0 <= goal < math.inf
            and 0 < _number_or(alpha, 1.0) < math.inf
            and 1 <= cap <= SMALL_STEPS
            and cap == int(cap)
            and (not has_start or (len(start) > 0 and not solving))
            and (not has_weights or _are_plain_weights(w, m))
        )
        if suitable:
            theta, history = np.empty(1 + n), np.empty(2 if solving else 1 + int(cap))
            targets, work = np.atleast_2d(np.asarray(y, np.float64)), np.zeros(_work_shape(n))
            solver: Any
            if solving:
                solver = Solution(intercept, float(l2), np.full(n if precision else 0, precision))
            else:
                flags = int(to_converge), int(stop_on_rise), int(standardize != 0)
                rate = _number_or(alpha, 0.0)
                solver = Descent(intercept, float(l2), rate, goal, *flags, start, None, Plain())
            status, steps, cost, kind = fit_rows(matrix, targets, w, solver, work, theta, history)
            if status == CONVERGED or (status == PAUSED and not to_converge):
                costs = history[1:] if steps == len(history) - 1 else history[1 : 1 + steps].copy()
                theta = theta[0 if kind == ADDED else 1 :]
                return CompiledResult(theta, cost, costs, steps, status == CONVERGED)
        options = alpha, iters, theta0, intercept, tol, standardize, l2, sample_weight, stop_on_rise
        return _leave_compiled_code(X, y, options)

    return compiled


@callable_by_hosts
def _number_or(value: Any, default: float) -> float:
    return float(default) if value is None else float(value)


@callable_by_hosts
def _vector(values: Any) -> Floats:
    return np.empty(0) if values is None else values.astype(np.float64)


@callable_by_hosts
def _are_plain_weights(w: Floats, m: int) -> bool:
    """Whether they are valid, and need no scaling."""
    total = 0.0
    for weight in w:
        if not (weight == 0 or 1 / WEIGHT_RANGE < weight < WEIGHT_RANGE):
            return False
        total += weight
    return len(w) == m and total > 0


@callable_by_hosts
def _leave_compiled_code(X: Any, y: Any, options: tuple[Any, ...]) -> CompiledResult:
    with objmode(theta="f8[::1]", cost="f8", costs="f8[::1]", steps="intp", converged="b1"):
        theta, cost, costs, steps, converged = _fit_in_python(X, y, *options)
    return CompiledResult(theta, cost, costs, steps, converged)


def _fit_in_python(
    X: Any,
    y: Any,
    alpha: Any,
    iters: Any,
    theta0: Any,
    intercept: int,
    tol: Any,
    standardize: Any,
    l2: Any,
    sample_weight: Any,
    stop_on_rise: bool,
) -> tuple[Any, ...]:
    """Call `fit`. Numba would lose an exception in a parallel loop, so there it becomes NaN."""
    parallel = hosts.inside_prange()
    try:
        result = fit(
            X,
            y,
            alpha,
            iters,
            theta0=theta0,
            fit_intercept="auto" if intercept == AUTO else intercept == ADDED,
            tol=tol,
            standardize=standardize,
            l2=l2,
            sample_weight=sample_weight,
            on_divergence="raise" if stop_on_rise else "continue",
            threads=1 if parallel else None,
        )
    except Exception as error:
        if not parallel:
            raise
        with contextlib.suppress(RuntimeWarning):  # if warnings are errors, that would be lost too
            warnings.warn(f"A fit inside prange is NaN: {error}", RuntimeWarning, stacklevel=1)
        n = math.prod(X.shape[1:])
        ones = intercept == AUTO and X.size and (X.reshape(len(X), n)[:, 0] == 1).all()
        size = n if ones or intercept == NO_INTERCEPT else 1 + n
        return np.full(size, np.nan), np.nan, np.empty(0), 0, False
    return (
        result.theta.copy(),
        result.cost,
        result.cost_history.copy(),
        result.n_iter,
        result.converged,
    )
