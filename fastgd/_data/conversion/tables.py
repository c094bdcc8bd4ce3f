"""pandas, Polars and Arrow tables, through the little that they have in common."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import as_numbers, precision_of
from fastgd._data.conversion.categories import MOST_LEVELS, Categories
from fastgd._data.conversion.labels import Encoded, factorize, holds_labels, is_categorical
from fastgd._data.conversion.series import SHORT, NumberColumn, library_of, read_numbers
from fastgd._types import Floats

_FEW_NUMBERS = 1 << 17  # so few are quicker to copy, and an array of them may be small data


class Named(NamedTuple):
    """An array, a sparse matrix or `TableColumns`, with what is known of its columns."""

    values: Any
    names: tuple[str, ...] | None
    precision: Floats | float = 0.0  # of each column's own type, or of all: see `precision_of`


class TableColumns(NamedTuple):
    """A table's columns, before the levels of those that hold labels have been settled."""

    columns: Sequence[NumberColumn | Encoded]
    shape: tuple[int, int]
    ndim: int = 2


def is_read_in_place(m: int, n: int) -> bool:
    """Whether m rows of n columns of numbers are better read column by column than as a copy."""
    return m * n > _FEW_NUMBERS and m >= max(SHORT, n)


def column_labels(value: Any) -> list[Any] | None:
    """A table's column labels, or None for anything else."""
    kind = type(value)  # not the instance, whose attributes may be columns
    if hasattr(kind, "collect") and hasattr(kind, "columns"):
        raise TypeError(f"A {kind.__name__} holds no data yet. Call its .collect() first.")
    for attribute in ("column_names", "columns"):
        if hasattr(kind, attribute):
            labels = getattr(value, attribute)
            return labels.tolist() if hasattr(labels, "tolist") else list(labels)
    return None


def only_column(value: Any, name: str) -> Any:
    """The column of a table, which must have just one. Anything else stays as it is."""
    if (labels := column_labels(value)) is None:
        return value
    if len(labels) != 1:
        raise ValueError(
            f"{name} must be one column, but has {len(labels)}. Combine them into one label."
        )
    return value[labels[0]]


def series_name(value: Any) -> tuple[str] | None:
    """The name of a single column, if it has one."""
    name = getattr(value, "name", None)
    return (name,) if isinstance(name, str) and name else None


def find_columns(labels: Sequence[Any], names: Sequence[str], name: str = "X") -> list[int]:
    """Where each of ``names`` is among the labels."""
    places = {str(label): j for j, label in enumerate(labels)}
    if missing := [wanted for wanted in names if wanted not in places]:
        raise ValueError(
            f"{name} lacks the columns {missing} that the model was fitted on; "
            f"it has {list(places)}. Rename them, or pass an array to match them by position."
        )
    return [places[wanted] for wanted in names]


def select(table: Any, labels: list[Any], names: Sequence[str], name: str = "X") -> Any:
    """The columns called ``names``, in that order."""
    wanted = [labels[j] for j in find_columns(labels, names, name)]
    if wanted == labels:
        return table
    if _is_polars(table):  # its own select would read * and ^a$ as patterns
        return type(table)([table.get_column(label) for label in wanted])
    return table[wanted] if is_pandas(table) else table.select(wanted)


def is_row(value: Any, names: Sequence[str]) -> bool:
    """Whether it is a pandas series that is a row with these columns, and not one of them."""
    return is_pandas(value) and value.ndim == 1 and (len(names) > 1 or names[0] in value.index)


def select_from_series(value: Any, names: Sequence[str]) -> Any:
    """The same for a series, which is a pandas row, or else a column."""
    if is_row(value, names):
        row = select(value, list(value.index), names)
        return row if len(names) > 1 else row.iloc[0]
    own = series_name(value)
    return value if own is None else select(value, list(own), names)


def read_table(table: Any, labels: list[Any], name: str, categories: Categories | None) -> Named:
    """The table as one array, if it is that already, and otherwise as its columns.

    Those that are named in ``categories`` are read as labels or, if it is None, all that hold any.
    """
    names = tuple(map(str, labels))
    refuse_repeated(names, name)
    if is_pandas(table):
        dtypes = table.dtypes.tolist()
        if not categories and _suits_one_array(table, dtypes):
            return Named(as_numbers(table.to_numpy(), name), names, _precisions(dtypes))
        given = [column for _, column in table.items()]
    else:
        given = table.get_columns() if _is_polars(table) else [table[label] for label in labels]
    return read_columns(given, names, len(table), name, categories)


def read_columns(
    given: Sequence[Any], names: tuple[str, ...], m: int, name: str, categories: Categories | None
) -> Named:
    columns: list[NumberColumn | Encoded] = []
    for label, column in zip(names, given, strict=True):
        title = f"{name}'s column {label!r}"
        if holds_labels(column) if categories is None else label in categories:
            columns.append(factorize(column, title, MOST_LEVELS))
        elif name == "X" and is_categorical(column):
            raise TypeError(
                f"{title} holds categories, where the model has numbers. If its labels are "
                "quantities, convert it to a numeric type."
            )
        else:
            columns.append(read_numbers(column, title))
    return Named(TableColumns(columns, (m, len(columns))), names)


def refuse_repeated(names: Sequence[str], name: str) -> None:
    if len(set(names)) < len(names):
        repeated = [text for text, count in Counter(names).items() if count > 1]
        raise ValueError(f"{name} has more than one column called {repeated[0]!r}. Rename one.")


def _suits_one_array(frame: Any, dtypes: list[Any]) -> bool:
    """Whether a pandas frame holds plain numbers, which are one array or may as well be copied."""
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(dtypes)):
        return False
    if not is_read_in_place(*frame.shape):
        return True
    head = frame.iloc[:2]
    return np.may_share_memory(head.to_numpy(), head.to_numpy())


def _precisions(dtypes: list[Any]) -> Floats | float:
    if not any(map(precision_of, set(dtypes))):
        return 0.0
    return np.array([precision_of(dtype) for dtype in dtypes])


def check_pairing(**arguments: Any) -> None:
    """Refuse pandas objects whose indexes say that their rows do not belong together."""
    indexed = [(name, value.index) for name, value in arguments.items() if is_pandas(value)]
    for name, index in indexed[1:]:
        first, expected = indexed[0]
        if not index.equals(expected):
            raise ValueError(
                f"{first} and {name} have different indexes. To pair rows by label, pass "
                f"{name}.loc[{first}.index]; to pair them by position, pass {name}.to_numpy()."
            )


def is_pandas(value: Any) -> bool:
    return hasattr(type(value), "iloc")


def _is_polars(value: Any) -> bool:
    return library_of(value) == "polars"
