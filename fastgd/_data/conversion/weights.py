"""``sample_weight``, checked."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import NoRows, as_numbers
from fastgd._data.conversion.series import series_values
from fastgd._types import Floats, Numbers

_NEGLIGIBLE = 1e-100  # of the largest weight: smaller ones count as 0, before they underflow
WEIGHT_RANGE = 1e30  # weights further than this from 1 would overflow or underflow in the sums


class Weights(NamedTuple):
    """Checked weights, in a unit that keeps their sums in range."""

    values: Floats
    unit: float  # what a value of 1 was to the caller
    equal: bool


def read_weights(value: Any, rows: int, complete: Numbers | None = None) -> Weights:
    """If ``complete`` is given, a missing weight counts as 0, and its row is cleared there."""
    weights = as_numbers(series_values(value, "sample_weight"), "sample_weight")
    if weights.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"sample_weight must have one entry for each of {rows} rows, "
            f"but has shape {weights.shape}."
        )
    weights = np.ascontiguousarray(weights.reshape(-1), float)
    if complete is not None and (missing := np.isnan(weights)).any():
        complete &= ~missing
        weights = np.where(missing, 0.0, weights)
    least, most = weights.min(), weights.max()
    if not 0 <= least <= most < math.inf:
        row = np.argmin((weights >= 0) & (weights < math.inf))
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}. "
            "To leave a row out, give it weight 0."
        )
    if most == 0 and (complete is None or complete.all()):
        raise NoRows("sample_weight is zero for all rows. Give at least one a positive weight.")
    if least < _NEGLIGIBLE * most and ((weights < _NEGLIGIBLE * most) & (weights > 0)).any():
        weights = weights * (weights >= _NEGLIGIBLE * most)
    unit = 1.0 if most == 0 or 1 / WEIGHT_RANGE < most < WEIGHT_RANGE else float(most)
    return Weights(weights if unit == 1 else weights / unit, unit, bool(least == most))
