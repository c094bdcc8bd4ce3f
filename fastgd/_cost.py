"""J itself, at parameters of the caller's choice."""

import functools
import math
from typing import Any, Literal

import numpy as np

from fastgd._bowl import Bowl
from fastgd._inputs.arrays import as_numbers
from fastgd._inputs.data import Data
from fastgd._inputs.options import Objective, read_objective, read_threads
from fastgd._large.pieces import any_dask, length
from fastgd._large.route import open_data, open_in_place
from fastgd._layout import Layout
from fastgd._types import Floats, PerTarget


def cost(  # type: ignore[type-var]  # PerTarget comes from the caller's annotation
    X: Any,
    y: Any,
    theta: Any,
    *,
    fit_intercept: bool | Literal["auto"] = "auto",
    l2: float = 0.0,
    sample_weight: Any = None,
    threads: int | None = None,
) -> PerTarget:
    """Return J at ``theta``, for the same options of `fit`.

    Examples
    --------
    >>> cost([1, 2], [3, 5], [0, 0])
    8.5
    """
    objective = read_objective(fit_intercept, l2)
    return _measure(X, y, sample_weight, theta, objective, threads, with_gradient=False)[0]


def cost_and_gradient(
    X: Any,
    y: Any,
    theta: Any,
    *,
    fit_intercept: bool | Literal["auto"] = "auto",
    l2: float = 0.0,
    sample_weight: Any = None,
    threads: int | None = None,
) -> tuple[PerTarget, Floats]:
    """Return J and its gradient at ``theta`` from one pass, for the same options of `fit`.

    The pair suits ``scipy.optimize.minimize(..., jac=True)``.

    Examples
    --------
    >>> cost_and_gradient([1, 2], [3, 5], [0, 0])
    (8.5, array([-4. , -6.5]))
    """
    objective = read_objective(fit_intercept, l2)
    return _measure(X, y, sample_weight, theta, objective, threads, with_gradient=True)


def cost_surface(
    X: Any,
    y: Any,
    theta0_values: Any,
    theta1_values: Any,
    *,
    fit_intercept: bool | Literal["auto"] = "auto",
    l2: float = 0.0,
    sample_weight: Any = None,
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
    data = open_data(X, y, sample_weight, read_threads(threads))
    surface = Bowl.of(data, read_objective(fit_intercept, l2))(first[:, None], second)
    return surface[..., 0] if data.columns.flat else surface


def _measure(
    X: Any, y: Any, w: Any, theta: Any, objective: Objective, threads: Any, with_gradient: bool
) -> tuple[Any, Any]:
    threads = read_threads(threads)
    if any_dask(X, y, w):
        layout, value, gradient = _on_blocks(X, y, w, theta, objective, with_gradient)
        parameters = layout.read(theta, "theta")
    else:
        data = open_in_place(X, y, w, threads)
        ones = data.source.starts_with_ones()
        layout = Layout.settle(data.columns, objective.fit_intercept, ones)
        parameters = layout.read(theta, "theta")
        value, gradient = _evaluate(parameters, with_gradient, data)
    if objective.l2:
        value += objective.l2 / 2 * (parameters[:, 1:] ** 2).sum(axis=1)
    if not with_gradient:
        return layout.per_target(value), None
    if objective.l2:
        gradient[:, 1:] += objective.l2 * parameters[:, 1:]
    return layout.per_target(value), layout.write(gradient)


def _evaluate(parameters: Floats, with_gradient: bool, data: Data) -> tuple[Floats, Any]:
    source = data.source
    value, gradient = (
        source.evaluate(parameters, None) if with_gradient else (source.cost(parameters), 0.0)
    )
    if not math.isfinite(sum(value.tolist())):
        data.check_values()
    return value, gradient


def _on_blocks(
    X: Any, y: Any, w: Any, theta: Any, objective: Objective, with_gradient: bool
) -> tuple[Layout, Floats, Any]:
    """In one pass: take ``theta``'s word for whether X starts with ones, and check on the way."""
    from fastgd._large.blocks import Blocks  # noqa: PLC0415 (needs an extra)
    from fastgd._large.scattered import average  # noqa: PLC0415

    blocks = Blocks(X, y, w)
    settle = functools.partial(Layout.settle, blocks.columns, objective.fit_intercept)
    adds_no_intercept = (length(theta) or 1) == blocks.columns.n
    parameters = settle(adds_no_intercept).read(theta, "theta")
    on_block = functools.partial(_on_block, parameters, with_gradient)
    value, gradient, others = blocks.reduce(on_block, average).value
    return settle(not others), value, gradient


def _on_block(parameters: Floats, with_gradient: bool, block: Data) -> tuple[Any, ...]:
    return *_evaluate(parameters, with_gradient, block), not block.source.starts_with_ones()


def _axis(values: Any, name: str) -> Floats:
    axis = np.atleast_1d(as_numbers(values, name)).astype(float)
    if axis.ndim != 1 or not np.isfinite(axis).all():
        raise ValueError(
            f"{name} must be a flat list of finite values, such as np.linspace(-1, 1, 100), "
            f"not a grid or NaN. Its shape is {axis.shape}."
        )
    return axis
