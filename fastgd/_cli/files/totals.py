"""Rows that sum up other rows, and so are no data."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._cli.files.batch import Batch
from fastgd._types import Floats, Numbers

WORDS = ("total", "sum", "average", "mean")
LABEL = r"(?i)^\W*(sum|average|mean)\W*$|\b(sub)?totals?\b"  # such as "Mean" or "North Total"

_FEWEST_TO_TOTAL = 4  # rows above an unlabelled total: with fewer, 1 + 2 + 3 = 6 happens by chance
_MOST_HELD = 10_000  # labelled rows, after which each word is taken to mean what it has so far


class Held(NamedTuple):
    """A row with a label such as "Total", which may also be the name of a category."""

    word: str
    place: str
    values: Floats
    cells: list[Any]
    above: Floats  # the count and the sums of the unlabelled rows above it


class Totals:
    """Holds back the labelled rows of one file, until it is known whether they add up."""

    def __init__(self, width: int) -> None:
        self.left_out: list[str] = []  # the places of the first few
        self.count = 0  # of those that are left out
        self.sums = np.zeros(1 + width)  # the count and the sums of the unlabelled rows so far
        self._held: list[Held] = []
        self._verdicts: dict[str, bool] = {}

    def take(self, batch: Batch) -> Numbers:
        """Add a batch, and return which of its rows to keep now."""
        values = batch.values
        keep, start = np.ones(values.shape[1], bool), 0
        for row, label in sorted(batch.labels.items()):
            word = _word(label)
            if self._verdicts.get(word) is False:
                continue
            self._add(values[:, start:row])
            keep[row], start = False, row + 1
            if word in self._verdicts:
                self.count += 1
            else:
                cells = [column[row].as_py() for column in batch.cells]
                held = Held(word, batch.place(row), values[:, row].copy(), cells, self.sums)
                self._held.append(held)
        self._add(values[:, start:])
        return keep

    def crowded(self) -> bool:
        return len(self._held) > _MOST_HELD

    def settle(self) -> list[Held]:
        """Leave out the rows of each word that mostly add up, and return the others."""
        held, self._held = self._held, []
        edges = [np.zeros_like(self.sums), *(row.above for row in held), self.sums]
        votes: dict[str, list[bool]] = {}
        for row, before, after in zip(held, edges, edges[2:], strict=False):
            groups = row.above - before, row.above, after - row.above, self.sums - row.above
            votes.setdefault(row.word, []).append(any(_sums_up(row.values, g) for g in groups))
        self._verdicts |= {word: 2 * sum(cast) >= len(cast) for word, cast in votes.items()}
        totals = [row.place for row in held if self._verdicts[row.word]]
        self.left_out, self.count = [*self.left_out, *totals][:5], self.count + len(totals)
        return [row for row in held if not self._verdicts[row.word]]

    def ends_in_unlabelled_total(self, last: Floats) -> bool:
        """Whether the last row that was kept sums up all the others."""
        above = self.sums - np.append(1, last)
        summed, averaged = _matches(last, above)
        return bool(above[0] >= _FEWEST_TO_TOTAL and summed.any() and (summed | averaged).all())

    def _add(self, values: Floats) -> None:
        sums = values.sum(axis=1)
        if not np.isfinite(sums).all():
            sums = np.where(np.isfinite(values), values, 0).sum(axis=1)
        self.sums = self.sums + np.append(values.shape[1], sums)


def _word(label: str) -> str:
    return next(word for word in WORDS if word in label.lower())


def _matches(values: Floats, group: Floats) -> tuple[Numbers, Numbers]:
    """Which values are the sums of a group of rows, and which are their means, once rounded."""
    count, sums = group[0], group[1:]
    summed = np.isclose(values, sums, rtol=1e-4, atol=0) & (values != 0)
    return summed, np.isclose(values * count, sums, rtol=1e-2, atol=0) & (count > 0)


def _sums_up(values: Floats, group: Floats) -> bool:
    """Whether every number in the row is a sum or a mean, or at least the target is a sum."""
    summed, averaged = _matches(values, group)
    filled = np.isfinite(values)
    matching = (summed | averaged)[filled]
    return bool(filled.any() and (matching.all() or (group[0] > 1 and summed[-1])))
