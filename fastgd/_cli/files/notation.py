"""How a column writes its numbers: the decimal mark, the mark between thousands, and any symbol."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgd._cli.files.dialect import MISSING, NUMBER
from fastgd._cli.files.request import Request
from fastgd._types import Floats

# Each decimal mark, with each mark that may stand between thousands beside it.
_MARKS = [(".", ""), (",", ""), (".", ","), (",", "."), *((d, t) for t in "' " for d in ".,")]
_SPELLINGS = {" ": r"[ \x{a0}\x{202f}]", "'": "['’]", ".": "[.]", ",": ",", "": ""}
_PADDING = ' \t\r\n\xa0\u202f"'
_SAMPLE_SIZE = 100  # cells, among which to look for a symbol


class Notation(NamedTuple):
    """A way to read cells as numbers. True and false are 1 and 0 if it has ``booleans``."""

    decimal: str = "."
    thousands: str = ""
    symbol: str = ""  # of a currency, or %
    booleans: bool = False

    def read(self, cells: Any, na: Sequence[str] = ()) -> Floats:
        """NaN for a cell that is missing or among ``na``, and infinity for any other non-number."""
        values = self._read(cells, na)
        if marks := [float(mark) for mark in na if re.fullmatch(NUMBER, mark)]:
            return np.where(np.isin(values, marks), np.nan, values)
        return values

    def _read(self, cells: Any, na: Sequence[str]) -> Floats:
        if self == PLAIN and (values := plain_numbers(cells)) is not None:
            return values
        text = trimmed(cells)
        other = pc.if_else(is_missing(text, na), "nan", "inf")
        text = self._as_plain(text)
        text = pc.if_else(pc.match_substring_regex(text, f"^{NUMBER}$"), text, other)
        return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)

    def _as_plain(self, text: Any) -> Any:
        if self.booleans:
            places = pc.index_in(pc.utf8_lower(text), pa.array(["false", "0", "true", "1"]))
            return pa.array(["0", "0", "1", "1"]).take(places).fill_null("")
        if self.symbol:
            text = self._without_symbol(text)
        if self.thousands:
            mark = _SPELLINGS[self.thousands]
            grouped = rf"^[+-]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{self.decimal}]\d*)?$"
            joined = pc.replace_substring_regex(text, mark, "")
            text = pc.if_else(pc.match_substring_regex(text, grouped), joined, text)
        if self.decimal == ",":
            text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
        return pc.replace_substring(text, "\N{MINUS SIGN}", "-")

    def _without_symbol(self, text: Any) -> Any:
        if self.symbol == "%":  # 0.5 among percentages may mean 50%, and so stays unread
            return pc.replace_substring_regex(
                pc.binary_join_element_wise(text, "!", ""), r"[\s\p{Z}]*%!$", ""
            )
        text = pc.replace_substring_regex(
            text, rf"[\s\p{{Z}}]*[{self.symbol}][\s\p{{Z}}]*", "", max_replacements=1
        )
        return pc.replace_substring_regex(text, r"^\((.*)\)$", r"-\1")  # as accountants write

    def describe(self) -> str:
        """What is unusual about it, in words."""
        parts = ["decimal commas"] if self.decimal == "," else []
        if self.thousands:
            parts.append(f"{self.thousands!r} between thousands")
        if self.symbol:
            parts.append(
                "numbers in per cent" if self.symbol == "%" else f"amounts in {self.symbol}"
            )
        return " and ".join(parts)


PLAIN = Notation()


def plain_numbers(cells: Any) -> Floats | None:
    """The cells as numbers, if Arrow can read every one."""
    with contextlib.suppress(pa.ArrowInvalid):
        numbers = pc.cast(cells, pa.float64(), safe=False)
        # DLPack, where it can, since Arrow's own conversion takes the time to import pandas.
        whole = isinstance(numbers, pa.Array) and not numbers.null_count
        return np.asarray(np.from_dlpack(numbers) if whole else numbers, float)
    return None


def trimmed(cells: Any, symbol: str = "") -> Any:
    return pc.utf8_trim(pc.cast(cells, pa.string()), _PADDING + symbol)


def is_missing(text: Any, na: Sequence[str]) -> Any:
    marks = pa.array([*MISSING, *(mark.lower() for mark in na), None], pa.string())
    return pc.is_in(pc.utf8_lower(text), marks)


def best_notations(cells: Any, request: Request) -> list[Notation]:
    """Those that the options allow and that read the most cells, if they read them differently."""
    allowed = [
        Notation(decimal, request.thousands or thousands)
        for decimal, thousands in _MARKS
        if request.decimal in (None, decimal) and request.thousands != decimal
    ]
    if allowed[0] == PLAIN and plain_numbers(cells) is not None:
        return [PLAIN]
    if allowed[0] == PLAIN and not np.isinf(PLAIN.read(cells, request.na)).any():
        return [PLAIN]
    cells = pc.unique(trimmed(cells))
    symbol = _usual_symbol(cells[:_SAMPLE_SIZE].drop_null().to_pylist())
    allowed = [notation._replace(symbol=symbol) for notation in dict.fromkeys(allowed)]
    readings = {n: n.read(cells, request.na) for n in (*allowed, Notation(booleans=True))}
    most = max(np.isfinite(values).sum() for values in readings.values())
    best: dict[bytes, Notation] = {}
    for notation, values in readings.items():
        if np.isfinite(values).sum() == most:
            best.setdefault(values.tobytes(), notation)
    # If nothing else is amiss, a point is a decimal mark unless ``conventions.py`` doubts it.
    first, *others = best.values()
    return [first] if first[:2] == PLAIN[:2] else [first, *others]


def _usual_symbol(texts: list[str]) -> str:
    """The symbol of a currency, or %, if most of the cells that have digits have it."""
    texts = [text for text in texts if any(map(str.isdigit, text))]
    symbols = (c for text in texts for c in text if c == "%" or unicodedata.category(c) == "Sc")
    symbol = next(symbols, "")
    return symbol if 2 * sum(symbol in text for text in texts) > len(texts) else ""


def readings_of(text: str) -> list[str]:
    """The options under which a cell is a number, each with that number."""
    symbol = _usual_symbol([text])
    readings: dict[float, str] = {}
    for decimal, thousands in _MARKS:
        number = Notation(decimal, thousands, symbol).read(pa.array([text]))[0]
        option = f"--thousands {thousands!r}" if thousands else f"--decimal {decimal!r}"
        if math.isfinite(number):
            readings.setdefault(number, f"{option} if it means {number:.15g}")
    return list(readings.values())
