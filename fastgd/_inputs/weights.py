"""``sample_weight``, checked."""

import math
from typing import Any

import numpy as np

from fastgd._inputs.arrays import NoRows, as_numbers
from fastgd._types import Floats

_NEGLIGIBLE = 1e-100  # of the largest weight: smaller ones count as 0, before they underflow
_WEIGHT_RANGE = 1e30  # weights further than this from 1 would overflow or underflow in the sums


def read_weights(value: Any, rows: int) -> tuple[Floats, float]:
    """The weights, in a unit that keeps their sums in range, and that unit."""
    weights = as_numbers(value, "sample_weight")
    if weights.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"sample_weight must have one entry for each of {rows} rows, "
            f"but has shape {weights.shape}."
        )
    weights = np.ascontiguousarray(weights.reshape(-1), float)
    least, most = weights.min(), weights.max()
    if not 0 <= least <= most < math.inf:
        row = np.argmin((weights >= 0) & (weights < math.inf))
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}. "
            "To leave a row out, give it weight 0."
        )
    if most == 0:
        raise NoRows("sample_weight is zero for all rows. Give at least one a positive weight.")
    if least < _NEGLIGIBLE * most and ((weights < _NEGLIGIBLE * most) & (weights > 0)).any():
        weights = weights * (weights >= _NEGLIGIBLE * most)
    return (weights, 1.0) if 1 / _WEIGHT_RANGE < most < _WEIGHT_RANGE else (weights / most, most)
