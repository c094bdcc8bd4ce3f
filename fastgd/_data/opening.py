"""The one function that opens any input, whether it is in memory, in a file or on a cluster."""

import abc
import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from fastgd._data import pieces
from fastgd._data.accumulator import Accumulated, Accumulator, merge_and_compress, reduce_piece
from fastgd._data.conversion.arrays import FLOAT64
from fastgd._data.conversion.matrices import as_source, read_data
from fastgd._data.conversion.missing import unmasked
from fastgd._data.dataset import ALL, Columns, Data, DataInMemory, Wanted
from fastgd._data.folds import ByFold, Folds, merge_folds, reduce_folds
from fastgd._data.pieces import Part, is_absent, is_dask
from fastgd._data.sources.frame import Frame
from fastgd._runtime import memory, timing

_PIECE_BYTES = 1 << 27  # of a memory map at a time, which should stay cached while it is reduced


class Input(abc.ABC):
    """The caller's data, before any of its values have been read. It can be read in two ways."""

    columns: Columns
    """If it is `lazy`, each category counts as one column here, since its levels are not known."""

    threads: int | None
    wanted = ALL
    _reduced: Accumulator | None = None

    in_pieces = False
    """Whether it may be larger than memory, so that each pass may have to fetch it again."""

    lazy = False
    """Whether it is computed anew for each pass, so that even its length takes one to learn."""

    @abc.abstractmethod
    def for_passes(self) -> Data:
        """The data where it lies, for passes over its rows."""

    @abc.abstractmethod
    def _reduce(self) -> Accumulator: ...

    def reduce(self) -> Accumulator:
        """Its R factor, from one read however often it is asked for. It may raise NoRows."""
        if self._reduced is None:
            self._reduced = self._reduce()
        return self._reduced

    def reduce_folds(self, folds: Folds) -> Part[ByFold]:
        """The R factor of each fold, from one read."""
        data = self.for_passes()
        if not isinstance(data, DataInMemory):
            raise TypeError(
                "Moments no longer have their rows, to deal into folds. "
                "Gather one Moments for each fold, and pass the list of them."
            )
        return pieces.weigh(data, functools.partial(reduce_folds, folds))

    def total_weight(self) -> Fraction:
        return self.reduce().total_weight()

    def features(self) -> Columns:
        """The columns with all their levels, which may take a pass to find."""
        return self.columns

    def average(self, function: Callable[[Data], tuple[Any, ...]]) -> tuple[Any, ...]:
        """The weighted mean over the pieces of each value that ``function`` gives, in one pass."""
        return function(self.for_passes())


def open_data(X: Any, y: Any, w: Any, threads: int | None, wanted: Wanted = ALL) -> Input:
    """Open X, y and the weights, unless X has been opened already."""
    if type(X) is type(y) is np.ndarray and w is None:  # spares arrays the tests below
        return _Arrays(read_data(X, y, w, threads, wanted))
    if isinstance(X, Input):
        return X
    if is_dask(X) or is_dask(y) or is_dask(w):
        return _Dask(X, y, w, threads, wanted)
    if isinstance(X, Accumulated):
        if not (is_absent(y) and w is None):
            raise TypeError("Moments hold their own y and weights. Pass None for those.")
        return _Reduced(X._accumulator, threads, wanted)
    if _is_large_file(X, y, w):
        return _MemoryMap(X, y, w, threads, wanted)
    return _Arrays(read_data(X, y, w, threads, wanted))


def as_input(data: DataInMemory) -> Input:
    """Data that has been read, in a form that the public functions take as X."""
    return _Arrays(data)


def open_dense(
    X: Any, y: Any, w: Any, threads: int | None, wanted: Wanted, user: str
) -> DataInMemory:
    """Open arrays or tables as one array, for a function called ``user`` that reads it by rows."""
    if any(map(is_dask, (X, y, w))) or isinstance(X, Accumulated) or hasattr(type(X), "tocsr"):
        raise TypeError(
            f"{user} needs arrays or tables in memory, and not Dask data, sparse data or Moments. "
            "Convert the data first, as with .compute() or .toarray()."
        )
    data = read_data(X, y, w, threads, wanted)
    table = data.source
    if isinstance(table.X, Frame):
        memory.require_array(table.X.shape, user)
        data.source = as_source(table.take(slice(None)), table.y, table.w, threads)
        data.source.precision = table.precision
        data.source.dropped_rows = table.dropped_rows
        data.source.complete = table.complete
    return data


def are_small_arrays(X: Any, y: Any) -> bool:
    """Whether they are small float64 arrays with one target, which need no opening."""
    if not (type(X) is type(y) is np.ndarray and X.dtype is y.dtype is FLOAT64):
        return False
    shape = X.shape
    if len(shape) == 2:
        m, n = shape
    elif len(shape) == 1:
        m, n = shape[0], 1
    else:
        return False
    return y.shape in ((m,), (m, 1)) and m * n > 0 and timing.is_small(m, n)


def map_rows(
    function: Callable[..., Any], X: Any, n: int, wanted: Wanted, threads: int | None
) -> Any:
    """``function(X, threads)``, or for Dask's rows of n columns, the same lazily by blocks."""
    columns = len(wanted.features) if wanted.features else n
    if not (is_dask(X) and (X.ndim > 1 or X.ndim == columns == 1)):
        return function(X, threads)
    from fastgd._data.dask.mapping import map_blocks  # noqa: PLC0415 (needs an extra)

    return map_blocks(functools.partial(function, threads=1), X, n, wanted)


class _Arrays(Input):
    """Arrays, tables and sparse matrices in memory."""

    def __init__(self, data: DataInMemory) -> None:
        self._data = data
        self.columns = data.columns
        self.threads = data.source.threads

    def for_passes(self) -> Data:
        return self._data

    def total_weight(self) -> Fraction:
        return self._data.total_weight()

    def _reduce(self) -> Accumulator:
        empty = Accumulator(drops_missing=self._data.drops_missing)
        return empty.plus(pieces.weigh(self._data, reduce_piece), self.threads)


class _Reduced(Input):
    """`Moments`, whose passes are over the rows of their R factor."""

    def __init__(self, accumulator: Accumulator, threads: int | None, wanted: Wanted) -> None:
        self._accumulator = accumulator
        self._data = accumulator.data(threads, wanted)
        self.columns = self._data.columns
        self.threads = threads

    def for_passes(self) -> Data:
        return self._data

    def _reduce(self) -> Accumulator:
        return self._accumulator


class _MemoryMap(Input):
    """A tall array in a large file."""

    in_pieces = True

    def __init__(self, X: Any, y: Any, w: Any, threads: int | None, wanted: Wanted) -> None:
        self._arguments = X, y, w
        self.wanted = wanted
        first_x, first_y = X[:1], unmasked(pieces.cut(y, 0, 1))
        self.columns = read_data(first_x, first_y, None, 1, Wanted(targets=wanted.targets)).columns
        self.threads = threads

    def for_passes(self) -> Data:
        return read_data(*self._arguments, self.threads, self.wanted)

    def _reduce(self) -> Accumulator:
        X, accumulator = self._arguments[0], Accumulator(drops_missing=self.wanted.drop_missing)
        height = max(_PIECE_BYTES // X[:1].nbytes, 4 * self.columns.n)
        for top in range(0, len(X), height):
            with pieces.located(top):
                rows = (pieces.cut(value, top, top + height) for value in self._arguments)
                part = pieces.measure(rows, self.threads, self.wanted, reduce_piece)
                accumulator = accumulator.plus(part, self.threads)
        return accumulator


class _Dask(Input):
    """Dask arrays and DataFrames, perhaps beside data in memory."""

    in_pieces = True
    lazy = True

    def __init__(self, X: Any, y: Any, w: Any, threads: int | None, wanted: Wanted) -> None:
        from fastgd._data.dask.blocks import Blocks  # noqa: PLC0415 (needs an extra)

        self._open = functools.partial(Blocks, X, y, w, wanted)
        self._blocks = self._open()
        self.columns = self._blocks.columns
        self.wanted = wanted
        self.threads = threads

    def for_passes(self) -> Data:
        from fastgd._data.dask.source import DaskData, DaskSource  # noqa: PLC0415 (needs an extra)

        source = DaskSource(self._blocks, self.threads)
        return DaskData(source, self.features(), self.wanted.drop_missing)

    def _reduce(self) -> Accumulator:
        whole = self._blocks.reduce(reduce_piece, merge_and_compress)
        return Accumulator(drops_missing=self.wanted.drop_missing).plus(whole, 1)

    def reduce_folds(self, folds: Folds) -> Part[ByFold]:
        blocks = self._blocks if folds.labels is None else self._open(folds.labels)
        function = functools.partial(_reduce_block_folds, folds._replace(labels=None))
        return blocks.reduce_labelled(function, merge_folds)

    def features(self) -> Columns:
        return self._blocks.settle_levels()

    def average(self, function: Callable[[Data], tuple[Any, ...]]) -> tuple[Any, ...]:
        self._blocks.settle_levels()
        return self._blocks.reduce(function, pieces.average).value


def _reduce_block_folds(folds: Folds, number: int, labels: Any, block: DataInMemory) -> ByFold:
    return reduce_folds(folds._replace(labels=labels), block, number)


def _is_large_file(X: Any, y: Any, w: Any) -> bool:
    """Whether X is a tall memory map. If its shapes are wrong, opening it whole reports that."""
    return (
        isinstance(X, np.memmap)
        and X.nbytes > _PIECE_BYTES
        and 1 <= X.ndim <= 2
        and len(X) > 2 * X[0].size
        and y is not None
        and all(is_absent(other) or pieces.length(other) == len(X) for other in (y, w))
    )
