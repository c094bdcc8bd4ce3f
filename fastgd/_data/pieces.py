"""Pieces of a data set: cutting them, reading one, and combining what several gave."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fastgd._data.conversion.arrays import NoRows
from fastgd._data.conversion.matrices import NO_TARGETS, read_data
from fastgd._data.conversion.tables import Named, is_pandas
from fastgd._data.dataset import DataInMemory
from fastgd._data.sources.r_factor import RFactor
from fastgd._data.tsqr import tsqr
from fastgd._types import Floats

Value = TypeVar("Value")
Combine = Callable[[Floats, Sequence[Value]], Value]  # takes shares of the weight, and values


class Part(NamedTuple, Generic[Value]):
    """A value computed from some rows, and their weight, as a fraction that cannot overflow."""

    weight: Fraction
    value: Value


def read_piece(arguments: Iterable[Any], threads: int | None) -> DataInMemory | None:
    """X, y and the weights as a data set, or None if it has no rows with any weight."""
    X, y, sample_weight = arguments
    try:
        return read_data(X, y, sample_weight, threads)
    except NoRows:
        return None


def weigh(piece: DataInMemory, function: Callable[[DataInMemory], Value]) -> Part[Value]:
    """``function(piece)``, with the piece's total weight in the caller's units."""
    unit = piece.weights.unit if piece.weights else 1.0
    return Part(Fraction(piece.source.weight) * Fraction(unit), function(piece))


def r_factor_of(piece: DataInMemory) -> RFactor:
    factor = piece.checked(tsqr, piece.source).standing_for(piece.source)
    factor.m = piece.weights.rows if piece.weights else piece.source.m
    return factor


def combined(combine: Combine[Value], parts: Sequence[Part[Value]]) -> Part[Value]:
    if len(parts) == 1:
        return parts[0]
    weight = sum((part.weight for part in parts), Fraction())
    shares = np.array([part.weight / weight for part in parts], float)
    return Part(weight, combine(shares, [part.value for part in parts]))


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
