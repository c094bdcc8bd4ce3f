"""Dask arrays and DataFrames as matching blocks of rows, and reductions over them."""

import bisect
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import dask.core
import numpy as np

from fastgd._inputs import tables
from fastgd._inputs.arrays import NoRows
from fastgd._inputs.data import ALL, Columns, Data, Wanted, check_lengths, read_data
from fastgd._large import pieces
from fastgd._large.columns import is_frame, one_row, selected, whole_rows
from fastgd._large.graph import Graph, Task
from fastgd._large.pieces import Combine, Part, Value, is_absent, is_dask

_FAN_IN = 8  # parts that one task merges


class _Misaligned(Exception):
    """Blocks that were paired without knowing their lengths turned out to differ."""


class _Runs(NamedTuple):
    """One argument, as runs of whole rows."""

    blocks: list[Any]  # keys in the graph, or a single value in memory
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
        graphs = [Graph.of(value) if is_dask(value) else None for value in arguments]
        self._source = Graph.join([graph for graph in graphs if graph])
        self._runs = list(map(_runs, arguments, graphs))
        self._absent = [value if is_absent(value) else None for value in arguments]
        self._pair()

    def row_counts(self) -> Sequence[float]:
        """Of each block, or NaN."""
        return self._lead().lengths

    def persist(self) -> None:
        """Keep the blocks, so that the graph behind them need not be computed for each pass."""
        self._source = self._source.persist()
        self._pair()

    def reduce(self, function: Callable[[Data], Value], combine: Combine[Value]) -> Part[Value]:
        """Call ``function`` on each block where it lies, and combine the results in a tree."""
        graph = self._graph.then("function", [_constant(function)])  # sent once to each worker
        tasks = (
            (functools.partial(_apply, self.columns, number, start), graph.keys[0], *block)
            for number, (start, *block) in enumerate(self._blocks)
        )
        graph, merge = graph.then("block", tasks), functools.partial(_merge, combine)
        while len(keys := graph.keys) > 1:
            groups = (keys[i : i + _FAN_IN] for i in range(0, len(keys), _FAN_IN))
            graph = graph.then("merge", ((merge, *group) for group in groups))
        try:
            (whole,) = graph.compute()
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
        self._graph, columns = self._source, []
        for runs, absent in zip(self._runs, self._absent, strict=True):
            if runs and runs.lazy and (bounds is None or runs.bounds() == bounds):
                columns.append(runs.blocks)
                continue
            tasks = _recut(runs, bounds) if runs and bounds else [_constant(absent)]
            self._graph = self._graph.then("rows", tasks)
            columns.append(self._graph.keys if runs else self._graph.keys * count)
        self._blocks = list(zip(bounds[:-1] if bounds else [None] * count, *columns, strict=True))

    def _measure(self) -> None:
        """Count the rows of each block whose length is unknown, which takes a pass."""
        unknown = [key for runs in self._runs if runs and not runs.known() for key in runs.blocks]
        counts = self._source.then("count", ((pieces.length, key) for key in unknown)).compute()
        lengths = dict(zip(unknown, counts, strict=True))
        for index, runs in enumerate(self._runs):
            if runs and not runs.known():
                self._runs[index] = runs._replace(lengths=[lengths[key] for key in runs.blocks])
        self._pair()


def _runs(value: Any, graph: Graph | None) -> _Runs | None:
    if is_absent(value):
        return None
    if graph is None:
        return _Runs([value], [pieces.length(value) or 0], lazy=False)
    if is_frame(value):
        return _Runs(graph.keys, [math.nan] * len(graph.keys))
    return _Runs(graph.keys, value.chunks[0] if value.ndim else [0])


def _recut(runs: _Runs, bounds: list[int]) -> Iterator[Task]:
    """Tasks that give the same rows in blocks with these bounds."""
    own = runs.bounds()
    for start, stop in itertools.pairwise(bounds):
        if not runs.lazy:
            yield _constant(pieces.cut(runs.blocks[0], start, stop))
            continue
        first = min(bisect.bisect_right(own, start), len(runs.blocks)) - 1
        last = max(bisect.bisect_left(own, stop), first + 1)
        cuts = [(max(start - top, 0), stop - top) for top in own[first:last]]
        yield functools.partial(_join, cuts), *runs.blocks[first:last]


def _constant(value: Any) -> Task:
    """A task that gives ``value``, which Dask then does not search for keys."""
    return (dask.core.literal(value),)


# What follows runs on the workers, on one thread each: Dask has a task for every core.


def _join(cuts: list[tuple[int, int]], *blocks: Any) -> Any:
    runs = [pieces.cut(block, *cut) for block, cut in zip(blocks, cuts, strict=True)]
    if tables.is_pandas(runs[0]):
        import pandas  # noqa: PLC0415 (Dask arrays do not need it)

        return pandas.concat(runs)
    join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, runs)) else np.concatenate
    return runs[0] if len(runs) == 1 else join(runs)


def _apply(
    columns: Columns, number: int, start: int | None, function: Callable[[Data], Value], *block: Any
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
