"""The covariance of the least-squares solution, from the data's R factor.

It is found in *whitened* coordinates: a constant if there is an intercept, and then combinations of
the columns whose weighted mean products make an identity matrix. There the classical covariance is
a multiple of the identity, and the robust one is the weighted mean of ``r² e eᵀ`` over the rows e.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.dataset import DataInMemory
from fastgd._data.linalg import norm, slices
from fastgd._data.sources.in_memory import InMemory
from fastgd._data.sources.r_factor import RFactor
from fastgd._data.tsqr import tsqr
from fastgd._solvers.standardized import StandardizedProblem
from fastgd._types import EPS, Floats, Numbers

_IN_NULL_SPACE = 1e-7  # a smaller share of a unit vector there is only rounding
_NULL_MARGIN = 3  # times the rank's tolerance: how far off a null vector's entries may be
_MOST_NULL_ERROR = 0.01  # a larger entry always counts, however few digits X has
_WHOLE_LEVERAGE = 1 - 1e-10
_SLICE_BYTES = 1 << 25  # of X at a time, so that the second look at it finds it in the cache


class Whitening(NamedTuple):
    """Linear functions of a row, as parameters that multiply ``[1, x - shift]``."""

    shift: Floats  # the columns' means if there is an intercept, and else zeros
    coordinates: Floats  # a row for each whitened coordinate
    null: Floats  # a row for each function that is zero all over the data, on standardised columns

    def mean_row(self, factor: RFactor) -> Floats:
        """The mean of ``[1, x - shift]`` over the factor's rows."""
        high, low = factor.mean[:, 1:]
        return np.append(1, high - self.shift + low)

    def of_parameters(self, rows: Floats) -> Floats:
        """The same functions, as parameters that multiply ``[1, x]``."""
        rows = rows.copy()
        rows[:, 0] -= rows[:, 1:] @ self.shift
        return rows


def whiten(standardized: StandardizedProblem, factor: RFactor) -> tuple[Whitening, Numbers]:
    """The whitening, and which of the intercept and the slopes the data cannot identify."""
    intercept, inverse_scale = standardized.intercept, standardized.inverse_scale
    high, low = factor.mean[:, 1:] * intercept
    rows = factor.rows if intercept else factor.rows_about_zero()
    root, null = _root_and_null(standardized, rows[:, 1:] * inverse_scale)

    # The null space is known only as well as X's values are, and a float32 has few digits.
    error: float = _NULL_MARGIN * standardized.rank_tolerance(null, 1.0).max(initial=0)
    error = min(max(error, _IN_NULL_SPACE), _MOST_NULL_ERROR)
    unknown = np.append(False, (norm(null.T) > error) | (inverse_scale == 0))
    constant = inverse_scale == 0
    constant[0] &= not standardized.problem.layout.ones_column
    if intercept:
        origin = high * inverse_scale * unknown[1:]
        moved = np.abs(null @ origin) > error * (np.abs(null) @ np.abs(origin) + 1)
        unknown[0] = moved.any() or high[constant].any()

    def functions(slopes: Floats) -> Floats:
        return np.column_stack([-slopes @ low, slopes])

    coordinates = functions(root * inverse_scale)
    if intercept:
        coordinates = np.vstack([np.eye(1, 1 + len(high)), coordinates])
    constants = np.zeros((constant.sum(), len(high)))
    constants[np.arange(len(constants)), constant] = 1 / np.where(high, np.abs(high), 1)[constant]
    null = np.vstack([null * inverse_scale * unknown[1:] * (_IN_NULL_SPACE / error), constants])
    return Whitening(high, coordinates, functions(null)), unknown


def _root_and_null(standardized: StandardizedProblem, rows: Floats) -> tuple[Floats, Floats]:
    """B, such that ``B.T @ B`` is the pseudo-inverse of ``rows.T @ rows``, and the null space."""
    varying = standardized.inverse_scale > 0
    upper: Any = np.linalg.qr(rows[:, varying], mode="r")
    count = int(varying.sum())
    root, null = None, np.empty((0, count))
    if len(upper) == count and np.abs(upper.diagonal()).min(initial=1) > EPS:
        root = np.linalg.inv(upper).T
    if root is None or not np.einsum("ij,ij", root, root) < 1 / standardized.resolved:
        _, values, right = np.linalg.svd(upper)
        values = np.pad(values, (0, count - len(values)))
        kept = values > standardized.rank_tolerance(_spread(right, varying), values[0])
        root, null = right[kept] / values[kept, None], right[~kept]
    return _spread(root, varying), _spread(null, varying)


def _spread(rows: Floats, columns: Numbers) -> Floats:
    wide = np.zeros((len(rows), len(columns)))
    wide[:, columns] = rows
    return wide


def spans_constant(standardized: StandardizedProblem, factor: RFactor, rank: int) -> bool:
    """Whether columns without an intercept make one, as a full set of 0/1 columns does."""
    centred = factor.rows[:, 1:] * standardized.inverse_scale
    return len(_root_and_null(standardized, centred)[0]) < rank


def robust_covariance(
    whitening: Whitening, solution: Floats, weight: Fraction, hc3: bool, piece: DataInMemory
) -> tuple[Floats]:
    """A piece's part of the sandwich, in whitened coordinates, over its share of the ``weight``.

    ``solution`` multiplies ``[1, x - shift]``.
    """
    source, (shift, coordinates, _) = piece.source, whitening
    unit = float(Fraction(piece.weight_unit) / weight)
    total = np.zeros((len(coordinates),) * 2)
    for part in _parts(source):
        w = 1.0 if part.w is None else part.w
        sizes = part.predict(solution, shift)[0][0]
        sizes -= part.y[0]
        sizes *= w
        if hc3:
            sizes /= _one_minus_leverage(part, whitening, w * unit)
        if not (largest := max(sizes.max(), -sizes.min())):
            continue
        sizes /= largest
        weighted = part.with_weights(np.square(sizes, out=sizes))
        factor = tsqr(weighted)
        mean = whitening.mean_row(factor)
        rows = np.vstack([factor.rows[:, 1:] @ coordinates[:, 1:].T, coordinates @ mean])
        total += (largest * unit) * (largest / source.weight) * weighted.weight * (rows.T @ rows)
    return (total,)


def _parts(source: InMemory) -> Iterator[InMemory]:
    height = max(source.m * _SLICE_BYTES // source.nbytes, 8 * source.n)
    for top in range(0, source.m, height):
        yield source.cut(slice(top, top + height))


def _one_minus_leverage(source: InMemory, whitening: Whitening, shares: Any) -> Floats:
    leverage = shares * quadratic_form(whitening.coordinates, whitening.shift, source)
    if leverage.max() > _WHOLE_LEVERAGE:
        raise ValueError(
            "errors='hc3' divides by zero, since some row decides a parameter by itself, as the "
            "only row of a level does. Leave such rows out, or use errors='hc1'."
        )
    return 1 - leverage


def quadratic_form(functions: Floats, shift: Floats, source: InMemory) -> Floats:
    """For each row, the sum of the squares of these linear functions of it."""
    sums = np.zeros(source.m)
    for rows in slices(source.m, len(functions)) if len(functions) else ():
        values = source.cut(rows).predict(functions, shift)[0]
        sums[rows] = np.einsum("ti,ti->i", values, values)
    return sums
