"""Run a job over every row: how to cut the rows into blocks, and who does them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgd import _threads
from fastgd._buffers import aligned_zeros
from fastgd._kernels import drivers
from fastgd._types import Floats

PARALLEL_NS = 30_000  # below this much serial work, waking threads costs more than it saves
_COMPILED_PARALLEL_NS = 10_000  # the same, from compiled code that keeps them awake
SLAB_NS = 100_000_000  # return to Python after this much work, so that Ctrl-C gets through
_STARVED = 8  # times the estimate for one thread: more than a slow processor explains
_MOST_BLOCKS = 64  # enough to share out evenly on most machines


class Work(NamedTuple):
    """A job, and what it takes to run it."""

    job: Any
    rows: int
    out: tuple[int, int]  # the shape of its sums
    scratch: tuple[int, int]
    nanoseconds: float  # roughly, on one core
    room: float  # how many bytes the blocks' own sums may fill

    def blocks(self, least_ns: float, fewest: int = 2) -> int:
        """How many blocks to cut the rows into. The number of threads has no say."""
        if self.nanoseconds < least_ns:
            return 1
        most = min(
            _MOST_BLOCKS, 2 * self.nanoseconds / least_ns, self.room / 8 / math.prod(self.out)
        )
        return 1 << int(math.log2(max(most, fewest)))


def sweep(work: Work, threads: int | None, *, divisible: bool = False) -> Floats:
    """Return the job's sums over all rows. A ``divisible`` job can also share out its output."""
    job, rows, out, scratch, nanoseconds, _ = work
    if nanoseconds < PARALLEL_NS:
        sums = aligned_zeros(1, *out)
        drivers.serial(job, 0, rows, 1, sums, aligned_zeros(1, *scratch), 0)
        return sums[0]

    blocks = work.blocks(PARALLEL_NS, 1 if divisible else 2)
    slabs = min(math.ceil(nanoseconds / SLAB_NS), rows)
    sums = aligned_zeros(blocks, *out)
    with _threads.borrow(threads) as workers:
        parts = workers // math.gcd(workers, blocks) if divisible and blocks < 4 * workers else 1
        space = aligned_zeros(min(workers, blocks * parts), *scratch)
        for slab in range(slabs):
            start, stop = rows * slab // slabs, rows * (slab + 1) // slabs
            if workers == 1:
                drivers.serial(job, start, stop, parts, sums, space, 0)
            else:
                drivers.parallel(job, start, stop, parts, sums, space)
    with np.errstate(all="ignore"):  # whoever asked deals with sums that are not finite
        return sums[0] if blocks == 1 else np.add.reduce(sums, out=aligned_zeros(*out))


class Crew:
    """The buffers and threads with which compiled code runs the same job again and again."""

    def __init__(self, work: Work, threads: int | None) -> None:
        self._late = False
        self.sums = aligned_zeros(work.blocks(_COMPILED_PARALLEL_NS), *work.out)
        self._scratch = aligned_zeros(min(len(self.sums), _threads.most(threads)), *work.scratch)

    def review(self, slowdown: float) -> None:
        """Go on alone after being far slower than one thread, twice running.

        When other work has the cores, every step waits for a thread to get its turn.
        """
        if self._late and slowdown > _STARVED:
            self._scratch = self._scratch[:1]
        self._late = slowdown > _STARVED

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """``kernel(crew, *arguments)``"""
        with _threads.borrow(len(self._scratch)) as workers:
            crew = drivers.Alone if workers == 1 else drivers.Together
            return kernel(crew(self.sums, self._scratch[:workers]), *arguments)
