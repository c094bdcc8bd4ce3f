"""A fit for each window of rows, at a cost that does not depend on the window's length.

This is the two-stack algorithm. The windows that end in a run of rows all hold some row at the
run's start, which serves as their shift. Each is the merge of a suffix of the rows before the run
and a prefix of the run, so no row is ever subtracted.

The run is cut into chunks. Suffixes are kept for one chunk at a time, beside a checkpoint for each
chunk, so a window of w rows needs about √w matrices, and no sum has many more than √w terms.
"""

from typing import Any, NamedTuple

from fastgd._kernels.loop import NEEDS_PASS
from fastgd._kernels.small.accumulators import Results, add_row, clear, copy, fit_into, merge, sizes
from fastgd._kernels.small.fit import GRAM
from fastgd._kernels.small.rows import Rows, pack, read_shift, root_weight, weigh
from fastgd._runtime.jit import subroutine, view
from fastgd._types import Floats, Numbers

# The first matrices. The checkpoints follow the suffixes.
_PREFIX, _EARLIER_CHUNKS, SUFFIXES = range(3)


class _Buffers(NamedTuple):
    """The parts of a worker's scratch, in order."""

    work: Floats
    history: Floats
    shift: Floats
    tile: Floats
    matrices: Floats


class WindowFits(NamedTuple):
    """The job, whose "rows" are tasks. Each window that is to be fitted has a row with weight."""

    rows: Rows
    accumulator: Any
    solver: Any
    results: Results
    window: int
    bounds: Numbers  # the row at which each task's first window ends, and then the number of rows
    chunk: int  # rows
    matrices: int
    work_rows: int

    def run(
        self, part: int, parts: int, start: int, stop: int, out: Floats, scratch: Floats
    ) -> None:
        status, after = self.results.status, self.work_rows
        _, height, size = sizes(self.accumulator)
        buffers = _Buffers(
            view(scratch, 0, 0, (after, size)),
            view(scratch, after, 0, (2,)),
            view(scratch, after + 1, 0, (size,)),
            view(scratch, after + 2, 0, (self.chunk, size)),
            view(scratch, after + 2 + self.chunk, 0, (self.matrices, height, size)),
        )
        for task in range(start, stop):
            top, last = self.bounds[task], self.bounds[task + 1]
            while top < last:
                if status[top] != NEEDS_PASS:
                    top += 1
                    continue
                shared = read_shift(self.rows, top, -1, buffers.tile, buffers.shift)
                bottom = min(shared + self.window, last)
                while status[bottom - 1] != NEEDS_PASS:
                    bottom -= 1
                _fit_run(self, buffers, top, bottom)
                top = bottom


@subroutine
def _fit_run(job: WindowFits, buffers: _Buffers, start: int, stop: int) -> None:
    """Fit the windows that end at rows ``start:stop``."""
    accumulator, chunk, reach = job.accumulator, job.chunk, job.window - 1
    work, _, _, tile, matrices = buffers
    chunks, checkpoints = -((start - stop) // chunk), SUFFIXES + chunk + 1
    prefix, earlier = matrices[_PREFIX], matrices[_EARLIER_CHUNKS]

    # A chunk's checkpoint has the rows before the run that stay in the window beyond the chunk.
    clear(earlier)
    bottom = start
    for c in range(chunks - 1, -1, -1):
        first = max(min(start + (c + 1) * chunk, stop) - reach, 0)
        while bottom > first:
            top = max(bottom - chunk, first)
            clear(prefix)
            pack(job.rows, top, None, bottom - top, tile)
            for i in range(top, bottom):
                _add(job, buffers, i, i - top, prefix)
            merge(accumulator, prefix, earlier, work)
            bottom = top
        copy(earlier, matrices[checkpoints + c])

    clear(earlier)
    for c in range(chunks):
        top = start + c * chunk
        count = min(chunk, stop - top)
        copy(matrices[checkpoints + c], matrices[SUFFIXES + count])
        merge(accumulator, earlier, matrices[SUFFIXES + count], work)
        _build_suffixes(job, buffers, top - reach, count, start)
        _fit_chunk(job, buffers, top, count)
        merge(accumulator, prefix, earlier, work)


@subroutine
def _build_suffixes(job: WindowFits, buffers: _Buffers, first: int, count: int, stop: int) -> None:
    """Make each suffix r from the next and row ``first + r``, if that is among rows ``0:stop``."""
    top, bottom = max(first, 0), min(first + count, stop)
    pack(job.rows, top, None, bottom - top, buffers.tile)
    for r in range(count - 1, -1, -1):
        suffix = buffers.matrices[SUFFIXES + r]
        copy(buffers.matrices[SUFFIXES + r + 1], suffix)
        if top <= first + r < bottom:
            _add(job, buffers, first + r, first + r - top, suffix)


@subroutine
def _fit_chunk(job: WindowFits, buffers: _Buffers, top: int, count: int) -> None:
    """Fit the windows that end at ``count`` rows from ``top``, which are left in the prefix."""
    work, history, shift, tile, matrices = buffers
    prefix = matrices[_PREFIX]
    total = view(work, GRAM + work.shape[1], 0, prefix.shape)
    clear(prefix)
    pack(job.rows, top, None, count, tile)
    for r in range(count):
        _add(job, buffers, top + r, r, prefix)
        if job.results.status[top + r] == NEEDS_PASS:
            copy(matrices[SUFFIXES + r], total)
            merge(job.accumulator, prefix, total, work)
            fit_into(job.results, top + r, job.accumulator, job.solver, shift, work, history)


@subroutine
def _add(job: WindowFits, buffers: _Buffers, i: int, r: int, matrix: Floats) -> None:
    """Add row i of the data, which has been packed as row r of the tile."""
    root = root_weight(job.rows, i)
    if root > 0:
        weigh(buffers.tile, r, buffers.shift, root)
        add_row(job.accumulator, buffers.tile, r, matrix)
