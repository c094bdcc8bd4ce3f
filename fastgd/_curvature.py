"""The extreme eigenvalues of J's Hessian, in the coordinates that descent steps in."""

import math

import numpy as np

from fastgd import _memory
from fastgd._problem import Problem
from fastgd._sources.source import Source
from fastgd._types import EPS, Floats

_MATRIX_UP_TO = 600  # columns: so few always get a matrix and its eigenvalues
_EIGENVALUES_NS = 1 / 12  # times the cube of a matrix's size
_TEN_DIGITS = 1e-5  # of the largest eigenvalue: one above this has ten good digits
_PASSES_FOR_ONE, _PASSES_FOR_BOTH = 50, 200  # roughly, to estimate the largest or both
_ROUNDING = 16 * EPS  # of the largest eigenvalue: anything smaller is zero
_MOST_PASSES = 300
_CHECK_EVERY = 10  # passes
_SETTLED = 1e-9, 1e-3  # how little the largest and smallest estimates may change between checks


def by_matrix(source: Source, *, both: bool) -> bool:
    """Whether a matrix and its eigenvalues beat passes over the data."""
    matrix_ns = source.products_ns() + _EIGENVALUES_NS * source.n**3
    return source.n <= _MATRIX_UP_TO or (
        matrix_ns < (_PASSES_FOR_BOTH if both else _PASSES_FOR_ONE) * source.pass_ns
        and _memory.suits_matrix(source.n, source.nbytes)
    )


def largest_eigenvalue(problem: Problem) -> float:
    """L: descent is stable for rates below 2 / L."""
    if not by_matrix(problem.source, both=False):
        return _lanczos(problem, both=False)[1]
    return float(np.linalg.eigvalsh(_hessian(problem)).max(initial=0))


def extreme_eigenvalues(problem: Problem) -> tuple[float, float]:
    """The smallest, which is 0 if the minimum is not unique, and the largest."""
    source, live = problem.source, problem.rates(1) > 0
    if by_matrix(source, both=True):
        values = np.linalg.eigvalsh(_hessian(problem))
        moving = values[(~live).sum() :]  # the others are zeros, of parameters that are held still
        least, most = float(moving.min(initial=values[-1])), float(values.max(initial=0))
        return least if least > _TEN_DIGITS * most else _smallest(problem), most
    singular = not problem.l2 and (source.m < live.sum() or not problem.variance[live[1:]].all())
    least, most = _lanczos(problem, both=not singular)
    return 0.0 if singular or least < _ROUNDING * most else least, most


def _hessian(problem: Problem) -> Floats:
    n = problem.source.n
    lead = np.concatenate([[1], problem.mean]) * problem.layout.intercept
    hessian = np.outer(lead, lead)
    hessian[1:, 1:] += problem.covariance()
    hessian.flat[n + 2 :: n + 2] += problem.l2
    root = np.sqrt(problem.rates(1))
    hessian *= root
    hessian *= root[:, None]
    return hessian


def _smallest(problem: Problem) -> float:
    """From the inverse, by way of standardised columns, so that units cost no digits."""
    live, intercept = problem.rates(1)[1:] > 0, problem.layout.intercept
    spread = np.sqrt(problem.variance[live] + problem.l2)
    if not spread.all():
        return 0.0
    matrix = problem.covariance()[live][:, live] + problem.l2 * np.eye(len(spread))
    values, vectors = np.linalg.eigh(matrix / spread / spread[:, None])
    if len(values) and values[0] <= _ROUNDING * len(values) * values[-1]:
        return 0.0
    slopes = vectors / np.sqrt(values) / spread[:, None]  # the inverse is root @ root.T
    root = np.zeros((1 + len(spread), 1 + len(spread)))
    root[0] = np.concatenate([[1], -problem.mean[live] @ slopes]) * intercept
    root[1:, 1:] = slopes / np.sqrt(problem.rates(1)[1:][live])[:, None]
    size = np.abs(root).max()
    root /= size
    return float(1 / np.linalg.eigvalsh(root @ root.T)[-1] / size / size)


def _lanczos(problem: Problem, *, both: bool) -> tuple[float, float]:
    """Estimates from inside the spectrum, by one pass over the data for each step."""
    root = np.sqrt(problem.rates(1))
    vector = np.random.default_rng(0).standard_normal(len(root)) * (root > 0)
    vector /= math.sqrt((vector * vector).sum())
    behind, diagonal, beside = np.zeros_like(vector), [], [0.0]
    least = most = math.inf
    for step in range(1, _MOST_PASSES + 1):
        theta = root * vector
        curve = problem.source.evaluate(theta[None], problem.shift, targets=False)[1][0]
        curve[1:] += problem.l2 * theta[1:]
        curve *= root
        diagonal.append((curve * vector).sum())
        curve -= diagonal[-1] * vector + beside[-1] * behind
        beside.append(math.sqrt((curve * curve).sum()))
        exhausted = beside[-1] <= _ROUNDING * max(diagonal)
        if exhausted or step % _CHECK_EVERY == 0:
            values = np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside[1:-1], -1))
            settled = math.isclose(values[-1], most, rel_tol=_SETTLED[0]) and (
                not both or math.isclose(values[0], least, rel_tol=_SETTLED[1])
            )
            least, most = float(values[0]), float(values[-1])
            if exhausted or settled:
                break
        behind, vector = vector, curve / beside[-1]
    return least, most
