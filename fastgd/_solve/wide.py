"""Direct solvers that hold an m × m matrix, for dense data with more columns than rows.

With Z the weighted, centred columns, the slopes move by ``S Zᵀ a``, where a solves a system in
``Z S Zᵀ + l2``. S standardises the columns, or is 1 under a penalty, which is in X's units.
"""

from typing import Any

import numpy as np

from fastgd._inputs.options import DEFAULT_TOL
from fastgd._kernels.steps import Point
from fastgd._linalg import Inverse, invert, norm, slices
from fastgd._solve.newton import newton
from fastgd._solve.standard import Standard, Step, Steps
from fastgd._sources.dense import Dense
from fastgd._types import Floats


def by_row_products(standard: Standard, start: Point) -> Steps:
    """Invert the products of the rows, if they are well resolved."""
    source, shares = _rows(standard)
    rows = slice(1, 1 + source.m)
    matrix = source.row_products(standard.problem.shift, _units(standard) ** 2)[rows, rows]
    typical = float((matrix.diagonal() * shares**2).mean()) or 1.0
    # Centring and rows of no weight leave null directions that no residual has a part in.
    matrix += typical * standard.intercept
    diagonal = matrix.diagonal() * shares**2 + standard.l2 + typical * (shares == 0)
    inverse = invert(matrix, shares, diagonal)
    del matrix
    if inverse is not None and (amplification := typical * inverse.trace) < 1 / standard.resolved:
        yield from _refine(standard, start, inverse, amplification)


def by_row_triangle(standard: Standard, start: Point) -> Steps:
    """Factor the rows themselves, which keeps twice the digits and takes far longer."""
    (source, shares), units, problem = _rows(standard), _units(standard), standard.problem
    upper: Any = np.empty((0, source.m))
    for columns in slices(source.n, source.m):
        block = source.take(slice(None), columns)
        if problem.shift is not None:
            block = block - problem.shift[columns] - problem.mean[columns]
        block = (block * shares[:, None] * units[columns]).T
        upper = np.linalg.qr(np.vstack([upper, block]), mode="r")
    _, values, right = np.linalg.svd(upper, full_matrices=False)
    typical_direction = np.full((1, source.n), source.n**-0.5)
    kept = values > standard.null_below(typical_direction, values[0])
    root = right[kept] / np.sqrt(values[kept] ** 2 + standard.l2)[:, None]
    yield from _refine(
        standard, start, Inverse.from_root(root), values[0] / values[kept].min(initial=np.inf)
    )


def _rows(standard: Standard) -> tuple[Dense, Floats]:
    """The source, and what each of its rows is multiplied by in Z."""
    assert isinstance(standard.source, Dense)
    return standard.source, np.sqrt(standard.source.shares())


def _units(standard: Standard) -> Floats:
    return (standard.unit > 0).astype(float) if standard.l2 else standard.unit


def _refine(standard: Standard, start: Point, inverse: Inverse, amplification: float) -> Steps:
    source, shares = _rows(standard)
    shift, scale = standard.problem.shift, _units(standard) ** 2 * standard.spread
    amounts = np.zeros((source.k, source.m))

    def step_from(point: Point) -> Floats:
        residuals = source.predict(point.theta, shift)[0] - source.y
        residuals[:, shares == 0] = 0  # they may have overflowed
        gaps = (standard.bias(point)[:, None] - residuals) * shares - standard.l2 * amounts
        change = inverse.apply(gaps)
        amounts[:] += change
        return source.combine(change * shares, shift) * scale

    goal = DEFAULT_TOL * (norm(standard.gradient(standard.level)) + standard.target_size)
    for step in newton(standard, start, step_from, amplification):
        if step.final:  # small columns can be lost beside large ones, so ask the data
            point = standard.evaluate(step.theta)
            if (norm(standard.gradient(point)) <= goal).all():
                yield Step(step.theta, standard.cost(point), True)
            return
        yield step
