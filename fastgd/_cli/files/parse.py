"""One run of delimited text as cells, through Arrow's CSV reader."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fastgd._cli.files.dialect import Dialect
from fastgd._cli.files.text import in_quotes

_RAGGED = (
    "does not have {} cells, as the others do: {!r:.50}. "
    "Mend it or, if it is a footer, pass --skip-footer N."
)


class Rows(NamedTuple):
    """A run of lines, which are counted from 0."""

    cells: Any  # a row for each line that is not blank
    lines: Any  # of those rows
    fault: tuple[int, str] | None  # the first line that is no row, and why
    length: int


def parse(run: str, dialect: Dialect, numeric: Sequence[int] = ()) -> Rows:
    """Cells as text, but for the ``numeric`` columns, which raise ArrowInvalid if they are not."""
    odd: list[tuple[int, str]] = []

    def set_aside(row: Any) -> str:
        odd.append((row.number - 1, row.text))
        return "skip"

    encoded, names = run.encode(), [str(j) for j in range(dialect.width)]
    types = dict.fromkeys(names, pa.string()) | {names[j]: pa.float64() for j in numeric}
    table = csv.read_csv(
        pa.py_buffer(encoded),
        csv.ReadOptions(use_threads=False, block_size=len(encoded) + 1, column_names=names),
        csv.ParseOptions(
            delimiter=dialect.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(column_types=types, null_values=[], check_utf8=False),
    )
    cells = [
        column.combine_chunks() if column.num_chunks != 1 else column.chunk(0) for column in table
    ]
    length = len(table) + len(odd)
    lines = np.delete(np.arange(length), [line for line, _ in odd]) if odd else range(length)
    if not numeric and (filled := _filled_rows(cells)) is not None:
        cells, lines = [column.take(filled) for column in cells], np.asarray(lines)[filled]
    ragged = (
        (line, _RAGGED.format(dialect.width, text))
        for line, text in odd
        if not re.fullmatch(dialect.blank_row(), text)
    )
    fault = next(ragged, None)
    if in_quotes(run, dialect.delimiter) and (fault is None or fault[0] == length - 1):
        fault = length - 1, "opens a quote that is never closed. Close or remove it."
    return Rows(cells, lines, fault, length)


def is_blank(column: Any) -> Any:
    # Comparing with a Python value would make Arrow import pandas, which is slower than all this.
    return pc.or_(pc.invert(pc.binary_length(column).cast(pa.bool_())), pc.ascii_is_space(column))


def _filled_rows(cells: list[Any]) -> Any:
    """The rows that are not blank, or None for all."""
    blank = is_blank(cells[0])
    for column in cells[1:]:
        if not pc.any(blank).as_py():
            return None
        blank = pc.and_(blank, is_blank(column))
    return np.flatnonzero(~blank.to_numpy(zero_copy_only=False))
