"""How many steps or passes an algorithm will need, from what is known of the Hessian's spectrum."""

import bisect
import math

import numpy as np

from fastgd._data.sources.source import Source
from fastgd._objective.objective import Objective
from fastgd._solvers.conjugate_gradients import SMALLEST_REDUCTION
from fastgd._types import EPS, TINY

_E_FOLDS = 30.0  # by which the error of the Krylov route's polynomial has to fall
_SMALL_SPACE = 8  # dimensions, which even an easy run needs
_SAMPLE_ROWS = 64


def plain_spectrum(source: Source, objective: Objective) -> tuple[float, float]:
    """Where the Hessian's eigenvalues would be if the columns were independent and of one scale.

    This is the Marchenko–Pastur interval, and the best case for the Krylov route.
    """
    variance = 1.0
    if not objective.standardize:
        variance = source.typical_variance()
    root = math.sqrt(source.n / source.m)
    return variance * (1 - root) ** 2, variance * (1 + root) ** 2


def steps_to_converge(low: float, high: float, alpha: float, tol: float) -> float:
    """The steps in which descent reduces a gradient by ``tol``, for eigenvalues in this range."""
    rate = max(abs(1 - alpha * low), abs(1 - alpha * high))
    return math.log(tol) / math.log(rate) if 0 < rate < 1 and tol < 1 else math.inf


def krylov_size(low: float, high: float, alpha: float, steps: int, momentum: float) -> int:
    """The degree of a polynomial that matches ``(1 − αλ)ᵗ`` for ``low ≤ λ ≤ high``."""
    low = max(low, 0.0)
    if not low < high < math.inf:  # nothing is known
        return min(steps, _SMALL_SPACE)
    # The Chebyshev coefficients of exp(−αtλ) are Bessel functions, which fall by this many e-folds.
    # In the long run, momentum acts as a larger rate.
    z = min(alpha * (high - low), 2.0) / (1 - momentum) * steps / 2 + TINY

    def e_folds(degree: int) -> float:
        return degree * math.asinh(degree / z) - math.hypot(degree, z) + z

    size = bisect.bisect_left(range(steps), _E_FOLDS, key=e_folds)
    # However long the run, the space need only hold the minimum, as for conjugate gradients.
    if low > 0:
        size = min(size, math.ceil(_E_FOLDS / 2 / math.atanh(math.sqrt(low / high) * (1 - EPS))))
    return size


def likely_passes(source: Source, tol: float) -> float:
    """Forecast the passes of conjugate gradients, from the variance of the Hessian's eigenvalues.

    That variance shows in the dot products of a few standardised rows, which vary more the more
    the columns correlate. Each step reduces the error by about its square root.
    """
    m, n = source.m, source.n
    sample = source.sample(slice(None, None, m // _SAMPLE_ROWS + 1))
    if sample is None:
        return math.inf
    with np.errstate(all="ignore"):  # the data has not been checked yet
        rows = sample.X - sample.X.mean(axis=0, dtype=float)
        rows /= np.where(rows.any(axis=0), np.sqrt(np.einsum("ij,ij->j", rows, rows)), 1)
        products = np.einsum("ij,kj->ik", rows, rows)[np.triu_indices(len(rows), 1)]
        mean_square = products.var() * len(rows) ** 2 / n  # of the eigenvalues
    variance = mean_square * m / n if m < n else max(mean_square - 1, 0) + n / m
    if not 0 < variance < 1:
        return math.inf
    return 4 + 2 * math.log(max(tol, SMALLEST_REDUCTION)) / math.log(variance)
