"""Direct solvers that hold an n × n matrix."""

import numpy as np

from fastgd._condense import condense
from fastgd._kernels.steps import Point
from fastgd._linalg import Inverse, invert, norm, rescale
from fastgd._solve.newton import newton
from fastgd._solve.standard import Standard, Step, Steps
from fastgd._sources.digest import Digest
from fastgd._sources.in_memory import InMemory
from fastgd._types import Floats

RESOLVED = 1e-10  # an eigenvalue of a Gram matrix below this is too close to its rounding
_CLEAR = 1e-5  # and one below this gets mixed into the null directions
_UNINVOLVED = 1e-13  # a column's part in the null directions that is only rounding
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
    if standard.l2 or values[kept][0] < _CLEAR:  # a penalty, however small, decides among them
        return None
    mixtures = np.random.default_rng(0).standard_normal((_PROBES, (~kept).sum()))
    probes = mixtures / norm(mixtures)[:, None] @ vectors[:, ~kept].T
    probes -= inverse.apply(standard.curve(probes)[1])  # removes what eigh's rounding let in
    sizes = np.sqrt(standard.curve(probes)[0])
    return inverse if (sizes <= standard.null_below(probes, np.sqrt(values[-1]))).all() else None


def by_digest(standard: Standard, start: Point) -> Steps:
    """Take the SVD of a digest's rows, which have twice the digits of the covariances."""
    source, k, live = standard.source, standard.source.k, standard.unit > 0
    if isinstance(source, InMemory):
        source = condense(source, standard.problem.full_summary())
    assert isinstance(source, Digest)
    rows = source.rows if standard.intercept else source.rows_about_zero()
    columns, unit = rows[:, k:][:, live] * standard.unit[live], standard.unit[live]
    gaps = rows[:, :k] - rows[:, k:] @ start.theta[:, 1:].T
    left, values, right = np.linalg.svd(columns, full_matrices=len(columns) < len(unit))
    directions = np.zeros((len(values), source.n))
    directions[:, live] = right[: len(values)]
    kept = values > standard.null_below(directions, values.max(initial=0))
    null = np.vstack([right[: len(values)][~kept], right[len(values) :]])
    values, gaps = values[kept], left[:, kept].T @ gaps
    basis = _shortest(directions[kept][:, live], null, unit if standard.l2 else 1.0)
    if standard.l2:  # then the start has no slopes
        system = np.vstack([np.diag(values), np.sqrt(standard.l2) * (basis * unit).T])
        left, values, right = np.linalg.svd(system, full_matrices=False)
        gaps, basis = left[: len(gaps)].T @ gaps, right @ basis
    move = np.zeros((k, source.n))
    move[:, live] = gaps.T / values @ basis
    point = standard.evaluate(standard.move(start, move))
    theta, cost = standard.move(point, np.zeros_like(move)), standard.best_cost(point)
    yield Step(theta, cost, standard.vouches(theta, cost, (values**-2).sum()))


def _shortest(directions: Floats, null: Floats, units: Floats | float) -> Floats:
    """The directions, with whatever of ``null`` added makes them shortest in these ``units``."""
    if not null.size:
        return directions
    # In other units, the rounding in a column that has no part in them could outweigh the rest.
    null = null * (norm(null.T) > _UNINVOLVED)
    return directions - np.linalg.lstsq((null * units).T, (directions * units).T, 0)[0].T @ null
