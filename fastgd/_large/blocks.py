"""Dask arrays and DataFrames as matching blocks of rows, and reductions over them."""

import bisect
import functools
import itertools
import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np

from fastgd._inputs import tables
from fastgd._inputs.arrays import NoRows
from fastgd._inputs.data import ALL, Columns, Data, Wanted, check_lengths, read_data
from fastgd._large import pieces
from fastgd._large.columns import is_frame, one_row, selected, whole_rows
from fastgd._large.pieces import Combine, Part, Value, is_absent, is_dask

_FAN_IN = 8  # parts that one task merges


class _Misaligned(Exception):
    """Blocks that were paired without knowing their lengths turned out to differ."""


class _Runs(NamedTuple):
    """One argument, as runs of whole rows."""

    blocks: list[Any]  # delayed, or a single value in memory
    lengths: Sequence[float]  # NaN where unknown
    lazy: bool = True

    def known(self) -> bool:
        return not math.isnan(sum(self.lengths))

    def bounds(self) -> list[int]:
        return list(itertools.accumulate(map(int, self.lengths), initial=0))


class Blocks:
    """X, y and the weights, of which at least one is a Dask collection."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, wanted: Wanted = ALL) -> None:
        X = X.tocsr() if hasattr(type(X), "tocsr") else selected(X, wanted.features)
        y = selected(y, wanted.targets, "y")
        X, y, _ = arguments = [whole_rows(v) if is_dask(v) else v for v in (X, y, sample_weight)]
        self.columns = read_data(one_row(X), one_row(y), None, 1).columns
        self._runs = list(map(_runs, arguments))
        self._absent = [value if is_absent(value) else None for value in arguments]
        self._pair()

    def row_counts(self) -> Sequence[float]:
        """Of each block, or NaN."""
        return self._lead().lengths

    def persist(self) -> None:
        """Keep the blocks, so that the graph behind them need not be computed for each pass."""
        lazy = [runs.blocks for runs in self._runs if runs and runs.lazy]
        for blocks, kept in zip(lazy, dask.persist(*lazy), strict=True):
            blocks[:] = kept
        self._pair()

    def reduce(self, function: Callable[[Data], Value], combine: Combine[Value]) -> Part[Value]:
        """Call ``function`` on each block where it lies, and combine the results in a tree."""
        shared = function
        if isinstance(function, functools.partial):  # it carries arrays: send them once a worker
            shared = dask.delayed(function, traverse=False, name=_key("function"))
        apply = dask.delayed(functools.partial(_apply, self.columns))
        level = [
            apply(shared, number, start, *block, dask_key_name=_key("block"))
            for number, (start, *block) in enumerate(self._blocks)
        ]
        merge = dask.delayed(functools.partial(_merge, combine))
        while True:
            groups = (level[i : i + _FAN_IN] for i in range(0, len(level), _FAN_IN))
            level = [merge(*group, dask_key_name=_key("merge")) for group in groups]
            if len(level) == 1:
                break
        try:
            whole = level[0].compute()
        except _Misaligned:
            self._measure()
            return self.reduce(function, combine)
        if whole is None:
            raise NoRows("X has no rows with any weight. Pass at least one.")
        return whole

    def _lead(self) -> _Runs:
        return next(runs for runs in self._runs if runs and runs.lazy)

    def _pair(self) -> None:
        """List each block's first row, if it is known, and its X, y and weights."""
        present, lead = [runs for runs in self._runs if runs], self._lead()
        bounds, count = None, len(lead.blocks)
        if all(runs.known() for runs in present):
            check_lengths(*(runs.bounds()[-1] if runs else None for runs in self._runs))
            bounds = lead.bounds()
        elif not all(runs.lazy and len(runs.blocks) == count for runs in present):
            self._measure()
            return
        columns = (
            _recut(runs, bounds) if runs else [absent] * count
            for runs, absent in zip(self._runs, self._absent, strict=True)
        )
        self._blocks = list(zip(bounds[:-1] if bounds else [None] * count, *columns, strict=True))

    def _measure(self) -> None:
        """Count the rows of each block whose length is unknown, which takes a pass."""
        count = dask.delayed(pieces.length)
        (lengths,) = dask.compute(
            [r and (r.lengths if r.known() else list(map(count, r.blocks))) for r in self._runs]
        )
        self._runs = [r and r._replace(lengths=n) for r, n in zip(self._runs, lengths, strict=True)]
        self._pair()


def _runs(value: Any) -> _Runs | None:
    if is_absent(value):
        return None
    if not is_dask(value):
        return _Runs([value], [pieces.length(value) or 0], lazy=False)
    # Optimised one by one, X and y would each repeat the work that they share.
    blocks = value.to_delayed(optimize_graph=False)
    if is_frame(value):
        return _Runs(list(blocks), [math.nan] * len(blocks))
    return _Runs(list(blocks.flat), value.chunks[0] if value.ndim else [0])


def _recut(runs: _Runs, bounds: list[int] | None) -> Iterator[Any]:
    """The same rows in blocks with these bounds, if they are known."""
    if bounds is None or (runs.lazy and runs.bounds() == bounds):
        yield from runs.blocks
    elif not runs.lazy:
        for start, stop in itertools.pairwise(bounds):
            rows = pieces.cut(runs.blocks[0], start, stop)
            yield dask.delayed(rows, traverse=False, name=_key("rows"))
    else:
        own, cut = runs.bounds(), dask.delayed(pieces.cut)
        for start, stop in itertools.pairwise(bounds):
            first = min(bisect.bisect_right(own, start), len(runs.blocks)) - 1
            among = range(first, max(bisect.bisect_left(own, stop), first + 1))
            cuts = (cut(runs.blocks[i], max(start - own[i], 0), stop - own[i]) for i in among)
            yield dask.delayed(_join)(*cuts)


def _key(job: str) -> str:
    return f"fastgd-{job}-{uuid.uuid4().hex}"


# What follows runs on the workers, on one thread each: Dask has a task for every core.


def _join(*runs: Any) -> Any:
    if tables.is_pandas(runs[0]):
        import pandas  # noqa: PLC0415 (Dask arrays do not need it)

        return pandas.concat(runs)
    join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, runs)) else np.concatenate
    return runs[0] if len(runs) == 1 else join(runs)


def _apply(
    columns: Columns, function: Callable[[Data], Value], number: int, start: int | None, *block: Any
) -> Part[Value] | None:
    if start is None and len({pieces.length(rows) for rows in block if not is_absent(rows)}) > 1:
        raise _Misaligned
    with pieces.located(start, number):
        X, y, weights = block  # partitions need not agree on the order of their columns
        block = selected(X, columns.names), selected(y, columns.target_names, "y"), weights
        piece = pieces.read_piece(block, threads=1)
        return piece and pieces.weigh(piece, function)


def _merge(combine: Combine[Value], *parts: Part[Value] | None) -> Part[Value] | None:
    present = [part for part in parts if part]
    return pieces.combined(combine, present) if present else None
