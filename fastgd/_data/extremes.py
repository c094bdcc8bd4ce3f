"""The rows that a picture of a sample must not leave out."""

from collections.abc import Iterable

import numpy as np

from fastgd._types import Numbers

_EACH_END = 25  # rows


def extreme_rows(measures: Iterable[Numbers]) -> Numbers:
    """The sorted indices of the few lowest and highest values of each measure."""
    found = []
    for values in measures:
        if len(values) <= 2 * _EACH_END:
            return np.arange(len(values))
        order = np.argpartition(values, (_EACH_END, len(values) - _EACH_END - 1))
        found += [order[:_EACH_END], order[-_EACH_END:]]
    return np.unique(found)
