"""The main entry point."""

import functools
import warnings
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fastgd._api import small
from fastgd._api.errors import ConvergenceWarning, DivergenceError, convergence_remedy
from fastgd._api.options import (
    check_together,
    read_objective,
    read_run_options,
    read_schedule,
    read_stepping,
    read_threads,
    read_wanted,
)
from fastgd._api.result import FitResult, FittedOptions, described
from fastgd._data.conversion.arrays import counted
from fastgd._data.dataset import Data, Wanted
from fastgd._data.opening import are_small_arrays, open_data
from fastgd._objective.objective import Objective
from fastgd._solvers import reading
from fastgd._solvers.descent import descend
from fastgd._solvers.huber.solution import solve_huber
from fastgd._solvers.options import Callback, RunOptions
from fastgd._solvers.small import SmallSolver, choose_solver
from fastgd._solvers.solution import solve
from fastgd._solvers.trace import Run
from fastgd._types import PerTarget


def fit(
    X: Any,
    y: Any,
    alpha: float | ArrayLike | None = None,
    iters: float | None = None,
    *,
    theta0: Any = None,
    fit_intercept: bool | Literal["auto"] = "auto",
    tol: float | None = None,
    standardize: bool = False,
    l2: float = 0.0,
    l1: float = 0.0,
    scale_penalty: bool = False,
    huber: float | Literal["auto"] | None = None,
    momentum: float = 0.0,
    nesterov: bool = False,
    batch_size: int | None = None,
    seed: int = 0,
    sample_weight: Any = None,
    missing: Literal["raise", "drop"] = "raise",
    on_divergence: Literal["raise", "continue"] = "raise",
    record_every: int | None = None,
    callback: Callback | None = None,
    progress: bool = False,
    method: Literal["auto", "fused", "gram", "krylov"] = "auto",
    threads: int | None = None,
) -> FitResult[PerTarget]:
    """Fit a linear model by batch gradient descent.

    With ``alpha``, take the textbook's steps, with no hidden scaling, momentum or early stop::

        J(θ) = Σ wᵢ (θ₀ + xᵢ·θ₁: − yᵢ)² / (2 Σ wᵢ)  +  (l2 / 2) ‖θ₁:‖²  +  l1 ‖θ₁:‖₁
        θ ← θ − alpha ∇J(θ)

    Without it, return the θ that minimises J. If many do, return the one whose slopes are
    nearest to ``theta0``'s once the columns are standardised.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (m, n), or (m,) for one feature
        It may be a memory map, or a Dask array or DataFrame. A table's text or categorical column
        stands for a 0/1 column for each of its levels but the first.
    y : array or table of shape (m,), or (m, k) for k targets
    alpha : float or 1-D array, optional
        The learning rate, or a rate for each step. (In scikit-learn this name is the penalty, which
        here is ``l2``.)
    iters : int, optional
        With ``alpha`` and no ``tol``, exactly this many steps. Otherwise a cap, which is
        100,000 by default, or 10,000 without ``alpha``. With a rate for each step, it is their
        number by default.
    theta0 : array, optional
        The start, laid out as ``theta``. Zero by default.
    fit_intercept : "auto" or bool
        "auto" adds an intercept unless X's first column is all ones. Then that column is the
        intercept: it is never scaled or penalised, and ``theta[0]`` is reported as ``intercept``.
    tol : float, optional
        With ``alpha``, stop when the gradient on standardised columns has fallen to this fraction
        of its size at the best constant model. Without ``alpha``, it bounds the relative error
        of conjugate gradients, and the direct solvers do not use it. It is 1e-8 if ``alpha`` or
        ``iters`` is left out.
    standardize : bool
        Take the steps on z-scored columns: centred, and divided by their weighted standard
        deviation with ddof=0. Without an intercept they are only divided, by their root mean
        square. Results and penalties stay in X's units.
    l2 : float
        The ridge penalty.
    l1 : float
        The lasso penalty. With ``alpha``, each step ends by shrinking the slopes towards 0 by
        ``alpha * l1``. Without it, the minimum has exact zeros, and a duality gap vouches for it.
    scale_penalty : bool
        Penalise the slopes of z-scored columns, as after ``StandardScaler``. Results stay in X's
        units.
    huber : float or "auto", optional
        Use Huber's loss, which is r² / 2 up to this size of residual and linear beyond it, so that
        outliers in y count for less. Without ``alpha``, "auto" fits the threshold too, as 1.35
        times the scale of the residuals.
    momentum : float
    nesterov : bool
        As in ``torch.optim.SGD``: ``v ← momentum v + ∇J``, and then ``θ ← θ − alpha v``, or
        Nesterov's ``θ ← θ − alpha (∇J + momentum v)``.
    batch_size : int, optional
    seed : int
        Take each step on one batch of rows. Each epoch cuts the next ``permutation(m)`` of
        ``np.random.default_rng(seed)`` into batches. ``cost_history`` then holds each batch's J
        before its step, and ``tol`` is tested once an epoch.
    sample_weight : array of shape (m,), optional
    missing : "raise" or "drop"
        "drop" leaves out each row with a NaN or a null in X, y or the weights. The result counts
        them in ``dropped_rows``, and predicts NaN for an incomplete row.
    on_divergence : "raise" or "continue"
    record_every : int, optional
        Keep θ in ``path`` at step 0, at every multiple of this, and at the last step.
    callback : callable, optional
        ``callback(step, theta, cost)`` runs after every ``record_every`` steps, or after every
        step if that is not given. A true return value stops the run at that step. The steps
        themselves may be computed up to a millisecond ahead.
    progress : bool
        Show a progress bar. Needs tqdm.
    method : "auto", "fused", "gram" or "krylov"
        How to compute the same iterates. "fused" reads the data once for each step. "gram" steps
        on its Gram matrix, which takes one read. "krylov" steps in a Krylov space, which takes some
        tens of reads and no matrix. "auto" takes whichever is fastest. Without ``alpha``, "gram"
        solves directly, and the other two are conjugate gradients.
    threads : int, optional
        Use at most this many of Numba's threads. The result does not depend on it.

    Returns
    -------
    FitResult

    Raises
    ------
    DivergenceError
        If the cost rises because ``alpha`` is too large.

    Warns
    -----
    ConvergenceWarning
        If a run that was to converge stops short.

    Examples
    --------
    >>> fit([1, 2, 3], [3, 5, 7], alpha=0.1, iters=100).theta.round(4)
    array([0.9699, 2.0132])
    >>> fit([1, 2, 3], [3, 5, 7]).theta.round(4)
    array([1., 2.])
    """
    schedule = None
    # An array cannot be a cache's key, so a schedule is taken out while the rest is looked up.
    if type(alpha) is np.ndarray and alpha.ndim:
        schedule, alpha, iters = read_schedule(alpha, iters)
    given: tuple[Any, ...] = (
        fit_intercept, l2, l1, scale_penalty, standardize, theta0, missing, threads,
        huber, momentum, nesterov, batch_size, seed,
        alpha, iters, tol, on_divergence, record_every, callback, progress, method,
    )  # fmt: skip
    read = _read_again if _IMMUTABLE.issuperset(map(type, given)) else _read
    objective, options, solver, wanted, threads = read(*given)
    if schedule is not None:
        options = options._replace(schedule=schedule)
        solver = solver and choose_solver(objective, options, theta0)
    if solver and sample_weight is None and not wanted.drop_missing and are_small_arrays(X, y):
        if result := small.fit_arrays(X, y, solver, options):
            return result
        solver = None  # it would decline again
    data = reading.read_for_fit(open_data(X, y, sample_weight, threads, wanted), objective, options)
    if solver and (result := small.fit_small_data(data, solver, options)):
        return result
    return fit_data(data, objective, options, theta0)


def _read(
    fit_intercept: Any,
    l2: Any,
    l1: Any,
    scale_penalty: Any,
    standardize: Any,
    theta0: Any,
    missing: Any,
    threads: Any,
    huber: Any,
    momentum: Any,
    nesterov: Any,
    batch_size: Any,
    seed: Any,
    *run_options: Any,
) -> tuple[Objective, RunOptions, SmallSolver | None, Wanted, int | None]:
    objective = read_objective(fit_intercept, l2, standardize, l1, scale_penalty, huber)
    stepping = read_stepping(momentum, nesterov, batch_size, seed)
    options = read_run_options(*run_options, stepping=stepping)  # type: ignore[misc]
    check_together(objective, options)
    solver = choose_solver(objective, options, theta0)
    return objective, options, solver, read_wanted(objective, missing), read_threads(threads)


# Checking the options takes as long as a small fit, and programs repeat the same ones.
_read_again = functools.lru_cache(typed=True)(_read)
_IMMUTABLE = frozenset({type(None), bool, int, float, np.float64, str})


def fit_data(data: Data, objective: Objective, options: RunOptions, theta0: Any) -> FitResult[Any]:
    """Run the general solvers, and build the result. Any warning points at the caller's caller."""
    solver: Any = descend if options.alpha else solve_huber if objective.huber else solve
    run = solver(data, objective, options, theta0)
    result = as_result(run, objective, options)
    if run.limit is not None:
        raise DivergenceError(run.limit, result, objective.standardize)
    if options.tol is not None and not (run.converged or run.stopped):
        remedy = convergence_remedy(objective, options, result.n_iter == options.iters)
        message = f"The fit had not converged after {counted(result.n_iter, 'step')}. {remedy}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return result


def as_result(run: Run, objective: Objective, options: RunOptions) -> FitResult[Any]:
    problem = run.problem
    layout = problem.layout
    coef, intercept = layout.split(run.theta)
    l2, l1, _ = objective.penalty
    huber: Any = objective.huber
    if run.thresholds is not None and huber == "auto":
        huber = run.thresholds.item() if layout.flat else tuple(run.thresholds.tolist())
    return FitResult(
        theta=run.theta,
        coef=coef,
        intercept=intercept,
        cost=layout.per_target(run.cost),
        cost_history=run.history[:, 0] if layout.flat else run.history,
        n_iter=len(run.history),
        converged=run.converged,
        alpha=options.given_alpha,
        method=run.method,
        path=run.path,
        path_steps=run.path_steps,
        **described(problem.data),
        _objective=FittedOptions(
            layout.intercept,
            l2,
            problem.source.weighted,
            l1,
            objective.scale_penalty,
            huber,
            momentum=options.stepping.momentum,
            nesterov=options.stepping.nesterov,
            batch_size=options.stepping.batch_size,
        ),
    )
