"""Lines of CSV, in which nothing can act as a spreadsheet's formula."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgd._cli.files.notation import plain_numbers
from fastgd._types import Floats

# A spreadsheet obeys a cell that starts so. It may take a semicolon or a tab to start a new one.
_FORMULA = r"(^|[;\t\r\n])([\s\p{Z}\x00-\x1f\x{feff}\"]*[=+\-@＝＋－＠])"
_SIGNED_NUMBER = r"^\s*[+-]\p{Sc}?[\d.,' ]*\d([eE][+-]?\d+)? ?[%\p{Sc}]?\s*$"
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"  # which a terminal would obey
_NEEDS_QUOTES = r'[",;\t\r\n]'


def header_line(names: Sequence[str]) -> bytes:
    return (",".join(_as_cells(pa.array(names, pa.string())).to_pylist()) + "\n").encode()


def lines(names: Sequence[str], predictions: Floats, columns: Sequence[tuple[str, Any]]) -> Any:
    """The columns that have these ``names``, and then the predictions, as a buffer of text."""
    rows = predictions.shape[1]
    given = [cells for _, cells in columns]
    if [name for name, _ in columns] != list(names):  # a later file, unlike the first
        given = [dict(columns).get(name, pa.nulls(rows)) for name in names]
    cells = [_as_cells(column) for column in given]
    cells += [pa.array(values, mask=np.isnan(values)).cast(pa.string()) for values in predictions]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "", null_handling="replace")
    text = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    offsets, characters = text.buffers()[1:]
    return characters[: np.frombuffer(offsets, np.int32)[rows]]


def _as_cells(column: Any) -> Any:
    """A column as text that is ready to be joined. One that has no such form is left empty."""
    try:
        text = pc.cast(column, pa.string())
    except pa.ArrowNotImplementedError, pa.ArrowInvalid:
        return pa.nulls(len(column), pa.string())
    if _are_numbers(text):
        return text
    encoded = pc.dictionary_encode(text)
    text = pc.replace_substring_regex(encoded.dictionary, _CONTROL, "\N{REPLACEMENT CHARACTER}")
    disarmed = pc.replace_substring_regex(text, _FORMULA, r"\1'\2")
    text = pc.if_else(pc.match_substring_regex(text, _SIGNED_NUMBER), text, disarmed)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    text = pc.if_else(pc.match_substring_regex(text, _NEEDS_QUOTES), quoted, text)
    return text.take(encoded.indices)


def _are_numbers(text: Any) -> bool:
    """Whether every cell is a finite number, which is far quicker to learn than by a pattern."""
    values = plain_numbers(text)
    return values is not None and bool(np.isfinite(values).all())
