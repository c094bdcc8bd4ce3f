"""The linear algebra that TSQR and the solvers share."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastgd._kernels import cholesky
from fastgd._kernels.gram import BAND
from fastgd._runtime.buffers import aligned_zeros, whole_registers
from fastgd._runtime.target import LANES
from fastgd._types import EPS, Floats

RESOLVED = 1e-10  # an eigenvalue of a Gram matrix below this is too close to its rounding
_LAPACK_UP_TO = 48  # rows; so small a matrix keeps LAPACK on one thread, and spares compiling
_COLUMNS_AT_ONCE = 8 * LANES  # to factor before returning to Python, for Ctrl-C
# Random vectors for Hutchinson's estimate of a trace. With this many, the chance that it is a
# hundred times too small is 1e-5.
_PROBES = 6


class Inverse(NamedTuple):
    """The inverse of a symmetric matrix."""

    apply: Callable[[Floats], Floats]  # to each row
    trace: float  # exact or estimated: how much it amplifies rounding
    lower: Floats | None = None  # Cholesky's factor of the matrix, in the lower triangle

    @classmethod
    def from_root(cls, root: Floats, lower: Floats | None = None) -> Inverse:
        """``root.T @ root``"""
        return cls(lambda rows: rows @ root.T @ root, float(np.einsum("ij,ij", root, root)), lower)


def invert(matrix: Floats, scale: Floats, diagonal: Floats | float) -> Inverse | None:
    """Invert ``scale[:, None] * matrix * scale`` with a new diagonal, if positive definite."""
    size = len(matrix)
    if size <= _LAPACK_UP_TO:
        try:
            lower: Any = np.linalg.cholesky(rescale(matrix, scale, diagonal))
            return Inverse.from_root(np.linalg.inv(lower), lower)
        except np.linalg.LinAlgError:
            return None

    width = whole_registers(size) | LANES  # an odd count keeps the rows in different cache sets
    lower = aligned_zeros(width + LANES + BAND, width)
    rescale(matrix, scale, diagonal, lower[:size, :size])
    for start in range(0, size, _COLUMNS_AT_ONCE):
        if not cholesky.factor_columns(lower, size, start, min(start + _COLUMNS_AT_ONCE, size)):
            return None

    def apply(rows: Floats) -> Floats:
        padded = np.zeros((len(rows), width))
        padded[:, :size] = rows
        cholesky.substitute(lower, size, padded)
        return padded[:, :size]

    probes = np.random.default_rng(0).standard_normal((_PROBES, size))
    trace = float(np.einsum("ij,ij", apply(probes), probes)) / _PROBES
    return Inverse(apply, trace, lower[:size, :size])


def rescale(
    matrix: Floats, scale: Floats, diagonal: Floats | float, out: Floats | None = None
) -> Floats:
    """``scale[:, None] * matrix * scale``, with a new diagonal."""
    out = np.multiply(matrix, scale, out=out)
    out *= scale[:, None]
    out.flat[:: len(out) + 1] = diagonal
    return out


def rank_tolerance(directions: Floats, origin: Floats | float, largest: float) -> Floats:
    """For each direction d, how large ``‖Z d‖`` can be from float64's rounding alone.

    Z holds the standardised columns, and ``largest`` is its norm. ``origin`` is the columns' means
    in those units: values far from zero were rounded more coarsely when they were stored.
    """
    return EPS * (8 * norm(directions * origin) + 512 * largest)


def dot(a: Floats, b: Floats) -> Floats:
    """The dot product of each pair of rows, without waking the BLAS library's threads."""
    return np.einsum("tj,tj->t", a, b)


def norm(a: Floats) -> Floats:
    return np.sqrt(dot(a, a))


def slices(length: int, width: int) -> Iterable[slice]:
    """Cut ``length`` rows into blocks that are worth a factorisation each."""
    height = max(2 * width, (1 << 17) // width)
    return (slice(top, top + height) for top in range(0, length, height))
