"""Delimited text: which columns it has, and their numbers, batch by batch."""

import contextlib
import functools
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgd._files.cells import Batch, to_numbers
from fastgd._files.dialect import Dialect
from fastgd._files.parse import Rows, is_blank, parse
from fastgd._files.request import Empty, Request, Selection
from fastgd._files.text import read_runs
from fastgd._types import Floats

_UNNAMED = re.compile(r"(Unnamed: \d+)?")  # as pandas saves a column that it read with no name
_MOST_THREADS = 8  # one thread decodes the text, and cannot feed more


def read_delimited(text: TextIO, selection: Selection) -> Iterator[Batch]:
    request = selection.request
    dialect, runs = read_runs(text, request)
    if (run := next(runs, None)) is None:
        raise Empty(f"--skip-footer {request.skip_footer} leaves no rows.")
    first, line = parse(run, dialect), dialect.skip + 1
    _refuse_fault(first, line, [])
    chosen, others, empty = _sort_columns(first, dialect, selection)

    def convert(rows: Rows) -> tuple[Rows, Floats]:
        return rows, np.array([to_numbers(rows.cells[j], request.decimal) for j in chosen])

    head = convert(first)
    complete = len(first.lines) == first.length and np.isfinite(head[1]).all()

    def read(run: str) -> tuple[Rows, Floats]:
        if complete and request.decimal == ".":  # so likely are the rest: numbers are quicker
            with contextlib.suppress(pa.ArrowInvalid):
                return convert(parse(run, dialect, chosen))
        return convert(parse(run, dialect))

    for rows, values in itertools.chain([head], _ahead(read, runs)):
        _refuse_fault(rows, line, empty)
        other_cells = functools.partial(_cells, [rows.cells[j] for j in others])
        place = functools.partial(_place, line, rows.lines)
        yield Batch(values, [rows.cells[j] for j in chosen], other_cells, place)
        line += rows.length


def _sort_columns(first: Rows, dialect: Dialect, selection: Selection) -> tuple[list[int], ...]:
    """The columns to fit, the others that hold anything, and those that have to stay empty."""
    request = selection.request
    names, usual, kept = _name_columns(first.cells, dialect.header, request)
    chosen = [kept[j] for j in selection.choose(names, usual, None if dialect.header else kept)]
    empty = sorted({*range(dialect.width)} - {*kept})
    if request.features and request.target:  # then one that fills up matters only to the count
        counted = not dialect.header or request.counts_columns()
        empty = [j for j in empty if counted and j < max(chosen)]
    return chosen, sorted({*kept} - {*chosen}), empty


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


def _refuse_fault(rows: Rows, line: int, empty: list[int]) -> None:
    if rows.fault:
        raise ValueError(f"line {line + rows.fault[0]} {rows.fault[1]}")
    for j in empty:
        if not pc.all(is_blank(rows.cells[j]), min_count=0).as_py():
            raise ValueError(
                f"column {j + 1} has values far below the first rows, but none in them and no "
                "name. Remove it, or name it in a header."
            )


def _cells(columns: list[Any], row: int) -> list[str]:
    return [column[row].as_py() for column in columns]


def _place(first: int, lines: Any, row: int) -> str:
    return f"line {first + lines[row]}"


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
        if unnamed and pc.all(is_blank(column), min_count=0).as_py():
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
