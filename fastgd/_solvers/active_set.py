"""The lasso on nearly dependent columns, by an active-set method on the data's R factor.

Beside huge slopes that cancel, a gradient from the Gram matrix is lost in rounding, and a duality
gap then vouches for nothing. Here the residuals come from projections, and keep their digits.
"""

import numpy as np

from fastgd._data.linalg import invert
from fastgd._data.sources.r_factor import RFactor
from fastgd._types import EPS, Floats

_TRUSTED = 1e-7  # of the slopes' total size: a larger threshold is far above a gradient's rounding
_WELL_CONDITIONED = 1e8  # the largest trace of the inverse Hessian at which no slope can be huge
_SINGULAR = 512 * EPS
_ROUNDING = 64 * EPS  # of a derivative, as a share of the residuals' norm
_SLACK = 1e-9  # the share of its threshold by which a derivative may exceed that
_UNBOUNDED = 1e-6  # a larger share of the penalty's gradient in the null space is not rounding
_MOST_CHANGES = 10  # to the active set, for each column


def is_in_doubt(hessian: Floats, u: Floats, thresholds: Floats, target_size: float) -> bool:
    """Whether a minimum that was found from this standardised Hessian may be far off."""
    used = thresholds[thresholds > 0]
    if not len(used) or used.min() > _TRUSTED * (target_size + np.abs(u).sum()):
        return False
    inverse = invert(hessian, np.ones(len(u)), 1.0)
    return inverse is None or not inverse.trace < _WELL_CONDITIONED


def least_squares_form(
    factor: RFactor, t: int, intercept: bool, inverse_scale: Floats, curvature: Floats | float
) -> tuple[Floats, Floats]:
    """A and b, such that J's smooth part is ``‖A u − b‖² / 2`` plus a constant."""
    rows = factor.rows if intercept else factor.rows_about_zero()
    A, b = rows[:, factor.k :] * inverse_scale, rows[:, t]
    if np.any(curvature):
        A = np.vstack([A, np.diag(np.sqrt(curvature) * inverse_scale)])
        b = np.append(b, np.zeros(factor.n))
    return A, b


def minimize(A: Floats, b: Floats, thresholds: Floats, u: Floats) -> tuple[Floats, bool]:
    """The minimum of ``‖A u − b‖² / 2 + thresholds @ abs(u)``, and whether it was reached."""
    u, signs = u.copy(), np.sign(u)
    for _ in range(_MOST_CHANGES * len(u)):
        active = np.flatnonzero(signs)
        move, residuals, bounded = _newton_step(
            A[:, active], b, (thresholds * signs)[active], u[active]
        )
        shrinking = np.flatnonzero(move * signs[active] < 0)
        lengths = -u[active[shrinking]] / move[shrinking]
        if len(lengths) and (lengths.min() < 1 or not bounded):
            if not lengths.min():  # the slope that has just come in gains only rounding
                return u, True
            blocking = active[shrinking[lengths.argmin()]]
            u[active] += lengths.min() * move
            u[blocking] = signs[blocking] = 0
            continue
        u[active] += move
        gradient = residuals @ A
        excess = (
            np.abs(gradient) - thresholds * (1 + _SLACK) - _ROUNDING * np.linalg.norm(residuals)
        )
        excess[active] = 0
        if excess.max() <= 0:
            return u, True
        signs[excess.argmax()] = -np.sign(gradient[excess.argmax()])
    return u, False


def _newton_step(A: Floats, b: Floats, slope: Floats, u: Floats) -> tuple[Floats, Floats, bool]:
    """The move to the minimum of ``‖A u − b‖² / 2 + slope @ u``, and the residuals there.

    The last value is false if there is none. The move is then a direction along which it falls.
    """
    left, values, right = np.linalg.svd(A, full_matrices=False)
    kept = values > _SINGULAR * values.max(initial=0)
    left, values, right = left[:, kept], values[kept], right[kept]
    downhill = right.T @ (right @ slope) - slope
    if len(values) < len(u) and np.linalg.norm(downhill) > _UNBOUNDED * np.linalg.norm(slope):
        return downhill, b, False
    fitted = left.T @ b - right @ slope / values
    return right.T @ (fitted / values - right @ u), left @ fitted - b, True
