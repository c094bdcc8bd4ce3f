"""X, y and the weights in memory, as a data set."""

from typing import Any

import numpy as np

from fastgd._data.conversion import missing, tables
from fastgd._data.conversion.arrays import NoRows, as_numbers, precision_of
from fastgd._data.conversion.categories import Categories
from fastgd._data.conversion.coding import Features, as_features
from fastgd._data.conversion.labels import holds_labels, is_categorical
from fastgd._data.conversion.series import series_values
from fastgd._data.conversion.tables import Named
from fastgd._data.conversion.weights import read_weights
from fastgd._data.dataset import ALL, Columns, DataInMemory, Names, Wanted
from fastgd._data.sources.dense import SMALL, Dense
from fastgd._data.sources.frame import Frame
from fastgd._data.sources.in_memory import InMemory
from fastgd._data.sources.sparse import Sparse
from fastgd._data.sources.table import Table, TableWithGaps
from fastgd._types import Floats, Numbers

NO_TARGETS = ...  # as y, it stands for zeros. Unlike object(), it pickles as itself


def read_data(
    X: Any, y: Any, sample_weight: Any, threads: int | None, wanted: Wanted = ALL
) -> DataInMemory:
    """Data that is in memory."""
    if wanted.drop_missing:
        X, y, sample_weight = map(missing.unmasked, (X, y, sample_weight))
    features = read_matrix(X, "X", wanted.features, wanted.categories)
    shape = features.values.shape
    if y is NO_TARGETS:
        y = np.broadcast_to(0.0, shape[:1])
    given_y = read_matrix(y, "y", wanted.targets, {})
    if hasattr(type(given_y.values), "tocsr"):
        raise TypeError("y must be dense, but is sparse. Pass y.toarray().")
    _check_shapes(shape, given_y.values.shape)
    complete = np.ones(shape[0], bool) if wanted.drop_missing else None
    targets = as_features(given_y, "y", ALL, complete).matrix
    weights = None if sample_weight is None else read_weights(sample_weight, shape[0], complete)
    if type(X) is not np.ndarray or weights is not None:
        tables.check_pairing(X=X, y=y, sample_weight=sample_weight)
    if complete is not None:
        complete &= missing.complete_rows(targets)
        targets = missing.blanked(targets, complete)
    matrix, precision, categories, names = as_features(features, "X", wanted, complete)

    flat = targets.ndim == 1
    targets = targets[None] if flat else targets.T
    w = weights.values if weights else None
    if complete is None:
        source = as_source(matrix, targets, w, threads)
    else:
        source = _without_gaps(matrix, targets, w, threads, complete)
    source.precision = precision
    source.weighted = bool(weights and not weights.equal)
    columns = Columns(source.n, source.k, flat, names, given_y.names, categories)
    data = DataInMemory(source, columns, wanted.drop_missing)
    if weights:
        data.weight_unit = weights.unit
    return data


def _without_gaps(
    X: Any, y: Numbers, w: Floats | None, threads: int | None, complete: Numbers
) -> InMemory:
    """The source in which only the ``complete`` rows, if they have no NaN in X, have weight."""
    if not complete.any():  # a category then has no levels
        raise missing.nothing_left(len(complete))
    X = missing.ready_to_drop(X, complete)
    if isinstance(X, Frame) or complete.all():
        source = as_source(X, y, w, threads)
    else:
        source = as_source(X, y, complete * (1.0 if w is None else w), threads)
        source.complete = complete
        source.dropped_rows = len(complete) - int(np.count_nonzero(complete))
    if not source.has_weight(source.first_row()):
        raise missing.nothing_left(source.dropped_rows)
    return source


def read_matrix(value: Any, name: str, wanted: Names, categories: Categories | None) -> Named:
    """X or y as an array, a sparse matrix or a table's ``wanted`` columns.

    Those in ``categories`` are read as labels or, if it is None, all that hold any.
    """
    if type(value) is np.ndarray and not categories:
        return Named(as_numbers(value, name), None, precision_of(value.dtype))
    if isinstance(value, Named):
        return value
    if hasattr(type(value), "tocsr"):
        return Named(_read_sparse(value, name), None, precision_of(value.dtype))
    labels = tables.column_labels(value)
    if labels is None:
        return _read_series(value, name, wanted, categories)
    if wanted is not None:
        value = tables.select(value, labels, wanted, name)
        labels = tables.column_labels(value) or []
    return tables.read_table(value, labels, name, categories)


def _read_series(value: Any, name: str, wanted: Names, categories: Categories | None) -> Named:
    """Anything else that is array-like. A column of labels is a table of one column."""
    if name == "X":
        if wanted is not None:
            value = tables.select_from_series(value, wanted)
        names = wanted or tables.series_name(value) or ("x1",)
        if categories is None:
            labelled = holds_labels(value)
        else:
            expected = names[0] in categories and getattr(value, "ndim", 1) == len(names) == 1
            labelled = expected or is_categorical(value)
        if labelled:
            return tables.read_columns([value], names[:1], len(value), name, categories)
    values = series_values(value, name)
    return Named(as_numbers(values, name), tables.series_name(value), precision_of(values.dtype))


def read_features(X: Any, wanted: Wanted) -> Features:
    """X alone, for a model to predict from. If it drops missing values, those stay as NaN."""
    given = read_matrix(
        missing.unmasked(X) if wanted.drop_missing else X, "X", wanted.features, wanted.categories
    )
    complete = None
    if wanted.drop_missing and isinstance(given.values, tables.TableColumns):
        complete = np.ones(given.values.shape[0], bool)
    return as_features(given, "X", wanted, complete)


def as_source(X: Any, y: Numbers, w: Floats | None, threads: int | None) -> InMemory:
    """The source that reads ``X``, which may be flat."""
    if y.size <= SMALL:
        y = np.ascontiguousarray(y, float)
    if isinstance(X, Frame):
        return (Table if X.complete is None else TableWithGaps)(X, y, w, threads)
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


def _check_shapes(X: tuple[int, ...], y: tuple[int, ...]) -> None:
    for name, shape, width in (("X", X, "features"), ("y", y, "targets")):
        if not 1 <= len(shape) <= 2:
            raise ValueError(
                f"{name} must have 1 or 2 dimensions, but has shape {shape}. "
                f"Reshape it to (rows, {width})."
            )
        if 0 in shape:
            lack = "rows" if shape[0] == 0 else "columns"
            error = NoRows if X[:1] == y[:1] == (0,) else ValueError
            raise error(f"{name} has no {lack}: its shape is {shape}. Pass at least one.")
    if X[0] != y[0]:
        check_lengths(X[0], y[0], hint=" Is X transposed?" if X[-1] == y[0] else "")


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
