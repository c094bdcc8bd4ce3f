"""Whether a variation in X that is as small as its rounding is information all the same.

In float32, the columns A, B and A + B differ from dependent ones only by rounding, and fitting that
difference gives huge slopes that mean nothing. But the start and end times of short events look the
same, and there the difference is what matters. X alone cannot tell the two apart. The target can,
by a partial F-test, because rounding explains no more of it than a random vector would.
"""

import numpy as np

from fastgd._types import EPS, TINY, Floats, Numbers

# The p-value must be below _LEVEL * partial R² ** _STRICTNESS. Uneven weights and heavy tails make
# the test too generous, so a small effect, which costs little to leave out, needs more evidence.
_LEVEL = 1e-3
_STRICTNESS = 4
_NEARLY_ALL = 0.99  # a partial R² that is accepted even from too few rows to give such a p-value

# If y was computed from the unrounded columns, fitting their rounding explains some of it. That
# takes slopes no larger than the others, so only one that is this many times larger counts.
_LARGE_SLOPE = 2


def is_significant(explained: Floats, residual: Floats, freedom: int, added: int = 1) -> Numbers:
    """Whether ``added`` parameters have ``explained`` enough of the ``residual`` sum of squares.

    The residuals had so many degrees of ``freedom`` before. The partial R² of random columns has a
    beta distribution, whose tail is taken from Chernoff's bound.
    """
    if freedom <= added:
        return np.zeros(explained.shape, bool)
    expected = added / freedom
    r2 = np.clip(explained / (residual + TINY), expected, 1 - EPS)
    log_p = added / 2 * np.log(r2 / expected)
    log_p += (freedom - added) / 2 * np.log((1 - r2) / (1 - expected))
    return (np.exp(log_p) < _LEVEL * r2**_STRICTNESS) | (r2 > _NEARLY_ALL)


def is_informative(
    size: Floats | float, projection: Floats, slope_norm: Floats, residual: Floats, freedom: int
) -> Numbers:
    """Whether y needs a direction along which X has this ``size``, and y this ``projection``."""
    large = np.abs(projection) > _LARGE_SLOPE * slope_norm * size
    return large & is_significant(projection**2, residual, freedom)
