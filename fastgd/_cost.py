"""J itself, at parameters of the caller's choice."""

import functools
from typing import Any, Literal

import numpy as np

from fastgd._bowl import Bowl
from fastgd._inputs.arrays import as_numbers
from fastgd._inputs.data import Data
from fastgd._inputs.options import Objective, read_objective, read_threads
from fastgd._large.door import open_data
from fastgd._large.pieces import is_dask, length
from fastgd._layout import Layout
from fastgd._types import Floats


def cost(
    X: Any,
    y: Any,
    theta: Any,
    *,
    fit_intercept: bool | Literal["auto"] = "auto",
    l2: float = 0.0,
    sample_weight: Any = None,
    threads: int | None = None,
) -> Any:
    """Return J at ``theta``, for the same options of `fit`.

    Examples
    --------
    >>> cost([1, 2], [3, 5], [0, 0])
    8.5
    """
    return cost_and_gradient(
        X,
        y,
        theta,
        fit_intercept=fit_intercept,
        l2=l2,
        sample_weight=sample_weight,
        threads=threads,
    )[0]


def cost_and_gradient(
    X: Any,
    y: Any,
    theta: Any,
    *,
    fit_intercept: bool | Literal["auto"] = "auto",
    l2: float = 0.0,
    sample_weight: Any = None,
    threads: int | None = None,
) -> tuple[Any, Floats]:
    """Return J and its gradient at ``theta`` from one pass, for the same options of `fit`.

    The pair suits ``scipy.optimize.minimize(..., jac=True)``.

    Examples
    --------
    >>> cost_and_gradient([1, 2], [3, 5], [0, 0])
    (8.5, array([-4. , -6.5]))
    """
    objective = read_objective(fit_intercept, l2)
    threads = read_threads(threads)
    if any(map(is_dask, (X, y, sample_weight))):
        layout, parameters, value, gradient = _on_blocks(X, y, sample_weight, theta, objective)
    else:
        data = open_data(X, y, sample_weight, threads, method="fused")
        layout = Layout.settle(
            data.columns, objective.fit_intercept, data.source.starts_with_ones()
        )
        parameters = layout.read(theta, "theta")
        value, gradient = _evaluate(parameters, data)
    if objective.l2:
        value += objective.l2 / 2 * (parameters[:, 1:] ** 2).sum(axis=1)
        gradient[:, 1:] += objective.l2 * parameters[:, 1:]
    return layout.per_target(value), layout.write(gradient)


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


def _evaluate(parameters: Floats, data: Data) -> tuple[Floats, Floats]:
    value, gradient = data.source.evaluate(parameters, None)
    if not np.isfinite(value).all():
        data.check_values()
    return value, gradient


def _on_blocks(
    X: Any, y: Any, sample_weight: Any, theta: Any, objective: Objective
) -> tuple[Layout, Floats, Floats, Floats]:
    """In one pass: take ``theta``'s word for whether X starts with ones, and check on the way."""
    from fastgd._large.blocks import Blocks  # noqa: PLC0415 (needs an extra)
    from fastgd._large.scattered import average  # noqa: PLC0415

    blocks = Blocks(X, y, sample_weight)
    settle = functools.partial(Layout.settle, blocks.columns, objective.fit_intercept)
    parameters = settle((length(theta) or 1) == blocks.columns.n).read(theta, "theta")
    value, gradient, others = blocks.reduce(functools.partial(_on_block, parameters), average).value
    layout = settle(not others)
    return layout, layout.read(theta, "theta"), value, gradient


def _on_block(parameters: Floats, block: Data) -> tuple[Any, ...]:
    return *_evaluate(parameters, block), not block.source.starts_with_ones()


def _axis(values: Any, name: str) -> Floats:
    axis = np.atleast_1d(as_numbers(values, name)).astype(float)
    if axis.ndim != 1 or not np.isfinite(axis).all():
        raise ValueError(
            f"{name} must be a flat list of finite values, such as np.linspace(-1, 1, 100), "
            f"not a grid or NaN. Its shape is {axis.shape}."
        )
    return axis
