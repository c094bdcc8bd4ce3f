"""Predictions and errors for arrays so small that NumPy is done before a pass could be set up.

Nothing here warns of overflow or NaN. The caller finds those in the sums that are returned.
"""

import contextvars
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._data.conversion.arrays import FLOAT64
from fastgd._kernels.intercept import add_intercept
from fastgd._types import Floats

# Beyond these sizes OpenBLAS shares a product among threads, which changes its bits.
_MOST_NUMBERS = 450_000  # in a matrix; from about here a kernel is also worth calling
_LONGEST_DOT = 10_000
_ROW_OVERHEAD = 8  # NumPy's work for each row takes about as long as that for so many numbers

# NumPy keeps its error settings in a context variable. Running in a copy of this context is like
# ``with np.errstate(all="ignore")``, which by itself would take as long as the arithmetic.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")


def is_small(X: Any) -> bool:
    """Whether a matrix of any kind is small enough for this module."""
    return bool(X.size + _ROW_OVERHEAD * X.shape[0] <= _MOST_NUMBERS)


def are_plain(X: Any, y: Any) -> bool:
    """Whether they are small float64 arrays of the same length, and y is flat."""
    if not (type(X) is type(y) is np.ndarray and X.dtype is y.dtype is FLOAT64):
        return False
    return 1 <= X.ndim <= 2 and y.shape == X.shape[:1] and X.size > 0 and is_small(X)


def quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    """``function(*arguments)``, without NumPy's warnings."""
    return _QUIET.copy().run(function, *arguments)


def predictions(X: Any, coef: Floats, intercept: Any) -> tuple[Floats, float]:
    """``X @ coef + intercept``, and a number that is finite only if all of that is."""
    return _QUIET.copy().run(_predictions, X, coef, intercept)


def plain_predictions(X: Any, coef: Floats, intercept: Any) -> Floats | None:
    """The predictions for a small float64 array of the right shape, if finite, or else None."""
    if type(X) is np.ndarray and X.dtype is FLOAT64 and coef.ndim == 1:
        if X.ndim == 1:
            X = X[:, None]
        if X.shape[1:] == coef.shape and is_small(X):
            values = _QUIET.copy().run(X.dot, coef)
            return values if add_intercept(values, intercept) else None
    return None


def mean_squared_error(X: Floats, y: Floats, coef: Floats, intercept: float) -> float:
    """For one target. X may be flat."""
    return _QUIET.copy().run(_mean_squared_error, X, y, coef, intercept)


def mean_and_variance(y: Floats) -> tuple[float, float]:
    return _QUIET.copy().run(_mean_and_variance, y)


def _predictions(X: Any, coef: Floats, intercept: Any) -> tuple[Floats, float]:
    values = X.dot(coef)
    values += intercept
    return values, values.sum()


def _mean_squared_error(X: Floats, y: Floats, coef: Floats, intercept: float) -> float:
    residuals = intercept - y  # both may be huge, so they cancel before the products are added
    residuals += X.reshape(len(y), -1).dot(coef)
    return _mean_square(residuals)


def _mean_and_variance(y: Floats) -> tuple[float, float]:
    mean = float(np.add.reduce(y)) / len(y)
    return mean, _mean_square(y - mean)


def _mean_square(values: Floats) -> float:
    if len(values) <= _LONGEST_DOT:
        return float(values.dot(values)) / len(values)
    return float(np.einsum("i,i", values, values)) / len(values)
