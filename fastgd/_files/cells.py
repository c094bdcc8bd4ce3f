"""Cells as numbers, and the checks that need every row."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgd._files.dialect import MISSING, NUMBER
from fastgd._files.request import Empty, Selection
from fastgd._types import Floats, Numbers

_TOTAL = re.compile(r"\W*((grand |sub)?totals?|sum|average|mean)\W*", re.IGNORECASE)
_FOOTER_ROWS = 3  # a bad cell this near the end may belong to a footer
_FEWEST_TO_TOTAL = 4  # rows above a total: with fewer, 1 + 2 + 3 = 6 happens by chance


class Batch(NamedTuple):
    """Some rows of a file."""

    values: Floats  # a row for each selected column
    cells: list[Any]  # those columns as they are in the file
    other_cells: Callable[[int], list[Any]]  # a row's text in the columns that were not selected
    place: Callable[[int], str]  # where a row is in the file


def to_numbers(cells: Any, decimal: str) -> Floats:
    """NaN for a missing cell, and infinity for one that is not a finite number."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if pa.types.is_temporal(kind) or pa.types.is_nested(kind):
        return np.full(len(cells), np.inf)
    if decimal == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "!"), ",", ".")
    try:
        numbers = pc.cast(cells, pa.float64(), safe=False)
        # DLPack, where it can, since Arrow's own conversion takes the time to import pandas.
        plain = isinstance(numbers, pa.Array) and not numbers.null_count
        return np.asarray(np.from_dlpack(numbers) if plain else numbers, float)
    except pa.ArrowInvalid:
        text = pc.utf8_trim_whitespace(pc.cast(cells, pa.string()))
    missing = pc.is_in(pc.utf8_lower(text), pa.array(MISSING))
    other = pc.if_else(missing, "nan", "inf")
    text = pc.if_else(pc.match_substring_regex(text, f"^{NUMBER}$"), text, other)
    return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)


def checked(batches: Iterable[Batch], selection: Selection) -> Iterator[tuple[Floats, int]]:
    """The finite values of one file's batches, and how many rows each has lost."""
    request, rows, sums = selection.request, 0, np.zeros(1)
    for batch in batches:
        values = batch.values
        kept: Numbers | range = range(values.shape[1])
        with np.errstate(all="ignore"):
            if not np.isfinite(totals := values.sum(axis=1)).all():
                _refuse_bad_cells(batch, selection)
                kept = np.flatnonzero(~np.isnan(values).any(axis=0))
                values = values.take(kept, axis=1)
                totals = values.sum(axis=1)
            if len(kept):
                rows, sums, last = rows + len(kept), sums + totals, (batch, kept[-1])
        yield values, batch.values.shape[1] - len(kept)
    if not rows:
        raise Empty("the file has no complete rows of numbers.")
    batch, row = last
    if request.skip_footer is None and _is_total(batch, row, sums, rows - 1):
        raise ValueError(
            f"{batch.place(row)} looks like a row of totals. Pass --skip-footer 1 to leave it "
            "out, or --skip-footer 0 to keep it."
        )


def _refuse_bad_cells(batch: Batch, selection: Selection) -> None:
    values, request = batch.values, selection.request
    bad = np.isinf(values) if request.drop_missing else ~np.isfinite(values)
    if bad.any():
        row, j = (int(i) for i in np.unravel_index(np.argmax(bad.T), bad.T.shape))
        complaint = _complaint(batch.cells[j][row].as_py(), values[j], row, request.decimal)
        raise ValueError(f"{batch.place(row)}, column {selection.chosen[j]!r} {complaint}")


def _complaint(cell: Any, column: Floats, row: int, decimal: str) -> str:
    """What is wrong with a cell that is not a finite number, and what to do about it."""
    text = str(cell).strip()
    found = f"holds {text!r:.40}"
    if np.isnan(column[row]):
        problem = "has no value. Fill it in, or pass --drop-missing to leave such rows out."
    elif decimal == "." and re.fullmatch(NUMBER, text.replace(",", ".")):
        return f"{found}. If that is a decimal comma, pass --decimal ',', or else remove it."
    elif re.fullmatch(r"\W{0,2}\d[\d,.' ]*\D{0,4}", text):
        return f"{found}, which is no plain number. Remove any units and thousands separators."
    elif not np.isfinite(column).any():
        return f"{found}, and no numbers. Choose other columns with --features and --target."
    else:
        problem = f"{found}, which is no plain number. Mend it, or choose others with --features."
    near_end = 0 < row >= len(column) - _FOOTER_ROWS
    return problem + " If the table ends above it, pass --skip-footer N." * near_end


def _is_total(batch: Batch, row: int, sums: Floats, above: int) -> bool:
    """Whether the last row, which ``sums`` includes, sums up the rows above it."""
    if any(_TOTAL.fullmatch(cell or "") for cell in batch.other_cells(row)):
        return True
    last = batch.values[:, row]
    with np.errstate(all="ignore"):
        summed = np.isclose(last, sums - last, rtol=1e-4, atol=0) & (last != 0)
        averaged = np.isclose(last * above, sums - last, rtol=1e-2, atol=0)
    return bool(above >= _FEWEST_TO_TOTAL and summed.any() and (summed | averaged).all())
