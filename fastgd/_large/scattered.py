"""Dask data as a source, for when it is too wide to condense or the method is fused."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.base
import numpy as np

from fastgd import _memory
from fastgd._inputs.data import Data
from fastgd._large.blocks import Blocks
from fastgd._large.pieces import digest_of
from fastgd._large.pile import merge_digests
from fastgd._sources.digest import merged_traits, pool
from fastgd._sources.source import Source
from fastgd._sources.summary import Summary
from fastgd._types import Floats

_ROUND_TRIP_NS = 20_000_000  # the least that a pass through the scheduler takes


class _Survey(NamedTuple):
    """The size of some rows, and their moments short of X's covariances."""

    m: int
    nbytes: int
    mean: Floats
    variance: Floats
    cross: Floats
    precision: Floats | float
    weighted: bool


class Scattered(Source):
    """Blocks that stay where they are, and each take their part in every pass."""

    def __init__(self, blocks: Blocks, threads: int | None) -> None:
        self._blocks, self.threads = blocks, threads
        self.n, self.k, self.pass_ns = blocks.columns.n, blocks.columns.k, _ROUND_TRIP_NS
        # A cluster can spill what it keeps to disk. This process has to have room for it.
        kept = _on_cluster() or 8 * self.n * sum(blocks.row_counts()) <= _memory.allowance()
        if kept:
            blocks.persist()
        self._survey = blocks.reduce(_survey, _merge_surveys).value
        self.m, self.nbytes = self._survey[:2]
        self.precision, self.weighted = self._survey[5:]
        if not kept and self.nbytes <= _memory.allowance():
            blocks.persist()

    def summary(self, full: bool) -> Summary:
        if full:
            return self._blocks.reduce(digest_of, merge_digests).value.summary(True)
        return Summary.of(*self._survey[2:5])

    def evaluate(
        self, theta: Floats, shift: Floats | None, *, targets: bool = True
    ) -> tuple[Floats, Floats]:
        function = functools.partial(_evaluate, theta, shift, targets)
        cost, gradient = self._blocks.reduce(function, average).value
        return cost, gradient


def average(shares: Floats, values: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
    """The weighted mean of each entry."""
    with np.errstate(all="ignore"):  # a run may have been left to diverge
        return tuple(np.einsum("i,i...", shares, entry) for entry in zip(*values, strict=True))


def _on_cluster() -> bool:
    return hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "scheduler_info")


def _evaluate(theta: Floats, shift: Floats | None, targets: bool, block: Data) -> tuple[Any, ...]:
    return block.source.evaluate(theta, shift, targets=targets)


def _survey(block: Data) -> _Survey:
    source, summary = block.source, block.summary(full=False)
    moments = summary.mean, summary.variance, summary.cross
    return _Survey(source.m, source.nbytes, *moments, source.precision, source.weighted)


def _merge_surveys(shares: Floats, surveys: Sequence[_Survey]) -> _Survey:
    counts, sizes, means, *_ = zip(*surveys, strict=True)
    mean, gaps = pool(shares, *np.stack(means, axis=1))
    variance, cross = average(shares, [survey[3:5] for survey in surveys])
    y, X = np.hsplit(gaps, [len(cross)])
    variance, cross = variance + (gaps**2).sum(axis=0), cross + np.einsum("it,ij->tj", y, X)
    return _Survey(sum(counts), sum(sizes), mean, variance, cross, *merged_traits(shares, surveys))
