"""Delimited text, through Arrow's CSV reader."""

import contextlib
import functools
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fastgd._files.cells import Batch, to_numbers
from fastgd._files.dialect import Dialect
from fastgd._files.request import Empty, Request, Selection
from fastgd._files.text import in_quotes, read_runs
from fastgd._types import Floats

_UNNAMED = re.compile(r"(Unnamed: \d+)?")  # as pandas saves a column that it read with no name
_RAGGED = (
    "does not have {} cells, as the others do: {!r:.50}. "
    "Mend it or, if it is a footer, pass --skip-footer N."
)
_MOST_THREADS = 8  # one thread decodes the text, and cannot feed more


class _Rows(NamedTuple):
    """A run of lines, which are counted from 0."""

    cells: Any  # a row for each line that is not blank
    lines: Any  # of those rows
    fault: tuple[int, str] | None  # the first line that is no row, and why
    length: int


def read_delimited(text: TextIO, selection: Selection) -> Iterator[Batch]:
    request = selection.request
    dialect, runs = read_runs(text, request)
    if (run := next(runs, None)) is None:
        raise Empty(f"--skip-footer {request.skip_footer} leaves no rows.")
    first, line = _parse(run, dialect), dialect.skip + 1
    _refuse_fault(first, line)
    names, usual, kept = _name_columns(first.cells, dialect.header, request)
    columns = [kept[j] for j in selection.choose(names, usual, None if dialect.header else kept)]
    empty = sorted({*range(dialect.width)} - {*kept})
    if request.features and request.target:  # then one that fills up matters only to the count
        counted = not dialect.header or request.counts_columns()
        empty = [j for j in empty if counted and j < max(columns)]
    others = sorted({*kept} - {*columns})

    def convert(rows: _Rows) -> tuple[_Rows, Floats]:
        return rows, np.array([to_numbers(rows.cells[j], request.decimal) for j in columns])

    head = convert(first)
    plain = (
        request.decimal == "." and len(first.lines) == first.length and np.isfinite(head[1]).all()
    )

    def read(run: str) -> tuple[_Rows, Floats]:
        if plain:  # the rest is likely to be so too, and is a third quicker to read as numbers
            with contextlib.suppress(pa.ArrowInvalid):
                return convert(_parse(run, dialect, columns))
        return convert(_parse(run, dialect))

    for rows, values in itertools.chain([head], _ahead(read, runs)):
        _refuse_fault(rows, line)
        for j in empty:
            if not pc.all(_is_blank(rows.cells[j]), min_count=0).as_py():
                raise ValueError(
                    f"column {j + 1} has values far below the first rows, but none in them and no "
                    "name. Remove it, or name it in a header."
                )
        place = functools.partial(_place, line, rows.lines)
        yield Batch(
            values, [rows.cells[j] for j in columns], [rows.cells[j] for j in others], place
        )
        line += rows.length


def _ahead(function: Callable[[str], Any], runs: Iterator[str]) -> Iterator[Any]:
    """``map(function, runs)`` on threads, which never get far ahead of the reader."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    waiting: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for run in runs:
            waiting.append(pool.submit(function, run))
            if len(waiting) > threads + 1:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _parse(run: str, dialect: Dialect, numeric: Sequence[int] = ()) -> _Rows:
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
    faults = [
        (line, _RAGGED.format(dialect.width, text))
        for line, text in odd
        if text.strip(" \t" + dialect.delimiter)
    ][:1]
    if in_quotes(run, dialect.delimiter):
        faults.insert(0, (length - 1, "opens a quote that is never closed. Close or remove it."))
    return _Rows(cells, lines, min(faults, key=lambda fault: fault[0], default=None), length)


def _refuse_fault(rows: _Rows, line: int) -> None:
    if rows.fault:
        raise ValueError(f"line {line + rows.fault[0]} {rows.fault[1]}")


def _place(first: int, lines: Any, row: int) -> str:
    return f"line {first + lines[row]}"


def _is_blank(column: Any) -> Any:
    # Comparing with a Python value would make Arrow import pandas, which is slower than all this.
    return pc.or_(pc.invert(pc.binary_length(column).cast(pa.bool_())), pc.ascii_is_space(column))


def _filled_rows(cells: list[Any]) -> Any:
    """The rows that are not blank, or None for all."""
    blank = _is_blank(cells[0])
    for column in cells[1:]:
        if not pc.any(blank).as_py():
            return None
        blank = pc.and_(blank, _is_blank(column))
    return np.flatnonzero(~blank.to_numpy(zero_copy_only=False))


def _name_columns(
    cells: list[Any], header: list[str] | None, request: Request
) -> tuple[list[str], list[int], list[int]]:
    """Names for the columns that hold anything, those to use by default, and their places."""
    names: list[str] = []
    usual: list[int] = []
    kept = []
    for j, column in enumerate(cells):
        name = " ".join(header[j].split()) if header else ""
        unnamed = _UNNAMED.fullmatch(name)
        if unnamed and pc.all(_is_blank(column), min_count=0).as_py():
            continue
        kept.append(j)
        if header and unnamed and not usual and _labels_rows(column, request.decimal):
            names.append("the row labels")
            continue
        if header and unnamed and not (request.features and request.target):
            raise ValueError(
                f"column {j + 1} has values but no name in the header. "
                "Choose the columns with --features and --target."
            )
        usual.append(len(names))
        names.append(f"column{len(kept)}" if unnamed else name)
    return names, usual, kept


def _labels_rows(column: Any, decimal: str) -> bool:
    """Whether a column is text, or whole numbers that are all different."""
    values = to_numbers(column, decimal)
    values = np.sort(values[np.isfinite(values)])
    return bool((values % 1 == 0).all() and np.diff(values).all())
