"""Columns of labels, each of which stands for a 0/1 column for each of its levels."""

import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import counted
from fastgd._types import Numbers

MOST_LEVELS = 1_000_000  # in one column
_NEARLY_ALL = 0.9  # of the rows: a text column with more levels than this is an identifier
_FEWEST_IDENTIFIERS = 5  # in fewer rows, labels may all differ by chance
_NUMBER = re.compile(r"\s*[+-]?(\d[\d,]*\.?\d*|\.\d+)([eE][+-]?\d+)?\s*")
_SAMPLE = 200  # labels or cells, from which to tell whether most are numbers

Level = str | int | float
"""A label in a form that can be stored. Levels are the same if their text is."""


class Category(NamedTuple):
    """The levels that occur in a column, in order."""

    levels: tuple[Level, ...]
    order: tuple[Level, ...] | None = None  # all that its type allows, or None if it is text
    baseline: bool = True  # whether the first level goes without a 0/1 column

    @property
    def coded(self) -> tuple[Level, ...]:
        """The levels that have a 0/1 column."""
        return self.levels[1:] if self.baseline else self.levels

    def places(self, levels: Sequence[Level], name: str) -> Sequence[int]:
        """Where each of these levels is among the `coded` ones. The baseline is at −1."""
        if tuple(levels) == self.levels:
            return range(-self.baseline, len(self.coded))
        known = {str(level): j - self.baseline for j, level in enumerate(self.levels)}
        texts = list(map(str, levels))
        if unseen := [text for text in texts if text not in known]:
            raise UnseenLevel(
                f"X's column {name!r} has {counted(len(unseen), 'level')} that the model was not "
                f"fitted on: {_some(unseen)}. It knows {_some(list(known))}. "
                "Leave those rows out, or fit with them."
            )
        return [known[text] for text in texts]

    def joined(self, other: Category) -> Category:
        """The category of two pieces of a column."""
        order = self.order
        if order != other.order:
            order = _joined_order(order or self.levels, other.order or other.levels)
        return Category(in_order(distinct([*self.levels, *other.levels]), order), order)


Categories = Mapping[str, Category]  # by the column's name
NO_CATEGORIES: Categories = {}


class UnseenLevel(ValueError):
    """A table has a label for which the model has no coefficient."""


def as_level(label: Any) -> Level:
    """A number as a plain one, so that 3.0 and 3 are one level, and anything else as its text."""
    if type(label) is str or type(label) is int:
        return label
    if isinstance(label, np.datetime64):  # whatever its unit
        return str(np.datetime_as_string(label, "auto"))
    if isinstance(label, bool | np.bool_ | np.timedelta64) or not isinstance(label, numbers.Real):
        return str(label)
    if isinstance(label, numbers.Integral):
        return int(label)
    number = float(str(label))  # a float32 keeps the digits that it shows
    if not np.isfinite(number):
        return str(number)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def distinct(levels: Sequence[Level]) -> tuple[Level, ...]:
    """Each level once."""
    if len(set(map(str, levels))) == len(levels):
        return tuple(levels)
    return tuple({str(level): level for level in levels}.values())


def in_order(levels: Sequence[Level], order: Sequence[Level] | None) -> tuple[Level, ...]:
    """Distinct levels in the given order, which has each once, or else sorted."""
    if order is None:
        return tuple(sorted(levels, key=lambda level: (type(level) is str, level)))
    if len(order) == len(levels):
        return tuple(order)
    texts = set(map(str, levels))
    return tuple(level for level in order if str(level) in texts)


def with_baselines(names: Sequence[str], categories: Categories, intercept: bool) -> Categories:
    """Give each category a baseline, except that the first one may have to act as the intercept.

    It does if there is no intercept, or if no column would be left otherwise.
    """
    chosen = {
        name: categories[name]._replace(baseline=True) for name in names if name in categories
    }
    if chosen and not (intercept and width(names, chosen)):
        first = next(iter(chosen))
        chosen[first] = chosen[first]._replace(baseline=False)
    return chosen


def width(names: Sequence[str], categories: Categories) -> int:
    """The number of features that a table's columns stand for."""
    return len(names) + sum(len(c.levels) - c.baseline - 1 for c in categories.values())


def feature_names(names: Sequence[str], categories: Categories) -> tuple[str, ...]:
    """The names of those features, such as ``price`` and ``cut[Good]``."""
    features = []
    for name in names:
        if name in categories:
            features += [f"{name}[{level}]" for level in categories[name].coded]
        else:
            features.append(name)
    return tuple(features)


def refuse_numbers(
    name: str, labels: Sequence[Any] | Numbers, codes: Numbers | None = None
) -> None:
    """Raise TypeError if most of a text column's labels are numbers, or most of its cells."""
    samples = [_sample(labels)]
    if codes is not None:
        samples.append([labels[code] for code in _sample(codes) if code >= 0])
    if not any(2 * sum(map(_is_number, texts)) > len(texts) for texts in samples):
        return
    stray = next((j for j, text in enumerate(labels) if not _is_number(text)), None)
    found = "numbers as text"
    if stray is not None:
        found = f"mostly numbers, but also the text {labels[stray]!r:.40}"
        if codes is not None:
            found += f" at row {np.argmax(codes == stray)}"
    raise TypeError(
        f"X's column {name!r} holds {found}. Convert it to numbers or, if its values are labels, "
        "to a categorical type."
    )


def refuse_identifiers(name: str, levels: int, rows: int) -> None:
    """Raise TypeError if a text column has nearly as many levels as rows."""
    if levels >= max(_NEARLY_ALL * rows, _FEWEST_IDENTIFIERS):
        raise TypeError(
            f"X's column {name!r} has {levels:,} different texts in {rows:,} rows, as an "
            "identifier has. Leave it out or, to fit it anyway, convert it to a categorical type."
        )


def refuse_too_many(name: str, levels: int) -> None:
    if levels > MOST_LEVELS:
        raise ValueError(
            f"X's column {name!r} has more than {MOST_LEVELS:,} levels, which is the limit. "
            "Leave it out, or merge its rare levels into one."
        )


def _sample(values: Any) -> Any:
    return values[:: len(values) // _SAMPLE + 1]


def _is_number(label: Any) -> bool:
    return bool(_NUMBER.fullmatch(str(label)))


def _joined_order(ours: Sequence[Level], theirs: Sequence[Level]) -> tuple[Level, ...]:
    """The order that holds the other, if one does, and else the sorted one."""
    for longer, shorter in ((ours, theirs), (theirs, ours)):
        remaining = map(str, longer)
        if all(str(level) in remaining for level in shorter):
            return tuple(longer)
    return in_order(distinct([*ours, *theirs]), None)


def _some(texts: Sequence[str], most: int = 5) -> str:
    words = [f"{text!r:.40}" for text in texts[:most]]
    return ", ".join(words) + (", ..." if len(texts) > most else "")
