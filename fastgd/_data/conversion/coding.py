"""From a table's columns to the matrix of its features, by settling the levels of its labels."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion import categories as rules
from fastgd._data.conversion.arrays import MISSING_REMEDY, position
from fastgd._data.conversion.categories import Categories, Category, Level, as_level
from fastgd._data.conversion.labels import Encoded
from fastgd._data.conversion.series import NumberColumn
from fastgd._data.conversion.tables import Named, TableColumns, is_read_in_place, refuse_repeated
from fastgd._data.dataset import Names, Wanted
from fastgd._data.sources.frame import Dummies, Frame, clear_nan_rows
from fastgd._kernels.codes import count_codes
from fastgd._runtime.buffers import read_only
from fastgd._types import Floats, Numbers

# A piece of a column shows that it is no category only if it has more levels than this.
_NUMBERS_IN_A_PIECE, _IDENTIFIERS_IN_A_PIECE = 20, 1000
_FEW_FEATURES = 1 << 17  # numbers, 0/1 columns included; so few are quicker as an array


class Features(NamedTuple):
    """X as an array, a sparse matrix or a `Frame`."""

    matrix: Any
    precision: Floats | float
    categories: Categories
    names: Names  # of a table's own columns


class _Labels(NamedTuple):
    """A column of labels, each of which occurs."""

    codes: Numbers
    levels: tuple[Level, ...]  # of each code; they are distinct
    order: tuple[Level, ...] | None


def as_features(given: Named, name: str, wanted: Wanted, complete: Numbers | None) -> Features:
    """The matrix for what was read as the argument ``name``.

    A null is an error, unless ``complete`` is given. Then its row is cleared there, and only the
    rows that remain count towards the levels.
    """
    table, names, precision = given
    if not isinstance(table, TableColumns):
        return Features(table, precision, {}, names)
    assert names is not None
    columns = dict(zip(names, table.columns, strict=True))
    encoded = {key: column for key, column in columns.items() if isinstance(column, Encoded)}
    _find_nulls(columns, name, complete)
    if complete is not None and encoded:
        for column in table.columns:
            if isinstance(column, NumberColumn):
                clear_nan_rows(column.chunks, complete)

    labels = {key: _occurring(key, column, wanted, complete) for key, column in encoded.items()}
    categories = wanted.categories
    if categories is None:
        found = {
            key: Category(rules.in_order(levels, order), order)
            for key, (_, levels, order) in labels.items()
        }
        categories = rules.with_baselines(names, found, wanted.intercept)
        if any("[" in key for key in names):
            refuse_repeated(rules.feature_names(names, categories), name)

    n, numbers, places, dummies, precisions = 0, [], [], [], []
    for key, column in columns.items():
        if isinstance(column, NumberColumn):
            numbers.append(column.chunks)
            places.append(n)
            precisions.append(column.precision)
            n += 1
        else:
            own = np.array(categories[key].places(labels[key].levels, key), np.intp)
            dummies.append(Dummies(labels[key].codes, np.where(own < 0, -1, n + own)))
            n += len(categories[key].coded)
    if any(precisions):
        precision = np.zeros(n)
        precision[places] = precisions

    m = table.shape[0]
    frame = Frame((m, n), numbers, np.array(places, np.intp), dummies, complete)
    in_place = m * n > _FEW_FEATURES if dummies else is_read_in_place(m, n)
    return Features(
        frame if in_place and name == "X" else frame.toarray(), precision, categories, names
    )


def _find_nulls(
    columns: dict[str, NumberColumn | Encoded], name: str, complete: Numbers | None
) -> None:
    for key, column in columns.items():
        if isinstance(column, NumberColumn):
            chunks = column.presence()
        else:
            rules.refuse_too_many(key, len(column.labels) if column.order is None else 0)
            chunks = iter([(0, column.codes >= 0)] if column.codes.min(initial=0) < 0 else [])
        for top, present in chunks:
            if complete is not None:
                complete[top : top + len(present)] &= present
            elif not present.all():
                where = position((top + int(np.argmin(present)), 0), (key,))
                raise ValueError(f"{name} has a missing value at {where}. {MISSING_REMEDY}")


def _occurring(name: str, column: Encoded, wanted: Wanted, complete: Numbers | None) -> _Labels:
    """The column with the levels of its ``complete`` rows. Text has to pass for a category."""
    codes, labels, order = column
    counts = np.zeros(len(labels) + 1, np.intp)  # the last is for missing values
    count_codes(read_only(codes), complete, counts)
    used = np.flatnonzero(counts[:-1])
    rules.refuse_too_many(name, len(used))
    if order is None and wanted.categories is None:
        if len(used) > _NUMBERS_IN_A_PIECE or not wanted.piece:
            rules.refuse_numbers(name, labels, codes)
        if len(used) > _IDENTIFIERS_IN_A_PIECE or not wanted.piece:
            rules.refuse_identifiers(name, len(used), int(counts.sum()))

    levels = list(map(as_level, labels[used]))
    if order is None:
        levels = list(map(str, levels))
    distinct = rules.distinct(levels)
    if len(distinct) < len(labels):
        numbers = {str(level): code for code, level in enumerate(distinct)}
        new = np.full(len(counts), -1, np.int32)
        new[used] = [numbers[str(level)] for level in levels]
        codes = new[codes]
    if order is None:
        return _Labels(codes, distinct, None)
    if order is labels and len(used) == len(labels):
        return _Labels(codes, distinct, distinct)
    return _Labels(codes, distinct, rules.distinct(list(map(as_level, order))))
