"""The serial and the ``prange`` driver, which run any job over blocks of rows.

A job is a named tuple of arrays with the method ``run(part, parts, start, stop, out, scratch)``. It
adds its sums over rows ``start:stop`` to ``out``. A job with a large output can also be split by
output, and then it computes only the given ``part`` of ``parts``.

Each block of rows has an ``out`` of its own, and the caller adds those up in order. So the result
is the same whichever thread takes which block, and however many threads there are.

Jobs reach the drivers as a `Closure`. So the drivers, and any loop that repeats a job, are compiled
once for all jobs, and each job is compiled once for any number of threads.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from fastgd._runtime.closures import CLOSURE_WORDS, call, close
from fastgd._runtime.jit import by_reference, kernel, method, subroutine
from fastgd._types import Floats, Numbers

_run = method("run")
_drive = method("drive")


class Closure(NamedTuple):
    """A job of any class. It is valid only while that job's arrays are alive."""

    code: Any
    memory: Numbers

    def run(
        self, part: int, parts: int, start: int, stop: int, out: Floats, scratch: Floats
    ) -> None:
        call(self.code, self.memory, (part, parts, start, stop, out, scratch))


def closure(job: Any, sums: Floats, scratch: Floats) -> Closure:
    """The job, for the drivers to run on buffers of these types."""
    memory = np.empty(CLOSURE_WORDS, np.int64)
    return Closure(compile_job(job, memory, 0, sums, scratch), memory)


@kernel
def compile_job(job: Any, memory: Numbers, row: int, sums: Floats, scratch: Floats) -> Any:
    return close(_run, job, memory, (row, row, row, row, sums[row], scratch[row]))


@kernel
def serial(
    job: Closure, start: int, stop: int, parts: int, sums: Floats, scratch: Floats, worker: int
) -> None:
    """Do one worker's share of rows ``start:stop``.

    ``sums`` has an entry for each block, and ``scratch`` has one for each worker.
    """
    blocks, workers = len(sums), len(scratch)
    tasks = blocks * parts
    for task in range(tasks * worker // workers, tasks * (worker + 1) // workers):
        part, block = task // blocks, task % blocks
        top = start + (stop - start) * block // blocks
        bottom = start + (stop - start) * (block + 1) // blocks
        _run(job, part, parts, top, bottom, sums[block], scratch[worker])


@functools.partial(kernel, parallel=True)
def parallel(
    job: Closure, start: int, stop: int, parts: int, sums: Floats, scratch: Floats
) -> None:
    """Do every worker's share at once."""
    arguments = by_reference((job, start, stop, parts, sums, scratch))
    for worker in prange(len(scratch)):
        serial(*arguments[0], np.intp(worker))


class SerialWorkspace(NamedTuple):
    """The buffers with which compiled code runs a job on one thread."""

    sums: Floats
    scratch: Floats

    def drive(self, job: Closure, rows: int) -> None:
        # np.intp keeps Numba from compiling the driver again for these literal values.
        serial(job, np.intp(0), rows, np.intp(1), self.sums, self.scratch, np.intp(0))


class ParallelWorkspace(NamedTuple):
    """The same with a thread for each entry of ``scratch``."""

    sums: Floats
    scratch: Floats

    def drive(self, job: Closure, rows: int) -> None:
        parallel(job, np.intp(0), rows, np.intp(1), self.sums, self.scratch)


@subroutine
def reduce_rows(workspace: Any, job: Closure, rows: int) -> None:
    """Put the job's sums over all rows in ``workspace.sums[0]``.

    The other blocks' sums must be zero, and are left so for the next call.
    """
    sums = workspace.sums
    blocks, height, width = sums.shape
    for i in range(height):
        for j in range(width):
            sums[0, i, j] = 0.0
    _drive(workspace, job, rows)
    for block in range(1, blocks):
        for i in range(height):
            for j in range(width):
                sums[0, i, j] += sums[block, i, j]
                sums[block, i, j] = 0.0
