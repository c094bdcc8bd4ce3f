"""``sample_weight``, checked."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import NoRows, as_numbers
from fastgd._data.conversion.series import series_values
from fastgd._types import Floats

_NEGLIGIBLE = 1e-100  # of the largest weight: smaller ones count as 0, before they underflow
WEIGHT_RANGE = 1e30  # weights further than this from 1 would overflow or underflow in the sums


class Weights(NamedTuple):
    """Checked weights, in a unit that keeps their sums in range."""

    values: Floats
    unit: float  # what a value of 1 was to the caller
    rows: int  # how many are above zero
    equal: bool


def read_weights(value: Any, rows: int) -> Weights:
    weights = as_numbers(series_values(value, "sample_weight", feature=False), "sample_weight")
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
    rows = rows if least > 0 else int(np.count_nonzero(weights))
    if least < _NEGLIGIBLE * most and ((weights < _NEGLIGIBLE * most) & (weights > 0)).any():
        weights = weights * (weights >= _NEGLIGIBLE * most)
    unit = 1.0 if 1 / WEIGHT_RANGE < most < WEIGHT_RANGE else float(most)
    return Weights(weights if unit == 1 else weights / unit, unit, rows, bool(least == most))
