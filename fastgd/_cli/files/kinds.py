"""What a column holds, to judge by its first rows."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgd._cli.files.levels import missing_labels
from fastgd._cli.files.notation import best_notations, is_missing, plain_numbers, trimmed
from fastgd._cli.files.request import Request
from fastgd._cli.files.totals import LABEL

# Columns of the first two kinds are used by default. Any other kind is the reason why one is not.
NUMBERS, CATEGORIES = "numbers", "categories"
DATES, IDENTIFIERS, MOSTLY_EMPTY = "dates", "identifiers", "mostly empty"
ROW_LABELS = "row labels"  # which are read as numbers, if they are asked for

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?\b|\d{8}T\d",
        r"(19|20)\d\d-(0[1-9]|1[0-2])$|\d\d?:\d\d\b",
        rf"\d\d?[ -]{_MONTH}[ ,-]+\d\d|(\w+,? )?{_MONTH} \d\d?,? \d\d",
    ]
)
_WITH_UNIT = r"^\W{0,2}\d[\d,.' ]*(?P<unit>\D{0,4})$"
_ROW_NUMBER = re.compile(r"(?i)(row[ _.]?)?(id|index|no\.?|nr\.?)|row[ _.]?(num|number|names)?")
_ID = re.compile(r"(?i:(.*[ _.-])?id)|.*[a-z]I[dD]")
_FEW_LEVELS = 20  # so few are categories, unless nearly every row has its own
_FEW_UNITS = 4  # so few texts such as "36 months" are labels


class Column(NamedTuple):
    """A column of a file."""

    name: str
    kind: str
    cells: Any = None  # its first ones, if they are text
    precision: float = 0.0  # if it is stored in a narrow float


def kind_of(cells: Any, request: Request) -> str:
    """The kind of a column of text. One of mostly numbers is numbers, whose strays are errors."""
    if plain_numbers(cells) is not None:
        return NUMBERS
    text = trimmed(cells)
    filled = text.filter(pc.invert(is_missing(text, request.na)))
    distinct = pc.unique(filled)
    if 2 * _matches(distinct, f"(?i)^({_DATE})") > len(distinct):
        return DATES
    if _matches(distinct, r"(?i)\d|^(true|false)$"):
        notation = best_notations(distinct, request)[0]
        rows, values = (np.isfinite(notation.read(part)).sum() for part in (filled, distinct))
        if 2 * rows > len(filled) or 2 * values > max(len(distinct), _FEW_LEVELS):
            return NUMBERS
    gaps = pc.is_in(pc.utf8_lower(text), pa.array([*missing_labels(request.na), None]))
    if pc.all(gaps).as_py():
        return MOSTLY_EMPTY
    labels = len(distinct) - _matches(distinct, LABEL)  # without those of totals, which may recur
    all_different = labels > max(0.9 * (len(filled) - _matches(filled, LABEL)), 2)
    if (all_different or len(distinct) > _FEW_UNITS) and _has_one_unit(distinct):
        return NUMBERS
    if all_different or len(distinct) > max(2 * len(filled) / 3, _FEW_LEVELS):
        return IDENTIFIERS
    blank = _matches(text, "^$") + text.null_count
    return MOSTLY_EMPTY if 2 * blank > len(text) else CATEGORIES


def may_label_rows(name: str) -> bool:
    return bool(_ROW_NUMBER.fullmatch(name) or _ID.fullmatch(name))


def labels_rows(name: str, cells: Any) -> bool:
    """Whether a column of numbers only tells the rows apart, by its name and by its values."""
    values = plain_numbers(cells) if may_label_rows(name) and len(cells) > 2 else None
    if values is None or not np.isfinite(values).all():
        return False
    return (
        are_distinct_integers(values) if _ID.fullmatch(name) else bool((np.diff(values) == 1).all())
    )


def are_distinct_integers(values: Any) -> bool:
    return bool((values % 1 == 0).all() and np.diff(np.sort(values)).all())


def _matches(text: Any, pattern: str) -> int:
    return pc.sum(pc.match_substring_regex(text, pattern), min_count=0).as_py()


def _has_one_unit(distinct: Any) -> bool:
    """Whether most of the texts are numbers with the same unit, such as "210 kg"."""
    units = pc.struct_field(pc.extract_regex(distinct, _WITH_UNIT).drop_null(), "unit")
    counts = pc.value_counts(units).field("counts")
    return 2 * (pc.max(counts).as_py() or 0) > len(distinct)
