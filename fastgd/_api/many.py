"""A fit for each group of rows, or for each window."""

import warnings
from typing import Any, Literal

import numpy as np

from fastgd._api.coding import Coding
from fastgd._api.errors import ConvergenceWarning, convergence_remedy
from fastgd._api.fits import Fits, listed
from fastgd._api.options import (
    read_count,
    read_objective,
    read_run_options,
    read_threads,
    read_wanted,
)
from fastgd._data.conversion import tables
from fastgd._data.conversion.arrays import as_numbers
from fastgd._data.conversion.labels import encode
from fastgd._data.conversion.matrices import check_lengths
from fastgd._data.dataset import DataInMemory
from fastgd._data.opening import open_dense
from fastgd._kernels.loop import CONVERGED, PAUSED
from fastgd._kernels.small.accumulators import DIVERGED
from fastgd._objective.layout import Layout
from fastgd._objective.objective import Objective
from fastgd._solvers.groups import Groups
from fastgd._solvers.many import fit_each
from fastgd._solvers.options import SOLVER_CAP, TO_SOLUTION, RunOptions
from fastgd._solvers.windows import Windows
from fastgd._types import Numbers


def fit_groups(
    X: Any,
    y: Any,
    groups: Any,
    alpha: float | None = None,
    iters: float | None = None,
    *,
    theta0: Any = None,
    fit_intercept: bool | Literal["auto"] = "auto",
    tol: float | None = None,
    standardize: bool = False,
    l2: float = 0.0,
    l1: float = 0.0,
    scale_penalty: bool = False,
    sample_weight: Any = None,
    missing: Literal["raise", "drop"] = "raise",
    threads: int | None = None,
) -> Fits:
    """Fit a model to each group of rows, as `fit` would with the same options.

    Parameters
    ----------
    X, y : arrays or tables in memory
    groups : array or column of shape (m,)
        Each row's key: a number, text, a date or a category. The rows may be in any order.
    fit_intercept : "auto" or bool
        "auto" is settled once, by whether the first column of the whole of X is all ones.

    Returns
    -------
    Fits

    Warns
    -----
    ConvergenceWarning
        Once, with the keys of the groups that diverged, which are NaN, or that stopped short.

    Examples
    --------
    >>> fits = fit_groups([1, 1, 2, 2], [3, 0, 5, -1], ["a", "b", "a", "b"])
    >>> fits.keys.tolist(), fits.theta.round(9).tolist()
    (['a', 'b'], [[1.0, 2.0], [1.0, -1.0]])
    """
    objective = read_objective(fit_intercept, l2, standardize, l1, scale_penalty)
    options, wanted = read_run_options(alpha, iters, tol), read_wanted(objective, missing)
    data = open_dense(X, y, sample_weight, read_threads(threads), wanted, "fit_groups")
    tables.check_pairing(X=X, y=y, sample_weight=sample_weight, groups=groups)
    labels = encode(tables.only_column(groups, "groups"), "groups")
    check_lengths(data.source.m, len(labels.codes), names=("groups",))
    return _fit(data, Groups(labels, data.source), "group", objective, options, theta0)


def fit_rolling(
    X: Any,
    y: Any,
    window: int | None,
    *,
    min_rows: int | None = None,
    fit_intercept: bool | Literal["auto"] = "auto",
    l2: float = 0.0,
    l1: float = 0.0,
    scale_penalty: bool = False,
    sample_weight: Any = None,
    missing: Literal["raise", "drop"] = "raise",
    threads: int | None = None,
) -> Fits:
    """Find the least-squares solution for the window that ends at each row, as `fit` would.

    Parameters
    ----------
    X, y : arrays or tables in memory
    window : int or None
        How many rows each window has, including the one at which it ends. With None, it has all
        the rows so far.
    min_rows : int, optional
        A window with fewer rows is NaN. Rows of weight 0 count, and those that ``missing="drop"``
        leaves out do not. By default, only the first windows, which are shorter, are NaN.
    fit_intercept : "auto" or bool
        "auto" is settled once, by whether the first column of the whole of X is all ones.

    Returns
    -------
    Fits

    Examples
    --------
    >>> fit_rolling([0, 1, 2, 3], [0, 1, 4, 9], 2).coef.round(9).ravel()
    array([nan,  1.,  3.,  5.])
    """
    objective = read_objective(fit_intercept, l2, False, l1, scale_penalty)
    if window is not None:
        window = read_count("window", window, least=1)
    if min_rows is not None:
        min_rows = read_count("min_rows", min_rows, least=1)
    elif window is None:
        min_rows = 1
    if window and min_rows and min_rows > window:
        raise ValueError(
            f"min_rows={min_rows} is more than window={window}. Lower it, or leave it out."
        )
    wanted = read_wanted(objective, missing)
    data = open_dense(X, y, sample_weight, read_threads(threads), wanted, "fit_rolling")
    windows = Windows(window or data.source.m, min_rows, data.source)
    return _fit(data, windows, "window", objective, TO_SOLUTION, None)


def _fit(
    data: DataInMemory,
    sets: Groups | Windows,
    noun: str,
    objective: Objective,
    options: RunOptions,
    theta0: Any,
) -> Fits:
    n, k, flat = data.columns[:3]
    ones = objective.fit_intercept is None and data.checked(data.source.starts_with_ones)
    layout = Layout.of(n, k, flat, objective.fit_intercept, ones)
    starts: Any = [None] * k
    if theta0 is not None:
        starts = layout.to_theta(layout.to_parameters(as_numbers(theta0, "theta0"), "theta0"))
        starts = starts.reshape(-1, k).T

    results = [
        fit_each(data.target(t), sets, layout, objective, options, starts[t]) for t in range(k)
    ]
    parameters, cost, status = (
        results[0] if flat else (np.stack(parts, -1) for parts in zip(*results, strict=True))
    )
    status = status.reshape(len(status), k)
    _warn(sets.keys, noun, status, objective, options)

    theta = parameters if layout.added else parameters[:, 1:]
    coef, intercept = parameters[:, 1:], theta[:, 0]
    if not layout.added:
        zeros = np.where(np.isnan(cost), np.nan, 0.0)
        if layout.ones_column:
            coef = coef.copy()
            coef[:, 0] = zeros
        else:
            intercept = zeros
    return Fits(
        sets.keys,
        theta,
        coef,
        intercept,
        cost,
        sets.counts,
        (status == CONVERGED).all(axis=1),
        data.columns.feature_names,
        data.source.dropped_rows,
        Coding.of(data),
    )


def _warn(
    keys: Numbers, noun: str, status: Numbers, objective: Objective, options: RunOptions
) -> None:
    """Name the fits that diverged or stopped short, in one warning that points at the caller."""
    sentences = []
    if len(diverged := keys[(status == DIVERGED).any(axis=1)]):
        sentences.append(
            f"The fit is NaN for {listed(diverged, noun)}, where alpha={options.alpha:.4g} "
            "diverges. Lower it, pass standardize=True, or leave it out to get the solution."
        )
    if options.tol is not None and len(short := keys[(status == PAUSED).any(axis=1)]):
        limited = options.iters < SOLVER_CAP  # the fits' own counts of steps are not kept
        remedy = convergence_remedy(objective, options, limited)
        sentences.append(f"The fit had not converged for {listed(short, noun)}. {remedy}")
    if sentences:
        warnings.warn(" ".join(sentences), ConvergenceWarning, stacklevel=4)
