"""The numbers to fit: the rows themselves while they are few, and then their moments."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastgd import _memory
from fastgd._files.request import Selection
from fastgd._moments import Moments
from fastgd._types import Floats

_KEPT_NUMBERS = 1 << 20  # up to this many stay in memory, where a fit can refine against them
_SAMPLE_ROWS = 5000  # for pictures


class Table(NamedTuple):
    """What was read."""

    X: Any  # an array, or Moments
    y: Floats | None
    rows: int
    features: list[str]
    target: str
    drawn: Floats  # a row for each feature and the target: all the values, or a sample for Moments
    ignored: list[str]  # columns
    dropped: int  # rows, at the user's request

    @classmethod
    def of(cls, values: Floats, features: list[str], target: str) -> "Table":
        return cls(values[:-1].T, values[-1], values.shape[1], features, target, values, [], 0)


def gather(batches: Iterable[tuple[Floats, int]], selection: Selection, *, sample: bool) -> Table:
    """Read to the end, in memory that does not grow unless there are too many columns for that."""
    held: list[Floats] = []
    moments, reservoir, rows, dropped = Moments(), _Reservoir(), 0, 0
    for values, lost in batches:
        held.append(values)
        rows, dropped, n = rows + values.shape[1], dropped + lost, len(values) - 1
        if rows * n > _KEPT_NUMBERS and rows > 2 * n and _memory.suits_matrix(n, 0):
            for piece in held:
                moments.update(piece[:-1].T, piece[-1], threads=1)  # the reader has the cores
                if sample:
                    reservoir.offer(piece)
            held.clear()
    *features, target = selection.chosen
    if held:
        table = Table.of(np.hstack(held), features, target)
    else:
        table = Table(moments, None, rows, features, target, reservoir.values, [], 0)
    return table._replace(ignored=selection.ignored, dropped=dropped)


class _Reservoir:
    """A uniform sample of a stream: the rows that drew the lowest random keys."""

    def __init__(self) -> None:
        self.values, self._keys = np.empty((0, 0)), np.empty(0)
        self._random = np.random.default_rng(0)

    def offer(self, values: Floats) -> None:
        keys: Floats = self._random.random((values.shape[1],))
        low = keys < (self._keys[-1] if len(self._keys) == _SAMPLE_ROWS else 1)
        keys = np.append(self._keys, keys[low])
        values = np.hstack([self.values.reshape(len(values), len(self._keys)), values[:, low]])
        order = np.argsort(keys)[:_SAMPLE_ROWS]
        self.values, self._keys = values[:, order], keys[order]
