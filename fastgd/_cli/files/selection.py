"""The columns to read: chosen in the first file, and found by name in the others."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastgd._cli.files.choice import Choice, for_fit
from fastgd._cli.files.conventions import Conventions
from fastgd._cli.files.kinds import CATEGORIES, NUMBERS, ROW_LABELS, Column, labels_rows
from fastgd._cli.files.levels import Levels
from fastgd._cli.files.notation import PLAIN, Notation
from fastgd._cli.files.request import Request
from fastgd._data.conversion.series import NumberColumn
from fastgd._data.conversion.tables import Named, TableColumns, refuse_repeated
from fastgd._types import Floats


class Layout(NamedTuple):
    """What a file's reader knows of it from its first rows."""

    columns: list[Column]
    place: Callable[[int], str]  # where one of those rows is
    request: Request  # with what the file itself settles
    order: Sequence[str] = ()  # the names of the table's columns, if it was split into folders
    categorical: Sequence[str] = ()  # of those, the ones that had a categorical type
    places: list[int] | None = None  # of the columns that hold anything, if there is no header


class Plan(NamedTuple):
    """How to get the chosen columns from one file."""

    sources: list[Any]  # a column's place in the file, or the one cell that a folder gives it
    readers: list[Notation | Levels]
    na: Sequence[str]

    def own_columns(self) -> list[int]:
        return [source for source in self.sources if isinstance(source, int)]

    def plain_columns(self) -> list[int]:
        """Those that Arrow can read as numbers by itself."""
        pairs = zip(self.sources, self.readers, strict=True)
        return [source for source, reader in pairs if isinstance(source, int) and reader == PLAIN]

    def read(self, columns: Any, rows: int) -> tuple[Floats, list[Any]]:
        """The values and the cells of the chosen columns, given the file's by their places."""
        values, chosen = np.empty((len(self.sources), rows)), []
        for j, (source, reader) in enumerate(zip(self.sources, self.readers, strict=True)):
            own = isinstance(source, int)
            values[j] = reader.read(columns[source] if own else source, self.na)
            chosen.append(columns[source] if own else pa.repeat(source[0], rows))
        return values, chosen


class Selection:
    """The chosen columns, and what has been learnt of them and left out while reading."""

    def __init__(
        self,
        request: Request,
        choose: Callable[[Sequence[Column]], Choice] | None = None,
        conventions: Conventions | None = None,
    ) -> None:
        """By default the columns are chosen for a fit."""
        self.request = request
        self.for_fit = choose is None  # or else for predictions, which go beside all the columns
        self._choose = choose or functools.partial(for_fit, request)
        self.chosen: list[str] = []  # the features and, for a fit, any weights and then the target
        self.features: list[str] = []
        self.levels: dict[int, Levels] = {}  # of the categories, by their places in ``chosen``
        self.conventions = conventions or Conventions()
        self.ignored: list[str] = []
        self.notes: list[str] = []  # what was left out, for the report
        self.assumed: dict[str, None] = {}  # each once
        self.kept_labels: dict[str, None] = {}  # such as "total", on rows that are data
        self.path = ""  # of the present file, if there are several
        self.partition: list[Column] = []  # the columns that its folders give, with one cell each
        self._precision = np.zeros(0)
        self._first: tuple[list[str], list[int]] = [], []
        self._places: list[int] | None = None

    def note(self, text: str) -> None:
        """Say in the report that something in the present file was left out."""
        self.notes.append(f"{self.path}: {text}" if self.path else text)

    def plan(self, layout: Layout) -> Plan:
        """How to read a file. The folders' columns come first, unless it knows their order."""
        self._check_places(layout.places)
        own = len(layout.columns)
        names = {column.name for column in layout.columns}
        columns = layout.columns + [
            column._replace(kind=CATEGORIES) if column.name in layout.categorical else column
            for column in self.partition
            if column.name not in names
        ]
        rank = {name: place for place, name in enumerate(layout.order)}
        order = [*range(own, len(columns)), *range(own)]
        order.sort(key=lambda j: rank.get(columns[j].name, -1))
        places = [order[j] for j in self._match([columns[j] for j in order])]
        if min(places) >= own:
            raise ValueError("only the folders' names are chosen. Choose a column of the file too.")
        chosen = [columns[j] for j in places]
        self._precision = np.maximum(self._precision, [column.precision for column in chosen])
        sources = [j if j < own else columns[j].cells for j in places]
        numbers = {j: column for j, column in enumerate(chosen) if j not in self.levels}
        notations = self.conventions.settle(numbers, layout.request, layout.place)
        self.assumed |= dict.fromkeys(self.conventions.describe(numbers, notations))
        readers = notations | self.levels
        return Plan(sources, [readers[j] for j in range(len(chosen))], self.request.na)

    def arguments(self, values: Floats) -> tuple[Named, Named, Floats | None]:
        """X, y and the weights of a fit, from a row of values for each chosen column."""
        weights = values[-2] if self.request.weights else None
        return self.table(values), Named(values[-1], (self.chosen[-1],)), weights

    def table(self, values: Floats) -> Named:
        """X alone."""
        names, n = tuple(self.features), len(self.features)
        if not self.levels:
            precision = self._precision[:n]
            return Named(values[:n].T, names, precision if precision.any() else 0.0)
        refuse_repeated(names, "the file")
        columns = [
            self.levels[j].column(values[j])
            if j in self.levels
            else NumberColumn([values[j]], self._precision[j])
            for j in range(n)
        ]
        return Named(TableColumns(columns, (values.shape[1], n)), names)

    def width(self) -> int:
        """At most how many features the columns stand for so far."""
        return len(self.features) + sum(len(levels) - 1 for levels in self.levels.values())

    def _check_places(self, places: list[int] | None) -> None:
        self._places = self._places or places
        if places and places != self._places:
            raise ValueError(
                f"it has values in columns {[j + 1 for j in places]}, unlike the first file. "
                "Give each file a header."
            )

    def _match(self, columns: list[Column]) -> list[int]:
        names = [column.name for column in columns]
        if not self.chosen:
            self._choose_first(_with_row_labels(columns) if self.for_fit else columns)
        first, places = self._first
        if names == first:
            return places
        usable = {column.name for column in columns if column.kind in (NUMBERS, CATEGORIES)}
        extra = self.for_fit and not self.request.features and usable - {*first}
        here, there = Counter(names), Counter(first)
        if extra or any(here[name] != 1 or there[name] != 1 for name in self.chosen):
            raise ValueError(
                f"its columns are {', '.join(names)}, but the first file's are {', '.join(first)}. "
                "Give each file the same header, or choose columns that all have with --features."
            )
        if not self.for_fit and (others := [name for name in names if name not in there]):
            self.note(f"the columns {', '.join(others)}, which the first file lacks")
        where = {name: j for j, name in enumerate(names)}
        return [where[name] for name in self.chosen]

    def _choose_first(self, columns: list[Column]) -> None:
        choice, names = self._choose(columns), [column.name for column in columns]
        self._first, self.chosen = (names, choice.columns), [names[j] for j in choice.columns]
        self.features = self.chosen[: choice.features]
        self.levels = {
            place: Levels(names[j], j in choice.guessed and columns[j].cells is not None)
            for place, j in enumerate(choice.columns)
            if j in choice.categories
        }
        self._precision = np.zeros(len(self.chosen))
        for j in sorted({*range(len(names))} - {*choice.columns}):
            name, kind = columns[j][:2]
            plain = kind in (NUMBERS, CATEGORIES) or kind in name
            self.ignored.append(name if plain else f"{name} ({kind})")
        if choice.assumed:
            self.assumed[choice.assumed] = None


def _with_row_labels(columns: list[Column]) -> list[Column]:
    """Mark numbers that only tell the rows apart, but not the target or the only feature."""
    usable = [j for j, column in enumerate(columns) if column.kind in (NUMBERS, CATEGORIES)]
    columns, left = list(columns), len(usable)
    for j in usable[:-1]:
        name, kind, cells, _ = columns[j]
        if left > 2 and kind == NUMBERS and cells is not None and labels_rows(name, cells):
            columns[j], left = columns[j]._replace(kind=ROW_LABELS), left - 1
    return columns
