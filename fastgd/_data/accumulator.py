"""The R factor of pieces of data that arrive one after another."""

import copy
import functools
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from fastgd._data.conversion.arrays import NoRows
from fastgd._data.conversion.categories import width
from fastgd._data.conversion.missing import nothing_left
from fastgd._data.dataset import ALL, Columns, Data, DataInMemory, Wanted
from fastgd._data.matching import coded, joined, recoded, refuse_unsuitable_text
from fastgd._data.pieces import Part, combined
from fastgd._data.sources.r_factor import RFactor
from fastgd._data.tsqr import compress, tsqr
from fastgd._runtime import memory
from fastgd._types import Floats

# Compressing costs about n³, so the pieces' factors wait until there are this many of them,
_MOST_PARTS = 128
_MOST_ROWS = 3  # or until their rows number this times n.
_FEW_NUMBERS = 1 << 15  # So few numbers may wait in any case.


class TooManyLevels(ValueError):
    """The categories have turned out to need more columns than an R factor should have."""


class Reduced(NamedTuple):
    """An R factor, and what its columns stand for."""

    columns: Columns
    factor: RFactor


class Accumulator(NamedTuple):
    """The R factors of pieces, all with the same columns. It is immutable, and starts empty."""

    columns: Columns | None = None
    parts: tuple[Part[RFactor], ...] = ()
    height: int = 0  # the number of rows in all the factors
    dropped_rows: int = 0
    drops_missing: bool = False  # whether any piece was read so

    def plus(self, part: Part[Reduced], threads: int | None) -> Accumulator:
        total = self._replace(dropped_rows=self.dropped_rows + part.dropped_rows)
        if not part.weight:
            return total
        (theirs, factor), ours, parts = part.value, self.columns, self.parts
        columns = theirs if ours is None else require_room(joined(ours, theirs))
        if ours is not None and columns.categories != ours.categories:
            parts = tuple(Part(weight, recoded(own, ours, columns)) for weight, own, _ in parts)
        total = total._replace(
            columns=columns,
            parts=(*parts, Part(part.weight, recoded(factor, theirs, columns))),
            height=self.height + len(factor.rows),
        )
        most_rows = max(_MOST_ROWS * columns.n, _FEW_NUMBERS // (columns.n + columns.k))
        if total.height > most_rows or len(total.parts) > _MOST_PARTS:
            return total.compressed(threads)
        return total

    def plus_all(self, other: Accumulator, threads: int | None) -> Accumulator:
        total = self._replace(
            dropped_rows=self.dropped_rows + other.dropped_rows,
            drops_missing=self.drops_missing or other.drops_missing,
        )
        for weight, factor, _ in other.parts:
            assert other.columns is not None
            total = total.plus(Part(weight, Reduced(other.columns, factor)), threads)
        return total

    def total_weight(self) -> Fraction:
        return sum((part.weight for part in self.parts), Fraction())

    def compressed(self, threads: int | None) -> Accumulator:
        """The same data as one factor, with no more rows than it needs."""
        if self.columns is None:
            return self
        weight, factor, _ = combined(RFactor.merge, self.parts)
        factor = Data(factor, self.columns).checked(compress, factor, threads)
        return self._replace(parts=(Part(weight, factor),), height=len(factor.rows))

    def data(self, threads: int | None, wanted: Wanted = ALL) -> Data:
        """The data set. If its columns have names, it gives the ``wanted`` ones."""
        own = self.columns
        if own is None:
            if self.dropped_rows:
                raise nothing_left(self.dropped_rows)
            raise NoRows("There are no rows to fit, or none with any weight. Pass at least one.")
        factor = combined(RFactor.merge, self.parts).value
        if wanted.categories is None:
            refuse_unsuitable_text(own, factor.m)
        columns = coded(own, intercept=wanted.intercept)
        if wanted.features and own.names:
            categories = wanted.categories or {}
            n = width(wanted.features, categories)
            columns = columns._replace(n=n, names=wanted.features, categories=categories)
        if wanted.targets and own.target_names:
            columns = columns._replace(k=len(wanted.targets), target_names=wanted.targets)
        factor = copy.copy(recoded(factor, own, columns))
        factor.threads = threads
        factor.dropped_rows = self.dropped_rows
        return Data(factor, columns, self.drops_missing)


class Accumulated:
    """The base class of `Moments`, by which `open_data` knows them without importing the API."""

    _accumulator = Accumulator()


def reduce_piece(piece: DataInMemory) -> Reduced:
    require_room(piece.columns)
    factor = piece.checked(tsqr, piece.source, piece.full_statistics).standing_for(piece.source)
    factor.m = piece.source.rows_with_weight()
    return Reduced(piece.columns, factor)


def merge_and_compress(shares: Floats, pieces: Sequence[Reduced]) -> Reduced:
    """One factor for several, with no more rows than it needs, on the calling thread."""
    columns = require_room(functools.reduce(joined, (piece.columns for piece in pieces)))
    factors = [recoded(factor, own, columns) for own, factor in pieces]
    return Reduced(columns, compress(RFactor.merge(shares, factors), 1))


def require_room(columns: Columns) -> Columns:
    if columns.categories and not memory.suits_r_factor(columns.n):
        name = max(columns.categories, key=lambda name: len(columns.categories[name].levels))
        raise TooManyLevels(
            f"With the {len(columns.categories[name].levels):,} levels of X's column {name!r}, "
            f"there are {columns.n:,} features, which is too many to reduce in one read. Leave "
            "that column out, or pass the whole table to fastgd.fit with method='auto'."
        )
    return columns
