"""The one function that opens any input, whether it is in memory, in a file or on a cluster."""

import abc
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._data import pieces
from fastgd._data.accumulator import Accumulated, Accumulator, merge_and_compress
from fastgd._data.conversion.arrays import FLOAT64
from fastgd._data.conversion.matrices import read_data
from fastgd._data.dataset import ALL, Columns, Data, DataInMemory, Names, Wanted
from fastgd._data.pieces import is_absent, is_dask
from fastgd._runtime import timing

_PIECE_BYTES = 1 << 27  # of a memory map at a time, which should stay cached while it is reduced


class Input(abc.ABC):
    """The caller's data, before any of its values have been read. It can be read in two ways."""

    columns: Columns
    threads: int | None

    in_pieces = False
    """Whether it may be larger than memory, so that each pass may have to fetch it again."""

    lazy = False
    """Whether it is computed anew for each pass, so that even its length takes one to learn."""

    @abc.abstractmethod
    def for_passes(self) -> Data:
        """The data where it lies, for passes over its rows."""

    @abc.abstractmethod
    def reduce(self) -> Accumulator:
        """Its R factor, from one read. It may raise NoRows."""

    def average(self, function: Callable[[Data], tuple[Any, ...]]) -> tuple[Any, ...]:
        """The weighted mean over the pieces of each value that ``function`` gives, in one pass."""
        return function(self.for_passes())


def open_data(X: Any, y: Any, w: Any, threads: int | None, wanted: Wanted = ALL) -> Input:
    """Open X, y and the weights. Tables give their ``wanted`` columns."""
    if type(X) is type(y) is np.ndarray and w is None:  # spares arrays the tests below
        return _Arrays(read_data(X, y, w, threads))
    if is_dask(X) or is_dask(y) or is_dask(w):
        return _Dask(X, y, w, threads, wanted)
    if isinstance(X, Accumulated):
        if not (is_absent(y) and w is None):
            raise TypeError("Moments hold their own y and weights. Pass None for those.")
        return _Reduced(X._accumulator, threads, wanted)
    if _is_large_file(X, y, w):
        return _MemoryMap(X, y, w, threads, wanted)
    return _Arrays(read_data(X, y, w, threads, wanted))


def open_dense(X: Any, y: Any, w: Any, threads: int | None, user: str) -> DataInMemory:
    """Open arrays or tables, for a function called ``user`` that needs to read any row at will."""
    if any(map(is_dask, (X, y, w))) or isinstance(X, Accumulated) or hasattr(type(X), "tocsr"):
        raise TypeError(
            f"{user} needs arrays or tables in memory, and not Dask data, sparse data or Moments. "
            "Convert the data first, as with .compute() or .toarray()."
        )
    return read_data(X, y, w, threads)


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
    function: Callable[..., Any], X: Any, n: int, wanted: Names, threads: int | None
) -> Any:
    """``function(X, threads)``, or for Dask's rows of n columns, the same lazily by blocks."""
    if not (is_dask(X) and (X.ndim > 1 or X.ndim == n == 1)):
        return function(X, threads)
    from fastgd._data.dask.mapping import map_blocks  # noqa: PLC0415 (needs an extra)

    return map_blocks(functools.partial(function, threads=1), X, wanted)


class _Arrays(Input):
    """Arrays, tables and sparse matrices in memory."""

    def __init__(self, data: DataInMemory) -> None:
        self._data = data
        self.columns = data.columns
        self.threads = data.source.threads

    def for_passes(self) -> Data:
        return self._data

    def reduce(self) -> Accumulator:
        return Accumulator().plus_piece(self._data)


class _Reduced(Input):
    """`Moments`, whose passes are over the rows of their R factor."""

    def __init__(self, accumulator: Accumulator, threads: int | None, wanted: Wanted) -> None:
        self._accumulator = accumulator
        self._data = accumulator.data(threads, wanted)
        self.columns = self._data.columns
        self.threads = threads

    def for_passes(self) -> Data:
        return self._data

    def reduce(self) -> Accumulator:
        return self._accumulator


class _MemoryMap(Input):
    """A tall array in a large file."""

    in_pieces = True

    def __init__(self, X: Any, y: Any, w: Any, threads: int | None, wanted: Wanted) -> None:
        self._arguments = X, y, w
        self._wanted = wanted
        first_x, first_y = X[:1], pieces.cut(y, 0, 1)
        self.columns = read_data(first_x, first_y, None, 1, wanted).columns
        self.threads = threads

    def for_passes(self) -> Data:
        return read_data(*self._arguments, self.threads, self._wanted)

    def reduce(self) -> Accumulator:
        X, accumulator = self._arguments[0], Accumulator()
        height = max(_PIECE_BYTES // X[:1].nbytes, 4 * self.columns.n)
        for top in range(0, len(X), height):
            with pieces.located(top):
                rows = (pieces.cut(value, top, top + height) for value in self._arguments)
                accumulator = accumulator.plus_piece(pieces.read_piece(rows, self.threads))
        return accumulator


class _Dask(Input):
    """Dask arrays and DataFrames, perhaps beside data in memory."""

    in_pieces = True
    lazy = True

    def __init__(self, X: Any, y: Any, w: Any, threads: int | None, wanted: Wanted) -> None:
        from fastgd._data.dask.blocks import Blocks  # noqa: PLC0415 (needs an extra)

        self._blocks = Blocks(X, y, w, wanted)
        self.columns = self._blocks.columns
        self.threads = threads

    def for_passes(self) -> Data:
        from fastgd._data.dask.source import DaskSource  # noqa: PLC0415 (needs an extra)

        return Data(DaskSource(self._blocks, self.threads), self.columns)

    def reduce(self) -> Accumulator:
        whole = self._blocks.reduce(pieces.r_factor_of, merge_and_compress)
        return Accumulator().plus(self.columns, whole, 1)

    def average(self, function: Callable[[Data], tuple[Any, ...]]) -> tuple[Any, ...]:
        return self._blocks.reduce(function, pieces.average).value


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
