"""X, y and the weights in memory, as a data set."""

from typing import Any

import numpy as np

from fastgd._data.conversion import tables
from fastgd._data.conversion.arrays import NoRows, as_numbers, precision_of
from fastgd._data.conversion.series import series_values
from fastgd._data.conversion.tables import Named
from fastgd._data.conversion.weights import read_weights
from fastgd._data.dataset import ALL, Columns, DataInMemory, Names, Wanted
from fastgd._data.sources.dense import SMALL, Dense
from fastgd._data.sources.in_memory import InMemory
from fastgd._data.sources.sparse import Sparse
from fastgd._types import Floats, Numbers

NO_TARGETS = ...  # as y, it stands for zeros. Unlike object(), it pickles as itself


def read_data(
    X: Any, y: Any, sample_weight: Any, threads: int | None, wanted: Wanted = ALL
) -> DataInMemory:
    """Data that is in memory. Tables give their ``wanted`` columns."""
    matrix, names, precision = read_matrix(X, "X", wanted.features)
    if y is NO_TARGETS:
        y = np.broadcast_to(0.0, matrix.shape[:1])
    targets, target_names, _ = read_matrix(y, "y", wanted.targets)
    if not isinstance(targets, np.ndarray):
        raise TypeError("y must be dense, but is sparse. Pass y.toarray().")
    _check_shapes(matrix, targets)
    weights = None if sample_weight is None else read_weights(sample_weight, len(targets))
    if type(X) is not np.ndarray or weights is not None:
        tables.check_pairing(X=X, y=y, sample_weight=sample_weight)
    flat = targets.ndim == 1
    w = weights.values if weights else None
    source = as_source(matrix, targets[None] if flat else targets.T, w, threads)
    source.precision = precision
    source.weighted = bool(weights and not weights.equal)
    return DataInMemory(source, Columns(source.n, source.k, flat, names, target_names), weights)


def read_matrix(value: Any, name: str, wanted: Names = None) -> Named:
    """X or y as an array or a sparse matrix. A table gives its ``wanted`` columns."""
    if type(value) is np.ndarray:
        return Named(as_numbers(value, name), None, precision_of(value.dtype))
    if isinstance(value, Named):
        return value
    if hasattr(type(value), "tocsr"):
        return Named(_read_sparse(value, name), None, precision_of(value.dtype))
    labels = tables.column_labels(value)
    if labels is None:
        if wanted is not None and name == "X":
            value = tables.select_from_series(value, wanted)
        values = series_values(value, name, feature=name == "X")
        return Named(
            as_numbers(values, name), tables.series_name(value), precision_of(values.dtype)
        )
    if wanted is not None:
        value = tables.select(value, labels, wanted, name)
        labels = tables.column_labels(value) or []
    return tables.read_table(value, labels, name)


def as_source(X: Any, y: Numbers, w: Floats | None, threads: int | None) -> InMemory:
    """The source that reads ``X``, which may be flat."""
    if y.size <= SMALL:
        y = np.ascontiguousarray(y, float)
    if not isinstance(X, np.ndarray):
        return Sparse(X, y, w, threads)
    if X.size <= SMALL:
        X = np.ascontiguousarray(X, float)
    return Dense(X[:, None] if X.ndim == 1 else X, y, w, threads)


def check_lengths(
    rows: int | None,
    *others: int | None,
    names: tuple[str, ...] = ("y", "sample_weight"),
    hint: str = "",
) -> None:
    """Raise ValueError unless the other arguments, where present, have as many rows as X."""
    for name, count in zip(names, others, strict=False):
        if count not in (None, rows):
            raise ValueError(
                f"X has {rows} rows but {name} has {count}. Pass one row of each per example.{hint}"
            )


def _check_shapes(X: Any, y: Numbers) -> None:
    for name, shape, width in (("X", X.shape, "features"), ("y", y.shape, "targets")):
        if not 1 <= len(shape) <= 2:
            raise ValueError(
                f"{name} must have 1 or 2 dimensions, but has shape {shape}. "
                f"Reshape it to (rows, {width})."
            )
        if 0 in shape:
            lack = "rows" if shape[0] == 0 else "columns"
            error = NoRows if X.shape[:1] == y.shape[:1] == (0,) else ValueError
            raise error(f"{name} has no {lack}: its shape is {shape}. Pass at least one.")
    if X.shape[0] != len(y):
        hint = " Is X transposed?" if X.shape[-1] == len(y) else ""
        check_lengths(X.shape[0], len(y), hint=hint)


def _read_sparse(matrix: Any, name: str) -> Any:
    """CSR with no repeated entries. Any other format costs one sparse copy."""
    rows = (matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix).tocsr()
    values = as_numbers(rows.data, name)
    if values is not rows.data:
        rows = type(rows)((values, rows.indices, rows.indptr), shape=rows.shape)
    if not rows.has_canonical_format:
        rows = rows.astype(float)
        rows.sum_duplicates()
    return rows
