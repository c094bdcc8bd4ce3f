"""The linear algebra that solving and condensing share."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastgd._buffers import aligned_zeros, whole_registers
from fastgd._kernels import cholesky
from fastgd._kernels.products import BAND
from fastgd._kernels.target import LANES
from fastgd._types import EPS, Floats

RESOLVED = 1e-10  # an eigenvalue of a Gram matrix below this is too close to its rounding
_LAPACK_UP_TO = 48  # rows: it stays on one thread, and needs no compiling
_COLUMNS_AT_ONCE = 8 * LANES  # before returning to Python, for Ctrl-C
_PROBES = 6  # random vectors: all fall 100 times short of the trace once in 100,000 times


class Inverse(NamedTuple):
    """The inverse of a symmetric matrix."""

    apply: Callable[[Floats], Floats]  # to each row
    trace: float  # exact or estimated: how much it amplifies rounding
    lower: Floats | None = None  # Cholesky's factor of the matrix, in the lower triangle

    @classmethod
    def from_root(cls, root: Floats, lower: Floats | None = None) -> "Inverse":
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


def null_below(directions: Floats, origin: Floats | float, largest: float) -> Floats:
    """How large ``‖Z d‖`` can be from rounding alone: of X's own values, and of our sums.

    Z has standardised columns, whose zeros are at ``origin``, and the norm ``largest``.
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
