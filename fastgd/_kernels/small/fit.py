"""The whole of a small fit: its statistics, their checks, and then the steps or the solution.

A solver (``descent.py`` or ``solution.py``) is a named tuple of options, with the method ``fit``.
It works from the statistics alone, and declines with the status NEEDS_PASS if they may have too
few digits for its answer. The caller then turns to a method that reads the rows again.

All buffers are cut from one matrix, ``work``, which starts as zeros and has these rows in turn: the
table of moments, the solver's vectors, the Gram matrix and a tile.
"""

from typing import Any

from fastgd._kernels.loop import NEEDS_PASS
from fastgd._kernels.small.rows import TILE_ROWS, Rows, SmallGram, read_shift
from fastgd._kernels.statistics import MEAN, MOMENT_ROWS, SHIFT, VARIANCE, centre
from fastgd._runtime.jit import inlined, method, subroutine, view
from fastgd._runtime.target import LANES
from fastgd._types import Floats

# A solver's ``intercept``: to be added, none, X's first column, or whichever of those X calls for.
ADDED, NO_INTERCEPT, ONES_COLUMN, AUTO = range(4)

INVALID = -1  # a status beside the loop's: the data is not finite, or its squares are out of range

# The rows of ``work`` at which these begin.
VECTORS = MOMENT_ROWS
GRAM = VECTORS + 13  # a descent needs the most vectors, and checks that they fit

_centre = inlined(centre)
_run = method("run")
_fit = method("fit")


def work_shape(n: int) -> tuple[int, int]:
    """The shape of ``work`` for n features."""
    size = (n + 1 + LANES) // LANES * LANES  # whole registers for [1, y, X]
    return GRAM + size + max(TILE_ROWS, size), size


def fit_rows(
    X: Floats, y: Floats, w: Floats, solver: Any, work: Floats, theta: Floats, history: Floats
) -> tuple[int, int, float, int]:
    """Fit one row of targets ``y``, with weights unless ``w`` is empty. See `fit_gram`."""
    rows, size = Rows(X, y, w), work.shape[1]
    shift, gram = view(work, SHIFT, 0, (size,)), view(work, GRAM, 0, (size, size))
    tile = view(work, GRAM + size, 0, (TILE_ROWS, size))
    read_shift(rows, 0, 1, tile, shift)
    _run(SmallGram(rows, shift), 0, 1, 0, X.shape[0], gram, tile)
    return fit_gram(solver, work, theta, history)


@subroutine
def fit_gram(
    solver: Any, work: Floats, theta: Floats, history: Floats
) -> tuple[int, int, float, int]:
    """Fit from the Gram matrix and its shift, which are in ``work``.

    Returns the status as in ``loop.py``, the steps, the cost and the kind of intercept. ``history``
    gets J at each step from 0. ``theta`` gets the intercept and n slopes, and ends with the
    caller's ``theta`` whatever the kind: a column of ones has the intercept as its slope too.
    """
    width, size = 1 + len(theta), work.shape[1]
    moments, gram = view(work, 0, 0, (MOMENT_ROWS, width)), view(work, GRAM, 0, (size, size))
    finite, far, underflow = _centre(gram, width, moments)
    if far or underflow or not finite:
        return NEEDS_PASS if finite and not underflow else INVALID, 0, 0.0, AUTO
    intercept = solver.intercept
    if intercept == AUTO:
        intercept = ONES_COLUMN if moments[VARIANCE, 2] == 0 and moments[MEAN, 2] == 1 else ADDED
    status, steps, cost = _fit(solver, intercept, moments, gram, work, theta, history)
    if intercept == ONES_COLUMN:
        theta[1] = theta[0]
    return status, steps, cost, intercept
