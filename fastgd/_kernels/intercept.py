"""The end of a small prediction, for which two calls to NumPy would take longer than the rest."""

from fastgd._runtime.jit import kernel
from fastgd._types import Floats


@kernel
def add_intercept(values: Floats, intercept: float) -> bool:
    """``values += intercept``, and return whether all are finite."""
    finite = True
    for i in range(len(values)):
        values[i] += intercept
        finite &= values[i] - values[i] == 0
    return finite
