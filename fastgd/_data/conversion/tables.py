"""pandas, Polars and Arrow tables, through the little that they have in common."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import as_numbers, precision_of
from fastgd._data.conversion.series import series_values
from fastgd._types import Floats, Numbers


class Named(NamedTuple):
    """An array or sparse matrix, with what is known of the columns that it was made from."""

    values: Any
    names: tuple[str, ...] | None
    precision: Floats | float = 0.0  # of each column's own type, or of all: see `precision_of`


def column_labels(value: Any) -> list[Any] | None:
    """A table's column labels, or None for anything else."""
    kind = type(value)  # not the instance, whose attributes may be columns
    if hasattr(kind, "collect") and hasattr(kind, "columns"):
        raise TypeError(f"A {kind.__name__} holds no data yet. Call its .collect() first.")
    for attribute in ("column_names", "columns"):
        if hasattr(kind, attribute):
            return list(getattr(value, attribute))
    return None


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


def select_from_series(value: Any, names: Sequence[str]) -> Any:
    """The same for a series, which is a pandas row, or else a column."""
    if is_pandas(value) and (len(names) > 1 or names[0] in value.index):
        row = select(value, list(value.index), names)
        return row if len(names) > 1 else row.iloc[0]
    own = series_name(value)
    return value if own is None else select(value, list(own), names)


def read_table(table: Any, labels: list[Any], name: str) -> Named:
    """The table as a matrix: its own memory if that is one array, and otherwise a copy."""
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        repeated = [text for text, count in Counter(names).items() if count > 1]
        raise ValueError(f"{name} has more than one column called {repeated[0]!r}. Rename one.")
    if is_pandas(table):
        dtypes = table.dtypes.to_numpy()
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(dtypes)):
            return Named(as_numbers(table.to_numpy(), name), names, _precisions(dtypes))
    given = table.get_columns() if _is_polars(table) else [table[label] for label in labels]
    columns, dtypes = [], []
    for label, column in zip(labels, given, strict=True):
        title = f"{name}'s column {label!r}"
        values = series_values(column, title, feature=name == "X")
        if values.ndim != 1:
            raise TypeError(f"{title} is nested. Give each number a column.")
        dtypes.append(values.dtype)
        columns.append(as_numbers(values, title))
    matrix: Numbers = np.array(columns).T if columns else np.empty((len(table), 0))
    return Named(matrix, names, _precisions(dtypes))


def _precisions(dtypes: Any) -> Floats | float:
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
    return type(value).__module__.startswith("polars")
