"""A column of labels, such as text or the keys of groups, as a code for each row."""

import collections
import itertools
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import as_array, is_null
from fastgd._data.conversion.series import library_of, unwrapped
from fastgd._kernels import codes as kernels
from fastgd._kernels.codes import ADDRESS, LENGTH, ROW, Keys
from fastgd._runtime import arrow
from fastgd._runtime.addresses import address_of, text_at
from fastgd._runtime.buffers import read_only
from fastgd._types import Numbers

_FIRST_ROOM = 1 << 10  # labels that the hash table has room for, before it grows
_GROWTH = 2
_SPARSENESS = 4  # places in a table of labels, for each label or row
_NO_BUFFERS, _NO_NULLS = np.empty(0, np.int64), np.empty(0, bool)

# For each of Arrow's formats for text, its layout and the size of an offset or a view.
_TEXT = {b"u": (kernels.OFFSETS, 4), b"U": (kernels.LARGE_OFFSETS, 8), b"vu": (kernels.VIEWS, 16)}

# How the names of the libraries' types start.
_TEXT_TYPES = re.compile(r"str$|(large_)?string|String")
_CATEGORICAL_TYPES = re.compile(r"category|dictionary|Categorical|Enum")


class Encoded(NamedTuple):
    """The column ``labels[codes]``. A code of −1 stands for a missing value."""

    codes: Numbers
    labels: Numbers
    order: Sequence[Any] | Numbers | None = None  # of a categorical type's labels, used or not


def is_categorical(value: Any) -> bool:
    return bool(_CATEGORICAL_TYPES.match(_type_name(value)))


def holds_labels(value: Any) -> bool:
    """Whether it is a column of text or of categories, in a library for tables."""
    if (name := _type_name(value)) == "object":
        return any(issubclass(kind, str) for kind in set(map(type, np.asarray(value))))
    return bool(_TEXT_TYPES.match(name) or _CATEGORICAL_TYPES.match(name))


def _type_name(value: Any) -> str:
    match library_of(value):
        case "pandas":
            return value.dtype.name
        case "polars":
            return type(value.dtype).__name__
        case "pyarrow":
            return str(value.type)
    return ""


def encode(value: Any, name: str) -> Encoded:
    """The column with 32-bit codes, and with labels that are sorted, distinct and all in use."""
    codes, labels, order = factorize(value, name)
    if codes.min(initial=0) < 0:
        raise ValueError(
            f"{name} has a missing value at row {codes.argmin()}. "
            "Drop those rows or give them a label."
        )
    if order is not None:  # the codes may be the caller's own
        codes = codes.astype(np.int32)
        counts = np.zeros(len(labels), np.intp)
        kernels.count_codes(codes, None, counts)
        codes, labels = _without(counts == 0, codes, labels)
    try:
        labels, ranks = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise TypeError(
            f"{name} must hold labels of one type, which can be sorted ({error})."
        ) from None
    if (ranks != np.arange(len(ranks))).any():
        kernels.renumber(codes, ranks.astype(np.int32))
    return Encoded(codes, labels)


def factorize(value: Any, name: str, most: int = 1 << 30) -> Encoded:
    """The column with labels in any order, which may repeat or be unused.

    Text with far more than ``most`` labels is read only as far as it takes to show that.
    """
    value = unwrapped(value)
    library = library_of(value)
    if library == "pandas" and is_categorical(value):
        categories = getattr(value, "array", value)
        labels = np.asarray(categories.categories)
        return Encoded(categories.codes, labels, labels)
    if library == "pyarrow" and is_categorical(value):
        return _factorize_dictionary(value)
    if library in ("pyarrow", "polars") and holds_labels(value):
        if exported := arrow.export(value, _TEXT):
            return _factorize_text(*exported, most)
        if is_categorical(value):
            return _factorize_polars(value)

    values = _exact_values(value, name)
    if values.dtype.kind in "SU" and isinstance(value, list | tuple):
        values = np.array(value, object)  # NumPy has made text of any numbers and NaN among them
    if values.ndim == 0:
        raise ValueError(
            f"{name} must have one label for each row, but is a single value. "
            "Pass the column itself, and not its name."
        )
    if values.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{name} must have one label for each row, but has shape {values.shape}. "
            "To group by several columns, combine them into one label."
        )
    values = values.reshape(-1)
    if values.dtype.kind in "OT":
        codes, labels = _factorize_objects(values, name)
    else:
        codes, firsts = _number(values)
        labels = values[firsts]
    return Encoded(*_without(_is_missing(labels), codes, labels))


def _exact_values(value: Any, name: str) -> Numbers:
    """The column as an array. Integers beside a null would otherwise be rounded to floats."""
    values = as_array(value, name)
    if values.dtype.kind == "f" and "int" in _type_name(value).lower():
        return np.array(
            value.to_pylist() if library_of(value) == "pyarrow" else value.to_list(), object
        )
    return values


def _without(unwanted: Numbers, codes: Numbers, labels: Numbers) -> tuple[Numbers, Numbers]:
    """Take out some labels, and make their rows missing. It writes to the codes."""
    if unwanted.any():
        new = np.where(unwanted, 0, np.cumsum(~unwanted)) - 1
        kernels.renumber(codes, np.append(new, -1).astype(np.int32))
    return codes, labels[~unwanted]


def _number(values: Numbers) -> tuple[Numbers, Numbers]:
    """A code for each value, which is the same if its bytes are, and the first row with each."""
    if values.dtype.kind in "iu" and values.dtype.isnative and len(values):
        least, most = int(values.min()), int(values.max())
        if most - least < len(values) // _SPARSENESS and most < 1 << 63:
            codes, firsts = np.empty(len(values), np.int32), np.full(1 + most - least, -1)
            kernels.number_integers(read_only(values), least, firsts, codes)
            return _without(firsts < 0, codes, firsts)
    sizes = values.strides[0], values.itemsize
    keys = Keys(kernels.FIXED, address_of(values), *sizes, _NO_BUFFERS, _NO_NULLS)
    codes, firsts = _number_by_hashing([(keys, len(values))], len(values), len(values))
    return codes, firsts[:, ROW]


def _number_by_hashing(
    chunks: Iterable[tuple[Keys, int]], rows: int, most: int
) -> tuple[Numbers, Numbers]:
    """The codes for chunks of these lengths, and where the first key with each code is."""
    codes = np.empty(rows, np.int32)
    firsts, table = np.empty((0, 3), np.int64), np.empty((0, 2), np.int64)
    top = count = 0
    for keys, length in chunks:
        row = 0
        while row < length:
            if count > most:
                return codes[: top + row], firsts[:count]
            if count == len(firsts):
                firsts = np.resize(firsts, (max(_GROWTH * count, _FIRST_ROOM), 3))
                old, table = table, np.full((_SPARSENESS * len(firsts), 2), -1, np.int64)
                kernels.rehash(old, table)
            row, count = kernels.number_keys(keys, row, count, table, firsts, codes[top:][:length])
        top += length
    return codes, firsts[:count]


def _factorize_text(kind: bytes, chunks: list[arrow.Chunk], most: int) -> Encoded:
    layout, stride = _TEXT[kind]

    def keys(chunk: arrow.Chunk) -> tuple[Keys, int]:
        _, entries, *buffers = chunk.buffers[: chunk.n_buffers]
        present = chunk.present()
        addresses = np.array([address or 0 for address in buffers], np.int64)
        start = entries + chunk.offset * stride
        nulls = _NO_NULLS if present is None else present
        return Keys(layout, start, stride, 0, addresses, nulls), chunk.length

    codes, firsts = _number_by_hashing(map(keys, chunks), sum(c.length for c in chunks), most)
    texts = map(text_at, firsts[:, ADDRESS].tolist(), firsts[:, LENGTH].tolist(), strict=True)
    return Encoded(codes, np.fromiter(texts, object, len(firsts)))


def _factorize_objects(values: Numbers, name: str) -> tuple[Numbers, Numbers]:
    numbers: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(numbers.__getitem__, values), np.int32, len(values))
    except TypeError as error:
        raise TypeError(f"{name} must hold numbers, text or dates ({error}).") from None
    return codes, np.fromiter(numbers, object, len(numbers))


def _factorize_polars(series: Any) -> Encoded:
    """An Enum has an order of its own, and a Categorical sorts as its text does."""
    codes, firsts = _number(series.to_physical().to_numpy())
    labels = series.gather(firsts).to_numpy()
    codes, labels = _without(_is_missing(labels), codes, labels)
    is_enum = type(series.dtype).__name__ == "Enum"
    return Encoded(codes, labels, series.dtype.categories.to_list() if is_enum else sorted(labels))


def _factorize_dictionary(array: Any) -> Encoded:
    if hasattr(array, "combine_chunks"):
        if array.num_chunks > 1:  # together they may have too many labels for their indices
            pyarrow = sys.modules["pyarrow"]
            array = array.cast(pyarrow.dictionary("int32", array.type.value_type))
        array = array.combine_chunks()
    labels, indices = _exact_values(array.dictionary, "a dictionary"), array.indices
    missing = _is_missing(labels)
    if indices.null_count or missing.any():
        indices = indices.cast("int32").fill_null(-1)
        codes, labels = _without(missing, np.array(indices), labels)
    else:
        codes = np.asarray(indices)
    return Encoded(codes, labels, labels)


def _is_missing(labels: Numbers) -> Numbers:
    if labels.dtype.kind != "O":
        return labels != labels
    return np.array([is_null(label) or label != label for label in labels], bool)
