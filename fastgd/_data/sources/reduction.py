"""Parallel reductions over the rows: how many blocks to cut them into, and on which threads."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgd._kernels import drivers
from fastgd._runtime import threads, timing
from fastgd._runtime.buffers import aligned_zeros
from fastgd._types import Floats

_STARVED = 8  # times the estimate for one thread: more than a slow processor explains
_MOST_BLOCKS = 64  # enough to share out evenly on most machines


class Reduction(NamedTuple):
    """A job for ``_kernels/drivers.py``, and what it takes to run it."""

    job: Any
    rows: int
    out: tuple[int, int]  # the shape of its sums
    scratch: tuple[int, int]  # the shape of each thread's scratch space
    nanoseconds: float  # roughly, on one core
    memory: float  # how many bytes the blocks' own sums may fill
    scratch_dtype: Any = np.float64

    def blocks(self, least_ns: float, fewest: int = 2) -> int:
        """How many blocks to cut the rows into. It never depends on the number of threads."""
        if self.nanoseconds < least_ns:
            return 1
        affordable = self.memory / 8 / math.prod(self.out)
        most = min(_MOST_BLOCKS, 2 * self.nanoseconds / least_ns, affordable)
        return 1 << int(math.log2(max(most, fewest)))

    def run(
        self, thread_limit: int | None, *, divisible: bool = False, blocks: int | None = None
    ) -> Floats:
        """Return the job's sums over all rows. A ``divisible`` job can also be split by output."""
        job, rows, out, scratch, nanoseconds, _, dtype = self
        if nanoseconds < timing.PARALLEL_FROM:
            sums, space = aligned_zeros(1, *out), aligned_zeros(1, *scratch, dtype=dtype)
            drivers.serial(drivers.closure(job, sums, space), 0, rows, 1, sums, space, 0)
            return sums[0]

        blocks = blocks or self.blocks(timing.PARALLEL_FROM, 1 if divisible else 2)
        calls = min(math.ceil(nanoseconds / timing.INTERRUPT_INTERVAL), rows)
        sums = aligned_zeros(blocks, *out)
        with threads.borrow(thread_limit) as (available, prange):
            workers = available if prange or nanoseconds >= timing.PYTHON_THREADS_FROM else 1
            parts = 1
            if divisible and blocks < 4 * workers:  # give each worker the same number of tasks
                parts = workers // math.gcd(workers, blocks)
            space = aligned_zeros(min(workers, blocks * parts), *scratch, dtype=dtype)
            job = drivers.closure(job, sums, space)
            for call in range(calls):
                start, stop = rows * call // calls, rows * (call + 1) // calls
                if prange:
                    drivers.parallel(job, start, stop, parts, sums, space)
                else:
                    task = functools.partial(drivers.serial, job, start, stop, parts, sums, space)
                    threads.run_on_python_threads(task, len(space))
        with np.errstate(all="ignore"):  # the caller deals with sums that are not finite
            return sums[0] if blocks == 1 else np.add.reduce(sums, out=aligned_zeros(*out))


def run_tasks(
    job: Any, tasks: int, scratch: tuple[int, int], nanoseconds: float, thread_limit: int | None
) -> None:
    """Run a job whose "rows" are tasks of similar size, which write their own results."""
    workers = min(threads.most_threads(thread_limit), tasks)
    # However long a task is, each call has one for every worker.
    nanoseconds = min(nanoseconds, tasks // workers * timing.INTERRUPT_INTERVAL)
    if nanoseconds < timing.TASKS_PARALLEL_FROM:
        nanoseconds = 0.0
    Reduction(job, tasks, (1, 1), scratch, nanoseconds, 0.0).run(thread_limit, blocks=workers)


class Workspace:
    """The buffers and threads with which a compiled loop repeats one reduction."""

    def __init__(self, reduction: Reduction, thread_limit: int | None) -> None:
        self._reduction = reduction
        self._was_slow = False
        self.sums = aligned_zeros(reduction.blocks(timing.COMPILED_PARALLEL_FROM), *reduction.out)
        workers = min(len(self.sums), threads.most_threads(thread_limit))
        self._scratch = aligned_zeros(workers, *reduction.scratch)
        self.job = drivers.closure(reduction.job, self.sums, self._scratch)

    def note_slowdown(self, slowdown: float) -> None:
        """Go on with one thread after twice in a row being far slower than that would be.

        When other work has the cores, every step waits for a thread to get its turn.
        """
        slow = slowdown > _STARVED
        if slow and self._was_slow:
            self._scratch = self._scratch[:1]
        self._was_slow = slow

    def needs_python_threads(self) -> bool:
        """Whether the job is quicker from Python, because compiled code cannot use threads now."""
        if self._reduction.nanoseconds < timing.PYTHON_THREADS_FROM:
            return False
        with threads.borrow(len(self._scratch)) as (workers, prange):
            return workers > 1 and not prange

    def run(self) -> Floats:
        """Run the job once from Python, in the same blocks and so with the same result."""
        return self._reduction.run(len(self._scratch), blocks=len(self.sums))

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """``kernel(workspace, *arguments)``, with the threads that may be used now."""
        with threads.borrow(len(self._scratch)) as (workers, prange):
            if prange:
                parallel = drivers.ParallelWorkspace(self.sums, self._scratch[:workers])
                return kernel(parallel, *arguments)
            return kernel(drivers.SerialWorkspace(self.sums, self._scratch[:1]), *arguments)
