"""From a Gram matrix to means and covariances, and from those to the gradient at zero slopes.

These are short jobs. They are compiled because a small fit could not afford NumPy's overhead.
"""

from fastgd._objective.objective import Point
from fastgd._objective.scaling import Scaling, squared_scale
from fastgd._runtime.jit import kernel
from fastgd._runtime.target import LANES
from fastgd._types import EPS, Floats

# The rows of a table of moments, which has a column for each of [1, y, X]. SHIFT is what was
# subtracted before multiplying, and OFFSET is the mean of what was left.
SHIFT, OFFSET, MEAN, VARIANCE = range(4)
MOMENT_ROWS = 4

_FAR = 256  # (mean − shift)² / variance beyond which the sums have lost too many digits
_HUGE = 1e290  # a square above this leaves no room for sums of squares
_TINY = 1e-280  # a variance below this is made of products that underflow
_UNCORRELATED = 1e-6  # the least that a gradient is compared with, as a share of y's scale


@kernel
def centre(gram: Floats, rows: int, moments: Floats) -> tuple[bool, bool, int]:
    """Turn the first ``rows`` rows of a Gram matrix into covariances, and fill in ``moments``::

        offset = gram[0] / gram[0, 0]
        gram[1:rows, 1:] = (gram / gram[0, 0] - np.outer(offset, offset))[1:rows, 1:]

    It reads the upper triangle and writes both. On entry, ``moments`` holds the shifts and, for
    the columns from ``rows`` on, their sums of squares in place of their variances. A variance
    that is only the rounding of the mean becomes 0.

    Returns whether all is finite, whether any shift was far from its column's mean, and the
    first column whose squares underflow, or 0.
    """
    share = 1 / gram[0, 0]
    width = moments.shape[1]
    for j in range(1, width):
        moments[OFFSET, j] = gram[0, j] * share
    for left in range(0, width, LANES):  # in strips, so that the transposed writes stay in cache
        right = left + LANES if left + LANES < width else width
        for i in range(1, right if right < rows else rows):
            for j in range(left if left > i else i, right):
                gram[i, j] = gram[i, j] * share - moments[OFFSET, i] * moments[OFFSET, j]
                if j < rows:
                    gram[j, i] = gram[i, j]

    finite, far = True, False
    underflow = 0
    for j in range(1, width):
        offset = moments[OFFSET, j]
        moments[MEAN, j] = mean = moments[SHIFT, j] + offset
        variance = gram[j, j] if j < rows else moments[VARIANCE, j] * share - offset * offset
        finite &= variance + mean * mean < _HUGE
        far |= offset * offset > _FAR * variance
        # A column that underflows still shows that it varies, in its mean or its product with y.
        tiny = variance < _TINY and EPS * EPS * mean * mean < _TINY
        if tiny and not underflow and (offset != 0 or gram[1, j] != 0):
            underflow = j
        moments[VARIANCE, j] = variance if variance > 4 * EPS * EPS * mean * mean else 0.0
    return finite, far, underflow


@kernel
def mirror(matrix: Floats, size: int) -> None:
    """Copy the upper triangle of ``matrix[:size, :size]`` to the lower."""
    for left in range(0, size, LANES):
        for i in range(left + 1, size):
            for j in range(left, min(left + LANES, i)):
                matrix[i, j] = matrix[j, i]


@kernel
def fill_scaling(
    moments: Floats, standardize: bool, ones_column: bool, scaling: Scaling, rates: Floats
) -> None:
    """Fill in the scaling of X's columns, and each parameter's learning rate for ``alpha = 1``.

    With ``standardize``, the rates amount to a step on z-scored columns, which are shifted by their
    means if there is an intercept. A constant column cannot be z-scored, and keeps a rate of 1.
    A rate of 0 holds a parameter still.
    """
    intercept, means, shifted_means, variances = scaling
    head = moments.shape[1] - len(means)
    rates[0] = intercept
    for j in range(len(means)):
        means[j] = shifted_means[j] = mean = moments[MEAN, head + j]
        if standardize and intercept:  # what is left is the mean's rounding error
            shifted_means[j] = moments[SHIFT, head + j] - mean + moments[OFFSET, head + j]
        variances[j] = variance = moments[VARIANCE, head + j] + (1 - intercept) * mean * mean
        rates[1 + j] = 1 / variance if standardize and variance > 0 else 1.0
    if ones_column:
        rates[1] = 0.0  # the intercept stands in for this column's slope


@kernel
def evaluate_constant_model(
    scaling: Scaling, moments: Floats, cross: Floats, point: Point, reference: Floats
) -> None:
    """Fill in the squared error and its gradient at a point whose slopes are zero::

        mean_residual = point.theta[t, 0] - mean(y[t])
        point.cost[t] = (var(y[t]) + mean_residual**2) / 2
        point.gradient[t] = [mean_residual, *(mean_residual * scaling.shifted_mean - cross[t])]
        reference[t] = (cross[t] ** 2 / scaling.variance).sum()

    The reference, which ``tol`` is relative to, is the squared norm of the standardised gradient
    when every prediction is the mean of y. It has a floor, for a y that no column correlates with.
    """
    for t in range(len(reference)):
        mean_residual = point.theta[t, 0] - moments[SHIFT, 1 + t] - moments[OFFSET, 1 + t]
        point.cost[t] = (moments[VARIANCE, 1 + t] + mean_residual * mean_residual) / 2
        point.gradient[t, 0] = mean_residual
        square = 0.0
        for j in range(len(scaling.mean)):
            point.gradient[t, 1 + j] = mean_residual * scaling.shifted_mean[j] - cross[t, j]
            square += (
                cross[t, j] / squared_scale(scaling.variance[j], scaling.mean[j]) * cross[t, j]
            )
        floor = (
            _UNCORRELATED
            * _UNCORRELATED
            * squared_scale(moments[VARIANCE, 1 + t], moments[MEAN, 1 + t])
        )
        reference[t] = square if square > floor else floor
