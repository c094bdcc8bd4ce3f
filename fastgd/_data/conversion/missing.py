"""``missing="drop"``: rows that lack a value stay where they are, and are given no weight."""

from typing import Any

import numpy as np

from fastgd._data.conversion.arrays import NoRows
from fastgd._data.conversion.tables import is_read_in_place
from fastgd._data.linalg import slices
from fastgd._data.sources.frame import Frame
from fastgd._types import Numbers

_NARROW = 64  # columns; a wider array is worth a search, since it may turn out to have no gaps


def unmasked(value: Any) -> Any:
    """A masked array with NaN for its masked entries. Anything else stays as it is."""
    if isinstance(value, np.ma.MaskedArray) and value.dtype.kind in "biuf" and value.mask.any():
        return np.ma.filled(value.astype(np.result_type(value.dtype, np.float32)), np.nan)
    return value


def complete_rows(matrix: Any) -> Numbers:
    """Which rows of an array, a CSR matrix or a frame hold no NaN."""
    if isinstance(matrix, Frame):
        return matrix.complete_rows()
    complete = np.ones(matrix.shape[0], bool)
    if not isinstance(matrix, np.ndarray):
        entries = np.flatnonzero(np.isnan(matrix.data[: matrix.nnz]))
        complete[np.searchsorted(matrix.indptr, entries, "right") - 1] = False
    elif matrix.dtype.kind == "f":
        for rows in slices(len(matrix), matrix[:1].size or 1):
            if (gaps := np.isnan(matrix[rows])).any():
                complete[rows] = ~gaps.reshape(len(gaps), -1).any(axis=1)
    return complete


def blanked(matrix: Any, complete: Numbers) -> Any:
    """An array or a CSR matrix with zeros in the other rows. If there are any, it is a copy."""
    if complete.all():
        return matrix
    matrix = matrix.copy()
    if isinstance(matrix, np.ndarray):
        matrix[~complete] = 0
    else:
        matrix.data[: matrix.nnz][np.repeat(~complete, np.diff(matrix.indptr))] = 0
    return matrix


def ready_to_drop(matrix: Any, complete: Numbers) -> Any:
    """X in a form whose gaps do no harm. Their rows are cleared in ``complete``, now or later.

    A frame, or a large array as one, is searched by its first pass. Anything else is searched now.
    """
    if isinstance(matrix, Frame):
        return matrix
    if not (isinstance(matrix, np.ndarray) and is_read_in_place(len(matrix), matrix[0].size)):
        complete &= complete_rows(matrix)
        return blanked(matrix, complete)
    if matrix.dtype.kind != "f" or (matrix[0].size > _NARROW and complete_rows(matrix).all()):
        return matrix
    return Frame.of(matrix.reshape(len(matrix), -1), complete)


def nothing_left(dropped_rows: int) -> NoRows:
    error = NoRows(
        "Every row with any weight lacks a value, so none is left. "
        "Leave out the columns that are mostly empty."
    )
    error.dropped_rows = dropped_rows
    return error
