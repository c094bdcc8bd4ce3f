"""Cutting data into runs of rows, reading one, and weighing what each gave."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fastgd._condense import condense
from fastgd._inputs.arrays import NoRows
from fastgd._inputs.data import NO_TARGETS, Data, read_data
from fastgd._inputs.tables import Named, is_pandas
from fastgd._sources.digest import Digest
from fastgd._sources.in_memory import InMemory
from fastgd._types import Floats

Value = TypeVar("Value")
Combine = Callable[[Floats, Sequence[Value]], Value]  # of each value's share, and the values


class Part(NamedTuple, Generic[Value]):
    """What some rows gave, and their weight: a fraction, which cannot overflow or underflow."""

    weight: Fraction
    value: Value


def read_piece(arguments: Iterable[Any], threads: int | None) -> Data | None:
    """X, y and the weights as a data set, or None if it has no rows with any weight."""
    X, y, sample_weight = arguments
    try:
        return read_data(X, y, sample_weight, threads)
    except NoRows:
        return None


def weigh(piece: Data, function: Callable[[Data], Value]) -> Part[Value]:
    assert isinstance(piece.source, InMemory)
    unit = piece.weights.unit if piece.weights else 1.0
    return Part(Fraction(piece.source.weight) * Fraction(unit), function(piece))


def digest_of(piece: Data) -> Digest:
    digest = piece.read(condense, piece.source).of(piece.source)
    if piece.weights:
        digest.m = piece.weights.rows
    return digest


def combined(combine: Combine[Value], parts: Sequence[Part[Value]]) -> Part[Value]:
    if len(parts) == 1:
        return parts[0]
    weight = sum((part.weight for part in parts), Fraction())
    shares = np.array([part.weight / weight for part in parts], float)
    return Part(weight, combine(shares, [part.value for part in parts]))


def is_dask(value: Any) -> bool:
    """Whether it is a Dask array, DataFrame or Series, found without importing Dask."""
    return type(value).__module__.startswith(("dask.array", "dask.dataframe"))


def any_dask(X: Any, y: Any, sample_weight: Any) -> bool:
    plain = type(X) is type(y) is np.ndarray and sample_weight is None  # spares small fits 1 µs
    return not plain and (is_dask(X) or is_dask(y) or is_dask(sample_weight))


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
    """Make errors about a piece speak of the whole, in which it may be known to ``start``."""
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
