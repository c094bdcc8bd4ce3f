"""Direct solvers that hold an n × n matrix."""

from typing import NamedTuple

import numpy as np

from fastgd import _memory
from fastgd._condense import condense
from fastgd._kernels.steps import Point
from fastgd._linalg import RESOLVED, Inverse, invert, norm, rescale
from fastgd._solve.newton import newton
from fastgd._solve.standard import Standard, Step, Steps
from fastgd._sources.digest import Digest
from fastgd._sources.in_memory import InMemory
from fastgd._types import EPS, Floats

_CLEAR = 1e-5  # an eigenvalue below this gets mixed into the null directions
_MIXING = 64 * EPS  # a column's part in the null directions that is only rounding
_PROBES = 2  # random directions: one alone could miss by chance


def by_covariance(standard: Standard, start: Point) -> Steps:
    """Invert the Hessian, if its eigenvalues are all either well resolved or exactly zero."""
    inverse = invert(standard.problem.covariance(), standard.unit, 1.0)
    if inverse is None or not inverse.trace < 1 / standard.resolved:
        inverse = _pseudo_inverse(standard)
    if inverse is not None:
        apply, amplification, _ = inverse
        yield from newton(
            standard, start, lambda point: -apply(standard.gradient(point)), amplification
        )


def _pseudo_inverse(standard: Standard) -> Inverse | None:
    """The inverse without the tiny eigenvalues, if the data confirms that they are zeros."""
    values, vectors = np.linalg.eigh(rescale(standard.problem.covariance(), standard.unit, 1.0))
    kept = values > np.maximum(RESOLVED, standard.null_below(vectors.T, 0.0) ** 2)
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
        if source.n > _memory.widest_digest():
            return
        source = condense(source, standard.problem.full_summary())
    assert isinstance(source, Digest)
    rows = source.rows if standard.intercept else source.rows_about_zero()
    gaps = rows[:, :k] - rows[:, k:] @ start.theta[:, 1:].T
    columns = (rows[:, k:] * standard.unit)[:, live]
    system, null = _diagonalise(standard, columns, gaps)
    if standard.l2:  # then the start has no slopes
        system = _penalise(system, null, standard.unit[live], standard.l2)
    else:
        system = system._replace(basis=system.basis - system.basis @ null.T @ null)

    move = np.zeros((k, source.n))
    move[:, live] = system.gaps.T / system.values @ system.basis
    point = standard.evaluate(standard.move(start, move))
    theta, cost = standard.move(point, np.zeros_like(move)), standard.best_cost(point)
    yield Step(theta, cost, standard.vouches(theta, cost, (system.values**-2).sum()))


class _Diagonal(NamedTuple):
    """``‖values * a − gaps‖²``, which is 2 J less a constant, for the move ``a @ basis``."""

    values: Floats
    gaps: Floats
    basis: Floats


def _diagonalise(standard: Standard, columns: Floats, gaps: Floats) -> tuple[_Diagonal, Floats]:
    """The squared error of ``columns @ move − gaps``, and the moves that leave it as it is."""
    left, values, right = np.linalg.svd(columns, full_matrices=len(columns) < columns.shape[1])
    largest, directions = values.max(initial=0), np.zeros((len(right), standard.source.n))
    directions[:, standard.unit > 0] = right
    floors = standard.null_below(directions, largest)
    kept = np.pad(values, (0, len(right) - len(values))) > floors
    values, null = values[kept[: len(values)]], right[~kept]
    # Rounding mixes the weakest direction into the null ones. In other units it would swamp them.
    for rounding in (_MIXING * largest / values.min(initial=np.inf), _MIXING):
        cleaned = null * (norm(null.T) > rounding)
        if (norm(cleaned @ columns.T) <= 2 * floors[~kept]).all() and (norm(cleaned) > 0.99).all():
            null = cleaned
            break
    return _Diagonal(values, (left.T @ gaps)[kept[: len(left.T)]], right[kept]), null


def _penalise(system: _Diagonal, null: Floats, unit: Floats, l2: float) -> _Diagonal:
    """Add ``l2 ‖move * unit‖²``, with each move made as short as the ``null`` ones can make it."""
    values, gaps, basis = system
    if null.size:
        basis = basis - np.linalg.lstsq((null * unit).T, (basis * unit).T, 0)[0].T @ null
    stacked = np.vstack([np.diag(values), np.sqrt(l2) * (basis * unit).T])
    left, values, right = np.linalg.svd(stacked, full_matrices=False)
    return _Diagonal(values, left[: len(gaps)].T @ gaps, right @ basis)
