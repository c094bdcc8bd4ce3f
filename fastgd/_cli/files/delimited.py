"""Delimited text: which columns it has, and their values, batch by batch."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgd._cli.files.batch import Batch, map_ahead
from fastgd._cli.files.cells import find_labels
from fastgd._cli.files.dialect import Dialect
from fastgd._cli.files.kinds import NUMBERS, ROW_LABELS, Column, are_distinct_integers, kind_of
from fastgd._cli.files.notation import PLAIN
from fastgd._cli.files.parse import Rows, is_blank, parse
from fastgd._cli.files.request import Empty, Request
from fastgd._cli.files.selection import Layout, Selection
from fastgd._cli.files.text import read_runs
from fastgd._cli.files.totals import WORDS

_UNNAMED = re.compile(r"(Unnamed: \d+)?")  # as pandas saves a column that it read with no name
_ROW_LABELS = "the row labels"
_MOST_NOTES = 5  # to list in the report


def read_delimited(text: TextIO, selection: Selection, request: Request) -> Iterator[Batch]:
    dialect, runs = read_runs(text, request)
    if (run := next(runs, None)) is None:
        raise Empty(f"--skip-footer {request.skip_footer} leaves no rows.")
    dialect = dialect._replace(keeps_gaps=not selection.for_fit)
    first, line = parse(run, dialect), dialect.skip + 1
    _refuse_fault(first, line, [])
    columns, kept = _find_columns(first.cells, dialect.header, selection)
    place = functools.partial(_place, line, first.lines)
    places = None if dialect.header else kept
    plan = selection.plan(
        Layout(columns, place, request._replace(delimiter=dialect.delimiter), places=places)
    )
    empty = _to_stay_empty(len(first.cells), kept, plan.own_columns(), dialect, selection)
    for note in dialect.notes:
        selection.note(note)
    if dialect.beside:
        selection.note(f"cells beside the table, from column {dialect.beside + 1} on")

    def convert(run: str, rows: Rows) -> tuple[Rows, Batch]:
        own = [rows.cells[j] for j in kept]
        batch = Batch(*plan.read(own, len(rows.lines)), {}, place)
        if not selection.for_fit:
            return rows, batch._replace(columns=list(zip(names, own, strict=True)))
        if len(plan.plain_columns()) < len(kept) or not np.isfinite(batch.values).all():
            lowered = run.lower()  # searching this first is far quicker
            if any(word in lowered for word in WORDS):
                batch = batch._replace(labels=find_labels(own))
        return rows, batch

    names = ["" if column.name == _ROW_LABELS else column.name for column in columns]
    head = convert(run, first)
    # If the first rows are plain numbers, so likely are the rest, and those are quicker to read.
    regular = len(first.lines) == first.length and np.isfinite(head[1].values).all()
    numeric = [kept[j] for j in plan.plain_columns()] if regular and selection.for_fit else []

    def read(run: str) -> tuple[Rows, Batch]:
        # A point that is in doubt has to be seen as text.
        if numeric and not (selection.conventions.open and "." in run):
            with contextlib.suppress(pa.ArrowInvalid):
                return convert(run, parse(run, dialect, numeric))
        return convert(run, parse(run, dialect))

    notes: list[int] = []
    count = 0
    for rows, batch in itertools.chain([head], map_ahead(read, runs)):
        _refuse_fault(rows, line, empty)
        notes = [*notes, *(line + note for note in rows.notes)][:_MOST_NOTES]
        count += len(rows.notes)
        place = functools.partial(_place, line, rows.lines)
        selection.conventions.check_points(batch.cells, place)
        yield batch._replace(place=place)
        line += rows.length
    if notes:
        more = f" and {count - len(notes):,} more" if count > len(notes) else ""
        where = ", ".join(f"line {note}" for note in notes)
        selection.note(f"{where}{more}: notes, or the header again")


def _find_columns(
    cells: list[Any], header: list[str] | None, selection: Selection
) -> tuple[list[Column], list[int]]:
    """The columns that have a name or hold anything, and their places."""
    request = selection.request
    if not (header or selection.for_fit):
        _refuse_empty_columns(cells)
    columns: list[Column] = []
    kept = []
    for j, column in enumerate(cells):
        name = " ".join(header[j].split()) if header else ""
        unnamed = _UNNAMED.fullmatch(name)
        if unnamed and pc.all(is_blank(column), min_count=0).as_py():
            continue
        kept.append(j)
        leading = all(earlier.kind == ROW_LABELS for earlier in columns)
        if header and unnamed and leading and _could_label_rows(column):
            columns.append(Column(_ROW_LABELS, ROW_LABELS, column))
            continue
        if header and unnamed and selection.for_fit and not (request.features and request.target):
            raise ValueError(
                f"column {j + 1} has values but no name in the header. "
                "Choose the columns with --features and --target."
            )
        kind = kind_of(column, request) if selection.for_fit else NUMBERS  # a model knows
        columns.append(Column(f"column{len(kept)}" if unnamed else name, kind, column))
    return columns, kept


def _refuse_empty_columns(cells: list[Any]) -> None:
    """Without a header, an empty column may be a gap or only a margin, and so shifts the others."""
    empty = [pc.all(is_blank(column), min_count=0).as_py() for column in cells]
    if True in empty and not all(empty[empty.index(True) :]):
        raise ValueError(
            f"column {empty.index(True) + 1} is empty, so the others cannot be counted. "
            "Give the file a header, such as column1,column2."
        )


def _could_label_rows(column: Any) -> bool:
    """Whether a column is text, or whole numbers that are all different."""
    values = PLAIN.read(column)
    return are_distinct_integers(values[np.isfinite(values)])


def _to_stay_empty(
    width: int, kept: list[int], chosen: list[int], dialect: Dialect, selection: Selection
) -> list[int]:
    """The columns that were empty in the first rows, and in which a later value would matter."""
    request = selection.request
    empty = sorted({*range(width)} - {*kept})
    if selection.for_fit and not (request.features and request.target):
        return empty
    counted = not dialect.header or any(map(str.isdecimal, request.named()))
    return [j for j in empty if counted and j < kept[max(chosen)]]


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
