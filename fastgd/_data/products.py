"""Predictions and errors for arrays so small that NumPy is done before a kernel could be set up.

Nothing here warns of overflow or NaN. The caller finds those in the sums that are returned.
"""

import contextvars
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from fastgd._types import Floats

MOST_ROWS = 10_000  # OpenBLAS shares a longer dot product among threads, which changes its bits

Function = TypeVar("Function", bound=Callable[..., Any])

_QUIET = contextvars.Context()  # NumPy keeps its error settings in a context variable
_QUIET.run(np.seterr, all="ignore")


def _quietly(function: Function) -> Function:
    """Like ``np.errstate(all="ignore")`` as a decorator, which takes as long as these functions."""

    @functools.wraps(function)
    def quiet(*arguments: Any) -> Any:
        return _QUIET.copy().run(function, *arguments)

    return cast(Function, quiet)


@_quietly
def predictions(X: Any, coef: Floats, intercept: Any) -> tuple[Floats, float]:
    """``X @ coef + intercept``, and a number that is finite only if all of that is."""
    values = X.dot(coef)
    values += intercept
    flat = values if values.ndim == 1 else values.ravel("K")
    return values, flat.dot(flat)


@_quietly
def mean_squared_error(X: Floats, y: Floats, coef: Floats, intercept: float) -> float:
    """For one target. The intercept and y may both be huge, so they cancel first."""
    residuals = intercept - y
    residuals += X.reshape(len(y), -1).dot(coef)
    return float(residuals.dot(residuals)) / len(y)


@_quietly
def mean_and_variance(y: Floats) -> tuple[float, float]:
    mean = float(np.add.reduce(y)) / len(y)
    deviations = y - mean
    return mean, float(deviations.dot(deviations)) / len(y)
