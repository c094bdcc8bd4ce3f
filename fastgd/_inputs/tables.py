"""pandas, Polars and Arrow tables, through the little that they have in common."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._inputs.arrays import as_numbers
from fastgd._types import Numbers


class Named(NamedTuple):
    """An array with column names, for callers inside fastgd that have no table library."""

    values: Numbers
    names: tuple[str, ...] | None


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


def find_columns(labels: Sequence[Any], names: Sequence[str]) -> list[int]:
    """Where each of ``names`` is among the labels."""
    places = {str(label): j for j, label in enumerate(labels)}
    if missing := [name for name in names if name not in places]:
        raise ValueError(
            f"X lacks the columns {missing} that the model was fitted on; it has {list(places)}. "
            "Rename them, or pass an array to match columns by position."
        )
    return [places[name] for name in names]


def select(table: Any, labels: list[Any], names: Sequence[str]) -> Any:
    """The columns called ``names``, in that order."""
    wanted = [labels[j] for j in find_columns(labels, names)]
    if wanted == labels:
        return table
    return table[wanted] if is_pandas(table) else table.select(wanted)


def select_from_series(value: Any, names: Sequence[str]) -> Any:
    """The same for a series, which is a pandas row, or else a column."""
    if is_pandas(value) and (len(names) > 1 or names[0] in value.index):
        row = select(value, list(value.index), names)
        return row if len(names) > 1 else row.iloc[0]
    own = series_name(value)
    return value if own is None else select(value, list(own), names)


def table_numbers(table: Any, labels: list[Any], name: str) -> Numbers:
    """The table as a matrix: its own memory if that is one array, and otherwise a copy."""
    if len(set(map(str, labels))) < len(labels):
        repeated = [text for text, count in Counter(map(str, labels)).items() if count > 1]
        raise ValueError(f"{name} has more than one column called {repeated[0]!r}. Rename one.")
    if is_pandas(table):
        dtypes = set(table.dtypes.to_numpy())
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
            return as_numbers(table.to_numpy(), name)
    if type(table).__module__.startswith("polars"):  # ten times as quick as by np.asarray
        table = {column.name: column.to_numpy() for column in table.get_columns()} or table
    columns = [as_numbers(table[label], f"{name}'s column {label!r}") for label in labels]
    for label, column in zip(labels, columns, strict=True):
        if column.ndim != 1:
            raise TypeError(f"{name}'s column {label!r} is nested. Give each number a column.")
    return np.array(columns).T if columns else np.empty((len(table), 0))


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
