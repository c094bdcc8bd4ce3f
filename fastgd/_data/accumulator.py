"""The R factor of pieces of data that arrive one after another."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

from fastgd._data.conversion.arrays import NoRows, counted
from fastgd._data.conversion.tables import find_columns
from fastgd._data.dataset import ALL, Columns, Data, DataInMemory, Names, Wanted
from fastgd._data.pieces import Part, combined, r_factor_of, weigh
from fastgd._data.sources.r_factor import RFactor
from fastgd._data.tsqr import compress
from fastgd._types import Floats

# Compressing costs about n³, so the pieces' factors wait until there are this many of them,
_MOST_PARTS = 128
_MOST_ROWS = 3  # or until their rows number this times n.
_FEW_NUMBERS = 1 << 15  # So few numbers may wait in any case.


class Accumulator(NamedTuple):
    """The R factors of pieces with the same columns. It is immutable, and starts empty."""

    columns: Columns | None = None
    parts: tuple[Part[RFactor], ...] = ()
    height: int = 0  # the number of rows in all the factors

    def plus(self, columns: Columns, part: Part[RFactor], threads: int | None) -> "Accumulator":
        if self.columns is not None and columns != self.columns:
            columns, factor = _match(self.columns, columns, part.value)
            part = Part(part.weight, factor)
        total = Accumulator(columns, (*self.parts, part), self.height + len(part.value.rows))
        most_rows = max(_MOST_ROWS * columns.n, _FEW_NUMBERS // (columns.n + columns.k))
        if total.height > most_rows or len(total.parts) > _MOST_PARTS:
            return total.compressed(threads)
        return total

    def plus_piece(self, piece: DataInMemory | None) -> "Accumulator":
        if piece is None:
            return self
        return self.plus(piece.columns, weigh(piece, r_factor_of), piece.source.threads)

    def plus_all(self, other: "Accumulator", threads: int | None) -> "Accumulator":
        total = self
        for part in other.parts:
            assert other.columns is not None
            total = total.plus(other.columns, part, threads)
        return total

    def compressed(self, threads: int | None) -> "Accumulator":
        """The same data as one factor, with no more rows than it needs."""
        if self.columns is None:
            return self
        weight, factor = combined(RFactor.merge, self.parts)
        factor = Data(factor, self.columns).checked(compress, factor, threads)
        return Accumulator(self.columns, (Part(weight, factor),), len(factor.rows))

    def data(self, threads: int | None, wanted: Wanted = ALL) -> Data:
        """The data set. If its columns have names, it gives the ``wanted`` ones."""
        if self.columns is None:
            raise NoRows("There are no rows to fit, or none with any weight. Pass at least one.")
        columns = self.columns
        factor = copy.copy(combined(RFactor.merge, self.parts).value)
        if wanted.features and columns.names:
            factor = factor.select(range(factor.k), find_columns(columns.names, wanted.features))
            columns = columns._replace(n=factor.n, names=wanted.features)
        if wanted.targets and columns.target_names:
            targets = find_columns(columns.target_names, wanted.targets, "y")
            factor = factor.select(targets, range(factor.n))
            columns = columns._replace(k=factor.k, target_names=wanted.targets)
        factor.threads = threads
        return Data(factor, columns)


class Accumulated:
    """The base class of `Moments`, by which `open_data` knows them without importing the API."""

    _accumulator = Accumulator()


def merge_and_compress(shares: Floats, factors: Sequence[RFactor]) -> RFactor:
    """One factor for several, with no more rows than it needs, on the calling thread."""
    return compress(RFactor.merge(shares, factors), 1)


def _match(ours: Columns, theirs: Columns, factor: RFactor) -> tuple[Columns, RFactor]:
    """The columns of both, and their factor with its columns in our order."""
    for name, before, now in (("X", ours.n, theirs.n), ("y", ours.k, theirs.k)):
        if now != before:
            raise ValueError(
                f"{name} has {counted(now, 'column')}, but had {before} before. Give every "
                "piece the same columns, and a single row two dimensions, as X[i : i + 1] has."
            )
    targets = [0] if ours.k == 1 else _order("y", ours.k, ours.target_names, theirs.target_names)
    features = _order("X", ours.n, ours.names, theirs.names)
    columns = ours._replace(
        flat=ours.flat and theirs.flat,
        names=ours.names or theirs.names,
        target_names=ours.target_names or theirs.target_names,
    )
    return columns, factor.select(targets, features)


def _order(name: str, width: int, ours: Names, theirs: Names) -> list[int]:
    if ours is None or theirs is None:
        return list(range(width))
    if set(ours) != set(theirs):
        raise ValueError(
            f"{name} has the columns {list(theirs)}, but had {list(ours)} before. "
            "Rename them, or pass an array to match columns by position."
        )
    return find_columns(theirs, ours)
