"""Dask arrays and DataFrames as matching blocks of rows, and reductions over them."""

import bisect
import copy
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import dask.core
import numpy as np

from fastgd._data import pieces
from fastgd._data.conversion import tables
from fastgd._data.conversion.arrays import NoRows
from fastgd._data.conversion.categories import width
from fastgd._data.conversion.matrices import check_lengths, read_data
from fastgd._data.conversion.missing import nothing_left
from fastgd._data.dask.columns import is_frame, may_hold_labels, one_row, selected, whole_rows
from fastgd._data.dask.graph import Graph, Task
from fastgd._data.dataset import ALL, Columns, DataInMemory, Wanted
from fastgd._data.matching import coded, joined, refuse_unsuitable_text
from fastgd._data.pieces import Combine, Part, is_absent, is_dask
from fastgd._types import Floats

_FAN_IN = 8  # parts that one task merges


class _Misaligned(Exception):
    """Blocks that were paired without knowing their lengths turned out to differ."""


class _Argument(NamedTuple):
    """X, y or the weights, as blocks of whole rows."""

    blocks: list[Any]  # keys in the graph, or a single value in memory
    lengths: Sequence[float]  # NaN where unknown
    lazy: bool = True

    def known(self) -> bool:
        return not math.isnan(sum(self.lengths))

    def bounds(self) -> list[int]:
        return list(itertools.accumulate(map(int, self.lengths), initial=0))


class Blocks:
    """X, y, the weights and any labels of folds, of which at least one is a Dask collection."""

    _transform: Callable[[DataInMemory], DataInMemory] | None = None

    def __init__(
        self, X: Any, y: Any, sample_weight: Any, wanted: Wanted = ALL, labels: Any = None
    ) -> None:
        X = X.tocsr() if hasattr(type(X), "tocsr") else selected(X, wanted.features)
        y = selected(y, wanted.targets, "y")
        arguments = [whole_rows(v) if is_dask(v) else v for v in (X, y, sample_weight, labels)]
        X, y = arguments[:2]
        self.columns = read_data(one_row(X), one_row(y), None, 1).columns
        self._wanted = wanted._replace(features=None, targets=None)
        self._features = None if wanted.categories is None and may_hold_labels(X) else self.columns
        if wanted.categories and self.columns.names:
            n = width(self.columns.names, wanted.categories)
            self._features = self.columns._replace(n=n, categories=wanted.categories)
        graphs = [Graph.of(value) if is_dask(value) else None for value in arguments]
        self._source = Graph.join([graph for graph in graphs if graph])
        self._arguments = list(map(_argument, arguments, graphs, strict=True))
        self._absent = [value if is_absent(value) else None for value in arguments]
        self._pair()

    def row_counts(self) -> Sequence[float]:
        """The number of rows in each block, or NaN where that is unknown."""
        return self._lead().lengths

    def persist(self) -> None:
        """Keep the blocks, so that the graph behind them need not be computed for each pass."""
        self._source = self._source.persist()
        self._pair()

    def transformed(self, function: Callable[[DataInMemory], DataInMemory]) -> Blocks:
        """The same blocks, each of which goes through ``function`` whenever it is read."""
        blocks = copy.copy(self)
        blocks._transform = function
        return blocks

    def settle_levels(self) -> Columns:
        """Find the levels of all the blocks, by a pass, and from then on give each block those."""
        if self._features is None:
            columns, rows = self.reduce(_columns_and_rows, _join_columns).value
            refuse_unsuitable_text(columns, rows)
            columns = coded(columns, intercept=self._wanted.intercept)
            self._wanted = self._wanted._replace(categories=columns.categories)
            self._features = columns
        return self._features

    def reduce[Value](
        self, function: Callable[[DataInMemory], Value], combine: Combine[Value]
    ) -> Part[Value]:
        """Call ``function`` on each block where it lies, and combine the results in a tree."""
        return self.reduce_labelled(functools.partial(_ignoring_labels, function), combine)

    def reduce_labelled[Value](
        self, function: Callable[[int, Any, DataInMemory], Value], combine: Combine[Value]
    ) -> Part[Value]:
        """The same for a function that is first given the block's number and its labels."""
        job = functools.partial(
            _measure_block, self.columns, self._wanted, self._transform, function
        )
        graph = self._graph.then("function", [_constant(job)])  # sent once to each worker
        tasks = (
            (functools.partial(_apply, number, start), graph.keys[0], *block)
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
            return self.reduce_labelled(function, combine)
        if not whole.weight:
            if whole.dropped_rows:
                raise nothing_left(whole.dropped_rows)
            raise NoRows("X has no rows with any weight. Pass at least one.")
        return whole

    def _lead(self) -> _Argument:
        """The first Dask argument, to whose blocks the others are cut."""
        return next(argument for argument in self._arguments if argument and argument.lazy)

    def _pair(self) -> None:
        """List each block's first row, if it is known, and its X, y and weights."""
        present, lead = [argument for argument in self._arguments if argument], self._lead()
        bounds, count = None, len(lead.blocks)
        if all(argument.known() for argument in present):
            check_lengths(
                *(argument.bounds()[-1] if argument else None for argument in self._arguments),
                names=("y", "sample_weight", "folds"),
            )
            bounds = lead.bounds()
        elif not all(argument.lazy and len(argument.blocks) == count for argument in present):
            self._measure()
            return
        self._graph, columns = self._source, []
        for argument, absent in zip(self._arguments, self._absent, strict=True):
            if argument and argument.lazy and (bounds is None or argument.bounds() == bounds):
                columns.append(argument.blocks)
                continue
            tasks = _recut(argument, bounds) if argument and bounds else [_constant(absent)]
            self._graph = self._graph.then("rows", tasks)
            columns.append(self._graph.keys if argument else self._graph.keys * count)
        self._blocks = list(zip(bounds[:-1] if bounds else [None] * count, *columns, strict=True))

    def _measure(self) -> None:
        """Count the rows of each block whose length is unknown, which takes a pass."""
        unknown = [
            key
            for argument in self._arguments
            if argument and not argument.known()
            for key in argument.blocks
        ]
        counts = self._source.then("count", ((pieces.length, key) for key in unknown)).compute()
        lengths = dict(zip(unknown, counts, strict=True))
        for index, argument in enumerate(self._arguments):
            if argument and not argument.known():
                self._arguments[index] = argument._replace(
                    lengths=[lengths[key] for key in argument.blocks]
                )
        self._pair()


def _argument(value: Any, graph: Graph | None) -> _Argument | None:
    if is_absent(value):
        return None
    if graph is None:
        return _Argument([value], [pieces.length(value) or 0], lazy=False)
    if is_frame(value):
        return _Argument(graph.keys, [math.nan] * len(graph.keys))
    return _Argument(graph.keys, value.chunks[0] if value.ndim else [0])


def _recut(argument: _Argument, bounds: list[int]) -> Iterator[Task]:
    """Tasks that give the same rows in blocks with these bounds."""
    own = argument.bounds()
    for start, stop in itertools.pairwise(bounds):
        if not argument.lazy:
            yield _constant(pieces.cut(argument.blocks[0], start, stop))
            continue
        first = min(bisect.bisect_right(own, start), len(argument.blocks)) - 1
        last = max(bisect.bisect_left(own, stop), first + 1)
        cuts = [(max(start - top, 0), stop - top) for top in own[first:last]]
        yield functools.partial(_join, cuts), *argument.blocks[first:last]


def _constant(value: Any) -> Task:
    """A task that gives ``value``, which Dask then does not search for keys."""
    return (dask.core.literal(value),)


# What follows runs on the workers, on one thread each: Dask has a task for every core.


def _join(cuts: list[tuple[int, int]], *blocks: Any) -> Any:
    parts = [pieces.cut(block, *cut) for block, cut in zip(blocks, cuts, strict=True)]
    if tables.is_pandas(parts[0]):
        import pandas  # noqa: PLC0415 (Dask arrays do not need it)

        return pandas.concat(parts)
    join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, parts)) else np.concatenate
    return parts[0] if len(parts) == 1 else join(parts)


def _apply(number: int, start: int | None, job: Callable[..., Any], *block: Any) -> Any:
    if start is None and len({pieces.length(rows) for rows in block if not is_absent(rows)}) > 1:
        raise _Misaligned
    with pieces.located(start, number):
        return job(number, *block)


def _measure_block[Value](
    columns: Columns,
    wanted: Wanted,
    transform: Callable[[DataInMemory], DataInMemory] | None,
    function: Callable[[int, Any, DataInMemory], Value],
    number: int,
    X: Any,
    y: Any,
    weights: Any,
    labels: Any,
) -> Part[Value]:
    # Partitions need not agree on the order of their columns.
    block = selected(X, columns.names), selected(y, columns.target_names, "y"), weights
    return pieces.measure(block, 1, wanted, functools.partial(function, number, labels), transform)


def _ignoring_labels[Value](
    function: Callable[[DataInMemory], Value], number: int, labels: Any, block: DataInMemory
) -> Value:
    return function(block)


def _merge[Value](combine: Combine[Value], *parts: Part[Value]) -> Part[Value]:
    return pieces.combined(combine, parts)


def _columns_and_rows(block: DataInMemory) -> tuple[Columns, int]:
    return block.columns, block.source.m


def _join_columns(shares: Floats, values: Sequence[tuple[Columns, int]]) -> tuple[Columns, int]:
    columns, rows = zip(*values, strict=True)
    return functools.reduce(joined, columns), sum(rows)
