"""The extreme eigenvalues of J's Hessian, in the coordinates that descent steps in."""

import math

import numpy as np

from fastgd._objective.scaling import column_scales
from fastgd._solvers.lanczos import Lanczos, ShiftedHessian
from fastgd._solvers.planner import eigenvalues_by_matrix
from fastgd._solvers.problem import Problem
from fastgd._types import EPS, Floats

_TEN_DIGITS = 1e-5  # of the largest eigenvalue: one above this has ten good digits
_ROUNDING = 16 * EPS  # of the largest eigenvalue: anything smaller is zero
_MOST_PASSES = 300
_CHECK_EVERY = 10  # passes
_LARGEST_SETTLED, _SMALLEST_SETTLED = 1e-9, 1e-3  # relative changes between checks


def largest_eigenvalue(problem: Problem) -> float:
    """L: descent is stable for rates below 2 / L."""
    if not eigenvalues_by_matrix(problem.source, both=False):
        return _lanczos(problem, both=False)[1]
    return float(np.linalg.eigvalsh(_hessian(problem)).max(initial=0))


def extreme_eigenvalues(problem: Problem) -> tuple[float, float]:
    """The smallest, which is 0 if the minimum is not unique, and the largest."""
    source, free = problem.source, problem.rates(1) > 0
    if eigenvalues_by_matrix(source, both=True):
        values = np.linalg.eigvalsh(_hessian(problem))
        of_free = values[(~free).sum() :]  # each parameter that is held still gave a zero
        least, most = float(of_free.min(initial=values[-1])), float(values.max(initial=0))
        return least if least > _TEN_DIGITS * most else _smallest(problem), most
    has_constant = not problem.scaling.variance[free[1:]].all()
    singular = not problem.penalty.l2 and (source.m < free.sum() or has_constant)
    least, most = _lanczos(problem, both=not singular)
    return 0.0 if singular or least < _ROUNDING * most else least, most


def _hessian(problem: Problem) -> Floats:
    n = problem.source.n
    hessian = np.zeros((1 + n, 1 + n))
    if problem.layout.intercept:
        mean = np.append(1, problem.scaling.shifted_mean)
        np.outer(mean, mean, out=hessian)
    hessian[1:, 1:] += problem.covariance()
    hessian.flat[n + 2 :: n + 2] += problem.penalty.curvature
    root = np.sqrt(problem.rates(1))
    hessian *= root
    hessian *= root[:, None]
    return hessian


def _smallest(problem: Problem) -> float:
    """One over the inverse's largest eigenvalue.

    The inverse is found on standardised columns, so that X's units cost no digits.
    """
    rates = problem.rates(1)[1:]
    free = rates > 0
    curvature = np.broadcast_to(problem.penalty.curvature, len(rates))[free]
    scale, _ = column_scales(problem.scaling.variance[free], curvature)
    if not scale.all():
        return 0.0
    matrix = problem.covariance()[free][:, free] + curvature * np.eye(len(scale))
    values, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
    if len(values) and values[0] <= _ROUNDING * len(values) * values[-1]:
        return 0.0
    slopes = vectors / np.sqrt(values) / scale[:, None]
    root = np.zeros((1 + len(scale), 1 + len(scale)))  # the inverse is root @ root.T
    if problem.layout.intercept:
        root[0] = np.append(1, -problem.scaling.shifted_mean[free] @ slopes)
    root[1:, 1:] = slopes / np.sqrt(rates[free])[:, None]
    size = np.abs(root).max()
    root /= size
    return float(1 / np.linalg.eigvalsh(root @ root.T)[-1] / size / size)


def _lanczos(problem: Problem, *, both: bool) -> tuple[float, float]:
    """The extreme Ritz values, which lie inside the spectrum. Each step takes one pass."""
    hessian = ShiftedHessian(problem)
    start = np.random.default_rng(0).standard_normal((1, len(hessian.root)))
    start[:, hessian.root == 0] = 0
    lanczos = Lanczos(hessian, start)
    diagonal, subdiagonal = [], []
    least = most = math.inf
    for step in range(1, _MOST_PASSES + 1):
        found = lanczos.advance()
        diagonal.append(found.diagonal[0] - hessian.shift)
        subdiagonal.append(found.subdiagonal[0])
        exhausted = abs(subdiagonal[-1]) <= _ROUNDING * (hessian.shift + max(diagonal))
        if exhausted or step % _CHECK_EVERY == 0:
            values = np.linalg.eigvalsh(np.diag(diagonal) + np.diag(subdiagonal[:-1], -1))
            settled = math.isclose(values[-1], most, rel_tol=_LARGEST_SETTLED) and (
                not both or math.isclose(values[0], least, rel_tol=_SMALLEST_SETTLED)
            )
            least, most = float(values[0]), float(values[-1])
            if exhausted or settled:
                break
    return least, most
