"""The array types that annotations share, and the precision of the arithmetic."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Numbers = NDArray[Any]  # the caller's data, in its own dtype and strides

# A float for a flat y, and otherwise an array. An array's dimensions are not known statically, so
# this is a float unless the caller's annotation says otherwise.
PerTarget = TypeVar("PerTarget", float, Floats, default=float)

EPS = 2.0**-52
TINY = 2.0**-1022  # the smallest normal number, for keeping a denominator above zero
