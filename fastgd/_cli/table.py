"""The numbers to fit: the rows themselves while they are few, and then their moments."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._api.errors import ConvergenceWarning
from fastgd._api.moments import Moments
from fastgd._api.result import FitResult
from fastgd._cli.files.request import Selection
from fastgd._data.conversion.tables import Named
from fastgd._data.extremes import extreme_rows
from fastgd._runtime import memory
from fastgd._types import Floats

_KEPT_NUMBERS = 1 << 20  # up to this many stay in memory, where a fit can refine against them
_SAMPLE_ROWS = 5000  # for pictures


class Table(NamedTuple):
    """What was read."""

    X: Any  # a matrix, or Moments
    y: Floats | None
    rows: int
    features: list[str]
    target: str
    drawn: Floats  # a row for each feature and the target: all the values, or a sample for Moments
    ignored: Sequence[str] = ()  # columns
    dropped: int = 0  # rows, at the user's request
    notes: Sequence[str] = ()  # on other lines that were left out
    kept_labels: Sequence[str] = ()  # such as "total", on rows that were taken for data

    @classmethod
    def of(cls, values: Floats, features: list[str], target: str) -> "Table":
        return cls(values[:-1].T, values[-1], values.shape[1], features, target, values)


def gather(batches: Iterable[tuple[Floats, int]], selection: Selection, *, sample: bool) -> Table:
    """Read to the end, in memory that does not grow unless there are too many columns for that."""
    held: list[Floats] = []
    moments, reservoir, rows, dropped = Moments(), _Reservoir(), 0, 0
    for values, lost in batches:
        held.append(values)
        rows, dropped, n = rows + values.shape[1], dropped + lost, len(values) - 1
        if rows * n > _KEPT_NUMBERS and rows > 2 * n and memory.suits_r_factor(n):
            for piece in held:  # on one thread, since the reader has the cores
                moments.update(_features(piece, selection), piece[-1], threads=1)
            for piece in held if sample else ():
                reservoir.offer(piece, moments)
            held.clear()
    *features, target = selection.chosen
    if held:
        values = np.hstack(held)
        table = Table.of(values, features, target)._replace(X=_features(values, selection))
    else:
        table = Table(moments, None, rows, features, target, reservoir.sample())
    return table._replace(
        ignored=selection.ignored,
        dropped=dropped,
        notes=selection.notes,
        kept_labels=list(selection.kept_labels),
    )


def _features(values: Floats, selection: Selection) -> Named:
    precision = [selection.precision.get(name, 0.0) for name in selection.chosen[:-1]]
    return Named(values[:-1].T, None, np.array(precision) if any(precision) else 0.0)


class _Reservoir:
    """A sample of a stream: the rows that drew the lowest random keys, and the extreme ones."""

    def __init__(self) -> None:
        self._values, self._keys = np.empty((0, 0)), np.empty(0)
        self._random = np.random.default_rng(0)
        self._model: FitResult | None = None  # of the rows so far, to rank residuals by
        self._fitted_rows = 0

    def offer(self, values: Floats, moments: Moments) -> None:
        if self._model is None or moments.rows - self._fitted_rows > 4 * len(values):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                self._model, self._fitted_rows = moments.fit(threads=1), moments.rows
        keys = np.append(self._keys, self._random.random(values.shape[1]))
        values = np.hstack([self._values.reshape(len(values), len(self._keys)), values])
        lowest = np.argpartition(keys, min(_SAMPLE_ROWS, len(keys) - 1))[:_SAMPLE_ROWS]
        kept = np.union1d(lowest, self._extremes(values))
        self._values, self._keys = values[:, kept], keys[kept]

    def sample(self) -> Floats:
        if self._model is None:
            return self._values
        self._keys[self._extremes(self._values)] = -1
        return self._values[:, np.argsort(self._keys)[:_SAMPLE_ROWS]]

    def _extremes(self, values: Floats) -> Any:
        assert self._model is not None
        predictions = self._model.predict(values[:-1].T, threads=1)
        return extreme_rows([values[-1], predictions, values[-1] - predictions])
