"""Whether a variation in X that is as small as its rounding is information all the same.

In float32, the columns A, B and A + B differ from dependent ones only by rounding, and fitting that
difference gives huge slopes that mean nothing. But the start and end times of short events look the
same, and there the difference is what matters. X alone cannot tell the two apart. The target can,
because rounding explains no more of it than any random vector would.
"""

import numpy as np

from fastgd._types import EPS, Floats, Numbers

_NEARLY_ALL = 0.99  # a share that is accepted even from too few rows to rule out chance
_SIGNIFICANCE = 1e-3  # the chance at which a direction that explains nearly all is accepted
_LARGE_SLOPE = 2  # times the other slopes' norm; a smaller one may only undo their rounding


def informative_directions(
    values: Floats,
    projections: Floats,
    clear: Numbers,
    nonzero: Numbers,
    residual: Floats,
    dimensions: int,
) -> Numbers:
    """Which singular directions to use, with a column for each target.

    ``projections`` holds the targets' coordinates on the left singular vectors. The ``clear``
    directions are above the rounding of X's type. They are always used, and leave the ``residual``
    sum of squares. Any other is used if it is ``nonzero`` in float64, and explains enough of that.
    """
    other_slopes = np.linalg.norm(projections[clear] / values[clear, None], axis=0)
    informative = is_informative(values[:, None], projections, other_slopes, residual, dimensions)
    return clear[:, None] | (nonzero[:, None] & informative)


def is_informative(
    size: Floats | float,
    projection: Floats,
    other_slopes: Floats,
    residual: Floats,
    dimensions: int,
) -> Numbers:
    """Whether y needs a direction along which X has this ``size``, and y this ``projection``."""
    large = np.abs(projection) > _LARGE_SLOPE * other_slopes * size
    return large & beyond_chance(projection**2, residual, dimensions)


def beyond_chance(explained: Floats, residual: Floats, dimensions: int) -> Numbers:
    """Whether each direction has ``explained`` more of the ``residual`` sum of squares than chance.

    The residuals are free to lie in a space of so many ``dimensions``. The share that a random
    direction explains then has a beta distribution, whose tail is taken from Chernoff's bound.
    """
    if dimensions < 2:
        return np.zeros(explained.shape, bool)
    expected = 1 / dimensions
    share = np.clip(explained / (residual + np.finfo(float).tiny), expected, 1 - EPS)
    log_ratio = np.log(share / expected) + (dimensions - 1) * np.log((1 - share) / (1 - expected))
    # Uneven weights and heavy tails make chance likelier than that. So a small share, which it
    # would cost little to leave out, needs far stronger evidence than a large one.
    return (np.exp(log_ratio / 2) < _SIGNIFICANCE * share**4) | (share > _NEARLY_ALL)
