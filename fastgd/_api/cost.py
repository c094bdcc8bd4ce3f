"""J itself, at parameters of the caller's choice."""

import math
from typing import Any, Literal

import numpy as np

from fastgd._api.options import read_objective, read_threads, read_wanted, require_threshold
from fastgd._data import products
from fastgd._data.conversion.arrays import as_numbers, counted
from fastgd._data.opening import Input, open_data
from fastgd._objective.objective import Objective
from fastgd._solvers import evaluation, reading
from fastgd._solvers.plane import planes
from fastgd._types import Floats, Numbers, PerTarget


def cost(  # type: ignore[type-var]  # PerTarget comes from the caller's annotation
    X: Any,
    y: Any,
    theta: Any,
    *,
    fit_intercept: bool | Literal["auto"] = "auto",
    l2: float = 0.0,
    l1: float = 0.0,
    scale_penalty: bool = False,
    huber: float | None = None,
    sample_weight: Any = None,
    missing: Literal["raise", "drop"] = "raise",
    threads: int | None = None,
) -> PerTarget:
    """Return J at ``theta``, for the same options of `fit`.

    Given a stack of them, such as a result's ``path``, return J at each, from one read of the data.

    Examples
    --------
    >>> cost([1, 2], [3, 5], [0, 0])
    8.5
    >>> cost([1, 2], [3, 5], [[0, 0], [0, 2], [1, 2]])
    array([8.5, 0.5, 0. ])
    """
    objective = _read(fit_intercept, l2, l1, scale_penalty, huber)
    if (
        sample_weight is None
        and threads is None
        and missing == "raise"
        and huber is None
        and objective.has_plain_penalty
        and products.are_plain(X, y)
    ):
        value: Any = evaluation.small_cost(X, y, as_numbers(theta, "theta"), objective)
        if value < math.inf:
            return value
    given = open_data(X, y, sample_weight, read_threads(threads), read_wanted(objective, missing))
    theta = as_numbers(theta, "theta")
    if theta.ndim > 1 and _is_stack(theta, given):
        return evaluation.measure_stack(given, theta, objective)  # type: ignore[return-value]
    return evaluation.measure(given, theta, objective, with_gradient=False)[0]


def cost_and_gradient(
    X: Any,
    y: Any,
    theta: Any,
    *,
    fit_intercept: bool | Literal["auto"] = "auto",
    l2: float = 0.0,
    l1: float = 0.0,
    scale_penalty: bool = False,
    huber: float | None = None,
    sample_weight: Any = None,
    missing: Literal["raise", "drop"] = "raise",
    threads: int | None = None,
) -> tuple[PerTarget, Floats]:
    """Return J and its gradient at ``theta`` from one pass, for the same options of `fit`.

    The pair suits ``scipy.optimize.minimize(..., jac=True)``. The lasso penalty adds nothing to the
    gradient of a slope that is 0.

    Examples
    --------
    >>> cost_and_gradient([1, 2], [3, 5], [0, 0])
    (8.5, array([-4. , -6.5]))
    """
    objective = _read(fit_intercept, l2, l1, scale_penalty, huber)
    given = open_data(X, y, sample_weight, read_threads(threads), read_wanted(objective, missing))
    return evaluation.measure(given, theta, objective, with_gradient=True)


def cost_surface(
    X: Any,
    y: Any,
    theta0_values: Any,
    theta1_values: Any,
    *,
    fit_intercept: bool | Literal["auto"] = "auto",
    l2: float = 0.0,
    l1: float = 0.0,
    scale_penalty: bool = False,
    huber: float | None = None,
    sample_weight: Any = None,
    missing: Literal["raise", "drop"] = "raise",
    threads: int | None = None,
) -> Floats:
    """Return ``J[i, j]`` at ``(theta0_values[i], theta1_values[j])``, from one read of the data.

    The problem must have two parameters, such as an intercept and one feature.

    Examples
    --------
    >>> cost_surface([1, 2], [3, 5], [0, 1], [0, 1, 2]).round(9)
    array([[8.5 , 3.25, 0.5 ],
           [5.  , 1.25, 0.  ]])
    """
    first, second = _axis(theta0_values, "theta0_values"), _axis(theta1_values, "theta1_values")
    objective = _read(fit_intercept, l2, l1, scale_penalty, huber)
    given = open_data(X, y, sample_weight, read_threads(threads), read_wanted(objective, missing))
    data = reading.read_rows(given) if huber else reading.read(given)
    n = data.source.n
    if (
        n > 2
        or n + evaluation.layout_of(data.columns, objective, data.source.starts_with_ones()).added
        != 2
    ):
        raise ValueError(
            "A cost surface needs exactly two parameters, such as an intercept and one feature, "
            f"but X has {counted(n, 'column')}. Pass one column, and leave fit_intercept as it is."
        )
    surfaces = [plane.cost(first[:, None], second) for plane in planes(data, objective, (0, 1))]
    return surfaces[0] if data.columns.flat else np.stack(surfaces, -1)


def _read(fit_intercept: Any, l2: Any, l1: Any, scale_penalty: Any, huber: Any) -> Objective:
    objective = read_objective(fit_intercept, l2, False, l1, scale_penalty, huber)
    require_threshold(objective, "a cost needs")
    return objective


def _is_stack(theta: Numbers, given: Input) -> bool:
    """Whether it has one more axis than a result's theta. One column is a single θ if it can be."""
    if theta.ndim == 2 and theta.shape[1] == 1 and given.columns.flat:
        return given.columns.n == 1 and len(theta) > 2
    return theta.ndim == (2 if given.columns.flat else 3)


def _axis(values: Any, name: str) -> Floats:
    axis = np.atleast_1d(as_numbers(values, name)).astype(float)
    if axis.ndim != 1 or not np.isfinite(axis).all():
        raise ValueError(
            f"{name} must be a flat list of finite values, such as np.linspace(-1, 1, 100), "
            f"not a grid or NaN. Its shape is {axis.shape}."
        )
    return axis
