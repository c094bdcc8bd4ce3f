"""Anything array-like, as a NumPy array that kernels can read."""

from typing import Any

import numpy as np

from fastgd._types import Numbers

FLOAT64 = np.dtype(np.float64)
_READ_IN_PLACE = frozenset(np.dtype(code) for code in "fdbhilqBHILQ")
MISSING_REMEDY = 'Fill it in, or fit with missing="drop" to leave such rows out.'
_TEXT_REMEDY = "Convert it to numbers or, to fit it as categories, make it a column of a table X"
_NOT_REAL = {
    "c": "complex numbers. Pass the real and imaginary parts as separate columns",
    "M": "dates. Convert them to numbers, such as days since the first",
    "m": "durations. Divide them by a unit, such as np.timedelta64(1, 's')",
    "V": "records. Pass np.lib.recfunctions.structured_to_unstructured(records)",
    **dict.fromkeys("SUT", f"text. {_TEXT_REMEDY}"),
}


class NoRows(ValueError):
    """There is nothing to fit: an error for a whole data set, but not for a piece of one."""

    dropped_rows = 0
    """How many rows there were that lack a value."""


def precision_of(dtype: Any) -> float:
    """The relative rounding to allow for in a float type narrower than float64, and else 0.

    Arithmetic in float32 may round a value several times. The 16-bit types are for storage, so
    their values have been rounded once.
    """
    if dtype.kind == "f":
        return {4: 2.0**-23, 2: 2.0**-11}.get(dtype.itemsize, 0.0)
    return 2.0**-8 if dtype.kind == "V" and dtype.itemsize == 2 else 0.0  # bfloat16


def as_numbers(value: Any, name: str) -> Numbers:
    """``value`` as an array of native integers or floats, without a copy if it already is one."""
    if type(value) is not np.ndarray:
        value = as_array(value, name)
    dtype = value.dtype
    if dtype is FLOAT64 or dtype in _READ_IN_PLACE:
        return value
    if dtype.kind == "b":
        return value.view(np.uint8)
    if dtype.kind in _NOT_REAL and not np.can_cast(dtype, np.float32):  # as JAX's bfloat16 can
        raise TypeError(f"{name} must hold real numbers, but holds {_NOT_REAL[dtype.kind]}.")
    if dtype.kind == "O":
        return _from_objects(value, name)
    native = dtype.newbyteorder("=")
    if native in _READ_IN_PLACE:
        return value.astype(native)
    return value.astype(np.float32 if dtype.itemsize <= 2 else np.float64)


def position(index: tuple[Any, ...], names: tuple[str, ...] | None = None) -> str:
    """An index in words, such as "row 3, column 'age'"."""
    words = [f"row {index[0]}" if index else "row 0"]
    words += [f"column {names[j]!r}" if names else f"column {j}" for j in index[1:2]]
    return ", ".join(words)


def counted(number: int, noun: str) -> str:
    """A count in words, such as "1 column" or "1,200 rows"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def as_array(value: Any, name: str) -> Numbers:
    """``value`` as an array of whatever type it holds."""
    if value is None:
        raise TypeError(f"{name} must be an array of numbers, but is None.")
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        first = np.unravel_index(np.argmax(value.mask), value.shape)
        raise ValueError(f"{name} has a masked entry at {position(first)}. {MISSING_REMEDY}")
    if getattr(value, "requires_grad", None) is True:
        value = value.detach()
    try:
        return np.asarray(value)
    except TypeError as error:
        raise TypeError(
            f"{name} must convert to a NumPy array, like a float32 CPU tensor ({error})"
        ) from None
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal length ({error})") from None


def is_null(item: Any) -> bool:
    """Whether it is None, or pandas' NA."""
    return item is None or type(item).__name__ == "NAType"


def _from_objects(array: Numbers, name: str) -> Numbers:
    """``array.astype(float)``, which by itself would parse text, and refuse pandas' NA."""
    odd = {kind for kind in set(map(type, array.flat)) if not _is_real(kind)}
    if not odd:
        return array.astype(np.float64)
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array of numbers, not {type(array.item()).__name__}.")
    numbers = array.copy()
    for index, item in np.ndenumerate(array):
        if is_null(item):
            numbers[index] = np.nan
        elif type(item) in odd:
            found, remedy = f"a {type(item).__name__}", "Convert it to numbers, or leave it out"
            if isinstance(item, str):
                found, remedy = "text", _TEXT_REMEDY
            raise TypeError(
                f"{name} must hold real numbers, but has {found} at {position(index)}: "
                f"{item!r:.40}. {remedy}."
            )
    return numbers.astype(np.float64)


def _is_real(kind: type) -> bool:
    if issubclass(kind, np.generic):
        return np.dtype(kind).kind in "biuf"
    return hasattr(kind, "__float__") and not hasattr(kind, "__len__")
