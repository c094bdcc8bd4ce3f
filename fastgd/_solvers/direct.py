"""Direct solvers that hold an n × n matrix."""

from typing import NamedTuple

import numpy as np

from fastgd._data.linalg import RESOLVED, Inverse, invert, norm, rescale
from fastgd._data.tsqr import as_r_factor
from fastgd._objective.objective import Point
from fastgd._solvers.refinement import refine
from fastgd._solvers.standardized import StandardizedProblem, Step, Steps
from fastgd._types import EPS, Floats

_SEPARATED = 1e-5  # rounding mixes the eigenvector of a smaller eigenvalue into the null space
_MIXING = 64 * EPS  # a column's part in the null space that is only rounding
_PROBES = 2  # random null vectors to check against the data; one alone could pass by chance

_SINGLE_ROUNDING = 2.0**-26  # the typical error in a correlation that was multiplied in float32
_SINGLE_TRACE = 2e6  # the largest trace of H's inverse at which that still gains digits quickly
_IN_RANGE = 1e-4  # variances that are further off than this have overflowed or underflowed


def by_cholesky(standardized: StandardizedProblem, start: Point) -> Steps:
    """Solve the normal equations, if H's eigenvalues are all either well resolved or zero."""
    if (inverse := inverse_hessian(standardized)) is not None:
        yield from _refine(standardized, start, inverse, inverse.trace)


def inverse_hessian(standardized: StandardizedProblem) -> Inverse | None:
    inverse = invert(standardized.problem.covariance(), standardized.inverse_scale, 1.0)
    if inverse is None or not inverse.trace < 1 / standardized.resolved:
        return _pseudo_inverse(standardized)
    return inverse


def by_single_cholesky(standardized: StandardizedProblem, start: Point) -> Steps:
    """The same from a float32 Gram matrix, which takes half the time, if H is well conditioned.

    The matrix only speeds the way. The gradients come from float64 passes, and so does the answer.
    """
    scaling, inverse_scale = standardized.problem.scaling, standardized.inverse_scale
    varying = inverse_scale > 0
    with np.errstate(all="ignore"):
        covariance = standardized.source.single_covariance(scaling.intercept * scaling.mean)
    if covariance is None or not np.allclose(
        covariance.diagonal()[varying], scaling.variance[varying], _IN_RANGE, 0
    ):
        return
    inverse = invert(covariance, inverse_scale, 1.0)
    del covariance
    if inverse is not None and inverse.trace < min(1 / standardized.resolved, _SINGLE_TRACE):
        yield from _refine(standardized, start, inverse, inverse.trace * _SINGLE_ROUNDING / EPS)


def _refine(
    standardized: StandardizedProblem, start: Point, inverse: Inverse, amplification: float
) -> Steps:
    def solve(point: Point) -> Floats:
        return -inverse.apply(standardized.gradient(point))

    return refine(standardized, start, solve, amplification)


def _pseudo_inverse(standardized: StandardizedProblem) -> Inverse | None:
    """The inverse without the tiny eigenvalues, if passes over the data confirm they are zeros."""
    hessian = rescale(standardized.problem.covariance(), standardized.inverse_scale, 1.0)
    values, vectors = np.linalg.eigh(hessian)
    kept = values > np.maximum(RESOLVED, standardized.rank_tolerance(vectors.T, 0.0) ** 2)
    inverse = Inverse.from_root((vectors[:, kept] / np.sqrt(values[kept])).T)
    if kept.all():
        return inverse
    # A penalty, however small, decides where in the null space the minimum lies.
    if standardized.penalty.l2 or values[kept][0] < _SEPARATED:
        return None
    mixtures = np.random.default_rng(0).standard_normal((_PROBES, (~kept).sum()))
    probes = mixtures / norm(mixtures)[:, None] @ vectors[:, ~kept].T
    probes -= inverse.apply(standardized.hessian_product(probes)[1])  # corrects eigh's rounding
    sizes = np.sqrt(standardized.hessian_product(probes)[0])
    # Directions that are null only to the rounding of X's type are left for the SVD to judge.
    confirmed = sizes <= standardized.rank_tolerance(probes, np.sqrt(values[-1]), with_dtype=False)
    return inverse if confirmed.all() else None


def by_svd(standardized: StandardizedProblem, start: Point) -> Steps:
    """Take the SVD of the data's R factor, which has twice the digits of the covariances."""
    factor = as_r_factor(standardized.source, standardized.problem.full_statistics())
    if factor is None:
        return
    k = factor.k
    varying = standardized.inverse_scale > 0
    rows = factor.rows if standardized.intercept else factor.rows_about_zero()
    targets = rows[:, :k] - rows[:, k:] @ start.theta[:, 1:].T
    columns = (rows[:, k:] * standardized.inverse_scale)[:, varying]
    system, null = _diagonalise(standardized, columns, targets, factor.unexplained, start)
    if standardized.penalty.l2:  # then `solve` starts from zero slopes
        roots = standardized.inverse_scale * np.sqrt(standardized.penalty.curvature)
        system = _penalise(system, null, roots[varying])
    else:
        system = system._replace(basis=system.basis - system.basis @ null.T @ null)

    move = np.zeros((k, factor.n))
    move[:, varying] = system.targets.T / system.values @ system.basis
    point = standardized.evaluate(standardized.move(start, move))
    theta, cost = standardized.move(point, np.zeros_like(move)), standardized.best_cost(point)
    yield Step(theta, cost, standardized.is_accurate(theta, cost, (system.values**-2).sum()))


class _Diagonal(NamedTuple):
    """A diagonal least-squares problem. For the move ``a @ basis``, and up to a constant::

    2 J = ‖values * a − targets‖²
    """

    values: Floats
    targets: Floats
    basis: Floats


def _diagonalise(
    standardized: StandardizedProblem,
    columns: Floats,
    targets: Floats,
    unexplained: Floats,
    start: Point,
) -> tuple[_Diagonal, Floats]:
    """The truncated SVD of the problem ``columns @ move ≈ targets``, and its null space."""
    left, values, right = np.linalg.svd(columns, full_matrices=len(columns) < columns.shape[1])
    largest = values.max(initial=0)
    directions = np.zeros((len(right), standardized.source.n))
    directions[:, standardized.inverse_scale > 0] = right
    tolerances = standardized.rank_tolerance(directions, largest)
    kept = np.pad(values, (0, len(right) - len(values))) > tolerances
    projections = left.T @ targets  # with a row for each singular value
    if standardized.low_precision:
        count = len(values)
        above = kept[:count]
        exact = standardized.rank_tolerance(directions[:count], largest, with_dtype=False)
        residual = ((targets - left[:, above] @ projections[above]) ** 2).sum(axis=0) + unexplained
        needed = standardized.informative_directions(values, projections, residual, start, above)
        used = above[:, None] | (needed & (values > exact)[:, None])
        projections[~used] = 0
        kept[:count] = used.any(axis=1)
    values, null = values[kept[: len(values)]], right[~kept]
    # Rounding gives every column a tiny part in the null vectors. Back in X's units, that part of
    # a small column could outweigh the true parts, so it is removed if the vectors stay null.
    for rounding in (_MIXING * largest / values.min(initial=np.inf), _MIXING):
        cleaned = null * (norm(null.T) > rounding)
        still_null = (norm(cleaned @ columns.T) <= 2 * tolerances[~kept]).all()
        if still_null and (norm(cleaned) > 0.99).all():
            null = cleaned
            break
    return _Diagonal(values, projections[kept[: len(projections)]], right[kept]), null


def _penalise(system: _Diagonal, null: Floats, roots: Floats) -> _Diagonal:
    """Add the penalty ``‖move * roots‖²``, after minimising it along the ``null`` space."""
    values, targets, basis = system
    if null.size:
        basis = basis - np.linalg.lstsq((null * roots).T, (basis * roots).T, 0)[0].T @ null
    stacked = np.vstack([np.diag(values), (basis * roots).T])
    left, values, right = np.linalg.svd(stacked, full_matrices=False)
    return _Diagonal(values, left[: len(targets)].T @ targets, right @ basis)
