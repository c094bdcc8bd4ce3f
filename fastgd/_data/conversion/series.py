"""One column of numbers in a pandas, Polars or Arrow table."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import as_array, as_numbers, precision_of
from fastgd._runtime import arrow
from fastgd._types import Numbers

SHORT = 1024  # rows; a column or a chunk with fewer is quicker to copy than to describe

# Arrow's formats for numbers, and NumPy's names for them.
_ARROW_NUMBERS = {
    b"g": "f8",
    b"f": "f4",
    b"e": "f2",
    b"b": "bool",
    b"l": "i8",
    b"i": "i4",
    b"s": "i2",
    b"c": "i1",
    b"L": "u8",
    b"I": "u4",
    b"S": "u2",
    b"C": "u1",
}


class NumberColumn(NamedTuple):
    """Numbers where they lie, in one or more arrays."""

    chunks: list[Numbers]
    precision: float = 0.0  # of the caller's own type: see `precision_of`
    exported: Sequence[arrow.Chunk] = ()  # the same chunks, if they may have nulls

    def presence(self) -> Iterator[tuple[int, Numbers]]:
        """The first row of each chunk that has nulls, and which of its rows are not.

        Where there is a null, the chunk may hold anything.
        """
        top = 0
        for chunk in self.exported:
            if (present := chunk.present()) is not None:
                yield top, present
            top += chunk.length


def library_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def unwrapped(value: Any) -> Any:
    """The Arrow array behind a pandas column, if it has one. Anything else stays as it is."""
    dtype = getattr(value, "dtype", None)
    if getattr(dtype, "storage", None) == "pyarrow":
        return getattr(value, "array", value).__arrow_array__()
    return value


def read_numbers(value: Any, name: str) -> NumberColumn:
    """A table's column, without a copy if its library allows that."""
    value = unwrapped(value)
    if len(value) >= SHORT and library_of(value) != "pandas" and not _is_polars_object(value):
        kind, chunks = arrow.export(value, _ARROW_NUMBERS) or (b"", [])
        if 0 < len(chunks) <= len(value) // SHORT:
            dtype = np.dtype(_ARROW_NUMBERS[kind])
            arrays = [as_numbers(chunk.values(dtype), name) for chunk in chunks]
            return NumberColumn(arrays, precision_of(dtype), chunks)
    values = series_values(value, name)
    if values.ndim != 1:
        raise TypeError(f"{name} is nested. Give each number a column.")
    return NumberColumn([as_numbers(values, name)], precision_of(values.dtype))


def series_values(value: Any, name: str) -> Numbers:
    """A column, or anything else that is array-like, as one array. A null becomes NaN or None.

    NumPy's conversion would turn the storage behind Arrow's extension types into plain numbers. It
    would also fill in the nulls of a dictionary.
    """
    if isinstance(getattr(value, "dtype", None), np.dtype):
        return as_array(value, name)
    value = unwrapped(value)
    library = library_of(value)
    if library == "polars":
        return value.to_numpy()  # ten times as quick as np.asarray
    if library == "pyarrow" and hasattr(value, "null_count"):
        if hasattr(value.type, "extension_name") and value.type.extension_name != "arrow.bool8":
            raise TypeError(
                f"{name} must hold real numbers, but holds {value.type.extension_name}. "
                "Convert it to numbers, or leave it out."
            )
        if hasattr(value.type, "index_type"):
            value = value.cast(value.type.value_type)
    return as_array(value, name)


def _is_polars_object(value: Any) -> bool:
    """Whether it holds Python's objects, which Polars cannot export."""
    return type(getattr(value, "dtype", None)).__name__ == "Object"
