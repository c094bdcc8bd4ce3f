"""The numbers to fit: the rows themselves while they are few, and then their moments."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastgd._api.errors import ConvergenceWarning
from fastgd._api.moments import Moments
from fastgd._api.result import FitResult
from fastgd._data.accumulator import TooManyLevels
from fastgd._data.extremes import extreme_rows
from fastgd._data.folds import Folds
from fastgd._runtime import memory
from fastgd._types import Floats

if TYPE_CHECKING:
    from fastgd._cli.files.selection import Selection

_KEPT_NUMBERS = 1 << 20  # up to this many stay in memory, where a fit can refine against them
_PIECE_MATRICES = 4  # a piece is worth reducing once it is as large as so many n × n matrices
_SAMPLE_ROWS = 5000  # for pictures

Arguments = tuple[Any, Any, Floats | None]  # X, y and the weights


class Table(NamedTuple):
    """What was read."""

    data: Arguments  # whose X may be Moments, which hold the other two
    rows: int
    features: list[str]
    target: str
    drawn: Arguments  # all the rows, or a sample of them beside Moments
    weights: str | None = None  # the name of their column
    ignored: Sequence[str] = ()  # columns
    dropped: int = 0  # rows, at the user's request
    notes: Sequence[str] = ()  # on other lines that were left out
    assumed: Sequence[str] = ()
    kept_labels: Sequence[str] = ()  # such as "total", on rows that were taken for data
    marks: Mapping[str, Sequence[str]] | None = None  # see `Conventions`
    folds: list[Moments] | None = None  # of which X is the sum, if it is Moments


def gather(
    batches: Iterable[tuple[Floats, int]],
    selection: Selection,
    folds: Folds,
    *,
    sample: bool,
    hold: bool,
) -> Table:
    """Read to the end, in memory that does not grow unless there are too many features for that.

    Raises TooManyLevels if that shows only once rows have been let go. ``hold`` keeps them all.
    """
    held: list[Floats] = []
    parts, reservoir, rows, dropped = (
        [Moments() for _ in range(folds.how_many)],
        _Reservoir(selection),
        0,
        0,
    )

    def reduce() -> None:
        piece = held[0] if len(held) == 1 else np.hstack(held)
        held.clear()
        dealt = folds.deal(piece.shape[1], rows) if len(parts) > 1 else None
        for fold, moments in enumerate(parts):
            own = piece if dealt is None else piece[:, dealt == fold]
            moments.update(*selection.arguments(own), threads=1)  # the reader has the cores
        if sample and parts[0].rows:
            reservoir.offer(piece, sum(parts, Moments()))

    for values, lost in batches:
        held.append(values)
        rows, dropped, n = rows + values.shape[1], dropped + lost, selection.width()
        if hold and 8 * rows * len(values) > memory.allowance():
            raise ValueError(
                f"this fit has to hold every row, and there is memory for only about {rows:,}. "
                "Leave out --huber and --batch-size, or any category with thousands of levels."
            )
        if hold or not memory.suits_r_factor(n + 1):
            if parts[0].rows:
                raise TooManyLevels(
                    f"the categories come to {n:,} features, too many for a stream that cannot "
                    "be read again. Name a file, or leave one out with --exclude."
                )
        elif (
            rows * len(values) > _KEPT_NUMBERS
            and sum(v.size for v in held) > _PIECE_MATRICES * n * n
        ):
            reduce()
    if streamed := any(moments.rows for moments in parts):
        if held:
            reduce()
        data: Arguments = sum(parts, Moments()), None, None
        drawn = selection.arguments(reservoir.sample()) if sample else data
    else:
        data = drawn = selection.arguments(np.hstack(held or [values[:, :0]]))
    return Table(
        data,
        rows,
        selection.features,
        selection.chosen[-1],
        drawn,
        selection.chosen[-2] if selection.request.weights else None,
        selection.ignored,
        dropped,
        selection.notes,
        list(selection.assumed),
        list(selection.kept_labels),
        selection.conventions.marks,
        parts if streamed else None,
    )


class _Reservoir:
    """A sample of a stream: the rows that drew the lowest random keys, and the extreme ones."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._values, self._keys = np.empty((0, 0)), np.empty(0)
        self._random = np.random.default_rng(0)
        self._model: FitResult | None = None  # of the rows so far, to rank residuals by
        self._fitted_rows = 0

    def offer(self, values: Floats, moments: Moments) -> None:
        may_have_new_levels = self._model is None or self._selection.levels
        if may_have_new_levels or moments.rows - self._fitted_rows > 4 * len(values):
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
        predictions = self._model.predict(self._selection.table(values), threads=1)
        return extreme_rows([values[-1], predictions, values[-1] - predictions])
