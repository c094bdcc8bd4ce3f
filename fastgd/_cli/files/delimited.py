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

from fastgd._cli.files.batch import Batch
from fastgd._cli.files.cells import find_labels, to_numbers
from fastgd._cli.files.dialect import Dialect
from fastgd._cli.files.parse import Rows, is_blank, parse
from fastgd._cli.files.request import Empty, Request, Selection
from fastgd._cli.files.text import read_runs
from fastgd._cli.files.totals import WORDS
from fastgd._types import Floats

_UNNAMED = re.compile(r"(Unnamed: \d+)?")  # as pandas saves a column that it read with no name
_ROW_NUMBERS = re.compile(
    r"(row[ _.]?)?(id|index|no\.?|nr\.?)|row[ _.]?(num|number|names)?", re.IGNORECASE
)
_MAYBE_THOUSANDS = r"^\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*$"
_MOST_THREADS = 8  # one thread decodes the text, and cannot feed more


def read_delimited(text: TextIO, selection: Selection) -> Iterator[Batch]:
    request = selection.request
    dialect, runs = read_runs(text, request)
    if (run := next(runs, None)) is None:
        raise Empty(f"--skip-footer {request.skip_footer} leaves no rows.")
    first, line = parse(run, dialect), dialect.skip + 1
    _refuse_fault(first, line, [])
    chosen, others, empty = _sort_columns(first, dialect, selection)
    if request.decimal is None and request.thousands is None:
        _refuse_doubtful_points(first, line, chosen, dialect)
    if dialect.comments:
        selection.note("comments at the top")

    def convert(run: str, rows: Rows) -> tuple[Rows, Floats, dict[int, str]]:
        values = np.array([to_numbers(rows.cells[j], request) for j in chosen])
        lowered = run.lower() if others else ""  # searching this first is far quicker
        labelled = any(word in lowered for word in WORDS)
        return rows, values, find_labels(rows.cells[j] for j in others) if labelled else {}

    head = convert(run, first)
    complete = len(first.lines) == first.length and np.isfinite(head[1]).all()
    plain = request.decimal_mark == "." and not request.thousands

    def read(run: str) -> tuple[Rows, Floats, dict[int, str]]:
        if complete and plain:  # so likely are the rest: numbers are quicker
            with contextlib.suppress(pa.ArrowInvalid):
                return convert(run, parse(run, dialect, chosen))
        return convert(run, parse(run, dialect))

    for rows, values, labels in itertools.chain([head], _ahead(read, runs)):
        _refuse_fault(rows, line, empty)
        place = functools.partial(_place, line, rows.lines)
        yield Batch(values, [rows.cells[j] for j in chosen], labels, place)
        line += rows.length


def _refuse_doubtful_points(first: Rows, line: int, chosen: list[int], dialect: Dialect) -> None:
    """Ask about cells such as 1.200, if none shows that the point is a decimal mark.

    Files with semicolons mostly come from places where it is not. In other files the doubt is
    raised only by 850 beside 1.200, which no program would write for decimals, or by whole numbers
    that are all above the others, as 850 is above 1.255.
    """
    doubt = None
    for column in (first.cells[j] for j in chosen):
        pointed = pc.match_substring(column, ".")
        if not pc.any(pointed).as_py():
            continue
        cells = column.filter(pointed)
        if not pc.all(pc.match_substring_regex(cells, _MAYBE_THOUSANDS)).as_py():
            return
        whole = column.filter(pc.match_substring_regex(column, r"^\s*[1-9]\d{0,2}\s*$"))
        mixed = len(whole) and (
            pc.any(pc.ends_with(cells, "0")).as_py()
            or to_numbers(whole, Request()).min() > max(to_numbers(cells, Request()).max(), 99)
        )
        if dialect.delimiter == ";" or mixed:
            doubt = doubt or (pc.indices_nonzero(pointed)[0].as_py(), cells[0].as_py().strip())
    if doubt:
        row, text = doubt
        raise ValueError(
            f"{_place(line, first.lines, row)} holds {text!r}. Pass --decimal '.' if it means "
            f"{float(text):g} or --thousands '.' if it means {text.replace('.', '')}."
        )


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


def _place(first: int, lines: Any, row: int) -> str:
    return f"line {first + lines[row]}"


def _name_columns(
    cells: list[Any], header: list[str] | None, request: Request
) -> tuple[list[str], list[int], list[int]]:
    """Names for the columns that hold anything, those to use by default, and their places."""
    names: list[str] = []
    usual: list[int] = []
    counters: list[int] = []  # columns that only number the rows
    kept = []
    for j, column in enumerate(cells):
        name = " ".join(header[j].split()) if header else ""
        unnamed = _UNNAMED.fullmatch(name)
        if unnamed and pc.all(is_blank(column), min_count=0).as_py():
            continue
        kept.append(j)
        if header and unnamed and not usual and _labels_rows(column, request):
            names.append("the row labels")
            continue
        if header and unnamed and not (request.features and request.target):
            raise ValueError(
                f"column {j + 1} has values but no name in the header. "
                "Choose the columns with --features and --target."
            )
        if _ROW_NUMBERS.fullmatch(name) and _counts_rows(column, request):
            counters.append(len(names))
        usual.append(len(names))
        names.append(f"column{len(kept)}" if unnamed else name)
    for j in counters:
        if len(usual) > 2 and j != usual[-1]:  # it is neither the only feature nor the target
            usual.remove(j)
    return names, usual, kept


def _counts_rows(column: Any, request: Request) -> bool:
    """Whether a column goes up by one from each row to the next."""
    with np.errstate(invalid="ignore"):
        return len(column) > 2 and bool((np.diff(to_numbers(column, request)) == 1).all())


def _labels_rows(column: Any, request: Request) -> bool:
    """Whether a column is text, or whole numbers that are all different."""
    values = to_numbers(column, request)
    values = np.sort(values[np.isfinite(values)])
    return bool((values % 1 == 0).all() and np.diff(values).all())
