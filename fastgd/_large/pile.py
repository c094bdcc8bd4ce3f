"""The digest of pieces that arrive one after another."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

from fastgd._condense import shrink
from fastgd._inputs.arrays import NoRows
from fastgd._inputs.data import ALL, Columns, Data, Names, Wanted
from fastgd._inputs.tables import find_columns
from fastgd._large.pieces import Part, combined, digest_of, weigh
from fastgd._sources.digest import Digest
from fastgd._types import Floats

# Parts wait until there are enough to be worth merging:
_MOST_PARTS = 128
_MOST_ROWS = 3  # times n
_FEW_NUMBERS = 1 << 15  # but this many numbers may always wait


class Pile(NamedTuple):
    """Digests of pieces with the same columns. It starts empty."""

    columns: Columns | None = None
    parts: tuple[Part[Digest], ...] = ()
    height: int = 0  # of all the parts' rows

    def plus(self, columns: Columns, part: Part[Digest], threads: int | None) -> "Pile":
        if self.columns is not None and columns != self.columns:
            columns, digest = _match(self.columns, columns, part.value)
            part = Part(part.weight, digest)
        pile = Pile(columns, (*self.parts, part), self.height + len(part.value.rows))
        most = max(_MOST_ROWS * columns.n, _FEW_NUMBERS // (columns.n + columns.k))
        crowded = pile.height > most or len(pile.parts) > _MOST_PARTS
        return pile.shrunk(threads) if crowded else pile

    def plus_piece(self, piece: Data | None) -> "Pile":
        if piece is None:
            return self
        return self.plus(piece.columns, weigh(piece, digest_of), piece.source.threads)

    def plus_pile(self, other: "Pile", threads: int | None) -> "Pile":
        pile = self
        for part in other.parts:
            assert other.columns is not None
            pile = pile.plus(other.columns, part, threads)
        return pile

    def shrunk(self, threads: int | None) -> "Pile":
        """The same in one part, with no more rows than it needs."""
        if self.columns is None:
            return self
        weight, digest = combined(Digest.merge, self.parts)
        digest = Data(digest, self.columns).read(shrink, digest, threads)
        return Pile(self.columns, (Part(weight, digest),), len(digest.rows))

    def data(self, threads: int | None, wanted: Wanted = ALL) -> Data:
        """The data set. If its columns have names, it gives the ``wanted`` ones."""
        if self.columns is None:
            raise NoRows("There are no rows to fit, or none with any weight. Pass at least one.")
        columns, digest = self.columns, copy.copy(combined(Digest.merge, self.parts).value)
        if wanted.features and columns.names:
            digest = digest.select(range(digest.k), find_columns(columns.names, wanted.features))
            columns = columns._replace(n=digest.n, names=wanted.features)
        if wanted.targets and columns.target_names:
            targets = find_columns(columns.target_names, wanted.targets, "y")
            digest = digest.select(targets, range(digest.n))
            columns = columns._replace(k=digest.k, target_names=wanted.targets)
        digest.threads = threads
        return Data(digest, columns)


class Piled:
    """Something that can stand in for X and y."""

    _pile = Pile()


def merge_digests(shares: Floats, digests: Sequence[Digest]) -> Digest:
    """One digest for several, with no more rows than it needs, on the calling thread."""
    return shrink(Digest.merge(shares, digests), 1)


def _match(ours: Columns, theirs: Columns, digest: Digest) -> tuple[Columns, Digest]:
    """The columns of both, and their digest with its columns in our order."""
    for name, before, now in (("X", ours.n, theirs.n), ("y", ours.k, theirs.k)):
        if now != before:
            raise ValueError(
                f"{name} has {now} column{'s' * (now != 1)}, but had {before} before. Give every "
                "piece the same columns, and a single row two dimensions, as X[i : i + 1] has."
            )
    targets = [0] if ours.k == 1 else _order("y", ours.k, ours.target_names, theirs.target_names)
    features = _order("X", ours.n, ours.names, theirs.names)
    columns = ours._replace(
        flat=ours.flat and theirs.flat,
        names=ours.names or theirs.names,
        target_names=ours.target_names or theirs.target_names,
    )
    return columns, digest.select(targets, features)


def _order(name: str, width: int, ours: Names, theirs: Names) -> list[int]:
    if ours is None or theirs is None:
        return list(range(width))
    if set(ours) != set(theirs):
        raise ValueError(
            f"{name} has the columns {list(theirs)}, but had {list(ours)} before. "
            "Rename them, or pass an array to match columns by position."
        )
    return find_columns(theirs, ours)
