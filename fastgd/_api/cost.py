"""J itself, at parameters of the caller's choice."""

import functools
import math
from typing import Any, Literal

import numpy as np

from fastgd._api.options import read_objective, read_threads, read_wanted, require_threshold
from fastgd._data import products
from fastgd._data.conversion.arrays import as_numbers, counted
from fastgd._data.dataset import Columns, Data
from fastgd._data.opening import Input, open_data
from fastgd._objective.layout import Layout
from fastgd._objective.loss import Loss
from fastgd._objective.objective import Objective
from fastgd._solvers import reading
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
        value: Any = _small_cost(X, y, as_numbers(theta, "theta"), objective)
        if value < math.inf:
            return value
    given = open_data(X, y, sample_weight, read_threads(threads), read_wanted(objective, missing))
    theta = as_numbers(theta, "theta")
    if theta.ndim > 1 and _is_stack(theta, given):
        return _measure_stack(given, theta, objective)  # type: ignore[return-value]
    return _measure(given, theta, objective, with_gradient=False)[0]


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
    return _measure(given, theta, objective, with_gradient=True)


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
    if n > 2 or n + _layout(data.columns, objective, data.source.starts_with_ones()).added != 2:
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


def _small_cost(X: Floats, y: Floats, theta: Numbers, objective: Objective) -> float:
    """J in NumPy. It is not finite if `_measure` has to take over, to find out what is wrong."""
    penalty, added = objective[:2]
    ones = (
        added is None and X.item(0) == 1 and not np.count_nonzero(X.reshape(len(y), -1)[:, 0] != 1)
    )
    added = added is not False and not ones
    if theta.shape != (X.size // len(y) + added,):
        return math.nan
    intercept = theta.item(0) if added or ones else 0.0
    coef = theta[1:] if added else theta
    if ones:
        coef = theta.copy()
        coef[0] = 0
    value = products.mean_squared_error(X, y, coef, intercept) / 2
    return value + float(products.quietly(penalty.value, coef).sum()) if penalty.l2 else value


def _measure(
    given: Input, theta: Any, objective: Objective, with_gradient: bool
) -> tuple[Any, Any]:
    theta = as_numbers(theta, "theta")
    scaled = objective.scale_penalty and any(objective.penalty[:2])
    loss = objective.loss
    if given.lazy and not scaled:
        # Infer from theta's length whether X starts with ones, and check that in the same pass.
        columns = given.features()
        ones = len(np.atleast_1d(theta)) == columns.n
        parameters = _layout(columns, objective, ones).to_parameters(theta, "theta")
        on_block = functools.partial(_evaluate_block, parameters, loss, with_gradient)
        value, gradient, share_without_ones = given.average(on_block)
        layout = _layout(columns, objective, not share_without_ones)
        parameters = layout.to_parameters(theta, "theta")
    else:
        data = reading.read_rows(given) if objective.huber else reading.read_for_one_pass(given)
        layout = _layout(data.columns, objective, data.source.starts_with_ones())
        parameters = layout.to_parameters(theta, "theta")
        value, gradient = _evaluate(parameters, loss, with_gradient, data)

    variance = data.statistics(full=False).variance[layout.k :] if scaled else np.ones(layout.n)
    penalty = objective.penalty.for_columns(variance, scaled=scaled)
    value = layout.per_target(penalty.added_to_cost(value, parameters))
    if not with_gradient:
        return value, None
    gradient = penalty.added_to_gradient(gradient, parameters)
    if penalty.l1:
        gradient[:, 1:] += penalty.thresholds * np.sign(parameters[:, 1:])
    return value, layout.to_theta(gradient)


def _is_stack(theta: Numbers, given: Input) -> bool:
    """Whether it has one more axis than a result's theta. One column is a single θ if it can be."""
    if theta.ndim == 2 and theta.shape[1] == 1 and given.columns.flat:
        return given.columns.n == 1 and len(theta) > 2
    return theta.ndim == (2 if given.columns.flat else 3)


def _measure_stack(given: Input, stack: Numbers, objective: Objective) -> Floats:
    data = (
        reading.read_rows(given) if objective.huber else reading.read_for_costs(given, len(stack))
    )
    layout = _layout(data.columns, objective, data.source.starts_with_ones())
    parameters = layout.stack_to_parameters(stack, "Each theta")
    scaled = objective.scale_penalty and any(objective.penalty[:2])
    variance = data.statistics(full=False).variance[layout.k :] if scaled else np.ones(layout.n)
    penalty = objective.penalty.for_columns(variance, scaled=scaled)
    costs = np.empty((len(stack), layout.k))
    with np.errstate(all="ignore"):  # a path may have been left to diverge
        for t in range(layout.k if len(stack) else 0):
            own = np.ascontiguousarray(parameters[:, t])
            costs[:, t] = penalty.added_to_cost(
                data.source.costs(own, None, objective.loss, t), own
            )
    if not np.isfinite(costs).all():
        data.check_values()
    return costs[:, 0] if layout.flat else costs


def _layout(columns: Columns, objective: Objective, starts_with_ones: bool) -> Layout:
    return Layout.of(columns.n, columns.k, columns.flat, objective.fit_intercept, starts_with_ones)


def _evaluate(
    parameters: Floats, loss: Loss, with_gradient: bool, data: Data
) -> tuple[Floats, Any]:
    gradient: Floats | float = 0.0
    if with_gradient:
        value, gradient = data.source.evaluate(parameters, None, loss=loss)
    else:
        value = data.source.cost(parameters, loss)
    if not math.isfinite(sum(value.tolist())):
        data.check_values()
    return value, gradient


def _evaluate_block(
    parameters: Floats, loss: Loss, with_gradient: bool, block: Data
) -> tuple[Any, ...]:
    return *_evaluate(parameters, loss, with_gradient, block), not block.source.starts_with_ones()


def _axis(values: Any, name: str) -> Floats:
    axis = np.atleast_1d(as_numbers(values, name)).astype(float)
    if axis.ndim != 1 or not np.isfinite(axis).all():
        raise ValueError(
            f"{name} must be a flat list of finite values, such as np.linspace(-1, 1, 100), "
            f"not a grid or NaN. Its shape is {axis.shape}."
        )
    return axis
