"""Pieces of a data set: cutting them, reading one, and combining what several gave."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import NoRows
from fastgd._data.conversion.matrices import NO_TARGETS, read_data
from fastgd._data.conversion.tables import Named, is_pandas
from fastgd._data.dataset import DataInMemory, Wanted
from fastgd._types import Floats

# A function that makes one value from the pieces' shares of the weight and their values.
type Combine[Value] = Callable[[Floats, Sequence[Value]], Value]


class Part[Value](NamedTuple):
    """A value computed from some rows, and their weight, as a fraction that cannot overflow.

    If they have no weight, there is no value.
    """

    weight: Fraction
    value: Value
    dropped_rows: int = 0


def measure[Value](
    arguments: Iterable[Any],
    threads: int | None,
    wanted: Wanted,
    function: Callable[[DataInMemory], Value],
    transform: Callable[[DataInMemory], DataInMemory] | None = None,
) -> Part[Value]:
    """`weigh` for a piece of X, y and the weights, which may have no rows."""
    X, y, sample_weight = arguments
    try:
        piece = read_data(X, y, sample_weight, threads, wanted._replace(piece=True, intercept=True))
    except NoRows as error:
        return without_rows(error.dropped_rows)
    return weigh(transform(piece) if transform else piece, function)


def without_rows(dropped_rows: int) -> Part[Any]:
    return Part(Fraction(), None, dropped_rows)


def weigh[Value](piece: DataInMemory, function: Callable[[DataInMemory], Value]) -> Part[Value]:
    """``function(piece)``, with the piece's total weight in the caller's units."""
    value = function(piece)  # first, since its pass may be the one to find the gaps
    return Part(piece.total_weight(), value, piece.source.dropped_rows)


def combined[Value](combine: Combine[Value], parts: Sequence[Part[Value]]) -> Part[Value]:
    dropped_rows = sum(part.dropped_rows for part in parts)
    parts = [part for part in parts if part.weight] or parts[:1]
    if len(parts) == 1:
        return parts[0]._replace(dropped_rows=dropped_rows)
    weight = sum((part.weight for part in parts), Fraction())
    shares = np.array([part.weight / weight for part in parts], float)
    return Part(weight, combine(shares, [part.value for part in parts]), dropped_rows)


def average(shares: Floats, values: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
    """The weighted mean of each entry of the tuples."""
    with np.errstate(all="ignore"):  # a run may have been left to diverge
        return tuple(np.einsum("i,i...", shares, entry) for entry in zip(*values, strict=True))


def is_dask(value: Any) -> bool:
    """Whether it is a Dask array, DataFrame or Series, found without importing Dask."""
    return type(value).__module__.startswith(("dask.array", "dask.dataframe"))


def is_absent(value: Any) -> bool:
    return value is None or value is NO_TARGETS


def length(value: Any) -> int | None:
    """The number of rows, or None for something that has none, such as a number."""
    if isinstance(value, Named):
        value = value.values
    with contextlib.suppress(TypeError, IndexError):
        return value.shape[0] if hasattr(type(value), "shape") else len(value)
    return None


def cut(value: Any, start: int, stop: int) -> Any:
    """Those rows of an array, table or list."""
    if is_absent(value):
        return value
    return value.iloc[start:stop] if is_pandas(value) else value[start:stop]


@contextlib.contextmanager
def located(start: int | None, block: int | None = None) -> Iterator[None]:
    """Make errors count rows in the whole data set, if the piece's ``start`` in it is known."""
    try:
        yield
    except (ValueError, TypeError) as error:
        where = "" if block is None else f"In block {block}"
        message = str(error)
        if start is None:
            where += ", counting rows from its first"
        else:
            message = re.sub(r"(?<= at row )\d+", lambda row: str(start + int(row[0])), message)
        error.args = (f"{where}: {message}" if where else message,)
        raise
