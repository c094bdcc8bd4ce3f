"""Which notation each column has, from its own cells, its neighbours' and earlier files'."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgd._cli.files.kinds import Column
from fastgd._cli.files.notation import PLAIN, Notation, best_notations, readings_of, trimmed
from fastgd._cli.files.request import Request

_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"

Place = Callable[[int], str]  # where a row is in the file


class Conventions:
    """Settles notations, file after file. If two are possible, that is an error that gives both."""

    def __init__(self, earlier: Mapping[str, Sequence[str]] | None = None) -> None:
        """``earlier`` is the `marks` of the file that a model was fitted to."""
        self.marks = {name: tuple(own) for name, own in (earlier or {}).items()}
        """By name, the decimal mark, thousands mark and symbol of each column that is not plain."""

        self.open: dict[int, tuple[str, str]] = {}
        """The name and symbol of each column whose points have yet to prove to be decimal marks."""

        self._is_first = earlier is None
        self._foreign = self._given = False

    def settle(
        self, columns: Mapping[int, Column], request: Request, place: Place
    ) -> dict[int, Notation]:
        """The notation of each of a file's columns of numbers, from its first cells."""
        self._given = bool(request.decimal or request.thousands)
        remembered = {j: self._remembered(column, request) for j, column in columns.items()}
        options = {
            j: [known] if (known := remembered[j]) else _possible(column, request)
            for j, column in columns.items()
        }
        commas = any(len(own) == 1 and own[0].decimal == "," for own in options.values())
        for j, (first, *others) in options.items():
            if others and not (commas and first.decimal == ","):
                name, _, cells, _ = columns[j]
                alike = np.isclose(first.read(cells), others[0].read(cells), equal_nan=True)
                _ask(name, cells, int(np.argmin(alike)), place)
        notations = {j: own[0] for j, own in options.items()}

        earlier_commas = any(marks[0] == "," for marks in self.marks.values())
        self._foreign = request.delimiter == ";" or commas or earlier_commas
        self.open = {
            j: (columns[j].name, notation.symbol)
            for j, notation in notations.items()
            if notation[:2] == PLAIN[:2] and not (self._given or remembered[j])
        }
        self.check_points({j: columns[j].cells for j in self.open}, place)
        for j, notation in notations.items():
            self._check_symbol(columns[j], notation, request)
            if notation[:3] != PLAIN[:3] or request.decimal:
                self.marks.setdefault(columns[j].name, notation[:3])
        self._is_first = False
        return notations

    def check_points(self, cells: Any, place: Place) -> None:
        """Ask about a cell such as 1.200, unless one has shown that points are decimal marks.

        Semicolons and decimal commas are foreign to such points. Without those, the doubt is raised
        only by 850 beside 1.200, which no program would write for decimals, or by whole numbers
        that are all above the others, as 850 is above 1.255.
        """
        doubt = None
        for j, (name, symbol) in self.open.items():
            if cells[j] is None or not pa.types.is_string(cells[j].type):
                continue
            pointed = pc.match_substring(cells[j], ".")
            if not pc.any(pointed).as_py():
                continue
            text = trimmed(cells[j], symbol)
            if not pc.all(pc.match_substring_regex(text.filter(pointed), _MAYBE_THOUSANDS)).as_py():
                self.open = {}
                return
            if self._foreign or _are_mixed(text, text.filter(pointed)):
                doubt = doubt or (name, cells[j], pc.indices_nonzero(pointed)[0].as_py())
        if doubt:
            _ask(*doubt, place)

    def describe(
        self, columns: Mapping[int, Column], notations: Mapping[int, Notation]
    ) -> list[str]:
        """For the report, whatever was unusual and that no option gave."""
        unusual = defaultdict(list)
        for j, notation in notations.items():
            told = Notation(symbol=notation.symbol) if self._given else notation
            if described := told.describe():
                unusual[described].append(columns[j].name)
        return [f"{', '.join(names)}: {described}" for described, names in unusual.items()]

    def _remembered(self, column: Column, request: Request) -> Notation | None:
        """The marks that the column had before, if they read every cell."""
        marks = self.marks.get(column.name)
        if marks is None or self._given or column.cells is None:
            return None
        if marks[2] and marks[:2] == PLAIN[:2]:  # only its symbol was unusual
            return None
        symbol = _possible(column, request)[0].symbol
        notation = Notation(marks[0], marks[1], symbol)
        return None if np.isinf(notation.read(column.cells, request.na)).any() else notation

    def _check_symbol(self, column: Column, notation: Notation, request: Request) -> None:
        """Refuse percentages beside plain numbers, which may be fractions, and two currencies."""
        before, now = self.marks.get(column.name, PLAIN)[2], notation.symbol
        if self._is_first or before == now or not ("%" in (before, now) or (before and now)):
            return
        if column.cells is None or np.isfinite(notation.read(column.cells, request.na)).any():
            was, is_now = (
                f"numbers with {symbol}" if symbol else "plain numbers" for symbol in (before, now)
            )
            raise ValueError(
                f"column {column.name!r} has {is_now}, where the fit's first file had {was}. "
                "Write it alike in both. A spreadsheet's 5% is the plain number 0.05."
            )


def _possible(column: Column, request: Request) -> list[Notation]:
    return [PLAIN] if column.cells is None else best_notations(column.cells, request)


def _are_mixed(text: Any, pointed: Any) -> bool:
    whole = text.filter(pc.match_substring_regex(text, r"^[1-9]\d{0,2}$"))
    return len(whole) > 0 and bool(
        pc.any(pc.ends_with(pointed, "0")).as_py()
        or PLAIN.read(whole).min() > max(PLAIN.read(pointed).max(), 99)
    )


def _ask(name: str, cells: Any, row: int, place: Place) -> NoReturn:
    text = cells[row].as_py().strip()
    readings = " or ".join(readings_of(text))
    raise ValueError(f"{place(row)}, column {name!r} holds {text!r}. Pass {readings}.")
