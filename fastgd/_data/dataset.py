"""A data set: a source of passes and statistics, with the names of its columns."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from fastgd._data.conversion.arrays import position
from fastgd._data.conversion.weights import Weights
from fastgd._data.sources.dense import Dense
from fastgd._data.sources.in_memory import InMemory
from fastgd._data.sources.source import Source
from fastgd._data.sources.statistics import Statistics

Names = tuple[str, ...] | None
Result = TypeVar("Result")


class Columns(NamedTuple):
    """What the caller calls the columns, and how many there are."""

    n: int
    k: int
    flat: bool  # y has no axis of targets
    names: Names
    target_names: Names


class Wanted(NamedTuple):
    """The names of the columns to take from tables, in order. None takes all, as they stand."""

    features: Names = None
    targets: Names = None


ALL = Wanted()


class Data:
    """A data set whose shapes and types have been checked.

    Its values are not searched for NaN beforehand. Any NaN shows in the sums of the first pass.
    """

    def __init__(self, source: Source, columns: Columns) -> None:
        self.source = source
        self.columns = columns

    def checked(self, first_pass: Callable[..., Result], *arguments: Any) -> Result:
        """``first_pass(*arguments)``, whose OverflowError becomes a ValueError with the cause."""
        try:
            return first_pass(*arguments)
        except OverflowError:
            pass
        self.check_values()
        raise ValueError(
            "X or y has values so large (beyond about 1e145) that their squares overflow. "
            "Divide them by a power of ten."
        )

    def statistics(self, *, full: bool) -> Statistics:
        return self.checked(self.source.statistics, full)

    def target_statistics(self) -> Statistics:
        """Statistics of which only y's means and variances are to be used."""
        return self.statistics(full=False)

    def check_values(self) -> None:
        """Report any NaN or infinity. Data in pieces was checked as each piece was read."""


class DataInMemory(Data):
    """A data set whose rows can be read at will."""

    source: InMemory

    def __init__(self, source: InMemory, columns: Columns, weights: Weights | None) -> None:
        self.source = source
        self.columns = columns
        self.weights = weights

    def cut(self, rows: Any) -> "DataInMemory":
        """The data set of some rows, which are given by a slice or by their indices."""
        source = self.source.cut(rows)
        source.precision = self.source.precision
        weights = self.weights
        if weights:
            weights = weights._replace(values=weights.values[rows], rows=source.rows_with_weight())
        return DataInMemory(source, self.columns, weights)

    def target(self, t: int) -> "DataInMemory":
        """The data set with only one of the targets."""
        source = copy.copy(self.source)
        source.y, source.k = source.y[t : t + 1], 1
        return DataInMemory(
            source, self.columns._replace(k=1, flat=True, target_names=None), self.weights
        )

    def target_statistics(self) -> Statistics:
        source = self.source
        y = source.y
        without_x = Dense(y[:1].T, y, source.w, source.threads)  # a target stands in for X
        return self.checked(without_x.statistics, False)

    def check_values(self) -> None:
        y, columns = self.source.y, self.columns
        check_finite(self.source, "X", columns.names)
        check_finite(Dense(y.T, y[:0], None, 1), "y", columns.target_names, flat=columns.flat)


def check_finite(source: InMemory, name: str, names: Names, *, flat: bool = False) -> None:
    """Raise ValueError at the first NaN or infinity in the source's matrix."""
    if found := source.first_nonfinite():
        row, column, value = found
        what = "a missing value (NaN)" if math.isnan(value) else f"an infinite value ({value})"
        where = position((row,) if flat else (row, column), names)
        raise ValueError(f"{name} has {what} at {where}. Drop those rows or fill them in.")
