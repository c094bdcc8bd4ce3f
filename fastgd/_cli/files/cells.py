"""The checks that need every row: of cells that are no numbers, and of rows of totals."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgd._cli.files.batch import Batch
from fastgd._cli.files.notation import readings_of
from fastgd._cli.files.request import Empty
from fastgd._cli.files.selection import Selection
from fastgd._cli.files.totals import LABEL, Held, Totals
from fastgd._types import Floats, Numbers

_MOST_STATISTICS = 5  # rows below a total that may be its companions, such as a count
_FOOTER_ROWS = 3  # a bad cell this near the end may belong to a footer


def find_labels(columns: Iterable[Any], start: int = 0) -> dict[int, str]:
    """The cells of these columns that may mark a total, by their row from ``start``."""
    labels: dict[int, str] = {}
    for column in columns:
        if pa.types.is_string(column.type):
            rows = pc.indices_nonzero(pc.match_substring_regex(column, LABEL))
            for row, label in zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True):
                labels[start + row] = label
    return labels


def checked(batches: Iterable[Batch], selection: Selection) -> Iterator[tuple[Floats, int]]:
    """The finite values of one file's batches, and how many rows each has lost."""
    request, totals, rows = selection.request, None, 0
    for given in batches:
        # --skip-footer 0 asks to keep whatever looks like totals.
        batch = given._replace(labels={}) if request.skip_footer == 0 else given
        totals = totals or Totals(_quantities(selection))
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
    if 0 < (after := totals.rows_after_only_total()) <= _MOST_STATISTICS:
        raise ValueError(
            f"the rows below the total in {totals.left_out[0]} may be no data. Pass --skip-footer "
            f"{after} to leave them out, or remove the total to keep them."
        )
    if place:
        remedy = "Pass --skip-footer 1 to leave it out" if place == end else "Remove it"
        raise ValueError(
            f"{place} looks like a row of totals. {remedy}, or pass --skip-footer 0 to keep it."
        )


def _quantities(selection: Selection) -> Numbers:
    """Which of the chosen columns a row of totals would add up."""
    quantities = np.ones(len(selection.chosen), bool)
    quantities[list(selection.levels)] = quantities[len(selection.features) : -1] = False
    return quantities


def _complete_rows(batch: Batch, kept: Numbers, selection: Selection) -> tuple[Floats, int]:
    """The ``kept`` rows, and how many more lack a value. Any other bad cell is an error."""
    values = batch.values
    if selection.request.weights and (negative := kept & (values[-2] < 0)).any():
        raise ValueError(
            f"{batch.place(int(negative.argmax()))}, column {selection.chosen[-2]!r} is negative, "
            "which no weight can be. To leave a row out, give it weight 0."
        )
    if kept.all() and np.isfinite(values.sum()):
        return values, 0
    refuse_bad_cells(batch, kept, selection)
    complete = kept & ~np.isnan(values).any(axis=0)
    return values[:, complete], int(kept.sum() - complete.sum())


def refuse_bad_cells(batch: Batch, rows: Numbers | bool, selection: Selection) -> None:
    """Raise ValueError at the first cell in these rows that is no number, or is a gap unasked."""
    values = batch.values
    bad = rows & (np.isinf(values) if selection.request.drop_missing else ~np.isfinite(values))
    if bad.any():
        row, j = (int(i) for i in np.unravel_index(np.argmax(bad.T), bad.T.shape))
        complaint = _complaint(
            str(batch.cells[j][row].as_py() or "").strip(), row, j, batch, selection
        )
        raise ValueError(f"{batch.place(row)}, column {selection.chosen[j]!r} {complaint}")


def _released(rows: list[Held], selection: Selection) -> tuple[Floats, int]:
    """Rows that were held back for their labels, and have turned out to be data."""
    values = np.reshape([row.values for row in rows], (-1, len(selection.chosen))).T
    cells = [pa.array([str(row.cells[j] or "") for row in rows]) for j in range(len(values))]
    batch = Batch(values, cells, {}, lambda index: rows[index].place)
    return _complete_rows(batch, np.ones(len(rows), bool), selection)


def _complaint(text: str, row: int, j: int, batch: Batch, selection: Selection) -> str:
    """What is wrong with a cell that is not a finite number, and what to do about it."""
    column, found = batch.values[j], f"holds {text!r:.40}"
    as_labels = ""
    if selection.for_fit and j < len(selection.features):
        as_labels = " If the column holds labels, pass --categorical."
    if np.isnan(column[row]):
        effect = "such rows out" if selection.for_fit else "the predictions of such rows empty"
        problem = f"has no value. Fill it in, or pass --drop-missing to leave {effect}."
        if text and j in selection.levels and not selection.request.na:
            problem += f" If {text!r} is a label, pass --na ''."
    elif re.fullmatch(r"[\d,.' +-]+", text) and (readings := readings_of(text)):
        return f"{found}. Pass {' or '.join(readings)}."
    elif re.fullmatch(r"\W{0,2}\d[\d,.' ]*\D{0,4}", text):
        return f"{found}, which is no plain number. Remove any units or symbols.{as_labels}"
    elif selection.for_fit and not np.isfinite(column).any():
        return f"{found}, and no numbers. Choose other columns with --features and --target."
    else:
        problem = (
            f"{found}, which is no number. Mend it or, if it marks a gap, pass --na.{as_labels}"
        )
    near_end = 0 < row >= len(column) - _FOOTER_ROWS
    return f"{problem} If the table ends above it, pass --skip-footer N." if near_end else problem
