"""One column of a pandas, Polars or Arrow table, whose type may mean more than its values."""

from typing import Any

import numpy as np

from fastgd._data.conversion.arrays import as_array
from fastgd._types import Numbers


def series_values(value: Any, name: str, *, feature: bool) -> Numbers:
    """A column, or anything else that is array-like, as an array.

    NumPy's conversion would turn the labels of categories, and the storage behind Arrow's
    extension types, into plain numbers. It would also fill in the nulls of a dictionary.
    """
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, np.dtype):
        return as_array(value, name)
    library = type(value).__module__.partition(".")[0]
    if library == "polars":
        return value.to_numpy()  # ten times as quick as np.asarray
    if hasattr(dtype, "pyarrow_dtype"):  # pandas, on top of Arrow
        value, library = getattr(value, "array", value).__arrow_array__(), "pyarrow"
    categorical = getattr(dtype, "name", None) == "category"
    if library == "pyarrow" and hasattr(value, "null_count"):
        if hasattr(value.type, "extension_name") and value.type.extension_name != "arrow.bool8":
            raise TypeError(
                f"{name} must hold real numbers, but holds {value.type.extension_name}. "
                "Convert it to numbers, or leave it out."
            )
        if categorical := hasattr(value.type, "index_type"):
            value = value.cast(value.type.value_type)
    values = as_array(value, name)
    if categorical and feature:
        _refuse_categories(values, name)
    return values


def _refuse_categories(labels: Numbers, name: str) -> None:
    missing = (labels != labels) | np.array([label is None for label in labels], bool)
    if missing.any():
        raise ValueError(
            f"{name} has a missing value at row {missing.argmax()}. "
            "Drop those rows or fill them in."
        )
    raise TypeError(
        f"{name} must hold real numbers, but holds categories. Encode them as 0/1 columns or, "
        "if their labels are quantities, convert them to a numeric type."
    )
