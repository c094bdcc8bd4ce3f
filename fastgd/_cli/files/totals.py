"""Rows that sum up other rows, and so are no data.

A label such as "Total" or "Average" proves nothing, since it may name a film or a category. So
labelled rows are held back, and compared with the sums and means of the rows around them.
"""

import re
from collections import Counter
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from fastgd._cli.files.batch import Batch
from fastgd._types import Floats, Numbers

WORDS = ("total", "sum", "average", "mean")
LABEL = r"(?i)^\W*(sum|average|mean)\W*$|\b(sub)?totals?\b"  # such as "Mean" or "North Total"
# Such a label marks a total unless it recurs, as a category's name does.
_SURELY_TOTAL = re.compile(r"totals?\W*$|^\W*sum\W*$")

_ROUGHLY = 1e-2  # the relative error that rounding the parts may leave in their sum
_CLOSELY = 1e-4  # the same, for a row that has no label to speak for it
_FEWEST_TO_TOTAL = 4  # rows above an unlabelled total: with fewer, 1 + 2 + 3 = 6 happens by chance
_MOST_HELD = 1000  # labelled rows to hold back before judging them
_FEWEST_TO_GENERALISE = 10  # rows of one label, whose verdict then stands for its later rows
_MOST_NESTED = 200  # subtotals that one total of a higher level may span
_MOST_REPORTED = 5

# How well a row matches some run of other rows.
_NO, _PARTLY, _FULLY, _AS_GRAND_TOTAL = range(4)


class Held(NamedTuple):
    """A labelled row that has not been judged yet."""

    label: str  # in lower case
    place: str
    values: Floats
    cells: list[Any]  # as they are in the file, in case one is to be complained of
    above: Floats  # the count and the sums of the data above it, without other held rows


class Totals:
    """Sorts the labelled rows of one file into totals and data."""

    def __init__(self, quantities: Numbers) -> None:
        self._quantities = quantities  # which of the columns a total would add up
        self.left_out: list[str] = []  # the places of the first few totals
        self.count = 0  # of all the totals
        self.kept: list[str] = []  # the first few labels that turned out to be data
        self.doubtful: str | None = None  # the place of the first such row that may be a total
        self._sums = np.zeros(1 + len(quantities))  # the count and the sums of the data so far
        self._last_total = self._sums  # the same, at the last total that has been judged
        self._held: list[Held] = []
        self._released: list[Held] = []
        self._is_total: dict[str, bool] = {}

    def take(self, batch: Batch) -> Numbers:
        """Add a batch, and return which of its rows to keep now."""
        values = batch.values
        keep, start = np.ones(values.shape[1], bool), 0
        for row, text in sorted(batch.labels.items()):
            label = text.strip().lower()
            if self._is_total.get(label) is False:
                continue
            self._add(values[:, start:row])
            keep[row], start = False, row + 1
            if label in self._is_total:
                self.count += 1
                self._last_total = self._sums
                continue
            cells = [column[row].as_py() for column in batch.cells]
            held = Held(label, batch.place(row), values[:, row].copy(), cells, self._sums)
            self._held.append(held)
            if len(self._held) > _MOST_HELD:
                self.judge()
        self._add(values[:, start:])
        return keep

    def released(self) -> list[Held]:
        """The rows that have turned out to be data since the last call."""
        rows, self._released = self._released, []
        return rows

    def judge(self) -> None:
        """Decide about the rows that are held."""
        held, self._held = self._held, []
        if not held:
            return
        # First suppose that all are totals. Then try those that fail again, with the rest as data.
        is_total = np.ones(len(held), bool)
        matches = np.zeros(len(held), int)
        occurrences = Counter(row.label for row in held)
        for attempt in range(2):
            to_try = ~is_total if attempt else is_total
            matches = np.maximum(matches, self._matches(held, ~is_total, to_try))
            votes = Counter(row.label for row, m in zip(held, matches, strict=True) if m >= _FULLY)
            by_vote = np.array([2 * votes[row.label] > occurrences[row.label] for row in held])
            is_total = by_vote | (matches == _AS_GRAND_TOTAL)

        suspects = Counter(row.label for row, m in zip(held, matches, strict=True) if m)
        of_data = np.zeros_like(self._sums)
        for row, total in zip(held, is_total, strict=True):
            count = occurrences[row.label]
            if count >= _FEWEST_TO_GENERALISE:
                self._is_total[row.label] = 2 * votes[row.label] > count
            if total:
                self.count += 1
                self.left_out = [*self.left_out, row.place][:_MOST_REPORTED]
                self._last_total = row.above + of_data
                continue
            of_data += _count_and_sums(row.values[:, None])
            self._released.append(row)
            self.kept = list(dict.fromkeys([*self.kept, row.label]))[:_MOST_REPORTED]
            by_name = "subtotal" in row.label or (count == 1 and _SURELY_TOTAL.search(row.label))
            if by_name or 2 * suspects[row.label] > count:
                self.doubtful = self.doubtful or row.place
        self._sums = self._sums + of_data

    def ends_in_unlabelled_total(self, last: Floats) -> bool:
        """Whether the last row that was kept sums up all the others."""
        count, sums = self._sums[0] - 1, (self._sums[1:] - last)[self._quantities]
        last = last[self._quantities]
        summed = np.isclose(last, sums, _CLOSELY, 0) & (last != 0)
        averaged = np.isclose(last * count, sums, _ROUGHLY, 0)
        return bool(count >= _FEWEST_TO_TOTAL and summed.any() and (summed | averaged).all())

    def rows_after_only_total(self) -> int:
        """How many rows follow a total that has rows above it, if it is the only one."""
        return (
            int(self._sums[0] - self._last_total[0])
            if self.count == 1 and self._last_total[0]
            else 0
        )

    def _add(self, values: Floats) -> None:
        self._sums = self._sums + _count_and_sums(values)

    def _matches(self, held: list[Held], is_data: Numbers, to_try: Numbers) -> Numbers:
        """How well each row ``to_try`` matches, if the other held rows are data as given."""
        own = np.array([_count_and_sums(row.values[:, None]) for row in held])
        own[~is_data] = 0
        above = np.array([row.above for row in held]) + own.cumsum(axis=0) - own
        everything = self._sums + own.sum(axis=0)
        # Totals cut the data into runs. These are the sums of all that is above each cut.
        cuts = np.vstack([self._last_total, above[~is_data], everything])
        cuts_before = 1 + np.cumsum(~is_data) - ~is_data
        occurrences = Counter(row.label for row in held)

        matches = np.zeros(len(held), int)
        for i in np.flatnonzero(to_try):
            row, before = held[i], cuts_before[i]
            row = row._replace(values=np.where(self._quantities, row.values, np.nan))
            lone = occurrences[row.label] == 1
            after = before if is_data[i] else before + 1
            runs = np.array([above[i] - cuts[before - 1], cuts[after] - above[i] - own[i]])
            if not runs[0, 0]:  # it is directly below another total, and may span several
                runs = np.vstack([runs, above[i] - cuts[max(before - _MOST_NESTED, 0) : before]])
            matches[i] = _match(row, runs, lone)
            others = everything - own[i]
            if above[i, 0] in (0, others[0]):  # it is above or below all of the data
                match = _match(row, others[None], lone)
                grand = match == _FULLY and others[0] > 1 and not _is_mean(row.label)
                matches[i] = _AS_GRAND_TOTAL if grand else max(matches[i], match)
        return matches


def _count_and_sums(values: Floats) -> Floats:
    sums = values.sum(axis=1)
    if not np.isfinite(sums).all():
        sums = np.where(np.isfinite(values), values, 0).sum(axis=1)
    return np.concatenate([[values.shape[1]], sums])


def _is_mean(label: str) -> bool:
    return "total" not in label and "sum" not in label


def _match(row: Held, runs: Floats, lone: bool) -> int:
    """How well a row matches the best of some runs of rows, each given as a count and sums.

    It matches fully if each of its numbers is a sum or a mean, to the digits that it shows. It
    matches partly if its target is a sum or, for a ``lone`` label, if it is roughly the mean.
    """
    filled = np.isfinite(row.values)
    if not filled.any():
        return _NO
    values, count, sums = row.values[filled], runs[:, :1], runs[:, 1:][:, filled]
    last_digit = [Decimal(f"{value:.12g}").as_tuple().exponent for value in values]
    rounding = 10.0 ** np.array(last_digit, float) / 2

    error, several = np.abs(values - sums), count > 1
    equal = (count == 1) & (error <= 1e-9 * np.abs(values))
    summed = several & (values != 0) & (error <= np.maximum(rounding, _ROUGHLY * np.abs(sums)))
    mean_error = np.abs(values * count - sums)
    averaged = several & (mean_error <= rounding * count)
    fully = (equal | summed | averaged).all(axis=1)
    if not _is_mean(row.label):
        fully &= (equal | summed).any(axis=1)
    if fully.any():
        return _FULLY
    roughly_mean = (several & (mean_error <= _ROUGHLY * np.abs(sums))).all(axis=1)
    return _PARTLY if (filled[-1] and summed[:, -1].any()) or (lone and roughly_mean.any()) else _NO
