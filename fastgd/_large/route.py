"""Take data of any size: in memory if that is where it is, and otherwise in one read."""

from typing import Any

import numpy as np

from fastgd import _memory
from fastgd._inputs.arrays import NoRows
from fastgd._inputs.data import ALL, Data, Wanted, read_data
from fastgd._large import pieces
from fastgd._large.pieces import any_dask, is_absent
from fastgd._large.pile import Pile, Piled, merge_digests

SLAB_BYTES = 1 << 27  # of a file at a time, which should stay cached while it is condensed
_FOR_MOMENTS = "Moments.update", "Pass all the data to fastgd.fit, as a sparse matrix or with Dask."


def open_data(
    X: Any, y: Any, w: Any, threads: int | None, *, method: str = "auto", wanted: Wanted = ALL
) -> Data:
    """The data set, for a fit by ``method``. A table gives its ``wanted`` columns."""
    if _is_large_file(X, y, w) and _condenses(X[0].size, method):
        return _pile_of_slabs(X, y, w, threads).data(threads)
    if not any_dask(X, y, w):
        return open_in_place(X, y, w, threads, wanted)
    from fastgd._large.blocks import Blocks  # noqa: PLC0415 (needs an extra)
    from fastgd._large.scattered import Scattered  # noqa: PLC0415

    blocks = Blocks(X, y, w, wanted)
    if _condenses(blocks.columns.n, method):
        return _pile_of_blocks(blocks).data(threads)
    return Data(Scattered(blocks, threads), blocks.columns)


def open_in_place(X: Any, y: Any, w: Any, threads: int | None, wanted: Wanted = ALL) -> Data:
    """The same for all but Dask's data, where there will be just one pass anyway."""
    if not isinstance(X, Piled):
        return read_data(X, y, w, threads, wanted)
    if not (is_absent(y) and w is None):
        raise TypeError("Moments hold their own y and weights. Pass None for those.")
    return X._pile.data(threads, wanted)


def pile_of(X: Any, y: Any, w: Any, threads: int | None) -> Pile:
    """The digest of data of any size, which may have no rows."""
    if _is_large_file(X, y, w):
        _memory.require_digest(X[0].size, *_FOR_MOMENTS)
        return _pile_of_slabs(X, y, w, threads)
    if any_dask(X, y, w):
        from fastgd._large.blocks import Blocks  # noqa: PLC0415 (needs an extra)

        blocks = Blocks(X, y, w)
        _memory.require_digest(blocks.columns.n, *_FOR_MOMENTS)
        return _pile_of_blocks(blocks)
    if piece := pieces.read_piece((X, y, w), threads):
        _memory.require_digest(piece.columns.n, *_FOR_MOMENTS)
    return Pile().plus_piece(piece)


def _condenses(n: int, method: str) -> bool:
    if method == "gram":
        _memory.require_digest(n, "method='gram'", "Use method='auto' or 'fused'.")
    return method == "gram" or (method == "auto" and _memory.suits_digest(n))


def _pile_of_blocks(blocks: Any) -> Pile:
    try:
        return Pile().plus(blocks.columns, blocks.reduce(pieces.digest_of, merge_digests), 1)
    except NoRows:
        return Pile()


def _is_large_file(X: Any, y: Any, w: Any) -> bool:
    """Whether X is a tall memory map. If anything is amiss, reading it whole will say what."""
    return (
        isinstance(X, np.memmap)
        and X.nbytes > SLAB_BYTES
        and 1 <= X.ndim <= 2
        and len(X) > 2 * X[0].size
        and y is not None
        and not any_dask(X, y, w)
        and all(is_absent(other) or pieces.length(other) == len(X) for other in (y, w))
    )


def _pile_of_slabs(X: Any, y: Any, w: Any, threads: int | None) -> Pile:
    pile, height = Pile(), max(SLAB_BYTES // X[:1].nbytes, 4 * X[0].size)
    for top in range(0, len(X), height):
        with pieces.located(top):
            slab = (pieces.cut(value, top, top + height) for value in (X, y, w))
            pile = pile.plus_piece(pieces.read_piece(slab, threads))
    return pile
