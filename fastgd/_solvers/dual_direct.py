"""Direct solvers that hold an m × m matrix, for dense data with more columns than rows.

With Z the weighted, centred columns, the slopes move by ``S Zᵀ a``, where a solves a system in
``Z S Zᵀ + l2``. S standardises the columns or, under a penalty, puts them in its units.
"""

from typing import Any

import numpy as np

from fastgd._data.linalg import Inverse, invert, norm, slices
from fastgd._data.sources.source import DualOperations
from fastgd._objective.objective import Point
from fastgd._solvers.options import DEFAULT_TOL
from fastgd._solvers.refinement import refine
from fastgd._solvers.standardized import StandardizedProblem, Step, Steps
from fastgd._types import Floats


def by_cholesky(standardized: StandardizedProblem, start: Point) -> Steps:
    """Invert the kernel matrix, if its eigenvalues are well resolved."""
    dual, row_weights, units = _dual_terms(standardized)
    rows = slice(1, 1 + len(row_weights))
    matrix = dual.kernel_matrix(standardized.problem.shift, units**2)[rows, rows]
    typical = float((matrix.diagonal() * row_weights**2).mean()) or 1.0
    # Centring, and rows of no weight, make the matrix singular along directions in which the
    # residuals have no part. Adding to the matrix along those leaves the solution as it is.
    if standardized.intercept:
        matrix += typical
    diagonal = matrix.diagonal() * row_weights**2 + standardized.penalty.l2
    diagonal[row_weights == 0] += typical
    inverse = invert(matrix, row_weights, diagonal)
    del matrix
    if inverse is not None and typical * inverse.trace < 1 / standardized.resolved:
        yield from _refine(standardized, start, inverse, typical * inverse.trace)


def by_svd(standardized: StandardizedProblem, start: Point) -> Steps:
    """Take the SVD of Zᵀ's R factor, which keeps twice the digits and takes far longer."""
    dual, row_weights, units = _dual_terms(standardized)
    m, n, shift = standardized.source.m, standardized.source.n, standardized.problem.shift
    upper: Any = np.empty((0, m))
    for columns in slices(n, m):
        block = dual.take(slice(None), columns)
        if shift is not None:
            block = block - shift[columns] - standardized.shifted_mean[columns]
        block = (block * row_weights[:, None] * units[columns]).T
        upper = np.linalg.qr(np.vstack([upper, block]), mode="r")
    _, values, right = np.linalg.svd(upper, full_matrices=False)
    typical_direction = np.full((1, n), n**-0.5)
    # Under a penalty the values are in X's units, in which its dtype's rounding is not known.
    low_precision = standardized.low_precision and not standardized.penalty.l2
    kept = values > standardized.rank_tolerance(
        typical_direction, values[0], with_dtype=low_precision
    )
    if low_precision:
        nonzero = values > standardized.rank_tolerance(
            typical_direction, values[0], with_dtype=False
        )
        residuals = dual.residuals(start.theta, shift) - standardized.mean_residual(start)[:, None]
        projections = right @ np.where(row_weights > 0, residuals * row_weights, 0.0).T
        residual = (projections[~kept] ** 2).sum(axis=0)
        needed = standardized.informative_directions(values, projections, residual, start, kept)
        kept |= nonzero & needed.any(axis=1)
    root = right[kept] / np.sqrt(values[kept] ** 2 + standardized.penalty.l2)[:, None]
    condition = values[0] / values[kept].min(initial=np.inf)
    yield from _refine(standardized, start, Inverse.from_root(root), condition)


def _dual_terms(standardized: StandardizedProblem) -> tuple[DualOperations, Floats, Floats]:
    """The source's dual operations, what each row is multiplied by in Z, and the root of S."""
    dual, units = standardized.source.dual(), standardized.inverse_scale
    assert dual is not None
    if standardized.penalty.l2:
        scales = standardized.penalty.scales
        units = (units > 0) / (1.0 if scales is None else scales)
    return dual, np.sqrt(dual.shares()), units


def _refine(
    standardized: StandardizedProblem, start: Point, inverse: Inverse, amplification: float
) -> Steps:
    dual, row_weights, units = _dual_terms(standardized)
    shift = standardized.problem.shift
    scale = units**2 * standardized.scale
    coefficients = np.zeros((standardized.source.k, len(row_weights)))  # the a so far

    def solve(point: Point) -> Floats:
        residuals = dual.residuals(point.theta, shift)
        residuals[:, row_weights == 0] = 0  # they may have overflowed
        centred = (residuals - standardized.mean_residual(point)[:, None]) * row_weights
        change = inverse.apply(-centred - standardized.penalty.l2 * coefficients)
        coefficients[:] += change
        return dual.combine_rows(change * row_weights, shift) * scale

    first_gradient = norm(standardized.gradient(standardized.constant_model))
    goal = DEFAULT_TOL * (first_gradient + standardized.target_size)
    for step in refine(standardized, start, solve, amplification):
        if step.converged:  # the matrix can lose small columns beside large ones, so check
            point = standardized.evaluate(step.theta)
            if (norm(standardized.gradient(point)) <= goal).all():
                yield Step(step.theta, standardized.cost(point), True)
            return
        yield step
