"""Run a job over every row: how to cut the rows into blocks, and who does them."""

import functools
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
_PYTHON_THREADS_NS = 300_000  # the same for Python's threads, which are slower to wake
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


def sweep(
    work: Work, threads: int | None, *, divisible: bool = False, blocks: int | None = None
) -> Floats:
    """Return the job's sums over all rows. A ``divisible`` job can also share out its output."""
    job, rows, out, scratch, nanoseconds, _ = work
    if nanoseconds < PARALLEL_NS:
        sums = aligned_zeros(1, *out)
        drivers.serial(job, 0, rows, 1, sums, aligned_zeros(1, *scratch), 0)
        return sums[0]

    blocks = blocks or work.blocks(PARALLEL_NS, 1 if divisible else 2)
    slabs = min(math.ceil(nanoseconds / SLAB_NS), rows)
    sums = aligned_zeros(blocks, *out)
    with _threads.borrow(threads) as (available, prange):
        workers = available if prange or nanoseconds >= _PYTHON_THREADS_NS else 1
        parts = workers // math.gcd(workers, blocks) if divisible and blocks < 4 * workers else 1
        space = aligned_zeros(min(workers, blocks * parts), *scratch)
        for slab in range(slabs):
            start, stop = rows * slab // slabs, rows * (slab + 1) // slabs
            if prange:
                drivers.parallel(job, start, stop, parts, sums, space)
            else:
                task = functools.partial(drivers.serial, job, start, stop, parts, sums, space)
                _threads.run_on_python_threads(task, len(space))
    with np.errstate(all="ignore"):  # whoever asked deals with sums that are not finite
        return sums[0] if blocks == 1 else np.add.reduce(sums, out=aligned_zeros(*out))


class Crew:
    """The buffers and threads with which compiled code runs the same job again and again."""

    def __init__(self, work: Work, threads: int | None) -> None:
        self._work, self._late = work, False
        self.sums = aligned_zeros(work.blocks(_COMPILED_PARALLEL_NS), *work.out)
        self._scratch = aligned_zeros(min(len(self.sums), _threads.most(threads)), *work.scratch)

    def review(self, slowdown: float) -> None:
        """Go on alone after being far slower than one thread, twice running.

        When other work has the cores, every step waits for a thread to get its turn.
        """
        if self._late and slowdown > _STARVED:
            self._scratch = self._scratch[:1]
        self._late = slowdown > _STARVED

    def needs_python_threads(self) -> bool:
        """Whether the job is quicker from Python, because compiled code cannot use threads now."""
        if self._work.nanoseconds < _PYTHON_THREADS_NS:
            return False
        with _threads.borrow(len(self._scratch)) as (workers, prange):
            return workers > 1 and not prange

    def sweep(self) -> Floats:
        """Run the job once from Python, in the same blocks and so with the same result."""
        return sweep(self._work, len(self._scratch), blocks=len(self.sums))

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """``kernel(crew, *arguments)``"""
        with _threads.borrow(len(self._scratch)) as (workers, prange):
            if prange:
                return kernel(drivers.Together(self.sums, self._scratch[:workers]), *arguments)
            return kernel(drivers.Alone(self.sums, self._scratch[:1]), *arguments)
