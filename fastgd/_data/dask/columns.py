"""The columns of a Dask collection, which are known before any of it is computed."""

import math
from typing import Any

import dask
import numpy as np

from fastgd._data import pieces
from fastgd._data.conversion import tables
from fastgd._data.conversion.labels import holds_labels
from fastgd._data.conversion.missing import unmasked
from fastgd._data.dataset import Names
from fastgd._data.pieces import is_dask


def is_frame(value: Any) -> bool:
    """Whether it is a Dask DataFrame or Series."""
    return hasattr(type(value), "divisions")


def selected(value: Any, wanted: Names, name: str = "X") -> Any:
    """A table's ``wanted`` columns. Anything else stays as it is."""
    labels = tables.column_labels(value)
    if wanted and labels and getattr(value, "ndim", 2) == 2:
        return tables.select(value, labels, wanted, name)
    return value


def whole_rows(value: Any) -> Any:
    """The collection with all of its columns in each block."""
    if "._array_expr." in type(value).__module__:
        raise TypeError(
            "Dask's array.query-planning is on, and its experimental arrays lack operations "
            "that fastgd needs. Turn that setting off before importing dask.array."
        )
    if is_frame(value) or value.ndim != 2:
        return value
    if math.isnan(value.shape[1]):
        value = value.copy().compute_chunk_sizes()
    if value.numblocks[1] == 1:
        return value
    # Joining the columns makes the blocks larger, which is undone if their rows can be counted.
    joined = max(value.chunks[0]) * value.shape[1] * value.dtype.itemsize
    too_large = joined > dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    return value.rechunk({0: "auto", 1: -1} if too_large else {1: -1})


def may_hold_labels(X: Any) -> bool:
    if is_frame(X):
        return any(dtype.kind in "OU" for dtype in (X.dtypes if X.ndim > 1 else [X.dtype]))
    return tables.column_labels(X) is not None or holds_labels(X)


def one_row(value: Any) -> Any:
    """A stand-in with the same columns, all numbers, from which to learn or to check them."""
    if (labels := tables.column_labels(value)) is not None and getattr(value, "ndim", 2) == 2:
        return tables.Named(np.zeros((1, len(labels))), tuple(map(str, labels)))
    if is_frame(value) or holds_labels(value):
        return tables.Named(np.zeros(1), tables.series_name(value))
    if not is_dask(value) and pieces.length(value) != 0:
        return value if pieces.length(value) is None else unmasked(pieces.cut(value, 0, 1))
    return np.zeros((1, *np.shape(value)[1:]) if np.ndim(value) else ())
