"""Dask data as a source, for when an R factor would be too wide or would not serve."""

import functools
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import dask.base
import numpy as np

from fastgd._data.accumulator import merge_and_compress, reduce_piece
from fastgd._data.dask.blocks import Blocks
from fastgd._data.dataset import Data, DataInMemory, DataWithRows
from fastgd._data.pieces import average
from fastgd._data.sources.r_factor import merged_traits, pool
from fastgd._data.sources.source import Source
from fastgd._data.sources.statistics import Statistics
from fastgd._objective.loss import SQUARED_ERROR, Loss
from fastgd._runtime import memory, timing
from fastgd._types import Floats


class _FirstPass(NamedTuple):
    """What the first pass learns of some rows: their size, and their partial statistics."""

    m: int
    nbytes: int
    mean: Floats
    variance: Floats
    cross: Floats
    precision: Floats | float
    weighted: bool


class DaskSource(Source):
    """Blocks that stay where they are. Each pass is a reduction over them."""

    pass_ns = timing.DASK_PASS

    def __init__(self, blocks: Blocks, threads: int | None) -> None:
        self.blocks = blocks
        self.threads = threads
        # A cluster can spill what it keeps to disk. This process has to have room for it.
        kept = (
            _on_cluster() or 8 * blocks.columns.n * sum(blocks.row_counts()) <= memory.allowance()
        )
        if kept:
            blocks.persist()
        self.n = blocks.settle_levels().n
        self.total_weight, first, self.dropped_rows = blocks.reduce(
            _first_pass, _merge_first_passes
        )
        self._first = first
        self.k = len(first.cross)
        self.m = first.m
        self.nbytes = first.nbytes
        self.precision = first.precision
        self.weighted = first.weighted
        if not kept and self.nbytes <= memory.allowance():
            blocks.persist()

    def statistics(self, full: bool) -> Statistics:
        if full:
            whole = self.blocks.reduce(reduce_piece, merge_and_compress).value
            return whole.factor.statistics(True)
        return Statistics.of(self._first.mean, self._first.variance, self._first.cross)

    def evaluate(
        self,
        theta: Floats,
        shift: Floats | None,
        *,
        targets: bool = True,
        loss: Loss = SQUARED_ERROR,
    ) -> tuple[Floats, Floats]:
        function = functools.partial(_evaluate, theta, shift, targets, loss)
        cost, gradient = self.blocks.reduce(function, average).value
        return cost, gradient

    def costs(
        self, stack: Floats, shift: Floats | None, loss: Loss = SQUARED_ERROR, target: int = 0
    ) -> Floats:
        function = functools.partial(_costs, stack, shift, loss, target)
        return self.blocks.reduce(function, average).value[0]


class DaskData(DataWithRows):
    source: DaskSource

    def total_weight(self) -> Fraction:
        return self.source.total_weight

    def reduce[Value](self, function: Callable[[DataInMemory], Value], combine: Any) -> Value:
        return self.source.blocks.reduce(function, combine).value

    def transformed(self, function: Callable[[DataInMemory], DataInMemory]) -> DaskData:
        source = DaskSource(self.source.blocks.transformed(function), self.source.threads)
        return DaskData(source, self.columns._replace(k=source.k))


def _on_cluster() -> bool:
    return hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "scheduler_info")


def _evaluate(
    theta: Floats, shift: Floats | None, targets: bool, loss: Loss, block: Data
) -> tuple[Any, ...]:
    return block.source.evaluate(theta, shift, targets=targets, loss=loss)


def _costs(stack: Floats, shift: Floats | None, loss: Loss, t: int, block: Data) -> tuple[Floats]:
    return (block.source.costs(stack, shift, loss, t),)


def _first_pass(block: Data) -> _FirstPass:
    source, statistics = block.source, block.statistics(full=False)
    moments = statistics.mean, statistics.variance, statistics.cross
    return _FirstPass(
        source.rows_with_weight(), source.nbytes, *moments, source.precision, source.weighted
    )


def _merge_first_passes(shares: Floats, parts: Sequence[_FirstPass]) -> _FirstPass:
    """Pool the moments: those within the parts, plus those between the parts' means."""
    mean, deviations = pool(shares, *np.stack([part.mean for part in parts], axis=1))
    variance, cross = average(shares, [(part.variance, part.cross) for part in parts])
    y, X = np.hsplit(deviations, [len(cross)])
    return _FirstPass(
        sum(part.m for part in parts),
        sum(part.nbytes for part in parts),
        mean,
        variance + (deviations**2).sum(axis=0),
        cross + np.einsum("it,ij->tj", y, X),
        *merged_traits(shares, parts),
    )
