"""A column of labels, such as the keys of groups, as a code for each row and the sorted labels."""

import collections
import itertools
import sys
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import as_array
from fastgd._data.conversion.tables import column_labels
from fastgd._kernels.codes import number_integers, number_rows, renumber
from fastgd._runtime.buffers import read_only
from fastgd._types import Numbers

_FIRST_ROOM = 1 << 12  # labels that the hash table has room for, before it grows
_GROWTH = 2
_SPARSENESS = 4  # places in a table of labels, for each label or row


class Encoded(NamedTuple):
    """The column ``labels[codes]``."""

    codes: Numbers
    labels: Numbers


def encode(value: Any, name: str) -> Encoded:
    """The column with 32-bit codes, and with labels that are sorted, distinct and all in use."""
    codes, labels = _factorize(value, name)
    missing = np.append(_is_missing(labels), True)  # a code of −1 is missing too
    if missing[:-1].any() or codes.min(initial=0) < 0:
        raise ValueError(
            f"{name} has a missing value at row {np.argmax(missing[codes])}. "
            "Drop those rows or give them a label."
        )
    try:
        labels, ranks = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise TypeError(
            f"{name} must hold labels of one type, which can be sorted ({error})."
        ) from None
    if (ranks != np.arange(len(ranks))).any():
        renumber(codes, ranks.astype(np.int32))
    return Encoded(codes, labels)


def _factorize(value: Any, name: str) -> Encoded:
    """The same with labels in any order, which may repeat. Each library encodes its own text."""
    if (columns := column_labels(value)) is not None and len(columns) == 1:
        value = value[columns[0]]
    library = type(value).__module__.partition(".")[0]
    dtype = getattr(value, "dtype", None)
    if library == "pandas" and hasattr(value, "factorize") and not isinstance(dtype, np.dtype):
        codes, labels = value.factorize()
        return Encoded(codes.astype(np.int32), np.asarray(labels))
    if (
        library == "polars"
        and dtype is not None
        and not (dtype.is_numeric() or dtype.is_temporal())
    ):
        return _factorize_polars(value, name)
    if library == "pyarrow" and hasattr(value, "dictionary_encode"):
        return _factorize_arrow(value)

    values = as_array(value, name)
    if values.dtype.kind in "SU" and isinstance(value, list | tuple):
        values = np.array(value, object)  # NumPy has made text of any numbers and NaN among them
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{name} must have one label for each row, but has shape {values.shape}. "
            "To group by several columns, combine them into one label."
        )
    values = values.reshape(-1)
    if values.dtype.kind in "OT":
        return _factorize_objects(values, name)
    codes, firsts = _number(values)
    return Encoded(codes, values[firsts])


def _number(values: Numbers) -> tuple[Numbers, Numbers]:
    """A code for each value, which is the same if its bytes are, and the first row with each."""
    if values.dtype.kind in "iu" and values.dtype.isnative and len(values):
        least, most = int(values.min()), int(values.max())
        if most - least < len(values) // _SPARSENESS and most < 1 << 63:
            return _number_integers(values, least, most)
    word = next(size for size in (8, 4, 2, 1) if values.itemsize % size == 0)
    words = read_only(values[:, None].view(f"u{word}"))
    codes, firsts = np.empty(len(values), np.int32), np.empty(0, np.intp)
    row = count = 0
    while row < len(values):
        firsts = np.resize(firsts, max(_GROWTH * count, _FIRST_ROOM))
        table = np.full((_SPARSENESS * len(firsts), 2), -1, np.int64)
        row, count = number_rows(words, row, count, table, firsts, codes)
    return codes, firsts[:count]


def _number_integers(values: Numbers, least: int, most: int) -> tuple[Numbers, Numbers]:
    """The same for integers in a short range, which need no hashing."""
    codes, firsts = np.empty(len(values), np.int32), np.full(1 + most - least, -1)
    number_integers(read_only(values), least, firsts, codes)
    used = firsts >= 0
    if not used.all():
        renumber(codes, np.cumsum(used, dtype=np.int32) - 1)
    return codes, firsts[used]


def _factorize_objects(values: Numbers, name: str) -> Encoded:
    numbers: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(numbers.__getitem__, values), np.int32, len(values))
    except TypeError as error:
        raise TypeError(f"{name} must hold numbers, text or dates ({error}).") from None
    return Encoded(codes, np.fromiter(numbers, object, len(numbers)))


def _factorize_polars(series: Any, name: str) -> Encoded:
    polars = sys.modules["polars"]
    numbered = series
    if series.dtype == polars.String:
        # Where Polars has a global list of categories, these get one of their own.
        own = [polars.Categories.random()] if hasattr(polars, "Categories") else []
        numbered = series.cast(polars.Categorical(*own))
    if numbered.dtype not in (polars.Enum, polars.Categorical):
        return _factorize(series.to_numpy(), name)
    codes, firsts = _number(numbered.to_physical().to_numpy())
    return Encoded(codes, series.gather(firsts).to_numpy())


def _factorize_arrow(array: Any) -> Encoded:
    numbered = array.dictionary_encode()
    if hasattr(numbered, "combine_chunks"):
        numbered = numbered.combine_chunks()
    codes, firsts = _number(np.asarray(numbered.indices))
    return Encoded(codes, np.asarray(numbered.take(firsts).dictionary_decode()))


def _is_missing(labels: Numbers) -> Numbers:
    if labels.dtype.kind != "O":
        return labels != labels
    return np.array([_is_null(label) for label in labels], bool)


def _is_null(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType" or label != label
