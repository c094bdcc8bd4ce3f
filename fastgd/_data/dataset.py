"""A data set: a source of passes and statistics, with the names of its columns."""

import abc
import copy
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from fastgd._data.conversion.arrays import MISSING_REMEDY, position
from fastgd._data.conversion.categories import NO_CATEGORIES, Categories, feature_names
from fastgd._data.sources.dense import Dense
from fastgd._data.sources.in_memory import InMemory
from fastgd._data.sources.source import Source
from fastgd._data.sources.statistics import Statistics

Names = tuple[str, ...] | None


class Columns(NamedTuple):
    """What the caller calls the columns, and how many there are."""

    n: int
    k: int
    flat: bool  # y has no axis of targets
    names: Names  # of a table's own columns, of which a category stands for several features
    target_names: Names
    categories: Categories = NO_CATEGORIES

    @property
    def feature_names(self) -> Names:
        if self.names is None or not self.categories:
            return self.names
        return feature_names(self.names, self.categories)


class Wanted(NamedTuple):
    """How to read the data."""

    features: Names = None  # the columns to take from a table, in order, or None for all
    targets: Names = None
    categories: Categories | None = None  # those of a model, or None for the data's own
    intercept: bool = True  # whether the model has one, which decides how categories are coded
    drop_missing: bool = False
    piece: bool = False  # whether there is more data, which may have other levels


ALL = Wanted()


class Data:
    """A data set whose shapes and types have been checked.

    Its values are not searched for NaN beforehand. Any NaN shows in the sums of the first pass.
    """

    def __init__(self, source: Source, columns: Columns, drops_missing: bool = False) -> None:
        self.source = source
        self.columns = columns
        self.drops_missing = drops_missing
        self.full_statistics: Statistics | None = None  # once they have been gathered

    def checked[Result](self, first_pass: Callable[..., Result], *arguments: Any) -> Result:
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
        statistics = self.full_statistics or self.checked(self.source.statistics, full)
        if statistics.covariance is not None:
            self.full_statistics = statistics
        return statistics

    def target_statistics(self) -> Statistics:
        """Statistics of which only y's means and variances are to be used."""
        return self.statistics(full=False)

    def check_values(self) -> None:
        """Report any NaN or infinity. Data in pieces was checked as each piece was read."""


class DataWithRows(Data, abc.ABC):
    """A data set that still has its rows, in one piece or in several."""

    @abc.abstractmethod
    def total_weight(self) -> Fraction:
        """In the caller's units, as a fraction that cannot overflow."""

    @abc.abstractmethod
    def reduce[Result](self, function: Callable[[DataInMemory], Result], combine: Any) -> Result:
        """``combine(shares, values)`` for each piece's share of the weight and its value."""

    @abc.abstractmethod
    def transformed(self, function: Callable[[DataInMemory], DataInMemory]) -> DataWithRows:
        """The data set whose pieces are what ``function`` makes of these."""


class DataInMemory(DataWithRows):
    """A data set whose rows can be read at will."""

    source: InMemory

    weight_unit = 1.0
    """What a weight of 1 in the source was to the caller."""

    def total_weight(self) -> Fraction:
        return Fraction(self.source.weight) * Fraction(self.weight_unit)

    def reduce[Result](self, function: Callable[[DataInMemory], Result], combine: Any) -> Result:
        return function(self)

    def transformed(self, function: Callable[[DataInMemory], DataInMemory]) -> DataInMemory:
        return function(self)

    def cut(self, rows: Any) -> DataInMemory:
        """The data set of some rows, which are given by a slice or by their indices."""
        source = self.source.cut(rows)
        source.precision = self.source.precision
        return DataInMemory(source, self.columns)

    def target(self, t: int) -> DataInMemory:
        """The data set with only one of the targets, and with any 0/1 columns as plain ones."""
        source = copy.copy(self.source)
        source.y, source.k = source.y[t : t + 1], 1
        return DataInMemory(source, Columns(source.n, 1, True, self.columns.feature_names, None))

    def target_statistics(self) -> Statistics:
        source = self.source
        y = source.y
        without_x = Dense(y[:1].T, y, source.w, source.threads)  # a target stands in for X
        return self.checked(without_x.statistics, False)

    def check_values(self) -> None:
        y, columns = self.source.y, self.columns
        check_finite(self.source, "X", columns.feature_names)
        check_finite(Dense(y.T, y[:0], None, 1), "y", columns.target_names, flat=columns.flat)


def check_finite(source: InMemory, name: str, names: Names, *, flat: bool = False) -> None:
    """Raise ValueError at the first NaN or infinity in the source's matrix."""
    if found := source.first_nonfinite():
        row, column, value = found
        where = position((row,) if flat else (row, column), names)
        if math.isnan(value):
            raise ValueError(f"{name} has a missing value (NaN) at {where}. {MISSING_REMEDY}")
        raise ValueError(
            f"{name} has an infinite value ({value}) at {where}. Drop those rows or mend them."
        )
