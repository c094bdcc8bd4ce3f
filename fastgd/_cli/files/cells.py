"""Cells as numbers, and the checks that need every row."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgd._cli.files.batch import Batch
from fastgd._cli.files.dialect import MISSING, NUMBER
from fastgd._cli.files.request import Empty, Request, Selection
from fastgd._cli.files.totals import LABEL, Held, Totals
from fastgd._types import Floats, Numbers

_FOOTER_ROWS = 3  # a bad cell this near the end may belong to a footer
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}({0}\d{{3}})+({1}\d*)?"  # given patterns for the two marks


def find_labels(columns: Iterable[Any], start: int = 0) -> dict[int, str]:
    """The cells of these text columns that may mark a total, by their row from ``start``."""
    labels: dict[int, str] = {}
    for column in columns:
        rows = pc.indices_nonzero(pc.match_substring_regex(column, LABEL))
        for row, label in zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True):
            labels[start + row] = label
    return labels


def to_numbers(cells: Any, request: Request) -> Floats:
    """NaN for a missing cell, and infinity for one that is not a finite number."""
    if request.thousands:
        cells = pc.utf8_trim_whitespace(cells)
        grouped = _GROUPED.format(
            *(f"[{mark}]" for mark in (request.thousands, request.decimal_mark))
        )
        plain = pc.replace_substring(cells, request.thousands, "")
        cells = pc.if_else(pc.match_substring_regex(cells, f"^{grouped}$"), plain, cells)
    if request.decimal_mark == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "!"), ",", ".")
    try:
        numbers = pc.cast(cells, pa.float64(), safe=False)
        # DLPack, where it can, since Arrow's own conversion takes the time to import pandas.
        whole = isinstance(numbers, pa.Array) and not numbers.null_count
        return np.asarray(np.from_dlpack(numbers) if whole else numbers, float)
    except pa.ArrowInvalid:
        text = pc.utf8_trim_whitespace(pc.cast(cells, pa.string()))
    missing = pc.is_in(pc.utf8_lower(text), pa.array(MISSING))
    other = pc.if_else(missing, "nan", "inf")
    text = pc.if_else(pc.match_substring_regex(text, f"^{NUMBER}$"), text, other)
    return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)


def checked(batches: Iterable[Batch], selection: Selection) -> Iterator[tuple[Floats, int]]:
    """The finite values of one file's batches, and how many rows each has lost."""
    request, totals, rows = selection.request, None, 0
    for given in batches:
        batch = _with_constants(given, selection)
        if request.skip_footer == 0:  # which asks to keep whatever looks like totals
            batch = batch._replace(labels={})
        totals = totals or Totals(len(batch.values))
        with np.errstate(all="ignore"):
            kept = totals.take(batch)
            values, lost = _complete_rows(batch, kept, selection)
        if len(kept):
            last = batch, values[:, -1] if values.size else None
        rows += values.shape[1]
        yield values, lost
        if released := totals.released():
            rows += len(released)
            yield _released(released, selection)
    if totals is not None:
        with np.errstate(all="ignore"):
            totals.judge()
        released = totals.released()
    if totals is None or not (rows or released):
        raise Empty("the file has no complete rows of numbers.")
    if request.skip_footer is None:
        _refuse_doubtful_totals(totals, *last)
    if released:
        yield _released(released, selection)
    if totals.count:
        more = totals.count - len(totals.left_out)
        places = ", ".join(totals.left_out) + (f" and {more:,} more" if more else "")
        selection.note(f"{places}: totals of other rows")
    selection.kept_labels.update(dict.fromkeys(totals.kept))


def _refuse_doubtful_totals(totals: Totals, last_batch: Batch, last_row: Floats | None) -> None:
    last = last_batch.values.shape[1] - 1
    place, end = totals.doubtful, last_batch.place(last)
    if last_row is not None and last not in last_batch.labels:
        with np.errstate(all="ignore"):
            place = end if totals.ends_in_unlabelled_total(last_row) else place
    if place:
        remedy = "Pass --skip-footer 1 to leave it out" if place == end else "Remove it"
        raise ValueError(
            f"{place} looks like a row of totals. {remedy}, or pass --skip-footer 0 to keep it."
        )


def _with_constants(batch: Batch, selection: Selection) -> Batch:
    """The batch with the columns that the file's folders give."""
    values, cells = batch.values, list(batch.cells)
    for place, text in selection.constants.items():
        cell = pa.array([None if text == _NULL_PARTITION else text], pa.string())
        values = np.insert(values, place, to_numbers(cell, Request()), axis=0)
        cells.insert(place, pa.repeat(cell[0], values.shape[1]))
    return batch._replace(values=values, cells=cells)


def _complete_rows(batch: Batch, kept: Numbers, selection: Selection) -> tuple[Floats, int]:
    """The ``kept`` rows, and how many more lack a value. Any other bad cell is an error."""
    values, request = batch.values, selection.request
    if kept.all() and np.isfinite(values.sum()):
        return values, 0
    bad = kept & (np.isinf(values) if request.drop_missing else ~np.isfinite(values))
    if bad.any():
        row, j = (int(i) for i in np.unravel_index(np.argmax(bad.T), bad.T.shape))
        complaint = _complaint(batch.cells[j][row].as_py(), values[j], row)
        raise ValueError(f"{batch.place(row)}, column {selection.chosen[j]!r} {complaint}")
    complete = kept & ~np.isnan(values).any(axis=0)
    return values[:, complete], int(kept.sum() - complete.sum())


def _released(rows: list[Held], selection: Selection) -> tuple[Floats, int]:
    """Rows that were held back for their labels, and have turned out to be data."""
    values = np.reshape([row.values for row in rows], (-1, len(selection.chosen))).T
    cells = [pa.array([str(row.cells[j]) for row in rows]) for j in range(len(values))]
    batch = Batch(values, cells, {}, lambda index: rows[index].place)
    return _complete_rows(batch, np.ones(len(rows), bool), selection)


def _complaint(cell: Any, column: Floats, row: int) -> str:
    """What is wrong with a cell that is not a finite number, and what to do about it."""
    text = str(cell).strip()
    found = f"holds {text!r:.40}"
    if np.isnan(column[row]):
        problem = "has no value. Fill it in, or pass --drop-missing to leave such rows out."
    elif readings := _other_readings(text):
        return f"{found}. Pass {' or '.join(readings)}."
    elif re.fullmatch(r"\W{0,2}\d[\d,.' ]*\D{0,4}", text):
        return f"{found}, which is no plain number. Remove any units or symbols."
    elif not np.isfinite(column).any():
        return f"{found}, and no numbers. Choose other columns with --features and --target."
    else:
        problem = f"{found}, which is no plain number. Mend it, or choose others with --features."
    near_end = 0 < row >= len(column) - _FOOTER_ROWS
    return f"{problem} If the table ends above it, pass --skip-footer N." if near_end else problem


def _other_readings(text: str) -> list[str]:
    """The options under which a cell is a number, each with that number."""
    options = {"--decimal ','": Request(decimal=",")}
    options |= {f"--thousands {mark!r}": Request(thousands=mark) for mark in ",.' "}
    readings: dict[float, str] = {}
    for option, other in options.items():
        if math.isfinite(number := to_numbers(pa.array([text]), other)[0]):
            readings.setdefault(number, f"{option} if it means {number:.15g}")
    return list(readings.values())
