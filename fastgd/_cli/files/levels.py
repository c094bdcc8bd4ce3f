"""The labels of a category, numbered as they turn up in a stream."""

import re
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgd._cli.files.dialect import MISSING, NUMBER
from fastgd._data.conversion.categories import MOST_LEVELS
from fastgd._data.conversion.labels import Encoded
from fastgd._types import Floats

_FEW_NUMBERS = 20  # among the labels; more, if they are most of those, show a column of numbers
_WHOLE = re.compile(r"(-?\d+)\.0")  # as pandas writes a column of integers that has gaps
_QUOTED = re.compile(r'"(.*)"', re.DOTALL)  # Arrow keeps quotes that come after a space


def missing_labels(na: Sequence[str]) -> set[str]:
    """The marks for a gap in a category. "None" and "-" are often levels in their own right."""
    return {"", *map(str.lower, na)} if na else set(MISSING) - {"none", "-"}


class Levels:
    """One column's labels so far. Several threads may read batches of it at once."""

    def __init__(self, name: str, guessed: bool) -> None:
        self._guessed = guessed  # whether only its first rows say that it is a category
        self._name = name
        self._codes: dict[str, int] = {}
        self._declared: list[str] = []  # the order of a categorical type
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._codes)

    def read(self, cells: Any, na: Sequence[str] = ()) -> Floats:
        """Each cell's code, or NaN. Given ``na``, only those marks and empty cells are gaps."""
        declared = pa.types.is_dictionary(cells.type)
        encoded = pc.dictionary_encode(cells)
        texts = [_label(text) for text in pc.cast(encoded.dictionary, pa.string()).to_pylist()]
        missing = missing_labels([*na, ""] if declared else na)
        with self._lock:
            if declared and not self._declared:
                self._declared = texts
            codes = [
                np.nan
                if text.lower() in missing
                else self._codes.setdefault(text, len(self._codes))
                for text in texts
            ]
        if len(self) > MOST_LEVELS:
            raise ValueError(
                f"column {self._name!r} has more than {MOST_LEVELS:,} levels, which is the limit. "
                "Leave it out with --exclude."
            )
        indices = encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
        return np.array([*codes, np.nan])[indices]

    def labels(self) -> list[str]:
        """The label of each code."""
        with self._lock:
            return list(self._codes)

    def column(self, codes: Floats) -> Encoded:
        """The column that has these codes. Labels that are all numbers are ordered by size."""
        labels = self.labels()
        numbers = sum(1 for label in labels if re.fullmatch(NUMBER, label))
        numeric = numbers == len(labels)
        if self._guessed and not numeric and numbers > max(len(labels) / 2, _FEW_NUMBERS):
            raise ValueError(
                f"column {self._name!r} starts with text such as {labels[0]!r:.40}, but goes on "
                "with numbers. If the text marks a gap, pass --na; else pass --categorical."
            )
        order = sorted(labels, key=(lambda label: (float(label), label)) if numeric else None)
        whole = np.where(np.isnan(codes), -1, codes).astype(np.int32)
        return Encoded(whole, np.array(labels, object), [*dict.fromkeys(self._declared + order)])


def _label(text: str | None) -> str:
    text = (text or "").strip()
    if match := _QUOTED.fullmatch(text):
        text = match[1].strip()
    return match[1] if (match := _WHOLE.fullmatch(text)) else text
