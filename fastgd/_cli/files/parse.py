"""One run of delimited text as cells, through Arrow's CSV reader."""

import csv as python_csv
import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fastgd._cli.files.dialect import Dialect, is_number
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
    notes: Sequence[int] = ()  # the lines that are titles, notes or copies of the header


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
        column.combine_chunks() if column.num_chunks != 1 else column.chunk(0)
        for column in table.columns[: dialect.beside]
    ]
    length = len(table) + len(odd)
    lines = np.delete(np.arange(length), [line for line, _ in odd]) if odd else range(length)
    odd = [(line, text) for line, text in odd if not re.fullmatch(dialect.blank_row(), text)]
    notes = [line for line, text in odd if _is_note(text, dialect.delimiter)]
    if not numeric:
        headers = _copies_of_header(cells, dialect.header)
        notes += [lines[row] for row in headers]
        blank = _blank_rows(cells)
        if blank and dialect.keeps_gaps:
            blank = _mere_spacing(blank, lines, run.split("\n"), dialect.width)
        if unwanted := [*blank, *headers]:
            kept = np.delete(np.arange(len(lines)), unwanted)
            cells, lines = [column.take(kept) for column in cells], np.asarray(lines)[kept]
    skipped = set(notes)
    ragged = ((line, text) for line, text in odd if line not in skipped)
    fault = next(((line, _RAGGED.format(dialect.width, text)) for line, text in ragged), None)
    if in_quotes(run, dialect.delimiter) and (fault is None or fault[0] == length - 1):
        fault = length - 1, "opens a quote that is never closed. Close or remove it."
    return Rows(cells, lines, fault, length, sorted(notes))


def is_blank(column: Any) -> Any:
    # Comparing with a Python value would make Arrow import pandas, which is slower than all this.
    return pc.or_(pc.invert(pc.binary_length(column).cast(pa.bool_())), pc.ascii_is_space(column))


def _blank_rows(cells: list[Any]) -> list[int]:
    blank = is_blank(cells[0])
    for column in cells[1:]:
        if not pc.any(blank).as_py():
            return []
        blank = pc.and_(blank, is_blank(column))
    return pc.indices_nonzero(blank).to_pylist()


def _mere_spacing(blank: list[int], lines: Any, texts: list[str], width: int) -> list[int]:
    """Of the blank rows, those at the end, and empty lines where a row would have separators."""
    last = len(lines) - 1
    end = [row for row, place in zip(blank[::-1], itertools.count(last, -1)) if row == place]
    aligned = len(texts) <= lines[last] + 2  # no cell has more than one line
    empty = [row for row in blank if width > 1 and not (aligned and texts[lines[row]].strip())]
    return [*empty, *end]


def _is_note(text: str, delimiter: str) -> bool:
    """Whether a line with the wrong number of cells is prose, and not a row that has been cut."""
    cells = next(python_csv.reader([text], delimiter=delimiter))
    return not any(is_number(cell.strip()) for cell in cells) and (
        len(cells) > 1 or " " in text.strip()
    )


def _copies_of_header(cells: list[Any], header: list[str] | None) -> list[int]:
    """The rows that repeat it, as where files were joined."""
    names = [(j, name) for j, name in enumerate((header or [])[: len(cells)]) if name]
    if len(names) < 2:
        return []
    j, name = names[-1]
    rows = pc.indices_nonzero(pc.match_substring(cells[j], name))
    if len(rows):  # the name may be part of a common label
        rows = rows.filter(pc.equal(pc.utf8_trim(cells[j].take(rows), ' "'), name))
    return [
        row
        for row in rows.to_pylist()
        if all(cells[j][row].as_py().strip(' "\ufeff') == name for j, name in names)
    ]
