"""Direct solvers that hold an n × n matrix."""

import numpy as np

from fastgd._condense import condense
from fastgd._factor import Inverse, invert, norm, rescale
from fastgd._kernels.steps import Point
from fastgd._solve.newton import newton
from fastgd._solve.standard import Standard, Step, Steps
from fastgd._sources.digest import Digest
from fastgd._sources.in_memory import InMemory

RESOLVED = 1e-10  # an eigenvalue of a Gram matrix below this is too close to its rounding
_PROBES = 2  # random directions: one alone could miss by chance


def by_covariance(standard: Standard, start: Point) -> Steps:
    """Invert the Hessian, if its eigenvalues are all either well resolved or exactly zero."""
    inverse = invert(standard.problem.covariance(), standard.unit, 1.0)
    if inverse is None or not inverse.trace < 1 / RESOLVED:
        inverse = _pseudo_inverse(standard)
    if inverse is not None:
        apply, amplification, _ = inverse
        yield from newton(
            standard, start, lambda point: -apply(standard.gradient(point)), amplification
        )


def _pseudo_inverse(standard: Standard) -> Inverse | None:
    """The inverse without the tiny eigenvalues, if the data confirms that they are zeros."""
    values, vectors = np.linalg.eigh(rescale(standard.problem.covariance(), standard.unit, 1.0))
    kept = values > RESOLVED
    inverse = Inverse.from_root((vectors[:, kept] / np.sqrt(values[kept])).T)
    if kept.all():
        return inverse
    mixtures = np.random.default_rng(0).standard_normal((_PROBES, (~kept).sum()))
    probes = mixtures / norm(mixtures)[:, None] @ vectors[:, ~kept].T
    probes -= inverse.apply(standard.curve(probes)[1])  # removes what eigh's rounding let in
    sizes = np.sqrt(standard.curve(probes)[0])
    return inverse if (sizes <= standard.null_below(probes, np.sqrt(values[-1]))).all() else None


def by_digest(standard: Standard, start: Point) -> Steps:
    """Take the SVD of a digest's rows, which have twice the digits of the covariances."""
    source, k, slopes = standard.source, standard.source.k, start.theta[:, 1:]
    if isinstance(source, InMemory):
        source = condense(source, standard.problem.full_summary())
    assert isinstance(source, Digest)
    rows = source.rows if standard.intercept else source.rows_about_zero()
    columns, gaps = rows[:, k:] * standard.unit, rows[:, :k] - rows[:, k:] @ slopes.T
    if standard.l2:
        root = np.sqrt(standard.l2)
        columns = np.vstack([columns, np.diag(root * standard.unit)])
        gaps = np.vstack([gaps, -root * slopes.T])
    left, values, right = np.linalg.svd(columns, full_matrices=False)
    kept = values > standard.null_below(right, values[0])
    move = (gaps.T @ left[:, kept] / values[kept]) @ right[kept]
    point = standard.evaluate(standard.move(start, move))
    theta, cost = standard.move(point, np.zeros_like(move)), standard.best_cost(point)
    yield Step(theta, cost, standard.vouches(theta, cost, (values[kept] ** -2).sum()))
