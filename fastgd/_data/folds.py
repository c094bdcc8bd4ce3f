"""The folds of cross-validation, and the R factor of each."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.accumulator import Reduced, merge_and_compress, require_room
from fastgd._data.conversion.labels import encode
from fastgd._data.conversion.matrices import check_lengths
from fastgd._data.conversion.tables import is_read_in_place, only_column
from fastgd._data.dataset import DataInMemory
from fastgd._data.pieces import Part, combined
from fastgd._data.sources.dense import Dense
from fastgd._data.sources.frame import Frame
from fastgd._data.sources.in_memory import InMemory
from fastgd._data.sources.statistics import Statistics
from fastgd._data.sources.table import Table
from fastgd._data.tsqr import tsqr
from fastgd._types import Floats, Numbers

_MOST_IN_ONE_PASS = 32  # folds; more are too short in each strip, and are copied out in turn
_FEW_ROWS = 10_000  # with fewer, rows of no weight could leave a fold empty

ByFold = dict[Any, Part[Reduced]]  # by the fold's label


class Folds(NamedTuple):
    """A number of folds to deal the rows into, or else a label for each row."""

    how_many: int
    seed: int
    labels: Any = None

    def of(self, source: InMemory, piece: int = 0) -> tuple[Numbers, list[Any]]:
        """The number of each row's fold, and each fold's label."""
        if self.labels is not None:
            codes, labels, _ = encode(only_column(self.labels, "folds"), "folds")
            check_lengths(source.m, len(codes), names=("folds",))
            return codes, labels.tolist()
        if source.m >= _FEW_ROWS or source.w is None:
            return self.deal(source.m, piece), list(range(self.how_many))
        codes = np.zeros(source.m, np.int32)
        codes[source.w > 0] = self.deal(source.rows_with_weight(), piece)
        return codes, list(range(self.how_many))

    def deal(self, m: int, piece: int) -> Numbers:
        """Deal the rows out in turn, starting each round from a random fold."""
        random, count = np.random.default_rng([self.seed, piece]), self.how_many
        firsts = random.integers(count, size=-(-m // count), dtype=np.uint32)
        codes = (firsts.repeat(count) + np.tile(np.arange(count, dtype=np.uint32), len(firsts)))[:m]
        return np.minimum(codes, codes - np.uint32(count)).view(np.int32)  # quicker than %


def reduce_folds(folds: Folds, piece: DataInMemory, number: int = 0) -> ByFold:
    """The R factor of each fold that has any weight in this piece, which is the ``number``-th."""
    require_room(piece.columns)
    codes, labels = folds.of(piece.source, number)

    def reduce() -> ByFold:
        parts = {}
        for label, fold in zip(labels, _split(piece.source, codes, len(labels)), strict=True):
            if fold is not None:
                factor = tsqr(*fold).standing_for(piece.source)
                factor.m = fold[0].rows_with_weight()
                weight = Fraction(fold[0].weight) * Fraction(piece.weight_unit)
                parts[label] = Part(weight, Reduced(piece.columns, factor))
        return parts

    return piece.checked(reduce)


def merge_folds(shares: Floats, pieces: Sequence[ByFold]) -> ByFold:
    labels = dict.fromkeys(label for piece in pieces for label in piece)
    return {
        label: combined(merge_and_compress, [piece[label] for piece in pieces if label in piece])
        for label in labels
    }


def _split(
    source: InMemory, codes: Numbers, count: int
) -> Iterator[tuple[InMemory, Statistics | None] | None]:
    """Each fold's source and perhaps its statistics, or None if it has no weight."""
    if count <= _MOST_IN_ONE_PASS:
        if isinstance(source, Dense) and is_read_in_place(source.m, source.n):
            source = Table(Frame.of(source.X), source.y, source.w, source.threads)
        if isinstance(source, Table):
            yield from source.by_fold(codes, count)
            return
    order, ends = np.argsort(codes, kind="stable"), np.bincount(codes, minlength=count).cumsum()
    for rows in np.split(order, ends[:-1]):
        fold = source.cut(rows) if len(rows) else None
        yield (fold, None) if fold and fold.weight else None
