"""J and its gradient, at the caller's ``theta``."""

import functools
import math
from typing import Any

import numpy as np

from fastgd._data import products
from fastgd._data.conversion.arrays import as_numbers
from fastgd._data.dataset import Columns, Data
from fastgd._data.opening import Input
from fastgd._objective.layout import Layout
from fastgd._objective.loss import Loss
from fastgd._objective.objective import Objective
from fastgd._objective.penalty import Penalty
from fastgd._solvers import reading
from fastgd._types import Floats, Numbers


def small_cost(X: Floats, y: Floats, theta: Numbers, objective: Objective) -> float:
    """J in NumPy. It is not finite if `measure` has to take over, to find out what is wrong."""
    penalty, added = objective.penalty, objective.fit_intercept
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


def measure(given: Input, theta: Any, objective: Objective, with_gradient: bool) -> tuple[Any, Any]:
    """J, and its gradient or None, from one read."""
    theta = as_numbers(theta, "theta")
    loss = objective.loss
    if given.lazy and not _is_scaled(objective):
        # Infer from theta's length whether X starts with ones, and check that in the same pass.
        columns = given.features()
        ones = len(np.atleast_1d(theta)) == columns.n
        parameters = layout_of(columns, objective, ones).to_parameters(theta, "theta")
        on_block = functools.partial(_evaluate_block, parameters, loss, with_gradient)
        value, gradient, share_without_ones = given.average(on_block)
        layout = layout_of(columns, objective, not share_without_ones)
        parameters = layout.to_parameters(theta, "theta")
        penalty = objective.penalty.for_columns(np.ones(layout.n), scaled=False)
    else:
        data = reading.read_rows(given) if objective.huber else reading.read_for_one_pass(given)
        layout = layout_of(data.columns, objective, data.source.starts_with_ones())
        parameters = layout.to_parameters(theta, "theta")
        value, gradient = _evaluate(parameters, loss, with_gradient, data)
        penalty = _penalty_for(data, objective)

    value = layout.per_target(penalty.added_to_cost(value, parameters))
    if not with_gradient:
        return value, None
    return value, layout.to_theta(penalty.added_to_subgradient(gradient, parameters))


def measure_stack(given: Input, stack: Numbers, objective: Objective) -> Floats:
    """J at each θ of a stack."""
    data = (
        reading.read_rows(given) if objective.huber else reading.read_for_costs(given, len(stack))
    )
    layout = layout_of(data.columns, objective, data.source.starts_with_ones())
    parameters = layout.stack_to_parameters(stack, "Each theta")
    penalty = _penalty_for(data, objective)
    costs = np.empty((len(stack), layout.k))
    if not len(stack):
        return costs[:, 0] if layout.flat else costs
    with np.errstate(all="ignore"):  # a path may have been left to diverge
        for t in range(layout.k):
            own = np.ascontiguousarray(parameters[:, t])
            costs[:, t] = penalty.added_to_cost(
                data.source.costs(own, None, objective.loss, t), own
            )
    if not np.isfinite(costs).all():
        data.check_values()
    return costs[:, 0] if layout.flat else costs


def _is_scaled(objective: Objective) -> bool:
    return objective.scale_penalty and not objective.penalty.is_zero


def _penalty_for(data: Data, objective: Objective) -> Penalty:
    """The penalty for the data's columns. If it is scaled, their variances take a pass."""
    if not _is_scaled(objective):
        return objective.penalty.for_columns(np.ones(data.source.n), scaled=False)
    variance = data.statistics(full=False).variance[data.source.k :]
    return objective.penalty.for_columns(variance, scaled=True)


def layout_of(columns: Columns, objective: Objective, starts_with_ones: bool) -> Layout:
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
