"""A matrix whose columns lie wherever a table keeps them, with categories held as codes."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._types import Numbers

Chunks = Sequence[Numbers]  # one column, as arrays that follow one another


class Dummies(NamedTuple):
    """The 0/1 columns of one category. Row i has a 1 in column ``places[codes[i]]``.

    A place of −1 is the baseline, which has no column. A code of −1 is a missing value.
    """

    codes: Numbers
    places: Numbers


class Frame:
    """The matrix of this ``shape`` that has each column of ``numbers`` at its entry of ``places``.

    If ``complete`` is given, the rows at which it is false are to be left out, and may hold
    anything. So are any other rows that hold a NaN.
    """

    ndim = 2

    def __init__(
        self,
        shape: tuple[int, int],
        numbers: Sequence[Chunks],
        places: Numbers,
        categories: Sequence[Dummies] = (),
        complete: Numbers | None = None,
    ) -> None:
        self.shape = shape
        self.size = shape[0] * shape[1]
        self.numbers = numbers
        self.places = places
        self.categories = sorted(categories, key=lambda dummies: len(dummies.places))
        self.complete = complete

    @classmethod
    def of(cls, array: Numbers, complete: Numbers | None = None) -> Frame:
        m, n = array.shape
        return cls((m, n), [[column] for column in array.T], np.arange(n), (), complete)

    @property
    def nbytes(self) -> int:
        arrays = itertools.chain(*self.numbers, (codes for codes, _ in self.categories))
        return sum(array.nbytes for array in arrays)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Frame:
        """Some rows, by a slice or by their indices."""
        if isinstance(rows, slice) and rows.step is not None:
            rows = np.arange(*rows.indices(self.shape[0]))
        m = len(range(self.shape[0])[rows] if isinstance(rows, slice) else rows)
        return Frame(
            (m, self.shape[1]),
            [_cut(chunks, rows) for chunks in self.numbers],
            self.places,
            [Dummies(codes[rows], places) for codes, places in self.categories],
            None if self.complete is None else self.complete[rows],
        )

    def of_columns(self, columns: Numbers) -> Frame:
        new = np.full(self.shape[1] + 1, -1)  # the last is for the baseline
        new[columns] = np.arange(len(columns))
        kept = np.flatnonzero(new[self.places] >= 0)
        categories = []
        for codes, places in self.categories:
            # The levels that are left out become one, so that they take up no slots.
            chosen = np.flatnonzero(new[places] >= 0)
            recoding = np.zeros(len(places) + 1, np.int32)
            recoding[chosen] = np.arange(1, 1 + len(chosen))
            categories.append(Dummies(recoding[codes], np.append(-1, new[places[chosen]])))
        shape, numbers = (self.shape[0], len(columns)), [self.numbers[j] for j in kept.tolist()]
        return Frame(shape, numbers, new[self.places[kept]], categories, self.complete)

    def compressed(self) -> tuple[Numbers, Numbers, Numbers]:
        """The matrix in CSC form: where each column starts, and its entries' rows and values."""
        complete = np.flatnonzero(self.complete_rows())
        places = [np.full(len(complete), place) for place in self.places]
        values = [np.concatenate(chunks)[complete] for chunks in self.numbers]
        rows = [complete] * len(places)
        for codes, own in self.categories:
            columns = np.append(own, -1)[codes[complete]]
            rows.append(complete[columns >= 0])
            places.append(columns[columns >= 0])
            values.append(np.ones(len(rows[-1])))
        order = np.argsort(all_places := np.concatenate(places), kind="stable")
        starts = np.append(0, np.bincount(all_places, minlength=self.shape[1]).cumsum())
        return starts, np.concatenate(rows)[order], np.concatenate(values, dtype=float)[order]

    def by_rows(self) -> tuple[Numbers, Numbers]:
        """The places and values of each row's numbers, in order, and then of its categories' ones.

        A baseline has a value of 0, at another level's place. Without categories, there are no
        places.
        """
        count = len(self.numbers)
        values = np.empty((len(self), count + len(self.categories)))
        places = np.empty(values.shape if self.categories else 0, np.uint32)
        for j, number in enumerate(np.argsort(self.places)):
            np.concatenate(self.numbers[number], out=values[:, j])
        if self.categories:
            places[:, :count] = np.sort(self.places)
        for j, (codes, own) in enumerate(self.categories, count):
            values[:, j] = (own >= 0)[codes]
            places[:, j] = np.where(own >= 0, own, own.max(initial=0))[codes]
        return places, values

    def toarray(self) -> Numbers:
        """A copy as one array, in which the rows that are not ``complete`` are NaN."""
        dtypes = {chunks[0].dtype for chunks in self.numbers}
        gaps: Any = [] if self.complete is None else np.flatnonzero(~self.complete)
        dtype = np.result_type(np.float32 if len(gaps) else np.uint8, *dtypes)
        array = np.zeros(self.shape, dtype, "F")
        for chunks, place in zip(self.numbers, self.places.tolist(), strict=True):
            np.concatenate(chunks, out=array[:, place])
        for codes, places in self.categories:
            columns = np.append(places, -1)[codes]
            rows = np.flatnonzero(columns >= 0)
            array[rows, columns[rows]] = 1
        if len(gaps):
            array[gaps] = np.nan
        return array

    def complete_rows(self) -> Numbers:
        """Which rows are ``complete`` and hold no NaN."""
        complete = np.ones(self.shape[0], bool) if self.complete is None else self.complete.copy()
        for chunks in self.numbers:
            clear_nan_rows(chunks, complete)
        return complete


def with_rows(chunks: Chunks) -> list[tuple[slice, Numbers]]:
    """Each chunk, after the rows that it holds."""
    bounds = itertools.pairwise(itertools.accumulate(map(len, chunks), initial=0))
    return [(slice(*rows), chunk) for rows, chunk in zip(bounds, chunks, strict=True)]


def clear_nan_rows(chunks: Chunks, complete: Numbers) -> None:
    """``complete &= ~np.isnan(column)``"""
    if chunks[0].dtype.kind == "f":
        for rows, chunk in with_rows(chunks):
            complete[rows] &= chunk == chunk


def _cut(chunks: Chunks, rows: Any) -> Chunks:
    if len(chunks) == 1:
        return [chunks[0][rows]]
    bounds = [0, *itertools.accumulate(map(len, chunks))]
    if isinstance(rows, slice):
        start, stop, _ = rows.indices(bounds[-1])
        parts = [
            chunk[max(start - top, 0) : stop - top]
            for chunk, top in zip(chunks, bounds, strict=False)
            if top < stop and start < top + len(chunk)
        ]
        return parts or [chunks[0][:0]]
    rows = np.asarray(rows) % bounds[-1]
    owners = np.searchsorted(bounds, rows, "right") - 1
    values = np.empty(len(rows), chunks[0].dtype)
    for owner in set(owners.tolist()):
        values[owners == owner] = chunks[owner][rows[owners == owner] - bounds[owner]]
    return [values]
